"""Where an app's own files name a sibling's host."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass

from koptan.errors import Problem
from koptan.stacks.folder import Folder
from koptan.stacks.needs.code import NOT_THE_SERVER
from koptan.stacks.needs.project import READS

MAX_FILES, MAX_LINE_LENGTH = 120, 400
_SOURCE = re.compile(
    r".*\.(py|[cm]?[jt]s|rb|go|rs|php|java|kt|cs|exs|properties|conf|template|ini|prisma)"
    r"|(.*/)?(\.env|Caddyfile|appsettings\.json|application\.ya?ml|config/[^/]+\.(ya?ml|json))"
)
_LIKELY = re.compile(r"(?i)conf|settings|main|app|server|index|db|database|env|program")
_COMMENT = re.compile(r"\s*(#|//|\*|;)")
_ASSIGNED = re.compile(r"(?:export )?([A-Z]\w*)=(.*)")
_FIELD = re.compile(r"\s+(\w+) *: *[\w\[\], |]+ = ")
_WITH_DEFAULT = re.compile(r"\$\{([A-Z]\w*):-?([^}]*)\}")


@dataclass(frozen=True)
class HostInCode:
    host: str
    place: str
    # Where it is only what a variable falls back on: that variable, and the whole value.
    variable: str = ""
    value: str = ""
    beside: tuple[str, ...] = ()  # the file's other variables that start alike, such as DB_USER


def mentions_in(folder: Folder, hosts: Collection[str], skipped: set[str]) -> list[HostInCode]:
    paths = [
        below.inside(folder, name)
        for below in folder.walk(7)
        for name in below.tree.entries(below.path)
    ]
    paths = [path for path in paths if _SOURCE.fullmatch(path) and not NOT_THE_SERVER.search(path)]
    starts = tuple(f"{path}/" for path in skipped)
    paths = [path for path in paths if not f"{folder.at(path)}/".startswith(starts)]
    paths.sort(key=lambda path: not _LIKELY.search(path.rpartition("/")[2]))
    found: list[HostInCode] = []
    for path in paths[:MAX_FILES]:
        with suppress(Problem):  # too large, or past the limits of reading
            found += mentions(folder.at(path), folder.text(path), hosts)
    return found


def mentions(path: str, text: str, hosts: Collection[str]) -> Iterator[HostInCode]:
    lines = text.split("\n")
    for host in (one for one in hosts if one in text):
        pattern = address_of(host)
        for number, line in enumerate(lines, 1):
            if host not in line or len(line) > MAX_LINE_LENGTH or _COMMENT.match(line):
                continue
            if found := pattern.search(line):
                # A call may have its variable on the lines above its default.
                above = "".join(lines[max(number - 3, 0) : number - 1])[-MAX_LINE_LENGTH:]
                above = above if line.lstrip().startswith(('"', "'", "||", "default")) else ""
                at = found.end() - 1
                variable, value = _default(path, text, above, line, at)
                start = variable.removesuffix("HOST")
                read = (one[one.lastindex or 1] for one in READS.finditer(text))
                beside = [n for n in read if n.startswith(start)] if start != variable else []
                yield HostInCode(host, f"{path}:{number}", variable, value, (*beside,))


def address_of(host: str) -> re.Pattern[str]:
    """Matches up to the end of the host."""
    name = re.escape(host)
    return re.compile(
        "|".join(
            (
                rf"""\w://(\S{{0,200}}@)?{name}(?=[:/"'`\s;)]|$)""",
                rf"""(?<![-\w./]){name}(?=:\d{{2,5}}\b)""",
                rf"""(?i:host(name)?|server|connection)\b["'`]?.{{0,30}}?["'`]{name}(?=["'`])""",
                rf"""(?i:host(name)?|server) ?[=:] ?{name}(?![-\w.(\[,)])""",
                rf"""["']{name}(?=["'], ?\d{{2,5}}\b)""",
                rf"(\bnc -\w+ | -h ?|/dev/tcp/){name}(?![-\w.])",
            )
        )
    )


def _default(path: str, text: str, above: str, line: str, at: int) -> tuple[str, str]:
    if path.endswith(".env") and (assigned := _ASSIGNED.fullmatch(line.strip())):
        return assigned[1], assigned[2].strip("\"'")
    for reference in _WITH_DEFAULT.finditer(line):
        if reference.start() < at < reference.end():
            return reference[1], reference[2]
    before = re.search(r"""["'`]([^"'`]*)$""", line[:at])
    after = re.match(r"""([^"'`]*)["'`]""", line[at:])
    if not (before and after):
        return "", ""
    value = before[1] + after[1]
    if reads := list(READS.finditer(above + line[: before.start()])):
        return reads[-1][reads[-1].lastindex or 1], value
    if "BaseSettings" in text and "env_prefix" not in text and (declared := _FIELD.match(line)):
        return declared[1].upper(), value
    return "", ""
