"""Makes, finds and deletes Databases."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from koptan.api.database import DatabaseSpec, DatabaseStatus
from koptan.client.data.users import read_users
from koptan.client.failures import unless_forbidden
from koptan.data import backups, cloudnative_pg, losses, storage
from koptan.data.naming import Names
from koptan.errors import Problem
from koptan.kube import kinds, names
from koptan.kube.client import ApiError, Client
from koptan.kube.kinds import Key, Kind, Obj, key_of
from koptan.reasons import Reason

POLL_SECONDS = 1.0


@dataclass(frozen=True)
class Database:
    obj: Obj
    spec: DatabaseSpec
    status: DatabaseStatus

    @classmethod
    def of(cls, obj: Obj) -> "Database":
        status = DatabaseStatus.model_validate(obj.get("status", {}))
        return cls(obj, DatabaseSpec.model_validate(obj["spec"]), status)

    @property
    def key(self) -> Key:
        return key_of(self.obj)

    @property
    def names(self) -> Names:
        return Names(self.key)

    @property
    def is_backed_up(self) -> bool:
        return backups.are_wanted(self.spec, names.labels_of(self.obj))


async def read(client: Client, key: Key) -> Database:
    obj = await client.get(kinds.DATABASE, *key)
    if obj is None:
        raise not_found(key)
    return Database.of(obj)


async def create(client: Client, key: Key, spec: Obj) -> None:
    try:
        await client.create(kinds.DATABASE, kinds.DATABASE.new(*key, spec=spec))
    except ApiError as error:
        if error.status != 409:
            raise
        raise Problem(
            Reason.NAME_TAKEN,
            f"Database {key.name} already exists; choose another name,"
            f" or change it with `koptan db set {key}`",
        ) from None


async def change(client: Client, database: Database, fields: Obj) -> None:
    """Stores nothing that the data can't take."""
    key, wanted = database.key, DatabaseSpec.model_validate({**database.obj["spec"], **fields})
    if claim := await client.get(kinds.CLAIM, key.namespace, database.names.claim):
        stored = storage.recorded_storage(claim, database.spec)
        earlier = storage.changed_storage(key.name, stored, database.spec)[1]
        for refusal in storage.changed_storage(key.name, stored, wanted)[1]:
            if refusal not in earlier:
                raise Problem(Reason.CHANGE_REFUSED, refusal)
    await client.patch(kinds.DATABASE, *key, {"spec": fields})


async def start_afresh(
    client: Client, database: Database, timeout: float, show: Callable[[str], None]
) -> Database:
    """Gives up the data that is gone, and waits for an empty server."""
    await _request(client, database, losses.START_AFRESH, losses.data_token(database.status))
    return await until_ready(
        client, database.key, timeout, show, lambda now: now.reason("Ready") != Reason.DATA_MISSING
    )


async def renew_password(
    client: Client, database: Database, timeout: float, show: Callable[[str], None]
) -> Database:
    old = database.status.login_revision
    await _request(client, database, losses.NEW_PASSWORD, old)

    def has_answered(now: DatabaseStatus) -> bool:
        is_waiting = now.phase == "Ready" or now.reason("Ready") == Reason.LOGIN_MISSING
        return now.login_revision != old or not is_waiting

    return await until_ready(client, database.key, timeout, show, has_answered)


async def _request(client: Client, database: Database, annotation: str, value: str) -> None:
    metadata = {"uid": database.obj["metadata"]["uid"], "annotations": {annotation: value}}
    await client.patch(kinds.DATABASE, *database.key, {"metadata": metadata})


async def until_ready(
    client: Client,
    key: Key,
    timeout: float,
    show: Callable[[str], None],
    has_answered: Callable[[DatabaseStatus], bool] = lambda _: True,
) -> Database:
    """Calls `show` with each new message. A `timeout` of 0 waits for ever.

    `has_answered` tells a status from before an annotation, which makes no new generation.
    """
    shown = "no word from the operator yet; `koptan doctor` checks it"
    try:
        async with asyncio.timeout(timeout or None):
            while True:
                database = await read(client, key)
                status = database.status
                is_current = status.observed_generation == database.obj["metadata"]["generation"]
                if is_current and has_answered(status):
                    if status.phase == "Ready":
                        return database
                    if status.phase == "Failed":
                        raise Problem(
                            Reason.DATABASE_FAILED, f"{key.name} failed: {status.message}"
                        )
                    if status.message != shown:
                        shown = status.message
                        show(shown)
                await asyncio.sleep(POLL_SECONDS)
    except TimeoutError:
        raise Problem(Reason.TIMEOUT, f"Database {key.name} is not ready yet: {shown}") from None


async def parts_of(client: Client, key: Key) -> list[tuple[Kind, Obj]]:
    """The Database and all that holds its data, in the order in which to delete them.

    The data can be there without the Database, as `kubectl delete` leaves it.
    """
    named = Names(key)
    database = await client.get(kinds.DATABASE, *key)
    parts = [(kinds.DATABASE, database)] if database else []
    holders = [
        (kinds.CLAIM, named.claim),
        (kinds.CLAIM, named.backup),
        (kinds.CLAIM, named.archive),
        (kinds.SECRET, named.server),
    ]
    is_own = database is not None and Database.of(database).status.provider == "koptan"
    if not is_own and await cloudnative_pg.is_installed(client):
        holders.insert(0, (kinds.POSTGRES_CLUSTER, named.server))
    for kind, name in holders:
        obj = await client.get(kind, key.namespace, name)
        if obj and names.labels_of(obj).get(names.DATABASE_LABEL) == key.name:
            parts.append((kind, obj))
    return parts


async def refuse_if_used(
    client: Client, key: Key, parts: list[tuple[Kind, Obj]], other_cure: str = ""
) -> None:
    users = await read_users(client, key.namespace)
    if found := list(dict.fromkeys([*users.of(kinds.DATABASE, key), *users.of_any(parts)])):
        raise Problem(
            Reason.IN_USE,
            f"{key.name} is used by {', '.join(map(str, found))}; take it out of their settings,"
            f" and wait until that release has served through its watch{other_cure}",
        )


async def delete_parts(client: Client, parts: list[tuple[Kind, Obj]]) -> None:
    for kind, obj in parts:
        await client.delete(kind, *key_of(obj), uid=obj["metadata"]["uid"])


async def left_behind(client: Client, namespace: str, databases: list[Database]) -> list[Key]:
    """The deleted Databases whose claims are still there."""
    claims = await unless_forbidden(
        client.list_all(kinds.CLAIM, namespace, labels=names.DATABASE_LABEL, metadata_only=True)
    )
    found = {
        Key(claim["metadata"]["namespace"], names.labels_of(claim)[names.DATABASE_LABEL])
        for claim in claims or []
        if not claim["metadata"].get("deletionTimestamp")
    }
    return sorted(found - {database.key for database in databases})


def not_found(key: Key) -> Problem:
    return Problem(
        Reason.NOT_FOUND,
        f"namespace {key.namespace} has no Database {key.name}; `koptan db list` shows them",
    )
