"""Take each folder through a first deploy on this machine, and say which apps work.

A file FOLDER.json beside a folder can say how to try it: see `visit.Probe`.
"""

import sys
import tempfile
import time
from pathlib import Path

import click

from benchmarks.first_deploy.trial import Trial
from benchmarks.first_deploy.visit import Failed
from koptan.sandbox.registry import Registry
from tests.support.building.buildah import Buildah
from tests.support.building.projects import publisher
from tests.support.stand_ins.online import stand_in

REGISTRIES = (
    *("127.0.0.1", "pypi.org", "files.pythonhosted.org", "registry.npmjs.org", "deb.debian.org"),
    *("registry.yarnpkg.com", "proxy.golang.org", "sum.golang.org", "index.crates.io"),
    *("static.crates.io", "repo.maven.apache.org", "repo1.maven.org", "security.debian.org"),
)
# Nothing listens there, so a build that honours proxies reaches the registries alone.
NOWHERE = "http://127.0.0.1:9"


@click.command()
@click.argument("folders", nargs=-1, required=True, type=click.Path(file_okay=False, exists=True))
@click.option("--logs", default="build/first-deploy", help="Where each app's logs go.")
def main(folders: tuple[str, ...], logs: str) -> None:
    working = 0
    with (
        tempfile.TemporaryDirectory() as scratch,
        Registry(Path(tempfile.mkdtemp(dir=scratch))) as registry,
        Buildah(Path(scratch, "buildah"), registry) as buildah,
    ):
        buildah.env |= {"http_proxy": NOWHERE, "https_proxy": NOWHERE}
        buildah.env["no_proxy"] = ",".join(REGISTRIES)
        publish = publisher(registry, stand_in)
        for folder in map(Path, folders):
            started = time.monotonic()
            work = Path(tempfile.mkdtemp(dir=scratch))
            try:
                outcome = Trial(folder, work, Path(logs, folder.name), buildah, publish).run()
                working += 1
                outcome = f"works: {outcome}"
            except Failed as failure:
                outcome = f"FAILS: {failure}"
            buildah("rm", "--all")
            click.echo(f"{folder.name} ({time.monotonic() - started:.0f} s) {outcome}")
    click.echo(f"{working} of {len(folders)} work")
    sys.exit(working < len(folders))


main()
