"""Which runs of a Service's Pods have a log that is worth keeping."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import datetime

from koptan.api.base import seconds_since
from koptan.api.run import ONE_OFF, WEB
from koptan.kube import names
from koptan.kube.pods import Container, Exit, Pod
from koptan.release.kept_logs.shelf import BUILD, KeptLog, newest_of

# A crash loop is told by its first rounds. A run that lasted this long is no part of a loop.
_FIRST_RUNS = 3
_STEADY_SECONDS = 600
# Between two kept runs of a cron entry that went well.
_GOOD_RUN_SECONDS = 3600


@dataclass(frozen=True)
class Run:
    log: KeptLog
    containers: tuple[Container, ...]  # in the order in which they ran
    is_previous: bool = False  # the container has been started again since
    is_cut_off: bool = False  # it did not end by itself, so a crash of its Pod says more


def run_of_build(pod: Pod) -> Run | None:
    """Of a build Pod that has ended, or of a Pod that has failed its image."""
    begun = tuple(one for one in pod.containers.values() if one.has_started)
    has_failed = pod.phase == "Failed"
    is_stage = names.STAGE_LABEL in pod.labels
    if pod.deleted or not (pod.has_ended and begun) or (is_stage and not has_failed):
        return None
    log = KeptLog(
        id=_id(pod, ""),
        pod=pod.name,
        process=BUILD,
        revision=pod.labels.get(names.REVISION_LABEL, ""),
        time=max([pod.created, *(one.exit.time for one in begun if one.exit)]),
        outcome="failed" if has_failed else "succeeded",
        has_failed=has_failed,
    )
    return Run(log, begun)


def run_of_app(pod: Pod, app: Container, release: int, has_release_failed: bool) -> Run | None:
    """The last run that ended by itself; or else the one that is stopped for a failure."""
    process = pod.labels.get(names.PROCESS_LABEL, WEB)
    is_job = (names.controller_of(pod.obj) or {}).get("kind") == "Job"
    if process == ONE_OFF:
        return None

    def run(mark: str, time: str, outcome: str, has_failed: bool = True) -> KeptLog:
        about = {"pod": pod.name, "process": process, "release": release, "time": time}
        return KeptLog(id=_id(pod, mark), outcome=outcome, has_failed=has_failed, **about)

    # Whatever exit follows a deletion is no crash.
    end = None if pod.deleted and app.exit and not is_job else app.exit or app.earlier_exit
    if end and not end.is_lost and (is_job or _is_a_new_crash(process, app, end)):
        has_failed = bool(end.code) or not is_job
        return Run(
            run(end.time, end.time or pod.created, _outcome(end), has_failed), (app,), not app.exit
        )
    is_stopped = (is_job and bool(pod.deleted)) or (has_release_failed and not is_job)
    if is_stopped and app.has_started and not end:
        outcome = "was stopped" if is_job else "ran until its release failed"
        return Run(run("stopped", pod.created, outcome), (app,), is_cut_off=True)
    return None


def due(runs: Iterable[Run], kept: Collection[KeptLog]) -> list[Run]:
    """The runs whose logs are still to be kept."""
    known, pods = {log.id for log in kept}, {log.pod for log in kept}
    fresh = {
        run.log.id: run
        for run in runs
        if run.log.id not in known and not (run.is_cut_off and run.log.pod in pods)
    }
    news = [run.log for run in fresh.values() if not _is_routine(run.log, kept)]
    return [fresh[log.id] for log in newest_of([*kept, *news]) if log.id in fresh]


def has_left_history(log: KeptLog, releases: Collection[int]) -> bool:
    return log.process != BUILD and log.release not in releases


def _is_a_new_crash(process: str, app: Container, end: Exit) -> bool:
    # Some workers end by design after so many jobs.
    if process != WEB and end.code == 0:
        return False
    runs_before = app.restarts - app.is_running
    lasted = _seconds_between(end.started, end.time) if end.started and end.time else 0
    return runs_before < _FIRST_RUNS or lasted >= _STEADY_SECONDS


def _is_routine(log: KeptLog, kept: Iterable[KeptLog]) -> bool:
    if log.has_failed or log.process == BUILD:
        return False
    earlier = (one.time for one in kept if one.group == log.group)
    return any(_seconds_between(time, log.time) < _GOOD_RUN_SECONDS for time in earlier)


def _seconds_between(start: str, end: str) -> int:
    return seconds_since(start, datetime.fromisoformat(end))


def _outcome(end: Exit) -> str:
    if end.reason == "OOMKilled":
        return "ran out of memory"
    return f"exited with code {end.code}"


def _id(pod: Pod, mark: str) -> str:
    return names.fingerprint([pod.name, pod.created, mark])
