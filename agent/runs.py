"""A run's record, and its events as any number of listeners receive them."""

import asyncio
import json
import secrets
from collections.abc import AsyncIterator
from dataclasses import dataclass, field, fields, replace
from datetime import UTC, datetime
from itertools import accumulate
from typing import Any, Literal, Self

from agent.usage import Usage

Event = dict[str, Any]
Status = Literal["running", "succeeded", "failed"]
# For each run. The whole journal is pushed at the start and at the end of every run.
KEPT_STEP_BYTES = 64 * 1024


def timestamp(moment: datetime | None = None) -> str:
    return (moment or datetime.now(UTC)).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def frame(event: Event) -> bytes:
    # ASCII-only JSON: no character in it can be taken for a line end.
    return f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()


@dataclass
class Record:
    """What is kept of a run."""

    prompt: str
    id: str = field(default_factory=lambda: secrets.token_hex(6))
    status: Status = "running"
    started_at: str = field(default_factory=timestamp)
    finished_at: str | None = None
    commit: str | None = None
    summary: str | None = None
    error: str | None = None
    # Set while the commit waits for review on a branch of its own.
    branch: str | None = None
    review_url: str | None = None
    # The agent stopped in the middle of it.
    interrupted: bool = False
    usage: Usage = field(default_factory=Usage)
    # The run's events, without the last.
    steps: list[Event] = field(default_factory=list)


@dataclass
class Run(Record):
    # The last event, once it has ended.
    _end: Event | None = None
    _news: asyncio.Event = field(default_factory=asyncio.Event)

    @classmethod
    def of(cls, record: Record) -> Self:
        """A run that has ended."""
        run = cls(**_values(record))
        run._announce_end()
        return run

    def record(self) -> Record:
        return replace(Record(**_values(self)), steps=_shortened(self.steps))

    def describe(self) -> dict[str, Any]:
        return {
            "id": self.id,
            "prompt": self.prompt,
            "status": self.status,
            "startedAt": self.started_at,
            "finishedAt": self.finished_at,
            "commit": self.commit,
            "summary": self.summary,
            "error": self.error,
            **self._details(),
        }

    def emit(self, kind: str, **data: Any) -> None:
        event = {"runId": self.id, "type": kind, **data}
        if kind in ("done", "error"):
            self._end = event
        else:
            self.steps.append(event)
        self._news.set()
        self._news = asyncio.Event()

    def ended(self, error: str | None, at: datetime | None) -> Record:
        """The record as it will be after `finish`."""
        status: Status = "succeeded" if error is None else "failed"
        return replace(self.record(), status=status, error=error, finished_at=timestamp(at))

    def finish(self, error: str | None = None, at: datetime | None = None) -> None:
        end = self.ended(error, at)
        self.status, self.error, self.finished_at = end.status, end.error, end.finished_at
        self._announce_end()

    async def events(self, after: int = 0) -> AsyncIterator[Event]:
        """Every event but the first `after`, until the run ends. The last is never skipped."""
        after = min(after, len(self.steps))
        while after < len(self.steps) or self._end is None:
            if after < len(self.steps):
                yield self.steps[after]
                after += 1
            else:
                await self._news.wait()
        yield self._end

    def _announce_end(self) -> None:
        if self.status == "succeeded":
            self.emit("done", commit=self.commit, summary=self.summary, **self._details())
        else:
            self.emit("error", message=self.error, **self._details())

    def _details(self) -> dict[str, Any]:
        details: dict[str, Any] = {}
        if self.branch:
            details |= {"branch": self.branch, "reviewURL": self.review_url}
        if self.interrupted:
            details["interrupted"] = True
        if self.usage:
            details["usage"] = self.usage.describe()
        return details


def _shortened(steps: list[Event]) -> list[Event]:
    """The newest that fit, after a step that says so."""
    sizes = accumulate(len(frame(step)) for step in reversed(steps))
    count = sum(size <= KEPT_STEP_BYTES for size in sizes)
    if count == len(steps):
        return list(steps)
    note = {"runId": steps[0]["runId"], "type": "status", "text": "Earlier steps were not kept"}
    return [note, *steps[len(steps) - count :]]


def _values(record: Record) -> dict[str, Any]:
    return {one.name: getattr(record, one.name) for one in fields(Record)}
