"""How one commit stands with a Project, for a pipeline that waits for it."""

from koptan.client.project.projects import Project
from koptan.client.text import short
from koptan.errors import Problem
from koptan.reasons import Reason

_UNREAD = (Reason.WAITING_FOR_CHECKS, Reason.CHECKS_UNAVAILABLE)


def failure_of(project: Project) -> Problem:
    """A Project has only the first line of a failure, and its Service has the log."""
    status, key = project.status, project.key
    failed = [one.service for one in status.services if one.phase == "Failed" and not one.lacks]
    reason = status.reason("Ready")
    if failed and reason == Reason.SERVICE_FAILED:
        key = key._replace(name=failed[0])
    message = f"{status.message}\nMore: koptan status {key}"
    return Problem(Reason.HELD_BACK if reason == Reason.HELD else reason, message)


def verdict_on(project: Project, revision: str, has_asked_git: bool) -> bool | Problem:
    """True if every service runs it, False while that may come, and else why it never will."""
    status, reason = project.status, project.status.reason("Ready")
    served = [one.revision.startswith(revision) for one in status.history]
    is_newest = status.latest_revision.startswith(revision)
    # The Project's own state is then about a later commit.
    holds_another = reason in (*_UNREAD, Reason.CHECKS_FAILED)
    is_past_it = holds_another or not is_newest
    runs_it = all(
        chain.spec.project and chain.spec.project.released.startswith(revision)
        for chain in project.chains.values()
    )
    if any(served[:1]) and is_past_it and runs_it and not project.is_rolled_back:
        return True
    if is_newest:
        stopped = [one for one in status.services if one.phase in ("Failed", "Pending")]
        if holds_another:
            return bool(stopped) and Problem(Reason.SERVICE_FAILED, stopped[0].message)
        has_ended = status.phase in ("Failed", "Pending")
        return failure_of(project) if has_ended else status.phase == "Ready"
    newest = short(status.latest_revision)
    if any(served):
        cause = f"{short(revision)} does not serve whole, and {newest} has taken its place"
        return Problem(Reason.SUPERSEDED, f"{cause}; see `koptan history {project.key}`")
    if reason == Reason.CHECKS_FAILED and has_asked_git:
        return failure_of(project)
    if not has_asked_git or reason in _UNREAD:
        return False
    follows = project.spec.source.followed or "the default branch"
    state = f"that is at {newest}" if newest else status.message
    return Problem(
        Reason.UNKNOWN_REVISION,
        f"{project.key.name} does not have {short(revision)}. It follows {follows}: {state}. The"
        " commit was not pushed there, or a later push has passed it",
    )
