"""`koptan doctor`: what is wrong with an installation, and how to mend it."""

from dataclasses import asdict

import click

from koptan.cli.options import Cluster, on_cluster, output_option
from koptan.cli.terminal import document, say
from koptan.errors import Problem
from koptan.reasons import Reason

_COLOURS = {"ok": "green", "unknown": "dim", "warning": "yellow", "failure": "red"}


@click.command()
@click.option(
    "--operator-namespace", default="", metavar="NAME", help="Where it runs. Default: look in all."
)
@click.option("--probe", is_flag=True, help="Also build, push and pull a tiny image.")
@click.option("--registry", default="", metavar="HOST[/PATH]", help="Default: the operator's.")
@click.option(
    "--registry-secret",
    default="",
    metavar="NAME",
    help="The probe's login. Default: that of a Service which pushes there.",
)
@output_option
@on_cluster(all_namespaces=True)
async def doctor(
    cluster: Cluster,
    operator_namespace: str,
    output: str | None,
    probe: bool = False,
    registry: str = "",
    registry_secret: str = "",
) -> None:
    """Check the installation and a namespace, and say how to mend each finding.

    It changes nothing, except that --probe runs two Pods and pushes an image. The exit code is 1
    if a check fails; warnings leave it at 0.
    """
    from koptan.install.doctor import examine
    from koptan.install.doctor.nodes import Probe

    if probe and cluster.all_namespaces:
        raise click.UsageError("--probe builds in one namespace: name it with -n, not -A")
    if (registry or registry_secret) and not probe:
        raise click.UsageError("--registry and --registry-secret are for --probe")
    wanted = Probe(registry, registry_secret, _show_progress) if probe else None
    client = cluster.client
    results = []
    async for check, finding in examine(
        client, cluster.scope, operator_namespace, _sandbox_flags(client.server), wanted
    ):
        results.append({"check": check, **asdict(finding)})
        if not output:
            level = (f"{finding.level:<9}", _COLOURS[finding.level])
            say(level, (f"{check:<11}", "bold"), finding.message)
            if finding.cure:
                say(" " * 20, ("to mend: ", "dim"), finding.cure)
    if output:
        document(results, output)
    if failures := sum(result["level"] == "failure" for result in results):
        raise Problem(Reason.CHECKS_FAILED, f"{failures} of {len(results)} checks failed")


def _show_progress(line: str) -> None:
    say(" " * 9, (f"{'Probe':<11}{line}", "dim"), err=True)


def _sandbox_flags(server: str) -> list[str] | None:
    """The operator's flags, if this cluster is the sandbox and has one on this machine."""
    from koptan.sandbox.running import Home, Sandbox

    try:
        sandbox = Sandbox.find(Home.default())
    except Problem:
        return None
    return sandbox.operator_flags() if sandbox.operator and sandbox.api.url == server else None
