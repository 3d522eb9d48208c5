"""Serves /metrics, by default over HTTPS and only to callers whom Kubernetes authorises."""

import asyncio
import logging
import ssl
import sys
import tempfile
from pathlib import Path

from aiohttp import web
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, disable_created_metrics, generate_latest

from koptan.errors import Problem
from koptan.kube.client import API_FAILURES, Client
from koptan.kube.kinds import ACCESS_REVIEW, TOKEN_REVIEW
from koptan.reasons import Reason
from koptan.settings import Settings

log = logging.getLogger(__name__)
# Anyone who reaches the port causes a review, so they must not be able to flood the API server.
MAX_REVIEWS_AT_ONCE = 8


def application(reviewer: Client | None) -> web.Application:
    """Without a reviewer, it is open to all."""
    disable_created_metrics()  # type: ignore[no-untyped-call]
    reviews = asyncio.Semaphore(MAX_REVIEWS_AT_ONCE)

    async def scrape(request: web.Request) -> web.Response:
        if reviewer:
            if reviews.locked():
                raise web.HTTPTooManyRequests(headers={"Retry-After": "1"})
            try:
                async with reviews:
                    await _authorise(reviewer, request.headers.get("Authorization", ""))
            except API_FAILURES as error:
                log.warning("could not review a request for metrics: %s", error)
                raise web.HTTPServiceUnavailable(text="could not review the token") from None
        headers = {"Content-Type": CONTENT_TYPE_PLAIN_0_0_4}
        return web.Response(body=generate_latest(), headers=headers)

    app = web.Application()
    app.router.add_get("/metrics", scrape)
    return app


async def _authorise(reviewer: Client, header: str) -> None:
    unknown = web.HTTPUnauthorized(headers={"WWW-Authenticate": "Bearer"}, text="Unauthorized")
    scheme, _, token = header.partition(" ")
    if scheme.lower() != "bearer" or not token.strip():
        raise unknown
    review = await reviewer.create(TOKEN_REVIEW, {"metadata": {}, "spec": {"token": token.strip()}})
    if not review["status"].get("authenticated"):
        raise unknown
    user = review["status"]["user"]
    spec = {name: user[name] for name in ("uid", "groups", "extra") if name in user}
    spec.update(user=user["username"], nonResourceAttributes={"path": "/metrics", "verb": "get"})
    review = await reviewer.create(ACCESS_REVIEW, {"metadata": {}, "spec": spec})
    if not review["status"]["allowed"]:
        raise web.HTTPForbidden(
            text=f"{user['username']} may not get /metrics; bind it to the metrics-reader role"
        )


async def tls_context(settings: Settings) -> ssl.SSLContext:
    if not settings.metrics_cert_path:
        return await _self_signed()
    folder = Path(settings.metrics_cert_path)
    cert, key = folder / settings.metrics_cert_name, folder / settings.metrics_cert_key
    try:
        return _ReloadedCertificate(cert, key).context
    except OSError as error:
        raise Problem(
            Reason.INVALID_SETTING,
            f"--metrics-cert-path: {cert} and {key} must be a PEM certificate and its key"
            f" ({error})",
        ) from None


class _ReloadedCertificate:
    """Looks at the files at each handshake, and keeps the old pair until a new one is whole."""

    def __init__(self, cert: Path, key: Path) -> None:
        self._files = (cert, key)
        self._contents = self._read()
        self.context = self._newest = _server_context(cert, key)
        self.context.sni_callback = self._choose

    def _read(self) -> list[bytes]:
        return [path.read_bytes() for path in self._files]

    def _choose(self, connection: ssl.SSLSocket | ssl.SSLObject, *_: object) -> None:
        try:
            if (contents := self._read()) != self._contents:
                self._contents = contents
                self._newest = _server_context(*self._files)
                log.info("reloaded the metrics certificate")
        except OSError as error:
            log.warning("keeping the old metrics certificate: %s", error)
        connection.context = self._newest


async def _self_signed() -> ssl.SSLContext:
    with tempfile.TemporaryDirectory() as folder:
        pem = Path(folder, "metrics.pem")
        # In a child, so that cryptography's memory is given back.
        child = await asyncio.create_subprocess_exec(
            sys.executable, "-m", "koptan.operator.self_signed", pem
        )
        if await child.wait():
            raise Problem(
                Reason.NO_CERTIFICATE, "could not make a certificate; set --metrics-cert-path"
            )
        return _server_context(pem, pem)


def _server_context(cert: Path, key: Path) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    # With no password, an encrypted key would make OpenSSL wait at a prompt.
    context.load_cert_chain(cert, key, password="")
    context.set_alpn_protocols(["http/1.1"])
    return context
