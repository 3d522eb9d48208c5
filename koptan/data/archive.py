"""PostgreSQL's log, followed from a Pod of its own, so that any recent moment can be restored.

The server never waits for the archive: past a limit, it drops the log that was not fetched.
"""

import re
from datetime import datetime
from typing import NamedTuple

from koptan.api.base import seconds_since, timestamp
from koptan.api.database import Archive
from koptan.data import pods, server
from koptan.data.naming import ARCHIVE, READER, Names
from koptan.data.scripts import script
from koptan.database_engines.postgres import ENGINE as POSTGRES
from koptan.errors import Problem
from koptan.kube import kinds, names
from koptan.kube.kinds import Obj
from koptan.kube.pods import Pod
from koptan.reasons import Reason

KEPT_DAYS = 7
FOLDER = "/archive"
REPLAYED = "/scratch/dump"
CONTAINER = "archive"
START_SECONDS = 600
_RESOURCES = {
    "requests": {"cpu": "10m", "memory": "32Mi"},
    "limits": {"cpu": "1", "memory": "256Mi"},
}
_BASE = re.compile(r"^(([0-9]+)/base-(\w+)) (\w+)$", re.MULTILINE)


def deployment(named: Names, image: str, login_revision: str) -> Obj:
    container = {
        "name": CONTAINER,
        "image": image,
        "command": script("archive.sh", named.server, str(KEPT_DAYS)),
        "env": [pods.password_variable("PGPASSWORD", named.server)],
        "resources": _RESOURCES,
        "startupProbe": pods.until_it_exists("/tmp/following"),
    }
    pod = pods.pod_spec(container, {FOLDER: named.archive}, {"/tmp": {}})
    metadata = {
        "labels": named.labels(ARCHIVE),
        "annotations": {server.SETTINGS_ANNOTATION: login_revision},
    }
    template = pods.on_the_node_of(named.archive, {"metadata": metadata, "spec": pod}, leads=True)
    spec = pods.one_at_a_time(named.selector(ARCHIVE), template)
    return named.new(kinds.DEPLOYMENT, named.archive, ARCHIVE, spec=spec)


def reader_pod(named: Names, database: Obj, image: str) -> Obj:
    scratch: dict[str, Obj] = {"/scratch": {}, "/tmp": {}}
    spec = pods.pod_spec(pods.idle_container(image), {FOLDER: named.archive}, scratch)
    template = pods.on_the_node_of(named.archive, pods.one_run(named.selector(READER), spec))
    return pods.reader_pod(database, named.archive, template)


def replay(base: str, moment: datetime | None, *, or_earlier: bool = False) -> list[str]:
    """The command that writes REPLAYED. With no `base`, it starts from the newest."""
    save = POSTGRES.script("save", "/scratch", REPLAYED, "plain")
    target = moment.isoformat(" ") if moment else ""
    return script("recover.sh", base, target, "or-earlier" * or_earlier, *save)


def state(
    named: Names, before: Archive | None, followers: list[Pod], served: Pod | None, now: datetime
) -> Archive:
    """From the archive's Pods and the server's. A failure lasts until the log is followed again."""
    before = before or Archive(phase="Starting", since=timestamp(now))

    def becomes(phase: str, message: str = "") -> Archive:
        since = before.since if phase == before.phase else timestamp(now)
        return Archive.model_validate({"phase": phase, "since": since, "message": message})

    if any(pod.is_ready for pod in followers):
        return becomes("Following")
    if not (served and served.is_ready):
        return before if before.phase == "Failed" else becomes("Starting")
    serves_since = served.condition("Ready").time
    live = [pod for pod in followers if not pod.deleted]
    for container in (pod.container(CONTAINER) for pod in live):
        end = container.exit or container.earlier_exit
        # An earlier end was the server's absence.
        if end and end.code and not end.is_lost and end.time > serves_since:
            return becomes("Failed", _with_cure(named, end.last_words[-1000:]))
    if before.phase == "Failed":
        return before
    waited = seconds_since(max(before.since, serves_since), now)
    is_running = any(pod.container(CONTAINER).is_running for pod in live)
    if before.phase == "Starting" and waited > START_SECONDS and not is_running:
        cure = f"kubectl describe pod -l {names.COMPONENT_LABEL}={ARCHIVE}"
        return becomes("Failed", f"its Pod does not start; see why with: {cure}")
    return becomes("Starting")


def _with_cure(named: Names, said: str) -> str:
    if "No space left" not in said:
        return said
    return f"{said}\nMake room with `koptan db set {named.database.name} --backup-size SIZE`"


class Base(NamedTuple):
    """A base backup, and the log after it."""

    path: str
    series: str
    ended: datetime
    log_ends: datetime


def bases(listing: str) -> list[Base]:
    """What list-archive.sh printed, oldest first."""
    found = [
        Base(path, series, datetime.fromisoformat(ended), datetime.fromisoformat(log_ends))
        for path, series, ended, log_ends in _BASE.findall(listing)
    ]
    return sorted(found, key=lambda base: base.ended)


def spans(found: list[Base]) -> list[str]:
    """The times that can be restored, for people."""
    firsts = sorted({base.series: base for base in reversed(found)}.values())
    return [f"after {timestamp(base.ended)} until {timestamp(base.log_ends)}" for base in firsts]


def base_for(name: str, found: list[Base], moment: datetime | None) -> Base:
    """The one from which the least log leads to `moment`; to the end of the log for None."""
    # A base's time is cut to whole seconds, so it may have ended later in that second.
    usable = [b for b in found if moment is None or moment.replace(microsecond=0) > b.ended]
    if not usable:
        held = "; ".join(spans(found)) or "none yet"
        raise Problem(
            Reason.NOT_FOUND,
            f"the archive of {name} does not go back so far. It holds the moments: {held}."
            f" `koptan db backup {name} --list` shows the dumps too",
        )
    return usable[-1]
