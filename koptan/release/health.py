"""How each process and Job of a release is doing."""

from datetime import datetime

from koptan.api.base import seconds_since
from koptan.api.cd import CDSpec, HeldRelease
from koptan.api.conditions import State
from koptan.api.run import WEB
from koptan.kube.pods import ObservedCondition, silent_node
from koptan.reasons import Reason
from koptan.release import faults, workloads
from koptan.release.app import App, marker_of
from koptan.release.observed import AppPod, Job, ObservedCD, Workload

UP = State(True, Reason.HEALTHY)
# A process that crashed is well again once it has run this long.
STEADY_SECONDS = 120
_STALE_SECONDS = 60
_JOB_START_SECONDS = 60


def subject_of(process: str) -> str:
    return "the app" if process == WEB else f"process {process}"


def processes_of(held: HeldRelease, spec: CDSpec, observed: ObservedCD) -> dict[str, int]:
    """Each process, with its fewest Pods. For a release not known whole, those that there are."""
    release = observed.releases.get(held.release)
    if release:
        return workloads.replicas_of(App(observed.cd, release, held.environment), spec)
    return {process: workload.wanted for process, workload in observed.workloads.items()}


def states_of(
    held: HeldRelease, spec: CDSpec, observed: ObservedCD, now: datetime
) -> dict[str, State]:
    return {
        process: _process_state(held, process, fewest, observed, now).about(process)
        for process, fewest in processes_of(held, spec, observed).items()
    }


def worst(states: list[State]) -> State:
    """The first failure; else the first that is on its way and says why."""
    failed = [state for state in states if state.has_failed]
    starting = [state for state in states if not state.is_good]
    explained = [state for state in starting if state.message]
    return [*failed, *explained, *starting, UP][0]


def is_complete(workload: Workload, fewest: int) -> bool:
    # While an autoscaler adds Pods, those that there are count as the whole app.
    has_enough = workload.available >= min(workload.wanted, fewest)
    return has_enough and workload.total == workload.updated <= workload.wanted


def setback(held: HeldRelease, spec: CDSpec, observed: ObservedCD) -> State | None:
    """A crash or a loss of readiness since the release took over, even if it is over."""
    for process, fewest in processes_of(held, spec, observed).items():
        workload = observed.workloads.get(process)
        # Two watches bring Pods and Deployments, so one alone may be out of date.
        is_short = workload is not None and not is_complete(workload, fewest)
        for pod in observed.pods_of(held, process):
            if state := _setback_of(pod, held, observed, is_down=is_short and not pod.is_ready):
                return state.about(process)
    return None


def lately_restarted(held: HeldRelease, process: str, observed: ObservedCD, now: datetime) -> bool:
    return any(
        pod.exit and pod.running_since and seconds_since(pod.running_since, now) < STEADY_SECONDS
        for pod in observed.pods_of(held, process)
    )


def job_state(job: Job, subject: str, observed: ObservedCD, now: datetime) -> State:
    """An active Job whose Pod can't start has failed for now, and may still succeed."""
    if job.state == "Succeeded":
        return UP
    pods = pods_of_job(job, observed)
    if job.state == "Failed":
        if job.timed_out:
            return State.failed(
                f"{subject} did not end in time; raise its timeout", Reason.TIMED_OUT
            )
        exits = [faults.exit_fault(pod, subject, None, observed.secrets) for pod in pods]
        return worst(
            [*filter(None, exits), State.failed(f"{subject} failed, or its Pod was removed")]
        )
    if not (pods or job.has_pods) and seconds_since(job.created, now) > _JOB_START_SECONDS:
        return State.failed(f"{subject} got no Pod; `kubectl describe job {job.name}` says why")
    if silence := _silence(pods):
        return State.failed(f"{subject} may still run, but {silence}")
    stuck = [faults.start_fault(pod, subject, observed.secrets) for pod in pods]
    waiting = [faults.pending(pod, None) for pod in pods]
    return worst([*filter(None, stuck), *waiting, State(False, Reason.STARTING)])


def pods_of_job(job: Job, observed: ObservedCD) -> list[AppPod]:
    return [pod for pod in observed.pods if pod.job == job.name]


def _process_state(
    held: HeldRelease, process: str, fewest: int, observed: ObservedCD, now: datetime
) -> State:
    workload = observed.workloads.get(process)
    if not workload or not workload.is_observed:
        return State(False, Reason.STARTING)
    if held.key and workload.marker != marker_of(held):
        return State(False, Reason.STARTING)
    if is_complete(workload, fewest):
        return UP
    pods = [pod for pod in observed.pods_of(held, process) if not pod.is_ready]
    for pod in pods:
        fault = faults.start_fault(pod, subject_of(process), observed.secrets)
        fault = fault or _crash(pod, held, observed)
        if fault:
            return fault
    if workload.refused and not _is_stale(workload.refused, held, now):
        return State.failed(f"the cluster refused the app's Pod: {workload.refused.message}")
    release = observed.releases.get(held.release)
    waiting = worst(
        [*(faults.pending(pod, release) for pod in pods), State(False, Reason.STARTING)]
    )
    # Of any release, as a rollout may wait for an old Pod to end.
    silence = _silence([pod for pod in observed.pods if pod.process == process])
    if silence and not waiting.message:
        if not workload.available:
            return State.failed(f"{subject_of(process)} is down: {silence}")
        waiting = State(False, Reason.STARTING, silence)
    why = f": {waiting.message}" if waiting.message else ""
    subject = held.image if process == WEB else subject_of(process)
    if workload.timed_out and not _is_stale(workload.timed_out, held, now):
        cause = f"{subject} did not become ready in time{why}"
        return faults.as_failure(waiting, cause, Reason.DEADLINE_EXCEEDED)
    # Kubernetes applies no deadline to a Deployment whose rollout once completed.
    down = seconds_since(workload.down_since, now) if workload.down_since else 0
    was_up = any(_was_ready(pod, held) for pod in pods)
    if not workload.available and (was_up or down > workload.deadline_seconds):
        return faults.as_failure(waiting, f"{subject} has stopped serving{why}")
    return waiting


def _silence(pods: list[AppPod]) -> str:
    return next((silent_node(pod.node) for pod in pods if pod.is_stranded), "")


def _setback_of(
    pod: AppPod, held: HeldRelease, observed: ObservedCD, is_down: bool
) -> State | None:
    is_running = pod.running_since is not None
    has_ended_since = pod.exit is not None and pod.exit.time >= held.since
    if has_ended_since or (is_down and not is_running):
        return _crash(pod, held, observed)
    release = observed.releases.get(held.release)
    if is_down and release and pod.process == WEB and _was_ready(pod, held):
        waiting = faults.waits_for(pod, release)
        return faults.as_failure(waiting, f"the app lost its readiness: {waiting.message}")
    return None


def _crash(pod: AppPod, held: HeldRelease, observed: ObservedCD) -> State | None:
    # Some workers end by design after so many jobs, and are started again.
    is_done = pod.process != WEB and pod.exit and pod.exit.code == 0
    if is_done and pod.waiting_reason != "CrashLoopBackOff":
        return None
    release = observed.releases.get(held.release)
    return faults.exit_fault(pod, subject_of(pod.process), release, observed.secrets)


def _was_ready(pod: AppPod, held: HeldRelease) -> bool:
    """A Pod that is still starting was last marked unready before its container began to run."""
    if not pod.running_since:
        return False
    return pod.unready_since > pod.running_since and pod.unready_since >= held.since


def _is_stale(notice: ObservedCondition, held: HeldRelease, now: datetime) -> bool:
    """After a rollback, the failed rollout's conditions stay until its Pods are gone."""
    age = seconds_since(held.since, now)
    return bool(notice.time) and age < _STALE_SECONDS and seconds_since(notice.time, now) > age + 1
