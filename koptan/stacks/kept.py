"""Data that an app keeps in its own files, and whether a Service's spec keeps it."""

import posixpath
import re
import shlex
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

# The volume for files that have no folder of their own.
VOLUME = "/koptan/data"
# Where a generated image holds the committed files that a volume would hide.
COMMITTED = "/koptan/committed"
SCHEME = re.compile(r"^(?:sqlite[\w+]*:///|(?:jdbc:)?sqlite3?:(?://)?|file:)")
SERVER_ADDRESS = re.compile(r"(?!sqlite|file|jdbc:(?:sqlite|h2))[\w+:]+://")


@dataclass(frozen=True)
class KeptData:
    kind: str  # such as SQLite or uploads
    source: str
    path: str = ""  # where the app writes by default; empty if the code doesn't show it
    variable: str = ""  # moves it
    mount: str = ""  # the volume that keeps it; empty if Koptan sees no way
    value: str = ""  # what the variable must be for that
    link: str = ""  # what the generated image links `path` to
    is_folder: bool = False
    committed: str = ""  # where the image holds the commit's own copy of it
    workdir: str = ""

    @property
    def first_step(self) -> str:
        """The start of a release command, which fills the volume from the commit."""
        if not self.committed:
            return ""
        if self.is_folder:
            return shlex.join(["cp", "-R", f"{self.committed}/.", self.mount])
        # Through another name, so that a copy which is cut off never counts as the database.
        source, file, part = map(shlex.quote, (self.committed, self.link, f"{self.link}.part"))
        return f"if [ ! -e {file} ]; then cp {source} {part} && mv {part} {file}; fi"

    @property
    def cure(self) -> str:
        if not self.mount:
            return "have the app write to a folder of its own, and add a volume there"
        cure = f"add a volume at {self.mount}"
        if self.value:
            cure += f", and set {self.variable}={self.value}"
        if self.first_step:
            cure += f", and begin the release command with `{self.first_step}`"
        return cure


def lost(found: Iterable[KeptData], spec: Mapping[str, Any]) -> list[KeptData]:
    """What each release of a Service with this spec would lose, against its owner's will."""
    if spec.get("discardLocalData"):
        return []
    return [data for data in found if not _is_kept(data, spec)]


def loss(data: KeptData) -> str:
    where = f" in {data.path}" if data.path else " on its disk"
    return (
        f"the app keeps {data.kind}{where} ({data.source}), and each release would lose that;"
        f" {data.cure}, or set discardLocalData if the data may go"
    )


def _is_kept(data: KeptData, spec: Mapping[str, Any]) -> bool:
    mounts = [volume["mountPath"] for volume in spec.get("volumes", []) if not volume.get("secret")]
    paths = [path for path in (data.path, data.link) if path]
    if data.variable:
        given = {variable["name"]: variable for variable in spec.get("env", [])}.get(data.variable)
        uses = spec.get("databases", [])
        if data.variable in (use.get("variable") or "DATABASE_URL" for use in uses):
            return True
        # A value that isn't in the spec is its owner's choice.
        if given.get("valueFrom") if given else spec.get("envFrom"):
            return True
        if value := given and given.get("value"):
            if SERVER_ADDRESS.match(value):
                return True
            paths = [posixpath.join(data.workdir, SCHEME.sub("", value, 1).partition("?")[0])]
    if not paths:
        return bool(mounts)
    return any(PurePosixPath(path).is_relative_to(mount) for path in paths for mount in mounts)
