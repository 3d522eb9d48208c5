"""BackupStore: runs the Jobs that copy a namespace, one at a time, and the Pods that ship logs."""

import asyncio
import logging
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from koptan.api.backup_store import IN_CLUSTER, BackupStoreSpec, BackupStoreStatus
from koptan.api.base import seconds_since, timestamp
from koptan.api.cd import CDStatus
from koptan.api.database import DatabaseSpec, DatabaseStatus
from koptan.api.run import REHEARSAL
from koptan.controllers.cd.revisions import Revisions
from koptan.data import cloudnative_pg, jobs, postgis, server, storage
from koptan.data.jobs import EndedJob
from koptan.data.naming import Names
from koptan.data.outside import containers, in_cluster, log, tasks
from koptan.data.outside.containers import Restic, VolumeAccess
from koptan.data.outside.contents import Holdings
from koptan.data.outside.tasks import START_SECONDS, NamespaceContents, StoreRun
from koptan.database_engines import ENGINES
from koptan.engine.context import Context
from koptan.engine.controller import Controller, Resource
from koptan.engine.events import audit
from koptan.engine.kept import keep
from koptan.engine.store import Change
from koptan.engine.tenancy import namespace_problem
from koptan.errors import Problem
from koptan.kube import kinds, names
from koptan.kube.client import API_FAILURES
from koptan.kube.kinds import Key, Obj, key_of
from koptan.kube.pods import Pod
from koptan.kube.resources import sized
from koptan.reasons import Reason
from koptan.release.data import is_single_node

Store = Resource[BackupStoreSpec, BackupStoreStatus]
_INDEX, _WITH_VOLUMES = "backup-store", "with-volumes"


class BackupStoreController(Controller[BackupStoreSpec, BackupStoreStatus]):
    kind = kinds.BACKUP_STORE
    spec_model = BackupStoreSpec
    status_model = BackupStoreStatus

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._revisions = Revisions(context)
        self.follow_children(kinds.JOB, kinds.DEPLOYMENT)
        for kind in (kinds.JOB, kinds.POD, kinds.DEPLOYMENT):
            context.store.add_index(kind, _INDEX, _namespace_if_ours)
        context.store.add_index(kinds.SERVICE, _WITH_VOLUMES, _if_it_has_volumes)
        for kind in (kinds.SERVICE, kinds.PROJECT):
            self.follow(kind, lambda change: self._stores(change, change.is_edit))
        self.follow(kinds.DATABASE, lambda change: self._stores(change, True))
        self.follow(kinds.POD, lambda change: self._stores(change, _is_a_shipper(change)))

    def _stores(self, change: Change, matters: bool) -> list[Key]:
        return self.context.store.keys(self.kind, change.key.namespace) if matters else []

    async def run(self) -> None:
        async with asyncio.TaskGroup() as running:
            running.create_task(super().run())
            # So that an upgrade leaves an admin time to turn a volume's copies off.
            await asyncio.sleep(self.context.settings.volume_copy_delay)
            while True:
                await self._make_stores_for_volumes()
                await asyncio.sleep(self.context.settings.retry_interval)

    async def _make_stores_for_volumes(self) -> None:
        store, delay = self.context.store, self.context.settings.volume_copy_delay
        for key in store.find(kinds.SERVICE, _WITH_VOLUMES, "yes"):
            if store.get(self.kind, key.namespace, IN_CLUSTER):
                continue
            service = store.get(kinds.SERVICE, *key)
            is_served = not namespace_problem(self.context, key.namespace)
            if service and is_served and in_cluster.is_due(service, delay, datetime.now(UTC)):
                try:
                    made = await self.context.client.create(
                        self.kind, in_cluster.store(key.namespace)
                    )
                except API_FAILURES as error:
                    logging.getLogger(__name__).warning("no copies of %s's volumes: %s", key, error)
                else:
                    audit("create", self.kind.name, key_of(made), service, "Missing")
                    store.put(self.kind, made)

    def report(self, status: BackupStoreStatus, problem: Problem) -> None:
        status.message = problem.message
        status.set_condition("Ready", False, problem.reason, problem.message)

    async def reconcile(self, resource: Store) -> float:
        status, annotations = resource.status, names.annotations_of(resource.obj)
        status.image = self.context.settings.restic_image
        if names.UNFINISHED in annotations:
            raise Problem(
                Reason.UNFINISHED,
                f"nothing is copied until `{annotations[names.UNFINISHED]}` has ended;"
                " if it was stopped, run it again",
            )
        status.set_condition("Ready", True, "Scheduled", f"Copies every {resource.spec.interval}")
        holdings = Holdings(
            self._originals(kinds.SERVICE, resource.namespace),
            self._originals(kinds.PROJECT, resource.namespace),
            self._originals(kinds.DATABASE, resource.namespace),
            await self.context.client.list_all(kinds.CLAIM, resource.namespace),
        )
        login = annotations.get(tasks.LOGIN, "")
        contents = holdings.contents(only_volumes=resource.spec.in_cluster)._replace(login=login)
        is_busy = await self._follow_jobs(resource)
        request, now = annotations.get(tasks.COPY_NOW, ""), datetime.now(UTC)
        tasks.note_gone(status, contents, now)
        if not resource.spec.in_cluster:
            await self._ship_logs(resource, holdings.archived, login, now)
        if not is_busy and (run := tasks.next_run(resource.spec, status, contents, request, now)):
            await self._start(resource, run, contents, holdings)
        tasks.drop_tidied(resource.spec, status)
        event = tasks.show(resource.spec, status, resource.namespace)
        if event and event.kind == "BackupFailed":
            post = partial(self.context.events.post, resource.obj, event.kind, event.message)
            resource.after_save.append(partial(post, warning=True))
        return self.context.settings.retry_interval

    async def _ship_logs(
        self, resource: Store, databases: list[Key], login: str, now: datetime
    ) -> None:
        status, children = resource.status, self.context.children
        restic = Restic.of(resource.obj, status.image)
        pods, shipped = list(map(Pod.parse, self._ours(kinds.POD, resource.namespace))), []
        for key in databases:
            own = [pod for pod in pods if pod.labels.get(log.SHIPS_LABEL) == key.name]
            shipped.append(log.state(status.task(tasks.LOG + key.name), own, now))
            wanted = log.deployment(restic, Names(key), resource.spec.keep_days, login)
            try:
                await children.apply(kinds.DEPLOYMENT, wanted, resource.obj, "BackupRefused")
            except Problem as problem:
                shipped[-1].failure = problem.message
        status.tasks = [task for task in status.tasks if not task.name.startswith(tasks.LOG)]
        for task in shipped:
            tasks.put(status, task)
        for live in self._ours(kinds.DEPLOYMENT, resource.namespace):
            if (
                Key(resource.namespace, names.labels_of(live).get(log.SHIPS_LABEL, ""))
                not in databases
            ):
                await children.delete(kinds.DEPLOYMENT, live, resource.obj, "NoLongerWanted")

    def _originals(self, kind: kinds.Kind, namespace: str) -> list[Obj]:
        found = self.context.store.objects(kind, namespace)
        return [obj for obj in found if names.PREVIEW_LABEL not in names.labels_of(obj)]

    def _ours(self, kind: kinds.Kind, namespace: str) -> list[Obj]:
        store = self.context.store
        return [
            obj for key in store.find(kind, _INDEX, namespace) if (obj := store.get(kind, *key))
        ]

    async def _follow_jobs(self, resource: Store) -> bool:
        """Records and deletes those that have ended. Returns whether one still runs."""
        is_busy, pods = False, self._ours(kinds.POD, resource.namespace)
        for job in self._ours(kinds.JOB, resource.namespace):
            if not names.is_owned_by(job, resource.obj):
                continue
            end = jobs.end_of(job, pods) or _never_started(job, pods)
            if end is None:
                is_busy = True
                continue
            marks = names.annotations_of(job)
            if resource.status.task(marks[names.BACKUP_TASK]).job != end.name:
                end = await jobs.confirmed(self.context.client, job, end)
                run = StoreRun(marks[names.BACKUP_TASK], marks[names.BACKUP_OCCASION])
                tasks.record(resource.status, run, job["metadata"]["creationTimestamp"], end)
                await self.save(resource)
            await self.context.children.delete(kinds.JOB, job, None, "Ended")
        return is_busy

    async def _start(
        self, resource: Store, run: StoreRun, contents: NamespaceContents, holdings: Holdings
    ) -> None:
        inputs = [resource.obj["metadata"]["uid"], run.task, resource.status.task(run.task).job]
        name = f"{containers.ACCOUNT}-{names.fingerprint(inputs)[:10]}"
        try:
            spec = await self._pod(resource, run, contents, holdings)
            marks = {names.BACKUP_TASK: run.task, names.BACKUP_OCCASION: run.occasion}
            job = containers.job(resource.obj, name, marks, spec)
            await self.context.children.create(kinds.JOB, job, resource.obj, "BackupRefused")
        except Problem as problem:
            refused = EndedJob(timestamp(), name, False, problem.message)
            tasks.record(resource.status, run, refused.time, refused)

    async def _pod(
        self, resource: Store, run: StoreRun, contents: NamespaceContents, holdings: Holdings
    ) -> Obj:
        python, days = self.context.settings.python_image, resource.spec.keep_days
        restic = replace(
            Restic.of(resource.obj, resource.status.image), is_replaced=run.is_replaced
        )
        if run.task == tasks.OBJECTS:
            return containers.copy_objects(restic, python, resource.namespace, contents.apps)
        if run.task == tasks.CHECK:
            return containers.upkeep(restic, "check")
        if run.task == tasks.TIDY:
            gone = tasks.expired(resource.status, days, datetime.now(UTC))
            restic = restic.for_tidying(
                seconds_since(resource.obj["metadata"]["creationTimestamp"])
            )
            return containers.upkeep(restic, "tidy", str(days), *gone)
        if run.task not in holdings.volumes:
            return self._database_pod(restic, run.task, resource, holdings)
        service, claim = holdings.volumes[run.task]
        access = await self._access(service, claim)
        if resource.spec.in_cluster:
            await self._keep_copies_claim(resource, in_cluster.claim(claim, access), holdings)
        return containers.copy_volume(restic, python, key_of(claim).name, access)

    async def _keep_copies_claim(self, resource: Store, wanted: Obj, holdings: Holdings) -> None:
        live = next((one for one in holdings.claims if key_of(one) == key_of(wanted)), None)
        if live and not in_cluster.original_of(live):
            name = key_of(live).name
            raise Problem(
                Reason.NAME_TAKEN, f'claim "{name}" exists and holds no copies; rename it'
            )
        try:
            await keep(
                self.context.client, kinds.CLAIM, storage.resized(wanted, live), live, resource.obj
            )
        except Problem:
            if live is None:
                raise  # one that can't grow serves until it is full

    def _database_pod(self, restic: Restic, task: str, resource: Store, holdings: Holdings) -> Obj:
        named = Names(Key(resource.namespace, task.partition("/")[2]))
        obj = next(one for one in holdings.databases if key_of(one) == named.database)
        spec = DatabaseSpec.model_validate(obj["spec"])
        status, engine = DatabaseStatus.model_validate(obj["status"]), ENGINES[spec.engine]
        image = server.image_for(
            self.context.settings, engine.name, status.version, status.extensions
        )
        if task.startswith(tasks.DRILL):
            resources = sized(spec.resources, engine.requests, engine.limits)
            has_log = bool(resource.status.task(tasks.LOG + named.database.name).succeeded_at)
            pod = containers.drill(restic, named, engine, image, resources, has_log=has_log)
            if postgis.NAME in status.extensions:
                postgis.adapt(pod)
            return pod
        host = named.server if status.provider == "koptan" else cloudnative_pg.host(named)
        return containers.copy_database(restic, named, engine, image, host)

    async def _access(self, service: Key, claim: Obj) -> VolumeAccess:
        store, cd = self.context.store, Key(service.namespace, names.cd_name(service.name))
        deployment = store.get(kinds.DEPLOYMENT, *cd)
        app = deployment["spec"]["template"]["spec"] if deployment else {}
        placement = {name: app[name] for name in ("nodeSelector", "tolerations") if name in app}
        pods = store.objects(kinds.POD, service.namespace)
        own = [
            Pod.parse(pod) for pod in pods if names.labels_of(pod).get(names.CD_LABEL) == cd.name
        ]
        if is_single_node(claim) and any(pod.phase == "Running" for pod in own):
            # A rehearsal mounts no claim, so it may run on any node.
            mounting = {"key": names.PROCESS_LABEL, "operator": "NotIn", "values": [REHEARSAL]}
            selector = {"matchLabels": {names.CD_LABEL: cd.name}, "matchExpressions": [mounting]}
            term = {"labelSelector": selector, "topologyKey": "kubernetes.io/hostname"}
            required = {"requiredDuringSchedulingIgnoredDuringExecution": [term]}
            placement["affinity"] = {"podAffinity": required}
        context, user = app.get("securityContext", {}), 0
        if context.get("runAsNonRoot"):
            user = context.get("runAsUser") or await self._image_user(cd)
        return VolumeAccess(user, context.get("fsGroup"), placement)

    async def _image_user(self, cd: Key) -> int:
        obj = self.context.store.get(kinds.CD, *cd) or {}
        serving = CDStatus.model_validate(obj.get("status", {})).serving
        release = await self._revisions.read(cd, serving.release) if serving else None
        user = release.artifact.user.partition(":")[0] if release else ""
        return int(user) if user.isdecimal() else 0


def _never_started(job: Obj, pods: list[Obj]) -> EndedJob | None:
    """A Job that can't start would hold up every other task until its deadline."""
    if seconds_since(job["metadata"]["creationTimestamp"]) < START_SECONDS:
        return None
    own = [Pod.parse(pod) for pod in pods if names.is_owned_by(pod, job)]
    states = [container for pod in own for container in pod.containers.values()]
    if any(one.is_running or (one.exit and one.name == jobs.CONTAINER) for one in states):
        return None
    causes = [one.waiting_message for one in states]
    causes += [pod.unscheduled.message for pod in own if pod.unscheduled]
    if own and not any(causes) and any(one.exit for one in states):
        return None  # between two containers
    cause = next(filter(None, causes), "`kubectl get events` says why")
    return EndedJob(timestamp(), key_of(job).name, False, f"its Pod did not start: {cause}")


def _is_a_shipper(change: Change) -> bool:
    return log.SHIPS_LABEL in names.labels_of(change.new or change.sides[0])


def _if_it_has_volumes(service: Obj) -> list[str]:
    return ["yes"] if service.get("spec", {}).get("volumes") else []


def _namespace_if_ours(obj: Obj) -> list[str]:
    is_ours = names.labels_of(obj).get(names.COMPONENT_LABEL) == names.BACKUP_STORE
    return [key_of(obj).namespace] if is_ours else []
