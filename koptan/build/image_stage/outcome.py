"""Judges the stage by its Pods. The image counts as built only once the last one has succeeded."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from koptan.api.ci import PluginResult, Pushed
from koptan.build import progress, steps
from koptan.build.diagnosis import ONCE, OUT_OF_MEMORY, Diagnosis, Remedy, registry_remedy
from koptan.build.image_stage.publish import KEY, PASSWORD, TAG
from koptan.build.image_stage.stage import ImageStage
from koptan.build.progress import Running
from koptan.database_engines import ENGINES
from koptan.kube.kinds import Key
from koptan.kube.pods import Pod
from koptan.reasons import Reason

# The admin's namespace may be one whose Pods this operator does not watch.
POLL_SECONDS = 5
_WRONG_KEY = {
    "decryption failed": f"{PASSWORD} does not open {KEY}; a final newline counts as part of it",
    "reading key": f"{KEY} is not a key of cosign's; make one with: cosign generate-key-pair",
}
# cosign writes one such tag again for each further signature or attestation of an image.
_FIXED_TAGS = "the registry lets no tag move: exempt the tags sha256-* from that rule"


class StagePart(NamedTuple):
    pod: Key
    check: str = ""  # empty for the Pod that publishes


@dataclass(frozen=True)
class StageOutcome:
    state: Running | Pushed | Diagnosis
    results: list[PluginResult]  # of the checks that have a Pod
    part: StagePart  # the one that the state is about; it may have no Pod yet


def parts_of(stage: ImageStage, build_pod: Key) -> list[StagePart]:
    namespace, name = build_pod
    checks = [
        StagePart(Key(namespace, f"{name}-check-{number}"), check)
        for number, check in enumerate(stage.checks, 1)
    ]
    return [
        *checks,
        StagePart(Key(stage.key.namespace if stage.key else namespace, f"{name}-publish")),
    ]


def outcome(
    stage: ImageStage,
    pods: Mapping[StagePart, Pod | None],
    pushed: Pushed,
    timeout: int,
    now: float,
) -> StageOutcome:
    """`pods` has the parts in order, at least up to the first that has no Pod."""
    results: list[PluginResult] = []
    for part, pod in pods.items():
        if pod is None:
            return StageOutcome(Running("", "", POLL_SECONDS), results, part)
        last = steps.plugin_step_name(part.check) if part.check else TAG
        state = progress.progress(pod, timeout, now, last=last)
        if part.check:
            (result,) = progress.plugin_results(pod, [part.check])
            may_fail = stage.checks[part.check].failure_policy == "Ignore"
            if may_fail and _has_failed_by_itself(pod, state, result):
                headline, colon, log = result.message.partition(":")
                result.message, state = f"{headline}, ignored{colon}{log}", pushed
            results.append(result)
        if isinstance(state, Running):
            left = state.seconds_left if part.check else min(state.seconds_left, POLL_SECONDS)
            return StageOutcome(replace(state, seconds_left=left), results, part)
        if isinstance(state, Diagnosis):
            return StageOutcome(state, results, part)
    return StageOutcome(pushed, results, part)


def _has_failed_by_itself(pod: Pod, state: object, result: PluginResult) -> bool:
    """Not by an eviction or the deadline, after which nobody knows what it would have said."""
    is_failure = isinstance(state, Diagnosis) and state.remedy.reason == Reason.BUILD_FAILED
    return is_failure and result.phase == "Failed" and not pod.reason


def explained(failure: Diagnosis) -> Diagnosis:
    """A step of Koptan's own has other cures than a check has."""
    step = failure.step
    if step.startswith("plugin-") or step in ENGINES:
        return failure
    failure = replace(failure, is_check=False)
    if "resources.limits.memory" in failure.remedy.cure:
        return replace(failure, remedy=OUT_OF_MEMORY)
    if step != TAG and "immutable" in failure.log.lower():
        return replace(failure, remedy=Remedy(ONCE, _FIXED_TAGS))
    cures = [cure for words, cure in _WRONG_KEY.items() if words in failure.log]
    remedy = Remedy(ONCE, cures[0]) if cures else registry_remedy(failure.log)
    return replace(failure, remedy=remedy or failure.remedy)
