"""`koptan init`: a first koptan.yaml."""

from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from koptan.api.project import FILE
from koptan.cli.deploy.checkout import Checkout
from koptan.cli.options import cluster_options, connected, run
from koptan.cli.terminal import note, say
from koptan.client.starter import first_file, from_spec
from koptan.client.starter.draft import Draft, name_for
from koptan.client.state.chain import read_service
from koptan.errors import Problem
from koptan.kube import kinds
from koptan.reasons import Reason
from koptan.stacks.local import LocalTree


@click.command()
@click.argument("path", default=".", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "-f", "--file", "files", multiple=True, metavar="FILE", help="A Compose file in PATH."
)
@click.option("--profile", "profiles", multiple=True, metavar="NAME", help="A Compose profile.")
@click.option("--from", "service", metavar="NAME", help="Describe this Service, as it runs.")
@click.option("--name", metavar="NAME", help="The Project's name. Default: the repository's.")
@click.option("--print", "prints", is_flag=True, help="Print the file, and write nothing.")
@cluster_options()
def init(path: Path, prints: bool, **options: Any) -> None:
    """Write a koptan.yaml for PATH, the root of a repository.

    It starts from render.yaml or the Compose file, and else from what `koptan plan` finds. What
    can't be carried over is named in the file.
    """
    if options["service"] and (options["files"] or options["profiles"]):
        raise click.UsageError("--from reads no Compose file, so it goes without -f and --profile")
    run(_init(path, prints, options))


async def _init(root: Path, prints: bool, options: dict[str, Any]) -> None:
    if (root / FILE).exists() and not prints:
        raise Problem(Reason.INVALID_INPUT, f"{root / FILE} exists; move it away, or give --print")
    tree = LocalTree(root)
    if options["service"]:
        draft = first_file.checked(tree, await _of_service(options))
    else:
        name, disk = options["name"] or _usual_name(root), LocalTree(root, with_ignored=True)
        draft = first_file.draft_for(tree, name, options["files"], options["profiles"], disk)
    if prints:
        say(draft.text(), end="")
    else:
        _write(root, draft, f" --name {next(iter(draft.services))}" if options["service"] else "")


def _write(root: Path, draft: Draft, flags: str) -> None:
    (root / FILE).write_text(draft.text(), encoding="utf-8")
    listed = ", ".join([*draft.services, *draft.databases])
    say(f"Wrote {root / FILE} from {draft.origin}: {listed}")
    for remark in dict.fromkeys(draft.todo):
        note(f"To do: {remark}")
    say(f"Read it, commit and push it, and then run `koptan deploy{flags}`.")


def _usual_name(root: Path) -> str:
    with suppress(Problem):
        if root.resolve() == Path.cwd():
            return Checkout.find().remote.app_name
    return name_for(root.resolve().name)


async def _of_service(options: dict[str, Any]) -> Draft:
    async with connected(options) as cluster:
        key = cluster.key(options["service"])
        spec = (await read_service(cluster.client, key))["spec"]
        listed = await cluster.client.list_all(kinds.DATABASE, key.namespace)
    databases = {one["metadata"]["name"]: one["spec"] for one in listed}
    return from_spec.from_service(key.name, spec, databases, f"Service {key.name}")
