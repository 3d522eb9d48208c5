"""Whether a namespace's data would survive the loss of the cluster."""

from collections.abc import AsyncIterator, Awaitable

from koptan.api.backup_store import IN_CLUSTER
from koptan.client.data import copy_ages, stores
from koptan.install.doctor.findings import DoctorFinding, failure, ok, warning
from koptan.kube.client import Client
from koptan.kube.kinds import Obj


async def check(
    client: Client, namespace: str, services: Awaitable[list[Obj]]
) -> AsyncIterator[DoctorFinding]:
    store = await stores.find(client, namespace)
    for one in filter(None, (store, await stores.find(client, namespace, IN_CLUSTER))):
        if any(condition.status == "False" for condition in one.status.conditions):
            again = f"koptan backup now -n {namespace}" + " --in-cluster" * one.spec.in_cluster
            yield failure(one.status.message, f"mend that, and run: {again}")
    for copies in await copy_ages.of_apps(client, namespace, await services):
        described = f"{namespace}: {copies.described}"
        if copies.has_failed:
            yield failure(described, f"koptan db list -n {namespace} may say why")
        elif copies.is_outside:
            yield ok(described)
        else:
            cure = "koptan backup now" if store else copy_ages.SETUP
            yield warning(described, f"{cure} -n {namespace}")
