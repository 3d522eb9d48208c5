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
from tests.support.stand_ins import online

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
    programs = Path(os.environ["PEER"]).absolute()
    seconds, first = {}, {}
    for app, rows in _chosen(os.environ.get("APPS", "").split()).items():
        with (
            contest(app) as ways,
            buildkit(programs, ways.folder / "peer", ways.registry.host) as ways.peer_build,
        ):
            first[app.name] = ways.medians(1, ways.koptan, ways.buildkit)
            print(f"  first build of {app.name}: {first[app.name]}", file=sys.stderr)
            for row, change in rows.items():
                seconds[row] = ways.medians(rounds, ways.koptan, ways.buildkit, change=change)
                print(f"  {row}: {seconds[row]}", file=sys.stderr)
    return {
        "peer_speedup_mean": statistics.geometric_mean(_speedups(seconds)),
        "peer_speedup_worst": min(_speedups(seconds)),
        "peer_first_build_speedup": statistics.geometric_mean(_speedups(first)),
        "peer_seconds": seconds,
        "peer_first_build_seconds": first,
    }


def _chosen(words: list[str]) -> dict[App, dict[str, Change]]:
    """Each word names one of ours, or another app as FOLDER:SOURCE_FILE:BUILT_FILE."""
    found = {app: rows for app, rows in ROWS.items() if app.name in words or not words}
    for path, source_file, built_file in (word.split(":") for word in words if ":" in word):
        folder = Path(path)
        app = App(folder.name, source_file, built_file, online.stand_in, folder.parent)
        found[app] = {f"{app.name} source": Contest.change_source}
    return found


def _speedups(seconds: dict[str, dict[str, float]]) -> list[float]:
    return [row["buildkit"] / row["koptan"] for row in seconds.values()]
