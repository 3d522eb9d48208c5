"""Talks to a SelfService's agent through the API server's service proxy."""

import asyncio
import json
import os
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, Self
from urllib.parse import quote

import aiohttp

from koptan.errors import Problem
from koptan.kube.client import ApiError, Client
from koptan.kube.kinds import Key, Obj
from koptan.kube.secrets import SecretMissing, Secrets
from koptan.reasons import Reason
from koptan.selfservice import token
from koptan.selfservice.address import TOKEN_KEY, agent_name, proxy_path

Event = dict[str, Any]

MAX_PROMPT_CHARS = 8000
# A quiet stream is opened again, which also finds a link that died without a word.
SILENCE_SECONDS = 120
RECONNECTS = 5
RECONNECT_PAUSE = 1.0
MAX_ANSWER_BYTES = 8 * 1024 * 1024

_REASONS = {400: "InvalidPrompt", 404: "RunNotFound", 409: "AgentBusy"}


class AgentProblem(Problem):
    """`status` is the HTTP status that the agent or the API server gave."""

    def __init__(self, status: int, reason: str, message: str) -> None:
        super().__init__(reason, message)
        self.status = status


async def find_token(client: Client, key: Key) -> str:
    """Derived from KOPTAN_AGENT_KEY if that is set, else read from the agent's Secret."""
    if agent_key := os.environ.get(token.KEY_VARIABLE):
        return token.derive(agent_key, key)
    name = agent_name(key.name)
    try:
        return (await Secrets(client).read(key.namespace, name, needs_label=False)).text(TOKEN_KEY)
    except SecretMissing:
        raise Problem(
            Reason.AGENT_UNAVAILABLE,
            f"{key} has no agent yet; see `kubectl get selfservice {key.name} -n {key.namespace}`",
        ) from None
    except ApiError as error:
        if error.status != 403:
            raise
        raise Problem(
            Reason.FORBIDDEN,
            f'you may not read secret "{name}"; ask for that right, or set {token.KEY_VARIABLE}',
        ) from None


class AgentClient:
    def __init__(self, client: Client, key: Key, agent_token: str) -> None:
        self._client = client
        self._key = key
        self._token = agent_token

    @classmethod
    async def connect(cls, client: Client, key: Key) -> Self:
        return cls(client, key, await find_token(client, key))

    async def runs(self) -> list[Obj]:
        """Newest first."""
        runs: list[Obj] = await self._json("GET", "/runs")
        return runs

    async def diff(self, run_id: str) -> Obj:
        """`commit`, `diff` and `truncated`."""
        diff: Obj = await self._json("GET", _run_path(run_id, "diff"))
        return diff

    async def cancel(self, run_id: str) -> None:
        await self._json("POST", _run_path(run_id, "cancel"))

    def start(
        self, prompt: str, context: str = "", review: int | None = None
    ) -> AsyncGenerator[Event, None]:
        """A new run's events, to its `done` or `error`. Leaving early does not stop the run.

        With `review`, the run adds to that pull request.
        """
        body: Obj = {"prompt": prompt, "context": context} if context else {"prompt": prompt}
        if review:
            body["review"] = review
        return self._follow("", 0, body)

    def attach(self, run_id: str, after: int = 0) -> AsyncGenerator[Event, None]:
        """A run's events but the first `after`, to its `done` or `error`."""
        return self._follow(run_id, after, None)

    async def _follow(
        self, run_id: str, seen: int, body: Obj | None
    ) -> AsyncGenerator[Event, None]:
        failures = 0
        while True:
            events = f"{_run_path(run_id, 'events')}?after={seen}"
            opening = self._open("GET", events) if run_id else self._open("POST", "/runs", body)
            try:
                async with opening as response:
                    async for event in _events(response):
                        run_id, seen, failures = event["runId"], seen + 1, 0
                        yield event
                        if event["type"] in ("done", "error"):
                            return
                    # Only an answer that closes at once counts as a failure, not a long silence.
                    failures += 1
            except aiohttp.SocketTimeoutError:
                pass
            except aiohttp.ClientError:
                failures += 1
            except AgentProblem as problem:
                if problem.status < 500 or not run_id:
                    raise
                failures += 1
            # A prompt is never sent twice: the first may have started a run.
            if not run_id or failures > RECONNECTS:
                raise Problem(
                    Reason.AGENT_UNAVAILABLE,
                    "lost the connection to the agent, and the run may be going on;"
                    f" see `koptan ask {self._key.name} --attach`",
                )
            await asyncio.sleep(RECONNECT_PAUSE * failures)

    async def _json(self, method: str, path: str) -> Any:
        async with self._open(method, path) as response:
            try:
                return json.loads(await _read(response))
            except (ValueError, RecursionError):
                raise _not_an_agent() from None

    @asynccontextmanager
    async def _open(
        self, method: str, path: str, body: Obj | None = None
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        async with self._client.session.request(
            method,
            self._client.server + proxy_path(self._key) + path,
            # Not escaped to ASCII, which would take three times the bytes for many scripts.
            data=body and json.dumps(body, ensure_ascii=False).encode(errors="replace"),
            headers={token.HEADER: self._token, "Content-Type": "application/json"},
            timeout=aiohttp.ClientTimeout(connect=15, sock_read=SILENCE_SECONDS),
            allow_redirects=False,
        ) as response:
            if response.status >= 300:
                raise self._refusal(response.status, await _read(response))
            yield response

    def _refusal(self, status: int, body: bytes) -> AgentProblem:
        try:
            answer = dict(json.loads(body))
        except (ValueError, TypeError, RecursionError):
            answer = {}
        if "error" in answer and status == 401:
            return AgentProblem(
                status,
                "WrongToken",
                f"the agent refused the token; {token.KEY_VARIABLE}, if set, must be the operator's"
                " key, and after a new key the agent takes a moment to restart",
            )
        if "error" in answer:
            return AgentProblem(status, _REASONS.get(status, "AgentFailed"), str(answer["error"]))
        said = answer.get("message", f"HTTP {status}")
        if status in (401, 403):
            message = f"{said}; reaching an agent needs get and create on services/proxy"
            return AgentProblem(status, "Forbidden", message)
        return AgentProblem(
            status,
            "AgentUnavailable",
            f"the agent of {self._key} does not answer ({said}); see"
            f" `kubectl describe selfservice {self._key.name} -n {self._key.namespace}`",
        )


def _run_path(run_id: str, action: str) -> str:
    return f"/runs/{quote(run_id, safe='').replace('.', '-')}/{action}"


def _not_an_agent() -> Problem:
    return Problem(Reason.AGENT_FAILED, "the answer is not a Koptan agent's; check spec.agentImage")


async def _read(response: aiohttp.ClientResponse) -> bytes:
    """Bounded, because a tenant chooses the agent's image and the console serves everyone."""
    try:
        await response.content.readexactly(MAX_ANSWER_BYTES)
    except asyncio.IncompleteReadError as whole:
        return whole.partial
    raise _not_an_agent()


async def _events(response: aiohttp.ClientResponse) -> AsyncIterator[Event]:
    rest = b""
    async for chunk in response.content.iter_any():
        *frames, rest = (rest + chunk).split(b"\n\n")
        if len(rest) > MAX_ANSWER_BYTES:
            raise _not_an_agent()
        for frame in frames:
            try:
                event = dict(json.loads(frame.partition(b"\ndata: ")[2]))
            except (ValueError, TypeError, RecursionError):
                raise _not_an_agent() from None
            if not {"runId", "type"} <= event.keys():
                raise _not_an_agent()
            yield event
