"""Decides which copies and objects a restore brings back."""

import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple

from koptan.api.base import timestamp
from koptan.api.checkpoint import ANNOTATION, Checkpoint
from koptan.api.run import Volume
from koptan.data.naming import Names
from koptan.data.outside.tasks import DATABASE, OBJECTS, REPLACED, VOLUME
from koptan.errors import Problem
from koptan.kube import kinds, names
from koptan.kube.kinds import Key, Obj, key_of
from koptan.kube.names import UNFINISHED
from koptan.reasons import Reason

COMMAND = "koptan backup restore"
_KEPT_METADATA = ("name", "labels", "annotations")
# What the old cluster's controllers wrote on a claim.
_BINDING_PREFIXES = ("pv.kubernetes.io/", "volume.kubernetes.io/", "volume.beta.kubernetes.io/")
_NAMING_LABELS = (names.SERVICE_LABEL, names.DATABASE_LABEL, names.SELFSERVICE_LABEL)


class StoreSnapshot(NamedTuple):
    id: str
    task: str
    time: datetime
    tags: list[str]
    bytes: int

    def values(self, name: str) -> list[str]:
        return [tag.partition("=")[2] for tag in self.tags if tag.startswith(f"{name}=")]

    def value(self, name: str) -> str:
        return next(iter(self.values(name)), "")

    @property
    def apps(self) -> list[str]:
        return self.values("app")

    @property
    def writer(self) -> str:
        return self.value("writer")


class History(NamedTuple):
    """One writer's copies, and those of the writers before it until each was restored from."""

    # By writer, newest first: until when its copies count.
    ends: dict[str, datetime | None]

    def of(self, found: Sequence[StoreSnapshot]) -> list[StoreSnapshot]:
        own = [one for one in found if one.writer in self.ends]
        kept = [one for one in own if one.time <= (self.ends[one.writer] or one.time)]
        return sorted(kept, key=lambda one: one.time)


def snapshots(listing: str) -> list[StoreSnapshot]:
    """From `restic snapshots --json`, oldest first."""
    found = [
        StoreSnapshot(
            one["id"],
            one["hostname"],
            datetime.fromisoformat(one["time"]),
            one.get("tags") or [],
            one.get("summary", {}).get("total_bytes_processed", 0),
        )
        for one in json.loads(listing)
    ]
    return sorted(found, key=lambda snapshot: snapshot.time)


def history(found: Sequence[StoreSnapshot], writer: str, continues: str = "") -> History:
    """`continues` is for a writer that may have no copy yet."""
    ends: dict[str, datetime | None] = {}
    end = None
    while writer and writer not in ends:
        ends[writer] = end
        first = next((one for one in found if one.writer == writer), None)
        writer, continues = first.value("continues") if first else continues, ""
        end = first.time if first else end
    return History(ends)


def chosen_writer(found: Sequence[StoreSnapshot], source: str) -> str:
    """`source` is NAMESPACE or NAMESPACE@WRITER. A guess could take the copies of a trial."""
    last = {f"{one.value('namespace')}@{one.writer}": one for one in found}
    meant = [one for name, one in last.items() if source in ("", name, one.value("namespace"))]
    if len(meant) == 1 or not (found or source):
        return meant[0].writer if meant else ""
    held = [
        f"{name} (last copied at {timestamp(one.time.astimezone(UTC))})"
        for name, one in last.items()
    ]
    raise Problem(
        Reason.INVALID_INPUT,
        f"the store has the copies of: {', '.join(held) or 'nothing'};"
        " name one with `koptan backup restore --from NAMESPACE@ID`",
    )


def newest(
    found: Sequence[StoreSnapshot], task: str, at: datetime | None, app: str = ""
) -> StoreSnapshot | None:
    """`at` takes its whole second, as times are shown cut to one.

    Only a time can mean what a restore replaced, or the same restore twice would undo itself.
    """
    for snapshot in reversed(found):
        counts = snapshot.time.replace(microsecond=0) <= at if at else REPLACED not in snapshot.tags
        if snapshot.task == task and counts and (not app or app in snapshot.apps):
            return snapshot
    return None


def objects_before(
    found: Sequence[StoreSnapshot], app: str, data: datetime
) -> StoreSnapshot | None:
    """The last copy of an app that is no newer than its data."""
    earlier = [one for one in found if one.time <= data]
    return newest(earlier, OBJECTS, None, app)


def restorable(objects: list[Obj], app: str = "") -> list[Obj]:
    """With `app`, only what that app or Project has or names. Never what is made anew."""
    previews = {
        key_of(obj).name
        for obj in objects
        if obj["kind"] == kinds.SERVICE.name and names.PREVIEW_LABEL in names.labels_of(obj)
    }
    kept = [obj for obj in objects if _is_original(obj, previews)]
    if not app:
        return kept
    roots = [
        obj
        for obj in kept
        if (key_of(obj).name == app and _is_app(obj))
        or names.labels_of(obj).get(names.PROJECT_LABEL) == app
    ]
    owners = {app, *(key_of(obj).name for obj in roots)}
    own = [obj for obj in kept if _owner_of(obj) in owners]
    named = {*owners, *_strings([obj.get("spec") or obj.get("data") for obj in roots + own])}
    return [
        obj
        for obj in kept
        if obj in roots + own
        or (not _is_app(obj) and not named.isdisjoint([key_of(obj).name, _owner_of(obj)]))
    ]


def identity(obj: Obj) -> tuple[str, str]:
    return obj["kind"], key_of(obj).name


def claims_of(service: Obj) -> list[str]:
    volumes = map(Volume.model_validate, service["spec"].get("volumes", []))
    return [volume.claim_of(key_of(service).name) for volume in volumes if volume.is_backed_up]


def data_of(service: Obj) -> list[str]:
    """The tasks that copy what it uses."""
    databases = [DATABASE + use["name"] for use in service["spec"].get("databases", [])]
    return databases + [VOLUME + name for name in claims_of(service)]


def release_of(service: Obj) -> int:
    """The one that it would run if it were restored."""
    with suppress(ValueError):
        text = names.annotations_of(service).get(ANNOTATION, "")
        return Checkpoint.model_validate_json(text).serving.release
    return 0


def restored(task: str, time: datetime) -> str:
    return f"Restored {task}, as of {timestamp(time.astimezone(UTC))}"


def needed(objects: list[Obj]) -> set[tuple[str, str]]:
    """The kind and name of all that the Services keep their data and keys in."""
    found = set()
    for service in (obj for obj in objects if obj["kind"] == kinds.SERVICE.name):
        name = key_of(service).name
        for use in service["spec"].get("databases", []):
            found.add((kinds.DATABASE.name, use["name"]))
            found.add((kinds.SECRET.name, Names(Key("", use["name"])).server))
        releases = [o for o in objects if o["kind"] == kinds.REVISION.name and _owner_of(o) == name]
        if not releases:
            continue  # the first one makes the rest
        found |= {(kinds.CLAIM.name, claim) for claim in claims_of(service)}
        last = max(releases, key=lambda release: release["revision"])
        if last["data"].get("settings", {}).get("generatedSecrets"):
            found.add((kinds.SECRET.name, f"{name}-generated"))
    return found


def for_creation(obj: Obj, namespace: str, *, unfinished: bool = False) -> Obj:
    """With no owner: the old ones' UIDs mean nothing here, and Koptan takes its children back."""
    metadata = {name: obj["metadata"][name] for name in _KEPT_METADATA if name in obj["metadata"]}
    body = {name: value for name, value in obj.items() if name != "status"}
    if obj["kind"] == kinds.CLAIM.name:
        wanted = ("accessModes", "resources", "storageClassName")
        body["spec"] = {name: obj["spec"][name] for name in wanted if name in obj["spec"]}
        metadata["annotations"] = {
            name: value
            for name, value in names.annotations_of(obj).items()
            if not name.startswith(_BINDING_PREFIXES)
        }
    if UNFINISHED in metadata.get("annotations", {}):
        metadata["annotations"] = {
            k: v for k, v in metadata["annotations"].items() if k != UNFINISHED
        }
    if unfinished:
        metadata["annotations"] = metadata.get("annotations", {}) | {UNFINISHED: COMMAND}
    if obj["kind"] == kinds.DATABASE.name:
        ran = obj.get("status", {})
        body["spec"] = obj["spec"] | {n: ran[n] for n in ("version", "extensions") if n in ran}
    return {**body, "metadata": {**metadata, "namespace": namespace}}


def _is_app(obj: Obj) -> bool:
    is_koptans = obj["apiVersion"] == kinds.SERVICE.api_version
    parts = (kinds.DATABASE, kinds.CIPLUGIN, kinds.ALERT, kinds.BACKUP_STORE)
    return is_koptans and obj["kind"] not in [kind.name for kind in parts]


def _is_original(obj: Obj, previews: set[str]) -> bool:
    labels, controller = names.labels_of(obj), names.controller_of(obj)
    if names.PREVIEW_LABEL in labels or _owner_of(obj) in previews:
        return False
    if labels.get(names.COMPONENT_LABEL) == names.BACKUP_STORE:
        return False
    if obj["kind"] == kinds.CLAIM.name and names.DATABASE_LABEL in labels:
        return False  # its Database makes it, and its dump fills it
    if controller is None:
        return True
    is_koptans = controller["apiVersion"] == kinds.SERVICE.api_version
    return bool(is_koptans and controller["kind"] != kinds.CI.name)


def _owner_of(obj: Obj) -> str:
    labels = names.labels_of(obj)
    made_for = names.annotations_of(obj).get(names.MADE_FOR, "").partition("/")[2]
    by_cd = labels.get(names.CD_LABEL, "").removesuffix("-cd")
    return next((labels[label] for label in _NAMING_LABELS if label in labels), by_cd or made_for)


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _strings(inner)
