"""The dumps on a Database's own claim: takes one now, lists them and opens one."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from koptan.api.database import Dump
from koptan.client.data import databases, dumps, readers
from koptan.client.data.databases import Database
from koptan.client.data.dumps import ServerContainer
from koptan.client.data.readers import PrintedDump
from koptan.data import backups, jobs
from koptan.data.scripts import script
from koptan.errors import Problem
from koptan.kube import kinds
from koptan.kube.client import Client
from koptan.kube.kinds import Key, key_of
from koptan.reasons import Reason

LATEST = "latest"


async def start_now(client: Client, database: Database, why: backups.Occasion = "manual") -> Key:
    """Returns the Job's key."""
    cron_job = await client.get(kinds.CRONJOB, database.key.namespace, database.names.backup)
    if cron_job is None:
        raise _no_backups(database)
    return key_of(await client.create(kinds.JOB, backups.job_now(cron_job, why)))


async def take_now(client: Client, database: Database, why: backups.Occasion = "manual") -> Dump:
    key = await start_now(client, database, why)
    while True:
        await asyncio.sleep(databases.POLL_SECONDS)
        job = await client.get(kinds.JOB, *key)
        if job is None:
            raise Problem(Reason.BACKUP_FAILED, f"Job {key.name} was deleted before it ended")
        pods = await client.list_all(kinds.POD, key.namespace, labels=f"job-name={key.name}")
        if ended := jobs.end_of(job, pods):
            if not ended.has_succeeded:
                raise Problem(Reason.BACKUP_FAILED, backups.failure_of(database.key.name, ended))
            if omission := backups.omission_of(database.key.name, ended):
                kept = backups.dump_of(ended).file
                raise Problem(Reason.BACKUP_FAILED, f"{omission}. The rest is saved in {kept}")
            return backups.dump_of(ended)


async def saved(client: Client, database: Database) -> list[Dump]:
    """Oldest first."""
    async with _reader(client, database) as reader:
        return await _list(reader)


def chosen(name: str, found: list[Dump], wanted: str) -> Dump:
    """`latest` is never what a restore replaced, or the same restore twice would undo itself."""
    for dump in reversed(found):
        if dump.file == wanted or (wanted == LATEST and not backups.was_replaced(dump)):
            return dump
    there = ", ".join(dump.file for dump in found[-10:]) or "none yet"
    raise Problem(Reason.NOT_FOUND, f"{name} has no dump {wanted}; it has: {there}")


@asynccontextmanager
async def opened(client: Client, database: Database, wanted: str) -> AsyncIterator[PrintedDump]:
    async with _reader(client, database) as reader:
        file = chosen(database.key.name, await _list(reader), wanted).file
        yield PrintedDump(reader, ["cat", f"{backups.FOLDER}/{file}"], f"the dump {file}")


async def image_of(client: Client, database: Database) -> str:
    """Only the operator knows which image an admin has chosen."""
    cron_job = await client.get(kinds.CRONJOB, database.key.namespace, database.names.backup)
    if cron_job:
        pod = cron_job["spec"]["jobTemplate"]["spec"]["template"]
    else:
        pod = (await dumps.server_of(client, database)).pod
    return str(pod["spec"]["containers"][0]["image"])


async def _list(reader: ServerContainer) -> list[Dump]:
    listed = await reader.output(script("list-dumps.sh"), "could not list the dumps")
    return sorted(backups.listed(listed), key=lambda dump: dump.file)


@asynccontextmanager
async def _reader(client: Client, database: Database) -> AsyncIterator[ServerContainer]:
    if await client.get(kinds.CLAIM, database.key.namespace, database.names.backup) is None:
        raise _no_backups(database)
    pod = backups.reader_pod(database.names, database.obj, await image_of(client, database))
    async with readers.reader(client, pod) as reader:
        yield reader


def _no_backups(database: Database) -> Problem:
    name = database.key.name
    if database.is_backed_up:
        return Problem(Reason.NO_BACKUPS, f"{name} takes no dumps yet: {database.status.message}")
    return Problem(
        Reason.NO_BACKUPS,
        f"{name} is not backed up; save a dump with `koptan db dump {name}`, or,"
        f" unless it is a preview's, turn backups on with `koptan db set {name} --backup on`",
    )
