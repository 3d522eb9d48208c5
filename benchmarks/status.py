"""The CPU time of `koptan status` for a small list.

Usage: python -m benchmarks.status [CHECKOUT]. Another checkout of Koptan takes turns with this one.
"""

import os
import statistics
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from koptan.sandbox.access import direct_environment
from koptan.sandbox.controlplane import ControlPlane
from koptan.sandbox.process import run
from tests.support.chart import install_rbac
from tests.support.tenant import Tenant

SERVICES, ROUNDS = 5, 9


def main(checkouts: list[str]) -> None:
    with TemporaryDirectory(prefix="koptan-bench-") as name, ControlPlane(Path(name)) as plane:
        install_rbac(plane)
        tenant = Tenant(plane, namespace="team")
        for number in range(SERVICES):
            tenant.service(f"app-{number}", f"https://git.example.com/app-{number}.git")
        times: dict[str, list[float]] = {checkout: [] for checkout in [".", *checkouts]}
        for _ in range(ROUNDS):
            for checkout, seconds in times.items():
                seconds.append(_cpu_seconds(Path(checkout), plane.kubeconfig))
    for checkout, seconds in times.items():
        print(f"{checkout}: {statistics.median(seconds):.2f} s")


def _cpu_seconds(checkout: Path, kubeconfig: Path) -> float:
    env = direct_environment() | {"KUBECONFIG": str(kubeconfig)}
    before = os.times()
    said = run([sys.executable, "-m", "koptan", "status", "-n", "team"], cwd=checkout, env=env)
    after = os.times()
    assert said.count("app-") >= SERVICES, said
    return after.children_user + after.children_system - sum(before[2:4])


if __name__ == "__main__":
    main(sys.argv[1:])
