"""Which Services deploy a folder of a repository."""

from collections.abc import Sequence
from functools import cache
from pathlib import PurePosixPath

from koptan.client.editing.specs import stored_at
from koptan.client.first_deploy.remotes import RemoteUrl
from koptan.kube import names
from koptan.kube.kinds import Obj


def folder_of(service: Obj) -> PurePosixPath:
    return folder_path(stored_at(service, "spec.build.contextDir") or "")


def folder_path(text: str) -> PurePosixPath:
    return PurePosixPath("/", text.strip("/"))


def of_repository(services: Sequence[Obj], remote: RemoteUrl) -> list[Obj]:
    is_same_repository = cache(remote.is_same_repository)
    return [
        service
        for service in services
        if is_same_repository(service["spec"]["source"].get("repo", ""))
        and names.PREVIEW_LABEL not in names.labels_of(service)
    ]


def promoted(services: Sequence[Obj], projects: Sequence[Obj]) -> list[Obj]:
    """Those that name no repository, as they run what was built from these Projects' elsewhere."""
    images = [stored_at(project, "spec.promoted.images") or {} for project in projects]
    return [
        service
        for project, built in zip(projects, images, strict=True)
        for service in services
        if names.is_owned_by(service, project)
        and service["spec"]["source"].get("image") in built.values()
    ]


def around(services: Sequence[Obj], folder: str) -> list[Obj]:
    """Those that build this folder, or else the nearest one above it."""
    here = folder_path(folder)
    for place in (here, *here.parents):
        if found := [service for service in services if folder_of(service) == place]:
            return found
    return []


def following(services: Sequence[Obj], revision: str) -> list[Obj]:
    return [s for s in services if s["spec"]["source"].get("revision", "") == revision]
