"""Whether a release is rehearsed, which Job does that, and what is made of its outcome."""

from datetime import datetime

from koptan.api.cd import Candidate, CDSpec, CDStatus
from koptan.api.conditions import State
from koptan.api.release import Rehearsal
from koptan.api.run import REHEARSAL
from koptan.kube import names
from koptan.kube.kinds import key_of
from koptan.reasons import Reason
from koptan.release import history
from koptan.release.app import has_web
from koptan.release.observed import ObservedCD
from koptan.release.rehearsal.job import RehearsalRun
from koptan.release.rehearsal.outcome import is_ending, outcome

# No event says that a migration has had its time.
POLL_SECONDS = 15


def is_due(status: CDStatus, candidate: Candidate, observed: ObservedCD) -> bool:
    """For a release that migrates. A restart or a new secret value must not wait for a copy."""
    command = observed.releases[candidate.release].settings.release
    is_the_same = status.serving is not None and status.serving.key == candidate.key
    is_preview = names.PREVIEW_LABEL in names.labels_of(observed.cd)
    return bool(command and command.rehearse) and not (is_the_same or is_preview)


def trial(status: CDStatus, spec: CDSpec, observed: ObservedCD) -> RehearsalRun | None:
    """The Job that must run now."""
    candidate = status.candidate
    new = observed.app(candidate)
    if not (candidate and new and candidate.stage == "Rehearsing"):
        return None
    old = observed.app(status.serving) if has_web(spec) else None
    row = history.record_of(status, candidate.release)
    compares = bool(old and row and row.rehearsal)
    inputs = names.fingerprint([observed.cd["metadata"]["uid"], candidate.key, compares, bool(old)])
    name = f"{key_of(observed.cd).name}-rehearsal-v{candidate.release}-{inputs[:6]}"
    paths = [one.path for one in spec.rollout_options.checks if (one.status or 0) < 500]
    return RehearsalRun(names.bounded(name), new, old, migrates=not compares, paths=paths)


def follow(status: CDStatus, spec: CDSpec, observed: ObservedCD, now: datetime) -> State:
    """Holds once the real migration may run. Writes the verdict into the release's row."""
    tried = trial(status, spec, observed)
    row = history.record_of(status, tried.new.release.number) if tried else None
    if not (tried and row):
        return State(False, Reason.STARTING)
    kind, state = outcome(tried, observed, now)
    against = tried.old.release.number if tried.old else 0
    if kind == "Running":
        return State(False, Reason.STARTING)
    if not tried.migrates:
        assert row.rehearsal
        if kind == "OldCodeFailed":
            row.rehearsal = Rehearsal(result="Untried", against=against, cause=state.message)
        else:
            row.rehearsal = row.rehearsal.model_copy(update={"result": "Incompatible"})
    elif kind == "Failed":
        row.rehearsal = Rehearsal(result="Failed")
        failed = state.after("in its rehearsal, ").adding("the data is untouched")
        return failed.about(REHEARSAL)._replace(reason=Reason.RELEASE_COMMAND_FAILED)
    elif kind == "OldCodeFailed":
        row.rehearsal = Rehearsal(result="Comparing", against=against, cause=state.message)
        return State(False, Reason.STARTING)
    else:
        row.rehearsal = Rehearsal(result="Passed", against=against)
    return State(True, Reason.MIGRATING)


def progress(status: CDStatus, spec: CDSpec, observed: ObservedCD, now: datetime) -> State:
    tried = trial(status, spec, observed)
    state = outcome(tried, observed, now).state if tried else State(False, Reason.STARTING)
    return state.about(REHEARSAL)


def spent_jobs(present: RehearsalRun | None, observed: ObservedCD, now: datetime) -> list[str]:
    """Each Job that holds a copy for nothing. The last release's ended ones keep their logs."""
    jobs = [job for job in observed.jobs if job.process == REHEARSAL]
    last = max((job.release for job in jobs), default=0)
    return [
        job.name
        for job in jobs
        if not (present and job.name == present.name)
        and (job.release < last or (job.state == "Active" and not is_ending(job, observed, now)))
    ]
