"""The files of a pushed commit, read from this checkout: the work tree may differ from them."""

import subprocess
from collections.abc import Mapping

from koptan.cli.deploy.checkout import Checkout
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


def _git(*arguments: str) -> bytes:
    """The output, or nothing if git fails."""
    done = subprocess.run(["git", *arguments], capture_output=True)
    return done.stdout if done.returncode == 0 else b""
