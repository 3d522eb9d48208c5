"""How old the newest good copies of an app's data are, and where they lie."""

from typing import NamedTuple

from koptan.api.backup_store import IN_CLUSTER, NAME, BackupStoreStatus
from koptan.api.run import Volume
from koptan.client.data.databases import Database
from koptan.client.state.chain import read_if_allowed
from koptan.client.text import age
from koptan.data.outside import tasks
from koptan.kube import kinds, names
from koptan.kube.client import Client
from koptan.kube.kinds import Obj, key_of

SETUP = "koptan backup setup --repository URL --recovery-file FILE"


class CopyAge(NamedTuple):
    task: str
    # Whether a copy outside the cluster can be made now, and whether there is one.
    is_reachable: bool
    is_outside: bool
    has_failed: bool
    described: str


async def of_apps(client: Client, namespace: str, services: list[Obj]) -> list[CopyAge]:
    """For each Database and volume of these Services that is backed up."""
    originals = [one for one in services if names.PREVIEW_LABEL not in names.labels_of(one)]
    used = {use["name"] for one in originals for use in one["spec"].get("databases", [])}
    claims = {
        volume.claim_of(key_of(one).name)
        for one in originals
        for volume in map(Volume.model_validate, one["spec"].get("volumes", []))
        if volume.is_backed_up
    }
    if not (used or claims):
        return []
    status, inside = [await _status(client, namespace, name) for name in (NAME, IN_CLUSTER)]
    found = []
    for name in sorted(used):
        obj = await read_if_allowed(client, kinds.DATABASE, namespace, name)
        if obj and Database.of(obj).is_backed_up:
            found.append(of_database(Database.of(obj), status))
    for name in sorted(claims):
        if claim := await read_if_allowed(client, kinds.CLAIM, namespace, name):
            task = inside.task(tasks.VOLUME + name)
            held = f"{age(task.succeeded_at)} old" if task.succeeded_at else "none yet"
            kept = [f"{held} in the cluster"]
            found.append(_copies(task.name, claim, status, kept, bool(task.failure)))
    return found


async def _status(client: Client, namespace: str, name: str) -> BackupStoreStatus:
    store = await read_if_allowed(client, kinds.BACKUP_STORE, namespace, name)
    return BackupStoreStatus.model_validate((store or {}).get("status", {}))


def of_database(database: Database, store: BackupStoreStatus) -> CopyAge:
    status, inside = database.status, []
    if status.is_true("Archiving"):
        inside.append("every commit in the cluster")
    elif status.last_backup:
        inside.append(f"{age(status.last_backup.time)} old in the cluster")
    has_failed = any(status.reason(type_).endswith("Failed") for type_ in ("BackedUp", "Archiving"))
    log = store.task(tasks.LOG + database.key.name)
    is_shipped = status.is_true("Archiving") and bool(log.succeeded_at)
    task = tasks.DATABASE + database.key.name
    return _copies(task, database.obj, store, inside, has_failed or bool(log.failure), is_shipped)


def _copies(
    name: str,
    obj: Obj,
    store: BackupStoreStatus,
    inside: list[str],
    has_failed: bool,
    is_shipped: bool = False,
) -> CopyAge:
    task, drill = store.task(name), store.task(name.replace(tasks.DATABASE, tasks.DRILL))
    has_failed = has_failed or bool(task.failure or task.omission or drill.failure)
    outside = f"{age(task.succeeded_at)} old outside" if task.succeeded_at else "none outside"
    outside = "under a minute old outside" if is_shipped else outside
    parts = [*inside, f"{outside} it" if inside else f"{outside} the cluster"]
    if drill.succeeded_at and drill.name != name:
        parts.append(f"drilled {age(drill.succeeded_at)} ago")
    described = f"{name}: {', '.join(parts)}{'; the last try failed' if has_failed else ''}"
    if command := names.annotations_of(obj).get(names.UNFINISHED):
        has_failed, described = True, f"{described}; not whole until `{command}` has ended"
    return CopyAge(
        name, tasks.is_reachable(obj), is_shipped or bool(task.succeeded_at), has_failed, described
    )
