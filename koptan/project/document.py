"""A YAML file as plain data that knows its lines. Each scalar stays the text that was typed."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any

import yaml

from koptan.errors import Problem
from koptan.reasons import Reason

MAX_BYTES = 128 * 1024
MAX_DEPTH = 20
MAX_VALUES = 20_000  # with each alias written out
Path = tuple[str | int, ...]
_NULL, _MERGE = "tag:yaml.org,2002:null", "tag:yaml.org,2002:merge"


class Mistake(Problem):
    def __init__(
        self, file: str, line: int, message: str, reason: Reason = Reason.INVALID_FILE
    ) -> None:
        place = f"{file}:{line}" if line else file
        super().__init__(reason, f"{place}: {message}"[:1000])


@dataclass
class Document:
    name: str
    data: Any = None
    lines: dict[Path, int] = field(default_factory=dict)
    # The file's own YAML tags, such as !reset.
    tags: dict[Path, str] = field(default_factory=dict)

    def mistake(self, path: Path, message: str, reason: Reason = Reason.INVALID_FILE) -> Mistake:
        """At the line of the path, or of as much of it as the file has."""
        known = (path[:end] for end in range(len(path), 0, -1) if path[:end] in self.lines)
        text = f"{spelled(path)}: {message}" if path else message
        return Mistake(self.name, self.lines.get(next(known, ()), 0), text, reason)


def spelled(path: Path) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step[:80]}" for step in path)
    return "".join(steps).removeprefix(".")


def nearest(word: str, known: Iterable[str]) -> str:
    """The cure for a word that is not known."""
    words = {one.lower(): one for one in sorted(known)}
    if close := get_close_matches(word.lower()[:80], words, 1):
        return f"did you mean {words[close[0]]}?"
    return f"choose from {', '.join(words.values())}" if words else "the file has none"


def load(name: str, text: str) -> Document:
    if len(text.encode()) > MAX_BYTES:
        raise Mistake(name, 0, f"it is larger than {MAX_BYTES >> 10} KiB; make it smaller")
    try:
        _check_depth(name, text)
        root = yaml.compose(text, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 0
        raise Mistake(name, line, f"this is not YAML: {error.problem}") from None
    except yaml.YAMLError:
        raise Mistake(name, 0, "it holds a control character; save it as plain text") from None
    document = Document(name)
    document.data = _Builder(document).build(root, (), 0) if root else None
    return document


def _check_depth(name: str, text: str) -> None:
    """Before the composer, which recurses."""
    depth = 0
    for event in yaml.parse(text, yaml.SafeLoader):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            raise _too_deep(name, event.start_mark.line + 1 if event.start_mark else 0)


def _too_deep(name: str, line: int) -> Mistake:
    return Mistake(name, line, f"it is nested over {MAX_DEPTH} deep; flatten it")


class _Builder:
    def __init__(self, document: Document) -> None:
        self._document = document
        self._values = 0
        self._characters = 0

    def build(self, node: yaml.Node, path: Path, depth: int) -> Any:
        name, line = self._document.name, node.start_mark.line + 1
        self._values += 1
        self._characters += len(node.value) if isinstance(node, yaml.ScalarNode) else 0
        if depth > MAX_DEPTH:
            raise _too_deep(name, line)
        if self._values > MAX_VALUES or self._characters > 4 * MAX_BYTES:
            limit = f"{MAX_VALUES:,} values or {MAX_BYTES >> 8} KiB"
            raise Mistake(name, line, f"with its aliases it has over {limit}; use fewer")
        if node.tag.startswith("!"):
            self._document.tags[path] = node.tag
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, path, depth + 1)
        if isinstance(node, yaml.SequenceNode):
            for index, item in enumerate(node.value):
                self._document.lines[*path, index] = item.start_mark.line + 1
            return [self.build(item, (*path, i), depth + 1) for i, item in enumerate(node.value)]
        return None if node.tag == _NULL else node.value

    def _mapping(self, node: yaml.MappingNode, path: Path, depth: int) -> dict[str, Any]:
        document = self._document
        merged: dict[str, Any] = {}
        for key, value in node.value:
            parts = value.value if isinstance(value, yaml.SequenceNode) else [value]
            for part in reversed(parts) if key.tag == _MERGE else ():
                if not isinstance(part, yaml.MappingNode):
                    raise Mistake(document.name, key.start_mark.line + 1, "<< takes a map")
                merged |= self.build(part, path, depth)
        own: dict[str, Any] = {}
        for key, value in node.value:
            if key.tag == _MERGE:
                continue
            line = key.start_mark.line + 1
            if not isinstance(key, yaml.ScalarNode):
                cure = "put quotes around a value that has { or ["
                raise Mistake(document.name, line, f"a key must be a word; {cure}")
            inner, self._characters = (*path, key.value), self._characters + len(key.value)
            first, document.lines[inner] = document.lines.get(inner), line
            if key.value in own:
                raise document.mistake(inner, f"it is also on line {first}; keep one")
            own[key.value] = self.build(value, inner, depth)
        return merged | own
