"""Reads a Service's conditions from its CI and its CD."""

from koptan.api.artifact import Artifact
from koptan.api.cd import CDStatus
from koptan.api.conditions import HEALTHY, RELEASED, ROUTED, State
from koptan.api.failure import Failure
from koptan.kube.kinds import Obj
from koptan.reasons import Reason

_NOTHING_SERVES = State(False, Reason.STARTING, "No release serves yet")
_NO_ROUTE_YET = State(False, Reason.STARTING, "The route is not made yet")


def current_status(obj: Obj | None) -> Obj:
    """A child's status, or nothing if that describes an earlier spec."""
    status: Obj = obj.get("status", {}) if obj else {}
    is_current = obj and status.get("observedGeneration") == obj["metadata"]["generation"]
    return status if is_current else {}


def building(revision: str) -> State:
    return State(False, Reason.BUILDING, f"Building {revision[:12]}")


def of_ci(ci: Obj) -> State:
    status = current_status(ci)
    phase, message = status.get("phase"), status.get("message", "")
    if phase == "Failed":
        failure = Failure.model_validate(status.get("failure") or {"reason": Reason.BUILD_FAILED})
        return State(False, Reason.CI_FAILED, message, failure)
    if phase == "Succeeded":
        return State(True, Reason.BUILT, message)
    if message:
        return State(False, Reason.BUILDING, message)
    return building(ci["spec"].get("revision", "HEAD"))


def of_cd(cd: CDStatus, is_current: bool, wanted: Artifact | None) -> tuple[State, State, State]:
    """Released, Healthy and Routed. `is_current` tells whether the CD has seen its spec."""
    released, healthy, routed = (_with_data(cd, name) for name in (RELEASED, HEALTHY, ROUTED))
    healthy, routed = healthy or _NOTHING_SERVES, routed or _NO_ROUTE_YET
    if not is_current and routed.has_failed:
        routed = _NO_ROUTE_YET
    # What the CD says of another image is about to be out of date, unless it could take none.
    is_other = wanted and cd.newest and _seen_image(cd) != wanted.reference
    is_unseen = wanted and released and released.reason == Reason.WAITING_FOR_CI
    if released and is_current and not is_other and not is_unseen:
        return released, healthy, routed
    if wanted or cd.newest:
        image = wanted.image if wanted else "an earlier release"
        return State(False, Reason.ROLLING_OUT, f"Rolling out {image}"), healthy, routed
    return State(False, Reason.WAITING_FOR_CI, "Waiting for an image"), healthy, routed


def _with_data(cd: CDStatus, condition: str) -> State | None:
    """The CD's `failure` is of the condition that its message tells."""
    state = State.read(cd, condition)
    is_told = state is not None and state.has_failed and state.message == cd.message
    return state._replace(failure=cd.failure) if state and is_told else state


def _seen_image(cd: CDStatus) -> str:
    if cd.answered:
        return cd.answered.image
    return f"{cd.latest_image}@{cd.latest_digest}".removesuffix("@")
