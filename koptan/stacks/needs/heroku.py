"""What a Procfile, heroku.yml and app.json ask for."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from koptan.errors import Problem
from koptan.stacks.manifest import PackageManifest, parse_commented_json, parse_yaml, unreadable
from koptan.stacks.model import Note
from koptan.stacks.needs import databases
from koptan.stacks.needs.model import Cron, Engine, Found, Line, Needs, Question
from koptan.stacks.needs.project import AppSource
from koptan.stacks.procfile import ONE_OFF, process_name

# A word in an add-on's name, and the engine that stands in for it.
ADD_ONS: dict[str, Engine] = {
    "postgres": "postgres",
    "elephantsql": "postgres",
    **dict.fromkeys(("mysql", "jawsdb", "cleardb"), "mysql"),
    "redis": "valkey",
    "valkey": "valkey",
}
DYNO_MEMORY = {
    **dict.fromkeys(("free", "hobby", "eco", "basic", "standard-1x"), "512Mi"),
    "standard-2x": "1Gi",
    "performance-m": "2560Mi",
    "performance-l": "14Gi",
}
# A postdeploy script that only migrates is safe to run for every release.
ONLY_MIGRATES = re.compile(r"(?!.*(?:seed|load|reset|fresh|setup|[;&|])).*(?:migrat|db upgrade)")
# The buildpacks whose work a stack does by itself.
KNOWN_BUILDPACKS = re.compile(
    r"(?:^|[/:-])(?:python|nodejs|ruby|php|go|java|jvm|gradle|dotnet|rust|elixir|deno|hugo|apt"
    r"|static|poetry|metrics|pgbouncer)(?:$|[.#/-])"
)
MAX_VALUE_LENGTH = 30_000
VARIABLE_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,199}")


def read_procfile(needs: Needs, path: str, commands: Mapping[str, str]) -> None:
    for name, command in commands.items():
        add_line(needs, name, Line(command, path, in_procfile=True))


def read_heroku_yml(needs: Needs, project: AppSource) -> None:
    file = _named(project, "heroku.yml", "heroku.yaml")
    if not file:
        return
    manifest = parse_yaml(project.folder.at(file), project.folder.text(file))
    image = manifest.get("build", "docker", "web")
    if isinstance(image, str) and "/" in image.removeprefix("./"):
        warning = (
            f"{manifest.path} names {image[:200]}; to build it, set build.contextDir to its folder"
        )
        needs.warnings.append(Note(warning, "build.contextDir"))
    lines = manifest.table("run") | {"release": manifest.get("release")}
    if manifest.get("build", "languages"):
        lines.pop("web", None)  # it starts a buildpack's image, which has another PATH
    for name, stated in lines.items():
        if command := _command(stated):
            add_line(needs, process_name(name), Line(command, manifest.path))
    _read_add_ons(needs, project, _items(manifest, "setup", "addons"))
    if manifest.get("setup", "config"):
        read_variables(needs, PackageManifest(manifest.path, manifest.table("setup", "config")))


def read_app_json(needs: Needs, project: AppSource) -> None:
    file = _named(project, "app.json")
    if not file:
        return
    manifest = parse_commented_json(project.folder.at(file), project.folder.text(file))
    _read_add_ons(needs, project, _items(manifest, "addons"))
    sections: tuple[Callable[[Needs, PackageManifest], None], ...] = (
        *(_read_env, _read_formation, _read_scripts),
        *(_read_cron, _read_health_checks, _read_buildpacks),
    )
    for read in sections:
        try:
            read(needs, manifest)
        except Problem as problem:  # the other sections still hold
            needs.warnings.append(problem.message)


def _named(project: AppSource, *names: str) -> str:
    """The file with one of these names, in any letter case."""
    others = (name for name in project.folder.files("") if name.lower() in names)
    return project.folder.first(*names, *others)


def _items(manifest: PackageManifest, *keys: str) -> list[PackageManifest]:
    """A list, which people also leave blank, or write as its one item."""
    stated = manifest.get(*keys) or []
    items = stated if isinstance(stated, list) else [stated]
    return [PackageManifest(manifest.path, item) for item in items]


def _read_env(needs: Needs, manifest: PackageManifest) -> None:
    read_variables(needs, PackageManifest(manifest.path, manifest.table("env")))


def _read_buildpacks(needs: Needs, manifest: PackageManifest) -> None:
    for buildpack in _items(manifest, "buildpacks")[:10]:
        url = buildpack.data if isinstance(buildpack.data, str) else buildpack.text("url")
        name = url.rstrip("/").rpartition("/")[2].removesuffix(".git")[:100]
        if name and not KNOWN_BUILDPACKS.search(name):
            needs.warnings.append(
                Note(
                    f"the buildpack {name} of {manifest.path} is not run;"
                    " name the Debian packages for what it installs with --package NAME",
                    "build.packages",
                )
            )


def _read_cron(needs: Needs, manifest: PackageManifest) -> None:
    for number, entry in enumerate(manifest.tables("cron"), 1):
        schedule, command = entry.text("schedule"), entry.text("command")
        if not schedule or not command:
            raise unreadable(manifest.path, "each cron entry needs a schedule and a command")
        needs.cron.append(Cron(f"task-{number}", sunday_as_zero(schedule), command, manifest.path))


def sunday_as_zero(schedule: str) -> str:
    """A crontab also takes 7 for Sunday, and Kubernetes does not."""

    def days(found: re.Match[str]) -> str:
        numbers = range(int(found[1] or 7), 8, int(found[2] or 1))
        return ",".join(str(day) for day in sorted({number % 7 for number in numbers}))

    *times, weekdays = schedule.split()
    seven = r"(?<![^,])(?:([0-7])-)?7(?:/([1-7]))?(?![^,])"
    return " ".join([*times, re.sub(seven, days, weekdays)])


def _read_health_checks(needs: Needs, manifest: PackageManifest) -> None:
    for check in manifest.tables("healthchecks", "web"):
        if check.text("path").startswith("/"):
            needs.health_path = needs.health_path or Found(check.text("path"), manifest.path)


def add_line(needs: Needs, name: str, line: Line) -> None:
    if name == "release":
        needs.release = needs.release or line
    elif name == "web":
        # A Procfile's web line is already in a generated Dockerfile.
        needs.web = needs.web or (None if line.in_procfile else line)
    elif name not in ONE_OFF:
        needs.processes.setdefault(name, line)


def _command(stated: Any) -> str:
    """Heroku takes a line, a list of words, or a table that holds either."""
    if isinstance(stated, dict):
        stated = stated.get("command")
    if isinstance(stated, list) and all(isinstance(word, str) for word in stated):
        stated = " ".join(stated)
    return stated.strip() if isinstance(stated, str) else ""


def _read_add_ons(needs: Needs, project: AppSource, add_ons: list[PackageManifest]) -> None:
    for add_on in add_ons:
        plan = add_on.data if isinstance(add_on.data, str) else add_on.text("plan")
        plan = plan or add_on.text("id")
        name = plan.partition(":")[0][:100]
        engine = next((engine for word, engine in ADD_ONS.items() if word in name.lower()), None)
        if engine is None:
            needs.warnings.append(
                Note(
                    f"{add_on.path} asks for the add-on {name}, which Koptan does not offer;"
                    " run it elsewhere, and give its address with --secret NAME",
                    "env",
                )
            )
        elif engine not in needs.databases:
            alias = f"{add_on.text('as').upper()}_URL"
            variable = alias if add_on.text("as") and VARIABLE_NAME.fullmatch(alias) else ""
            databases.add(needs, project, engine, f"{name} in {add_on.path}", variable)


def read_variables(needs: Needs, env: PackageManifest) -> None:
    for name, stated in env.data.items():
        if not VARIABLE_NAME.fullmatch(name):
            why = f"{name[:60]!r} is not the name of a variable"
            needs.warnings.append(unreadable(env.path, why).message)
            continue
        if name in needs.supplied:
            continue
        entry = stated if isinstance(stated, dict) else {"value": stated}
        value = entry.get("value")
        if entry.get("generator") == "secret":
            needs.generated_secrets[name] = Found("text", env.path)
        elif value not in (None, ""):
            text = str(value).lower() if isinstance(value, bool) else str(value)
            if "\0" in text or len(text) > MAX_VALUE_LENGTH:
                raise unreadable(env.path, f"{name} must be text of less than 30,000 characters")
            needs.variables[name] = Found(text, env.path)
        elif entry.get("required", True) not in (False, "false"):
            description = env.text(name, "description")[:200]
            needs.questions[name] = Question(env.path, description, is_certain=True)


def _read_formation(needs: Needs, manifest: PackageManifest) -> None:
    if isinstance(manifest.get("formation"), list):  # Heroku's older form
        listed = {item.text("process"): item.data for item in manifest.tables("formation")}
        manifest = PackageManifest(manifest.path, {"formation": listed})
    for name in manifest.table("formation"):
        quantity = manifest.get("formation", name, "quantity")
        if re.fullmatch(r"[0-9]{1,4}", str(quantity)):
            needs.replicas[process_name(name)] = Found(int(quantity), manifest.path)
    size = manifest.text("formation", "web", "size").lower()
    if size in DYNO_MEMORY:
        needs.memory = Found(DYNO_MEMORY[size], f"{size} in {manifest.path}")


def _read_scripts(needs: Needs, manifest: PackageManifest) -> None:
    before = _command(manifest.get("scripts", "dokku", "predeploy"))
    if before and not needs.release:
        needs.release = Line(before, f"predeploy in {manifest.path}")
    if each := _command(manifest.get("scripts", "dokku", "postdeploy")):
        steps = [*([needs.release.command] if needs.release else []), each]
        needs.release = Line(" && ".join(steps), f"Dokku's postdeploy in {manifest.path}")
    after = _command(manifest.get("scripts", "postdeploy"))
    line = Line(after, f"postdeploy in {manifest.path}")
    if after and not needs.release and ONLY_MIGRATES.match(after):
        needs.release = line
    elif after:
        needs.setup = line
