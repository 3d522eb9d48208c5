"""Writes the layer that buildah would write for a COPY.

What depends on the layers below is taken from the start of the layer that is replaced: the folders
that lead to the destination, and the owner that `--chown` stands for.
"""

import gzip
import hashlib
import io
import posixpath
import tarfile
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from koptan.build.fast.needs_full_build import NeedsFullBuild
from koptan.build.fast.selection import Selection

# Enough of a compressed layer for the headers of its first folders and its first file.
START_BYTES = 16 * 1024
_UNPACKED_START_BYTES = 1024 * 1024
_COMPRESSION = 3
_OTHERS_MAY_WRITE = 0o022


class Placement(NamedTuple):
    folders: list[tarfile.TarInfo]  # from the root to where the files go
    new_name: str  # of the one file, if the destination is not a folder
    owner: tuple[int, int]


class Layer(NamedTuple):
    file: Path
    digest: str
    unpacked_digest: str


def placement(start: bytes, destination: str, is_one_file: bool, mode: int | None) -> Placement:
    """`start` is that of the layer which buildah, or this module, wrote for the same COPY."""
    names = destination.split("/") if destination else []
    expected = ["/".join(names[: depth + 1]) for depth in range(len(names))]
    members = _first_members(start)
    file, folders = members[-1], members[: len(expected)]
    found = [posixpath.normpath(member.name).strip("/") for member in folders]
    is_renamed = len(members) == len(expected)
    if found != expected or (is_renamed and not is_one_file):
        raise NeedsFullBuild(f"/{destination} is reached through a link, or got no file last time")
    # A runtime with another umask than git's usual one gives a checkout other modes.
    if mode is None and not file.issym() and file.mode & 0o777 not in (0o644, 0o755):
        raise NeedsFullBuild("the node checks files out with unusual modes")
    if is_renamed:
        return Placement(folders[:-1], names[-1], (file.uid, file.gid))
    return Placement(folders, "", (file.uid, file.gid))


def write_layer(
    source: Path, selection: Selection, place: Placement, mode: int | None, now: int, file: Path
) -> Layer:
    """`source` is a tar file of the context, as `git archive` writes it."""
    with (
        tarfile.open(source, "r:", encoding="utf-8") as context,
        file.open("wb") as output,
        gzip.GzipFile("", "wb", _COMPRESSION, output, mtime=0) as packed,
    ):
        hashing = _Hashing(packed)
        with tarfile.open(fileobj=hashing, mode="w|", encoding="utf-8") as layer:
            for folder in place.folders:
                layer.addfile(folder)
            left = dict(selection.files)
            for member in context:
                if member.name in left:
                    name = place.new_name or left[member.name]
                    del left[member.name]
                    content = context.extractfile(member) if member.isfile() else None
                    layer.addfile(_header(member, name, place, mode, now), content)
    if left:
        raise NeedsFullBuild("git did not give every file")
    with file.open("rb") as written:
        digest = hashlib.file_digest(written, "sha256").hexdigest()
    return Layer(file, f"sha256:{digest}", f"sha256:{hashing.hash.hexdigest()}")


def _header(
    member: tarfile.TarInfo, name: str, place: Placement, mode: int | None, now: int
) -> tarfile.TarInfo:
    above = place.folders[-1].name if place.folders else ""
    header = tarfile.TarInfo(posixpath.join(above, name))
    header.type, header.size, header.linkname = member.type, member.size, member.linkname
    header.uid, header.gid = place.owner
    header.mtime = now
    header.mode = member.mode & ~_OTHERS_MAY_WRITE if mode is None else mode
    if member.issym():
        header.mode = 0o777
    return header


def file_in(start: bytes, path: str) -> bytes | None:
    """A file's content, if the start of a layer has all of it."""
    with suppress(zlib.error, tarfile.TarError), _opened(start) as layer:
        for member in layer:
            if member.isfile() and posixpath.join("/", member.name) == path:
                content = layer.extractfile(member)
                return content.read() if content else None
    return None


def _first_members(start: bytes) -> list[tarfile.TarInfo]:
    """The leading folders, and then the first entry that is none."""
    members = []
    with suppress(zlib.error, tarfile.TarError), _opened(start) as layer:
        for member in layer:
            is_deletion = posixpath.basename(member.name).startswith(".wh.")
            if member.name.strip("./") and not is_deletion:
                members.append(member)
                if not member.isdir():
                    return members
    raise NeedsFullBuild("the earlier image's layer begins with no file")


def _opened(start: bytes) -> tarfile.TarFile:
    plain = zlib.decompressobj(wbits=31).decompress(start, _UNPACKED_START_BYTES)
    return tarfile.open(fileobj=io.BytesIO(plain), mode="r|", encoding="utf-8")


class _Hashing(io.BytesIO):
    """Passes on what is written, and keeps only its hash."""

    def __init__(self, target: gzip.GzipFile) -> None:
        super().__init__()
        self._target = target
        self.hash = hashlib.sha256()

    def write(self, data: Any, /) -> int:
        self.hash.update(data)
        return self._target.write(data)
