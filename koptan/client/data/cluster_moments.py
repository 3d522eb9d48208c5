"""A Database of CloudNativePG as it was at some moment, in a Cluster made for the purpose."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime

from koptan.api.base import timestamp
from koptan.api.database import ArchivePlace
from koptan.client.data import databases, dumps
from koptan.client.data.databases import Database
from koptan.client.data.dumps import ServerContainer
from koptan.client.data.readers import PrintedDump
from koptan.client.running.logs import Window, build_log
from koptan.data import barman, cloudnative_pg
from koptan.data.pods import DEADLINE_SECONDS
from koptan.database_engines.postgres import ENGINE as POSTGRES
from koptan.errors import Problem
from koptan.kube import kinds
from koptan.kube.client import ApiError, Client
from koptan.kube.kinds import Key, Obj, key_of
from koptan.kube.pods import Pod
from koptan.reasons import Reason

ARCHIVE_SECONDS = 180
START_SECONDS = 600
_PSQL = ("psql", "--no-psqlrc", "--username=postgres", "--dbname=postgres", "-At")
# A recovery stops at the first commit after its time, and only whole segments are archived.
_END_SEGMENT = ("-cSELECT pg_current_xact_id()", "-cSELECT pg_walfile_name(pg_switch_wal() - 1)")
_WAITING = "-cSELECT name FROM pg_ls_archive_statusdir() WHERE name LIKE '%.ready'"


async def spans(client: Client, database: Database, place: ArchivePlace) -> list[str]:
    first = await _first_moment(client, database, place)
    return [f"after {first}"] if first else []


@asynccontextmanager
async def opened(
    client: Client, database: Database, place: ArchivePlace, moment: datetime | None, described: str
) -> AsyncIterator[PrintedDump]:
    namespace, name = database.key
    first = await _first_moment(client, database, place)
    if not first or (moment and moment.replace(microsecond=0) <= datetime.fromisoformat(first)):
        held = f"after {first}" if first else "none yet"
        raise Problem(
            Reason.NOT_FOUND,
            f"the archive of {name} does not go back so far. It holds the moments: {held}."
            f" `koptan db backup {name} --list` shows the dumps too",
        )
    if moment:
        await asyncio.sleep(max(0, (moment - datetime.now(UTC)).total_seconds()))
    await _archive_the_present(client, database)
    live = await client.get(kinds.POSTGRES_CLUSTER, namespace, database.names.server)
    original = live["spec"] if live else _as_specified(database)
    wanted = barman.recovery(database.obj, place, original, moment)
    key = key_of(await client.create(kinds.POSTGRES_CLUSTER, wanted))
    try:
        pod = await _until_recovered(client, key, described)
        yield PrintedDump(ServerContainer(client, pod, POSTGRES.name), POSTGRES.dump, described)
    finally:
        await asyncio.shield(client.delete(kinds.POSTGRES_CLUSTER, *key))


def last_errors(log: list[str]) -> str:
    """From the JSON lines of CloudNativePG, which wrap those of PostgreSQL."""
    said = []
    for line in log:
        with suppress(ValueError, AttributeError):
            entry = json.loads(line)
            record = entry.get("record", {})
            if record.get("error_severity") in ("FATAL", "PANIC"):
                said.append(record.get("message", ""))
            elif entry.get("level") == "error":
                said.append(f"{entry.get('msg')}: {entry.get('error')}")
    # Its own probes meet this one all through a recovery.
    return "\n".join([one for one in dict.fromkeys(said) if "database system is" not in one][-4:])


def _as_specified(database: Database) -> Obj:
    """For a Database that has lost its Cluster."""
    spec = database.spec
    storage_class = {"storageClass": spec.storage_class_name} if spec.storage_class_name else {}
    return {"storage": {"size": str(spec.size), **storage_class}}


async def _first_moment(client: Client, database: Database, place: ArchivePlace) -> str:
    store = await client.get(kinds.OBJECT_STORE, database.key.namespace, place.object_store)
    if store is None:
        raise Problem(
            Reason.NO_ARCHIVE, f'ObjectStore "{place.object_store}" is gone; create it again'
        )
    return barman.first_moment(store, place)


async def _archive_the_present(client: Client, database: Database) -> None:
    """With no server, or no way to the store, the recovery shows how far the archive goes."""
    with suppress(Problem, TimeoutError):
        primary = await dumps.server_of(client, database)
        async with asyncio.timeout(ARCHIVE_SECONDS):
            *_, segment = (await primary.output([*_PSQL, *_END_SEGMENT], "")).split()
            while segment in await primary.output([*_PSQL, _WAITING], ""):
                await asyncio.sleep(databases.POLL_SECONDS)


async def _until_recovered(client: Client, key: Key, described: str) -> Obj:
    """Returns the Pod of its server."""
    began = datetime.now(UTC)
    while True:
        await asyncio.sleep(databases.POLL_SECONDS)
        found = await client.list_all(
            kinds.POD, key.namespace, labels=f"cnpg.io/cluster={key.name}"
        )
        pods = [Pod.parse(obj) for obj in found]
        if primary := cloudnative_pg.ready_primary(pods):
            return primary.obj
        for pod in pods:
            # Its Job would try six more times, with the same end.
            if pod.phase == "Failed":
                cause = await _cause(client, pod)
                raise Problem(Reason.RECOVERY_FAILED, f"could not make {described}:\n{cause}")
        has_begun = any(pod.phase != "Pending" for pod in pods)
        waited = (datetime.now(UTC) - began).total_seconds()
        if waited > (DEADLINE_SECONDS if has_begun else START_SECONDS):
            state = cloudnative_pg.progress(await client.get(kinds.POSTGRES_CLUSTER, *key))
            raise Problem(
                Reason.TIMEOUT,
                f"Cluster {key.name}, made at {timestamp(began)} to read the archive, did not come"
                f" up ({state}); `kubectl get events -n {key.namespace}` says why",
            )


async def _cause(client: Client, pod: Pod) -> str:
    with suppress(ApiError):
        lines = [line.text async for line in build_log(client, pod.key, Window(tail=200))]
        return last_errors(lines) or "its log names no cause"
    return f"Pod {pod.name} failed"
