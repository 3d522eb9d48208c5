"""A folder on this machine, seen as a commit of it would be."""

import os
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from koptan.errors import Problem
from koptan.reasons import Reason
from koptan.tree import MAX_FILE_BYTES, Entry, Tree

# Outside git there is no list of ignored files, but nobody commits these.
NEVER_COMMITTED = {".git", "node_modules", ".venv", "__pycache__"}


class LocalTree(Tree):
    def __init__(self, root: Path, with_ignored: bool = False) -> None:
        self.root = root
        self._committable = set() if with_ignored else _committable(root)

    def raw_entries(self, folder: str) -> Mapping[str, Entry]:
        try:
            found = {path.name: _kind(path) for path in (self.root / folder).iterdir()}
        except OSError as error:
            raise _unreadable(folder or ".", error) from None
        return {name: kind for name, kind in found.items() if kind and self._kept(folder, name)}

    def raw_bytes(self, path: str) -> bytes | None:
        file = self.root / path
        try:
            if file.is_symlink():
                return os.fsencode(file.readlink())
            return file.read_bytes() if file.stat().st_size <= MAX_FILE_BYTES else None
        except OSError as error:
            raise _unreadable(path, error) from None

    def _kept(self, folder: str, name: str) -> bool:
        if name in NEVER_COMMITTED:
            return False
        return not self._committable or PurePosixPath(folder, name) in self._committable


def _kind(path: Path) -> Entry | None:
    if path.is_symlink():
        return Entry.LINK
    if path.is_dir():
        return Entry.SUBMODULE if os.path.lexists(path / ".git") else Entry.FOLDER
    return Entry.FILE if path.is_file() else None  # reading a pipe would never end


def _committable(root: Path) -> set[PurePosixPath]:
    """What `git add --all` would keep, folders included; empty outside a work tree."""
    if not shutil.which("git"):
        return set()
    # A repository's own configuration can name a program as its fsmonitor.
    command = ["git", "-c", "core.fsmonitor=false", "ls-files", "-z", "-co", "--exclude-standard"]
    listing = subprocess.run(command, cwd=root, capture_output=True, check=False).stdout
    files = [PurePosixPath(os.fsdecode(name)) for name in listing.split(b"\0") if name]
    return {path for file in files for path in (file, *file.parents)}


def _unreadable(path: str, error: OSError) -> Problem:
    return Problem(Reason.DISCOVERY_FAILED, f"cannot read {path}: {error.strerror}")
