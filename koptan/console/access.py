"""Tells who sent a request, and gives a client that has exactly that user's rights."""

import hmac
import re
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from aiohttp import BasicAuth, web

from koptan.console.clients import UserClients
from koptan.console.config import ConsoleConfig
from koptan.console.sessions import LINK_SECONDS, SESSION_SECONDS, Identity, TimedSecrets
from koptan.console.stored_sessions import StoredSessions
from koptan.errors import Problem
from koptan.kube.client import ApiError, Client
from koptan.reasons import Reason

PROXY_SECRET_HEADER = "X-Koptan-Proxy-Secret"
MAX_TOKEN_CHECKS = 64
_TOKEN = re.compile(r"[!-~]{1,16384}")
_REVIEWS = "/apis/authentication.k8s.io/v1/selfsubjectreviews"


class Access:
    def __init__(self, config: ConsoleConfig, own_client: Client) -> None:
        self.config = config
        self.network = config.network()
        # On a laptop the user's. In a cluster it serves no request: it only keeps the sessions.
        self.own_client = own_client
        self.sessions = TimedSecrets(SESSION_SECONDS)
        self.links = TimedSecrets(LINK_SECONDS)
        name = config.session_secret
        self._stored = StoredSessions(own_client, name) if name else None
        self._clients = UserClients(self._connect)
        self._process_secret = secrets.token_urlsafe(32)
        self._token_checks = 0

    async def identify(self, request: web.Request) -> Identity | None:
        if self.config.auth == "proxy":
            return self._named_by_proxy(request)
        if identity := await self._session(self.cookie(request)):
            return identity
        # A proxy that passes on the user's own OIDC token needs no trust at all.
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        if self.config.auth == "token" and scheme.lower() == "bearer":
            return await self.owner_of(token)
        return None

    async def begin_session(self, identity: Identity) -> str:
        """The value of its cookie."""
        before = self.sessions.lookup_keys()
        cookie = self.sessions.issue(identity)
        if self._stored:
            await self._stored.add(cookie, identity, before - self.sessions.lookup_keys())
        return cookie

    async def end_session(self, request: web.Request) -> None:
        cookie = self.cookie(request)
        if self._stored and await self._session(cookie):
            await self._stored.remove(cookie)
        self.sessions.revoke(cookie)

    async def owner_of(self, token: str) -> Identity | None:
        """Whom the cluster takes a token for."""
        if not _TOKEN.fullmatch(token):
            return None
        if self._token_checks >= MAX_TOKEN_CHECKS:
            raise Problem(Reason.TOO_MANY, "too many people are signing in; try again in a moment")
        self._token_checks += 1
        try:
            async with self.own_client.for_token(token) as client:
                user = await user_of(client)
        except ApiError as error:
            if error.status not in (401, 403):
                raise
            return None
        finally:
            self._token_checks -= 1
        return None if user == "system:anonymous" else Identity(user, token=token)

    @asynccontextmanager
    async def client_for(self, identity: Identity) -> AsyncIterator[Client]:
        if self.config.auth == "link":
            yield self.own_client
        else:
            async with self._clients.use(identity) as client:
                yield client

    async def close(self, _: web.Application) -> None:
        await self._clients.close()

    def form_token(self, request: web.Request, identity: Identity) -> str:
        """What a form must carry. Another site cannot read it, and it fits one session."""
        cookie = self.cookie(request)
        # The first two outlive the process, so a page that is open still works after a restart.
        if self.config.auth == "proxy":
            key = self.config.proxy_secret
        elif self.sessions.find(cookie):
            key = cookie
        else:
            key = self._process_secret
        subject = f"form\n{identity.user}".encode(errors="replace")
        return hmac.new(key.encode(errors="replace"), subject, "sha256").hexdigest()

    def is_https(self, request: web.Request) -> bool:
        """As the browser sees it. A false claim only makes the claimant's own cookie stricter."""
        forwarded = request.headers.get("X-Forwarded-Proto", "").startswith("https")
        return request.secure or forwarded or self.config.public_url == f"https://{request.host}"

    def cookie_name(self, request: web.Request) -> str:
        # __Host- keeps an app on a sibling host from planting a session. Cookies know no ports.
        return "__Host-koptan" if self.is_https(request) else f"koptan-{request.url.port}"

    def cookie(self, request: web.Request) -> str:
        return request.cookies.get(self.cookie_name(request), "")

    async def _session(self, cookie: str) -> Identity | None:
        is_unknown = bool(cookie) and self.sessions.find(cookie) is None
        stored = await self._stored.find(cookie) if self._stored and is_unknown else None
        if stored:
            self.sessions.keep(cookie, *stored)
        return self.sessions.find(cookie)

    async def _connect(self, identity: Identity) -> Client:
        if self.config.auth == "token":
            return self.own_client.for_token(identity.token)
        client = await Client.connect(self.config.kubeconfig, self.config.context)
        client.session.headers["Impersonate-User"] = identity.user
        client.session.headers.extend([("Impersonate-Group", g) for g in identity.groups])
        return client

    def _named_by_proxy(self, request: web.Request) -> Identity | None:
        offered = request.headers.get(PROXY_SECRET_HEADER, "")
        with suppress(ValueError):
            offered = offered or BasicAuth.decode(request.headers.get("Authorization", "")).password
        if not is_same(offered, self.config.proxy_secret):
            return None
        users = request.headers.getall(self.config.user_header, [])
        listed = ",".join(request.headers.getall(self.config.groups_header, []))
        # Names under system: are the cluster's own, such as system:masters.
        groups = [group.strip() for group in listed.split(",") if _is_personal(group.strip())]
        if len(users) != 1 or not _is_personal(users[0]):
            return None
        return Identity(users[0], tuple(groups))


ACCESS = web.AppKey("access", Access)


async def user_of(client: Client) -> str:
    review = await client.request("POST", _REVIEWS, body={})
    return str(review["status"]["userInfo"]["username"])


def is_same(offered: str, secret: str) -> bool:
    return hmac.compare_digest(offered.encode(errors="replace"), secret.encode(errors="replace"))


def _is_personal(name: str) -> bool:
    return bool(name) and name.isprintable() and not name.startswith("system:")
