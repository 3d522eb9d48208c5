"""A Database's copies: lists them, takes one, and restores one or a moment."""

import logging
from datetime import UTC, datetime

from aiohttp import web

from koptan.client.data import backups, moments, restores
from koptan.client.data.databases import Database
from koptan.client.failures import unless_forbidden
from koptan.console.forms import at_field
from koptan.console.pages.databases import DatabaseRow, list_of
from koptan.console.request import PageRequest
from koptan.data import jobs
from koptan.data.naming import BACKUP
from koptan.kube import kinds

log = logging.getLogger(__name__)


async def listing(request: PageRequest) -> web.Response:
    obj, namespace = await request.read(kinds.DATABASE), request.key.namespace
    database = Database.of(obj)
    labels = ",".join(map("=".join, database.names.selector(BACKUP).items()))
    found = await unless_forbidden(request.client.list_all(kinds.JOB, namespace, labels=labels))
    running = [job for job in found or [] if not jobs.end_of(job, [])]
    return await request.page(
        "database_copies",
        database=DatabaseRow.of(obj),
        running=[job["metadata"]["creationTimestamp"] for job in running],
        why_no_archive=moments.why_no_archive(database),
        may_run_jobs=await request.may("create", kinds.JOB, namespace),
        may_restore=await request.may("create", kinds.POD, namespace),
        shown={},
    )


async def back_up(request: PageRequest) -> web.Response:
    key = request.key
    await request.require("create", kinds.JOB, key.namespace)
    await backups.start_now(request.client, Database.of(await request.read(kinds.DATABASE)))
    return request.done(f"Backing up {key.name}.", list_of(key))


async def restore(request: PageRequest) -> web.Response:
    """A restore goes on if the browser leaves, as the server does not cancel a request."""
    client, key, form = request.client, request.key, request.form
    await request.require("create", kinds.POD, key.namespace)
    database = Database.of(await request.read(kinds.DATABASE))
    if form["dump"]:
        opened = backups.opened(client, database, form["dump"])
    else:
        with at_field("at"):
            opened = moments.opened(client, database, moments.parse(form["at"], datetime.now(UTC)))
    async with opened as copy:
        replaced = await restores.restore(client, database, copy.chunks(), log.debug)
    undo = f" To undo it, restore {replaced.file}." if replaced else ""
    return request.done(f"Restored {copy.described}.{undo}", f"/databases/{key}/copies")
