"""What a finding about a release's error rate leads to."""

from dataclasses import replace

import pytest

from koptan.api.core import LabelSelector
from koptan.kube import kinds, names
from koptan.proxy.reports import Counts
from koptan.release import placement
from koptan.release.app import marker_of
from koptan.release.judging import error_rate
from koptan.release.judging.kept import KeptCounts
from koptan.release.judging.rule import RateFinding, Tally
from koptan.release.observed import AppPod
from koptan.release.settings import effective_settings
from tests.support.releases import spec, watched

BAD, GOOD = Tally(24, 12), Tally(22, 0)


def find(story, kind, seen=BAD, release=2):
    return story.observe(finding=RateFinding(kind, release, seen, GOOD)).observe(finding=None)


def witnesses(story):
    return error_rate.witnesses(story.status, spec(**story.fields), story.seen)


def with_witness(story, **fields):
    name, marker = witnesses(story)[0]["metadata"]["name"], marker_of(story.status.previous)
    return story.observe(pods=[AppPod(name, "web", marker, node="a", is_witness=True, **fields)])


def is_deleting_the_witness(story):
    return story.last.in_the_way == [(kinds.POD, story.seen.pods[0].name)]


def test_a_suspicion_starts_pods_of_the_release_before_which_end_by_themselves():
    story = find(watched(replicas=3), "Suspected")
    assert story.status.phase == "Running" and "compared with v1" in story.status.message
    first, _ = witnesses(story)
    assert first["metadata"]["labels"][names.RELEASE_LABEL] == "1"
    assert first["spec"]["restartPolicy"] == "Never" and first["spec"]["activeDeadlineSeconds"]
    assert story.events[-1] == "CDSucceeded"


def test_a_conviction_is_one_event_with_both_figures():
    story = find(with_witness(find(watched(), "Suspected")).wait(12), "Worse")
    assert story.status.message == (
        "v2 failed: 12s after it took over, 50% (12 of 24) of its requests got 5xx,"
        " against 0% (0 of 22) for v1; v1 serves again"
    )
    assert story.events.count("CDFailed") == 1 and not story.last.in_the_way
    web = story.seen.workloads["web"]
    not_yet_changed = replace(web, marker="v2", is_observed=True, total=1, updated=1, available=1)
    before = replace(story.seen, workloads={"web": not_yet_changed})
    assert not error_rate.spare_witnesses(story.status, before)
    assert is_deleting_the_witness(story.roll_out())


def test_a_finding_counts_only_for_its_release_and_its_trial():
    assert find(watched(), "Worse").status.serving.release == 2
    assert find(watched(), "Suspected", release=1).status.traffic is None
    assert find(watched(rollout={"maxErrorRate": 1}), "Suspected").status.traffic is None


def test_the_witness_goes_when_the_release_is_cleared_or_replaced_or_its_watch_ends():
    for end in (
        lambda story: find(story, "Cleared"),
        lambda story: story.wait(301),
        lambda story: story.push("c"),
        lambda story: story.observe(pods=[replace(story.seen.pods[0], has_ended=True)]),
    ):
        story = end(with_witness(find(watched(), "Suspected")))
        assert is_deleting_the_witness(story) and story.status.serving.release == 2
        assert not witnesses(story) and "compared" not in story.status.message


def test_the_apps_disruption_budget_counts_no_witness():
    story = find(watched(replicas=3), "Suspected")
    [web] = story.last.deployments
    [budget] = placement.budgets([web], {"web": 3}, [])
    selector = LabelSelector.model_validate(budget["spec"]["selector"])
    assert selector.matches(web["spec"]["template"]["metadata"]["labels"])
    assert not selector.matches(witnesses(story)[0]["metadata"]["labels"])


def test_with_no_witness_only_a_release_that_failed_from_its_start_is_tried():
    early = find(watched(single_node=True), "Suspected")
    assert early.status.traffic.trial and not witnesses(early)
    late = find(watched(single_node=True).wait(60), "Suspected", Tally(150, 40))
    assert not late.status.traffic.trial
    unplaced = find(watched().wait(60), "Suspected", Tally(150, 40))
    assert unplaced.wait(14).status.traffic.trial and not unplaced.wait(1).status.traffic.trial


@pytest.mark.parametrize(
    ("change", "has_witnesses"),
    [
        ({"env": [{"name": "MODE", "value": "fast"}]}, True),
        ({"env": [{"name": "DB_HOST", "value": "new"}]}, False),
        ({"env": [{"name": "QUEUE", "value": "amqp://new"}]}, False),
        ({"databases": [{"name": "new"}]}, False),
    ],
)
def test_no_witness_takes_writes_for_data_that_the_release_has_left(change, has_witnesses):
    story = watched()
    old = story.seen.releases[1]
    moved = old.model_copy(
        update={"settings": effective_settings(spec(**story.fields | change), old.artifact)}
    )
    story = find(story.observe(releases=story.seen.releases | {1: moved}), "Suspected")
    assert story.status.traffic.trial and bool(witnesses(story)) == has_witnesses


def test_a_lasting_rate_is_told_once_and_so_is_its_end():
    story = find(watched().wait(400), "Lasting").wait(600)
    assert story.status.message.startswith("v2 runs, but 50% (12 of 24) of its requests got 5xx")
    assert not story.status.is_true("Healthy") and story.status.failure.reason == "ErrorRate"
    assert find(story, "Over").events[-3:] == ["CDSucceeded", "CDFailed", "CDSucceeded"]
    assert story.status.traffic is None


def test_a_pod_s_counts_are_kept_once_and_for_a_day():
    def counts(good, bad):
        return Counts(statuses=[0, good, 0, 0, bad])

    now = 100_000 * 60
    minutes = {0: counts(0, 9), now - 120: counts(0, 400), now - 60: counts(290, 10)}
    kept = KeptCounts().adding("a", 1, minutes, now).adding("a", 1, minutes, now)
    assert kept.baseline(1) == (700, 410)
    kept = kept.adding("b", 1, {now - 60: counts(300, 0)}, now).adding("c", 2, minutes, now)
    assert kept.baseline(1) == (600, 10) and kept.baseline(3) == (0, 0)
