"""`koptan status`: all Services in a table, or one with its whole chain."""

import asyncio

import click

from koptan.cli.options import Cluster, names_of, on_cluster, output_option
from koptan.cli.terminal import Cell, coloured_state, document, listing, note, say, table
from koptan.client.state.overview import Row, grouped, read_rows
from koptan.client.text import age
from koptan.kube import kinds
from koptan.kube.client import ApiError, Client
from koptan.kube.kinds import Key, Obj

WATCH_SECONDS = 2
_COLUMNS = ["NAME", "STATE", "RELEASE", "RUNNING", "BRANCH", "STACK", "REPLICAS", "AGE", "URL"]


@click.command()
@click.argument("name", required=False, shell_complete=names_of(kinds.SERVICE))
@click.option("-l", "--selector", default="", metavar="LABELS", help="Such as team=shop.")
@click.option("-w", "--watch", is_flag=True, help="Then print a row for each change.")
@output_option
@on_cluster(all_namespaces=True)
async def status(
    cluster: Cluster, name: str | None, selector: str, watch: bool, output: str | None
) -> None:
    """Show the whole chain of Service NAME, or list the Services."""
    if name and (cluster.all_namespaces or selector):
        raise click.UsageError("-A and -l choose among Services, so they go without a NAME")
    if watch and output:
        raise click.UsageError(
            "--watch prints a table; for data, use `kubectl get ksvc -w -o json`"
        )
    if watch:
        await _watch(cluster, name, selector)
    elif name and output:
        await _print(cluster, name, output)
    elif name:
        await _describe(cluster.client, cluster.key(name))
    else:
        await _list(cluster, selector, output)


async def _rows(cluster: Cluster, name: str | None, selector: str) -> list[Row]:
    if not name:
        return await read_rows(cluster.client, cluster.scope, selector)
    # Imported here and below: the list does without the API's models, and so starts sooner.
    from koptan.client.state.chain import read_service

    return [Row.of(await read_service(cluster.client, cluster.key(name)))]


async def _print(cluster: Cluster, name: str, output: str) -> None:
    from koptan.client.project.projects import read_project
    from koptan.client.state.chain import read_service

    project = await read_project(cluster.client, cluster.key(name))
    if project and project.key.name not in project.chains:
        document(_tidy(project.obj), output)
    else:
        document(_tidy(await read_service(cluster.client, cluster.key(name))), output)


async def _describe(client: Client, key: Key) -> None:
    from koptan.cli.project import whole
    from koptan.cli.show.details import describe
    from koptan.client.data import copy_ages
    from koptan.client.project.projects import read_project
    from koptan.client.running import pods
    from koptan.client.state.chain import read_chain, read_serving

    if project := await read_project(client, key):
        whole.describe(project)
        await whole.describe_copies(client, project)
        if key.name not in project.chains:
            return
        say()
    chain = await read_chain(client, key)
    copies = await copy_ages.of_apps(client, key.namespace, [chain.service])
    describe(chain, await read_serving(client, chain), await pods.summaries(client, chain), copies)


async def _list(cluster: Cluster, selector: str, output: str | None) -> None:
    if output:
        found = await cluster.client.list_all(kinds.SERVICE, cluster.scope, labels=selector)
        listing(list(map(_tidy, found)), output)
        return
    rows, projects = await _rows(cluster, None, selector), await _projects(cluster, selector)
    whole = {kinds.key_of(project) for project in projects}
    lines = [
        _cells(cluster, row, Key(row.key.namespace, row.project) in whole)
        for row in grouped([*map(Row.of_project, projects), *rows])
    ]
    if lines:
        table(_header(cluster), lines)
    else:
        where = f"namespace {cluster.scope}" if cluster.scope else "any namespace"
        note(f"No Services in {where}. `koptan deploy` in a checkout makes one.")
    # A mistake in a Project's file changes no Service, so no row would show its cause.
    for project in projects:
        if project.get("status", {}).get("phase") == "Failed":
            note(f"Project {kinds.key_of(project)} has failed: {project['status']['message']}")


async def _projects(cluster: Cluster, selector: str) -> list[Obj]:
    try:
        return await cluster.client.list_all(kinds.PROJECT, cluster.scope, labels=selector)
    except ApiError as error:
        if error.status not in (403, 404):
            raise
        return []


async def _watch(cluster: Cluster, name: str | None, selector: str) -> None:
    shown: dict[Key, Row] = {}
    header = _header(cluster)
    while True:
        rows = grouped(await _rows(cluster, name, selector))
        if news := [_cells(cluster, row) for row in rows if row != shown.get(row.key)]:
            table(header, news)
            header = []
        for gone in shown.keys() - {row.key for row in rows}:
            say(f"{gone} is deleted")
        shown = {row.key: row for row in rows}
        await asyncio.sleep(WATCH_SECONDS)


def _header(cluster: Cluster) -> list[str]:
    return ["NAMESPACE", *_COLUMNS] if cluster.all_namespaces else _COLUMNS


def _cells(cluster: Cluster, row: Row, is_under_its_project: bool = False) -> list[Cell]:
    colour = "yellow" if row.remarks and row.phase == "Ready" else coloured_state(row.phase)[1]
    return [
        *([row.key.namespace] if cluster.all_namespaces else []),
        f"  {row.key.name}" if row.parent or is_under_its_project else row.key.name,
        (",".join([row.phase, *row.remarks]), colour),
        f"v{row.release}" if row.release else "-",
        row.running or "-",
        row.follows,
        row.stack or "-",
        row.pods or "-",
        age(row.created),
        row.url or "-",
    ]


def _tidy(service: Obj) -> Obj:
    """Without managedFields, as kubectl prints it."""
    metadata = {name: v for name, v in service["metadata"].items() if name != "managedFields"}
    return {**service, "metadata": metadata}
