"""A client of the OCI distribution API, which obeys the proxies, the CA and the address guard."""

import hashlib
import json
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager
from functools import cached_property
from typing import Any, NamedTuple
from urllib.request import parse_http_list, parse_keqv_list

import httpx

from koptan.errors import Problem
from koptan.network import Network
from koptan.reasons import Reason
from koptan.registry.names import DOCKER_HUB, ImageName, canonical_host

# The most that registries themselves accept for a manifest.
MAX_DOCUMENT_BYTES = 4 * 1024 * 1024
_ACCEPT = {
    "Accept": "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json,"
    " application/vnd.docker.distribution.manifest.list.v2+json,"
    " application/vnd.docker.distribution.manifest.v2+json"
}
# `auth` is a user and a password in base64. `identitytoken` is an OAuth 2 refresh token.
Login = Mapping[str, str]
# The `auths` of a Docker configuration, by `host[/path]`.
Logins = Mapping[str, Login]


class RegistryProblem(Problem):
    """`status` is the registry's answer, or 0 if there was none."""

    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__(
            Reason.IMAGE_UNAVAILABLE,
            message,
            "image.credentialsSecret" if status in (401, 403) else "",
        )
        self.status = status


class Manifest(NamedTuple):
    digest: str
    media_type: str
    content: dict[str, Any]


class Registries:
    """Holds the connections. `insecure` hosts have plain HTTP or an untrusted certificate."""

    def __init__(self, network: Network, insecure: Sequence[str] = ()) -> None:
        self._network = network
        self._insecure = {canonical_host(host) for host in insecure}

    @cached_property
    def _checking(self) -> httpx.AsyncClient:
        return self._network.client()

    @cached_property
    def _trusting(self) -> httpx.AsyncClient:
        return self._network.client(verify=False)

    def repository(self, name: ImageName, logins: Logins | None = None) -> "ImageRepository":
        is_insecure = name.host.lower() in self._insecure
        http = self._trusting if is_insecure else self._checking
        return ImageRepository(http, name, entry_for(name, logins or {}), is_insecure)


def entry_for(name: ImageName, logins: Logins) -> Login:
    """The login with the longest scope that covers the repository."""
    scopes = [scope for scope in logins if f"{name.repository}/".startswith(f"{scope}/")]
    return logins[max(scopes, key=len)] if scopes else {}


class ImageRepository:
    """Each method raises a RegistryProblem, or AddressRefused."""

    def __init__(
        self, http: httpx.AsyncClient, name: ImageName, login: Login, is_insecure: bool
    ) -> None:
        self.name = name
        self._http = http
        self._login = login
        self._is_insecure = is_insecure
        self._authorization = ""
        self._scopes: list[str] = []
        host = "registry-1.docker.io" if name.host == DOCKER_HUB else name.host
        self._base = httpx.URL(f"https://{host}/v2/{name.path}/")

    def also_pull(self, path: str) -> None:
        """Let the token read another repository too. Not every registry's challenge says so."""
        if (scope := f"repository:{path}:pull") not in self._scopes:
            self._scopes.append(scope)
            self._authorization = ""

    async def digest(self, reference: str) -> str:
        """By HEAD, which registries do not count as a pull."""
        async with self.stream("HEAD", f"manifests/{reference}", headers=_ACCEPT) as response:
            digest: str = response.headers.get("Docker-Content-Digest", "")
        return digest or (await self.manifest(reference)).digest

    async def manifest(self, reference: str) -> Manifest:
        async with self.stream("GET", f"manifests/{reference}", headers=_ACCEPT) as response:
            body = await self._read(response)
        digest = f"sha256:{hashlib.sha256(body).hexdigest()}"
        return Manifest(digest, response.headers.get("Content-Type", ""), self._parse(body))

    async def document(self, digest: str) -> dict[str, Any]:
        """A small blob of JSON, such as an image's configuration."""
        async with self.stream("GET", f"blobs/{digest}") as response:
            return self._parse(await self._read(response))

    @asynccontextmanager
    async def stream(self, method: str, path: str, **options: Any) -> AsyncIterator[httpx.Response]:
        """A successful response to read. `path` is below the repository, or an upload's URL."""
        try:
            response = await self._send(method, path, options)
            if response.status_code == 401:
                await response.aclose()
                await self._log_in(response.headers.get("WWW-Authenticate", ""))
                response = await self._send(method, path, options)
            async with aclosing(response):
                if not response.is_success:
                    raise self._refusal(response.status_code, path)
                yield response
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise RegistryProblem(
                f"cannot reach the registry {self.name.host}: {str(error) or type(error).__name__};"
                " check its name, the proxy and the CA, or list it in insecureRegistries"
            ) from None

    async def _send(self, method: str, path: str, options: dict[str, Any]) -> httpx.Response:
        url = self._base.join(path)
        request = self._http.build_request(method, url, **options)
        if self._authorization and url.netloc == self._base.netloc:
            request.headers["Authorization"] = self._authorization
        try:
            # Blobs often lie on another host. httpx drops the login on the way there.
            return await self._http.send(request, stream=True, follow_redirects=True)
        except httpx.ConnectError:
            # By this request's URL: another may have turned to plain HTTP meanwhile.
            if not self._is_insecure or url.scheme == "http" or "://" in path:
                raise
        self._base = self._base.copy_with(scheme="http")
        return await self._send(method, path, options)

    async def _log_in(self, challenge: str) -> None:
        scheme, _, parameters = challenge.partition(" ")
        password = self._login.get("auth")
        basic = {"Authorization": f"Basic {password}"} if password else {}
        if scheme.lower() != "bearer":
            self._authorization = basic.get("Authorization", "")
            return
        items = [item for item in parse_http_list(parameters) if item.partition("=")[2]]
        asked = parse_keqv_list(items)
        realm = httpx.URL(asked.get("realm", ""))
        if realm.scheme != "https" and not self._is_insecure:
            raise RegistryProblem(f"{self.name.host} asks for a login without https", 401)
        scopes = asked.get("scope", f"repository:{self.name.path}:pull").split()
        scopes += [scope for scope in self._scopes if scope not in scopes]
        wanted = {"service": asked.get("service", ""), "scope": scopes}
        if token := self._login.get("identitytoken"):
            grant = {"grant_type": "refresh_token", "refresh_token": token, "client_id": "koptan"}
            form = {**wanted, **grant, "scope": " ".join(scopes)}
            request = self._http.stream("POST", realm, data=form)
        else:
            request = self._http.stream("GET", realm.copy_merge_params(wanted), headers=basic)
        async with request as response:
            if not response.is_success:
                raise self._refusal(response.status_code, "")
            answer = self._parse(await self._read(response))
        self._authorization = f"Bearer {answer.get('token') or answer.get('access_token')}"

    def _refusal(self, status: int, path: str) -> RegistryProblem:
        repository = self.name.repository
        if status == 404:
            message = f"{repository} has no {path.rpartition('/')[2]}; push it, or correct the name"
        elif status in (401, 403) and self._login:
            message = f"the registry refused the login for {repository}; check its name and Secret"
        elif status in (401, 403):
            message = f"{repository} needs a login, or does not exist; set image.credentialsSecret"
        else:
            message = f"the registry answered HTTP {status} for {repository}"
        return RegistryProblem(message, status)

    async def _read(self, response: httpx.Response) -> bytes:
        body = bytearray()
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > MAX_DOCUMENT_BYTES:
                raise RegistryProblem(f"{self.name.host} sent a document of over 4 MiB", 200)
        return bytes(body)

    def _parse(self, body: bytes) -> dict[str, Any]:
        try:
            return dict(json.loads(body))
        except (ValueError, TypeError, RecursionError):
            message = f"{self.name.host} did not answer as a registry does; check the name"
            raise RegistryProblem(message, 200) from None
