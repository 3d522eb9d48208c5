"""The system packages of an image: those that are asked for, and those that libraries need."""

import re
from collections.abc import Collection
from dataclasses import dataclass

from koptan.errors import Problem
from koptan.reasons import Reason
from koptan.stacks.libraries import LIBRARIES
from koptan.stacks.manifest import unreadable
from koptan.stacks.stack import AppFolder

# Heroku's, Streamlit's and Binder's, in any letter case.
PACKAGE_LISTS = ("aptfile", "aptfile.txt", "packages.txt", "apt.txt")
# A last `-` would tell apt to remove the package.
PACKAGE = re.compile(
    r"[a-z0-9][a-z0-9+.-]{0,98}[a-z0-9+](?::[a-z0-9]{1,16})?(?:=[\w.+:~-]{0,63}\w)?"
)
MAX_PACKAGES = 200
# Lists are often written for Ubuntu, or for an older Debian.
DEBIAN_NAMES = {
    "chromium-browser": "chromium",
    "chromium-chromedriver": "chromium-driver",
    "firefox": "firefox-esr",
    "libgl1-mesa-glx": "libgl1",
    "libjpeg-turbo8": "libjpeg62-turbo",
    "libjpeg8-dev": "libjpeg-dev",
    "libmysqlclient-dev": "default-libmysqlclient-dev",
    "mysql-client": "default-mysql-client",
}
ON_UBUNTU = ("java",)


@dataclass(frozen=True)
class System:
    run: list[str]
    build: list[str]
    compiler: bool
    environment: dict[str, str]
    playwright: bool
    bookworm: bool


def system_for(app: AppFolder, stack: str, used: Collection[str]) -> System:
    """`used` holds the names of the app's libraries."""
    asked = asked_packages(app)
    if stack not in ON_UBUNTU:
        asked = {DEBIAN_NAMES.get(name, name) for name in asked}
    libraries = {
        name: library
        for name, library in LIBRARIES.get(stack, {}).items()
        if name in used and library.unless not in used
    }
    for name, library in libraries.items():
        app.found(f"packages for {name}", f"{library.run} {library.build}".strip(), "it needs them")
    needed = libraries.values()
    return System(
        run=sorted(asked.union(*(library.run.split() for library in needed))),
        build=sorted(asked.union(*(library.build.split() for library in needed))),
        compiler=any(library.compiler for library in needed),
        environment={name: text for item in needed for name, text in item.environment.items()},
        playwright=any(library.playwright for library in needed),
        bookworm="wkhtmltopdf" in asked or any(library.bookworm for library in needed),
    )


def asked_packages(app: AppFolder) -> set[str]:
    here = app.folder
    for name in app.options.packages:
        if not PACKAGE.fullmatch(name):
            raise Problem(
                Reason.DOCKERFILE_FAILED,
                f"build.packages: {_not_a_package(name)}",
                "build.packages",
            )
    asked = {"build.packages": list(app.options.packages)}
    for name in here.files(""):
        if name.lower() in PACKAGE_LISTS:
            asked[here.at(name)] = _listed_in(app, name)
    asked = {source: names for source, names in asked.items() if names}
    packages = {name for names in asked.values() for name in names}
    if len(packages) > MAX_PACKAGES:
        raise unreadable(" and ".join(asked), f"the limit is {MAX_PACKAGES} packages")
    app.found("system packages", " ".join(sorted(packages)), ", ".join(asked))
    return packages


def _listed_in(app: AppFolder, name: str) -> list[str]:
    path = app.folder.at(name)
    try:
        return _parse(app, path, app.folder.text(name))
    except Problem as problem:
        if name.lower().startswith("aptfile"):
            raise
        # A file with so common a name may be a list of something else.
        app.notes.append(f"{problem.message}. No system package is installed from that file")
        return []


def _parse(app: AppFolder, path: str, text: str) -> list[str]:
    packages = []
    for number, raw in enumerate(text.split("\n"), 1):
        line = re.split(r"#|(?<!\S)//", raw, maxsplit=1)[0].strip()
        if line.startswith(":repo:") or "://" in line:
            app.notes.append(
                f"{path} names a repository or a URL, which is not used: "
                "name Debian's own package, or add a Dockerfile"
            )
            continue
        for word in line.replace(",", " ").split():
            name, equals, version = word.partition("=")
            package = f"{name.lower()}{equals}{version}"
            if not PACKAGE.fullmatch(package):
                raise unreadable(path, f"in line {number}, {_not_a_package(word)}")
            packages.append(package)
    return packages


def _not_a_package(word: str) -> str:
    return f"{word[:60]!r} is not the name of a Debian package, such as poppler-utils"
