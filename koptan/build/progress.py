"""Judges a build Pod by its own containers, and never by a sidecar."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime

from koptan.api.ci import PluginResult, Pushed
from koptan.build import steps
from koptan.build.diagnosis import ONCE, UNTIL_IT_PASSES, Diagnosis, Remedy, diagnose
from koptan.build.request import ARCHITECTURE_LABEL
from koptan.build.result import ONLY_CHECKED, read_result
from koptan.kube.pods import Container, Exit, Pod
from koptan.reasons import Reason
from koptan.units import format_duration

# A Pod that can't go on holds a place in the queue, so it is not waited for until its deadline.
STUCK_SECONDS = 300
# Enough for a cloud to make a disk and attach it.
VOLUME_SECONDS = 120
# A superseded Pod may hold its claim and quota this long; then its node is taken for dead.
_LEAVING_SECONDS = 30
# Why a step was killed shows only once its whole Pod has stopped.
_KILLED, _CAUSE_SECONDS = (137, 143), 30
# The kubelet shares this many bytes among a Pod's termination messages, and cuts their ends.
_MESSAGE_BYTES = 12 * 1024
_IGNORED = re.compile(r"ignored exit code (\d+)\n?(.*)", re.DOTALL)
_ESCAPES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]|[\x00-\x08\x0b-\x1f]")
_BLOCKED = {
    **dict.fromkeys(
        ("CreateContainerConfigError", "CreateContainerError", "RunContainerError"), "can't start"
    ),
    "CrashLoopBackOff": "keeps failing",
}
_IMAGE_SETTINGS = {
    steps.CLONE: "--clone-image",
    **dict.fromkeys((steps.BUILD, steps.PULL, steps.BUILD_ONLY), "--build-image"),
    steps.PUSH: "--skopeo-image",
}
# For the steps after the build, by the first word of their names.
_TOOL_SETTINGS = {
    **dict.fromkeys(("fetch", "tag"), "--skopeo-image"),
    **dict.fromkeys(("attach", "sign"), "--cosign-image"),
    "sbom": "--syft-image",
}


@dataclass(frozen=True)
class Running:
    step: str
    obstacle: str  # why it can't go on, if it can't
    seconds_left: float


@dataclass(frozen=True)
class OnlyChecked:
    """The Pod has run the checks, and left the image to the fast path."""


@dataclass(frozen=True)
class NoVolume:
    """The Pod has waited too long for its cache volume."""


def seconds(timestamp: str) -> float:
    return datetime.fromisoformat(timestamp).timestamp()


def is_over(pod: Pod) -> bool:
    """Ended, or about to: a kubelet reports a step's end seconds before the Pod's."""
    has_outcome = bool(pod.container(_last_step(pod)).exit or _failed_step(pod))
    lingers = any(container.is_running for container in pod.main_containers)
    return pod.has_ended or (has_outcome and not lingers)


def is_on_dead_node(pod: Pod, now: float) -> bool:
    return bool(pod.deleted) and now > seconds(pod.deleted) + _LEAVING_SECONDS


def holds_quota(pod: Pod, now: float) -> bool:
    """A deleted Pod counts until it is gone, unless its node seems dead."""
    return not is_on_dead_node(pod, now) if pod.deleted else not pod.has_ended


def has_begun(pod: Pod) -> bool:
    return any(container.has_started for container in pod.containers.values())


def has_result(pod: Pod) -> bool:
    """For a Pod with one main container, of any name. Its sidecars may still be stopping."""
    has_main_ended = any(container.exit for container in pod.main_containers)
    return pod.has_ended or has_main_ended or bool(_failed_step(pod))


def build_progress(
    pod: Pod, timeout: int, now: float
) -> Running | OnlyChecked | NoVolume | Pushed | Diagnosis:
    """Of the Pod that clones, checks and builds."""
    # Before the deadline is judged, as the operator may look late, when both times have passed.
    if _waits_for_volume(pod):
        left = seconds(pod.created) + min(VOLUME_SECONDS, timeout / 2) - now
        return Running("", "", left) if left > 0 else NoVolume()
    last = _last_step(pod)
    state = progress(pod, timeout, now, last)
    if not isinstance(state, Pushed):
        return state
    # The step that pushes speaks first, so only it can name the digest.
    speakers = (last, steps.BUILD_ONLY) if last == steps.PUSH else (last,)
    report = "\n".join(end.log if (end := pod.container(name).exit) else "" for name in speakers)
    if state.digest:
        return read_result(report)
    # Whoever can push may move a tag, so an image without its digest is no result.
    return OnlyChecked() if report.strip() == ONLY_CHECKED else lost("ended, and named no digest")


def progress(pod: Pod, timeout: int, now: float, last: str) -> Running | Pushed | Diagnosis:
    """`last` is the step whose good end is the Pod's."""
    end = pod.container(last).exit
    if (end and end.code == 0) or pod.phase == "Succeeded":
        return read_result(end.log if end else "")
    if failure := _disruption(pod, timeout):
        return failure
    if failure := _failed_step(pod):
        end = pod.container(failure.step).exit
        if end and end.code in _KILLED and end.reason == "Error" and not pod.has_ended:
            left = seconds(end.time) + _CAUSE_SECONDS - now
            return Running(failure.step, "", left) if left > 0 else failure
        return failure
    if pod.has_ended:
        return lost(f"failed before any step did: {pod.message or 'no cause was given'}")
    containers, obstacle = pod.containers.values(), _obstacle(pod)
    step = next((container.name for container in containers if container.is_running), "")
    deadline = seconds(pod.created) + timeout
    if obstacle and containers:
        since = max([pod.created, *(one.exit.time for one in containers if one.exit)])
        deadline = min(deadline, seconds(since) + STUCK_SECONDS)
    if now < deadline:
        return Running(step, obstacle, deadline - now)
    if obstacle or not has_begun(pod):
        return Diagnosis(obstacle or "the build Pod did not start", Remedy(UNTIL_IT_PASSES))
    return _too_slow(timeout, step)


def lost(how: str) -> Diagnosis:
    return Diagnosis(f"the build Pod {how}", Remedy(UNTIL_IT_PASSES, reason=Reason.BUILD_POD_LOST))


def plugin_results(pod: Pod, plugins: Iterable[str]) -> list[PluginResult]:
    return [_plugin_result(name, pod.container(steps.plugin_step_name(name))) for name in plugins]


def is_cut_short(pod: Pod, step: str) -> bool:
    """Whether the kubelet dropped the end of the step's log from the Pod's status."""
    end = pod.container(step).exit
    return end is not None and len(end.log.encode()) >= _MESSAGE_BYTES // len(pod.containers)


def with_log(pod: Pod, failure: Diagnosis, log: str) -> Diagnosis:
    """The failure, judged again from the true end of its step's log."""
    end = pod.container(failure.step).exit
    if end and failure.log:
        return _diagnosis(failure.step, end._replace(log=log))
    return replace(failure, log=_plain(log))


def _last_step(pod: Pod) -> str:
    is_apart = any(container.name == steps.PUSH for container in pod.main_containers)
    return steps.PUSH if is_apart else steps.BUILD


def _waits_for_volume(pod: Pod) -> bool:
    """A kubelet mounts the volumes before it makes the Pod's sandbox, and then pulls images."""
    if not pod.mounts_claim or has_begun(pod) or pod.has_ended or pod.deleted:
        return False
    if pod.unscheduled:
        return "volume" in pod.unscheduled.message.lower()
    return pod.condition("PodReadyToStartContainers").status != "True" and not _obstacle(pod)


def _disruption(pod: Pod, timeout: int) -> Diagnosis | None:
    """Checked first, as a step that was killed from outside also ends with an error."""
    if pod.reason == "DeadlineExceeded":
        ends = _failed_step(pod)
        return _too_slow(timeout, ends.step if ends else "")
    if pod.reason and pod.has_ended:
        how = "was evicted" if pod.reason == "Evicted" else f"was ended ({pod.reason})"
        return lost(f"{how}: {pod.message.strip('. ')}")
    target = pod.condition("DisruptionTarget")
    if (pod.deleted or pod.has_ended) and target.status == "True":
        return lost(f"was evicted: {target.message or target.reason}")
    return lost("was deleted") if pod.deleted else None


def _failed_step(pod: Pod) -> Diagnosis | None:
    failed = {one.name: one.exit for one in pod.containers.values() if one.exit and one.exit.code}
    # A sidecar that a webhook put first is stopped with an error after one of ours has failed.
    own = [name for name in failed if name in _IMAGE_SETTINGS or name.startswith("plugin-")]
    if not failed or (not own and pod.container(_last_step(pod)).has_started):
        return None
    step = next(iter(own or failed))
    return _diagnosis(step, failed[step])


def _diagnosis(step: str, end: Exit) -> Diagnosis:
    if end.is_lost:
        return replace(lost("lost its container, as after a restart of its node"), step=step)
    return diagnose(step, end.code, end.reason, _plain(end.log))


def _too_slow(timeout: int, step: str) -> Diagnosis:
    summary = f"the build passed its deadline of {format_duration(timeout)}"
    where = f' in step "{step}"' if step else ""
    remedy = Remedy(ONCE, "raise build.timeout", field="build.timeout")
    return Diagnosis(summary + where, remedy, step)


def _obstacle(pod: Pod) -> str:
    if pod.unscheduled:
        message = pod.unscheduled.message.strip()
        if "unbound" in message:
            return "the build waits for its cache's claim to be bound"
        cure = "lower build.resources, or ask an admin about nodes and --build-node-selector"
        tied_to = pod.node_selector.get(ARCHITECTURE_LABEL)
        if tied_to and "selector" in message:
            cure += f"; to leave {tied_to}, set {ARCHITECTURE_LABEL} in pod.nodeSelector"
        return f"the build Pod is unschedulable: {message} ({cure})"
    return next(filter(None, map(_why_blocked, pod.containers.values())), "")


def _why_blocked(step: Container) -> str:
    fault = "can't pull its image" if step.cannot_pull else _BLOCKED.get(step.waiting_reason)
    if not fault:
        return ""
    setting = _IMAGE_SETTINGS.get(step.name, "the step's image and variables")
    setting = _TOOL_SETTINGS.get(step.name.partition("-")[0], setting)
    detail = f"{step.waiting_reason}: {step.waiting_message}"
    return f'step "{step.name}" {fault} ({detail}); check {setting}'


def _plugin_result(name: str, step: Container) -> PluginResult:
    if step.is_running:
        return PluginResult(name=name, phase="Running")
    if step.exit is None:
        return PluginResult(name=name, phase="Pending", message=_why_blocked(step))
    log = _plain(step.exit.log)
    if step.exit.code:
        headline = f"exit code {step.exit.code}"
    elif ignored := _IGNORED.match(log):
        headline, log = f"exit code {ignored[1]}, ignored", ignored[2]
    else:
        return PluginResult(name=name, phase="Succeeded")
    return PluginResult(name=name, phase="Failed", message=f"{headline}:\n{log}".rstrip(":\n"))


def _plain(log: str) -> str:
    return _ESCAPES.sub("", log).strip()
