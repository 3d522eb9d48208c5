"""Gathers what a CD's plan is made from. A settled app costs no request but for its Secrets."""

from contextlib import suppress
from dataclasses import replace

from koptan.api.artifact import Artifact
from koptan.api.cd import Candidate, HeldRelease
from koptan.api.conditions import State
from koptan.api.release import Release
from koptan.api.run import REHEARSAL, RELEASE, WEB
from koptan.compat import cd as compat
from koptan.compat.releases import built_artifact
from koptan.controllers.cd.prerequisites import Prerequisites
from koptan.controllers.cd.revisions import CD, Revisions
from koptan.controllers.cd.values import ValueKeeper
from koptan.data.naming import Names
from koptan.engine.adoption import is_leftover
from koptan.engine.children import Leftover
from koptan.engine.context import Context
from koptan.errors import Problem
from koptan.kube import kinds, names
from koptan.kube.client import ApiError
from koptan.kube.kinds import Key, Kind, Obj, key_of
from koptan.kube.pods import Pod
from koptan.reasons import Reason
from koptan.release import data, values, wanted
from koptan.release.app import has_web, process_of, service_name
from koptan.release.observed import AppPod, CronJob, Job, ObservedCD, Workload

_NAMED_AS_THE_CD = (kinds.DEPLOYMENT, kinds.CORE_SERVICE, kinds.INGRESS, kinds.AUTOSCALER)
_LABELLED = (kinds.DEPLOYMENT, kinds.CRONJOB, kinds.JOB)


def cd_of(obj: Obj) -> list[Key]:
    name = names.labels_of(obj).get(names.CD_LABEL)
    return [Key(key_of(obj).namespace, name)] if name else []


def _indexed(obj: Obj) -> list[str]:
    # The web process's Deployment has the CD's name, so it needs no room in an index.
    return [str(cd) for cd in cd_of(obj) if cd != key_of(obj)]


class Observer:
    def __init__(self, context: Context, revisions: Revisions, keeper: ValueKeeper) -> None:
        self._context = context
        self._revisions = revisions
        self._keeper = keeper
        for kind in (kinds.POD, *_LABELLED):
            context.store.add_index(kind, "cd", _indexed)

    def artifact_of(self, cd: CD) -> Artifact | None:
        """The image that the spec asks for."""
        return cd.spec.pinned or cd.spec.artifact or built_artifact(self._ci_of(cd))

    async def observe(self, cd: CD, prerequisites: Prerequisites) -> ObservedCD:
        copies, present = await self._keeper.read(cd)
        observed = ObservedCD(
            cd.obj,
            cd.status,
            self.artifact_of(cd),
            values=present,
            copies=copies,
            jobs=await self._jobs(cd),
            login_revisions=prerequisites.login_revisions(cd, cd.status.held),
        )
        if cd.status.newest and not cd.status.answered:
            await self._migrate(cd, observed)
        observed = await self._with_releases(cd, observed)
        observed = await self._with_checks(cd, observed, prerequisites)
        observed = replace(observed, pods=await self._pods(cd, observed), servers=self._servers(cd))
        observed = replace(observed, rehearsal_pods=self._rehearsal_pods(cd))
        has_words = any(pod.waiting_message or (pod.exit and pod.exit.log) for pod in observed.pods)
        if has_words or (cd.status.candidate and observed.rehearsal_pods):
            made = await prerequisites.made_secrets(cd)
            observed = replace(observed, secrets=[*observed.secrets, *made, *copies.secret_texts()])
        return await self.refreshed(cd, observed)

    async def prepared(
        self, cd: CD, observed: ObservedCD, prerequisites: Prerequisites
    ) -> ObservedCD:
        """With what the next release takes from the cluster, or with what it lacks."""
        asked, status = wanted.wanted(cd.spec, observed), cd.status
        if not asked or asked.obstacle:
            return replace(observed, obstacle=asked.obstacle if asked else observed.obstacle)
        release, newest = asked.release, status.newest
        if not release and status.candidate and status.candidate.stage == "Waiting":
            release = observed.releases.get(status.candidate.release)
        try:
            if release:
                environment = await prerequisites.prepare(cd, release, _earlier(cd, observed))
                return replace(observed, environment=environment, obstacle=None)
            if newest and newest.environment.single_node and not cd.spec.rollback:
                data.check_single_replica(cd.spec)
        except Problem as problem:
            return replace(observed, obstacle=_obstacle(problem))
        return observed

    async def refreshed(self, cd: CD, observed: ObservedCD) -> ObservedCD:
        """With the objects that the controller writes, as they are now."""
        store = self._context.store
        web = store.get(kinds.DEPLOYMENT, *cd.key)
        if not web and observed.artifact and has_web(cd.spec):
            # The Go operator's Deployment lacks the label by which the store is filled.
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

    async def _migrate(self, cd: CD, observed: ObservedCD) -> None:
        client, service = self._context.client, service_name(cd.obj)
        if release := compat.answer(cd.status, cd.spec, observed):
            await self._revisions.add(cd, release)
        name = f"{service}-env"
        if (values.SECRET, name) in values.sources_of(cd.spec):
            secret = await client.get(kinds.SECRET, cd.namespace, name)
            if patch := compat.secret_values_patch(secret, service):
                await client.patch(kinds.SECRET, cd.namespace, name, patch)

    def _ci_of(self, cd: CD) -> Obj | None:
        ci = cd.spec.ci
        return self._context.store.get(kinds.CI, cd.namespace, ci.name) if ci else None

    async def _with_releases(self, cd: CD, observed: ObservedCD) -> ObservedCD:
        spec, status, artifact = cd.spec, cd.status, observed.artifact
        asked = wanted.as_the_spec_has_it(spec, artifact, observed) if artifact else None
        releases = {}
        for held in status.held:
            if asked and held is status.newest and wanted.is_the_newest(spec, asked, status):
                named = {"number": held.release, "key": held.key}
                releases[held.release] = asked.model_copy(update=named)
            elif release := await self._revisions.read(cd.key, held.release):
                releases[held.release] = release
        skipped = status.skipped if spec.tied else None
        if skipped and (release := await self._revisions.read(cd.key, skipped.release)):
            releases[skipped.release] = release
        newest = releases.get(status.newest.release) if status.newest else None
        base, obstacle = None, None
        if spec.rollback_to:
            base = await self._revisions.read(cd.key, spec.rollback_to)
            if not base and status.answered and status.answered.rollback == spec.rollback:
                base = newest  # a backup may have only the release that serves
            if base and spec.pinned:
                base = base.model_copy(update={"artifact": spec.pinned})
            obstacle = None if base else _no_release(cd)
        elif not (artifact or self._ci_of(cd) or names.controller_of(cd.obj)):
            obstacle = _no_ci(cd)
        # With its CI gone, an app goes on with the image that it has.
        artifact = artifact or (newest.artifact if newest else None)
        return replace(
            observed, releases=releases, artifact=artifact, rollback_base=base, obstacle=obstacle
        )

    async def _with_checks(
        self, cd: CD, observed: ObservedCD, prerequisites: Prerequisites
    ) -> ObservedCD:
        """Whether each held release may still run, and still has its data."""
        secrets, barred, lost, obstacle = [], set(), {}, observed.obstacle
        for held in cd.status.held:
            release, copies_values = (
                observed.releases.get(held.release),
                held.environment.copies_values,
            )
            if not release or (isinstance(held, Candidate) and held.stage == "Waiting"):
                continue
            try:
                secrets += await prerequisites.check_access(cd, release, copies_values)
            except Problem as problem:
                barred.add(held.release)
                obstacle = obstacle or (_obstacle(problem) if held is cd.status.newest else None)
            if held is not cd.status.candidate:
                try:
                    await prerequisites.check_data(cd, release)
                    _check_copies(cd, held, release, observed)
                except Problem as problem:
                    lost[held.release] = State.of(problem)
        secrets += [value.decode(errors="replace") for value in observed.values.secret_data()]
        return replace(
            observed, obstacle=obstacle, barred=frozenset(barred), lost_data=lost, secrets=secrets
        )

    async def _pods(self, cd: CD, observed: ObservedCD) -> list[AppPod]:
        pods = [AppPod.parse(obj) for obj in self._labelled(cd, kinds.POD)]
        pods = [pod for pod in pods if pod.process != REHEARSAL]
        if not any(release.settings.health_check for release in observed.releases.values()):
            return pods
        unwell = [pod for pod in pods if pod.process == WEB and _may_fail_probes(pod, cd)]
        if not unwell:
            return pods
        # Each costs a request, and the Pods of one release fail alike.
        newest = max(unwell, key=lambda pod: pod.created)
        failure = await self._probe_failure(cd, newest)
        alike = [pod for pod in unwell if pod.marker == newest.marker]
        return [replace(pod, probe_failure=failure) if pod in alike else pod for pod in pods]

    def _servers(self, cd: CD) -> list[Pod | None]:
        """The Pod of each Database, but for CloudNativePG's, which are not watched."""
        store, newest = self._context.store, cd.status.newest
        used = newest.environment.databases if newest else {}
        pods = [
            store.get(kinds.POD, cd.namespace, named.pod)
            for named in (Names(Key(cd.namespace, name)) for name in used)
            if store.get(kinds.STATEFULSET, cd.namespace, named.server)
        ]
        return [Pod.parse(pod) if pod else None for pod in pods]

    def _rehearsal_pods(self, cd: CD) -> list[Pod]:
        pods = self._labelled(cd, kinds.POD)
        return [Pod.parse(obj) for obj in pods if process_of(obj) == REHEARSAL]

    async def _probe_failure(self, cd: CD, pod: AppPod) -> str:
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


def _may_fail_probes(pod: AppPod, cd: CD) -> bool:
    if pod.is_leaving or pod.has_ended:
        return False
    if pod.is_ready:
        # During the watch, a restart that is over counts too.
        return pod.exit is not None and cd.status.previous is not None
    return pod.exit is not None or pod.running_since is not None


def _earlier(cd: CD, observed: ObservedCD) -> list[Release]:
    """The releases whose data the next one must find, unless a person has given it up."""
    serving = cd.status.serving
    if serving and cd.spec.afresh == f"v{serving.release}":
        return []
    known = (observed.releases.get(serving.release) if serving else None, observed.rollback_base)
    return [release for release in known if release]


def _check_copies(cd: CD, held: HeldRelease, release: Release, observed: ObservedCD) -> None:
    """A revoked value may serve until it is replaced, but nothing returns to it."""
    kept = observed.copies.data if held is cd.status.serving else observed.copies.usable
    keys = release.values.values() if held.environment.copies_values else ()
    if any(values.is_copy(key) and key not in kept for key in keys):
        cause = f'secret "{values.secret_name(cd.name)}" has lost values of v{held.release}'
        cure = f"`koptan restart {service_name(cd.obj)}` takes the present ones"
        raise Problem(Reason.DATA_MISSING, f"{cause}; {cure}")


def _obstacle(problem: Problem) -> State:
    state = State.of(problem)
    is_secret = problem.reason == Reason.SECRET_UNAVAILABLE
    return state._replace(reason=Reason.DEPLOYMENT_FAILED) if is_secret else state


def _no_release(cd: CD) -> State:
    cure = f"pick one from `koptan history {service_name(cd.obj)}`, or remove the field"
    cause = f"rollbackTo names v{cd.spec.rollback_to}, which is not kept; {cure}"
    return State.failed(cause, field="rollbackTo")


def _no_ci(cd: CD) -> State:
    name = cd.spec.ci.name if cd.spec.ci else ""
    message = f'CI "{name}" not found; create it, or correct spec.ci.name'
    return State(False, Reason.CI_RESOLVE_FAILED, message)
