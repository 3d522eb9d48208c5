"""`koptan up` and `koptan kubeconfig`, where Kubernetes' controllers expire and collect objects."""

import json
import stat

import pytest

from koptan.client.laptop import accounts
from koptan.kube import kinds, names
from koptan.sandbox.access import KubeAccess
from koptan.sandbox.controlplane import ControlPlane
from koptan.sandbox.repositories import git_environment
from tests.support import cli
from tests.support.cli import Running, git
from tests.support.cluster.chart import install_rbac
from tests.support.cluster.operator import OperatorProcess
from tests.support.cluster.tenant import Tenant, app_container
from tests.support.played import builds
from tests.support.played.databases import create_database, start_server
from tests.support.played.products import build_count, running, settle, variables_of
from tests.support.wait import eventually

CONTROLLERS = ["garbagecollector", "job", "ttl-after-finished", "clusterrole-aggregation"]
COPY = "shop-up-sandbox"
REF = "refs/koptan/{}/shop-up-sandbox"


@pytest.fixture(scope="module")
def collecting(tmp_path_factory):
    """(the control plane, the operator's kubeconfig)"""
    plane = ControlPlane(tmp_path_factory.mktemp("plane"))
    with plane:
        operator = install_rbac(plane)
        # Started after the CRDs exist, which the collector would look for only every 30 s.
        plane.start_controllers([*CONTROLLERS, "serviceaccount-token"])
        yield plane, operator


@pytest.fixture
def control_plane(collecting):
    return collecting[0]


@pytest.fixture
def tenant(control_plane):
    tenant = Tenant(control_plane)
    yield tenant
    tenant.clean()


@pytest.fixture
def operator(collecting, tmp_path):
    with OperatorProcess(collecting[1], tmp_path / "operator") as process:
        yield process
    assert "reconcile failed" not in process.log()


@pytest.fixture
def checkout(repo, tmp_path, monkeypatch):
    for name, value in git_environment().items():
        monkeypatch.setenv(name, value)
    git("clone", repo.url, tmp_path / "shop")
    monkeypatch.chdir(tmp_path / "shop")
    return tmp_path / "shop"


def left(tenant):
    objects = [o for kind in (kinds.SERVICE, kinds.DATABASE, kinds.JOB) for o in tenant.list(kind)]
    return sorted(obj["metadata"]["name"] for obj in objects)


def test_a_copy_is_isolated_follows_saves_and_expires(
    operator, tenant, repo, checkout, koptan, control_plane, tmp_path
):
    create_database(tenant, "shop-postgres")
    start_server(tenant, "shop-postgres")
    tenant.secret("keys", {"stripe": "canary"})
    secret = {"name": "STRIPE", "valueFrom": {"secretKeyRef": {"name": "keys", "key": "stripe"}}}
    env = [secret, {"name": "MODE", "value": "http://shop-cd"}]
    tenant.service("shop", repo, env=env, replicas=3, databases=[{"name": "shop-postgres"}])
    shop = tenant.ship("shop")
    ref = REF.format(tenant.namespace)
    (checkout / "index.html").write_text("first edit")
    assert "pass --yes" in koptan("up", code=2).stderr
    assert "refs/koptan" not in repo.git("for-each-ref")

    variables = git_environment() | {"KUBECONFIG": str(control_plane.kubeconfig)}
    with Running(tmp_path, "up", "-n", tenant.namespace, "-wy", env=variables) as up:
        assert "The copy lacks STRIPE" in up.wait_for("Sent ")
        start_server(tenant, f"{COPY}-postgres")
        tenant.finish_build(COPY, repo.git("rev-parse", ref), builds.failed)
        up.wait_for("Waiting for a save")
        (checkout / "index.html").write_text("second edit")
        eventually(lambda: repo.git("show", f"{ref}:index.html") == "second edit", every=0.05)
        served = tenant.ship(COPY, repo.git("rev-parse", ref))
        up.wait_for(f"{COPY} serves")
    assert served["status"]["serving"]["image"].startswith("registry.test/shop_preview:")
    deployment = tenant.deployment(COPY)
    written = json.dumps(app_container(deployment)["env"])
    assert f"{COPY}-postgres-db" in written and f"http://{COPY}-cd" in written
    assert "STRIPE" not in written and "shop-postgres" not in written
    assert deployment["spec"]["replicas"] == 1
    after = tenant.get(kinds.SERVICE, "shop")
    assert (after["spec"], after["status"]["serving"]) == (shop["spec"], shop["status"]["serving"])

    koptan("up", "--ttl", "1s", "--no-wait")
    eventually(lambda: left(tenant) == ["shop", "shop-postgres"])
    assert "There is no" in koptan("down").stdout
    assert "refs/koptan" not in repo.git("for-each-ref")


def test_a_copy_takes_nothing_that_is_anothers(operator, tenant, repo, checkout, koptan):
    create_database(tenant, "shop-postgres")
    create_database(tenant, f"{COPY}-postgres")
    tenant.service("shop", repo, databases=[{"name": "shop-postgres"}])
    tenant.build_pod("shop")
    before = left(tenant)
    assert "is not this copy's" in koptan("up", "-y", code=1).stderr
    assert "a suffix has" in koptan("up", "-y", "--suffix", "A_b", code=1).stderr
    assert left(tenant) == before

    koptan("up", "-y", "--suffix", "two", "--no-wait")
    assert names.labels_of(tenant.get(kinds.SERVICE, "shop-up-two"))[names.PREVIEW_LABEL] == "shop"
    assert "`koptan down`" in koptan("delete", "shop-up-two", "-y", code=1).stderr
    other = {"GIT_AUTHOR_EMAIL": "other@example.com"}
    for command in ("up", "down"):
        assert "is not yours" in koptan(command, "--suffix", "two", env=other, code=1).stderr
    koptan("down", "--suffix", "two")
    eventually(lambda: left(tenant) == before)


def test_a_projects_copy_has_every_service_and_goes_whole(operator, tenant, repo, checkout, koptan):
    file = (
        "services:\n  api: {dir: api, databases: [{name: main}]}\n"
        "  web: {dir: web, env: {API: '${services.api.url}'}}\n"
        "databases: {main: {engine: valkey}}\n"
    )
    base = repo.commit({"koptan.yaml": file, "api/index.html": "1", "web/index.html": "1"})
    git("pull")
    koptan("deploy", "--name=shop", "--no-wait")
    settle(tenant, base)
    before, ref = left(tenant), REF.format(tenant.namespace)

    def serve():
        settle(tenant, eventually(lambda: repo.git("for-each-ref", ref).split()[:1])[0], COPY)

    (checkout / "web/index.html").write_text("an edit")
    (checkout / "koptan.yaml").write_text(file.replace("{API:", "{NEW: one, API:"))
    with cli.meanwhile(serve):
        assert f"{COPY} serves" in koptan("up", "-y").stdout
    given = variables_of(running(tenant)[f"{COPY}-web-cd"])
    assert (given["API"], given["NEW"]) == (f"http://{COPY}-api-cd", "one")
    assert f"{COPY}-main-db" in json.dumps(running(tenant)[f"{COPY}-api-cd"])
    assert build_count(tenant) == 3
    assert "is itself a copy" in koptan("up", f"{COPY}-web", code=2).stderr

    assert f"Deleted {tenant.namespace}/{COPY}" in koptan("down").stdout
    eventually(lambda: left(tenant) == before)
    assert "refs/koptan" not in repo.git("for-each-ref")


@pytest.mark.parametrize(("role", "ttl", "may_write"), [("edit", "1h", True), ("view", "0", False)])
def test_a_kubeconfig_reaches_one_namespace_until_it_is_revoked(
    tenant, koptan, tmp_path, role, ttl, may_write
):
    tenant.service("shop", "http://127.0.0.1:1/shop.git")
    file = tmp_path / "ci.yaml"
    said = koptan("kubeconfig", "ci", "--role", role, "--ttl", ttl, "-f", file).output
    theirs = KubeAccess(file)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600 and theirs.token not in said

    eventually(lambda: theirs.answers(kinds.POD.path(tenant.namespace)))
    assert "shop" in cli.koptan("status", "--kubeconfig", file).stdout
    cli.koptan("suspend", "shop", "--kubeconfig", file, code=0 if may_write else 1)
    assert theirs.answers(kinds.SECRET.path(tenant.namespace)) == may_write
    assert "forbidden" in cli.koptan("status", "-A", "--kubeconfig", file, code=1).stderr
    if may_write:
        refused = cli.koptan("kubeconfig", "more", "-f-", "--kubeconfig", file, code=1)
        assert "forbidden" in refused.stderr and len(tenant.list(kinds.SERVICE_ACCOUNT)) == 1

    other = "view" if may_write else "edit"
    assert "--revoke it first" in koptan("kubeconfig", "ci", "--role", other, "-f-", code=1).stderr
    assert "exists; name a new file" in koptan("kubeconfig", "ci", "-f", file, code=2).stderr
    assert "both need" in koptan("kubeconfig", "ci", "-f-", "-ojson", code=2).stderr
    changed = json.loads(koptan("kubeconfig", "ci", "--revoke", "-ojson").stdout)["changed"]
    assert ("deleted", "serviceaccounts") in [(one["action"], one["resource"]) for one in changed]
    eventually(lambda: not theirs.answers(kinds.SERVICE.path(tenant.namespace)))
    eventually(lambda: tenant.list(accounts.BINDING) == [])
