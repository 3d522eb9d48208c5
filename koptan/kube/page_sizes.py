"""Bounds the bytes in a page of a list. The API server bounds only the number of objects."""

import asyncio

import aiohttp

# Fifty ordinary objects fit. Fifty of the largest would take 75 MiB, before they are decoded.
PAGE_BYTES = 2**20


class PageSizes:
    """A middleware, so that it serves kopf's lists too. A larger page has only one object.

    It reads each page, which callers then get from `read` or `json`; `content` is empty.
    """

    def __init__(self) -> None:
        self._reduced_limits: dict[str, int] = {}  # by path

    async def __call__(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        if "limit" not in request.url.query:
            return await send(request)
        path, asked = request.url.path, int(request.url.query["limit"])
        limit = min(asked, self._reduced_limits.pop(path, asked))
        while True:
            request.url = request.url.update_query(limit=limit)
            response = await send(request)
            if limit == 1 or await _read_if_it_fits(response):
                break
            limit = max(1, limit // 4)
        if (following := _next_limit(limit, len(await response.read()))) < asked:
            self._reduced_limits[path] = following
        return response


def _next_limit(limit: int, page_bytes: int) -> int:
    """Room for three quarters of a page, so that slightly larger objects fit at the first try."""
    return max(1, limit * PAGE_BYTES * 3 // 4 // max(1, page_bytes))


async def _read_if_it_fits(response: aiohttp.ClientResponse) -> bool:
    try:
        await response.content.readexactly(PAGE_BYTES + 1)
    except asyncio.IncompleteReadError as whole:
        # aiohttp has no bounded `read`; its `read` and `json` answer from here.
        response._body = whole.partial
        return True
    except BaseException:
        response.close()
        raise
    response.close()
    return False
