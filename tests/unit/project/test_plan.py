"""What a Project writes to a Service whose newest commit has no image."""

import pytest

from koptan.api.project import ProjectSpec
from koptan.project import members, plan
from koptan.project.members import Layered
from koptan.project.plan import ObservedMember
from koptan.project.product import Part, Product
from tests.support.releases import artifact

SOURCE = {"repo": "https://git.test/shop.git"}
LOGIN = {"secretName": "login"}
PREVIEW = {"previewOf": {"name": "shop", "request": 7}}


def step(project, seen, **fields):
    spec = ProjectSpec.model_validate({"source": SOURCE, **project})
    part = Part("services", "web", "shop-web", {"source": SOURCE, **fields})
    product = Product(None, "shop", "", [part])
    return plan.steps(product, spec, "b" * 40, {"web": seen})[0]


def unbuilt(project, expose):
    """An earlier commit serves with this `expose`."""
    whole = step(project, ObservedMember(), expose=expose).whole
    link = whole.spec["project"] | {"released": "a" * 40}
    return ObservedMember(Layered(whole.spec | {"project": link}, whole.said), True, artifact())


@pytest.mark.parametrize("before", [{"noindex": True}, {"noindex": True, "proxy": False}])
def test_a_previews_password_waits_for_no_build(before):
    fields = {"expose": {"noindex": True, "path": "/new", "password": LOGIN}, "replicas": 3}
    closed = members.protected(unbuilt(PREVIEW, before).present, LOGIN)
    written = step(PREVIEW, ObservedMember(closed, True, artifact()), **fields).next
    assert written.spec["expose"] == {"noindex": True, "password": LOGIN}
    assert written.spec.get("replicas") != 3
    assert step(PREVIEW, ObservedMember(written, True, artifact()), **fields).next is None
    built = ObservedMember(written, True, artifact(), built=artifact("b"))
    assert step(PREVIEW, built, **fields).next.spec["expose"] == fields["expose"]


def test_a_commit_that_is_not_built_closes_no_project():
    written = step({}, unbuilt({}, {"path": "/a"}), expose={"path": "/a", "password": LOGIN}).next
    assert written.spec["expose"] == {"path": "/a"}
