"""Saves the counts of each web Pod that a release replaces, in the seconds before it ends."""

import asyncio
import logging
import time

from koptan.api.run import WEB
from koptan.controllers.cd.revisions import CD
from koptan.engine.context import Context
from koptan.errors import Problem
from koptan.kube import kinds
from koptan.kube.client import API_FAILURES
from koptan.kube.kinds import Key, Obj, key_of
from koptan.proxy import reports
from koptan.proxy.counters import KEPT_MINUTES
from koptan.reasons import Reason
from koptan.release.judging.kept import KeptCounts
from koptan.release.observed import ObservedCD

log = logging.getLogger(__name__)
# Routes take a moment to stop sending it requests.
_DRAIN_SECONDS = 1


class LastCounts:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._tasks: dict[Key, dict[str, asyncio.Task[None]]] = {}  # by CD, and then by Pod
        self._writing = asyncio.Lock()

    def save(self, cd: CD, observed: ObservedCD) -> None:
        """Starts that for each Pod that has begun to leave. Scaling alone writes nothing."""
        status = cd.status
        proxies = {held.release: held.environment.proxy for held in status.held}
        any_proxy = next(filter(None, proxies.values()), None)
        present = {pod.name for pod in observed.pods}
        tasks = self._tasks.pop(cd.key, {})
        tasks = {name: task for name, task in tasks.items() if name in present or not task.done()}
        is_changing = status.candidate is not None and status.candidate.stage == "RollingOut"
        for pod in observed.pods:
            # A rollback holds no release before it. The port is the same, unless the app took it.
            proxy = proxies.get(pod.release, any_proxy)
            is_replaced = is_changing or not status.serving or pod.release != status.serving.release
            is_going = (
                pod.process == WEB and pod.is_leaving and pod.has_address and not pod.has_ended
            )
            if proxy and is_going and (is_replaced or pod.is_witness) and pod.name not in tasks:
                work = self._save(cd.obj, pod.name, pod.release, proxy.stats_port)
                tasks[pod.name] = asyncio.create_task(work)
        if tasks:
            self._tasks[cd.key] = tasks

    def forget(self, key: Key) -> None:
        for task in self._tasks.pop(key, {}).values():
            task.cancel()

    def close(self) -> None:
        for key in list(self._tasks):
            self.forget(key)

    async def _save(self, cd: Obj, pod: str, release: int, port: int) -> None:
        client, key = self._context.client, key_of(cd)
        await asyncio.sleep(_DRAIN_SECONDS)
        try:
            report = await reports.read(client, Key(key.namespace, pod), port, KEPT_MINUTES)
            if not report.minutes:
                return
            async with self._writing:
                kept = (await KeptCounts.read(client, key)).adding(
                    pod, release, report.minutes, time.time()
                )
                await self._context.children.apply(
                    kinds.CONFIGMAP, kept.config_map(key), cd, Reason.DEPLOYMENT_FAILED
                )
        except (Problem, *API_FAILURES) as error:
            log.info("cd %s: the counts of Pod %s are lost: %s", key, pod, error)
