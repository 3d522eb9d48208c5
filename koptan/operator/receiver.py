"""Takes webhooks. A payload is only a hint: it makes Koptan ask the forge now."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable

from aiohttp import web

from koptan import metrics
from koptan.errors import Problem
from koptan.forges import webhooks
from koptan.forges.interface import Hint
from koptan.kube.client import API_FAILURES
from koptan.reasons import Reason
from koptan.settings import flag_name, variable_name

log = logging.getLogger(__name__)
Pushed = Callable[[list[str], str], Awaitable[int]]

PATH = "/push"
MAX_BODY_BYTES = 4 * 2**20
MAX_HELD_BYTES = 12 * 2**20
MAX_OPEN_REQUESTS = 256
BODY_SECONDS = 10
PUSHES_PER_SECOND = 20
BURST = 200


def application(secret: str, pushed: Pushed) -> web.Application:
    """`pushed(urls, ref)` wakes the Services on a repository, and returns their number."""
    # A Secret made with `echo` ends in a newline, which nobody pastes into a forge's form.
    if not (secret := secret.strip()):
        raise Problem(
            Reason.INVALID_SETTING,
            f"{flag_name('push_bind_address')} needs {variable_name('push_secret')}, the secret"
            " that webhooks are signed with; make one with: openssl rand -hex 32",
        )
    # Signatures cover the raw body, and a compressed one could unpack to any size.
    app = web.Application(handler_args={"auto_decompress": False})
    app.router.add_post(PATH, _Receiver(secret, pushed).handle)
    return app


class _Refusal(Exception):
    def __init__(self, status: int, result: str, message: str) -> None:
        super().__init__(message)
        self.status = status
        self.result = result


class _Allowance:
    """A token bucket."""

    def __init__(self) -> None:
        self._tokens = float(BURST)
        self._counted_at = time.monotonic()

    def take(self) -> bool:
        now = time.monotonic()
        self._tokens = min(BURST, self._tokens + (now - self._counted_at) * PUSHES_PER_SECOND)
        self._counted_at = now
        allowed = self._tokens >= 1
        self._tokens -= allowed
        return allowed


class _Receiver:
    def __init__(self, secret: str, pushed: Pushed) -> None:
        self._secret = secret
        self._pushed = pushed
        self._allowance = _Allowance()
        self._open_requests = 0
        self._held_bytes = 0

    async def handle(self, request: web.Request) -> web.Response:
        try:
            push = await self._read(request)
            woken = await self._wake(push) if push else 0
        except _Refusal as refusal:
            metrics.PUSH_WEBHOOKS.labels(refusal.result).inc()
            headers = {"Retry-After": "1"} if refusal.status in (429, 503) else None
            return web.json_response(
                {"error": str(refusal)}, status=refusal.status, headers=headers
            )
        metrics.PUSH_WEBHOOKS.labels("accepted" if push else "ignored").inc()
        if push is None:
            return web.json_response({"ignored": "not a push"})
        return web.json_response({"services": woken}, status=202)

    async def _read(self, request: web.Request) -> Hint | None:
        if not webhooks.claims_signature(request.headers):
            raise _Refusal(401, "unauthorized", "the request is not signed; give the hook a secret")
        body = await self._body(request)
        if not webhooks.is_authentic(request.headers, body, self._secret):
            raise _Refusal(
                401, "unauthorized", "wrong signature; the hook's secret must be the operator's"
            )
        # Only signed requests count, or a stranger could use up the forge's share.
        if not self._allowance.take():
            raise _Refusal(429, "limited", f"over {PUSHES_PER_SECOND} requests a second")
        try:
            return webhooks.read_hint(request.headers, body)
        except Problem as problem:
            raise _Refusal(400, "invalid", problem.message) from None

    async def _body(self, request: web.Request) -> bytes:
        body = bytearray()
        self._open_requests += 1
        try:
            self._check_room(request.content_length or 0)
            async with asyncio.timeout(BODY_SECONDS):
                async for chunk in request.content.iter_any():
                    body += chunk
                    self._held_bytes += len(chunk)
                    self._check_room(len(body))
            return bytes(body)
        except (TimeoutError, ConnectionError):
            raise _Refusal(408, "invalid", f"send the body within {BODY_SECONDS} s") from None
        finally:
            self._open_requests -= 1
            self._held_bytes -= len(body)

    def _check_room(self, size: int) -> None:
        if size > MAX_BODY_BYTES:
            raise _Refusal(
                413, "invalid", f"the body is over {MAX_BODY_BYTES >> 20} MiB; polling will see it"
            )
        if self._held_bytes > MAX_HELD_BYTES or self._open_requests > MAX_OPEN_REQUESTS:
            raise _Refusal(503, "limited", "too many requests at once; polling will see the push")

    async def _wake(self, push: Hint) -> int:
        try:
            return await self._pushed(push.urls, push.ref)
        except API_FAILURES as error:
            log.warning("could not pass a push on: %s: %s", type(error).__name__, error)
            raise _Refusal(503, "error", "the cluster's API is away; polling will see it") from None
