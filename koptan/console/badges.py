"""The one word for the state of each thing. A badge is green only while the thing works."""

from typing import Literal, NamedTuple, get_args

from koptan.api.alert import AlertStatus
from koptan.api.conditions import BUILT, HEALTHY, READY, RELEASED, State
from koptan.api.database import DatabaseStatus
from koptan.api.project import ProjectStatus
from koptan.api.release import ProcessState
from koptan.api.selfservice import SelfServiceStatus
from koptan.api.service import ServicePhase, ServiceStatus
from koptan.client.running.pods import PodSummary
from koptan.kube.kinds import Obj
from koptan.reasons import Reason

# In the order in which a list shows them.
Tone = Literal["failed", "running", "held", "waiting", "done"]

_RESULTS: dict[str, Tone] = {
    "Succeeded": "done",
    "Ready": "done",
    "Failed": "failed",
    "Pending": "waiting",
    "Superseded": "waiting",
    "Waiting": "waiting",
    "Removed": "waiting",
    "Skipped": "waiting",
}
# The operator's phase is Building for all of these.
_AFTER_THE_BUILD: dict[str, str] = {
    Reason.WAITING: "Rolling out",
    Reason.MIGRATING: "Migrating",
    Reason.ROLLING_OUT: "Rolling out",
    Reason.DEPLOYED: "Scaling",
}
SERVICE_WORDS = (
    *get_args(ServicePhase),
    *_AFTER_THE_BUILD.values(),
    *("Unhealthy", "Cron failed", "Stopped", "Deploying", "Held"),
)
_STARTING_PODS = ("Pending", "ContainerCreating", "PodInitializing")
# How an agent of any version reports a run that a user stopped.
_CANCELLED = "the run was cancelled"


class Badge(NamedTuple):
    word: str
    tone: Tone

    @property
    def is_failure(self) -> bool:
        return self.tone == "failed"


def result(phase: str | None) -> Badge:
    """For a phase or a result that says it all, such as that of a build."""
    word = phase or "Pending"
    return Badge("In progress" if word == "Running" else word, _RESULTS.get(word, "running"))


def service(status: ServiceStatus) -> Badge:
    """The operator's phase, unless its status also holds something worse."""
    health = State.read(status, HEALTHY)
    if status.phase == "Failed":
        return result("Failed")
    if health and health.has_failed:
        return Badge("Unhealthy", "failed")
    if status.phase == "Ready" and any(entry.failure for entry in status.cron):
        return Badge("Cron failed", "failed")
    if status.reason(READY) == Reason.STOPPED:
        return Badge("Stopped", "held")
    if status.phase == "Building" and status.reason(BUILT) != Reason.BUILDING:
        return result(_AFTER_THE_BUILD.get(status.reason(RELEASED), "Building"))
    return result(status.phase)


def project(status: ProjectStatus) -> Badge:
    return Badge("Held", "held") if status.reason(READY) == Reason.HELD else result(status.phase)


def process(state: ProcessState) -> Badge:
    if state.failure:
        return Badge("Failing", "failed")
    if not state.replicas:
        return Badge("Stopped", "held")
    tone: Tone = "done" if state.available >= state.replicas else "running"
    return Badge(f"{state.available} of {state.replicas} up", tone)


def pod(summary: PodSummary) -> Badge:
    if summary.state == "Terminating":
        return Badge("Terminating", "held")
    if summary.state in ("Completed", "Succeeded") and not summary.restarts:
        return Badge("Completed", "waiting")
    if summary.state == "Running":
        if summary.ready:
            return result("Ready")
        return Badge("Not ready", "failed" if summary.restarts else "running")
    return Badge(summary.state, "running" if summary.state in _STARTING_PODS else "failed")


def alert(status: AlertStatus, is_muted: bool) -> Badge:
    ready = status.condition(READY)
    if is_muted:
        return Badge("Muted", "held")
    if ready is None:
        return result("Pending")
    if ready.status != "True":
        return Badge("Not sending", "failed")
    newest_of_each_channel = {sent.channel: sent.success for sent in reversed(status.deliveries)}
    for channel in status.channels:
        if channel.error or not newest_of_each_channel.get(channel.name, True):
            return Badge("Not delivering", "failed")
    return Badge("Watching", "done")


def selfservice(status: SelfServiceStatus, is_suspended: bool, app: Badge | None) -> Badge:
    """`app` is the badge of its Service."""
    if status.phase == "Failed":
        return result("Failed")
    if app and app.is_failure:
        return Badge("App failed", "failed")
    if is_suspended:
        return Badge("Suspended", "held")
    if status.phase == "Ready" and app and app.word == "Stopped":
        return Badge("App stopped", "held")
    return result(status.phase)


def run(status: str, error: str | None, was_interrupted: bool) -> Badge:
    if status == "running":
        return Badge("Working", "running")
    if status == "succeeded":
        return result("Succeeded")
    if was_interrupted:
        return Badge("Interrupted", "held")
    return Badge("Stopped", "waiting") if (error or "").startswith(_CANCELLED) else result("Failed")


def claim(obj: Obj) -> Badge:
    if "deletionTimestamp" in obj["metadata"]:
        return Badge("Being deleted", "failed")
    phase = obj["status"].get("phase", "Pending")
    return Badge(phase, "done" if phase == "Bound" else "failed" if phase == "Lost" else "waiting")


def database(status: DatabaseStatus) -> Badge:
    if status.phase == "Ready" and any(c.status == "False" for c in status.conditions):
        return Badge("Needs attention", "failed")
    return result(status.phase)
