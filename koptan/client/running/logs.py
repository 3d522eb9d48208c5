"""The logs of a build, step after step, and of an app, across its Pods and restarts."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, replace

from koptan.api.run import WEB
from koptan.client.failures import is_passing
from koptan.client.running.pods import app_container, app_pods, build_pods, pods_of_job
from koptan.client.state.chain import Chain
from koptan.client.text import printable, short
from koptan.errors import Problem
from koptan.kube import kinds, names
from koptan.kube.client import API_FAILURES, REQUEST_SECONDS, ApiError, Client
from koptan.kube.kinds import Key, Obj, key_of
from koptan.kube.pod_log import timed_lines
from koptan.kube.pods import Pod
from koptan.reasons import Reason
from koptan.release.app import CONTAINER, process_of

LOOK_AGAIN_SECONDS = 1.0
# A quiet log is opened again, which also finds a link that died without a word.
SILENCE_SECONDS = 300
MAX_PODS = 20


@dataclass(frozen=True)
class LogLine:
    # The build's step, or the app's Pod.
    source: str
    time: str
    text: str
    # The source in short: Pods of one app differ only in the end of their names.
    label: str
    pod: str = ""


@dataclass(frozen=True)
class Window:
    follow: bool = False
    # Lines from the end of each container's log. None is all of them.
    tail: int | None = None
    since_seconds: int | None = None
    # The run before the last restart.
    previous: bool = False


async def find_build_pod(client: Client, chain: Chain, revision: str = "") -> Key:
    """The newest build's Pod, or that of a commit."""
    pods = await build_pods(client, chain.key)
    if revision:
        label = names.REVISION_LABEL
        pods = [p for p in pods if names.labels_of(p).get(label, "").startswith(short(revision))]
    elif chain.build.build_pod:
        pods = [pod for pod in pods if pod["metadata"]["name"] == chain.build.build_pod]
    elif chain.build.images and chain.build.images[0].made_from:
        image = chain.build.images[0]
        raise Problem(
            Reason.NO_LOG,
            f"the build of {short(image.revision)} needed no Pod, so it has no log:"
            f" it reused the layers of {image.made_from}",
        )
    if pods:
        return key_of(pods[-1])
    if not chain.status.builds and not chain.build.build_pod:
        raise Problem(Reason.NO_LOG, f"{chain.key.name} has had no build yet")
    which = f"a build of {revision}" if revision else "the last build"
    raise Problem(Reason.NO_LOG, f"no Pod of {which} is left, and no log of it was kept")


async def build_log(client: Client, pod_key: Key, window: Window) -> AsyncGenerator[LogLine, None]:
    """Each step's lines in order. It ends with the build, or at the first step that never ran."""
    pod = await client.get(kinds.POD, *pod_key)
    spec = pod["spec"] if pod else {}
    containers = [*spec.get("initContainers", []), *spec.get("containers", [])]
    # A sidecar ends only with its Pod, and would hold up the lines of every later step.
    for step in (c["name"] for c in containers if c.get("restartPolicy") != "Always"):
        while (
            pod and window.follow and not _has_started(pod, step) and not Pod.parse(pod).has_ended
        ):
            await asyncio.sleep(LOOK_AGAIN_SECONDS)
            pod = await client.get(kinds.POD, *pod_key)
        if not pod or not _has_started(pod, step):
            return
        async with aclosing(_step_log(client, pod_key, step, window)) as lines:
            async for line in lines:
                yield line
        pod = await client.get(kinds.POD, *pod_key)


async def job_log(client: Client, job: Key) -> AsyncGenerator[LogLine, None]:
    """All that a Job's Pod writes. It waits for that Pod, unless the Job has ended or is gone."""
    while not (pods := await pods_of_job(client, job)):
        status = (await client.get(kinds.JOB, *job) or {}).get("status")
        if status is None or status.get("conditions"):
            return
        await asyncio.sleep(LOOK_AGAIN_SECONDS)
    async with aclosing(build_log(client, key_of(pods[-1]), Window(follow=True))) as lines:
        async for line in lines:
            yield replace(line, label=process_of(pods[-1]))


async def app_log(
    client: Client, key: Key, window: Window, process: str = ""
) -> AsyncGenerator[LogLine, None]:
    """What the Pods have written, merged by time; then, if it follows, all that they write.

    With no `process`, those of the web process and of the workers.
    """
    pods = (await app_pods(client, key, process))[-MAX_PODS:]
    started = [pod for pod in pods if _has_log(pod, window.previous)]
    if not started and not window.follow:
        missing = "has restarted" if window.previous else "has started"
        which = f"{process} Pod" if process else "Pod"
        raise Problem(Reason.NO_LOG, f"no {which} of {key.name} {missing}, so there is no such log")

    async def past(pod: Obj) -> list[LogLine]:
        once = replace(window, follow=False)
        return [line async for line in read_app(client, pod, once)]

    written = [line for lines in await asyncio.gather(*map(past, started)) for line in lines]
    written.sort(key=lambda line: line.time)
    for line in written:
        yield line
    if window.follow:
        follower = _AppFollower(client, key, window, written, process)
        async with aclosing(follower.lines()) as lines:
            async for line in lines:
                yield line


class _AppFollower:
    """Reads each Pod in a task of its own, and picks up Pods that a rollout starts."""

    def __init__(
        self, client: Client, key: Key, window: Window, written: list[LogLine], process: str
    ) -> None:
        self._process = process
        self._client = client
        self._key = key
        self._window = window
        self._last_time = {line.source: line.time for line in written}
        self._readers: dict[str, asyncio.Task[None]] = {}
        self._queue: asyncio.Queue[LogLine | Exception] = asyncio.Queue(maxsize=1000)

    async def lines(self) -> AsyncGenerator[LogLine, None]:
        finder = asyncio.create_task(self._find_pods())
        try:
            while isinstance(item := await self._queue.get(), LogLine):
                yield item
            raise item
        finally:
            tasks = [finder, *self._readers.values()]
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _find_pods(self) -> None:
        # The state in which each Pod was last read, so that a dead container is read only once.
        read: dict[str, object] = {}
        while True:
            try:
                pods = (await app_pods(self._client, self._key, self._process))[-MAX_PODS:]
            except API_FAILURES as error:
                await self._fail_unless_passing(error)
                pods = []
            self._readers = {n: task for n, task in self._readers.items() if not task.done()}
            for pod in pods:
                name, status = pod["metadata"]["name"], app_container(pod)
                is_news = status.is_running or read.get(name) != status
                if name not in self._readers and _has_log(pod, False) and is_news:
                    read[name] = status
                    self._readers[name] = asyncio.create_task(self._read_pod(pod))
            await asyncio.sleep(2 * LOOK_AGAIN_SECONDS)

    async def _read_pod(self, pod: Obj) -> None:
        after = self._last_time.get(key_of(pod).name, "")
        try:
            async for line in read_app(self._client, pod, self._window, after):
                self._last_time[line.source] = line.time
                await self._queue.put(line)
        except API_FAILURES as error:
            await self._fail_unless_passing(error)

    async def _fail_unless_passing(self, error: Exception) -> None:
        if not is_passing(error):
            await self._queue.put(error)


async def read_app(
    client: Client, pod: Obj, window: Window, after: str = ""
) -> AsyncGenerator[LogLine, None]:
    process = process_of(pod)
    async with aclosing(_read(client, key_of(pod), CONTAINER, window, after)) as lines:
        async for line in lines:
            yield line if process == WEB else replace(line, label=f"{process}.{line.label}")


async def _step_log(
    client: Client, pod: Key, step: str, window: Window
) -> AsyncGenerator[LogLine, None]:
    """One step's lines. A stream that ends before the step does is opened again."""
    after, has_ended = "", False
    while True:
        try:
            async with aclosing(_read(client, pod, step, window, after)) as lines:
                async for line in lines:
                    after = line.time
                    yield line
            if has_ended or not window.follow:
                return
        except API_FAILURES as error:
            if has_ended or not window.follow or not is_passing(error):
                raise
        now = await client.get(kinds.POD, *pod)
        has_ended = not now or not Pod.parse(now).container(step).is_running
        if not has_ended:
            await asyncio.sleep(LOOK_AGAIN_SECONDS)


async def _read(
    client: Client, pod: Key, container: str, window: Window, after: str = ""
) -> AsyncGenerator[LogLine, None]:
    """One request's lines. `after` is the time of the last line that was read before."""
    is_app = container == CONTAINER
    source, label = (pod.name, pod.name.rpartition("-")[2]) if is_app else (container, container)
    params = {"container": container}
    params |= {flag: "true" for flag in ("follow", "previous") if getattr(window, flag)}
    limits: Obj = {"tailLines": window.tail, "sinceSeconds": window.since_seconds}
    start = {"sinceTime": after} if after else limits
    params |= {name: str(value) for name, value in start.items() if value is not None}
    silence = SILENCE_SECONDS if window.follow else REQUEST_SECONDS
    try:
        async with aclosing(timed_lines(client, pod, params, silence)) as lines:
            async for time, text in lines:
                # The server rounds sinceTime down to a second. Its times have a fixed width.
                if time > after:
                    for part in printable(text).split("\n"):
                        yield LogLine(source, printable(time), part, label, pod.name)
    except ApiError as error:
        # The Pod went away, or its container is between two runs.
        if error.status not in (400, 404):
            raise


def _has_started(pod: Obj, container: str) -> bool:
    return Pod.parse(pod).container(container).has_started


def _has_log(pod: Obj, previous: bool) -> bool:
    app = app_container(pod)
    return app.earlier_exit is not None or (not previous and app.has_started)
