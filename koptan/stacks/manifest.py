"""Parse a repository's manifests, whose size, depth and types nobody has checked."""

import json
import re
import tomllib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from xml.etree.ElementTree import Element, ParseError

from koptan.errors import Problem
from koptan.reasons import Reason
from koptan.tree import FileTooLarge

# A parsed document takes many times its size in memory.
MAX_MANIFEST_BYTES = 512 * 1024
MAX_YAML_BYTES = 64 * 1024
MAX_XML_DEPTH = 100
# tomllib takes quadratic time and memory over one long dotted key.
LONG_TOML_KEY = re.compile(
    r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){32}"""
)


def unreadable(path: str, why: str) -> Problem:
    return Problem(Reason.DISCOVERY_FAILED, f"cannot read {path}: {why}")


@dataclass(frozen=True)
class PackageManifest:
    """A parsed document. A missing value is empty, and one of the wrong type is reported."""

    path: str
    data: Any

    def get(self, *keys: str) -> Any:
        value = self.data
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def text(self, *keys: str) -> str:
        return str(self._typed(keys, str, "a string")).strip()

    def table(self, *keys: str) -> dict[str, Any]:
        return dict(self._typed(keys, dict, "a table of names and values"))

    def strings(self, *keys: str) -> list[str]:
        values = list(self._typed(keys, list, "a list"))
        if not all(isinstance(value, str) for value in values):
            raise unreadable(self.path, f"{'.'.join(keys)} must be a list of strings")
        return values

    def tables(self, *keys: str) -> list["PackageManifest"]:
        return [PackageManifest(self.path, item) for item in self._typed(keys, list, "a list")]

    def _typed(self, keys: tuple[str, ...], kind: type, name: str) -> Any:
        value = self.get(*keys)
        if value is None or value == []:  # PHP writes an empty table as []
            return kind()
        if not isinstance(value, kind):
            raise unreadable(self.path, f"{'.'.join(keys)} must be {name}")
        return value


@contextmanager
def _parsing(path: str, text: str, language: str) -> Iterator[None]:
    limit = MAX_YAML_BYTES if language == "YAML" else MAX_MANIFEST_BYTES
    if len(text) > limit:
        raise FileTooLarge(path, limit)
    try:
        yield
    except RecursionError:
        raise unreadable(path, "it is nested too deeply; flatten it") from None
    except (ValueError, ParseError) as error:
        raise unreadable(path, f"it is not valid {language} ({str(error)[:200]})") from None


def _document(path: str, text: str, language: str, load: Callable[[str], Any]) -> PackageManifest:
    with _parsing(path, text, language):
        data = load(text)
    if not isinstance(data, dict):
        raise unreadable(path, f"it must hold a {language} object")
    return PackageManifest(path, data)


def parse_json(path: str, text: str) -> PackageManifest:
    return _document(path, text, "JSON", json.loads)


def parse_commented_json(path: str, text: str) -> PackageManifest:
    """JSON with comments, and with a comma after a last item."""
    import pyjson5

    def load(source: str) -> Any:
        try:
            return pyjson5.decode(source)
        except pyjson5.Json5DecoderException as error:
            # The error's own text holds the values that were read so far.
            raise ValueError(error.message) from None

    return _document(path, text, "JSON", load)


def parse_toml(path: str, text: str) -> PackageManifest:
    if LONG_TOML_KEY.search(text):
        raise unreadable(path, "a key is nested too deeply; flatten it")
    return _document(path, text, "TOML", tomllib.loads)


def parse_yaml(path: str, text: str) -> PackageManifest:
    import yaml

    def load(source: str) -> Any:
        try:
            # This loader makes only strings, lists and tables, and expands no merge keys.
            return yaml.load(source, yaml.BaseLoader) or {}
        except yaml.YAMLError as error:
            raise ValueError(" ".join(str(error).split())) from None

    return _document(path, text, "YAML", load)


def parse_xml(path: str, text: str) -> Element:
    """The root element, with namespaces dropped from every tag."""
    from defusedxml import DefusedXmlException, ElementTree

    with _parsing(path, text, "XML"):
        try:
            root: Element = ElementTree.fromstring(text.lstrip())
        except DefusedXmlException:
            raise unreadable(path, "it declares XML entities; write their values out") from None
    level = [root]
    for _ in range(MAX_XML_DEPTH):
        for element in level:
            element.tag = element.tag.rpartition("}")[2]
        level = [child for element in level for child in element]
    if level:
        raise unreadable(path, "it is nested too deeply; flatten it")
    return root
