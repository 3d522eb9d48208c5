"""One folder of a commit: its entries, how they differ from another commit's, and their content."""

import posixpath
from pathlib import Path

from koptan.errors import Problem
from koptan.reasons import Reason
from koptan.source.git import Git
from koptan.tree import MAX_FILE_BYTES, Entry

MAX_LISTING_BYTES = 1024 * 1024  # about 10,000 files
MAX_CONTENT_BYTES = 128 * 1024 * 1024
ATTRIBUTES = ".gitattributes"
_FETCH = ("fetch", "--quiet", "--no-tags", "--no-write-fetch-head")


class FolderContents:
    """Every method blocks. Paths are relative to `folder`, and the root is the empty string."""

    def __init__(self, git: Git, folder: str, before: str, sha: str) -> None:
        self._git = git
        self._folder = folder
        self._prefix = f"{folder}/" if folder else ""
        self._before, self._sha = before, sha
        self._blobs: dict[str, str] = {}  # by path from the repository's root
        self.entries: dict[str, Entry] = {}
        # Of a whole repository, most files are needed anyway, and one request brings them.
        wanted = ["--filter=blob:none"] if folder else []
        git.run(*_FETCH, "--depth=1", *wanted, "--", "origin", before, sha)
        self._list()

    def changes(self) -> dict[str, str]:
        """git's letter for each. A folder counts only if it came or went."""
        found: dict[str, str] = {}
        fields = self._fields("diff-tree", "--no-renames", self._before, self._sha)
        for about, path in zip(fields[::2], fields[1::2], strict=True):
            if posixpath.basename(path) == ATTRIBUTES:
                raise _unread(f"{ATTRIBUTES} changed")
            if path.startswith(self._prefix) and not about.startswith(":040000 040000"):
                found[path.removeprefix(self._prefix)] = about[-1]
        return found

    def text(self, path: str) -> str:
        return self._text(self._prefix + path)

    def attributes(self) -> str:
        """Every .gitattributes that applies to the folder, in one text."""
        paths = [path for path in self._blobs if posixpath.basename(path) == ATTRIBUTES]
        return "\n".join(map(self._text, paths))

    def archive(self, file: Path) -> None:
        """Write a tar file of the folder, with each file just as it was committed."""
        if self._folder:
            # Else git would ask the host for one file at a time.
            blobs = dict.fromkeys(self._blobs.values())
            without_history = ("-c", "fetch.negotiationAlgorithm=noop")
            self._git.run(*without_history, *_FETCH, "--filter=blob:none", "--", "origin", *blobs)
        if self._size() > MAX_CONTENT_BYTES:
            raise _unread(f"the context holds over {MAX_CONTENT_BYTES >> 20} MiB")
        # A bare repository has no work tree, so no attribute applies.
        tree = f"{self._sha}:{self._folder}"
        self._git.run("archive", "--worktree-attributes", "--format=tar", f"--output={file}", tree)

    def _size(self) -> int:
        """Of the files once they are unpacked. git reads it from their headers."""
        listing = ("ls-tree", "-r", "--format=%(objectsize)", f"{self._sha}:{self._folder}")
        return sum(int(size) for size in self._git.run(*listing).split() if size.isdigit())

    def _list(self) -> None:
        is_found = not self._folder
        for record in self._fields("ls-tree", self._sha):
            about, _, path = record.partition("\t")
            mode, kind, oid = about.split()
            is_found |= (path, kind) == (self._folder, "tree")
            if kind == "blob":
                self._blobs[path] = oid
            if path.startswith(self._prefix):
                if path.removeprefix(self._prefix) in self.entries:
                    raise _unread("a folder has one name twice")
                self.entries[path.removeprefix(self._prefix)] = Entry.of_git_mode(mode)
        if not is_found:
            raise _unread("the context is not a plain folder")

    def _fields(self, command: str, *arguments: str) -> list[str]:
        """What git lists for the folder, and for the attributes of the folders above it."""
        names = self._folder.split("/") if self._folder else []
        above = ["/".join([*names[:depth], ATTRIBUTES]) for depth in range(len(names))]
        paths = [self._folder, *above] if names else []
        listing = (command, "-r", "-t", "-z", *arguments, "--", *paths)
        output = self._git.run("--literal-pathspecs", *listing, limit=MAX_LISTING_BYTES)
        if len(output) > MAX_LISTING_BYTES:
            raise _unread("the context has over about 10,000 files")
        return output.decode(errors="surrogateescape").split("\0")[:-1]

    def _text(self, path: str) -> str:
        content = self._git.run("cat-file", "blob", self._blobs[path], limit=MAX_FILE_BYTES)
        if len(content) > MAX_FILE_BYTES:
            raise _unread(f"{posixpath.basename(path)} is too large")
        return content.decode(errors="surrogateescape")


def _unread(cause: str) -> Problem:
    return Problem(Reason.DISCOVERY_FAILED, cause)
