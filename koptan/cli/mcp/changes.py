"""The tools of `koptan mcp` that change an app. Each first says what it would do."""

from dataclasses import dataclass, replace
from typing import Annotated

from pydantic import Field

from koptan.api.project import FILE
from koptan.cli.mcp import projects
from koptan.cli.mcp.projects import PlannedChange
from koptan.cli.mcp.readings import Name, Readings, Wait, described
from koptan.client.delivery import rollbacks
from koptan.client.delivery.releases import Difference, differences_to_spec
from koptan.client.editing import changes, saving, variables
from koptan.client.editing.edits import ServiceEdit
from koptan.client.editing.owners import refuse_if_managed
from koptan.client.editing.specs import filled
from koptan.client.first_deploy.kept_data import sparing_kept_data
from koptan.client.first_deploy.proposal import needs_of, propose, run_command
from koptan.client.first_deploy.remotes import RemoteUrl
from koptan.client.first_deploy.repository import read_commit
from koptan.client.own_network import own_network
from koptan.client.project.projects import read_project
from koptan.client.state.chain import Chain, read_chain, read_serving
from koptan.errors import Problem
from koptan.kube import kinds, names
from koptan.kube.kinds import Key, Obj
from koptan.project.document import Document
from koptan.project.product import read_file
from koptan.reasons import Reason
from koptan.redaction import MASK, hidden
from koptan.secrecy import is_credential
from koptan.tree import Tree

Confirm = Annotated[
    str, Field(description="From the same call without it. Only then does anything change.")
]


@dataclass(frozen=True)
class Changes:
    readings: Readings

    async def deploy(
        self,
        name: Name,
        repo: Annotated[str, Field(description="Its git URL; needed for a new Service.")] = "",
        revision: Annotated[str, Field(description="The branch, tag or commit to follow.")] = "",
        context_dir: Annotated[str, Field(description="The app's folder in the repository.")] = "",
        env: Annotated[dict[str, str] | None, Field(description="Variables, not secrets.")] = None,
        expose: Annotated[bool, Field(description="Give it a public address.")] = False,
        environment: Annotated[str, Field(description="One of koptan.yaml's.")] = "",
        confirm: Confirm = "",
        wait_seconds: Wait = 30,
    ) -> Obj:
        """Create or change a Service, and deploy its newest pushed commit.

        A repository with a koptan.yaml becomes a Project, whose settings are in that file.
        Without `confirm`, it returns what it would do.
        """
        client, key = self.readings.client, self.readings.key(name)
        fields = {"source.revision": revision, "build.contextDir": context_dir}
        edit = ServiceEdit(
            name,
            RemoteUrl.parse(repo) if repo else None,
            {**fields, "expose": {} if expose else None},
            variables.VariableEdit(env or {}),
        )
        service, project = await client.get(kinds.SERVICE, *key), await read_project(client, key)
        is_for_its_service = service and (env or expose or context_dir)
        if project and not is_for_its_service:
            change = projects.update(client, project, edit, environment)
            return await self._make(change, confirm, name, wait_seconds)
        if not service and (file := await self._file_of(key, edit)):
            change = await projects.creation(client, key, edit, file, environment)
            return await self._make(change, confirm, name, wait_seconds)
        if environment:
            raise Problem(
                Reason.INVALID_INPUT, f"`environment` is for a repository that has a {FILE}"
            )
        if secret := edit.keeping_secrets(service["spec"] if service else {}).env.secret:
            raise Problem(
                Reason.INVALID_INPUT,
                f"{min(secret)} is a secret, which must not pass through an agent; ask the user to"
                f" run `koptan env {key} --secret {min(secret)}`",
            )
        edit, would = await (self._update(service, edit) if service else self._create(key, edit))
        would |= {"sets": filled(edit.fields), "setsVariables": sorted(edit.env.plain)}
        basis = [service and service["spec"], edit.applied_to(service["spec"] if service else {})]
        if unconfirmed := _unconfirmed(would, basis, confirm):
            return unconfirmed
        if service:
            await saving.update(client, service, edit, refresh=True)
        else:
            await saving.create(client, key.namespace, edit)
        return await self._done(name, wait_seconds)

    async def rollback(
        self,
        name: Name,
        to: Annotated[str, Field(description="v12, or a commit. Default: the one before.")] = "",
        end: Annotated[bool, Field(description="End a rollback; run the newest build.")] = False,
        confirm: Confirm = "",
        wait_seconds: Wait = 30,
    ) -> Obj:
        """Run an earlier release, and hold it whatever is pushed. Data does not go back.

        Without `confirm`, it returns what it would do.
        """
        client, key = self.readings.client, self.readings.key(name)
        if not to.startswith("v") and (project := await self.readings.project(name)):
            change = projects.rollback(client, project, to, end)
            return await self._make(change, confirm, name, wait_seconds)
        chain = await read_chain(client, key)
        if end and (to or not chain.spec.rollback_to):
            raise Problem(
                Reason.INVALID_INPUT, "`end` is for a Service that is rolled back, with no `to`"
            )
        if end:
            serving = await read_serving(client, chain)
            target, found = "", differences_to_spec(chain, serving) if serving else []
            would: Obj = {"action": f"end the rollback to {chain.spec.rollback_to}"}
        else:
            chosen = await rollbacks.choose(client, key, to)
            target, found = chosen.target, chosen.differences
            would = {"action": f"roll back to {target}", "presentValues": chosen.present_values}
            would |= {"warning": chosen.warning} if chosen.warning else {}
        would["differences"] = [_masked(difference) for difference in found]
        if unconfirmed := _unconfirmed(would, [str(key), chain.service["spec"]], confirm):
            return unconfirmed
        if end:
            await rollbacks.release(client, key)
        else:
            await rollbacks.roll_back(client, key, target, anyway=True)  # it has had the warning
        return await self._done(name, wait_seconds)

    async def _make(self, change: PlannedChange, confirm: str, name: str, wait_seconds: int) -> Obj:
        if unconfirmed := _unconfirmed(change.would, [name, change.basis], confirm):
            return unconfirmed
        await change.do()
        return {"done": True, "project": await self.readings.status(name, wait_seconds)}

    async def _file_of(self, key: Key, edit: ServiceEdit) -> Document | None:
        def read(tree: Tree) -> Document | None:
            return read_file(tree, FILE) if tree.is_file(FILE) else None

        if edit.remote is None:
            return None
        source, client = edit.applied_to({})["source"], self.readings.client
        return await read_commit(source, read, own_network(), None, client, key.namespace)

    async def _create(self, key: Key, edit: ServiceEdit) -> tuple[ServiceEdit, Obj]:
        if edit.remote is None:
            raise Problem(Reason.NOT_FOUND, f"there is no Service {key}; give `repo` to create it")
        client, spec = self.readings.client, edit.applied_to({})
        needs = await read_commit(
            spec["source"],
            lambda tree: needs_of(tree, spec),
            own_network(),
            None,
            client,
            key.namespace,
        )
        proposal = await sparing_kept_data(client, key, propose(edit, needs))
        if proposal.required:
            raise Problem(
                Reason.INVALID_INPUT,
                f"the app requires {', '.join(proposal.required)}; give each in `env`, or if one is"
                " a secret, ask the user to run `koptan deploy`",
            )
        would = {"action": f"create {key} from {edit.remote.url}", **described(proposal)}
        if proposal.setup:
            would["leavesToRun"] = run_command(key, proposal.setup)
        edit = proposal.accepted(edit)
        await saving.check_new(client, key.namespace, edit)
        return edit, would

    async def _update(self, service: Obj, edit: ServiceEdit) -> tuple[ServiceEdit, Obj]:
        key, source = kinds.key_of(service), service["spec"]["source"]
        refuse_if_managed(service, "source")
        if edit.remote and not edit.remote.is_same_repository(source.get("repo", "")):
            raise Problem(
                Reason.NAME_TAKEN, f"{key} deploys another repository; choose another name"
            )
        edit, warnings = replace(edit, remote=None), list[str]()
        await changes.edit_spec(
            self.readings.client, key, edit.applied_to, dry_run=True, warn=warnings.append
        )
        action = f"update {key}, and deploy its newest commit"
        return edit, {"action": action, "holds": Chain(service).hindrances, "warnings": warnings}

    async def _done(self, name: str, wait_seconds: int) -> Obj:
        return {"done": True, "service": await self.readings.status(name, wait_seconds)}


def _unconfirmed(would: Obj, basis: object, confirm: str) -> Obj | None:
    """The code is a hash of the change and of the spec, so it confirms only what was shown."""
    code = names.fingerprint([would, basis])
    if confirm == code:
        return None
    stale = "That code is not this change's, or the Service has changed. " if confirm else ""
    advice = f"{stale}Nothing has changed. To do this, call again with `confirm`."
    return {"done": False, "would": would, "confirm": code, "next": advice}


def _masked(difference: Difference) -> Obj:
    """A release from before credentials were kept in Secrets may have one as plain text."""
    name = difference.what.removeprefix("$")

    def shown(value: str) -> str:
        is_plain = not value.startswith(("(from ", "(another value)"))
        return MASK if is_plain and is_credential(name, value) else hidden(value, [])

    return {
        "what": difference.what,
        "from": shown(difference.before),
        "to": shown(difference.after),
    }
