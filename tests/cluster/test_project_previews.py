"""Previews of a whole Project, with real git behind GitHub's mock. The tests play the kubelet."""

import json
from functools import partial

import pytest

from koptan.kube import kinds, names
from tests.support.mocks.forge_apis import GitHubApi, served
from tests.support.played import previews, processes
from tests.support.played.products import (
    SHOP,
    SHOP_FILE,
    image_of,
    running,
    settle,
    variables_of,
)
from tests.support.wait import eventually

preview = partial(previews.preview, kind=kinds.PROJECT)
FILE = SHOP_FILE.replace("  staging: {}", "  staging: {host: shop.example.com}")
ONE = "services:\n  shop:\n    env: {A: base}\n"


@pytest.fixture
def shop(tenant, git_server, private_ca):
    with served(GitHubApi(), private_ca) as forge:
        yield previews.Shop(tenant, git_server, forge, "github")


def create(shop, previews=None, **spec):
    spec |= {"source": {"repo": shop.repo.url}, "previews": shop.access | (previews or {})}
    shop.tenant.create(kinds.PROJECT, "shop", spec)


def built(tenant):
    return [ci["metadata"]["name"] for ci in tenant.list(kinds.CI, names.PREVIEW_LABEL)]


def test_a_request_gets_the_whole_product_and_builds_what_it_changed(operator, tenant, shop):
    base = shop.repo.commit(SHOP | {"koptan.yaml": FILE})
    tenant.secret("live", {"token": "canary"})
    own = {"env": [{"name": "MODE", "value": "preview"}], "seed": "python seed.py shop-api-cd"}
    create(shop, own, environment="staging", allow={"hosts": ["shop.example.com"]})
    tenant.wait(kinds.PROJECT, "shop", "SecretLacking")
    token = {"name": "ORDER_TOKEN", "valueFrom": {"secretKeyRef": {"name": "live", "key": "token"}}}
    typed = {"name": "TYPED", "value": "http://shop-web-cd/x"}
    env = tenant.get(kinds.SERVICE, "shop-api")["spec"]["env"]
    tenant.edit("shop-api", env=[*env, token, typed])
    settle(tenant, base)
    before = running(tenant)

    first = shop.push(7, files={"web/index.html": "new"})
    eventually(lambda: tenant.get(kinds.PROJECT, "shop-pr-7"))
    settle(tenant, first, "shop-pr-7")
    [seed] = eventually(lambda: tenant.list(kinds.JOB, names.PREVIEW_LABEL))
    assert seed["metadata"]["name"].startswith("shop-pr-7-api-seed")
    assert seed["spec"]["template"]["spec"]["containers"][0]["command"][-1] == "shop-pr-7-api-cd"
    processes.end_job(tenant, seed)
    shop.comment(7, "Ready", "http://pr-7.shop.example.com\n", first[:12])
    now = running(tenant)
    assert built(tenant) == ["shop-pr-7-web-ci"]
    assert "shop-web_preview:" in image_of(now["shop-pr-7-web-cd"])
    assert image_of(now["shop-pr-7-api-cd"]) == image_of(before["shop-api-cd"])
    assert {name: now[name] for name in before} == before
    given = variables_of(now["shop-pr-7-api-cd"])
    assert given["PRICING"] == "shop-pr-7-pricing-cd:9051"
    assert (given["TYPED"], given["MODE"]) == ("http://shop-pr-7-web-cd/x", "preview")
    assert "ORDER_TOKEN" not in given
    assert "shop-pr-7-main-db" in json.dumps(now["shop-pr-7-api-cd"])
    assert "shop-main" not in json.dumps(now["shop-pr-7-api-cd"])
    places = [cd["status"].get("hosts") for cd in tenant.list(kinds.CD, names.PREVIEW_LABEL)]
    assert places == [["pr-7.shop.example.com/api"], None, ["pr-7.shop.example.com"]]
    database = tenant.get(kinds.DATABASE, "shop-pr-7-main")
    assert names.is_owned_by(database, tenant.get(kinds.PROJECT, "shop-pr-7"))
    assert database["spec"]["deletionPolicy"] == "Delete"
    told = previews.previews_condition(tenant, "Current", kinds.PROJECT)["message"]
    assert "previews do not get ORDER_TOKEN" in told

    # The parent goes on, and the preview keeps the image that it had.
    settle(tenant, shop.repo.commit({"api/new.py": ""}))
    second = shop.push(7, files={"pricing/new.py": ""})
    settle(tenant, second, "shop-pr-7")
    shop.comment(7, "Ready", second[:12])
    assert built(tenant) == ["shop-pr-7-pricing-ci", "shop-pr-7-web-ci"]
    assert running(tenant)["shop-pr-7-api-cd"] == now["shop-pr-7-api-cd"]

    shop.two_more_polls()
    writes = len(operator.writes(tenant.namespace))
    shop.two_more_polls()
    assert operator.writes(tenant.namespace)[writes:] == []

    shop.forge.pulls[7] |= {"open": False}
    shop.comment(7, "Removed", "closed")
    assert [one["metadata"]["name"] for one in tenant.list(kinds.PROJECT)] == ["shop"]


def test_a_preview_whose_file_has_a_mistake_gets_its_parents_first_password(operator, tenant, shop):
    def expose_of(name):
        return tenant.get(kinds.SERVICE, name)["spec"]["expose"]

    shop.repo.commit({"koptan.yaml": ONE + "    expose: {host: shop.example.com}\n"})
    create(shop, allow={"hosts": ["shop.example.com"]})
    shop.push(1, files={"more": ""})
    eventually(lambda: expose_of("shop") and expose_of("shop-pr-1"))
    shop.push(1, files={"koptan.yaml": ONE + "    prot: 80\n"})
    tenant.wait(kinds.PROJECT, "shop-pr-1", "InvalidFile")

    password = {"secretName": "shop-password"}
    tenant.edit("shop", expose={"password": password})
    eventually(lambda: expose_of("shop-pr-1").get("password") == password)


def test_a_requests_file_gives_no_power_and_a_forks_is_not_read(operator, tenant, shop):
    base = shop.repo.commit({"koptan.yaml": ONE})
    tenant.secret("live", {"token": "canary"})
    kept = tenant.create(kinds.DATABASE, "shop-pr-3-old", {"engine": "valkey"})
    create(shop, {"forks": True}, allow={"secrets": ["live"], "databases": ["shop-pr-3-old"]})
    settle(tenant, base)

    as_root = ONE.replace("base", "theirs") + "    pod: {runAsUser: 0}\n"
    shop.push(1, files={"koptan.yaml": as_root})
    for_builds = "    build: {secrets: [{id: a, secretRef: {name: live, key: token}}]}\n"
    shop.push(2, files={"koptan.yaml": ONE + for_builds})
    shop.push(3, files={"koptan.yaml": ONE + "databases: {old: {engine: valkey}}"})
    forked = shop.push(4, files={"koptan.yaml": as_root, "more": ""}, fork=True)
    shop.comment(1, "asks for what the Project was not given")
    assert preview(tenant, 2, "Failed")["reason"] == "NotAllowed"
    assert preview(tenant, 3, "Failed")["reason"] == "PreviewRefused"
    assert tenant.get(kinds.DATABASE, "shop-pr-3-old")["spec"] == kept["spec"]
    settle(tenant, forked, "shop-pr-4")
    assert shop.services() == ["shop-pr-4"]
    assert variables_of(running(tenant)["shop-pr-4-cd"])["A"] == "base"
    assert "shop_preview_fork-4:" in image_of(running(tenant)["shop-pr-4-cd"])

    uses = "    envFrom: [{secretRef: {name: live}}]\n"
    volume = "    volumes: [{name: files, mountPath: /files, size: 50Gi}]\n"
    mended = shop.push(1, files={"koptan.yaml": ONE.replace("base", "theirs") + uses + volume})
    settle(tenant, mended, "shop-pr-1")
    assert variables_of(running(tenant)["shop-pr-1-cd"])["A"] == "theirs"
    assert "envFrom" not in running(tenant)["shop-pr-1-cd"]["spec"]["containers"][0]
    claim = tenant.get(kinds.CLAIM, "shop-pr-1-files")
    assert claim["spec"]["resources"]["requests"]["storage"] == "5Gi"
    assert names.is_owned_by(claim, tenant.get(kinds.PROJECT, "shop-pr-1"))

    tenant.patch(kinds.PROJECT, "shop", {"spec": {"previews": None}})
    shop.comment(1, "turned off")
    assert len(tenant.list(kinds.PROJECT)) == 1
