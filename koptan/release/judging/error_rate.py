"""What follows from a release's error rate: a comparison with the release before, or an alert.

For a comparison, witnesses join the app: Pods of the release before, which get real requests.
"""

import re
from datetime import datetime

from koptan.api.base import seconds_since, timestamp
from koptan.api.cd import CDSpec, CDStatus
from koptan.api.conditions import State
from koptan.api.release import Release
from koptan.api.run import WEB
from koptan.api.traffic import Share, Traffic, Trial
from koptan.kube import kinds, names
from koptan.kube.kinds import Obj, key_of
from koptan.reasons import Reason
from koptan.release import health, workloads
from koptan.release.app import WITNESS_LABEL, marker_of
from koptan.release.judging import rule
from koptan.release.judging.rule import Tally
from koptan.release.observed import AppPod, ObservedCD

# A witness that has no node by then was refused, or finds no room.
_PLACING_SECONDS = 15
# So that a witness ends even if the operator does.
_LIFE_SECONDS = rule.TRIAL_SECONDS + 60
_ADDRESS = re.compile(r"://|^[^=]*(HOST|ADDR|ENDPOINT|SERVER|DATABASE|DB_|BUCKET)", re.IGNORECASE)


def note_finding(status: CDStatus, spec: CDSpec, observed: ObservedCD, now: datetime) -> None:
    """Changes `status`, which is the plan's own copy."""
    serving, finding = status.serving, observed.finding
    if not (serving and serving.environment.proxy and spec.rollout_options.max_error_rate < 1):
        status.traffic = None
        return
    traffic = traffic_of(status) or Traffic(release=serving.release)
    kind = finding.kind if finding and finding.release == serving.release else ""
    if (
        finding
        and kind == "Suspected"
        and not (traffic.trial or is_resting(traffic.cleared_at, now))
    ):
        is_early = rule.is_early(seconds_since(serving.since, now), finding.seen)
        traffic.trial = Trial(since=timestamp(now), seen=_share(finding.seen), early=is_early)
    elif traffic.trial and (kind == "Cleared" or _is_in_vain(traffic.trial, status, observed, now)):
        traffic.trial, traffic.trials, traffic.cleared_at = None, traffic.trials + 1, timestamp(now)
    if finding and kind in ("Lasting", "Over"):
        traffic.lasting = _share(finding.seen) if kind == "Lasting" else None
    if finding and kind in ("Unread", "Read"):
        traffic.obstacle = finding.obstacle
    if not status.previous:
        traffic.trial = None
    status.traffic = None if traffic == Traffic(release=serving.release) else traffic


def is_resting(cleared_at: str | None, now: datetime | None = None) -> bool:
    return cleared_at is not None and seconds_since(cleared_at, now) < rule.REST_SECONDS


def traffic_of(status: CDStatus) -> Traffic | None:
    """Of the release that serves."""
    serving, traffic = status.serving, status.traffic
    return traffic if serving and traffic and traffic.release == serving.release else None


def trial_of(status: CDStatus) -> Trial | None:
    traffic = traffic_of(status)
    return traffic.trial if traffic and status.previous else None


def has_no_witness(trial: Trial, status: CDStatus, observed: ObservedCD, now: datetime) -> bool:
    """Then only the figures that the release before left behind can be compared."""
    if not _may_run_both(status, observed):
        return True
    is_placed = any(pod.node for pod in _present_witnesses(status, observed))
    return not is_placed and seconds_since(trial.since, now) >= _PLACING_SECONDS


def conviction(status: CDStatus, observed: ObservedCD) -> State | None:
    """Why the release that serves must give way."""
    finding, serving, previous = observed.finding, status.serving, status.previous
    if not (finding and serving and previous and trial_of(status)):
        return None
    if (finding.kind, finding.release) != ("Worse", serving.release):
        return None
    words = f"{finding.seen} of its requests got 5xx, against {finding.before}"
    return State.failed(f"{words} for v{previous.release}", Reason.ERROR_RATE, process=WEB)


def lasting_state(status: CDStatus) -> State | None:
    traffic = traffic_of(status)
    if not (traffic and traffic.lasting):
        return None
    words = f"v{traffic.release} runs, but {_tally(traffic.lasting)} of its requests got 5xx"
    return State.failed(f"{words} in the last minutes", Reason.ERROR_RATE, process=WEB)


def notes(status: CDStatus) -> list[str]:
    traffic, trial = traffic_of(status), trial_of(status)
    if trial and status.previous:
        seen = f"{_tally(trial.seen)} of its requests got 5xx"
        return [f"{seen}, so it is being compared with v{status.previous.release}"]
    if traffic and traffic.obstacle:
        return [f"its error rate was not watched: {traffic.obstacle}"]
    return []


def witnesses(status: CDStatus, spec: CDSpec, observed: ObservedCD) -> list[Obj]:
    """The witness Pods that are still to be made."""
    app, web = observed.app(status.previous), observed.workloads.get(WEB)
    present = {pod.name for pod in observed.pods}
    missing = [name for name in _witness_names(status, observed) if name not in present]
    if not (app and web and missing):
        return []
    template = workloads.deployments(app, spec, web.selector)[0]["spec"]["template"]
    ending = {"restartPolicy": "Never", "activeDeadlineSeconds": _LIFE_SECONDS}
    labels = template["metadata"]["labels"] | {WITNESS_LABEL: "true"}
    made = []
    for name in missing:
        pod = kinds.POD.new(key_of(observed.cd).namespace, name, spec=template["spec"] | ending)
        pod["metadata"] |= {**template["metadata"], "labels": labels}
        made.append(pod)
    return made


def spare_witnesses(status: CDStatus, observed: ObservedCD) -> list[str]:
    """After a return, a witness serves on until its release has its own Pods again."""
    serving, web = status.serving, observed.workloads.get(WEB)
    returning = marker_of(serving) if serving else ""
    if not web or (
        web.marker == returning and web.is_observed and health.is_complete(web, web.wanted)
    ):
        returning = ""
    wanted = _witness_names(status, observed)
    return [
        pod.name
        for pod in observed.pods
        if pod.is_witness and pod.name not in wanted and (pod.has_ended or pod.marker != returning)
    ]


def _witness_names(status: CDStatus, observed: ObservedCD) -> list[str]:
    traffic, web = traffic_of(status), observed.workloads.get(WEB)
    if not (traffic and web and trial_of(status) and _may_run_both(status, observed)):
        return []
    stem = f"{key_of(observed.cd).name}-witness-{traffic.release}-{traffic.trials}"
    return [names.bounded(f"{stem}-{number}") for number in range(rule.witnesses(web.wanted))]


def _present_witnesses(status: CDStatus, observed: ObservedCD) -> list[AppPod]:
    wanted = _witness_names(status, observed)
    return [pod for pod in observed.pods if pod.name in wanted]


def _is_in_vain(trial: Trial, status: CDStatus, observed: ObservedCD, now: datetime) -> bool:
    """A release before that can't even start is no better."""
    pods = _present_witnesses(status, observed)
    if pods and all(pod.has_ended for pod in pods):
        return True
    is_late = seconds_since(trial.since, now) > rule.TRIAL_SECONDS
    return is_late or (not trial.early and has_no_witness(trial, status, observed, now))


def _may_run_both(status: CDStatus, observed: ObservedCD) -> bool:
    """Witnesses take real writes, which must not go where the new release no longer looks."""
    new, old = observed.app(status.serving), observed.app(status.previous)
    if not (new and old and observed.is_way_back(status.previous)):
        return False
    shares_a_disk = any(held.environment.single_node for held in status.held)
    return not shares_a_disk and _connections(new.release) == _connections(old.release)


def _connections(release: Release) -> list[object]:
    """All that may say where an app's data is."""
    settings = release.settings
    addresses = [one for one in settings.env if _ADDRESS.search(f"{one.name}={one.value}")]
    return [settings.databases, settings.volumes, release.values, addresses]


def _share(tally: Tally) -> Share:
    return Share(requests=tally.requests, errors=tally.errors)


def _tally(share: Share) -> Tally:
    return Tally(share.requests, share.errors)
