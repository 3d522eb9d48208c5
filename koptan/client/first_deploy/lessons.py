"""What to change, from how an app's first run went. Nothing here reads or writes."""

import re
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from koptan.api.database import USUAL_VARIABLE
from koptan.api.failure import Failure
from koptan.api.service import ServiceSpec
from koptan.client import parts
from koptan.client.editing.edits import ServiceEdit
from koptan.client.editing.specs import Fields, filled
from koptan.client.editing.variables import VariableEdit
from koptan.client.first_deploy import symptoms
from koptan.client.sizes import format_bytes
from koptan.previews.variables import database_variables
from koptan.reasons import Reason
from koptan.stacks.needs.database_signs import PART_ENDINGS, PART_PREFIXES
from koptan.units import parse_quantity

MOST_MEMORY = "2Gi"
# No other party knows these, so any random value will do.
_OWN_KEYS = (
    *("SECRET_KEY", "SECRET_KEY_BASE", "DJANGO_SECRET_KEY", "FLASK_SECRET_KEY", "JWT_SECRET"),
    *("JWT_SECRET_KEY", "SESSION_SECRET", "COOKIE_SECRET", "AUTH_SECRET", "NEXTAUTH_SECRET"),
)


@dataclass(frozen=True)
class FirstRun:
    name: str
    spec: ServiceSpec
    failure: Failure
    log: str
    memory: str
    # Whether Koptan wrote the Dockerfile.
    is_generated: bool = False
    # Of the app's Databases, by name.
    engines: Mapping[str, str] = field(default_factory=dict)
    # The harmless values of the repository's .env.example.
    samples: Mapping[str, str] = field(default_factory=dict)
    # The text of `symptoms.SOCKET_TABLES`, if the image has `cat`.
    sockets: str = ""


@dataclass(frozen=True)
class Lesson:
    evidence: str
    cure: str
    # The cure as flags of `koptan deploy`.
    flags: str = ""
    # None if only the user can mend it.
    edit: ServiceEdit | None = None
    # It can be undone, makes no data, and hands over no login: nobody need be asked.
    is_safe: bool = False
    # A variable whose value only the user knows.
    question: str = ""

    def goes_against(self, given: ServiceEdit) -> bool:
        """Whether it changes what the user has just stated, or has left out."""
        stated = {
            path for path, value in filled(given.fields).items() if not isinstance(value, list)
        }
        stated |= {parts.WORDS.get(word, word) for word in given.without}
        stated |= {"port"} if given.env.port else set()
        edit = self.edit or ServiceEdit(given.name)
        generated = edit.applied_to({}).get("generatedSecrets", [])
        return bool(stated & {*edit.fields, *edit.env.plain, *generated})


def lesson_of(run: FirstRun) -> Lesson | None:
    rules = _RULES.get(run.failure.reason, ())
    return next(filter(None, (rule(run) for rule in rules)), None)


def _port(run: FirstRun) -> Lesson | None:
    port, witness = run.spec.port, "Its sockets show"
    seen = symptoms.open_ports(run.sockets)
    if len(seen) != 1 and port not in seen:
        seen, witness = symptoms.listening_ports(run.log), "Its log says"
    if port in seen:
        return _loopback(run, witness) if seen[port] else None
    if len(seen) == 1:
        [other] = seen
        evidence = f"{witness} that it listens on port {other}, and not on {port}"
    elif run.failure.value.isdecimal():
        other = int(run.failure.value)
        evidence = f"Nothing listens on port {port}, and the image exposes {other}"
    else:
        return None
    return _setting(run, evidence, f"use port {other}", f"--port {other}", {"port": other})


def _loopback(run: FirstRun, witness: str) -> Lesson:
    evidence = f"{witness} that it listens on localhost:{run.spec.port}, which only it can reach"
    if "HOST" in _variables(run):
        return Lesson(evidence, f"have its code or its command listen on 0.0.0.0:{run.spec.port}")
    return _value(run, evidence, "HOST", "0.0.0.0")


def _memory(run: FirstRun) -> Lesson | None:
    sized = [process.name for process in run.spec.processes if process.resources]
    sized += ["release"] if run.spec.release and run.spec.release.resources else []
    if run.failure.process in sized:
        return None
    evidence = f"It was killed at its limit of {run.memory} of memory"
    present, most = parse_quantity(run.memory), parse_quantity(MOST_MEMORY)
    if present >= most:
        return Lesson(evidence, f"Koptan tries no more than {MOST_MEMORY}; give it what it needs")
    more = format_bytes(min(2 * present, most))
    fields: Fields = {"resources.limits.memory": more}
    return _setting(run, evidence, f"allow it {more}", f"--memory {more}", fields)


def _packages(run: FirstRun) -> Lesson | None:
    missing = symptoms.missing_packages(run.log)
    new = [package for package in missing if package not in run.spec.build.packages]
    if not new:
        return None
    evidence = f"Its log says that {' and '.join(missing[name] for name in new)} is missing"
    if not run.is_generated:
        return Lesson(
            evidence, f"install it in the Dockerfile; in Debian it is in {', '.join(new)}"
        )
    flags = " ".join(f"--package {package}" for package in new)
    return _setting(run, evidence, f"install {', '.join(new)}", flags, {"build.packages": new})


def _variable(run: FirstRun) -> Lesson | None:
    name = next((n for n in symptoms.missing_variables(run.log) if n not in _variables(run)), "")
    if not name:
        return None
    evidence = f"Its log says that it lacks the variable {name}"
    if name in _OWN_KEYS:
        cure = f"give {name} a random value"
        return _setting(run, evidence, cure, f"--generate {name}", {"generatedSecrets": [name]})
    if lesson := _from_a_database(run, evidence, name):
        return lesson
    if name in run.samples:
        return _value(run, f"{evidence}, and the repository has a sample", name, run.samples[name])
    return Lesson(evidence, "give it a value", f"--secret {name}", question=name)


def _from_a_database(run: FirstRun, evidence: str, name: str) -> Lesson | None:
    for engine, usual in USUAL_VARIABLE.items():
        if name == usual and not _of_engine(run, engine):
            return _new_database(run, evidence, engine)
    for engine, prefix in PART_PREFIXES.items():
        part = _part_in(name, prefix)
        if part and (database := _of_engine(run, engine)):
            fields: Fields = {"databases": [{"name": database, "variables": {name: part}}]}
            return Lesson(
                evidence,
                f"give it the {part} of Database {database}",
                f"--database-parts {database} {name}={part}",
                ServiceEdit(run.name, fields=fields),
            )
    return None


def _database_on_localhost(run: FirstRun) -> Lesson | None:
    engine = symptoms.engine_on_localhost(run.log)
    if not engine:
        return None
    evidence = f"Its log says that it looks for {engine} on localhost"
    if database := _of_engine(run, engine):
        return Lesson(
            f"{evidence}, so Database {database} is unused",
            "name the variables that the app reads",
            f"--database-parts {database} VARIABLE=uri,VARIABLE=host",
        )
    return _new_database(run, evidence, engine)


def _new_database(run: FirstRun, evidence: str, engine: str) -> Lesson | None:
    name, variable = parts.database_name(run.name, engine), USUAL_VARIABLE[engine]
    if variable in _variables(run):
        return None
    edit = ServiceEdit(run.name, fields={"databases": [{"name": name}]}, databases={name: engine})
    return Lesson(evidence, f"give it Database {name}, as {variable}", f"--database {engine}", edit)


def _setting(run: FirstRun, evidence: str, cure: str, flags: str, fields: Fields) -> Lesson:
    return Lesson(evidence, cure, flags, ServiceEdit(run.name, fields=fields), is_safe=True)


def _value(run: FirstRun, evidence: str, name: str, value: str) -> Lesson:
    edit = ServiceEdit(run.name, env=VariableEdit({name: value}))
    assignment = shlex.quote(f"{name}={value}")
    return Lesson(evidence, f"set {assignment}", f"-e {assignment}", edit, is_safe=True)


def _part_in(name: str, prefix: str) -> str:
    found = re.fullmatch(f"(?:{prefix})(?P<ending>{'|'.join(PART_ENDINGS)})", name)
    return PART_ENDINGS[found["ending"]] if found else ""


def _of_engine(run: FirstRun, engine: str) -> str:
    """The app's first Database with this engine, or nothing."""
    return next((name for name, its in run.engines.items() if its == engine), "")


def _variables(run: FirstRun) -> set[str]:
    given = {variable.name for variable in run.spec.env} | {"PORT", *run.spec.generated_secrets}
    return given | database_variables(run.spec, run.engines)


_AFTER_AN_EXIT = (_variable, _database_on_localhost, _packages)
_RULES: dict[str, tuple[Callable[[FirstRun], Lesson | None], ...]] = {
    Reason.BUILD_FAILED: (_packages,),
    Reason.OUT_OF_MEMORY: (_memory,),
    Reason.NOT_LISTENING: (_port, _database_on_localhost),
    Reason.EXITED: _AFTER_AN_EXIT,
    Reason.RELEASE_COMMAND_FAILED: _AFTER_AN_EXIT,
}
