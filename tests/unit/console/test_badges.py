"""No badge is green while the thing is broken."""

import pytest

from koptan.api.alert import AlertStatus
from koptan.api.ci import PluginResult
from koptan.api.database import DatabaseStatus
from koptan.api.release import ProcessState
from koptan.api.selfservice import SelfServiceStatus
from koptan.api.service import ServiceStatus
from koptan.build.progress import plugin_results
from koptan.client.running.pods import PodSummary
from koptan.console import badges
from koptan.console.badges import Badge
from koptan.console.check_results import BuildRow, outcome
from koptan.kube.pods import Pod
from tests.support.building.pipeline import Pipeline

TIME = "2026-01-01T00:00:00Z"
FAILED_CRON = {"name": "c", "schedule": "@daily", "timeZone": "UTC", "failure": "exit code 1"}


def with_conditions(status, **conditions):
    for name, (holds, reason) in conditions.items():
        status.set_condition(name, holds, reason)
    return status


@pytest.mark.parametrize(
    ("fields", "conditions", "badge"),
    [
        ({}, {}, ("Pending", "waiting")),
        ({"phase": "Ready"}, {"Healthy": (True, "Healthy")}, ("Ready", "done")),
        ({"phase": "Ready"}, {"Ready": (True, "Stopped")}, ("Stopped", "held")),
        ({"phase": "Ready", "cron": [FAILED_CRON]}, {}, ("Cron failed", "failed")),
        ({"phase": "Building"}, {"Healthy": (False, "Starting")}, ("Building", "running")),
        ({"phase": "Building"}, {"Healthy": (False, "DeploymentFailed")}, ("Unhealthy", "failed")),
        *[
            ({"phase": "Building"}, {"Built": built, "Released": released}, (word, "running"))
            for built, released, word in (
                ((False, "Building"), (True, "Deployed"), "Building"),
                ((True, "Built"), (False, "Migrating"), "Migrating"),
                ((True, "Built"), (False, "RollingOut"), "Rolling out"),
                ((True, "Built"), (True, "Deployed"), "Scaling"),
            )
        ],
        ({"phase": "Failed"}, {"Healthy": (True, "Healthy")}, ("Failed", "failed")),
    ],
)
def test_a_service(fields, conditions, badge):
    assert badges.service(with_conditions(ServiceStatus(**fields), **conditions)) == badge


@pytest.mark.parametrize(
    ("state", "ready", "restarts", "badge"),
    [
        ("Running", True, 3, ("Ready", "done")),
        ("Terminating", True, 0, ("Terminating", "held")),
        ("Running", False, 0, ("Not ready", "running")),
        ("Running", False, 2, ("Not ready", "failed")),
        ("CrashLoopBackOff", False, 2, ("CrashLoopBackOff", "failed")),
        ("Completed", False, 4, ("Completed", "failed")),
        ("Evicted", False, 0, ("Evicted", "failed")),
        ("ContainerCreating", False, 0, ("ContainerCreating", "running")),
    ],
)
def test_a_pod(state, ready, restarts, badge):
    assert badges.pod(PodSummary("a", state, ready, restarts, TIME)) == badge


@pytest.mark.parametrize(
    ("fields", "tone"),
    [
        ({"replicas": 2, "available": 2}, "done"),
        ({"replicas": 2, "available": 1}, "running"),
        ({"replicas": 0}, "held"),
        ({"replicas": 2, "available": 2, "failure": "it crashed"}, "failed"),
    ],
)
def test_a_process(fields, tone):
    assert badges.process(ProcessState(name="web", **fields)).tone == tone


@pytest.mark.parametrize(
    ("newest_first", "word"),
    [([], "Watching"), ([True, False], "Watching"), ([False, True], "Not delivering")],
)
def test_an_alert(newest_first, word):
    sent = {"time": TIME, "service": "s", "event": "Push", "channel": "c"}
    deliveries = [sent | {"success": success} for success in newest_first]
    status = AlertStatus(channels=[{"name": "c"}], deliveries=deliveries)
    assert badges.alert(with_conditions(status, Ready=(True, "Ready")), False).word == word


def test_an_agent_shows_the_failure_of_its_app():
    apps = (None, Badge("Failed", "failed"), Badge("Stopped", "held"))
    words = [badges.selfservice(SelfServiceStatus(phase="Ready"), False, app).word for app in apps]
    assert words == ["Ready", "App failed", "App stopped"]


def test_a_run_that_was_stopped_has_not_failed():
    assert badges.run("failed", "the run was cancelled, and …", False).word == "Stopped"
    assert badges.run("failed", "…", True).word == "Interrupted"
    assert badges.run("failed", "the model refused", False).word == "Failed"


def test_a_database_whose_dump_failed_is_not_green():
    status = with_conditions(DatabaseStatus(phase="Ready"), BackedUp=(False, "BackupFailed"))
    assert badges.database(status).is_failure


@pytest.mark.parametrize(
    ("build", "result", "is_required", "word", "holds"),
    [
        ("Failed", "Failed", True, "Failed", True),
        ("Succeeded", "Failed", False, "Failed", False),
        ("Failed", "Succeeded", True, "Succeeded", False),
        ("Building", "Running", True, "In progress", True),
        ("Failed", "Pending", True, "Not reached", True),
    ],
)
def test_a_check_names_the_commit_that_it_holds(build, result, is_required, word, holds):
    row = BuildRow("ab" * 20, build, "", (PluginResult(name="t", phase=result),))
    found = outcome("t", is_required, "shop", row)
    assert (found.badge.word, found.held) == (word, "ab" * 6 if holds else "")


def test_a_check_whose_image_is_missing_cannot_run():
    step = {"name": "plugin-t", "state": {"waiting": {"reason": "ErrImagePull", "message": "gone"}}}
    pod = Pipeline().pod() | {"status": {"phase": "Pending", "initContainerStatuses": [step]}}
    row = BuildRow("ab" * 20, "Building", "", tuple(plugin_results(Pod.parse(pod), ["t", "next"])))
    blocked, behind = (outcome(check, True, "shop", row) for check in ("t", "next"))
    assert (blocked.badge.word, behind.badge.word) == ("Can't run", "Waiting")
    assert "ErrImagePull: gone" in blocked.detail
