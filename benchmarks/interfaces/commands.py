"""The CPU time of each command that only reads, and needs no Pod, registry or browser."""

import resource
import statistics
import subprocess
import sys
from pathlib import Path

from benchmarks.interfaces.team import NAMESPACE, OWN, Team
from koptan.sandbox.access import direct_environment

ROUNDS = 3
# Run in a checkout of shop.
OF_A_SERVICE = (
    *("status", "status -o json", "status shop", "history shop", "history shop --diff v2"),
    *("env shop", "env", "logs shop", "cron shop", "metrics shop", "wait shop", "explain shop"),
    *("previews staging", "promote staging production --dry-run", "db list", "doctor"),
)
OF_A_PROJECT = (f"status {OWN}", f"history {OWN}", f"logs {OWN}", f"explain {OWN}", f"diff {OWN}")
COMPLETION = {"_KOPTAN_COMPLETE": "bash_complete", "COMP_CWORD": "4"}
COMPLETION["COMP_WORDS"] = f"koptan status -n {NAMESPACE} sh"


def cpu_seconds(team: Team) -> dict[str, float]:
    found = {line: _median(team, line, team.shop_checkout) for line in OF_A_SERVICE}
    found |= {line: _median(team, line, team.product_checkout) for line in OF_A_PROJECT}
    return found | {"status sh<TAB>": _median(team, "", team.shop_checkout, COMPLETION)}


def koptan(team: Team, line: str, cwd: Path, variables: dict[str, str] | None = None) -> None:
    env = direct_environment() | {"KUBECONFIG": str(team.fleet.plane.kubeconfig)}
    # An installed package has its bytecode, which the first of the rounds writes here.
    env.pop("PYTHONDONTWRITEBYTECODE", None)
    words = [str(Path(sys.executable).with_name("koptan")), *line.split(), "-n", NAMESPACE]
    done = subprocess.run(words, cwd=cwd, env=env | (variables or {}), capture_output=True)
    # No node runs here, and no operator from the chart, as doctor finds.
    has_failed = done.returncode and not (line == "doctor" and b"Backups" in done.stdout)
    if has_failed or not (done.stdout or done.stderr):
        raise RuntimeError(f"koptan {line}: {(done.stdout + done.stderr).decode()[-2000:]}")


def _median(team: Team, line: str, cwd: Path, variables: dict[str, str] | None = None) -> float:
    times = []
    for _ in range(ROUNDS):
        before = _cpu_of_children()
        koptan(team, line, cwd, variables)
        times.append(_cpu_of_children() - before)
    return statistics.median(times)


def _cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
