"""Brings objects, databases and volumes back from a store. It can be run again after a stop."""

import json
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, field
from datetime import datetime

from koptan.api.backup_store import NAME
from koptan.api.base import timestamp
from koptan.api.database import DatabaseSpec
from koptan.client.data import databases, restores, shipped_logs, stores, volume_restores
from koptan.client.data.dumps import ServerContainer
from koptan.client.data.readers import PrintedDump
from koptan.client.data.stores import OutsideStore
from koptan.data.naming import Names
from koptan.data.outside import log, recovery, tasks
from koptan.data.outside.containers import COPIED_KINDS, DUMP_FILE, OBJECTS_FILE
from koptan.data.outside.recovery import History, StoreSnapshot
from koptan.database_engines.postgres import ENGINE as POSTGRES
from koptan.errors import Problem
from koptan.kube import kinds, names
from koptan.kube.client import ApiError, Client
from koptan.kube.kinds import Key, Kind, Obj, key_of
from koptan.reasons import Reason

_PLAIN_KINDS = (kinds.SECRET, kinds.CONFIGMAP, kinds.REVISION)
_NEEDED_KINDS = {kind.name: kind for kind in (kinds.CLAIM, kinds.DATABASE, kinds.SECRET)}


@dataclass
class Recovery:
    client: Client
    store: OutsideStore
    reader: ServerContainer
    history: History
    snapshots: list[StoreSnapshot]
    at: datetime | None
    # Whether data that exists gives way to its copy. Objects that exist never do.
    replace: bool
    show: Callable[[str], None]
    uses_logs: bool = True
    # The data that should have had a copy, and has none.
    missing: list[str] = field(default_factory=list)
    # By task, where a log leads further than a dump.
    _replays: dict[str, log.Replay] = field(default_factory=dict)

    @property
    def namespace(self) -> str:
        return self.store.key.namespace

    async def objects(self, app: str) -> list[Obj]:
        snapshot = recovery.newest(self.snapshots, tasks.OBJECTS, self.at, app)
        if snapshot is None:
            apps = sorted({app for one in self.snapshots for app in one.apps})
            raise Problem(
                Reason.NOT_FOUND,
                f"the store has no copy of {app or 'a namespace'}"
                f"{f' from before {timestamp(self.at)}' if self.at else ''};"
                f" its apps are: {', '.join(apps) or 'none'}. `koptan backup list` shows the times",
            )
        found = recovery.restorable(await self._read(snapshot), app)
        found += await self._deleted_earlier(found, snapshot)
        for obj in found:
            if obj["kind"] == kinds.DATABASE.name and obj["spec"]["engine"] == POSTGRES.name:
                await self._look_for_log(key_of(obj).name)
        return [await self._no_newer_than_its_data(obj, snapshot) for obj in found]

    async def overwritten(self, objects: list[Obj]) -> list[str]:
        """The tasks whose present data only `replace` gives up."""
        found = []
        for kind, name in map(recovery.identity, objects):
            if kind == kinds.CLAIM.name and self._time_of(tasks.VOLUME + name):
                if await volume_restores.has_files(self.client, Key(self.namespace, name)):
                    found.append(tasks.VOLUME + name)
            elif kind == kinds.DATABASE.name and self._time_of(task := tasks.DATABASE + name):
                found += [task] * await self._is_whole(name)
        return sorted(found)

    async def bring_back(self, objects: list[Obj]) -> None:
        """The data before the apps, so that none starts on an empty database or volume."""
        by_kind = {kind: [o for o in objects if o["kind"] == kind.name] for kind in COPIED_KINDS}
        for kind in _PLAIN_KINDS:
            for obj in by_kind.pop(kind):
                await self._create(kind, obj)
        for claim in by_kind.pop(kinds.CLAIM):
            await self._volume(claim)
        for database in by_kind.pop(kinds.DATABASE):
            await self._database(database)
        kept_store = [one for one in by_kind[kinds.BACKUP_STORE] if key_of(one).name == NAME]
        by_kind[kinds.BACKUP_STORE] = [
            o for o in by_kind[kinds.BACKUP_STORE] if o not in kept_store
        ]
        for kind, found in by_kind.items():
            for obj in found:
                is_new = await self._create(kind, obj)
                self.show(f"{kind.name} {key_of(obj).name} {'is back' if is_new else 'stays'}")
        if self.store.is_unfinished:
            spec = kept_store[0]["spec"] if kept_store else {}
            source = next(iter(self.history.ends))
            await stores.finish(
                self.client, self.store, {**spec, "secretName": None, "continues": source}
            )

    async def _look_for_log(self, name: str) -> None:
        # The end of a running server's log is what it holds now, with the mistake to be undone.
        if not self.uses_logs or (self.at is None and await self._is_whole(name)):
            return
        found = await shipped_logs.snapshots(self.reader, self.history, name)
        task = tasks.DATABASE + name
        if replay := log.replay_for(found, self.at, self._copy_of(task)):
            self._replays[task] = replay

    async def _read(self, snapshot: StoreSnapshot) -> list[Obj]:
        text = await self.reader.output(_dump(snapshot, OBJECTS_FILE), "could not read the objects")
        return [json.loads(line) for line in text.splitlines()]

    async def _deleted_earlier(self, objects: list[Obj], snapshot: StoreSnapshot) -> list[Obj]:
        """What the apps need and had lost by then, from the newest copy that has it."""
        lacking, found = recovery.needed(objects) - set(map(recovery.identity, objects)), []
        earlier = [s for s in self.snapshots if s.task == tasks.OBJECTS and s.time < snapshot.time]
        while lacking and earlier:
            held = recovery.restorable(await self._read(earlier.pop()))
            found += [obj for obj in held if recovery.identity(obj) in lacking]
            # What no app needed at that time is not in the copies before it either.
            lacking &= recovery.needed(held) - set(map(recovery.identity, held))
        for kind, name in sorted(lacking):
            if await self.client.get(_NEEDED_KINDS[kind], self.namespace, name) is None:
                self.missing.append(f"{kind} {name}")
        return found

    async def _is_whole(self, database: str) -> bool:
        is_unfinished = await self._is_unfinished(kinds.DATABASE, database)
        return not is_unfinished and await self._has_data(Key(self.namespace, database))

    async def _has_data(self, key: Key) -> bool:
        """Its dumps and its password can outlast its data."""
        holders = [(kinds.CLAIM, Names(key).claim), (kinds.POSTGRES_CLUSTER, Names(key).server)]
        parts = await databases.parts_of(self.client, key)
        return any((kind, key_of(obj).name) in holders for kind, obj in parts)

    async def _no_newer_than_its_data(self, obj: Obj, snapshot: StoreSnapshot) -> Obj:
        """A later release would count on a migration that the data has not had."""
        if obj["kind"] != kinds.SERVICE.name:
            return obj
        times = filter(None, map(self._time_of, recovery.data_of(obj)))
        oldest = min(times, default=snapshot.time)
        if oldest >= snapshot.time:
            return obj
        earlier = recovery.objects_before(self.snapshots, key_of(obj).name, oldest)
        found = await self._read(earlier) if earlier else []
        older = next(
            (one for one in found if recovery.identity(one) == recovery.identity(obj)), obj
        )
        return obj if recovery.release_of(older) == recovery.release_of(obj) else older

    def _time_of(self, task: str) -> datetime | None:
        """Of the data that would come back."""
        if replay := self._replays.get(task):
            return replay.reaches(self.at)
        copy = self._copy_of(task)
        return copy.time if copy else None

    def _copy_of(self, task: str) -> StoreSnapshot | None:
        return recovery.newest(self.snapshots, task, self.at)

    async def _create(self, kind: Kind, obj: Obj, *, unfinished: bool = False) -> bool:
        """False if it is there already."""
        wanted = recovery.for_creation(obj, self.namespace, unfinished=unfinished)
        try:
            await self.client.create(kind, wanted)
        except ApiError as error:
            if error.status != 409:
                raise
            return False
        return True

    async def _is_unfinished(self, kind: Kind, name: str) -> bool:
        live = await self.client.get(kind, self.namespace, name)
        return live is not None and names.UNFINISHED in names.annotations_of(live)

    async def _volume(self, claim: Obj) -> None:
        name = key_of(claim).name
        if copy := self._copy_of(tasks.VOLUME + name):
            await volume_restores.bring_back(
                self.client, self.store, claim, copy, self.replace, self.show
            )
        elif names.SERVICE_LABEL in names.labels_of(claim) and not await self.client.get(
            kinds.CLAIM, self.namespace, name
        ):
            self.show(f"The store has no copy of volume/{name}, so it starts empty")

    async def _database(self, obj: Obj) -> None:
        key = key_of(obj)._replace(namespace=self.namespace)
        task = tasks.DATABASE + key.name
        time, has_data = self._time_of(task), await self._has_data(key)
        if time is None and not (has_data or await self.client.get(kinds.DATABASE, *key)):
            if DatabaseSpec.model_validate(obj["spec"]).backup.enabled:
                self.missing.append(task)
                return
            self.show(f"{task} had its backups off, so it starts empty")
        await self._create(kinds.DATABASE, obj, unfinished=bool(time) and not has_data)
        if time is None:
            return
        database = await databases.read(self.client, key)
        if not restores.has_lost_its_data(database):
            if not (self.replace or await self._is_unfinished(kinds.DATABASE, key.name)):
                self.show(f"{task} stays as it is; --replace restores it")
                return
            self.show(f"Waiting for the server of {key.name}")
            database = await databases.until_ready(
                self.client, key, restores.START_SECONDS, lambda _: None
            )
        async with self._opened(database) as copy:
            await restores.restore(
                self.client, database, copy.chunks(), self.show, keep_replaced=False
            )
        self.show(recovery.restored(task, time))

    def _opened(self, database: databases.Database) -> AbstractAsyncContextManager[PrintedDump]:
        task = tasks.DATABASE + database.key.name
        if replay := self._replays.get(task):
            self.show(f"Replaying the log of {database.key.name}")
            return shipped_logs.opened(self.client, self.store, database, replay, self.at)
        dump = self._copy_of(task)
        assert dump
        return nullcontext(PrintedDump(self.reader, _dump(dump, DUMP_FILE), task))


def _dump(snapshot: StoreSnapshot, file: str) -> list[str]:
    return ["restic", "--no-lock", "dump", snapshot.id, file]
