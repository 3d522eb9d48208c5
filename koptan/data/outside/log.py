"""PostgreSQL's archive in the store: the Pod that ships it, and the moments that it holds."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from koptan.api.backup_store import TaskState
from koptan.api.base import seconds_since, timestamp
from koptan.data import archive, pods
from koptan.data.naming import Names
from koptan.data.outside.containers import LABELS, Restic
from koptan.data.outside.recovery import StoreSnapshot
from koptan.data.outside.tasks import LOGIN, START_SECONDS
from koptan.data.scripts import script
from koptan.kube import kinds, names
from koptan.kube.kinds import Obj
from koptan.kube.pods import Pod

SHIPS_LABEL = f"{names.PREFIX}ships"
CONTAINER = "ship"
PERIOD_SECONDS = 15


def deployment(restic: Restic, named: Names, days: int, login: str = "") -> Obj:
    """Apart from the archive's Pod, so that neither stops the other nor has the other's login."""
    name, selector = named.database.name, {SHIPS_LABEL: named.database.name}
    container = restic.container(CONTAINER, script("ship.sh", name, str(days), str(PERIOD_SECONDS)))
    container["resources"] |= {"requests": {"cpu": "10m", "memory": "64Mi"}}
    container["startupProbe"] = pods.until_it_exists("/tmp/shipping")
    pod = pods.pod_spec(container, {archive.FOLDER: named.archive}, {"/tmp": {}})
    metadata = {"labels": LABELS | selector, "annotations": {LOGIN: login}}
    template = {"metadata": metadata, "spec": pod}
    spec = pods.one_at_a_time(selector, pods.on_the_node_of(named.archive, template))
    obj = kinds.DEPLOYMENT.new(named.database.namespace, f"{named.server}-shipper", spec=spec)
    obj["metadata"]["labels"] = LABELS | selector
    return obj


def state(before: TaskState, shippers: Sequence[Pod], now: datetime) -> TaskState:
    """`succeeded_at` is since when it ships, and `tried_at` since when it does not."""
    if any(pod.is_ready for pod in shippers):
        return TaskState(name=before.name, succeeded_at=before.succeeded_at or timestamp(now))
    since, failure = before.tried_at or timestamp(now), before.failure
    live = [pod.container(CONTAINER) for pod in shippers if not pod.deleted]
    for end in (container.exit or container.earlier_exit for container in live):
        if end and end.code and not end.is_lost:
            failure = end.last_words[-1000:] or "its Pod failed"
    if seconds_since(since, now) > START_SECONDS and not any(one.is_running for one in live):
        cure = f"kubectl describe deployment,pod -l {SHIPS_LABEL}"
        failure = failure or f"its Pod does not start; see why with: {cure}"
    return TaskState(name=before.name, tried_at=since, failure=failure)


class Replay(NamedTuple):
    """A snapshot of the log, and a base backup that it follows."""

    log: StoreSnapshot
    base: str

    @property
    def begins(self) -> datetime:
        return datetime.fromisoformat(self.base.rpartition("base-")[2])

    def reaches(self, at: datetime | None) -> datetime:
        return min(self.log.time, at or self.log.time)


def replays(found: Sequence[StoreSnapshot]) -> list[Replay]:
    """From the snapshots of ship.sh, with those that reach furthest last."""
    kept = {(one.writer, one.value("base")) for one in found if one.task == "base"}
    usable = [
        Replay(one, base)
        for one in found
        for base in one.values("base")
        if one.task == "log" and (one.writer, base) in kept
    ]
    return sorted(usable, key=lambda replay: (replay.log.time, replay.begins))


def replay_for(
    found: Sequence[StoreSnapshot], at: datetime | None, dump: StoreSnapshot | None
) -> Replay | None:
    """None if no log leads as near to `at` as the dump does."""
    # A base's time is cut to whole seconds, so it may have ended later in that second.
    usable = [one for one in replays(found) if at is None or one.begins < at.replace(microsecond=0)]
    if usable and (dump is None or usable[-1].reaches(at) >= dump.time):
        return usable[-1]
    return None


def spans(found: Sequence[StoreSnapshot]) -> list[str]:
    """The times that can be restored, for people."""
    by_series: dict[str, list[Replay]] = {}
    for replay in replays(found):
        by_series.setdefault(replay.base.partition("/")[0], []).append(replay)
    ends = [(min(one.begins for one in each), each[-1].log.time) for each in by_series.values()]
    return [f"after {timestamp(first)} until {timestamp(last)}" for first, last in ends]
