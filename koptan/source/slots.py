"""Decides which git processes run. They share the operator's memory, and namespaces take turns."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Callable, Hashable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from weakref import WeakValueDictionary

from koptan.source.url import RepoUrl

# BUSY counts the processes that are not slow yet. PER_HOST holds for each namespace apart.
BUSY, PER_HOST, TOTAL = 2, 3, 8
# After this long a process is taken to be waiting for its host, and makes way for another.
SLOW_SECONDS = 2.0


@dataclass(eq=False)
class Slot:
    namespace: str
    # Set by the slot's holder, and called if another namespace needs the slot.
    stop: Callable[[], None] | None = None
    is_slow: bool = False
    is_stopping: bool = False
    granted: asyncio.Event = field(default_factory=asyncio.Event)


class Slots:
    def __init__(self) -> None:
        self._waiting: list[Slot] = []
        self._running: list[Slot] = []
        self._limits: WeakValueDictionary[Hashable, asyncio.Semaphore] = WeakValueDictionary()

    @asynccontextmanager
    async def take(self, url: RepoUrl, namespace: str) -> AsyncIterator[Slot]:
        repository = self._limits.setdefault((namespace, url), asyncio.Semaphore(1))
        host = self._limits.setdefault((namespace, url.authority), asyncio.Semaphore(PER_HOST))
        async with repository, host:
            slot, timer = Slot(namespace), None
            self._waiting.append(slot)
            try:
                self._grant()
                await slot.granted.wait()
                timer = asyncio.get_running_loop().call_later(SLOW_SECONDS, self._mark_slow, slot)
                yield slot
            finally:
                if timer:
                    timer.cancel()
                (self._running if slot.granted.is_set() else self._waiting).remove(slot)
                self._grant()

    def _mark_slow(self, slot: Slot) -> None:
        slot.is_slow = True
        self._grant()

    def _grant(self) -> None:
        while self._waiting:
            held = Counter(slot.namespace for slot in self._running)
            first = min(self._waiting, key=lambda slot: held[slot.namespace])
            if len(self._running) >= TOTAL:
                self._make_room(held, first.namespace)
                return
            busy = [slot.namespace for slot in self._running if not slot.is_slow]
            # A namespace that has every busy slot must not make another wait for one.
            is_shut_out = len(set(busy)) == 1 and not held[first.namespace]
            if len(busy) >= BUSY and not is_shut_out:
                return
            self._waiting.remove(first)
            self._running.append(first)
            first.granted.set()

    def _make_room(self, held: Counter[str], waiting: str) -> None:
        """Stop the newest slow process of the namespace that holds far more than its share."""
        if any(slot.is_stopping for slot in self._running):
            return
        slow = [slot for slot in reversed(self._running) if slot.is_slow and slot.stop]
        chosen = max(slow, key=lambda slot: held[slot.namespace], default=None)
        if chosen and chosen.stop and held[chosen.namespace] > held[waiting] + 1:
            chosen.is_stopping = True
            chosen.stop()
