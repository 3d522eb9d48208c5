"""`koptan run` and `koptan exec`: one command, in a new Pod or in one that runs."""

import asyncio
import sys
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

import click

from koptan.api.run import WEB
from koptan.cli.options import Cluster, Seconds, on_cluster
from koptan.cli.running import session
from koptan.cli.target import NameBeforeDashes, optional_name, service_key
from koptan.cli.terminal import note, say
from koptan.client.running import one_off
from koptan.client.running.pods import app_container, app_pods
from koptan.client.running.processes import label_of
from koptan.client.sizes import memory_size
from koptan.client.state.chain import Chain, read_service
from koptan.errors import Problem
from koptan.kube import exec as remote
from koptan.kube import kinds
from koptan.kube.client import Client
from koptan.kube.kinds import Key, key_of
from koptan.reasons import Reason
from koptan.release.app import CONTAINER, App
from koptan.shell import ShellLine

F = TypeVar("F", bound=Callable[..., Any])

DEFAULT_TIMEOUT = 24 * 3600
KILLED = 137
_A_SHELL = ("/bin/sh", "-c", "command -v bash >/dev/null && exec bash || exec sh")


@dataclass(frozen=True)
class OneOffCommand:
    argv: Sequence[str]
    tty: bool = False
    reads_input: bool = True
    # The Pod's limit, if it is not the app's.
    memory: str = ""
    timeout: float = DEFAULT_TIMEOUT


def _command_options(command: F) -> F:
    click.option(
        "--tty/--no-tty", default=None, help="Give it a terminal. Default: if you have one."
    )(command)
    click.argument("words", metavar="[-- COMMAND...]", nargs=-1)(command)
    return optional_name(command)


@click.command(cls=NameBeforeDashes)
@_command_options
@click.option("--memory", default="", metavar="SIZE", help="Its limit. Default: the app's.")
@click.option("--timeout", type=Seconds(), default="24h", help="Stop it after this long.")
@on_cluster()
async def run(
    cluster: Cluster,
    name: str | None,
    words: tuple[str, ...],
    tty: bool | None,
    memory: str,
    timeout: float,
) -> None:
    """Run COMMAND in a new Pod of the release that serves, with its variables and volumes.

    \b
      koptan run shop -- python manage.py createsuperuser
      koptan run shop -- 'psql $DATABASE_URL' < report.sql

    A COMMAND in one argument is a line of shell, and none is a shell. Input, output and the exit
    code are passed on, and the Pod is removed at the end.
    """
    if timeout < 1:
        raise click.UsageError("--timeout must be 1s or more")
    tty = session.has_terminal() if tty is None else tty
    command = OneOffCommand(
        argv_of(words), tty, memory=memory and memory_size(memory), timeout=timeout
    )
    raise SystemExit(await run_once(cluster.client, await service_key(cluster, name), command))


@click.command("exec", cls=NameBeforeDashes)
@_command_options
@click.option("--process", default=WEB, metavar="NAME", help="Whose Pod. Default: web.")
@click.option(
    "--pod", default="", metavar="NAME", help="Its name, or the end. Default: the newest."
)
@on_cluster()
async def exec_command(
    cluster: Cluster,
    name: str | None,
    words: tuple[str, ...],
    tty: bool | None,
    process: str,
    pod: str,
) -> None:
    """Run COMMAND, or a shell, inside a running Pod of Service NAME.

    It shares that Pod's memory limit. For heavy work, `koptan run` starts a Pod of its own.
    """
    key, argv = await service_key(cluster, name), argv_of(words)
    process = label_of(Chain(await read_service(cluster.client, key)), process)
    running = [
        one
        for one in await app_pods(cluster.client, key, "" if pod else process)
        if app_container(one).is_running
        and "deletionTimestamp" not in one["metadata"]
        and key_of(one).name.endswith(pod.rpartition(".")[2])
    ]
    if not running:
        which = f"Pod {pod}" if pod else f"{process} Pod"
        raise Problem(
            Reason.NOT_FOUND,
            f"{key.name} runs no {which}; `koptan run {name or key.name}` starts one",
        )
    running.sort(key=lambda one: app_container(one).is_ready)
    chosen = key_of(running[-1])
    raise SystemExit(await session.interact(cluster.client, chosen, CONTAINER, argv, tty))


async def run_once(client: Client, key: Key, command: OneOffCommand) -> int:
    """The command's exit code."""
    app = await one_off.serving_app(client, key)
    if sys.stderr.isatty():
        say((f"Starting a Pod of {key.name} v{app.release.number}.", "dim"), err=True)
    code = None
    if app.release.artifact.has_shell:
        code = await _in_a_waiting_pod(client, app, command)
    if code is None:
        if command.argv[0] == "/bin/sh":
            raise Problem(
                Reason.NO_SHELL, "the image has no shell; give one program and its arguments"
            )
        code = await _as_the_pods_command(client, app, command)
    if code == KILLED:
        note("The command was killed: it needs more --memory, or its --timeout was up.")
    return code


def argv_of(words: Sequence[str]) -> Sequence[str]:
    if len(words) != 1:
        return words or _A_SHELL
    line = ShellLine(words[0])
    if line.fault:
        raise click.UsageError(f"cannot run that command: {line.fault}")
    return line.argv()


async def _in_a_waiting_pod(client: Client, app: App, command: OneOffCommand) -> int | None:
    """Nothing that it prints is missed, or kept in a log. None if the image has no shell."""
    job = one_off.job(app, one_off.WAITING_LINE, command.timeout, command.memory)
    async with one_off.started(client, job, note) as pod:
        # Of an image that was built elsewhere, it is not known whether it has a shell.
        if app_container(pod).exit:
            return None
        async with remote.connect(client, key_of(pod), CONTAINER, None, stdin=True) as holder:
            holding = asyncio.create_task(_pass_input(holder, None))
            try:
                return await session.interact(
                    client,
                    key_of(pod),
                    CONTAINER,
                    command.argv,
                    command.tty,
                    command.reads_input,
                )
            finally:
                holding.cancel()


async def _as_the_pods_command(client: Client, app: App, command: OneOffCommand) -> int:
    job = one_off.job(app, command.argv, command.timeout, command.memory, command.tty)
    async with one_off.started(client, job, note) as pod:
        key = key_of(pod)
        if command.tty and not app_container(pod).exit:
            await _copy_log(client, key, follow=False)
            # The command may end before the terminal is joined to it.
            with suppress(Problem):
                await session.interact(client, key, CONTAINER, None, True)
        else:
            feeding = asyncio.create_task(_feed(client, key, command.reads_input))
            try:
                await _copy_log(client, key, follow=True)
            finally:
                feeding.cancel()
        ending = await one_off.until_ended(client, key)
    if ending.reason == "StartError":
        raise Problem(Reason.RUN_FAILED, f"the command did not start: {ending.log}")
    return ending.code


async def _feed(client: Client, pod: Key, reads_input: bool) -> None:
    with suppress(Problem):
        async with remote.connect(client, pod, CONTAINER, None, stdin=True) as attached:
            await _pass_input(attached, session.standard_input(reads_input))


async def _pass_input(attached: remote.Session, chunks: AsyncIterator[bytes] | None) -> None:
    """The output is read elsewhere."""

    async def discard(_: bytes) -> None:
        pass

    with suppress(Problem):
        await attached.communicate(chunks, discard, discard)


async def _copy_log(client: Client, pod: Key, follow: bool) -> None:
    params = {"container": CONTAINER, "follow": str(follow).lower()}
    path = kinds.POD.path(*pod, "log")
    async with client.stream("GET", path, params=params, silence=None) as response:
        async for chunk in response.content.iter_any():
            sys.stdout.buffer.write(chunk)
            sys.stdout.buffer.flush()
