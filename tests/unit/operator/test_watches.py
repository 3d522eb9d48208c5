"""What kopf leaves behind when the API server fails."""

import asyncio

import aiohttp
import pytest

from koptan.operator.watches import report_abandoned


@pytest.mark.parametrize(
    ("error", "is_a_crash"),
    [(aiohttp.ClientConnectionError("Connection closed"), False), (KeyError("spec"), True)],
)
async def test_only_an_abandoned_request_is_logged_without_a_traceback(caplog, error, is_a_crash):
    report_abandoned(asyncio.get_running_loop(), {"message": "unread", "exception": error})
    [record] = caplog.records
    assert bool(record.exc_info) == is_a_crash
