"""The guide to an incident. Its restore needs a kubelet, so tests/e2e/test_backups.py runs that."""

from koptan.kube import kinds
from tests.support import guides
from tests.support.cli import git, meanwhile
from tests.support.played import builds, processes
from tests.support.wait import eventually


def test_the_guide(operator, tenant, repo, koptan, pod_logs, tmp_path, monkeypatch):
    def follow(block):
        said = []
        for program, *words in guides.commands(block):
            if program == "git":
                git("-c", "user.name=Ada", "-c", "user.email=ada@example.com", *words)
            else:
                said.append(koptan(*words).output)
        return said

    def serving():
        return tenant.status(kinds.SERVICE, "shop")["serving"]["digest"]

    look, go_back, _, mend, go_on = guides.blocks("incident.md")
    tenant.service("shop", repo, rollout={"watchSeconds": 0})
    tenant.ship("shop")
    good, bad = serving(), repo.commit({"index.html": "bad"})
    tenant.ship("shop", bad)
    pod = pod_logs.bind(tenant.get(kinds.POD, processes.crash(tenant, "shop-cd")))
    for previous in (False, True):
        pod_logs.write(pod, "app", "no such column", previous=previous)
    eventually(lambda: "CDFailed" in tenant.events("shop"))
    [alert] = guides.blocks("incident.md", "text")
    assert alert.strip() in tenant.status(kinds.SERVICE, "shop")["events"][-1]["message"]

    status, history, changes, log = follow(look)
    assert "exited with code 1" in status and "no such column" in log
    assert bad[:7] in history and bad[:7] in changes
    tenant.delete(kinds.POD, pod["metadata"]["name"])
    with meanwhile(tenant.finish_rollout, "shop", good):
        follow(go_back)

    git("clone", repo.url, tmp_path / "shop")
    monkeypatch.chdir(tmp_path / "shop")
    follow(mend)
    mended = builds.digest_of(tenant.finish_build("shop", repo.git("rev-parse", "HEAD")))
    tenant.wait(kinds.CI, "shop-ci", latestDigest=mended)
    assert serving() == good
    with meanwhile(tenant.finish_rollout, "shop", mended):
        follow(go_on)
    assert serving() == mended
