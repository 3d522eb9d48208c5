"""Brings the status of a CI that an earlier operator stored to today's form, where it is read."""

from koptan.api.ci import Attempt, BuildInputs, BuiltImage, CIStatus
from koptan.api.failure import Failure
from koptan.build.cause import inputs_of
from koptan.build.request import WantedBuild
from koptan.kube import names
from koptan.kube.kinds import Obj
from koptan.reasons import Reason


def awaits_its_service(ci: Obj) -> bool:
    """The Go operator's CI names no source. It is left as it is until its Service rewrites it."""
    return "source" not in ci["spec"] and names.controller_of(ci) is not None


def migrate(status: CIStatus, build: WantedBuild | None) -> None:
    """Changes nothing in a status of today."""
    if status.attempt:
        _add_stage(status, status.attempt)
    if build and _was_built_by_go(status, build):
        status.images = [_image_of_go(status, build)]
    if build and status.inputs is None:
        status.inputs = _guessed_inputs(status, build)


def base_images_mark(status: CIStatus) -> str:
    """0.1.0 recorded no base images. This value of spec.baseImages has one build find them."""
    return "unrecorded" if status.images and status.images[0].bases is None else ""


def _add_stage(status: CIStatus, attempt: Attempt) -> None:
    """Up to 0.2.0, an attempt had only a state, and its failure was only a message."""
    if attempt.state == "Failed" and attempt.stage != "Failed":
        steps = [event.step for event in status.events if event.kind == "CIFailed"]
        step = steps[-1] if steps else ""
        reason = Reason.CHECK_FAILED if step.startswith("plugin-") else Reason.BUILD_FAILED
        attempt.stage, attempt.failure = "Failed", Failure(reason=reason, step=step)
    elif attempt.pushed and attempt.stage == "Building":
        attempt.stage = "Publishing"


def _was_built_by_go(status: CIStatus, build: WantedBuild) -> bool:
    """Whether the Go operator, which kept no keys, has built just this."""
    checked = {result.name for result in status.plugin_results}
    return (
        (status.phase, status.attempt, status.images) == ("Succeeded", None, [])
        and (status.latest_revision, status.latest_image) == (build.revision, build.image)
        and not any(build.customisations.values())
        and checked >= {plugin.name for plugin in build.plugins}
    )


def _image_of_go(status: CIStatus, build: WantedBuild) -> BuiltImage:
    return BuiltImage(
        key=build.key,
        revision=build.revision,
        image=build.image,
        digest=status.latest_digest,
        plugin_results=status.plugin_results,
    )


def _guessed_inputs(status: CIStatus, build: WantedBuild) -> BuildInputs | None:
    """A status that 0.1.0 stored names no inputs, but its last build shows most of them."""
    last = status.attempt or next(iter(status.images), None)
    if last is None:
        return None
    ran = [result.name for result in status.plugin_results]
    has_same_checks = ran == [plugin.name for plugin in build.plugins]
    checks = inputs_of(build).checks if has_same_checks else "others"
    return BuildInputs(revision=last.revision, rebuild=last.rebuild, checks=checks)
