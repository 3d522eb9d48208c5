"""The counts of Pods that a release replaced, in a ConfigMap: a proxy's own die with its Pod."""

from typing import Self

from pydantic import BaseModel, ValidationError

from koptan.kube import kinds, names
from koptan.kube.client import Client
from koptan.kube.kinds import Key, Obj
from koptan.proxy.counters import KEPT_MINUTES
from koptan.proxy.reports import Counts, Minute, total
from koptan.release.judging.rule import Tally

_KEY = "minutes.json"
_MOST_PODS = 200
# Releases overlap for a minute or two. With this many rows, the ConfigMap stays under 512 KiB.
_MOST_ROWS = KEPT_MINUTES + 500
_BASELINE_REQUESTS, _BASELINE_MINUTES = 500, 60


class MinuteCounts(BaseModel):
    minute: Minute
    release: int
    counts: Counts


class KeptCounts(BaseModel):
    rows: list[MinuteCounts] = []  # oldest first
    pods: list[str] = []  # whose counts are in the rows

    @classmethod
    async def read(cls, client: Client, cd: Key) -> Self:
        found = await client.get(kinds.CONFIGMAP, cd.namespace, _name(cd))
        try:
            return cls.model_validate_json((found or {}).get("data", {}).get(_KEY, "{}"))
        except ValidationError:
            return cls()

    def adding(
        self, pod: str, release: int, minutes: dict[int, Counts], now: float
    ) -> "KeptCounts":
        if pod in self.pods:
            return self
        counts = {(row.minute, row.release): row.counts for row in self.rows}
        for minute, more in minutes.items():
            counts[minute, release] = total([counts.get((minute, release), Counts()), more])
        rows = [
            MinuteCounts.model_construct(
                minute=minute, release=number, counts=counts[minute, number]
            )
            for minute, number in sorted(counts)
            if now - 60 * (KEPT_MINUTES + 1) < minute < now + 60
        ]
        return KeptCounts(rows=rows[-_MOST_ROWS:], pods=[*self.pods, pod][-_MOST_PODS:])

    def baseline(self, release: int) -> Tally:
        """Of its last minutes: as few as hold enough requests."""
        tally = Tally()
        for row in [row for row in reversed(self.rows) if row.release == release][
            :_BASELINE_MINUTES
        ]:
            if tally.requests < _BASELINE_REQUESTS:
                tally = tally.plus(Tally(row.counts.requests, row.counts.errors))
        return tally

    def config_map(self, cd: Key) -> Obj:
        obj = kinds.CONFIGMAP.new(cd.namespace, _name(cd), data={_KEY: self.model_dump_json()})
        obj["metadata"]["labels"] = {names.CD_LABEL: cd.name, names.MANAGED_BY_LABEL: names.MANAGER}
        return obj


def _name(cd: Key) -> str:
    return f"{cd.name}-traffic"
