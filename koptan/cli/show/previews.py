"""`koptan previews`."""

import click

from koptan.api.previews import CONDITION, PreviewState
from koptan.cli.options import Cluster, on_cluster, output_option
from koptan.cli.project import whole
from koptan.cli.target import optional_name
from koptan.cli.terminal import Cell, coloured_state, document, note, table
from koptan.client.project.projects import Project
from koptan.client.text import age, short
from koptan.kube import names
from koptan.kube.kinds import Key

_COLUMNS = ["REQUEST", "STATE", "NAME", "COMMIT", "AGE", "URL", "TITLE"]


@click.command()
@optional_name
@output_option
@on_cluster()
async def previews(cluster: Cluster, name: str | None, output: str | None) -> None:
    """List the pull requests of Service or Project NAME, each with its preview."""
    chain = await whole.app(cluster, name)
    obj = chain.obj if isinstance(chain, Project) else chain.service
    if parent := names.labels_of(obj).get(names.PREVIEW_LABEL):
        chain = await whole.app(cluster, str(Key(chain.key.namespace, parent)))
    states, condition = chain.status.previews, chain.status.condition(CONDITION)
    if output:
        document([state.wire() for state in states], output)
        return
    if states:
        table(_COLUMNS, map(_row, states))
    for state in states:
        if state.message:
            note(f"#{state.number}: {state.message}")
    if not (chain.spec.previews and chain.spec.previews.max):
        note(f"Previews are off for {chain.key.name}; spec.previews turns them on.")
    elif condition is None:
        note("The operator has not asked the forge yet; see `koptan doctor`.")
    elif condition.status == "False":
        note(f"This list may be out of date: {condition.message}")
    elif not states:
        note(f"No open pull request of {chain.key.name} has a preview.")
    else:
        note(condition.message)


def _row(state: PreviewState) -> list[Cell]:
    return [
        f"#{state.number}",
        coloured_state(state.phase),
        state.service or "-",
        short(state.revision) or "-",
        age(state.last_commit_at),
        state.url or "-",
        state.title,
    ]
