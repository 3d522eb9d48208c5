"""`koptan deploy` for a product that has no koptan.yaml yet: its Project holds the text."""

from functools import partial

from koptan.api.project import FILE
from koptan.cli.deploy.options import Options, may_ask
from koptan.cli.deploy.source import GivenRepository
from koptan.cli.options import Cluster
from koptan.cli.terminal import confirm, note
from koptan.client.editing.edits import ServiceEdit
from koptan.client.own_network import own_network
from koptan.client.starter import first_file
from koptan.client.starter.draft import Draft
from koptan.errors import Problem
from koptan.kube.kinds import Obj
from koptan.reasons import Reason
from koptan.tree import Tree


def takes_the_offer(options: Options, origin: GivenRepository, name: str) -> bool:
    """For a first deploy in a checkout, where one Service would not be the whole product."""
    if not origin.tree or origin.app_folder or not (draft := first_file.offered(origin.tree, name)):
        return False
    if not first_file.has_an_app(origin.tree):
        return True
    has = f"{draft.origin} has {', '.join(draft.services)}"
    if may_ask(options) and not draft.todo:
        return confirm(f"{has}. Run that as a Project, instead of one Service?", default=True)
    cure = "koptan init" if draft.todo else "koptan deploy --init"
    note(f"{has}, and this deploys one Service. For the whole: {cure}")
    return False


async def starter_text(
    origin: GivenRepository, source: Obj, edit: ServiceEdit, cluster: Cluster | None
) -> str:
    """From the pushed commit alone, so that no laptop's .env reaches the cluster."""
    read = partial(_draft, name=edit.name)
    if origin.tree:
        draft = read(origin.tree)
    else:
        # Imported late: GitPython fails to load without git.
        from koptan.client.first_deploy.repository import read_commit

        access = (cluster.client, cluster.namespace) if cluster else (None, "")
        draft = await read_commit(source, read, own_network(), edit.git, *access)
    if draft is None:
        raise Problem(Reason.INVALID_INPUT, f"this commit has a {FILE}; leave --init out")
    if draft.todo:
        cure = f"Nothing was changed. Run `koptan init`, settle these in {FILE}, and push it."
        lines = [f"{draft.origin} does not run as it is:", *dict.fromkeys(draft.todo)]
        raise Problem(Reason.INVALID_INPUT, "\n  ".join(lines) + f"\n{cure}")
    for line in draft.text().splitlines():
        note(line)
    note(f"The Project holds this until you push a {FILE}; `koptan init` writes one.")
    return draft.text()


def _draft(tree: Tree, name: str) -> Draft | None:
    return None if tree.is_file(FILE) else first_file.draft_for(tree, name)
