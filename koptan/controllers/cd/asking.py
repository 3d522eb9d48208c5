"""Asks a release its checks, beside the reconcile. A release that answers well is asked once."""

import asyncio
import time
from collections.abc import Callable
from typing import NamedTuple
from urllib.parse import urlsplit

from koptan.api.base import seconds_since
from koptan.api.cd import HeldRelease
from koptan.api.run import WEB
from koptan.api.traffic import Answer, Asked
from koptan.controllers.cd.revisions import CD
from koptan.engine.tasks import Tasks
from koptan.kube import pod_proxy
from koptan.kube.client import Client
from koptan.kube.kinds import Key
from koptan.kube.pod_proxy import NoReply
from koptan.reasons import Reason
from koptan.release.app import inner_host
from koptan.release.judging import checks
from koptan.release.judging.checks import Check
from koptan.release.observed import ObservedCD

ROUNDS, ROUND_SECONDS = 3, 1
# A server that is still starting, or one in front of it, answers these for a while.
_STARTING, _STARTING_SECONDS = (502, 503, 504), 60
# A release that serves with a wrong answer is asked again: soon at first, as a person is at it.
_SOON_SECONDS, _LATER_SECONDS, _FRESH_SECONDS = 3, 30, 300


class Target(NamedTuple):
    pod: Key
    port: int
    host: str
    scheme: str


class ReleaseChecker:
    def __init__(self, client: Client, wake: Callable[[Key], None]) -> None:
        self._client = client
        self._tasks: Tasks[Asked] = Tasks(wake)

    def forget(self, key: Key) -> None:
        self._tasks.forget(key)

    def close(self) -> None:
        self._tasks.close()

    def answers(self, cd: CD, observed: ObservedCD) -> dict[int, Asked]:
        """What has been answered and is not stored yet, by release. Starts what is due."""
        held = _due(cd, observed)
        target = _target(cd, held, observed)
        if not (held and target):
            self.forget(cd.key)
            return {}
        wanted = checks.checks_of(observed.releases[held.release], cd.spec)
        stored = held.asked.model_dump_json() if held.asked else ""
        question = held.release, target, tuple(wanted), stored
        if self._tasks.has_started(cd.key, question):
            answer = self._tasks.answer(cd.key, question)
            return {held.release: answer} if answer else {}
        if held.asked:
            work = self._ask_until_changed(target, wanted, held)
        else:
            before = cd.status.serving
            old = _target(cd, before, observed)
            work = self._ask_new(
                target, wanted, old, {} if old else _past_answers(before, observed)
            )
        self._tasks.start(cd.key, question, work)
        return {}

    async def _ask_new(
        self, new: Target, wanted: list[Check], old: Target | None, earlier: dict[str, int]
    ) -> Asked:
        """The release before is asked each wrong path too: what fails in both is not new."""
        started, rounds = time.monotonic(), 0
        while True:
            asked, rounds = await self._ask(new, wanted), rounds + 1
            said = _statuses(asked)
            wrong = [one for one in wanted if one.path in said and not one.passes(said[one.path])]
            latest = _statuses(await self._ask(old, wrong)) if old else earlier
            is_starting = any(said[one.path] in _STARTING for one in wrong)
            is_patient = is_starting and time.monotonic() - started < _STARTING_SECONDS
            if not wrong or (rounds >= ROUNDS and not is_patient):
                break
            earlier = latest
            await asyncio.sleep(ROUND_SECONDS)
        for answer in asked.answers:
            if any(one.path == answer.path for one in wrong) and answer.path in latest:
                # The worse of two, as a database may have come back between two requests.
                answer.before = max(latest[answer.path], earlier.get(answer.path, 0))
        return asked

    async def _ask_until_changed(
        self, target: Target, wanted: list[Check], held: HeldRelease
    ) -> Asked:
        """Only a path that has come right is news, so a failing app costs no write."""
        assert held.asked
        stored = _statuses(held.asked)
        wrong = [one for one in wanted if one.path in stored and not one.passes(stored[one.path])]
        while True:
            is_fresh = seconds_since(held.since) < _FRESH_SECONDS
            await asyncio.sleep(_SOON_SECONDS if is_fresh else _LATER_SECONDS)
            said = _statuses(await self._ask(target, wrong))
            mended = [one.path for one in wrong if one.path in said and one.passes(said[one.path])]
            if mended:
                stored |= {path: said[path] for path in mended}
                answers = [Answer(path=path, status=status) for path, status in stored.items()]
                return Asked(answers=answers, obstacle=held.asked.obstacle)

    async def _ask(self, target: Target, wanted: list[Check]) -> Asked:
        # With no X-Forwarded-Proto, many apps would only redirect to https.
        headers = {"Host": target.host, "X-Forwarded-Proto": target.scheme}
        asked = Asked()
        for check in wanted:
            try:
                reply = await pod_proxy.get(
                    self._client, target.pod, target.port, check.path, headers
                )
            except NoReply as silence:
                if silence.reason != Reason.NOT_HTTP or any(one.is_own for one in wanted):
                    asked.obstacle = f"GET {check.path}: {silence.message}"
                break  # each further path would wait as long
            asked.answers.append(Answer(path=check.path, status=reply.status))
        return asked


def _due(cd: CD, observed: ObservedCD) -> HeldRelease | None:
    serving, candidate = cd.status.serving, cd.status.candidate
    if candidate and candidate.stage == "RollingOut":
        return None if candidate.asked else candidate
    return serving if serving and checks.wrong_answers(serving, cd.spec, observed) else None


def _target(cd: CD, held: HeldRelease | None, observed: ObservedCD) -> Target | None:
    """The app's own port, so that no password or maintenance page answers in its place."""
    if not (held and held.release in observed.releases):
        return None
    ready = [pod for pod in observed.pods_of(held, WEB) if pod.can_answer]
    if not ready:
        return None
    # The same one, while others come up.
    pod = min(ready, key=lambda one: (one.running_since or "", one.name))
    url = urlsplit(held.environment.url)
    port = observed.releases[held.release].settings.port
    host = url.hostname or inner_host(cd.obj)
    return Target(Key(cd.namespace, pod.name), port, host, url.scheme or "http")


def _past_answers(before: HeldRelease | None, observed: ObservedCD) -> dict[str, int]:
    """For a release with no Pod left. They say nothing of a time when a Database is down."""
    is_data_up = all(pod and pod.is_ready for pod in observed.servers)
    return _statuses(before.asked) if before and before.asked and is_data_up else {}


def _statuses(asked: Asked) -> dict[str, int]:
    return {answer.path: answer.status for answer in asked.answers}
