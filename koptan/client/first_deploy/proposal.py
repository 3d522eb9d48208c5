"""What to add to a Service's spec, from what its repository shows. Nothing here reads or writes."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from koptan import stacks
from koptan.api.database import USUAL_VARIABLE
from koptan.api.run import ONE_OFF
from koptan.client import parts, refusals
from koptan.client.editing import schema
from koptan.client.editing.edits import ServiceEdit
from koptan.client.editing.specs import merged, overlaps
from koptan.client.editing.variables import VariableEdit
from koptan.kube.kinds import Key, Obj
from koptan.stacks import kept
from koptan.stacks.needs.detect import find_needs
from koptan.stacks.needs.model import SQL, Line, NeededDatabase, Needs, Question
from koptan.tree import Tree

MAX_QUESTIONS = 20


@dataclass(frozen=True)
class Finding:
    fact: str
    value: str
    source: str
    # What it adds to the spec.
    spec: Obj
    # The Databases that it needs: each one's engine, by its name.
    databases: Mapping[str, str] = field(default_factory=dict)
    extensions: Sequence[str] = ()  # that those need


@dataclass(frozen=True)
class Proposal:
    findings: Sequence[Finding] = ()
    # Variables that the app seems to need, and that nothing gives it.
    questions: Mapping[str, Question] = field(default_factory=dict)
    # To run once, after the first release.
    setup: Line | None = None
    warnings: Sequence[str] = ()
    # What the app writes to its own disk.
    local_data: Sequence[kept.KeptData] = ()
    # Harmless values, for variables that the app turns out to need.
    samples: Mapping[str, str] = field(default_factory=dict)

    @property
    def databases(self) -> dict[str, str]:
        return {name: engine for one in self.findings for name, engine in one.databases.items()}

    @property
    def required(self) -> list[str]:
        """The variables without which the repository says that the app can't run."""
        return [name for name, question in self.questions.items() if question.is_certain]

    def accepted(self, edit: ServiceEdit) -> ServiceEdit:
        found: Obj = {}
        for finding in self.findings:
            found = merged(found, finding.spec)
        databases = {**edit.databases, **self.databases}
        extensions = {name: one.extensions for one in self.findings for name in one.databases}
        return replace(edit, found=found, databases=databases, extensions=extensions)

    def losses(self, edit: ServiceEdit, stored: Obj | None = None) -> list[str]:
        """The data that each release would lose even so. A front end stops at it."""
        spec = self.accepted(edit).applied_to(stored or {})
        return [kept.loss(data) for data in kept.lost(self.local_data, spec)]


def run_command(key: Key, line: Line) -> str:
    """For the user's own shell, which must run no part of the repository's line."""
    return f"koptan run {key} -- {shlex.quote(line.command)}"


def needs_of(tree: Tree, spec: Obj) -> Needs:
    """Raises the Problem that would stop a build of this spec."""
    build = spec.get("build", {})
    options = stacks.Options(
        context_dir=build.get("contextDir", ""),
        dockerfile_path=build.get("dockerfilePath", ""),
        language=build.get("language", ""),
        start_command=build.get("startCommand", "") or spec.get("command", ""),
        target=build.get("target", ""),
    )
    return find_needs(tree, options, stacks.plan(tree, options))


def propose(
    edit: ServiceEdit, needs: Needs, stored: Obj | None = None, known: Sequence[Finding] = ()
) -> Proposal:
    """The findings that neither the edit nor the `stored` spec, without defaults, overrides."""
    given = edit.applied_to(stored or {})
    # For a database that was asked for with no variable, the app still says the variables.
    uses = given.get("databases", [])
    bare = [u for u in uses if u["name"] in edit.databases and u.keys() <= {"name", "variables"}]
    chosen = {edit.databases[use["name"]]: use["name"] for use in reversed(bare)}
    given["databases"] = [use for use in uses if use not in bare]
    taken = _variables_of(given)
    mapped = {variable for use in uses for variable in use.get("variables", {})}
    needs = _fitted(needs, given, edit.without)
    findings, warnings = list(known), list(needs.warnings)
    for finding in _findings(edit.name, needs, given, chosen):
        if overlaps(given, finding.spec) or _variables_of(finding.spec) & taken:
            continue
        if any(parts.without(finding.spec, n, edit.name) != finding.spec for n in edit.without):
            continue
        if faults := schema.faults(finding.spec):
            why = refusals.listed(faults, {})
            warnings.append(f"{finding.fact} in {finding.source} is left out: {why}")
            continue
        findings.append(finding)
    asked = [name for name in needs.questions if name not in {*taken, *mapped, *edit.without}]
    asked.sort(key=lambda name: not needs.questions[name].is_certain)
    certain = sum(needs.questions[name].is_certain for name in asked)
    questions = {name: needs.questions[name] for name in asked[: max(MAX_QUESTIONS, certain)]}
    setup = None if stored or "once" in edit.without else _setup(needs, findings, given)
    proposal = Proposal(findings, questions, setup, warnings, needs.local_data, needs.samples)
    return _without_lone_migration(proposal, needs, given)


def _setup(needs: Needs, findings: Sequence[Finding], given: Obj) -> Line | None:
    """One that was only inferred may drop tables, so it must meet only the proposed volumes."""
    if not (needs.setup and needs.setup.is_inferred):
        return needs.setup
    mounts = {one["mountPath"] for found in findings for one in found.spec.get("volumes", [])}
    is_ours = not given.get("volumes") and all(data.mount in mounts for data in needs.local_data)
    return needs.setup if is_ours else None


def _fitted(needs: Needs, given: Obj, without: Sequence[str]) -> Needs:
    """With no volume for data that may go, and beside a volume, one Pod of each process."""
    may_go = {data.mount for data in needs.local_data if given.get("discardLocalData")}
    volumes = {
        path: source
        for path, source in needs.volumes.items()
        if path not in may_go and not {"volumes", path, parts.volume_name(path)} & {*without}
    }
    # `losses` tells of what is still at risk.
    told = {kept.loss(data) for data in needs.local_data}
    warnings = [warning for warning in needs.warnings if warning not in told]
    replicas = dict(needs.replicas)
    if volumes or any("size" in volume for volume in given.get("volumes", [])):
        for name in [name for name, pods in replicas.items() if pods.value > 1]:
            pods = replicas.pop(name)
            warnings.append(
                f"{name} gets one Pod, not the {pods.value} of {pods.source},"
                " as its volume mounts on one node"
            )
    for data in needs.local_data:
        command = given.get("release", {}).get("command", "")
        if "release" in given and data.mount in volumes and data.first_step not in command:
            warnings.append(
                f"the volume at {data.mount} starts without the committed {data.path};"
                f" begin the release command with `{data.first_step}`"
            )
    return replace(needs, volumes=volumes, replicas=replicas, warnings=warnings)


def _without_lone_migration(proposal: Proposal, needs: Needs, given: Obj) -> Proposal:
    """A migration that was only inferred has nothing to migrate once its database is declined."""
    database = next((needs.databases[one] for one in SQL if one in needs.databases), None)
    if not (database and needs.release and needs.release.is_inferred):
        return proposal
    supplied = _variables_of(given).union(*(_variables_of(f.spec) for f in proposal.findings))
    if supplied & {database.variable, *database.parts} or given.get("envFrom"):
        return proposal
    return replace(proposal, findings=[f for f in proposal.findings if "release" not in f.spec])


def _variables_of(spec: Obj) -> set[str]:
    found = {entry["name"] for entry in spec.get("env", [])} | {*spec.get("generatedSecrets", [])}
    for use in spec.get("databases", []):
        # The Databases that a first deploy makes end in their engine's name.
        default = USUAL_VARIABLE.get(use["name"].rpartition("-")[2], "DATABASE_URL")
        found.add(use.get("variable", default))
    return found


def _findings(
    service: str, needs: Needs, given: Obj, chosen: Mapping[str, str]
) -> Iterator[Finding]:
    """`chosen` has, by engine, the Database that the user named."""
    if needs.port:
        port = needs.port
        yield Finding("port", str(port.value), port.source, {"port": port.value})
    yield from _processes(needs, given)
    for entry in needs.cron:
        cron = {"name": entry.name, "schedule": entry.schedule, "command": entry.command}
        shown = f"{entry.name}: {entry.schedule}  {entry.command}"
        yield Finding("cron", shown, entry.source, {"cron": [cron]})
    for database in needs.databases.values():
        name = chosen.get(database.engine) or parts.database_name(service, database.engine)
        yield _database(name, database)
    for path, source in needs.volumes.items():
        size = parts.DEFAULT_VOLUME_SIZE
        volume = {"name": parts.volume_name(path), "mountPath": path, "size": size}
        yield Finding("volume", f"{path}, {size}", source, {"volumes": [volume]})
    yield from _variables(service, needs)
    if needs.memory and "memory" not in given.get("resources", {}).get("requests", {}):
        limits = {"resources": {"limits": {"memory": needs.memory.value}}}
        yield Finding("memory", needs.memory.value, needs.memory.source, limits)
    if needs.health_path:
        check = {"healthCheck": {"path": needs.health_path.value}}
        yield Finding("health path", needs.health_path.value, needs.health_path.source, check)
    if needs.user:
        yield Finding("security", "restricted", needs.user.source, {"pod": {"restricted": True}})


def _processes(needs: Needs, given: Obj) -> Iterator[Finding]:
    if needs.web and "startCommand" not in given.get("build", {}):
        yield Finding("web", needs.web.command, needs.web.source, {"command": needs.web.command})
    web = needs.replicas.get("web")
    if web and web.value == 0 and given.keys() & {"expose", "port", "healthCheck"}:
        web = None  # each of these says that the image's own command serves
    if web and web.value != 1 and "autoscaling" not in given:
        yield Finding("replicas", str(web.value), web.source, {"replicas": web.value})
    for name, line in needs.processes.items():
        if name == ONE_OFF or name.startswith("cron-"):
            # The API keeps these names for itself.
            name, line = f"app-{name}", replace(line, in_procfile=False)
        process: Obj = {"name": name, **_command(line)}
        shown = f"{name}: {line.command}"
        if name in needs.replicas:
            process["replicas"] = needs.replicas[name].value
            shown += f", on {process['replicas']}"
        yield Finding("process", shown, line.source, {"processes": [process]})
    # --rehearse alone does not say what to run.
    if needs.release and ("release" not in given or given["release"].keys() == {"rehearse"}):
        line = needs.release
        yield Finding("release", line.command, line.source, {"release": _command(line)})


def _command(line: Line) -> Obj:
    return {} if line.in_procfile else {"command": line.command}


def _database(name: str, database: NeededDatabase) -> Finding:
    use: Obj = {"name": name, "variable": database.variable}
    if database.format != "url":
        use["format"] = database.format
    if database.parts:
        use["variables"] = dict(database.parts)
    added = f" with {' and '.join(database.extensions)}" if database.extensions else ""
    shown = f"{name}{added}, as {', '.join([database.variable, *database.parts])}"
    spec, engines = {"databases": [use]}, {name: database.engine}
    return Finding("database", shown, database.source, spec, engines, list(database.extensions))


def _variables(service: str, needs: Needs) -> Iterator[Finding]:
    for name, secret in needs.generated_secrets.items():
        yield Finding("generated", name, secret.source, {"generatedSecrets": [name]})
    for name, variable in needs.variables.items():
        env = VariableEdit({name: variable.value}).applied_to(service, [])
        yield Finding("variable", f"{name}={variable.value}", variable.source, {"env": env})
    for name, copied in needs.copies.items():
        # Kubernetes puts the other variable's value in the place of $(NAME).
        env = [{"name": name, "value": f"$({copied.value})"}]
        yield Finding("variable", f"{name}=${copied.value}", copied.source, {"env": env})
    for name, composed in needs.composed.items():
        env = [{"name": name, "value": composed.value}]
        yield Finding("variable", f"{name}={composed.value}", composed.source, {"env": env})
