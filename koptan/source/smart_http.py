"""Lists refs over git's smart HTTP protocol, at a 25th of the cost of a git process."""

import asyncio
import re
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from typing import Any

import httpx

from koptan.errors import Problem
from koptan.reasons import Reason
from koptan.source.refs import PEELED
from koptan.source.remote import LOGIN_FIELD, RemoteLogin, Unreachable
from koptan.source.url import RepoUrl

MAX_LISTING_BYTES = 64 * 1024 * 1024
LISTING_SECONDS = 20
_MAX_REDIRECTS = 5
_ADVERTISEMENT = "/info/refs?service=git-upload-pack"
_REF = re.compile(rb"([0-9a-f]{40}) ([^\0\s]+)(?:.* peeled:([0-9a-f]{40}))?")
_NOT_GIT = "the answer is not git's smart HTTP protocol; check that source.repo is a clone URL"


@dataclass(frozen=True, slots=True)
class Location:
    """Where the repository is after redirects."""

    url: RepoUrl
    speaks_v2: bool
    gets_token: bool


async def locate(http: httpx.AsyncClient, url: RepoUrl, login: RemoteLogin) -> Location:
    here = url
    for _ in range(_MAX_REDIRECTS):
        same_host = (here.scheme, here.authority) == (url.scheme, url.authority)
        request = _request(http, here, login if same_host else RemoteLogin(), "GET", _ADVERTISEMENT)
        async with request as response:
            if response.next_request:
                here = _redirected(here, str(response.next_request.url))
                continue
            speaks_v2 = False
            async with aclosing(_lines(here, response)) as lines:
                async for line in lines:
                    if line == b"object-format=sha256\n":
                        raise Problem(
                            Reason.INVALID_SOURCE, f"{url} uses SHA-256; Koptan needs SHA-1"
                        )
                    speaks_v2 |= line == b"version 2\n"
                    if _REF.match(line):
                        break
            return Location(here, speaks_v2, same_host)
    raise Unreachable(url, f"more than {_MAX_REDIRECTS} redirects")


async def list_refs(
    http: httpx.AsyncClient,
    location: Location,
    login: RemoteLogin,
    prefixes: Iterable[str],
    found: Callable[[str, str], None],
) -> None:
    """Calls `found(ref, sha)` for the refs with these prefixes; an old server sends them all."""
    url, login = location.url, login if location.gets_token else RemoteLogin()
    if location.speaks_v2:
        arguments = ["peel", *(f"ref-prefix {prefix}" for prefix in sorted(prefixes))]
        body = _packet("command=ls-refs") + b"0001" + b"".join(map(_packet, arguments)) + b"0000"
        request = _request(http, url, login, "POST", "/git-upload-pack", content=body)
    else:
        request = _request(http, url, login, "GET", _ADVERTISEMENT)
    async with request as response, aclosing(_lines(url, response)) as lines:
        async for line in lines:
            if match := _REF.match(line):
                ref = match[2].decode(errors="replace")
                found(ref, match[1].decode())
                if match[3]:
                    found(ref + PEELED, match[3].decode())


def _packet(text: str) -> bytes:
    data = text.encode() + b"\n"
    return b"%04x%s" % (len(data) + 4, data)


def _redirected(url: RepoUrl, target: str) -> RepoUrl:
    if not target.endswith(_ADVERTISEMENT) or not target.startswith(("https:", f"{url.scheme}:")):
        raise Problem(
            Reason.REVISION_UNRESOLVED,
            f"{url} redirects to a page that is no repository, such as a sign-in page;"
            " check source.repo, and give a private repository a source.secretRef",
            LOGIN_FIELD,
        )
    return RepoUrl.parse(target.removesuffix(_ADVERTISEMENT))


@asynccontextmanager
async def _request(
    http: httpx.AsyncClient,
    url: RepoUrl,
    login: RemoteLogin,
    method: str,
    path: str,
    **options: Any,
) -> AsyncIterator[httpx.Response]:
    headers = {
        "Git-Protocol": "version=2",
        "Content-Type": "application/x-git-upload-pack-request",
        # Some hosts speak the smart protocol only to agents whose name starts so.
        "User-Agent": f"git/2 {http.headers['User-Agent']}",
        "Accept-Encoding": "identity",
    }
    if login.token:
        headers["Authorization"] = login.authorization
    try:
        async with (
            asyncio.timeout(LISTING_SECONDS),
            http.stream(method, f"{url}{path}", headers=headers, **options) as response,
        ):
            _check(url, login, response.status_code)
            yield response
    except (TimeoutError, httpx.TimeoutException):
        raise Unreachable(url, "the host did not answer in time") from None
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        cause = login.redact(str(error))[:300] or type(error).__name__
        if "CERTIFICATE_VERIFY_FAILED" in cause:
            cause += "; for a private CA, an admin can set SSL_CERT_FILE on the operator"
        raise Unreachable(url, cause) from None


def _check(url: RepoUrl, login: RemoteLogin, status: int) -> None:
    # Azure DevOps answers a bad token with 203 and its sign-in page.
    if status in (203, 401, 403, 404):
        cure = "check source.repo, and give a private repository a source.secretRef"
        if login.token:
            cure = (
                "check source.repo, and that the token in source.secretRef may read it; if the"
                " token belongs with a user's name, put that in the Secret's key username"
            )
        answer = "was not found" if status == 404 else "refused access"
        raise Problem(
            Reason.REVISION_UNRESOLVED, f"{url} {answer} (HTTP {status}); {cure}", LOGIN_FIELD
        )
    if status >= 400:
        raise Unreachable(url, f"the host answered HTTP {status}")


async def _lines(url: RepoUrl, response: httpx.Response) -> AsyncGenerator[bytes, None]:
    """The payloads of git's pkt-lines. An answer that is cut short is an error, not fewer refs."""
    buffer, total, flushed = b"", 0, False
    async for chunk in response.aiter_raw():
        total += len(chunk)
        if total > MAX_LISTING_BYTES:
            raise Unreachable(url, f"its list of refs is over {MAX_LISTING_BYTES >> 20} MiB")
        buffer, start = buffer + chunk, 0
        while len(buffer) - start >= 4:
            if not re.fullmatch(rb"[0-9a-f]{4}", header := buffer[start : start + 4]):
                raise Unreachable(url, _NOT_GIT)
            end = start + max(4, int(header, 16))
            if end > len(buffer):
                break
            flushed = header == b"0000"
            yield buffer[start + 4 : end]
            start = end
        buffer = buffer[start:]
    if buffer or not flushed:
        raise Unreachable(url, _NOT_GIT)
