"""`source.waitForChecks`, on a real Gitea. The tests play the kubelet."""

import ssl

import httpx
import pytest

from koptan.forges.interface import Token
from koptan.forges.providers import forge_named
from koptan.forges.verdict import verdict
from koptan.kube import kinds
from koptan.source.url import RepoUrl
from tests.support.cli import koptan
from tests.support.servers.gitea import USER, Gitea
from tests.support.wait import eventually


@pytest.fixture
def gitea(tmp_path, private_ca):
    with Gitea(tmp_path, private_ca) as server:
        yield server


def test_a_commit_is_built_once_its_checks_pass_and_the_app_stays_meanwhile(
    operator, tenant, gitea
):
    url = gitea.create_repository("shop", private=True)

    def report(sha, context, state):
        gitea.api.post(
            f"/repos/{USER}/shop/statuses/{sha}", json={"context": context, "state": state}
        )

    def says(reason, words):
        def check():
            tenant.wait(kinds.SERVICE, "shop", reason)
            assert words in tenant.status(kinds.SERVICE, "shop")["message"]
            return True

        eventually(check, every=0.1)

    first = gitea.write("shop", {"Dockerfile": "FROM scratch\nCOPY . .\n"})
    tenant.secret("git", {"token": gitea.token})
    source = {"secretRef": {"name": "git"}, "commitStatus": {"provider": "gitea"}}
    tenant.service("shop", url, source=source | {"waitForChecks": {}})
    says("WaitingForChecks", "none has been reported")
    assert tenant.list(kinds.CI) == []
    report(first, "test", "success")
    tenant.ship("shop", first)

    second = gitea.write("shop", {"a": "1"})
    report(second, "tëst", "pending")
    for number in range(50):  # a second page
        report(second, f"unit {number}", "success")
    says("WaitingForChecks", f"{second[:12]} waits for its checks: tëst")
    wait = ["wait", f"{tenant.namespace}/shop", "--kubeconfig", tenant.cluster.kubeconfig]
    wait += ["-ojson", "--revision"]
    assert '"Timeout"' in koptan(*wait, second, "--timeout=2s", code=1).stdout
    report(second, "tëst", "failure")
    says("ChecksFailed", "tëst")
    assert '"reason": "ChecksFailed"' in koptan(*wait, second, code=1).stdout
    koptan(*wait, first)
    operator.stop()
    operator.start()
    tenant.edit("shop", env=[{"name": "MOOD", "value": "calm"}])
    eventually(lambda: "calm" in str(tenant.get(kinds.DEPLOYMENT, "shop-cd")["spec"]))
    says("ChecksFailed", "tëst")
    assert tenant.status(kinds.SERVICE, "shop")["latestRevision"] == first

    report(second, "tëst", "success")
    tenant.build_pod("shop", second)


async def test_a_check_that_ends_between_two_pages_is_not_missed(gitea, private_ca):
    url = gitea.create_repository("shop", private=True)
    sha = gitea.write("shop", {"a": "1"})
    statuses = f"/repos/{USER}/shop/statuses/{sha}"
    gitea.api.post(statuses, json={"context": "test", "state": "pending"})
    for number in range(50):
        gitea.api.post(statuses, json={"context": f"unit {number}", "state": "success"})

    async def fail_the_check(request):
        if request.url.params["page"] == "2":
            gitea.api.post(statuses, json={"context": "test", "state": "failure"})

    forge = forge_named("gitea")
    project = forge.project(RepoUrl.parse(url).address, None)
    trust = ssl.create_default_context(cafile=private_ca.cert)
    hooks = {"request": [fail_the_check]}
    async with httpx.AsyncClient(verify=trust, trust_env=False, event_hooks=hooks) as http:
        api = forge.connect(http, project.api, Token(gitea.token), "")
        assert verdict(await forge.checks(api, project.name, sha), [], "") == ("failed", "test")
