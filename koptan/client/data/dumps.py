"""Streams dumps out of a Database's server and into it, through commands in its container."""

import asyncio
from collections.abc import AsyncIterable, AsyncIterator, Sequence
from dataclasses import dataclass

from koptan.client.data import databases
from koptan.client.data.databases import Database
from koptan.data import cloudnative_pg, server
from koptan.database_engines import ENGINES
from koptan.database_engines.interface import Engine
from koptan.errors import Problem
from koptan.kube import exec as pod_exec
from koptan.kube import kinds
from koptan.kube.client import Client
from koptan.kube.exec import Sink
from koptan.kube.kinds import Key, Obj, key_of
from koptan.kube.pods import Pod
from koptan.reasons import Reason

_ERROR_BYTES = 2000


@dataclass(frozen=True)
class ServerContainer:
    client: Client
    pod: Obj
    name: str

    async def run(
        self,
        command: Sequence[str],
        failure: str,
        stdout: Sink,
        stdin: AsyncIterable[bytes] | None = None,
    ) -> None:
        """If the command fails, raises `failure` with the end of what it said."""
        said = bytearray()

        async def keep_end(data: bytes) -> None:
            said[:] = (said + data)[-_ERROR_BYTES:]

        async with pod_exec.connect(
            self.client, key_of(self.pod), self.name, command, stdin=stdin is not None
        ) as session:
            code = await session.communicate(stdin, stdout, keep_end)
        if code:
            cause = said.decode(errors="replace").strip() or f"exit code {code}"
            raise Problem(Reason.COMMAND_FAILED, f"{failure}:\n{cause}")

    async def output(self, command: Sequence[str], failure: str) -> str:
        printed = bytearray()

        async def keep(data: bytes) -> None:
            printed.extend(data)

        await self.run(command, failure, keep)
        return printed.decode(errors="replace")


async def server_of(client: Client, database: Database) -> ServerContainer:
    """The container of the server; of the primary, if there are several."""
    namespace, name = database.key
    if database.status.provider == "cloudnative-pg":
        selector = cloudnative_pg.primary_selector(database.names)
        pods = await client.list_all(kinds.POD, namespace, labels=selector)
    else:
        pod = await client.get(kinds.POD, namespace, database.names.pod)
        pods = [pod] if pod else []
    for ready in map(Pod.parse, pods):
        if ready.is_ready:
            return ServerContainer(client, ready.obj, database.spec.engine)
    state = database.status.message if database.status.phase != "Ready" else "it has just stopped"
    raise Problem(
        Reason.NOT_READY, f"the server of Database {name} is not ready: {state or 'it is new'}"
    )


async def dump(client: Client, database: Database, write: Sink) -> None:
    container = await server_of(client, database)
    failure = f"the dump of {database.key.name} failed"
    await container.run(ENGINES[database.spec.engine].dump, failure, write)


async def contents(client: Client, database: Database) -> int:
    """How many tables or keys it holds."""
    container = await server_of(client, database)
    failure = f"could not look into {database.key.name}"
    return int(await container.output(ENGINES[database.spec.engine].count, failure))


async def is_empty(client: Client, database: Database) -> bool:
    if await contents(client, database):
        return False
    command, container = (
        ENGINES[database.spec.engine].count_others,
        await server_of(client, database),
    )
    failure = f"could not look into {database.key.name}"
    return not (command and int(await container.output(command, failure)))


def check_start(engine: Engine, name: str, start: bytes) -> None:
    """Refuse what is plainly no dump of this engine, before any of it is sent."""
    if start.startswith(engine.dump_headers):
        return
    others = [other.name for other in ENGINES.values() if start.startswith(other.dump_headers)]
    if not start:
        cause = "the dump is empty"
    elif others:
        cause = f"this is a dump of {others[0]}, and Database {name} is {engine.name}"
    elif start.startswith(b"\x1f\x8b"):
        cause = f"the dump is compressed; try `gunzip < FILE | koptan db restore {name}`"
    else:
        cause = "this is no dump of `koptan db dump`" + engine.other_dumps.format(name=name)
    raise Problem(Reason.BAD_DUMP, f"{cause}. Nothing was changed")


async def restore(client: Client, database: Database, chunks: AsyncIterator[bytes]) -> None:
    """Replace the data with a dump. The data stays as it is unless the whole dump is good."""
    engine, name = ENGINES[database.spec.engine], database.key.name
    container = await server_of(client, database)
    failure = f"the restore failed, and {name} keeps its data"
    await container.run(engine.script("restore"), failure, _discard, chunks)
    if engine.restore_needs_restart:
        await _restart(client, key_of(container.pod), container.pod["metadata"]["uid"])
        await container.run(engine.script("restored"), failure, _discard)


async def _restart(client: Client, pod: Key, uid: str) -> None:
    await client.delete(kinds.POD, *pod, uid=uid)
    while True:
        await asyncio.sleep(databases.POLL_SECONDS)
        new = await client.get(kinds.POD, *pod)
        if new is None or new["metadata"]["uid"] == uid:
            continue
        started = Pod.parse(new)
        if started.is_ready:
            return
        if fault := server.fault(started):
            raise Problem(Reason.DATABASE_FAILED, f"the server does not start again: {fault}")


async def _discard(_: bytes) -> None:
    pass
