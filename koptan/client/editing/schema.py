"""Checks a spec against the Service's schema with no cluster. Rules across fields need one.

Many of the schema's rules are in CEL, which a JSON Schema library would skip.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from koptan.api.crds import spec_schema
from koptan.api.service import ServiceSpec
from koptan.client.refusals import reworded
from koptan.kube.kinds import Obj

# The CEL rules that are one regular expression.
_MATCHES = re.compile(r'(?P<negated>!?)self\.matches\(r"(?P<pattern>[^"]*)"\)')
# And those that are one for each key of a map.
_KEYS_MATCH = re.compile(r"self\.all\(name, name\.matches\('(?P<pattern>[^']*)'\)\)")


def faults(spec: Obj) -> list[tuple[str, str]]:
    """(a path in the spec, what is wrong with it), as `refusals.field_errors` gives them."""
    return list(_faults("", spec, _schema()))


@cache
def _schema() -> Obj:
    return spec_schema(ServiceSpec)


def _faults(path: str, value: Any, schema: Obj) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        if complaint := _keys_fault(value, schema):
            yield path, complaint
        for name, inner in value.items():
            known = schema.get("properties", {}).get(name) or schema.get("additionalProperties", {})
            yield from _faults(f"{path}.{name}".removeprefix("."), inner, known)
    elif isinstance(value, list):
        if len(value) > schema.get("maxItems", len(value)):
            yield path, f"may have at most {schema['maxItems']} entries"
        for index, item in enumerate(value):
            yield from _faults(f"{path}[{index}]", item, schema.get("items", {}))
    elif isinstance(value, str):
        if complaint := _text_fault(value, schema):
            yield path, complaint
    elif isinstance(value, int) and value > schema.get("maximum", value):
        yield path, f"must be at most {schema['maximum']}"
    elif isinstance(value, int) and value < schema.get("minimum", value):
        yield path, f"must be at least {schema['minimum']}"


def _keys_fault(table: Obj, schema: Obj) -> str:
    for check in schema.get("x-kubernetes-validations", []):
        rule = _KEYS_MATCH.fullmatch(check["rule"])
        if rule and not all(re.search(rule["pattern"], key) for key in table):
            return str(check["message"])
    return ""


def _text_fault(text: str, schema: Obj) -> str:
    if len(text) > schema.get("maxLength", len(text)):
        return f"may have at most {schema['maxLength']} characters"
    if len(text) < schema.get("minLength", 0):
        return "is needed"
    if not re.search(schema.get("pattern", ""), text, re.ASCII):
        return reworded(f"should match '{schema['pattern']}'")
    for check in schema.get("x-kubernetes-validations", []):
        rule = _MATCHES.fullmatch(check["rule"])
        if rule and bool(re.search(rule["pattern"], text, re.ASCII)) == bool(rule["negated"]):
            return str(check["message"])
    return ""
