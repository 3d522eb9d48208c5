"""What a rehearsal's Job has shown so far."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal, NamedTuple

from koptan.api.base import seconds_since
from koptan.api.conditions import State
from koptan.api.run import REHEARSAL
from koptan.kube import names
from koptan.kube.pods import Container, Pod
from koptan.reasons import Reason
from koptan.release import faults, health
from koptan.release.observed import AppPod, Job, ObservedCD
from koptan.release.rehearsal.job import ASKER, MIGRATION, OLD_CODE, RehearsalRun
from koptan.units import parse_duration

# The old code's log comes only once the kubelet has stopped it, after the asker.
_LOG_SECONDS = 15
# A Pod that runs on for longer after its last step is kept up by a mesh's proxy.
_ENDING_SECONDS = 60


class Outcome(NamedTuple):
    kind: Literal["Running", "Failed", "OldCodeFailed", "Passed"]
    state: State = State(False, Reason.STARTING)


def outcome(trial: RehearsalRun, observed: ObservedCD, now: datetime) -> Outcome:
    job = observed.job(trial.name)
    if job is None:
        return Outcome("Running")
    pod = _pod_of(job, observed.rehearsal_pods)
    found = _of_pod(pod, trial, observed.secrets, now) if pod else None
    if found and (found.kind != "Running" or job.state == "Active"):
        return found
    if job.state == "Succeeded":
        return Outcome("Passed")
    # Two watches bring the Job and its Pod, and only the Pod says which step failed.
    if job.state == "Failed" and pod and not pod.has_ended:
        return Outcome("Running")
    state = health.job_state(job, "the rehearsal", observed, now)
    evictions = [one.message for one in _pods(job, observed.rehearsal_pods) if one.message]
    if job.state == "Failed":
        return Outcome("Failed", state.adding(*evictions[-1:]))
    return Outcome("Running", state)


def is_ending(job: Job, observed: ObservedCD, now: datetime) -> bool:
    """Whether its last step has just ended, so that the kubelet is about to end the Pod."""
    pod = _pod_of(job, observed.rehearsal_pods)
    ends = [
        step.exit
        for step in (pod.containers.values() if pod else ())
        if step.exit and step.name != OLD_CODE and (step.exit.code or not step.is_init)
    ]
    return any(seconds_since(end.time, now) < _ENDING_SECONDS for end in ends)


def _pods(job: Job, pods: Sequence[Pod]) -> list[Pod]:
    own = [pod for pod in pods if (names.controller_of(pod.obj) or {}).get("name") == job.name]
    return sorted(own, key=lambda pod: pod.created)


def _pod_of(job: Job, pods: Sequence[Pod]) -> Pod | None:
    """Not one that was stopped from outside: how its containers ended says nothing of the code."""
    for pod in reversed(_pods(job, pods)):
        is_disrupted = pod.condition("DisruptionTarget").status == "True"
        if not (pod.deleted or pod.reason or is_disrupted):
            return pod
    return None


def _of_pod(pod: Pod, trial: RehearsalRun, secrets: Sequence[str], now: datetime) -> Outcome:
    if pod.unscheduled:
        waits = f"its Pod is unschedulable: {pod.unscheduled.message}"
        return Outcome("Running", State(False, Reason.STARTING, waits))
    if not pod.containers:
        return Outcome("Running")
    for step in pod.containers.values():
        if step.name not in (MIGRATION, OLD_CODE, ASKER) and (found := _of_copy(step, secrets)):
            return found
    if trial.migrates and (found := _of_migration(pod.container(MIGRATION), trial, secrets, now)):
        return found
    return _of_old_code(pod, trial, secrets, now) if trial.old else Outcome("Passed")


def _of_copy(step: Container, secrets: Sequence[str]) -> Outcome | None:
    kind, _, database = step.name.partition("-")
    if kind == "server" and step.restarts:
        return Outcome("Failed", _exit(step, f"the copy of Database {database}", secrets))
    if kind == "server":
        return _under_way(step, "starting the copy", secrets) if step.waiting_reason else None
    if step.exit and step.exit.code:
        return Outcome("Failed", _exit(step, f"the copying of Database {database}", secrets))
    return None if step.exit else _under_way(step, f"copying Database {database}", secrets)


def _of_migration(
    step: Container, trial: RehearsalRun, secrets: Sequence[str], now: datetime
) -> Outcome | None:
    command = trial.new.settings.release
    assert command
    if step.exit and step.exit.code:
        return Outcome("Failed", _exit(step, "the release command", secrets))
    took = seconds_since(step.running_since, now) if step.running_since else 0
    if took > parse_duration(command.timeout):
        cause = "the release command did not end in time; raise its timeout"
        return Outcome("Failed", State.failed(cause, Reason.TIMED_OUT))
    return None if step.exit else _under_way(step, "migrating the copy", secrets)


def _of_old_code(pod: Pod, trial: RehearsalRun, secrets: Sequence[str], now: datetime) -> Outcome:
    assert trial.old
    old, asker = pod.container(OLD_CODE), pod.container(ASKER)
    if fault := faults.start_fault(_as_pod(old), "it", secrets):
        return Outcome("OldCodeFailed", fault)
    # After the asker, the kubelet stops it, which is no crash.
    if old.restarts or (old.earlier_exit and not asker.exit):
        return Outcome("OldCodeFailed", _exit(old, "it", secrets))
    if asker.exit and not asker.exit.code:
        return Outcome("Passed")
    if asker.exit and (old.exit or seconds_since(asker.exit.time, now) > _LOG_SECONDS):
        state = State.failed(asker.exit.last_words.splitlines()[-1])
        log = old.exit.log if old.exit else ""
        return Outcome("OldCodeFailed", faults.with_log(state, log, secrets))
    where = "the result" if trial.migrates else "a copy with no migration, to compare"
    return _under_way(asker, f"starting v{trial.old.release.number} on {where}", secrets)


def _under_way(step: Container, doing: str, secrets: Sequence[str]) -> Outcome:
    """A container that can't start has failed for now, and may still start."""
    fault = faults.start_fault(_as_pod(step), f"container {step.name}", secrets)
    return Outcome("Running", fault or State(False, Reason.STARTING, doing))


def _exit(step: Container, subject: str, secrets: Sequence[str]) -> State:
    fault = faults.exit_fault(_as_pod(step), subject, None, secrets)
    return fault or State.failed(f"{subject} stopped")


def _as_pod(step: Container) -> AppPod:
    return AppPod(
        step.name,
        REHEARSAL,
        waiting_reason=step.waiting_reason,
        waiting_message=step.waiting_message,
        exit=step.earlier_exit or step.exit,
    )
