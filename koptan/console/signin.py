"""Signing in, by a one-time link or with a token, and out."""

import re

from aiohttp import web

from koptan.console.access import ACCESS
from koptan.console.config import is_loopback
from koptan.console.forms import FieldProblem, read_form
from koptan.console.rendering import render
from koptan.console.request import layout_values, moved
from koptan.console.sessions import SESSION_SECONDS, Identity
from koptan.errors import Problem
from koptan.reasons import Reason

# A path of this site. //host and /\host would lead to another.
_LOCAL_PATH = re.compile(r"/(?!/)[-\w./?=&%+]*", re.ASCII)
_TOKEN_REFUSED = "the cluster does not accept this token; it may have expired"


async def show(request: web.Request) -> web.Response:
    access = request.app[ACCESS]
    code, onward = request.query.get("code", ""), _local(request.query.get("next", ""))
    if identity := access.links.revoke(code):
        return await _begin_session(request, identity, "/")
    if await access.identify(request):
        return moved(request, onward)
    return render(
        "signin",
        200 if access.config.auth == "token" else 401,
        auth=access.config.auth,
        onward=onward,
        link_was_used=bool(code),
        is_exposed=not (access.is_https(request) or is_loopback(request.url.host or "")),
        **layout_values(request),
    )


async def with_token(request: web.Request) -> web.Response:
    access, form = request.app[ACCESS], await read_form(request)
    if access.config.auth != "token":
        raise Problem(Reason.FORBIDDEN, "this console takes no tokens")
    identity = await access.owner_of(form["token"].removeprefix("Bearer ").strip())
    if identity is None:
        raise FieldProblem("token", _TOKEN_REFUSED, "Forbidden")
    return await _begin_session(request, identity, _local(form["next"]))


async def sign_out(request: web.Request) -> web.Response:
    """Signing out needs no form token, so that it works in a tab older than the session."""
    access = request.app[ACCESS]
    await access.end_session(request)
    response = moved(request, "/signin")
    response.del_cookie(access.cookie_name(request), secure=access.is_https(request))
    return response


async def _begin_session(request: web.Request, identity: Identity, onward: str) -> web.Response:
    access = request.app[ACCESS]
    await access.end_session(request)
    response = moved(request, onward)
    response.set_cookie(
        access.cookie_name(request),
        await access.begin_session(identity),
        max_age=SESSION_SECONDS,
        httponly=True,
        secure=access.is_https(request),
        # Strict would sign out whoever follows a link from a chat. A GET changes nothing.
        samesite="Lax",
    )
    return response


def _local(path: str) -> str:
    return path if _LOCAL_PATH.fullmatch(path) else "/"
