"""`koptan backup restore`."""

from datetime import UTC, datetime
from pathlib import Path

import click

from koptan.api.base import timestamp
from koptan.cli.data.backup_targets import (
    FILE,
    app_argument,
    chosen_store,
    data_of,
    in_cluster_option,
    reachable,
    target,
)
from koptan.cli.data.db_copies import confirm_loss
from koptan.cli.options import Cluster, on_cluster
from koptan.cli.terminal import note, say
from koptan.client.data import (
    moments,
    recoveries,
    recovery_file,
    stores,
    volume_copies,
    volume_restores,
)
from koptan.client.data.recovery_file import REPOSITORY
from koptan.data.outside import recovery, tasks
from koptan.errors import Problem
from koptan.kube import kinds
from koptan.kube.client import Client
from koptan.kube.kinds import Key, key_of
from koptan.reasons import Reason


@click.command()
@app_argument
@click.option("--at", metavar="TIME", help="As it was then. Default: the newest copies.")
@click.option("--recovery-file", "file", type=FILE, help="For a namespace that has no store.")
@click.option(
    "--from", "source", metavar="NAMESPACE[@ID]", default="", help="If the store has several."
)
@click.option("--replace", is_flag=True, help="Also the databases and volumes that are there.")
@click.option("--dumps", is_flag=True, help="Take PostgreSQL from a dump, and not from its log.")
@in_cluster_option
@click.option("-y", "--yes", is_flag=True, help="Do not ask before --replace.")
@on_cluster()
async def restore(
    cluster: Cluster,
    name: str | None,
    at: str | None,
    file: Path | None,
    source: str,
    replace: bool,
    dumps: bool,
    in_cluster: bool,
    yes: bool,
) -> None:
    """Bring back what is missing of app or Project NAME, or of the whole namespace."""
    client, key = cluster.client, target(cluster, name)
    moment = moments.parse(at, datetime.now(UTC)) if at else None
    if in_cluster and (file or source):
        raise click.UsageError("--in-cluster reads no store; leave out --recovery-file and --from")
    present = await stores.find(client, key.namespace)
    if name and not in_cluster and (present.is_unfinished if present else file):
        raise Problem(
            Reason.INVALID_INPUT,
            f"namespace {key.namespace} has yet to be restored, and its next copies would push out"
            f" the apps other than {key.name}. Leave the name out, to restore them all",
        )
    store = await (
        _recovered_store(client, key, file)
        if file
        else chosen_store(client, key.namespace, in_cluster)
    )
    if store.spec.in_cluster:
        await _restore_volumes(client, store, key, moment, replace, yes)
        return
    async with stores.reader(client, store) as reader:
        history, found = await stores.snapshots(reader, store, source)
        work = recoveries.Recovery(
            client, store, reader, history, found, moment, replace, say, not dumps
        )
        objects = await work.objects(key.name)
        if replace:
            await volume_restores.refuse_if_mounted(client, key.namespace, objects)
            await _save_what_is_replaced(client, store, key, await work.overwritten(objects), yes)
        await work.bring_back(objects)
    if work.missing:
        raise Problem(
            Reason.NOT_FOUND,
            f"all else is back, but the store has no copy of {', '.join(work.missing)}."
            " Its apps wait until you create it",
        )


async def _restore_volumes(
    client: Client,
    store: stores.OutsideStore,
    key: Key,
    at: datetime | None,
    replace: bool,
    yes: bool,
) -> None:
    chosen, replaced = [], []
    for claim, found in await volume_copies.of_app(client, store, key.name):
        task = tasks.VOLUME + key_of(claim).name
        if copy := recovery.newest(found, task, at):
            chosen.append((claim, copy))
            replaced += [task] * await volume_restores.has_files(client, key_of(claim))
        else:
            note(f"{task} has no copy from then.")
    if not chosen:
        raise Problem(
            Reason.NOT_FOUND, "nothing was restored; `koptan backup list` shows the times"
        )
    if replace:
        await volume_restores.refuse_if_mounted(client, key.namespace, [one for one, _ in chosen])
        await _save_what_is_replaced(client, store, key, replaced, yes)
    for claim, copy in chosen:
        await volume_restores.bring_back(client, store, claim, copy, replace, say)
    note("Only volumes are copied here. A Database comes back with `koptan db restore`.")


async def _recovered_store(client: Client, key: Key, file: Path) -> stores.OutsideStore:
    login = recovery_file.read(file)
    present = await stores.login_of(client, await stores.find(client, key.namespace))
    if present and present.get(REPOSITORY) != login[REPOSITORY]:
        raise Problem(
            Reason.OTHER_STORE,
            f"namespace {key.namespace} is copied to another store; restore into a new namespace",
        )
    if present:
        return await stores.read(client, key.namespace)
    if not await client.get(kinds.SERVICE_ACCOUNT, key.namespace, "default"):
        await client.apply(kinds.NAMESPACE, kinds.NAMESPACE.new("", key.namespace))
    return await stores.connect(client, key.namespace, login, recovery.COMMAND, "reach")


async def _save_what_is_replaced(
    client: Client, store: stores.OutsideStore, key: Key, replaced: list[str], yes: bool
) -> None:
    if not replaced:
        return
    copyable = reachable(await data_of(client, key._replace(name="")))
    if unsaved := [task for task in replaced if task not in copyable]:
        raise Problem(
            Reason.NOT_SAVED,
            f"nothing was restored, as {', '.join(unsaved)} can't be copied first. That takes a"
            " Database that is Ready, or a volume that a Service names, with its backups on."
            " Bring a deleted app back first, without --replace; or delete the data, if it may go",
        )
    if not yes:
        confirm_loss(f"Replace {', '.join(replaced)} with the copies?", "replace them")
    store = await stores.read(client, *store.key)
    wanted = replaced if store.spec.in_cluster else [tasks.OBJECTS, *replaced]
    try:
        await stores.copy_now(client, store, wanted, say, are_replaced=True)
    except Problem as problem:
        cause = "nothing was restored, as what it replaces could not be saved first"
        raise Problem(problem.reason, f"{cause}: {problem.message}") from None
    undo = f"koptan backup restore {key.name} -n {key.namespace} --replace --at {timestamp()}"
    undo += " --in-cluster" * store.spec.in_cluster
    say(f"To undo what follows: {' '.join(undo.split())}")
