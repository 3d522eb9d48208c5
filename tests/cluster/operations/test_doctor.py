"""Each finding is provoked on a real API server, and the cure that it names is tried."""

import json
import shlex
from datetime import UTC, datetime

import pytest
from click.testing import CliRunner

from koptan.api.crds import crds
from koptan.cli import main
from koptan.install.chart import NAMESPACE
from koptan.kube import kinds
from koptan.operator.leader import LEASE_NAME
from koptan.sandbox.controlplane import ControlPlane
from tests.support.cluster.chart import install_crds, render
from tests.support.cluster.tenant import Tenant
from tests.support.played import rollouts

REPO = "https://git.test/shop"
ENFORCE = "pod-security.kubernetes.io/enforce"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("doctor")) as plane:
        yield plane


@pytest.fixture(scope="module")
def system(cluster):
    system = Tenant(cluster, namespace=NAMESPACE)
    system.secret("koptan-agent-key", {"key": "canary-key"})
    return system


@pytest.fixture
def install(cluster, system):
    """Installs the chart with these values, and plays an operator that is ready and leads."""

    def with_values(*values):
        install_crds(cluster)
        cluster.apply(*render("defaultRegistry=reg.test", *values))
        status = rollouts.complete(system.get(kinds.DEPLOYMENT, "koptan"))
        system.set_status(kinds.DEPLOYMENT, "koptan", status)
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        spec = {"holderIdentity": "koptan-1_x", "renewTime": now}
        cluster.apply(kinds.LEASE.new(NAMESPACE, LEASE_NAME, spec=spec))

    yield with_values
    cluster.http.delete(kinds.DEPLOYMENT.path(NAMESPACE, "koptan"))
    cluster.http.delete(kinds.LEASE.path(NAMESPACE, LEASE_NAME))


@pytest.fixture
def team(cluster):
    team = Tenant(cluster, {ENFORCE: "baseline"})
    yield team
    team.clean()


def doctor(team, *flags, kubeconfig=None):
    target = ["--kubeconfig", str(kubeconfig or team.cluster.kubeconfig), "-n", team.namespace]
    return CliRunner().invoke(main, ["doctor", *target, *flags], catch_exceptions=False)


def troubles(team, *flags, **options):
    """The text of all that is not ok, by check."""
    result = doctor(team, "-o", "json", *flags, **options)
    findings = json.loads(result.stdout)
    assert result.exit_code == any(finding["level"] == "failure" for finding in findings)
    assert "canary" not in result.output
    found = {}
    for f in findings:
        if f["level"] != "ok":
            text = f"{f['level']}: {f['message']}; {f['cure']}\n"
            found[f["check"]] = found.get(f["check"], "") + text
    return found


def run_the_cure(cluster, text):
    command = text.rpartition("kubectl ")[2].strip().rstrip(";")
    cluster.kubectl(*shlex.split(command))


def test_an_empty_cluster_is_told_how_to_install(cluster, team):
    cluster.kubectl("delete", "crd", "--all")
    found = troubles(team)
    missing = "Alert, BackupStore, CD, CIPlugin, CI, Database, Project, SelfService, Service"
    assert f"no CRD for {missing}; " in found["CRDs"]
    assert "none is installed; koptan install" in found["Operator"]


def test_a_sound_installation_passes_and_nothing_is_written(install, team):
    install()
    team.secret("git", {"token": "canary"})
    optional = {"secretKeyRef": {"name": "absent", "key": "k", "optional": True}}
    env = [{"name": "A", "valueFrom": optional}]
    team.service("shop", REPO, source={"secretRef": {"name": "git"}}, env=env)
    assert troubles(team) == troubles(team, "-A") == {}
    assert "ok       Operator   koptan-1 leads" in doctor(team).stdout
    assert team.list(kinds.POD) == []


def test_a_broken_installation_has_each_fault_named(install, cluster, team):
    install("agent.keySecret.name=absent", "extraArgs={--require-namespace-consent}")
    older = crds()[0]
    root = older["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    del root["properties"]["spec"]["properties"]["expose"]
    cluster.apply(older)
    cluster.http.delete(kinds.LEASE.path(NAMESPACE, LEASE_NAME))
    found = troubles(team)
    assert "drop Service.spec.expose" in found["CRDs"]
    assert "no replica holds the Lease" in found["Operator"]
    assert "may not list/watch namespaces across the cluster" in found["RBAC"]
    assert 'warning: secret "absent" is absent' in found["Agent key"]
    run_the_cure(cluster, found["Namespace"])
    assert "Namespace" not in troubles(team)


def test_a_setting_that_the_operator_would_refuse_is_named(install, team):
    install("extraArgs={--poll-interval=soon}")
    assert "--poll-interval" in troubles(team)["Settings"]


@pytest.mark.parametrize(
    ("level", "values", "needed"),
    [
        ("restricted", (), "baseline"),
        ("baseline", ("buildSeccompProfile=Unconfined",), "privileged"),
        ("baseline", ("buildApparmorProfile=Unconfined",), "privileged"),
    ],
)
def test_pod_security_is_asked_about_a_real_build_pod(install, cluster, level, values, needed):
    install(*values)
    team = Tenant(cluster, {ENFORCE: level})
    finding = troubles(team)["Namespace"]
    assert f'violates PodSecurity "{level}' in finding
    assert f"{ENFORCE}={needed}" in finding
    run_the_cure(cluster, finding)
    assert troubles(team) == {}


def test_an_unlabelled_secret_is_found_and_its_cure_works(install, cluster, team):
    install()
    team.secret("git", {"token": "canary"}, labelled=False)
    team.service("shop", REPO, source={"secretRef": {"name": "git"}})
    finding = troubles(team)["Secrets"]
    assert 'shop: secret "git" is not labelled' in finding
    run_the_cure(cluster, finding)
    assert troubles(team) == {}


def test_an_apps_key_a_signing_key_and_a_ready_image_are_no_faults(install, team):
    install("defaultRegistry=docker.io")
    team.secret("app", {"githubAppID": "7", "githubAppPrivateKey": "canary"})
    team.secret("cosign", {"cosign.key": "canary"})
    image = {"registry": "reg.test", "signing": {"keySecret": "cosign"}}
    team.service("shop", REPO, source={"secretRef": {"name": "app"}}, image=image)
    team.create(kinds.SERVICE, "ready", {"source": {"image": "nginx"}})
    assert troubles(team) == {}
    team.edit("ready", volumes=[{"name": "keys", "mountPath": "/keys", "secret": "gone"}])
    assert 'secret "gone"' in troubles(team)["Secrets"]


def test_registry_and_proxy_settings_that_cannot_work_are_named(install, team):
    install(
        "insecureRegistries={reg.test}",
        "extraEnv[0].name=HTTPS_PROXY,extraEnv[0].value=http://me:canary@proxy.test:3128",
        "extraEnv[1].name=SSL_CERT_FILE,extraEnv[1].value=/etc/ca/ca.crt",
    )
    team.service("hub", REPO, image={"registry": "docker.io"})
    team.service("port", REPO, image={"registry": "reg.test:5000"})
    found = troubles(team)
    assert "docker.io with no credentials" in found["Registry"]
    assert "the port must match" in found["Registry"]
    assert "tenants can read it" in found["Proxy"]
    assert "add .svc,.cluster.local,reg.test to NO_PROXY" in found["Proxy"]
    assert "no volume is mounted there" in found["Proxy"]


def test_a_user_with_no_rights_learns_what_could_not_be_checked(install, cluster, team):
    install()
    found = troubles(team, kubeconfig=cluster.kubeconfig_for(team.namespace, "nobody"))
    assert {text.partition(":")[0] for text in found.values()} == {"unknown"}
