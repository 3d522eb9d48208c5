"""`koptan sandbox`: the embedded cluster."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from koptan.errors import Problem
from koptan.reasons import Reason
from koptan.sandbox import hardening

if TYPE_CHECKING:
    from koptan.sandbox.running import Sandbox


class _Group(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except Problem as problem:
            raise click.ClickException(problem.message) from None
        except OSError as error:
            raise click.ClickException(f"{error}; see KOPTAN_SANDBOX_DIR") from None


@click.group(cls=_Group)
def sandbox() -> None:
    """Manage the embedded cluster: real Kubernetes, with no Docker and no root."""
    from koptan.sandbox.support import require_supported_platform

    require_supported_platform()


@sandbox.command()
@click.option("--online", is_flag=True, help="Let Pods reach the internet and real registries.")
@click.option("--operator/--no-operator", default=True, help="Run Koptan against the cluster.")
@click.option(
    "--harden",
    multiple=True,
    type=click.Choice(hardening.CHOICES),
    help="Make the node as strict as those of real clusters. Repeatable.",
)
def up(online: bool, operator: bool, harden: tuple[str, ...]) -> None:
    """Start the cluster in the background, with Koptan installed."""
    from koptan.sandbox import lifecycle
    from koptan.sandbox.running import Home

    report = lifecycle.timed_steps()
    _describe(
        lifecycle.up(Home.default(), online=online, operator=operator, report=report, harden=harden)
    )


@sandbox.command()
def down() -> None:
    """Stop the cluster. Its resources, images, repositories and logs are deleted."""
    from koptan.sandbox import lifecycle
    from koptan.sandbox.running import Home

    stopped = lifecycle.down(Home.default())
    click.echo("The sandbox is down." if stopped else "No sandbox was running.")


@sandbox.command()
def status() -> None:
    """Show the cluster's addresses. Exits with 1 unless it is up and its node is ready."""
    from koptan.sandbox.running import Home, Sandbox

    running = Sandbox.find(Home.default())
    if not (running.api.answers("/readyz") and running.node_is_ready()):
        raise Problem(
            Reason.NODE_NOT_READY, f"the sandbox is not ready: see the logs in {running.folder}"
        )
    _describe(running)


@sandbox.command()
def env() -> None:
    """Print shell variables for the cluster: eval "$(koptan sandbox env)"."""
    from koptan.sandbox import tools
    from koptan.sandbox.running import Home, Sandbox

    running = Sandbox.find(Home.default())
    variables = {
        "KUBECONFIG": str(running.kubeconfig),
        "SANDBOX_GIT": running.git_url,
        "SANDBOX_REGISTRY": running.registry_host,
        "SANDBOX_PROXY": running.proxy_url,
        **running.store,
    }
    for name, value in variables.items():
        click.echo(f"export {name}={shlex.quote(value)}")
    click.echo(f'export PATH="$PATH":{shlex.quote(str(tools.program("kubectl").parent))}')


@sandbox.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--python", multiple=True, metavar="NAME", help="A further Python package.")
@click.option("--npm", multiple=True, metavar="NAME", help="A further npm package.")
def packages(folder: Path, python: tuple[str, ...], npm: tuple[str, ...]) -> None:
    """Fetch the packages of the app in FOLDER, so that it builds offline."""
    from koptan.sandbox import lifecycle
    from koptan.sandbox.packages import offer
    from koptan.sandbox.running import Home, Sandbox

    running = Sandbox.find(Home.default())
    if running.online:
        raise Problem(
            Reason.SANDBOX_ONLINE, "this sandbox is online: its builds fetch what they need"
        )
    offer(running.registry, folder, python, npm, lifecycle.timed_steps())


def _describe(running: "Sandbox") -> None:
    facts = {
        "kubeconfig": running.kubeconfig,
        "git server": f"{running.git_url}/<name>.git (a push creates it)",
        "registry": running.registry_host,
        "proxy": f"{running.proxy_url} (reaches <service>.<namespace>.svc.cluster.local)",
        "apps": f"http://<service>.<namespace>.localhost:{running.http_port} (with expose)",
        "network": "online" if running.online else "offline",
        "operator": "running" if running.operator else "not started",
        "logs": running.folder,
    }
    click.echo("The sandbox is up.")
    for name, value in facts.items():
        click.echo(f"  {name:<12}{value}")
    click.echo('Point kubectl and koptan at it: eval "$(koptan sandbox env)"')
