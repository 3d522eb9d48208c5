"""Replaces a Database's data, and keeps what it held."""

from collections.abc import AsyncIterator, Callable

from koptan.api.database import Dump
from koptan.client.data import backups, databases, dumps
from koptan.client.data.databases import Database
from koptan.errors import Problem
from koptan.kube import kinds, names
from koptan.kube.client import Client
from koptan.kube.kinds import Key, Kind
from koptan.kube.names import UNFINISHED
from koptan.reasons import Reason

START_SECONDS = 1800


def has_lost_its_data(database: Database) -> bool:
    return database.status.reason("Ready") == Reason.DATA_MISSING


async def restore(
    client: Client,
    database: Database,
    chunks: AsyncIterator[bytes],
    show: Callable[[str], None],
    *,
    keep_replaced: bool = True,
) -> Dump | None:
    """Returns the dump of what was replaced, if one was taken."""
    name, replaced = database.key.name, None
    if has_lost_its_data(database):
        await mark_unfinished(client, kinds.DATABASE, database.key, "koptan db restore")
        database = await databases.start_afresh(client, database, START_SECONDS, show)
    elif keep_replaced and database.is_backed_up:
        try:
            if not await dumps.is_empty(client, database):
                show(f"Saving what {name} holds now")
                replaced = await backups.take_now(client, database, "replaced")
        except Problem as problem:
            raise Problem(
                problem.reason,
                f"nothing was restored, as what {name} holds could not be saved first;"
                f" `koptan db restore --no-undo` goes on without that. {problem.message}",
            ) from None
    await dumps.restore(client, database, chunks)
    if UNFINISHED in names.annotations_of(database.obj):
        await mark_unfinished(client, kinds.DATABASE, database.key, None)
    return replaced


async def mark_unfinished(client: Client, kind: Kind, key: Key, command: str | None) -> None:
    """Keeps apps and copies from what is empty or half filled. None takes the mark away."""
    await client.patch(kind, *key, {"metadata": {"annotations": {UNFINISHED: command}}})
