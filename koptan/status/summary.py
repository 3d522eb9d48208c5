"""The one place that makes a Service's phase, from four conditions that fail apart."""

from collections.abc import Sequence
from typing import NamedTuple

from koptan.api.conditions import BUILT, HEALTHY, READY, RELEASED, ROUTED, State, overall
from koptan.api.service import ServicePhase, ServiceStatus
from koptan.reasons import Reason

# The Service could not hand its spec to the CD. No build will mend that, so it is told first.
_NOT_HANDED_OVER = (Reason.CD_FAILED, Reason.SECRET_UNAVAILABLE)
_EARLY_PHASES: dict[str, ServicePhase] = {
    Reason.SUSPENDED: "Pending",
    Reason.EMPTY_REPOSITORY: "Pending",
    Reason.DISCOVERING: "Discovering",
}
_ROLLED_BACK = "rolled back: it stays until spec.rollbackTo is removed"


class Conditions(NamedTuple):
    built: State
    released: State
    healthy: State
    routed: State

    def write(self, status: ServiceStatus) -> None:
        for name, state in zip((BUILT, RELEASED, HEALTHY, ROUTED), self, strict=True):
            state.write(status, name)


def summarise(conditions: Conditions, is_pinned: bool, notes: Sequence[str] = ()) -> State:
    """Ready. During a rollback, what builds do is only a note: nothing of theirs will run."""
    built, released, healthy, routed = conditions
    if released.reason in _NOT_HANDED_OVER:
        return released
    running = _as_ready(overall(released, healthy, routed))
    if is_pinned:
        return running.adding(_ROLLED_BACK, built.cause if built.has_failed else "")
    if built.is_good:
        return running.adding(*notes)
    return built.adding(f"meanwhile, {healthy.cause}" if healthy.has_failed else "", *notes)


def show(status: ServiceStatus, ready: State) -> None:
    if ready.is_good:
        status.phase = "Ready"
    elif ready.has_failed:
        status.phase = "Failed"
    else:
        status.phase = _EARLY_PHASES.get(ready.reason, "Building")
    if ready.reason == Reason.EMPTY_REPOSITORY:
        ready = ready._replace(reason=Reason.REVISION_UNRESOLVED)
    status.message = ready.message
    status.failure = ready.as_data()
    status.error = ready.message if status.phase == "Failed" else ""
    ready.write(status, READY)


def _as_ready(state: State) -> State:
    if state.is_good:
        reason = Reason.STOPPED if state.reason == Reason.STOPPED else Reason.RUNNING
    else:
        reason = Reason.CD_FAILED if state.has_failed else Reason.BUILDING
    return state._replace(reason=reason, failure=state.as_data())
