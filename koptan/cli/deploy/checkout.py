"""What the git checkout in the current folder says about what to deploy."""

import subprocess
from dataclasses import dataclass

from koptan.client.first_deploy.remotes import RemoteUrl
from koptan.client.text import count
from koptan.errors import Problem
from koptan.reasons import Reason


@dataclass(frozen=True)
class Checkout:
    remote_name: str
    remote: RemoteUrl
    # Empty when HEAD is detached.
    branch: str

    @classmethod
    def find(cls) -> "Checkout":
        if not _git("rev-parse", "--git-dir"):
            raise Problem(Reason.NO_CHECKOUT, "this folder is not a git checkout")
        branch = _git("symbolic-ref", "--quiet", "HEAD").removeprefix("refs/heads/")
        remotes = _git("remote").splitlines()
        if not remotes:
            raise Problem(
                Reason.NO_CHECKOUT, "this checkout has no remote for the cluster to build from"
            )
        liked = (_git("config", f"branch.{branch}.remote"), "origin", remotes[0])
        name = next(name for name in liked if name in remotes)
        remote = RemoteUrl.parse(_git("remote", "get-url", "--", name))
        return cls(name, remote.without_alias(), branch)

    @property
    def folder(self) -> str:
        """The present one, from the repository's root."""
        return _git("rev-parse", "--show-prefix").strip("/")

    def revision(self) -> str:
        """The remote's name for what is checked out: a branch, else a tag, else the commit."""
        if not self.branch:
            return _git("describe", "--tags", "--exact-match") or _git("rev-parse", "HEAD")
        tracked = _git("config", f"branch.{self.branch}.merge").removeprefix("refs/heads/")
        # A new branch often tracks main, and is still pushed under its own name.
        for branch in filter(None, (self.branch, tracked)):
            if _git("rev-parse", "--verify", "--quiet", self._remote_ref(branch)):
                return branch
        raise Problem(
            Reason.NOT_PUSHED,
            f"branch {self.branch} is not on {self.remote_name}, and the cluster builds what is"
            f" pushed; run `git push -u {self.remote_name} {self.branch}`",
        )

    def left_out(self, revision: str) -> list[str]:
        """What is here and will not be in the build."""
        ahead = int(_git("rev-list", "--count", f"{self._remote_ref(revision)}..HEAD") or 0)
        unpushed = [f"{count(ahead, 'commit')} not pushed to {revision}"] if ahead else []
        dirty = _git("status", "--porcelain", "--untracked-files=no")
        return unpushed + (["uncommitted changes"] if dirty else [])

    def _remote_ref(self, branch: str) -> str:
        return f"refs/remotes/{self.remote_name}/{branch}"


def _git(*arguments: str) -> str:
    """The output, or nothing if git fails."""
    try:
        done = subprocess.run(["git", *arguments], capture_output=True, text=True, errors="replace")
    except FileNotFoundError:
        raise Problem(Reason.NO_CHECKOUT, "git is not installed") from None
    return done.stdout.strip() if done.returncode == 0 else ""
