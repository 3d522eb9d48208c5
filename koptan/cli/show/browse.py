"""`koptan open`: the app in a browser."""

import webbrowser

import click

from koptan.cli.options import Cluster, on_cluster
from koptan.cli.project import whole
from koptan.cli.target import optional_name, service_key
from koptan.cli.terminal import note, say
from koptan.client.state.chain import Chain, read_service
from koptan.errors import Problem
from koptan.kube import names
from koptan.reasons import Reason


@click.command("open")
@optional_name
@click.option("--path", default="", metavar="PATH", help="Such as /admin.")
@on_cluster()
async def open_app(cluster: Cluster, name: str | None, path: str) -> None:
    """Open the address of Service or Project NAME in a browser, and print it."""
    project = await whole.find(cluster, name)
    if project and not project.is_one_service:
        if not project.status.url:
            raise Problem(
                Reason.NO_ADDRESS, f"no service has an address; see `koptan status {project.key}`"
            )
        _open(project.status.url, path)
        return
    key = await service_key(cluster, name)
    chain = Chain(await read_service(cluster.client, key))
    if not chain.status.url.startswith(("http://", "https://")):
        if chain.spec.expose is not None:
            raise Problem(
                Reason.NO_ADDRESS, f"{key.name} has no address yet; see `koptan status {key}`"
            )
        raise Problem(
            Reason.NO_ADDRESS,
            f"{key.name} is not published; publish it with `koptan deploy --name {key.name}"
            f" -n {key.namespace} --expose`, or reach it with `kubectl port-forward"
            f" -n {key.namespace} service/{names.cd_name(key.name)} 8080:80`",
        )
    _open(chain.status.url, path)


def _open(address: str, path: str) -> None:
    url = f"{address.rstrip('/')}/{path.lstrip('/')}" if path else address
    say(url)
    if not webbrowser.open(url):
        note("No browser was found. $BROWSER names one.")
