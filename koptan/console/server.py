"""Listens for browsers."""

import errno
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web
from yarl import URL

from koptan.console.access import Access
from koptan.console.app import application
from koptan.console.config import ConsoleConfig
from koptan.errors import Problem
from koptan.reasons import Reason

USUAL_PORT = 7780
# A proxy's cookies and OIDC tokens outgrow aiohttp's 8 KiB.
MAX_HEADER_BYTES = 32 * 1024


@asynccontextmanager
async def serving(access: Access) -> AsyncIterator[URL]:
    """The console's address, while it is served."""
    config, tls = access.config, _tls(access.config)
    # No access log: the one-time link is part of a URL.
    runner = web.AppRunner(
        application(access), access_log=None, shutdown_timeout=1, max_field_size=MAX_HEADER_BYTES
    )
    await runner.setup()
    try:
        await _listen(runner, config, tls)
        host, port = config.host or "localhost", runner.addresses[0][1]
        yield URL.build(scheme="https" if tls else "http", host=host, port=port)
    finally:
        await runner.cleanup()


async def _listen(runner: web.AppRunner, config: ConsoleConfig, tls: ssl.SSLContext | None) -> None:
    for port in (USUAL_PORT, 0) if config.port is None else (config.port,):
        try:
            return await web.TCPSite(runner, config.host or None, port, ssl_context=tls).start()
        except OSError as error:
            if config.port is not None or error.errno != errno.EADDRINUSE:
                message = f"cannot listen ({error.strerror}); choose another --listen"
                raise Problem(Reason.INVALID_SETTING, message) from None
    return None


def _tls(config: ConsoleConfig) -> ssl.SSLContext | None:
    if not config.tls_cert:
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(config.tls_cert, config.tls_key)
    except OSError as error:
        raise Problem(
            Reason.INVALID_SETTING, f"cannot use --tls-cert and --tls-key: {error}"
        ) from None
    return context
