"""The options of `koptan deploy`."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar, get_args

import click

from koptan.api.base import Language
from koptan.cli import inputs
from koptan.cli.terminal import can_ask
from koptan.client import parts
from koptan.client.editing.run_settings import RUN_SETTINGS, RunSetting
from koptan.database_engines import ENGINES

F = TypeVar("F", bound=Callable[..., Any])
Options = Mapping[str, Any]

_OF_A_BUILD = (
    *("url", "revision", "tags", "context_dir", "dockerfile", "language", "start_command"),
    *("git_token", "ssh_key", "git_secret", "build_arg", "build_secret", "package", "image"),
    "init",
)
*_OTHER_ENGINES, _LAST_ENGINE = ENGINES


def _text(flag: str, metavar: str, text: str, **more: Any) -> Callable[[F], F]:
    return click.option(*flag.split(), metavar=metavar, help=text, **more)


def _texts(flag: str, metavar: str, text: str, **more: Any) -> Callable[[F], F]:
    return _text(flag, metavar, text, multiple=True, **more)


def _run_option(setting: RunSetting) -> Callable[[F], F]:
    flag, _, metavar = setting.usage.partition(" ")
    if setting.kind == "switch":
        return click.option(f"{flag}/--no-{flag[2:]}", default=None, help=setting.help)
    return _text(flag, metavar, setting.help, type=int if setting.kind == "number" else str)


_OPTIONS: tuple[Callable[[Any], Any], ...] = (
    click.argument("url", required=False),
    _text("--name", "NAME", "The Service's name. Default: the repository's."),
    _text("--revision --branch", "REF", "Default: the checkout's branch."),
    _text("--tags", "PATTERN", "Follow the highest version among such tags as 'v*'."),
    _text("--environment", "NAME", "One of koptan.yaml's environments."),
    click.option("--grant", is_flag=True, help="Give the Project what koptan.yaml asks to use."),
    click.option("--init", is_flag=True, help="Run what `koptan init` would write, with no push."),
    _text("--from-image", "REF", "Run a ready image, and build nothing."),
    click.option("-y", "--yes", is_flag=True, help="Accept what is found, and ask nothing."),
    click.option(
        "--detect/--no-detect",
        default=None,
        help="Work out what the app needs. Default: for a new Service.",
    ),
    _texts("--without", "PART", "Leave out or remove a part, such as release, postgres or worker."),
    _text("--context-dir", "DIR", "The app's folder in the repository."),
    _text("--dockerfile", "FILE", "A Dockerfile, from the repository's root."),
    _text(
        "--language", "STACK", "Default: detected.", type=click.Choice(get_args(Language), False)
    ),
    _text("--start-command", "LINE", "How a generated Dockerfile starts the app."),
    _texts("--package", "NAME", "A Debian package for a generated Dockerfile."),
    _texts("--build-arg", "NAME=VALUE", "A plain value for an ARG instruction."),
    _texts("--build-secret", "ID[=SOURCE]", "For RUN --mount=type=secret. Default: from $ID."),
    _texts("--process", "NAME[=LINE]", "A worker. Default: its line in the Procfile."),
    _text("--release-command", "LINE", "Runs before each release, to migrate."),
    click.option(
        "--rehearse/--no-rehearse", default=None, help="Migrate a copy of the data first."
    ),
    _texts("--cron", "NAME SCHEDULE LINE", "A command on a schedule, in UTC.", nargs=3),
    _texts(
        "--database",
        "ENGINE|NAME[=VARIABLE]",
        f"Make a {', '.join(_OTHER_ENGINES)} or {_LAST_ENGINE}, or use a Database.",
    ),
    _texts(
        "--database-parts",
        "ENGINE|NAME VARIABLE=PART,...",
        "Variables that each get a part of its address, such as DB_HOST=host.",
        nargs=2,
    ),
    _texts("--volume", "PATH[=SIZE]", f"Keep a folder. Default: {parts.DEFAULT_VOLUME_SIZE}."),
    click.option(
        "--discard-local-data",
        is_flag=True,
        default=None,
        help="SQLite files and uploads may go at each release.",
    ),
    _texts("--generate", "NAME", "A variable that gets a random value once."),
    _text("--replicas", "N", "Default: 1.", type=click.IntRange(0)),
    _text("--memory", "SIZE", "Each Pod's limit, such as 512Mi."),
    *map(_run_option, RUN_SETTINGS),
    click.option("--expose", is_flag=True, help="Publish the app under the operator's domain."),
    _texts("--host", "HOST", "Publish the app under this host. The first is its address."),
    _text("--path", "PATH", "Publish only this path and what is below it."),
    _texts("--redirect-from", "HOST", "A host that redirects to the first."),
    _text("--password", "SOURCE", "Publish the app behind this password, for the user team."),
    _text("--tls-issuer", "NAME", "A cert-manager ClusterIssuer, for https."),
    _texts("-e --env", "NAME=VALUE", "A plain variable."),
    inputs.variable_options,
    _text("--git-token", "SOURCE", "A token for a private https repository."),
    _text("--git-username", "USER", "Its user, if the host needs one.", default=""),
    _text("--ssh-key", "FILE", "A deploy key for an ssh repository."),
    _text("--known-hosts", "FILE", "That host's keys, from ssh-keyscan."),
    _text("--git-secret", "NAME", "A labelled Secret with a token or a key."),
    _text("--registry", "HOST", "Where the image goes. Default: the operator's."),
    _text("--image", "PATH", "The image's name there. Default: the Service's."),
    _text("--registry-username", "USER", "The registry's user."),
    _text("--registry-password", "SOURCE", "That user's password."),
    _text("--registry-secret", "NAME", "A labelled dockerconfigjson Secret."),
    click.option("--dry-run", is_flag=True, help="Print the manifests. It needs no cluster."),
    click.option("-v", "--verbose", is_flag=True, help="Print all of the build's log."),
)


def deploy_options(command: F) -> F:
    for option in reversed(_OPTIONS):
        option(command)
    return command


def may_ask(options: Options) -> bool:
    return can_ask() and not options["yes"]


def check_usage(options: Options) -> None:
    if options["tags"] and options["revision"]:
        raise click.UsageError("give --tags or --revision, not both")
    of_a_build = [name for name in _OF_A_BUILD if options[name]]
    if options["from_image"] and of_a_build:
        given = "a URL" if of_a_build[0] == "url" else f"--{of_a_build[0].replace('_', '-')}"
        raise click.UsageError(f"--from-image builds nothing, so it goes without {given}")
    if sum(bool(options[o]) for o in ("git_token", "ssh_key", "git_secret")) > 1:
        raise click.UsageError("give one of --git-token, --ssh-key and --git-secret")
    if bool(options["ssh_key"]) != bool(options["known_hosts"]):
        raise click.UsageError("--ssh-key and --known-hosts go together; see `man ssh-keyscan`")
