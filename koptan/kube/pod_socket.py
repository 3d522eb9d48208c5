"""A websocket to a Pod through the API server. The first byte of a message names its channel."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

import aiohttp

from koptan.errors import Problem
from koptan.kube import kinds
from koptan.kube.client import Client
from koptan.kube.kinds import Key
from koptan.reasons import Reason

Socket = aiohttp.ClientWebSocketResponse
_PING_SECONDS = 20


async def open_socket(
    client: Client, pod: Key, action: str, query: Sequence[tuple[str, str]], protocol: str
) -> Socket:
    """`action` is exec, attach or portforward."""
    url = client.server + kinds.POD.path(*pod, action)
    try:
        return await client.session.ws_connect(url, params=query, protocols=[protocol])
    except aiohttp.WSServerHandshakeError as error:
        raise _refusal(error.status, action, pod) from None


async def keep_alive(socket: Socket) -> None:
    """Proxies close a connection that is silent."""
    with suppress(ConnectionError):
        while True:
            await asyncio.sleep(_PING_SECONDS)
            await socket.ping()


def _refusal(status: int, action: str, pod: Key) -> Problem:
    """aiohttp keeps only the status of a refused handshake."""
    if status in (401, 403):
        cause = f"ask an admin for get and create on pods/{action} in namespace {pod.namespace}"
    elif status == 404:
        cause = "the Pod is gone; try again"
    else:
        cause = "its container is not running, or its node can't be reached"
    return Problem(
        Reason.EXEC_FAILED, f"could not connect to Pod {pod.name} (HTTP {status}): {cause}"
    )
