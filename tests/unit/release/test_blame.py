"""Which troubles make a release give way, and which come from the nodes."""

from dataclasses import replace

import pytest

from koptan.kube.pods import Exit, ObservedCondition, Pod
from tests.support.releases import Story

BIGGER = {"resources": {"memoryRequest": "9Gi", "memoryLimit": "9Gi"}}
NO_NODE = {"unschedulable": "0/3 nodes are available"}


def serving(story):
    return story.status.serving.release, story.status.candidate and story.status.candidate.stage


@pytest.mark.parametrize(
    ("change", "age", "pod", "returns"),
    [
        ({}, 600, {}, True),
        ({}, 5, {}, False),
        ({}, 600, {"is_leaving": True}, False),
        ({}, 600, {"is_stranded": True, "is_ready": True}, False),
        ({}, 600, NO_NODE, False),
        (BIGGER, 600, NO_NODE, True),
        ({"pod": {"nodeSelector": {"disk": "fast"}}}, 600, NO_NODE, True),
    ],
)
def test_a_late_rollout_gives_way_only_for_a_pod_of_its_own(change, age, pod, returns):
    story = Story().roll_out().edit(command="serve", **change).wait(700)
    story.pod(created=story.time(-age), **pod)
    story.counts(
        total=1, updated=1, available=0, timed_out=ObservedCondition("False", time=story.time())
    )
    assert serving(story) == (1, "Failed" if returns else "RollingOut")
    assert story.status.phase == "Failed"


@pytest.mark.parametrize("change", [{"command": "serve"}, {"restart": "1"}])
@pytest.mark.parametrize(
    ("pod", "runs"),
    [({"is_stranded": True, "is_ready": True}, "b"), ({"exit": Exit(1)}, "a")],
)
def test_a_change_passes_over_a_commit_only_for_a_failure_of_its_own(change, pod, runs):
    story = Story(rollout={"watchSeconds": 0}).roll_out().push("b")
    story.pod(**pod).counts(total=1, updated=1, available=0)
    assert (story.status.phase, serving(story)) == ("Failed", (1, "RollingOut"))
    story.edit(**change).observe(pods=[]).roll_out()
    assert (story.runs()[0], story.status.serving.release) == (runs, 3)


def server(story, ready="True", since=0, reason="", exit_at=None, **metadata):
    conditions = [
        {"type": "ContainersReady", "status": str(not reason)},
        {
            "type": "Ready",
            "status": ready,
            "reason": reason,
            "lastTransitionTime": story.time(since),
        },
    ]
    last = {"terminated": {"exitCode": 137, "finishedAt": story.time(exit_at)}} if exit_at else {}
    status = {"conditions": conditions, "containerStatuses": [{"name": "db", "lastState": last}]}
    return Pod.parse({"metadata": {"name": "db", **metadata}, "status": status})


@pytest.mark.parametrize(
    ("database", "crashed_at", "returns"),
    [
        ({"since": -900}, -5, True),
        (None, -5, False),
        ({"since": -900, "deletionTimestamp": "2026-01-01T00:00:00Z"}, -5, False),
        ({"ready": "False"}, -5, False),
        ({"ready": "False", "reason": "ContainersNotReady"}, -5, False),
        ({"since": -10}, -5, False),
        ({"since": -90}, -80, False),
        ({"since": -90}, -5, True),
        ({"since": -10, "exit_at": -20}, -5, True),
    ],
)
def test_a_crash_while_its_database_was_away_does_not_count(database, crashed_at, returns):
    story = Story().roll_out().push("b").roll_out().wait(100)
    story.observe(servers=[database and server(story, **database)])
    story.pod(is_ready=True, running_since=story.time(), exit=Exit(1, time=story.time(crashed_at)))
    assert serving(story) == ((1, "Failed") if returns else (2, None))


def test_an_app_that_stays_unready_after_its_database_is_back_gives_way():
    story = Story().roll_out().push("b").roll_out().wait(20)
    story.observe(servers=[server(story)]).counts(available=0)
    story.pod(running_since=story.time(-20), unready_since=story.time(-5))
    assert serving(story.wait(60)) == (2, None)
    assert serving(story.wait(1)) == (1, "Failed")


def test_a_release_command_has_a_budget_due_until_it_ends():
    story = Story(release={"command": "migrate"})
    assert story.status.guards_command and story.last.runs_command
    overtaken = story.edit(release=None)
    assert overtaken.last.runs_command
    assert not story.observe(
        jobs=[replace(story.seen.jobs[0], state="Succeeded")]
    ).last.runs_command
