"""A Project as one thing: finding it, checking its file, and what is asked of all its Services."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from koptan.api.project import ProjectSpec, ProjectStatus, Promoted
from koptan.client.editing import changes, schema
from koptan.client.editing.owners import refuse_if_managed
from koptan.client.state.chain import Chain, read_if_allowed
from koptan.errors import Problem
from koptan.kube import kinds, names
from koptan.kube.client import ApiError, Client
from koptan.kube.kinds import Key, Obj, key_of
from koptan.project import grants, taking
from koptan.project.document import Document
from koptan.project.grants import Use
from koptan.project.product import Product, environments_of, path_of, product_of
from koptan.reasons import Reason

_OF_THE_SERVICES = ("Ready", "Held", "ServiceFailed", "SecretLacking")


@dataclass(frozen=True)
class Project:
    obj: Obj
    services: Sequence[Obj] = ()

    @property
    def key(self) -> Key:
        return key_of(self.obj)

    @cached_property
    def spec(self) -> ProjectSpec:
        return ProjectSpec.model_validate(self.obj["spec"])

    @cached_property
    def status(self) -> ProjectStatus:
        return ProjectStatus.model_validate(self.obj.get("status", {}))

    @cached_property
    def chains(self) -> dict[str, Chain]:
        return {key_of(service).name: Chain(service) for service in self.services}

    @property
    def is_observed(self) -> bool:
        """Whether the status answers the spec, the last request to ask git, and its Services."""
        status, asked = self.status, names.annotations_of(self.obj).get(names.REFRESH, "")
        now = {key_of(one).name: one["metadata"]["generation"] for one in self.services}
        return (
            status.observed_generation == self.obj["metadata"]["generation"]
            and status.last_handled_refresh == asked
            and (now == status.seen or status.reason("Ready") not in _OF_THE_SERVICES)
        )

    @property
    def is_one_service(self) -> bool:
        """Then that Service's own history and rollbacks say more."""
        return list(self.chains) == [self.key.name] and not self.status.former

    @property
    def is_rolled_back(self) -> bool:
        return bool(self.spec.revived) or any(c.spec.rollback_to for c in self.chains.values())


async def read(client: Client, key: Key) -> Project:
    if obj := await client.get(kinds.PROJECT, *key):
        return await _with_services(client, obj)
    raise Problem(Reason.NOT_FOUND, f"there is no Project {key}; it may have been deleted")


async def read_project(client: Client, key: Key) -> Project | None:
    """None too for a user who may not read it."""
    obj = await read_if_allowed(client, kinds.PROJECT, *key)
    return await _with_services(client, obj) if obj else None


async def _with_services(client: Client, obj: Obj) -> Project:
    namespace, name = key_of(obj)
    selector = f"{names.PROJECT_LABEL}={name}"
    return Project(obj, await client.list_all(kinds.SERVICE, namespace, labels=selector))


def checked(document: Document, name: str, environment: str = "", own_host: str = "") -> Product:
    """The product in this environment. Raises for a mistake in any of them."""
    for each in dict.fromkeys([environment, *environments_of(document)]):
        # Any host will do to find two services at one path.
        product = product_of(document, name, each, "shared.invalid")
        for part in product.services:
            for path, fault in schema.faults(part.spec):
                raise product.mistake(part, path_of(path), fault)
    return product_of(document, name, environment, own_host)


async def lacking(client: Client, project: Project, product: Product) -> list[Use]:
    """All that the Project must be given before this file can run."""
    key, allowed, status = project.key, project.spec.allow, project.status
    found = grants.lacking(product, allowed, status.own_host)
    live = {}
    for part in (*product.databases, *product.services):
        stored = await client.get(taking.KINDS[part.section], key.namespace, part.full_name)
        live[part.section, part.name] = stored
        is_given = part.full_name in getattr(allowed, part.section)
        if is_given or (stored and taking.is_member(stored, key.name)):
            continue
        if await taking.is_anothers(client, key.namespace, part, stored, status):
            found.append(Use(part.section, part.full_name, part))
    services = (await _with_services(client, project.obj)).services
    found += grants.lacking_for_changes(product, project.spec, status, live, services)
    return list({use[:2]: use for use in found}.values())


async def refresh(client: Client, key: Key, spec: Obj | None = None) -> Obj:
    """Have it ask git now. `spec` is a merge patch."""
    patch = {"metadata": changes.request(names.REFRESH), "spec": spec or {}}
    return await client.patch(kinds.PROJECT, *key, patch)


async def delete(client: Client, project: Project) -> None:
    await client.delete(kinds.PROJECT, *project.key, project.obj["metadata"]["uid"])
    for service in project.services:
        with suppress(ApiError):  # Kubernetes' collector follows the owner anyway
            if names.is_owned_by(service, project.obj):
                await client.delete(kinds.SERVICE, *key_of(service), service["metadata"]["uid"])


def promotion_of(source: Project, target: Project) -> Promoted:
    if source.key == target.key:
        raise Problem(Reason.INVALID_INPUT, "give two different Projects: FROM and then TO")
    refuse_if_managed(target.obj, "source")
    if not (source.is_observed and source.status.phase == "Ready"):
        cure = f"see `koptan status {source.key}`"
        raise Problem(Reason.NO_RELEASE, f"{source.key} does not run one commit whole; {cure}")
    images = {}
    for member in source.status.services:
        chain = source.chains[member.service]
        was_promoted = source.spec.promoted and member.name in source.spec.promoted.images
        if (serving := chain.status.serving) and (chain.spec.source.repo or was_promoted):
            images[member.name] = f"{serving.image.partition('@')[0]}@{serving.digest}"
    return Promoted(origin=str(source.key), revision=source.status.latest_revision, images=images)
