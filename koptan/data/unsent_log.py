"""Keeps the log that CloudNativePG can't send from filling the claim, which stops the server.

With its plugin off, an instance drops each segment. `cnpg.io/skipWalArchiving` would do that too,
but only after a restart of every instance, and another to turn it on again.
"""

import re
from contextlib import suppress
from datetime import datetime

from koptan.api.base import timestamp
from koptan.data import barman
from koptan.database_engines.interface import MEBIBYTE
from koptan.kube import names, pod_proxy
from koptan.kube.client import Client
from koptan.kube.kinds import Obj
from koptan.kube.pods import Pod
from koptan.units import parse_quantity

# While it is "disabled", the loss of the plugin's sidecar restarts no Pod.
_POD_SPEC = "cnpg.io/reconcilePodSpec"
_METRICS_PORT, _METRICS_BYTES = 9187, MEBIBYTE
_WAITING = re.compile(rb'^cnpg_collector_pg_wal_archive_status\{value="ready"\} ([0-9]+)$', re.M)


def is_at_risk(cluster: Obj) -> bool:
    is_unsent = barman.is_dropping(cluster) or barman.archiving(cluster).status == "False"
    return is_unsent and barman.is_set_by_koptan(cluster)


async def segments(client: Client, cluster: Obj, primary: Pod) -> int | None:
    """How many wait on the primary's claim. None if it does not say."""
    has_tls = cluster["spec"].get("monitoring", {}).get("tls", {}).get("enabled")
    pod = primary.key._replace(name=f"https:{primary.name}") if has_tls else primary.key
    with suppress(pod_proxy.NoReply):
        reply = await pod_proxy.get(client, pod, _METRICS_PORT, "/metrics", None, _METRICS_BYTES)
        if found := _WAITING.search(reply.body):
            return int(found[1])
    return None


def bound(wanted: Obj, live: Obj, waiting: int, now: datetime) -> None:
    """Adds to the Cluster's patch. The plugin is off only until the waiting log has gone."""
    notes, marks = wanted["metadata"]["annotations"], names.annotations_of(live)
    has_moved = "plugins" in wanted["spec"]
    if barman.is_dropping(live) and (has_moved or waiting <= 1):
        notes[barman.DROPS_LOG], notes[_POD_SPEC] = None, marks[barman.DROPS_LOG] or None
        notes[barman.GAP_ENDED] = timestamp(now)
        wanted["spec"].setdefault("plugins", _switched(live, is_on=True))
    elif not (barman.is_dropping(live) or has_moved) and _is_too_much(waiting, live["spec"]):
        notes[barman.DROPS_LOG], notes[_POD_SPEC] = marks.get(_POD_SPEC, ""), "disabled"
        wanted["spec"]["plugins"] = _switched(live, is_on=False)
    if has_moved:
        notes[barman.GAP_ENDED] = None  # a new folder has no gap


def _is_too_much(waiting: int, spec: Obj) -> bool:
    return waiting > 1 and waiting * 16 * MEBIBYTE >= _log_claim_bytes(spec) / 5


def _log_claim_bytes(spec: Obj) -> float:
    """A person may give the log a claim of its own, whose size may stand only in its template."""
    storage = spec.get("walStorage") or spec["storage"]
    size = storage.get("size") or storage["pvcTemplate"]["resources"]["requests"]["storage"]
    return parse_quantity(size)


def _switched(cluster: Obj, *, is_on: bool) -> list[Obj]:
    plugins = cluster["spec"].get("plugins", [])
    return [one | {"enabled": is_on} if one["name"] == barman.PLUGIN else one for one in plugins]
