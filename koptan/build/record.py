"""What a build's start and end change in a CI's status. Each change comes with its event.

These set fields of the status, and never change a list or a model inside it: `plan` relies on that.
"""

from datetime import UTC, datetime

from koptan.api.artifact import Artifact, BuildCause
from koptan.api.ci import (
    Attempt,
    BuildIdentity,
    BuildStage,
    BuiltImage,
    CIStatus,
    PluginResult,
    Pushed,
)
from koptan.api.journal import Commit, Event, EventKind
from koptan.build.actions import Step
from koptan.build.cause import WORDS, explanation, inputs_of
from koptan.build.diagnosis import Diagnosis
from koptan.build.progress import seconds
from koptan.build.request import WantedBuild
from koptan.errors import Problem
from koptan.units import format_duration

IMAGES_KEPT = 10
_FIRST_RETRY_SECONDS = 10
_LONGEST_RETRY_INTERVALS = 60
_KEPT_MESSAGE = 200


def show(status: CIStatus, step: Step) -> None:
    built, reason = step.phase == "Succeeded", step.reason or step.phase
    status.phase, status.message, status.failure = step.phase, step.message, step.failure
    status.queue_position = step.place
    status.conditions = list(status.conditions)
    status.set_condition("Ready", built, reason, step.message)
    status.set_condition(
        "BuildSucceeded", built, "BuildCompleted" if built else reason, step.message
    )


def is_running(status: CIStatus) -> bool:
    return status.attempt is not None and status.attempt.stage != "Failed"


def built_message(status: CIStatus) -> str:
    ignored = [result.name for result in status.plugin_results if result.phase == "Failed"]
    note = f"; ignored the failure of {', '.join(ignored)}" if ignored else ""
    return f"Built {status.latest_image}{note}"


def started(
    status: CIStatus, build: WantedBuild, cause: BuildCause, pod: str, at: str, retry_key: str
) -> Attempt:
    earlier, failures = status.attempt, 0
    if earlier and (earlier.key, earlier.circumstances) == (build.key, retry_key):
        failures = earlier.failures
    status.attempt = Attempt(
        key=build.key,
        revision=build.revision,
        image=build.image,
        commit=build.commit,
        commands=build.commands,
        rebuild=build.rebuild,
        architecture=build.architecture,
        cause=cause,
        started_at=at,
        timeout_seconds=build.timeout_seconds,
        circumstances=retry_key,
        failures=failures,
    )
    status.inputs = inputs_of(build)
    status.build_count += 1
    status.build_pod, status.building_revision = pod, build.revision
    status.plugin_results = [PluginResult(name=p.name, phase="Pending") for p in build.plugins]
    message = f"Building {build.revision[:12]}{explanation(cause)}"
    status.record(_event(status.attempt, "CIStarted", message))
    return status.attempt


def checked(status: CIStatus, attempt: Attempt) -> None:
    _move(status, attempt, "Uploading")


def unchecked(status: CIStatus, attempt: Attempt, pushed: Pushed) -> None:
    """Stored before any image check starts, so that a restart can't give it another image."""
    _move(status, attempt, "Publishing").pushed = _built(status, attempt, pushed)


def succeeded(status: CIStatus, attempt: Attempt, pushed: Pushed, now: float) -> None:
    image = _built(status, attempt, pushed)
    _make_latest(status, image, attempt)
    status.last_build_time = timestamp(now)
    abandon(status)
    how = f" on the layers of {pushed.made_from}" if pushed.made_from else ""
    event = _event(attempt, "CISucceeded", f"Built {attempt.image}{how}")
    event.digest, event.duration_seconds = pushed.digest, round(duration(attempt, now))
    status.record(event)


def failed(
    status: CIStatus, attempt: Attempt, failure: Diagnosis, now: float, retry_interval: float
) -> Attempt:
    attempt = _move(status, attempt, "Failed")
    attempt.failures += 1
    if attempt.failures < failure.remedy.attempts:
        delay = min(_FIRST_RETRY_SECONDS, retry_interval) * 2 ** min(attempt.failures - 1, 20)
        delay = min(delay, _LONGEST_RETRY_INTERVALS * retry_interval)
        attempt.retry_at = timestamp(now + delay)
        failure = failure.noting(f"trying again after {format_duration(max(1, delay))}")
    attempt.reason, attempt.message = failure.remedy.reason, failure.message
    attempt.failure = failure.failure
    status.building_revision, status.last_build_time = "", timestamp(now)
    cut_short = {"phase": "Failed", "message": failure.summary}
    status.plugin_results = [
        result.model_copy(update=cut_short) if result.phase == "Running" else result
        for result in status.plugin_results
    ]
    event = _event(attempt, "CIFailed", f"Build failed: {failure.message}")
    event.step, event.duration_seconds = failure.step, round(duration(attempt, now))
    status.record(event)
    return attempt


def refused(status: CIStatus, build: WantedBuild, problem: Problem) -> None:
    """No Pod could start. The team hears it once, however often it is tried."""
    last = status.events[-1] if status.events else None
    if not (last and (last.kind, last.image) == ("CIFailed", build.image)):
        status.record(_event(build, "CIFailed", f"Build failed: {problem.message}"))


def abandon(status: CIStatus) -> None:
    status.attempt, status.building_revision = None, ""


def is_current(status: CIStatus, image: BuiltImage) -> bool:
    """Whether the image is the result already, with no word of another build since."""
    last = status.events[-1].kind if status.events else "CISucceeded"
    return image is status.images[0] and last == "CISucceeded"


def reused(status: CIStatus, build: WantedBuild, image: BuiltImage) -> None:
    _make_latest(status, image, build)
    status.inputs, status.plugin_results = inputs_of(build), image.plugin_results
    event = _event(build, "CISucceeded", f"Built {image.image} earlier; using that image again")
    event.digest = image.digest
    status.record(event)


def update_commands(status: CIStatus, build: WantedBuild) -> None:
    """The commands are no input of the image, and may be read only after it was built."""
    known = status.artifact.commands if status.artifact else {}
    if known != build.commands:
        status.artifact = _artifact(status.images[0], build)


def show_artifact(status: CIStatus, artifact: Artifact) -> None:
    status.artifact = artifact
    status.latest_revision, status.latest_image = artifact.revision, artifact.image
    status.latest_digest = artifact.digest
    status.latest_commit = Commit(subject=artifact.subject, author=artifact.author)


def duration(attempt: Attempt, now: float) -> float:
    return max(0.0, now - seconds(attempt.started_at))


def timestamp(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _move(status: CIStatus, attempt: Attempt, stage: BuildStage) -> Attempt:
    state = "Failed" if stage == "Failed" else "Running"
    status.attempt = attempt.model_copy(update={"stage": stage, "state": state})
    return status.attempt


def _built(status: CIStatus, attempt: Attempt, pushed: Pushed) -> BuiltImage:
    results = [
        result.model_copy(update={"message": result.message[:_KEPT_MESSAGE]})
        for result in status.plugin_results
    ]
    identity = attempt.model_dump(include=set(BuildIdentity.model_fields))
    found = pushed.model_dump(include=set(Pushed.model_fields))
    return BuiltImage(**identity, **found, plugin_results=results)


def _make_latest(status: CIStatus, image: BuiltImage, of: Attempt | WantedBuild) -> None:
    # An image that lost its tag to this one is forgotten, as registries delete those.
    others = [other for other in status.images if other.image != image.image]
    status.images = [image, *others][:IMAGES_KEPT]
    show_artifact(status, _artifact(image, of))


def _artifact(image: BuiltImage, of: Attempt | WantedBuild) -> Artifact:
    """The commit's words and commands are no input of the image, so they come from the spec."""
    built = image.model_dump(include=set(Artifact.model_fields)) | image.facts.model_dump()
    return Artifact(**built, **of.commit.model_dump(), commands=of.commands)


def _event(of: Attempt | WantedBuild, kind: EventKind, message: str) -> Event:
    return Event(
        kind=kind,
        message=message,
        revision=of.revision,
        image=of.image,
        subject=of.commit.subject,
        author=of.commit.author,
        cause=WORDS[of.cause] if isinstance(of, Attempt) else "",
    )
