"""One request of a signed-in user: what a page may ask, and the ways in which it answers."""

import logging
import re
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import Any, Generic

from aiohttp import web
from aiohttp.typedefs import Handler
from yarl import URL

from koptan.client.failures import unless_forbidden
from koptan.console.access import ACCESS, is_same
from koptan.console.forms import NAME, Form, checked_namespace, read_form
from koptan.console.guard import READS
from koptan.console.rendering import render
from koptan.console.sessions import Identity
from koptan.console.shared_lists import SHARED_LISTS, ListSource, Row
from koptan.errors import Problem
from koptan.kube import kinds
from koptan.kube.client import Client
from koptan.kube.kinds import Key, Kind, Obj
from koptan.reasons import Reason

log = logging.getLogger(__name__)


# The part of a route that names an object.
OBJECT = f"{{namespace:{NAME}}}/{{name:{NAME}}}"
_NAMESPACE_COOKIE = "koptan-namespace"
_REMEMBER_SECONDS = 365 * 86400
_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"


class SignedOut(Exception):
    """The request has no user."""


class StalePage(Exception):
    """The form's token is not that of this session."""


class NamespaceNeeded(Exception):
    """The user may list neither all namespaces, nor any that the console could guess."""


@dataclass(frozen=True)
class Listing(Generic[Row]):
    # Empty for all namespaces.
    namespace: str
    rows: dict[Key, Row]


@dataclass(frozen=True)
class PageRequest:
    http: web.Request
    identity: Identity
    client: Client
    form: Form

    @property
    def key(self) -> Key:
        return Key(self.http.match_info["namespace"], self.http.match_info["name"])

    @property
    def chosen_namespace(self) -> str:
        preset = self.http.app[ACCESS].config.namespace
        return checked_namespace(self.http.query.get("namespace", preset).strip())

    @property
    def namespace(self) -> str:
        """Where to look or create when all namespaces will not do."""
        return self.chosen_namespace or self._likely_namespaces[0]

    @property
    def _likely_namespaces(self) -> list[str]:
        last_used = self.http.cookies.get(_NAMESPACE_COOKIE, "")
        home = self.identity.home_namespace or self.client.namespace
        return [last_used, home] if re.fullmatch(NAME, last_used) else [home]

    async def may(self, verb: str, kind: Kind, namespace: str, name: str = "") -> bool:
        asked = {"verb": verb, "group": kind.group, "resource": kind.plural}
        spec = {"resourceAttributes": asked | {"namespace": namespace, "name": name}}
        review = await self.client.request("POST", _REVIEWS, body={"spec": spec})
        return bool(review["status"]["allowed"])

    async def require(self, verb: str, kind: Kind, namespace: str, name: str = "") -> None:
        """For a refusal before a form is filled in, or before the first of several writes."""
        if not await self.may(verb, kind, namespace, name):
            raise Problem(
                Reason.FORBIDDEN,
                f'user "{self.identity.user}" cannot {verb} {kind.plural} in namespace {namespace};'
                " ask an admin of the cluster for that right",
            )

    async def where_may(self, verb: str, kind: Kind, keys: Iterable[Key]) -> set[str]:
        """The objects' namespaces in which to offer an action."""
        namespaces = {key.namespace for key in keys}
        if len(namespaces) > 1 and await self.may(verb, kind, ""):
            return namespaces
        return {namespace for namespace in namespaces if await self.may(verb, kind, namespace)}

    async def read(self, kind: Kind) -> Obj:
        if obj := await self.client.get(kind, *self.key):
            return obj
        raise Problem(
            Reason.NOT_FOUND, f"there is no {kind.name} {self.key}; it may have been deleted"
        )

    async def rows(self, source: ListSource[Row], namespace: str) -> dict[Key, Row]:
        return await self.http.app[SHARED_LISTS].rows(self.identity, self.client, source, namespace)

    async def rows_if_allowed(
        self, source: ListSource[Row], namespace: str
    ) -> dict[Key, Row] | None:
        return await unless_forbidden(self.rows(source, namespace))

    async def listing(self, source: ListSource[Row]) -> Listing[Row]:
        """Of the chosen namespace. With none: of all, or of one if the user may not list all."""
        if self.chosen_namespace:
            return Listing(self.chosen_namespace, await self.rows(source, self.chosen_namespace))
        for namespace in ["", *self._likely_namespaces]:
            rows = await self.rows_if_allowed(source, namespace)
            if rows is not None:
                return Listing(namespace, rows)
        raise NamespaceNeeded

    async def list_page(
        self, template: str, kind: Kind, listing: Listing[Any], **values: Any
    ) -> web.Response:
        namespace = listing.namespace or self.namespace
        # Of what a poll brings up to date, only an empty list offers to create.
        offers_new = not (is_poll(self.http) and listing.rows)
        return await self.page(
            template,
            listed_namespace=listing.namespace,
            namespaces=[] if is_poll(self.http) else await self.namespaces(),
            may_create=offers_new and await self.may("create", kind, namespace),
            **values,
        )

    async def page(self, template: str, **values: Any) -> web.Response:
        response = render(
            template,
            namespace=self.namespace,
            **layout_values(self.http),
            **values,
        )
        used = self.http.match_info.get("namespace") or self.chosen_namespace
        if used and not is_poll(self.http):
            response.set_cookie(
                _NAMESPACE_COOKIE,
                used,
                max_age=_REMEMBER_SECONDS,
                httponly=True,
                secure=self.http.app[ACCESS].is_https(self.http),
                samesite="Lax",
            )
        return response

    def done(self, message: str, location: str) -> web.Response:
        return moved(self.http, location, message)

    async def rows_in_reach(self, source: ListSource[Row]) -> dict[Key, Row]:
        """Of all namespaces, or else of those that the user is known to work in."""
        everywhere = await self.rows_if_allowed(source, "")
        if everywhere is not None:
            return everywhere
        rows: dict[Key, Row] = {}
        for namespace in {self.key.namespace, *self._likely_namespaces}:
            rows |= await self.rows_if_allowed(source, namespace) or {}
        return rows

    async def namespaces(self) -> list[str]:
        """For a field to suggest."""
        found = await unless_forbidden(self.client.list_all(kinds.NAMESPACE, metadata_only=True))
        return [one["metadata"]["name"] for one in found] if found else [self.namespace]


Page = Callable[[PageRequest], Awaitable[web.StreamResponse]]
_IDENTITY = web.RequestKey("identity", Identity)


def signed_in(page: Page) -> Handler:
    """The only way to a client: every page gets that of its user."""

    async def handle(request: web.Request) -> web.StreamResponse:
        access = request.app[ACCESS]
        identity = await access.identify(request)
        if identity is None:
            raise SignedOut
        request[_IDENTITY] = identity
        form = await read_form(request)
        if request.method not in READS:
            if not is_same(form["csrf"], access.form_token(request, identity)):
                raise StalePage
            log.info("%r asks %s %s", identity.user, request.method, request.rel_url.raw_path)
        async with access.client_for(identity) as client:
            reader = client.for_display if request.method in READS else client
            return await page(PageRequest(request, identity, reader, form))

    return handle


def layout_values(request: web.Request) -> dict[str, Any]:
    """What base.html shows around every page."""
    access, identity = request.app[ACCESS], request.get(_IDENTITY)
    scope = request.match_info.get("namespace") or request.query.get("namespace")
    section = request.path.split("/")[1]
    return {
        "user": identity.user if identity else "",
        "csrf": access.form_token(request, identity) if identity else "",
        "can_sign_out": bool(access.cookie(request)),
        "section": "services" if section in ("", "new", "projects") else section,
        # The query that keeps a link to a list in the namespace of this page.
        "scope": "" if scope is None else str(URL().with_query(namespace=scope)),
    }


def moved(request: web.Request, location: str, message: str = "") -> web.Response:
    """The answer to a form: for the page's script, or for a browser that runs none."""
    if wants_json(request):
        return web.json_response({"location": location, "message": message})
    return web.Response(status=303, headers={"Location": location})


def wants_json(request: web.Request) -> bool:
    return request.headers.get("Accept") == "application/json"


def is_poll(request: web.Request) -> bool:
    return "X-Koptan-Poll" in request.headers
