"""The events that wait in an Alert's status, and the record of what became of them."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from koptan.alerts.delivery import DeliveryAttempt
from koptan.alerts.messages import TEST, shorten
from koptan.api.alert import AlertStatus, ChannelStatus, Delivery, Notice
from koptan.api.base import timestamp

MAX_NOTICES = 1000
MAX_BYTES = 512 * 1024
MAX_LAST_NOTIFIED = 1000
DELIVERIES_SHOWN = 20
ERROR_LENGTH = 500
# How many events get past a full outbox at a time, for a channel that has caught up.
OVERTAKING = 100
OVERFLOW = "Overflow"


@dataclass(frozen=True)
class DeliveryOutcome:
    notice: Notice
    channel: str
    time: str
    attempt: DeliveryAttempt

    @property
    def is_final(self) -> bool:
        """A test message gets one attempt: whoever asked for it is waiting for the answer."""
        return self.attempt.result != "failed" or self.notice.event is None


class Outbox:
    """Edits a status during one reconcile. It starts from the attempts made since the last."""

    def __init__(
        self, status: AlertStatus, channels: list[str], outcomes: list[DeliveryOutcome]
    ) -> None:
        self.channels = channels
        # The events that this reconcile had to give up, for each channel.
        self.overflow: Counter[str] = Counter()
        self._status = status
        known = {state.name: state for state in status.channels}
        self._states = {name: known.get(name) or ChannelStatus(name=name) for name in channels}
        self._settle(outcomes)
        for notice in status.outbox:
            notice.channels = [name for name in notice.channels if name in self._states]
        status.outbox = [notice for notice in status.outbox if notice.channels]
        self._bytes = sum(map(_size, status.outbox))
        # While every channel has work, more events can wait in their Services' journals. But a
        # channel that has caught up must not wait for a dead one, which then loses its oldest.
        caught_up = len(self._waiting()) < len(channels)
        self._overtaking = min(OVERTAKING, len(status.outbox)) if caught_up else 0

    @property
    def has_room(self) -> bool:
        is_full = len(self._status.outbox) >= MAX_NOTICES or self._bytes >= MAX_BYTES
        return not is_full or self._overtaking > 0

    def add(self, notice: Notice) -> None:
        """Without room, the oldest events make way."""
        outbox = self._status.outbox
        while len(outbox) >= MAX_NOTICES or self._bytes >= MAX_BYTES:
            oldest = outbox.pop(0)
            self._bytes -= _size(oldest)
            self.overflow.update(oldest.channels)
        outbox.append(notice)
        self._overtaking -= 1
        self._bytes += _size(notice)

    def add_test(self, notice_id: str) -> None:
        """A test message takes the place of a test that still waits, never that of an event."""
        events = [notice for notice in self._status.outbox if notice.event]
        self._status.outbox = [*events, Notice(id=notice_id, channels=list(self.channels))]

    def missed(self, count: int) -> None:
        """Events left a Service's journal before they could be read."""
        self.overflow.update(dict.fromkeys(self.channels, count))

    def discard_events(self) -> None:
        """Each counts as dropped, for every channel that had yet to take it."""
        for notice in self._status.outbox:
            for name in notice.channels if notice.event else ():
                self._states[name].dropped += 1
        self._status.outbox = [notice for notice in self._status.outbox if notice.event is None]
        self._bytes = sum(map(_size, self._status.outbox))

    def close(self) -> None:
        """Sum up each channel in the status."""
        for name, count in self.overflow.items():
            state = self._states[name]
            state.dropped += count
            state.error = overflow_message(count)
            self._show(
                Delivery(
                    time=timestamp(),
                    service="",
                    event=OVERFLOW,
                    channel=name,
                    success=False,
                    error=state.error,
                )
            )
        waiting = self._waiting()
        for state in self._states.values():
            state.waiting = waiting[state.name]
        self._status.channels = list(self._states.values())
        self._set_delivered()

    def _waiting(self) -> Counter[str]:
        return Counter(name for notice in self._status.outbox for name in notice.channels)

    def _settle(self, outcomes: Iterable[DeliveryOutcome]) -> None:
        stored = {notice.id: notice for notice in self._status.outbox}
        notified = self._status.last_notified
        for outcome in outcomes:
            notice, state = stored.get(outcome.notice.id), self._states.get(outcome.channel)
            # A write can succeed though its answer is lost, and then outcomes come twice.
            if not (notice and state and state.name in notice.channels):
                continue
            delivery = _delivery(outcome)
            self._show(delivery)
            state.error = delivery.error
            if outcome.is_final:
                notice.channels.remove(state.name)
            if notice.event and delivery.success:
                key = f"{delivery.service}/{delivery.event}/{delivery.channel}"
                notified.pop(key, None)
                notified[key] = delivery.revision
            elif notice.event and outcome.is_final:
                state.dropped += 1
        self._status.last_notified = dict(list(notified.items())[-MAX_LAST_NOTIFIED:])

    def _show(self, delivery: Delivery) -> None:
        shown = sorted([delivery, *self._status.deliveries], key=lambda d: d.time, reverse=True)
        self._status.deliveries = shown[:DELIVERIES_SHOWN]

    def _set_delivered(self) -> None:
        status = self._status
        faults = [f"{state.name}: {state.error}" for state in status.channels if state.error]
        losses = [f"{s.name} has missed {s.dropped} in all" for s in status.channels if s.dropped]
        if faults:
            status.set_condition("Delivered", False, "DeliveryFailed", "; ".join(faults + losses))
        elif status.deliveries:
            message = "; ".join(["No channel is failing", *losses])
            status.set_condition("Delivered", True, "Delivered", message)


def overflow_message(count: int) -> str:
    return (
        f"overflow: {count} of the oldest events were dropped, as no more can wait;"
        " mend the receiver, or send it fewer events"
    )


def _delivery(outcome: DeliveryOutcome) -> Delivery:
    event = outcome.notice.event
    return Delivery(
        time=outcome.time,
        service=outcome.notice.service,
        event=event.kind if event else TEST,
        channel=outcome.channel,
        revision=event.revision if event else "",
        success=outcome.attempt.result == "delivered",
        error=shorten(outcome.attempt.error, ERROR_LENGTH),
    )


def _size(notice: Notice) -> int:
    """The notice's bytes in etcd, where Go's JSON escapes some characters as six bytes."""
    text = notice.model_dump_json(by_alias=True, exclude_defaults=True)
    return len(text.encode()) + 5 * len(re.findall("[<>&\u2028\u2029]", text))
