"""One GET to a port of a Pod, through the API server. What the Pod answers is not trusted."""

import asyncio
import json
import re
from collections.abc import Mapping
from typing import NamedTuple

import aiohttp
from yarl import URL

from koptan.errors import Problem
from koptan.kube import kinds
from koptan.kube.client import Client
from koptan.kube.kinds import Key
from koptan.reasons import Reason

ANSWER_SECONDS = 10
_STATUS_BYTES = 16 * 1024
# Go's words for a peer that took the connection, and did not answer in HTTP.
_NOT_HTTP = re.compile("malformed HTTP|malformed MIME|EOF|reset by peer|server closed")


class Reply(NamedTuple):
    status: int
    body: bytes


class NoReply(Problem):
    """The reason is NotHttp, Forbidden, Timeout or Unreachable. No message quotes the Pod."""


async def get(
    client: Client,
    pod: Key,
    port: int,
    path: str,
    headers: Mapping[str, str] | None = None,
    most_bytes: int = 0,
    seconds: float = ANSWER_SECONDS,
) -> Reply:
    """Reads at most `most_bytes` of the body, and follows no redirect."""
    # Resolved by itself first, so that no `..` leads out of the Pod and into the API.
    inner = URL(f"http://pod{path}").raw_path_qs
    base = client.server + kinds.POD.path(pod.namespace, f"{pod.name}:{port}", "proxy")
    try:
        async with (
            asyncio.timeout(seconds),
            client.session.get(
                URL(base + inner, encoded=True),
                headers={"Accept-Encoding": "identity", **(headers or {})},
                allow_redirects=False,
                auto_decompress=False,
            ) as response,
        ):
            may_be_refusal = response.status >= 400 and response.content_type == "application/json"
            body = await _start_of(response, max(most_bytes, _STATUS_BYTES * may_be_refusal))
    except TimeoutError:
        raise NoReply(Reason.TIMEOUT, f"no answer came within {seconds:g} s") from None
    except aiohttp.ClientError:
        raise NoReply(Reason.UNREACHABLE, "the request through the API server broke off") from None
    if may_be_refusal and (refusal := _refusal(response.status, body, pod)):
        raise refusal
    return Reply(response.status, body[:most_bytes])


async def _start_of(response: aiohttp.ClientResponse, most_bytes: int) -> bytes:
    try:
        return await response.content.readexactly(most_bytes)
    except asyncio.IncompleteReadError as whole:
        return whole.partial


def _refusal(status: int, body: bytes, pod: Key) -> NoReply | None:
    """None if the answer is the Pod's own."""
    try:
        said = json.loads(body)
        if said["kind"] != "Status":
            return None
    except (ValueError, LookupError, TypeError, RecursionError):
        return None
    if status in (401, 403):
        return NoReply(
            Reason.FORBIDDEN, f"that needs get on pods/proxy in namespace {pod.namespace}"
        )
    if _NOT_HTTP.search(str(said.get("message"))):
        return NoReply(Reason.NOT_HTTP, "the Pod does not speak HTTP/1.1")
    return NoReply(Reason.UNREACHABLE, "the API server can't reach the Pod")
