"""Shows what a repository needs, and asks what only the user can say."""

import re
import shutil
from dataclasses import replace

from koptan.cli.deploy.options import Options, may_ask
from koptan.cli.deploy.source import GivenRepository
from koptan.cli.options import Cluster
from koptan.cli.terminal import Cell, confirm, note, prompt, say, table
from koptan.client import parts
from koptan.client.editing.edits import ServiceEdit
from koptan.client.first_deploy.kept_data import sparing_kept_data
from koptan.client.first_deploy.proposal import Finding, Proposal, needs_of, propose
from koptan.client.own_network import own_network
from koptan.client.text import one_line
from koptan.errors import Problem
from koptan.kube.kinds import Key, Obj
from koptan.reasons import Reason
from koptan.secrecy import PAGE_PREFIXES
from koptan.stacks.needs.model import Needs
from koptan.tree import Tree

MAX_SHOWN_LENGTH = 100
# Wider than a credential's name, as the value is not known yet.
_TYPED_UNSEEN = re.compile(r"KEY|SECRET|TOKEN|PASS|PWD|DSN|UR[LI]|CREDENTIAL|AUTH|PRIVATE", re.I)


async def completed(
    edit: ServiceEdit,
    options: Options,
    origin: GivenRepository,
    cluster: Cluster | None = None,
    stored: Obj | None = None,
) -> tuple[ServiceEdit, Proposal]:
    """The edit with what the repository needs. A Service that is `stored` needs --detect for it."""
    stored = stored or {}
    detects = not stored if options["detect"] is None else options["detect"]
    if not (detects and "repo" in edit.applied_to(stored)["source"]):
        return edit, Proposal()
    here = []
    if origin.app_folder and not stored:
        context = {"build": {"contextDir": origin.app_folder}}
        here = [Finding("folder", origin.app_folder, "you are in it", context)]
    tree = origin.tree if edit.remote and edit.fields["source.revision"] else None
    try:
        spec = Proposal(here).accepted(edit).applied_to(stored)
        needs = await _read_needs(edit, spec, tree, cluster)
    except Problem as problem:
        cure = "To deploy it all the same: --no-detect"
        raise Problem(problem.reason, f"{problem.message}\n{cure}") from None
    if needs is None:
        return edit, Proposal()
    _show(await _for(cluster, edit, propose(edit, needs, stored, here)), f"{edit.name} gets:")
    _note_unknown_parts(edit, needs, stored)
    if cluster and may_ask(options):
        edit = _ask_for_databases(edit, propose(edit, needs, stored))
        edit = _ask_about_local_data(edit, propose(edit, needs, stored), stored)
        edit = _ask_for_variables(edit, propose(edit, needs, stored))
    elif missing := _missing_variables(propose(edit, needs, stored)):
        if cluster:
            raise missing
        note(f"Note: {missing.message}")
    proposal = await _for(cluster, edit, propose(edit, needs, stored, here))
    if losses := proposal.losses(edit, stored):
        cure = "Keep it with --volume PATH, or let it go with --discard-local-data."
        raise Problem(Reason.LOCAL_DATA_AT_RISK, "\n".join([*losses, cure]))
    return proposal.accepted(edit), proposal


async def _for(cluster: Cluster | None, edit: ServiceEdit, proposal: Proposal) -> Proposal:
    if cluster is None:
        return proposal
    return await sparing_kept_data(cluster.client, Key(cluster.namespace, edit.name), proposal)


async def _read_needs(
    edit: ServiceEdit, spec: Obj, tree: Tree | None, cluster: Cluster | None
) -> Needs | None:
    """From the checkout's `tree`, or else from the repository. None if that can't be reached."""
    if tree:
        return needs_of(tree, spec)
    if not shutil.which("git"):
        note("git is not installed, so what the app needs is not worked out.")
        return None
    # Imported late: GitPython fails to load without git.
    from koptan.client.first_deploy.repository import Unreadable, read_commit

    access = (cluster.client, cluster.namespace) if cluster else (None, "")
    try:
        return await read_commit(
            spec["source"], lambda files: needs_of(files, spec), own_network(), edit.git, *access
        )
    except Unreadable as problem:
        note(f"What the app needs is not worked out: {problem.message}")
        note(f"To do that later: koptan deploy --name {edit.name} --detect")
        return None


def _show(proposal: Proposal, title: str) -> None:
    rows = [(finding.fact, finding.value, finding.source) for finding in proposal.findings]
    if proposal.setup:
        rows.append(("once", proposal.setup.command, proposal.setup.source))
    rows += [("needs", name, question.source) for name, question in proposal.questions.items()]
    if rows:
        say((title, "bold"), err=True)
        cells: list[list[Cell]] = [
            [(fact, "bold"), _cut(value), (f"({source})", "dim")] for fact, value, source in rows
        ]
        table([], cells, "  ", err=True)
    for warning in proposal.warnings:
        note(f"Note: {warning}")


def _note_unknown_parts(edit: ServiceEdit, needs: Needs, stored: Obj) -> None:
    everything = replace(edit, without=())
    spec = propose(everything, needs, stored).accepted(everything).applied_to(stored)
    for name in edit.without:
        is_known = name in (*parts.WORDS, "once", *needs.questions)
        if not is_known and parts.without(spec, name, edit.name) == spec:
            words = ", ".join(parts.WORDS)
            note(f"--without {name} matches nothing; give the name of a part, or one of {words}.")


def _ask_for_databases(edit: ServiceEdit, proposal: Proposal) -> ServiceEdit:
    """One question for all of them. A refusal becomes --without."""
    new = [name for name in proposal.databases if name not in edit.databases]
    question = f"Make {' and '.join(new)}? The data stays until you delete it"
    if not new or confirm(question, default=True):
        return edit
    variables = [
        use["variable"]
        for finding in proposal.findings
        for use in finding.spec.get("databases", [])
        if use["name"] in new
    ]
    for name in variables:
        edit = with_answer(edit, name, "the address of your own")
    return replace(edit, without=[*edit.without, *new])


def _ask_about_local_data(edit: ServiceEdit, proposal: Proposal, stored: Obj) -> ServiceEdit:
    losses = proposal.losses(edit, stored)
    if losses and confirm(f"{one_line(losses[0])}.\nMay that data go at each release?"):
        return replace(edit, fields=edit.fields | {"discardLocalData": True})
    return edit


def _ask_for_variables(edit: ServiceEdit, proposal: Proposal) -> ServiceEdit:
    for name, question in proposal.questions.items():
        need = "required by" if question.is_certain else "named in"
        edit = with_answer(edit, name, question.description or f"{need} {question.source}")
    return edit


def with_answer(edit: ServiceEdit, name: str, about: str) -> ServiceEdit:
    """Asks for a variable. What was typed unseen is kept secret."""
    is_hidden = bool(_TYPED_UNSEEN.search(name)) and not name.startswith(PAGE_PREFIXES)
    value = prompt(f"{name} ({one_line(about)}; Enter skips)", is_hidden, default="")
    answer = {name: value} if value else {}
    return edit.with_variables({}, answer) if is_hidden else edit.with_variables(answer, {})


def _missing_variables(proposal: Proposal) -> Problem | None:
    if not proposal.required:
        return None
    first = proposal.required[0]
    return Problem(
        Reason.INVALID_INPUT,
        f"{proposal.questions[first].source} requires {', '.join(proposal.required)}; give each"
        f" as in --secret {first} or -e {first}=VALUE, or go on --without {first}",
    )


def _cut(text: str) -> str:
    return text if len(text) <= MAX_SHOWN_LENGTH else f"{text[: MAX_SHOWN_LENGTH - 1]}…"
