"""The geometry of the console's plots, in a box of 100 by 100 that the page stretches."""

from collections.abc import Sequence
from dataclasses import dataclass

from koptan.api.release import Record
from koptan.client.traffic.history import ReleaseMark, TrafficHistory

SIZE = 100
# Room above the highest line, so that it is not drawn on the edge.
_HEADROOM = 1.1
# Samples that are further apart were not watched in between, and are not joined.
_GAP_SECONDS = 180
_SHORTEST_SPAN_SECONDS = 300
_FEWEST_PLACES = 10
_NAME_WIDTH = 8


@dataclass(frozen=True)
class Curve:
    # An SVG path. A lone sample is a line of no length, which round ends show as a dot.
    path: str
    # The height of the limit, if there is one.
    limit: float | None
    minutes: int


@dataclass(frozen=True)
class Bar:
    x: float
    width: float
    height: float
    record: Record


@dataclass(frozen=True)
class Flag:
    x: float
    mark: ReleaseMark
    is_named: bool  # its name stands to its left, where there is room


def steps(values: Sequence[float | None]) -> str:
    """An SVG path with a level for each value, and a gap for None."""
    top, width = _HEADROOM * max(filter(None, values), default=1), SIZE / len(values)
    path, is_joined = "", False
    for place, value in enumerate(values):
        if value is not None:
            y = round(SIZE * (1 - value / top), 1)
            path += f"V{y}" if is_joined else f"M{place * width:.1f} {y}"
            path += f"H{(place + 1) * width:.1f}"
        is_joined = value is not None
    return path


def flags(history: TrafficHistory) -> list[Flag]:
    """Of releases that are close together, the newest is named."""
    found, free_before = [], float(SIZE + 1)
    for mark in reversed(history.marks):
        x = round(SIZE * (mark.time - history.start) / (history.end - history.start), 1)
        found.append(Flag(x, mark, is_named=x <= free_before))
        if x <= free_before:
            free_before = x - _NAME_WIDTH
    return found


def curve(samples: Sequence[tuple[float, float]], limit: float | None) -> Curve:
    """`samples` are (time, value), oldest first. The newest is at the right edge."""
    end = samples[-1][0]
    span = max(end - samples[0][0], _SHORTEST_SPAN_SECONDS)
    top = _HEADROOM * (max(limit or 0, *(value for _, value in samples)) or 1)

    def y_of(value: float) -> float:
        return round(SIZE * (1 - value / top), 1)

    steps, before = [], float("-inf")
    for time, value in samples:
        point = f"{SIZE * (1 - (end - time) / span):.1f} {y_of(value)}"
        steps.append(f"M{point}h0" if time - before > _GAP_SECONDS else f"L{point}")
        before = time
    return Curve("".join(steps), y_of(limit) if limit else None, round(span / 60))


def bars(builds: Sequence[Record]) -> list[Bar]:
    """A bar for each build that ran to its end, oldest first. `builds` has the newest first."""
    ended = [
        build
        for build in reversed(builds)
        if build.duration_seconds is not None and build.result in ("Succeeded", "Failed")
    ]
    longest = max((build.duration_seconds or 0 for build in ended), default=0) or 1
    room = SIZE / max(len(ended), _FEWEST_PLACES)
    first = SIZE - room * len(ended)
    found = []
    for place, build in enumerate(ended):
        height = max(2, SIZE * (build.duration_seconds or 0) / longest)
        found.append(Bar(first + room * (place + 0.15), room * 0.7, height, build))
    return found
