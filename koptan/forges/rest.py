"""Calls a forge's REST API, and turns each failure into a Problem with its cure."""

import json
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import httpx
from pydantic import BaseModel, ConfigDict, TypeAdapter, ValidationError

from koptan.errors import Problem
from koptan.posting import MAX_RETRY_AFTER_SECONDS, HttpAnswer, send_json
from koptan.reasons import Reason
from koptan.redaction import redact

T = TypeVar("T")
MAX_ANSWER_BYTES = 256 * 1024
# GitHub sends both repositories and a description of up to 256 KiB with each pull request.
MAX_PAGE_BYTES = 8 * 2**20
MAX_PAGES = 20
COMPLAINT_LENGTH = 300
# GitHub's secondary rate limit may come with no header, and then asks for this pause.
SECONDARY_LIMIT_SECONDS = 60
# Azure DevOps answers a bad token with 203 and its sign-in page.
_DENIED = (203, 401, 403, 404)


class Shape(BaseModel):
    """The part of a forge's JSON that Koptan reads. The rest is skipped while parsing."""

    model_config = ConfigDict(str_max_length=2048, defer_build=True)


class ForgeUnavailable(Problem):
    """The forge takes nothing for now, about any repository."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(Reason.FORGE_UNAVAILABLE, message)
        self.retry_after = retry_after


class Refusal(Problem):
    """The forge answered, and did not do what was asked."""

    def __init__(self, status: int, answered: str, cure: str) -> None:
        reason = "AccessDenied" if status in _DENIED else "ForgeUnavailable"
        super().__init__(reason, f"{answered}; {cure}")
        self.status = status
        self.answered = answered


@dataclass(frozen=True)
class Api:
    http: httpx.AsyncClient
    url: str
    authorization: str = field(repr=False)
    secret: str = field(repr=False)
    # What to check when access is denied, such as the permission that this task needs.
    cure: str

    async def send(
        self,
        method: str,
        path: str,
        body: Mapping[str, Any] | None = None,
        *,
        etag: str = "",
        limit: int = MAX_ANSWER_BYTES,
    ) -> HttpAnswer:
        """A successful answer, or 304 if `etag` still holds."""
        if not self.authorization.isascii():
            raise Problem(
                Reason.SECRET_UNAVAILABLE,
                "the token has characters that no token has; store it again",
            )
        headers = {"Authorization": self.authorization, "Accept": "application/json"}
        if etag:
            headers["If-None-Match"] = etag
        content = None if body is None else json.dumps(body).encode()
        try:
            answer = await send_json(self.http, method, self.url + path, content, headers, limit)
        except Problem as problem:
            raise ForgeUnavailable(f"cannot reach {self.url}: {problem.message}") from None
        is_unchanged = bool(etag) and answer.status == 304
        if is_unchanged or (answer.is_success and answer.status not in _DENIED):
            return answer
        raise self._problem(answer)

    async def read(
        self, shape: type[T], method: str, path: str, body: Mapping[str, Any] | None = None
    ) -> T:
        return self.parse(shape, await self.send(method, path, body))

    async def read_pages(
        self, shape: type[T], path: str, is_last: Callable[[T], bool] | None = None
    ) -> list[T]:
        """Every page of `path`, which has a query. By default the Link header tells the last.

        An item that changes meanwhile may move to a page that has been read. So those pages are
        read again, and one that differs is returned in both states.
        """

        async def send(number: int) -> HttpAnswer:
            return await self.send("GET", f"{path}&page={number}", limit=MAX_PAGE_BYTES)

        pages: list[T] = []
        for number in range(1, MAX_PAGES + 1):
            answer = await send(number)
            pages.append(self.parse(shape, answer))
            if is_last(pages[-1]) if is_last else not has_next_page(answer):
                break
        else:
            raise Problem(Reason.FORGE_UNAVAILABLE, f"{self.url} lists over {MAX_PAGES} pages")
        again = [self.parse(shape, await send(number)) for number in range(1, len(pages))]
        return pages + [page for page in again if page not in pages]

    def parse(self, shape: type[T], answer: HttpAnswer) -> T:
        try:
            return TypeAdapter(shape).validate_json(answer.body)
        except ValidationError:
            raise Problem(
                Reason.FORGE_UNAVAILABLE,
                f"the answer of {self.url} was cut short, or is not that of the provider's API;"
                " check baseURL and provider",
            ) from None

    def _problem(self, answer: HttpAnswer) -> Problem:
        complaint = redact(_complaint(answer), [self.secret])[:COMPLAINT_LENGTH]
        answered = f"{self.url} answered {answer.status}" + (f" ({complaint})" if complaint else "")
        wait = answer.retry_after or _until_rate_limit_resets(answer)
        if answer.status == 403 and "rate limit" in complaint.lower():
            wait = wait or SECONDARY_LIMIT_SECONDS
        if answer.status in (429, 502, 503, 504) or wait:
            return ForgeUnavailable(f"{answered}; it will be tried again", wait)
        if answer.status == 401:
            cure = f"the token is wrong or has expired, so store a new one; {self.cure}"
        elif answer.status in _DENIED:
            cure = self.cure
        elif answer.status < 400:
            cure = "if the repository has moved, update source.repo"
        elif answer.status < 500:
            cure = "check the spec"
        else:
            cure = "it will be tried again"
        return Refusal(answer.status, answered, cure)


def has_next_page(answer: HttpAnswer) -> bool:
    # The link itself is not followed: it may name another host, which must not get the token.
    return 'rel="next"' in answer.headers.get("Link", "")


def _until_rate_limit_resets(answer: HttpAnswer) -> float | None:
    """GitHub's hourly limit comes as a 403 with no Retry-After."""
    reset = answer.headers.get("X-RateLimit-Reset", "")
    if answer.headers.get("X-RateLimit-Remaining") != "0" or not reset.isdecimal():
        return None
    return min(max(float(reset) - time.time(), 1), MAX_RETRY_AFTER_SECONDS)


def _complaint(answer: HttpAnswer) -> str:
    """Each forge has its own key for the cause, which may be text, a list or an object."""
    try:
        body = json.loads(answer.body)
        found = [body[key] for key in ("message", "error", "errors") if body.get(key)]
    except (ValueError, AttributeError, RecursionError):
        return ""
    words = " ".join(part if isinstance(part, str) else json.dumps(part) for part in found)
    return " ".join(words.split())
