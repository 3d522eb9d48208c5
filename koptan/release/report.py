"""Makes a CD's conditions and phase, and gives each failure one event however long it lasts."""

import re
from datetime import datetime

from koptan.api.base import seconds_since
from koptan.api.cd import Candidate, CDSpec, CDStatus, HeldRelease
from koptan.api.conditions import HEALTHY, READY, RELEASED, ROUTED, State, overall
from koptan.api.release import CronState, ProcessState
from koptan.api.run import RELEASE, WEB
from koptan.reasons import Reason
from koptan.release import events, health, history, jobs
from koptan.release.app import marker_of, service_name
from koptan.release.judging import checks, error_rate
from koptan.release.observed import ObservedCD
from koptan.release.rehearsal import steps as rehearsal
from koptan.release.rehearsal import verdicts
from koptan.release.stages import ANSWER_TOPIC, PROCESS_TOPIC, RELEASE_COMMAND, RELEASE_TOPIC

ROUTE_TOPIC, DATA_TOPIC, CRON_TOPIC = "route", "data", "cron:"
_FRESH_LOG_SECONDS = 60
_SERVING_THEN = re.compile("; (v[0-9]+|the last good version) (keeps serving|serves again)$")
_TOLD_AS_FAILED = (
    Reason.RETURNED,
    Reason.SKIPPED,
    Reason.RELEASE_COMMAND_FAILED,
    Reason.DATA_MISSING,
    Reason.DATABASE_UNAVAILABLE,
)
_NOTHING_SERVES = State(False, Reason.STARTING, "No release serves yet")


def report(status: CDStatus, spec: CDSpec, observed: ObservedCD, now: datetime) -> None:
    """Changes `status`, which is the plan's own copy."""
    released = _released(status, spec, observed, now)
    processes = _process_states(status, spec, observed, now)
    cron = _cron_states(status, observed, now)
    healthy = _healthy(status, processes, spec, observed)
    _list_processes(status, processes, spec, observed)

    failures = {RELEASE_TOPIC: released, ROUTE_TOPIC: observed.routed}
    wrong = status.serving and checks.state_of(status.serving, spec, observed)
    if wrong := wrong or error_rate.lasting_state(status):
        # While its Pods are down or stopped, that is the news.
        is_up = healthy.reason == Reason.HEALTHY
        healthy = wrong if is_up else healthy
        failures[ANSWER_TOPIC] = wrong if is_up else State(False, Reason.STARTING)
    if status.serving and status.serving.release in observed.lost_data:
        healthy = failures[DATA_TOPIC] = observed.lost_data[status.serving.release]
    failures |= {CRON_TOPIC + name: state for name, state in cron.items()}
    for process, state in processes.items():
        # One sick Pod beside others that serve is no news, and would be told at each restart.
        is_blip = process == WEB and status.available_replicas > 0
        if not is_blip or PROCESS_TOPIC + process in status.reported:
            failures[PROCESS_TOPIC + process] = state
    if status.skipped and released.is_good and healthy.is_good:
        released = _passed_over(status.skipped, status)
    summary = overall(released, healthy, observed.routed)
    _announce(status, failures, summary, now)

    released.write(status, RELEASED)
    notes = [state.cause for state in cron.values() if state.has_failed]
    notes += [_rehearsal_note(status, status.serving)] if released.is_good else []
    notes += checks.notes(status.serving) or error_rate.notes(status)
    healthy.adding(*notes).write(status, HEALTHY)
    observed.routed.write(status, ROUTED)
    show(status, summary.adding(*notes) if summary.is_good else summary)


def show(status: CDStatus, summary: State) -> None:
    """Set the phase and Ready, with the reasons that they have always had."""
    reason = summary.reason
    if summary.is_good:
        status.phase, reason = "Running", Reason.DEPLOYED
    elif summary.has_failed:
        status.phase = "Failed"
        if reason in _TOLD_AS_FAILED:
            reason = Reason.DEPLOYMENT_FAILED
    elif reason == Reason.WAITING_FOR_CI:
        status.phase = "Waiting"
    else:
        status.phase, reason = "Deploying", Reason.ROLLING_OUT
    if summary.message != status.message or not status.failure:
        status.failure = summary.as_data()
    status.message = summary.message
    summary._replace(reason=reason).write(status, READY)


def _passed_over(skipped: Candidate, status: CDStatus) -> State:
    """Its failure has had its event. The release that served then is no longer the one."""
    assert status.serving
    state = State(False, Reason.SKIPPED, skipped.failure, skipped.details)
    cause = _SERVING_THEN.sub("", state.cause)
    state = state._replace(message=cause + state.message.removeprefix(state.cause))
    return state.adding(f"v{status.serving.release} serves in its place, until a push or a retry")


def _released(status: CDStatus, spec: CDSpec, observed: ObservedCD, now: datetime) -> State:
    candidate, serving = status.candidate, status.serving
    if candidate and candidate.stage == "Failed":
        return State(False, candidate.reason, candidate.failure, candidate.details)
    state = observed.obstacle or observed.refusal
    if candidate:
        state = state or _progress(candidate, spec, observed, now)
        if not state.has_failed:
            return state
        state = state.adding(_rehearsal_note(status, candidate))
        return state.adding("the last good version keeps serving" if serving else "")
    if state:
        return state
    if serving:
        return State(True, Reason.DEPLOYED, events.running(serving))
    return State(False, Reason.WAITING_FOR_CI, "Waiting for the first good build")


def _rehearsal_note(status: CDStatus, held: HeldRelease | None) -> str:
    return verdicts.note(history.record_of(status, held.release)) if held else ""


def _progress(candidate: Candidate, spec: CDSpec, observed: ObservedCD, now: datetime) -> State:
    words, reason = events.rolling_out(candidate), Reason.ROLLING_OUT
    state = State(False, reason)
    if candidate.stage == "Rehearsing":
        words, reason = f"Rehearsing {RELEASE_COMMAND} of v{candidate.release}", Reason.MIGRATING
        state = rehearsal.progress(observed.status, spec, observed, now)
    elif candidate.stage == "Migrating":
        words, reason = f"Running {RELEASE_COMMAND} of v{candidate.release}", Reason.MIGRATING
        if job := observed.job(candidate.job):
            state = health.job_state(job, RELEASE_COMMAND, observed, now).about(RELEASE)
        elif any(job.process == RELEASE and job.state == "Active" for job in observed.jobs):
            words = f"v{candidate.release} waits for an earlier release command to end"
    elif candidate.stage == "RollingOut":
        state = health.worst(list(health.states_of(candidate, spec, observed, now).values()))
    if state.has_failed:
        return state
    return State(False, reason, f"{words}: {state.message}" if state.message else words)


def _process_states(
    status: CDStatus, spec: CDSpec, observed: ObservedCD, now: datetime
) -> dict[str, State]:
    """Of the release that serves."""
    serving = status.serving
    if not serving:
        return {}
    known = {
        process.name: State.failed(process.failure, process=process.name)
        for process in status.processes
        if process.failure
    }
    states = health.states_of(serving, spec, observed, now)
    if status.candidate and status.candidate.stage == "RollingOut":
        # The Deployments now count the candidate's Pods, so what was last seen stands.
        return {process: known.get(process, health.UP) for process in states}
    for process in known.keys() & states.keys():
        # Between two crashes a process looks well, and the status would flip at each.
        is_restless = health.lately_restarted(serving, process, observed, now)
        if is_restless and not states[process].has_failed:
            states[process] = known[process]
    return states


def _healthy(
    status: CDStatus, processes: dict[str, State], spec: CDSpec, observed: ObservedCD
) -> State:
    serving = status.serving
    if not serving:
        return _NOTHING_SERVES
    state = health.worst(list(processes.values()))
    if state.has_failed:
        return state
    if not state.is_good or _lacks_cron_jobs(serving, observed):
        why = f": {state.message}" if state.message else ""
        return State(False, Reason.STARTING, events.rolling_out(serving) + why)
    if any(health.processes_of(serving, spec, observed).values()):
        return State(True, Reason.HEALTHY, events.running(serving))
    cure = f"`koptan scale {service_name(observed.cd)} 1` starts it"
    return State(True, Reason.STOPPED, f"v{serving.release} is stopped (scaled to 0); {cure}")


def _lacks_cron_jobs(serving: HeldRelease, observed: ObservedCD) -> bool:
    app = observed.app(serving)
    if not app:
        return False
    wanted = {jobs.cron_process(entry.name): marker_of(serving) for entry in app.settings.cron}
    return wanted != {process: live.marker for process, live in observed.cron_jobs.items()}


def _list_processes(
    status: CDStatus, states: dict[str, State], spec: CDSpec, observed: ObservedCD
) -> None:
    held = status.serving or status.candidate
    status.processes = []
    for process, fewest in (health.processes_of(held, spec, observed) if held else {}).items():
        row = ProcessState(name=process, replicas=fewest)
        if workload := observed.workloads.get(process):
            row.replicas, row.available = workload.wanted, workload.available
        if process in states and states[process].has_failed:
            row.failure = states[process].message
        status.processes.append(row)
    web = observed.workloads.get(WEB)
    status.available_replicas = web.available if web else 0


def _cron_states(status: CDStatus, observed: ObservedCD, now: datetime) -> dict[str, State]:
    """An entry has failed until a later run succeeds."""
    release = observed.releases.get(status.serving.release) if status.serving else None
    said = {row.name: row.failure for row in status.cron}
    states, status.cron = {}, []
    for entry in release.settings.cron if release else []:
        runs = [job for job in observed.jobs if job.process == jobs.cron_process(entry.name)]
        runs.sort(key=lambda job: job.created, reverse=True)
        results = [health.job_state(job, f"cron entry {entry.name}", observed, now) for job in runs]
        state = next((one for one in results if one.is_good or one.has_failed), health.UP)
        stored = state._replace(message=said.get(entry.name, ""))
        # A Secret may have a new value since the run, so an old log is not redacted again.
        if stored.cause == state.cause and not _has_just_ended(entry.name, observed, now):
            state = stored
        states[entry.name] = state
        row = CronState(name=entry.name, schedule=entry.schedule, time_zone=entry.time_zone)
        row.failure = state.message if state.has_failed else ""
        status.cron.append(row)
    return states


def _has_just_ended(entry: str, observed: ObservedCD, now: datetime) -> bool:
    pods = [pod for pod in observed.pods if pod.process == jobs.cron_process(entry)]
    ends = [pod.exit.time for pod in pods if pod.exit and pod.exit.time]
    return any(seconds_since(end, now) < _FRESH_LOG_SECONDS for end in ends)


def _announce(status: CDStatus, states: dict[str, State], summary: State, now: datetime) -> None:
    """A topic stays in `reported` until its state holds again, or the topic is gone."""
    before = status.reported
    status.reported = [topic for topic in before if topic in states and not states[topic].is_good]
    for topic, state in states.items():
        if state.has_failed and topic not in before:
            status.reported.append(topic)
            _record_failure(status, topic, state, now)
    has_recovered = any(not topic.startswith(CRON_TOPIC) for topic in before)
    newest = status.events[-1].kind if status.events else ""
    if summary.is_good and has_recovered and newest != "CDSucceeded":
        events.record(status, "CDSucceeded", summary.message, status.serving, now)


def _record_failure(status: CDStatus, topic: str, state: State, now: datetime) -> None:
    kind, _, name = topic.partition(":")
    held, step, message = None, kind, f"Deployment failed: {state.message}"
    if topic == RELEASE_TOPIC:
        held = status.newest
        step = RELEASE if state.reason == Reason.RELEASE_COMMAND_FAILED else ""
        if status.candidate:
            took = events.age(status, status.candidate, now)
            history.end(status, status.candidate.release, "Failed", took)
    elif topic.startswith(PROCESS_TOPIC):
        held, step = status.serving, name
    elif topic == ANSWER_TOPIC:
        held, step = status.serving, WEB
    elif topic.startswith(CRON_TOPIC):
        step, message = jobs.cron_process(name), state.message
    events.record(status, "CDFailed", message, held, now, step)
