"""The three plots of an app's traffic, as the CLI and the console both draw them."""

from typing import NamedTuple

from koptan.client.traffic.history import TrafficHistory
from koptan.proxy.reports import Counts


class Series(NamedTuple):
    title: str
    values: list[float | None]  # None where there was no request
    peak: str
    is_bad: bool = False


def series_of(history: TrafficHistory) -> list[Series]:
    points, rates = history.points, history.rates
    shares = [one.errors / one.requests if one.requests else None for one in points]
    latencies = [one.latency_ms(0.95) for one in points]
    worst, slowest = (max(filter(None, values), default=0) for values in (shares, latencies))
    return [
        Series("Requests", list(rates), f"up to {max(rates):,.2f}/s"),
        Series("Errors (5xx)", shares, f"up to {worst:.1%}" if worst else "none", worst > 0),
        Series("Latency (p95)", latencies, f"up to {latency_words(slowest)}"),
    ]


def error_words(counts: Counts) -> str:
    return f"{counts.errors / counts.requests:.1%}" if counts.requests else "-"


def latency_words(milliseconds: float | None) -> str:
    if milliseconds is None:
        return "-"
    return f"{milliseconds:.0f} ms" if milliseconds < 1000 else f"{milliseconds / 1000:.1f} s"
