"""Decides a CI's one next action, and what its status says. It reads and writes nothing.

    a Pod:  Building ─► Uploading ─► Publishing ─► an image
               └────────────┴────────────┴─► Failed

Uploading is for a Pod that ran only the checks, and Publishing for an image with checks or a
signature. A plan that moves to either has no action: the stage is stored first.
"""

from dataclasses import replace

from koptan.api.ci import Attempt, BuiltImage, Pushed
from koptan.build import pod as pods
from koptan.build import progress, record
from koptan.build.actions import (
    BuildPlan,
    Ending,
    LookForImage,
    Removal,
    StartPart,
    StartPod,
    Step,
    TryFastPath,
)
from koptan.build.cause import cause_of
from koptan.build.diagnosis import Diagnosis, failure_of
from koptan.build.fast.origin import origin_of
from koptan.build.layer_cache import layer_cache_of
from koptan.build.observed import NotYet, ObservedCI, Prepared, Report
from koptan.build.progress import NoVolume, OnlyChecked, Running
from koptan.build.request import WantedBuild
from koptan.errors import Problem
from koptan.kube.kinds import Obj, key_of
from koptan.kube.pods import Pod

PODS_KEPT = 3
NOT_YET_SECONDS = 5
# After a volume did not come, so that not every build waits for one.
VOLUME_PAUSE_SECONDS = 6 * 3600


def needs_preparation(build: WantedBuild, observed: ObservedCI) -> bool:
    """Whether the plan may start something, or may find that a fault has been mended."""
    status, report = observed.status, observed.report
    if observed.place and status.queue_position:
        return False
    if report and status.attempt and build.is_attempted_by(status.attempt):
        state = report.state
        is_stuck = isinstance(state, Running) and bool(state.obstacle)
        return is_stuck or isinstance(state, Diagnosis | NoVolume)
    return not any(map(build.is_served_by, status.images))


class Planner:
    """`plan` comes first. If its action is a request, an `after_` method takes the answer."""

    def __init__(self, observed: ObservedCI, now: float, retry_interval: float) -> None:
        self._observed = observed
        self._now = now
        self._retry_interval = retry_interval
        self._status = observed.status.model_copy()
        self._plan = BuildPlan(self._status)

    def plan(self, wanted: WantedBuild | Problem) -> BuildPlan:
        """`wanted` is the build that the spec asks for, or why it asks for none."""
        attempt, report = self._status.attempt, self._observed.report
        # Whatever the spec says by now, a build that has ended is recorded.
        if attempt and report:
            self._record_progress(attempt, report)
        if isinstance(wanted, WantedBuild):
            return self._take(self._advance(wanted))
        self._supersede()
        return self._take(self._held_back(wanted))

    def after_start(
        self, build: WantedBuild, claim: str, made: Pod | Problem | NotYet
    ) -> BuildPlan:
        """`claim` is the cache claim, if the cluster gave it."""
        self._status.cache_claim = claim or self._status.cache_claim
        if isinstance(made, Pod):
            return self._take(self._adopt(build, made))
        return self._take(self._refused(build, made))

    def after_part(self, attempt: Attempt, state: Running | Diagnosis) -> BuildPlan:
        """For a part of the image stage that could not be started."""
        if isinstance(state, Running):
            return self._take(self._running(attempt, state))
        return self._take(self._failed(self._fail(attempt, state)))

    def _take(self, step: Step) -> BuildPlan:
        record.show(self._status, step)
        self._plan.action, self._plan.delay = step.action, step.delay
        self._plan.removals = self._unwanted_pods()
        return self._plan

    def _record_progress(self, attempt: Attempt, report: Report) -> None:
        status, state = self._status, report.state
        status.plugin_results = report.plugin_results
        if isinstance(state, OnlyChecked):
            record.checked(status, attempt)
        elif isinstance(state, Pushed):
            self._record_push(attempt, state, report.is_unchecked)
        elif isinstance(state, Diagnosis):
            self._fail(attempt, state)
        elif isinstance(state, NoVolume):
            self._drop_claim()
            status.cache_paused_until = record.timestamp(self._now + VOLUME_PAUSE_SECONDS)
            record.abandon(status)

    def _record_push(self, attempt: Attempt, pushed: Pushed, is_unchecked: bool) -> None:
        if is_unchecked:
            record.unchecked(self._status, attempt, pushed)
        else:
            record.succeeded(self._status, attempt, pushed, self._now)
            self._plan.endings.append(Ending("succeeded", record.duration(attempt, self._now)))

    def _fail(self, attempt: Attempt, diagnosis: Diagnosis) -> Attempt:
        self._plan.endings.append(Ending("failed", record.duration(attempt, self._now)))
        return record.failed(self._status, attempt, diagnosis, self._now, self._retry_interval)

    def _advance(self, build: WantedBuild) -> Step:
        status = self._status
        if status.attempt and not build.is_attempted_by(status.attempt):
            self._supersede()
        claim = pods.cache_claim(build)
        if status.cache_claim != (key_of(claim).name if claim else ""):
            self._drop_claim()
        if image := next(filter(build.is_served_by, status.images), None):
            return self._reuse(build, image)
        status.is_restored = False
        # A Pod that was made just before a crash, or before a write of the status that failed.
        name = pods.pod_name(self._observed.ci, build, status.build_count + 1)
        for pod in self._observed.pods:
            if pod.name == name:
                return self._adopt(build, pod)
        standing = self._standing(build, status.attempt) if status.attempt else None
        return standing or self._start(build, name)

    def _reuse(self, build: WantedBuild, image: BuiltImage) -> Step:
        status, presence = self._status, self._observed.presence
        is_current = record.is_current(status, image)
        if status.is_restored or not is_current:
            # With no digest, only the tag names it, and whoever can push may have moved that.
            if presence == "gone" or not image.digest:
                status.images = [other for other in status.images if other is not image]
                return _starting(build)._replace(delay=0)
            if presence in (None, "asking"):
                action = None if presence else LookForImage(image)
                return Step("Resolving", f"Looking for {image.image}", action=action)
        status.is_restored = False
        if not is_current:
            record.reused(status, build, image)
            self._plan.endings.append(Ending("reused"))
        record.update_commands(status, build)
        return Step("Succeeded", record.built_message(status))

    def _adopt(self, build: WantedBuild, pod: Pod) -> Step:
        cause, retry_key = cause_of(build, self._observed.status), pods.retry_key_of(pod)
        attempt = record.started(self._status, build, cause, pod.name, pod.created, retry_key)
        # It may have ended already, and then no event would bring another look.
        return _building(attempt)._replace(delay=0)

    def _standing(self, build: WantedBuild, attempt: Attempt) -> Step | None:
        """The present attempt's step; None if it is time for another attempt."""
        before, report = self._observed.status.attempt, self._observed.report
        if attempt.stage == "Failed":
            is_due = attempt.retry_at and progress.seconds(attempt.retry_at) <= self._now
            if is_due or self._observed.status.queue_position:
                return None
            return self._unless_mended(attempt, self._failed(attempt))
        if before and before.stage != attempt.stage:
            return _building(attempt)._replace(delay=0)
        if attempt.stage == "Uploading":
            return self._upload(build, attempt)
        assert report and isinstance(report.state, Running)
        step = self._running(attempt, report.state)
        step = step._replace(action=StartPart(report.due) if report.due else None)
        return self._unless_mended(attempt, step) if report.state.obstacle else step

    def _running(self, attempt: Attempt, state: Running) -> Step:
        # The Pod's step is left out: each change here is also a write of the Service's status.
        step = _building(attempt)
        if not state.obstacle:
            return step._replace(delay=state.seconds_left)
        delay = min(state.seconds_left, self._retry_interval)
        return step._replace(message=f"{step.message}: {state.obstacle}", delay=delay)

    def _failed(self, attempt: Attempt) -> Step:
        delay = self._retry_interval
        if attempt.retry_at:
            delay = min(delay, progress.seconds(attempt.retry_at) - self._now)
        return Step("Failed", attempt.message, attempt.reason, attempt.failure, delay=delay)

    def _unless_mended(self, attempt: Attempt, step: Step) -> Step | None:
        """Secrets are not watched, so this is where a mended one is noticed."""
        preparation = self._observed.preparation
        if isinstance(preparation, Problem | NotYet):
            return self._held_back(preparation)
        if preparation is None or preparation.retry_key == attempt.circumstances:
            return step
        if attempt.stage != "Failed":
            record.abandon(self._status)
        return None

    def _upload(self, build: WantedBuild, attempt: Attempt) -> Step | None:
        prepared, fast = self._observed.preparation, self._observed.fast_path
        if not isinstance(prepared, Prepared):
            return self._held_back(prepared) if prepared else _building(attempt)._replace(delay=0)
        if fast and fast.pushed:
            self._record_push(attempt, fast.pushed, bool(prepared.parts.image_stage))
            if self._status.attempt:
                return _building(attempt)._replace(delay=0)
            return Step("Succeeded", record.built_message(self._status))
        if fast and fast.state == "trying":
            return _building(attempt)
        action = self._fast_try(build, prepared, pushes=True)
        if action is None or (fast and fast.state == "declined"):
            record.abandon(self._status)
            return None
        return _building(attempt)._replace(action=action)

    def _fast_try(self, build: WantedBuild, prepared: Prepared, pushes: bool) -> TryFastPath | None:
        origin = origin_of(build, prepared.parts.recipe, self._status.images, prepared.neighbours)
        return TryFastPath(prepared.parts, origin, pushes) if origin else None

    def _start(self, build: WantedBuild, name: str) -> Step:
        observed, prepared = self._observed, self._observed.preparation
        place = f"{build.revision[:12]} is number {observed.place} in the build queue"
        queued = Step("Resolving", place, place=observed.place)
        # Faults are named before the wait, and not looked for again during it.
        if observed.place and observed.status.queue_position:
            return queued
        if not isinstance(prepared, Prepared):
            return (
                self._refused(build, prepared) if prepared else _starting(build)._replace(delay=0)
            )
        if step := self._without_pod(build, prepared):
            return step
        return queued if observed.place else self._with_pod(build, prepared, name)

    def _without_pod(self, build: WantedBuild, prepared: Prepared) -> Step | None:
        """None if the fast path is not to be tried, or can't finish the build."""
        status, fast = self._observed.status, self._observed.fast_path
        if fast is None:
            is_retry = status.attempt and build.is_attempted_by(status.attempt)
            action = self._fast_try(build, prepared, pushes=not prepared.parts.has_checks)
            # One that has waited in the queue would lose its turn by trying.
            is_tried = action and not is_retry and not status.queue_position
            return _starting(build)._replace(action=action) if is_tried else None
        if not fast.pushed:
            return _starting(build) if fast.state == "trying" else None
        began = record.timestamp(self._now - fast.seconds)
        attempt = record.started(self._status, build, cause_of(build, status), "", began, "")
        record.succeeded(self._status, attempt, fast.pushed, self._now)
        self._plan.endings.append(Ending("succeeded", fast.seconds))
        return Step("Succeeded", record.built_message(self._status))

    def _with_pod(self, build: WantedBuild, prepared: Prepared, name: str) -> Step:
        status, fast = self._status, self._observed.fast_path
        only_checks = bool(fast and fast.state == "possible")
        with_claim = [pod for pod in self._observed.pods if pod.mounts_claim]
        holders = [pod for pod in with_claim if not progress.is_over(pod)]
        claim = None if only_checks else self._claim_to_mount(build, holders)
        if claim and holders:
            waiting = NotYet("Waiting for the superseded build to let go of the cache volume")
            return self._held_back(waiting)
        parts = replace(
            prepared.parts,
            only_checks=only_checks,
            note=fast.cause if fast else "",
            uncached=build.is_rebuild_after(status.images),
            layer_cache=layer_cache_of(build, status.images),
        )
        cause = cause_of(build, self._observed.status)
        action = StartPod(name, status.build_count + 1, cause, parts, claim)
        return _starting(build)._replace(action=action)

    def _claim_to_mount(self, build: WantedBuild, holders: list[Pod]) -> Obj | None:
        status = self._status
        if status.cache_paused_until and self._now < progress.seconds(status.cache_paused_until):
            return None
        status.cache_paused_until = None
        # A retry goes without, so that no fault of the volume fails a build twice.
        if status.attempt or any(progress.is_on_dead_node(pod, self._now) for pod in holders):
            return None
        return pods.cache_claim(build)

    def _refused(self, build: WantedBuild, obstacle: Problem | NotYet) -> Step:
        if isinstance(obstacle, Problem):
            record.refused(self._status, build, obstacle)
        return self._held_back(obstacle)

    def _held_back(self, obstacle: Problem | NotYet) -> Step:
        if isinstance(obstacle, NotYet):
            return Step("Resolving", str(obstacle), delay=NOT_YET_SECONDS)
        return failing(obstacle)._replace(delay=self._retry_interval)

    def _supersede(self) -> None:
        if record.is_running(self._status):
            self._plan.endings.append(Ending("superseded"))
        record.abandon(self._status)

    def _drop_claim(self) -> None:
        self._plan.dropped_claim = self._plan.dropped_claim or self._status.cache_claim
        self._status.cache_claim = ""

    def _unwanted_pods(self) -> list[Removal]:
        """Every Pod but the one that runs the attempt. A few that ended stay, for their logs."""
        wanted = self._status.build_pod if record.is_running(self._status) else ""
        removals = []
        for index, pod in enumerate(self._observed.pods):
            if pod.name == wanted or pod.deleted:
                continue
            if not progress.is_over(pod):
                removals.append(Removal(pod, "Superseded"))
            elif index >= PODS_KEPT:
                removals.append(Removal(pod, "Pruned"))
        return removals


def failing(problem: Problem) -> Step:
    return Step("Failed", problem.message, problem.reason, failure_of(problem))


def _starting(build: WantedBuild) -> Step:
    return Step("Resolving", f"Starting the build of {build.revision[:12]}")


def _building(attempt: Attempt) -> Step:
    return Step("Building", f"Building {attempt.revision[:12]}")
