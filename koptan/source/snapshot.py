"""One commit's files, read without a checkout: trees are fetched, and files only on demand."""

import posixpath
import re
from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar

from koptan.api.journal import Commit
from koptan.errors import Problem
from koptan.reasons import Reason
from koptan.source import refs
from koptan.source.git import Git, OverMemoryLimit
from koptan.source.remote import Unreachable
from koptan.tree import MAX_FILE_BYTES, Entry, Tree

T = TypeVar("T")
MAX_FOLDER_BYTES = 8 * 1024 * 1024  # about 150,000 names
MAX_TREE_BYTES = 12 * 1024 * 1024
_RECORD = re.compile(rb"([0-7]+) ([^\0]+)\0(.{20})", re.DOTALL)
_FETCH = ("fetch", "--quiet", "--depth=1", "--filter=blob:none", "--no-tags", "--", "origin")


class Snapshot:
    """Every method blocks. `blobs` holds small files by object id, and outlives the Snapshot."""

    def __init__(self, git: Git, sha: str, revision: str, blobs: dict[str, bytes]) -> None:
        self._git = git
        self._sha = sha
        self._blobs = blobs
        self._trees: dict[str, bytes] = {}
        self._lacks_large_files = False
        self._failure: Unreachable | None = None
        try:
            self._fetch(revision)
        except OverMemoryLimit as failure:
            git.keep_small_objects(failure)
            self._lacks_large_files = True
        header, _, message = git.run("cat-file", "commit", sha, limit=1 << 16).partition(b"\n\n")
        self._root = header[5:45].decode()
        author = re.search(rb"^author (.*?) ?<", header, re.MULTILINE)
        self.commit = Commit(
            subject=_line(message.strip().split(b"\n")[0], 200),
            author=_line(author[1] if author else b"", 100),
        )

    def read(self, query: Callable[["Snapshot"], T]) -> T:
        """Raises if the host failed meanwhile, though `query` took that for a fault of a file."""
        try:
            return query(self)
        finally:
            if self._failure:
                raise self._failure

    def tree(self) -> Tree:
        """A view with its own limits, so that one Service's reads don't count against another."""
        return _View(self)

    def object_id(self, path: str) -> str:
        """The id of the file or folder at a path with no links in it; empty if there is none."""
        if not path:
            return self._root
        folder, name = posixpath.split(path)
        return next((oid.hex() for found, _, oid in self.records(folder) if found == name), "")

    def records(self, folder: str) -> Iterator[tuple[str, Entry, bytes]]:
        if folder not in self._trees:
            if sum(map(len, self._trees.values())) > MAX_TREE_BYTES:
                self._trees.clear()
            data = self._object("tree", self.object_id(folder), MAX_FOLDER_BYTES) or b""
            if len(data) > MAX_FOLDER_BYTES:
                raise Problem(
                    Reason.DISCOVERY_FAILED,
                    f"the folder /{folder} lists over {MAX_FOLDER_BYTES >> 20} MiB of names;"
                    " move its files into subfolders",
                )
            self._trees[folder] = data
        for record in _RECORD.finditer(self._trees[folder]):
            mode, name, oid = record.groups()
            if b"/" not in name:
                yield name.decode(errors="replace"), Entry.of_git_mode(mode), oid

    def content(self, path: str) -> bytes | None:
        oid = self.object_id(path)
        if oid not in self._blobs:
            data = self._object("blob", oid, MAX_FILE_BYTES)
            if data is None or len(data) > MAX_FILE_BYTES:
                return None
            self._blobs[oid] = data
        return self._blobs[oid]

    def _object(self, kind: str, oid: str, limit: int) -> bytes | None:
        """None for a file that was left out of the fetch for its size."""
        try:
            return self._git.run("cat-file", kind, oid, limit=limit)
        except Unreachable as error:
            if kind == "blob" and self._lacks_large_files and "bad file" in error.message:
                return None
            self._failure = error
            raise

    def _fetch(self, revision: str) -> None:
        try:
            self._git.run(*_FETCH, self._sha)
        except Unreachable as error:
            # An old server gives out a tag's commit only by the tag's name.
            if "unadvertised" not in error.message and "not our ref" not in error.message:
                raise
            if refs.is_commit(revision):
                raise
            every_tag = f"{refs.TAGS}*:{refs.TAGS}*"
            named = every_tag if refs.is_pattern(revision) else refs.candidates(revision)[-1]
            self._git.run(*_FETCH, named)


class _View(Tree):
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot

    def raw_entries(self, folder: str) -> Mapping[str, Entry]:
        return {name: kind for name, kind, _ in self._snapshot.records(folder)}

    def raw_bytes(self, path: str) -> bytes | None:
        return self._snapshot.content(path)


def _line(data: bytes, length: int) -> str:
    text = data[: length * 4].decode(errors="replace")
    return "".join(c if c.isprintable() else " " for c in text).strip()[:length]
