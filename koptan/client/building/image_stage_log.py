"""A build's log, and after it those of the Pods that check and sign its image."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing

from koptan.client.failures import unless_forbidden
from koptan.client.running.logs import LOOK_AGAIN_SECONDS, LogLine, Window, build_log
from koptan.kube import kinds, names
from koptan.kube.client import Client
from koptan.kube.kinds import Key, Obj, key_of


async def whole_build_log(
    client: Client, key: Key, window: Window
) -> AsyncGenerator[LogLine, None]:
    """A Pod that signs with the admin's key is in another namespace, and is left out."""
    async with aclosing(build_log(client, key, window)) as lines:
        async for line in lines:
            yield line
    pod = await client.get(kinds.POD, *key)
    if pod is None or names.UNCHECKED not in names.annotations_of(pod):
        return
    shown: set[Key] = set()
    while True:
        # Asked first, so that no Pod can come between the list and the end.
        may_go_on = window.follow and await _is_running(client, pod)
        for part in await _parts(client, pod):
            if part not in shown:
                shown.add(part)
                async with aclosing(build_log(client, part, window)) as lines:
                    async for line in lines:
                        yield line
        if not may_go_on:
            return
        await asyncio.sleep(LOOK_AGAIN_SECONDS)


async def _parts(client: Client, build_pod: Obj) -> list[Key]:
    """In the order in which they ran."""
    namespace, name = key_of(build_pod)
    service = names.labels_of(build_pod)[names.SERVICE_LABEL]
    labels = f"{names.SERVICE_LABEL}={service},{names.STAGE_LABEL}=image"
    pods = await client.list_all(kinds.POD, namespace, labels=labels)
    own = [pod for pod in pods if names.annotations_of(pod).get(names.OF_BUILD_POD) == name]
    own.sort(key=lambda pod: (pod["metadata"]["creationTimestamp"], pod["metadata"]["name"]))
    return [key_of(pod) for pod in own]


async def _is_running(client: Client, build_pod: Obj) -> bool:
    namespace, name = key_of(build_pod)
    ci_name = names.labels_of(build_pod)[names.CI_LABEL]
    ci = await unless_forbidden(client.get(kinds.CI, namespace, ci_name))
    status = (ci or {}).get("status", {})
    return bool(status.get("buildPod") == name and status.get("phase") == "Building")
