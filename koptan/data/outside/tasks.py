"""Decides which of a BackupStore's tasks runs next, and records how each ended.

The objects are copied whenever an app changes, and its data after each of its releases. A restore
then finds a release that is no newer than its data, which would leave a migration out.
"""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from koptan.api.backup_store import BackupStoreSpec, BackupStoreStatus, TaskState
from koptan.api.base import seconds_since, timestamp
from koptan.api.journal import Event
from koptan.data.backups import omission_of
from koptan.data.jobs import EndedJob
from koptan.kube import names
from koptan.kube.kinds import Obj, key_of
from koptan.reasons import Reason
from koptan.units import parse_duration

OBJECTS, CHECK, TIDY = "objects", "check", "tidy"
DATABASE, VOLUME, DRILL, LOG = "database/", "volume/", "drill/", "log/"
# On a BackupStore: "TOKEN TASK...", to run those tasks now.
COPY_NOW = f"{names.PREFIX}copy-now"
# On a BackupStore: changes with its login, which may be that of another bucket.
LOGIN = f"{names.PREFIX}login-revision"
# Begins the token of a restore that saves what it replaces, and tags those copies.
REPLACED = "replaced"
RETRY_SECONDS = START_SECONDS = 600
_DAY = 86400


class NamespaceContents(NamedTuple):
    """What a namespace holds."""

    apps: Sequence[str]
    # The tasks of its Databases and volumes, and those of them that can be copied now.
    data: Sequence[str]
    reachable: Sequence[str]
    # The tasks of all the data that exists, whether or not it is still copied.
    existing: Sequence[str] = ()
    # Changes with the spec or the release of any app.
    edits: str = ""
    # By task, the releases that use its data.
    releases: Mapping[str, Sequence[int]] = {}
    login: str = ""

    def mark(self, task: str) -> str:
        """Once it has changed, the task's last copy is out of date."""
        whole = [self.apps, self.data, self.edits]
        return names.fingerprint(
            [self.login, whole if task == OBJECTS else self.releases.get(task)]
        )


class StoreRun(NamedTuple):
    task: str
    occasion: str
    is_replaced: bool = False


def is_reachable(holder: Obj) -> bool:
    """Whether a Database or a claim can be copied now."""
    is_up = holder.get("status", {}).get("phase") in ("Ready", "Bound")
    return is_up and names.UNFINISHED not in names.annotations_of(holder)


def existing(claims: Sequence[Obj], databases: Sequence[Obj]) -> list[str]:
    """A deleted Database's claims, and those of its Cluster, still have its label."""
    owners = {names.labels_of(claim).get(names.DATABASE_LABEL, "") for claim in claims}
    owners |= {key_of(database).name for database in databases}
    volumes = [VOLUME + key_of(claim).name for claim in claims]
    return sorted([*volumes, *(DATABASE + name for name in owners if name)])


def occasion_of(request: str) -> str:
    return names.fingerprint(request)


def unanswered(status: BackupStoreStatus, request: str) -> list[str]:
    return [
        name
        for name in request.split()[1:]
        if not status.task(name).occasion.startswith(occasion_of(request))
    ]


def next_run(
    spec: BackupStoreSpec,
    status: BackupStoreStatus,
    contents: NamespaceContents,
    request: str,
    now: datetime,
) -> StoreRun | None:
    if not (contents.apps or contents.data or status.tasks):
        return None
    asked, interval = occasion_of(request), parse_duration(spec.interval)
    objects, data = status.task(OBJECTS), list(map(status.task, contents.reachable))

    def is_older(task: TaskState, seconds: float) -> bool:
        patience = min(seconds, RETRY_SECONDS) if task.failure else seconds
        return task.tried_at is None or seconds_since(task.tried_at, now) >= patience

    def is_outdated(task: TaskState) -> bool:
        return not task.occasion.endswith(contents.mark(task.name))

    copies = data if spec.in_cluster else [objects, *data]
    for task in copies:
        if task.name in unanswered(status, request):
            return StoreRun(
                task.name, asked + contents.mark(task.name), request.startswith(REPLACED)
            )
    # So that apps that change all the time do not keep the rest from its turn.
    due = [
        task.name
        for task in data
        if is_older(task, interval) and (task.tried_at or "") < (objects.tried_at or "")
    ]
    if objects.succeeded_at and not objects.failure:
        copied = [name for name in contents.data if status.task(name).succeeded_at]
        drills = [DRILL + name.removeprefix(DATABASE) for name in copied if DATABASE in name]
        due += [name for name in (*drills, CHECK) if is_older(status.task(name), 7 * _DAY)]
        due += [TIDY] * is_older(status.task(TIDY), _DAY)
    due += [task.name for task in copies if is_older(task, interval) or is_outdated(task)]
    if not due:
        return None
    if due[0] in contents.data and not spec.in_cluster and is_outdated(objects):
        # It goes before its release is copied, so it must follow that again.
        return StoreRun(due[0], asked + status.task(due[0]).occasion[len(asked) :])
    return StoreRun(due[0], asked + contents.mark(due[0]))


def expired(status: BackupStoreStatus, days: int, now: datetime) -> list[str]:
    """The data that has been gone for so many days."""
    return [
        task.name
        for task in status.tasks
        if task.gone_at and seconds_since(task.gone_at, now) >= days * _DAY
    ]


def record(status: BackupStoreStatus, run: StoreRun, began: str, end: EndedJob) -> None:
    task = status.task(run.task)
    task.tried_at, task.job, task.occasion = began, end.name, run.occasion
    if end.has_succeeded:
        task.succeeded_at, task.failure = began, ""
        task.found = end.said.partition("\nleft out: ")[0][-200:]
        task.omission = omission_of(run.task.removeprefix(DATABASE), end)
    else:
        task.failure = end.said[-1000:] or "its Job failed"
    put(status, task)


def put(status: BackupStoreStatus, task: TaskState) -> None:
    others = [other for other in status.tasks if other.name != task.name]
    status.tasks = sorted([*others, task], key=lambda one: one.name)


def note_gone(status: BackupStoreStatus, contents: NamespaceContents, now: datetime) -> None:
    """What is no longer copied can't fail. It is gone only once its data is."""
    for task in list(status.tasks):
        is_idle = task.name.replace(DRILL, DATABASE) not in contents.data
        if task.name.startswith(DRILL) and is_idle:
            status.tasks.remove(task)
        elif task.name.startswith((DATABASE, VOLUME)):
            is_gone = is_idle and task.name not in contents.existing
            task.gone_at = (task.gone_at or timestamp(now)) if is_gone else None
            if is_idle:
                task.failure = task.omission = ""


def drop_tidied(spec: BackupStoreSpec, status: BackupStoreStatus) -> None:
    """An entry stays until `tidy` has deleted its last copy."""
    if spec.in_cluster:
        status.tasks = [task for task in status.tasks if not task.gone_at]  # its claim has them
    elif tidied := status.task(TIDY).succeeded_at:
        deleted = expired(status, spec.keep_days + 1, datetime.fromisoformat(tidied))
        status.tasks = [task for task in status.tasks if task.name not in deleted]


def show(spec: BackupStoreSpec, status: BackupStoreStatus, namespace: str) -> Event | None:
    """Returns the event that it recorded. A store that is down fails every task, in one alert."""
    before = status.condition("BackedUp")
    had_failed = status.reason("BackedUp") == Reason.BACKUP_FAILED
    backup = f"The backup of namespace {namespace}"
    backup += "'s volumes in the cluster" if spec.in_cluster else " to its store"
    copied = [t.succeeded_at for t in status.tasks if spec.in_cluster or t.name == OBJECTS]
    if failed := [task for task in status.tasks if task.failure]:
        listed = ", ".join(task.name for task in failed)
        status.message = f"{backup} failed ({listed}); earlier copies stay\n{failed[0].failure}"
        if spec.in_cluster and "space left" in status.message:
            status.message += "\nGrow the volume's claim that ends in -copies, or lower keepDays"
        status.set_condition("BackedUp", False, "BackupFailed", status.message)
        event = None if had_failed else Event(kind="BackupFailed", message=status.message)
    elif omissions := [task.omission for task in status.tasks if task.omission]:
        status.message = "\n".join([f"{backup} is not whole", *omissions])
        is_told = before is not None and before.message == status.message
        status.set_condition("BackedUp", False, "PartlyFailed", status.message)
        event = None if is_told else Event(kind="BackupFailed", message=status.message)
    elif began := max(filter(None, copied), default=None):
        status.message = f"The last round of copies began at {began}"
        has_recovered = before is not None and before.status == "False"
        status.set_condition("BackedUp", True, "Copied", status.message)
        message = f"{backup} works again"
        event = Event(kind="BackupRecovered", message=message) if has_recovered else None
    else:
        status.message, event = "Nothing has been copied yet", None
    if event:
        status.record(event)
    return event
