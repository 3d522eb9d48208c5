"""Moves a release along: made, waiting, migrating, rolling out, serving; or failed and returned.

These functions change the status that they are given, which is the plan's own copy.
"""

from datetime import datetime

from koptan.api.base import seconds_since, timestamp
from koptan.api.cd import Candidate, CDSpec, CDStatus, HeldRelease, Rollout, Stage
from koptan.api.reasons import Reason, State
from koptan.api.release import Record, Release
from koptan.api.run import RolloutOptions
from koptan.release import events, health, history, jobs, lines, select
from koptan.release.app import marker_of
from koptan.release.observed import Observed
from koptan.units import format_duration

RELEASE_COMMAND = "the release command"
# In `status.reported`: the candidate's failure has had its event; or a process's has.
RELEASE_TOPIC, PROCESS_TOPIC = "release", "process:"
# A process with no new Pod after this long may never get one, and the next release may be its cure.
FIRST_POD_SECONDS = 60


def new_release(spec: CDSpec, observed: Observed) -> Release | None:
    """The release that the spec asks for, unless the newest is that one."""
    status, artifact, settings = observed.status, observed.artifact, spec.settings()
    if artifact is None:
        return None
    newest, key = status.newest, select.release_key(artifact, settings)
    if newest and newest.key == key:
        cause = _new_secret(newest, observed)
    else:
        before = observed.releases.get(newest.release) if newest else None
        cause = select.cause(spec, artifact, status, before)
    if not cause:
        return None
    number = history.next_number(status)
    return Release(number=number, key=key, cause=cause, artifact=artifact, settings=settings)


def finish_rollout_before(
    status: CDStatus, release: Release, spec: CDSpec, observed: Observed, now: datetime
) -> None:
    """A complete rollout takes over in the write that begins `release`, so none says Ready."""
    candidate = _rollout_ahead_of(release, status, spec)
    if candidate and _rollout_state(candidate, spec, observed, now).holds:
        _take_over(status, candidate, spec, observed, now)


def must_wait(
    status: CDStatus, release: Release, spec: CDSpec, observed: Observed, now: datetime
) -> bool:
    """Whether `release` lets a sound rollout finish first."""
    candidate = _rollout_ahead_of(release, status, spec)
    if not (candidate and observed.app(candidate)) or _hangs(candidate, observed, now):
        return False
    return not (observed.refusal or _rollout_state(candidate, spec, observed, now)).has_failed


def begin(status: CDStatus, release: Release, spec: CDSpec, now: datetime) -> None:
    artifact, time = release.artifact, timestamp(now)
    image = artifact.model_dump(include={"revision", "subject", "author", "image", "digest"})
    record = Record(
        **image, result="Running", release=release.number, cause=release.cause, started_at=time
    )
    if select.has_image(status, artifact) or spec.pinned:
        record.author = ""  # the commit's author did not make this release
    status.previous = None
    status.candidate = Candidate(
        release=release.number,
        revision=artifact.revision,
        image=artifact.image,
        digest=artifact.digest,
        key=release.key,
        pinned=spec.pinned is not None,
        given_cause=spec.cause,
        since=time,
        stage="Waiting",
    )
    history.add(status, record)
    status.reported = [topic for topic in status.reported if topic != RELEASE_TOPIC]
    status.latest_revision, status.latest_image = artifact.revision, artifact.image
    status.latest_digest = artifact.digest
    commit = {"subject": artifact.subject, "author": artifact.author}
    status.rollout = Rollout(key=release.key, state="Deploying", started_at=time, **commit)
    message = f"{events.rolling_out(status.candidate)} ({release.cause})"
    events.record(status, "CDDeploying", message, status.candidate, now)


def advance(status: CDStatus, spec: CDSpec, observed: Observed, now: datetime) -> None:
    """At most one step, as each must be stored before what follows from it is done."""
    candidate = status.candidate
    if candidate is None:
        _watch(status, spec, observed, now)
    elif candidate.stage == "Waiting":
        _start(candidate, observed, now)
    elif candidate.stage == "Migrating":
        _follow_release_command(status, candidate, observed, now)
    elif candidate.stage == "RollingOut":
        _follow_rollout(status, candidate, spec, observed, now)


def watch_seconds_left(status: CDStatus, spec: CDSpec, now: datetime) -> int:
    if not (status.serving and status.previous):
        return 0
    return max(0, _watch_seconds(spec) - seconds_since(status.serving.since, now))


def _rollout_ahead_of(release: Release, status: CDStatus, spec: CDSpec) -> Candidate | None:
    """The rollout that `release` would undo: the serving release runs during a release command."""
    candidate = status.candidate
    is_rolling = status.serving and candidate and candidate.stage == "RollingOut"
    return candidate if is_rolling and _migrates(release, spec.pinned is not None) else None


def _hangs(candidate: Candidate, observed: Observed, now: datetime) -> bool:
    return seconds_since(candidate.since, now) >= FIRST_POD_SECONDS and any(
        workload.is_observed and workload.available <= workload.total - workload.updated
        for workload in observed.workloads.values()
        if workload.wanted and workload.marker == marker_of(candidate)
    )


def _new_secret(newest: HeldRelease, observed: Observed) -> str:
    for name, bound in newest.environment.databases.items():
        if observed.login_revisions.get(name, bound.login_revision) != bound.login_revision:
            return f"new password of {name}"
    known, present = observed.status.secrets_hash, observed.secrets_hash
    return "new value in a Secret" if known and present and known != present else ""


def _start(candidate: Candidate, observed: Observed, now: datetime) -> None:
    if observed.obstacle or not observed.environment:
        return
    release = observed.releases[candidate.release]
    candidate.environment = observed.environment
    _enter(candidate, "Migrating" if _migrates(release, candidate.pinned) else "RollingOut", now)


def _migrates(release: Release, is_pinned: bool) -> bool:
    """Old code must not migrate new data."""
    return bool(lines.release_line(release.settings, release.artifact)) and not is_pinned


def _follow_release_command(
    status: CDStatus, candidate: Candidate, observed: Observed, now: datetime
) -> None:
    name = candidate.job or jobs.release_job_name(observed.cd, candidate.release, candidate.key)
    job = observed.job(name)
    if job is None:
        if candidate.job:
            # It may have done half of its work, so only a person can say to run it again.
            cause = f"the Job of {RELEASE_COMMAND} was deleted; `koptan restart` runs it again"
            _fail(status, candidate, State(False, Reason.RELEASE_COMMAND_FAILED, cause), now)
        return
    candidate.job = job.name
    if job.state == "Succeeded":
        _enter(candidate, "RollingOut", now)
    elif job.state == "Failed":
        state = health.job_state(job, RELEASE_COMMAND, observed, now)
        _fail(status, candidate, state._replace(reason=Reason.RELEASE_COMMAND_FAILED), now)


def _follow_rollout(
    status: CDStatus, candidate: Candidate, spec: CDSpec, observed: Observed, now: datetime
) -> None:
    state = _rollout_state(candidate, spec, observed, now)
    if state.holds:
        _take_over(status, candidate, spec, observed, now)
        return
    # While every old Pod still serves, a candidate that fails may stay, and may yet recover.
    failure = observed.refusal or state
    way_back = _way_back(status, candidate, spec, observed)
    if way_back and failure.has_failed and _has_displaced(candidate, observed):
        _return(status, candidate, way_back, failure, now)


def _rollout_state(candidate: Candidate, spec: CDSpec, observed: Observed, now: datetime) -> State:
    return health.worst(list(health.states_of(candidate, spec, observed, now).values()))


def _take_over(
    status: CDStatus, candidate: Candidate, spec: CDSpec, observed: Observed, now: datetime
) -> None:
    history.end(status, candidate.release, "Succeeded", events.age(status, candidate, now))
    events.record(status, "CDSucceeded", events.running(candidate), candidate, now)
    status.previous, status.candidate = _way_back(status, candidate, spec, observed), None
    status.serving = HeldRelease(**{**candidate.model_dump(), "since": timestamp(now)})
    _forget_failures(status)


def _watch(status: CDStatus, spec: CDSpec, observed: Observed, now: datetime) -> None:
    serving, previous = status.serving, status.previous
    if not (serving and previous and watch_seconds_left(status, spec, now)):
        status.previous = None
        return
    setback = health.setback(serving, spec, observed)
    if setback and observed.app(previous):
        failed = Candidate(**serving.model_dump(), stage="RollingOut")
        lasted = format_duration(seconds_since(serving.since, now))
        _return(status, failed, previous, setback.after(f"{lasted} after it took over, "), now)


def _way_back(
    status: CDStatus, candidate: Candidate, spec: CDSpec, observed: Observed
) -> HeldRelease | None:
    """A rollback is not undone, and a release that was failing itself is no way back."""
    was_failing = any(topic.startswith(PROCESS_TOPIC) for topic in status.reported)
    if candidate.pinned or was_failing or not _watch_seconds(spec):
        return None
    return status.serving if observed.app(status.serving) else None


def _has_displaced(candidate: Candidate, observed: Observed) -> bool:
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
    candidate.reason = state.reason
    _enter(candidate, "Failed", now)


def _forget_failures(status: CDStatus) -> None:
    """They were of the Pods that are now replaced."""
    status.processes = []
    status.reported = [t for t in status.reported if not t.startswith(PROCESS_TOPIC)]


def _enter(candidate: Candidate, stage: Stage, now: datetime) -> None:
    candidate.stage, candidate.since = stage, timestamp(now)


def _watch_seconds(spec: CDSpec) -> int:
    return (spec.rollout or RolloutOptions()).watch_seconds
