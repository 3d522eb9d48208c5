"""`koptan wait`: ends when a commit serves, or when it never will."""

import re

import click

from koptan.cli import results
from koptan.cli.follow.deadline import within
from koptan.cli.follow.progress import ask_git, follow_service, states_of
from koptan.cli.options import Cluster, Seconds, on_cluster
from koptan.cli.project import whole
from koptan.cli.target import optional_name, service_key
from koptan.cli.terminal import say
from koptan.client.delivery import commits
from koptan.client.failures import unless_forbidden
from koptan.client.project import projects
from koptan.client.project.commits import verdict_on
from koptan.client.project.projects import Project
from koptan.client.state.chain import Chain, read_chain
from koptan.client.text import short
from koptan.errors import Problem
from koptan.kube import kinds
from koptan.kube.client import Client
from koptan.kube.kinds import Key
from koptan.units import format_duration


def _sha(_: click.Context, __: click.Parameter, value: str | None) -> str:
    # An empty one is most often a pipeline's unset variable.
    if value is not None and not re.fullmatch("[0-9a-fA-F]{7,64}", value):
        raise click.BadParameter("give a commit's SHA, or its first seven digits or more")
    return (value or "").lower()


@click.command()
@optional_name
@click.option("--revision", metavar="SHA", callback=_sha, help="Default: what is under way.")
@click.option("--timeout", type=Seconds(), default="30m", help="How long to wait; 0 is for ever.")
@results.result_option()
@on_cluster()
async def wait(cluster: Cluster, name: str | None, revision: str, timeout: float) -> None:
    """Wait until a commit of Service or Project NAME serves.

    It exits with 1 if the commit fails, is held back, or is passed by a later one.
    """
    client = cluster.client
    # Only the Project asks git, and hands a commit to its Services.
    app = await whole.app(cluster, name) if revision else await whole.find(cluster, name)
    key = app.key if app else await service_key(cluster, name)
    if result := results.asked():
        result.concerns(kinds.PROJECT if isinstance(app, Project) else kinds.SERVICE, key)
    if not revision:
        await (
            whole.follow(client, key, timeout) if app else follow_service(client, key, "", timeout)
        )
        return
    follow = _follow_whole_commit if isinstance(app, Project) else _follow_commit
    late = f"{short(revision)} does not serve after {format_duration(timeout)}"
    async with within(timeout, f"{late}; see `koptan status {key}`"):
        await follow(client, key, revision)


async def _follow_commit(client: Client, key: Key, revision: str) -> None:
    chain = await _until_git_has_answered(client, key, revision)
    if commits.is_newest(chain, revision):
        failure = None
        try:
            await follow_service(client, key, chain.status.latest_revision, timeout=0)
        except Problem as problem:
            failure = problem
        chain = await read_chain(client, key)
        # After a later push, the outcome that was followed is that push's.
        if commits.is_newest(chain, revision):
            if failure and not commits.serves(chain, revision):
                raise failure
            if not failure and not chain.spec.suspend:
                return
    if not commits.serves(chain, revision):
        raise commits.why_not(chain, revision)
    say(f"{key.name} serves {short(revision)}.")


async def _until_git_has_answered(client: Client, key: Key, revision: str) -> Chain:
    """Someone who may only read waits for the Service's next poll."""
    has_asked = await ask_git(client, key)
    async for chain in states_of(client, key):
        is_current = has_asked and not commits.is_looking(chain)
        is_final = is_current or chain.spec.suspend or commits.was_seen(chain, revision)
        if chain.is_observed and is_final:
            break
    return chain


async def _follow_whole_commit(client: Client, key: Key, revision: str) -> None:
    has_asked, said = await unless_forbidden(projects.refresh(client, key)) is not None, ""
    async for project in whole.states_of(client, key):
        if not project.is_observed:
            continue
        if project.status.message != said:
            say((said := project.status.message, "dim"))
        verdict = verdict_on(project, revision, has_asked)
        if isinstance(verdict, Problem):
            raise verdict
        if verdict:
            say(f"{key.name} serves {short(revision)}.")
            return
