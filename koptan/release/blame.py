"""Sets aside the trouble that comes from nodes, which going back would not cure.

It is still reported. It only never makes a release give way.
"""

from dataclasses import replace
from datetime import datetime, timedelta

from koptan.api.base import seconds_since, timestamp
from koptan.api.cd import CDSpec, HeldRelease
from koptan.kube.kinds import Obj
from koptan.kube.pods import Pod, placement_of
from koptan.release import health, history, workloads
from koptan.release.app import marker_of, process_of
from koptan.release.observed import AppPod, ObservedCD

# For an app to find its Database again, and for a Pod that started late to get ready.
RECOVERY_SECONDS = 60


def own_troubles(
    held: HeldRelease, before: HeldRelease, spec: CDSpec, observed: ObservedCD, now: datetime
) -> ObservedCD:
    """What is observed, less what `before` would suffer in the place of `held`."""
    outage_end = max((_outage_end(pod, held, now) for pod in observed.servers), default="")
    pods = [
        pod
        for pod in observed.pods
        if not (
            pod.is_stranded
            or (outage_end and _follows_from_outage(pod, outage_end, now))
            or (pod.unschedulable and _needs_the_same(pod.process, held, before, spec, observed))
        )
    ]
    own = replace(observed, pods=pods)
    judged = dict(observed.workloads)
    for process, one in observed.workloads.items():
        if (one.timed_out or one.down_since) and not _has_late_pod(own, held, process, now):
            judged[process] = replace(one, timed_out=None, down_since="")
    return replace(own, workloads=judged)


def is_only_held_up(spec: CDSpec, observed: ObservedCD, now: datetime) -> bool:
    """Whether a rollout that is shown as failed has no failure of its own."""
    candidate, serving = observed.status.candidate, observed.status.serving
    if not (serving and candidate and candidate.stage == "RollingOut"):
        return False
    if not history.has_candidate_failed(observed.status):
        return False
    written = {
        name for name, one in observed.workloads.items() if one.marker == marker_of(candidate)
    }
    own = own_troubles(candidate, serving, spec, observed, now)
    states = health.states_of(candidate, spec, own, now)
    # A Deployment that was not written may have been refused.
    return states.keys() <= written and not any(state.has_failed for state in states.values())


def _outage_end(server: Pod | None, held: HeldRelease, now: datetime) -> str:
    """When a Database's server that was away during this release came back. Else empty."""
    if server is None or server.deleted or server.is_stranded:
        return timestamp(now)
    ends = [one.exit or one.earlier_exit for one in server.main_containers]
    if any(end and not end.is_lost and end.time >= held.since for end in ends):
        return ""  # it crashed, and the release may be the cause
    ready = server.condition("Ready")
    if ready.status != "True":
        return timestamp(now)
    return ready.time if ready.time > held.since or server.created >= held.since else ""


def _follows_from_outage(pod: AppPod, outage_end: str, now: datetime) -> bool:
    recovered = datetime.fromisoformat(outage_end) + timedelta(seconds=RECOVERY_SECONDS)
    has_ended_in_it = pod.exit is not None and pod.exit.time <= timestamp(recovered)
    runs_unready = pod.running_since is not None and not pod.is_ready
    return now <= recovered or (has_ended_in_it and not runs_unready)


def _needs_the_same(
    process: str, held: HeldRelease, before: HeldRelease, spec: CDSpec, observed: ObservedCD
) -> bool:
    """Then the earlier release's Pod would find no node either."""
    needs = [
        _needs_of(deployment["spec"]["template"])
        for app in filter(None, map(observed.app, (held, before)))
        for deployment in workloads.deployments(app, spec, None)
        if process_of(deployment) == process
    ]
    return len(needs) == 2 and needs[0] == needs[1]


def _needs_of(template: Obj) -> list[object]:
    pod = template["spec"]
    sizes = [one.get("resources") for one in pod["containers"] + pod.get("initContainers", [])]
    return [placement_of(template), pod.get("tolerations"), sizes]


def _has_late_pod(own: ObservedCD, held: HeldRelease, process: str, now: datetime) -> bool:
    """A rollout also passes its deadline while it waits for a Pod on a lost node to end."""
    waiting = [pod for pod in own.pods_of(held, process) if not pod.is_ready]
    return any(seconds_since(pod.created, now) >= RECOVERY_SECONDS for pod in waiting)
