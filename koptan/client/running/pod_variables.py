"""The variables that a container gets, worked out from its spec as the kubelet does."""

import base64
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from koptan.errors import Problem
from koptan.kube import kinds
from koptan.kube.kinds import Kind, Obj
from koptan.reasons import Reason

# A Secret or a ConfigMap, by its kind and name.
Source = tuple[Kind, str]
_WHOLE = {"secretRef": kinds.SECRET, "configMapRef": kinds.CONFIGMAP}
_ONE_KEY = {"secretKeyRef": kinds.SECRET, "configMapKeyRef": kinds.CONFIGMAP}
_REFERENCE = re.compile(r"\$\$|\$\(([^)]*)\)")


@dataclass(frozen=True)
class ResolvedVariables:
    values: dict[str, str] = field(repr=False)
    # Variables that only a Pod can know, such as its name or its memory limit.
    unknown: list[str]


def sources_of(container: Obj) -> list[Source]:
    found = [s for whole in container.get("envFrom", []) for s, _ in _named(whole, _WHOLE)]
    for variable in container.get("env", []):
        found += [source for source, _ in _named(variable.get("valueFrom", {}), _ONE_KEY)]
    return list(dict.fromkeys(found))


def values_of(kind: Kind, obj: Obj) -> dict[str, str]:
    data: dict[str, str] = obj.get("data") or {}
    if kind == kinds.CONFIGMAP:
        return data
    return {key: os.fsdecode(base64.b64decode(value)) for key, value in data.items()}


def resolve(container: Obj, contents: Mapping[Source, Mapping[str, str]]) -> ResolvedVariables:
    """`contents` holds the sources that exist."""
    values: dict[str, str] = {}
    unknown = []
    for whole in container.get("envFrom", []):
        for source, reference in _named(whole, _WHOLE):
            if source not in contents and not reference.get("optional"):
                raise _missing(source, "is gone")
            prefix = whole.get("prefix", "")
            values |= {prefix + key: value for key, value in contents.get(source, {}).items()}
    for variable in container.get("env", []):
        name, origin = variable["name"], variable.get("valueFrom")
        if not origin:
            values[name] = _expanded(variable.get("value", ""), values)
        elif not origin.keys() & _ONE_KEY.keys():
            unknown.append(name)
        for source, reference in _named(origin or {}, _ONE_KEY):
            if reference["key"] in contents.get(source, {}):
                values[name] = contents[source][reference["key"]]
            elif not reference.get("optional"):
                raise _missing(source, f"has no key {reference['key']} for {name}")
    return ResolvedVariables(values, unknown)


def _named(origin: Obj, fields: Mapping[str, Kind]) -> Iterator[tuple[Source, Obj]]:
    return (((kind, origin[f]["name"]), origin[f]) for f, kind in fields.items() if f in origin)


def _expanded(text: str, earlier: Mapping[str, str]) -> str:
    """$$ is one $, and a $(NAME) that names no earlier variable stays as it is."""
    return _REFERENCE.sub(lambda m: "$" if m[1] is None else earlier.get(m[1], m[0]), text)


def _missing(source: Source, fault: str) -> Problem:
    kind, name = source
    return Problem(Reason.SECRET_UNAVAILABLE, f'{kind.name} "{name}" {fault}; put it back')
