"""The Kubernetes API client: the only module that imports `kubernetes`."""

import asyncio
import copy
import json
import os
from base64 import b64encode
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar

import aiohttp
from kubernetes.aio import config
from kubernetes.aio.client import Configuration
from kubernetes.aio.client.rest import RESTClientObject
from kubernetes.aio.config import kube_config

from koptan import __version__
from koptan.errors import Problem
from koptan.kube import login_plugin
from koptan.kube.decoding import decode
from koptan.kube.kinds import Kind, Obj, key_of
from koptan.kube.names import MANAGER
from koptan.reasons import Reason

PAGE_SIZE = 50
# Fifty ordinary objects fit. Fifty of the largest would take 75 MiB, before they are decoded.
PAGE_BYTES = 2**20
REQUEST_SECONDS = 20
# aiohttp uses its pooled connections in turn, so all that a burst opens would stay open.
REQUESTS_AT_ONCE = 12
_ACCOUNT_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1"
_NO_OBJECT = "absent,!absent"  # a label selector
_APPLY = "application/apply-patch+yaml"
_READS = ("GET", "HEAD")
_GO_ESCAPES = {ord(each): f"\\u{ord(each):04x}" for each in "<>&\u2028\u2029"}

T = TypeVar("T")


class ApiError(Exception):
    """The API server's refusal."""

    def __init__(self, status: int, message: str, causes: Sequence[Obj] = ()) -> None:
        super().__init__(message)
        self.status = status
        self.message = message
        # For an invalid object: each `field` that is wrong, with its `message`.
        self.causes = causes

    @property
    def is_refusal(self) -> bool:
        """Whether admission, quota, RBAC or validation said no, so that a retry won't help."""
        is_webhook_down = self.status == 500 and "failed calling webhook" in self.message
        return is_webhook_down or self.status in (400, 403, 422)


# What a request can raise when the server is away, slow or refusing.
API_FAILURES = (ApiError, aiohttp.ClientError, TimeoutError)


class Client:
    """Plain dicts in and out. Proxy variables never apply; a kubeconfig's proxy-url does."""

    def __init__(self, configuration: Any, namespace: str, user_agent: str) -> None:
        self.namespace = namespace
        self.server: str = configuration.host.rstrip("/")
        # Called before each write; it raises to stop a replica that no longer leads.
        self.before_write: Callable[[], None] = lambda: None
        # Called with the method, the path and the answer of each write that was no dry run.
        self.after_write: Callable[[str, str, Obj], None] = lambda *_: None
        self._configuration = configuration
        self._user_agent = user_agent
        self._turns = asyncio.Semaphore(REQUESTS_AT_ONCE)
        self._lists_from_cache = False
        self._log_in: Callable[[], Awaitable[object]] | None = None
        self.session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(
                ssl=RESTClientObject(configuration).ssl_context, limit=0
            ),
            headers={"User-Agent": user_agent},
            proxy=configuration.proxy,
            middlewares=[self._authenticate],
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    @classmethod
    async def connect(
        cls, kubeconfig: str = "", context: str = "", user_agent: str = f"koptan/{__version__}"
    ) -> Self:
        """Use the named kubeconfig, else KUBECONFIG, the Pod's account, or ~/.kube/config."""
        configuration = Configuration()
        configuration.proxy = None
        configuration.disable_strict_ssl_verification = True
        log_in = partial(_configure, configuration, kubeconfig, context)
        client = cls(configuration, await log_in(), user_agent)
        client._log_in = log_in
        return client

    def for_token(self, token: str) -> "Client":
        """A client for the same server that has only this bearer token's rights."""
        configuration = Configuration(host=self.server, api_key={"BearerToken": f"Bearer {token}"})
        for name in ("ssl_ca_cert", "verify_ssl", "tls_server_name", "proxy"):
            setattr(configuration, name, getattr(self._configuration, name))
        configuration.disable_strict_ssl_verification = True
        return Client(configuration, self.namespace, self._user_agent)

    def address(self) -> Obj:
        """How to reach and trust this server, as the `cluster` of a kubeconfig."""
        known = self._configuration
        authority = known.ssl_ca_cert and b64encode(Path(known.ssl_ca_cert).read_bytes()).decode()
        fields = {
            "server": self.server,
            "certificate-authority-data": authority,
            "insecure-skip-tls-verify": not known.verify_ssl,
            "tls-server-name": known.tls_server_name,
        }
        return {name: value for name, value in fields.items() if value}

    @property
    def unfenced(self) -> Self:
        """The same connection without `before_write`, for what a standby may write too."""
        twin = copy.copy(self)
        twin.before_write = lambda: None
        twin._turns = asyncio.Semaphore(REQUESTS_AT_ONCE)  # the Lease must not wait behind work
        return twin

    @property
    def for_display(self) -> Self:
        """The same connection, whose `list_all` is quicker and may be a moment old."""
        twin = copy.copy(self)
        twin._lists_from_cache = True
        return twin

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.session.close()

    async def _authenticate(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        request.server_hostname = self._configuration.tls_server_name
        token = await self._sign(request)
        response = await send(request)
        if response.status == 401 and self._log_in:
            # The token was revoked or has expired; its file or its plugin may have a new one.
            with suppress(Problem):
                await self._log_in()
            if await self._sign(request) != token:
                response.release()
                return await send(request)
        return response

    async def _sign(self, request: aiohttp.ClientRequest) -> str | None:
        # Asked for each request, as the kubelet rotates a ServiceAccount's token.
        if token := await self._configuration.get_api_key_with_prefix("BearerToken"):
            request.headers["Authorization"] = token.strip()
        return request.headers.get("Authorization")

    @asynccontextmanager
    async def stream(
        self,
        method: str,
        path: str,
        *,
        body: Any = None,
        params: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
        silence: float | None = REQUEST_SECONDS,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """A successful response to read. `silence` bounds each wait, to notice a dead link."""
        if method not in _READS:
            self.before_write()
        headers = {"Content-Type": "application/json", **(headers or {})}
        async with self.session.request(
            method,
            self.server + path,
            params=params,
            data=None if body is None else _encoded(body, headers["Content-Type"]),
            headers=headers,
            timeout=aiohttp.ClientTimeout(sock_connect=10, connect=15, sock_read=silence),
            allow_redirects=False,
        ) as response:
            if response.status >= 300:
                raise await _error_of(response)
            yield response

    async def request(self, method: str, path: str, **options: Any) -> Obj:
        async with self._turns, self.stream(method, path, **options) as response:
            answer: Obj = decode(await response.read())
        if method not in _READS and "dryRun" not in (options.get("params") or {}):
            self.after_write(method, path, answer)
        return answer

    async def get(self, kind: Kind, namespace: str, name: str) -> Obj | None:
        try:
            return await self.request("GET", kind.path(namespace, name))
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    async def pages(
        self,
        kind: Kind,
        namespace: str = "",
        *,
        labels: str = "",
        metadata_only: bool = False,
        from_cache: bool = False,
        decode_page: Callable[[bytes], Any] = decode,
    ) -> AsyncIterator[tuple[list[Obj], str]]:
        """Each page's objects, with the resourceVersion of the list.

        A page has at most PAGE_BYTES, or a single object. `from_cache` lists the state that the
        server's cache has, which spares it decoding each object and may be a moment old.
        """
        path, limit = kind.path(namespace), PAGE_SIZE
        headers = {"Accept": _METADATA_ONLY} if metadata_only else None
        position = await self._position_of_cache(path) if from_cache else {}
        while True:
            params = {"labelSelector": labels, "limit": str(limit), **position}
            async with self._turns, self.stream("GET", path, params=params, headers=headers) as got:
                text = await got.read() if limit == 1 else await _read_up_to(got, PAGE_BYTES)
            if text is None:
                limit = max(1, limit // 4)
                continue
            page = decode_page(text)
            # Items of built-in kinds come without their type.
            identity = {"apiVersion": kind.api_version, "kind": kind.name}
            items = [{**item, **identity} for item in page["items"] or []]
            yield items, page["metadata"]["resourceVersion"]
            if not page["metadata"].get("continue"):
                return
            position = {"continue": page["metadata"]["continue"]}
            # Aim at three quarters of a page, so that slightly larger objects fit at the first try.
            limit = max(1, min(PAGE_SIZE, limit * PAGE_BYTES * 3 // 4 // len(text)))

    async def _position_of_cache(self, path: str) -> dict[str, str]:
        """Version 0 reads the cache too, but all in one page. So it is asked only how far it is."""
        params = {"resourceVersion": "0", "labelSelector": _NO_OBJECT}
        version = (await self.request("GET", path, params=params))["metadata"]["resourceVersion"]
        return {"resourceVersion": version, "resourceVersionMatch": "Exact"}

    async def list_all(self, kind: Kind, namespace: str = "", **options: Any) -> list[Obj]:
        async def read(from_cache: bool) -> list[Obj]:
            pages = self.pages(kind, namespace, from_cache=from_cache, **options)
            return [obj async for page, _ in pages for obj in page]

        return await (cache_first(read) if self._lists_from_cache else read(False))

    async def watch(
        self,
        kind: Kind,
        namespace: str = "",
        *,
        version: str = "",
        labels: str = "",
        name: str = "",
        seconds: int = 60,
    ) -> AsyncIterator[tuple[str, Obj]]:
        """(type, object) for about `seconds`. Without a version, present objects come first."""
        params = {
            "watch": "true",
            "resourceVersion": version,
            "labelSelector": labels,
            "fieldSelector": f"metadata.name={name}" if name else "",
            "allowWatchBookmarks": "true" if version else "false",
            "timeoutSeconds": str(seconds),
        }
        path = kind.path(namespace)
        async with self.stream("GET", path, params=params, silence=seconds + 10) as response:
            # One object can be longer than aiohttp's limit for a line.
            rest = b""
            async for chunk in response.content.iter_any():
                *lines, rest = (rest + chunk).split(b"\n")
                for event in map(decode, lines):
                    if event["type"] == "ERROR":
                        raise ApiError(event["object"]["code"], event["object"]["message"])
                    yield event["type"], event["object"]

    async def create(self, kind: Kind, obj: Obj) -> Obj:
        path = kind.path(obj["metadata"].get("namespace", ""))
        return await self.request("POST", path, body=obj, params={"fieldManager": MANAGER})

    async def replace(self, kind: Kind, obj: Obj, subresource: str = "") -> Obj:
        path = kind.path(*key_of(obj), subresource)
        return await self.request("PUT", path, body=obj, params={"fieldManager": MANAGER})

    async def apply(self, kind: Kind, obj: Obj, manager: str = MANAGER) -> Obj:
        """Server-side apply. A resourceVersion in `obj` makes it conditional."""
        return await self.request(
            "PATCH",
            kind.path(*key_of(obj)),
            body=obj,
            params={"fieldManager": manager, "force": "true"},
            headers={"Content-Type": _APPLY},
        )

    async def patch(
        self, kind: Kind, namespace: str, name: str, changes: Obj, subresource: str = ""
    ) -> Obj:
        """A JSON merge patch: None removes a field, and a list replaces the whole list."""
        headers = {"Content-Type": "application/merge-patch+json"}
        path = kind.path(namespace, name, subresource)
        return await self.request("PATCH", path, body=changes, headers=headers)

    async def delete(self, kind: Kind, namespace: str, name: str, uid: str = "") -> Obj | None:
        """The server's answer, or None if it was gone. With a UID, never a later namesake."""
        options: Obj = {"propagationPolicy": "Background"}
        if uid:
            options["preconditions"] = {"uid": uid}
        try:
            return await self.request("DELETE", kind.path(namespace, name), body=options)
        except ApiError as error:
            if error.status in (404, 409):
                return None
            raise


def _encoded(body: Any, content_type: str) -> bytes:
    if content_type != _APPLY:
        # Spelled as Go spells it: a ControllerRevision's data is compared byte for byte, so one
        # in another spelling refuses every patch, the garbage collector's too.
        text = json.dumps(body, ensure_ascii=False, sort_keys=True, separators=(",", ":"))
        return text.translate(_GO_ESCAPES).encode(errors="backslashreplace")
    # An apply is read as YAML, which refuses JSON's surrogate pairs, and a raw DEL or C1 control.
    # Python's backslash escapes are valid YAML.
    text = json.dumps(body, ensure_ascii=False).replace("\x7f", "\\x7f")
    return text.encode("ascii", "backslashreplace")


async def cache_first(read: Callable[[bool], Awaitable[T]]) -> T:
    """`read` lists one kind, and is told whether to ask the server's cache."""
    try:
        return await read(True)
    except ApiError as error:
        # The cache's version of a quiet kind can be older than etcd keeps.
        if error.status != 410:
            raise
        return await read(False)


async def _read_up_to(response: aiohttp.ClientResponse, most_bytes: int) -> bytes | None:
    """None for a longer answer."""
    try:
        await response.content.readexactly(most_bytes + 1)
    except asyncio.IncompleteReadError as whole:
        return whole.partial
    return None


async def _run_login_plugin(kubeconfig: Any, context: Obj) -> None:
    """Replaces the user's `exec` with what that plugin gives.

    The library would run it with its prompts hidden, and go on with no login if it fails.
    """
    entry = kubeconfig["users"].get_with_name(context.get("user"), safe=True)
    user = (entry.safe_get("user") if entry else None) or {}
    if plugin := user.pop("exec", None):
        server = kubeconfig["clusters"].get_with_name(context["cluster"])["cluster"]["server"]
        folder = Path(entry.path).absolute().parent
        status = await login_plugin.credentials(plugin, server, str(folder))
        if status.get("token"):
            user["token"] = status["token"]
        else:
            user["client-certificate-data"] = b64encode(status["clientCertificateData"].encode())
            user["client-key-data"] = b64encode(status["clientKeyData"].encode())


async def _configure(configuration: Any, kubeconfig: str, context: str) -> str:
    """Fill in the server and the credentials, and return the default namespace."""
    path = kubeconfig or os.environ.get("KUBECONFIG")
    try:
        if not path and not context and _ACCOUNT_NAMESPACE.exists():
            config.load_incluster_config(configuration)
            return _ACCOUNT_NAMESPACE.read_text().strip()
        merged = kube_config.KubeConfigMerger(path or kube_config.KUBE_CONFIG_DEFAULT_LOCATION)
        loader = kube_config.KubeConfigLoader(
            merged.config, active_context=context or None, config_base_path=None
        )
        await _run_login_plugin(merged.config, loader.current_context["context"])
        await loader.load_and_set(configuration)
    except (config.ConfigException, OSError) as error:
        raise Problem(
            Reason.NO_CLUSTER,
            f"no usable kubeconfig ({error}); set KUBECONFIG, pass --kubeconfig,"
            " or start a cluster with `koptan sandbox up`",
        ) from None
    return str(loader.current_context["context"].get("namespace", "default"))


async def _error_of(response: aiohttp.ClientResponse) -> ApiError:
    text = (await response.read()).decode(errors="replace")
    try:
        answer = json.loads(text)
        message = str(answer["message"])
        return ApiError(response.status, message, answer.get("details", {}).get("causes", []))
    except (ValueError, KeyError, TypeError, AttributeError):
        return ApiError(response.status, text.strip()[:1000] or f"HTTP {response.status}")
