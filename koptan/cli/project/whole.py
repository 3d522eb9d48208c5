"""What `status`, `logs`, `history`, `rollback` and `refresh` do for a whole Project."""

import time
from collections.abc import AsyncIterator
from contextlib import aclosing
from functools import partial

from koptan.cli.deploy.checkout import Checkout
from koptan.cli.options import Cluster
from koptan.cli.target import projects_of, service_key, services_of
from koptan.cli.terminal import Cell, coloured_state, document, note, say, table
from koptan.client.data import copy_ages
from koptan.client.first_deploy import folders
from koptan.client.project import projects, rollbacks
from koptan.client.project.commits import failure_of
from koptan.client.project.logs import project_log
from koptan.client.project.projects import Project, read_project
from koptan.client.running.logs import Window
from koptan.client.state.chain import Chain, read_chain
from koptan.client.text import age, short
from koptan.errors import Problem
from koptan.kube.client import Client
from koptan.kube.kinds import Key, key_of
from koptan.project.product import STARTER
from koptan.reasons import Reason


async def find(cluster: Cluster, name: str | None, *, from_inside: bool = False) -> Project | None:
    """The named Project, or this checkout's. A service's own folder means that service."""
    if name is not None:
        return await read_project(cluster.client, cluster.key(name))
    try:
        checkout = Checkout.find()
    except Problem:
        return None
    found = await projects_of(cluster, checkout)
    found = folders.following(found, checkout.branch) or found
    project = await read_project(cluster.client, key_of(found[0])) if len(found) == 1 else None
    if project is None or from_inside:
        return project
    near = folders.around(await services_of(cluster, checkout), checkout.folder)
    return None if any(folders.folder_of(service).name for service in near) else project


async def app(cluster: Cluster, name: str | None) -> Project | Chain:
    """The Service, or for one that is part of a Project, all of that."""
    if project := await find(cluster, name, from_inside=True):
        return project
    chain = await read_chain(cluster.client, await service_key(cluster, name))
    if link := chain.spec.project:
        return await read_project(cluster.client, Key(chain.key.namespace, link.name)) or chain
    return chain


def describe(project: Project) -> None:
    spec, status = project.spec, project.status
    say((f"Project {project.key}  ", "bold"), coloured_state(status.phase or "Pending"))
    followed, count = spec.source.followed or "the default branch", len(status.previews)
    file = STARTER if spec.starter and not status.starter_replaced else spec.file
    facts = {
        "File": f"{file} at {short(status.latest_revision) or 'no commit yet'}",
        "Environment": spec.environment,
        "Source": f"promoted from {spec.promoted.origin}" if spec.promoted else followed,
        "Databases": ", ".join(status.databases),
        "Preview of": spec.preview_of.name if spec.preview_of else "",
        "Previews": f"{count}; `koptan previews {project.key.name}` lists them" if count else "",
        "State": status.message,
    }
    table([], [[(label, "dim"), text] for label, text in facts.items() if text], "  ")
    rows: list[list[Cell]] = []
    for member in status.services:
        own = chain.status if (chain := project.chains.get(member.service)) else None
        release = f"v{own.serving.release}" if own and own.serving else "-"
        url = (own and own.url) or "-"
        rows.append([member.service, coloured_state(member.phase), release, url, member.message])
    if rows:
        say()
        table(["SERVICE", "STATE", "RELEASE", "URL", "NOTE"], rows)
    for warning in status.warnings:
        note(warning)


def states_of(client: Client, key: Key) -> AsyncIterator[Project]:
    from koptan.cli.follow.progress import again_and_again

    return again_and_again(client, partial(projects.read, client, key))


async def follow(client: Client, key: Key, timeout: float, until: str = "Ready") -> Project:
    """Until it is Ready, or has a reason that `until` names, or with * any.

    Raises if it fails or is held.
    """
    deadline = time.monotonic() + (timeout or float("inf"))
    said: dict[str, str] = {}
    async for project in states_of(client, key):
        status, reason = project.status, project.status.reason("Ready")
        if project.is_observed:
            for member in status.services:
                line = member.message or member.phase
                if said.get(member.name) != line and until == "Ready":
                    say((f"{member.name}: ", "dim"), line)
                    said[member.name] = line
            if until == "*" or reason in ("Ready", *until.split()):
                break
            if status.phase in ("Failed", "Pending"):
                raise failure_of(project)
        if time.monotonic() > deadline:
            raise Problem(Reason.TIMEOUT, f"{key} is not ready yet: {status.message}")
    return project


async def finish(client: Client, key: Key, wait: bool, timeout: float) -> None:
    if wait:
        project = await follow(client, key, timeout)
        describe(project)
        await describe_copies(client, project)


async def describe_copies(client: Client, project: Project) -> None:
    services = [chain.service for chain in project.chains.values()]
    for copies in await copy_ages.of_apps(client, project.key.namespace, services):
        say((f"Copies of {copies.described}.", "dim"), err=True)


async def refresh(client: Client, project: Project, wait: bool, timeout: float) -> None:
    await projects.refresh(client, project.key)
    say(f"{project.key.name} asks git for its newest commit.")
    await finish(client, project.key, wait, timeout)


async def logs(
    client: Client, project: Project, window: Window, timestamps: bool, prefix: bool
) -> None:
    async with aclosing(project_log(client, project, window)) as lines:
        async for name, line in lines:
            if isinstance(line, Problem):
                note(f"{name}: {line.message}")
                continue
            stamp = f"{line.time} " if timestamps else ""
            label = f"{name} {line.label} │ " if prefix else ""
            say((stamp + label, "dim"), line.text)


def history(project: Project, output: str | None) -> None:
    versions = project.status.history
    if output:
        document({"commits": [version.wire() for version in versions]}, output)
    elif not versions:
        note(f"No commit has served whole yet; see `koptan status {project.key}`.")
    else:
        rows = [
            [
                short(version.revision),
                age(version.time),
                ", ".join(f"{name} v{number}" for name, number in version.releases.items()),
                version.author or "-",
                version.subject,
            ]
            for version in versions
        ]
        table(["COMMIT", "AGE", "RELEASES", "AUTHOR", "SUBJECT"], rows)


async def rollback(
    client: Client,
    project: Project,
    to: str,
    release: bool,
    anyway: bool,
    wait: bool,
    timeout: float,
) -> None:
    name = project.key.name
    if release:
        await rollbacks.end(client, project)
        say(f"{name} runs its newest commit again.")
        await finish(client, project.key, wait, timeout)
        return
    version = rollbacks.version_to_go_back_to(project, to)
    await rollbacks.roll_back(client, project, version, anyway)
    say(f"Rolling {name} back to ", (short(version.revision), "bold"), f" {version.subject}")
    for remark in rollbacks.remarks(project, version):
        note(remark)
    note(f"It stays there, whatever is pushed, until `koptan rollback {name} --release`.")
    if not wait:
        return
    # Imported here, so that the commands that only read start sooner.
    from koptan.cli.follow.progress import follow_service

    project = await follow(client, project.key, timeout, until="*")
    for service in version.releases:
        if chain := project.chains.get(service):
            await follow_service(client, chain.key, "", timeout, rollout_only=True)
