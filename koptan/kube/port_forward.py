"""Carries one TCP connection to a port of a Pod."""

import asyncio
from contextlib import suppress

import aiohttp

from koptan.errors import Problem
from koptan.kube.client import Client
from koptan.kube.kinds import Key
from koptan.kube.pod_socket import Socket, keep_alive, open_socket
from koptan.reasons import Reason

PROTOCOL = "v4.channel.k8s.io"
DATA, ERROR = 0, 1
_CHUNK_BYTES = 64 * 1024
# The node begins each channel with the port's number.
_PORT_BYTES = 2
# The protocol can't close one direction, so the answer to a client's last words gets this long.
_LINGER_SECONDS = 1.0


async def connect(client: Client, pod: Key, port: int) -> Socket:
    return await open_socket(client, pod, "portforward", [("ports", str(port))], PROTOCOL)


async def carry(socket: Socket, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    """Until either side closes. Both directions wait for a slow peer, so memory stays flat."""
    receiving = asyncio.create_task(_receive(socket, writer))
    sending = asyncio.create_task(_send(socket, reader))
    pinging = asyncio.create_task(keep_alive(socket))
    try:
        await asyncio.wait([receiving, sending], return_when=asyncio.FIRST_COMPLETED)
        if receiving.done():
            receiving.result()
    finally:
        for task in (receiving, sending, pinging):
            task.cancel()


async def _send(socket: Socket, reader: asyncio.StreamReader) -> None:
    with suppress(ConnectionError):
        while chunk := await reader.read(_CHUNK_BYTES):
            await socket.send_bytes(bytes([DATA]) + chunk)
    await asyncio.sleep(_LINGER_SECONDS)


async def _receive(socket: Socket, writer: asyncio.StreamWriter) -> None:
    begun: set[int] = set()
    async for message in socket:
        if message.type != aiohttp.WSMsgType.BINARY or len(message.data) < 2:
            continue
        channel, data = message.data[0], message.data[1:]
        if channel not in begun:
            begun.add(channel)
            data = data[_PORT_BYTES:]
        if channel == ERROR and data:
            raise Problem(Reason.TUNNEL_FAILED, data.decode(errors="replace"))
        writer.write(data)
        try:
            await writer.drain()
        except ConnectionError:
            return
