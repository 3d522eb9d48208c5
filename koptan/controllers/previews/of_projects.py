"""The preview of a Project: another Project, whose own controller makes the rest."""

from koptan.api.previews import PreviewState
from koptan.api.project import PreviewOf, ProjectSpec, ProjectStatus
from koptan.api.service import ServiceSpec
from koptan.controllers.previews import surroundings
from koptan.controllers.previews.objects import PreviewObjects
from koptan.controllers.project.objects import services_of
from koptan.kube import kinds
from koptan.kube.kinds import Obj, key_of
from koptan.previews import children, progress, whole
from koptan.previews.addresses import OwnAddresses
from koptan.previews.progress import PreviewProgress
from koptan.previews.spec import withheld
from koptan.reasons import Reason


class ProjectPreviews(PreviewObjects[ProjectSpec]):
    kind = kinds.PROJECT
    spec_model = ProjectSpec
    status_model = ProjectStatus

    async def withheld(self, parent: Obj, spec: ProjectSpec) -> list[str]:
        assert spec.previews
        found, namespace = [], key_of(parent).namespace
        for service in services_of(self._context, key_of(parent)).values():
            own = ServiceSpec.model_validate(service["spec"])
            config_maps = await surroundings.config_maps(self._context, namespace, own)
            found += withheld(own, spec.previews, config_maps)
        return list(dict.fromkeys(found))

    async def _apply_one(
        self, parent: Obj, spec: ProjectSpec, pull_ref: str, state: PreviewState
    ) -> PreviewProgress:
        key, previews = key_of(parent), spec.previews
        assert previews
        link = PreviewOf(name=key.name, request=state.number, fork=state.fork)
        own = whole.project_spec(parent, link, pull_ref.format(state.number))
        wanted = children.preview(self.kind, key, state, own)
        project = await self._context.children.apply(
            self.kind, wanted, parent, Reason.PREVIEW_REFUSED
        )
        found = progress.of_preview(project, ProjectStatus)
        if found.phase == "Ready" and previews.seed:
            service = whole.seeder(previews, project, services_of(self._context, key_of(project)))
            theirs = services_of(self._context, key)
            command = OwnAddresses.of_project(key, state.number, theirs).in_text(previews.seed)
            return await self._seeds.advance(service, command, found)
        return found
