"""The values that a repository shows for its variables: in .env.example, and in Compose files."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass

from dotenv.parser import parse_stream

from koptan.errors import Problem
from koptan.stacks.folder import Folder
from koptan.stacks.manifest import PackageManifest, parse_yaml
from koptan.stacks.unused import COMPOSE, FOR_DEVELOPMENT

_SAMPLE = r"(?:example|sample|template|dist)"
EXAMPLE_FILE = re.compile(
    rf"(?:\.?env(?:\.local|\.production)?[._-]{_SAMPLE}|\.?{_SAMPLE}[._-]env)(?:\.txt)?", re.I
)
VARIABLE = re.compile(r"[A-Z][A-Z0-9_]{1,99}")
# Every YAML file in such a folder is a Compose file.
COMPOSE_FOLDERS = ("docker-compose", "compose")
MAX_COMPOSE_FILES = 6


@dataclass(frozen=True)
class Sample:
    name: str
    value: str
    source: str
    is_optional: bool = False

    def is_address(self, *schemes: str) -> bool:
        return self.value.startswith(schemes) and "://" in self.value


def examples_in(folder: Folder) -> list[Sample]:
    names = sorted(filter(EXAMPLE_FILE.fullmatch, folder.files("")), key=len)
    return samples_in(folder, folder.first(".env.example", *names))


def samples_in(folder: Folder, name: str) -> list[Sample]:
    found, comment = [], ""
    for line in parse_stream(io.StringIO(_text(folder, name))):
        stated = line.original.string
        # A comment holds for the variables under it, as far as the next blank line.
        comment = "" if stated.startswith("\n") else comment
        if line.key is None:
            comment = (comment + stated)[-1000:]
        elif VARIABLE.fullmatch(line.key):
            is_optional = "optional" in (comment + stated).lower()
            found.append(Sample(line.key, line.value or "", folder.at(name), is_optional))
    return found


def compose_services(folder: Folder) -> Iterator[PackageManifest]:
    """Only a source of hints, so a file that cannot be read is passed over."""
    files = [
        (place, name)
        for place in folder.walk(2)
        for name in place.files(".yml", ".yaml")
        if place.name in COMPOSE_FOLDERS
        or (COMPOSE.fullmatch(name) and place in (folder, folder / "docker"))
        if not FOR_DEVELOPMENT.search(name)
    ]
    for place, name in files[:MAX_COMPOSE_FILES]:
        try:
            services = parse_yaml(place.at(name), _text(place, name)).table("services")
        except Problem:
            continue
        yield from (PackageManifest(place.at(name), service) for service in services.values())


def environment_of(service: PackageManifest) -> list[Sample]:
    stated = service.get("environment")
    if isinstance(stated, list):
        stated = dict(
            line.split("=", 1) for line in stated if isinstance(line, str) and "=" in line
        )
    pairs = stated.items() if isinstance(stated, dict) else ()
    return [Sample(name, value, service.path) for name, value in pairs if isinstance(value, str)]


def _text(folder: Folder, name: str) -> str:
    try:
        return folder.text(name)[: 128 * 1024]
    except Problem:  # too large, or a link out of the repository
        return ""
