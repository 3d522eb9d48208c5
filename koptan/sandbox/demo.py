"""`make demo`: start the sandbox, take the tour, and leave the console open."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import click

from koptan.errors import Problem
from koptan.reasons import Reason
from koptan.sandbox.support import obstacle

KIND_SCRIPT = Path(__file__).with_name("kind-demo.sh")


@click.command()
@click.argument("example", type=click.Path(exists=True, file_okay=False, path_type=Path))
def demo(example: Path) -> None:
    try:
        if found := obstacle():
            _run_on_kind(example, found)
        else:
            _run(example)
    except Problem as problem:
        raise click.ClickException(problem.message) from None


def _run_on_kind(example: Path, machine: str) -> None:
    why = f"the sandbox does not run on {machine}, so the demo uses kind"
    if missing := [name for name in ("docker", "kind", "helm") if not shutil.which(name)]:
        raise Problem(Reason.TOOL_MISSING, f"{why}; install {' and '.join(missing)}")
    if subprocess.run(["docker", "info"], capture_output=True).returncode:
        raise Problem(
            Reason.TOOL_MISSING, f"{why}; start Docker, which does not answer `docker info`"
        )
    env = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    state = Path("build/kind-demo").absolute()
    raise SystemExit(subprocess.run(["sh", KIND_SCRIPT, example, state], env=env).returncode)


def _run(example: Path) -> None:
    # Imported late: these need Linux, and other systems get a message, not a traceback.
    from koptan.sandbox import lifecycle
    from koptan.sandbox.running import Home
    from koptan.sandbox.tour import NAME, heading, tour

    started, home = time.monotonic(), Home.default()
    heading("Start a Kubernetes cluster with Koptan in it")
    sandbox = lifecycle.up(home, report=lifecycle.timed_steps())
    tour(sandbox, example)
    link = lifecycle.open_console(home)

    heading(f"Done in {time.monotonic() - started:.0f} s. The cluster is still running")
    click.echo(f"  . {Path(sys.executable).with_name('activate')}")
    click.echo('  eval "$(koptan sandbox env)"   # point koptan and kubectl at it')
    click.echo(f"  {f'koptan status {NAME}':<31}# look around")
    click.echo("  koptan sandbox down            # stop it")
    click.echo(f"\nThe console (the link works once): {click.style(link, bold=True)}")


if __name__ == "__main__":
    demo()
