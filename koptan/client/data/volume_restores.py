"""Fills a volume's claim from one of its copies."""

import secrets
from collections.abc import Callable, Sequence

from koptan.client.data import restores, stores
from koptan.client.data.stores import OutsideStore
from koptan.data.outside import recovery
from koptan.data.outside.containers import VolumeAccess
from koptan.data.outside.recovery import StoreSnapshot
from koptan.data.scripts import script
from koptan.errors import Problem
from koptan.kube import kinds, names
from koptan.kube.client import Client
from koptan.kube.kinds import Key, Obj, key_of
from koptan.reasons import Reason

_NUDGE = f"{names.PREFIX}restoring"


async def has_files(client: Client, key: Key) -> bool:
    claim = await client.get(kinds.CLAIM, *key)
    return claim is not None and names.UNFINISHED not in names.annotations_of(claim)


async def bring_back(
    client: Client,
    store: OutsideStore,
    claim: Obj,
    copy: StoreSnapshot,
    replace: bool,
    show: Callable[[str], None],
) -> None:
    key = Key(store.key.namespace, key_of(claim).name)
    live = await client.get(kinds.CLAIM, *key)
    if live and "deletionTimestamp" in live["metadata"]:
        await refuse_if_mounted(client, key.namespace, [claim])
        raise Problem(
            Reason.IN_USE, f'claim "{key.name}" is being deleted; try again once it is gone'
        )
    if not replace and await has_files(client, key):
        show(f"{copy.task} stays as it is; --replace restores it")
        return
    # A Pod that waits for a deleted claim would start on it while it is still empty.
    await refuse_if_mounted(client, key.namespace, [claim])
    if live is None:
        await client.create(
            kinds.CLAIM, recovery.for_creation(claim, key.namespace, unfinished=True)
        )
    async with stores.reader(client, store, key.name, VolumeAccess.of_tags(copy.tags)) as writer:
        # Again, as one may have started while this Pod did.
        await refuse_if_mounted(client, key.namespace, [claim])
        await _mark(client, key, recovery.COMMAND)
        command = script("restic.sh", "restore_volume", copy.id)
        await writer.output(command, f"could not restore {copy.task}")
    await _mark(client, key, None)
    show(recovery.restored(copy.task, copy.time))


async def _mark(client: Client, claim: Key, command: str | None) -> None:
    """The operator watches no claims, so each app that mounts this one is told."""
    await restores.mark_unfinished(client, kinds.CLAIM, claim, command)
    nudge = {"metadata": {"annotations": {_NUDGE: command and secrets.token_hex(4)}}}
    for service in await client.list_all(kinds.SERVICE, claim.namespace):
        cd = Key(claim.namespace, names.cd_name(key_of(service).name))
        if claim.name in recovery.claims_of(service) and await client.get(kinds.CD, *cd):
            await client.patch(kinds.CD, *cd, nudge)


async def refuse_if_mounted(client: Client, namespace: str, objects: Sequence[Obj]) -> None:
    """Files that change under a running app would be neither the old ones nor the new."""
    claims = {key_of(obj).name for obj in objects if obj["kind"] == kinds.CLAIM.name}
    for pod in await client.list_all(kinds.POD, namespace, labels=names.SERVICE_LABEL):
        sources = [one.get("persistentVolumeClaim", {}) for one in pod["spec"].get("volumes", [])]
        mounted = claims & {source.get("claimName") for source in sources}
        if mounted and pod["status"]["phase"] not in ("Succeeded", "Failed"):
            app = names.labels_of(pod)[names.SERVICE_LABEL]
            raise Problem(
                Reason.IN_USE,
                f"Pod {key_of(pod).name} uses the volume {min(mounted)}, so it was not restored;"
                f" first stop the app and its workers, as with `koptan scale {app} 0`",
            )
