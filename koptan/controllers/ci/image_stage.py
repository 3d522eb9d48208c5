"""Runs the Pods that check, sign and tag an image, once its build Pod has pushed it."""

import asyncio
import time
from contextlib import suppress

from koptan.api.ci import Attempt, CIStatus
from koptan.build import progress, record
from koptan.build.diagnosis import A_FEW, Diagnosis, Remedy, cure_for_refusal
from koptan.build.image_stage.checks import check_task
from koptan.build.image_stage.outcome import POLL_SECONDS, StagePart, explained, outcome, parts_of
from koptan.build.image_stage.provenance import provenance
from koptan.build.image_stage.publish import publish_task
from koptan.build.image_stage.stage import image_stage
from koptan.build.image_stage.task import BuiltBy, Task
from koptan.build.observed import NotYet, Prepared, Report
from koptan.build.progress import Running
from koptan.build.request import WantedBuild
from koptan.controllers.ci.reads import CIReads
from koptan.engine.context import Context
from koptan.engine.events import audit
from koptan.engine.store import Change
from koptan.errors import Problem
from koptan.kube import kinds, names
from koptan.kube.client import API_FAILURES, ApiError
from koptan.kube.kinds import Key, Obj, key_of
from koptan.kube.pods import Pod
from koptan.reasons import Reason

_WAITING = Running("", "", POLL_SECONDS)


class ImageStagePods:
    def __init__(self, context: Context, reads: CIReads) -> None:
        self._context = context
        self._reads = reads
        context.store.add_index(kinds.POD, "image-stage", _index)

    async def report(self, status: CIStatus, attempt: Attempt, build: WantedBuild) -> Report:
        """Of an attempt in the stage Publishing."""
        assert attempt.pushed
        try:
            stage = image_stage(self._reads.job(build), self._reads.plugins(build))
        except (NotYet, Problem) as obstacle:
            return Report(_held_back(obstacle, attempt), status.plugin_results)
        pods: dict[StagePart, Pod | None] = {}
        for part in parts_of(stage, Key(build.ci.namespace, status.build_pod)):
            pods[part] = await self._reads.pod(part.pod)
            if pods[part] is None:
                break
        found = outcome(stage, pods, attempt.pushed, attempt.timeout_seconds, time.time())
        checked = {result.name: result for result in found.results}
        results = [checked.get(one.name, one.model_copy()) for one in status.plugin_results]
        state, pod = found.state, pods[found.part]
        if pod and isinstance(state, Diagnosis):
            state = explained(await self._reads.whole_failure(pod, state))
        # Also for a Pod that has not begun: after a crash, its Secret may be missing.
        is_due = isinstance(state, Running) and not (pod and progress.has_begun(pod))
        report = Report(state, results, due=found.part if is_due else None)
        return await self._reads.without_secrets(report, found.part.pod.name, attempt, build)

    async def start(
        self, ci: Obj, status: CIStatus, attempt: Attempt, build: WantedBuild, part: StagePart
    ) -> Running | Diagnosis | None:
        """None if the part's Pod is there; else what keeps it from being made."""
        try:
            await self._create(ci, await self._task(status, attempt, build, part))
        except (NotYet, Problem) as obstacle:
            return _held_back(obstacle, attempt)
        return None

    async def _task(
        self, status: CIStatus, attempt: Attempt, build: WantedBuild, part: StagePart
    ) -> Task:
        # Again, as a Secret may have lost its label while the image was built.
        prepared = await self._reads.prepare(build)
        if not isinstance(prepared, Prepared):
            raise prepared
        job, pushed, logins = (
            self._reads.job(build),
            attempt.pushed,
            prepared.parts.credentials.logins,
        )
        assert pushed
        stage = image_stage(job, self._reads.plugins(build))
        image = BuiltBy(job, status.build_pod, pushed.digest, logins, pushed.facts.architecture)
        if part.check:
            return check_task(image, part.pod, part.check, stage.checks[part.check])
        dockerfile, results = await self._reads.dockerfile(build), status.plugin_results
        facts = provenance(build, dockerfile, pushed.bases or {}, results, attempt.started_at)
        return publish_task(image, part.pod, stage, facts)

    async def _create(self, ci: Obj, task: Task) -> None:
        children, key = self._context.children, key_of(task.pod)
        pod = await children.lookup(kinds.POD, key)
        if pod is None and key.namespace == key_of(ci).namespace:
            pod = await children.create(kinds.POD, task.pod, ci, Reason.BUILD_FAILED)
        elif pod is None:
            pod = await self._create_ownerless(task.pod, ci)
        # After the Pod, which waits for it, so that it goes when the Pod does.
        if task.files and not await self._context.client.get(kinds.SECRET, *key):
            await children.create(kinds.SECRET, task.secret(), pod, Reason.BUILD_FAILED)

    async def _create_ownerless(self, desired: Obj, ci: Obj) -> Obj:
        """In the namespace of the admin's key, where the Service's label would name a stranger."""
        labels = names.labels_of(desired) | {names.MANAGED_BY_LABEL: names.MANAGER}
        del labels[names.SERVICE_LABEL]
        try:
            pod = await self._context.client.create(
                kinds.POD, desired | {"metadata": desired["metadata"] | {"labels": labels}}
            )
        except ApiError as error:
            if not error.is_refusal:
                raise
            cure = "an admin can check --signing-key-secret and --watch-namespace"
            raise Problem(
                Reason.BUILD_FAILED, f"no Pod can sign: {error.message}; {cure}"
            ) from None
        self._context.store.put(kinds.POD, pod)
        audit("create", kinds.POD.name, key_of(pod), ci, "Missing")
        return pod

    async def prune(self, ci: Key, status: CIStatus) -> None:
        """The newest build's Pods stay for their logs, if they have ended in the CI's namespace."""
        is_running = record.is_running(status)
        for pod in self._pods(str(ci)):
            is_newest = names.annotations_of(pod).get(names.OF_BUILD_POD) == status.build_pod
            is_kept = key_of(pod).namespace == ci.namespace and progress.has_result(Pod.parse(pod))
            if not (is_newest and (is_running or is_kept)):
                await self._context.children.delete(kinds.POD, pod, None, "Pruned")

    async def sweep_forever(self) -> None:
        """No owner takes the Pods beside the admin's key along when their CI is deleted."""
        while True:
            await asyncio.sleep(self._context.settings.retry_interval)
            for pod in self._pods("ownerless"):
                with suppress(*API_FAILURES):
                    if not any(self._context.store.get(kinds.CI, *ci) for ci in _cis([pod])):
                        await self._context.children.delete(kinds.POD, pod, None, "OwnerGone")

    def _pods(self, indexed: str) -> list[Obj]:
        store = self._context.store
        keys = store.find(kinds.POD, "image-stage", indexed)
        return [pod for key in keys if (pod := store.get(kinds.POD, *key))]


def cis_of(change: Change) -> list[Key]:
    return _cis(change.sides)


def _cis(pods: list[Obj]) -> list[Key]:
    named = [names.annotations_of(pod).get(names.OF_CI, "").partition("/") for pod in pods]
    return [Key(namespace, name) for namespace, _, name in named if name]


def _index(pod: Obj) -> list[str]:
    cis = [str(ci) for ci in _cis([pod])]
    return [*cis, "ownerless"] if cis and not names.controller_of(pod) else cis


def _held_back(obstacle: NotYet | Problem, attempt: Attempt) -> Running | Diagnosis:
    has_time = time.time() < progress.seconds(attempt.started_at) + attempt.timeout_seconds
    if isinstance(obstacle, NotYet):
        return _WAITING if has_time else Diagnosis(str(obstacle), Remedy(A_FEW))
    # The Pod before counts against a quota until the kubelet has reported its end.
    if "exceeded quota" in obstacle.message and has_time:
        return Running("", obstacle.message, POLL_SECONDS)
    cure = cure_for_refusal(obstacle.message)
    return Diagnosis(obstacle.message, Remedy(A_FEW, cure, obstacle.reason, obstacle.field))
