"""Runs a preview's seed command, as a Job of the release that serves."""

from koptan.api.cd import CDStatus
from koptan.api.run import ONE_OFF
from koptan.controllers.cd.revisions import Revisions
from koptan.engine.context import Context
from koptan.engine.events import audit
from koptan.kube import kinds, names
from koptan.kube.kinds import Obj, key_of
from koptan.previews import seed
from koptan.previews.progress import PreviewProgress
from koptan.reasons import Reason
from koptan.release import jobs, lines
from koptan.release.app import App


class PreviewSeeds:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._revisions = Revisions(context)
        context.store.add_index(kinds.JOB, "seeds", _seeded_uid)

    async def advance(self, service: Obj, command: str, ready: PreviewProgress) -> PreviewProgress:
        if seed.SEEDED in names.annotations_of(service):
            return ready
        context, key = self._context, key_of(service)
        keys = context.store.find(kinds.JOB, "seeds", service["metadata"]["uid"])
        found = [job for one in keys if (job := context.store.get(kinds.JOB, *one))]
        step = seed.next_step(service, command, found, ready)
        if step.has_succeeded:
            mark = {"uid": service["metadata"]["uid"], "annotations": {seed.SEEDED: "true"}}
            marked = await context.client.patch(kinds.SERVICE, *key, {"metadata": mark})
            audit("update", kinds.SERVICE.name, key, None, "Seeded")
            context.store.put(kinds.SERVICE, marked)
        elif step.start and (app := await self._serving(service)):
            if fault := lines.fault_of(command, app.release.artifact.has_shell):
                message = f"cannot run previews.seed: {fault}"
                return PreviewProgress("Failed", Reason.SEED_FAILED, message, ready.url)
            job = jobs.job(app, step.start, ONE_OFF, command, seed.TIMEOUT)
            parent = names.labels_of(service)[names.PREVIEW_LABEL]
            job["metadata"]["labels"][names.PREVIEW_LABEL] = parent
            await context.children.create(kinds.JOB, job, service, Reason.SEED_FAILED)
        return step.progress

    async def _serving(self, service: Obj) -> App | None:
        namespace, name = key_of(service)
        cd = self._context.store.get(kinds.CD, namespace, names.cd_name(name))
        serving = CDStatus.model_validate(cd.get("status", {})).serving if cd else None
        if not (cd and serving):
            return None
        release = await self._revisions.read(key_of(cd), serving.release)
        return App(cd, release, serving.environment) if release else None


def _seeded_uid(job: Obj) -> list[str]:
    owner = names.controller_of(job)
    is_seed = owner and owner["kind"] == kinds.SERVICE.name
    return [owner["uid"]] if owner and is_seed else []
