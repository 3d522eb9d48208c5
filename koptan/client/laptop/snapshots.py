"""Commits of a working folder, made beside the user's index and branches, which never change."""

import asyncio
import os
import re
import shutil
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from koptan.errors import Problem
from koptan.reasons import Reason

# A forgotten line in .gitignore must not publish one of these.
_HOLDS_SECRETS = re.compile(
    r"(^|/)(\.env(rc|\.[^/]*)?|\.netrc|\.npmrc|\.pypirc|id_(rsa|ecdsa|ed25519)"
    r"|[^/]*\.(env|pem|key|p12|pfx|tfstate|kubeconfig))$",
    re.IGNORECASE,
)
_EXAMPLE = re.compile(r"\.(example|sample|template|dist)$", re.IGNORECASE)
# Far above an edit, and below a folder of dependencies that nobody ignored.
MOST_NEW_FILES = 5000
MOST_NEW_BYTES = 100 * 2**20


@dataclass(frozen=True)
class FolderSnapshot:
    tree: str
    # The newest commit of the branch that the remote has, if any.
    base: str
    # Files that are sent, and that the remote has not seen.
    new: list[str]
    # Files whose changes are not sent, as their names suggest secrets.
    held_back: list[str]


def may_hold_secrets(path: str) -> bool:
    return bool(_HOLDS_SECRETS.search(path)) and not _EXAMPLE.search(path)


@dataclass(frozen=True)
class WorkingFolder:
    root: Path
    remote: str
    _real_index: Path
    _index: Path

    @classmethod
    @asynccontextmanager
    async def here(cls, remote: str) -> AsyncIterator["WorkingFolder"]:
        found = await _git(Path(), "rev-parse", "--show-toplevel", "--git-path", "index")
        root, index = found.splitlines()
        with tempfile.TemporaryDirectory(prefix="koptan-up-") as scratch:
            yield cls(Path(root), remote, Path(index).absolute(), Path(scratch, "index"))

    async def snapshot(self) -> FolderSnapshot:
        self._index.unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            # With its times, git reads only the files that have changed.
            shutil.copy2(self._real_index, self._index)
        self._check_size(await self._paths("ls-files", "-z", "--others", "--exclude-standard"))
        await self._git("add", "--all")
        base = await self._base()
        before = base or await self._git("mktree")
        differing = ("diff-index", "-z", "--cached", "--name-only", before)
        changed = await self._paths(*differing)
        held_back = [path for path in changed if may_hold_secrets(path)]
        ignored = await self._paths("ls-files", "-z", "--cached", "--ignored", "--exclude-standard")
        if unsent := {*held_back, *ignored}.intersection(changed):
            from_input = ("--pathspec-from-file=-", "--pathspec-file-nul")
            await self._git("reset", "--quiet", before, *from_input, stdin="\0".join(unsent))
        new = await self._paths(*differing, "--diff-filter=A")
        return FolderSnapshot(await self._git("write-tree"), base, new, held_back)

    async def push(self, snapshot: FolderSnapshot, ref: str) -> str:
        """Returns the commit. Its parent is on the remote, so no unpushed commit goes along."""
        parent = ["-p", snapshot.base] if snapshot.base else []
        message = ("--no-gpg-sign", "-m", "Working folder")
        commit = await self._git("commit-tree", snapshot.tree, *parent, *message)
        await self._push(f"+{commit}:{ref}")
        return commit

    async def remove(self, ref: str) -> None:
        await self._push(f":{ref}")

    async def author(self) -> str:
        """The address under which git commits here."""
        identity = await self._git("var", "GIT_AUTHOR_IDENT")
        return identity.partition("<")[2].partition(">")[0]

    async def _push(self, refspec: str) -> None:
        # The user's hooks run, as one may upload large files or look for secrets.
        only_this = ("--quiet", "--no-follow-tags", "--recurse-submodules=no")
        await _git(self.root, "push", *only_this, "--", self.remote, refspec)

    async def _base(self) -> str:
        head = await self._git("rev-list", "--ignore-missing", "--max-count=1", "HEAD", "--")
        if not head:
            return ""
        pushed = f"--remotes={self.remote}"
        ahead = (await self._git("rev-list", "--boundary", head, "--not", pushed, "--")).split()
        return next((line[1:] for line in ahead if line.startswith("-")), "") if ahead else head

    def _check_size(self, untracked: list[str]) -> None:
        size = 0
        for path in untracked[:MOST_NEW_FILES]:
            with suppress(FileNotFoundError):
                size += (self.root / path).lstat().st_size
        if len(untracked) > MOST_NEW_FILES or size > MOST_NEW_BYTES:
            raise Problem(
                Reason.TOO_LARGE,
                f"this folder has over {MOST_NEW_FILES} untracked files or {MOST_NEW_BYTES >> 20}"
                " MiB of them; `git status` lists them, and .gitignore leaves them out",
            )

    async def _paths(self, *arguments: str) -> list[str]:
        return (await self._git(*arguments)).split("\0")[:-1]

    async def _git(self, *arguments: str, stdin: str = "") -> str:
        own = {"GIT_INDEX_FILE": str(self._index), "GIT_LITERAL_PATHSPECS": "1"}
        return await _git(self.root, *arguments, stdin=stdin, **own)


async def _git(folder: Path, *arguments: str, stdin: str = "", **variables: str) -> str:
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        "git",
        *arguments,
        cwd=folder,
        env=os.environ | variables,
        stdin=pipe,
        stdout=pipe,
        stderr=pipe,
    )
    output, errors = await process.communicate(os.fsencode(stdin))
    if process.returncode:
        said = errors.decode(errors="replace").strip()[-2000:]
        raise Problem(Reason.GIT_FAILED, f"git {arguments[0]} failed: {said}")
    return os.fsdecode(output).removesuffix("\n")
