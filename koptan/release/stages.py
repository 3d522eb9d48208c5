"""Moves a release along: made, waiting, migrating, rolling out, serving; or failed and returned.

These functions change the status that they are given, which is the plan's own copy.
"""

from datetime import datetime

from koptan.api.base import seconds_since, timestamp
from koptan.api.cd import Candidate, CDSpec, CDStatus, HeldRelease, Request, Stage
from koptan.api.conditions import RELEASED, State
from koptan.api.release import Record, Release, ReleaseSummary
from koptan.api.run import RELEASE
from koptan.reasons import Reason
from koptan.release import blame, events, health, history, jobs, rollback
from koptan.release.app import marker_of
from koptan.release.judging import checks, error_rate
from koptan.release.observed import Job, ObservedCD
from koptan.release.rehearsal import steps as rehearsal
from koptan.release.rehearsal import verdicts
from koptan.release.wanted import Wanted
from koptan.units import format_duration

RELEASE_COMMAND = "the release command"
# In `status.reported`: the candidate's failure has had its event; or a process's has.
RELEASE_TOPIC, PROCESS_TOPIC = "release", "process:"
# Or a fault in how the release that serves answers.
ANSWER_TOPIC = "answers"
# A process with no new Pod after this long may never get one, and the next release may be its cure.
FIRST_POD_SECONDS = 60


def finish_rollout_before(
    status: CDStatus, wanted: Wanted, spec: CDSpec, observed: ObservedCD, now: datetime
) -> None:
    """A complete rollout takes over in the write that begins the next, so none says Ready."""
    candidate = _rollout_ahead_of(wanted, status, spec, observed)
    if not candidate or checks.refusal(status, spec, observed):
        return
    if _rollout_state(candidate, spec, observed, now).is_good:
        _take_over(status, candidate, spec, observed, now)


def must_wait(
    status: CDStatus, wanted: Wanted, spec: CDSpec, observed: ObservedCD, now: datetime
) -> bool:
    """Whether the wanted release lets a sound rollout finish first."""
    candidate = _rollout_ahead_of(wanted, status, spec, observed)
    if not (candidate and observed.app(candidate)) or _hangs(candidate, observed, now):
        return False
    return not (observed.refusal or _rollout_state(candidate, spec, observed, now)).has_failed


def begin(status: CDStatus, wanted: Wanted, spec: CDSpec, now: datetime) -> None:
    assert wanted.release
    release, artifact, time = wanted.release, wanted.release.artifact, timestamp(now)
    if status.candidate and status.candidate.release == release.number:
        return  # one that waits is only renewed
    record = _row(status, wanted, spec)
    record.started_at = time
    status.skipped = _with_its_failure(wanted.skipped, status)
    status.previous = None
    status.candidate = Candidate(
        release=release.number,
        revision=artifact.revision,
        image=artifact.image,
        digest=artifact.digest,
        key=release.key,
        pinned=wanted.begins_rollback,
        given_cause=spec.cause,
        since=time,
        stage="Waiting",
    )
    history.add(status, record, spec.rollback_to)
    status.reported = [topic for topic in status.reported if topic != RELEASE_TOPIC]
    status.latest_revision, status.latest_image = artifact.revision, artifact.image
    status.latest_digest = artifact.digest
    message = f"{events.rolling_out(status.candidate)} ({release.cause})"
    events.record(status, "CDDeploying", message, status.candidate, now)


def overtaken_failures(status: CDStatus, observed: ObservedCD) -> list[tuple[Record, Job]]:
    """The release commands that failed after a later release had been made."""
    rows = {row.release: row for row in status.releases if row.result == "Superseded"}
    return [
        (rows[job.release], job)
        for job in observed.jobs
        if (job.process, job.state) == (RELEASE, "Failed")
        and job.release in rows
        and job.owner in ("", observed.cd["metadata"]["uid"])
    ]


def report_overtaken_failures(status: CDStatus, observed: ObservedCD, now: datetime) -> None:
    for row, job in overtaken_failures(status, observed):
        row.result = "Failed"
        cause = health.job_state(job, RELEASE_COMMAND, observed, now).message
        message = f"Deployment failed: v{row.release} failed: {cause}"
        summary = ReleaseSummary.model_validate(row.model_dump())
        events.record(status, "CDFailed", message, summary, now, RELEASE)


def advance(status: CDStatus, spec: CDSpec, observed: ObservedCD, now: datetime) -> None:
    """At most one step, as each must be stored before what follows from it is done."""
    checks.note_answers(status, observed)
    candidate = status.candidate
    if candidate is None:
        _watch(status, spec, observed, now)
    elif candidate.stage == "Waiting":
        _start(status, candidate, spec, observed, now)
    elif candidate.stage == "Rehearsing":
        _follow_rehearsal(status, candidate, spec, observed, now)
    elif candidate.stage == "Migrating":
        _follow_release_command(status, candidate, observed, now)
    elif candidate.stage == "RollingOut":
        _follow_rollout(status, candidate, spec, observed, now)
    error_rate.note_finding(status, spec, observed, now)


def watch_seconds_left(status: CDStatus, spec: CDSpec, now: datetime) -> int:
    if not (status.serving and status.previous):
        return 0
    return max(0, spec.rollout_options.watch_seconds - seconds_since(status.serving.since, now))


def _row(status: CDStatus, wanted: Wanted, spec: CDSpec) -> Record:
    assert wanted.release
    release, answered = wanted.release, status.answered or Request()
    row = history.row_of(release.artifact, release.number, "Running", release.cause)
    row.same_as = wanted.same_as
    if spec.rollback or any(held.has_image(release.artifact) for held in status.current):
        row.author = ""  # the commit's author did not make this release
    elif spec.ci and release.artifact.cause == "Commit":
        row.via = "push"
    if spec.asker and spec.asker.token != answered.asker:
        row.via, row.user = spec.asker.via, spec.asker.user
    return row


def _with_its_failure(skipped: Candidate | None, status: CDStatus) -> Candidate | None:
    """A candidate that had failed only for now has its cause in the condition."""
    released = State.read(status, RELEASED)
    if not skipped or skipped.failure or not released:
        return skipped
    failure = released.after(f"v{skipped.release} failed: ").message
    return skipped.model_copy(update={"failure": failure, "details": status.failure})


def _rollout_ahead_of(
    wanted: Wanted, status: CDStatus, spec: CDSpec, observed: ObservedCD
) -> Candidate | None:
    """The rollout that would be undone: the serving release runs while one waits or migrates."""
    candidate, release = status.candidate, wanted.release
    if not (status.serving and release and candidate and candidate.stage == "RollingOut"):
        return None
    would_wait = observed.obstacle is not None and not wanted.begins_rollback
    return candidate if would_wait or _migrates(release, wanted.skipped, status, spec) else None


def _hangs(candidate: Candidate, observed: ObservedCD, now: datetime) -> bool:
    return seconds_since(candidate.since, now) >= FIRST_POD_SECONDS and any(
        workload.is_observed and workload.available <= workload.total - workload.updated
        for workload in observed.workloads.values()
        if workload.wanted and workload.marker == marker_of(candidate)
    )


def _start(
    status: CDStatus, candidate: Candidate, spec: CDSpec, observed: ObservedCD, now: datetime
) -> None:
    if observed.obstacle or not observed.environment:
        return
    migrates = _migrates(observed.releases[candidate.release], status.skipped, status, spec)
    candidate.environment = observed.environment
    if migrates and rehearsal.is_due(status, candidate, observed):
        _enter(candidate, "Rehearsing", now)
    else:
        _enter(candidate, "Migrating" if migrates else "RollingOut", now)


def _migrates(release: Release, skipped: Candidate | None, status: CDStatus, spec: CDSpec) -> bool:
    """Old code must not migrate data that newer code has had."""
    if not release.settings.release or spec.rollback:
        return False
    return not skipped or _adds_a_database(release, status.serving)


def _adds_a_database(release: Release, before: HeldRelease | None) -> bool:
    known = before.environment.databases if before else {}
    return any(use.name not in known for use in release.settings.databases)


def _follow_rehearsal(
    status: CDStatus, candidate: Candidate, spec: CDSpec, observed: ObservedCD, now: datetime
) -> None:
    state = rehearsal.follow(status, spec, observed, now)
    if state.is_good:
        _enter(candidate, "Migrating", now)
    elif state.has_failed:
        _fail(status, candidate, state, now)


def _follow_release_command(
    status: CDStatus, candidate: Candidate, observed: ObservedCD, now: datetime
) -> None:
    name = candidate.job or jobs.release_job_name(observed.cd, candidate.release, candidate.key)
    job = observed.job(name)
    if job is None:
        if candidate.job:
            # The command may have done half of its work, so only a person may run it again.
            cause = f"the Job of {RELEASE_COMMAND} was deleted; `koptan retry` runs it again"
            _fail(status, candidate, _of_the_command(State.failed(cause)), now)
        return
    candidate.job = job.name
    if job.state == "Succeeded":
        _enter(candidate, "RollingOut", now)
    elif job.state == "Failed":
        state = health.job_state(job, RELEASE_COMMAND, observed, now)
        _fail(status, candidate, _of_the_command(state), now)


def _of_the_command(state: State) -> State:
    return state.about(RELEASE)._replace(reason=Reason.RELEASE_COMMAND_FAILED)


def _follow_rollout(
    status: CDStatus, candidate: Candidate, spec: CDSpec, observed: ObservedCD, now: datetime
) -> None:
    if refusal := checks.refusal(status, spec, observed):
        _refuse(status, candidate, refusal, observed, now)
        return
    if _rollout_state(candidate, spec, observed, now).is_good:
        _take_over(status, candidate, spec, observed, now)
        return
    # While every old Pod still serves, a candidate that fails may stay, and may yet recover.
    way_back = _way_back(status, candidate, spec, observed)
    if not (way_back and _has_displaced(candidate, observed)):
        return
    own = blame.own_troubles(candidate, way_back, spec, observed, now)
    failure = observed.refusal or _rollout_state(candidate, spec, own, now)
    if failure.has_failed:
        _return(status, candidate, _on_its_copies(way_back, observed), failure, now)


def _refuse(
    status: CDStatus, candidate: Candidate, refusal: State, observed: ObservedCD, now: datetime
) -> None:
    if status.serving and _has_displaced(candidate, observed):
        _return(status, candidate, _on_its_copies(status.serving, observed), refusal, now)
    else:
        _fail(status, candidate, refusal, now)


def _rollout_state(
    candidate: Candidate, spec: CDSpec, observed: ObservedCD, now: datetime
) -> State:
    states = list(health.states_of(candidate, spec, observed, now).values())
    if checks.is_unasked(candidate, observed):
        states.append(State(False, Reason.STARTING))
    return health.worst(states)


def _take_over(
    status: CDStatus, candidate: Candidate, spec: CDSpec, observed: ObservedCD, now: datetime
) -> None:
    history.end(status, candidate.release, "Succeeded", events.age(status, candidate, now))
    if not checks.state_of(candidate, spec, observed):
        events.record(status, "CDSucceeded", events.running(candidate), candidate, now)
    status.previous, status.candidate = _way_back(status, candidate, spec, observed), None
    status.serving = HeldRelease(**{**candidate.model_dump(), "since": timestamp(now)})
    _forget_failures(status)


def _watch(status: CDStatus, spec: CDSpec, observed: ObservedCD, now: datetime) -> None:
    serving, previous = status.serving, status.previous
    if not (serving and previous and watch_seconds_left(status, spec, now)):
        status.previous = None
        return
    own = blame.own_troubles(serving, previous, spec, observed, now)
    setback = health.setback(serving, spec, own) or error_rate.conviction(status, observed)
    if setback and observed.is_way_back(previous):
        failed = Candidate(**serving.model_dump(), stage="RollingOut")
        lasted = format_duration(seconds_since(serving.since, now))
        cause = setback.after(f"{lasted} after it took over, ")
        _return(status, failed, _on_its_copies(previous, observed), cause, now)


def _way_back(
    status: CDStatus, candidate: Candidate, spec: CDSpec, observed: ObservedCD
) -> HeldRelease | None:
    """A rollback is not undone, and a release that was failing itself is no way back."""
    was_failing = any(topic.startswith(PROCESS_TOPIC) for topic in status.reported)
    if candidate.pinned or was_failing or not spec.rollout_options.watch_seconds:
        return None
    if status.serving and verdicts.broken_by(status.releases, status.serving.release):
        return None
    return status.serving if observed.is_way_back(status.serving) else None


def _on_its_copies(held: HeldRelease, observed: ObservedCD) -> HeldRelease:
    """Pods that read the Secrets themselves would get the very value that is returned from."""
    release = observed.releases[held.release]
    if not release.values or rollback.lost_parts(release, observed.copies.usable):
        return held
    environment = held.environment.model_copy(update={"copies_values": True})
    return held.model_copy(update={"environment": environment})


def _has_displaced(candidate: Candidate, observed: ObservedCD) -> bool:
    return any(
        workload.is_observed and workload.total - workload.updated < workload.wanted
        for workload in observed.workloads.values()
        if workload.marker == marker_of(candidate)
    )


def _return(
    status: CDStatus, failed: Candidate, back: HeldRelease, state: State, now: datetime
) -> None:
    status.serving = back.model_copy(update={"since": timestamp(now)})
    status.candidate, status.previous = failed, None
    _forget_failures(status)
    returned = state.adding(f"v{back.release} serves again")._replace(reason=Reason.RETURNED)
    _fail(status, failed, returned, now)


def _fail(status: CDStatus, candidate: Candidate, state: State, now: datetime) -> None:
    if state.reason != Reason.RETURNED and status.serving:
        state = state.adding(f"v{status.serving.release} keeps serving")
    candidate.failure = state.after(f"v{candidate.release} failed: ").message
    candidate.reason, candidate.details = state.reason, state.failure
    _enter(candidate, "Failed", now)


def _forget_failures(status: CDStatus) -> None:
    """The reported failures were of the Pods that are now replaced."""
    status.processes = []
    status.reported = [
        t for t in status.reported if not t.startswith((PROCESS_TOPIC, ANSWER_TOPIC))
    ]


def _enter(candidate: Candidate, stage: Stage, now: datetime) -> None:
    candidate.stage, candidate.since = stage, timestamp(now)
