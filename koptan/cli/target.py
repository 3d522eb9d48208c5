"""Which Service a command means, and whether it waits for the result."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from koptan.cli.deploy.checkout import Checkout
from koptan.cli.options import Cluster, Seconds, names_of
from koptan.client.first_deploy import folders
from koptan.client.state.chain import Chain
from koptan.errors import Problem
from koptan.kube import kinds
from koptan.kube.brief_lists import list_briefly
from koptan.kube.client import ApiError
from koptan.kube.kinds import Key, Obj, key_of

F = TypeVar("F", bound=Callable[..., Any])

name_argument = click.argument("name", shell_complete=names_of(kinds.SERVICE))
optional_name = click.argument("name", required=False, shell_complete=names_of(kinds.SERVICE))


def wait_options(command: F) -> F:
    click.option(
        "--timeout", type=Seconds(), default="30m", help="How long to wait; 0 is for ever."
    )(command)
    return click.option("--wait/--no-wait", default=True, help="Follow the result.")(command)


class NameBeforeDashes(click.Command):
    """For `[NAME] -- COMMAND`: click alone would take the command's first word for the name."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        after = tuple(args[args.index("--") + 1 :]) if "--" in args else ()
        rest = super().parse_args(ctx, args)
        if after and (ctx.params["name"], *(ctx.params["words"] or ())) == after:
            ctx.params |= {"name": None, "words": after}
        return rest


def without_name(name: str | None, rest: tuple[str, ...]) -> tuple[str | None, tuple[str, ...]]:
    """For `[NAME] [CHANGE]...`. No Service is called as a change is written: A=1, A- or 3."""
    is_change = name and ("=" in name or name.endswith("-") or name.isdecimal())
    return (None, (name, *rest)) if name and is_change else (name, rest)


async def projects_of(cluster: Cluster, checkout: Checkout) -> list[Obj]:
    try:
        listed = await cluster.client.list_all(kinds.PROJECT, cluster.namespace)
    except ApiError as error:
        if error.status not in (403, 404):
            raise
        return []
    return folders.of_repository(listed, checkout.remote)


async def services_of(cluster: Cluster, checkout: Checkout) -> list[Obj]:
    services = await list_briefly(cluster.client, kinds.SERVICE, cluster.namespace)
    found = folders.of_repository(services, checkout.remote)
    if any("project" in service["spec"] for service in services):
        found += folders.promoted(services, await projects_of(cluster, checkout))
    return found


async def service_key(cluster: Cluster, name: str | None) -> Key:
    """The named Service, or else the one that deploys this folder of the checkout."""
    if name is not None:
        return cluster.key(name)
    try:
        checkout = Checkout.find()
    except Problem as problem:
        raise click.UsageError(f"give the Service's NAME: {problem.message}") from None
    found = await services_of(cluster, checkout)
    found = folders.around(found, checkout.folder) or found
    on_branch = folders.following(found, checkout.branch)
    if len(on_branch or found) == 1:
        return key_of((on_branch or found)[0])
    which = ", ".join(s["metadata"]["name"] for s in found) or "none"
    raise click.UsageError(
        f"give the Service's NAME; in namespace {cluster.namespace}, this repository has: {which}"
    )


async def outcome(
    cluster: Cluster, key: Key, wait: bool, timeout: float, rollout_only: bool = False
) -> Chain | None:
    if not wait:
        return None
    # Imported here, so that a command that only reads starts sooner.
    from koptan.cli.follow.progress import follow_service

    return await follow_service(
        cluster.client, key, "", timeout, rollout_only, until_replaced=rollout_only
    )
