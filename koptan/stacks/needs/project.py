"""What detection knows of an app's folder: its packages, its settings and the variables in them."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from koptan.stacks.folder import Folder
from koptan.stacks.manifest import PackageManifest
from koptan.stacks.needs.code import server_code
from koptan.stacks.needs.model import Found
from koptan.stacks.needs.packages import packages_in
from koptan.stacks.needs.samples import (
    Sample,
    compose_services,
    environment_of,
    examples_in,
    samples_in,
)
from koptan.stacks.needs.schemas import Declared, declared_in
from koptan.tree import LinkLeavesTree

# In a remote repository, each file that is read costs a round trip.
MAX_SETTINGS_FILES = 24
MAX_SETTINGS_LENGTH = 128 * 1024
_CODE = r"\.(?:py|[cm]?[jt]s|rb|go|rs|php|exs|cs)"
# The paths that tend to read variables, the likeliest first.
SETTINGS_PATHS = [
    re.compile(rf"(?:^|/)(?:{pattern})$", re.IGNORECASE)
    for pattern in (
        r"settings\.py|settings/(?:__init__|base|common|prod|production)\.py",
        rf"(?:config|configuration|env|knexfile|data-source|drizzle\.config|runtime|releases){_CODE}",
        r"schema\.prisma|database\.yml|appsettings\.json|config/routes\.rb|bootstrap/app\.php",
        r"deno\.jsonc?|config/prod(?:\.secret)?\.exs",
        r"application(?:-prod|-production)?\.(?:properties|ya?ml)",
        rf"(?:db|database|pool|connection|redis|queue|celery|stripe|prisma){_CODE}",
        rf"(?:config|db|database)/(?:index|default|production){_CODE}",
        rf"(?:app|main|server|index|program|worker|wsgi){_CODE}|app/__init__\.py",
        r"config\.(?:ya?ml|toml)",
        r"(?:urls|context_processors|middleware)\.py|initializers/(?:devise|omniauth)\.rb",
    )
]
NOT_SETTINGS = re.compile(
    r"(?:^|/)(?:docs?|examples?|migrations|alembic|public|static|spec|e2e|\.\w+)/"
)
FROM_OBJECT = re.compile(r"""config\.from_object\(["'](\w{1,60}(?:\.\w{1,60}){0,4})["']""")
JAVA_SETTINGS = "src/main/resources"

_NAME = r"([A-Z][A-Z0-9_]{1,99})\b"
# Flask's app.config["X"] is a setting, which no variable fills.
_READ = r"(?i:env\w{0,20}+(?:\.\w+|::var)?!?|config(?<!\.config)|config(?=\())"
READS = re.compile(
    "|".join(
        (
            # os.environ["X"], getenv("X"), ENV.fetch("X"), env.db("X"), config("X"), env::var("X")
            rf"""{_READ}[(\[]\s*["']{_NAME}""",
            rf"\benv\.{_NAME}",
            rf"\$\{{{_NAME}[:}}]",
        )
    )
)
# A read with the value that it falls back on.
DEFAULTS = re.compile(
    rf"""(?:{_READ}\(\s*["']{_NAME}["'],\s*(?:default *= *)?|\benv\.{_NAME} *(?:\|\||\?\?) *)"""
    r"""["'`]?([\w:/.-]{1,200})"""
)
DESTRUCTURED = re.compile(r"\{([^{}]{1,1000})\} *= *process\.env\b")
# Reads that stop the app if the variable is missing, where no condition stands above them.
DEMANDS = re.compile(
    rf"""^\w+ *= *(?:os\.environ\[|env(?:\.str)?\(|config\()["']{_NAME}["'][)\]]"""
    rf"""|System\.fetch_env!\("{_NAME}|System\.get_env\("{_NAME}"\) *\|\|\s*raise""",
    re.MULTILINE,
)
# Reads whose value is used at once, which fails on a missing one: in Python, JavaScript and Ruby.
USED_AT_ONCE = re.compile(
    rf"""(?:getenv|environ\.get)\(["']{_NAME}["']\)\.\w"""
    rf"|process\.env\.{_NAME}\.\w"
    rf"""|ENV\[["']{_NAME}["']\]\.(?:split|strip|gsub|downcase|upcase)\b"""
)
COMMENT_LINE = re.compile(r"^[ \t]*(?:#|//).*", re.MULTILINE)


@dataclass(frozen=True)
class AppSource:
    folder: Folder
    # Those that the repository's own Dockerfile sets, each with that file's path.
    image_variables: Mapping[str, str] = field(default_factory=dict)
    commands: str = ""  # the lines that start it

    @cached_property
    def packages(self) -> dict[str, str]:
        return packages_in(self.folder)

    def package(self, *names: str) -> str:
        """The first of these packages that the app has, in the form `psycopg in FILE`."""
        for name in names:
            if name in self.packages:
                return f"{name.partition(':')[2]} in {self.packages[name]}"
        return ""

    @cached_property
    def settings(self) -> dict[str, str]:
        """The text of the files that configure the app, by path, without comment lines."""
        modules = (sub / JAVA_SETTINGS for sub in self.folder.folders() if sub.has("pom.xml"))
        paths = [
            below.inside(self.folder, name)
            for below in (*self.folder.walk(3), *modules)
            for name in below.tree.entries(below.path)
        ]
        paths = [path for path in paths if not NOT_SETTINGS.search(path)]
        likely = [path for pattern in SETTINGS_PATHS for path in paths if pattern.search(path)]
        chosen = list(dict.fromkeys(likely))[:MAX_SETTINGS_FILES]
        modules_named = [name for path in chosen for name in FROM_OBJECT.findall(self.text(path))]
        chosen += [f"{name.replace('.', '/')}.py" for name in modules_named[:4]]
        return {self.folder.at(path): COMMENT_LINE.sub("", self.text(path)) for path in chosen}

    @cached_property
    def code(self) -> dict[str, str]:
        """The settings, and more of the source that runs in production."""

        def text(name: str) -> str:
            return COMMENT_LINE.sub("", self.text(name))

        commands = f"{self.commands} {self.text('package.json')}"
        return server_code(self.folder, self.settings, commands, text)

    def text(self, name: str) -> str:
        try:
            return self.folder.hint(name)[:MAX_SETTINGS_LENGTH]
        except LinkLeavesTree:
            return ""

    def search(self, pattern: str) -> Found[str] | None:
        """The pattern's first group, or all of its match, in the first settings file with it."""
        return _first_match(pattern, self.settings)

    def search_code(self, pattern: str) -> Found[str] | None:
        return _first_match(pattern, self.code)

    @cached_property
    def examples(self) -> dict[str, Sample]:
        """The variables of .env.example, with their sample values."""
        return {sample.name: sample for sample in examples_in(self.folder)}

    @cached_property
    def defaults(self) -> list[Sample]:
        """What the settings fall back on."""
        return [
            Sample(called or attribute, value, path)
            for path, text in self.settings.items()
            for called, attribute, value in DEFAULTS.findall(text)
        ]

    @cached_property
    def compose_services(self) -> list[PackageManifest]:
        return list(compose_services(self.folder))

    @cached_property
    def samples(self) -> list[Sample]:
        """Every value that the repository shows for a variable."""
        composed = (s for one in self.compose_services for s in environment_of(one))
        in_docker = examples_in(self.folder / "docker")
        return [*self.examples.values(), *in_docker, *composed, *self.defaults]

    def read_with_sample(self, *schemes: str) -> list[str]:
        """The variables that the settings read, and for which an address like this is shown."""
        return [
            sample.name
            for sample in (*self.samples, *samples_in(self.folder, ".env"))
            if sample.is_address(*schemes)
            if self.variables.get(sample.name) in self.settings
        ]

    @cached_property
    def variables(self) -> dict[str, str]:
        """Each variable that the app is seen to read, with the first file that names it."""
        found: dict[str, str] = {}
        for path, text in self.settings.items():
            for name in _variables_in(text):
                found.setdefault(name, path)
        found = {**self._declared_in, **found}
        for name, example in self.examples.items():
            found.setdefault(name, example.source)
        return {**self.image_variables, **found}

    @cached_property
    def declared(self) -> dict[str, Declared]:
        return {one.name: one for text in self.settings.values() for one in declared_in(text)}

    @cached_property
    def _declared_in(self) -> dict[str, str]:
        return {one.name: path for path, text in self.settings.items() for one in declared_in(text)}

    def first_read(self, *names: str) -> str:
        return next((name for name in names if name in self.variables), "")

    @property
    def demanded(self) -> dict[str, str]:
        read = {name: path for path, text in self.settings.items() for name in _demanded_in(text)}
        return read | {
            n: self._declared_in[n] for n, one in self.declared.items() if one.is_required
        }


def _first_match(pattern: str, texts: Mapping[str, str]) -> Found[str] | None:
    for path, text in texts.items():
        if match := re.search(pattern, text, re.MULTILINE):
            return Found(match[match.lastindex or 0], path)
    return None


def _demanded_in(text: str) -> list[str]:
    used = Counter("".join(groups) for groups in USED_AT_ONCE.findall(text))
    reads = Counter(_variables_in(text))
    # Any other read of the same variable may be the check that guards this one.
    unguarded = [name for name, count in used.items() if count == reads[name]]
    return [*("".join(groups) for groups in DEMANDS.findall(text)), *unguarded]


def _variables_in(text: str) -> list[str]:
    names = [match[match.lastindex or 1] for match in READS.finditer(text)]
    for listed in DESTRUCTURED.findall(text):
        names += re.findall(_NAME, listed)
    return names
