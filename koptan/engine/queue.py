"""A work queue: no duplicate keys, one worker for a key, and a rerun if dirtied meanwhile.

Namespaces take turns, and each one's keys keep their order.
"""

import asyncio
import random
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress

from koptan.backlogs import Backlogs
from koptan.kube.kinds import Key

MAX_BACKOFF_SECONDS = 30.0
# How many workers one namespace in bulk may have.
BULK_WORKERS = 4


class WorkQueue:
    def __init__(
        self, backlogs: Backlogs | None = None, is_huge: Callable[[Key], bool] = lambda _: False
    ) -> None:
        self._backlogs = backlogs or Backlogs()
        self._is_huge = is_huge
        self._ready: dict[str, deque[Key]] = {}  # in the order of the namespaces' turns
        self._changed = asyncio.Event()
        self._dirty: set[Key] = set()
        self._started: dict[Key, float] = {}
        self._timers: dict[Key, asyncio.TimerHandle] = {}
        self._failures: dict[Key, int] = {}

    def __len__(self) -> int:
        return len(self._dirty)

    @property
    def is_idle(self) -> bool:
        return not self._dirty and not self._started

    def longest_run(self) -> float:
        """How long the oldest unfinished piece of work has been running."""
        return time.monotonic() - min(self._started.values(), default=time.monotonic())

    def add(self, key: Key) -> None:
        self._backlogs.note_event(key.namespace, time.monotonic())
        self._add(key)

    def add_after(self, key: Key, seconds: float) -> None:
        """Add it later, unless it is due sooner anyway."""
        loop = asyncio.get_running_loop()
        timer = self._timers.get(key)
        if key in self._dirty or (timer and timer.when() <= loop.time() + seconds):
            return
        if timer:
            timer.cancel()
        self._timers[key] = loop.call_later(seconds, self._add, key)

    async def take(self) -> Key:
        while True:
            pause = self._backlogs.pause_left(time.monotonic())
            namespace = self._next_namespace(is_paused=pause > 0)
            if namespace is not None:
                break
            await self._until_changed(pause if self._ready else 0)
        keys = self._ready.pop(namespace)
        key = keys.popleft()
        if keys:
            self._ready[namespace] = keys
        self._dirty.remove(key)
        self._started[key] = time.monotonic()
        return key

    def done(self, key: Key, *, failed: bool = False) -> None:
        del self._started[key]
        self._backlogs.finished(key.namespace)
        failures = self._failures.pop(key, 0)
        if failed:
            self._failures[key] = failures + 1
            self.add_after(key, backoff(failures, 0.05, MAX_BACKOFF_SECONDS))
        if key in self._dirty:
            self._make_ready(key)

    def _add(self, key: Key) -> None:
        if timer := self._timers.pop(key, None):
            timer.cancel()
        if key not in self._dirty:
            self._dirty.add(key)
            self._backlogs.added(key.namespace)
            if key not in self._started:
                self._make_ready(key)

    def _make_ready(self, key: Key) -> None:
        self._ready.setdefault(key.namespace, deque()).append(key)
        self._changed.set()

    def _next_namespace(self, is_paused: bool) -> str | None:
        for namespace, keys in self._ready.items():
            # One huge object at a time, as a reconcile holds many copies of its object.
            if self._is_huge(keys[0]) and any(map(self._is_huge, self._started)):
                continue
            if not self._backlogs.is_in_bulk(namespace):
                return namespace
            workers = sum(key.namespace == namespace for key in self._started)
            if not is_paused and workers < BULK_WORKERS:
                return namespace
        return None

    async def _until_changed(self, pause: float) -> None:
        """A worker that ends looks again by itself, but nothing announces the end of a pause."""
        self._changed.clear()
        with suppress(TimeoutError):
            async with asyncio.timeout(pause or None):
                await self._changed.wait()


def backoff(failures: int, first: float, cap: float) -> float:
    """Doubles with each failure, with jitter so that those who failed together part."""
    return min(cap, first * 2.0 ** min(failures, 30)) * random.uniform(0.75, 1.0)
