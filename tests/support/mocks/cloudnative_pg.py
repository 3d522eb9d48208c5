"""Refuses a Cluster that CloudNativePG 1.30 does, in the fields that Koptan sets.

The statuses have the form in which its operator wrote them.
"""

import re
from datetime import datetime

from koptan.kube.pods import Pod
from koptan.units import parse_quantity

PLUGIN = {"name": str, "enabled": bool, "isWALArchiver": bool, "parameters": dict}
# What each field may be. The API server would drop any other.
FIELDS = {
    "instances": int,
    "enablePDB": bool,
    "imageName": str,
    "storage": {"size": str, "storageClass": str},
    "resources": {"requests": dict, "limits": dict},
    "postgresql": {"parameters": dict},
    "inheritedMetadata": {"labels": dict},
    "plugins": [PLUGIN],
    "externalClusters": [{"name": str, "plugin": PLUGIN}],
    "bootstrap": {
        "initdb": {
            "database": str,
            "owner": str,
            "secret": {"name": str},
            "postInitApplicationSQL": [str],
        },
        "recovery": {"source": str, "recoveryTarget": {"targetTime": str}},
    },
}
LOG_DEFAULTS = {"min_wal_size": "80MB", "max_wal_size": "1024MB", "wal_keep_size": "512MB"}
PHASES = (
    *("Setting up primary", "Creating a new replica", "Cluster in healthy state", "Failing over"),
    *("Waiting for the instances to become active", "Not enough disk space"),
    "Cluster is unrecoverable and needs manual intervention",
)


def admit(cluster):
    """Returns the megabytes of each setting of the log, with the defaults."""
    spec = cluster["spec"]
    assert re.fullmatch(r"[a-z]([-a-z0-9]{0,48}[a-z0-9])?", cluster["metadata"]["name"])
    _check(spec, FIELDS)
    assert spec["instances"] >= 1 and spec["storage"]["size"]
    assert re.search(r":[0-9]+([-_.][-.\w]*)?$", spec["imageName"]), "the tag has no version"
    requests, limits = (spec.get("resources", {}).get(one, {}) for one in ("requests", "limits"))
    for name in requests.keys() & limits.keys():
        assert parse_quantity(requests[name]) <= parse_quantity(limits[name])
    assert sum(plugin.get("isWALArchiver", False) for plugin in spec.get("plugins", [])) <= 1
    if recovery := spec["bootstrap"].get("recovery"):
        assert recovery["source"] in [one["name"] for one in spec["externalClusters"]]
        if target := recovery.get("recoveryTarget"):
            assert datetime.fromisoformat(target["targetTime"]).tzinfo
    given = LOG_DEFAULTS | spec.get("postgresql", {}).get("parameters", {})
    assert "archive_command" not in given
    sizes = {name: int(given[name].removesuffix("MB")) for name in LOG_DEFAULTS}
    assert sizes["min_wal_size"] < sizes["max_wal_size"]
    return sizes


def status(phase="Cluster in healthy state", archive_error=""):
    """The primary is listed as healthy before it is asked, labelled and reached by the host."""
    assert phase in PHASES
    is_asked = phase != "Waiting for the instances to become active"
    archiving = {"status": str(not archive_error), "message": archive_error}
    return {
        "phase": phase,
        "conditions": [
            {"type": "Ready", "status": str(phase == "Cluster in healthy state")},
            {"type": "ContinuousArchiving", **archiving},
            # It stays so for a backup that the operator fails.
            {"type": "LastBackupSucceeded", "status": "False", "reason": "BackupStarted"},
        ],
        "currentPrimary": "shop-db-1",
        "instancesStatus": {"healthy": ["shop-db-1"]},
        "instancesReportedState": {"shop-db-1": {"isPrimary": is_asked}},
    }


def metrics(waiting):
    """The part of what an instance serves on port 9187 that tells of its log."""
    name = "cnpg_collector_pg_wal_archive_status"
    return f'# TYPE {name} gauge\n{name}{{value="done"}} 6\n{name}{{value="ready"}} {waiting}\n'


def instance(has_plugin=True):
    """The ready primary."""
    steps = ["bootstrap-controller", *(["plugin-barman-cloud"] if has_plugin else [])]
    labels = {"cnpg.io/instanceRole": "primary"}
    status = {
        "conditions": [{"type": "Ready", "status": "True"}],
        "initContainerStatuses": [{"name": name} for name in steps],
    }
    metadata = {"namespace": "team", "name": "shop-db-1", "labels": labels}
    return Pod.parse({"metadata": metadata, "status": status})


def _check(value, allowed):
    if isinstance(allowed, dict):
        for name, inner in value.items():
            _check(inner, allowed[name])
    elif isinstance(allowed, list):
        for item in value:
            _check(item, allowed[0])
    else:
        assert type(value) is allowed, value
