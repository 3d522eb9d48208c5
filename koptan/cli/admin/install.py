"""`koptan install`: from a kubeconfig and a registry to a working Koptan."""

import os
import sys
import time
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from koptan.cli import results
from koptan.cli.options import Seconds, connected, run, take_target
from koptan.cli.terminal import confirm, prompt, say
from koptan.errors import Problem
from koptan.install import chart
from koptan.reasons import Reason

if TYPE_CHECKING:
    from koptan.install.choices import Choices
    from koptan.install.cluster_build import BuildSite
    from koptan.kube.client import Client

PASSWORD_VARIABLE = "KOPTAN_REGISTRY_PASSWORD"
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.command()
@click.option("--registry", default="", metavar="HOST[/PATH]", help="Where the images go.")
@click.option("--username", default="", help=f"The password is asked for, or ${PASSWORD_VARIABLE}.")
@click.option("--insecure", is_flag=True, help="The registry has plain HTTP or no trusted CA.")
@click.option(
    "--proxy",
    default="",
    metavar="URL",
    envvar="KOPTAN_CLUSTER_PROXY",
    show_envvar=True,
    help="The proxy that the cluster is behind.",
)
@click.option("--no-proxy", default="", metavar="HOSTS", help="What is reached without it.")
@click.option("--ca-file", type=_FILE, help="Private certificate authorities, as PEM.")
@click.option("--set", "pairs", multiple=True, metavar="KEY=VALUE", help="A value of the chart.")
@click.option("-f", "--values", "files", multiple=True, type=_FILE, help="A file of values.")
@click.option(
    "--build-arg", "arguments", multiple=True, metavar="NAME=VALUE", help="For both Dockerfiles."
)
@click.option("--rebuild", is_flag=True, help="Build the images even if nothing has changed.")
@click.option("-y", "--yes", is_flag=True, help="Grant each privilege without asking.")
@click.option("--timeout", type=Seconds(), default="10m", help="For the operator to be ready.")
@click.option("--release", default=chart.RELEASE, show_default=True, help="Helm's name for it.")
@results.result_option()
@click.option("-n", "--namespace", metavar="NAME", help=f"Default: {chart.NAMESPACE}.")
@click.option("--context", metavar="NAME", help="A context of the kubeconfig.")
@click.option("--kubeconfig", type=click.Path(), help="Default: $KUBECONFIG.")
def install(**options: Any) -> None:
    """Install or upgrade Koptan. The cluster builds its images, so this needs no Docker.

    It probes the nodes with a tiny build, and asks before it grants any privilege. Run it again to
    upgrade: it keeps the values that it was given.

    \b
    koptan install --registry registry.example.com/apps
    """
    run(_install(options))


async def _install(options: dict[str, Any]) -> None:
    from koptan.install import helm
    from koptan.install.installer import Installer

    kubeconfig, context, namespace = take_target(dict(options))
    namespace = namespace or chart.NAMESPACE
    choices = _choices(options)
    async with connected(options) as cluster:
        client = cluster.client
        version = (await client.request("GET", "/version"))["gitVersion"]
        report = partial(_report, time.monotonic())
        report("cluster", f"Kubernetes {version} at {client.server}, namespace {namespace}")
        release = helm.HelmRelease(
            helm.program(), namespace, kubeconfig, context, options["pairs"], options["release"]
        )
        installer = Installer(client, release, choices, report, partial(_consent, options["yes"]))
        try:
            site = await installer.run(options["timeout"])
        except Problem as problem:
            if problem.reason == Reason.HELM_FAILED:
                await _show_troubles(client, namespace)
            raise
    if result := results.asked():
        written = {"resource": "helm-release", "namespace": namespace, "name": options["release"]}
        # What the probes and builds wrote is gone again.
        result.changed = [{"action": "updated", **written}]
    report("chart", "the operator is ready")
    _show_next_steps(site)


def _choices(options: dict[str, Any]) -> "Choices":
    from koptan.install import choices
    from koptan.network import Network

    arguments = [pair.partition("=") for pair in options["arguments"]]
    if not all(name and equals for name, equals, _ in arguments):
        raise click.UsageError("write --build-arg as NAME=VALUE")
    authority = ""
    if file := options["ca_file"]:
        try:
            authority = Network.from_environ({"SSL_CERT_FILE": str(file)}).extra_ca
        except Problem as problem:
            raise click.UsageError(problem.message.replace("SSL_CERT_FILE", "--ca-file")) from None
    return choices.Choices(
        registry=options["registry"] and choices.registry_name(options["registry"]),
        insecure=options["insecure"],
        username=options["username"],
        password=_password() if options["username"] else "",
        proxy=options["proxy"],
        no_proxy=options["no_proxy"],
        authority=authority,
        files=[_values_in(path) for path in options["files"]],
        build_arguments={name: value for name, _, value in arguments},
        rebuild=options["rebuild"],
    )


def _password() -> str:
    if password := os.environ.get(PASSWORD_VARIABLE, "").rstrip("\r\n"):
        return password
    if not sys.stdin.isatty():
        raise click.UsageError(f"--username needs a password: put it in ${PASSWORD_VARIABLE}")
    return prompt("The registry's password", hidden=True)


def _values_in(path: Path) -> dict[str, Any]:
    import yaml

    try:
        with path.open("rb") as file:
            values = yaml.safe_load(file) or {}
    except yaml.YAMLError as error:
        raise click.UsageError(f"{path} is not YAML: {error}") from None
    if not isinstance(values, dict):
        raise click.UsageError(f"{path} must hold the chart's values, as `name: value` lines")
    return values


def _report(started: float, subject: str, line: str) -> None:
    say((f"[{time.monotonic() - started:4.0f}s] ", "dim"), (f"{subject:<13}", "bold"), line)


def _consent(is_given: bool, grant: str) -> None:
    say((grant, "yellow"), err=True)
    if is_given:
        return
    if not sys.stdin.isatty():
        raise Problem(
            Reason.NO_CONSENT, "that was not granted: run this in a terminal, or add --yes"
        )
    if not confirm("Grant that?"):
        raise Problem(Reason.NO_CONSENT, "that was not granted, so nothing was installed")


async def _show_troubles(client: "Client", namespace: str) -> None:
    """Helm says only that it gave up waiting."""
    from koptan.install.doctor import installation, running

    for operator in await installation.find(client, namespace):
        async for finding in running.check_operator(client, operator):
            if finding.level != "ok":
                say((f"{finding.message}; see {finding.cure}", "yellow"), err=True)


def _show_next_steps(site: "BuildSite") -> None:
    from koptan.build.privileges import pod_security_level

    say(("Koptan is installed.", "green"), " In a git checkout, run: koptan deploy")
    if site.logins and not site.settings.registry_service_account:
        say("Each namespace needs its own login to the registry: see docs/registries.md")
    if pod_security_level(site.settings) == "privileged":
        say("Where Pod Security is enforced, each namespace that builds needs:")
        label = "pod-security.kubernetes.io/enforce=privileged"
        say(f"  kubectl label namespace NAME {label} --overwrite")
