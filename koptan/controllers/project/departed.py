"""The Services that have left a Project's file: they stop, and a rollback runs them again."""

import json
from collections.abc import Awaitable, Callable
from dataclasses import asdict

from koptan.api.project import MAX_SERVICES, Member
from koptan.api.service import ProjectLink
from koptan.controllers.project import objects
from koptan.controllers.project.commits import Project
from koptan.engine.context import Context
from koptan.kube import kinds, names
from koptan.kube.kinds import Obj
from koptan.project import members, taking
from koptan.project.members import Layered


async def retire(
    context: Context, project: Project, save: Callable[[Project], Awaitable[None]]
) -> None:
    status = project.status
    listed = {member.service for member in status.services}
    for name, service in objects.services_of(context, project.key).items():
        if name in listed or not names.is_owned_by(service, project.obj):
            continue
        # Stored first: the spec alone says which secret values are the service's.
        former = status.former | {name: json.dumps(asdict(_as_it_ran(context, service)))}
        status.former = dict(list(former.items())[-MAX_SERVICES:])
        await save(project)
        await context.children.delete(kinds.SERVICE, service, project.obj, "LeftTheFile")


def _as_it_ran(context: Context, service: Obj) -> Layered:
    """With its image as a ready one, so that it can run again with no build."""
    kept = Layered.of(service)
    for field in ("project", "rollbackTo"):
        kept.spec.pop(field, None)
    if ran := objects.seen_of(context, service).running:
        kept.spec["source"] = kept.said["source"] = {"image": ran.reference}
        kept.spec[members.FORMER_IMAGE] = ran.sparse()
    return kept


def give_up_taken_names(context: Context, project: Project) -> None:
    """Once another Service has had a name, the data under it is that Service's."""
    status = project.status
    for name in [*status.former, *(member.service for member in status.services)]:
        service = context.store.get(kinds.SERVICE, project.namespace, name)
        if service and not taking.is_member(service, project.name):
            status.former.pop(name, None)
            status.services = [member for member in status.services if member.service != name]


async def revive(context: Context, project: Project) -> None:
    commit = project.status.latest_revision
    for name in project.spec.revived:
        is_there = context.store.get(kinds.SERVICE, project.namespace, name)
        if is_there or name not in project.status.former:
            continue
        kept, image = members.former(project.status, name)
        # The data has gone on since, and no rollback migrates.
        for side in (kept.spec, kept.said):
            side.pop("release", None)
        if image:
            link = ProjectLink(name=project.name, file=project.spec.file, commit=commit)
            link.released, link.artifact = commit, image
            await objects.write(context, project.obj, kinds.SERVICE, name, None, kept.linked(link))


def revived_members(context: Context, project: Project) -> list[Member]:
    listed, found = [member.service for member in project.status.services], []
    for name in project.spec.revived:
        service = context.store.get(kinds.SERVICE, project.namespace, name)
        if service and name not in listed and names.is_owned_by(service, project.obj):
            seen, short = objects.seen_of(context, service), name.removeprefix(f"{project.name}-")
            member = Member(name=short, service=name, phase="Pending")
            member.message = f"Back until `koptan rollback {project.name} --release`"
            if seen.phase == "Failed":
                member.phase, member.message = "Failed", seen.message[:500]
            found.append(member)
    return found
