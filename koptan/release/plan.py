"""A CD's one decision: from its spec and what is observed, the wanted objects and status."""

from dataclasses import dataclass, field, replace
from datetime import datetime

from koptan.api.base import seconds_since
from koptan.api.cd import CDSpec, CDStatus
from koptan.api.release import Release
from koptan.api.run import REHEARSAL, RELEASE, WEB
from koptan.kube import kinds
from koptan.kube.kinds import Kind, Obj
from koptan.release import health, jobs, stages, values, workloads
from koptan.release.judging import error_rate, probation
from koptan.release.observed import Job, ObservedCD
from koptan.release.rehearsal import steps as rehearsal
from koptan.release.rehearsal.job import RehearsalRun
from koptan.release.report import report
from koptan.release.wanted import wanted

# Secrets, ConfigMaps, claims and the kubelet's Events are not watched.
SECRET_POLL_SECONDS = 60
PROBE_POLL_SECONDS = 5
# No event says that a rollout has had its time to start a Pod.
ROLLOUT_POLL_SECONDS = 5
KEPT_RELEASE_JOBS = 3
# Kubernetes has long since ended a Job whose containers all have.
LINGER_SECONDS = 60


@dataclass
class ReleasePlan:
    status: CDStatus
    # A release changed its stage. That is stored first, so such a plan has no objects.
    is_move: bool = False
    made: Release | None = None
    deployments: list[Obj] = field(default_factory=list)
    autoscaler: Obj | None = None
    cron_jobs: list[Obj] = field(default_factory=list)
    job: Obj | None = None
    trial: RehearsalRun | None = None  # a rehearsal's Job that is yet to be made
    runs_command: bool = False  # that Job, or an earlier one
    unwanted: list[tuple[Kind, str]] = field(default_factory=list)
    fewest: dict[str, int] = field(default_factory=dict)  # Pods, by process
    # Pods and Jobs that the CD does not own itself.
    in_the_way: list[tuple[Kind, str]] = field(default_factory=list)
    delay: float | None = None  # the seconds until another look

    @property
    def is_complete(self) -> bool:
        """No release is on its way, and the one that serves, if any, has its objects here."""
        serving, candidate = self.status.serving, self.status.candidate
        is_coming = candidate is not None and candidate.stage != "Failed"
        return not is_coming and bool(self.deployments or not serving)


def plan(spec: CDSpec, observed: ObservedCD, now: datetime) -> ReleasePlan:
    observed = observed.with_judged_jobs().with_safe_logs()
    status = observed.status.draft()
    result, asked = ReleasePlan(status), wanted(spec, observed)
    waits = False
    if asked and asked.release:
        stages.finish_rollout_before(status, asked, spec, observed, now)
        waits = stages.must_wait(status, asked, spec, observed, now)
    if waits:
        observed = replace(observed, obstacle=None)  # it is not the candidate's
    elif asked:
        if asked.release and asked.release != observed.releases.get(asked.release.number):
            result.made = asked.release
            stages.begin(status, asked, spec, now)
            releases = observed.releases | {result.made.number: result.made}
            observed = replace(observed, releases=releases, refusal=None)
        status.answered = asked.request
    stages.report_overtaken_failures(status, observed, now)
    stages.advance(status, spec, observed, now)
    is_migrating = status.candidate is not None and status.candidate.stage == "Migrating"
    # Stored before the budget is made, so that no crash leaves one behind.
    status.guards_command |= is_migrating
    report(status, spec, observed, now)
    has_overtaken_failure = bool(stages.overtaken_failures(observed.status, observed))
    result.is_move = has_overtaken_failure or _stage_of(status) != _stage_of(observed.status)
    if result.is_move:
        result.delay = 0
        return result
    _want_workloads(result, spec, observed)
    if probation.must_hold(status, spec, observed, now):
        probation.hold(result.deployments)
    result.in_the_way += [
        (kinds.POD, name) for name in error_rate.spare_witnesses(status, observed)
    ]
    _want_cron_jobs(result, observed)
    _want_release_job(result, observed)
    _want_rehearsal(result, spec, observed, now)
    commands = [job for job in observed.jobs if job.process == RELEASE]
    result.runs_command = is_migrating or any(job.state == "Active" for job in commands)
    _clear_the_way(result, observed, now)
    if any(not state.has_failed for state in observed.lost_data.values()):
        _start_nothing(result)
    result.delay = ROLLOUT_POLL_SECONDS if waits else _delay(status, spec, observed, now)
    if observed.answers or status.traffic != observed.status.traffic:
        result.delay = 0  # the selector and the next task follow from what is stored
    return result


def _start_nothing(result: ReleasePlan) -> None:
    """While a restore fills the app's data, a process may only be stopped."""
    result.deployments = [one for one in result.deployments if one["spec"].get("replicas") == 0]
    result.autoscaler = result.job = None
    for cron_job in result.cron_jobs:
        cron_job["spec"]["suspend"] = True


def _stage_of(status: CDStatus) -> tuple[int, int, str]:
    serving, candidate = status.serving, status.candidate
    number, stage = (candidate.release, candidate.stage) if candidate else (0, "")
    return serving.release if serving else 0, number, stage


def _want_workloads(result: ReleasePlan, spec: CDSpec, observed: ObservedCD) -> None:
    serving, candidate = result.status.serving, result.status.candidate
    is_rolling = candidate is not None and candidate.stage == "RollingOut"
    app = observed.app(candidate if is_rolling else serving)
    if not app:
        return
    web = observed.workloads.get(WEB)
    result.deployments = workloads.deployments(app, spec, web.selector if web else None)
    if spec.autoscaling and workloads.is_autoscaled(app, spec):
        result.autoscaler = workloads.autoscaler(app, spec.autoscaling)
    elif web:
        result.unwanted.append((kinds.AUTOSCALER, web.name))
    result.fewest = workloads.replicas_of(app, spec)
    kept = set(result.fewest)
    if is_rolling and serving:
        # A process that the candidate drops runs until the candidate has taken over.
        kept |= set(health.processes_of(serving, spec, observed))
    for process, workload in observed.workloads.items():
        if process not in kept:
            result.unwanted.append((kinds.DEPLOYMENT, workload.name))


def _want_cron_jobs(result: ReleasePlan, observed: ObservedCD) -> None:
    app = observed.app(result.status.serving)
    if not app:
        return
    result.cron_jobs = [jobs.cron_job(app, entry) for entry in app.settings.cron]
    kept = {jobs.cron_process(entry.name) for entry in app.settings.cron}
    for process, cron_job in observed.cron_jobs.items():
        if process not in kept:
            result.unwanted.append((kinds.CRONJOB, cron_job.name))


def _want_release_job(result: ReleasePlan, observed: ObservedCD) -> None:
    candidate = result.status.candidate
    own = candidate.job if candidate else ""
    others = [job for job in observed.jobs if job.process == RELEASE and job.name != own]
    others.sort(key=lambda job: job.created, reverse=True)
    ended = [job for job in others if job.state != "Active"]
    active = [job for job in others if job.state == "Active"]
    stuck = [job for job in active if _is_stuck(job, observed)]
    result.unwanted += [(kinds.JOB, job.name) for job in ended[KEPT_RELEASE_JOBS:] + stuck]

    app = observed.app(candidate)
    if not (app and candidate and candidate.stage == "Migrating") or candidate.job:
        return
    if not _is_migrating(observed):
        result.job = jobs.release_job(app)


def _want_rehearsal(result: ReleasePlan, spec: CDSpec, observed: ObservedCD, now: datetime) -> None:
    trial = rehearsal.trial(result.status, spec, observed)
    result.unwanted += [(kinds.JOB, name) for name in rehearsal.spent_jobs(trial, observed, now)]
    # The copy must hold what an earlier release command still writes.
    if trial and not observed.job(trial.name) and not _is_migrating(observed):
        result.trial = trial


def _is_migrating(observed: ObservedCD) -> bool:
    # A Pod can outlive its Job, by its grace period or when the Job is deleted.
    has_pod = any(pod.process == RELEASE and not pod.has_ended for pod in observed.pods)
    return has_pod or any(job.process == RELEASE and job.state == "Active" for job in observed.jobs)


def _clear_the_way(result: ReleasePlan, observed: ObservedCD, now: datetime) -> None:
    for job in observed.jobs:
        # A lingering Job would block the next cron run. A failed one stays, to show its failure.
        is_over = job.lingers_since and seconds_since(job.lingers_since, now) > LINGER_SECONDS
        if is_over and job.state == "Succeeded":
            result.in_the_way.append((kinds.JOB, job.name))
    newest = result.status.newest
    if newest and newest.environment.single_node:
        # Workers that stayed on another node keep the volume from the web process.
        placed = [
            pod for pod in observed.pods if pod.node and not (pod.is_leaving or pod.has_ended)
        ]
        homes = {pod.node for pod in placed if pod.process == WEB}
        strays = [pod for pod in placed if homes and not pod.job and pod.node not in homes]
        result.in_the_way += [(kinds.POD, pod.name) for pod in strays]


def _is_stuck(job: Job, observed: ObservedCD) -> bool:
    """Its command has not begun, so ending it loses nothing."""
    pods = health.pods_of_job(job, observed)
    return bool(pods) and all(
        pod.unschedulable or pod.waiting_reason not in ("", "ContainerCreating") for pod in pods
    )


def _has_data(release: Release) -> bool:
    return bool(release.settings.volumes or release.settings.generated_secrets)


def _delay(status: CDStatus, spec: CDSpec, observed: ObservedCD, now: datetime) -> float | None:
    delays = []
    if left := stages.watch_seconds_left(status, spec, now):
        delays.append(left + 1)
    if error_rate.trial_of(status):
        delays.append(ROLLOUT_POLL_SECONDS)
    releases = [observed.releases[one.release] for one in status.held if observed.app(one)]
    if status.has_values or values.sources_of(spec) or any(map(_has_data, releases)):
        delays.append(SECRET_POLL_SECONDS)
    if any(job.lingers_since and job.state == "Succeeded" for job in observed.jobs):
        delays.append(LINGER_SECONDS + 1)
    if any(job.process == REHEARSAL and job.state == "Active" for job in observed.jobs):
        delays.append(rehearsal.POLL_SECONDS)
    is_probed = any(
        pod.process == WEB and pod.running_since is not None and not pod.is_ready
        for pod in observed.pods
    )
    has_check = any(release.settings.health_check for release in releases)
    if has_check and is_probed and status.phase == "Deploying":
        delays.append(PROBE_POLL_SECONDS)
    return min(delays, default=None)
