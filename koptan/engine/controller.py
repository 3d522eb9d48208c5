"""The reconcile loop that every kind shares."""

import asyncio
import logging
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Generic, TypeVar

from pydantic import ValidationError

from koptan import metrics
from koptan.api.base import Model, Status
from koptan.engine.adoption import koptan_kind_of, seconds_to_wait_for_owner
from koptan.engine.children import Leftover, NameTaken
from koptan.engine.context import Context
from koptan.engine.events import audit
from koptan.engine.queue import WorkQueue
from koptan.engine.store import Change
from koptan.engine.tenancy import check_namespace, without_old_finalizers
from koptan.errors import Problem
from koptan.kube import kinds
from koptan.kube.client import API_FAILURES, ApiError
from koptan.kube.kinds import Key, Kind, Obj, key_of
from koptan.kube.names import SERVICE_LABEL, controller_of

log = logging.getLogger(__name__)
SpecT = TypeVar("SpecT", bound=Model)
StatusT = TypeVar("StatusT", bound=Status)
WORKERS = 8
RECONCILE_SECONDS = 120


class Stalled(Problem):
    """A Problem that only a change to a watched object can mend, so it is not retried."""


@dataclass
class Resource(Generic[SpecT, StatusT]):
    """One object during one reconcile. Change `status`; it is written if it differs."""

    obj: Obj
    spec: SpecT
    status: StatusT
    # Run once the status is stored: the place for Events and metrics, which must not repeat.
    after_save: list[Callable[[], None]] = field(default_factory=list)
    # The build queue wakes those that wait in it. Re-checks would cost the square of its length.
    is_queued: bool = False

    @property
    def key(self) -> Key:
        return key_of(self.obj)

    @property
    def namespace(self) -> str:
        return self.key.namespace

    @property
    def name(self) -> str:
        return self.key.name


class Controller(ABC, Generic[SpecT, StatusT]):
    kind: Kind
    spec_model: type[SpecT]
    status_model: type[StatusT]
    invalid_reason = "InvalidSpec"

    def __init__(self, context: Context) -> None:
        self.context = context
        self.name = self.kind.name.lower()
        self.queue = WorkQueue(context.backlogs, partial(context.store.is_huge, self.kind))
        context.children.wake_later[self.kind.name] = self.queue.add_after
        self._saved: Key | None = None
        metrics.QUEUE_DEPTH.labels(self.name).set_function(self.queue.__len__)
        self.follow(self.kind, lambda change: [] if change.key == self._saved else [change.key])
        self.follow(kinds.NAMESPACE, lambda change: context.store.keys(self.kind, change.key.name))

    @abstractmethod
    async def reconcile(self, resource: Resource[SpecT, StatusT]) -> float | None:
        """Return None when done, or the seconds until another look; or raise a Problem."""

    @abstractmethod
    def report(self, status: StatusT, problem: Problem) -> None:
        """Put a Problem into the status."""

    def forget(self, key: Key) -> None:
        """Drop what is held in memory for an object that is gone or no longer served."""

    def follow(self, kind: Kind, affected: Callable[[Change], Iterable[Key]]) -> None:
        """Reconcile the objects that `affected` names whenever one of `kind` changes."""

        def wake(change: Change) -> None:
            try:
                for key in affected(change):
                    self.queue.add(key)
            except Exception:
                # One odd object must not end the watch that serves all the others.
                log.exception("could not follow %s %s", kind.name, change.key)

        self.context.store.subscribe(kind, wake)

    def follow_children(self, *child_kinds: Kind) -> None:
        def owners(change: Change) -> list[Key]:
            return [
                Key(change.key.namespace, owner["name"])
                for owner in map(controller_of, change.sides)
                if owner and owner["kind"] == self.kind.name
            ]

        for kind in child_kinds:
            self.follow(kind, owners)

    async def run(self) -> None:
        """Work until cancelled. Only the leader runs it, and only once the store is filled."""
        async with asyncio.TaskGroup() as workers:
            for _ in range(WORKERS):
                workers.create_task(self._work())

    async def save(self, resource: Resource[SpecT, StatusT]) -> None:
        """Store the status now, before a step that must not happen without it."""
        resource.obj = await self._write_status(resource.obj, resource.status)
        while resource.after_save:
            resource.after_save.pop(0)()

    def tell_conflict(self, resource: Resource[SpecT, StatusT], problem: Problem) -> None:
        """Post one Event if the problem is a name that is taken, and the status lacks it."""
        known = any(problem.message in c.message for c in resource.status.conditions)
        if isinstance(problem, NameTaken) and not known:
            self.context.events.post(resource.obj, "Conflict", problem.message, warning=True)

    async def _work(self) -> None:
        while True:
            key = await self.queue.take()
            started = time.monotonic()
            result = await self._attempt(key)
            self.queue.done(key, failed=result in ("error", "requeue"))
            metrics.RECONCILES.labels(self.name, result).inc()
            metrics.RECONCILE_ERRORS.labels(self.name).inc(result == "error")
            metrics.RECONCILE_SECONDS.labels(self.name).observe(time.monotonic() - started)
            # A reconcile that writes nothing never waits, and would starve probes and the Lease.
            await asyncio.sleep(0)

    async def _attempt(self, key: Key) -> str:
        try:
            async with asyncio.timeout(RECONCILE_SECONDS):
                delay = await self._process(key)
        except API_FAILURES as error:
            if isinstance(error, ApiError) and error.status in (404, 409):
                return "requeue"  # the store was behind, and its watch is about to catch up
            log.warning("%s %s: %s: %s", self.name, key, type(error).__name__, error)
            return "error"
        except Exception:
            log.exception("%s %s: reconcile failed", self.name, key)
            return "error"
        if delay is None:
            return "success"
        self.queue.add_after(key, delay)
        return "requeue_after"

    async def _process(self, key: Key) -> float | None:
        obj = self.context.store.get(self.kind, *key)
        if obj is not None and (patch := without_old_finalizers(obj)):
            obj = await self.context.client.patch(self.kind, *key, patch)
            audit("update", self.kind.name, key, None, "OldFinalizerRemoved")
        if obj is None or obj["metadata"].get("deletionTimestamp"):
            self.forget(key)
            return None
        has_lost_owner = self._has_lost_owner(obj)
        if wait := seconds_to_wait_for_owner(obj, has_lost_owner):
            return min(wait, 1)  # or the store is behind, and has the owner in a moment
        status = self.status_model.model_validate(obj.get("status", {}))
        status.observed_generation = obj["metadata"]["generation"]
        try:
            check_namespace(self.context, obj)
            resource = Resource(obj, self._parse(obj), status)
        except Problem as problem:
            self.forget(key)
            self.report(status, problem)
            await self._write_status(obj, status)
            return None
        delay = await self._outcome(resource, has_lost_owner)
        await self.save(resource)
        status, recheck = resource.status, self.context.settings.self_heal_interval
        is_unsettled = status.condition("Ready") and not status.is_true("Ready")
        if delay is None and is_unsettled and not resource.is_queued:
            return recheck or None
        return delay

    async def _outcome(
        self, resource: Resource[SpecT, StatusT], has_lost_owner: bool
    ) -> float | None:
        try:
            if has_lost_owner:
                raise Leftover(self.kind, resource.obj)
            return await self.reconcile(resource)
        except Leftover as leftover:
            await self._remove(leftover, resource)
            return 0.2
        except Problem as problem:
            self.tell_conflict(resource, problem)
            self.report(resource.status, problem)
            return None if isinstance(problem, Stalled) else self.context.settings.retry_interval

    def _has_lost_owner(self, obj: Obj) -> bool:
        """By the store, which can be behind; `_remove` asks the server."""
        owner = controller_of(obj) or {}
        kind = koptan_kind_of(owner)
        if kind is None:
            return False
        stored = self.context.store.get(kind, key_of(obj).namespace, owner["name"])
        return stored is None or stored["metadata"]["uid"] != owner["uid"]

    async def _remove(self, leftover: Leftover, resource: Resource[SpecT, StatusT]) -> None:
        # Ask the server: if our copy of the owner is the stale one, the child is no leftover.
        controller = controller_of(leftover.obj) or {}
        kind = koptan_kind_of(controller)
        assert kind
        owner = await self.context.client.get(kind, resource.namespace, controller["name"])
        if owner is not None and owner["metadata"]["uid"] == controller["uid"]:
            return
        if kind == kinds.SERVICE:
            # First, as nothing else would tell of them once the leftover is gone.
            await self._remove_dockerfiles(resource.namespace, controller)
        await self.context.children.delete(leftover.kind, leftover.obj, None, "OwnerGone")

    async def _remove_dockerfiles(self, namespace: str, gone_service: Obj) -> None:
        labels = f"{SERVICE_LABEL}={gone_service['name']}"
        for config_map in await self.context.client.list_all(
            kinds.CONFIGMAP, namespace, labels=labels, metadata_only=True
        ):
            if (controller_of(config_map) or {}).get("uid") == gone_service["uid"]:
                await self.context.children.delete(kinds.CONFIGMAP, config_map, None, "OwnerGone")

    def _parse(self, obj: Obj) -> SpecT:
        try:
            return self.spec_model.model_validate(obj.get("spec", {}))
        except ValidationError as error:
            faults = [f"spec.{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()]
            raise Problem(self.invalid_reason, "; ".join(faults)) from None

    async def _write_status(self, obj: Obj, status: StatusT) -> Obj:
        wire = status.sparse()
        if wire == obj.get("status"):
            return obj
        key = key_of(obj)
        # With all its metadata: a label left out would lose its manager, and never be removed.
        written = await self.context.client.replace(self.kind, {**obj, "status": wire}, "status")
        audit("update", self.kind.name, key, None, "StatusChanged")
        # Our own write needs no further reconcile.
        self._saved = key
        try:
            self.context.store.put(self.kind, written)
        finally:
            self._saved = None
        return written
