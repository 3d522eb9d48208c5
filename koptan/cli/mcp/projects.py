"""What the tools of `koptan mcp` that change an app would do to a Project."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import NamedTuple

from koptan.api.project import FILE
from koptan.client.editing import credentials
from koptan.client.editing.edits import ServiceEdit
from koptan.client.editing.owners import refuse_if_managed, sync_warnings
from koptan.client.editing.specs import merge_patch
from koptan.client.project import projects, rollbacks
from koptan.client.project.projects import Project
from koptan.client.text import short
from koptan.errors import Problem
from koptan.kube import kinds
from koptan.kube.client import Client
from koptan.kube.kinds import Key, Obj
from koptan.project.document import Document
from koptan.project.product import Product, environments_of
from koptan.reasons import Reason


class PlannedChange(NamedTuple):
    would: Obj
    # What must stay the same for a confirmation to hold.
    basis: object
    do: Callable[[], Awaitable[object]]


def described(product: Product) -> Obj:
    return {
        "services": [part.name for part in product.services],
        "databases": {part.name: part.spec["engine"] for part in product.databases},
        "needsSecrets": sorted({name for part in product.services for name in part.secrets}),
        "environments": environments_of(product.document),
    }


async def creation(
    client: Client, key: Key, edit: ServiceEdit, file: Document, environment: str
) -> PlannedChange:
    spec = _spec(edit, {}, environment)
    if not environment and (known := environments_of(file)):
        raise Problem(Reason.INVALID_INPUT, f"give `environment`, one of: {', '.join(known)}")
    wanted, product = (
        kinds.PROJECT.new(*key, spec=spec),
        projects.checked(file, key.name, environment),
    )
    if asked := await projects.lacking(client, Project(wanted), product):
        cure = "which only a person may grant; ask the user to run `koptan deploy`"
        raise Problem(Reason.NOT_ALLOWED, f"{FILE} asks for {asked[0].name}, {cure}")
    would = {"action": f"create Project {key} from its {FILE}", **described(product)}
    return PlannedChange(
        would, spec, partial(credentials.create_with, client, kinds.PROJECT, wanted, [])
    )


def update(client: Client, project: Project, edit: ServiceEdit, environment: str) -> PlannedChange:
    key, stored = project.key, project.obj["spec"]
    refuse_if_managed(project.obj, "source")
    if edit.remote and not edit.remote.is_same_repository(project.spec.source.repo):
        raise Problem(Reason.NAME_TAKEN, f"{key} deploys another repository; choose another name")
    spec = _spec(ServiceEdit(edit.name, None, edit.fields, edit.env), stored, environment)
    patch = merge_patch(stored, spec)
    action = f"update Project {key}, and deploy its newest commit"
    would = {"action": action, "sets": patch, "warnings": sync_warnings(project.obj, spec)}
    return PlannedChange(would, stored, partial(projects.refresh, client, key, patch))


def rollback(client: Client, project: Project, to: str, end: bool) -> PlannedChange:
    basis = [service["spec"] for service in project.services]
    if end:
        if to or not project.is_rolled_back:
            raise Problem(
                Reason.INVALID_INPUT, "`end` is for a Project that is rolled back, with no `to`"
            )
        return PlannedChange(
            {"action": "end the rollback"}, basis, partial(rollbacks.end, client, project)
        )
    version = rollbacks.version_to_go_back_to(project, to)
    would = {
        "action": f"roll back to commit {short(version.revision)}",
        "releases": rollbacks.pins(project, version),
        "notes": rollbacks.remarks(project, version),
    }
    return PlannedChange(would, basis, partial(rollbacks.roll_back, client, project, version))


def _spec(edit: ServiceEdit, stored: Obj, environment: str) -> Obj:
    fields = edit.fields
    if edit.env or fields["build.contextDir"] or fields["expose"] is not None:
        cure = "edit that file, or call this on one of its Services"
        raise Problem(Reason.INVALID_INPUT, f"a Project's settings are in {FILE}; {cure}")
    return edit.applied_to(stored) | ({"environment": environment} if environment else {})
