"""Database: runs the server, keeps its claims and password, and reports on its backups."""

from functools import partial

from koptan.api.base import seconds_since, timestamp
from koptan.api.database import Archive, DatabaseSpec, DatabaseStatus
from koptan.api.journal import Event
from koptan.controllers import base_backups
from koptan.data import archive, barman, cloudnative_pg, jobs, storage, unsent_log
from koptan.data.login import random_login
from koptan.data.naming import ARCHIVE, BACKUP, Names
from koptan.data.plan import Copier, Data, DatabasePlan, ObservedDatabase, StillDeleting, plan
from koptan.data.status import show, show_archive, show_backup
from koptan.database_engines.postgres import ENGINE as POSTGRES
from koptan.engine.adoption import is_leftover
from koptan.engine.context import Context
from koptan.engine.controller import Controller, Resource
from koptan.engine.kept import keep
from koptan.engine.store import Change
from koptan.errors import Problem
from koptan.kube import kinds, names
from koptan.kube.kinds import Key, Kind, Obj, key_of
from koptan.kube.pods import Pod

Database = Resource[DatabaseSpec, DatabaseStatus]
# Secrets, claims and CloudNativePG's Clusters are not watched, so they are asked for again.
UNREADY_SECONDS = 5
# Long enough for `koptan db backup` to read the end of its Job.
LINGER_SECONDS = 30
_COPIERS = "database-copiers"


class DatabaseController(Controller[DatabaseSpec, DatabaseStatus]):
    kind = kinds.DATABASE
    spec_model = DatabaseSpec
    status_model = DatabaseStatus

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.follow_children(kinds.STATEFULSET, kinds.CORE_SERVICE, kinds.CRONJOB, kinds.DEPLOYMENT)
        for kind in (kinds.POD, kinds.JOB):
            context.store.add_index(kind, _COPIERS, _copier_of)
            self.follow(kind, _labelled_database)

    def report(self, status: DatabaseStatus, problem: Problem) -> None:
        status.phase = "Provisioning" if isinstance(problem, StillDeleting) else "Failed"
        status.message = problem.message
        status.set_condition("Ready", False, problem.reason, problem.message)

    async def reconcile(self, resource: Database) -> float:
        named, settings = Names(resource.key), self.context.settings
        observed = await self._observe(named, resource)
        try:
            wanted = plan(named, resource.spec, resource.status, observed, settings, random_login())
        except StillDeleting as problem:
            self.report(resource.status, problem)
            return min(UNREADY_SECONDS, settings.retry_interval)
        claims = [copier.claim for copier in (wanted.dumps, wanted.archive) if copier]
        if any(data.live is None for data in (*wanted.data, *claims)) and await self._is_deleted(
            resource
        ):
            return 0.2
        for data in wanted.data:
            await self._keep(resource, wanted, data)
        for kind, child in wanted.children:
            await self.context.children.apply(kind, child, resource.obj, "ServerFailed")
        if wanted.restart and observed.pod:
            await self.context.children.delete(kinds.POD, observed.pod.obj, None, "SettingsChanged")
        elif observed.pod and await self._outlives_its_server(observed.pod.obj, observed.server):
            await self.context.children.delete(kinds.POD, observed.pod.obj, None, "OwnerGone")
        await self._run(resource, wanted, wanted.dumps, kinds.CRONJOB, named.backup)
        await self._run(resource, wanted, wanted.archive, kinds.DEPLOYMENT, named.archive)
        await self._report_dumps(resource)
        if wanted.provider == "koptan":
            self._report_archive(resource, named, wanted, observed)
        elif observed.cluster and not wanted.is_unfinished:
            await self._follow_cluster_archive(resource, wanted, observed.cluster, observed)
        show(resource.status, named, wanted)
        if not wanted.data_id:
            return 0.2  # to record the claim that was just made
        if wanted.health.phase == "Provisioning":
            return min(UNREADY_SECONDS, settings.retry_interval)
        return settings.retry_interval

    async def _observe(self, named: Names, resource: Database) -> ObservedDatabase:
        client, store, namespace = self.context.client, self.context.store, named.database.namespace
        claim = await client.get(kinds.CLAIM, namespace, named.claim)
        can_hand_over = resource.spec.engine == POSTGRES.name and claim is None
        has_cloudnative_pg = can_hand_over and await cloudnative_pg.is_installed(client)
        cluster = None
        if has_cloudnative_pg:
            cluster = await client.get(kinds.POSTGRES_CLUSTER, namespace, named.server)
        selector = cloudnative_pg.instance_selector(named)
        listed = await client.list_all(kinds.POD, namespace, labels=selector) if cluster else []
        instances, unsent = list(map(Pod.parse, listed)), None
        primary = cloudnative_pg.ready_primary(instances)
        if cluster and primary and unsent_log.is_at_risk(cluster):
            unsent = await unsent_log.segments(client, cluster, primary)
        object_store = resource.spec.backup.object_store if has_cloudnative_pg else None
        pod = store.get(kinds.POD, namespace, named.pod)
        return ObservedDatabase(
            labels=names.labels_of(resource.obj),
            annotations=names.annotations_of(resource.obj),
            secret=await client.get(kinds.SECRET, namespace, named.server),
            claim=claim,
            backup_claim=await client.get(kinds.CLAIM, namespace, named.backup),
            archive_claim=await client.get(kinds.CLAIM, namespace, named.archive),
            cluster=cluster,
            instances=instances,
            unsent_segments=unsent,
            server=store.get(kinds.STATEFULSET, namespace, named.server),
            pod=Pod.parse(pod) if pod else None,
            has_cloudnative_pg=has_cloudnative_pg,
            object_store=await self._object_store(namespace, object_store),
        )

    async def _object_store(self, namespace: str, name: str | None) -> Obj | None:
        return await self.context.client.get(kinds.OBJECT_STORE, namespace, name) if name else None

    async def _is_deleted(self, resource: Database) -> bool:
        """Asks the server, or `koptan db delete` could leave a new, empty claim behind."""
        return await self.context.client.get(self.kind, *resource.key) is None

    async def _outlives_its_server(self, pod: Obj, server: Obj | None) -> bool:
        """Kubernetes' collector can miss it, and the new StatefulSet then gets no Pod."""
        if not (server and is_leftover(pod, server)):
            return False
        # Our copy of the StatefulSet may be the earlier one.
        present = await self.context.client.get(kinds.STATEFULSET, *key_of(server))
        return present is not None and is_leftover(pod, present)

    async def _keep(self, resource: Database, wanted: DatabasePlan, data: Data) -> None:
        owned = resource.spec.deletion_policy == "Delete"
        try:
            await keep(self.context.client, *data, resource.obj, owned=owned)
        except Problem as problem:
            if data.live is None:
                raise
            # Such as a class that can't expand. The server runs on with what it has.
            wanted.refusals.append(f"{problem.message}; {storage.move_steps(resource.name)}")

    async def _run(
        self, resource: Database, wanted: DatabasePlan, copier: Copier | None, kind: Kind, name: str
    ) -> None:
        children = self.context.children
        if copier is None:
            old = self.context.store.get(kind, resource.namespace, name)
            is_unwanted = wanted.is_unfinished or not wanted.is_backed_up
            if old and is_unwanted and names.is_owned_by(old, resource.obj):
                await children.delete(kind, old, resource.obj, "NoLongerWanted")
            return
        try:
            await self._keep(resource, wanted, copier.claim)
            await children.apply(kind, copier.workload, resource.obj, "BackupRefused")
        except Problem as problem:
            wanted.refusals.append(f"it is not backed up: {problem.message}")

    def _copiers(self, kind: Kind, resource: Database, component: str) -> list[Obj]:
        store = self.context.store
        keys = store.find(kind, _COPIERS, f"{resource.key}/{component}")
        return [obj for key in keys if (obj := store.get(kind, *key))]

    async def _report_dumps(self, resource: Database) -> None:
        status, pods = resource.status, self._copiers(kinds.POD, resource, BACKUP)
        news = []
        for job in self._copiers(kinds.JOB, resource, BACKUP):
            end = jobs.end_of(job, pods)
            if end and end.cursor > status.last_backup_job:
                news.append(await jobs.confirmed(self.context.client, job, end))
            elif end and end.lingers and seconds_since(end.time) > LINGER_SECONDS:
                # The schedule starts no Job while one runs.
                await self.context.children.delete(kinds.JOB, job, None, "WorkEnded")
        for end in sorted(news):
            self._warn_of(resource, show_backup(status, resource.name, end))

    async def _follow_cluster_archive(
        self, resource: Database, wanted: DatabasePlan, cluster: Obj, observed: ObservedDatabase
    ) -> None:
        place, status, now = barman.place_of(cluster), resource.status, observed.now
        backups = []
        try:
            if place or status.archive:
                backups = await base_backups.keep_schedule(
                    self.context, resource.obj, cluster, observed.instances, now
                )
        except Problem as problem:
            wanted.refusals.append(f"it gets no base backups: {problem.message}")
        store = observed.object_store
        if place and place.object_store != resource.spec.backup.object_store:
            store = await self._object_store(resource.namespace, place.object_store)
        is_bounded = observed.unsent_segments is not None
        state = barman.state(cluster, store, backups, status.archive, now, is_bounded=is_bounded)
        self._warn_of(resource, show_archive(status, resource.name, state))

    def _report_archive(
        self, resource: Database, named: Names, wanted: DatabasePlan, observed: ObservedDatabase
    ) -> None:
        state, before = None, resource.status.archive
        if wanted.archive:
            followers = list(map(Pod.parse, self._copiers(kinds.POD, resource, ARCHIVE)))
            state = archive.state(named, before, followers, observed.pod, observed.now)
        elif wanted.archive_awaits_restart:
            state = Archive(phase="AfterRestart", since=before.since if before else timestamp())
        self._warn_of(resource, show_archive(resource.status, resource.name, state))

    def _warn_of(self, resource: Database, event: Event | None) -> None:
        if event and event.kind == "BackupFailed":
            post = partial(self.context.events.post, resource.obj, event.kind, event.message)
            resource.after_save.append(partial(post, warning=True))


def _labelled_database(change: Change) -> list[Key]:
    name = names.labels_of(change.new or change.sides[0]).get(names.DATABASE_LABEL)
    return [Key(change.key.namespace, name)] if name else []


def _copier_of(obj: Obj) -> list[str]:
    labels = names.labels_of(obj)
    component = labels.get(names.COMPONENT_LABEL)
    if component not in (BACKUP, ARCHIVE):
        return []
    return [f"{Key(key_of(obj).namespace, labels.get(names.DATABASE_LABEL, ''))}/{component}"]
