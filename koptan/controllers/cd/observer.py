"""Gathers what a CD's plan is made from. A settled app costs no request but for its Secrets."""

from contextlib import suppress
from dataclasses import replace

from koptan.api.artifact import Artifact
from koptan.api.reasons import Reason, State
from koptan.api.release import Release
from koptan.api.run import RELEASE, WEB
from koptan.controllers.cd.prerequisites import Prerequisites
from koptan.controllers.cd.revisions import CD, Revisions
from koptan.engine.adoption import is_leftover
from koptan.engine.children import Leftover
from koptan.engine.context import Context
from koptan.errors import Problem
from koptan.kube import kinds, names
from koptan.kube.client import ApiError
from koptan.kube.kinds import Key, Kind, Obj, key_of
from koptan.release import data, select, stages
from koptan.release.app import has_web, process_of
from koptan.release.observed import CronJob, Job, Observed, Pod, Workload

_NAMED_AS_THE_CD = (kinds.DEPLOYMENT, kinds.CORE_SERVICE, kinds.INGRESS, kinds.AUTOSCALER)
_LABELLED = (kinds.DEPLOYMENT, kinds.CRONJOB, kinds.JOB)


def cd_of(obj: Obj) -> list[Key]:
    name = names.labels_of(obj).get(names.CD_LABEL)
    return [Key(key_of(obj).namespace, name)] if name else []


def _indexed(obj: Obj) -> list[str]:
    # The web process's Deployment has the CD's name, so it needs no room in an index.
    return [str(cd) for cd in cd_of(obj) if cd != key_of(obj)]


class Observer:
    def __init__(
        self, context: Context, revisions: Revisions, prerequisites: Prerequisites
    ) -> None:
        self._context = context
        self._revisions = revisions
        self._prerequisites = prerequisites
        for kind in (kinds.POD, *_LABELLED):
            context.store.add_index(kind, "cd", _indexed)

    def ci_of(self, cd: CD) -> Obj | None:
        ci = cd.spec.ci
        return self._context.store.get(kinds.CI, cd.namespace, ci.name) if ci else None

    async def observe(self, cd: CD) -> Observed:
        ci, newest = self.ci_of(cd), cd.status.newest
        artifact = select.wanted_artifact(cd.spec, ci)
        releases = await self._releases(cd, artifact)
        observed = Observed(cd.obj, cd.status, artifact, releases=releases)
        if not artifact:
            # With its CI gone, an app goes on with the image that it has.
            last = releases.get(newest.release) if newest else None
            observed = replace(observed, artifact=last.artifact if last else None)
            if not ci and not names.controller_of(cd.obj):
                observed = replace(observed, obstacle=_no_ci(cd))
        if observed.artifact:
            observed = await self._with_secrets(cd, observed)
            observed = await self._with_environment(cd, observed)
        observed = replace(observed, pods=await self._pods(cd), jobs=await self._jobs(cd))
        if any(pod.waiting_message or (pod.exit and pod.exit.log) for pod in observed.pods):
            made = await self._prerequisites.made_secrets(cd)
            observed = replace(observed, secrets=[*observed.secrets, *made])
        return await self.refreshed(cd, observed)

    async def refreshed(self, cd: CD, observed: Observed) -> Observed:
        """With the objects that the controller writes, as they are now."""
        store = self._context.store
        web = store.get(kinds.DEPLOYMENT, *cd.key)
        if not web and observed.artifact and has_web(cd.spec):
            # One that the Go operator made lacks the label by which the store is filled.
            web = await self._context.client.get(kinds.DEPLOYMENT, *cd.key)
        workloads = {WEB: Workload.parse(web)} if web else {}
        workloads |= {process_of(o): Workload.parse(o) for o in self._owned(cd, kinds.DEPLOYMENT)}
        cron_jobs = {process_of(o): CronJob.parse(o) for o in self._owned(cd, kinds.CRONJOB)}
        jobs = {job.name: job for job in map(Job.parse, self._labelled(cd, kinds.JOB))}
        jobs |= {job.name: job for job in observed.jobs}
        return replace(observed, workloads=workloads, cron_jobs=cron_jobs, jobs=list(jobs.values()))

    def check_for_leftovers(self, cd: CD) -> None:
        """Raises for an object of a deleted namesake. A Job may end first."""
        store = self._context.store
        found = [(kind, store.get(kind, *cd.key)) for kind in _NAMED_AS_THE_CD]
        found += [(kind, obj) for kind in _LABELLED for obj in self._labelled(cd, kind)]
        for kind, obj in found:
            if not (obj and is_leftover(obj, cd.obj)) or "deletionTimestamp" in obj["metadata"]:
                continue
            if kind != kinds.JOB or Job.parse(obj).state != "Active":
                raise Leftover(kind, obj)

    async def _releases(self, cd: CD, artifact: Artifact | None) -> dict[int, Release]:
        settings = cd.spec.settings()
        key = select.release_key(artifact, settings) if artifact else None
        releases = {}
        for held in cd.status.held:
            number = held.release
            if artifact and held.key == key:
                releases[number] = Release(
                    number=number, key=held.key, artifact=artifact, settings=settings
                )
            elif release := await self._revisions.read(cd.key, number):
                releases[number] = release
        return releases

    async def _with_secrets(self, cd: CD, observed: Observed) -> Observed:
        """Checked here too, as a CD can be written without a Service."""
        asked = cd.spec.settings()
        secrets, secrets_hash, barred, obstacle = [], "", set(), observed.obstacle
        try:
            secrets = await self._prerequisites.secrets_of(cd, asked)
            secrets_hash = await self._prerequisites.hash_of(cd, secrets)
        except Problem as problem:
            obstacle = State(False, Reason.DEPLOYMENT_FAILED, problem.message)
            barred = {n for n, release in observed.releases.items() if release.settings == asked}
        for number, release in observed.releases.items():
            if release.settings != asked:
                try:
                    secrets += await self._prerequisites.secrets_of(cd, release.settings)
                except Problem:
                    barred.add(number)
        return replace(
            observed,
            obstacle=obstacle,
            barred=frozenset(barred),
            secrets=secrets,
            secrets_hash=secrets_hash,
            login_revisions=self._prerequisites.login_revisions(cd),
        )

    async def _with_environment(self, cd: CD, observed: Observed) -> Observed:
        candidate, newest = cd.status.candidate, cd.status.newest
        if observed.obstacle or not observed.artifact:
            return observed
        is_waiting = candidate is not None and candidate.stage == "Waiting"
        try:
            if is_waiting or stages.new_release(cd.spec, observed):
                environment = await self._prerequisites.prepare(cd, observed.artifact)
                return replace(observed, environment=environment)
            if newest and newest.environment.single_node:
                data.check_single_replica(cd.spec)
        except Problem as problem:
            return replace(observed, obstacle=State.of(problem))
        return observed

    async def _pods(self, cd: CD) -> list[Pod]:
        pods = [Pod.parse(obj) for obj in self._labelled(cd, kinds.POD)]
        if not cd.spec.health_check:
            return pods
        unwell = [pod for pod in pods if pod.process == WEB and _may_fail_probes(pod, cd)]
        if not unwell:
            return pods
        # Each costs a request, and the Pods of one release fail alike.
        newest = max(unwell, key=lambda pod: pod.created)
        failure = await self._probe_failure(cd, newest)
        alike = [pod for pod in unwell if pod.marker == newest.marker]
        return [replace(pod, probe_failure=failure) if pod in alike else pod for pod in pods]

    async def _probe_failure(self, cd: CD, pod: Pod) -> str:
        """Only the kubelet's Events say what a probe was answered."""
        path = f"/api/v1/namespaces/{cd.namespace}/events"
        params = {"fieldSelector": f"involvedObject.name={pod.name},reason=Unhealthy"}
        events = []
        with suppress(ApiError):
            events = (await self._context.client.request("GET", path, params=params))["items"]
        events.sort(key=lambda event: event.get("lastTimestamp") or "")
        messages = [str(event.get("message", "")) for event in events]
        # While the app restarts, "connection refused" follows the answer that it was stopped for.
        answered = [message for message in messages if "statuscode" in message]
        return (answered or messages or [""])[-1]

    async def _jobs(self, cd: CD) -> list[Job]:
        """The store may be behind, so only the server's word lets a release command start."""
        known = [Job.parse(obj) for obj in self._labelled(cd, kinds.JOB)]
        candidate = cd.status.candidate
        is_migrating = candidate is not None and candidate.stage == "Migrating"
        if not (candidate and is_migrating) or candidate.job in [job.name for job in known]:
            return known
        labels = f"{names.CD_LABEL}={cd.name},{names.PROCESS_LABEL}={RELEASE}"
        live = await self._context.client.list_all(kinds.JOB, cd.namespace, labels=labels)
        return [*(job for job in known if job.process != RELEASE), *map(Job.parse, live)]

    def _labelled(self, cd: CD, kind: Kind) -> list[Obj]:
        store = self._context.store
        found = [store.get(kind, *key) for key in store.find(kind, "cd", str(cd.key))]
        return [obj for obj in found if obj]

    def _owned(self, cd: CD, kind: Kind) -> list[Obj]:
        return [obj for obj in self._labelled(cd, kind) if names.is_owned_by(obj, cd.obj)]


def _may_fail_probes(pod: Pod, cd: CD) -> bool:
    if pod.is_leaving or pod.has_ended:
        return False
    if pod.is_ready:
        # During the watch, a restart that is over counts too.
        return pod.exit is not None and cd.status.previous is not None
    return pod.exit is not None or pod.running_since is not None


def _no_ci(cd: CD) -> State:
    name = cd.spec.ci.name if cd.spec.ci else ""
    message = f'CI "{name}" not found; create it, or correct spec.ci.name'
    return State(False, Reason.CI_RESOLVE_FAILED, message)
