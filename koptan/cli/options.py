"""kubectl's options and exit codes, for every command that talks to a cluster.

    @click.command()
    @click.argument("name", shell_complete=names_of(kinds.SERVICE))
    @output_option
    @on_cluster()
    async def show(cluster: Cluster, name: str, output: str | None) -> None: ...

Exit codes: 0 done, 1 failed, 2 wrong usage, 130 interrupted.
"""

import asyncio
import functools
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

import click

from koptan.cli import results
from koptan.cli.garbage import rare_collections
from koptan.client.text import printable
from koptan.errors import Problem
from koptan.kube import kinds
from koptan.kube.kinds import Key, Kind
from koptan.reasons import Reason
from koptan.units import parse_duration

if TYPE_CHECKING:
    from koptan.kube.client import Client

COMPLETION_SECONDS = 3
INTERRUPTED = 130
_NAME = re.compile(r"[a-z0-9]([-a-z0-9.]{0,251}[a-z0-9])?")

F = TypeVar("F", bound=Callable[..., Any])
Completer = Callable[[click.Context, click.Parameter, str], list[str]]


@dataclass(frozen=True)
class Cluster:
    client: "Client"
    # From -n, else from the context.
    namespace: str
    all_namespaces: bool = False

    @property
    def scope(self) -> str:
        """The namespace to list in: empty under -A."""
        return "" if self.all_namespaces else self.namespace

    def key(self, name: str) -> Key:
        """The object that NAME or NAMESPACE/NAME means."""
        namespace, slash, bare = name.rpartition("/")
        if not _NAME.fullmatch(bare) or (slash and not _NAME.fullmatch(namespace)):
            raise click.UsageError(f"{name!r} is not a name; write NAME or NAMESPACE/NAME")
        return Key(namespace or self.namespace, bare)


class Seconds(click.ParamType[float]):
    """A duration such as 45s or 1m30s."""

    name = "duration"

    def convert(self, value: Any, param: Any, ctx: Any) -> float:
        try:
            return parse_duration(value) if isinstance(value, str) else float(value)
        except ValueError as error:
            self.fail(str(error), param, ctx)


output_option = click.option(
    "-o", "--output", type=click.Choice(["json", "yaml"]), help="Print data in this format."
)


def on_cluster(
    *, all_namespaces: bool = False
) -> Callable[[Callable[..., Awaitable[None]]], Callable[..., None]]:
    """Add -n, --context, --kubeconfig (and -A), and run the coroutine with a Cluster first."""

    def decorate(work: Callable[..., Awaitable[None]]) -> Callable[..., None]:
        @functools.wraps(work)
        def command(**options: Any) -> None:
            async def connect_and_work() -> None:
                async with connected(options) as cluster:
                    await work(cluster, **options)

            with rare_collections():
                run(connect_and_work())

        return cluster_options(all_namespaces)(command)

    return decorate


def cluster_options(all_namespaces: bool = False) -> Callable[[F], F]:
    """Only the options, for a command that may do without a cluster."""

    def decorate(command: F) -> F:
        for option in reversed(_options(all_namespaces)):
            option(command)
        return command

    return decorate


@asynccontextmanager
async def connected(options: dict[str, Any]) -> AsyncIterator[Cluster]:
    """Takes the cluster's options out of `options`. A failed request becomes a Problem."""
    from koptan.client.failures import explain
    from koptan.kube.client import API_FAILURES

    cluster = await _connect(options)
    result = results.asked()
    async with cluster.client as client:
        if result:
            client.after_write = result.note_write
        try:
            yield cluster
        except API_FAILURES as error:
            raise Problem(Reason.REQUEST_FAILED, explain(error, client.server)) from None
        except Problem:
            if result:
                await result.read_service(client)
            raise
        if result:
            await result.read_service(client)


def run(work: Coroutine[Any, Any, None]) -> None:
    """Run a command's coroutine. A Problem ends it with one message and exit code 1."""
    try:
        with results.reported(), asyncio.Runner() as runner:
            runner.get_loop().set_exception_handler(_unless_a_broken_pipe)
            runner.run(work)
    except Problem as problem:
        raise click.ClickException(printable(problem.message)) from None
    except KeyboardInterrupt:
        click.echo(err=True)
        raise SystemExit(INTERRUPTED) from None


def _unless_a_broken_pipe(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """A task that prints a log may meet it first. The command ends when it next prints itself."""
    if not isinstance(context.get("exception"), BrokenPipeError):
        loop.default_exception_handler(context)


def names_of(kind: Kind) -> Completer:
    """Completes the names of a kind. A shell is never kept waiting or shown an error."""

    def complete(ctx: click.Context, param: click.Parameter, start: str) -> list[str]:
        from koptan.client.failures import FAILURES

        async def listed() -> list[str]:
            async with asyncio.timeout(COMPLETION_SECONDS):
                given = {name: value for name, value in ctx.params.items() if value}
                cluster = await _connect(ctx.find_root().params | given)
                async with cluster.client as client:
                    scope = "" if kind == kinds.NAMESPACE else cluster.namespace
                    found = await client.list_all(kind, scope, metadata_only=True)
            return [obj["metadata"]["name"] for obj in found]

        try:
            return [name for name in asyncio.run(listed()) if name.startswith(start)]
        except FAILURES:
            return []

    return complete


def _options(all_namespaces: bool) -> list[Callable[[Any], Any]]:
    everywhere = click.option("-A", "--all-namespaces", is_flag=True, help="Every namespace.")
    return [
        click.option(
            "-n",
            "--namespace",
            metavar="NAME",
            shell_complete=names_of(kinds.NAMESPACE),
            help="Default: the context's.",
        ),
        *([everywhere] if all_namespaces else []),
        click.option("--context", metavar="NAME", help="A context of the kubeconfig."),
        click.option("--kubeconfig", type=click.Path(), help="Default: $KUBECONFIG."),
    ]


def take_target(options: dict[str, Any]) -> tuple[str, str, str]:
    """Remove and return (kubeconfig, context, namespace), given before or after the command."""
    current = click.get_current_context(silent=True)
    earlier = current.find_root().params if current and current.parent else {}
    kubeconfig, context, namespace = (
        options.pop(name, None) or earlier.get(name) or ""
        for name in ("kubeconfig", "context", "namespace")
    )
    return kubeconfig, context, namespace


async def _connect(options: dict[str, Any]) -> Cluster:
    # Imported here, so that --help and a usage error are quick.
    from yaml import YAMLError

    from koptan.kube.client import Client

    kubeconfig, context, namespace = take_target(options)
    try:
        client = await Client.connect(kubeconfig, context)
    except (YAMLError, UnicodeDecodeError, TypeError):
        # The library's words may quote the file, which holds credentials.
        raise Problem(
            Reason.NO_CLUSTER,
            "the kubeconfig is empty or damaged; `kubectl config view` says where,"
            " and --kubeconfig or KUBECONFIG names another",
        ) from None
    return Cluster(client, namespace or client.namespace, options.pop("all_namespaces", False))
