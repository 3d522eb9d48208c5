"""Today's operator, started over what each release left in the cluster."""

import json

import pytest

from koptan.api.artifact import Artifact
from koptan.api.cd import CDSpec
from koptan.compat.releases import earlier_key
from koptan.kube import kinds, names
from tests.support.cluster import stored
from tests.support.cluster.tenant import condition
from tests.support.played import processes
from tests.support.wait import eventually


def _lasting(objects):
    """Whole objects; of those whose status a release may extend, what users see and keep."""
    kept = []
    for obj in objects:
        # The next round of copies is due by the clock.
        if obj["kind"] == "ControllerRevision" or stored.is_a_copy(obj):
            continue
        if obj["apiVersion"] == kinds.CD.api_version and obj["kind"] in ("Service", "CI", "CD"):
            status = obj["status"]
            rows = [row | {"release": 0} for row in status.get("releases", [])]
            history = rows if obj["kind"] == "Service" else []
            ready = condition(obj)
            shown = [status.get(name) for name in ("phase", "events", "builds", "url")]
            obj = [obj["spec"], history, shown, ready["reason"], ready["lastTransitionTime"]]
        elif obj["kind"] == "Database":
            obj = [obj["spec"], *(obj["status"].get(name) for name in ("conditions", "events"))]
        elif obj["kind"] == "BackupStore":
            made = {task["name"]: task.get("succeededAt") for task in obj["status"]["tasks"]}
            obj = [obj["spec"], made]
        elif obj["kind"] == "CronJob" and names.DATABASE_LABEL in names.labels_of(obj):
            obj = [obj["metadata"]["uid"], obj["spec"]["schedule"]]  # its next Job is today's
        elif obj["kind"] == "StatefulSet":
            # Its template is for the next start. The Pod that runs is compared whole.
            obj = [obj["metadata"]["uid"], obj["spec"]["updateStrategy"]]
        kept.append(obj)
    return kept


@pytest.mark.parametrize(
    "release", sorted(stored.FOLDER.glob("*.jsonl")), ids=lambda path: path.stem
)
def test_nothing_is_rebuilt_rolled_out_or_told_again(
    release, control_plane, new_tenant, start_operator, tmp_path
):
    objects = list(map(json.loads, release.read_text().splitlines()))
    tenant = new_tenant(namespace=objects[0]["metadata"]["namespace"])
    stored.restore(control_plane, objects)
    eventually(lambda: len(stored.objects_of(tenant)) == len(objects))
    with stored.surroundings(tmp_path) as (git, inbox):
        tenant.patch(kinds.SECRET, "hook", {"stringData": {"url": f"{inbox.url}/hook"}})
        before = stored.objects_of(tenant)
        operator = start_operator(f"--watch-namespace={tenant.namespace}", env=stored.ENV)
        eventually(lambda: sum(b"ls-refs" in request.body for request in git.requests) >= 16)
        eventually(lambda: "serving" in tenant.status(kinds.SERVICE, "own"))
        after = stored.objects_of(tenant)
        assert _lasting(after) == _lasting(before)
        assert inbox.posts == []
        for name in ("own", "mono"):
            service, cd = tenant.get(kinds.SERVICE, name), tenant.get(kinds.CD, f"{name}-cd")
            assert names.is_owned_by(cd, service)
            assert service["status"]["serving"]["release"] == len(service["status"]["releases"])

        # Once taken over, it is left alone.
        written, asked = operator.writes(tenant.namespace), len(git.requests)
        operator.restart()
        eventually(lambda: len(git.requests) >= asked + 16)
        assert operator.writes(tenant.namespace) == written

        # And it was not merely asleep.
        sha = git.create("own").commit({"new": "file"})
        assert len(tenant.ship("own", sha)["status"]["releases"]) == 2
        eventually(lambda: [event["revision"] for event in inbox.events("/hook")] == [sha] * 5)

        # What that version released can be rolled back to.
        tenant.edit("own", env=[], rollbackTo="v1")
        assert processes.settle(tenant, "own", 3)["serving"]["revision"] != sha
        assert processes.values_of(tenant, tenant.deployment("own"))["MODE"] == "fast"


def test_a_release_of_0_2_0_gets_copies_of_its_values_with_no_restart(operator, tenant):
    made_for = {"annotations": {names.MADE_FOR: "Service/shop"}}
    holder = tenant.create(kinds.CONFIGMAP, "owner") | {"apiVersion": "v1", "kind": "ConfigMap"}
    tenant.secret("shop-env", {"KEY": "good"})
    owned = made_for | {"ownerReferences": [names.reference_to(holder)]}
    tenant.patch(kinds.SECRET, "shop-env", {"metadata": owned})
    given = {"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "shop-env", "key": "KEY"}}}
    image = {"revision": "", "image": "registry.test/shop:1"}
    spec = {"artifact": image, "env": [given]}
    key = earlier_key(CDSpec(**spec), Artifact(**image))
    serving = {"release": 1, "key": key, "since": "2026-01-01T00:00:00Z", **image}
    status = {"serving": serving, "releases": [{"release": 1, "result": "Succeeded", **image}]}
    operator.stop()
    tenant.create(kinds.CD, "shop", spec)
    tenant.set_status(kinds.CD, "shop", status)
    operator.start()

    def running():
        return tenant.get(kinds.DEPLOYMENT, "shop")

    assert given in processes.container_of(eventually(running))["env"]
    assert "ownerReferences" not in tenant.get(kinds.SECRET, "shop-env")["metadata"]
    tenant.patch(kinds.SECRET, "shop-env", {"stringData": {"KEY": "wrong"}})
    tenant.annotate(kinds.CD, "shop", "test/wake")
    eventually(lambda: tenant.status(kinds.CD, "shop")["candidate"]["release"] == 2)
    tenant.patch(kinds.CD, "shop", {"spec": {"rollbackTo": 1}})
    eventually(lambda: processes.values_of(tenant, running())["KOPTAN_RELEASE"] == "v3")
    assert processes.values_of(tenant, running())["KEY"] == "good"


def test_a_replaced_value_goes_once_no_release_of_0_2_0_reads_it(operator, tenant, git_server):
    def given(key):
        return [{"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "shop-env", "key": key}}}]

    tenant.secret("shop-env", {"KEY.1": "old", "KEY.2": "new", "KEY.3": "of an edit under way"})
    tenant.annotate(kinds.SECRET, "shop-env", names.MADE_FOR, "Service/shop")
    repo = git_server.create("shop", {"Dockerfile": "FROM scratch\n"})
    tenant.service("shop", repo, env=given("KEY.1"), rollout={"watchSeconds": 0})
    tenant.ship("shop")
    operator.stop()
    earlier = {"serving": {"environment": {"copiesValues": None}}}
    tenant.patch(kinds.CD, "shop-cd", {"status": earlier}, "status")
    tenant.edit("shop", env=given("KEY.2"))
    operator.start()
    eventually(lambda: tenant.status(kinds.CD, "shop-cd")["candidate"]["release"] == 2)
    assert "KEY.1" in tenant.get(kinds.SECRET, "shop-env")["data"]
    processes.settle(tenant, "shop", 2)
    eventually(lambda: list(tenant.get(kinds.SECRET, "shop-env")["data"]) == ["KEY.2", "KEY.3"])
