"""`koptan metrics`: an app's requests, errors and latency."""

import sys
from collections.abc import Sequence
from itertools import pairwise
from math import ceil

import click

from koptan.cli.options import Cluster, Seconds, on_cluster, output_option
from koptan.cli.target import optional_name, service_key
from koptan.cli.terminal import Cell, document, note, say, table
from koptan.client.own_network import own_network
from koptan.client.state.chain import read_chain
from koptan.client.traffic.history import TrafficHistory, read_history
from koptan.client.traffic.series import error_words, latency_words, series_of
from koptan.proxy.reports import Counts
from koptan.units import format_duration

_COLUMNS = ["RELEASE", "REQUESTS", "5XX", "ERRORS", "P50", "P95", "P99"]
_BLOCKS = "▁▂▃▄▅▆▇█"
_TITLE_WIDTH = 14


@click.command()
@optional_name
@click.option("--since", type=Seconds(), default="1h", help="The span, such as 6h. Default: 1h.")
@output_option
@on_cluster()
async def metrics(cluster: Cluster, name: str | None, since: float, output: str | None) -> None:
    """Show the requests, errors and latency of Service NAME, with its releases marked."""
    chain = await read_chain(cluster.client, await service_key(cluster, name))
    history = await read_history(cluster.client, own_network(), chain, since)
    if output:
        document(history.document(), output)
        return
    span = format_duration(history.end - history.start)
    if history.whole.requests:
        _plot(history, span)
        rows = [_row(f"v{n}", counts) for n, counts in sorted(history.releases.items())[::-1]]
        table(_COLUMNS, [*rows, _row("all", history.whole)] if len(rows) > 1 else rows)
    else:
        say(f"No request to {chain.key.name} was counted in the last {span}.")
    for text in history.notes:
        note(text)


def _plot(history: TrafficHistory, span: str) -> None:
    for series in series_of(history):
        colour = "red" if series.is_bad else "cyan"
        say(series.title.ljust(_TITLE_WIDTH), (_blocks(series.values), colour), f"  {series.peak}")
    if history.marks:
        say("Releases".ljust(_TITLE_WIDTH), _marks(history))
    ends = f"{span} ago".ljust(len(history.points) - len("now")) + "now"
    say(" " * _TITLE_WIDTH, (ends, "dim"), "\n")


def _blocks(values: Sequence[float | None]) -> str:
    top = max(filter(None, values), default=1)
    return "".join(
        _BLOCKS[ceil((len(_BLOCKS) - 1) * (value / top))] if value is not None else " "
        for value in values
    )


def _marks(history: TrafficHistory) -> str:
    """An arrow under each release's start. Of two that are too close, the later one is named."""
    newest = {int((mark.time - history.start) // history.step): mark for mark in history.marks}
    line = ""
    for place, following in pairwise([*newest, sys.maxsize]):
        name = f"v{newest[place].release}{' failed' if newest[place].has_failed else ''}"
        line = f"{line.ljust(place)}↑{name if place + len(name) + 1 < following else ''}"
    return line


def _row(name: str, counts: Counts) -> list[Cell]:
    latencies = [latency_words(counts.latency_ms(rank)) for rank in (0.5, 0.95, 0.99)]
    return [name, str(counts.requests), str(counts.errors), error_words(counts), *latencies]
