"""Any moment under CloudNativePG, whose Barman Cloud plugin keeps the log in an object store."""

import secrets
from collections.abc import Sequence
from datetime import datetime

from koptan.api.base import seconds_since, timestamp
from koptan.api.database import Archive, ArchivePlace
from koptan.data.naming import ARCHIVE, Names
from koptan.kube import kinds, names
from koptan.kube.kinds import Obj, key_of
from koptan.kube.pods import ObservedCondition, Pod, conditions_of

PLUGIN = "barman-cloud.cloudnative-pg.io"
_SIDECAR = "plugin-barman-cloud"
# On a Cluster whose plugin Koptan has set. One that a person has set stays as it is.
_SET_BY_KOPTAN = f"{names.PREFIX}object-store"
# On a Cluster while its plugin is off for unsent_log.py, and when it was last turned on again.
DROPS_LOG, GAP_ENDED = f"{names.PREFIX}drops-log", f"{names.PREFIX}gap-ended"
# With seconds first.
_DAILY = "0 0 3 * * *"
RETRY_SECONDS = 600
_BASE_FAILED = "the last base backup failed"
_KEPT = "CloudNativePG keeps the log, up to a fifth of the claim"
_KEPT_WITHOUT_BOUND = (
    "CloudNativePG keeps the log until the claim is full. Koptan limits it only if it has set the"
    " plugin, and the API server reaches port 9187 of the primary"
)
_DROPPED = "log was dropped, to keep the claim from filling; the next base backup ends the gap"
# A recovery needs settings such as max_connections to be no lower than the log's.
_AS_THE_ORIGINAL = ("resources", "storage", "walStorage", "affinity", "imagePullSecrets", "env")


def place_of(cluster: Obj | None) -> ArchivePlace | None:
    """Where the Cluster's log goes, whoever set that up."""
    plugin = _plugin_of(cluster)
    if not (cluster and plugin and plugin.get("isWALArchiver")):
        return None
    if not (plugin.get("enabled", True) or is_dropping(cluster)):
        return None
    given = plugin.get("parameters", {})
    return ArchivePlace(
        object_store=given.get("barmanObjectName", ""),
        server_name=given.get("serverName") or key_of(cluster).name,
        image=cluster.get("status", {}).get("image") or cluster["spec"].get("imageName", ""),
    )


def is_set_by_koptan(cluster: Obj | None) -> bool:
    return cluster is not None and _SET_BY_KOPTAN in names.annotations_of(cluster)


def is_dropping(cluster: Obj) -> bool:
    return DROPS_LOG in names.annotations_of(cluster)


def archiving(cluster: Obj) -> ObservedCondition:
    """It also holds for a Cluster that archives nothing."""
    return conditions_of(cluster).get("ContinuousArchiving", ObservedCondition())


def set_plugin(wanted: Obj, live: Obj | None, store: str, exists: bool, now: datetime) -> str:
    """Makes the Cluster, or its patch, archive to `store` or to none. Returns a refusal, if any."""
    present, is_ours = place_of(live), is_set_by_koptan(live)
    plugins = live["spec"].get("plugins", []) if live else []
    others = [one for one in plugins if one["name"] != PLUGIN]
    notes = wanted["metadata"]["annotations"]
    if not store:
        if is_ours:
            wanted["spec"]["plugins"], notes[_SET_BY_KOPTAN] = others or None, None
        return ""
    if is_ours and present and present.object_store == store:
        return ""
    has_native = live and "barmanObjectStore" in live["spec"].get("backup", {})
    is_taken = has_native or any(one.get("isWALArchiver") for one in others)
    if is_taken or (_plugin_of(live) and not is_ours):
        return "its Cluster has an archive of its own; remove that, or backup.objectStore"
    if not exists:
        # A Cluster that names a plugin which is not there is no longer looked after at all.
        return (
            f'ObjectStore "{store}" not found; install CloudNativePG\'s Barman Cloud plugin and'
            " create it in this namespace, or remove backup.objectStore"
        )
    # The plugin refuses a folder that has an earlier Cluster's log.
    folder = f"{key_of(wanted).name}-{key_of(wanted).namespace}-{now:%Y%m%d%H%M%S}"
    parameters = {"barmanObjectName": store, "serverName": folder}
    ours = {"name": PLUGIN, "isWALArchiver": True, "parameters": parameters}
    wanted["spec"]["plugins"], notes[_SET_BY_KOPTAN] = [*others, ours], store
    return ""


def can_take_a_base(cluster: Obj, pods: Sequence[Pod]) -> bool:
    """A backup fails on a Pod from before the plugin, or one that the operator has yet to ask."""
    asked = cluster.get("status", {}).get("instancesReportedState", {})
    has_primary = any(asked.get(pod.name, {}).get("isPrimary") for pod in pods)
    return has_primary and all(_SIDECAR in pod.containers for pod in pods)


def schedule(named: Names, cluster: Obj, place: ArchivePlace) -> Obj:
    """Of the base backups. The ObjectStore's retentionPolicy says how long they stay."""
    spec = {
        "cluster": {"name": named.server},
        "schedule": _DAILY,
        "immediate": True,
        "backupOwnerReference": "self",
        "method": "plugin",
        "pluginConfiguration": {"name": PLUGIN},
    }
    # A new folder or a gap needs a base backup at once, which only a new schedule takes.
    series = [place.object_store, place.server_name, _gap_ended(cluster)]
    name = f"{named.server}-{names.fingerprint(series)[:6]}"
    return named.new(kinds.POSTGRES_SCHEDULE, name, ARCHIVE, spec=spec)


def first_moment(store: Obj | None, place: ArchivePlace) -> str:
    """Empty until there is a base backup."""
    return str(_window(store, place).get("firstRecoverabilityPoint", ""))


def must_try_again(backups: Sequence[Obj], now: datetime) -> bool:
    """CloudNativePG tries no failed base backup again before the next day's."""
    last = _newest(backups)
    waited = seconds_since(last["metadata"]["creationTimestamp"], now) if last else 0
    return _phase_of(last) == "failed" and waited > RETRY_SECONDS


def state(
    cluster: Obj,
    store: Obj | None,
    backups: Sequence[Obj],
    before: Archive | None,
    now: datetime,
    *,
    is_bounded: bool = True,
) -> Archive | None:
    """Not by the condition LastBackupSucceeded, which misses a backup that the operator fails."""
    place, last = place_of(cluster), _newest(backups)
    if place is None:
        return None
    log, last_base = archiving(cluster), _window(store, place).get("lastSuccessfulBackupTime", "")
    phase, message = "Following" if first_moment(store, place) else "Starting", ""
    if store is None:
        phase, message = "Failed", f'ObjectStore "{place.object_store}" is gone; create it again'
    elif is_dropping(cluster) or last_base < _gap_ended(cluster):
        cause = f"\n{log.message}" if log.status == "False" else ""
        phase, message = "Failed", _DROPPED + cause
    elif log.status == "False":
        kept = _KEPT if is_bounded else _KEPT_WITHOUT_BOUND
        phase, message = "Failed", f"{kept}\n{log.message}"
    elif last and _phase_of(last) == "failed":
        phase, message = "Failed", f"{_BASE_FAILED}: {last['status'].get('error', '')}"
    elif before and before.message.startswith(_BASE_FAILED) and _phase_of(last) != "completed":
        phase, message = "Failed", before.message  # or each new try would be two alerts
    since = before.since if before and before.phase == phase else timestamp(now)
    fields = {"phase": phase, "since": since, "message": message[:1000], "place": place}
    return Archive.model_validate(fields)


def recovery(database: Obj, place: ArchivePlace, original: Obj, moment: datetime | None) -> Obj:
    """A Cluster that only reads the archive. `original` is as much as is known of the spec."""
    source: Obj = {"source": "origin"}
    if moment:
        source["recoveryTarget"] = {"targetTime": moment.isoformat(timespec="microseconds")}
    parameters = {"barmanObjectName": place.object_store, "serverName": place.server_name}
    spec = {name: original[name] for name in _AS_THE_ORIGINAL if name in original} | {
        "instances": 1,
        "enablePDB": False,
        "imageName": place.image,
        "postgresql": {"parameters": original.get("postgresql", {}).get("parameters", {})},
        "bootstrap": {"recovery": source},
        "externalClusters": [
            {"name": "origin", "plugin": {"name": PLUGIN, "parameters": parameters}}
        ],
    }
    namespace, name = key_of(database)
    obj = kinds.POSTGRES_CLUSTER.new(namespace, f"{name[:40]}-at-{secrets.token_hex(3)}", spec=spec)
    obj["metadata"]["ownerReferences"] = [names.reference_to(database)]
    return obj


def _window(store: Obj | None, place: ArchivePlace) -> Obj:
    windows = (store or {}).get("status", {}).get("serverRecoveryWindow", {})
    return dict(windows.get(place.server_name, {}))


def _gap_ended(cluster: Obj) -> str:
    return names.annotations_of(cluster).get(GAP_ENDED, "")


def _plugin_of(cluster: Obj | None) -> Obj | None:
    plugins = cluster["spec"].get("plugins", []) if cluster else []
    return next((plugin for plugin in plugins if plugin["name"] == PLUGIN), None)


def _newest(backups: Sequence[Obj]) -> Obj | None:
    return max(backups, key=lambda one: one["metadata"]["creationTimestamp"], default=None)


def _phase_of(backup: Obj | None) -> str:
    return str((backup or {}).get("status", {}).get("phase", ""))
