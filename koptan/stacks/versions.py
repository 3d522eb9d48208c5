"""Choose a runtime's version from a pin or a range."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from packaging.specifiers import SpecifierSet

from koptan.errors import Problem
from koptan.reasons import Reason
from koptan.stacks.folder import Folder
from koptan.stacks.stack import AppFolder

MAX_RANGE_LENGTH = 256
NUMBER = re.compile(r"[0-9]{1,4}(?:\.[0-9]{1,4}){0,2}")
NEWEST = 999  # stands for whichever patch an image's tag points to today

Test = Callable[[str], bool]


@dataclass(frozen=True)
class Wish:
    """A version or range as a file states it."""

    text: str
    source: str

    def unreadable(self, example: str) -> Problem:
        return Problem(
            Reason.DISCOVERY_FAILED,
            f"cannot read the version {self.text[:60]!r} in {self.source}; "
            f"write one such as {example}",
        )


@dataclass(frozen=True)
class ToolVersion:
    line: str  # 3.11, or 20: the part that an image's tag follows
    exact: str = ""  # set where a range rules out the line's newest release


@dataclass(frozen=True)
class Runtime:
    name: str
    default: str
    lines: tuple[str, ...]  # oldest first
    short_lived: tuple[str, ...] = ()  # taken for a range only if nothing else fits

    def unstated(self, app: AppFolder) -> ToolVersion:
        return ToolVersion(app.found("version", self.default, "the default"))

    def pinned(self, app: AppFolder, wish: Wish, prefix: str = "") -> ToolVersion:
        """A plain version. It need not be in `lines`, so a new release works at once."""
        if wish.text.lower() == "latest":
            return ToolVersion(app.found("version", self.lines[-1], wish.source))
        found = re.fullmatch(
            rf"(?:{prefix})?v?({NUMBER.pattern})(?:\.[x*])*(?:-?(?:p|a|b|rc)[0-9]+)?",
            wish.text,
            re.IGNORECASE,
        )
        if not found:
            raise wish.unreadable(self.default)
        parts, size = found[1].split("."), self.default.count(".") + 1
        if len(parts) < size:
            return self.within(app, Wish(f"{found[1]}.*", wish.source), poetry_range)
        return ToolVersion(app.found("version", ".".join(parts[:size]), wish.source))

    def within(self, app: AppFolder, wish: Wish, dialect: Callable[[str], Test]) -> ToolVersion:
        """The default if the range allows it, else the nearest line that it allows."""
        try:
            if len(wish.text) > MAX_RANGE_LENGTH:
                raise ValueError
            allows = dialect(wish.text)
        except ValueError:
            raise wish.unreadable(f">={self.default}") from None
        home = self.lines.index(self.default)

        def distance(line: str) -> tuple[bool, int, int]:
            index = self.lines.index(line)
            return line in self.short_lived, abs(index - home), -index

        for line in sorted(self.lines, key=distance):
            for release in filter(allows, _releases(line, wish.text)):
                app.found("version", line, wish.source)
                return ToolVersion(line, "" if release.endswith(f".{NEWEST}") else release)
        raise Problem(
            Reason.DISCOVERY_FAILED,
            f"no {self.name} from {self.lines[0]} to {self.lines[-1]} satisfies {wish.text!r} in "
            f"{wish.source}; change the range, or add a Dockerfile",
        )


def _releases(line: str, text: str) -> Iterator[str]:
    """Releases of a line, newest first. A range can only change its answer at a bound it names."""
    head = tuple(map(int, line.split(".")))
    probes = {(*head, NEWEST, NEWEST)[:3], (*head, 0, 0)[:3]}
    for number in NUMBER.findall(text):
        major, minor, patch = (*map(int, number.split(".")), 0, 0)[:3]
        probes |= {(major, minor, max(0, patch + step)) for step in (-1, 0, 1)}
        probes.add((major, minor + 1, 0))
    for probe in sorted(probes, reverse=True):
        if probe[: len(head)] == head:
            yield ".".join(map(str, probe))


def npm_range(text: str) -> Test:
    import semantic_version

    # npm allows a space or a `v` after an operator, and the library does not.
    tidy = re.sub(r"([<>=~^]) ?v?", r"\1", " ".join(text.lower().split())).replace("~>", "~")
    try:
        spec = semantic_version.NpmSpec(tidy)
    except (AttributeError, TypeError):  # how the library meets a malformed `a - b`
        raise ValueError(text) from None
    return lambda release: semantic_version.Version(release) in spec


def poetry_range(text: str) -> Test:
    """PEP 440, with the `^`, `~` and `||` of Poetry and the `~>` of RubyGems."""
    choices = [_specifiers(choice) for choice in re.split(r"\|\|?", text)]
    return lambda release: any(choice.contains(release) for choice in choices)


def composer_range(text: str) -> Test:
    text = re.sub(r"@\w+|-dev", "", text)
    text = re.sub(r"(\S+) +- +(\S+)", rf">=\1 <=\2.{NEWEST}", text)
    return poetry_range(text.replace("~", "~>"))


def _specifiers(text: str) -> SpecifierSet:
    terms = re.sub(r"([<>=~^]) *v?", r"\1", text).replace(",", " ").split()
    if not terms:
        raise ValueError(text)
    return SpecifierSet(",".join(_pep440(term) for term in terms if term != "*"))


def _pep440(term: str) -> str:
    found = re.fullmatch(rf"(\^|~>|~|=|)({NUMBER.pattern})(\.[x*])*", term)
    if not found:
        return term
    operator, number, parts = found[1], found[2], found[2].split(".")
    if operator in ("", "="):
        return f"=={number}" if len(parts) == 3 else f"=={number}.*"
    fixed = {"^": 1, "~": 2, "~>": max(1, len(parts) - 1)}[operator]
    return f">={number},=={'.'.join(parts[:fixed])}.*"


def _lines(folder: Folder, name: str) -> list[str]:
    lines = (line.partition("#")[0].strip() for line in folder.text(name).split("\n"))
    return [line for line in lines if line]


def version_file(folder: Folder, names: tuple[str, ...], tools: tuple[str, ...]) -> Wish | None:
    """The nearest version manager's file, here or above, as those tools look for it."""
    for place in folder.upward():
        for name in names:
            if lines := _lines(place, name):
                return Wish(lines[0], place.at(name))
        for tool, *versions in map(str.split, _lines(place, ".tool-versions")):
            if tool.lower() in tools:
                return Wish(versions[0] if versions else "", place.at(".tool-versions"))
        if wish := _mise_version(place, tools):
            return wish
    return None


def _mise_version(folder: Folder, tools: tuple[str, ...]) -> Wish | None:
    name = folder.first("mise.toml", ".mise.toml")
    if not any(tool in folder.text(name) for tool in tools):
        return None
    for tool, stated in folder.toml(name).table("tools").items():
        if tool in tools:
            first = stated[0] if isinstance(stated, list) and stated else stated
            text = first.get("version") if isinstance(first, dict) else first
            return Wish(str(text), folder.at(name))
    return None
