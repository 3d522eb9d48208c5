"""A read-only view of a repository's files, the same for a git commit and a local folder."""

import io
import json
import posixpath
from abc import ABC, abstractmethod
from collections.abc import Mapping
from enum import Enum
from functools import cached_property

from koptan.errors import Problem
from koptan.reasons import Reason

MAX_FILE_BYTES = 2 * 1024 * 1024
MAX_LINK_HOPS = 16
# A read may be a network round trip, and its result stays in the operator's memory.
MAX_READS = 400
MAX_TOTAL_BYTES = 8 * 1024 * 1024
MAX_NAMES = 200_000  # a small commit can list one large folder under thousands of names
MAX_LOOKUPS = 1_000_000  # patterns in a manifest can multiply the walks over a large tree


class Entry(Enum):
    FILE = "file"
    FOLDER = "folder"
    LINK = "link"
    SUBMODULE = "submodule"

    @classmethod
    def of_git_mode(cls, mode: str | bytes) -> "Entry":
        kinds = {0o040000: cls.FOLDER, 0o120000: cls.LINK, 0o160000: cls.SUBMODULE}
        return kinds.get(int(mode, 8), cls.FILE)


class LinkLeavesTree(Problem):
    def __init__(self, link: str) -> None:
        super().__init__(
            Reason.DISCOVERY_FAILED,
            f"{link} is a link that leaves the repository or goes in a circle; "
            "commit the file itself",
        )


class FileTooLarge(Problem):
    def __init__(self, path: str, limit: int = MAX_FILE_BYTES) -> None:
        super().__init__(
            Reason.DISCOVERY_FAILED,
            f"{path} is larger than {limit >> 10} KiB, the most that detection reads of such a "
            "file; make it smaller, or add a Dockerfile",
        )


class Tree(ABC):
    """Paths are POSIX paths from the repository's root, which is the empty string.

    A source of files supplies two primitives, and neither follows a link. The other methods
    follow links that stay inside the tree, and ask for each folder and file only once.
    """

    _lookups = 0
    _names = 0

    @abstractmethod
    def raw_entries(self, folder: str) -> Mapping[str, Entry]:
        """The names in a folder that exists."""

    @abstractmethod
    def raw_bytes(self, path: str) -> bytes | None:
        """A file's content or a link's target; None if it is larger than MAX_FILE_BYTES."""

    def resolve(self, path: str) -> tuple[str, Entry] | None:
        """The real path and kind of what `path` names, or None if nothing is there."""
        here, kind, hops, link = "", Entry.FOLDER, 0, ""
        rest = path.split("/")[::-1]
        while rest:
            name = rest.pop()
            if name in ("", "."):
                continue
            if kind is not Entry.FOLDER:
                return None
            if name == "..":
                if not here and link:
                    raise LinkLeavesTree(link)
                if not here:
                    return None
                here = posixpath.dirname(here)
                continue
            found = self._entries(here).get(name)
            if found is None:
                return None
            if found is not Entry.LINK:
                here, kind = posixpath.join(here, name), found
                continue
            link = link or posixpath.join(here, name)
            target = self._bytes(posixpath.join(here, name)).decode(errors="replace")
            hops += 1
            if target.startswith("/") or hops > MAX_LINK_HOPS:
                raise LinkLeavesTree(link)
            rest += target.split("/")[::-1]
        return here, kind

    def kind(self, path: str) -> Entry | None:
        """What `path` names. A link out of the tree names nothing."""
        try:
            found = self.resolve(path)
        except LinkLeavesTree:
            return None
        return found[1] if found else None

    def exists(self, path: str) -> bool:
        return self.kind(path) is not None

    def is_folder(self, path: str) -> bool:
        return self.kind(path) is Entry.FOLDER

    def is_file(self, path: str) -> bool:
        """A file asked for by name is not passed over silently if it links out of the tree."""
        if not self.is_folder(posixpath.dirname(path)):
            return False
        found = self.resolve(path)
        return found is not None and found[1] is Entry.FILE

    def entries(self, folder: str) -> Mapping[str, Entry]:
        """The names in a folder, sorted, with links left as links; empty if it is no folder."""
        found = self.resolve(folder) if self.is_folder(folder) else None
        return self._entries(found[0]) if found else {}

    def read(self, path: str) -> bytes:
        found = self.resolve(path)
        if found is None or found[1] is not Entry.FILE:
            raise Problem(Reason.DISCOVERY_FAILED, f"{path} is not a file in the repository")
        return self._bytes(found[0])

    def text(self, path: str) -> str:
        """A file's text, with no byte order mark and with LF line ends."""
        data = self.read(path)
        return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data), "replace").read()

    # The caches are properties so that a subclass need not call this class's constructor.
    @cached_property
    def _listed(self) -> dict[str, Mapping[str, Entry]]:
        return {}

    @cached_property
    def _contents(self) -> dict[str, bytes]:
        return {}

    def _entries(self, folder: str) -> Mapping[str, Entry]:
        self._lookups += 1
        if self._lookups > MAX_LOOKUPS:
            raise Problem(
                Reason.DISCOVERY_FAILED,
                f"detection stopped after looking up {MAX_LOOKUPS:,} paths; "
                "set build.contextDir to the app's folder, or add a Dockerfile",
            )
        if folder not in self._listed:
            entries = self.raw_entries(folder)
            self._names += len(entries)
            if self._names > MAX_NAMES:
                raise Problem(
                    Reason.DISCOVERY_FAILED,
                    f"detection stopped at /{folder}: it lists at most {MAX_NAMES:,} names; "
                    "set build.contextDir to the app's folder, or add a Dockerfile",
                )
            self._listed[folder] = {name: entries[name] for name in sorted(entries)}
        return self._listed[folder]

    def _bytes(self, path: str) -> bytes:
        if path in self._contents:
            return self._contents[path]
        held = sum(map(len, self._contents.values()))
        if len(self._contents) >= MAX_READS or held > MAX_TOTAL_BYTES:
            raise Problem(
                Reason.DISCOVERY_FAILED,
                f"detection stopped at {path}: it reads at most {MAX_READS} files and "
                f"{MAX_TOTAL_BYTES >> 20} MiB; set build.contextDir to the app's folder, "
                "or add a Dockerfile",
            )
        data = self.raw_bytes(path)
        if data is None:
            raise FileTooLarge(path)
        self._contents[path] = data
        return data
