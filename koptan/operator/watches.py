"""Watches the less numerous kinds through kopf: the only module that imports it."""

import asyncio
import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import aiohttp
import kopf

from koptan.engine.feed import Feed
from koptan.kube.client import Client
from koptan.kube.kinds import Kind, Obj

log = logging.getLogger(__name__)

# kopf bounds a page only by the number of objects, and one object may have 1.5 MiB.
_PAGE_SIZE = 5


class _NoDiffs(kopf.DiffBaseStorage):
    """kopf would copy each body to find changes, though no handler here asks for them."""

    def build(self, **_: Any) -> Any:
        return {}

    def fetch(self, **_: Any) -> None:
        return None

    def store(self, **_: Any) -> None:
        return None


def report_abandoned(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """When one of its requests fails, kopf leaves the others running, and their failure unread."""
    error = context.get("exception")
    if isinstance(error, aiohttp.ClientError | TimeoutError):
        log.warning("a request that nothing waited for failed: %r", error)
    else:
        loop.default_exception_handler(context)


class KopfWatches:
    """One run of kopf. It has a thread and a loop of its own, as it cancels every task in its
    loop when it ends, and would take the process's signals in the main thread.

    `listed` is called when kopf lists anew: it reports no deletion that it missed meanwhile.
    """

    def __init__(
        self, feeds: Sequence[Feed], kubeconfig: str, seconds: int, listed: Callable[[], None]
    ) -> None:
        self._feeds = feeds
        self._kubeconfig = kubeconfig
        self._seconds = seconds
        self._listed = listed
        self._home = asyncio.get_running_loop()
        self._stop = asyncio.Event()
        self._loop = asyncio.new_event_loop()
        self._loop.set_exception_handler(report_abandoned)
        self._ended = asyncio.Event()

    async def run(self) -> None:
        """Until kopf ends, or this is cancelled."""
        threading.Thread(target=self._run, name="kopf", daemon=True).start()
        try:
            await self._ended.wait()
        finally:
            _call_in(self._loop, self._stop.set)

    def _run(self) -> None:
        try:
            with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
                runner.run(self._operate())
        except Exception as error:
            log.warning("the watches ended, and will start again: %r", error)
        finally:
            _call_in(self._home, self._ended.set)

    async def _operate(self) -> None:
        user_agent = self._feeds[0].client.session.headers["User-Agent"]
        namespaces = sorted({feed.namespace for feed in self._feeds} - {""})
        async with await Client.connect(self._kubeconfig, user_agent=user_agent) as client:
            await kopf.operator(
                registry=self._registry(client),
                settings=self._settings(),
                standalone=True,
                clusterwide=not namespaces,
                namespaces=namespaces,
                stop_flag=self._stop,
            )

    def _registry(self, client: Client) -> kopf.OperatorRegistry:
        registry = kopf.OperatorRegistry()

        @kopf.on.login(registry=registry)
        async def login(**_: Any) -> kopf.AiohttpSession:
            if client.session.closed:
                self._stop.set()  # kopf closed it after a 401; the next run logs in afresh
            return kopf.AiohttpSession(server=client.server, aiohttp_session=client.session)

        for kind, feed in {feed.kind: feed for feed in self._feeds}.items():
            self._forward(registry, kind, feed)
        return registry

    def _forward(self, registry: kopf.OperatorRegistry, kind: Kind, feed: Feed) -> None:
        # Only `on.event` keeps no body in memory, adds no finalizer and writes no annotation.
        @kopf.on.event(kind.group, kind.version, kind.plural, registry=registry, id=kind.plural)
        async def forward(event: kopf.RawEvent, **_: Any) -> None:
            if not self._stop.is_set():
                _call_in(self._home, self._accept, feed, event["type"], event["object"])

    def _accept(self, feed: Feed, event: str | None, obj: Obj) -> None:
        feed.accept(event, obj)
        if event is None:
            self._listed()

    def _settings(self) -> kopf.OperatorSettings:
        settings = kopf.OperatorSettings()
        settings.scanning.disabled = True
        settings.posting.enabled = False
        settings.process.ultimate_exiting_timeout = None
        settings.persistence.diffbase_storage = _NoDiffs()
        settings.queueing.idle_timeout = 0.1
        settings.networking.request_timeout = 20
        settings.networking.error_backoffs = (0.2, 0.5, 1, 2, 2, 2)
        settings.watching.chunk_size = _PAGE_SIZE
        settings.watching.server_timeout = self._seconds
        settings.watching.client_timeout = self._seconds + 10
        return settings


def _call_in(loop: asyncio.AbstractEventLoop, call: Callable[..., None], *arguments: Any) -> None:
    with suppress(RuntimeError):  # the other thread's loop has closed
        loop.call_soon_threadsafe(call, *arguments)
