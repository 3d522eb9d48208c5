"""`koptan local` and `koptan db proxy`: an app's variables and databases, on this machine."""

import asyncio
import os
import signal
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import click

from koptan.cli.options import Cluster, names_of, on_cluster
from koptan.cli.running.run import argv_of
from koptan.cli.target import NameBeforeDashes, optional_name, service_key
from koptan.cli.terminal import note, say
from koptan.client.data import databases, tunnels
from koptan.client.laptop.local import app_variables
from koptan.errors import Problem
from koptan.kube import kinds
from koptan.kube.secrets import Secrets
from koptan.reasons import Reason

# As a shell has them.
NOT_RUNNABLE, NOT_FOUND, SIGNALLED = 126, 127, 128


@click.command(cls=NameBeforeDashes)
@optional_name
@click.argument("words", metavar="-- COMMAND...", nargs=-1)
@on_cluster()
async def local(cluster: Cluster, name: str | None, words: tuple[str, ...]) -> None:
    """Run COMMAND on this machine, with the variables and the databases of Service NAME.

    \b
      koptan local shop -- python manage.py shell
      koptan local shop -- 'echo $KOPTAN_RELEASE'

    The variables are those of the release that serves. Its databases, with their real data, are
    reached through tunnels on 127.0.0.1. A COMMAND in one argument is a line of shell.
    """
    if not words:
        raise click.UsageError("give the COMMAND after --")
    key, argv = await service_key(cluster, name), argv_of(words)
    async with app_variables(cluster.client, key, note) as variables:
        code = await _run(argv, os.environ | variables)
    raise SystemExit(code)


@click.command()
@click.argument("name", shell_complete=names_of(kinds.DATABASE))
@click.option("--port", type=click.IntRange(0, 65535), default=0, help="Default: a free one.")
@click.option("--show-password", is_flag=True, help="Put the password into the printed URL.")
@on_cluster()
async def proxy(cluster: Cluster, name: str, port: int, show_password: bool) -> None:
    """Open a tunnel from 127.0.0.1 to Database NAME until Ctrl-C, and print its URL."""
    key = cluster.key(name)
    async with tunnels.tunnel(cluster.client, key, note, port) as port:
        database = await databases.read(cluster.client, key)
        secret = await Secrets(cluster.client).read(key.namespace, database.status.secret)
        url = tunnels.through(port, {"uri": secret.text("uri")})["uri"]
        say(url if show_password else url.replace(f":{secret.text('password')}@", "@"))
        hint = "" if show_password else " --show-password puts the password into the URL."
        note(f"The tunnel is open until Ctrl-C.{hint}")
        await asyncio.Event().wait()


async def _run(argv: Sequence[str], env: Mapping[str, str]) -> int:
    """The command decides what a signal does, and has its tunnels until it ends."""
    try:
        process = await asyncio.create_subprocess_exec(*argv, env=env)
    except (FileNotFoundError, PermissionError) as error:
        note(f"Cannot run {argv[0]}: {error.strerror}")
        return NOT_FOUND if isinstance(error, FileNotFoundError) else NOT_RUNNABLE
    except OSError as error:
        raise Problem(Reason.RUN_FAILED, f"cannot run {argv[0]}: {error.strerror}") from None

    def pass_on(number: int) -> None:
        # A terminal has sent its Ctrl-C to the command too, and many take a second one as "kill".
        if not (number in (signal.SIGINT, signal.SIGQUIT) and _is_in_the_foreground()):
            with suppress(ProcessLookupError):
                process.send_signal(number)

    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, pass_on, number)
    code = await process.wait()
    return code if code >= 0 else SIGNALLED - code


def _is_in_the_foreground() -> bool:
    with suppress(OSError), Path(os.ctermid()).open("rb", buffering=0) as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False
