"""Two pushes become a whole app with its data, by the commands that a user would type."""

import shlex
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import click
import httpx

from koptan.errors import Problem
from koptan.kube.names import cd_name
from koptan.reasons import Reason
from koptan.sandbox import packages
from koptan.sandbox.access import direct_environment
from koptan.sandbox.process import run, wait_for
from koptan.sandbox.repositories import git_environment
from koptan.sandbox.running import Sandbox

NAME = "demo"
NOTE = "Written under the first commit 🚀"
MIGRATION = "ALTER TABLE notes ADD COLUMN mood text NOT NULL DEFAULT 'migrated'"


def heading(text: str) -> None:
    click.secho(f"\n{text}", bold=True)


def tour(sandbox: Sandbox, example: Path, namespace: str = "default") -> None:
    """Deploy `example`, the guestbook; write a row, and read it after a migration."""
    url = f"{sandbox.git_url}/{namespace}/{NAME}.git"
    scope = [] if namespace == "default" else ["-n", namespace]
    with tempfile.TemporaryDirectory() as scratch:
        checkout = Path(shutil.copytree(example, Path(scratch, NAME)))
        heading("The cluster is offline, so fetch the app's packages for its mirror")
        _echo_command("koptan", "sandbox", "packages", str(example))
        packages.offer(sandbox.registry, checkout)

        heading("Push an app with a worker, a migration and no Dockerfile, and deploy it")
        _push(checkout, url, "Keep notes")
        _koptan(sandbox, "deploy", url, "--yes", *scope)

        heading("Write a row. The worker counts its words")
        _post(sandbox, namespace)
        _show_note(sandbox, namespace, "words")

        heading("Push a migration. Koptan finds it by itself; `refresh` lets us watch")
        (checkout / "migrations/002_mood.sql").write_text(MIGRATION)
        _push(checkout, url, "Give each note a mood")
        _koptan(sandbox, "refresh", NAME, *scope)
        _show_note(sandbox, namespace, "mood")


def _echo_command(*words: str) -> None:
    click.secho(f"$ {shlex.join(words)}", fg="cyan")


def _push(checkout: Path, url: str, message: str) -> None:
    _echo_command("git", "commit", "-m", message)
    _echo_command("git", "push", url, "main")
    for arguments in (
        ["init", "--initial-branch=main"],
        ["add", "."],
        ["commit", "-m", message],
        ["push", "--force", url, "main"],  # over the history of an earlier tour
    ):
        run(["git", *arguments], cwd=checkout, env=git_environment())


def _koptan(sandbox: Sandbox, *arguments: str) -> None:
    _echo_command("koptan", *arguments)
    env = {**direct_environment(), "KUBECONFIG": str(sandbox.kubeconfig)}
    if subprocess.run([sys.executable, "-P", "-m", "koptan", *arguments], env=env).returncode:
        raise Problem(Reason.DEMO_FAILED, f"`koptan {arguments[0]}` failed; logs: {sandbox.folder}")


def _address(namespace: str) -> str:
    return f"http://{cd_name(NAME)}.{namespace}.svc.cluster.local"


def _post(sandbox: Sandbox, namespace: str) -> None:
    def answers() -> bool:
        # The node takes a moment to route the Service to its new Pod.
        with suppress(httpx.TransportError):
            return sandbox.get(namespace, cd_name(NAME)).is_success
        return False

    wait_for(answers, "the app to answer", timeout=120)
    _echo_command("curl", "--proxy", sandbox.proxy_url, _address(namespace), "--data", NOTE)
    with httpx.Client(proxy=sandbox.proxy_url, trust_env=False, timeout=60) as http:
        http.post(_address(namespace), content=NOTE).raise_for_status()


def _show_note(sandbox: Sandbox, namespace: str, column: str) -> None:
    def answer() -> str | None:
        with suppress(httpx.TransportError):
            response = sandbox.get(namespace, cd_name(NAME))
            if response.is_success and response.json()[-1].get(column):
                return response.text
        return None

    _echo_command("curl", "--proxy", sandbox.proxy_url, _address(namespace))
    click.secho(wait_for(answer, f"the note's {column}", timeout=120), fg="green")
