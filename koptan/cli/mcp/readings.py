"""The tools of `koptan mcp` that only read. An agent is shown their docstrings."""

import asyncio
import time
from collections import deque
from contextlib import aclosing
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import Field

from koptan import stacks
from koptan.api.project import FILE
from koptan.cli.mcp import projects
from koptan.client.editing.edits import ServiceEdit
from koptan.client.failures import unless_forbidden
from koptan.client.first_deploy.proposal import Proposal, needs_of, propose
from koptan.client.own_network import own_network
from koptan.client.project.projects import Project, read_project
from koptan.client.project.summary import is_settled
from koptan.client.project.summary import summary as project_summary
from koptan.client.running.logs import Window, app_log
from koptan.client.running.past_logs import built_revision, commit_log, release_log
from koptan.client.running.processes import label_of
from koptan.client.running.secret_texts import secrets_of
from koptan.client.starter.first_file import checked_with_builds
from koptan.client.state.chain import Chain, read_chain, read_service
from koptan.client.state.overview import grouped, read_rows
from koptan.client.state.summary import summary
from koptan.client.traffic.history import LONGEST_SECONDS, read_history
from koptan.errors import Problem
from koptan.kube import kinds
from koptan.kube.client import Client
from koptan.kube.kinds import Key, Obj
from koptan.project.product import read_file
from koptan.reasons import Reason
from koptan.redaction import hidden
from koptan.stacks.local import LocalTree

Name = Annotated[str, Field(pattern=r"^[a-z][-a-z0-9]{0,62}$", description="A Service or Project.")]
# Most agents give up on a call after a minute.
Wait = Annotated[int, Field(ge=0, le=50, description="Seconds to wait until it is settled.")]
MOST_SERVICES = 100
MOST_RELEASES = 5
MOST_LINE_LENGTH = 500
_LOOK_SECONDS = 0.5
_OF_A_ROW = ("release", "revision", "result", "startedAt", "cause", "subject", "author", "via")


@dataclass(frozen=True)
class Readings:
    client: Client
    namespace: str

    def key(self, name: str) -> Key:
        return Key(self.namespace, name)

    async def project(self, name: str) -> Project | None:
        project = await read_project(self.client, self.key(name))
        return project if project and not project.is_one_service else None

    async def plan(self, folder: str = ".", context_dir: str = "") -> Obj:
        """How a local repository would be built, and what a first deploy would give it."""
        if not Path(folder).is_dir():
            raise Problem(
                Reason.INVALID_INPUT, "folder must be the root of a repository on this machine"
            )
        tree = LocalTree(Path(folder))
        if tree.is_file(FILE) and not context_dir:
            return projects.described(checked_with_builds(tree, read_file(tree, FILE)))
        built = stacks.plan(tree, stacks.Options(context_dir=context_dir))
        needs = needs_of(tree, {"build": {"contextDir": context_dir}})
        return {
            "build": [hidden(f"{e.fact}: {e.value} ({e.source})", []) for e in built.evidence],
            "notes": list(built.notes),
            **described(propose(ServiceEdit("app"), needs)),
        }

    async def status(self, name: Name | None = None, wait_seconds: Wait = 0) -> Obj:
        """What a Service or Project serves, why it failed and what to do. With no name, a list."""
        if name is None:
            rows = [
                {"name": row.key.name, "phase": row.phase, "release": row.release, "url": row.url}
                for row in grouped(await read_rows(self.client, self.namespace))
            ]
            listed = await unless_forbidden(self.client.list_all(kinds.PROJECT, self.namespace))
            whole = [
                {"name": one.key.name, "phase": one.status.phase, "url": one.status.url}
                for one in map(Project, (listed or [])[:MOST_SERVICES])
            ]
            found = {"services": rows[:MOST_SERVICES], "total": len(rows)}
            return found | ({"projects": whole} if whole else {})
        deadline = time.monotonic() + wait_seconds
        while project := await read_project(self.client, self.key(name)):
            if is_settled(project) or time.monotonic() >= deadline:
                own = await self._service(name, 0) if name in project.chains else None
                return await self._whole(project) | ({"service": own} if own else {})
            await asyncio.sleep(_LOOK_SECONDS)
        return await self._service(name, deadline)

    async def _whole(self, project: Project) -> Obj:
        found, secrets = project_summary(project), []
        for member in project.status.services:
            if member.phase == "Failed" and (chain := project.chains.get(member.service)):
                secrets += await secrets_of(self.client, chain.key) or []
        for part in (found, *found["services"]):
            part["message"] = hidden(part.get("message", ""), secrets)
        return found

    async def _service(self, name: str, deadline: float) -> Obj:
        chain = await read_chain(self.client, self.key(name))
        while not chain.is_settled and time.monotonic() < deadline:
            await asyncio.sleep(_LOOK_SECONDS)
            chain = await read_chain(self.client, chain.key)
        found = summary(chain)
        # The operator has masked it already, so anyone may have it.
        secrets = await secrets_of(self.client, chain.key) or []
        return found | {"message": hidden(found["message"], secrets)}

    async def logs(
        self,
        name: Name,
        build: Annotated[bool, Field(description="The newest build's, not the app's.")] = False,
        process: Annotated[str, Field(description="web, a worker, release or a cron entry.")] = "",
        previous: Annotated[bool, Field(description="From before the last restart.")] = False,
        release: Annotated[
            int, Field(ge=0, description="12 for v12, even if its Pods are gone.")
        ] = 0,
        lines: Annotated[int, Field(ge=1, le=500)] = 50,
    ) -> Obj:
        """The last lines of an app's log, or of its build's, with secrets masked."""
        project = None if build or process or release else await self.project(name)
        if project is None:
            return {"lines": await self._lines(name, build, process, previous, lines, release)}
        found = {}
        for service in project.chains:
            try:
                found[service] = await self._lines(service, False, "", previous, lines)
            except Problem as problem:
                if problem.reason == Reason.FORBIDDEN:
                    raise
                found[service] = [problem.message]
        return {"services": found}

    async def _lines(
        self, name: str, build: bool, process: str, previous: bool, lines: int, release: int = 0
    ) -> list[str]:
        chain = await read_chain(self.client, self.key(name))
        secrets = await secrets_of(self.client, chain.key)
        if secrets is None:
            raise Problem(
                Reason.FORBIDDEN,
                "the log is withheld: its secrets can't be masked without the right to list"
                f" Secrets in {self.namespace}; get that right, or have a person read"
                f" `koptan logs {name}`",
            )
        window = Window(tail=lines, previous=previous and not (build or release))
        process = process and label_of(chain, process)
        if build:
            revision = built_revision(chain, release) if release else ""
            log = commit_log(self.client, chain, revision, window)
        elif release:
            log = release_log(self.client, chain, release, window, process)
        else:
            log = app_log(self.client, chain.key, window, process)
        async with aclosing(log):
            last = deque([f"{line.label}: {line.text}" async for line in log], maxlen=lines)
        # Masked before it is cut, as half a secret would not be found.
        masked = hidden("\n".join(last), secrets)
        return [line[:MOST_LINE_LENGTH] for line in masked.splitlines()]

    async def history(self, name: Name, rows: Annotated[int, Field(ge=1, le=20)] = 5) -> Obj:
        """A Service's recent releases and builds, or a Project's commits; newest first."""
        if project := await self.project(name):
            return {"commits": [version.sparse() for version in project.status.history[:rows]]}
        status = Chain(await read_service(self.client, self.key(name))).status
        return {
            kind: [{f: v for f, v in r.sparse().items() if f in _OF_A_ROW} for r in found[:rows]]
            for kind, found in (("releases", status.releases), ("builds", status.builds))
        }

    async def metrics(
        self, name: Name, minutes: Annotated[int, Field(ge=1, le=LONGEST_SECONDS // 60)] = 60
    ) -> Obj:
        """A published app's requests, 5xx errors and latency, in all and for each release."""
        chain = await read_chain(self.client, self.key(name))
        found = (await read_history(self.client, own_network(), chain, 60 * minutes)).summary()
        return found | {"releases": found["releases"][:MOST_RELEASES]}


def described(proposal: Proposal) -> Obj:
    """A variable is only named: a repository's default for it may be a credential."""
    return {
        "gets": [
            f"{one.fact}: {one.value.partition('=')[0] if 'env' in one.spec else one.value}"
            for one in proposal.findings
        ],
        "needsVariables": list(proposal.questions),
        "warnings": list(proposal.warnings),
    }
