"""The settings of one Compose service: its variables, databases, command and volumes."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from dataclasses import dataclass, field

from koptan.client.starter import gaps, in_code, roles, variables
from koptan.client.starter.addresses import Neighbours, hosts_in
from koptan.client.starter.builds import ServiceFolder, has_the_code
from koptan.client.starter.compose import Compose, sample_variables
from koptan.client.starter.draft import Draft
from koptan.client.starter.files import sample_of
from koptan.client.starter.from_spec import volume_at
from koptan.client.starter.in_code import HostInCode
from koptan.client.starter.starting import Start, start_of
from koptan.client.starter.variables import VariableFacts, Variables
from koptan.database_engines import ENGINES
from koptan.kube.kinds import Obj
from koptan.tree import Tree

# Read here, or with no meaning beyond one machine.
_SETTLED = {
    *("build", "image", "environment", "ports", "expose", "volumes", "command", "entrypoint"),
    *("depends_on", "profiles", "container_name", "restart", "networks", "links", "hostname"),
    *("tty", "stdin_open", "init", "logging", "develop", "pull_policy"),
}
_ESSENTIAL = {"privileged", "network_mode", "cap_add", "devices", "secrets", "configs", "pid"}
_ESSENTIAL |= {"volumes_from", "gpus", "working_dir", "sysctls"}
_READS_DOTENV = (
    *("node:dotenv", "node:dotenv-safe", "node:@nestjs/config", "php:laravel/framework"),
    *("python:python-dotenv", "python:django-environ", "python:python-decouple", "python:environs"),
    *("go:github.com/joho/godotenv", "go:github.com/spf13/viper"),
)
_NO_DATA = re.compile(
    r"node_modules|venv|cache|cov(erage)?$|/logs?$|static\w*$|/(dist|build|tmp|\.next)$"
)
# Frameworks let a variable win over these files.
_OVERRIDDEN = re.compile(r"(application[-\w]*\.\w+|appsettings\.json|database\.yml):")
_OF_A_LOGIN = re.compile(r"_(PORT|USER(NAME)?|PASS(WORD)?|DB|DATABASE|NAME)$")
_OWN_HEALTH = re.compile(
    r"(?:curl|wget|http).*?(?:localhost|127\.0\.0\.1|0\.0\.0\.0)(?::\d+)?(/[-\w/.]+)"
)


@dataclass
class ComposeService:
    name: str  # in the Compose file
    own: str  # in koptan.yaml
    given: Obj
    spec: Obj
    source: ServiceFolder | None
    start: Start = field(default_factory=Start)
    # The path of each volume that is kept, by its name in the Compose file.
    volumes: dict[str, str] = field(default_factory=dict)


class SettingsConverter:
    def __init__(
        self, app: ComposeService, compose: Compose, tree: Tree, near: Neighbours, draft: Draft
    ) -> None:
        self.app, self.compose, self.tree, self.near, self.draft = app, compose, tree, near, draft
        known = {host: name for host, (name, _) in near.databases.items()} | near.services
        self.hosts = {host: name for host, name in known.items() if name != app.own}
        awaited = app.given.get("depends_on", {})
        self.awaited = [self.hosts[name] for name in awaited if name in self.hosts]
        self.settled = set(_SETTLED)
        self.stated: set[str] = set()  # the databases whose host some variable had

    def todo(self, *remarks: str) -> None:
        self.draft.todo += [f"{self.app.name}: {remark}" for remark in remarks]

    def note(self, *remarks: str) -> None:
        self.draft.notes += [f"{self.app.name}: {remark}" for remark in remarks]

    def fill(self, has_a_job: bool) -> None:
        """`has_a_job`: another container of the same image runs once, as a migration does."""
        app, spec, source, hosts = self.app, self.app.spec, self.app.source, list(self.hosts)
        start = start_of(app.given, source, spec.get("port"), hosts, self.compose.with_secrets)
        app.start = start
        mentions = self._mentions(source) if source else []
        found = self._variables(mentions)
        self._mend_password_files(found)
        self._check_databases(found, mentions)
        self._check_siblings(found, mentions)
        gaps.name_the_addresses(found, self.draft.databases)
        if source:
            gaps.fill_variables(found, source, self.draft.databases)
            self.settled.add("working_dir")
        made = {
            "command": "" if start.is_the_images else start.line,
            "env": found.env,
            "secrets": found.secrets,
            "generatedSecrets": found.generated,
            "databases": list(found.uses.values()),
            "volumes": list(self._volumes()),
            "healthCheck": self._health_check(),
            "after": [name for name in self.awaited if name in self.draft.services],
        }
        spec |= {key: value for key, value in made.items() if value}
        if source:
            started = " ".join([start.line, *start.scripts.values(), "migrate" * has_a_job])
            has_sql = any(self.draft.databases[name]["engine"] != "valkey" for name in found.uses)
            self.todo(*gaps.further_settings(source, spec, started, has_sql))
        self._tell(found)

    def _mentions(self, source: ServiceFolder) -> list[HostInCode]:
        """An app that is built at the root has its siblings' files below it too."""

        def places(service: Obj) -> set[str]:
            mounts = {volume["source"] for volume in service.get("volumes", [])}
            return mounts | {service.get("build", {}).get("context", "")}

        theirs = set().union(*map(places, self.compose.services.values())) - places(self.app.given)
        inner = {
            path for path in theirs if not f"{source.project.folder.path}/".startswith(f"{path}/")
        }
        return in_code.mentions_in(source.project.folder, self.hosts, inner)

    def _variables(self, mentions: list[HostInCode]) -> Variables:
        app, source, compose = self.app, self.app.source, self.compose
        given, from_files = {}, set(compose.from_files.get(app.name, ()))
        needed = {name for name, is_needed in compose.unset.items() if is_needed}
        # With no .env and no sample, nothing says that a variable may stay empty.
        needed |= set() if compose.has_env_file else compose.unset.keys()
        if source:
            given = {
                name: "" for one in mentions for name in one.beside if _OF_A_LOGIN.search(name)
            }
            given |= {one.variable: one.value for one in mentions if one.variable}
            in_image = source.image.values.items()
            given |= {k: v for k, v in in_image if self.hosts.keys() & {*hosts_in(k, v)}}
            loaded = {} if from_files else self._loaded_by_the_app(source)
            from_files |= loaded.keys() - app.given["environment"]
            given |= loaded
            needed |= source.project.demanded.keys()
        stated = app.given["environment"].items()
        if app.own in self.near.servers:
            # One .env often goes to every container, with the app's keys in it.
            word = roles.image_name(app.given, self.tree)[:4].upper()
            stated = [(k, v) for k, v in stated if k not in from_files or k.startswith(word)]
        given |= {k: v for k, v in stated if v or k not in given} | app.start.variables
        facts = VariableFacts(app.own, needed, from_files, compose.holds_a_secret, self._twin_of)
        found = variables.carried(given, self.near, facts)
        self.stated = {*found.uses}
        if source:
            gaps.fill_databases(found, source, self.near, self.awaited)
        return found

    def _loaded_by_the_app(self, source: ServiceFolder) -> dict[str, str]:
        """An app that reads a .env itself finds none in an image that is built from git."""
        folder = source.project.folder
        sample = sample_of(self.tree, folder.at(".env"))
        if not sample or folder.has(".env") or not source.project.package(*_READS_DOTENV):
            return {}
        self.compose.samples[folder.at(".env")] = sample
        return sample_variables(self.tree, sample)

    def _twin_of(self, value: str) -> str:
        def is_there(name: str) -> bool:
            if not (source := self.app.source):
                return False
            folders = [f for f in source.project.folder.walk(3) if re.search("conf|sett", f.name)]
            stems = {file.partition(".")[0] for folder in folders for file in folder.files("")}
            return name in stems or bool(source.project.search(rf"class {name}\b"))

        return variables.production_twin(value, is_there)

    def _check_databases(self, found: Variables, mentions: list[HostInCode]) -> None:
        for name, database in self.draft.databases.items():
            engine, use = database["engine"], found.uses.get(name)
            places = [m.place for m in mentions if self.hosts[m.host] == name and not m.variable]
            usual = ENGINES[engine].usual_variable
            fixed = [place for place in places if use is None or self._is_used(place, name)]
            if fixed:
                found.uses.setdefault(name, {"name": name})
                self.todo(f"{fixed[0]} has the address of {name}; make it read {usual}.")
            elif use is None and name in self.awaited and self._may_use(engine):
                found.uses[name] = {"name": name}
                self.todo(f"no variable names {name}; have the app read {usual}.")
            elif use and "variable" not in use and (lacks := gaps.lacking_parts(use, engine)):
                self.todo(f"{name} has a new {' and '.join(lacks)}; add a variable for each.")
            elif use and places:
                self.note(f"{places[0]} also names {name}, which no longer answers there.")

    def _is_used(self, place: str, database: str) -> bool:
        """Whether an address in the code counts, though the app has a variable for it too."""
        if "alembic.ini" in place and self.app.source:
            scripts = (one.hint("env.py") for one in self.app.source.project.folder.walk(2))
            return not any(
                re.search(r"set_main_option|environ\b|getenv|settings", s) for s in scripts
            )
        return database not in self.stated and not _OVERRIDDEN.search(place)

    def _may_use(self, engine: str) -> bool:
        """People list a database under depends_on for every container, to start it first."""
        source = self.app.source
        return not (source and source.project.packages) or engine in source.needs.databases

    def _check_siblings(self, found: Variables, mentions: list[HostInCode]) -> None:
        start = self.app.start
        for path, text in {"its command": start.line, **start.scripts}.items():
            for one in in_code.mentions(path, text, self.hosts):
                if not one.variable:
                    place = one.place if path in start.scripts else path
                    self.todo(f"{place} names the host {one.host}; make it read a variable.")
        for name in self.draft.services:
            places = [m.place for m in mentions if self.hosts[m.host] == name and not m.variable]
            address = f"a variable with ${{services.{name}.host}}"
            if places and name not in found.reached:
                self.todo(f"{places[0]} has the address of {name}; make it read {address}.")
            elif name in self.near.servers and name in self.awaited and name not in found.reached:
                self.todo(f"no variable names {name}; give the app {address}.")

    def _mend_password_files(self, found: Variables) -> None:
        """Compose's secrets are files. The command writes a Database's password to one."""
        given, start = self.app.given["environment"], self.app.start
        files = [name for name, value in given.items() if "/run/secrets/" in (value or "")]
        uses = [
            u for u in found.uses.values() if self.draft.databases[u["name"]]["engine"] != "valkey"
        ]
        is_the_login = len(files) == 1 and re.search("(DB|SQL|POSTGRES).*PASSWORD_FILE$", files[0])
        if not (is_the_login and len(uses) == 1 and start.line):
            return
        variable, path = files[0].removesuffix("_FILE"), "/dev/shm/database-password"
        uses[0].setdefault("variables", {})[variable] = "password"
        found.env[files[0]] = path
        start.line = f'printf %s "${variable}" > {path} && {start.line}'
        start.is_the_images = False
        self.settled |= {"secrets"} if len(self.app.given.get("secrets", [])) == 1 else set()

    def _health_check(self) -> Obj:
        test = self.app.given.get("healthcheck", {}).get("test") or ""
        path = _OWN_HEALTH.search((test if isinstance(test, str) else shlex.join(test))[:1000])
        if not (path and "port" in self.app.spec):
            return {}
        self.settled.add("healthcheck")
        return {"path": path[1]}

    def _volumes(self) -> Iterator[Obj]:
        app, tree = self.app, self.tree
        for volume in app.given.get("volumes", []):
            origin, target = volume["source"], volume["target"]
            is_bound = volume["type"] == "bind"
            is_outside = origin.startswith(("/", "~", ".."))
            is_in_git = is_bound and not is_outside and tree.exists(origin)
            is_a_file = bool(posixpath.splitext(target)[1]) and not tree.is_folder(origin)
            holds_data = re.search(r"(?i)data|storage|uploads?|media", posixpath.basename(target))
            if not origin or _NO_DATA.search(target) or (is_outside and not holds_data):
                self.note(f"the mount at {target} is left out.")
            elif is_in_git and app.source and not (holds_data and not is_a_file):
                if has_the_code(app.source):
                    self.note(f"{origin} is not mounted; the image has the code.")
                else:
                    self.todo(
                        f"its Dockerfile does not copy {origin}, which was mounted; add that."
                    )
            elif is_bound and (is_a_file or (is_in_git and not holds_data)):
                self.todo(f"{origin} is not mounted at {target}; build it into an image.")
            elif app.source and target in (
                app.source.image.source_folder,
                app.source.image.workdir,
            ):
                self.note(f"the volume at {target} is left out; it would hide each new commit.")
            else:
                app.volumes[origin] = target
                yield volume_at(target)
        _, path = roles.SERVERS.get(roles.image_name(app.given, tree), (0, ""))
        if path and not any(f"{path}/".startswith(f"{one}/") for one in app.volumes.values()):
            yield volume_at(path)

    def _tell(self, found: Variables) -> None:
        self.todo(*self.app.start.todo, *found.todo)
        project = self.app.source and self.app.source.project
        insists = project and project.search_code(r'SetConfigFile\("(\./)?\.env"')
        if project and insists and not project.folder.has(".env"):
            self.todo(f"{insists.source} needs a .env on the disk; make it read the variables.")
        self.note(*self.app.start.notes, *found.notes)
        if found.of_a_laptop:
            self.note(
                f"the laptop's values of {', '.join(found.of_a_laptop)} are not carried over."
            )
        if blank := [name for name in found.blank if name not in found.supplied]:
            self.note(f"{', '.join(blank)} had no value.")
        rest = self.app.given.keys() - self.settled
        for keys, tell in ((rest & _ESSENTIAL, self.todo), (rest - _ESSENTIAL, self.note)):
            if keys:
                tell(f"not carried over: {', '.join(sorted(keys))}.")
