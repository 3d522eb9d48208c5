"""Maintenance, the password and redirects. They are read from the spec, and are in no release."""

import base64
from collections.abc import Mapping
from urllib.parse import urlsplit

from koptan.api.cd import CDSpec, CDStatus
from koptan.api.conditions import State
from koptan.errors import Problem
from koptan.kube import kinds
from koptan.kube.kinds import Obj, key_of
from koptan.proxy.configuration import Rules, files_for
from koptan.reasons import Reason
from koptan.release import app, sidecar
from koptan.settings import Settings

DEFAULT_MESSAGE = "Please try again in a few minutes."


def is_closed(spec: CDSpec) -> bool:
    """Whether the route must lead to the gate."""
    return bool(spec.expose and (spec.maintenance or spec.expose.password))


def rules(cd: Obj, spec: CDSpec, url: str, logins: Mapping[str, str]) -> Rules:
    """`url` is where the app is published; it is empty while no route has been made."""
    expose, maintenance, target = spec.expose, spec.maintenance, urlsplit(url)
    if not expose:
        return Rules()
    # After a rollback to an earlier host, or while a new one is refused, the app is at one of them.
    moved = [host for host in expose.redirect_from if url and host != target.hostname]
    return Rules(
        app=str(key_of(cd)),
        maintenance=(maintenance.message or DEFAULT_MESSAGE) if maintenance else None,
        retry_after=maintenance.retry_after_seconds if maintenance else 0,
        logins=logins,
        redirect_from=moved,
        redirect_to=target.netloc if moved else "",
        redirects_to_https=target.scheme == "https",
        noindex=bool(expose.noindex),
    )


def secret(cd: Obj, wanted: Rules) -> Obj:
    files = files_for(wanted)
    data = {name: base64.b64encode(text.encode()).decode() for name, text in files.items()}
    obj = kinds.SECRET.new(key_of(cd).namespace, sidecar.secret_name(cd), data=data)
    obj["metadata"]["labels"] = app.labels(cd, "proxy")
    return obj


def told(routed: State, spec: CDSpec, status: CDStatus, settings: Settings) -> State:
    """The route's state, with what its visitors meet."""
    expose, serving = spec.expose, status.serving
    if not expose or routed.reason != Reason.ROUTED:
        return routed
    is_off = not (sidecar.is_allowed(spec, settings) or (serving and serving.environment.proxy))
    if is_off and (expose.password or expose.redirect_from):
        name = "expose.password" if expose.password else "expose.redirectFrom"
        result = "nobody is let in" if expose.password else "nothing is redirected"
        cause = f"{name} needs the proxy, which an admin has turned off, so {result}"
        return failed(f"{cause}; remove it, or have the admin set appProxy", name)
    if spec.maintenance:
        note = "in maintenance, with no page as the proxy is off" if is_off else "in maintenance"
        return _as(routed, Reason.MAINTENANCE, note)
    return _as(routed, Reason.PROTECTED, "behind a password") if expose.password else routed


def _as(routed: State, reason: Reason, note: str) -> State:
    """What a Gateway has yet to do stays at the end."""
    published, *rest = routed.message.split("; ")
    return State(True, reason, f"{published}, {note}").adding(*rest)


def failed(cause: str, field: str) -> State:
    return State.of(Problem(Reason.PROXY_FAILED, cause, field=field))
