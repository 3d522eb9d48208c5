"""A Service's children and its one summary."""

import pytest

from koptan.api.conditions import State
from koptan.api.service import Discovery, ServiceSpec, ServiceStatus
from koptan.controllers.service.observed import ObservedService
from koptan.controllers.service.plan import wanted_children, wanted_status
from koptan.errors import Problem
from koptan.kube import kinds
from koptan.settings import Settings
from koptan.status import summary, warnings
from tests.support.releases import artifact

SERVICE = kinds.SERVICE.new("team", "shop")
GIT, IMAGE = {"repo": "https://git.test/shop.git"}, {"image": "r.test/shop:1"}
FOUND = {"discovery": Discovery(key="k", revision="a" * 40), "latest_revision": "a" * 40}
HOLDING = ("Built", "Deployed", "Healthy", "Routed", "Stopped")


@pytest.mark.parametrize(
    ("reasons", "is_pinned", "phase", "reason", "told"),
    [
        ("Built Deployed Healthy Routed", False, "Ready", "Running", "Healthy"),
        ("Built Deployed Stopped Routed", False, "Ready", "Stopped", "Stopped"),
        ("Building Deployed Healthy Routed", False, "Building", "Building", "Building"),
        ("CIFailed Deployed Healthy Routed", False, "Failed", "CIFailed", "CIFailed"),
        ("CIFailed Deployed Healthy Routed", True, "Ready", "Running", "CIFailed"),
        ("Building Deployed Crash Routed", False, "Building", "Building", "meanwhile, Crash"),
        ("Built Migrating Crash Routed", False, "Building", "Building", "Migrating"),
        ("Built Returned Healthy Routed", False, "Failed", "CDFailed", "Returned"),
        ("Built Deployed Crash Routed", False, "Failed", "CDFailed", "Crash"),
        ("Built RollingOut Starting ServiceFailed", False, "Failed", "CDFailed", "ServiceFailed"),
        ("Building SecretUnavailable Starting Starting", False, "Failed", "SecretUnavailable", ""),
        ("Suspended WaitingForCI Starting Starting", False, "Pending", "Suspended", ""),
        ("EmptyRepository Waiting Starting Starting", False, "Pending", "RevisionUnresolved", ""),
    ],
)  # fmt: skip
def test_the_phase(reasons, is_pinned, phase, reason, told):
    states = [State(word in HOLDING, word, word) for word in reasons.split()]
    status = ServiceStatus()
    summary.show(status, summary.summarise(summary.Conditions(*states), is_pinned))
    assert (status.phase, status.reason("Ready")) == (phase, reason)
    assert told in status.message
    assert bool(status.error) == (phase == "Failed")


@pytest.mark.parametrize(
    ("source", "status", "observed", "made"),
    [
        (GIT, {}, {"is_answered": False}, ""),
        (GIT, FOUND, {}, "CI"),
        (GIT, FOUND, {"pinned": artifact()}, "CI CD"),
        (GIT, FOUND, {"pinned": artifact(), "build_problem": Problem("GitDown", "")}, "CD"),
        (GIT, FOUND, {"pinned": artifact(), "run_problem": Problem("NoSecret", "")}, "CI"),
        (IMAGE, {"artifact": artifact()}, {}, "CD"),
        (IMAGE, {"artifact": artifact()}, {"is_answered": False}, ""),
    ],
)
def test_which_children_are_written(source, status, observed, made):
    seen = ObservedService(SERVICE, ServiceStatus(**status), **observed)
    ci, cd, drops_ci = wanted_children(ServiceSpec(source=source), seen, Settings())
    assert [child["kind"] for child in (ci, cd) if child] == made.split()
    assert drops_ci == (source == IMAGE and bool(cd))


def test_the_ci_is_told_the_processor_and_keeps_a_commit_that_was_passed_over():
    def ci(revision, live=None, **spec):
        found = Discovery(key="k", revision=revision, content_key="same")
        seen = ObservedService(
            SERVICE, ServiceStatus(discovery=found, latest_revision=revision), ci=live
        )
        return wanted_children(ServiceSpec(source=GIT, **spec), seen, Settings()).ci

    on_arm = ci("b" * 40, ci("a" * 40), pod={"nodeSelector": {"kubernetes.io/arch": "arm64"}})
    assert (on_arm["spec"]["architecture"], on_arm["spec"]["revision"]) == ("arm64", "a" * 40)


@pytest.mark.parametrize(
    ("problem", "events"),
    [
        ({"build_problem": Problem("CIInitFailed", "denied")}, ["CIFailed"]),
        ({"run_problem": Problem("CDFailed", "denied")}, ["CDFailed"]),
        ({"build_problem": Problem("RevisionUnresolved", "git is down")}, []),
    ],
)
def test_a_refusal_is_told_once(problem, events):
    status = ServiceStatus(**FOUND)
    for _ in range(3):
        status = wanted_status(ServiceSpec(source=GIT), ObservedService(SERVICE, status, **problem))
    assert (status.phase, [event.kind for event in status.events]) == ("Failed", events)


@pytest.mark.parametrize(
    ("spec", "lines", "warning"),
    [
        ({}, "web", None),
        ({}, "web worker", "koptan scale shop worker=1"),
        ({}, "release", "add `release: {}`"),
        ({"release": {}}, "web", "no release line"),
        ({"release": {"command": "migrate"}}, "web", None),
        ({"processes": [{"name": "worker"}]}, "web", "no worker line"),
        ({"processes": [{"name": "worker"}], "release": {}}, "worker release", None),
    ],
)
def test_what_the_procfile_and_the_spec_disagree_on(spec, lines, warning):
    commands = dict.fromkeys(lines.split(), "run")
    found = warnings.of_procfile("shop", ServiceSpec(source=GIT, **spec), commands)
    assert [warning in line for line in found] == ([True] if warning else [])


def test_a_likely_wrong_port_is_named_before_any_pod_runs():
    status = ServiceStatus(discovery=Discovery(key="k", revision="a" * 40, ports=[3000]))
    message = wanted_status(ServiceSpec(source=GIT), ObservedService(SERVICE, status)).message
    assert "set port to 3000" in message
