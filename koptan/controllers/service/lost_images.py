"""Builds a rollback's commit again if the registry lacks its image, as on a new cluster.

Only the registry's own word counts: an outage must not put another image in place of the exact one.
"""

import asyncio
from collections.abc import Callable

from koptan.api.artifact import Artifact, LostImage
from koptan.api.cd import CDStatus, HeldRelease
from koptan.api.conditions import READY
from koptan.api.service import ServiceStatus
from koptan.compat.releases import built_artifact
from koptan.controllers.service.images import ImageFinder
from koptan.controllers.service.tracking import Service
from koptan.engine.tasks import Tasks
from koptan.kube.kinds import Key, Obj
from koptan.reasons import Reason
from koptan.status.conditions import current_status


class LostImages:
    def __init__(self, finder: ImageFinder, pause: float, wake: Callable[[Key], None]) -> None:
        self._finder = finder
        self._pause = pause
        self.tasks = Tasks[bool](wake)

    def follow(self, service: Service, ci: Obj | None, cd: Obj | None) -> None:
        """Keeps `status.lost_image`, which says what to build, and then what to run."""
        status, target = (
            service.status,
            None if service.spec.source.image else service.spec.rollback_to,
        )
        running = CDStatus.model_validate({**current_status(cd), "events": []} if target else {})
        if lost := status.lost_image:
            _settle(
                lost, service, ci, is_over=lost.rollback_to != target, runs=running.is_true(READY)
            )
        held = _unpullable(running, status.lost_image)
        if not (held and target):
            self.tasks.forget(service.key)
            return
        image = f"{held.image}@{held.digest}"
        if not self.tasks.has_started(service.key, image):
            self.tasks.start(service.key, image, self._until_gone(service, image))
        if self.tasks.answer(service.key, image):
            status.lost_image = LostImage(
                rollback_to=target,
                revision=held.revision,
                digest=held.digest,
                followed=status.latest_revision,
            )

    async def _until_gone(self, service: Service, image: str) -> bool:
        while not await self._finder.is_gone(service, image):
            await asyncio.sleep(self._pause)
        return True


def _settle(
    lost: LostImage, service: Service, ci: Obj | None, *, is_over: bool, runs: bool
) -> None:
    status = service.status
    if not lost.rebuilt:
        lost.rebuilt = _rebuilt(lost, status, ci)
        is_over = is_over or runs  # the image is back
        if service.spec.suspend and (lost.rebuilt or is_over):
            status.latest_revision = lost.followed  # it may not ask git
    if is_over:
        status.lost_image = None


def _rebuilt(lost: LostImage, status: ServiceStatus, ci: Obj | None) -> Artifact | None:
    found, built = status.discovery, built_artifact(ci)
    if not (ci and built and found) or current_status(ci).get("phase") != "Succeeded":
        return None
    # A CI passes over a commit that has the same files as its own.
    has_its_files = found.content_key and found.content_key == ci["spec"].get("contentKey")
    is_of_it = built.revision == lost.revision or (
        has_its_files and found.revision == lost.revision
    )
    return built if is_of_it and built.digest != lost.digest else None


def _unpullable(running: CDStatus, known: LostImage | None) -> HeldRelease | None:
    held, failure = running.newest, running.failure
    if not (held and held.revision and held.digest and failure):
        return None
    is_new = known is None or (known.rebuilt is not None and held.has_image(known.rebuilt))
    return held if is_new and failure.reason == Reason.CANNOT_PULL else None
