"""Reads and writes a CD's whole releases."""

from koptan.api.cd import CDSpec, CDStatus
from koptan.api.release import Release
from koptan.compat.releases import release_of
from koptan.engine.context import Context
from koptan.engine.controller import Resource
from koptan.kube import kinds, names
from koptan.kube.client import ApiError
from koptan.kube.kinds import Key, Obj
from koptan.reasons import Reason
from koptan.release import stored

CD = Resource[CDSpec, CDStatus]


class Revisions:
    def __init__(self, context: Context) -> None:
        self._client = context.client
        self._children = context.children

    async def read(self, cd: Key, number: int) -> Release | None:
        revision = await self._get(cd, number)
        return release_of(revision) if revision else None

    async def add(self, cd: CD, release: Release) -> None:
        """Called before the status names the release. It replaces another with its number."""
        wanted = stored.revision_of(cd.obj, release)
        live = await self._children.create(kinds.REVISION, wanted, cd.obj, Reason.DEPLOYMENT_FAILED)
        if release_of(live) == release:
            return
        # Our copy of the status may be out of date, and that release the right one.
        present = await self._client.get(kinds.CD, *cd.key) or {"metadata": {}}
        if present["metadata"].get("resourceVersion") != cd.obj["metadata"]["resourceVersion"]:
            raise ApiError(409, "the CD has changed")
        await self._children.delete(kinds.REVISION, live, cd.obj, "Replaced")
        await self._children.create(kinds.REVISION, wanted, cd.obj, Reason.DEPLOYMENT_FAILED)

    async def read_all(self, cd: CD) -> list[Release]:
        selector = f"{names.CD_LABEL}={cd.name}"
        found = await self._client.list_all(kinds.REVISION, cd.namespace, labels=selector)
        return [release_of(one) for one in found if names.is_owned_by(one, cd.obj)]

    async def take_back(self, cd: CD) -> list[Release]:
        """The releases of an earlier CD of this name, such as a restore brings back."""
        found = await self._children.take_all_back(
            kinds.REVISION, cd.obj, {names.CD_LABEL: cd.name}
        )
        return [release_of(revision) for revision in found]

    async def prune(self, cd: CD, status: CDStatus) -> None:
        """Delete those that `status` drops from the history."""
        kept = {record.release for record in status.releases}
        for record in cd.status.releases:
            if record.release not in kept and (old := await self._get(cd.key, record.release)):
                await self._children.delete(kinds.REVISION, old, cd.obj, "Old")

    async def _get(self, cd: Key, number: int) -> Obj | None:
        return await self._client.get(kinds.REVISION, cd.namespace, stored.name_of(cd.name, number))
