"""Small changes to a Service. Each is one write, which the operator then acts on."""

import asyncio
import random
import secrets
from collections.abc import Callable, Mapping

from koptan.api.base import timestamp
from koptan.client.editing.asking import signature
from koptan.client.editing.conflicts import refuse_new_conflicts
from koptan.client.editing.owners import refuse_if_managed, sync_warnings
from koptan.client.editing.specs import merge_patch, patched
from koptan.client.running.processes import scaled
from koptan.client.state.chain import Chain, read_if_allowed, read_service
from koptan.errors import Problem
from koptan.kube import kinds, names
from koptan.kube.client import ApiError, Client
from koptan.kube.kinds import Key, Obj
from koptan.reasons import Reason
from koptan.release.data import is_single_node

# Hears, before a write, that another tool will undo it.
Warn = Callable[[str], None] | None
CONFLICT_TRIES = 20


def request(annotation: str) -> Obj:
    """Metadata that asks anew, even twice in one second."""
    return {"annotations": {annotation: f"{timestamp()}-{secrets.token_hex(3)}"}}


async def refresh(client: Client, key: Key) -> None:
    await _patch(client, key, {"metadata": request(names.REFRESH)})


async def rebuild(client: Client, key: Key) -> None:
    if Chain(await read_service(client, key)).spec.suspend:
        raise Problem(
            Reason.SUSPENDED, f"{key.name} is suspended and builds nothing; resume it first"
        )
    await _patch(client, key, {"metadata": request(names.REBUILD)})


async def suspend(client: Client, key: Key) -> None:
    await _patch(client, key, {"spec": {"suspend": True}})


async def resume(client: Client, key: Key) -> None:
    await _patch(client, key, {"spec": {"suspend": None}, "metadata": request(names.REFRESH)})


async def scale_processes(
    client: Client, key: Key, replicas: Mapping[str, int], warn: Warn = None
) -> None:
    """Set the replicas of `web` and of workers. A line of the Procfile becomes a worker."""
    status = Chain(await read_service(client, key)).status
    found = status.discovery or status.artifact
    lines = found.commands if found else {}
    await edit_spec(client, key, lambda spec: scaled(spec, replicas, lines, key.name), warn=warn)


async def restart(client: Client, key: Key) -> None:
    """Give what serves new Pods."""
    await ask(client, key, request(names.RESTART)["annotations"])


async def retry(client: Client, key: Key, afresh: bool = False) -> None:
    """Try the newest image and settings again. `afresh` makes missing data anew, empty."""
    serving = Chain(await read_service(client, key)).status.serving
    consent = {names.AFRESH: f"v{serving.release}" if afresh and serving else None}
    await ask(client, key, request(names.RETRY)["annotations"] | consent)


async def autoscale(client: Client, key: Key, autoscaling: Obj, warn: Warn = None) -> None:
    await edit_spec(
        client, key, lambda spec: patched(spec, {"autoscaling": autoscaling}), warn=warn
    )


async def ask(
    client: Client, key: Key, annotations: Obj | None = None, spec: Obj | None = None
) -> None:
    """A request that may make a release, in the name of who asks."""
    service = await read_service(client, key)
    is_edit = any(service["spec"].get(name) != value for name, value in (spec or {}).items())
    signed = await signature(client, service["metadata"]["generation"] + is_edit)
    metadata = {"annotations": (annotations or {}) | signed}
    await _patch(client, key, {"metadata": metadata, "spec": spec or {}})


async def edit_spec(
    client: Client,
    key: Key,
    edit: Callable[[Obj], Obj],
    metadata: Obj | None = None,
    dry_run: bool = False,
    warn: Warn = None,
    via: str = "",
) -> Obj:
    """Replace the spec by `edit(spec)` in one write, on top of whatever others write meanwhile.

    Returns the spec that it replaced.
    """
    tries_left = CONFLICT_TRIES
    while True:
        service = await read_service(client, key)
        old: Obj = service["spec"]
        new = edit(old)
        patch = merge_patch(old, new)
        for name in patch:
            refuse_if_managed(service, name)
        await check_conflicts(client, key.namespace, old, new)
        if warn and tries_left == CONFLICT_TRIES:
            for warning in sync_warnings(service, new):
                warn(warning)
        version = {"resourceVersion": service["metadata"]["resourceVersion"]}
        if patch and not dry_run:
            signed = await signature(client, service["metadata"]["generation"] + 1, via)
            metadata = {"annotations": (metadata or {}).get("annotations", {}) | signed}
        try:
            await client.request(
                "PATCH",
                kinds.SERVICE.path(*key),
                body={"metadata": (metadata or {}) | version, "spec": patch},
                params={"dryRun": "All"} if dry_run else {},
                headers={"Content-Type": "application/merge-patch+json"},
            )
            return old
        except ApiError as error:
            tries_left -= 1
            if error.status != 409 or not tries_left:
                raise
        await asyncio.sleep(random.uniform(0, 0.1))


async def check_conflicts(client: Client, namespace: str, old: Obj, new: Obj) -> None:
    named = [volume["claimName"] for volume in new.get("volumes", []) if "claimName" in volume]
    claims = {name: await read_if_allowed(client, kinds.CLAIM, namespace, name) for name in named}
    refuse_new_conflicts(old, new, [name for name, c in claims.items() if c and is_single_node(c)])


async def _patch(client: Client, key: Key, changes: Obj) -> None:
    try:
        await client.patch(kinds.SERVICE, *key, changes)
    except ApiError as error:
        if error.status == 404:
            await read_service(client, key)
        raise
