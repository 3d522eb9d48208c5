"""Reads and writes a CD's whole releases."""

from koptan.api.cd import CDSpec, CDStatus
from koptan.api.reasons import Reason
from koptan.api.release import Release
from koptan.engine.context import Context
from koptan.engine.controller import Resource
from koptan.kube import kinds, names
from koptan.kube.client import ApiError
from koptan.kube.kinds import Key, Obj
from koptan.release import stored

CD = Resource[CDSpec, CDStatus]


class Revisions:
    def __init__(self, context: Context) -> None:
        self._client = context.client
        self._children = context.children

    async def read(self, cd: Key, number: int) -> Release | None:
        revision = await self._get(cd, number)
        return stored.release_of(revision) if revision else None

    async def add(self, cd: CD, release: Release) -> None:
        """Called before the status names the release."""
        wanted = stored.revision_of(cd.obj, release)
        live = await self._children.create(kinds.REVISION, wanted, cd.obj, Reason.DEPLOYMENT_FAILED)
        if stored.release_of(live).key == release.key:
            return
        # Either no status ever named that one, or our copy of the status is out of date.
        present = await self._client.get(kinds.CD, *cd.key) or {"metadata": {}}
        if present["metadata"].get("resourceVersion") != cd.obj["metadata"]["resourceVersion"]:
            raise ApiError(409, "the CD has changed")
        await self._children.delete(kinds.REVISION, live, cd.obj, "NeverReleased")
        await self._children.create(kinds.REVISION, wanted, cd.obj, Reason.DEPLOYMENT_FAILED)

    async def take_back(self, cd: CD) -> list[Release]:
        """Those of an earlier CD of this name, such as a restore brings back."""
        found = await self._children.take_all_back(
            kinds.REVISION, cd.obj, {names.CD_LABEL: cd.name}
        )
        return [stored.release_of(revision) for revision in found]

    async def prune(self, cd: CD, status: CDStatus) -> None:
        """Delete those that `status` drops from the history."""
        kept = {record.release for record in status.releases}
        for record in cd.status.releases:
            if record.release not in kept and (old := await self._get(cd.key, record.release)):
                await self._children.delete(kinds.REVISION, old, cd.obj, "Old")

    async def _get(self, cd: Key, number: int) -> Obj | None:
        return await self._client.get(kinds.REVISION, cd.namespace, stored.name_of(cd.name, number))
