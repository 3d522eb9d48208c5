"""Asks forges about the checks of held commits, once for all the Services that wait for one."""

import asyncio
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import httpx

from koptan.errors import Problem
from koptan.forges import tokens
from koptan.forges.interface import ForgeCheck, RepositoryAddress, ReviewForge
from koptan.forges.providers import forge_named
from koptan.forges.rest import ForgeUnavailable
from koptan.kube.client import API_FAILURES
from koptan.kube.kinds import Key
from koptan.kube.secrets import Secrets
from koptan.reasons import Reason

log = logging.getLogger(__name__)
SHORTEST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 10, 300


@dataclass(frozen=True)
class ChecksQuestion:
    """A question names the token's namespace, so no answer reaches another."""

    namespace: str
    address: RepositoryAddress
    sha: str
    provider: str
    base_url: str | None
    secret: str
    key: str
    interval: float


@dataclass
class _Poll:
    task: asyncio.Task[None]
    waiting: set[Key] = field(default_factory=set)
    answer: list[ForgeCheck] | Problem | None = None


class CheckPoller:
    def __init__(
        self, http: httpx.AsyncClient, secrets: Secrets, changed: Callable[[Key], None]
    ) -> None:
        self._http = http
        self._secrets = secrets
        self._tokens = tokens.Tokens(http)
        self._changed = changed
        self._asked: dict[Key, ChecksQuestion] = {}
        self._polls: dict[ChecksQuestion, _Poll] = {}

    def ask(self, key: Key, question: ChecksQuestion) -> list[ForgeCheck] | Problem | None:
        """The newest answer, or None before the first. It is asked again until `forget(key)`."""
        if self._asked.get(key) != question:
            self.forget(key)
            self._asked[key] = question
        if question not in self._polls:
            self._polls[question] = _Poll(asyncio.create_task(self._poll(question)))
        self._polls[question].waiting.add(key)
        return self._polls[question].answer

    def forget(self, key: Key) -> None:
        if question := self._asked.pop(key, None):
            self._polls[question].waiting.remove(key)
            if not self._polls[question].waiting:
                self._polls.pop(question).task.cancel()

    def close(self) -> None:
        for key in list(self._asked):
            self.forget(key)

    async def _poll(self, question: ChecksQuestion) -> None:
        poll, began = self._polls[question], time.monotonic()
        while poll.waiting:
            pause = pause_after(time.monotonic() - began, question.interval)
            try:
                poll.answer = await self._read(question)
            except Problem as problem:
                if isinstance(problem, ForgeUnavailable):
                    pause = max(pause, problem.retry_after or 0)
                # Without its traceback, whose frames would keep the token in memory.
                poll.answer = Problem(problem.reason, problem.message)
            except API_FAILURES as error:
                log.warning("could not read secret %s: %r", question.secret, error)
            except Exception as error:
                log.exception("could not read the checks of %s", question.sha)
                cause = f"{type(error).__name__}; the operator's log has the details"
                poll.answer = Problem(Reason.FORGE_UNAVAILABLE, cause)
            for key in poll.waiting:
                self._changed(key)
            await asyncio.sleep(pause)

    async def _read(self, question: ChecksQuestion) -> list[ForgeCheck]:
        forge = forge_named(question.provider)
        assert isinstance(forge, ReviewForge)
        address, base_url = question.address, question.base_url
        project = forge.project(address, base_url)
        secret = await self._secrets.read(question.namespace, question.secret)
        token = await self._tokens.of(secret, question.key, address, tokens.CHECKS, base_url)
        cure = (
            f"the token needs {forge.checks_permission}, with access to {project.name},"
            " and source.waitForChecks.baseURL must be the forge's API"
        )
        api = forge.connect(self._http, project.api, token, cure)
        return await forge.checks(api, project.name, question.sha)


def pause_after(waited: float, interval: float) -> float:
    """A tenth of the wait so far, so that a commit which stays held costs the forge little."""
    return min(interval, LONGEST_PAUSE_SECONDS, max(SHORTEST_PAUSE_SECONDS, waited / 10))
