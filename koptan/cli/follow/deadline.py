"""A command's --timeout."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from koptan.errors import Problem
from koptan.reasons import Reason


@asynccontextmanager
async def within(seconds: float, otherwise: str) -> AsyncIterator[None]:
    """0 is for ever. A single request that times out is the cluster's failure, and stays one."""
    try:
        async with asyncio.timeout(seconds or None) as deadline:
            yield
    except TimeoutError:
        if not deadline.expired():
            raise
        raise Problem(Reason.TIMEOUT, otherwise) from None
