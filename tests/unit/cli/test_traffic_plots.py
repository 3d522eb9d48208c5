"""An app's counts as points, percentiles and plots."""

import pytest

from koptan.cli.show.metrics import _blocks, _marks
from koptan.client.state.chain import Chain
from koptan.client.traffic.history import ReleaseMark, TrafficHistory, history_of
from koptan.console.plots import flags, steps
from koptan.kube import kinds
from koptan.proxy.reports import Counts
from koptan.release.judging.kept import MinuteCounts


def latencies(**buckets):
    return Counts(latencies=[buckets.get(f"b{place}", 0) for place in range(12)])


@pytest.mark.parametrize(
    ("counts", "quantile", "milliseconds"),
    [
        (latencies(), 0.5, None),
        (latencies(b0=10), 0.5, 2.5),
        (latencies(b0=90, b5=10), 0.95, 175),
        (latencies(b0=1, b11=9), 0.5, 10_000),
    ],
)
def test_a_percentile(counts, quantile, milliseconds):
    assert counts.latency_ms(quantile) == milliseconds


def test_rows_fall_into_points_and_the_last_point_is_not_over():
    counts = Counts(statuses=[0, 60, 0, 0, 0])
    rows = [
        MinuteCounts(minute=minute, release=1, counts=counts)
        for minute in (0, 7080, 7140, 7200, 9000)
    ]
    history = history_of(rows, Chain(kinds.SERVICE.new("a", "shop")), 7200, 7230, "proxies", [])
    assert (history.step, len(history.points), history.rates[-2:]) == (120, 60, [1, 2])
    assert history.releases[1].requests == 180


def test_a_plot_has_a_gap_where_there_was_no_request():
    assert _blocks([0, None, 0.1, 4.8]) == "▁ ▂█"
    assert steps([0, None, 5, 10]) == "M0.0 100.0H25.0M50.0 54.5H75.0V9.1H100.0"


def test_of_releases_that_are_close_the_newest_is_named():
    marks = [
        ReleaseMark(0, 1, False),
        ReleaseMark(600, 2, True),
        ReleaseMark(610, 3, False),
        ReleaseMark(720, 4, True),
    ]
    history = TrafficHistory(0, 60, 3600, [Counts()] * 60, {}, marks, "proxies", [])
    assert _marks(history) == "↑v1       ↑ ↑v4 failed"
    assert [flag.mark.release for flag in flags(history) if flag.is_named] == [4, 1]
