"""Commands that change one thing about a Service."""

import sys

import click

from koptan.cli.options import Cluster, on_cluster
from koptan.cli.project import whole
from koptan.cli.results import result_option
from koptan.cli.target import name_argument, optional_name, outcome, service_key, wait_options
from koptan.cli.terminal import confirm, note, say
from koptan.client.data import databases
from koptan.client.data.app_data import (
    AppData,
    data_of,
    data_of_project,
    delete_service,
    what_stays,
)
from koptan.client.editing import changes
from koptan.client.editing.owners import refuse_if_in_a_project, refuse_if_managed
from koptan.client.project import projects
from koptan.client.project.projects import Project
from koptan.client.state.chain import read_service
from koptan.errors import Problem
from koptan.kube import kinds
from koptan.kube.client import Client
from koptan.reasons import Reason


@click.command()
@optional_name
@result_option()
@wait_options
@on_cluster()
async def refresh(cluster: Cluster, name: str | None, wait: bool, timeout: float) -> None:
    """Have Service NAME ask git now, and follow what it finds."""
    if project := await whole.find(cluster, name, from_inside=True):
        await whole.refresh(cluster.client, project, wait, timeout)
        return
    key = await service_key(cluster, name)
    if (await read_service(cluster.client, key))["spec"].get("suspend"):
        raise Problem(Reason.SUSPENDED, f"{key.name} is suspended; run `koptan resume {key.name}`")
    await changes.refresh(cluster.client, key)
    say(f"{key.name} asks git for its newest commit.")
    await outcome(cluster, key, wait, timeout)


@click.command()
@optional_name
@result_option()
@wait_options
@on_cluster()
async def rebuild(cluster: Cluster, name: str | None, wait: bool, timeout: float) -> None:
    """Build the current commit of Service NAME again, and roll the result out."""
    key = await service_key(cluster, name)
    await changes.rebuild(cluster.client, key)
    say(f"Rebuilding {key.name}.")
    await outcome(cluster, key, wait, timeout)


@click.command()
@optional_name
@result_option()
@on_cluster()
async def suspend(cluster: Cluster, name: str | None) -> None:
    """Build no new commits of Service NAME. Variables, scaling and rollbacks still apply."""
    key = await service_key(cluster, name)
    await changes.suspend(cluster.client, key)
    say(f"{key.name} keeps running, and builds nothing until `koptan resume {key.name}`.")


@click.command()
@optional_name
@result_option()
@wait_options
@on_cluster()
async def resume(cluster: Cluster, name: str | None, wait: bool, timeout: float) -> None:
    """Follow the repository of Service NAME again."""
    key = await service_key(cluster, name)
    await changes.resume(cluster.client, key)
    say(f"{key.name} follows its repository again.")
    await outcome(cluster, key, wait, timeout)


@click.command()
@optional_name
@result_option()
@wait_options
@on_cluster()
async def restart(cluster: Cluster, name: str | None, wait: bool, timeout: float) -> None:
    """Give the release that serves Service NAME new Pods."""
    key = await service_key(cluster, name)
    await changes.restart(cluster.client, key)
    say(f"Restarting {key.name}.")
    await outcome(cluster, key, wait, timeout, rollout_only=True)


@click.command()
@optional_name
@click.option("--afresh", is_flag=True, help="Make missing volumes and secrets anew, empty.")
@result_option()
@wait_options
@on_cluster()
async def retry(
    cluster: Cluster, name: str | None, afresh: bool, wait: bool, timeout: float
) -> None:
    """Try the newest image of Service NAME again, with the present settings."""
    key = await service_key(cluster, name)
    await changes.retry(cluster.client, key, afresh)
    say(f"Trying {key.name} again.")
    await outcome(cluster, key, wait, timeout, rollout_only=True)


@click.command()
@name_argument
@click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
@click.option("--data", is_flag=True, help="Delete its databases, volumes and secrets too.")
@result_option()
@on_cluster()
async def delete(cluster: Cluster, name: str, yes: bool, data: bool) -> None:
    """Delete Service or Project NAME: its app, its builds, and the logins stored for it.

    The repository and the images stay. So do its databases, volumes, secret values and generated
    secrets, unless --data is given. Whatever another Service uses always stays.
    """
    client, key = cluster.client, cluster.key(name)
    if project := await whole.find(cluster, name):
        await _delete_project(client, project, yes, data)
        return
    service = await client.get(kinds.SERVICE, *key)
    if service:
        refuse_if_in_a_project(service)
    doomed = await data_of(client, key) if data else AppData()
    if service is None and not doomed.parts:
        await read_service(client, key)  # says that there is none
    if not yes:
        _ask(f"Delete {key} and stop its app", doomed)
    if service:
        await delete_service(client, key)
        say(f"Deleted {key}.")
    await _delete_data(client, doomed)
    if service and not data:
        for line in what_stays(key, service):
            note(line)


async def _delete_project(client: Client, project: Project, yes: bool, data: bool) -> None:
    key, running = project.key, list(project.chains)
    refuse_if_managed(project.obj, "source")
    services = list(dict.fromkeys([*running, *project.status.former]))
    doomed = await data_of_project(client, key, services) if data else AppData()
    if not yes:
        _ask(f"Delete Project {key} and stop {', '.join(running) or 'nothing'}", doomed)
    await projects.delete(client, project)
    say(f"Deleted Project {key}.")
    await _delete_data(client, doomed)
    if not data:
        note("Volumes and secret values stay; `koptan delete SERVICE --data` removes them.")
        for database in project.status.databases:
            note(f"Database {database} stays; `koptan db delete {database}` removes it.")


def _ask(question: str, doomed: AppData) -> None:
    if not sys.stdin.isatty():
        raise click.UsageError("there is no terminal to ask on; pass --yes to delete")
    also = f", and delete {', '.join(doomed.described)} for good" if doomed.described else ""
    confirm(f"{question}{also}?", abort=True)


async def _delete_data(client: Client, doomed: AppData) -> None:
    await databases.delete_parts(client, doomed.parts)
    if doomed.described:
        say(f"Deleted {', '.join(doomed.described)}.")
    for what, others in doomed.shared.items():
        note(f"Kept {what}: it is used by {', '.join(map(str, others))}.")
