"""Any moment under CloudNativePG: the plugin on the Cluster, its state, and the recovery."""

import asyncio
import json
from datetime import UTC, datetime, timedelta

import pytest

from koptan.client.data.cluster_moments import last_errors
from koptan.data import barman, unsent_log
from koptan.kube import kinds, names, pod_proxy
from koptan.kube.kinds import key_of
from tests.support.mocks import cloudnative_pg
from tests.unit.data.test_database_plan import NAMED, planned, running

NOW = datetime(2026, 1, 1, tzinfo=UTC)
WITH_STORE = {"backup": {"objectStore": "moments"}}
INSTALLED = {"has_cloudnative_pg": True, "object_store": {"spec": {}}, "now": NOW}
FOLDER = "shop-db-team-20260101000000"
OWN = {"name": barman.PLUGIN, "isWALArchiver": True, "parameters": {"barmanObjectName": "own"}}
WINDOW = {FOLDER: {"firstRecoverabilityPoint": "2026-01-01T00:01:00Z"}}
FILLED, EMPTY = {"status": {"serverRecoveryWindow": WINDOW}}, {"spec": {}}


def archived():
    return running(WITH_STORE, **INSTALLED)


def patch_for(spec, world):
    result = planned(spec, **world | {"now": NOW + timedelta(days=1)})
    return result.data[1].wanted["spec"].get("plugins", "unchanged"), " ".join(result.refusals)


def test_the_plugin_keeps_its_folder_and_goes_with_the_field_or_the_backups():
    world = archived()
    place = barman.place_of(world["cluster"])
    assert (place.object_store, place.server_name) == ("moments", FOLDER)
    assert patch_for(WITH_STORE, world) == ("unchanged", "")
    assert patch_for({"backup": {"objectStore": "moments", "enabled": False}}, world) == (None, "")
    world["cluster"]["spec"]["plugins"].append({"name": "other"})
    assert patch_for({}, world) == ([{"name": "other"}], "")


@pytest.mark.parametrize(
    ("spec", "theirs", "exists", "refusal"),
    [
        (WITH_STORE, {}, False, 'ObjectStore "moments" not found'),
        (WITH_STORE, {"plugins": [OWN]}, True, "an archive of its own"),
        (WITH_STORE, {"backup": {"barmanObjectStore": {}}}, True, "an archive of its own"),
        ({}, {"plugins": [OWN]}, True, ""),
    ],
)
def test_a_cluster_is_left_alone(spec, theirs, exists, refusal):
    world = running(has_cloudnative_pg=True, object_store=EMPTY if exists else None)
    world["cluster"]["spec"] |= theirs
    plugins, refused = patch_for(spec, world)
    assert (plugins, refusal in refused, bool(refused)) == ("unchanged", True, bool(refusal))


def test_a_cluster_that_a_restore_has_yet_to_fill_begins_no_archive():
    unfinished = {names.UNFINISHED: "koptan db restore"}
    assert (
        barman.place_of(running(WITH_STORE, **INSTALLED, annotations=unfinished)["cluster"]) is None
    )


def test_koptans_own_server_takes_no_object_store():
    assert "only for CloudNativePG" in planned(WITH_STORE, **running()).refusals[0]


@pytest.mark.parametrize(
    ("phase", "has_plugin", "can"),
    [
        ("Waiting for the instances to become active", True, False),
        ("Cluster in healthy state", False, False),
        ("Creating a new replica", True, True),
    ],
)
def test_the_first_base_backup_waits_until_it_can_succeed(phase, has_plugin, can):
    cluster = {"status": cloudnative_pg.status(phase)}
    assert barman.can_take_a_base(cluster, [cloudnative_pg.instance(has_plugin)]) is can


def backup(phase, minute=0):
    made = {"creationTimestamp": f"2026-01-01T00:{minute:02}:00Z"}
    return {"metadata": made, "status": {"phase": phase, "error": "no bucket"}}


@pytest.mark.parametrize(
    ("store", "error", "phase", "words"),
    [
        (EMPTY, "", "Starting", ""),
        (FILLED, "", "Following", ""),
        (FILLED, "exit status 4", "Failed", "exit status 4"),
        (None, "", "Failed", "is gone"),
    ],
)
def test_the_state_of_the_archive(store, error, phase, words):
    cluster = archived()["cluster"] | {"status": cloudnative_pg.status(archive_error=error)}
    state = barman.state(cluster, store, [], None, NOW)
    assert (state.phase, words in state.message) == (phase, True)


def test_a_failed_base_backup_is_one_failure_until_another_try_has_succeeded():
    cluster, state, phases = archived()["cluster"], None, []
    for backups in ([backup("failed")], [], [backup("started", 11)], [backup("completed", 11)]):
        state = barman.state(cluster, FILLED, backups, state, NOW)
        phases.append(state.phase)
    assert phases == ["Failed", "Failed", "Failed", "Following"]
    later = NOW + timedelta(minutes=11)
    assert barman.must_try_again([backup("failed")], later)
    assert not barman.must_try_again([backup("failed", 5), backup("failed")], later)
    assert not barman.must_try_again([backup("started")], later)


def patched(world, waiting, spec=WITH_STORE):
    """The Cluster, once the patch of a reconcile is merged into it."""
    cluster = world["cluster"]
    patch = planned(spec, **world, unsent_segments=waiting).data[1].wanted
    marks = names.annotations_of(cluster) | patch["metadata"]["annotations"]
    cluster["metadata"]["annotations"] = {k: v for k, v in marks.items() if v is not None}
    cluster["spec"]["plugins"] = patch["spec"].get("plugins", cluster["spec"]["plugins"]) or []
    cloudnative_pg.admit(cluster)
    switches = [plugin.get("enabled", True) for plugin in cluster["spec"]["plugins"]]
    return switches, names.annotations_of(cluster).get("cnpg.io/reconcilePodSpec")


@pytest.mark.parametrize("theirs", [None, "disabled"])
def test_log_that_takes_a_fifth_of_the_claim_is_dropped_with_no_restart(theirs):
    world = archived()
    world["cluster"]["metadata"]["annotations"]["cnpg.io/reconcilePodSpec"] = theirs or ""
    steps = [patched(world, waiting) for waiting in (64, 30, 0, 63, None)]
    assert steps == [([False], "disabled")] * 2 + [([True], theirs)] * 3
    assert barman.place_of(world["cluster"]).server_name == FOLDER
    patched(world, 64)
    assert patched(world, 64, spec={}) == ([], theirs)


@pytest.mark.parametrize(
    ("log_claim", "most"),
    [({"size": "1Gi"}, 12), ({"pvcTemplate": {"resources": {"requests": {"storage": "2Gi"}}}}, 25)],
)
def test_a_claim_of_the_logs_own_sets_the_bound(log_claim, most):
    world = archived()
    world["cluster"]["spec"]["walStorage"] = log_claim
    patches = [planned(WITH_STORE, **world, unsent_segments=n).data[1] for n in (most, most + 1)]
    assert ["plugins" in patch.wanted["spec"] for patch in patches] == [False, True]


def test_a_gap_is_one_failure_until_the_base_backup_that_it_calls_for():
    world = archived()
    cluster, place = world["cluster"], barman.place_of(world["cluster"])
    before = barman.schedule(NAMED, cluster, place)

    def phase(last_base):
        window = WINDOW[FOLDER] | {"lastSuccessfulBackupTime": last_base}
        store = {"status": {"serverRecoveryWindow": {FOLDER: window}}}
        return barman.state(cluster, store, [], None, NOW).phase

    # CloudNativePG reports each segment that it drops as archived.
    for waiting in (64, 0):
        patched(world, waiting)
        assert phase("2025-12-31T03:00:00Z") == "Failed"
    assert key_of(barman.schedule(NAMED, cluster, place)) != key_of(before)
    assert phase("2026-01-01T00:09:00Z") == "Following"


@pytest.mark.parametrize(
    ("answer", "waiting"), [(cloudnative_pg.metrics(70), 70), ("no such page", None)]
)
def test_the_primary_says_how_much_log_waits(monkeypatch, answer, waiting):
    async def get(_client, pod, port, path, *_):
        assert (pod.name, port, path) == ("shop-db-1", 9187, "/metrics")
        return pod_proxy.Reply(200, answer.encode())

    monkeypatch.setattr(pod_proxy, "get", get)
    cluster = archived()["cluster"]
    assert not unsent_log.is_at_risk(cluster)
    cluster["status"] = cloudnative_pg.status(archive_error="exit status 4")
    assert unsent_log.is_at_risk(cluster)
    assert asyncio.run(unsent_log.segments(None, cluster, cloudnative_pg.instance())) == waiting


@pytest.mark.parametrize("moment", [NOW, None])
def test_a_recovery_reads_the_archive_and_never_writes_to_it(moment):
    cluster = archived()["cluster"]
    database = kinds.DATABASE.new("team", "a" * 63)
    database["metadata"]["uid"] = "uid"
    made = barman.recovery(database, barman.place_of(cluster), cluster["spec"], moment)
    cloudnative_pg.admit(made)
    assert made["spec"]["externalClusters"][0]["plugin"]["parameters"]["serverName"] == FOLDER
    assert barman.place_of(made) is None
    assert NAMED.server not in json.dumps(made).replace(FOLDER, "")


def test_a_failed_recovery_is_told_in_the_words_of_its_server():
    def fatal(message):
        return json.dumps({"record": {"error_severity": "FATAL", "message": message}})

    ended = "recovery ended before configured recovery target was reached"
    gave_up = json.dumps({"level": "error", "msg": "restore error", "error": "exit status 1"})
    log = ["no JSON", "1", fatal("the database system is starting up"), fatal(ended), gave_up]
    assert last_errors(log) == f"{ended}\nrestore error: exit status 1"
