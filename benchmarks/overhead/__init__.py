"""Push to answer on the embedded cluster: Koptan, and a script that deploys the same objects."""

import statistics
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.overhead.milestones import POD_CREATED
from benchmarks.overhead.race import NAMESPACE, SECRET, App, Builder, Race
from benchmarks.overhead.scripts import PodForEachCommit, WarmBuilder
from koptan.sandbox import lifecycle
from koptan.sandbox.operator import start_operator
from koptan.sandbox.process import free_port
from koptan.sandbox.running import Home, Sandbox
from tests.support.cluster.apps import tiny_app

PAIRS = 5


def measure(pairs: int = PAIRS) -> dict[str, Any]:
    """A commit that takes the fast path."""
    with _sandbox() as sandbox:
        return race(sandbox, pairs, tiny_app, PodForEachCommit)


def measure_step(pairs: int = PAIRS) -> dict[str, Any]:
    """A commit whose step must run."""
    with _sandbox() as sandbox:
        found = race(sandbox, pairs, app_with_a_step, WarmBuilder)
    if POD_CREATED not in found["push_to_step_s"]:
        raise RuntimeError("the commits were built with no Pod")
    return {f"run_{key}": value for key, value in found.items()}


def app_with_a_step(text: str) -> dict[str, str]:
    """It answers with what its RUN step wrote."""
    dockerfile = tiny_app(text)["Dockerfile"] + "RUN cp /www/page /www/index.html\n"
    return {"Dockerfile": dockerfile, "www/page": text}


def race(sandbox: Sandbox, pairs: int, app: App, builder: Builder) -> dict[str, Any]:
    sandbox.create_namespace(NAMESPACE)
    address = f"127.0.0.1:{free_port()}"
    flags = f"--watch-namespace={NAMESPACE}", f"--push-bind-address={address}", "--poll-interval=1m"
    log = Path(sandbox.folder, "overhead.log")
    operator = start_operator(sandbox, log, *flags, env={"KOPTAN_PUSH_SECRET": SECRET})
    try:
        sides = Race(sandbox, address, app, builder)
        sides.timed(sides.bare, "warm-up")
        sides.steps.clear()
        times = [
            (sides.timed(sides.koptan, f"ours {n}"), sides.timed(sides.bare, f"bare {n}"))
            for n in range(pairs)
        ]
    finally:
        operator.stop()
    return {
        "overhead_ratio": statistics.median(ours / bare for ours, bare in times),
        "push_to_answer_s": statistics.median(ours for ours, _ in times),
        "bare_push_to_answer_s": statistics.median(bare for _, bare in times),
        "push_to_step_s": {
            step: round(statistics.median(seconds), 2) for step, seconds in sides.steps.items()
        },
    }


@contextmanager
def _sandbox() -> Iterator[Sandbox]:
    with TemporaryDirectory(prefix="koptan-bench-") as folder:
        try:
            yield lifecycle.up(Home(Path(folder)), operator=False)
        finally:
            lifecycle.down(Home(Path(folder)))
