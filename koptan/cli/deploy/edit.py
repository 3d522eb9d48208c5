"""The ServiceEdit that the options of `koptan deploy` spell."""

from typing import get_args

import click

from koptan.api.run import WEB, DatabasePart
from koptan.cli import inputs
from koptan.cli.deploy.options import Options
from koptan.cli.deploy.source import GivenRepository
from koptan.cli.terminal import note
from koptan.client import parts, refusals
from koptan.client.editing import access, credentials, schema
from koptan.client.editing.edits import ServiceEdit, check_name
from koptan.client.editing.run_settings import RUN_SETTINGS
from koptan.client.editing.specs import filled, merged
from koptan.client.editing.variables import check_name as check_variable_name
from koptan.client.running.pods import is_job
from koptan.client.sizes import disk_size, memory_size
from koptan.database_engines import ENGINES
from koptan.errors import Problem
from koptan.kube.kinds import Obj
from koptan.reasons import Reason
from koptan.registry.names import host_of
from koptan.shell import ShellLine

# option: the path in the spec that gets its value as it is
_FIELDS = {
    "from_image": "source.image",
    "tags": "source.tags",
    "git_secret": "source.secretRef.name",
    "context_dir": "build.contextDir",
    "dockerfile": "build.dockerfilePath",
    "language": "build.language",
    "start_command": "build.startCommand",
    "registry": "image.registry",
    "image": "image.repo",
    "registry_secret": "image.credentialsSecret",
    "replicas": "replicas",
    "release_command": "release.command",
    "rehearse": "release.rehearse",
    "path": "expose.path",
    "tls_issuer": "expose.tls.clusterIssuer",
    "discard_local_data": "discardLocalData",
    **{setting.flag[2:].replace("-", "_"): setting.path for setting in RUN_SETTINGS},
}
# What a message calls a path of the spec.
FLAGS = {path: f"--{option.replace('_', '-')}" for option, path in _FIELDS.items()} | {
    "source.repo": "the URL",
    "source.revision": "--revision",
    "expose.host": "--host",
    "expose.hosts": "--host",
    "expose.redirectFrom": "--redirect-from",
    "resources.limits.memory": "--memory",
    "build.args": "--build-arg",
    "build.packages": "--package",
    "build.secrets.id": "the name in --build-secret",
    "processes.name": "the name in --process",
    "processes.command": "the command in --process",
    "cron.name": "the name in --cron",
    "cron.schedule": "the schedule in --cron",
    "cron.command": "the command in --cron",
    "databases.variable": "the variable in --database",
    "volumes.mountPath": "the path in --volume",
    "volumes.size": "the size in --volume",
    "generatedSecrets": "--generate",
}


def edit_of(options: Options, origin: GivenRepository, name: str, is_new: bool) -> ServiceEdit:
    check_name(name)
    remote = origin.remote
    if remote and remote.had_secret and not (options["git_token"] or options["git_secret"]):
        note("The login in the repository's URL is left out. To store a token: --git-token -")
    if remote and remote.is_ssh and options["git_token"] and origin.checkout:
        remote = remote.over_https()
    sources = (options[o] for o in ("env", "env_file", "secret", "secret_file", "plain"))
    env = inputs.read_variables(*sources)
    if env.port and options["port"] not in (None, env.port):
        note(f"The variable PORT is left out: the app gets {options['port']}, from --port.")
    elif env.port and not options["port"]:
        note(f"The variable PORT makes {env.port} the Service's port.")
    named = [wanted.partition("=")[0] for wanted in options["database"]]
    # For an app that exists, a second Database would take the first one's variable.
    named += [database for database, _ in options["database_parts"] if is_new]
    edit = ServiceEdit(
        name,
        remote,
        {"source.revision": origin.revision, **_fields(options, name)},
        env,
        _git(name, options),
        _registry(name, options),
        build_secrets=inputs.read_secrets(options["build_secret"]),
        databases={parts.database_name(name, e): e for e in named if e in ENGINES},
        without=options["without"],
        password=_password(name, options),
    )
    if faults := [*schema.faults(edit.applied_to({})), *_faults_of_lines(options)]:
        raise Problem(Reason.INVALID_INPUT, refusals.listed(faults, FLAGS))
    return edit


def _faults_of_lines(options: Options) -> list[tuple[str, str]]:
    """The API takes any text, and only the release would fail."""
    lines = [
        ("command", options["command"]),
        ("release.command", options["release_command"]),
        *(("processes.command", wanted.partition("=")[2]) for wanted in options["process"]),
        *(("cron.command", line) for _, _, line in options["cron"]),
    ]
    faults = [(path, ShellLine(line).fault) for path, line in lines if line]
    return [(path, fault) for path, fault in faults if fault]


def _fields(options: Options, name: str) -> dict[str, object]:
    fields: dict[str, object] = {"expose": {} if options["expose"] else None}
    fields |= {path: options[option] for option, path in _FIELDS.items()}
    arguments = inputs.assignments(options["build_arg"], "--build-arg")
    cron = [{"name": n, "schedule": when, "command": line} for n, when, line in options["cron"]]
    return fields | {
        "resources.limits.memory": options["memory"] and memory_size(options["memory"]),
        "expose.host": next(iter(options["host"]), ""),
        "expose.hosts": list(options["host"][1:]),
        "expose.redirectFrom": list(dict.fromkeys(options["redirect_from"])),
        "build.args": arguments or None,
        "build.packages": list(dict.fromkeys(options["package"])),
        "processes": [_process(wanted) for wanted in options["process"]],
        "cron": cron,
        "databases": _databases(options, name),
        "volumes": [_volume(wanted) for wanted in options["volume"]],
        "generatedSecrets": list(dict.fromkeys(options["generate"])),
    }


def _process(wanted: str) -> Obj:
    name, _, line = wanted.partition("=")
    if name == WEB or is_job(name):
        raise Problem(
            Reason.INVALID_INPUT,
            f"--process is for workers, and the name {name} is taken; give another,"
            " or use --command, --release-command or --cron",
        )
    return {"name": name, "command": line} if line else {"name": name}


def _databases(options: Options, service: str) -> list[Obj]:
    def name_of(word: str) -> str:
        return parts.database_name(service, word) if word in ENGINES else word

    given = (wanted.partition("=") for wanted in options["database"])
    uses = [filled({"name": name_of(word), "variable": variable}) for word, _, variable in given]
    spec: Obj = {"databases": uses}
    for word, pairs in options["database_parts"]:
        spec = merged(spec, {"databases": [{"name": name_of(word), "variables": _parts(pairs)}]})
    return list(spec["databases"])


def _parts(pairs: str) -> dict[str, str]:
    variables = inputs.assignments(pairs.replace(",", " ").split(), "each of --database-parts")
    for variable in variables:
        check_variable_name(variable)
    if not variables or set(variables.values()) - set(get_args(DatabasePart)):
        known = ", ".join(get_args(DatabasePart))
        raise Problem(
            Reason.INVALID_INPUT, f"--database-parts takes VARIABLE=PART; the parts are {known}"
        )
    return variables


def _volume(wanted: str) -> Obj:
    path, _, size = wanted.partition("=")
    path = path.rstrip("/")
    volume = {"name": parts.volume_name(path), "mountPath": path}
    return volume | {"size": disk_size(size)} if size else volume


def _git(name: str, options: Options) -> credentials.Credentials | None:
    if options["ssh_key"]:
        key, hosts = (inputs.read_file(options[o]) for o in ("ssh_key", "known_hosts"))
        return credentials.git_key(name, key, hosts)
    if options["git_token"]:
        token = inputs.read_secret(options["git_token"], "Git token")
        return credentials.git_token(name, token, options["git_username"])
    return None


def _password(name: str, options: Options) -> credentials.Credentials | None:
    if not options["password"]:
        return None
    text = inputs.read_secret(options["password"], "Password")
    return access.password(name, access.DEFAULT_USER, text)


def _registry(name: str, options: Options) -> credentials.Credentials | None:
    registry, user, source = (options[f"registry{o}"] for o in ("", "_username", "_password"))
    if not user and not source:
        return None
    if options["from_image"]:
        registry = registry or host_of(options["from_image"])
    if not (registry and user and source) or options["registry_secret"]:
        raise click.UsageError(
            "give --registry, --registry-username and --registry-password, or --registry-secret"
        )
    password = inputs.read_secret(source, "Registry password")
    return credentials.registry_login(name, registry, user, password)
