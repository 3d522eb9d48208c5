"""Keeps the store equal to the cluster, for one kind in one namespace or in all."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field
from typing import Any

from koptan.engine.queue import backoff
from koptan.engine.store import Store, version_of
from koptan.kube.client import API_FAILURES, ApiError, Client
from koptan.kube.kinds import Key, Kind, Obj, key_of

log = logging.getLogger(__name__)
# How long a watch may deliver nothing of what a sweep has seen, before it counts as dead.
PATIENCE_SECONDS = 5
_LOOK_SECONDS = 0.1


class VersionsWentBack(Exception):
    """The cluster is at an earlier state than the store: etcd was restored from a snapshot."""


@dataclass(eq=False)
class Feed:
    client: Client
    store: Store
    kind: Kind
    namespace: str = ""
    labels: str = ""
    list_turns: asyncio.Semaphore = field(default_factory=asyncio.Semaphore)
    newest: int = 0  # the highest version that a list or a watch has shown
    _is_first_load: bool = True

    def accept(self, event: str | None, obj: Obj) -> None:
        self.newest = max(self.newest, version_of(obj))
        if event == "DELETED":
            self.store.drop(self.kind, key_of(obj), version_of(obj))
        elif event != "BOOKMARK":
            self.store.put(self.kind, obj)

    async def load(self) -> str:
        """Store every object, drop those that are gone, and return the version to watch from."""
        present: set[Key] = set()
        # Only the first: the cache may lag behind what we have seen, which would read as a restore.
        from_cache, self._is_first_load = self._is_first_load, False
        async with self.list_turns:
            async for page, version in self._pages(from_cache=from_cache):  # noqa: B007
                for obj in page:
                    present.add(key_of(obj))
                    self.accept(None, obj)
        self._drop_others(present, int(version))
        return str(version)

    async def sweep(self) -> dict[Key, int]:
        """Drop objects that are gone, and return the versions that the store has yet to see."""
        versions: dict[Key, int] = {}
        async with self.list_turns:
            async for page, version in self._pages(metadata_only=True):  # noqa: B007
                versions.update((key_of(obj), version_of(obj)) for obj in page)
        self._drop_others(set(versions), int(version))
        return self._unseen(versions)

    async def delivers(self, unseen: dict[Key, int]) -> bool:
        """Waits until the store has these versions. False if the watch stops bringing them."""
        # Counted, not timed: a process that was starved of CPU must not blame its watch.
        idle_looks = 0
        while unseen and idle_looks * _LOOK_SECONDS <= PATIENCE_SECONDS:
            await asyncio.sleep(_LOOK_SECONDS)
            still_unseen = self._unseen(unseen)
            idle_looks = 0 if len(still_unseen) < len(unseen) else idle_looks + 1
            unseen = still_unseen
        return not unseen

    def _unseen(self, versions: dict[Key, int]) -> dict[Key, int]:
        return {k: v for k, v in versions.items() if not self.store.has_seen(self.kind, k, v)}

    async def follow(self, seconds: int, loaded: Callable[[], None]) -> None:
        """List, then watch until cancelled. A watch is renewed every `seconds`, or found dead."""
        version, failures = "", 0
        while True:
            try:
                if not version:
                    version = await self.load()
                    loaded()
                elif failures:
                    # A watch from a version that the server has yet to reach would be silent.
                    await self.sweep()
                async for event, obj in self.client.watch(
                    self.kind, self.namespace, version=version, labels=self.labels, seconds=seconds
                ):
                    self.accept(event, obj)
                    version = obj["metadata"]["resourceVersion"]
                failures = 0
            except API_FAILURES as error:
                if isinstance(error, ApiError) and error.status in (410, 504):
                    version = ""  # too old, or newer than the server's
                else:
                    log.warning("watch of %s failed: %r", self.kind.plural, error)
                failures += 1
            await asyncio.sleep(backoff(failures, 0.05, 5))

    async def _pages(self, **options: Any) -> AsyncIterator[tuple[list[Obj], str]]:
        newest_before = self.newest
        async for page, version in self.client.pages(
            self.kind, self.namespace, labels=self.labels, **options
        ):
            listed_at = int(version)
            if listed_at < newest_before or any(self._lost_a_change(o, listed_at) for o in page):
                raise VersionsWentBack(self.kind.plural)
            self.newest = max(self.newest, listed_at)
            yield page, version

    def _lost_a_change(self, obj: Obj, listed_at: int) -> bool:
        """The list lacks a change that came before it. Later writes can't hide that."""
        return version_of(obj) < self.store.last_seen(self.kind, key_of(obj)) <= listed_at

    def _drop_others(self, present: set[Key], version: int) -> None:
        for key in set(self.store.keys(self.kind, self.namespace)) - present:
            self.store.drop(self.kind, key, version)
