"""A Database's server on a port of this machine's loopback."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, closing
from urllib.parse import urlsplit

from koptan.client.data import databases
from koptan.client.data.databases import Database
from koptan.client.data.dumps import server_of
from koptan.client.failures import FAILURES, explain
from koptan.database_engines import ENGINES
from koptan.errors import Problem
from koptan.kube import port_forward
from koptan.kube.client import Client
from koptan.kube.kinds import Key, key_of
from koptan.kube.pod_socket import Socket
from koptan.reasons import Reason

HOST = "127.0.0.1"


@asynccontextmanager
async def tunnel(
    client: Client, key: Key, report: Callable[[str], None], port: int = 0
) -> AsyncIterator[int]:
    """The port that listens; with 0, a free one. `report` hears why a connection failed."""
    database = await databases.read(client, key)
    # A missing right or server is found now, and not by the program that connects.
    await (await _dial(client, database)).close()
    carrying: set[asyncio.Task[None]] = set()

    async def carry(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer):
            try:
                async with await _dial(client, database) as socket:
                    await port_forward.carry(socket, reader, writer)
            except FAILURES as error:
                report(f"A connection to {key.name} failed: {explain(error, client.server)}")

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.create_task(carry(reader, writer))
        carrying.add(task)
        task.add_done_callback(carrying.discard)

    try:
        server = await asyncio.start_server(accept, HOST, port)
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise Problem(
            Reason.PORT_TAKEN, f"cannot listen on port {port}: {cause}; choose another"
        ) from None
    try:
        yield server.sockets[0].getsockname()[1]
    finally:
        server.close()
        for task in carrying:
            task.cancel()
        await asyncio.gather(*carrying, return_exceptions=True)


def through(port: int, login: Mapping[str, str]) -> dict[str, str]:
    """The keys of a Database's Secret, for a tunnel on that port."""
    uri = urlsplit(login["uri"])
    user = uri.netloc.rpartition("@")[0]
    moved = uri._replace(netloc=f"{user}@{HOST}:{port}").geturl()
    return {**login, "uri": moved, "host": HOST, "port": str(port)}


async def _dial(client: Client, database: Database) -> Socket:
    """The Pod is looked up for each connection, so a tunnel outlives a restart or a failover."""
    server = await server_of(client, database)
    return await port_forward.connect(
        client, key_of(server.pod), ENGINES[database.spec.engine].port
    )
