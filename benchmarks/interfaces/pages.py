"""The time of each page of a console that has just started, for one viewer."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import yaml

from benchmarks.interfaces.team import NAMESPACE, OWN, SHOP, Team
from koptan.console.app import PAGES
from koptan.console.request import OBJECT
from tests.support.console import Console

ROUNDS = 5
# These ask a running agent.
_LEFT_OUT = (f"GET /selfservices/{OBJECT}/steps", f"GET /selfservices/{OBJECT}/diff")


@contextmanager
def browser(team: Team) -> Iterator[httpx.Client]:
    kubeconfig = team.fleet.plane.kubeconfig
    token = yaml.safe_load(kubeconfig.read_text())["users"][0]["user"]["token"]
    with (
        TemporaryDirectory() as folder,
        Console(Path(folder), kubeconfig, "--auth=token") as console,
        httpx.Client(base_url=console.url, trust_env=False, timeout=60) as http,
    ):
        http.post("/signin", data={"token": token})
        yield http


def seconds(http: httpx.Client) -> dict[str, list[float]]:
    routes = [route for route in PAGES if route.startswith("GET") and route not in _LEFT_OUT]
    return {path: [_seconds(http, path) for _ in range(ROUNDS)] for path in map(_path, routes)}


def _path(route: str) -> str:
    key = str(SHOP) if route.startswith("GET /services/") else f"{NAMESPACE}/{OWN}"
    return route.removeprefix("GET ").replace(OBJECT, key)


def _seconds(http: httpx.Client, path: str) -> float:
    """A log never ends, so its first line counts."""
    began = time.monotonic()
    with http.stream("GET", path) as answer:
        text = next(answer.iter_lines()) if path.endswith("/lines") else answer.read().decode()
    if answer.status_code != 200 or (path.endswith("/lines") and "GET / 200" not in text):
        raise RuntimeError(f"{path} answered {answer.status_code}: {text[-2000:]}")
    return time.monotonic() - began
