"""Every failure as a page, or as JSON for a script, that says what to do next."""

import logging
from contextlib import suppress

from aiohttp import web
from aiohttp.typedefs import Handler
from yarl import URL

from koptan.client.failures import FAILURES, explain
from koptan.client.refusals import in_plain_words
from koptan.console.access import ACCESS
from koptan.console.forms import FieldProblem
from koptan.console.rendering import as_sentence, render
from koptan.console.request import (
    NamespaceNeeded,
    SignedOut,
    StalePage,
    is_poll,
    layout_values,
    wants_json,
)
from koptan.errors import Problem
from koptan.kube.client import ApiError

log = logging.getLogger(__name__)

_SIGNED_OUT = "your session has ended; sign in again in another tab, and then send this again"
_STATUSES = {"Forbidden": 403, "NotFound": 404, "NameTaken": 409, "AgentBusy": 409, "TooMany": 429}
_TITLES = {401: "Sign in again", 403: "You may not do this", 404: "Not found", 502: "No answer"}
_OWN_WORDS = {404: "there is no such page", 413: "that is more than the 2 MiB that a form takes"}


@web.middleware
async def explain_failures(request: web.Request, handler: Handler) -> web.StreamResponse:
    access = request.app[ACCESS]
    try:
        return await handler(request)
    except SignedOut:
        return _to_sign_in(request)
    except NamespaceNeeded:
        return render("choose_namespace", 403, **layout_values(request))
    except StalePage:
        return _answer(request, 403, "this page is out of date; reload it and try again", "csrf")
    except FieldProblem as problem:
        return _answer(request, _status_of(problem), problem.message, problem.field)
    except web.HTTPError as error:
        return _answer(request, error.status, _OWN_WORDS.get(error.status, error.reason))
    except FAILURES as error:
        status = _status_of(error)
        if status == 401 and access.config.auth == "token":
            with suppress(*FAILURES):
                await access.end_session(request)
            return _to_sign_in(request)
        if status == 422 and isinstance(error, ApiError):
            return _answer(request, status, in_plain_words(error, {}))
        # On a laptop or behind a proxy it is the console's own login that the cluster refused.
        status = 502 if status == 401 else status
        return _answer(request, status, explain(error, access.own_client.server))
    except Exception:
        log.exception("%s %s failed", request.method, request.rel_url.raw_path)
        return _answer(request, 500, "the console met a fault of its own; its log has the details")


def _status_of(error: Exception) -> int:
    if isinstance(error, Problem):
        return _STATUSES.get(error.reason, 400)
    return error.status if isinstance(error, ApiError) and 400 <= error.status < 500 else 502


def _to_sign_in(request: web.Request) -> web.Response:
    if request.method != "GET" or wants_json(request) or is_poll(request):
        return _answer(request, 401, _SIGNED_OUT)
    back = {} if request.raw_path == "/" else {"next": request.raw_path}
    return web.Response(status=303, headers={"Location": str(URL("/signin").with_query(back))})


def _answer(request: web.Request, status: int, message: str, field: str = "") -> web.Response:
    message = as_sentence(message)
    if wants_json(request):
        return web.json_response({"error": message, "field": field}, status=status)
    names_no_object = request.method == "GET" and request.path.count("/") <= 2
    layout = layout_values(request)
    if status in (400, 403):
        # The scope's links would lead to the same refusal.
        layout["scope"] = ""
    return render(
        "problem",
        status,
        title=_TITLES.get(status, "That did not work"),
        message=message,
        field=field,
        offers_namespace=names_no_object and status in (400, 403),
        **layout,
    )
