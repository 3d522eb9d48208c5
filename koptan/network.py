"""How Koptan reaches other hosts: proxies, certificate authorities and the address guard."""

import asyncio
import ipaddress
import re
import socket
import ssl
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from http.cookiejar import CookieJar, DefaultCookiePolicy
from pathlib import Path
from typing import Any, Self

import certifi
import httpcore
import httpx

from koptan import __version__
from koptan.addresses import IpAddress, bypasses_proxy, parse_address
from koptan.errors import Problem
from koptan.reasons import Reason
from koptan.settings import IpNetwork

# A Pod gets the private authorities in this variable; Linux allows a variable 128 KiB.
EXTRA_CA_VARIABLE = "KOPTAN_EXTRA_CA"
MAX_EXTRA_CA_BYTES = 120_000
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----(.+?)-----END CERTIFICATE-----", re.DOTALL)
_IDLE_CONNECTIONS, _IDLE_SECONDS = 20, 90
# All of 0.0.0.0/8 means "this host", and AWS's IPv6 metadata address is not link-local.
_ALSO_REFUSED = (ipaddress.ip_network("0.0.0.0/8"), ipaddress.ip_network("fd00:ec2::254/128"))


class AddressRefused(Problem):
    def __init__(self, address: IpAddress) -> None:
        super().__init__(
            Reason.ADDRESS_REFUSED,
            f"address {address} is loopback, link-local or unspecified, so Koptan does not connect"
            " to it; an admin can allow it with --allowed-destinations (allowedDestinations)",
        )


def is_refused(address: IpAddress, allowed: Sequence[IpNetwork]) -> bool:
    local = address.is_loopback or address.is_link_local or address.is_unspecified
    local = local or any(address in network for network in _ALSO_REFUSED)
    return local and not any(address in network for network in allowed)


@dataclass(frozen=True)
class Network:
    http_proxy: str = field(default="", repr=False)
    https_proxy: str = field(default="", repr=False)
    no_proxy: str = ""
    extra_ca: str = field(default="", repr=False)  # PEM; trusted beside the public roots
    allowed: Sequence[IpNetwork] = ()

    @classmethod
    def from_environ(cls, environ: Mapping[str, str], allowed: Sequence[IpNetwork] = ()) -> Self:
        ca_file = environ.get("SSL_CERT_FILE")
        return cls(
            _proxy_url(environ, "HTTP_PROXY"),
            _proxy_url(environ, "HTTPS_PROXY"),
            _either_case(environ, "NO_PROXY"),
            _private_authorities(Path(ca_file)) if ca_file else "",
            allowed,
        )

    def proxy_for(self, scheme: str, host: str, port: int) -> str:
        """The proxy that a request goes through, or the empty string."""
        proxy = {"http": self.http_proxy, "https": self.https_proxy}.get(scheme, "")
        return "" if bypasses_proxy(self.no_proxy, host, port) else proxy

    def pod_environment(self) -> dict[str, str]:
        """The variables for a Pod. Tools disagree on letter case, so it gets both."""
        proxies = {
            "HTTP_PROXY": self.http_proxy,
            "HTTPS_PROXY": self.https_proxy,
            "NO_PROXY": self.no_proxy,
        }
        lower = {name.lower(): value for name, value in proxies.items()}
        variables = {**proxies, **lower, EXTRA_CA_VARIABLE: self.extra_ca}
        return {name: value for name, value in variables.items() if value}

    def ca_bundle(self) -> str:
        return certifi.contents() + self.extra_ca

    @cached_property
    def ssl_context(self) -> ssl.SSLContext:
        context = ssl.create_default_context(cafile=certifi.where(), cadata=self.extra_ca or None)
        # As git and curl do, accept private authorities that lack the newer extensions.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        return context

    async def resolve(self, host: str, port: int) -> list[IpAddress]:
        """The host's addresses, all of which passed the guard. Raises OSError if it has none."""
        loop = asyncio.get_running_loop()
        try:
            found = await loop.getaddrinfo(host, port, type=socket.SOCK_STREAM)
        except UnicodeError:
            raise socket.gaierror(socket.EAI_NONAME, "not a valid host name") from None
        addresses = dict.fromkeys(parse_address(str(entry[4][0])) for entry in found)
        return [self._guarded(address) for address in addresses if address]

    def check_proxied(self, host: str) -> None:
        """Behind a proxy, which resolves names itself, only what the URL spells can be judged."""
        if f".{host.lower().rstrip('.')}".endswith(".localhost"):
            host = "127.0.0.1"
        if address := parse_address(host) or _legacy_ipv4(host):
            self._guarded(address)

    def _guarded(self, address: IpAddress) -> IpAddress:
        if is_refused(address, self.allowed):
            raise AddressRefused(address)
        return address

    def client(self, timeout: float = 15, *, verify: bool = True) -> httpx.AsyncClient:
        """An HTTP client that obeys the proxies, trusts the CA and raises AddressRefused."""
        return httpx.AsyncClient(
            transport=_Router(self, verify),
            timeout=timeout,
            trust_env=False,
            headers={"User-Agent": f"koptan-operator/{__version__}"},
            # One client serves every tenant, so it keeps nothing that a server sets.
            cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])),
        )


def _legacy_ipv4(host: str) -> IpAddress | None:
    """Spellings such as 0x7f.1, which a proxy's resolver would accept."""
    try:
        return ipaddress.IPv4Address(socket.inet_aton(host))
    except (OSError, ValueError):
        return None


def _either_case(environ: Mapping[str, str], name: str) -> str:
    return (environ.get(name) or environ.get(name.lower(), "")).strip()


def _proxy_url(environ: Mapping[str, str], name: str) -> str:
    if not (value := _either_case(environ, name)):
        return ""
    value = value if "://" in value else f"http://{value}"
    try:
        url = httpx.URL(value)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host:
        raise Problem(Reason.INVALID_SETTING, f"{name}: write the proxy as http://host:port")
    return value


def _private_authorities(path: Path) -> str:
    """The certificates in the file that are not public roots."""

    def bodies(pem: str) -> dict[str, str]:
        return {"".join(match[1].split()): match[0] for match in _CERTIFICATE.finditer(pem)}

    try:
        given = bodies(path.read_text(errors="replace"))
        ssl.create_default_context(cadata="\n".join(given.values()) or "none")
    except (OSError, TypeError) as error:
        raise Problem(
            Reason.INVALID_SETTING, f"SSL_CERT_FILE: {path} must hold PEM certificates ({error})"
        ) from None
    public = bodies(certifi.contents())
    extra = "".join(f"{pem}\n" for body, pem in given.items() if body not in public)
    if len(extra) > MAX_EXTRA_CA_BYTES:
        raise Problem(
            Reason.INVALID_SETTING,
            f"SSL_CERT_FILE: {path} has over {MAX_EXTRA_CA_BYTES} bytes of private certificates;"
            " keep only your own authorities in it, as the public roots are trusted anyway",
        )
    return extra


class _GuardedSockets(httpcore.AnyIOBackend):
    """Connects to the very address that was checked, so DNS can't change it in between."""

    def __init__(self, network: Network) -> None:
        self._network = network

    async def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,
        local_address: str | None = None,
        socket_options: Iterable[Any] | None = None,
    ) -> httpcore.AsyncNetworkStream:
        try:
            # Not wait_for: in Python 3.11 it drops a cancellation that comes with the result.
            async with asyncio.timeout(timeout):
                *others, last = await self._network.resolve(host, port)
        except OSError as error:
            raise httpcore.ConnectError(f"cannot resolve the host name: {error}") from None
        for address in others:
            try:
                return await super().connect_tcp(str(address), port, timeout and timeout / 3)
            except (httpcore.ConnectError, httpcore.ConnectTimeout):
                continue
        return await super().connect_tcp(str(last), port, timeout)


class _GuardedTransport(httpx.AsyncBaseTransport):
    """httpx's own transport has no parameter for the sockets that it uses."""

    def __init__(self, network: Network, tls: ssl.SSLContext) -> None:
        self._connections = httpcore.AsyncConnectionPool(
            ssl_context=tls,
            max_connections=None,
            max_keepalive_connections=_IDLE_CONNECTIONS,
            keepalive_expiry=_IDLE_SECONDS,
            network_backend=_GuardedSockets(network),
        )

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        url = request.url
        assert isinstance(request.stream, httpx.AsyncByteStream)
        sent = httpcore.Request(
            request.method,
            httpcore.URL(scheme=url.scheme, host=url.raw_host, port=url.port, target=url.raw_path),
            headers=request.headers.raw,
            content=request.stream,
            extensions=request.extensions,
        )
        with _as_httpx_errors():
            answer = await self._connections.handle_async_request(sent)
        return httpx.Response(
            answer.status,
            headers=answer.headers,
            stream=_Body(answer),
            extensions=answer.extensions,
        )

    async def aclose(self) -> None:
        await self._connections.aclose()


class _Body(httpx.AsyncByteStream):
    def __init__(self, answer: httpcore.Response) -> None:
        self._answer = answer

    async def __aiter__(self) -> AsyncIterator[bytes]:
        with _as_httpx_errors():
            async for chunk in self._answer.aiter_stream():
                yield chunk

    async def aclose(self) -> None:
        await self._answer.aclose()


@contextmanager
def _as_httpx_errors() -> Iterator[None]:
    try:
        yield
    except (
        httpcore.TimeoutException,
        httpcore.NetworkError,
        httpcore.ProtocolError,
        httpcore.UnsupportedProtocol,
    ) as error:
        # httpx has an error of the same name for each of these.
        raise getattr(httpx, type(error).__name__, httpx.TransportError)(str(error)) from error


class _Router(httpx.AsyncBaseTransport):
    """Chooses the proxy for each request: httpx's own choice ignores CIDR ranges."""

    def __init__(self, network: Network, verify: bool) -> None:
        self._network = network
        self._verify = verify
        self._transports: dict[str, httpx.AsyncBaseTransport] = {}

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        url = request.url
        port = url.port or (443 if url.scheme == "https" else 80)
        if proxy := self._network.proxy_for(url.scheme, url.host, port):
            self._network.check_proxied(url.host)
        if proxy not in self._transports:
            self._transports[proxy] = self._transport(proxy)
        return await self._transports[proxy].handle_async_request(request)

    def _transport(self, proxy: str) -> httpx.AsyncBaseTransport:
        """With no cap on connections: hung hosts would fill it, and starve the others."""
        trusted = self._network.ssl_context
        tls = trusted if self._verify else httpx.create_ssl_context(verify=False)
        if not proxy:
            return _GuardedTransport(self._network, tls)
        limits = httpx.Limits(
            max_keepalive_connections=_IDLE_CONNECTIONS, keepalive_expiry=_IDLE_SECONDS
        )
        via = httpx.Proxy(proxy, ssl_context=trusted if proxy.startswith("https") else None)
        return httpx.AsyncHTTPTransport(verify=tls, limits=limits, proxy=via)

    async def aclose(self) -> None:
        for transport in self._transports.values():
            await transport.aclose()
