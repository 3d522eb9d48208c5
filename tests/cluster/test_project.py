import time

import pytest

from koptan.kube import kinds, names
from tests.support.played import processes
from tests.support.played.products import (
    SHOP,
    SHOP_FILE,
    build_count,
    image_of,
    play,
    running,
    settle,
    variables_of,
)
from tests.support.servers.inbox import Inbox
from tests.support.wait import eventually

ONE = "services:\n  shop:\n    env: {A: one}\n"
WORKER = "    processes: [{name: worker, command: work}]\n"


@pytest.fixture
def repo(git_server):
    return git_server.create("shop")


def create(tenant, repo, **spec):
    tenant.create(kinds.PROJECT, "shop", {"source": {"repo": repo.url}, **spec})


def push(tenant, repo, files):
    revision = repo.commit(files)
    tenant.annotate(kinds.PROJECT, "shop", names.REFRESH)
    return revision


def set_variable(tenant, service, name, value):
    env = tenant.get(kinds.SERVICE, service)["spec"].get("env", [])
    tenant.edit(
        service, env=[*(v for v in env if v["name"] != name), {"name": name, "value": value}]
    )


@pytest.fixture
def one_service(operator, tenant, repo):
    revision = repo.commit({"index.html": "1", "koptan.yaml": ONE})
    create(tenant, repo)
    settle(tenant, revision)
    return running(tenant)


def test_the_example_goes_live_in_order_on_one_host(operator, tenant, repo):
    shared = "  staging: {host: shop.example.com}"
    revision = repo.commit(SHOP | {"koptan.yaml": SHOP_FILE.replace("  staging: {}", shared)})
    create(tenant, repo, environment="staging")
    settle(tenant, revision, reason="NotAllowed", message="koptan.yaml:22: environments.staging")
    assert not tenant.list(kinds.SERVICE) + tenant.list(kinds.DATABASE)

    tenant.patch(kinds.PROJECT, "shop", {"spec": {"allow": {"hosts": ["*.example.com"]}}})
    settle(tenant, revision, reason="SecretLacking", message="env shop-api --secret ORDER_TOKEN")
    eventually(lambda: play(tenant) or build_count(tenant) == 3)
    assert not tenant.list(kinds.CD)

    set_variable(tenant, "shop-api", "ORDER_TOKEN", "x")
    tenant.deployment("shop-pricing")
    assert [cd["metadata"]["name"] for cd in tenant.list(kinds.CD)] == ["shop-pricing-cd"]
    status = settle(tenant, revision)
    assert status["history"][0]["releases"] == {"shop-pricing": 1, "shop-api": 1, "shop-web": 1}
    assert variables_of(running(tenant)["shop-api-cd"])["PRICING"] == "shop-pricing-cd:9051"
    ports = tenant.get(kinds.CORE_SERVICE, "shop-pricing-cd")["spec"]["ports"]
    assert [(port["port"], port["targetPort"]) for port in ports] == [(80, "http"), (9051, 9051)]
    places = [cd["status"].get("hosts") for cd in tenant.list(kinds.CD)]
    assert places == [["shop.example.com/api"], None, ["shop.example.com"]]

    before = running(tenant)
    settle(tenant, push(tenant, repo, {"web/index.html": "new"}))
    changed = [name for name, template in running(tenant).items() if template != before[name]]
    assert (changed, build_count(tenant)) == (["shop-web-cd"], 4)

    writes = len(operator.writes(tenant.namespace))
    operator.restart()
    time.sleep(2)
    assert operator.writes(tenant.namespace)[writes:] == []


def test_settings_go_live_with_their_image_and_a_person_wins(one_service, tenant, repo):
    old = image_of(one_service["shop-cd"])
    second = push(tenant, repo, {"index.html": "2", "koptan.yaml": ONE + WORKER})
    tenant.build_pod("shop", second)
    set_variable(tenant, "shop", "A", "mine")
    eventually(lambda: variables_of(running(tenant)["shop-cd"])["A"] == "mine")
    assert [image_of(template) for template in running(tenant).values()] == [old]
    play(tenant, builds_too=False)

    settle(tenant, second)
    [new] = {image_of(template) for template in running(tenant).values()}
    assert new != old
    assert tenant.status(kinds.SERVICE, "shop")["releases"][0]["release"] == 3

    only_the_file = ONE.replace("A: one", "A: two, B: 1.10") + WORKER
    settle(tenant, push(tenant, repo, {"koptan.yaml": only_the_file}))
    given = variables_of(running(tenant)["shop-cd-worker"])
    assert (given["A"], given["B"], build_count(tenant)) == ("mine", "1.10", 2)

    tenant.edit("shop", rollbackTo="v1")
    eventually(lambda: play(tenant) or list(running(tenant)) == ["shop-cd"])
    newest = push(
        tenant, repo, {"index.html": "3", "koptan.yaml": ONE + WORKER.replace("r,", "r2,")}
    )
    settle(tenant, newest, reason="Held", message="Rolled back to v1")
    eventually(lambda: play(tenant) or tenant.status(kinds.CI, "shop-ci")["phase"] == "Succeeded")
    assert [image_of(template) for template in running(tenant).values()] == [old]
    tenant.edit("shop", rollbackTo=None)
    settle(tenant, newest)
    assert list(running(tenant)) == ["shop-cd", "shop-cd-worker2"]
    rows = tenant.status(kinds.SERVICE, "shop")["releases"]
    assert [row["release"] for row in rows[:2]] == [6, 5]  # the one before never came back


def test_the_settings_of_a_failed_image_stay_off_the_one_that_serves(one_service, tenant, repo):
    old = image_of(one_service["shop-cd"])
    migrates = ONE + WORKER + "    release: {command: migrate}\n"
    broken = push(tenant, repo, {"index.html": "2", "koptan.yaml": migrates})
    tenant.finish_build("shop", broken)
    [job] = eventually(lambda: tenant.list(kinds.JOB))
    processes.end_job(tenant, job, 1, "no such table")
    tenant.wait(kinds.PROJECT, "shop", "ServiceFailed")

    set_variable(tenant, "shop", "A", "mine")
    eventually(lambda: variables_of(running(tenant)["shop-cd"])["A"] == "mine", 20)
    assert [image_of(template) for template in running(tenant).values()] == [old]

    settle(tenant, push(tenant, repo, {"koptan.yaml": migrates.replace("migrate", "mend")}))
    assert len(running(tenant)) == 2
    assert old not in map(image_of, running(tenant).values())


def test_a_mistake_or_a_grab_changes_nothing(one_service, tenant, repo):
    tenant.service("shop-billing", repo, suspend=True)
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    tenant.create(kinds.CLAIM, "kept", claim, {"labels": {names.DATABASE_LABEL: "shop-old"}})
    before = tenant.get(kinds.SERVICE, "shop")["spec"]
    changed = ONE.replace("one", "two")
    for more, reason, message in [
        ("    replcas: 2", "InvalidFile", ":4: services.shop.replcas: no such field; did you mean"),
        (
            "  b:\n    cron:\n      - {name: c, command: c, schedule: often}",
            "InvalidFile",
            ":6: services.b.cron[0].schedule: must be five fields",
        ),
        ("    pod: {runAsUser: 0}", "NotAllowed", "not given shop.pod.runAsUser=0"),
        ("  billing: {}", "NotAllowed", "allow.services"),
        ("databases: {old: {engine: postgres}}", "NotAllowed", "allow.databases"),
    ]:
        revision = push(tenant, repo, {"koptan.yaml": changed + more})
        settle(tenant, revision, reason=reason, message=message)
    assert tenant.get(kinds.SERVICE, "shop")["spec"] == before
    assert len(tenant.list(kinds.SERVICE)) == 2
    assert not tenant.list(kinds.DATABASE)


def test_the_commit_is_told_the_line_of_its_mistake(operator, tenant, git_server, private_ca):
    repo = git_server.create("acme/shop")
    revision = repo.commit({"koptan.yaml": ONE + "    prot: 80\n"})
    tenant.secret("forge", {"token": "canary"})
    with Inbox(private_ca) as forge:
        options = {"provider": "github", "baseURL": forge.url, "tokenSecretRef": {"name": "forge"}}
        create(tenant, repo, source={"repo": repo.url, "commitStatus": options})
        eventually(lambda: tenant.status(kinds.PROJECT, "shop")["reported"], 20)
        [post] = [post.json for post in forge.tried(f"/repos/acme/shop/statuses/{revision}")]
    assert post["state"] == "failure"
    assert post["description"].startswith("koptan.yaml:4: services.shop.prot: no such field")


def test_a_service_is_taken_in_running_and_leaves_its_data(operator, tenant, repo):
    volume = "    volumes: [{name: files, mountPath: /files, size: 1Gi}]\n"
    file = f"services:\n  files:\n    dir: files\n{volume}"
    repo.commit({"files/index.html": "1", "web/index.html": "1"})
    volumes = [{"name": "files", "mountPath": "/files", "size": "1Gi"}]
    own = [{"name": "OWN", "value": "1"}]
    tenant.service("shop-files", repo, build={"contextDir": "files"}, volumes=volumes, env=own)
    tenant.ship("shop-files")
    before = running(tenant)
    revision = repo.commit({"koptan.yaml": file})
    create(tenant, repo, allow={"services": ["shop-files"]})
    settle(tenant, revision)
    assert (running(tenant), build_count(tenant)) == (before, 1)

    tenant.patch(kinds.PROJECT, "shop", {"spec": {"allow": None}})
    settle(tenant, push(tenant, repo, {"koptan.yaml": "services: {web: {dir: web}}"}))
    eventually(lambda: len(tenant.list(kinds.SERVICE)) == 1)
    assert tenant.get(kinds.CLAIM, "shop-files-files")

    settle(tenant, push(tenant, repo, {"koptan.yaml": file}))
    assert tenant.get(kinds.SERVICE, "shop-files")["spec"]["env"] == own

    # It leaves again, and for a while the name and its data are another Service's.
    settle(tenant, push(tenant, repo, {"koptan.yaml": "services: {web: {dir: web}}"}))
    eventually(lambda: len(tenant.list(kinds.SERVICE)) == 1)
    tenant.service("shop-files", repo, volumes=volumes, suspend=True)
    eventually(lambda: "shop-files" not in tenant.status(kinds.PROJECT, "shop").get("former", {}))
    tenant.delete(kinds.SERVICE, "shop-files")
    revision = push(tenant, repo, {"koptan.yaml": file})
    settle(tenant, revision, reason="NotAllowed", message="allow.services")


def test_a_push_gets_neither_an_open_service_nor_a_later_namesakes_data(operator, tenant, repo):
    file = "services:\n  shop: {expose: {host: a.test, password: {secretName: login}}}\n"
    repo.commit({"index.html": "1", "koptan.yaml": file + "  old: {}"})
    create(tenant, repo, allow={"hosts": ["a.test", "b.test"], "secrets": ["login"]})
    eventually(lambda: len(tenant.status(kinds.PROJECT, "shop")["services"]) == 2)
    revision = push(tenant, repo, {"koptan.yaml": file + "  old: {expose: {host: b.test}}"})
    settle(tenant, revision, reason="NotAllowed", message="not given old.expose.password=none")

    tenant.delete(kinds.SERVICE, "shop-old")
    tenant.service("shop-old", repo, suspend=True)
    tenant.secret("shop-old-env", {"TOKEN.1": "canary"})
    eventually(lambda: len(tenant.status(kinds.PROJECT, "shop")["services"]) == 1)
    tenant.delete(kinds.SERVICE, "shop-old")
    revision = push(tenant, repo, {"koptan.yaml": file + "  old: {}"})
    settle(tenant, revision, reason="NotAllowed", message="allow.services")


def test_the_starter_holds_until_the_repository_has_the_file(operator, tenant, repo):
    def value():
        return variables_of(running(tenant)["shop-cd"])["A"]

    revision = repo.commit({"index.html": "1"})
    create(tenant, repo, starter=ONE + "    envFrom: [{secretRef: {name: vault}}]\n")
    settle(tenant, revision, reason="NotAllowed", message="spec.starter:4")
    assert not tenant.list(kinds.SERVICE)
    tenant.patch(kinds.PROJECT, "shop", {"spec": {"starter": ONE}})
    settle(tenant, revision)
    assert value() == "one"
    settle(tenant, push(tenant, repo, {"koptan.yaml": ONE.replace("one", "two")}))
    assert value() == "two"
    settle(tenant, push(tenant, repo, {"koptan.yaml": None}), reason="InvalidFile")
    assert value() == "two"
