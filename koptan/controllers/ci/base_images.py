"""Asks registries whether base images have moved, and starts the rebuilds a few at a time."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress

from koptan.api.ci import CIStatus
from koptan.build import bases, progress
from koptan.build.logins import read_logins
from koptan.compat import ci as earlier
from koptan.engine.context import Context
from koptan.engine.events import audit
from koptan.errors import Problem
from koptan.kube import kinds
from koptan.kube.client import API_FAILURES
from koptan.kube.kinds import Key, Obj
from koptan.registry.client import Logins, RegistryProblem
from koptan.registry.names import ImageName

log = logging.getLogger(__name__)

_FIRST_ROUND_SECONDS = 30
_PACE_SECONDS = 1
_QUESTIONS_AT_ONCE = 8
_QUESTION_SECONDS = 60
# One team's expired login must not stop another team's rebuilds.
_MOST_LOGINS = 3


class BaseImageFollower:
    """`has_turn` says whether a CI's build would start at once, with nobody waiting before it."""

    def __init__(self, context: Context, has_turn: Callable[[Key], bool]) -> None:
        self._context = context
        self._has_turn = has_turn
        context.store.add_index(kinds.CI, "bases", _states)

    async def run(self) -> None:
        interval = self._context.settings.base_image_interval
        await asyncio.sleep(min(interval, _FIRST_ROUND_SECONDS))
        while True:
            asked_at, end = time.time(), time.monotonic() + interval
            waiting = sorted(self._context.store.find(kinds.CI, "bases", "follows"))
            digests = await self._ask_about(waiting)
            while waiting := await self._start_some(waiting, digests, asked_at):
                if time.monotonic() >= end:
                    break
                await asyncio.sleep(_PACE_SECONDS)
            await asyncio.sleep(end - time.monotonic())

    async def _ask_about(self, cis: Iterable[Key]) -> dict[str, str]:
        """Today's digest of each base. One whose registry gives no answer is left out."""
        logins: dict[str, set[Key]] = defaultdict(set)
        for key in cis:
            if ci := self._context.store.get(kinds.CI, *key):
                secret = ci["spec"].get("image", {}).get("credentialsSecret", "")
                has_login = secret or self._context.settings.registry_service_account
                for image in bases.followed(_status_of(ci)):
                    logins[image].add(Key(key.namespace if has_login else "", secret))
            await asyncio.sleep(0)
        room, digests = asyncio.Semaphore(_QUESTIONS_AT_ONCE), {}

        async def ask(image: str) -> None:
            try:
                async with room, asyncio.timeout(_QUESTION_SECONDS):
                    digests[image] = await self._digest(image, sorted(logins[image], reverse=True))
            except (Problem, *API_FAILURES, TimeoutError) as error:
                log.warning("could not ask about the base image %s: %s", image, error)

        await asyncio.gather(*map(ask, logins))
        return digests

    async def _digest(self, image: str, secrets: list[Key]) -> str:
        *mirror, origin = bases.places_of(image, self._context.settings.registry_mirrors)
        for place in mirror:
            with suppress(Problem):
                return await self._head(place, secrets)
        return await self._head(origin, secrets)

    async def _head(self, name: ImageName, secrets: list[Key]) -> str:
        *others, last = secrets[:_MOST_LOGINS]
        registries = self._context.registries
        for secret in others:
            try:
                logins = await self._logins(secret, name)
                return await registries.repository(name, logins).digest(name.reference)
            except RegistryProblem as problem:
                if problem.status not in (401, 403):
                    raise
        logins = await self._logins(last, name)
        return await registries.repository(name, logins).digest(name.reference)

    async def _logins(self, secret: Key, name: ImageName) -> Logins:
        """A Secret that can't be used gives none: the image may be public."""
        with suppress(Problem):
            if secret.name:
                return read_logins(await self._context.secrets.read(*secret), [name.host]).entries
            return await self._context.cloud_logins.entries(secret.namespace, [name.host])
        return {}

    async def _start_some(
        self, waiting: list[Key], digests: dict[str, str], asked_at: float
    ) -> list[Key]:
        """Returns the CIs that must wait on."""
        store, left = self._context.store, []
        quota = bases.RebuildQuota(self._context.settings, store.find(kinds.CI, "bases", "busy"))
        for key in waiting:
            if not (quota.has_room_in(key.namespace) and self._has_turn(key)):
                left.append(key)
                continue
            ci = store.get(kinds.CI, *key)
            if ci and (mark := self._mark(ci, digests, asked_at)) and await self._patch(ci, mark):
                quota.take(key.namespace)
            await asyncio.sleep(0)
        return left

    def _mark(self, ci: Obj, digests: dict[str, str], asked_at: float) -> str:
        spec, status = ci["spec"], _status_of(ci)
        namespace = ci["metadata"]["namespace"]
        service = self._context.store.get(kinds.SERVICE, namespace, spec["service"]["name"])
        if _states(ci) != ["follows"] or (service and service["spec"].get("suspend")):
            return ""
        # A build since the question may have pulled something newer than the answer.
        has_built = status.last_build_time and progress.seconds(status.last_build_time) > asked_at
        if has_built or status.phase not in ("Succeeded", "Failed"):
            return ""
        mark = earlier.base_images_mark(status) or bases.rebuild_mark(status, digests)
        return "" if mark == spec.get("baseImages") else mark

    async def _patch(self, ci: Obj, mark: str) -> bool:
        key = Key(ci["metadata"]["namespace"], ci["metadata"]["name"])
        # With the version, so that a push that came meanwhile is not superseded.
        metadata = {"resourceVersion": ci["metadata"]["resourceVersion"]}
        change = {"metadata": metadata, "spec": {"baseImages": mark}}
        try:
            patched = await self._context.client.patch(kinds.CI, *key, change)
        except API_FAILURES as error:
            log.warning("could not ask %s to build on its new base: %s", key, error)
            return False
        self._context.store.put(kinds.CI, patched)
        audit("update", kinds.CI.name, key, None, "BaseImage")
        return True


def _status_of(ci: Obj) -> CIStatus:
    status = ci.get("status", {})
    wanted = {name: status[name] for name in ("phase", "lastBuildTime") if name in status}
    return CIStatus.model_validate(wanted | {"images": status.get("images", [])[:1]})


def _states(ci: Obj) -> list[str]:
    """With "busy" while it may be building for a base image, or be about to."""
    if not ci.get("spec", {}).get("build", {}).get("followBaseImages"):
        return []
    status = ci.get("status", {})
    attempt = status.get("attempt", {})
    is_unseen = status.get("observedGeneration") != ci["metadata"]["generation"]
    is_rebuilding = (attempt.get("state"), attempt.get("cause")) == ("Running", "BaseImage")
    is_busy = is_unseen or is_rebuilding or status.get("queuePosition")
    return ["follows", "busy"] if is_busy else ["follows"]
