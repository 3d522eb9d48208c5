"""The controllers that own only a part of an object's status, and how they write it."""

import asyncio
import logging
from abc import ABC, abstractmethod
from collections.abc import Callable

from koptan import metrics
from koptan.engine.adoption import koptan_kind_of
from koptan.engine.context import Context
from koptan.engine.controller import StatusT
from koptan.engine.events import audit
from koptan.engine.queue import WorkQueue
from koptan.kube.client import API_FAILURES, ApiError
from koptan.kube.kinds import Key, Obj, key_of

log = logging.getLogger(__name__)
WORKERS = 8
WRITE_ATTEMPTS = 5
TURN_SECONDS = 200


class StatusPartController(ABC):
    """Each such controller has workers of its own, so that no rollout waits for a forge."""

    name: str

    def __init__(self, context: Context) -> None:
        self.context = context
        self.queue = WorkQueue(context.backlogs)
        metrics.QUEUE_DEPTH.labels(self.name).set_function(self.queue.__len__)

    @abstractmethod
    async def reconcile(self, key: Key) -> None: ...

    async def run(self) -> None:
        async with asyncio.TaskGroup() as workers:
            for _ in range(WORKERS):
                workers.create_task(self._work())

    async def _work(self) -> None:
        while True:
            key, failed = await self.queue.take(), True
            try:
                # A longer turn would fail the operator's liveness probe.
                async with asyncio.timeout(TURN_SECONDS):
                    await self.reconcile(key)
                failed = False
            except API_FAILURES as error:
                log.warning("%s %s: %s: %s", self.name, key, type(error).__name__, error)
            except Exception:
                log.exception("%s %s: reconcile failed", self.name, key)
            self.queue.done(key, failed=failed)
            await asyncio.sleep(0)


async def change_status(
    context: Context, obj: Obj, model: type[StatusT], why: str, change: Callable[[StatusT], None]
) -> StatusT | None:
    """Apply `change` to whatever the status is by now. If that wrote, returns what it was."""
    kind, key = koptan_kind_of(obj), key_of(obj)
    assert kind
    current = context.store.get(kind, *key)
    for attempts_left in reversed(range(WRITE_ATTEMPTS)):
        if current is None or current["metadata"]["uid"] != obj["metadata"]["uid"]:
            break
        status = model.model_validate(current.get("status", {}))
        change(status)
        if status.sparse() == current.get("status", {}):
            break
        body = {**current, "status": status.sparse()}
        try:
            written = await context.client.replace(kind, body, "status")
        except ApiError as error:
            if error.status not in (404, 409) or not attempts_left:
                raise
            current = await context.client.get(kind, *key)
            continue
        audit("update", kind.name, key, None, why)
        context.store.put(kind, written)
        return model.model_validate(current.get("status", {}))
    return None
