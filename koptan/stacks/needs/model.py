"""What an app needs in order to run. Each finding names the file that it came from."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Generic, Literal, TypeVar

from koptan.stacks.kept import KeptData
from koptan.stacks.model import Evidence

T = TypeVar("T")

Engine = Literal["postgres", "mysql", "valkey"]
SQL: tuple[Engine, ...] = ("postgres", "mysql")
AddressFormat = Literal[
    "url",
    "jdbc",
    "dotnet",
    "postgres",
    "asyncpg",
    "psycopg",
    "psycopg2",
    "pg8000",
    "go",
    "mysql2",
    "trilogy",
    "pymysql",
]
SecretFormat = Literal["text", "laravel"]


@dataclass(frozen=True)
class Found(Generic[T]):
    value: T
    source: str


@dataclass(frozen=True)
class Line:
    """A command of the app."""

    command: str
    source: str
    # The spec leaves such a command out, so that it follows the Procfile at each commit.
    in_procfile: bool = False
    # No file states it: it is what the app's framework usually needs.
    is_inferred: bool = False


@dataclass(frozen=True)
class Cron:
    name: str
    schedule: str
    command: str
    source: str


@dataclass(frozen=True)
class NeededDatabase:
    engine: Engine
    source: str
    variable: str
    format: AddressFormat = "url"
    # For an app that reads the address piece by piece, such as {"PGHOST": "host"}.
    parts: Mapping[str, str] = field(default_factory=dict)
    # Of PostgreSQL, each with its source.
    extensions: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Question:
    """A variable whose value only the user knows."""

    source: str
    description: str = ""
    # The repository states that the app cannot run without it. The others are guesses.
    is_certain: bool = False


@dataclass
class Needs:
    """Sources are read from the most explicit to the least, and the first finding stays."""

    port: Found[int] | None = None
    web: Line | None = None
    has_web_line: bool = False  # in the Procfile
    processes: dict[str, Line] = field(default_factory=dict)
    # By process, `web` included.
    replicas: dict[str, Found[int]] = field(default_factory=dict)
    release: Line | None = None
    # Runs once, after the first deploy.
    setup: Line | None = None
    cron: list[Cron] = field(default_factory=list)
    databases: dict[Engine, NeededDatabase] = field(default_factory=dict)
    # By mount path.
    volumes: dict[str, str] = field(default_factory=dict)
    # `kept.lost` says whether a spec keeps it.
    local_data: tuple[KeptData, ...] = ()
    generated_secrets: dict[str, Found[SecretFormat]] = field(default_factory=dict)
    variables: dict[str, Found[str]] = field(default_factory=dict)
    questions: dict[str, Question] = field(default_factory=dict)
    # Variables that want the value of one that Koptan sets, such as the app's host.
    copies: dict[str, Found[str]] = field(default_factory=dict)
    # Values with such a variable inside them, as Kubernetes writes it: $(NAME).
    composed: dict[str, Found[str]] = field(default_factory=dict)
    # Harmless values from .env.example, for a variable that the run shows to be missing.
    samples: dict[str, str] = field(default_factory=dict)
    memory: Found[str] | None = None
    health_path: Found[str] | None = None
    # The image's user, where it is known not to be root.
    user: Found[int] | None = None
    warnings: list[str] = field(default_factory=list)

    @property
    def supplied(self) -> set[str]:
        """The variables that get a value with no help from the user."""
        names = {"PORT", *self.generated_secrets, *self.variables, *self.copies, *self.composed}
        for database in self.databases.values():
            names |= {database.variable, *database.parts}
        return names

    def evidence(self) -> Iterator[Evidence]:
        """One line for each finding, for people."""
        if self.port:
            yield Evidence("port", str(self.port.value), self.port.source)
        lines = {"web": self.web, **self.processes, "release": self.release, "once": self.setup}
        for name, line in lines.items():
            if line:
                yield Evidence(name, line.command, line.source)
        for name, pods in self.replicas.items():
            yield Evidence("replicas", f"{name}={pods.value}", pods.source)
        for entry in self.cron:
            yield Evidence("cron", f"{entry.schedule}  {entry.command}", entry.source)
        for database in self.databases.values():
            names = ", ".join([database.variable, *database.parts])
            yield Evidence("database", f"{database.engine}, as {names}", database.source)
            for name, source in database.extensions.items():
                yield Evidence("extension", name, source)
        for path, source in self.volumes.items():
            yield Evidence("volume", path, source)
        for name, secret in self.generated_secrets.items():
            yield Evidence("generated", name, secret.source)
        for name, variable in self.variables.items():
            yield Evidence("variable", name, variable.source)
        for name, copied in self.copies.items():
            yield Evidence("variable", f"{name}=${copied.value}", copied.source)
        for name, composed in self.composed.items():
            yield Evidence("variable", f"{name}={composed.value}", composed.source)
        for name, question in self.questions.items():
            yield Evidence("needs", name, question.source)
        if self.memory:
            yield Evidence("memory", self.memory.value, self.memory.source)
        if self.health_path:
            yield Evidence("health path", self.health_path.value, self.health_path.source)
        if self.user:
            yield Evidence("security", "restricted", self.user.source)

    def document(self) -> dict[str, object]:
        """The `run` section of `koptan plan --json`."""
        return {
            "port": self.port.value if self.port else None,
            "processes": {name: line.command for name, line in self.processes.items()},
            "release": self.release.command if self.release else None,
            "cron": [
                {"name": entry.name, "schedule": entry.schedule, "command": entry.command}
                for entry in self.cron
            ],
            "databases": sorted(self.databases),
            "volumes": list(self.volumes),
            "generatedSecrets": list(self.generated_secrets),
            "requiredVariables": list(self.questions),
            "memory": self.memory.value if self.memory else None,
            "healthPath": self.health_path.value if self.health_path else None,
        }
