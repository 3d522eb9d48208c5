"""One small copy of each open list, which all its viewers share and one watch keeps current.

Reading 2,000 whole Services for each viewer every two seconds would take gigabytes. The console
has no rights of its own, so a list is read as one of its viewers, and each viewer's own right to
list is put to the cluster before they get a row.
"""

import asyncio
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

from aiohttp import web

from koptan.console.access import Access
from koptan.console.sessions import Identity
from koptan.kube.client import API_FAILURES, ApiError, Client, cache_first
from koptan.kube.kinds import Key, Kind, Obj, key_of

log = logging.getLogger(__name__)

Row = TypeVar("Row")

# A list that nobody has asked for in this time is forgotten.
IDLE_SECONDS = 30
WATCH_SECONDS = 30
# For viewers who may not watch, a list is read again after this, or after thrice its own time.
RELIST_SECONDS = 1
# A page of whole objects takes several MiB until it is cut down to rows.
LISTS_AT_ONCE = 2
_NAMES_ONLY = {"Accept": "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"}


@dataclass(frozen=True)
class ListSource(Generic[Row]):
    kind: Kind
    # Cuts an object down to what a list shows.
    row_of: Callable[[Obj], Row]


class _SharedList:
    def __init__(self, source: ListSource[Any], namespace: str, viewer: Identity) -> None:
        self.source = source
        self.namespace = namespace
        self.rows: dict[Key, Any] = {}
        self.version = ""
        self.is_read = False
        # Set once there are rows, or once it is clear that there will be none.
        self.settled = asyncio.Event()
        self.failure: Exception | None = None
        self.last_viewer = viewer
        self.last_viewed = time.monotonic()

    async def read(self, client: Client) -> None:
        """From the server's cache: decoding long histories from etcd takes it far longer."""
        await cache_first(partial(self._read_pages, client))

    async def _read_pages(self, client: Client, from_cache: bool) -> None:
        rows, pages = {}, client.pages(self.source.kind, self.namespace, from_cache=from_cache)
        async for objects, version in pages:
            rows.update({key_of(obj): self.source.row_of(obj) for obj in objects})
            self.version = version
        self.rows, self.is_read = rows, True
        self.settled.set()

    async def watch(self, client: Client) -> None:
        kind = self.source.kind
        events = client.watch(kind, self.namespace, version=self.version, seconds=WATCH_SECONDS)
        async for change, obj in events:
            if change == "DELETED":
                self.rows.pop(key_of(obj), None)
            elif change != "BOOKMARK":
                self.rows[key_of(obj)] = self.source.row_of(obj)
            self.version = obj["metadata"]["resourceVersion"]


class SharedLists:
    def __init__(self, access: Access) -> None:
        self._access = access
        self._lists: dict[tuple[ListSource[Any], str], _SharedList] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._reading = asyncio.Semaphore(LISTS_AT_ONCE)

    async def rows(
        self, viewer: Identity, client: Client, source: ListSource[Row], namespace: str
    ) -> dict[Key, Row]:
        """Raises the cluster's refusal unless `client` itself may list these objects."""
        path = source.kind.path(namespace)
        await client.request("GET", path, params={"limit": "1"}, headers=_NAMES_ONLY)
        while True:
            is_first_viewer = (source, namespace) not in self._lists
            if is_first_viewer:
                self._start(_SharedList(source, namespace, viewer))
            shared = self._lists[source, namespace]
            shared.last_viewer, shared.last_viewed = viewer, time.monotonic()
            await shared.settled.wait()
            if shared.is_read:
                return dict(shared.rows)
            # Another viewer's failure, such as an expired token, is not this one's.
            if is_first_viewer and shared.failure:
                raise shared.failure

    async def close(self, _: web.Application) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _start(self, shared: _SharedList) -> None:
        self._lists[shared.source, shared.namespace] = shared
        task = asyncio.create_task(self._keep_current(shared, shared.last_viewer))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _keep_current(self, shared: _SharedList, viewer: Identity) -> None:
        try:
            while time.monotonic() - shared.last_viewed < IDLE_SECONDS:
                async with self._access.client_for(viewer) as client:
                    await self._follow_for_a_while(shared, client)
                viewer = shared.last_viewer
        except Exception as error:
            shared.failure = error
            if shared.is_read and not isinstance(error, API_FAILURES):
                log.exception("the list of %s failed", shared.source.kind.plural)
        finally:
            # Old rows are never served: the next viewer reads the list anew.
            del self._lists[shared.source, shared.namespace]
            shared.settled.set()

    async def _follow_for_a_while(self, shared: _SharedList, client: Client) -> None:
        began = time.monotonic()
        if not shared.version:
            async with self._reading:
                await shared.read(client)
        took = time.monotonic() - began
        try:
            await shared.watch(client)
        except ApiError as error:
            if error.status not in (403, 410):
                raise
            shared.version = ""
            await asyncio.sleep(max(RELIST_SECONDS, 3 * took))


SHARED_LISTS = web.AppKey("shared_lists", SharedLists)
