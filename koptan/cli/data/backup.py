"""`koptan backup`: copies of a namespace's apps and data."""

import os
import secrets
from datetime import UTC
from pathlib import Path

import click

from koptan.api.base import timestamp
from koptan.cli.data.backup_restore import restore
from koptan.cli.data.backup_targets import (
    FILE,
    app_argument,
    chosen_store,
    data_of,
    in_cluster_option,
    reachable,
    target,
)
from koptan.cli.options import Cluster, on_cluster
from koptan.cli.terminal import note, say, table
from koptan.client.data import (
    backups,
    copy_ages,
    databases,
    recoveries,
    recovery_file,
    shipped_logs,
    stores,
    volume_copies,
)
from koptan.client.data.recovery_file import PASSWORD, REPOSITORY
from koptan.client.sizes import format_bytes
from koptan.client.text import age
from koptan.data.outside import log, recovery, tasks
from koptan.errors import Problem
from koptan.kube import kinds
from koptan.kube.client import Client
from koptan.kube.kinds import Key, Obj, key_of
from koptan.reasons import Reason
from koptan.units import format_duration, parse_duration


@click.group()
def backup() -> None:
    """Copy a namespace's apps and data out of the cluster, and bring them back."""


@backup.command()
@click.option("--repository", metavar="URL", required=True, help="Such as s3://BUCKET/FOLDER.")
@click.option("--recovery-file", "file", type=FILE, required=True, help="Gets the store's key.")
@click.option("--interval", metavar="DURATION", help="Between two copies. Default: 1h.")
@click.option("--keep-days", type=click.IntRange(1, 3650), metavar="N", help="Default: 7.")
@on_cluster()
async def setup(
    cluster: Cluster, repository: str, file: Path, interval: str | None, keep_days: int | None
) -> None:
    """Give the namespace a store. Its login comes from AWS_ACCESS_KEY_ID and its like."""
    client, namespace = cluster.client, cluster.namespace
    login = {REPOSITORY: recovery_file.repository(repository)}
    login |= recovery_file.store_login(os.environ)
    spec = {"interval": interval and _duration(interval), "keepDays": keep_days}
    saved = recovery_file.read(file) if file.exists() else {}
    if saved and saved[REPOSITORY] != login[REPOSITORY]:
        raise Problem(Reason.INVALID_INPUT, f"{file} has the key of another store; name a new file")
    present = await stores.login_of(client, await stores.find(client, namespace))
    is_own = present.get(REPOSITORY) == login[REPOSITORY]
    known = present if is_own else saved
    opening: stores.Opening = "create" if is_own else "create_unused"
    login[PASSWORD] = known.get(PASSWORD) or secrets.token_urlsafe(32)
    if not saved:
        recovery_file.write(file, login)  # first, so that no store has a key that nobody holds
    try:
        store = await stores.connect(client, namespace, login, "koptan backup setup", opening)
    except Problem:
        if not saved:
            file.unlink()
        raise
    recovery_file.write(file, login)
    await stores.finish(client, store, {name: value for name, value in spec.items() if value})
    say(f"Namespace {namespace} is now copied to {login[REPOSITORY]}.")
    say(f"Keep {file} safe and outside the cluster: nothing else can open those copies.")


@backup.command()
@app_argument
@in_cluster_option
@on_cluster()
async def now(cluster: Cluster, name: str | None, in_cluster: bool) -> None:
    """Copy app or Project NAME, or the whole namespace, and wait for it."""
    client, key = cluster.client, target(cluster, name)
    store = None if in_cluster else await stores.find(client, key.namespace)
    found = await data_of(client, key)
    if store:
        await stores.copy_now(client, store, [tasks.OBJECTS, *reachable(found)], say)
    elif found:
        await _copy_in_the_cluster(client, key.namespace, reachable(found))
        note(f"These copies lie in the cluster. For some outside it: {copy_ages.SETUP}")
    else:
        raise Problem(
            Reason.NO_STORE, f"there is no data to copy, and no store; see `{copy_ages.SETUP}`"
        )
    if left := [one.task for one in found if not one.is_reachable]:
        raise Problem(Reason.NOT_READY, f"not copied, as it is not ready: {', '.join(left)}")


async def _copy_in_the_cluster(client: Client, namespace: str, wanted: list[str]) -> None:
    if volumes := [task for task in wanted if task.startswith(tasks.VOLUME)]:
        await stores.copy_now(client, await stores.for_volumes(client, namespace), volumes, say)
    failures = []
    for task in (task for task in wanted if task not in volumes):
        database = await databases.read(client, Key(namespace, task.removeprefix(tasks.DATABASE)))
        try:
            say(f"Copied {task}: {(await backups.take_now(client, database)).file}")
        except Problem as problem:
            failures.append(problem)  # the other Databases still get their copy
    if failures:
        raise Problem(failures[0].reason, "\n".join(problem.message for problem in failures))


@backup.command("list")
@app_argument
@in_cluster_option
@on_cluster()
async def list_(cluster: Cluster, name: str | None, in_cluster: bool) -> None:
    """List the copies of app or Project NAME, or of the whole namespace."""
    client, key = cluster.client, target(cluster, name)
    store = await chosen_store(client, key.namespace, in_cluster)
    spans: list[str] = []
    if store.spec.in_cluster:
        copied = await volume_copies.of_app(client, store, key.name)
        found = [snapshot for one in copied for snapshot in one.snapshots]
    else:
        found, spans = await _copies_outside(client, store, key.name)
    rows = [
        (
            timestamp(one.time.astimezone(UTC)),
            one.task + " (replaced)" * (tasks.REPLACED in one.tags),
            f"{format_bytes(one.bytes)}B",
            ",".join(one.apps),
        )
        for one in found
    ]
    table(("TIME", "COPY OF", "SIZE", "APPS"), rows)
    for span in spans:
        note(span)
    for task in store.status.tasks:
        if task.failure:
            note(f"{task.name} failed: {task.failure}")
        elif task.omission:
            note(task.omission)
        elif task.name.startswith(tasks.DRILL):
            note(f"{task.name} restored {task.found}, {age(task.succeeded_at)} ago.")


async def _copies_outside(
    client: Client, store: stores.OutsideStore, app: str
) -> tuple[list[recovery.StoreSnapshot], list[str]]:
    """With the moments that the logs hold."""
    async with stores.reader(client, store) as reader:
        history, found = await stores.snapshots(reader, store)
        if app:
            work = recoveries.Recovery(
                client, store, reader, history, found, None, False, say, False
            )
            own = _data_tasks(await work.objects(app))
            found = [one for one in found if one.task in own or app in one.apps]
        spans = []
        for task in sorted({one.task for one in found if one.task.startswith(tasks.DATABASE)}):
            logs = await shipped_logs.snapshots(reader, history, task.removeprefix(tasks.DATABASE))
            spans += [f"The log of {task} has any moment {span}." for span in log.spans(logs)]
    return found, spans


backup.add_command(restore)


def _data_tasks(objects: list[Obj]) -> set[str]:
    prefixes = {kinds.DATABASE.name: tasks.DATABASE, kinds.CLAIM.name: tasks.VOLUME}
    return {prefixes[obj["kind"]] + key_of(obj).name for obj in objects if obj["kind"] in prefixes}


def _duration(typed: str) -> str:
    try:
        seconds = parse_duration(typed)
    except ValueError as error:
        raise click.UsageError(str(error)) from None
    if seconds < 60:
        raise click.UsageError("--interval must be 1m or more")
    return format_duration(seconds)
