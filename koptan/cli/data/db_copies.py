"""The commands of `koptan db` that write, list and restore copies of a Database."""

import sys
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

import click

from koptan.cli.data.dump_files import destination
from koptan.cli.options import Cluster, F, names_of, on_cluster
from koptan.cli.results import result_option
from koptan.cli.terminal import confirm, note, say, table
from koptan.client.data import backups, databases, dumps, moments, restores
from koptan.client.data.databases import Database
from koptan.client.data.readers import PrintedDump
from koptan.client.sizes import format_bytes
from koptan.client.text import count
from koptan.database_engines import ENGINES
from koptan.errors import Problem
from koptan.kube import kinds
from koptan.kube.client import Client
from koptan.kube.kinds import Key
from koptan.reasons import Reason

CHUNK_BYTES = 256 * 1024
name_argument = click.argument("name", shell_complete=names_of(kinds.DATABASE))


def confirm_loss(question: str, action: str) -> None:
    if not sys.stdin.isatty():
        raise click.UsageError(f"{question} There is no terminal to ask on; pass --yes to {action}")
    confirm(question, abort=True)


def _copy_options(command: F) -> F:
    options = (
        ("--before", "[SERVICE/]vN", "As it was just before that release's migration."),
        ("--at", "TIME", "As it was then: 2026-03-01T14:30:00Z, '90m ago' or `latest`."),
        ("--backup", "DUMP", "A saved dump, or `latest`."),
    )
    for flag, metavar, text in options:
        click.option(flag, metavar=metavar, help=text)(command)
    return command


async def _chosen_copy(
    client: Client, database: Database, backup: str | None, at: str | None, before: str | None
) -> AbstractAsyncContextManager[PrintedDump] | None:
    if [backup, at, before].count(None) < 2:
        raise click.UsageError("give only one of --backup, --at and --before")
    if backup is not None:
        return backups.opened(client, database, backup)
    if at is not None:
        return moments.opened(client, database, moments.parse(at, datetime.now(UTC)))
    if before is not None:
        moment = await moments.before_release(client, database, before)
        return moments.opened(client, database, moment)
    return None


@click.command()
@name_argument
@click.option("-f", "--file", type=click.Path(dir_okay=False, path_type=Path), help="Write here.")
@_copy_options
@on_cluster()
async def dump(cluster: Cluster, name: str, file: Path | None, **chosen: str | None) -> None:
    """Write a dump of Database NAME to standard output, or to a file."""
    file = None if file == Path("-") else file
    if file is None and sys.stdout.isatty():
        raise click.UsageError("a dump is not text; pass --file FILE, or redirect the output")
    database = await databases.read(cluster.client, cluster.key(name))
    opened = await _chosen_copy(cluster.client, database, **chosen)
    with destination(file) as write:
        if opened:
            async with opened as copy:
                await copy.write_to(write)
        else:
            await dumps.dump(cluster.client, database, write)
    if file:
        say(f"Wrote {format_bytes(file.stat().st_size)}B to {file}.", err=True)


@click.command()
@name_argument
@click.option("-f", "--file", type=click.File("rb"), help="Read this dump.")
@_copy_options
@click.option("--into", metavar="OTHER", help="Leave NAME alone. OTHER is made if it is not there.")
@click.option("--undo/--no-undo", default=True, help="First save what is replaced.")
@click.option("-y", "--yes", is_flag=True, help="Replace the data that it holds.")
@result_option()
@on_cluster()
async def restore(
    cluster: Cluster,
    name: str,
    file: BinaryIO | None,
    into: str | None,
    undo: bool,
    yes: bool,
    **chosen: str | None,
) -> None:
    """Replace the data of Database NAME with one of its copies, or with a dump.

    A dump comes from --file or standard input. The data stays as it is unless all of it loads.
    """
    client = cluster.client
    source = await databases.read(client, cluster.key(name))
    opened = await _chosen_copy(client, source, **chosen)
    if opened and file:
        raise click.UsageError("give either --file, or one of --backup, --at and --before")
    key = Cluster(client, source.key.namespace).key(into) if into else source.key
    async with AsyncExitStack() as stack:
        chunks = None if opened else _read(file or sys.stdin.buffer, source)
        target = await _existing_target(client, source, key)
        if target and not yes:
            await _confirm_replacing(client, target, undo)
        if opened:
            copy = await stack.enter_async_context(opened)
            say(f"Restoring {copy.described}", err=True)
            chunks = copy.chunks()
        assert chunks
        target = target or await _new_target(client, source, key)
        replaced = await restores.restore(client, target, chunks, note, keep_replaced=undo)
    held = await dumps.contents(client, target)
    say(f"Restored {key.name}: {count(held, ENGINES[source.spec.engine].counted)}.")
    if replaced:
        say(f"To undo it: koptan db restore {key} --backup {replaced.file}")


def _read(file: BinaryIO, database: Database) -> AsyncIterator[bytes]:
    """Refuses at once what is no dump."""
    if file.isatty():
        raise click.UsageError("pass --backup, --at, --before or --file, or pipe a dump in")
    start = file.read(CHUNK_BYTES)
    dumps.check_start(ENGINES[database.spec.engine], database.key.name, start)

    async def chunks() -> AsyncIterator[bytes]:
        yield start
        while chunk := file.read(CHUNK_BYTES):
            yield chunk

    return chunks()


async def _existing_target(client: Client, source: Database, key: Key) -> Database | None:
    obj = await client.get(kinds.DATABASE, *key)
    target = Database.of(obj) if obj else None
    if target and target.spec.engine != source.spec.engine:
        raise Problem(
            Reason.INVALID_INPUT,
            f"{key.name} is {target.spec.engine}, and can't take the data of {source.spec.engine};"
            " name another Database, or a new one",
        )
    if not target and await databases.parts_of(client, key):
        raise Problem(
            Reason.NAME_TAKEN,
            f"a deleted Database {key.name} left its data; choose another name,"
            f" or delete that with `koptan db delete {key} --yes`",
        )
    return target


async def _new_target(client: Client, source: Database, key: Key) -> Database:
    spec = source.spec.model_dump(
        by_alias=True,
        exclude_defaults=True,
        include={"engine", "size", "storage_class_name", "resources", "provider"},
    )
    spec |= source.status.model_dump(include={"version", "extensions"}, exclude_defaults=True)
    await databases.create(client, key, spec)
    say(f"Created Database {key}.", err=True)
    return await databases.until_ready(client, key, restores.START_SECONDS, note)


async def _confirm_replacing(client: Client, target: Database, undo: bool) -> None:
    if not restores.has_lost_its_data(target) and (held := await dumps.contents(client, target)):
        counted = count(held, ENGINES[target.spec.engine].counted)
        fate = "" if undo and target.is_backed_up else ", for good"
        confirm_loss(f"Replace the {counted} of {target.key.name}{fate}?", "replace them")


@click.command()
@name_argument
@click.option("--list", "only_list", is_flag=True, help="List the saved dumps, and take none.")
@result_option()
@on_cluster()
async def backup(cluster: Cluster, name: str, only_list: bool) -> None:
    """Take a dump of Database NAME now. It pushes out no older one."""
    database = await databases.read(cluster.client, cluster.key(name))
    if not only_list:
        taken = await backups.take_now(cluster.client, database)
        say(f"Saved {taken.file} ({format_bytes(taken.bytes)}B).")
        return
    saved = await backups.saved(cluster.client, database)
    table(("DUMP", "SIZE"), [(dump.file, f"{format_bytes(dump.bytes)}B") for dump in saved])
    if archive := database.status.archive:
        if archive.phase == "AfterRestart":
            note(f"--at has no moments yet: {moments.why_no_archive(database)}.")
        else:
            for span in await moments.spans(cluster.client, database):
                note(f"--at takes any moment {span}.")
