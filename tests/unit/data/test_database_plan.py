"""What a Database gets, and what it is refused."""

import base64
import json
from datetime import UTC, datetime

import pytest

from koptan.api.database import DatabaseSpec, DatabaseStatus
from koptan.data import losses, server
from koptan.data.login import DatabaseLogin
from koptan.data.naming import Names
from koptan.data.plan import ObservedDatabase, StillDeleting, plan
from koptan.data.status import show
from koptan.errors import Problem
from koptan.kube import kinds, names
from koptan.kube.kinds import Key
from koptan.kube.pods import Pod
from koptan.settings import Settings
from tests.support.mocks import cloudnative_pg

NAMED = Names(Key("team", "shop"))
FIRST, SECOND = DatabaseLogin("Canary1", "salt1"), DatabaseLogin("Canary2", "salt2")
READY = {"conditions": [{"type": "Ready", "status": "True"}]}
SETTINGS = Settings()
HAS_RUN = {"loginRevision": FIRST.revision, "dataId": "uid", "provider": "koptan"}


def planned(spec=None, fresh=SECOND, status=None, **observed):
    spec = DatabaseSpec.model_validate({"engine": "postgres", **(spec or {})})
    status = DatabaseStatus.model_validate(status or {})
    if observed.get("pod"):
        observed["pod"] = Pod.parse(observed["pod"])
    return plan(NAMED, spec, status, ObservedDatabase(**observed), SETTINGS, fresh)


def running(spec=None, **observed):
    """What exists once a first plan has been carried out."""
    first = planned(spec, FIRST, **observed)
    made = {data.kind: data.wanted for data in first.data}
    if kinds.POSTGRES_CLUSTER in made:
        cluster = {**made[kinds.POSTGRES_CLUSTER], "status": cloudnative_pg.status()}
        cloudnative_pg.admit(cluster)
        cluster["metadata"]["creationTimestamp"] = "2026-01-01T00:00:00Z"
        made = {"secret": made[kinds.SECRET], "cluster": cluster}
        return {**observed, **made, "instances": [cloudnative_pg.instance()]}
    stateful_set = dict(first.children)[kinds.STATEFULSET]
    stateful_set["metadata"] |= {"uid": "1", "generation": 1}
    stateful_set["status"] = {"observedGeneration": 1, "updateRevision": "a"}
    template = json.loads(json.dumps(stateful_set["spec"]["template"]))
    template["metadata"]["labels"]["controller-revision-hash"] = "a"
    template["metadata"]["ownerReferences"] = [{"uid": "1", "controller": True}]
    return {
        "secret": made[kinds.SECRET],
        "claim": made[kinds.CLAIM],
        "server": stateful_set,
        "pod": {
            **template,
            "metadata": template["metadata"] | {"name": "shop-db-0"},
            "status": READY,
        },
    }


def values(result):
    return {k: base64.b64decode(v).decode() for k, v in result.data[0].wanted["data"].items()}


def container(result):
    return dict(result.children)[kinds.STATEFULSET]["spec"]["template"]["spec"]["containers"][0]


def size(result):
    return result.data[1].wanted["spec"]["resources"]["requests"]["storage"]


@pytest.mark.parametrize(
    ("spec", "uri", "image"),
    [
        ({}, "postgresql://app:Canary2@shop-db:5432/app", "docker.io/library/postgres:18-trixie"),
        ({"version": 16}, "postgresql://app:Canary2@shop-db:5432/app", "postgres:16-trixie"),
        ({"engine": "valkey"}, "redis://default:Canary2@shop-db:6379/0", "valkey/valkey:9"),
    ],
)
def test_a_new_database_gets_its_address_and_image(spec, uri, image):
    result = planned(spec)
    assert values(result)["uri"] == uri
    assert set(values(result)) == {"uri", "host", "port", "username", "password", "database"}
    assert container(result)["image"].endswith(image)
    assert result.health.phase == "Provisioning"


@pytest.mark.parametrize("engine", ["postgres", "valkey"])
def test_only_the_secret_holds_the_password(engine):
    spec = {"engine": engine}
    result, status = planned(spec, **running(spec)), DatabaseStatus()
    show(status, NAMED, result)
    assert values(result)["password"] == "Canary1"
    assert result.dumps
    shown = repr(
        [result.children, result.dumps, result.archive, result.data[1:], result.login, status]
    )
    assert "Canary" not in shown
    assert "salt1" not in shown


@pytest.mark.parametrize(
    ("spec", "cure"),
    [
        ({"version": "9.6"}, "one of 18, 17, 16"),
        ({"engine": "valkey", "extensions": ["vector"]}, "only PostgreSQL has"),
        ({"size": "5"}, "write it like 5Gi"),
        ({"instances": 3}, "needs CloudNativePG"),
        ({"engine": "valkey", "instances": 2}, "set instances to 1"),
    ],
)
def test_a_new_database_that_cannot_be_made_gets_nothing(spec, cure):
    with pytest.raises(Problem, match=cure):
        planned(spec)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 18}, "version 17 can't become 18"),
        ({"version": 16}, "version 17 can't become 16"),
        ({"size": "1Gi"}, "can't shrink from 5Gi to 1Gi"),
        ({"storageClassName": "fast"}, 'move to class "fast"'),
        ({"instances": 2}, "needs CloudNativePG"),
    ],
)
def test_an_unsafe_change_is_refused_and_the_server_runs_on(change, cause):
    spec = {"version": 17}
    result = planned(spec | change, **running(spec))
    (refusal,) = result.refusals
    assert cause in refusal
    assert "koptan db dump shop | koptan db restore NEW" in refusal
    assert (result.health.phase, result.restart, size(result)) == ("Ready", False, "5Gi")
    assert "postgres:17" in container(result)["image"]


def test_an_extension_restarts_the_server_on_its_image_and_is_never_taken_away():
    vector = {"extensions": ["vector"]}
    added = planned(vector, **running())
    assert added.health.phase == "Provisioning"
    for result in (added, planned({}, **running(vector))):
        assert container(result)["image"] == "docker.io/pgvector/pgvector:pg18-trixie"
        assert {"name": "EXTENSIONS", "value": "vector"} in container(result)["env"]


@pytest.mark.parametrize("extensions", [["postgis"], ["postgis", "vector"]])
def test_postgis_has_one_image_for_both_providers(extensions):
    spec, image = {"extensions": extensions}, "ghcr.io/cloudnative-pg/postgis:18-3-standard-trixie"
    assert container(planned(spec))["image"] == image
    assert running(spec, has_cloudnative_pg=True)["cluster"]["spec"]["imageName"] == image


def test_a_cluster_gets_its_extensions_only_as_it_is_made():
    vector = {"extensions": ["vector"]}
    cluster = running(vector, has_cloudnative_pg=True)["cluster"]
    assert cluster["spec"]["bootstrap"]["initdb"]["postInitApplicationSQL"] == [
        "CREATE EXTENSION vector"
    ]
    later = planned(vector, **running(has_cloudnative_pg=True))
    assert (later.extensions, "only as it is made" in later.refusals[0]) == ((), True)


def test_a_claim_grows_with_no_restart():
    result = planned({"size": "20Gi"}, **running())
    assert (size(result), result.refusals, result.restart) == ("20Gi", [], False)


def test_the_datas_version_outlasts_the_spec_and_the_status():
    assert planned({}, **running({"version": 16})).version == "16"


@pytest.mark.parametrize(
    ("lost", "cure"),
    [
        ("secret", 'secret "shop-db", .* `koptan db password shop`'),
        ("claim", 'claim "shop-db-data", .* `koptan db restore shop --backup latest`.* db reset'),
    ],
)
def test_what_was_deleted_is_not_made_anew(lost, cure):
    earlier = {losses.START_AFRESH: "an earlier claim", losses.NEW_PASSWORD: "an earlier login"}
    with pytest.raises(Problem, match=cure):
        planned(status=HAS_RUN, **running() | {lost: None, "annotations": earlier})


def test_a_deleted_cluster_is_not_made_anew():
    status = HAS_RUN | {"provider": "cloudnative-pg"}
    with pytest.raises(Problem, match='Cluster "shop-db", which held the data, is gone'):
        planned(status=status, **running(has_cloudnative_pg=True) | {"cluster": None})


def test_a_start_afresh_keeps_the_version_and_the_password():
    world = running() | {"claim": None, "annotations": {losses.START_AFRESH: "uid"}}
    result = planned(status=HAS_RUN | {"version": "16"}, **world)
    assert (result.version, values(result)["password"]) == ("16", "Canary1")


@pytest.mark.parametrize("lost", [{}, {"secret": None}])
def test_a_new_password_is_made_on_request_and_the_server_restarts_with_it(lost):
    world = running() | lost | {"annotations": {losses.NEW_PASSWORD: FIRST.revision}}
    status = DatabaseStatus(login_revision=FIRST.revision)
    result = planned(status=HAS_RUN, **world)
    assert values(result)["password"] == "Canary2"
    assert result.data[1].live is world["claim"]
    assert not result.restart  # its StatefulSet would make the old Pod again
    show(status, NAMED, result)
    assert (status.phase, status.login_revision) == ("Provisioning", FIRST.revision)

    world["server"]["spec"] = dict(result.children)[kinds.STATEFULSET]["spec"]
    world["secret"] = result.data[0].wanted
    assert planned(status=HAS_RUN, fresh=DatabaseLogin("Third", "salt3"), **world).restart


@pytest.mark.parametrize(("is_ready", "restarts"), [(True, False), (False, True)])
def test_an_upgrade_of_koptan_restarts_only_a_server_that_is_down(is_ready, restarts):
    world = running()
    world["server"]["status"]["updateRevision"] = "b"
    world["pod"]["status"] = READY if is_ready else {}
    assert planned(**world).restart == restarts


def test_a_deleted_claim_keeps_its_server_until_the_data_is_saved():
    world = running()
    world["claim"]["metadata"]["deletionTimestamp"] = "2026-01-01T00:00:00Z"
    world["pod"]["metadata"]["annotations"] = {}
    result = planned(**world)
    assert not result.restart
    assert "save it now: koptan db dump shop" in result.refusals[0]
    with pytest.raises(StillDeleting):
        planned(**world | {"pod": None})


def test_the_data_of_another_engine_is_left_alone():
    with pytest.raises(Problem, match="is valkey's"):
        planned(**running({"engine": "valkey"}))


@pytest.mark.parametrize("part", ["secret", "claim"])
def test_a_namesake_of_someone_else_is_left_alone(part):
    world = running()
    del world[part]["metadata"]["labels"][names.DATABASE_LABEL]
    with pytest.raises(Problem, match="is not this Database's"):
        planned(**world)


def test_a_password_that_would_break_an_address_is_refused_without_showing_it():
    world = running()
    world["secret"]["data"]["password"] = base64.b64encode("pä'ss@Canary".encode()).decode()
    with pytest.raises(Problem, match="letters and digits") as refusal:
        planned(**world)
    assert "Canary" not in refusal.value.message


@pytest.mark.parametrize(
    ("spec", "observed", "provider"),
    [
        ({}, {}, "koptan"),
        ({}, {"has_cloudnative_pg": True}, "cloudnative-pg"),
        ({"engine": "valkey"}, {"has_cloudnative_pg": True}, "koptan"),
        ({"provider": "koptan"}, {"has_cloudnative_pg": True}, "koptan"),
        ({"provider": "koptan"}, running(has_cloudnative_pg=True), "cloudnative-pg"),
        ({}, running() | {"has_cloudnative_pg": True}, "koptan"),
        ({}, running(has_cloudnative_pg=True), "cloudnative-pg"),
    ],
)
def test_whoever_has_the_data_keeps_it(spec, observed, provider):
    assert planned(spec, **observed).provider == provider


def test_no_empty_server_takes_the_place_of_cloudnative_pg():
    with pytest.raises(Problem, match="no longer installed"):
        planned(status={"provider": "cloudnative-pg"})


def test_cloudnative_pg_gets_the_instances_and_apps_get_its_primary():
    result = planned({"instances": 3}, **running(has_cloudnative_pg=True))
    patch = result.data[1].wanted["spec"]
    assert (patch["instances"], result.children, result.health.phase) == (3, [], "Ready")
    assert "imageName" not in patch  # an admin's later choice of image stays
    assert values(result)["host"] == "shop-db-rw"


@pytest.mark.parametrize("instances", [1, 2])
def test_only_a_cluster_with_a_replica_has_a_disruption_budget(instances):
    for world in ({"has_cloudnative_pg": True}, running(has_cloudnative_pg=True)):
        cluster = planned({"instances": instances}, **world).data[1].wanted
        assert cluster["spec"]["enablePDB"] is (instances > 1)


@pytest.mark.parametrize(("size", "megabytes"), [("128Mi", 128), ("600Mi", 600), ("5Gi", 5120)])
def test_a_clusters_log_fits_its_claim(size, megabytes):
    log = cloudnative_pg.admit(planned({"size": size}, has_cloudnative_pg=True).data[1].wanted)
    assert log["max_wal_size"] + log["wal_keep_size"] <= megabytes / 2


@pytest.mark.parametrize(
    ("given", "is_set"), [({"wal_keep_size": "512MB"}, True), ({"min_wal_size": "2GB"}, False)]
)
def test_log_sizes_that_a_person_gave_a_cluster_stay(given, is_set):
    world = running(has_cloudnative_pg=True)
    world["cluster"]["spec"]["postgresql"]["parameters"] = given
    assert ("postgresql" in planned(**world).data[1].wanted["spec"]) is is_set


@pytest.mark.parametrize(
    ("said", "is_up", "seconds", "phase", "words"),
    [
        ("Creating a new replica", True, 9, "Ready", "answers"),
        ("Waiting for the instances to become active", False, 9, "Provisioning", "Waiting for"),
        ("Cluster in healthy state", False, 9, "Provisioning", "The primary is not ready"),
        ("Failing over", False, 9, "Provisioning", "Failing over"),
        ("Not enough disk space", False, 9, "Failed", "Not enough disk"),
        ("Cluster is unrecoverable and needs manual intervention", False, 9, "Failed", "unrecov"),
        ("", False, 9, "Provisioning", "has yet to see"),
        ("", False, 600, "Failed", "koptan db set shop --provider koptan"),
    ],
)
def test_a_cluster_is_judged_by_its_primary(said, is_up, seconds, phase, words):
    world = running(has_cloudnative_pg=True)
    world["cluster"]["status"] = cloudnative_pg.status(said) if said else {}
    world["instances"] = world["instances"] if is_up else []
    health = planned(now=datetime(2026, 1, 1, 0, *divmod(seconds, 60), tzinfo=UTC), **world).health
    assert health.phase == phase
    assert words in health.message


def test_backups_start_only_once_the_server_has_run():
    spec = {"backup": {"size": "20Gi"}}
    assert (planned(spec).dumps, planned(spec).archive) == (None, None)
    result = planned(spec, **running(spec))
    for copier in (result.dumps, result.archive):
        assert copier.claim.wanted["spec"]["resources"]["requests"] == {"storage": "20Gi"}
    job = result.dumps.workload["spec"]["jobTemplate"]["spec"]["template"]
    assert job["metadata"]["annotations"]["karpenter.sh/do-not-disrupt"] == "true"


@pytest.mark.parametrize(
    ("spec", "observed", "dumps", "archive"),
    [
        ({}, {}, True, True),
        ({"engine": "valkey"}, {}, True, False),
        ({}, {"has_cloudnative_pg": True}, True, False),
        ({"backup": {"enabled": False}}, {}, False, False),
        ({}, {"labels": {names.PREVIEW_LABEL: "shop"}}, False, False),
    ],
)
def test_a_database_is_backed_up_unless_it_opts_out(spec, observed, dumps, archive):
    result = planned(spec, **running(spec, **observed) | observed)
    assert (bool(result.dumps), bool(result.archive)) == (dumps, archive)


def test_a_server_from_before_archives_gets_dumps_and_no_restart():
    world = running()
    marks = world["pod"]["metadata"]["annotations"]
    world["pod"]["metadata"]["annotations"] = {
        server.SETTINGS_ANNOTATION: marks[server.SETTINGS_ANNOTATION]
    }
    result = planned(status=HAS_RUN, **world)
    assert (result.restart, result.archive, result.archive_awaits_restart) == (False, None, True)
    assert result.dumps


def test_a_claim_of_someone_else_stops_the_dumps_and_not_the_server():
    theirs = kinds.CLAIM.new("team", "shop-db-backup")
    result = planned(**running(), backup_claim=theirs)
    assert (result.health.phase, result.dumps) == ("Ready", None)
    assert "is not this Database's" in result.refusals[0]


@pytest.mark.parametrize(("minute", "phase"), [(0, "Provisioning"), (2, "Failed")])
def test_a_pod_that_its_node_never_stops_is_a_failure(minute, phase):
    world = running()
    world["pod"]["metadata"] |= {"name": "shop-db-0", "deletionTimestamp": "2026-01-01T00:00:00Z"}
    health = planned(now=datetime(2026, 1, 1, 0, minute, tzinfo=UTC), **world).health
    assert (health.phase, "its node does not answer" in health.message) == (phase, bool(minute))


@pytest.mark.parametrize("length", [1, 42, 43, 63])
def test_every_name_fits_its_kind(length):
    named, twin = (Names(Key("team", "a" * (length - 1) + last)) for last in "ab")
    assert len(named.backup) <= 52
    assert len(named.server) <= 50
    assert named.server != twin.server


def crashed(**terminated):
    state = {"waiting": {"reason": "CrashLoopBackOff"}}
    earlier = {"terminated": {"exitCode": 137, **terminated}}
    return {"containerStatuses": [{"name": "postgres", "state": state, "lastState": earlier}]}


@pytest.mark.parametrize(
    ("status", "phase", "words"),
    [
        ({}, "Provisioning", "is starting"),
        (crashed(reason="OOMKilled"), "Failed", "raise resources.limits.memory"),
        (crashed(exitCode=1, message="No space left\n"), "Failed", "code 1: No space left"),
        (
            {"conditions": [{"type": "PodScheduled", "status": "False", "message": "0/3 nodes"}]},
            "Provisioning",
            "Waiting for a node: 0/3 nodes",
        ),
    ],
)
def test_a_server_that_is_down_says_why(status, phase, words):
    world = running()
    world["pod"]["status"] = status
    health = planned(**world).health
    assert health.phase == phase
    assert words in health.message
