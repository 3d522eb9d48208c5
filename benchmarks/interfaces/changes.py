"""A rollback, a promotion, a backup and a preview, from the request until each is done."""

import re
import statistics
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial

import httpx

from benchmarks.interfaces.commands import ROUNDS, koptan
from benchmarks.interfaces.team import NAMESPACE, OWN, PRODUCTION, SHOP, Team
from koptan.kube import kinds
from koptan.kube.kinds import Key, Obj
from koptan.sandbox.process import wait_for


def seconds(team: Team, browser: httpx.Client) -> dict[str, float]:
    times = defaultdict(list)

    def timed(name: str, change: Callable[[], None]) -> None:
        team.fleet.wait_until_idle()
        began = time.monotonic()
        change()
        times[name].append(time.monotonic() - began)

    command, console = partial(koptan, team, cwd=team.shop_checkout), _Console(team, browser)
    for _ in range(ROUNDS):
        timed(
            "rollback, by command", partial(command, f"rollback shop --to {team.release_before()}")
        )
        timed("promotion, by command", partial(command, "promote shop production --yes"))
        timed("rollback, in the console", partial(console.roll_back, team.release_before()))
        timed("promotion, in the console", console.promote)
        timed("backup, in the console", console.back_up)
        timed("backup, by command", partial(command, f"db backup {OWN}"))
        number = len(team.forge.pulls) + 1
        timed("preview, from its webhook", partial(_preview, team, number))
        _close_preview(team, number)
    return {name: statistics.median(found) for name, found in times.items()}


class _Console:
    def __init__(self, team: Team, browser: httpx.Client) -> None:
        self._tenant, self._browser = team.tenant, browser
        self._csrf = self._field("/new", "csrf")

    def roll_back(self, release: str) -> None:
        before = self._digest(SHOP)
        self._post(f"/services/{SHOP}/rollback", release=release)
        _wait(lambda: self._digest(SHOP) not in (before, None), "the rollback")

    def promote(self) -> None:
        image = self._field(f"/services/{SHOP}/promote?to={PRODUCTION.name}", "image")
        self._post(f"/services/{SHOP}/promote", to=PRODUCTION.name, image=image)
        _wait(lambda: self._digest(PRODUCTION) == image.partition("@")[2], "the promotion")

    def back_up(self) -> None:
        def newest() -> Obj | None:
            return self._tenant.status(kinds.DATABASE, OWN).get("lastBackup")

        before = newest()
        self._post(f"/databases/{NAMESPACE}/{OWN}/backup")
        _wait(lambda: newest() != before, "the backup")

    def _digest(self, service: Key) -> str | None:
        status = self._tenant.status(kinds.SERVICE, service.name)
        return status["serving"]["digest"] if status["phase"] == "Ready" else None

    def _field(self, path: str, name: str) -> str:
        page = self._browser.get(path).raise_for_status().text
        return str(re.findall(rf'name="{name}" (?:value|content)="([^"]+)"', page)[0])

    def _post(self, path: str, **fields: str) -> None:
        accept = {"Accept": "application/json"}
        answer = self._browser.post(path, data={"csrf": self._csrf, **fields}, headers=accept)
        if not answer.is_success:
            raise RuntimeError(f"{path} answered {answer.status_code}: {answer.text}")


def _preview(team: Team, number: int) -> None:
    sha = team.staging.commit({"page": str(number)}, f"change-{number}")
    team.staging.git("update-ref", f"refs/pull/{number}/head", sha)
    team.forge.open(number, sha)
    team.fleet.send_webhook(team.staging, f"refs/pull/{number}/head")
    _wait(lambda: Key(NAMESPACE, f"staging-pr-{number}") in team.fleet.ready, "the preview")


def _close_preview(team: Team, number: int) -> None:
    team.forge.pulls[number]["open"] = False
    team.fleet.send_webhook(team.staging, f"refs/pull/{number}/head")
    _wait(lambda: not team.tenant.status(kinds.SERVICE, "staging").get("previews"), "its end")


def _wait(is_done: Callable[[], bool], what: str) -> None:
    wait_for(is_done, what, timeout=30, every=0.05)
