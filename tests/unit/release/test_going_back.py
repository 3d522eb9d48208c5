"""Rollbacks, returns and retries: which image and which values each one runs."""

from dataclasses import replace

import pytest

from koptan.api.conditions import State
from koptan.reasons import Reason
from koptan.release.copies import KEPT_SECONDS
from koptan.release.observed import Exit
from tests.support.releases import Story, artifact

MIGRATE = {"release": {"command": "migrate"}}
KEY = {"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "keys", "key": "KEY"}}}
FROM_A_MAP = [{"configMapRef": {"name": "flags"}}]


def variables(**values):
    return [{"name": name, "value": value} for name, value in values.items()]


def good(**fields):
    """v1 serves commit a, with a value of each kind."""
    sources = {"keys": {"KEY": "good"}, "flags": {"FLAG": "on"}}
    return Story(sources, env=[KEY, *variables(A="1")], envFrom=FROM_A_MAP, **fields).roll_out()


def crash(story):
    return story.pod(exit=Exit(1, time=story.time())).observe(pods=[]).roll_out()


def with_a_failed_commit(**fields):
    story = Story(**MIGRATE, **fields).end_job("Succeeded").roll_out()
    return story.push("b").end_job("Failed")


GOOD = ("a", {"KEY": "good", "FLAG": "on", "A": "1"})
MISTAKES = {
    "commit": lambda story: story.push("b"),
    "variable": lambda story: story.edit(env=[KEY, *variables(A="2", B="3")]),
    "secret": lambda story: story.store("keys", KEY="wrong"),
    "ConfigMap": lambda story: story.store("flags", OTHER="on"),
    "source": lambda story: story.edit(env=[], envFrom=[]),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_rollback_runs_exactly_that_release_until_it_is_released(mistake):
    story = MISTAKES[mistake](good()).roll_out()
    wrong = story.runs()
    assert wrong != GOOD
    assert story.edit(rollbackTo=1).roll_out().wait(600).runs() == GOOD
    assert [(row.cause, row.same_as) for row in story.status.releases[:1]] == [("back to v1", 1)]
    assert story.edit(rollbackTo=None).roll_out().runs() == wrong


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_return_and_a_restart_after_it_run_exactly_the_release_before(mistake):
    story = MISTAKES[mistake](good()).roll_out()
    wrong = story.runs()
    assert crash(story).runs() == GOOD
    assert story.edit(restart="1").roll_out().wait(600).runs() == GOOD
    assert (story.status.serving.release, story.status.phase) == (3, "Failed")
    assert story.status.message.endswith("code 1; v3 serves in its place, until a push or a retry")
    assert story.events.count("CDFailed") == 1
    assert story.edit(retry="1").roll_out().runs() == wrong
    assert story.status.phase == "Running"


def test_only_what_changes_during_a_rollback_reaches_the_app():
    story = good().push("b").edit(env=[KEY, *variables(A="bad")]).store("keys", KEY="wrong")
    story.roll_out().edit(rollbackTo=1).roll_out()
    number = story.push("c").edit(replicas=3).status.serving.release
    assert (story.status.candidate, story.runs()) == (None, GOOD)
    story.edit(env=[KEY, *variables(A="bad", B="new")]).roll_out()
    assert story.runs() == ("a", GOOD[1] | {"B": "new"})
    assert story.store("keys", KEY="mended").roll_out().runs()[1]["KEY"] == "mended"
    for value in ("other", "bad"):
        assert story.edit(env=variables(A=value)).roll_out().runs()[1]["A"] == value
    assert story.status.serving.release == number + 4


def test_a_rollback_needs_none_of_the_secrets_that_the_spec_names():
    story = good().store("keys", KEY="wrong").roll_out()
    story.sources = {}
    assert story.edit(rollbackTo=1).roll_out().runs() == GOOD
    assert story.status.phase == "Running"


def test_a_replaced_secret_is_kept_for_seven_days_and_a_configmaps_value_for_longer():
    story = good().store("keys", KEY="new").store("flags", FLAG="off").roll_out().wait(600)
    assert b"good" in story.wait(KEPT_SECONDS).seen.copies.data.values()
    assert b"good" not in story.wait(1).seen.copies.data.values()
    assert story.edit(rollbackTo=1).runs() == ("a", GOOD[1] | {"KEY": "new"})
    assert story.status.releases[0].cause == "back to v1, with the present KEY"


def test_a_revoked_value_is_forgotten_and_never_comes_back():
    story = good()
    revoked = frozenset(key for key in story.seen.copies.data if ".KEY." in key)
    story.observe(copies=replace(story.seen.copies, revoked=revoked))
    story.store("keys", KEY="new").roll_out().wait(600)
    assert b"good" not in story.seen.copies.data.values()
    assert story.edit(rollbackTo=1).runs()[1]["KEY"] == "new"


def test_a_new_value_waits_for_the_next_release_where_that_is_asked_for():
    story = good(rollout={"onSecretChange": False}).store("keys", KEY="new")
    assert (story.status.candidate, story.runs()) == (None, GOOD)
    assert story.edit(restart="1").runs()[1]["KEY"] == "new"


def test_a_release_that_waits_for_a_secret_keeps_its_number():
    story = Story(env=[KEY])
    assert (story.status.phase, story.last.deployments) == ("Failed", [])
    story.store("keys", KEY="good").roll_out()
    assert (story.status.serving.release, story.runs()) == (1, ("a", {"KEY": "good"}))


def test_settings_pass_over_a_failed_commit_until_a_retry_or_a_push():
    story = with_a_failed_commit().edit(env=variables(A="1")).roll_out()
    assert (story.runs(), len(story.seen.jobs)) == (("a", {"A": "1"}), 2)
    assert story.status.releases[0].cause == "set A"
    assert story.edit(env=[]).roll_out().runs() == ("a", {})
    assert (story.status.skipped.release, story.status.failure.process) == (2, "release")
    assert story.edit(retry="1").end_job("Failed").runs() == ("a", {})
    assert story.push("c").end_job("Succeeded").roll_out().runs() == ("c", {})
    assert (story.status.skipped, story.status.phase) == (None, "Running")


def test_a_new_password_reaches_what_serves_and_a_new_database_is_migrated():
    story = with_a_failed_commit(databases=[{"name": "old"}])
    story.observe(login_revisions={"old": "2", "new": "1"}).roll_out()
    serving = story.status.serving
    assert (serving.revision[0], serving.environment.databases["old"].login_revision) == ("a", "2")
    assert (story.status.releases[0].cause, len(story.seen.jobs)) == ("new password of old", 2)
    assert story.edit(databases=[{"name": "new"}]).status.candidate.stage == "Migrating"


def test_a_new_password_does_not_wait_for_a_release_that_lacks_a_secret():
    story = Story(databases=[{"name": "old"}]).roll_out().edit(env=[KEY])
    story.observe(login_revisions={"old": "2"}).roll_out()
    assert story.status.serving.environment.databases["old"].login_revision == "2"
    assert story.store("keys", KEY="good").roll_out().runs()[1]["KEY"] == "good"


def test_nothing_returns_to_a_release_whose_data_is_gone():
    gone = State(False, Reason.DATA_MISSING, "gone")
    story = Story().roll_out().push("b").roll_out().observe(lost_data={1: gone})
    assert crash(story).status.serving.release == 2
    story.observe(lost_data={2: gone}).wait(600)
    assert (story.status.reason("Healthy"), story.status.failure.reason) == ("DataMissing",) * 2


def test_a_command_that_fails_after_the_next_push_is_reported_first():
    story = Story(**MIGRATE).end_job("Succeeded").roll_out().push("b").push("c").end_job("Failed")
    event = story.status.events[-1]
    assert (event.kind, event.release, event.step) == ("CDFailed", 2, "release")
    assert [row.result for row in story.status.releases] == ["Running", "Failed", "Succeeded"]
    assert story.end_job("Succeeded").roll_out().events.count("CDFailed") == 1


def test_a_rollback_keeps_its_commands_and_runs_no_migration():
    story = Story(processes=[{"name": "worker"}], release={})
    story.push("a", commands={"worker": "old", "release": "migrate"}).end_job("Succeeded")
    number = story.roll_out().status.serving.release
    story.push("b", commands={"worker": "new"}).roll_out().edit(rollbackTo=number).roll_out()
    worker = story.last.deployments[1]["spec"]["template"]["spec"]["containers"][0]
    assert (worker["command"], len(story.seen.jobs)) == (["old"], 1)


@pytest.mark.parametrize(
    ("then", "now", "runs"),
    [("a.test", "b.test", "a.test"), (None, "b.test", "b.test"), ("a.test", None, None)],
)
def test_a_rollback_brings_back_a_host_but_never_publishes_or_hides_an_app(then, now, runs):
    story = Story(expose=then and {"host": then}).roll_out()
    story.edit(expose=now and {"host": now}).push("b").roll_out().edit(rollbackTo=1)
    address = story.seen.releases[story.status.newest.release].settings.address
    assert (address and address.host) == runs


def test_a_host_that_is_refused_makes_no_release():
    story = Story(expose={"host": "a.test"}).roll_out()
    story.observe(routed=State(False, Reason.SERVICE_FAILED, "taken"))
    assert story.edit(expose={"host": "b.test"}).status.newest.release == 1


def test_each_release_says_who_asked_and_how():
    def asker(token):
        return {"via": "CLI", "user": "ada", "token": token}

    story = Story().roll_out().edit(env=variables(A="1"), asker=asker("1")).roll_out()
    story.edit(replicas=2, asker=asker("2")).edit(restart="1").roll_out().push("b").roll_out()
    story.edit(pinned=artifact("a"), asker=asker("3"))
    asked = [(row.via, row.user) for row in reversed(story.status.releases)]
    assert asked == [("push", ""), ("CLI", "ada"), ("", ""), ("push", ""), ("CLI", "ada")]


def test_a_password_whose_pods_fail_is_not_tried_for_ever():
    story = Story(databases=[{"name": "old"}]).roll_out().observe(login_revisions={"old": "2"})
    for _ in range(4):
        crash(story.roll_out())
    assert story.status.releases[0].release == 3


def test_a_return_to_a_release_from_before_there_were_copies_runs_its_values():
    story = good()
    story.status.serving.environment.copies_values = False
    assert crash(story.store("keys", KEY="wrong").roll_out()).runs() == GOOD


def test_a_rollback_takes_values_back_also_where_they_make_no_release():
    story = good(rollout={"onSecretChange": False}).store("keys", KEY="wrong")
    assert story.edit(restart="1").roll_out().edit(rollbackTo=1).roll_out().runs() == GOOD
    assert story.edit(rollbackTo=None).runs()[1]["KEY"] == "wrong"


def test_a_restart_keeps_a_setting_that_is_on_its_way_past_a_failed_commit():
    story = with_a_failed_commit().edit(env=variables(A="1")).edit(restart="1")
    assert story.roll_out().runs() == ("a", {"A": "1"})


def test_a_rollback_runs_a_release_that_equals_the_one_that_failed():
    story = Story(env=variables(A="1")).roll_out().edit(env=variables(A="2")).roll_out()
    assert crash(story.edit(env=variables(A="1")).roll_out()).runs() == ("a", {"A": "2"})
    assert story.edit(rollbackTo=1).roll_out().runs() == ("a", {"A": "1"})
