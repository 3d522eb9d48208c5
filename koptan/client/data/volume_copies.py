"""The copies that volumes have in the cluster."""

from typing import NamedTuple

from koptan.client.data import readers
from koptan.client.data.stores import OutsideStore
from koptan.data.outside import containers, in_cluster, recovery
from koptan.data.outside.recovery import StoreSnapshot
from koptan.data.scripts import script
from koptan.errors import Problem
from koptan.kube import kinds, names
from koptan.kube.client import Client
from koptan.kube.kinds import Obj, key_of
from koptan.reasons import Reason


class Copied(NamedTuple):
    claim: Obj
    snapshots: list[StoreSnapshot]


async def of_app(client: Client, store: OutsideStore, app: str) -> list[Copied]:
    """Of a Service, even a deleted one, or of a Project; with no name, of the namespace."""
    namespace, found = store.key.namespace, []
    mounted = [
        claim
        for service in await client.list_all(kinds.SERVICE, namespace)
        if app in (key_of(service).name, names.labels_of(service).get(names.PROJECT_LABEL))
        for claim in recovery.claims_of(service)
    ]
    for copies in await client.list_all(kinds.CLAIM, namespace):
        claim = in_cluster.original_of(copies)
        if claim is None or "deletionTimestamp" in copies["metadata"]:
            continue
        name = key_of(claim).name
        if app in ("", names.labels_of(claim).get(names.SERVICE_LABEL)) or name in mounted:
            claims = store.restic.claims(name)
            pod = containers.reader_pod(
                store.obj, store.restic, claims, in_cluster.access_to(copies)
            )
            async with readers.reader(client, pod) as reader:
                listing = await reader.output(
                    script("restic.sh", "list_if_made"), "could not list the copies"
                )
            found.append(Copied(claim, recovery.snapshots(listing)))
    if not found:
        raise Problem(
            Reason.NOT_FOUND,
            f"no volume of {app or f'namespace {namespace}'} has a copy in the cluster;"
            " `koptan db backup NAME --list` shows a Database's",
        )
    return found
