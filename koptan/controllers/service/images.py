"""Finds out what a Service's `source.image` is. No reconcile waits for a registry."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from koptan.api.artifact import Artifact
from koptan.api.cd import CDStatus
from koptan.api.service import Promotion
from koptan.build.bases import places_of
from koptan.build.logins import read_logins
from koptan.controllers.cd.revisions import Revisions
from koptan.controllers.service.tracking import Service
from koptan.engine.context import Context
from koptan.engine.tasks import Tasks
from koptan.errors import Problem
from koptan.kube import kinds, names
from koptan.kube.client import API_FAILURES
from koptan.kube.kinds import Key, Obj, key_of
from koptan.registry.client import ImageRepository, RegistryProblem
from koptan.registry.images import read_artifact
from koptan.registry.names import ImageName
from koptan.release.app import service_name
from koptan.release.promotion import Origin, promoted_artifact

LOOKUP_SECONDS = 60


Found = tuple[Artifact, Promotion | None]


def _repository(cd: Obj) -> list[str]:
    image = cd.get("status", {}).get("latestImage")
    return [ImageName.parse(image).repository] if image else []


class ImageFinder:
    def __init__(self, context: Context, changed: Callable[[Key], None]) -> None:
        self._context = context
        self._revisions = Revisions(context)
        self._lookups = Tasks[Found | Problem](changed)
        context.store.add_index(kinds.CD, "repository", _repository)

    def forget(self, key: Key) -> None:
        self._lookups.forget(key)

    def close(self) -> None:
        self._lookups.close()

    def catch_up(self, service: Service) -> bool:
        """Put the image into the status. False while the registry's answer is awaited."""
        spec, status = service.spec, service.status
        asked = names.annotations_of(service.obj)
        again = [asked.get(names.REFRESH, ""), asked.get(names.REBUILD, "")]
        key = names.fingerprint([spec.source.image, spec.image.credentials_secret, again])
        if status.artifact and status.artifact_key == key:
            self.forget(service.key)
            return True
        if not self._lookups.has_started(service.key, key):
            self._lookups.start(service.key, key, self._look_up(service))
        found = self._lookups.answer(service.key, key)
        if found is None:
            return False
        self.forget(service.key)
        if isinstance(found, Problem):
            raise found
        (status.artifact, status.promoted_from), status.artifact_key = found, key
        status.latest_revision = found[0].revision
        return True

    async def is_gone(self, service: Service, image: str) -> bool:
        """Only if its registry says so."""
        try:
            async with asyncio.timeout(LOOKUP_SECONDS):
                name = ImageName.parse(image)
                await (await self._repository(service, name)).digest(name.digest)
        except RegistryProblem as problem:
            return problem.status == 404
        except (Problem, TimeoutError, *API_FAILURES):
            return False
        return False

    async def _look_up(self, service: Service) -> Found | Problem:
        try:
            async with asyncio.timeout(LOOKUP_SECONDS):
                return await self._find(service)
        except TimeoutError:
            return RegistryProblem(f"the registry of {service.spec.source.image} is too slow")
        except Problem as problem:
            return problem

    async def _find(self, service: Service) -> Found:
        image, link = service.spec.source.image, service.spec.project
        if link and link.artifact and link.artifact.reference == image:
            return link.artifact, None  # a rollback of its Project needs no registry
        origins, read = await self._origins(service.key, ImageName.parse(image)), None
        try:
            read = await self._read(service)
            if not origins:
                return read, None
        except RegistryProblem as problem:
            if not (origins and _nodes_may_pull(problem, origins[0])):
                raise
        return promoted_artifact(image, read, origins), origins[0].promotion

    async def _read(self, service: Service) -> Artifact:
        """Through the registry's mirror first, as a cluster with no way out has only that."""
        image = service.spec.source.image
        *mirrors, name = places_of(image, self._context.settings.registry_mirrors)
        for mirror in mirrors:
            with suppress(Problem):
                return await self._read_at(service, mirror._replace(digest=name.digest))
        return await self._read_at(service, name)

    async def _read_at(self, service: Service, name: ImageName) -> Artifact:
        return await read_artifact(await self._repository(service, name), service.spec.source.image)

    async def _repository(self, service: Service, name: ImageName) -> ImageRepository:
        logins = {}
        if secret := service.spec.image.credentials_secret:
            login = await self._context.secrets.read(service.namespace, secret)
            logins = read_logins(login, [name.host]).entries
        logins |= await self._context.cloud_logins.entries(service.namespace, [name.host], logins)
        return self._context.registries.repository(name, logins)

    async def _origins(self, service: Key, name: ImageName) -> list[Origin]:
        """Services that built the image come first. In other namespaces, only they count."""
        store = self._context.store
        keys = store.find(kinds.CD, "repository", name.repository) if name.digest else []
        builders, others = [], []
        for key in sorted(keys, key=lambda key: key.namespace != service.namespace):
            cd = store.get(kinds.CD, *key)
            origin = await self._origin(cd, service, name.digest) if cd else None
            if cd and origin and "ci" in cd["spec"]:
                builders.append(origin)
            elif origin and not origin.is_foreign:
                others.append(origin)
        return builders or others

    async def _origin(self, cd: Obj, service: Key, digest: str) -> Origin | None:
        source = Key(key_of(cd).namespace, service_name(cd))
        if source == service:
            return None
        for record in CDStatus.model_validate(cd.get("status", {})).releases:
            if (record.digest, record.result) == (digest, "Succeeded"):
                whole = await self._revisions.read(key_of(cd), record.release)
                return Origin(
                    Promotion(service=str(source), release=record.release),
                    whole.artifact if whole else record.artifact(),
                    needs_login=bool(cd["spec"].get("imagePullSecret")),
                    is_foreign=source.namespace != service.namespace,
                )
        return None


def _nodes_may_pull(problem: RegistryProblem, origin: Origin) -> bool:
    """Nodes can have a way to the registry, or a cloud's login, that the operator lacks."""
    is_unreachable, is_refused = problem.status == 0, problem.status in (401, 403)
    return is_unreachable or (is_refused and not origin.needs_login)
