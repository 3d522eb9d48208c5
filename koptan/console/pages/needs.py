"""What a new Service's repository shows that it needs, for the user to accept piece by piece."""

import asyncio
import json
from dataclasses import asdict, dataclass, replace

from aiohttp import web
from pydantic import TypeAdapter, ValidationError

from koptan.client.editing.edits import ServiceEdit
from koptan.client.first_deploy import proposal
from koptan.client.first_deploy.kept_data import kept_data, sparing_kept_data
from koptan.client.first_deploy.proposal import Finding, Proposal
from koptan.client.first_deploy.repository import Unreadable, read_commit
from koptan.client.starter.draft import Draft
from koptan.console.access import ACCESS
from koptan.console.forms import FieldProblem, Form, at_field
from koptan.console.pages import new_project
from koptan.console.rendering import render
from koptan.console.request import PageRequest
from koptan.errors import Problem
from koptan.kube.kinds import Key
from koptan.reasons import Reason
from koptan.stacks.kept import KeptData
from koptan.stacks.needs.model import Needs
from koptan.tree import Tree

# Each runs git, within the console's own limit on memory.
READS_AT_ONCE = 2
REPOSITORY_READS = web.AppKey("repository_reads", asyncio.Semaphore)
_FINDING, _ANSWER = "finding.", "answer."
_LOCAL_DATA, _DISCARD = "data.found", "data.discard"


@dataclass(frozen=True)
class Offer:
    finding: Finding
    # The Databases and volumes of the finding that hold data already.
    kept: list[str]

    @property
    def input_name(self) -> str:
        """Not from a Database's name, which changes with the app's: an untick must outlast that."""
        what = ",".join(self.finding.databases.values()) or self.finding.value
        return f"{_FINDING}{self.finding.fact}.{what}"

    @property
    def input_value(self) -> str:
        return json.dumps(asdict(self.finding))


async def part_of_form(request: PageRequest, key: Key, wanted: ServiceEdit) -> web.Response:
    """A repository that can't be read here bars nothing: the operator may well reach it."""
    spec, network = wanted.applied_to({}), request.http.app[ACCESS].network
    found, obstacle, is_unreadable = Proposal(), "", False
    drafts: list[Draft | None] = []

    def read(tree: Tree) -> Needs:
        # First, as a repository with no app at its root may still be a product.
        drafts.append(new_project.offer(tree, wanted.name, spec))
        return proposal.needs_of(tree, spec)

    try:
        async with request.http.app[REPOSITORY_READS]:
            needs = await read_commit(spec["source"], read, network, wanted.git)
        found = await sparing_kept_data(request.client, key, proposal.propose(wanted, needs))
    except Problem as problem:
        obstacle, is_unreadable = problem.message, isinstance(problem, Unreadable)
    return render(
        "forms/needs",
        name=wanted.name,
        draft=drafts[-1] if drafts else None,
        proposal=found,
        setup_command=found.setup and proposal.run_command(key, found.setup),
        offers=[Offer(one, await kept_data(request.client, key, one)) for one in found.findings],
        local_data=json.dumps([asdict(data) for data in found.local_data]),
        losses=found.losses(wanted),
        obstacle=obstacle,
        is_unreadable=is_unreadable,
    )


def accepted(form: Form, wanted: ServiceEdit) -> ServiceEdit:
    """With the findings that were left ticked, and the answers.

    The page brings the findings back, so what is created is what was shown, whatever is pushed
    meanwhile. They need no trust: they are written with the user's own rights.
    """
    read = TypeAdapter(Finding).validate_json
    try:
        findings = [read(value) for name, value in form.raw.items() if name.startswith(_FINDING)]
        local_data = TypeAdapter(list[KeptData]).validate_json(form[_LOCAL_DATA] or "[]")
    except ValidationError:
        raise Problem(Reason.INVALID_INPUT, "the form is incomplete; reload the page") from None
    for name, value in form.raw.items():
        if name.startswith(_ANSWER) and value:
            with at_field(name):
                wanted = wanted.with_variables({}, {name.removeprefix(_ANSWER): value})
    if form[_DISCARD]:
        wanted = replace(wanted, fields=wanted.fields | {"discardLocalData": True})
    found = Proposal(findings, local_data=local_data)
    if losses := found.losses(wanted):
        raise FieldProblem(_DISCARD, losses[0], Reason.LOCAL_DATA_AT_RISK)
    return found.accepted(wanted)
