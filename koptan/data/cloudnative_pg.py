"""A PostgreSQL that CloudNativePG runs, with its replicas and failover."""

from collections.abc import Sequence
from datetime import datetime

from koptan.api.base import seconds_since
from koptan.data.naming import SERVER, Names
from koptan.data.storage import Storage
from koptan.database_engines.postgres import ENGINE as POSTGRES
from koptan.database_engines.postgres import log_megabytes
from koptan.kube import kinds, names
from koptan.kube.client import ApiError, Client
from koptan.kube.kinds import Obj
from koptan.kube.pods import Pod
from koptan.units import parse_quantity

# Its operator writes a status within seconds of seeing a Cluster.
UNSEEN_SECONDS = 120
_ROLE_LABEL = "cnpg.io/instanceRole"
_HEALTHY = "Cluster in healthy state"
# The phases that last until a person acts.
_STUCK = (
    "Not enough disk space",
    "Cluster is unrecoverable",
    "Cluster cannot ",
    "Cluster has incomplete or invalid image catalog",
    "Unable to create required cluster objects",
    "Invalid cluster definition",
    "Waiting for user action",
)
# What its webhook fills in.
_DEFAULT_LOG = {"wal_keep_size": "512MB"}


async def is_installed(client: Client) -> bool:
    """Asks the list of kinds, which everyone may read."""
    try:
        served = await client.request("GET", f"/apis/{kinds.POSTGRES_CLUSTER.api_version}")
    except ApiError as error:
        if error.status == 404:
            return False
        raise
    return any(kind["name"] == kinds.POSTGRES_CLUSTER.plural for kind in served["resources"])


def host(named: Names) -> str:
    """The core Service that follows the primary."""
    return f"{named.server}-rw"


def instance_selector(named: Names) -> str:
    return f"cnpg.io/cluster={named.server},cnpg.io/podRole=instance"


def primary_selector(named: Names) -> str:
    return f"cnpg.io/cluster={named.server},{_ROLE_LABEL}=primary"


def cluster(
    named: Names, storage: Storage, instances: int, image: str, resources: Obj, live: Obj | None
) -> Obj:
    """The whole Cluster; or, of one that exists, a merge patch of what Koptan keeps in line."""
    spec: Obj = {
        "instances": instances,
        # With no replica to switch to, its budget would block every drain of the node.
        "enablePDB": instances > 1,
        "storage": {"size": str(storage.size)},
        "resources": resources,
    }
    if not (live and _has_own_log_sizes(live)):
        spec["postgresql"] = {"parameters": _log_sizes(storage.size)}
    if live:
        for bound, amounts in live["spec"].get("resources", {}).items():
            if bound in resources:
                spec["resources"] = {
                    **spec["resources"],
                    bound: dict.fromkeys(amounts) | resources[bound],
                }
    else:
        # The Database's own Secret, so that apps get the same keys from either provider.
        initdb: Obj = {
            "database": POSTGRES.database,
            "owner": POSTGRES.username,
            "secret": {"name": named.server},
        }
        if storage.extensions:
            created = [f"CREATE EXTENSION {name}" for name in storage.extensions]
            initdb["postInitApplicationSQL"] = created
        spec["imageName"] = image
        spec["bootstrap"] = {"initdb": initdb}
        spec["inheritedMetadata"] = {"labels": {names.DATABASE_LABEL: named.database.name}}
        if storage.storage_class:
            spec["storage"]["storageClass"] = storage.storage_class
    obj = named.new(kinds.POSTGRES_CLUSTER, named.server, SERVER, spec=spec)
    obj["metadata"]["annotations"] = storage.annotations
    return obj


def _log_sizes(size: int | str) -> dict[str, str]:
    """By default it keeps 512 MB of log and more, whatever the claim's size."""
    most = log_megabytes(parse_quantity(size))
    # Its webhook refuses a maximum that is not above the minimum.
    sizes = {"min_wal_size": 32, "max_wal_size": max(48, most), "wal_keep_size": most // 2}
    return {name: f"{megabytes}MB" for name, megabytes in sizes.items()}


def _has_own_log_sizes(live: Obj) -> bool:
    """Whether a person chose one of them."""
    ours = _log_sizes(live["spec"]["storage"]["size"])
    given = live["spec"].get("postgresql", {}).get("parameters", {})
    return any(given.get(name) not in (None, ours[name], _DEFAULT_LOG.get(name)) for name in ours)


def ready_primary(instances: Sequence[Pod]) -> Pod | None:
    """The Pod to which the host leads.

    The Cluster's status calls the primary healthy before it has that label, and its condition
    Ready also waits for every replica.
    """
    primaries = (pod for pod in instances if pod.labels.get(_ROLE_LABEL) == "primary")
    return next((pod for pod in primaries if pod.is_ready), None)


def fault(named: Names, live: Obj, now: datetime) -> str:
    """Why a Cluster that is not ready will stay so; empty while waiting may be all it needs."""
    if live.get("status"):
        return progress(live) if live["status"].get("phase", "").startswith(_STUCK) else ""
    if seconds_since(live["metadata"]["creationTimestamp"], now) < UNSEEN_SECONDS:
        return ""
    namespace, name = named.database
    return (
        f"CloudNativePG's definitions are installed, but no operator has taken up Cluster"
        f" {named.server}. Run that operator for this namespace; or use Koptan's own server:"
        f" `koptan db set {name} --provider koptan`, and then"
        f" `kubectl delete clusters.postgresql.cnpg.io {named.server} -n {namespace}`"
    )


def progress(live: Obj | None) -> str:
    status = (live or {}).get("status", {})
    if status.get("phase") == _HEALTHY:
        return "The primary is not ready"  # the phase follows some seconds later
    said = ": ".join(status[part] for part in ("phase", "phaseReason") if status.get(part))
    return f"CloudNativePG: {said.rstrip('.') or 'has yet to see the Cluster'}"
