"""Fills the store with all that the controllers read, and notices when a watch misses something."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from functools import partial

from koptan.engine.context import Context
from koptan.engine.feed import Feed, VersionsWentBack
from koptan.kube import kinds, names
from koptan.kube.client import API_FAILURES, ApiError
from koptan.kube.kinds import Kind, Obj
from koptan.operator import footprint
from koptan.operator.watches import KopfWatches

log = logging.getLogger(__name__)

WATCH_SECONDS = 45
# How long a watch may deliver nothing of what a sweep has seen, before it counts as dead.
PATIENCE_SECONDS = 5
RESTART_SECONDS = 1
_WRITTEN_BY_PEOPLE = (kinds.SERVICE, kinds.CIPLUGIN, kinds.ALERT, kinds.SELFSERVICE, kinds.DATABASE)
# Thousands of large objects: a plain list and watch takes half of kopf's time for them.
_WRITTEN_BY_KOPTAN = (kinds.CI, kinds.CD)
_LABELLED = (
    kinds.DEPLOYMENT,
    kinds.CORE_SERVICE,
    kinds.POD,
    kinds.INGRESS,
    kinds.AUTOSCALER,
    kinds.STATEFULSET,
    kinds.JOB,
    kinds.CRONJOB,
)


class Mirror:
    """Each watch is checked against a list of versions (a sweep), and replaced if it is behind."""

    def __init__(self, context: Context) -> None:
        self.filled = asyncio.Event()
        self._context = context
        self._watch_seconds = max(1, int(min(WATCH_SECONDS, context.settings.sync_period)))
        self._one_sweep = asyncio.Lock()  # all fall due together, and each holds a page
        self._kopf_feeds = self._feeds(_WRITTEN_BY_PEOPLE)
        self._plain_feeds = self._feeds(_WRITTEN_BY_KOPTAN)
        self._plain_feeds += self._feeds(_LABELLED, f"{names.MANAGED_BY_LABEL}={names.MANAGER}")
        if context.settings.require_namespace_consent:
            consent = f"{names.CONSENT_LABEL}=true"
            self._plain_feeds.append(
                Feed(context.client, context.store, kinds.NAMESPACE, "", consent)
            )
        for feed in self._kopf_feeds + self._plain_feeds:
            context.store.track(feed.kind)

    async def run(self) -> None:
        footprint.collect_rarely()
        while True:
            try:
                await self._run_watches()
            except* VersionsWentBack:
                log.warning(
                    "versions went back, as after a restore of etcd; listing everything anew"
                )
            self._context.store.forget_versions()
            for feed in self._kopf_feeds + self._plain_feeds:
                feed.newest = 0
            await asyncio.sleep(RESTART_SECONDS)

    def _feeds(self, chosen: tuple[Kind, ...], labels: str = "") -> list[Feed]:
        client, store = self._context.client, self._context.store
        namespaces = self._context.settings.watch_namespace or [""]
        return [
            Feed(client, store, kind, namespace, labels, _trim)
            for kind in chosen
            for namespace in namespaces
        ]

    async def _run_watches(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            # Three lists at a time, so that the server encodes one page while we decode another.
            # More would only hold more pages in memory.
            others_loaded = asyncio.Event()
            tasks.create_task(_repeat(partial(self._watch_with_kopf, others_loaded)))
            await asyncio.gather(
                self._start_watches(tasks, self._plain_feeds[::2]),
                self._start_watches(tasks, self._plain_feeds[1::2]),
            )
            others_loaded.set()

    async def _start_watches(self, tasks: asyncio.TaskGroup, feeds: list[Feed]) -> None:
        for feed in feeds:
            loaded = asyncio.Event()
            tasks.create_task(_repeat(partial(self._watch, feed, loaded)))
            await loaded.wait()

    async def _watch(self, feed: Feed, loaded: asyncio.Event) -> None:
        """Returns when the watch has ended or fallen behind."""
        watch = asyncio.create_task(feed.follow(self._watch_seconds, loaded.set))
        try:
            while True:
                await asyncio.wait([watch], timeout=self._context.settings.sync_period)
                if watch.done():
                    break
                if not await self._keeps_up(feed):
                    return
        finally:
            watch.cancel()
        error = watch.exception()
        if isinstance(error, VersionsWentBack):
            raise error
        log.error("watch of %s ended", feed.kind.plural, exc_info=error)

    async def _watch_with_kopf(self, others_loaded: asyncio.Event) -> None:
        """Returns when kopf has ended or fallen behind."""
        relisted = asyncio.Event()
        kubeconfig = self._context.settings.kubeconfig
        kopf = KopfWatches(self._kopf_feeds, kubeconfig, self._watch_seconds, relisted.set)
        try:
            while kopf.is_alive:
                for feed in self._kopf_feeds:
                    if not await self._keeps_up(feed):
                        return
                await others_loaded.wait()
                self.filled.set()
                relisted.clear()
                footprint.collect_often()
                footprint.give_back()
                await self._until_sweep_is_due(kopf, relisted)
        finally:
            kopf.stop()

    async def _until_sweep_is_due(self, kopf: KopfWatches, relisted: asyncio.Event) -> None:
        """Sooner if kopf has listed anew: only a sweep finds what was deleted meanwhile."""
        for _ in range(self._watch_seconds):
            await asyncio.sleep(1)
            if relisted.is_set() or not kopf.is_alive:
                return

    async def _keeps_up(self, feed: Feed) -> bool:
        """Waits until the store has what a sweep sees now; False if the watch doesn't bring it."""
        try:
            async with self._one_sweep:
                unseen = await feed.sweep()
        except API_FAILURES as error:
            is_missing = isinstance(error, ApiError) and error.status == 404
            hint = "; install Koptan's CRDs" if is_missing else ""
            log.warning("could not list %s: %r%s", feed.kind.plural, error, hint)
            # That is no sign of a bad watch. But the store is not filled until a sweep says so.
            return self.filled.is_set()
        # Not by the clock: a process that was starved of CPU must not blame its watch.
        waited = 0.0
        while unseen:
            await asyncio.sleep(0.1)
            still_unseen = feed.unseen(unseen)
            has_progressed = len(still_unseen) < len(unseen)
            waited = 0 if has_progressed else waited + 0.1
            if waited > PATIENCE_SECONDS:
                log.warning("the watch of %s fell behind, and starts again", feed.kind.plural)
                return False
            unseen = still_unseen
        return True


async def _repeat(watch: Callable[[], Awaitable[None]]) -> None:
    """Each run of a watch begins with a list of everything."""
    while True:
        await watch()
        await asyncio.sleep(RESTART_SECONDS)


def _trim(obj: Obj) -> Obj:
    return {**obj, "spec": {}} if obj["kind"] == kinds.POD.name else obj
