"""Which of a file's names belong to something else, which the Project must be given first."""

from koptan.api.project import ProjectStatus
from koptan.kube import kinds, names
from koptan.kube.client import Client
from koptan.kube.kinds import Obj
from koptan.kube.secrets import secret_variable
from koptan.project.product import Part

KINDS = {"services": kinds.SERVICE, "databases": kinds.DATABASE}


def is_member(obj: Obj, project: str) -> bool:
    return names.labels_of(obj).get(names.PROJECT_LABEL) == project


def other_owner(obj: Obj, project: str) -> str:
    """What keeps the object from being taken in at all."""
    owner = names.controller_of(obj)
    if owner and (owner["kind"], owner["name"]) != (kinds.PROJECT.name, project):
        return f"{owner['kind']} {owner['name']}"
    return ""


async def is_anothers(
    client: Client, namespace: str, part: Part, live: Obj | None, status: ProjectStatus
) -> bool:
    """Whether the name has an object, or the kept data of a deleted one. `live` is no member."""
    if live:
        return True
    own = [*status.former, *(member.service for member in status.services)]
    if part.full_name in own and part.section == "services":
        return False
    label = names.SERVICE_LABEL if part.section == "services" else names.DATABASE_LABEL
    selector = f"{label}={part.full_name}"
    if await client.list_all(kinds.CLAIM, namespace, labels=selector, metadata_only=True):
        return True
    for ending in ("generated", "env") if part.section == "services" else ("db",):
        if await client.get(kinds.SECRET, namespace, f"{part.full_name}-{ending}"):
            return True
    return False


async def kept_keys(client: Client, namespace: str, part: Part) -> dict[str, list[str]]:
    """For each of the part's secrets, the keys that may hold the value of a deleted Service."""
    secret = await client.get(kinds.SECRET, namespace, f"{part.full_name}-env")
    data, marks = (secret.get("data") or {}, names.annotations_of(secret)) if secret else ({}, {})
    found = {}
    for variable in part.secrets:
        keys = [key for key in data if key.rpartition(".")[0] == variable]
        newest = marks.get(names.newest_key(variable), "")
        found[variable] = [newest] if newest in keys else keys
    return found


async def kept_variables(client: Client, namespace: str, part: Part) -> list[Obj]:
    secret = f"{part.full_name}-env"
    return [
        secret_variable(variable, secret, keys[0])
        for variable, keys in (await kept_keys(client, namespace, part)).items()
        if len(keys) == 1
    ]
