"""`koptan explain` and `koptan diff`, and a Project's promotion, which shows the same first."""

from pathlib import Path

import click

from koptan.cli.deploy.pushed import CommitTree
from koptan.cli.options import Cluster, on_cluster
from koptan.cli.project import whole
from koptan.cli.target import optional_name, service_key
from koptan.cli.terminal import can_ask, confirm, note, say, table
from koptan.client.editing.owners import sync_warnings
from koptan.client.editing.specs import merge_patch
from koptan.client.project import origins, projects
from koptan.client.project.projects import Project
from koptan.client.state.chain import read_service
from koptan.client.text import short
from koptan.errors import Problem
from koptan.kube.kinds import key_of
from koptan.project.document import Document
from koptan.project.product import read_file
from koptan.reasons import Reason
from koptan.stacks.local import LocalTree


@click.command()
@optional_name
@on_cluster()
async def explain(cluster: Cluster, name: str | None) -> None:
    """Show each setting of Service or Project NAME, and where it comes from."""
    if project := await whole.find(cluster, name):
        services = project.services
    else:
        services = [await read_service(cluster.client, await service_key(cluster, name))]
    for service in services:
        say((key_of(service).name, "bold"))
        rows = origins.explained(service)
        table([], [[path, value, (origin, "dim")] for path, value, origin in rows], "  ")


@click.command()
@optional_name
@on_cluster()
async def diff(cluster: Cluster, name: str | None) -> None:
    """Show what this checkout's koptan.yaml, as it is on disk, would change in Project NAME."""
    project = await whole.find(cluster, name, from_inside=True)
    if project is None:
        cause = f"namespace {cluster.namespace} has no Project {name or 'of this checkout alone'}"
        raise Problem(Reason.NOT_FOUND, f"{cause}; give its NAME, or make one with `koptan deploy`")
    here = Path.cwd()
    root = next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), here)
    document = read_file(LocalTree(root), project.spec.file, project.spec.starter)
    await _show(cluster, project, project, document)


async def promote_project(
    cluster: Cluster, source: Project, target: Project, yes: bool, dry_run: bool
) -> None:
    promoted = projects.promotion_of(source, target)
    if any(chain.spec.rollback_to for chain in target.chains.values()):
        cure = f"it goes live after `koptan rollback {target.key} --release`"
        note(f"{target.key} is rolled back; {cure}.")
    spec = target.obj["spec"] | {"promoted": promoted.wire()}
    then = Project(target.obj | {"spec": spec}, target.services)
    before = short(target.status.latest_revision) or "nothing"
    say((str(target.key), "bold"), f": {before} → {short(promoted.revision)}, of {source.key}")
    await _show(cluster, target, then, _file_at(source, target))
    for warning in sync_warnings(target.obj, spec):
        note(warning)
    if dry_run:
        return
    if can_ask() and not yes:
        confirm("Promote?", abort=True)
    await projects.refresh(cluster.client, target.key, merge_patch(target.obj["spec"], spec))


def _file_at(source: Project, target: Project) -> Document:
    commit = source.status.latest_revision
    tree = CommitTree(commit)
    if not (tree.is_file(target.spec.file) or (target.spec.starter and tree.entries(""))):
        cause = f"{target.spec.file} at {short(commit)} is not here, and shows what would change"
        raise Problem(Reason.NO_CHECKOUT, f"{cause}; run this in a checkout, after `git fetch`")
    return read_file(tree, target.spec.file, target.spec.starter)


async def _show(cluster: Cluster, now: Project, then: Project, document: Document) -> None:
    product = projects.checked(document, now.key.name, now.spec.environment, now.status.own_host)
    rows = await origins.differences(cluster.client, now, product, then.spec)
    table([], [[(name, "bold"), path, change] for name, path, change in rows])
    for use in await projects.lacking(cluster.client, now, product):
        note(f"{use.part.name} needs {use.name}, which `koptan deploy --grant` gives")
    if not rows:
        say("No setting would change.")
