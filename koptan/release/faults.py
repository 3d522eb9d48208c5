"""Says in plain words what is wrong with a Pod, or what it waits for."""

import re
from collections.abc import Sequence

from koptan.api.conditions import State
from koptan.api.failure import Failure
from koptan.api.release import Release
from koptan.api.run import WEB
from koptan.reasons import Reason
from koptan.redaction import redact
from koptan.release.observed import AppPod

LOG_TAIL = 800
_UNPULLABLE = ("ErrImagePull", "ImagePullBackOff", "InvalidImageName")
_UNSTARTABLE = ("CreateContainerConfigError", "CreateContainerError", "RunContainerError")
# After the kubelet's SIGTERM: handled, killed at last, or not handled.
_STOPPED_CODES = (0, 137, 143)


def start_fault(pod: AppPod, subject: str, secrets: Sequence[str]) -> State | None:
    """Why the container does not start."""
    if fault := _proxy_fault(pod, secrets):
        return fault
    if pod.waiting_reason in _UNPULLABLE:
        cause = "the node cannot pull the image; it must resolve, trust and log in to the registry"
        state = State.failed(cause, Reason.CANNOT_PULL, field="image.credentialsSecret")
        return with_log(state, f"{pod.waiting_reason}: {pod.waiting_message}", secrets)
    if pod.waiting_reason not in _UNSTARTABLE:
        return None
    state = State.failed(f"{subject} cannot start", Reason.CANNOT_START)
    if "runAsNonRoot" in pod.waiting_message:
        cure = "pod.restricted needs a numeric USER that is not root; or set pod.runAsUser"
        state = State.failed(f"{state.cause}: {cure}", Reason.CANNOT_START, field="pod.restricted")
    return with_log(state, pod.waiting_message, secrets)


def exit_fault(
    pod: AppPod, subject: str, release: Release | None, secrets: Sequence[str]
) -> State | None:
    """Why the container last ended."""
    if not pod.exit:
        return None
    cause = f"{subject} exited with code {pod.exit.code}"
    check = release.settings.health_check if release and pod.process == WEB else None
    if pod.exit.reason == "OOMKilled":
        cause += " (OOMKilled): raise resources.limits.memory"
        state = State.failed(cause, Reason.OUT_OF_MEMORY, field="resources.limits.memory")
    elif release and check and pod.exit.code in _STOPPED_CODES and pod.probe_failure:
        waiting = waits_for(pod, release)
        state = as_failure(waiting, f"{waiting.message}, so {subject} was stopped")
    elif check and pod.exit.code == 143:
        cause = f"GET {check.path} did not succeed, so {subject} was stopped"
        state = State.failed(cause, Reason.HEALTH_CHECK_FAILED)
    elif pod.waiting_reason == "CrashLoopBackOff":
        state = State.failed(f"{cause} (CrashLoopBackOff)", Reason.EXITED)
    else:
        state = State.failed(cause, Reason.EXITED)
    return with_log(state, pod.exit.log, secrets)


def pending(pod: AppPod, release: Release | None) -> State:
    """What a Pod that has no fault waits for. The message is empty if that is not known."""
    if pod.unschedulable:
        return _waiting(f"a Pod is unschedulable: {pod.unschedulable}", Reason.UNSCHEDULABLE)
    if pod.process != WEB or pod.running_since is None or pod.is_ready or not release:
        return State(False, Reason.STARTING)
    return waits_for(pod, release)


def waits_for(pod: AppPod, release: Release) -> State:
    """What the web process's probe has met."""
    check, port = release.settings.health_check, release.settings.port
    answer = re.search(r"statuscode: ([0-9]+)", pod.probe_failure)
    if check and answer:
        field = "healthCheck.path" if answer[1] in ("401", "403", "404") else ""
        words = f"GET {check.path} answered {answer[1]}"
        return _waiting(words, Reason.HEALTH_CHECK_FAILED, field=field)
    if check and re.search("deadline exceeded|Timeout", pod.probe_failure):
        words = f"GET {check.path} got no answer within {check.timeout_seconds} s"
        return _waiting(words, Reason.HEALTH_CHECK_FAILED)
    words = f"waiting for the app to listen on 0.0.0.0:{port} ($PORT)"
    if check and "refused" not in pod.probe_failure:
        words = f"waiting for GET {check.path} on port {port} to succeed"
    exposed = release.artifact.ports
    if not exposed or port in exposed:
        return _waiting(words, Reason.NOT_LISTENING, field="port")
    words += f"; the image exposes {exposed[0]}: if it listens there, set port to {exposed[0]}"
    return _waiting(words, Reason.NOT_LISTENING, field="port", value=str(exposed[0]))


def as_failure(waiting: State, cause: str, reason: str = Reason.DEPLOYMENT_FAILED) -> State:
    """A wait that has come to nothing."""
    return State(False, reason, cause, waiting.failure or Failure(reason=Reason.TIMED_OUT))


def _proxy_fault(pod: AppPod, secrets: Sequence[str]) -> State | None:
    proxy = pod.proxy
    if not proxy or proxy.is_running:
        return None
    cure = "or set expose.proxy to false"
    if proxy.cannot_pull:
        cause = f"the node cannot pull the proxy's image; have an admin set proxyImage, {cure}"
        return with_log(State.failed(cause, Reason.PROXY_FAILED), proxy.waiting_message, secrets)
    ended = proxy.exit or proxy.earlier_exit
    if proxy.waiting_reason not in (*_UNSTARTABLE, "CrashLoopBackOff"):
        return None
    cause = f"the proxy does not run; have an admin check proxyImage and proxyResources, {cure}"
    said = ended.last_words if ended else proxy.waiting_message
    return with_log(State.failed(cause, Reason.PROXY_FAILED), said, secrets)


def _waiting(words: str, kind: Reason, **facts: str) -> State:
    return State(False, Reason.STARTING, words, Failure(reason=kind, **facts))


def with_log(state: State, log: str, secrets: Sequence[str]) -> State:
    tail = redact(log, secrets).strip()[-LOG_TAIL:]
    return state._replace(message=f"{state.message}\n{tail}") if tail else state
