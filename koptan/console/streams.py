"""Long answers, as one line of JSON for each item: logs, and the steps of an agent's run."""

import asyncio
import json
import time
from collections import Counter
from collections.abc import AsyncGenerator
from contextlib import suppress

from aiohttp import web

from koptan.client.failures import FAILURES, explain
from koptan.console.access import ACCESS
from koptan.console.rendering import as_sentence
from koptan.console.request import PageRequest
from koptan.errors import Problem
from koptan.kube.kinds import Obj
from koptan.reasons import Reason

OPEN_STREAMS = web.AppKey("open_streams", Counter[str])
MAX_STREAMS_OF_A_USER = 40
HEARTBEAT_SECONDS = 5
# The page then asks again, so rights that were taken away count within this time.
MAX_STREAM_SECONDS = 600


async def stream(request: PageRequest, items: AsyncGenerator[Obj, None]) -> web.StreamResponse:
    """The last line is {"end": message}. A stream that stops without it is to be opened again."""
    user = request.identity.user
    open_streams = request.http.app[OPEN_STREAMS]
    if open_streams[user] >= MAX_STREAMS_OF_A_USER:
        raise Problem(Reason.TOO_MANY, "you have too many logs open; close some tabs")
    # The second header asks a proxy such as nginx not to hold lines back.
    headers = {"Content-Type": "application/x-ndjson", "X-Accel-Buffering": "no"}
    response = web.StreamResponse(headers=headers)
    open_streams[user] += 1
    writer = None
    try:
        with suppress(ConnectionError):
            await response.prepare(request.http)
            writer = asyncio.create_task(_write(request, items, response))
            await _keep_alive(request.http, response, writer)
    finally:
        open_streams -= Counter([user])
        if writer:
            writer.cancel()
            await asyncio.gather(writer, return_exceptions=True)
        await items.aclose()
    return response


async def _write(
    request: PageRequest, items: AsyncGenerator[Obj, None], response: web.StreamResponse
) -> None:
    ending = ""
    try:
        async for item in items:
            await response.write(json.dumps({"item": item}).encode() + b"\n")
    except FAILURES as error:
        ending = as_sentence(explain(error, request.client.server))
    await response.write(json.dumps({"end": ending}).encode() + b"\n")


async def _keep_alive(
    request: web.Request, response: web.StreamResponse, writer: asyncio.Task[None]
) -> None:
    """Until the items end, the browser leaves (which only a write shows), or the user signs out."""
    access = request.app[ACCESS]
    cookie, deadline = access.cookie(request), time.monotonic() + MAX_STREAM_SECONDS
    session = access.sessions.find(cookie)
    while time.monotonic() < deadline and access.sessions.find(cookie) == session:
        await asyncio.wait([writer], timeout=HEARTBEAT_SECONDS)
        if writer.done():
            return writer.result()
        await response.write(b"\n")
    return None
