"""Which installer a Python project uses, and what it asks for."""

import configparser
import posixpath
import re
from contextlib import suppress
from dataclasses import dataclass, field

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from koptan.errors import Problem
from koptan.stacks.folder import Folder
from koptan.stacks.languages.python.imports import imported_packages
from koptan.stacks.manifest import PackageManifest, unreadable
from koptan.stacks.unused import misnamed

MAX_REQUIREMENTS = 5000
MAX_REQUIREMENT_LENGTH = 2000
MAX_SETUP_LENGTH = 65536  # what lies beyond is still installed, only not in the early layer
REQUIREMENTS = "requirements.txt"
LOCKS = ("uv.lock", "poetry.lock")
SPLIT_REQUIREMENTS = (
    *(f"requirements/{name}.txt" for name in ("production", "prod", "base")),
    *(f"requirements-{name}.txt" for name in ("production", "prod")),
)
INCLUDE = re.compile(r"(-r|-c|--requirement|--constraint)[ =]*(\S.*)")
# `pipenv requirements` writes this line, and pip would follow it past a mirror. sed reads it too.
NAMES_PYPI = r"(-i|--index-url)[ =]+https?://pypi[.](python[.])?org/simple/?"
LOCAL = re.compile(
    r"(?:(?:-e|--editable|-f|--find-links)[ =]+(?!\S+://)|\.|file:|[\w.-]+/|\S+\.whl$)"
)


@dataclass
class Dependencies:
    manager: str = "pip"
    source: str = ""  # the file that names the manager
    files: list[str] = field(default_factory=list)  # all that the installer reads
    requirements_file: str = ""
    arguments: list[str] = field(default_factory=list)  # for pip, where there is no such file
    extras: dict[str, set[str]] = field(default_factory=dict)  # keyed by every package's name
    gunicorn: SpecifierSet = field(default_factory=SpecifierSet)
    pins: dict[str, Version] = field(default_factory=dict)
    locked: bool = False
    misnamed: bool = False  # the source is nearly called requirements.txt
    local: bool = False  # some of it is in the repository, so it needs the source
    git: bool = False
    has_options: bool = False  # a list of requirements has a line such as --extra-index-url
    naming_pypi: list[str] = field(default_factory=list)  # the lists with such a line
    count: int = 0

    def add(self, text: str, path: str) -> None:
        self.count += 1
        if len(text) > MAX_REQUIREMENT_LENGTH or self.count > MAX_REQUIREMENTS:
            limits = f"{MAX_REQUIREMENTS} requirements of {MAX_REQUIREMENT_LENGTH} characters"
            raise unreadable(path, f"the limit is {limits}")
        try:
            requirement = Requirement(text)
        except (InvalidRequirement, RecursionError):
            shown = re.sub(r"//[^/ ]*@", "//", text)[:80]  # a URL can hold a password
            raise unreadable(path, f"{shown!r} is not a requirement such as flask>=3") from None
        name = canonicalize_name(requirement.name)
        self.extras.setdefault(name, set()).update(requirement.extras)
        for limit in () if requirement.marker else requirement.specifier:
            with suppress(InvalidVersion):  # such as 3.*
                self.pins |= {name: Version(limit.version)} if limit.operator == "==" else {}
        if name == "gunicorn":
            self.gunicorn &= requirement.specifier
        self.git |= (requirement.url or "").startswith("git+")
        self.local |= (requirement.url or "").startswith("file:")

    def add_table(self, manifest: PackageManifest, *keys: str) -> None:
        """Poetry's and Pipenv's form: a name, then a version or a table."""
        for name in manifest.table(*keys):
            extras = manifest.strings(*keys, name, "extras")
            self.extras.setdefault(canonicalize_name(name), set()).update(extras)
            self.git |= bool(manifest.get(*keys, name, "git"))
            self.local |= bool(manifest.get(*keys, name, "path"))


def member_dependencies(root: Folder, member: Folder) -> Dependencies:
    """A member of a uv workspace. Only the lock file can stand in for the other members."""
    found = dependencies(member, member.toml("pyproject.toml"))
    found.manager, found.locked, found.local = "uv", root.has("uv.lock"), True
    found.source = root.at(root.first("uv.lock", "pyproject.toml"))
    found.files = root.present("pyproject.toml", "uv.lock", "uv.toml") if found.locked else []
    found.requirements_file, found.arguments = "", []
    found.git |= "source = { git" in root.hint("uv.lock")
    return found


def dependencies(here: Folder, pyproject: PackageManifest) -> Dependencies:
    source = here.first(*LOCKS, "Pipfile", REQUIREMENTS)
    if source == "Pipfile" and _is_outgrown(here):
        source = REQUIREMENTS
    source = source or here.first("pdm.lock", "requirements.lock")
    wrong = [
        path for path, right in misnamed(here.tree, here.path).items() if right == REQUIREMENTS
    ]
    # A pyproject.toml often holds only the settings of tools.
    if not (pyproject.get("project", "dependencies") or pyproject.get("tool", "poetry")):
        source = source or here.first(*SPLIT_REQUIREMENTS, *map(posixpath.basename, wrong))
    source = source or here.first("pyproject.toml", "setup.py")
    found = Dependencies(source=source and here.at(source))
    found.misnamed = found.source in wrong
    if source == "Pipfile":
        found.manager, found.files = "pipenv", here.present("Pipfile", "Pipfile.lock")
        found.locked = here.has("Pipfile.lock")
        found.add_table(here.toml("Pipfile"), "packages")
    elif found.misnamed or source.endswith((".txt", "requirements.lock")):
        found.requirements_file, found.files = source, [source]
        _read_requirements(here, found)
        if found.local:
            _read_project(here, pyproject, found)
    elif source:
        _read_project(here, pyproject, found)
        sources = pyproject.table("tool", "uv", "sources")
        poetry = pyproject.get("tool", "poetry") is not None
        # pip would look for a package with a source of its own on the public index.
        if source == "uv.lock" or (sources and source not in (*LOCKS, "pdm.lock")):
            found.manager = "uv"
            for name, stated in sources.items():
                several = isinstance(stated, list)  # one for each platform
                keys = ("tool", "uv", "sources", name)
                for one in (
                    pyproject.tables(*keys) if several else [PackageManifest(source, stated)]
                ):
                    found.git |= bool(one.get("git"))
                    found.local |= bool(one.get("path") or one.get("workspace"))
        elif source == "pdm.lock" or pyproject.get("tool", "pdm", "source"):
            found.manager = "pdm"
        elif source == "poetry.lock" or poetry:
            found.manager = "poetry"
        if found.manager != "pip":
            lock, settings = f"{found.manager}.lock", f"{found.manager}.toml"
            found.files, found.locked = (
                here.present("pyproject.toml", lock, settings),
                here.has(lock),
            )
    else:
        found.arguments = imported_packages(here)
        found.extras = {name: set() for name in found.arguments}
    return found


def _listed_packages(here: Folder) -> set[str]:
    """Those of a requirements.txt that stands beside another list, and may be broken."""
    found = Dependencies()
    with suppress(Problem):
        found.files = here.present(REQUIREMENTS)
        _read_requirements(here, found)
    return set(found.extras)


def _is_outgrown(here: Folder) -> bool:
    """A Pipfile that pins nothing, beside a requirements.txt that has all of it and more."""
    named = set(map(canonicalize_name, here.toml("Pipfile").table("packages")))
    return not here.has("Pipfile.lock") and named < _listed_packages(here)


def passed_over(here: Folder, found: Dependencies) -> str:
    """A warning if requirements.txt names a package that the list in use lacks."""
    if found.manager == "pip":
        return ""
    lock = here.hint("Pipfile.lock" if found.manager == "pipenv" else f"{found.manager}.lock")
    locked = set(re.findall(r'"([a-z0-9-]+)"', lock.lower().replace("_", "-").replace(".", "-")))
    missed = sorted(_listed_packages(here) - found.extras.keys() - locked)
    return (
        f"{here.at(REQUIREMENTS)} is not used, because there is {found.source}, which lacks"
        f" {', '.join(missed[:5])}; delete the one that is out of date"
        if missed
        else ""
    )


def _read_project(here: Folder, pyproject: PackageManifest, found: Dependencies) -> None:
    stated = pyproject.strings("project", "dependencies")
    path = pyproject.path
    found.add_table(pyproject, "tool", "poetry", "dependencies")
    found.local |= "dependencies" in pyproject.strings("project", "dynamic")
    if not stated and not pyproject.get("tool", "poetry") and here.first("setup.py", "setup.cfg"):
        stated, path = _setuptools_requirements(here), here.at(here.first("setup.py", "setup.cfg"))
        found.local = True  # only running setup.py gives the whole answer
    for text in stated:
        found.add(text, path)
    found.arguments = [text for text in stated if "file:" not in text]


def _setuptools_requirements(here: Folder) -> list[str]:
    settings = configparser.ConfigParser(interpolation=None, strict=False)
    # configparser takes quadratic time over a run of blanks inside a line.
    text = re.sub(r"(?<=\S)[^\S\n]+", " ", here.text("setup.cfg"))
    try:
        settings.read_string(text[:MAX_SETUP_LENGTH])
    except configparser.Error:
        raise unreadable(here.at("setup.cfg"), "it is not a valid INI file") from None
    lines = settings.get("options", "install_requires", fallback="").split("\n")
    stated = [line.partition(" #")[0].strip() for line in lines if not line.startswith("file:")]
    script = re.sub(r"(?<!\S)#[^\n]*", "", here.text("setup.py")[:MAX_SETUP_LENGTH])
    string = r""""[^"\n]*"|'[^'\n]*'"""
    if literal := re.search(rf"install_requires ?= ?\[((?:{string}|[\s,])*+)\]", script):
        stated += [text[1:-1] for text in re.findall(string, literal[1])]
    return list(filter(None, stated))


def _read_requirements(here: Folder, found: Dependencies) -> None:
    constraints = set()
    for name in found.files:  # grows as it goes
        for raw in here.text(name).replace("\\\n", " ").split("\n"):
            line = re.split(r"(?<!\S)#", raw, maxsplit=1)[0].strip()
            if include := INCLUDE.fullmatch(line):
                if "://" in include[2]:
                    continue
                other = ((here / name).parent / include[2].strip("\"'")).inside(here)
                if other.startswith("../") or not here.has(other):
                    why = f"it includes {include[2][:200]}, which is not a file under {here}"
                    raise unreadable(here.at(name), why)
                if other not in found.files:
                    found.files.append(other)
                    if include[1] in ("-c", "--constraint") or name in constraints:
                        constraints.add(other)
            elif LOCAL.match(line):
                found.local = True
            elif re.match(r"(?:-e +|--editable +)?[\w+]+://", line):
                found.git |= "git+" in line
                if egg := re.search(r"#egg=([\w.-]+)", line):
                    found.add(egg[1], here.at(name))
            elif re.fullmatch(NAMES_PYPI, line):
                found.naming_pypi.append(name)
            elif line.startswith("-"):
                found.has_options = True
            elif line and name not in constraints:
                found.add(line.partition(" --")[0].strip(), here.at(name))
