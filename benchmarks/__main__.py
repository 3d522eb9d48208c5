"""Measures Koptan and other ways side by side.

Usage: python -m benchmarks [PART...]. With ROUNDS set, each slow comparison is made that often.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.table import Table

from benchmarks import interfaces, overhead, peer, projects, proxy, scale, source_only

RESULT = Path("build/bench.json")
PARTS: dict[str, Callable[..., dict[str, Any]]] = {
    "source": source_only.measure,
    "peer": peer.measure,
    "overhead": overhead.measure,
    "step": overhead.measure_step,
    "proxy": proxy.measure,
    "polls": scale.measure_polls,
    "scale": scale.measure_scale,
    "projects": projects.measure,
    "interfaces": interfaces.measure,
}
AT_LEAST = {"peer_speedup_mean": 2, "peer_speedup_worst": 1, "peer_first_build_speedup": 1}
AT_MOST = {
    "overhead_ratio": 0.5,
    "source_only_over_floor": 2,
    "push_to_pod_p95_s": 1,
    "handoff_p95_s": 1,
    "monorepo_builds": 1,
    "git_requests_per_interval": 10,
    "idle_writes": 0,
    "project_idle_writes": 0,
    "project_restart_writes": 0,
    "peak_rss_mib": 160,
    "large_repository_peak_rss_mib": 160,
    "restart_to_ready_s": 15,
    "restart_writes": 0,
    "haproxy_added_median_ms": 1,
    "haproxy_rss_mib": 20,
    "growth_10x": 1.3,
    "reading_command_cpu_worst_s": 0.5,
    "console_page_p95_s": 1,
}


def main(parts: list[str]) -> None:
    if unknown := set(parts) - set(PARTS):
        sys.exit(f"unknown part {unknown.pop()}; choose from {', '.join(PARTS)}")
    if "peer" in (parts or PARTS) and not Path(os.environ.get("PEER", ""), "buildkitd").is_file():
        sys.exit(
            "set PEER to a folder with buildkitd and buildctl, or PARTS to other parts than peer"
        )
    # A part that is run alone keeps the figures of the others; `runs` says when each was taken.
    figures: dict[str, Any] = json.loads(RESULT.read_text()) if parts and RESULT.exists() else {}
    for part in parts or PARTS:
        print(f"Measuring {part}", file=sys.stderr)
        began, load = time.time(), os.getloadavg()[0]
        has_rounds = os.environ.get("ROUNDS") and part in ("peer", "overhead", "step")
        found = PARTS[part](int(os.environ["ROUNDS"])) if has_rounds else PARTS[part]()
        figures |= {key: round(v, 3) if isinstance(v, float) else v for key, v in found.items()}
        figures.setdefault("runs", {})[part] = {
            "began": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(began)),
            "minutes": round((time.time() - began) / 60, 1),
            "load_before": round(load, 1),
        }
        RESULT.parent.mkdir(exist_ok=True)
        RESULT.write_text(json.dumps(figures, indent=2) + "\n")
    Console().print(_table(figures))
    print(f"Wrote {RESULT}")


def _table(figures: dict[str, Any]) -> Table:
    table = Table("key", "Koptan", "baseline", "target", "")
    for key, target in (AT_MOST | AT_LEAST).items():
        if key in figures:
            value = figures[key]
            sign, met = ("≥", value >= target) if key in AT_LEAST else ("≤", value <= target)
            plain = str(figures.get("baseline", {}).get(key, ""))
            table.add_row(key, str(value), plain, f"{sign} {target}", "met" if met else "MISSED")
    return table


if __name__ == "__main__":
    main(sys.argv[1:])
