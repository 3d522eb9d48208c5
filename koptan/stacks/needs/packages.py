"""The packages that an app depends on in production, named like python:django or node:pg."""

import re
from collections.abc import Callable, Iterable

from koptan.errors import Problem
from koptan.stacks.folder import Folder
from koptan.stacks.languages.python.dependencies import dependencies

# ecosystem: (its manifests, a pattern whose groups are a package's name)
PATTERNS = {
    "go": (("go.mod",), r"^[ \t]*(?:require +)?([\w.-]+/[\w./-]+?)(?:/v\d+)? v[^\s/]+[ \t]*$"),
    "java": (
        ("pom.xml", "build.gradle", "build.gradle.kts"),
        r"""<artifactId>([\w.-]+)<|["'][\w.-]+:([\w.-]+)["':]""",
    ),
    "dotnet": ((".csproj", ".fsproj"), r'(?:PackageReference +Include|Project +Sdk)="([\w.-]+)"'),
    "elixir": (("mix.exs",), r"\{\s*:(\w+) *,"),
}
# The parts of a pom.xml whose artifacts are not in the app that a plain build makes.
NOT_SHIPPED = re.compile(
    r"<!--.*?(?:-->|\Z)|<(build|dependencyManagement|exclusions)>.*?(?:</\1>|\Z)", re.DOTALL
)
MAX_MODULES = 20
GEM = re.compile(r"""\s*gem[ (]+["']([\w-]+)["']""")
NOT_PRODUCTION = re.compile(r"\bgroups?\b(?!.*production).*(?:development|test)")


def packages_in(folder: Folder) -> dict[str, str]:
    """Each package, with the file that names it."""
    found: dict[str, str] = {}
    for ecosystem, read in _READERS.items():
        try:
            path, names = read(folder)
        except Problem:
            # If the build needs this manifest, the plan has already said what is wrong with it.
            continue
        found |= {f"{ecosystem}:{name.lower()}": path for name in names}
    for ecosystem, (suffixes, pattern) in PATTERNS.items():
        for place in (folder, *_modules(folder, ecosystem)[:MAX_MODULES]):
            for manifest in place.files(*suffixes):
                text = place.hint(manifest)
                text = _shipped(text) if manifest == "pom.xml" else text
                for match in re.finditer(pattern, text, re.MULTILINE):
                    name = match[match.lastindex or 1]
                    found[f"{ecosystem}:{name.lower()}"] = place.at(manifest)
    return found


def _modules(folder: Folder, ecosystem: str) -> list[Folder]:
    """The folders below that are built into the app."""
    if ecosystem == "java" and folder.has("pom.xml"):
        names = set(re.findall(r"<module>([^<]+)<", folder.hint("pom.xml")))
        return [sub for sub in folder.folders() if sub.name in names]
    if ecosystem != "dotnet" or not folder.files(".sln", ".slnx"):
        return []
    projects = [sub for sub in folder.walk(2) if sub.files(".csproj") and "Test" not in sub.name]
    webs = [sub for sub in projects if sub.has("appsettings.json")][:MAX_MODULES]
    # A library's driver counts only if the app has a place for its address.
    connects = any('"ConnectionStrings"' in sub.hint("appsettings.json") for sub in webs)
    return projects if connects else webs


def _shipped(pom: str) -> str:
    plain, *profiles = NOT_SHIPPED.sub("", pom).split("<profile>")
    if profiles:
        profiles[-1], _, rest = profiles[-1].partition("</profiles>")
        plain += rest + "".join(text for text in profiles if "<activeByDefault>true" in text)
    return "".join(text for text in plain.split("<dependency>") if "<scope>test<" not in text)


def _python(folder: Folder) -> tuple[str, Iterable[str]]:
    found = dependencies(folder, folder.toml("pyproject.toml"))
    extras = [f"{name}[{extra}]" for name, wanted in found.extras.items() for extra in wanted]
    return found.source or "the imports", [*found.extras, *extras]


def _node(folder: Folder) -> tuple[str, Iterable[str]]:
    return folder.at("package.json"), folder.json("package.json").table("dependencies")


def _php(folder: Folder) -> tuple[str, Iterable[str]]:
    return folder.at("composer.json"), folder.json("composer.json").table("require")


def _rust(folder: Folder) -> tuple[str, Iterable[str]]:
    manifest = folder.toml("Cargo.toml")
    names = list(manifest.table("dependencies"))
    features = [
        f"{name}[{feature}]"
        for name in names
        for feature in manifest.strings("dependencies", name, "features")
    ]
    return manifest.path, names + features


def _ruby(folder: Folder) -> tuple[str, Iterable[str]]:
    names, in_other_group = [], False
    for line in folder.text("Gemfile").split("\n"):
        gem = GEM.match(line)
        if line.startswith("group"):
            in_other_group = bool(NOT_PRODUCTION.search(line[:500]))
        elif line.startswith("end"):
            in_other_group = False
        elif gem and not in_other_group and not NOT_PRODUCTION.search(line[:500]):
            names.append(gem[1])
    return folder.at("Gemfile"), names


_READERS: dict[str, Callable[[Folder], tuple[str, Iterable[str]]]] = {
    "python": _python,
    "node": _node,
    "php": _php,
    "rust": _rust,
    "ruby": _ruby,
}
