"""An app's traffic over a span of time, from its proxies or from the admin's Prometheus."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from math import ceil
from typing import NamedTuple

from koptan.api.base import timestamp
from koptan.api.run import WEB
from koptan.client.running import pods
from koptan.client.state.chain import Chain
from koptan.client.text import count
from koptan.client.traffic import prometheus
from koptan.errors import Problem
from koptan.kube import names
from koptan.kube.client import ApiError, Client
from koptan.kube.kinds import Key, Obj, key_of
from koptan.kube.pod_proxy import NoReply
from koptan.kube.pods import Pod
from koptan.network import Network
from koptan.proxy import ports, reports
from koptan.proxy.counters import KEPT_MINUTES
from koptan.proxy.reports import Counts, total
from koptan.reasons import Reason
from koptan.release.app import release_of
from koptan.release.judging.kept import KeptCounts, MinuteCounts
from koptan.units import format_duration

OWN_SECONDS = 60 * KEPT_MINUTES
LONGEST_SECONDS = 400 * 86400
_POINTS = 60
_READS_AT_ONCE = 10


class ReleaseMark(NamedTuple):
    time: float
    release: int
    has_failed: bool


@dataclass(frozen=True)
class TrafficHistory:
    start: int
    step: int  # seconds
    now: float
    points: list[Counts]  # oldest first; the last is still being counted
    releases: dict[int, Counts]
    marks: list[ReleaseMark]
    source: str
    notes: list[str]

    @property
    def whole(self) -> Counts:
        return total(self.points)

    @property
    def end(self) -> int:
        return self.start + self.step * len(self.points)

    @property
    def rates(self) -> list[float]:
        """Requests a second, for each point."""
        starts = range(self.start, self.end, self.step)
        return [
            point.requests / max(1, min(self.step, self.now - start))
            for point, start in zip(self.points, starts, strict=True)
        ]

    def summary(self) -> Obj:
        releases = sorted(self.releases.items(), reverse=True)
        return {
            "from": _time(self.start),
            "to": _time(self.now),
            "source": self.source,
            **figures(self.whole),
            "releases": [{"release": number} | figures(counts) for number, counts in releases],
            "notes": self.notes,
        }

    def document(self) -> Obj:
        points = zip(range(self.start, self.end, self.step), self.points, strict=True)
        return self.summary() | {
            "stepSeconds": self.step,
            "points": [{"time": _time(start)} | figures(counts) for start, counts in points],
            "marks": [
                {"time": _time(mark.time), "release": mark.release, "failed": mark.has_failed}
                for mark in self.marks
            ],
        }


def figures(counts: Counts) -> Obj:
    latencies = {f"p{rank}": counts.latency_ms(rank / 100) for rank in (50, 95, 99)}
    return {
        "requests": counts.requests,
        "errors": counts.errors,
        "errorRate": round(counts.errors / counts.requests, 5) if counts.requests else None,
        "latencyMs": latencies if any(counts.latencies) else None,
    }


async def read_history(
    client: Client, network: Network, chain: Chain, seconds: float
) -> TrafficHistory:
    if not 60 <= seconds <= LONGEST_SECONDS:
        raise Problem(Reason.INVALID_INPUT, "the span must be from 1m to 400d, such as 6h")
    _check_counted(chain)
    url, notes = chain.rollout.prometheus_url, []
    if seconds > OWN_SECONDS:
        try:
            if url:
                return await _from_prometheus(client, network, chain, url, seconds)
            cause = "an admin can name a Prometheus, with prometheusUrl"
        except Problem as problem:
            cause = problem.message
        notes, seconds = [f"Only the last 24 hours are shown: {cause}."], OWN_SECONDS
    try:
        rows, lacks = await _own_rows(client, chain, ceil(seconds / 60))
    except (NoReply, ApiError) as error:
        is_forbidden = isinstance(error, NoReply) or error.status == 403
        if not (is_forbidden and url and not notes):
            raise
        return await _from_prometheus(client, network, chain, url, seconds)
    return history_of(rows, chain, seconds, time.time(), "proxies", notes + lacks)


def history_of(
    rows: Iterable[MinuteCounts],
    chain: Chain,
    seconds: float,
    now: float,
    source: str,
    notes: list[str],
) -> TrafficHistory:
    start, step, length = _grid(seconds, now)
    by_point, by_release = defaultdict(list), defaultdict(list)
    for row in rows:
        if 0 <= (place := (row.minute - start) // step) < length:
            by_point[place].append(row.counts)
            by_release[row.release].append(row.counts)
    marks = [
        ReleaseMark(
            began, record.release, record.result == "Failed" or _gave_way(record.release, chain)
        )
        for record in reversed(chain.status.releases)
        if record.started_at
        and (began := datetime.fromisoformat(record.started_at).timestamp()) >= start
    ]
    points = [total(by_point[place]) for place in range(length)]
    releases = {number: total(counts) for number, counts in by_release.items()}
    return TrafficHistory(start, step, now, points, releases, marks, source, notes)


def _gave_way(release: int, chain: Chain) -> bool:
    candidate = chain.rollout.candidate
    return candidate is not None and (candidate.release, candidate.stage) == (release, "Failed")


def _grid(seconds: float, now: float) -> tuple[int, int, int]:
    """The first point's time, the seconds of each, and their number."""
    step = 60 * ceil(seconds / 60 / _POINTS)
    length = ceil(seconds / step)
    return (int(now) // step + 1 - length) * step, step, length


def _check_counted(chain: Chain) -> None:
    name = chain.key.name
    if not chain.status.serving:
        raise Problem(
            Reason.NOT_COUNTED, f"no release of {name} serves yet; see `koptan status {name}`"
        )
    if not chain.cd or any(held.environment.proxy for held in chain.rollout.held):
        return
    if not chain.spec.expose:
        cure = "only a published app's are; give it a host"
    else:
        cure = (
            "its release has no proxy. Unless expose.proxy or the admin's appProxy is false,"
            f" the next release gets one: `koptan restart {name}`"
        )
    raise Problem(Reason.NOT_COUNTED, f"the requests of {name} are not counted: {cure}")


async def _from_prometheus(
    client: Client, network: Network, chain: Chain, url: str, seconds: float
) -> TrafficHistory:
    now = time.time()
    rows = await prometheus.rows(client, network, url, chain.key, *_grid(seconds, now))
    hint = (
        f"Prometheus has nothing on it in {format_duration(seconds)}; does it use the PodMonitor?"
    )
    return history_of(rows, chain, seconds, now, "prometheus", [] if rows else [hint])


async def _own_rows(
    client: Client, chain: Chain, minutes: int
) -> tuple[list[MinuteCounts], list[str]]:
    """The counts of the Pods that run, and what the operator saved from earlier Pods."""
    running = await pods.app_pods(client, chain.key, WEB)
    kept = await KeptCounts.read(client, Key(chain.key.namespace, names.cd_name(chain.key.name)))
    rows, failures, turns = list(kept.rows), [], asyncio.Semaphore(_READS_AT_ONCE)

    async def read(pod: Obj, port: int) -> None:
        try:
            async with turns:
                report = await reports.read(client, key_of(pod), port, minutes)
        except NoReply as silence:
            failures.append(silence)
            return
        release = release_of(pod)
        rows.extend(
            MinuteCounts(minute=at, release=release, counts=c) for at, c in report.minutes.items()
        )

    unsaved = [pod for pod in running if key_of(pod).name not in kept.pods]
    await asyncio.gather(*(read(pod, port) for pod in unsaved if (port := _stats_port(pod))))
    if refusal := next((one for one in failures if one.reason == Reason.FORBIDDEN), None):
        raise NoReply(Reason.FORBIDDEN, f"the app's counts can't be read: {refusal.message}")
    if failures:
        return rows, [f"The counts of {count(len(failures), 'Pod')} lack: {failures[0].message}."]
    return rows, []


def _stats_port(pod: Obj) -> int:
    """0 unless its proxy runs."""
    if not Pod.parse(pod).container(ports.CONTAINER).is_running:
        return 0
    declared = (port for one in pod["spec"]["containers"] for port in one.get("ports", []))
    return next(
        (one["containerPort"] for one in declared if one.get("name") == ports.STATS_NAME), 0
    )


def _time(seconds: float) -> str:
    return timestamp(datetime.fromtimestamp(seconds, UTC))
