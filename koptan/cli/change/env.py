"""`koptan env`: an app's variables."""

import shlex
from dataclasses import replace
from typing import Any

import click

from koptan.api.release import Release
from koptan.cli import inputs
from koptan.cli.options import Cluster, on_cluster
from koptan.cli.results import result_option
from koptan.cli.target import optional_name, outcome, service_key, wait_options, without_name
from koptan.cli.terminal import document, note, say
from koptan.client.editing import saving, variables
from koptan.client.editing.edits import ServiceEdit
from koptan.client.state.chain import Chain, read_chain, read_service, read_serving


@click.command(epilog=f"A SOURCE is {inputs.SOURCES}.")
@optional_name
@click.argument("edits", metavar="[NAME=VALUE | NAME-]...", nargs=-1)
@inputs.variable_options
@click.option("--unset", metavar="NAME", multiple=True, help="Remove a variable, as NAME- does.")
@click.option("--revoke", is_flag=True, help="Forget their older secret values at once.")
@result_option(passed_on=True)
@wait_options
@on_cluster()
async def env(
    cluster: Cluster,
    name: str | None,
    edits: tuple[str, ...],
    unset: tuple[str, ...],
    revoke: bool,
    output: str | None,
    wait: bool,
    timeout: float,
    **sources: Any,
) -> None:
    """List the variables of a Service, or change them and restart its app.

    \b
      koptan env shop
      koptan env shop LOG_LEVEL=debug OLD_FLAG-
      koptan env shop --secret DATABASE_URL

    A secret value goes into a Secret, and is never printed. So does one that is plainly a
    credential, such as a URL with a password.
    """
    name, edits = without_name(name, edits)
    key = await service_key(cluster, name)
    removals = [edit for edit in edits if edit.endswith("-") and "=" not in edit]
    given = inputs.read_variables([edit for edit in edits if edit not in removals], **sources)
    change = replace(given, unset=[*unset, *(removal[:-1] for removal in removals)])
    service = await read_service(cluster.client, key)
    if revoke and not change:
        raise click.UsageError("--revoke goes with a new value, such as --secret KEY, or with KEY-")
    if not change:
        chain = await read_chain(cluster.client, key)
        _list(chain, await read_serving(cluster.client, chain), output)
        return
    edit = inputs.keeping_secrets(ServiceEdit(key.name, env=change), service["spec"])
    await saving.update(cluster.client, service, edit, warn=note, revoke=revoke)
    for verb, changed in (("Set", [*change.plain, *change.secret]), ("Removed", change.unset)):
        if changed:
            say(f"{verb} {', '.join(changed)}.")
    if change.port:
        note(f"The variable PORT makes {change.port} the Service's port.")
    await outcome(cluster, key, wait, timeout, rollout_only=True)


def _list(chain: Chain, serving: Release | None, output: str | None) -> None:
    """The variables that the app has now, or the spec's until a release is live."""
    is_behind = chain.spec.rollback_to or (chain.release_state and chain.release_state.has_failed)
    listed = serving.settings.env if serving and is_behind else chain.spec.env
    if listed != chain.spec.env and serving:
        differing = [
            v.name for v in (*listed, *chain.spec.env) if (v in listed) != (v in chain.spec.env)
        ]
        names = ", ".join(dict.fromkeys(differing))
        note(f"These are of v{serving.number}, which serves. The spec differs in {names}.")
    if output:
        document([variable.sparse() for variable in listed], output)
        return
    if not listed:
        note(f"{chain.key.name} has no variables of its own.")
    for variable in listed:
        value, origin = variables.shown(variable)
        if origin:
            say((f"# {variable.name} comes from {origin}", "dim"))
        else:
            say((variable.name, "bold"), f"={shlex.quote(value)}")
