"""The variables of a release's containers."""

from urllib.parse import urlsplit

from koptan.api.core import EnvVar
from koptan.api.database import USUAL_VARIABLE
from koptan.api.release import BoundDatabase
from koptan.api.run import DatabaseUse
from koptan.database_engines import ENGINES
from koptan.kube.kinds import Obj
from koptan.kube.secrets import secret_variable
from koptan.release import data, values
from koptan.release.app import App, inner_host

# The kubelet fills these in from the parts, so no password is in a Pod's spec.
ADDRESS_FORMS = {
    (name, format_): form
    for name, engine in ENGINES.items()
    for format_, form in engine.address_forms.items()
}
_PARTS = ("host", "port", "database", "username", "password")


def variables(app: App) -> list[Obj]:
    first = [
        _plain("CONTAINER_IMAGE", app.release.artifact.image),
        _plain("PORT", str(app.settings.port)),
    ]
    given = [entry for variable in app.settings.env if (entry := _given(app, variable))]
    added = [] if app.environment.inherited else [*_facts(app), *_secrets(app)]
    taken = {variable["name"] for variable in [*first, *added, *given]}
    added = [variable for variable in _of_env_from(app) if variable["name"] not in taken] + added
    # $(NAME) in a value can name only a variable that stands before it.
    has_references = any("$(" in variable.get("value", "") for variable in given)
    order = [*first, *added, *given] if has_references else [*first, *given, *added]
    # The user's value wins, and the last of a name; server-side apply refuses a name given twice.
    chosen = {variable["name"]: variable for variable in [*first, *added, *given]}
    return [chosen[name] for name in dict.fromkeys(variable["name"] for variable in order)]


def variable_sources(app: App) -> list[Obj]:
    """A container's `envFrom`: the sources that the release has no copy of."""
    return [
        source.wire()
        for source in app.settings.env_from
        if not app.environment.copies_values
        or (source.secret_ref and _is_login(app, source.secret_ref.name))
    ]


def address_variable(use: DatabaseUse, bound: BoundDatabase) -> str:
    return use.variable or USUAL_VARIABLE[bound.engine]


def _given(app: App, variable: EnvVar) -> Obj | None:
    """None for an optional value that was absent."""
    source = values.source_of(variable)
    if not (source and app.environment.copies_values):
        return variable.wire()
    if key := app.release.values.get(f"{values.ENV}/{variable.name}"):
        return secret_variable(variable.name, values.secret_name(app.name), key)
    return variable.wire() if source[0] == values.SECRET and _is_login(app, source[1]) else None


def _of_env_from(app: App) -> list[Obj]:
    copied = app.release.values if app.environment.copies_values else {}
    return [
        secret_variable(values.name_of(slot), values.secret_name(app.name), key)
        for slot, key in sorted(copied.items())
        if slot.startswith(f"{values.ENV_FROM}/")
    ]


def _is_login(app: App, secret: str) -> bool:
    return f"{values.LOGIN}/{secret}" in app.release.values


def _facts(app: App) -> list[Obj]:
    hosts = app.environment.hosts
    url = app.environment.url or f"http://{inner_host(app.cd)}"
    return [
        _plain("KOPTAN_URL", url),
        _plain("KOPTAN_HOST", urlsplit(url).hostname or ""),
        *([_plain("KOPTAN_HOSTS", ",".join(hosts))] if hosts else []),
        _plain("KOPTAN_REVISION", app.release.artifact.revision),
        _plain("KOPTAN_RELEASE", f"v{app.release.number}"),
    ]


def _secrets(app: App) -> list[Obj]:
    secret = data.generated_secret_name(app.cd)
    found = [secret_variable(name, secret, name) for name in app.settings.generated_secrets]
    for number, use in enumerate(app.settings.databases, 1):
        found += _database(use, app.environment.databases[use.name], number)
    return found


def _database(use: DatabaseUse, bound: BoundDatabase, number: int) -> list[Obj]:
    name = address_variable(use, bound)
    found = [
        secret_variable(variable, bound.secret, part) for variable, part in use.variables.items()
    ]
    if use.format == "url":
        return [*found, secret_variable(name, bound.secret, "uri")]
    parts = {part: f"KOPTAN_DB{number}_{part.upper()}" for part in _PARTS}
    found += [secret_variable(variable, bound.secret, part) for part, variable in parts.items()]
    references = {part: f"$({variable})" for part, variable in parts.items()}
    return [*found, _plain(name, ADDRESS_FORMS[bound.engine, use.format].format(**references))]


def _plain(name: str, value: str) -> Obj:
    return {"name": name, "value": value}
