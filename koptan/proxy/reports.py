"""Reads what one Pod's proxy has counted. An app could answer in its place, so it is checked."""

from collections.abc import Iterable
from typing import Annotated

from pydantic import BaseModel, Field, ValidationError

from koptan.kube import pod_proxy
from koptan.kube.client import Client
from koptan.kube.kinds import Key
from koptan.kube.pod_proxy import NoReply
from koptan.proxy.counters import KEPT_MINUTES, LATENCY_BOUNDS_MS, STATUS_CLASSES
from koptan.reasons import Reason

CLASSES, BUCKETS = len(STATUS_CLASSES), len(LATENCY_BOUNDS_MS) + 1
_ANSWER_SECONDS = 4
_MINUTE_BYTES = 500
Count = Annotated[int, Field(ge=0, le=10**13)]
Minute = Annotated[int, Field(ge=0, le=10**10)]  # its first second, since 1970


class Counts(BaseModel):
    statuses: list[Count] = Field([0] * CLASSES, min_length=CLASSES, max_length=CLASSES)
    latencies: list[Count] = Field([0] * BUCKETS, min_length=BUCKETS, max_length=BUCKETS)

    @property
    def requests(self) -> int:
        return sum(self.statuses)

    @property
    def errors(self) -> int:
        return self.statuses[STATUS_CLASSES.index(5)]

    def latency_ms(self, quantile: float) -> float | None:
        """Read off the buckets, as Prometheus does. Past the last bound, it is that bound."""
        rank, lower = quantile * sum(self.latencies), 0
        if not rank:
            return None
        for bound, count in zip(LATENCY_BOUNDS_MS, self.latencies, strict=False):
            if rank <= count:
                return round(lower + (bound - lower) * rank / count, 1)
            rank, lower = rank - count, bound
        return lower


class TrafficReport(BaseModel):
    total: Counts
    minutes: dict[Minute, Counts] = Field({}, max_length=KEPT_MINUTES + 1)


def total(counts: Iterable[Counts]) -> Counts:
    found = [Counts(), *counts]
    return Counts.model_construct(
        statuses=[sum(column) for column in zip(*(one.statuses for one in found), strict=True)],
        latencies=[sum(column) for column in zip(*(one.latencies for one in found), strict=True)],
    )


async def read(client: Client, pod: Key, port: int, minutes: int = 0) -> TrafficReport:
    """Raises NoReply."""
    path, most_bytes = f"/traffic?minutes={minutes}", _MINUTE_BYTES * (minutes + 4)
    reply = await pod_proxy.get(client, pod, port, path, None, most_bytes, _ANSWER_SECONDS)
    try:
        return TrafficReport.model_validate_json(reply.body)
    except ValidationError:
        raise NoReply(
            Reason.UNREACHABLE, f"its proxy gave no counts (HTTP {reply.status})"
        ) from None
