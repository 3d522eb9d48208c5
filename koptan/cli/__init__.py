"""The `koptan` command. A subcommand's module is imported only when that subcommand runs."""

from typing import Any

import click
from click.shell_completion import CompletionItem

from koptan import __version__
from koptan.cli import streams
from koptan.cli.garbage import import_quickly

# name: (module in this package, one line of help). The module has a click command of that name.
COMMANDS = {
    "deploy": ("deploy.command", "Deploy a git repository and follow it until it serves."),
    "status": ("show.status", "Show a Service's whole chain, or list the Services."),
    "wait": ("follow.wait", "Wait until a commit serves or has failed."),
    "logs": ("show.logs", "Print the log of an app or of its build."),
    "metrics": ("show.metrics", "Show an app's requests, errors and latency."),
    "history": ("change.releases", "List recent builds and releases."),
    "rollback": ("change.releases", "Run an earlier release again, with no build."),
    "sbom": ("show.sbom", "Print the list of packages in the release that serves."),
    "refresh": ("change.manage", "Ask git for a new commit now."),
    "rebuild": ("change.manage", "Build the current commit again."),
    "suspend": ("change.manage", "Stop following the repository; the app keeps running."),
    "resume": ("change.manage", "Follow the repository again."),
    "env": ("change.env", "List, set or unset an app's variables."),
    "scale": ("change.scale", "Set the replicas of an app's processes, or autoscaling."),
    "restart": ("change.manage", "Replace an app's Pods."),
    "retry": ("change.manage", "Try a release that failed again."),
    "maintenance": ("change.access", "Show an app's visitors a maintenance page, or end that."),
    "protect": ("change.access", "Ask an app's visitors for a password."),
    "run": ("running.run", "Run a command in a new Pod of an app."),
    "exec": ("running.run", "Run a command inside one of an app's Pods."),
    "local": ("laptop.local", "Run a command here, with an app's variables and databases."),
    "up": ("laptop.up", "Run this folder as your own copy of an app."),
    "down": ("laptop.up", "Delete that copy."),
    "cron": ("running.cron", "List an app's cron entries, or run one now."),
    "open": ("show.browse", "Open an app in a browser."),
    "previews": ("show.previews", "List a Service's pull requests and their previews."),
    "promote": ("change.promote", "Run in one Service the image that another serves."),
    "delete": ("change.manage", "Delete a Service and all that it made."),
    "db": ("data.db", "Create, open, dump, restore or delete a database."),
    "backup": ("data.backup", "Copy apps and their data out of the cluster, and back."),
    "plan": ("deploy.plan", "Show how a folder would be built, with no cluster."),
    "init": ("project.init", "Write a koptan.yaml, from a Compose file or from what is found."),
    "explain": ("project.explain", "Show where each setting of an app comes from."),
    "diff": ("project.explain", "Show what this checkout's koptan.yaml would change."),
    "ask": ("change.ask", "Send a prompt to a SelfService's agent and follow the result."),
    "agent-token": ("change.ask", "Print the token of a SelfService's agent."),
    "mcp": ("mcp.server", "Serve a coding agent over the Model Context Protocol."),
    "kubeconfig": ("admin.kubeconfig", "Give a pipeline or a teammate access to one namespace."),
    "console": ("admin.console", "Serve the web console."),
    "install": ("admin.install", "Install or upgrade Koptan, building its images in the cluster."),
    "doctor": ("admin.doctor", "Check an installation and say how to mend it."),
    "manifests": ("admin.manifests", "Print a plain YAML installer."),
    "operator": ("admin.operator", "Run the operator."),
    "sandbox": ("admin.sandbox", "Manage the embedded cluster."),
    "completion": ("completion", "Print a shell's completion script."),
}
# What people type from habit, and our command for it. The list of commands leaves them out.
ALIASES = {"config": "env", "releases": "history", "ps": "status"}
# Habitual commands that take their arguments in another form.
POINTERS = {
    "config:set": "env NAME VARIABLE=VALUE",
    "config:unset": "env NAME VARIABLE-",
    "config:get": "env NAME",
    "maintenance:on": "maintenance NAME on",
    "maintenance:off": "maintenance NAME off",
    "ps:scale": "scale NAME worker=2",
    "ps:restart": "restart NAME",
    "ps:exec": "exec NAME",
    "releases:rollback": "rollback NAME --to v12",
    "pipelines:promote": "promote FROM TO",
    "pg": "db list",
    "pg:psql": "db shell NAME",
    "addons": "db list",
    "apps": "status",
    "create": "deploy",
}


class LazyGroup(click.Group):
    def main(self, *arguments: Any, **options: Any) -> Any:
        streams.replace_closed()
        return super().main(*arguments, **options)

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        name = ALIASES.get(cmd_name, cmd_name)
        if name not in COMMANDS:
            return None
        module = import_quickly(f"{__name__}.{COMMANDS[name][0]}")
        commands = (value for value in vars(module).values() if isinstance(value, click.Command))
        return next(command for command in commands if command.name == name)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] in POINTERS and not ctx.resilient_parsing:
            raise click.UsageError(f"for `{args[0]}`, run: koptan {POINTERS[args[0]]}", ctx)
        if args[0] in ALIASES and not ctx.resilient_parsing:
            click.echo(f"`{args[0]}` is `koptan {ALIASES[args[0]]}`.", err=True)
        return super().resolve_command(ctx, args)

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list[CompletionItem]:
        found = [name for name in COMMANDS if name.startswith(incomplete)]
        commands = [CompletionItem(name, help=COMMANDS[name][1]) for name in found]
        return commands + click.Command.shell_complete(self, ctx, incomplete)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="koptan")
@click.option("-n", "--namespace", metavar="NAME", help="As in kubectl; also after the command.")
@click.option("--context", metavar="NAME", help="Likewise.")
@click.option("--kubeconfig", type=click.Path(), help="Likewise.")
@click.pass_context
def main(ctx: click.Context, /, **target: str | None) -> None:
    """From git push to a running app on Kubernetes."""
    command = main.get_command(ctx, ctx.invoked_subcommand or "")
    if any(target.values()) and not (command and _takes_a_cluster(command)):
        raise click.UsageError(f"the options of `{ctx.invoked_subcommand}` go after it")


def _takes_a_cluster(command: click.Command) -> bool:
    if isinstance(command, click.Group):
        return all(map(_takes_a_cluster, command.commands.values()))
    return any(param.name == "context" for param in command.params)
