"""Times each command that reads, each page of the console, and four changes through both."""

import sys
import time
from collections.abc import Sequence
from typing import Any

from rich.console import Console
from rich.table import Table

from benchmarks.fleet import fleet
from benchmarks.gauges import p95
from benchmarks.interfaces import changes, commands, pages
from benchmarks.interfaces.team import Team

FEW, MANY = 5, 2000
# For each thing that was timed, its seconds at each size.
Timings = dict[str, dict[int, float]]


def measure(sizes: Sequence[int] = (FEW, MANY)) -> dict[str, Any]:
    cpu: Timings = {}
    slowest: Timings = {}
    waits: Timings = {}
    console_p95 = {}
    with fleet() as some:
        team = Team(some)
        for size in sizes:
            began = time.monotonic()
            team.grow_to(size)
            print(f"  {size} Services after {time.monotonic() - began:.0f} s", file=sys.stderr)
            _add(cpu, size, commands.cpu_seconds(team))
            with pages.browser(team) as browser:
                answers = pages.seconds(browser)
                _add(slowest, size, {page: max(times) for page, times in answers.items()})
                console_p95[size] = p95([one for times in answers.values() for one in times])
                _add(waits, size, changes.seconds(team, browser))
    _print("CPU of a command, s", cpu, sizes)
    _print("slowest answer of a page, s", slowest, sizes)
    _print("a change until it is done, s", waits, sizes)
    return {
        "reading_command_cpu_worst_s": max(max(row.values()) for row in cpu.values()),
        "console_page_p95_s": max(console_p95.values()),
        "interfaces": {"cpu": cpu, "slowest": slowest, "p95": console_p95, "changes": waits},
    }


def _add(timings: Timings, size: int, found: dict[str, float]) -> None:
    for name, seconds in found.items():
        timings.setdefault(name, {})[size] = round(seconds, 2)


def _print(title: str, timings: Timings, sizes: Sequence[int]) -> None:
    table = Table(title, *(f"{size} Services" for size in sizes))
    for name, row in timings.items():
        table.add_row(name, *(f"{seconds:.2f}" for seconds in row.values()))
    Console().print(table)
