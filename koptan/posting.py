"""One request to a server that a tenant named: bounded in time and size, with safe errors."""

import asyncio
import socket
import ssl
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

import httpx

from koptan.errors import Problem
from koptan.reasons import Reason

POST_SECONDS = 15
MAX_ANSWER_BYTES = 16 * 1024
MAX_RETRY_AFTER_SECONDS = 3600


@dataclass(frozen=True)
class HttpAnswer:
    status: int
    headers: httpx.Headers
    body: bytes = b""  # cut at the request's limit

    @property
    def is_success(self) -> bool:
        return 200 <= self.status < 300

    @property
    def is_final_refusal(self) -> bool:
        """Whether the same request would be refused again."""
        return 400 <= self.status < 500 and self.status not in (407, 408, 409, 425, 429)

    @property
    def retry_after(self) -> float | None:
        """The seconds that the server asked for, as a number or as a date."""
        value = self.headers.get("Retry-After", "").strip()
        try:
            if value.isdecimal():
                seconds = float(value)
            else:
                seconds = (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds()
        except (ValueError, TypeError, OverflowError):
            return None
        return min(max(seconds, 1), MAX_RETRY_AFTER_SECONDS)

    def __str__(self) -> str:
        return f"HTTP {self.status} {httpx.codes.get_reason_phrase(self.status)}".strip()


async def post_json(
    http: httpx.AsyncClient, url: str, body: bytes, headers: Mapping[str, str]
) -> HttpAnswer:
    return await send_json(http, "POST", url, body, headers)


async def send_json(
    http: httpx.AsyncClient,
    method: str,
    url: str,
    body: bytes | None,
    headers: Mapping[str, str],
    limit: int = MAX_ANSWER_BYTES,
) -> HttpAnswer:
    """With no answer, raises a Problem that never quotes the URL.

    Only a GET follows redirects, and httpx keeps its Authorization from any other host.
    """
    headers = {"Content-Type": "application/json", "Accept-Encoding": "identity", **headers}
    request = http.stream(
        method, url, content=body, headers=headers, follow_redirects=method == "GET"
    )
    response, content = None, bytearray()
    try:
        async with asyncio.timeout(POST_SECONDS), request as response:
            # Raw, so that a compressed answer is never unpacked.
            async for chunk in response.aiter_raw():
                content += chunk
                if len(content) >= limit:
                    break
    except (httpx.HTTPError, httpx.InvalidURL, OSError, UnicodeError) as error:
        # Once the status has come, the request was taken, whatever becomes of the body.
        if response is None:
            raise Problem(Reason.UNREACHABLE, _explain(error)) from None
    del content[limit:]
    return HttpAnswer(response.status_code, response.headers, bytes(content))


def _explain(error: Exception) -> str:
    """In our own words: a library's may hold the URL, which for a webhook is the secret."""
    causes: list[BaseException] = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        causes.append(cause)
    for kind, words in _EXPLANATIONS:
        if any(isinstance(cause, kind) for cause in causes):
            return words
    return f"the exchange broke off ({type(error).__name__})"


_EXPLANATIONS = (
    (
        ssl.SSLCertVerificationError,
        "the server's certificate is expired, for another name, or from an unknown authority;"
        " an admin can add a private authority with SSL_CERT_FILE",
    ),
    ((TimeoutError, httpx.TimeoutException), f"no answer within {POST_SECONDS} s"),
    (httpx.ProxyError, "the proxy refused the connection; check its rules and NO_PROXY"),
    (socket.gaierror, "the host's name does not resolve; check its spelling"),
    (httpx.ConnectError, "cannot connect; check the host, the port and the scheme"),
    ((httpx.InvalidURL, UnicodeError), "the URL is not valid"),
)
