"""What the commands of `koptan backup` work on: an app, its data and a store."""

from pathlib import Path

import click

from koptan.api.backup_store import IN_CLUSTER, BackupStoreStatus
from koptan.cli.options import Cluster, names_of
from koptan.client.data import (
    copy_ages,
    stores,
)
from koptan.client.data.databases import Database
from koptan.client.state.chain import read_service
from koptan.errors import Problem
from koptan.kube import kinds, names
from koptan.kube.client import Client
from koptan.kube.kinds import Key
from koptan.reasons import Reason

app_argument = click.argument("name", required=False, shell_complete=names_of(kinds.SERVICE))
FILE = click.Path(dir_okay=False, path_type=Path)
in_cluster_option = click.option(
    "--in-cluster", is_flag=True, help="The volumes' copies in the cluster, as with no store."
)


async def chosen_store(client: Client, namespace: str, in_cluster: bool) -> stores.OutsideStore:
    """The one outside the cluster, if there is one."""
    outside = None if in_cluster else await stores.find(client, namespace)
    store = outside or await stores.find(client, namespace, IN_CLUSTER)
    if in_cluster and store is None:
        raise Problem(
            Reason.NOT_FOUND, f"no volume of namespace {namespace} has a copy in the cluster yet"
        )
    return store or await stores.read(client, namespace)


def target(cluster: Cluster, name: str | None) -> Key:
    """With no name, the whole namespace."""
    return cluster.key(name) if name else Key(cluster.namespace, "")


async def data_of(client: Client, key: Key) -> list[copy_ages.CopyAge]:
    if key.name:
        of_project = f"{names.PROJECT_LABEL}={key.name}"
        apps = await client.list_all(kinds.SERVICE, key.namespace, labels=of_project)
        return await copy_ages.of_apps(
            client, key.namespace, apps or [await read_service(client, key)]
        )
    services = await client.list_all(kinds.SERVICE, key.namespace)
    found = await copy_ages.of_apps(client, key.namespace, services)
    every = map(Database.of, await client.list_all(kinds.DATABASE, key.namespace))
    found += [copy_ages.of_database(one, BackupStoreStatus()) for one in every if one.is_backed_up]
    return sorted({one.task: one for one in found}.values())


def reachable(found: list[copy_ages.CopyAge]) -> list[str]:
    return [one.task for one in found if one.is_reachable]
