"""Copies new events from the journals of an Alert's Services into its outbox."""

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

from koptan.alerts.messages import shorten
from koptan.alerts.outbox import Outbox
from koptan.api.alert import AlertSpec, AlertStatus, Notice, Progress
from koptan.api.base import timestamp
from koptan.api.journal import Event
from koptan.api.pipeline import without_token
from koptan.kube.kinds import Obj
from koptan.kube.names import fingerprint, labels_of

MESSAGE_LENGTH = 4000
_SERVICES_PER_TURN = 50


class ServiceJournal(NamedTuple):
    """What an Alert needs of a Service."""

    id: str
    name: str
    created: str
    version: int
    repo: str
    events: list[Obj]

    @classmethod
    def of(cls, service: Obj) -> Self:
        metadata = service["metadata"]
        return cls(
            # Short, as one status holds thousands; 48 random bits still tell them apart.
            metadata["uid"][-12:],
            metadata["name"],
            metadata["creationTimestamp"],
            int(metadata["resourceVersion"]),
            without_token(service["spec"]["source"].get("repo", "")),
            service.get("status", {}).get("events", []),
        )

    @property
    def last_seq(self) -> int:
        return int(self.events[-1]["seq"]) if self.events else 0

    def last_before(self, moment: str) -> int:
        if self.created > moment:
            return 0
        later = (event["seq"] for event in self.events if event.get("time", "") >= moment)
        return int(next(later, self.last_seq + 1)) - 1


def selects(spec: AlertSpec, service: Obj) -> bool:
    named = spec.service_ref is not None and spec.service_ref.name == service["metadata"]["name"]
    return named or (spec.selector is not None and spec.selector.matches(labels_of(service)))


def _selection(spec: AlertSpec) -> str:
    return fingerprint([part and part.sparse() for part in (spec.service_ref, spec.selector)])


class Intake:
    """Notes which Services changed, so that an event costs no look at all the others.

    Nothing is forgotten until the status is stored, so a failed write only repeats the work.
    """

    def __init__(
        self,
        spec: AlertSpec,
        candidates: Callable[[AlertSpec], Iterable[str]],
        service: Callable[[str], Obj | None],
    ) -> None:
        self.spec = spec
        self._candidates = candidates
        self._service = service
        self._scanned = ""  # the selection for which every Service has been looked at
        self._changed: dict[str, int] = {}  # names, and how often each changed
        self._behind: list[str] = []  # names with events that found no room
        self._departed: list[ServiceJournal] = []
        self._joined: dict[str, int] = {}  # where the past ends, for Services newly labelled

    @property
    def is_behind(self) -> bool:
        return bool(self._behind)

    def note(self, old: Obj | None, new: Obj | None) -> bool:
        """A Service changed. Returns whether that matters to this Alert."""
        before = ServiceJournal.of(old) if old and selects(self.spec, old) else None
        after = ServiceJournal.of(new) if new and selects(self.spec, new) else None
        if before and after and (before.id, before.last_seq) == (after.id, after.last_seq):
            return False
        if before and not (after and after.id == before.id):
            unread = (
                not self._scanned or before.name in self._changed or before.name in self._behind
            )
            self._departed.append(before if unread else before._replace(events=[]))
        if after:
            self._changed[after.name] = self._changed.get(after.name, 0) + 1
            if old and not before and (unselected := ServiceJournal.of(old)).id == after.id:
                self._joined[after.id] = unselected.last_seq
        return bool(before or after)

    async def collect(
        self, alert: Obj, status: AlertStatus, outbox: Outbox, edited_at: str
    ) -> Callable[[], None]:
        """Returns what to call once the status is stored."""
        now, selection = timestamp(), _selection(self.spec)
        changed, departed, joined = dict(self._changed), list(self._departed), dict(self._joined)
        old = status.progress
        is_start = old is None or old.selection != selection
        if old and not is_start:
            since = old.since
        else:
            since = edited_at if status.initialized else alert["metadata"]["creationTimestamp"]
        cursors = dict(old.cursors) if old else {}
        reading = _Reading(alert, self.spec, outbox, cursors, joined, since, is_start)
        for journal in departed:
            reading.finish(journal)
        if is_start or self._scanned != selection:
            behind, present = await self._read(reading, self._candidates(self.spec), None)
            cursors = {key: seq for key, seq in cursors.items() if key in present}
        else:
            behind, _ = await self._read(reading, [*self._behind, *changed], changed)
        if len(self._departed) > len(departed):
            now = since  # one left while this ran, perhaps before it had a cursor
        if old is None or is_start or cursors != old.cursors:
            status.progress = Progress(selection=selection, since=now, cursors=cursors)

        def stored() -> None:
            self._scanned, self._behind = selection, behind
            self._changed = {
                n: times for n, times in self._changed.items() if changed.get(n) != times
            }
            self._joined = {key: seq for key, seq in self._joined.items() if key not in joined}
            del self._departed[: len(departed)]

        return stored

    async def _read(
        self, reading: "_Reading", names: Iterable[str], changed: dict[str, int] | None
    ) -> tuple[list[str], set[str]]:
        """The names that still have unread events, and the ids of the Services that were seen."""
        behind, present = [], set()
        for count, name in enumerate(dict.fromkeys(names), 1):
            if changed is not None and name not in changed and not reading.outbox.has_room:
                behind.append(name)
                continue
            if (service := self._service(name)) and selects(self.spec, service):
                journal = ServiceJournal.of(service)
                present.add(journal.id)
                if not reading.advance(journal):
                    behind.append(name)
            if count % _SERVICES_PER_TURN == 0:
                await asyncio.sleep(0)
        # A Service that left while this ran still needs its cursor, for its last events.
        return behind, present | {journal.id for journal in self._departed}


@dataclass
class _Reading:
    alert: Obj
    spec: AlertSpec
    outbox: Outbox
    cursors: dict[str, int]
    joined: dict[str, int]
    since: str
    is_start: bool

    def advance(self, journal: ServiceJournal, *, must_fit: bool = False) -> bool:
        """Copy what is new. Returns whether there was room for all of it."""
        cursor = self.cursors[journal.id] = self._cursor(journal)
        for event in journal.events:
            if event["seq"] <= cursor:
                continue
            is_wanted = not self.spec.events or event["kind"] in self.spec.events
            if is_wanted and not (must_fit or self.outbox.has_room):
                return False
            if gap := event["seq"] - cursor - 1:
                self.outbox.missed(gap)
            if is_wanted:
                self.outbox.add(self._notice(journal, Event.model_validate(event)))
            cursor = self.cursors[journal.id] = event["seq"]
        return True

    def finish(self, journal: ServiceJournal) -> None:
        """The last chance: the Service is gone, or no longer selected."""
        self.advance(journal, must_fit=True)
        del self.cursors[journal.id]

    def _cursor(self, journal: ServiceJournal) -> int:
        # Times have whole seconds only. Both kinds are in one etcd, so versions break the tie.
        is_newer = journal.version > int(self.alert["metadata"]["resourceVersion"])
        if (cursor := self.cursors.get(journal.id)) is not None:
            was_wiped = is_newer and journal.last_seq < cursor
            return 0 if was_wiped else cursor
        if self.is_start:
            return journal.last_before(self.since) if is_newer else journal.last_seq
        if journal.id in self.joined:
            return self.joined[journal.id]
        return 0 if journal.created >= self.since else journal.last_before(self.since)

    def _notice(self, journal: ServiceJournal, event: Event) -> Notice:
        event.message = shorten(event.message, MESSAGE_LENGTH)
        return Notice(
            id=fingerprint([self.alert["metadata"]["uid"], journal.id, event.seq, event.time]),
            channels=list(self.outbox.channels),
            service=journal.name,
            repo=journal.repo,
            event=event,
        )
