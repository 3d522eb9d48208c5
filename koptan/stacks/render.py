"""Fill in a stack's template so that no text from a repository can become an instruction."""

import json
import re
import shlex
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.resources import files

from jinja2 import Environment, PackageLoader, StrictUndefined, Undefined
from markupsafe import Markup

from koptan.errors import Problem
from koptan.reasons import Reason
from koptan.stacks.model import Options
from koptan.stacks.public import is_for_pages

# A value that passed no filter may hold only what is inert everywhere in a Dockerfile.
PLAIN = re.compile(r"[A-Za-z0-9_.:/@+=-]*")
# COPY, WORKDIR and ENV expand variables and patterns, even between quotes.
PATH = re.compile(r"[\w .:/@+=,~()&#-]+")
ENV_VALUE = re.compile(r"[\w .:/@+=*\[\]-]*")
VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
SECRET_ID = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]*")

# A build secret with one of these ids appears where its tool looks for it.
SECRET_PATHS = {
    "netrc": "/root/.netrc",
    "npmrc": "/root/.npmrc",
    "yarnrc.yml": "/root/.yarnrc.yml",
    "pip.conf": "/etc/pip.conf",
    "uv.toml": "/etc/uv/uv.toml",
    "settings.xml": "/root/.m2/settings.xml",
    "gradle.properties": "/var/cache/gradle/gradle.properties",
    "nuget.config": "/root/.nuget/NuGet/NuGet.Config",
    "credentials.toml": "/usr/local/cargo/credentials.toml",
    "auth.json": "/root/.composer/auth.json",
}


def _refuse(value: str) -> Problem:
    return Problem(
        Reason.DISCOVERY_FAILED,
        f"{value[:80]!r} has characters that cannot go into a generated Dockerfile; "
        "rename it, or add a Dockerfile",
    )


def _plain(value: object) -> Markup:
    if isinstance(value, Markup):
        return value
    if isinstance(value, Undefined):
        value._fail_with_undefined_error()
    if not PLAIN.fullmatch(str(value)):
        raise _refuse(str(value))
    return Markup(str(value))


def _shell(value: str | Iterable[str]) -> Markup:
    """One or more quoted words of a RUN line."""
    words = [value] if isinstance(value, str) else list(value)
    for word in words:
        if not word.isprintable() or "<<" in word:  # builders find a heredoc even inside quotes
            raise _refuse(word)
    return Markup(shlex.join(words))


def _path(value: str | Iterable[str]) -> Markup:
    """One path, or the arguments of a COPY."""
    paths = [value] if isinstance(value, str) else list(value)
    for path in paths:
        if not PATH.fullmatch(path):
            raise _refuse(path)
    if all(PLAIN.fullmatch(path) and not path.startswith("-") for path in paths):
        return Markup(" ".join(paths))
    return Markup(json.dumps(value if isinstance(value, str) else paths, ensure_ascii=False))


def _by_folder(paths: Iterable[str]) -> list[list[str]]:
    """The arguments of as few COPY lines as keep each file in its folder."""
    groups: dict[str, list[str]] = {}
    for path in dict.fromkeys(paths):
        groups.setdefault(path.rpartition("/")[0] or ".", []).append(path)
    return [[*group, f"{folder}/"] for folder, group in groups.items()]


def _assignments(variables: Mapping[str, str]) -> Markup:
    """Words of an ENV or ARG line, each after a space."""
    for name, value in variables.items():
        if not VARIABLE.fullmatch(name) or not ENV_VALUE.fullmatch(value):
            raise _refuse(value)
    quoted = {
        name: f'"{text}"' if " " in text or not text else text for name, text in variables.items()
    }
    return Markup("".join(f" {name}={text}" for name, text in quoted.items()))


def _glob(pattern: str) -> Markup:
    """A word of a RUN line in which only `*` is special."""
    return Markup("*".join(map(_plain, pattern.split("*"))))


def _script(name: str) -> Markup:
    """A command that prints one of the scripts beside the templates."""
    text = (files("koptan.stacks") / "templates" / name).read_text()
    lines = [line for line in text.split("\n") if line and not line.lstrip().startswith("#")]
    return Markup(" \\\n    ".join([r"printf '%s\n'", *map(_shell, lines)]))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("koptan.stacks"),
        undefined=StrictUndefined,
        autoescape=True,  # marks the output of macros and filters as safe; `_plain` does the rest
        finalize=_plain,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        sh=_shell, path=_path, by_folder=_by_folder, json=lambda value: Markup(json.dumps(value))
    )
    environment.filters.update(assignments=_assignments, glob=_glob, script=_script)
    return environment


def _checked(names: tuple[str, ...], rule: re.Pattern[str], field: str) -> list[str]:
    for name in names:
        if not rule.fullmatch(name):
            raise Problem(
                Reason.DOCKERFILE_FAILED,
                f"{name[:80]!r} in {field} must match {rule.pattern}",
                field,
            )
    return sorted(set(names))


def render(stack: str, values: Mapping[str, object], options: Options) -> str:
    ids = _checked(options.secret_ids, SECRET_ID, "build.secrets")
    arg_names = _checked(options.arg_names, VARIABLE, "build.args")
    template = _environment().get_template(f"{stack}.Dockerfile.j2")
    text = template.render(
        values,
        port=options.port,
        arg_names=arg_names,
        page_variables=sorted(set(filter(is_for_pages, options.public_names)) - set(arg_names)),
        secret_files={name: SECRET_PATHS.get(name, f"/run/secrets/{name}") for name in ids},
        secret_variables=[name for name in ids if VARIABLE.fullmatch(name) and name.isupper()],
    )
    for name, ending in (("literals", "literals.j2"), ("local_data", "kept.j2")):
        if values[name]:
            text += "\n" + _environment().get_template(ending).render(values)
    return re.sub(r"\n{3,}", "\n\n", text).strip() + "\n"
