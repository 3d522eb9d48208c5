"""A Service from its first commit to a running app."""

import hashlib
import time

from koptan.kube import kinds, names
from tests.support.cluster.tenant import app_container, condition
from tests.support.played import builds
from tests.support.wait import eventually

DOCKERFILE = "FROM scratch\nCOPY . .\n"
APP = {"Dockerfile": DOCKERFILE}
WHOLE_RUN = ["Push", "CIStarted", "CISucceeded", "CDDeploying", "CDSucceeded"]


def test_a_push_becomes_a_running_app(operator, tenant, git_server):
    repo = git_server.create("hello")
    first = repo.commit(APP, message="Say hello\n\nAt length.")
    tenant.service("hello", repo, image={"registry": "/reg.test:5443/", "repo": "shop/web/"})

    pod = tenant.finish_build("hello", first)
    image = f"reg.test:5443/shop/web:{first[:12]}"
    deployment = tenant.deployment("hello")
    assert app_container(deployment)["image"] == f"{image}@{builds.digest_of(pod)}"
    assert (
        tenant.wait(kinds.SERVICE, "hello", message="Rolling out")["status"]["phase"] == "Building"
    )

    status = tenant.finish_rollout("hello")["status"]
    digest = hashlib.sha256(f"{DOCKERFILE}\0".encode()).hexdigest()
    assert status["dockerfileConfigMap"] == f"hello-dockerfile-{digest[:8]}"
    assert (status["latestRevision"], status["serviceType"]) == (first, "dockerfile")
    assert (status["ciRef"], status["cdRef"]) == ("hello-ci", "hello-cd")
    assert tenant.events("hello") == WHOLE_RUN
    assert condition({"status": status}, "CommitDetected")["reason"] == "NewCommit"
    for [record] in (status["builds"], status["releases"]):
        assert (record["subject"], record["author"]) == ("Say hello", "Koptan sandbox")
        assert (record["result"], record["digest"]) == ("Succeeded", builds.digest_of(pod))

    second = repo.commit({"new": "file"})
    assert tenant.ship("hello", second)["status"]["latestRevision"] == second
    assert tenant.events("hello") == WHOLE_RUN * 2
    reasons = {"NewCommit", "BuildStarted", "BuildSucceeded", "RolloutStarted", "RolloutSucceeded"}

    def posted():
        # The API server may post one of its own, about the new cluster IP.
        ours = (e for e in tenant.list(kinds.EVENT) if kinds.GROUP in e["reportingController"])
        return {event["reason"]: event["note"] for event in ours}

    eventually(lambda: posted().keys() >= reasons)
    assert posted().keys() == reasons, posted()


def test_each_child_is_owned_by_its_service_or_its_cd(operator, tenant, git_server):
    tenant.service("hello", git_server.create("hello", APP))
    service = tenant.ship("hello")
    ci, cd = tenant.get(kinds.CI, "hello-ci"), tenant.get(kinds.CD, "hello-cd")
    for child, owner in [
        (tenant.get(kinds.CONFIGMAP, service["status"]["dockerfileConfigMap"]), service),
        (ci, service),
        (cd, service),
        (tenant.get(kinds.DEPLOYMENT, "hello-cd"), cd),
        (tenant.get(kinds.CORE_SERVICE, "hello-cd"), cd),
    ]:
        assert names.is_owned_by(child, owner)
        assert "finalizers" not in owner["metadata"]


def test_polls_and_a_restart_write_nothing(operator, tenant, git_server):
    tenant.service("hello", git_server.create("hello", APP), resources={"limits": {"cpu": "0.5"}})
    tenant.ship("hello")
    time.sleep(0.5)
    written, asked = operator.writes(tenant.namespace), len(git_server.requests)
    operator.restart()
    eventually(lambda: len(git_server.requests) >= asked + 4)
    assert operator.writes(tenant.namespace) == written
    assert not any(b"command=fetch" in request.body for request in git_server.requests[asked:])


def test_a_kill_at_each_stage_leaves_one_build_and_every_event(operator, tenant, git_server):
    git_server.hang()
    tenant.service("hello", git_server.create("hello", APP))
    tenant.wait(kinds.SERVICE, "hello", "Discovering")
    operator.kill()
    git_server.resume()
    operator.start()
    pod = tenant.build_pod("hello")
    operator.kill()
    tenant.finish_build("hello")
    operator.start()
    tenant.deployment("hello", builds.digest_of(pod))
    operator.restart()
    tenant.finish_rollout("hello", builds.digest_of(pod))
    assert len(tenant.list(kinds.POD)) == 1
    assert tenant.events("hello") == WHOLE_RUN


def test_a_broken_commit_fails_the_service_and_leaves_the_app(operator, tenant, git_server):
    repo = git_server.create("hello", APP)
    tenant.service("hello", repo)
    tenant.ship("hello")
    running = tenant.deployment("hello")

    tenant.finish_build("hello", repo.commit({"a": "b"}), builds.failed)
    failed = tenant.wait(kinds.SERVICE, "hello", "CIFailed", "Error 1", phase="Failed")
    assert [build["result"] for build in failed["status"]["builds"]] == ["Failed", "Succeeded"]

    repo.commit({"Dockerfile": None})
    failed = tenant.wait(kinds.SERVICE, "hello", "DiscoveryFailed")
    assert failed["status"]["error"].startswith("no Dockerfile and no supported stack found in")
    assert tenant.deployment("hello")["spec"] == running["spec"]

    assert "error" not in tenant.ship("hello", repo.commit(APP))["status"]
    assert tenant.events("hello")[5:] == [
        *("Push", "CIStarted", "CIFailed", "Push", "CIFailed"),
        *WHOLE_RUN,
    ]


def test_a_repository_with_no_dockerfile_gets_one(operator, tenant, git_server):
    repo = git_server.create("py", {"requirements.txt": "flask\n", "app.py": "app = Flask('a')\n"})
    tenant.service("py", repo)
    service = tenant.wait(kinds.SERVICE, "py", "Building", dockerfileSource="template")
    assert service["status"]["detected"]["language"] == "python"
    assert condition(service, "DockerfileGenerated")["reason"] == "Template"
    files = tenant.get(kinds.CONFIGMAP, service["status"]["dockerfileConfigMap"])["data"]
    assert "gunicorn" in files["Dockerfile"]
    assert ".git" in files[".dockerignore"]


def test_old_dockerfiles_are_pruned_and_a_deleted_one_returns(operator, tenant, git_server):
    repo = git_server.create("hello", APP)
    tenant.service("hello", repo)
    tenant.build_pod("hello")
    for number in range(3):
        tenant.build_pod("hello", repo.commit({"Dockerfile": f"FROM scratch\nENV N={number}\n"}))
    eventually(lambda: len(tenant.list(kinds.CONFIGMAP)) == 2)

    name = tenant.ship("hello", repo.git("rev-parse", "HEAD"))["status"]["dockerfileConfigMap"]
    tenant.delete(kinds.CONFIGMAP, name)
    tenant.annotate(kinds.SERVICE, "hello", names.REBUILD)
    assert "N=2" in eventually(lambda: tenant.get(kinds.CONFIGMAP, name))["data"]["Dockerfile"]


def test_a_monorepo_commit_builds_only_what_it_touches(operator, tenant, git_server):
    files = {f"{name}/Dockerfile": DOCKERFILE for name in ("pay", "web")}
    repo = git_server.create("mono", {**files, "lib/shared": "1"})
    tenant.service("pay", repo, build={"contextDir": "./pay/"})
    tenant.service("web", repo, build={"contextDir": "/web", "watchPaths": ["lib"]})
    tenant.ship("pay")
    tenant.ship("web")

    for change in ({"web/page": "2"}, {"lib/shared": "2"}):
        sha = repo.commit(change)
        tenant.ship("web", sha)
        tenant.wait(kinds.SERVICE, "pay", "Running", "changes nothing", latestRevision=sha)
    assert tenant.status(kinds.CI, "pay-ci")["buildCount"] == 1

    tenant.edit("pay", build={"args": {"MODE": "fast"}})
    tenant.ship("pay", sha)


def test_a_rollback_needs_no_build_or_git_and_holds(operator, tenant, git_server):
    repo = git_server.create("hello", APP)
    tenant.service("hello", repo)
    good = tenant.ship("hello")["status"]["releases"][0]["digest"]
    tenant.ship("hello", repo.commit({"a": "b"}))

    git_server.refuse()
    tenant.wait(kinds.SERVICE, "hello", "RevisionUnresolved", "HTTP 503")
    tenant.edit("hello", rollbackTo=good)
    assert "rolled back" in tenant.finish_rollout("hello", good)["status"]["message"]

    git_server.resume()
    tenant.annotate(kinds.SERVICE, "hello", names.REFRESH)
    newest = builds.digest_of(tenant.finish_build("hello", repo.commit({"a": "c"})))
    tenant.wait(kinds.CI, "hello-ci", latestDigest=newest)
    tenant.edit("hello", rollbackTo="sha256:" + "0" * 64)
    tenant.wait(kinds.SERVICE, "hello", "CDFailed", "koptan history hello")
    assert good in app_container(tenant.deployment("hello"))["image"]

    tenant.edit("hello", rollbackTo=None)
    assert tenant.finish_rollout("hello", newest)["status"]["releases"][0]["digest"] == newest
    assert tenant.status(kinds.CI, "hello-ci")["buildCount"] == 3


def test_a_suspended_service_follows_no_commit_but_still_scales(operator, tenant, git_server):
    repo = git_server.create("hello", APP)
    tenant.service("hello", repo, suspend=True)
    tenant.wait(kinds.SERVICE, "hello", "Suspended", phase="Pending")
    assert git_server.requests == []
    tenant.edit("hello", suspend=False)
    first = tenant.ship("hello")["status"]["latestRevision"]

    tenant.edit("hello", suspend=True)
    tenant.wait(kinds.SERVICE, "hello", "Running", "suspended")
    second = repo.commit({"a": "b"})
    tenant.annotate(kinds.SERVICE, "hello", names.REFRESH, "now")
    tenant.edit("hello", replicas=3)
    status = tenant.finish_rollout("hello")["status"]
    assert (status["latestRevision"], status["lastHandledRefresh"]) == (first, "now")
    assert tenant.deployment("hello")["spec"]["replicas"] == 3

    tenant.edit("hello", suspend=False)
    tenant.ship("hello", second)


def test_a_missing_plugin_stops_the_build_until_it_exists(operator, tenant, git_server):
    tenant.service("hello", git_server.create("hello", APP), plugins=[{"name": "lint"}])
    tenant.wait(kinds.SERVICE, "hello", "PluginUnavailable", "lint")
    assert tenant.list(kinds.CI) == []
    tenant.create(kinds.CIPLUGIN, "lint", {"type": "custom", "custom": {"image": "lint"}})
    steps = tenant.build_pod("hello")["spec"]["initContainers"]
    assert "plugin-lint" in [step["name"] for step in steps]


def dockerfiles(tenant):
    found = [obj["metadata"]["name"] for obj in tenant.list(kinds.CONFIGMAP)]
    return [name for name in found if "-dockerfile-" in name]


def test_a_service_made_again_replaces_what_its_namesake_left(operator, tenant, git_server):
    repo = git_server.create("hello", APP)
    tenant.service("hello", repo)
    old = tenant.ship("hello")
    tenant.delete(kinds.SERVICE, "hello")
    sha = repo.commit({"Dockerfile": "FROM scratch\n"})
    tenant.service("hello", repo)
    new = tenant.ship("hello", sha)
    assert new["metadata"]["uid"] != old["metadata"]["uid"]
    assert dockerfiles(tenant) == [new["status"]["dockerfileConfigMap"]]
    assert tenant.events("hello") == WHOLE_RUN


def test_a_deleted_ci_takes_its_pods_along_and_leaves_the_app(operator, tenant, git_server):
    tenant.service("hello", git_server.create("hello", APP))
    tenant.ship("hello")
    cd = tenant.get(kinds.CD, "hello-cd")
    tenant.delete(kinds.CI, "hello-ci")
    new = tenant.build_pod("hello")["metadata"]["name"]
    eventually(lambda: [pod["metadata"]["name"] for pod in tenant.list(kinds.POD)] == [new])
    assert tenant.get(kinds.CD, "hello-cd") == cd


def test_children_that_the_garbage_collector_missed_are_removed(operator, tenant, git_server):
    tenant.service("hello", git_server.create("hello", APP))
    tenant.ship("hello")
    tenant.delete(kinds.SERVICE, "hello")
    operator.restart()  # as would the next resync
    eventually(lambda: tenant.list(kinds.CI) + tenant.list(kinds.CD) == [])
    assert dockerfiles(tenant) == []
