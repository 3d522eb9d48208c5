"""Previews through the real operator, with real git behind GitHub's and GitLab's mocks."""

import json

import pytest

from koptan.compat.previews import VARIABLES
from koptan.kube import kinds, names
from tests.support.cluster.tenant import app_container
from tests.support.mocks.forge_apis import TOKEN, GitHubApi, GitLabApi, served
from tests.support.played import builds, processes
from tests.support.played.databases import create_database, start_server
from tests.support.played.previews import Shop, preview, previews_condition
from tests.support.wait import eventually


@pytest.fixture
def shop(request, tenant, git_server, private_ca):
    provider = getattr(request, "param", "github")
    with served(GitHubApi() if provider == "github" else GitLabApi(), private_ca) as forge:
        yield Shop(tenant, git_server, forge, provider)


@pytest.mark.parametrize("shop", ["github", "gitlab"], indirect=True)
def test_a_request_has_a_preview_and_one_comment_until_it_closes(operator, tenant, shop):
    host = f"{tenant.namespace}.example.test"
    own = {"env": [{"name": "API", "value": "preview-canary"}]}
    shop.create(own, expose={"host": host}, env=[{"name": "API", "value": "live"}])
    first = shop.push(7, title="Çay 🍵 $(id) @all", branch="fix/ä+b")
    build = tenant.finish_build("shop-pr-7", first)
    tenant.finish_rollout("shop-pr-7", builds.digest_of(build))
    shop.comment(7, "Ready", f"http://pr-7.{host}", first[:12])
    assert preview(tenant, 7, "Ready")["title"] == "Çay 🍵 $(id) @all"

    # A value for previews is in their build and Pods, and in nothing of production's.
    assert "preview-canary" in json.dumps(build) and "registry.test/shop_preview:" in str(build)
    assert "preview-canary" in json.dumps(app_container(tenant.deployment("shop-pr-7")))
    live_build = tenant.build_pod("shop")
    tenant.ship("shop")
    assert "preview" not in json.dumps([live_build["spec"], tenant.deployment("shop")["spec"]])

    second = shop.push(7, "broken")
    tenant.finish_build("shop-pr-7", second, builds.failed)
    assert "Error 1" not in shop.comment(7, "The build failed", second[:12])

    # No webhook comes, and the request's base has changed.
    shop.forge.pulls[7] |= {"base": "release", "open": False}
    shop.comment(7, "Removed", "closed")
    assert shop.services() == []
    eventually(lambda: "previews" not in tenant.status(kinds.SERVICE, "shop"))
    assert TOKEN not in operator.log()


def test_only_steps_that_run_none_of_its_code_have_the_registry_login(operator, tenant, shop):
    login = json.dumps({"auths": {"registry.test": {"auth": "YTpodW50ZXIy"}}})
    tenant.secret("login", {".dockerconfigjson": login}, type="kubernetes.io/dockerconfigjson")
    shop.create(image={"credentialsSecret": "login"})
    shop.push(7)

    def holders(pod):
        steps = [*pod["spec"]["initContainers"], *pod["spec"]["containers"]]
        return [s["name"] for s in steps if "registry" in [m["name"] for m in s["volumeMounts"]]]

    assert holders(tenant.build_pod("shop")) == ["build-push"]
    # The step that runs the code can name no digest.
    reports = {"build-image": f"sha256:{'0' * 64}\nports 5000"}
    pod = tenant.finish_build("shop-pr-7", None, lambda pod: builds.succeeded(pod, None, reports))
    assert holders(pod) == ["pull-images", "push-image"]
    tenant.deployment("shop-pr-7", builds.digest_of(pod))
    assert tenant.status(kinds.CI, "shop-pr-7-ci")["artifact"]["ports"] == [5000]


def test_one_that_0_2_0_gave_a_credential_keeps_it_only_for_the_commit_that_serves(
    operator, tenant, shop
):
    token = [{"name": "API_TOKEN", "value": "canary"}]
    shop.create(env=token)
    shop.push(7)
    tenant.ship("shop-pr-7")
    operator.stop()
    as_it_was = {"metadata": {"annotations": {VARIABLES: None}}, "spec": {"env": token}}
    tenant.patch(kinds.SERVICE, "shop-pr-7", as_it_was, manager="koptan")
    operator.start()
    eventually(lambda: tenant.get(kinds.SERVICE, "shop-pr-7")["spec"]["suspend"])
    processes.settle(tenant, "shop-pr-7", 2)
    shop.two_more_polls()
    preview(tenant, 7, "Ready")
    assert "canary" in json.dumps(app_container(tenant.deployment("shop-pr-7")))

    build = tenant.finish_build("shop-pr-7", shop.push(7, "more"))
    assert "canary" not in json.dumps(tenant.deployment("shop-pr-7", builds.digest_of(build)))


def test_an_outage_removes_nothing_and_turning_previews_off_removes_all(operator, tenant, shop):
    shop.forge.largest_page = 1
    for number in (1, 2, 3):
        shop.push(number)
    shop.push(4, fork=True)
    shop.create({"max": 2})
    shop.comment(3, "Waiting", "All 2 places")
    assert "these requests wait: 3" in previews_condition(tenant, "LimitReached")["message"]
    assert preview(tenant, 4, "Skipped") and not shop.forge.comments_on(4)

    shop.forge.failing_page = 2
    previews_condition(tenant, "ForgeUnavailable")
    operator.restart()
    shop.two_more_polls()
    assert shop.services() == ["shop-pr-1", "shop-pr-2"]

    shop.forge.failing_page = None
    del shop.forge.pulls[1]
    shop.comment(3, "Building")
    assert shop.services() == ["shop-pr-2", "shop-pr-3"]

    tenant.edit("shop", previews=None)
    shop.comment(2, "turned off"), shop.comment(3, "turned off")
    assert shop.services() == []
    eventually(lambda: "review" not in json.dumps(tenant.status(kinds.SERVICE, "shop")))


def test_a_preview_that_is_gone_comes_back_only_on_the_forges_word(operator, tenant, shop):
    shop.push(1)
    shop.create()
    shop.comment(1, "Building")
    shop.forge.failing_page = 1
    previews_condition(tenant, "ForgeUnavailable")
    tenant.delete(kinds.SERVICE, "shop-pr-1")
    eventually(lambda: preview(tenant, 1, "Building")["message"] == "Waiting for the forge")
    assert shop.services() == []
    shop.forge.failing_page = None
    eventually(lambda: shop.services() == ["shop-pr-1"])


def test_at_rest_it_writes_nothing_and_at_the_rate_limit_it_asks_nothing(operator, tenant, shop):
    shop.push(1)
    shop.create()
    shop.comment(1, "Building")
    tenant.build_pod("shop-pr-1"), tenant.build_pod("shop")
    shop.two_more_polls()
    before = shop.forge.remaining, len(operator.writes(tenant.namespace))
    shop.two_more_polls()
    assert (shop.forge.remaining, len(operator.writes(tenant.namespace))) == before

    shop.forge.remaining = 0
    assert "rate limit" in previews_condition(tenant, "ForgeUnavailable")["message"]
    asked = len(shop.forge.requests)
    tenant.edit("shop", previews={"max": 3})
    eventually(lambda: previews_condition(tenant, "ForgeUnavailable"))
    tenant.edit("shop", previews=None)
    eventually(lambda: shop.services() == [])
    assert len(shop.forge.requests) == asked


def test_its_data_is_its_own_and_goes_with_it(operator, tenant, shop):
    create_database(tenant, "shop-postgres", size="100Gi", backup={})
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    theirs = tenant.create(kinds.CLAIM, "shop-pr-2-uploads", claim)
    volume = {"name": "uploads", "mountPath": "/uploads", "size": "1Gi"}
    shop.create(databases=[{"name": "shop-postgres"}], volumes=[volume])
    shop.push(1), shop.push(2)

    assert "shop-pr-2-uploads" in preview(tenant, 2, "Failed")["message"]
    assert shop.services() == ["shop-pr-1"]
    service = tenant.get(kinds.SERVICE, "shop-pr-1")
    database = tenant.get(kinds.DATABASE, "shop-pr-1-postgres")
    assert (database["spec"]["size"], database["spec"].get("backup")) == ("5Gi", None)
    assert names.is_owned_by(database, service)
    assert names.is_owned_by(tenant.get(kinds.CLAIM, "shop-pr-1-uploads"), service)
    password = eventually(lambda: tenant.get(kinds.SECRET, "shop-pr-1-postgres-db"))
    assert password["metadata"]["ownerReferences"][0]["uid"] == database["metadata"]["uid"]

    copy = tenant.create(
        kinds.SERVICE, "staging", service["spec"], {"labels": service["metadata"]["labels"]}
    )
    tenant.edit("shop", previews={"ttl": "1s"})
    shop.comment(1, "time is up")
    assert shop.services() == ["staging"]
    assert tenant.get(kinds.SERVICE, "staging")["metadata"]["uid"] == copy["metadata"]["uid"]
    assert tenant.get(kinds.CLAIM, "shop-pr-2-uploads") == theirs
    assert tenant.get(kinds.DATABASE, "shop-postgres")


def test_it_never_takes_over_what_a_deleted_namesake_kept(operator, tenant, shop):
    create_database(tenant, "shop-postgres")
    create_database(tenant, "shop-pr-1-postgres")
    kept = eventually(lambda: tenant.get(kinds.CLAIM, "shop-pr-1-postgres-db-data"))
    tenant.delete(kinds.DATABASE, "shop-pr-1-postgres")
    tenant.secret("shop-pr-2-generated", {"SECRET_KEY": "of an app that was deleted"})
    shop.create(databases=[{"name": "shop-postgres"}])
    shop.push(1), shop.push(2)

    assert "koptan db delete shop-pr-1-postgres" in preview(tenant, 1, "Failed", 15)["message"]
    assert "shop-pr-2-generated" in preview(tenant, 2, "Failed")["message"]
    assert shop.services() == [] and len(tenant.list(kinds.DATABASE)) == 1
    assert tenant.get(kinds.CLAIM, "shop-pr-1-postgres-db-data") == kept

    tenant.delete(kinds.SECRET, "shop-pr-2-generated")
    preview(tenant, 2, "Building")


def test_the_seed_runs_with_the_previews_own_data_until_it_has_succeeded(operator, tenant, shop):
    def seeds():
        return tenant.list(kinds.JOB, f"{names.PREVIEW_LABEL}=shop")

    create_database(tenant, "shop-postgres")
    app = {"databases": [{"name": "shop-postgres"}], "generatedSecrets": ["KEY"]}
    app["env"] = [{"name": "SELF", "value": "http://shop-cd"}]
    shop.create({"seed": "load 'çay"}, **app)
    shop.push(1)
    start_server(tenant, "shop-pr-1-postgres")
    tenant.ship("shop-pr-1")
    assert "ends inside a quote" in preview(tenant, 1, "Failed")["message"]
    tenant.edit("shop", previews={"seed": "load 'çay' shop-cd"})
    shop.comment(1, "Seeding")
    (failing,) = seeds()
    variables = processes.variables_of(seeds()[0])
    secrets = [
        variables[name]["valueFrom"]["secretKeyRef"]["name"] for name in ("DATABASE_URL", "KEY")
    ]
    assert secrets[0] == "shop-pr-1-postgres-db"
    assert variables["SELF"]["value"] == "http://shop-pr-1-cd"
    assert processes.container_of(failing)["command"] == ["load", "çay", "shop-pr-1-cd"]
    assert tenant.get(kinds.SECRET, secrets[1])["metadata"]["ownerReferences"]
    processes.end_job(tenant, failing, 1, "log-canary")
    assert "log-canary" not in shop.comment(1, "The seed command failed")

    tenant.ship("shop-pr-1", shop.push(1, "mended"))
    (second,) = eventually(lambda: [j for j in seeds() if j["status"].get("startTime") is None])
    processes.end_job(tenant, second)
    shop.comment(1, "Ready")
    tenant.delete(kinds.JOB, second["metadata"]["name"])
    third = shop.push(1, "more")
    tenant.ship("shop-pr-1", third)
    shop.comment(1, "Ready", third[:12])


def test_a_credential_goes_from_a_preview_that_an_earlier_operator_made(operator, tenant, shop):
    def variables():
        return [v["name"] for v in tenant.get(kinds.SERVICE, "shop-pr-7")["spec"]["env"]]

    settings = kinds.CONFIGMAP.new(tenant.namespace, "settings", data={"A": "1", "B_TOKEN": "abc"})
    tenant.http.post(kinds.CONFIGMAP.path(tenant.namespace), json=settings).raise_for_status()
    shop.create(
        env=[{"name": "DB", "value": "x"}], envFrom=[{"configMapRef": {"name": "settings"}}]
    )
    shop.push(7)
    eventually(shop.services)
    assert variables() == ["A", "DB"]

    # 0.2.0 owned the list, and none of its items.
    writers = tenant.get(kinds.SERVICE, "shop-pr-7")["metadata"]["managedFields"]
    place = next(n for n, writer in enumerate(writers) if "f:spec" in writer["fieldsV1"])
    path = f"/metadata/managedFields/{place}/fieldsV1/f:spec/f:env"
    patch = json.dumps([{"op": "replace", "path": path, "value": {}}])
    tenant.cluster.kubectl(
        "patch", "ksvc/shop-pr-7", "-n", tenant.namespace, "--type=json", "-p", patch
    )
    tenant.edit("shop", env=[{"name": "DB", "value": "postgres://shop:canary@prod/shop"}])
    eventually(lambda: variables() == ["A"], 20)
    eventually(lambda: "do not get B_TOKEN, DB" in str(tenant.status(kinds.SERVICE, "shop")))
