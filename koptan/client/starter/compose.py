"""Reads Compose files as `docker compose config` does, but with none of the shell's variables."""

import posixpath
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from io import StringIO
from typing import Any

from dotenv import dotenv_values
from pydantic import BaseModel

from koptan.api.project import MAX_SERVICES
from koptan.client.starter.files import is_a_sample, production_file, sample_of, usual_files
from koptan.errors import Problem
from koptan.kube.kinds import Obj
from koptan.project.document import MAX_BYTES, Document, load
from koptan.project.document import Path as Place
from koptan.reasons import Reason
from koptan.secrecy import names_a_credential
from koptan.tree import Tree

MAX_FILES, MAX_VARIABLES = 50, 1000
_RANDOM = re.compile(r"(?<![^\W_])(?=[^\W_]*\d)(?=[^\W_]*[A-Za-z])[^\W_]{20}")
_OPENING = re.compile(r"\$(?:(\$)|([A-Za-z_]\w*)|\{([A-Za-z_]\w*)(:?[-?+])?)")
_REPLACED_WHOLE = ("command", "entrypoint", "test")


class _Build(BaseModel):
    context: str
    dockerfile: str = ""
    target: str = ""
    args: dict[str, str | None] = {}


class _Shape(BaseModel):
    """What the conversion reads of a service."""

    build: _Build | None = None
    image: str = ""
    container_name: str = ""
    hostname: str = ""
    working_dir: str = ""
    command: list[str] | None = None
    entrypoint: list[str] | None = None
    environment: dict[str, str | None]
    labels: dict[str, str | None] = {}
    expose: list[str] = []
    links: list[str] = []
    ports: list[dict[str, str]] = []
    depends_on: dict[str, dict[str, str] | None] = {}
    networks: dict[str, dict[str, Any] | None] = {}
    healthcheck: dict[str, str | list[str] | None] = {}


@dataclass
class Compose:
    files: list[str] = field(default_factory=list)
    # In Compose's long forms, with each path from the repository's root.
    services: dict[str, Obj] = field(default_factory=dict)
    inactive: list[str] = field(default_factory=list)  # by their profiles
    unset: dict[str, bool] = field(default_factory=dict)  # whether the file insists on it
    has_env_file: bool = False
    missing_files: list[str] = field(default_factory=list)
    samples: dict[str, str] = field(default_factory=dict)  # read in the place of a missing file
    # The variables that each service has from a file, where Compose's own does not name them.
    from_files: dict[str, set[str]] = field(default_factory=dict)
    # Each text that a password or key was put into, or that lacks a part.
    with_secrets: set[str] = field(default_factory=set)

    def holds_a_secret(self, value: str) -> bool:
        return any(text == value or text.partition("=")[2] == value for text in self.with_secrets)


def read_usual(tree: Tree, profiles: Sequence[str] = ()) -> Compose | None:
    """A file for production wins: alone if it is whole, and else over the usual one."""
    files = usual_files(tree)
    if production := production_file(tree, posixpath.dirname(files[0]) if files else ""):
        alone = read(tree, [production], profiles)
        if not files or _is_whole(alone):
            return alone if alone.services else None
        files = [files[0], production]
    return read(tree, files, profiles) if files else None


def _is_whole(compose: Compose) -> bool:
    services = compose.services.values()
    return any("build" in one for one in services) and all(
        one.keys() & {"build", "image"} and one.get("depends_on", {}).keys() <= {*compose.services}
        for one in services
    )


def sample_variables(tree: Tree, path: str) -> dict[str, str]:
    return _Reader(tree, posixpath.dirname(path)).env_file(path)


def read(tree: Tree, files: Sequence[str], profiles: Sequence[str] = ()) -> Compose:
    reader = _Reader(tree, posixpath.dirname(files[0]))
    services: Obj = {}
    try:
        for name in files:
            services = reader.over(services, name, reader.base)
        active = {*profiles, *reader.variables.get("COMPOSE_PROFILES", "").split(",")}
        for name, service in services.items():
            if service.get("profiles") and not active & {*service["profiles"], "*"}:
                reader.found.inactive.append(name)
            else:
                reader.found.services[name] = reader.finished(name, service)
    except (AttributeError, KeyError, TypeError, ValueError):
        cure = "`docker compose config` says what is wrong with it"
        raise Problem(
            Reason.INVALID_INPUT, f"{reader.current} is no valid Compose file; {cure}"
        ) from None
    if len(reader.found.services) > MAX_SERVICES:
        cause = f"it has over {MAX_SERVICES} services; leave some out with profiles"
        raise Problem(Reason.INVALID_INPUT, f"{files[0]}: {cause}")
    reader.found.files = list(files)
    return reader.found


class _Reader:
    def __init__(self, tree: Tree, base: str) -> None:
        self.tree, self.base, self.found = tree, base, Compose()
        self.current, self._loads = "", 0
        self.variables: dict[str, str] = {}
        if path := self._present(posixpath.join(base, ".env")):
            self.found.has_env_file = True
            self.variables = self.env_file(path)
            for name, value in self.variables.items() if self.found.samples else ():
                # A sample is filled in for a laptop, and the file may choose its commands by this.
                if name in ("NODE_ENV", "RAILS_ENV") and value == "development":
                    self.variables[name] = "production"

    def over(self, services: Obj, name: str, base: str) -> Obj:
        document = self._load(name)
        for included in document.data.get("include") or []:
            paths = _listed(included["path"] if isinstance(included, dict) else included)
            for path in (_joined(base, path) for path in paths):
                services = self.over(services, path, posixpath.dirname(path))
        own = {key: self._service(document, key, base) for key in document.data.get("services", {})}
        return dict(_merged(services, own, document, ("services",)))

    def finished(self, name: str, service: Obj) -> Obj:
        env: Obj = {}
        for entry in service.pop("env_file", []):
            if path := self._present(entry["path"]):
                env |= self.env_file(path)
            elif entry.get("required", "true") == "true":
                self.found.missing_files.append(entry["path"])
        self.found.from_files[name] = env.keys() - service.get("environment", {})
        for key, value in service.get("environment", {}).items():
            env[key] = self.variables.get(key) if value is None else value
        if "build" in service:
            service["build"] = {"context": self.base or ".", **service["build"]}
        linked: Obj = {link.partition(":")[0]: {} for link in service.get("links", [])}
        service["depends_on"] = linked | service.get("depends_on", {})
        service = {key: value for key, value in service.items() if value != {}}
        _Shape.model_validate(service | {"environment": env})
        return service | {"environment": env}

    def _present(self, path: str) -> str:
        """The file of variables, or else its sample."""
        if self.tree.is_file(_inside(path)):
            return path
        if sample := sample_of(self.tree, path):
            self.found.samples[path] = sample
        return sample

    def _text(self, name: str) -> str:
        if not self.tree.is_file(_inside(name)):
            raise Problem(Reason.INVALID_INPUT, f"cannot read {name}: there is no such file")
        text = self.tree.text(name)
        if len(text) > MAX_BYTES:
            cause = f"it is larger than {MAX_BYTES >> 10} KiB; make it smaller"
            raise Problem(Reason.INVALID_INPUT, f"{name}: {cause}")
        return text

    def _load(self, name: str) -> Document:
        self.current, self._loads = name, self._loads + 1
        if self._loads > MAX_FILES:
            raise Problem(Reason.INVALID_INPUT, f"{name}: include or extends goes in a circle")
        document = load(name, self._text(name))
        document.data = self._filled(document.data)
        return document

    def env_file(self, name: str) -> dict[str, str]:
        text = self._text(name)
        found: dict[str, str] = {}
        stated = dotenv_values(stream=StringIO(text), interpolate=False)
        if len(stated) > MAX_VARIABLES:
            raise Problem(
                Reason.INVALID_INPUT, f"{name} has over {MAX_VARIABLES} variables; use fewer"
            )
        for key, value in stated.items():
            if value is not None:
                is_literal = re.search(rf"^(export +)?{re.escape(key)} *= *'", text, re.MULTILINE)
                found[key] = value if is_literal else self._expanded(value, found | self.variables)
        # A laptop's own file has real keys, under any name.
        real = () if is_a_sample(name) else found.values()
        self.found.with_secrets.update(value for value in real if _RANDOM.search(value[:1000]))
        return found

    def _filled(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._filled(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return list(map(self._filled, value))
        return value and self._expanded(value, self.variables)

    def _expanded(self, text: str, known: dict[str, str]) -> str:
        done, has_secret = "", False
        while found := _OPENING.search(text):
            dollar, bare, braced, sign = found.groups()
            end = _closing(text, found.end()) if braced else found.end()
            name, word = bare or braced, text[found.end() : end]
            value = known.get(name)
            is_set = bool(value) if (sign or "").startswith(":") else value is not None
            if dollar:
                value = "$"
            elif sign and sign[-1] in "-+" and is_set == (sign[-1] == "+"):
                value = self._expanded(word, known)
            elif not is_set and not (sign or "").endswith("+"):
                self.found.unset[name] = self.found.unset.get(name, False) or bool(sign)
                has_secret |= not self.found.has_env_file
            has_secret |= bool(value and name and names_a_credential(name))
            has_secret |= bool(value) and value in self.found.with_secrets
            done, text = done + text[: found.start()] + (value or ""), text[end + bool(braced) :]
            if len(done) > MAX_BYTES:
                raise Problem(
                    Reason.INVALID_INPUT, f"in {self.current}, references make too long a value"
                )
        if has_secret and done + text:
            self.found.with_secrets.add(done + text)
        return done + text

    def _service(self, document: Document, name: str, base: str, depth: int = 0) -> Obj:
        service = _long_forms(document.data["services"][name] or {}, base)
        if not (parent := service.pop("extends", None)):
            return service
        if depth > MAX_FILES:
            raise document.mistake(("services", name, "extends"), "it goes in a circle")
        parent, other = parent if isinstance(parent, dict) else {"service": parent}, document
        if "file" in parent:
            other = self._load(_joined(base, parent["file"]))
            base = posixpath.dirname(other.name)
        below = self._service(other, parent["service"], base, depth + 1)
        return dict(_merged(below, service, document, ("services", name)))


def _inside(path: str) -> str:
    if path.startswith("/") or posixpath.normpath(path).split("/")[0] == "..":
        raise Problem(Reason.INVALID_INPUT, f"{path} is outside this folder; copy it in")
    return path


def _closing(text: str, start: int) -> int:
    depth = 1
    for index in range(start, len(text)):
        depth += text.startswith("${", index) - (text[index] == "}")
        if not depth:
            return index
    raise ValueError("no closing brace")


def _merged(below: Any, over: Any, document: Document, place: Place) -> Any:
    if isinstance(over, dict):
        both = dict(below) if isinstance(below, dict) else {}
        for key, value in over.items():
            tag = document.tags.get((*place, key))
            before = None if tag == "!override" else both.get(key)
            both[key] = _merged(before, value, document, (*place, key))
            if tag == "!reset":
                del both[key]
        return both
    if not (isinstance(over, list) and isinstance(below, list)) or place[-1] in _REPLACED_WHOLE:
        return over
    if place[-1] == "volumes":
        return list({volume["target"]: volume for volume in below + over}.values())
    return below + [item for item in over if item not in below]


def _long_forms(given: Obj, base: str) -> Obj:
    service = {key: value for key, value in given.items() if not key.startswith("x-")}
    for key, value in list(service.items()):
        if value is None:
            service[key] = None if key in _REPLACED_WHOLE else {}
        elif key == "build":
            build = dict(value) if isinstance(value, dict) else {"context": value}
            build |= {"context": _joined(base, build["context"])} if "context" in build else {}
            service[key] = build | ({"args": _pairs(build["args"])} if "args" in build else {})
        elif key in ("environment", "labels"):
            service[key] = _pairs(value)
        elif key == "env_file":
            entries = [one if isinstance(one, dict) else {"path": one} for one in _listed(value)]
            service[key] = [one | {"path": _joined(base, one["path"])} for one in entries]
        elif key == "depends_on" and isinstance(value, list):
            service[key] = {name: {} for name in value}
        elif key == "networks" and isinstance(value, list):
            service[key] = dict.fromkeys(value)
        elif key in ("command", "entrypoint") and isinstance(value, str):
            service[key] = shlex.split(value)
        elif key == "ports":
            service[key] = [_port(one) for one in value]
        elif key == "volumes":
            service[key] = [_volume(one, base) for one in value]
    return service


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _joined(base: str, path: str) -> str:
    return path if "://" in path else posixpath.normpath(posixpath.join(base, path))


def _pairs(value: Any) -> Obj:
    if not isinstance(value, list):
        return dict(value or {})
    return {name: text if sign else None for name, sign, text in (v.partition("=") for v in value)}


def _port(given: Any) -> Obj:
    if isinstance(given, dict):
        return {"protocol": "tcp", **given, "target": given["target"]}
    address, _, protocol = given.partition("/")
    *outer, target = address.rsplit(":", 2)
    port = {"target": target, "protocol": protocol or "tcp"}
    return port | dict(zip(("published", "host_ip"), reversed(outer), strict=False))


def _volume(given: Any, base: str) -> Obj:
    if isinstance(given, str):
        source, target = given.split(":")[:2] if ":" in given else ("", given)
        kind = "bind" if source.startswith((".", "/", "~")) else "volume"
        given = {"type": kind, "source": source, "target": target}
    source = given.get("source", "")
    is_relative = given["type"] == "bind" and not source.startswith("~")
    target = posixpath.normpath(given["target"])
    return {**given, "source": _joined(base, source) if is_relative else source, "target": target}
