"""When a share of 5xx answers counts against a release. docs/bad-releases.md states it for users.

The release before is gone by the time a database fails, so its old figures can only raise a
suspicion. What convicts is a comparison with a new Pod of it, over the same seconds.
"""

from collections import deque
from collections.abc import Mapping
from math import ceil, exp, lgamma, log
from typing import Literal, NamedTuple

Outcome = Literal["Worse", "Cleared", "Undecided"]

# How often counts are read: during a watch, during a comparison, and at other times.
WATCH_STEP_SECONDS, TRIAL_STEP_SECONDS, LATER_STEP_SECONDS = 2, 1, 60
TRIAL_SECONDS = 300
# After a comparison that cleared a release, the next waits this long.
REST_SECONDS = 60
LASTING_SECONDS = 300
_RECENT_SECONDS = 30
# "Clearly above" is at least this many times the share before, and unlikely to be chance.
_MARGIN = 1.5
_SUSPICIOUS_CHANCE, _CONVICTING_CHANCE, _LASTING_CHANCE = 0.01, 0.0001, 0.001
# Each further comparison is one more chance to err, so it needs stronger evidence.
_CONVICTING_CHANCE_LATER = 0.000001
_FEWEST_ERRORS = 3
_MOST_WITNESSES = 4
_ENOUGH_REQUESTS = 50
_EARLY_SECONDS, _EARLY_REQUESTS = 30, 100
_LASTING_MINUTES = 3
_MENDED_SECONDS = 120


class Tally(NamedTuple):
    requests: int = 0
    errors: int = 0

    @property
    def share(self) -> float:
        return self.errors / self.requests if self.requests else 0

    def plus(self, other: "Tally") -> "Tally":
        return Tally(self.requests + other.requests, self.errors + other.errors)

    def since(self, earlier: "Tally") -> "Tally":
        """A counter that has fallen was started again."""
        step = Tally(self.requests - earlier.requests, self.errors - earlier.errors)
        return step if 0 <= step.errors <= step.requests else self

    def __str__(self) -> str:
        percent = f"{self.share:.1%}".replace(".0%", "%")
        return f"{percent} ({self.errors:,} of {self.requests:,})"


class RateFinding(NamedTuple):
    """What the counts of a release have shown."""

    kind: Literal["Suspected", "Worse", "Cleared", "Lasting", "Over", "Unread", "Read"]
    release: int
    seen: Tally = Tally()
    before: Tally = Tally()
    obstacle: str = ""


class Meter:
    """A release's requests over the last minutes, from the counters of its Pods."""

    def __init__(self, counts_the_past: bool = False) -> None:
        self._counts_the_past = counts_the_past
        self._counters: dict[str, Tally] = {}
        self._steps: deque[tuple[float, Tally]] = deque()

    def add(self, time: float, counters: Mapping[str, Tally]) -> None:
        """`counters` are by Pod. What a Pod had before its first reading is of an unknown time."""
        step = Tally()
        for pod, counted in counters.items():
            first = Tally() if self._counts_the_past else counted
            step = step.plus(counted.since(self._counters.pop(pod, first)))
            self._counters[pod] = counted
        while len(self._counters) > 100:
            del self._counters[next(iter(self._counters))]
        self._counts_the_past &= not counters
        self._steps.append((time, step))
        while self._steps[0][0] < time - LASTING_SECONDS:
            self._steps.popleft()

    def last(self, seconds: float = LASTING_SECONDS) -> Tally:
        start = self._steps[-1][0] - seconds if self._steps else 0
        steps = [step for time, step in self._steps if time > start]
        return Tally(sum(one.requests for one in steps), sum(one.errors for one in steps))

    @property
    def seconds(self) -> float:
        return self._steps[-1][0] - self._steps[0][0] if self._steps else 0


def suspicion(meter: Meter, before: Tally, limit: float) -> Tally | None:
    """The figures that call for a comparison. The short span finds what begins late."""
    tolerated = max(limit, _MARGIN * before.share)
    spans = (meter.last(_RECENT_SECONDS), meter.last())
    return next((one for one in spans if _exceeds(one, tolerated, _SUSPICIOUS_CHANCE)), None)


def witnesses(replicas: int) -> int:
    """Pods of the release before. With fewer, it would get too few requests to tell in time."""
    return min(ceil(replicas / 2), _MOST_WITNESSES)


def comparison(new: Tally, old: Tally, limit: float, is_first: bool = True) -> Outcome:
    """Of two releases that served side by side."""
    if is_worse(new, old, limit, is_first):
        return "Worse"
    is_well = new.requests >= 2 * _ENOUGH_REQUESTS and new.share <= limit / 2
    is_alike = old.errors >= _FEWEST_ERRORS and new.share < _MARGIN * old.share
    return "Cleared" if is_well or (is_alike and old.requests >= _ENOUGH_REQUESTS) else "Undecided"


def is_worse(new: Tally, old: Tally, limit: float, is_first: bool = True) -> bool:
    """Fisher's exact test: the chance of so uneven a split of the errors, if both fail alike."""
    if new.share <= limit or new.share < _MARGIN * old.share:
        return False
    errors, requests = new.errors + old.errors, new.requests + old.requests
    splits = _log_choose(requests, errors)
    chance = 0.0
    for of_new in range(new.errors, min(errors, new.requests) + 1):
        ways = _log_choose(new.requests, of_new) + _log_choose(old.requests, errors - of_new)
        chance += (term := exp(ways - splits))
        if _is_negligible(term, chance):
            break
    return chance < (_CONVICTING_CHANCE if is_first else _CONVICTING_CHANCE_LATER)


def is_early(seconds: float, seen: Tally) -> bool:
    """Whether a release failed from its start, which an outage seldom coincides with."""
    return seconds <= _EARLY_SECONDS or seen.requests <= _EARLY_REQUESTS


def lasting(meter: Meter, limit: float) -> Tally | None:
    """Too many errors over five minutes, in three of them, and in the last two."""
    minutes = [meter.last(60 * n + 60).since(meter.last(60 * n)) for n in range(5)]
    is_spread = sum(one.share > limit for one in minutes) >= _LASTING_MINUTES
    is_present = meter.last(_MENDED_SECONDS).share > limit
    is_clear = _exceeds(meter.last(), limit, _LASTING_CHANCE)
    return meter.last() if is_spread and is_present and is_clear else None


def is_over(meter: Meter, limit: float) -> bool:
    """A few good requests prove little, so a quiet app waits for the whole span."""
    recent = meter.last(_MENDED_SECONDS)
    if recent.requests >= _ENOUGH_REQUESTS and meter.seconds >= _MENDED_SECONDS:
        return recent.share <= limit / 2
    is_full = meter.seconds >= LASTING_SECONDS - LATER_STEP_SECONDS * 1.5
    return is_full and meter.last().share <= limit / 2


def _exceeds(seen: Tally, share: float, chance_limit: float) -> bool:
    """The binomial test: whether so many errors are unlikely, if that share is the true one."""
    if seen.errors < _FEWEST_ERRORS or seen.share <= share:
        return False
    if share == 0:
        return True
    chance = 0.0
    for errors in range(seen.errors, seen.requests + 1):
        one_way = errors * log(share) + (seen.requests - errors) * log(1 - share)
        chance += (term := exp(_log_choose(seen.requests, errors) + one_way))
        if _is_negligible(term, chance):
            break
    return chance < chance_limit


def _is_negligible(term: float, total: float) -> bool:
    """Terms only fall from here on. A busy app would otherwise sum millions of them."""
    return term <= total * 1e-6 or total > _SUSPICIOUS_CHANCE


def _log_choose(n: int, k: int) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)
