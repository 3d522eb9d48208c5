"""Each kind of commit, by Koptan with its default settings and by a warm BuildKit."""

import os
import statistics
import sys
from pathlib import Path
from typing import Any

from benchmarks.buildkit import buildkit
from benchmarks.contest import (
    DJANGO,
    FLASK,
    GO,
    GO_MODULES,
    NEXT,
    OWN,
    RUST,
    SPRING,
    VITE,
    App,
    Change,
    Contest,
    contest,
)

# An app, and the kinds of commit that it gets.
ROWS: dict[App, dict[str, Change]] = {
    FLASK: {"flask source": Contest.change_source},
    DJANGO: {"django source": Contest.change_source, "pip dependency": Contest.add_dependency},
    GO: {"go source": Contest.change_source},
    VITE: {"vite source": Contest.change_source, "npm dependency": Contest.add_dependency},
    OWN: {"own multi-stage source": Contest.change_source},
    GO_MODULES: {"go source with modules": Contest.change_source},
    NEXT: {"next source": Contest.change_source},
    SPRING: {"spring source": Contest.change_source},
    RUST: {"rust source": Contest.change_source},
}


def measure(rounds: int = 3) -> dict[str, Any]:
    """The speed-ups over BuildKit, and the seconds behind them. APPS picks some of the apps."""
    programs, chosen = Path(os.environ["PEER"]).absolute(), os.environ.get("APPS", "").split()
    seconds, first = {}, {}
    for app in (app for app in ROWS if app.name in chosen or not chosen):
        with (
            contest(app) as ways,
            buildkit(programs, ways.folder / "peer", ways.registry.host) as ways.peer_build,
        ):
            first[app.name] = ways.medians(1, ways.koptan, ways.buildkit)
            print(f"  first build of {app.name}: {first[app.name]}", file=sys.stderr)
            for row, change in ROWS[app].items():
                seconds[row] = ways.medians(rounds, ways.koptan, ways.buildkit, change=change)
                print(f"  {row}: {seconds[row]}", file=sys.stderr)
    return {
        "peer_speedup_mean": statistics.geometric_mean(_speedups(seconds)),
        "peer_speedup_worst": min(_speedups(seconds)),
        "peer_first_build_speedup": statistics.geometric_mean(_speedups(first)),
        "peer_seconds": seconds,
        "peer_first_build_seconds": first,
    }


def _speedups(seconds: dict[str, dict[str, float]]) -> list[float]:
    return [row["buildkit"] / row["koptan"] for row in seconds.values()]
