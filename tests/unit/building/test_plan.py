"""What a CI does next, for each thing that it may observe."""

from dataclasses import replace

import pytest

from koptan.api.artifact import ImageFacts
from koptan.api.ci import CIStatus, Pushed
from koptan.build import pod as pods
from koptan.build import progress
from koptan.build.actions import LookForImage, StartPart, StartPod, TryFastPath
from koptan.build.credentials import BuildCredentials
from koptan.build.diagnosis import diagnose
from koptan.build.image_stage.outcome import StagePart
from koptan.build.observed import FastPath, NotYet, ObservedCI, Prepared, Report
from koptan.build.plan import VOLUME_PAUSE_SECONDS, Planner, needs_preparation
from koptan.build.progress import NoVolume, OnlyChecked, Running
from koptan.build.record import timestamp
from koptan.build.result import read_result
from koptan.compat.ci import migrate
from koptan.errors import Problem
from koptan.kube.kinds import Key
from koptan.kube.pods import Pod
from tests.support.building.pipeline import Pipeline

NOW, RETRY = 1_800_000_000, 60
CI = {"metadata": {"namespace": "team", "name": "web-ci", "uid": "1"}}
A, B, DIGEST = "a" * 40, "b" * 40, "sha256:" + "d" * 64
READY = Prepared(pods.Parts([], [], BuildCredentials(), recipe="same"), "first")
MENDED = Prepared(READY.parts, "second")
NO_SECRET = Problem("SecretNotAllowed", 'secret "git" not found')
RUNNING, STUCK = Report(Running("clone", "", 900)), Report(Running("", "it is unschedulable", 300))
PUSHED = Report(Pushed(digest=DIGEST, facts=ImageFacts(user="7", ports=[80], has_shell=False)))
BROKEN, LOST = Report(diagnose("build-push", 1, "Error", "no")), Report(progress.lost("is gone"))
CHECKED, UNCHECKED = Report(OnlyChecked()), replace(PUSHED, is_unchecked=True)
PART_DUE = Report(Running("", "", 5), due=StagePart(Key("team", "publish")))
TRYING, POSSIBLE = FastPath("trying"), FastPath("possible")
DONE, DECLINED = FastPath("done", Pushed(digest=DIGEST), 2), FastPath("declined", cause="x")


def build(revision=A, status=None, settings=(), **spec):
    pipeline = Pipeline(**dict(settings))
    pipeline.images = status.images if status else []
    return pipeline.build(revision=revision, **spec)


def pod(name, phase="Running", has_claim=False, **metadata):
    metadata |= {"namespace": "team", "name": name, "creationTimestamp": timestamp(NOW)}
    metadata["annotations"] = {pods.RETRY_KEY: READY.retry_key}
    spec = {"volumes": [{"persistentVolumeClaim": {}}] if has_claim else []}
    return Pod.parse({"metadata": metadata, "spec": spec, "status": {"phase": phase}})


def planner(wanted, status=None, after=0, preparation=READY, **seen):
    """As in the controller, there is a preparation only if the plan needs one."""
    observed = ObservedCI(CI, status or CIStatus(), **seen)
    if not isinstance(wanted, Problem) and needs_preparation(wanted, observed):
        observed = replace(observed, preparation=preparation)
    return Planner(observed, NOW + after, RETRY)


def decide(wanted, status=None, after=0, **seen):
    before = status and status.model_dump()
    decided = planner(wanted, status, after, **seen).plan(wanted)
    assert (status and status.model_dump()) == before, "what was observed must not change"
    return decided


def started(wanted, status=None):
    planning = planner(wanted, status, fast_path=DECLINED)
    start = planning.plan(wanted).action
    claim = start.claim["metadata"]["name"] if start.claim else ""
    return planning.after_start(wanted, claim, pod(start.name)).status


def ended(wanted, report=PUSHED, status=None):
    return decide(wanted, started(wanted, status), report=report).status


def pushed(**fields):
    return Report(Pushed(digest=DIGEST, **fields))


def kinds(status):
    return [event.kind for event in status.events]


NEW, BUILDING = CIStatus(), started(build())
BUILT, FAILED, EVICTED = (ended(build(), report) for report in (PUSHED, BROKEN, LOST))
QUEUED = decide(build(), place=3).status
PUBLISHING, WITH_ORIGIN = ended(build(), UNCHECKED), ended(build(B), pushed(recipe="same"))
UPLOADING = ended(build(), CHECKED, WITH_ORIGIN)


@pytest.mark.parametrize(
    ("status", "seen", "does", "phase", "says"),
    [
        (NEW, {}, StartPod, "Resolving", ""),
        (NEW, {"place": 2}, None, "Resolving", "number 2 in the"),
        (NEW, {"place": 2, "preparation": NO_SECRET}, RETRY, "Failed", "not found"),
        (NEW, {"preparation": NotYet("pin it")}, 5, "Resolving", "pin it"),
        (QUEUED, {"place": 1, "preparation": NO_SECRET}, None, "Resolving", "number 1 in the"),
        (QUEUED, {}, StartPod, "Resolving", ""),
        (BUILDING, {"report": RUNNING, "preparation": MENDED}, 900, "Building", "Building aaaa"),
        (BUILDING, {"report": STUCK}, RETRY, "Building", "unschedulable"),
        (BUILDING, {"report": STUCK, "preparation": MENDED}, StartPod, "Resolving", ""),
        (BUILDING, {"report": PUSHED}, None, "Succeeded", "Built docker.io/web:aaaaaaaaaaaa"),
        (BUILDING, {"report": BROKEN}, RETRY, "Failed", "exit code 1"),
        (BUILDING, {"report": LOST}, 10, "Failed", "again after 10s"),
        (BUILDING, {"report": CHECKED}, 0, "Building", ""),
        (BUILDING, {"report": UNCHECKED}, 0, "Building", ""),
        (WITH_ORIGIN, {"place": 2}, TryFastPath, "Resolving", "Start"),
        (WITH_ORIGIN, {"fast_path": TRYING, "place": 2}, None, "Resolving", "Start"),
        (WITH_ORIGIN, {"fast_path": DONE, "place": 2}, None, "Succeeded", "Built"),
        (WITH_ORIGIN, {"fast_path": POSSIBLE, "place": 2}, None, "Resolving", "2 in"),
        (UPLOADING, {}, TryFastPath, "Building", ""),
        (UPLOADING, {"fast_path": TRYING}, None, "Building", ""),
        (UPLOADING, {"fast_path": DONE}, None, "Succeeded", "Built"),
        (UPLOADING, {"preparation": NO_SECRET}, RETRY, "Failed", "not found"),
        (PUBLISHING, {"report": PART_DUE}, StartPart, "Building", ""),
        (PUBLISHING, {"report": PUSHED}, None, "Succeeded", "Built"),
        (PUBLISHING, {"report": BROKEN}, RETRY, "Failed", "exit code 1"),
        (BUILT, {"preparation": NO_SECRET}, None, "Succeeded", "Built"),
        (FAILED, {"after": 9999}, RETRY, "Failed", "exit code 1"),
        (FAILED, {"preparation": MENDED}, StartPod, "Resolving", ""),
        # A new leader's queue may still hold a CI that has had its turn.
        (FAILED, {"place": 1}, RETRY, "Failed", "exit code 1"),
        (EVICTED, {"after": 9}, 1, "Failed", "is gone"),
        (EVICTED, {"after": 10}, StartPod, "Resolving", ""),
    ],
)
def test_the_next_step(status, seen, does, phase, says):
    decided = decide(build(), status, **seen)
    step = type(decided.action) if decided.action else decided.delay
    assert (step, decided.status.phase) == (does, phase)
    assert says in decided.status.message


def test_the_state_follows_from_the_stage():
    attempts = [status.attempt for status in (BUILDING, UPLOADING, PUBLISHING, FAILED)]
    assert [(attempt.stage, attempt.state) for attempt in attempts] == [
        ("Building", "Running"),
        ("Uploading", "Running"),
        ("Publishing", "Running"),
        ("Failed", "Failed"),
    ]


@pytest.mark.parametrize("status", [BUILDING, PUBLISHING, FAILED])
def test_an_attempt_that_was_stored_with_no_stage_gets_it(status):
    stored = status.sparse()
    stored["attempt"] = {
        k: v for k, v in stored["attempt"].items() if k not in ("stage", "failure")
    }
    migrate(read := CIStatus.model_validate(stored), build())
    assert read == status


@pytest.mark.parametrize(
    ("change", "cause", "uncached"),
    [
        ({"revision": B}, "Commit", False),
        ({"revision": B, "dockerfileConfigMap": "new"}, "Commit", False),
        ({"dockerfileConfigMap": "new"}, "Settings", False),
        ({"build": {"args": {"A": "1"}}}, "Settings", False),
        ({"plugins": [{"name": "lint", "generation": 2}]}, "Check", False),
        ({"baseImages": "moved"}, "BaseImage", False),
        ({"rebuild": "now"}, "Manual", True),
        ({"rebuild": "now", "revision": B}, "Manual", True),
    ],
)
@pytest.mark.parametrize("before", [BUILT, FAILED, BUILT.model_copy(update={"inputs": None})])
def test_why_a_build_runs(before, change, cause, uncached):
    wanted = build(**change)
    migrate(before := before.model_copy(), wanted)
    start = decide(wanted, before).action
    assert (start.cause, start.parts.uncached) == (cause, uncached)
    lost = ended(wanted, LOST, before)
    assert decide(wanted, lost, 10).action.cause == cause
    assert ended(wanted, PUSHED, before).images[0].cause == cause


@pytest.mark.parametrize(
    ("status", "fast_path", "only_checks", "note"),
    [
        (NEW, None, False, ""),
        (WITH_ORIGIN, DECLINED, False, "x"),
        (WITH_ORIGIN, POSSIBLE, True, ""),
        (UPLOADING, DECLINED, False, "x"),
        (UPLOADING.model_copy(update={"images": []}), None, False, ""),
    ],
)
def test_the_pod_that_the_fast_path_leaves_to_do(status, fast_path, only_checks, note):
    start = decide(build(), status, fast_path=fast_path).action
    assert (start.parts.only_checks, start.parts.note) == (only_checks, note)
    assert bool(start.claim) != only_checks


def test_an_image_pushed_after_the_checks_is_stored_before_its_own_checks_start():
    staged = Prepared(replace(READY.parts, image_stage="x"), "first")
    decided = decide(build(), UPLOADING, preparation=staged, fast_path=DONE)
    attempt = decided.status.attempt
    assert (attempt.stage, attempt.pushed.digest, decided.action) == ("Publishing", DIGEST, None)
    assert decided.status.images == WITH_ORIGIN.images


def test_a_part_that_the_cluster_refuses_fails_the_build():
    planning = planner(build(), PUBLISHING, report=PART_DUE)
    status = planning.after_part(planning.plan(build()).status.attempt, BROKEN.state).status
    assert (status.phase, kinds(status)[-1], status.images) == ("Failed", "CIFailed", [])


def test_an_extra_step_counts_as_a_check():
    wanted = build(extraSteps=[{"name": "x", "image": "y"}])
    assert decide(wanted, BUILT).action.cause == "Check"


def test_the_key_is_the_one_that_the_first_release_stored():
    about = {"commands": {"web": "run"}, "branch": "main", "commit": {"subject": "Hi"}}
    assert build(**about).key == build().key == "857503db9cb5580f"


def test_a_build_that_ended_is_recorded_with_its_own_commit_though_the_spec_moved_on():
    running = started(build(commit={"subject": "🚀 ship"}, commands={"web": "old"}))
    decided = decide(build(B, commands={"web": "new"}), running, report=PUSHED)
    artifact = decided.status.artifact
    assert (artifact.revision, artifact.subject, artifact.commands) == (
        A,
        "🚀 ship",
        {"web": "old"},
    )
    assert (artifact.digest, artifact.user, artifact.ports) == (DIGEST, "7", [80])
    assert (artifact.has_shell, decided.action.number) == (False, 2)


LATER = ended(build(B), Report(Pushed(digest="sha256:other")), BUILT)


@pytest.mark.parametrize("presence", ["there", "unknown"])
def test_going_back_reuses_the_image_with_its_facts_and_says_so_once(presence):
    assert decide(build(), LATER).action == LookForImage(BUILT.images[0])
    waiting = decide(build(), LATER, presence="asking")
    assert (waiting.action, waiting.status.artifact) == (None, LATER.artifact)
    back = decide(build(), waiting.status, presence=presence)
    assert (back.status.artifact, back.endings) == (BUILT.artifact, [("reused", None)])
    assert kinds(back.status)[-2:] == ["CISucceeded", "CISucceeded"]
    assert decide(build(), back.status).status == back.status


@pytest.mark.parametrize(("digest", "presence"), [(DIGEST, "gone"), ("", None)])
def test_an_image_that_is_gone_or_has_only_a_tag_is_built_again(digest, presence):
    later = ended(build(B), PUSHED, ended(build(), Report(Pushed(digest=digest))))
    forgotten = decide(build(), later, presence=presence).status
    assert forgotten.artifact.revision == B
    assert isinstance(decide(build(), forgotten).action, StartPod)


def test_a_build_starts_only_from_the_layer_cache_that_the_status_names():
    def cache(status, **spec):
        return decide(build("c" * 40, **spec), status).action.parts.layer_cache

    saved = ended(build(B), PUSHED, ended(build(), pushed(layer_cache="saved")))
    rebuilt = ended(build(rebuild="now"), PUSHED, saved)
    assert (cache(NEW), cache(saved)) == ("", "saved")
    assert cache(saved, rebuild="now") == cache(rebuilt, rebuild="now") == ""


ON_ARM = ended(build(), pushed(facts=ImageFacts(architecture="arm64"), recipe="same"))
AMD_BUILDERS = {"build_node_selector": "kubernetes.io/arch=amd64"}


@pytest.mark.parametrize(
    ("revision", "spec", "does", "tied_to"),
    [
        (B, {}, TryFastPath, "arm64"),
        (B, {"architecture": "amd64"}, StartPod, "amd64"),
        (B, {"settings": AMD_BUILDERS}, StartPod, "amd64"),
        (B, {"settings": AMD_BUILDERS, "architecture": "arm64"}, TryFastPath, "arm64"),
        (A, {"architecture": "amd64"}, StartPod, "amd64"),
        (A, {"architecture": "arm64"}, type(None), "arm64"),
        (A, {"settings": AMD_BUILDERS}, type(None), "amd64"),
    ],
)
def test_a_service_keeps_its_processor_until_it_names_another(revision, spec, does, tied_to):
    wanted = build(revision, ON_ARM, **spec)
    assert (type(decide(wanted, ON_ARM).action), wanted.architecture) == (does, tied_to)


def test_a_dockerfile_that_fixes_another_processor_is_not_built_for_ever():
    wanted = build(architecture="amd64")
    built = ended(wanted, pushed(facts=ImageFacts(architecture="arm64")))
    assert (built.phase, decide(wanted, built).action) == ("Succeeded", None)


def test_an_image_of_the_first_release_gets_an_artifact_only_for_its_commands():
    stored = BUILT.model_copy(update={"artifact": None})
    assert decide(build(), stored).status == stored
    decided = decide(build(commands={"worker": "rq"}), stored)
    assert (decided.status.artifact.commands, decided.action) == ({"worker": "rq"}, None)


@pytest.mark.parametrize(
    ("diagnosis", "failure"),
    [
        (BROKEN.state, {"reason": "BuildFailed", "step": "build-push"}),
        (LOST.state, {"reason": "BuildFailed"}),
        (diagnose("plugin-a", 1, "Error", "no"), {"reason": "CheckFailed", "step": "plugin-a"}),
        (
            diagnose("clone", 1, "Error", "fatal: Authentication failed"),
            {"reason": "BuildFailed", "step": "clone", "field": "source.secretRef"},
        ),
        (
            diagnose("build-push", 75, "Error", "Error: pushing: unauthorized"),
            {"reason": "BuildFailed", "step": "build-push", "field": "image.credentialsSecret"},
        ),
    ],
)
def test_a_failure_is_data_until_the_next_build_starts(diagnosis, failure):
    failed = ended(build(), Report(diagnosis))
    assert decide(build(), failed).status.failure.sparse() == failure
    assert started(build(B), failed).failure is None


def test_a_build_that_cannot_start_names_the_field_that_mends_it():
    problem = Problem("SecretNotAllowed", "not found", "build.secrets")
    failure = decide(build(), preparation=problem).status.failure
    assert (failure.reason, failure.field) == ("BuildFailed", "build.secrets")


def test_a_refusal_is_heard_once():
    first = decide(build(), preparation=NO_SECRET).status
    assert kinds(decide(build(), first, preparation=NO_SECRET).status) == ["CIFailed"]


@pytest.mark.parametrize(
    ("wanted", "removed"),
    [
        (build(), {"stray": "Superseded", "oldest": "Pruned"}),
        (build(B), {BUILDING.build_pod: "Superseded", "stray": "Superseded", "oldest": "Pruned"}),
        (NO_SECRET, {BUILDING.build_pod: "Superseded", "stray": "Superseded", "oldest": "Pruned"}),
    ],
)
def test_which_pods_go(wanted, removed):
    own = [pod(BUILDING.build_pod), pod("stray"), pod("old", "Failed"), pod("oldest", "Succeeded")]
    decided = decide(wanted, BUILDING, pods=own, report=RUNNING)
    assert {each.name: why for each, why in decided.removals} == removed


def test_a_stuck_pod_is_stopped_even_if_it_holds_the_quota_that_its_successor_needs():
    seen = {"pods": [pod(BUILDING.build_pod)], "report": STUCK, "preparation": MENDED}
    (planning := planner(build(), BUILDING, **seen)).plan(build())
    assert planning.after_start(build(), "", NotYet("quota")).removals


HOLDER = pod("holds it", has_claim=True)
DEAD = pod("dead", has_claim=True, deletionTimestamp=timestamp(NOW - 31))


@pytest.mark.parametrize(
    ("spec", "seen", "mounts", "drops"),
    [
        ({}, {}, True, False),
        ({"build": {"cacheVolume": {}}}, {}, True, False),
        ({"build": {"cacheVolume": {"size": "1Gi"}}}, {}, True, True),
        ({"build": {"cache": False}}, {}, False, True),
        ({"settings": {"build_cache": False}}, {}, False, True),
        ({"settings": {"build_cache_size": "0"}}, {}, False, True),
        ({"branch": "refs/pull/1/head"}, {}, False, True),
        ({}, {"report": RUNNING, "pods": [HOLDER]}, None, False),
        ({}, {"report": RUNNING, "pods": [pod("has none")]}, True, False),
        ({}, {"report": RUNNING, "pods": [DEAD]}, False, False),
        ({"revision": A}, {"report": BROKEN}, False, False),
    ],
)
def test_the_cache_claim(spec, seen, mounts, drops):
    seen = {"report": PUSHED, "preparation": MENDED} | seen
    decided = decide(build(**{"revision": B} | spec), BUILDING, **seen)
    assert (decided.action and bool(decided.action.claim)) == mounts
    assert bool(decided.dropped_claim) == drops


def test_a_volume_that_does_not_come_fails_nothing_and_is_not_waited_for_again_soon():
    stuck = pod(BUILDING.build_pod, "Pending", has_claim=True)
    decided = decide(build(), BUILDING, report=Report(NoVolume()), pods=[stuck])
    assert (decided.action.claim, decided.dropped_claim) == (None, BUILDING.cache_claim)
    assert (decided.removals, kinds(decided.status)) == ([(stuck, "Superseded")], ["CIStarted"])
    assert not decide(build(B), decided.status, VOLUME_PAUSE_SECONDS - 1).action.claim
    assert decide(build(B), decided.status, VOLUME_PAUSE_SECONDS).action.claim


@pytest.mark.parametrize(
    ("lines", "facts"),
    [
        ("", {}),
        ("\nuser app:staff\nuid 1000\nshell no", {"user": "1000", "has_shell": False}),
        ("\nuser 7:7\nports 9/udp 90/tcp 8/tcp x", {"user": "7:7", "ports": [8, 90]}),
    ],
)
def test_the_build_steps_report(lines, facts):
    assert read_result(DIGEST + lines) == Pushed(digest=DIGEST, facts=ImageFacts(**facts), bases={})
