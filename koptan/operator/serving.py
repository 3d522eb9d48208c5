"""Puts one of the operator's HTTP servers on its address."""

import logging
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.http import HttpProcessingError

from koptan.errors import Problem
from koptan.reasons import Reason
from koptan.settings import BindAddress, flag_name

log = logging.getLogger(__name__)


def _is_our_fault(record: logging.LogRecord) -> bool:
    # aiohttp logs a malformed request with the line at fault, which can hold a token.
    return not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError))


@asynccontextmanager
async def listen(
    setting: str, address: BindAddress, app: web.Application, tls: ssl.SSLContext | None = None
) -> AsyncIterator[None]:
    logging.getLogger("aiohttp.server").addFilter(_is_our_fault)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, address.host or None, address.port, ssl_context=tls).start()
        except OSError as error:
            raise Problem(
                Reason.CANNOT_LISTEN,
                f"{flag_name(setting)}: cannot listen on {address.host}:{address.port}"
                f" ({error.strerror}); choose another address, or 0 for off",
            ) from None
        fields = {"flag": flag_name(setting), "port": runner.addresses[0][1]}
        log.info("listening", extra={"fields": fields})
        yield
    finally:
        await runner.cleanup()
