"""What each recent commit of a Service should show on its forge."""

from typing import NamedTuple

from koptan.api.forge import CommitState
from koptan.api.journal import Event
from koptan.api.service import CommitReports, ServiceSpec, ServiceStatus

# Reasons for a Service to be Failed that are about its newest commit, and not about git.
_STOPPED = ("PluginUnavailable", "CIInitFailed", "CIFailed", "CDFailed")


class CommitResult(NamedTuple):
    revision: str
    state: CommitState
    # Anyone who can see the repository can read it, so it never quotes a log.
    description: str


def recent_revisions(status: ServiceStatus) -> set[str]:
    return {status.latest_revision, *(event.revision for event in status.events)}


def due(spec: ServiceSpec, status: ServiceStatus, reports: CommitReports) -> list[CommitResult]:
    """The states that differ from those sent, the newest commit's first."""
    if not status.latest_revision:
        return []
    last_events = {event.revision: event for event in status.events if event.revision}
    newest = _of_newest(spec, status, reports, last_events.pop(status.latest_revision, None))
    results = [newest]
    for revision, event in reversed(last_events.items()):
        result, sent = _of_event(event), reports.states.get(revision)
        if result.state != "pending":
            if sent or event.seq > reports.after_seq:
                results.append(result)
        elif sent == "pending" and newest.state != "pending":
            results.append(
                CommitResult(revision, "superseded", f"Superseded by {newest.revision[:12]}")
            )
    return [v for v in results if reports.states.get(v.revision) != v.state]


def _of_newest(
    spec: ServiceSpec, status: ServiceStatus, reports: CommitReports, event: Event | None
) -> CommitResult:
    revision, reason = status.latest_revision, status.reason("Ready")
    is_running = status.phase == "Ready" and not spec.rollback_to
    if event is None or event.kind == "Push":
        # The commit has no build of its own, as in a monorepo, so it gets the Service's state.
        if is_running:
            return CommitResult(revision, "success", "Running; there was nothing new to build")
        if reason in _STOPPED:
            return CommitResult(revision, "failure", f"Not deployed ({reason})")
        return _under_way(revision)._replace(state=reports.states.get(revision, "pending"))
    if event.kind == "CISucceeded" and spec.rollback_to:
        return CommitResult(revision, "success", "Built; a rollback holds the rollout")
    if event.kind == "CISucceeded" and is_running:
        return CommitResult(revision, "success", "Built; the same image is running")
    return _of_event(event)


def _of_event(event: Event) -> CommitResult:
    if event.kind == "CDSucceeded":
        return CommitResult(event.revision, "success", "Built and running")
    if event.kind == "CDFailed":
        return CommitResult(event.revision, "failure", "Deployment failed")
    if event.kind == "CIFailed":
        step = f" in step {event.step}" if event.step else ""
        return CommitResult(event.revision, "failure", f"Build failed{step}")
    return _under_way(event.revision)


def _under_way(revision: str) -> CommitResult:
    return CommitResult(revision, "pending", "Building and deploying")
