"""Which commit a revision means. `refs/tags/v*` means the highest version among those tags."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase

from koptan.errors import Problem
from koptan.reasons import Reason
from koptan.source import tags
from koptan.source.url import RepoUrl

HEAD = "HEAD"
BRANCHES = "refs/heads/"
TAGS = "refs/tags/"
PEELED = "^{}"
_UNSIFTED_BYTES = 64 * 1024


class EmptyRepository(Problem):
    def __init__(self, url: RepoUrl) -> None:
        super().__init__(
            Reason.REVISION_UNRESOLVED, f"{url} is empty; Koptan is waiting for its first commit"
        )


def is_commit(revision: str) -> bool:
    return re.fullmatch(r"[0-9a-fA-F]{40}", revision) is not None


def is_pattern(revision: str) -> bool:
    """No ref has a * in its name."""
    return "*" in revision


def candidates(revision: str) -> tuple[str, ...]:
    """The exact refs that a revision may mean. A branch wins over a tag."""
    if revision in ("", HEAD):
        return (HEAD,)
    if revision.startswith("refs/"):
        return (revision,)
    return (BRANCHES + revision, TAGS + revision)


def resolve(revision: str, refs: Mapping[str, str]) -> str | None:
    """The commit; for an annotated tag, the one that it points to."""
    if is_pattern(revision):
        tag = _highest(revision, refs)
        return resolve(tag, refs) if tag else None
    found = (refs.get(ref + PEELED) or refs.get(ref) for ref in candidates(revision))
    return next(filter(None, found), None)


class RefCollector:
    """Of the refs that it is told, it keeps those that the revisions may come to mean."""

    def __init__(self, revisions: Collection[str]) -> None:
        self.patterns = [revision for revision in revisions if is_pattern(revision)]
        self.exact = {ref for one in revisions if not is_pattern(one) for ref in candidates(one)}
        self.refs: dict[str, str] = {}
        self._unsifted = 0

    def add(self, ref: str, sha: str) -> None:
        name = ref.removesuffix(PEELED)
        if not (name in self.exact or any(fnmatchcase(name, one) for one in self.patterns)):
            return
        # Never between a tag and its commit, which follows it.
        if self._unsifted > _UNSIFTED_BYTES and name == ref:
            kept = self.exact | {_highest(pattern, self.refs) for pattern in self.patterns}
            self.refs = {r: s for r, s in self.refs.items() if r.removesuffix(PEELED) in kept}
            self._unsifted = 0
        self.refs[ref] = sha
        self._unsifted += len(ref) + len(sha)


def _highest(pattern: str, refs: Iterable[str]) -> str:
    names = [ref.removeprefix(TAGS) for ref in refs if ref.startswith(TAGS) and PEELED not in ref]
    tag = tags.highest(pattern.removeprefix(TAGS), names)
    return TAGS + tag if tag else ""


def may_move(revision: str, pushed_ref: str) -> bool:
    """Whether a push to a ref (unknown if empty) may change what the revision means."""
    if is_commit(revision):
        return False
    if not pushed_ref:
        return True
    pushed, wanted = candidates(pushed_ref), candidates(revision)
    if is_pattern(revision):
        return fnmatchcase(pushed[-1], revision)
    if wanted == (HEAD,):
        return pushed[0].startswith((BRANCHES, HEAD))
    return not set(pushed).isdisjoint(wanted)


def not_found(url: RepoUrl, revision: str, branches: Sequence[str]) -> Problem:
    """Why a revision means no commit, given some of the branches that there are."""
    if not branches:
        return EmptyRepository(url)
    if is_pattern(revision):
        return Problem(
            Reason.REVISION_UNRESOLVED,
            f'{url} has no tag "{revision.removeprefix(TAGS)}" with a version, pre-releases aside;'
            " push one such as v1.0.0, or change source.tags",
            "source.tags",
        )
    if candidates(revision) == (HEAD,):
        cause = f"the default branch of {url} does not exist"
    elif re.fullmatch(r"[0-9a-fA-F]{7,39}", revision):
        return Problem(
            Reason.REVISION_UNRESOLVED,
            f'"{revision}" is no branch or tag of {url}, and git cannot look a short SHA up'
            " remotely; give all 40 characters in source.revision",
            "source.revision",
        )
    else:
        cause = f'{url} has no branch or tag "{revision}"'
    return Problem(
        Reason.REVISION_UNRESOLVED,
        f"{cause}; push it, or set source.revision to a branch such as: {', '.join(branches)}",
        "source.revision",
    )
