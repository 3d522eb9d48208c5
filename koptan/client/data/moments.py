"""A PostgreSQL Database as it was at some moment, made from its archive."""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import UTC, datetime, timedelta

from koptan.api.base import timestamp
from koptan.api.cd import CDStatus
from koptan.api.database import ArchivePlace
from koptan.api.run import RELEASE
from koptan.client.data import backups, cluster_moments, readers
from koptan.client.data.databases import Database
from koptan.client.data.dumps import ServerContainer
from koptan.client.data.readers import PrintedDump
from koptan.data import archive
from koptan.data.scripts import script
from koptan.database_engines.postgres import ENGINE as POSTGRES
from koptan.errors import Problem
from koptan.kube import kinds, names
from koptan.kube.client import Client
from koptan.kube.kinds import key_of
from koptan.reasons import Reason
from koptan.units import parse_duration

# The archive commits every five seconds, and a recovery needs a commit after its moment.
_SETTLING = timedelta(seconds=8)


def parse(typed: str, now: datetime) -> datetime | None:
    """None for `latest`. A time with no zone is refused: the wrong hour would lose data."""
    text = typed.strip().upper()
    if text == backups.LATEST.upper():
        return None
    try:
        if text.endswith(" AGO"):
            moment = now - timedelta(seconds=parse_duration(text.removesuffix(" AGO").lower()))
        else:
            moment = datetime.fromisoformat(re.sub(r" ?UTC$", "Z", text))
    except (ValueError, OverflowError):
        moment = None
    if moment is None or moment.tzinfo is None:
        raise Problem(
            Reason.INVALID_INPUT,
            f"write the time with its zone, such as {timestamp(now)} or"
            f" '{now:%Y-%m-%d} 14:30+02:00'; or as '90m ago', or `latest`",
        )
    if moment > now + timedelta(seconds=2):
        raise Problem(Reason.INVALID_INPUT, f"that time is yet to come: it is now {timestamp(now)}")
    return moment.astimezone(UTC)


async def before_release(client: Client, database: Database, wanted: str) -> datetime:
    """When the migration of `[SERVICE/]vN` began; once its Job is gone, when the release did."""
    namespace, name = database.key
    found = re.fullmatch(r"(?:([a-z0-9.-]+)/)?[vV]?([0-9]{1,9})", wanted)
    if not found:
        raise Problem(Reason.INVALID_INPUT, "write the release as v12, or as SERVICE/v12")
    apps, number = [found[1]], int(found[2])
    if not found[1]:
        services = await client.list_all(kinds.SERVICE, namespace)
        apps = [
            key_of(service).name
            for service in services
            if name in [use["name"] for use in service["spec"].get("databases", [])]
        ]
    if len(apps) != 1:
        used = f"is used by {', '.join(apps)}" if apps else "is used by no Service"
        raise Problem(
            Reason.INVALID_INPUT, f"{name} {used}; say whose release, as SERVICE/v{number}"
        )
    cd = await client.get(kinds.CD, namespace, names.cd_name(apps[0]))
    records = CDStatus.model_validate((cd or {}).get("status", {})).releases
    began = next((one.started_at for one in records if one.release == number), None)
    if not began:
        raise Problem(
            Reason.NOT_FOUND,
            f"{apps[0]} has no record of when v{number} began;"
            f" `koptan history {apps[0]}` lists its releases, and --at takes a time",
        )
    labels = (
        f"{names.CD_LABEL}={names.cd_name(apps[0])},{names.PROCESS_LABEL}={RELEASE},"
        f"{names.RELEASE_LABEL}={number}"
    )
    jobs = await client.list_all(kinds.JOB, namespace, labels=labels)
    starts = [time for job in jobs if (time := job["metadata"]["creationTimestamp"]) >= began]
    return datetime.fromisoformat(min(starts, default=began))


async def spans(client: Client, database: Database) -> list[str]:
    if place := _place_of(database):
        return await cluster_moments.spans(client, database, place)
    async with _reader(client, database) as reader:
        return archive.spans(await _bases(reader))


@asynccontextmanager
async def opened(
    client: Client, database: Database, moment: datetime | None
) -> AsyncIterator[PrintedDump]:
    """Replays the log in a server of its own. None is the last moment that the archive has."""
    name = database.key.name
    described = f"{name} as it was at {timestamp(moment) if moment else 'the end of its archive'}"
    if place := _place_of(database):
        async with cluster_moments.opened(client, database, place, moment, described) as copy:
            yield copy
        return
    async with _reader(client, database) as reader:
        base = archive.base_for(name, await _bases(reader), moment)
        if moment:
            await asyncio.sleep(max(0, (moment + _SETTLING - datetime.now(UTC)).total_seconds()))
        await reader.output(archive.replay(base.path, moment), f"could not make {described}")
        yield PrintedDump(reader, ["cat", archive.REPLAYED], described)


def _place_of(database: Database) -> ArchivePlace | None:
    return database.status.archive.place if database.status.archive else None


async def _bases(reader: ServerContainer) -> list[archive.Base]:
    listing = await reader.output(script("list-archive.sh"), "could not read the archive")
    return archive.bases(listing)


@asynccontextmanager
async def _reader(client: Client, database: Database) -> AsyncIterator[ServerContainer]:
    if await client.get(kinds.CLAIM, database.key.namespace, database.names.archive) is None:
        cure = f"`koptan db backup {database.key.name} --list` shows its dumps"
        raise Problem(Reason.NO_ARCHIVE, f"{why_no_archive(database)}; {cure}")
    image = await backups.image_of(client, database)
    pod = archive.reader_pod(database.names, database.obj, image)
    async with readers.reader(client, pod) as reader:
        yield reader


def why_no_archive(database: Database) -> str:
    name, status = database.key.name, database.status
    if database.spec.engine != POSTGRES.name:
        return "only PostgreSQL can go back to any moment"
    if status.provider == "cloudnative-pg":
        cure = f"`koptan db set {name} --object-store NAME`"
        return f"under CloudNativePG, {name} keeps its moments only after {cure}"
    if status.archive and status.archive.phase == "AfterRestart":
        restart = f"kubectl delete pod {database.names.pod} -n {database.key.namespace}"
        return f"the archive of {name} begins when its server next starts, as after `{restart}`"
    return f"{name} has no archive" + (" yet" if database.is_backed_up else ", nor any backups")
