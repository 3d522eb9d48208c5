"""The files of a pushed commit, read from this checkout: the work tree may differ from them."""

import posixpath
import subprocess
from collections.abc import Mapping

from koptan.cli.deploy.checkout import Checkout
from koptan.errors import Problem
from koptan.stacks.folder import Folder
from koptan.stacks.generate import SERVER_PAGES
from koptan.stacks.languages import STACKS
from koptan.stacks.repository import SEARCH
from koptan.tree import MAX_FILE_BYTES, Entry, Tree


class CommitTree(Tree):
    def __init__(self, commit: str) -> None:
        self.commit = commit

    @classmethod
    def find(cls, checkout: Checkout, revision: str) -> "CommitTree | None":
        """None if this checkout has not fetched that branch, tag or commit."""
        for ref in (f"refs/remotes/{checkout.remote_name}/{revision}", revision):
            found = _git(
                "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}"
            )
            if found:
                return cls(found.decode().strip())
        return None

    def raw_entries(self, folder: str) -> Mapping[str, Entry]:
        listing = _git("ls-tree", "-z", "--full-tree", f"{self.commit}:{folder}")
        records = [
            line.split("\t", 1) for line in listing.decode(errors="replace").split("\0")[:-1]
        ]
        return {name: Entry.of_git_mode(facts[:6]) for facts, name in records}

    def raw_bytes(self, path: str) -> bytes | None:
        blob = f"{self.commit}:{path}"
        is_too_large = int(_git("cat-file", "-s", blob) or 0) > MAX_FILE_BYTES
        return None if is_too_large else _git("cat-file", "blob", blob)


def app_folder(tree: Tree, path: str) -> str:
    """The nearest folder, from `path` up, that holds an app. The root is ""."""
    try:
        while path and not _holds_an_app(tree, path):
            path = posixpath.dirname(path)
    except Problem:
        # The plan meets such a file again, and says what is wrong with it.
        return ""
    return path


def _holds_an_app(tree: Tree, path: str) -> bool:
    if not tree.is_folder(path):
        return False
    folder = Folder(tree, path)
    stacks = [name for name, stack in STACKS.items() if stack.marker(folder)]
    is_pages = stacks == ["static"] and posixpath.basename(path) in (*SERVER_PAGES, "public")
    # A Dockerfile in such a folder as docker/ builds the folder above it.
    own = folder.first(*SEARCH[:3]) and f"{posixpath.basename(path)}/Dockerfile" not in SEARCH
    return bool(own) or (bool(stacks) and not is_pages)


def _git(*arguments: str) -> bytes:
    """The output, or nothing if git fails."""
    done = subprocess.run(["git", *arguments], capture_output=True)
    return done.stdout if done.returncode == 0 else b""
