"""Reads commits in the background, with one fetch for all the Services that wait for one."""

import asyncio
import logging
import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Generic, Protocol, TypeVar

from koptan.api.journal import Commit
from koptan.errors import Problem
from koptan.kube.client import API_FAILURES
from koptan.kube.kinds import Key
from koptan.reasons import Reason
from koptan.source.hosts import Hosts
from koptan.source.remote import Remote, Unreachable
from koptan.source.snapshot import Snapshot

log = logging.getLogger(__name__)
T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)
_REMEMBERED_READINGS = 32
_REMEMBERED_BYTES = 1024 * 1024


class Query(Hashable, Protocol[T_co]):
    def read(self, snapshot: Snapshot) -> T_co: ...


class BadCommit(Problem):
    """The commit was fetched and its content is at fault, so another try would end the same."""

    def __init__(self, problem: Problem, commit: Commit) -> None:
        super().__init__(problem.reason, problem.message, problem.field)
        self.commit = commit


@dataclass(frozen=True)
class ReadTarget:
    remote: Remote
    sha: str
    revision: str


@dataclass(eq=False)
class _Reading(Generic[T]):
    target: ReadTarget
    query: Query[T]
    waiting: dict[Key, str] = field(default_factory=dict)  # each Service's token
    result: T | Problem | None = None
    expires: float = float("inf")


@dataclass
class _Fetch(Generic[T]):
    task: asyncio.Task[None]
    unfinished: list[_Reading[T]]


class Reader(Generic[T]):
    def __init__(self, hosts: Hosts, retry_interval: float, done: Callable[[Key], None]) -> None:
        self._hosts = hosts
        self._retry_interval = retry_interval
        self._done = done
        self._held: dict[Key, _Reading[T]] = {}
        self._recent: dict[tuple[ReadTarget, Query[T]], _Reading[T]] = {}
        self._fetches: dict[ReadTarget, _Fetch[T]] = {}
        self._blobs: dict[Remote, dict[str, bytes]] = {}

    def ask(self, key: Key, target: ReadTarget, query: Query[T], token: str) -> T | Problem | None:
        """The result, or None until `done(key)`. It is kept until `forget(key)` or a new token."""
        held = self._held.get(key)
        asked = held and (held.target, held.query, held.waiting[key])
        if held and asked == (target, query, token) and time.monotonic() <= held.expires:
            return held.result
        if held:
            del held.waiting[key]
        reading = self._held[key] = self._join(target, query, key.namespace)
        reading.waiting[key] = token
        if held:
            self._cancel_if_unwanted(held.target)
        return reading.result

    def forget(self, key: Key) -> None:
        if reading := self._held.pop(key, None):
            del reading.waiting[key]
            self._cancel_if_unwanted(reading.target)

    def close(self) -> None:
        for key in list(self._held):
            self.forget(key)

    def _cancel_if_unwanted(self, target: ReadTarget) -> None:
        fetch = self._fetches.get(target)
        if fetch is None or any(reading.waiting for reading in fetch.unfinished):
            return
        fetch.task.cancel()
        del self._fetches[target]
        for reading in fetch.unfinished:
            self._recent.pop((target, reading.query), None)

    def _join(self, target: ReadTarget, query: Query[T], namespace: str) -> _Reading[T]:
        reading = self._recent.pop((target, query), None)
        if not reading or isinstance(reading.result, Problem):
            reading = _Reading(target, query)
            if target not in self._fetches:
                batch: list[_Reading[T]] = []
                task = asyncio.create_task(self._run(target, namespace, batch))
                self._fetches[target] = _Fetch(task, batch)
            self._fetches[target].unfinished.append(reading)
        self._recent[target, query] = reading
        if len(self._recent) > _REMEMBERED_READINGS:
            del self._recent[next(iter(self._recent))]
        return reading

    async def _run(self, target: ReadTarget, namespace: str, batch: list[_Reading[T]]) -> None:
        wait = self._retry_interval
        try:
            await self._read(target, namespace, batch)
            return
        except Problem as problem:
            failure = Problem(problem.reason, problem.message, problem.field)
        except API_FAILURES as error:
            failure, wait = (
                Problem(Reason.DISCOVERY_FAILED, f"could not read the Secret: {error}"),
                1,
            )
        except Exception as error:
            log.exception("could not read %s at %s", target.remote.url, target.sha)
            failure = Problem(Reason.DISCOVERY_FAILED, f"reading the commit failed: {error!r:.200}")
        finally:
            # A cancelled fetch is out already, and a new one may have taken its place.
            fetch = self._fetches.get(target)
            if fetch and fetch.unfinished is batch:
                del self._fetches[target]
        for reading in batch:
            # A little early, so that the controller's own retry finds it expired.
            reading.expires = time.monotonic() + wait * 0.9
            self._finish(reading, failure)

    async def _read(self, target: ReadTarget, namespace: str, batch: list[_Reading[T]]) -> None:
        """Empties `batch`, which may grow meanwhile."""
        async with self._hosts.git(target.remote, namespace) as git:
            blobs = self._blobs.pop(target.remote, {})
            snapshot = await asyncio.to_thread(Snapshot, git, target.sha, target.revision, blobs)
            while batch:
                result: T | Problem
                try:
                    result = await asyncio.to_thread(snapshot.read, batch[0].query.read)
                except Unreachable:
                    raise
                except Problem as problem:
                    result = BadCommit(problem, snapshot.commit)
                self._finish(batch.pop(0), result)
                if _size(blobs) > _REMEMBERED_BYTES:
                    blobs.clear()
        self._blobs[target.remote] = blobs
        while sum(map(_size, self._blobs.values())) > _REMEMBERED_BYTES:
            del self._blobs[next(iter(self._blobs))]

    def _finish(self, reading: _Reading[T], result: T | Problem) -> None:
        reading.result = result
        for key in reading.waiting:
            self._done(key)


def _size(blobs: dict[str, bytes]) -> int:
    return 4096 + sum(map(len, blobs.values()))  # the constant bounds the number of Remotes
