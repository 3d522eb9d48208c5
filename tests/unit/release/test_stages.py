"""The life of a release, as `plan` decides it."""

from dataclasses import replace

import pytest

from koptan.api.conditions import State
from koptan.reasons import Reason
from koptan.release.observed import AppPod, Exit, Job
from tests.support.releases import Story, artifact

MIGRATE = {"release": {"command": "migrate"}}
WORKER = {"processes": [{"name": "worker", "command": "work"}]}


def second_release(**fields):
    """v2 took over from v1 twenty seconds ago."""
    return Story(**fields).roll_out().push("b").roll_out().wait(20)


def numbers(story):
    held = (story.status.serving, story.status.candidate)
    return tuple(one and one.release for one in held)


def variables(**values):
    return [{"name": name, "value": value} for name, value in values.items()]


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        ({"env": variables(A="1", LOG_LEVEL="debug")}, "set LOG_LEVEL"),
        ({"env": variables(B="1")}, "set B, unset A"),
        ({"env": variables(A="1", B="", C="", D="", E="", F="")}, "set B, C, D and 2 more"),
        ({"port": 3000, "healthCheck": {}}, "change port, healthCheck"),
        ({"restart": "now"}, "restart"),
        ({"replicas": 5}, None),
        ({"processes": [{"name": "worker", "command": "work", "replicas": 9}]}, None),
        ({"expose": {"host": "a.test"}}, "change address"),
        ({"rollout": {"watchSeconds": 5}}, None),
    ],
)
def test_what_makes_a_release(edit, cause):
    story = Story(env=variables(A="1"), **WORKER).roll_out().edit(**edit)
    newest = story.status.releases[0]
    if cause is None:
        assert newest.release == 1
    else:
        assert (newest.release, newest.cause, newest.author) == (2, cause, "")


def test_a_cause_names_only_what_differs_from_the_release_that_serves():
    story = Story().roll_out().edit(env=variables(A="1")).roll_out()
    assert story.status.previous
    assert story.edit(env=variables(A="1", B="2")).status.releases[0].cause == "set B"


@pytest.mark.parametrize(
    ("image", "cause"),
    [
        ({"letter": "b"}, "commit bbbbbbb"),
        ({"letter": "a", "digest": "sha256:1", "cause": "BaseImage"}, "base image"),
        ({"letter": "a", "digest": "sha256:1", "cause": "Manual"}, "rebuild of aaaaaaa"),
    ],
)
def test_the_cause_of_a_new_image(image, cause):
    assert Story().roll_out().push(**image).status.releases[0].cause == cause


def test_edits_never_push_the_last_ten_images_out():
    story = Story().roll_out()
    for letter in "bcdefghijkl":
        story.push(letter).roll_out()
    for number in range(25):
        story.edit(env=variables(N=str(number))).roll_out()
    assert [row.revision[0] for row in story.status.releases] == [*"l" * 20, *"kjihgfedc"]


def setbacks(story):
    up, down = {"available": 1}, {"available": 0}
    started = story.time(-25)
    return {
        "crash": (down, {"exit": Exit(1, time=story.time())}),
        "exit 0": (down, {"exit": Exit(0, time=story.time())}),
        "out of memory": (down, {"exit": Exit(137, "OOMKilled", time=story.time())}),
        "crash, and up again": (up, {"exit": Exit(1, time=story.time(-2)), "is_ready": True}),
        "lost readiness": (down, {"running_since": started, "unready_since": story.time()}),
        "crash before it took over": (up, {"exit": Exit(1, time=started), "is_ready": True}),
        "a new Pod starts": (down, {"running_since": story.time(), "unready_since": started}),
        "evicted": (down, {"exit": Exit(137, time=story.time()), "has_ended": True}),
        "deleted": (down, {"exit": Exit(143, time=story.time()), "is_leaving": True}),
    }


@pytest.mark.parametrize(
    ("setback", "cause"),
    [
        ("crash", "exited with code 1"),
        ("exit 0", "exited with code 0"),
        ("out of memory", "raise resources.limits.memory"),
        ("crash, and up again", "exited with code 1"),
        ("lost readiness", "lost its readiness"),
        ("crash before it took over", None),
        ("a new Pod starts", None),
        ("evicted", None),
        ("deleted", None),
    ],
)
def test_what_brings_the_release_before_back(setback, cause):
    story = second_release()
    counts, pod = setbacks(story)[setback]
    story.counts(**counts).pod(**pod)
    if cause is None:
        assert (numbers(story), story.events.count("CDFailed")) == ((2, None), 0)
        return
    message = story.roll_out().wait(600).status.message
    assert message.startswith("v2 failed: 20s after it took over")
    assert cause in message
    assert message.endswith("v1 serves again")
    assert (numbers(story), story.events[-2:]) == ((1, 2), ["CDSucceeded", "CDFailed"])
    assert [row.result for row in story.status.releases] == ["Failed", "Succeeded"]
    assert numbers(story.edit(restart="again").roll_out()) == (3, None)


@pytest.mark.parametrize(
    "prepare",
    [
        lambda: second_release().wait(280),
        lambda: second_release(rollout={"watchSeconds": 0}),
        lambda: second_release().edit(pinned=artifact("a")).roll_out(),
        lambda: second_release().observe(barred=frozenset({1})),
        lambda: Story().roll_out(),
    ],
    ids=["watch over", "watch off", "rollback", "its Secret is gone", "first release"],
)
def test_with_no_way_back_a_crash_loop_is_one_steady_failure(prepare):
    story = prepare()
    serving = numbers(story)
    for _ in range(3):
        crash = Exit(1, time=story.time())
        story.counts(available=0).pod(exit=crash)
        story.wait(10).pod(exit=crash, running_since=story.time(), is_ready=True)
        assert story.counts(available=1).wait(20).status.phase == "Failed"
    assert (numbers(story), story.events.count("CDFailed")) == (serving, 1)
    assert (story.wait(120).status.phase, story.events[-1]) == ("Running", "CDSucceeded")


def test_a_release_that_was_failing_is_no_way_back():
    story = Story().roll_out().counts(available=0).pod(exit=Exit(1)).push("b").roll_out()
    assert numbers(story.counts(available=0).pod(exit=Exit(1, time=story.time()))) == (2, None)


@pytest.mark.parametrize(("old_pods", "stage"), [(3, "RollingOut"), (2, "Failed")])
def test_a_candidate_that_fails_stays_only_while_every_old_pod_does(old_pods, stage):
    story = Story(replicas=3).roll_out().push("b")
    story.counts(total=4, updated=4 - old_pods, available=3).pod(exit=Exit(1))
    assert (story.status.candidate.stage, story.events.count("CDFailed")) == (stage, 1)


def test_a_crashing_worker_brings_every_process_back():
    story = second_release(**WORKER)
    story.pod("worker", exit=Exit(0, time=story.time()), is_ready=True)
    assert numbers(story) == (2, None)
    story.pod("worker", exit=Exit(1, time=story.time()))
    assert {w.marker.rpartition("-")[2] for w in story.seen.workloads.values()} == {"v1"}


def test_the_release_command_runs_for_no_return_and_no_rollback():
    story = Story(**MIGRATE).end_job("Succeeded").roll_out().push("b")
    assert story.seen.workloads["web"].marker.endswith("-v1")
    story.end_job("Succeeded").roll_out().pod(exit=Exit(1, time=story.time())).roll_out()
    story.edit(pinned=artifact("a")).roll_out().edit(env=variables(A="1")).roll_out()
    assert (numbers(story), len(story.seen.jobs)) == ((4, None), 2)


@pytest.mark.parametrize(
    ("left", "starts"),
    [
        ({"jobs": [Job("old", "release", "Active")]}, False),
        ({"pods": [AppPod("old", "release", is_leaving=True)]}, False),
        ({"jobs": [Job("old", "release", "Failed")]}, True),
        ({"jobs": [Job("old", "cron-tidy", "Active")]}, True),
    ],
)
def test_a_release_command_waits_for_an_earlier_one(left, starts):
    story = Story().roll_out().observe(**left).edit(**MIGRATE)
    assert bool(story.status.candidate.job) == starts


@pytest.mark.parametrize(
    ("then", "held", "runs"),
    [
        (lambda story: story.wait(59), (1, 2), "v2"),
        (lambda story: story.roll_out(), (2, 3), "v2"),
        (lambda story: story.counts(total=2, updated=1, available=1).wait(60), (1, 3), "v1"),
        (lambda story: story.counts(total=2, updated=1, available=2).wait(300), (1, 2), "v2"),
        (lambda story: story.wait(300), (1, 2), "v2"),
        (lambda story: story.counts(total=2, updated=1).pod(exit=Exit(1)), (1, 3), "v1"),
        (lambda story: story.edit(pinned=artifact("a")), (1, 3), "v3"),
        (lambda story: story.observe(barred=frozenset({2})), (1, 3), "v1"),
    ],
    ids=["under way", "complete", "hangs", "slow", "not yet seen", "fails", "rollback", "barred"],
)
def test_a_release_with_a_command_lets_a_sound_rollout_finish(then, held, runs):
    story = Story(**MIGRATE).end_job("Succeeded").roll_out().push("b").end_job("Succeeded")
    then(story.push("c"))
    assert numbers(story) == held
    assert story.seen.workloads["web"].marker.endswith(runs)


@pytest.mark.parametrize(
    ("obstacle", "edit"),
    [
        (State(False, Reason.WAITING, "no database"), {"databases": [{"name": "new"}]}),
        (State.failed("no claim"), {"env": [{"name": "A", "value": "1"}]}),
        (None, {"envFrom": [{"secretRef": {"name": "missing"}}]}),
    ],
)
def test_a_release_that_must_wait_lets_a_sound_rollout_finish(obstacle, edit):
    story = Story().roll_out().push("b").block(obstacle).edit(**edit)
    assert (numbers(story), story.runs()[0]) == ((1, 2), "b")
    story.roll_out()
    assert (numbers(story), story.runs()[0]) == ((2, 3), "b")


def test_a_change_that_must_wait_does_not_undo_a_rollback_under_way():
    story = Story().roll_out().push("b").roll_out().edit(rollbackTo=1)
    story.obstacle = State(False, Reason.WAITING, "no database")
    story.edit(databases=[{"name": "new"}])
    assert (numbers(story), story.runs()[0]) == ((2, 3), "a")


def test_a_rollback_that_must_wait_still_ends_the_rollout_that_it_leaves():
    story = Story().roll_out().push("b").block(State(False, Reason.WAITING, "no database"))
    assert story.edit(rollbackTo=1).runs()[0] == "a"


def test_a_new_secret_is_not_forgotten_while_a_rollout_finishes():
    story = Story({"keys": {"KEY": "old"}}, envFrom=[{"secretRef": {"name": "keys"}}], **MIGRATE)
    story.end_job("Succeeded").roll_out()
    story.push("b").end_job("Succeeded").store("keys", KEY="new").wait(5).roll_out()
    assert story.status.releases[0].cause == "new value of KEY"


def test_an_earlier_command_that_cannot_start_is_cleared_away():
    story = Story(**MIGRATE)
    [job] = story.seen.jobs
    story.observe(pods=[AppPod("pod", "release", job=job.name, waiting_reason="ImagePullBackOff")])
    assert "cannot pull" in story.status.message
    assert story.push("b").seen.jobs == []
    assert story.observe(pods=[]).status.candidate.job


@pytest.mark.parametrize(
    ("jobs", "cause"),
    [
        (lambda job: [], "was deleted"),
        (lambda job: [replace(job, state="Failed", timed_out=True)], "did not end in time"),
    ],
)
def test_a_command_that_did_not_end_well_is_not_run_again(jobs, cause):
    story = Story(**MIGRATE)
    story.observe(jobs=jobs(story.seen.jobs[0])).wait(600)
    assert cause in story.status.message
    assert (story.status.candidate.stage, story.seen.workloads) == ("Failed", {})
    assert all(job.state == "Failed" for job in story.seen.jobs)


@pytest.mark.parametrize(("reason", "phase"), [("Waiting", "Deploying"), ("Other", "Failed")])
def test_a_candidate_waits_while_the_one_that_serves_still_scales(reason, phase):
    story = Story().roll_out().block(State(False, reason, "no database"))
    story.push("b").edit(replicas=4)
    assert (story.status.phase, story.status.candidate.stage) == (phase, "Waiting")
    assert story.seen.workloads["web"].wanted == 4
    assert numbers(story.block(None).roll_out()) == (2, None)


def test_a_route_fails_and_recovers_apart_from_the_release():
    story = Story().roll_out().observe(routed=State(False, Reason.SERVICE_FAILED, "taken")).wait(99)
    assert (story.status.phase, story.status.releases[0].result) == ("Failed", "Succeeded")
    assert story.status.events[-1].revision == ""
    story.observe(routed=State(True, Reason.ROUTED))
    assert story.events == ["CDDeploying", "CDSucceeded", "CDFailed", "CDSucceeded"]


def test_a_stuck_cron_run_shows_until_a_later_one_succeeds():
    story = Story(cron=[{"name": "tidy", "schedule": "@daily", "command": "rm"}]).roll_out()
    stuck = Job("a", "cron-tidy", "Active", story.time())
    story.observe(
        jobs=[stuck], pods=[AppPod("a", "cron-tidy", job="a", waiting_reason="ErrImagePull")]
    )
    late = replace(stuck, state="Failed", timed_out=True)
    story.observe(jobs=[late, Job("b", "cron-tidy", "Active", story.time(1), has_pods=True)])
    assert "did not end in time" in story.status.cron[0].failure
    assert (story.status.phase, story.events.count("CDFailed")) == ("Running", 1)
    assert story.end_job("Succeeded").status.cron[0].failure == ""


@pytest.mark.parametrize(
    ("change", "log"),
    [
        (lambda story: story.wait(60).observe(secrets=["new"]), "\nbad key ***"),
        (lambda story: story.observe(secrets=[], barred=frozenset({1})), ""),
        (lambda story: story.edit(restart="1", rollout={"watchSeconds": 0}).roll_out(), ""),
    ],
    ids=["its Secret has a new value", "one of its Secrets is gone", "its release is over"],
)
def test_a_log_is_never_shown_anew_once_its_secrets_are_not_known(change, log):
    story = Story(cron=[{"name": "tidy", "schedule": "@daily", "command": "rm"}]).roll_out()
    marker = story.seen.cron_jobs["cron-tidy"].marker
    pod = AppPod(
        "a", "cron-tidy", marker, job="a", exit=Exit(1, "", "bad key canary", story.time())
    )
    story.observe(jobs=[Job("a", "cron-tidy", "Failed")], pods=[pod], secrets=["canary"])
    assert story.status.cron[0].failure.endswith("bad key ***")
    change(story)
    assert story.status.cron[0].failure == f"cron entry tidy exited with code 1{log}"
    assert "canary" not in story.status.model_dump_json()


def test_a_renamed_worker_starts_before_the_old_one_goes():
    story = Story(processes=[{"name": "worker"}, {"name": "mail-queue"}])
    story.push("a", commands={"worker": "work"}).roll_out()
    story.push("b", commands={"mail-queue": "work"})
    assert story.seen.workloads.keys() == {"web", "worker", "mail-queue"}
    assert story.roll_out().seen.workloads.keys() == {"web", "mail-queue"}


@pytest.mark.parametrize(
    ("pod", "stage"),
    [
        ({"exit": Exit(0), "has_ended": True}, "RollingOut"),
        ({"exit": Exit(1), "has_ended": True}, "Failed"),
        ({"exit": Exit(0), "has_ended": True, "is_leaving": True}, "Migrating"),
        ({"running_since": ""}, "Migrating"),
    ],
    ids=["done", "failed", "stopped", "running"],
)
def test_beside_a_sidecar_a_command_is_judged_by_its_own_container(pod, stage):
    story = Story(**MIGRATE)
    story.observe(pods=[AppPod("pod", "release", job=story.status.candidate.job, **pod)])
    assert story.status.candidate.stage == stage


def test_a_cron_run_that_only_a_sidecar_keeps_active_is_cleared_away():
    story = Story(cron=[{"name": "tidy", "schedule": "@daily", "command": "rm"}]).roll_out()
    pod = AppPod("a", "cron-tidy", job="a", has_ended=True, exit=Exit(0, time=story.time()))
    story.observe(jobs=[Job("a", "cron-tidy", "Active")], pods=[pod])
    assert story.last.in_the_way == []
    assert [name for _, name in story.wait(story.last.delay).last.in_the_way] == ["a"]
