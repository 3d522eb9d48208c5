"""Runs a command in a container, or attaches to its own, over the API server's websocket."""

import asyncio
import json
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager, suppress

import aiohttp

from koptan.errors import Problem
from koptan.kube.client import Client
from koptan.kube.kinds import Key
from koptan.kube.pod_socket import Socket, keep_alive, open_socket
from koptan.reasons import Reason

# The first version that can close standard input. Kubernetes has it from 1.30.
PROTOCOL = "v5.channel.k8s.io"
STDIN, STDOUT, STDERR, RESULT, RESIZE, CLOSE = 0, 1, 2, 3, 4, 255

Sink = Callable[[bytes], Awaitable[None]]


class Session:
    """One running command. Both directions wait for a slow peer, so memory stays flat."""

    def __init__(self, socket: Socket, pod: Key) -> None:
        self._socket = socket
        self._pod = pod

    async def resize(self, columns: int, rows: int) -> None:
        await self._send(RESIZE, json.dumps({"Width": columns, "Height": rows}).encode())

    async def communicate(
        self, stdin: AsyncIterable[bytes] | None, stdout: Sink, stderr: Sink
    ) -> int:
        """Pass on input and output until the command ends, and return its exit code."""
        receiving = asyncio.create_task(self._receive(stdout, stderr))
        sending = asyncio.create_task(self._send_input(stdin))
        try:
            await asyncio.wait([receiving, sending], return_when=asyncio.FIRST_COMPLETED)
            if not receiving.done():
                sending.result()  # raises if the input could not be read
            return await receiving
        finally:
            receiving.cancel()
            sending.cancel()

    async def _send_input(self, stdin: AsyncIterable[bytes] | None) -> None:
        if stdin is not None:
            async for chunk in stdin:
                await self._send(STDIN, chunk)
            await self._send(CLOSE, bytes([STDIN]))
        await keep_alive(self._socket)

    async def _send(self, channel: int, data: bytes) -> None:
        # A command may end before it has read its input. Its result then says what happened.
        with suppress(ConnectionError):
            await self._socket.send_bytes(bytes([channel]) + data)

    async def _receive(self, stdout: Sink, stderr: Sink) -> int:
        result = b""
        async for message in self._socket:
            if message.type != aiohttp.WSMsgType.BINARY or len(message.data) < 2:
                continue
            channel, data = message.data[0], message.data[1:]
            if channel == STDOUT:
                await stdout(data)
            elif channel == STDERR:
                await stderr(data)
            elif channel == RESULT:
                result += data
        return exit_code(result, self._pod)


def exit_code(result: bytes, pod: Key) -> int:
    """The code in the Status object with which the server ends a session."""
    if not result:
        raise Problem(
            Reason.CONNECTION_LOST, f"the connection to Pod {pod.name} ended before its command did"
        )
    status = json.loads(result)
    if status.get("status") == "Success":
        return 0
    for cause in status.get("details", {}).get("causes", []):
        if cause.get("reason") == "ExitCode":
            return int(cause["message"])
    raise Problem(
        Reason.EXEC_FAILED, f"Pod {pod.name}: {status.get('message', 'the command failed')}"
    )


@asynccontextmanager
async def connect(
    client: Client,
    pod: Key,
    container: str,
    command: Sequence[str] | None,
    *,
    stdin: bool = False,
    tty: bool = False,
) -> AsyncIterator[Session]:
    """Start `command` in the container. With None, attach to the container's own process."""
    action = "attach" if command is None else "exec"
    # A terminal has one output, so the server refuses stderr with it.
    streams = {"stdin": stdin, "stdout": True, "stderr": not tty, "tty": tty}
    query = [("container", container)]
    query += [(name, "true") for name, wanted in streams.items() if wanted]
    query += [("command", word) for word in command or ()]
    async with await open_socket(client, pod, action, query, PROTOCOL) as socket:
        yield Session(socket, pod)
