"""The variables of an app in a rehearsal: enough to start with, and none that reach production."""

import re
import secrets
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from koptan.kube.kinds import Obj
from koptan.release import data, values
from koptan.release.app import App, inner_host
from koptan.release.rehearsal.addresses import names_hosts, with_hosts
from koptan.release.variables import variables
from koptan.secrecy import is_credential, names_a_credential

LOOPBACK = "127.0.0.1"
# A name that is reserved never to resolve.
NOWHERE = "rehearsal.invalid"
_OWN_HOSTS = ("localhost", LOOPBACK, "0.0.0.0", "[::]", "[::1]")
_URL = re.compile(r"([a-z][-+.:a-z0-9]{0,30}://)([^/\s]*@)?", re.IGNORECASE)
# A port, a pool's size or a switch, which people keep in one Secret with the passwords.
_SETTING = re.compile(r"[0-9]{0,5}|true|false|yes|no|on|off", re.IGNORECASE)


@dataclass(frozen=True)
class Login:
    """Of a Database's copy."""

    parts: Mapping[str, str]  # by the keys of a Database's Secret
    replaces: str  # the host of the Database itself


def rehearsed(
    app: App, logins: Mapping[str, Login], copied: Mapping[str, bytes], kept: Collection[str]
) -> list[Obj]:
    """`logins` is by Secret, `copied` has the releases' values, and `kept` are left as they are."""
    on_copies = replace(app, environment=app.environment.model_copy(update={"copies_values": True}))
    found = {"KOPTAN_REHEARSAL": _plain("KOPTAN_REHEARSAL", "1")}
    for entry in [*_of_whole_logins(app, logins), *variables(on_copies)]:
        found[entry["name"]] = _harmless(entry, app, logins, copied, entry["name"] in kept)
    return list(found.values())


def own_hosts(app: App) -> list[str]:
    """They stay in its variables, as it checks requests against them, but must lead to the Pod."""
    return [host for host in (*app.environment.hosts, inner_host(app.cd)) if "*" not in host]


def stand_in(value: str) -> str:
    """A random value in the same form, as apps check a key's length or parse an address."""
    if address := _URL.match(value):
        return f"{address[1]}{'user:password@' if address[2] else ''}{NOWHERE}/0"
    if value.lstrip().startswith(("{", "[")):
        return "{}" if value.lstrip().startswith("{") else "[]"
    prefix = "base64:" if value.startswith("base64:") else ""
    body = value.removeprefix(prefix).rstrip("=")
    padding = "=" * (len(value) - len(prefix) - len(body))
    # Hex digits are base64 too. The last must leave no bits over.
    length = min(max(len(body), 16), 256)
    return f"{prefix}{secrets.token_hex(length)[: length - 1]}0{padding}"


def _of_whole_logins(app: App, logins: Mapping[str, Login]) -> list[Obj]:
    """`envFrom` may name a Database's Secret."""
    return [
        _plain((source.prefix or "") + part, value)
        for source in app.settings.env_from
        if source.secret_ref and source.secret_ref.name in logins
        for part, value in logins[source.secret_ref.name].parts.items()
    ]


def _harmless(
    entry: Obj, app: App, logins: Mapping[str, Login], copied: Mapping[str, bytes], is_kept: bool
) -> Obj:
    name, source = entry["name"], entry.get("valueFrom", {})
    reference = source.get("secretKeyRef")
    if not reference:
        value = entry.get("value", "")
        is_ours = any(value in login.parts.values() for login in logins.values())
        if source or is_kept or is_ours:
            return entry
        return _plain(name, _of_plain(name, value, app, logins))
    secret, key = reference["name"], reference["key"]
    if secret in logins:
        return _plain(name, logins[secret].parts.get(key, ""))
    if secret == data.generated_secret_name(app.cd):
        return entry if is_kept else _plain(name, data.random_value(name))
    if secret != values.secret_name(app.name):
        # The login of a Database that has no copy here, which nobody may keep.
        return _plain(name, NOWHERE)
    value = copied.get(key, b"?").decode(errors="replace")
    if is_kept or (_SETTING.fullmatch(value) and not names_a_credential(name)):
        return entry
    if key.startswith(values.SECRET):
        return _plain(name, NOWHERE if names_hosts(name) else stand_in(value))
    changed = _of_plain(name, value, app, logins)
    return entry if changed == value else _plain(name, changed)


def _of_plain(name: str, value: str, app: App, logins: Mapping[str, Login]) -> str:
    """An address needs no password to do harm: another app of the cluster may ask for none."""
    if is_credential(name, value):
        return stand_in(value)
    if _SETTING.fullmatch(value):
        return value
    own = {*_OWN_HOSTS, *own_hosts(app)}
    copies = {login.replaces for login in logins.values()}
    of_copies = {variable for use in app.settings.databases for variable in use.variables}

    def host_for(host: str) -> str:
        # $(NAME) may stay if that variable is itself replaced, or leads to a copy.
        named = host.removeprefix("$(").removesuffix(")")
        is_replaced = named != host and (names_hosts(named) or named in of_copies)
        if host.lower() in own or is_replaced:
            return host
        is_ip = not host.strip("0123456789.")  # an app may parse it as one
        return LOOPBACK if is_ip or host.partition(".")[0] in copies else NOWHERE

    return with_hosts(name, value, host_for)


def _plain(name: str, value: str) -> Obj:
    return {"name": name, "value": value}
