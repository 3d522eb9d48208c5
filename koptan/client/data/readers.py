"""Pods that exist only while a command reads from them."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from koptan.client.data.databases import POLL_SECONDS
from koptan.client.data.dumps import ServerContainer
from koptan.data.pods import READER_CONTAINER
from koptan.errors import Problem
from koptan.kube import kinds
from koptan.kube.client import Client
from koptan.kube.exec import Sink
from koptan.kube.kinds import Obj, key_of
from koptan.kube.pods import Pod
from koptan.reasons import Reason

START_SECONDS = 300


@dataclass(frozen=True)
class PrintedDump:
    """A dump that a command in a reader prints."""

    reader: ServerContainer
    command: Sequence[str]
    described: str

    async def write_to(self, write: Sink) -> None:
        await self.reader.run(self.command, f"could not read {self.described}", write)

    async def chunks(self) -> AsyncIterator[bytes]:
        """Raises, and does not just end, if the command fails."""
        queue: asyncio.Queue[bytes] = asyncio.Queue(4)
        reading = asyncio.create_task(self.write_to(queue.put))
        try:
            while not (reading.done() and queue.empty()):
                chunk = asyncio.create_task(queue.get())
                try:
                    await asyncio.wait([chunk, reading], return_when=asyncio.FIRST_COMPLETED)
                finally:
                    is_waiting = chunk.cancel()
                if not is_waiting:
                    yield chunk.result()
            reading.result()
        finally:
            reading.cancel()


@asynccontextmanager
async def reader(client: Client, wanted: Obj) -> AsyncIterator[ServerContainer]:
    """A Pod of its own, so that copies can be read while the server is broken."""
    pod = await client.create(kinds.POD, wanted)
    try:
        await _until_running(client, pod)
        yield ServerContainer(client, pod, READER_CONTAINER)
    finally:
        await asyncio.shield(client.delete(kinds.POD, *key_of(pod)))


async def _until_running(client: Client, pod: Obj) -> None:
    key = key_of(pod)
    try:
        async with asyncio.timeout(START_SECONDS):
            while not (seen := Pod.parse(pod)).is_ready:
                container = seen.container(READER_CONTAINER)
                if container.cannot_pull or container.waiting_reason.endswith("ConfigError"):
                    cause = container.waiting_message or f"the node can't pull {container.image}"
                    raise Problem(Reason.READER_FAILED, f"the copies can't be read: {cause}")
                await asyncio.sleep(POLL_SECONDS)
                pod = await client.get(kinds.POD, *key) or pod
    except TimeoutError:
        raise Problem(
            Reason.TIMEOUT,
            f"Pod {key.name}, which reads the copies, did not start;"
            f" `kubectl get events -n {key.namespace}` says why",
        ) from None
