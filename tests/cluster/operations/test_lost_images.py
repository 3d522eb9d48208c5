"""A restored Service asks a real registry for its image."""

from functools import partial

import pytest

from koptan import restore
from koptan.api.checkpoint import ANNOTATION
from koptan.kube import kinds, names
from koptan.sandbox import standins
from koptan.sandbox.layers import Files
from koptan.sandbox.registry import Registry
from tests.support.played import builds, processes, rollouts
from tests.support.wait import eventually


@pytest.fixture
def registry(tmp_path):
    with Registry(tmp_path / "registry") as server:
        yield server


def test_an_image_is_built_again_only_if_the_registry_lacks_it(
    start_operator, registry, tenant, new_tenant, git_server
):
    start_operator(f"--default-registry={registry.host}", f"--insecure-registries={registry.host}")
    standins.scratch().extend(Files({"page": "1"})).push(registry, "kept:1")
    (link,) = registry.storage.glob("**/kept/_manifests/tags/1/current/link")
    restored, served = new_tenant(), {}
    for name, digest in (("kept", link.read_text()), ("lost", None)):
        tenant.service(name, git_server.create(name, {"Dockerfile": "FROM scratch\n"}))
        tenant.finish_build(name, outcome=partial(builds.succeeded, digest=digest))
        served[name] = processes.settle(tenant, name, 1)["serving"]
    for name in served:
        eventually(lambda n=name: ANNOTATION in names.annotations_of(tenant.get(kinds.SERVICE, n)))
        saved = tenant.get(kinds.SERVICE, name)
        marks = {"annotations": names.annotations_of(saved)}
        restored.create(kinds.SERVICE, name, saved["spec"], marks)

    assert processes.settle(restored, "kept")["serving"] == served["kept"]
    assert "buildCount" not in restored.wait(kinds.CI, "kept-ci", phase="Succeeded")["status"]
    other = "sha256:" + "1" * 64
    restored.finish_build("lost", outcome=partial(builds.succeeded, digest=other))
    serving = processes.settle(restored, "lost", 2)["serving"]
    assert (serving["revision"], serving["digest"]) == (served["lost"]["revision"], other)


@pytest.mark.slow
@pytest.mark.parametrize("by", ["release", "digest"])
def test_a_rollbacks_image_is_built_again_and_the_rollback_holds(
    start_operator, registry, tenant, new_tenant, git_server, by
):
    start_operator(f"--default-registry={registry.host}", f"--insecure-registries={registry.host}")
    repo, restored = (
        git_server.create("shop", {"Dockerfile": "FROM scratch\nCOPY . .\n"}),
        new_tenant(),
    )
    tenant.service("shop", repo, env=[{"name": "MODE", "value": "good"}])
    good = tenant.ship("shop")["status"]["serving"]
    bad = repo.commit({"bad": "code"})
    tenant.ship("shop", bad)
    tenant.edit("shop", env=[{"name": "MODE", "value": "bad"}])
    processes.settle(tenant, "shop", 3)
    tenant.edit("shop", rollbackTo="v1" if by == "release" else good["digest"])
    processes.settle(tenant, "shop", 4)
    variables = processes.variables_of(tenant.deployment("shop"))

    def saved():
        service = tenant.get(kinds.SERVICE, "shop")
        return restore.stored_checkpoint(service).serving.release == 4 and service

    service = eventually(saved)
    restored.create(
        kinds.SERVICE, "shop", service["spec"], {"annotations": names.annotations_of(service)}
    )
    deployment = restored.deployment("shop", good["digest"])
    restored.set_status(kinds.DEPLOYMENT, "shop-cd", rollouts.stuck(deployment))
    pod = rollouts.pod_of(deployment, "waiting")
    restored.create(kinds.POD, "shop-cd-waiting", pod["spec"], pod["metadata"])
    restored.set_status(
        kinds.POD, "shop-cd-waiting", rollouts.app_status({"waiting": {"reason": "ErrImagePull"}})
    )

    other = "sha256:" + "1" * 64
    restored.finish_build("shop", good["revision"], partial(builds.succeeded, digest=other))
    assert processes.variables_of(restored.deployment("shop", other))["MODE"] == variables["MODE"]
    restored.delete(kinds.POD, "shop-cd-waiting")
    newest = builds.digest_of(restored.finish_build("shop", bad))
    restored.wait(kinds.CI, "shop-ci", latestDigest=newest)
    assert processes.settle(restored, "shop", 5)["serving"]["digest"] == other

    restored.edit("shop", rollbackTo=None)
    assert "lostImage" not in restored.finish_rollout("shop", newest)["status"]
