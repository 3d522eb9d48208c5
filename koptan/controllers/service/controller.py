"""Service: follows a repository or an image, keeps a CI and a CD current, and reports on both."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from koptan.api.artifact import Artifact
from koptan.api.conditions import State
from koptan.api.service import ServiceSpec, ServiceStatus, Source
from koptan.build.attachment import plugins_for
from koptan.compat import cd as compat
from koptan.controllers.cd.revisions import Revisions
from koptan.controllers.service import local_data
from koptan.controllers.service.borrowing import borrowed
from koptan.controllers.service.checkpoints import Checkpoints
from koptan.controllers.service.images import ImageFinder
from koptan.controllers.service.lost_images import LostImages
from koptan.controllers.service.observed import ObservedService
from koptan.controllers.service.plan import wanted_children, wanted_status
from koptan.controllers.service.tracking import Service, Tracker
from koptan.engine.context import Context
from koptan.engine.controller import Controller
from koptan.engine.store import Change
from koptan.engine.tenancy import namespace_problem
from koptan.errors import Problem
from koptan.kube import kinds, names
from koptan.kube.kinds import Key, Kind, Obj
from koptan.reasons import Reason
from koptan.restore import restored_checkpoint
from koptan.source import refs
from koptan.source.git import remove_stale_scratch
from koptan.source.remote import Remote
from koptan.source.url import identity_of
from koptan.status import history, summary
from koptan.status.conditions import current_status


def _repository(service: Obj) -> list[str]:
    return [identity_of(service.get("spec", {}).get("source", {}).get("repo", ""))]


def _origin(service: Obj) -> list[str]:
    promotion = service.get("status", {}).get("promotedFrom")
    return [promotion["service"]] if promotion else []


def _service_of(change: Change) -> list[Key]:
    """By name and not by owner, so that the end of a namesake in the way is noticed too."""
    return [Key(change.key.namespace, change.key.name[: -len("-ci")])]


def _origin_of(change: Change) -> list[Key]:
    return [Key(*origin.split("/")) for origin in _origin(change.new or {})]


class ServiceController(Controller[ServiceSpec, ServiceStatus]):
    kind = kinds.SERVICE
    spec_model = ServiceSpec
    status_model = ServiceStatus
    invalid_reason = "InvalidSource"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._tracker = Tracker(context, self.queue.add)
        self._images = ImageFinder(context, self.queue.add)
        self._lost = LostImages(self._images, context.settings.retry_interval, self.queue.add)
        self._revisions = Revisions(context)
        self._checkpoints = Checkpoints(context, self._revisions)
        self.poller = self._tracker.poller
        store = context.store
        store.add_index(kinds.SERVICE, "repository", _repository)
        store.add_index(kinds.SERVICE, "origin", _origin)
        self.follow(kinds.CI, _service_of)
        self.follow(kinds.CD, _service_of)
        self.follow(kinds.SERVICE, _origin_of)
        self.follow(
            kinds.CIPLUGIN,
            lambda change: store.keys(self.kind, change.key.namespace) if change.is_edit else [],
        )

    async def run(self) -> None:
        remove_stale_scratch()
        try:
            await super().run()
        finally:
            self._tracker.close()
            self._images.close()
            self._lost.tasks.close()

    def forget(self, key: Key) -> None:
        self._tracker.forget(key)
        self._images.forget(key)
        self._lost.tasks.forget(key)

    def report(self, status: ServiceStatus, problem: Problem) -> None:
        summary.show(status, State.of(problem))

    def followers(self, urls: Iterable[str], ref: str) -> dict[Remote, list[Key]]:
        """The polling Services that a push to this ref of this repository may concern."""
        store, found = self.context.store, defaultdict(list)
        for identity in set(map(identity_of, urls)) - {""}:
            for key in store.find(self.kind, "repository", identity):
                spec = (store.get(self.kind, *key) or {})["spec"]
                source = Source.model_validate(spec["source"])
                idle = spec.get("suspend") or namespace_problem(self.context, key.namespace)
                if not idle and refs.may_move(source.followed, ref):
                    with suppress(Problem):
                        found[Remote.of(key.namespace, source)].append(key)
        return found

    async def reconcile(self, service: Service) -> float | None:
        await self._checkpoints.resume(service)
        ci = self._child(service, kinds.CI, names.ci_name(service.name))
        await self._take_cd_over(service, ci)
        cd = self._child(service, kinds.CD, names.cd_name(service.name))
        if cd and compat.awaits_takeover(cd):
            return None  # its new status will wake the Service
        history.copy_events(service.status, filter(None, (ci, cd)))
        self._lost.follow(service, ci, cd)
        observed = ObservedService(service.obj, service.status, ci, cd)
        observed = await self._observe_source(service, observed)
        observed = await self._observe_run(service, observed)
        observed = await self._apply(service, observed)
        service.status = wanted_status(service.spec, observed)
        await self._checkpoints.keep(service, observed.ci, observed.cd)
        service.is_queued = bool(current_status(observed.ci).get("queuePosition"))
        has_problem = observed.build_problem or observed.run_problem
        return self.context.settings.retry_interval if has_problem else None

    async def save(self, service: Service) -> None:
        stored = service.obj.get("status", {}).get("events") or [{"seq": 0}]
        await super().save(service)
        for reason, event in history.news(service.status, after=stored[-1]["seq"]):
            is_failure = event.kind.endswith("Failed")
            self.context.events.post(service.obj, reason, event.message, warning=is_failure)
            history.count(service.status, event)

    def _child(self, service: Service, kind: Kind, name: str) -> Obj | None:
        child = self.context.store.get(kind, service.namespace, name)
        return child if child and names.is_owned_by(child, service.obj) else None

    async def _take_cd_over(self, service: Service, ci: Obj | None) -> None:
        key = Key(service.namespace, names.cd_name(service.name))
        cd = self.context.store.get(kinds.CD, *key)
        if cd and (patch := compat.owner_patch(cd, ci, service.obj)):
            self.context.store.put(kinds.CD, await self.context.client.patch(kinds.CD, *key, patch))

    async def _observe_source(self, service: Service, observed: ObservedService) -> ObservedService:
        try:
            if service.spec.source.image:
                self._tracker.stop(service)
                observed = replace(observed, is_answered=self._images.catch_up(service))
            else:
                observed = await self._observe_repository(service, observed)
        except Problem as problem:
            self.tell_conflict(service, problem)
            # The poller keeps its Problem, whose traceback would keep this reconcile's objects.
            observed = replace(observed, build_problem=problem.with_traceback(None))
        if observed.is_answered:
            refresh = names.annotations_of(service.obj).get(names.REFRESH, "")
            service.status.last_handled_refresh = refresh
        return observed

    async def _observe_repository(
        self, service: Service, observed: ObservedService
    ) -> ObservedService:
        status, built = service.status, current_status(observed.ci)
        status.artifact, status.artifact_key, status.promoted_from = None, "", None
        if any(
            condition["reason"] == Reason.REVISION_GONE for condition in built.get("conditions", [])
        ):
            self.poller.doubt(service.key, status.latest_revision)
        # A deleted ConfigMap matters only to a build that is still to run.
        is_to_run = built.get("phase") != "Succeeded"
        if not await self._tracker.catch_up(service, check_dockerfile=is_to_run):
            return replace(observed, is_answered=False)
        # A preview's data goes with it in any case.
        if names.PREVIEW_LABEL not in names.labels_of(service.obj):
            has_release = bool(observed.cd or restored_checkpoint(service.obj))
            local_data.check(service.spec.for_build, status, has_release)
        available = self.context.store.objects(kinds.CIPLUGIN, service.namespace)
        plugins = plugins_for(service.obj, available)
        if secret := service.spec.image.credentials_secret:
            await self.context.secrets.read(service.namespace, secret)
        observed = replace(observed, plugins=plugins)
        if (link := service.spec.project) and link.lender:
            ci = self.context.store.get(kinds.CI, service.namespace, names.ci_name(link.lender))
            status.borrowed = borrowed(service.spec, observed, ci, self.context.settings)
        return observed

    async def _observe_run(self, service: Service, observed: ObservedService) -> ObservedService:
        spec = service.spec
        observed = replace(observed, promoted_to=self._promotions(service))
        if (lost := service.status.lost_image) and lost.rebuilt:
            return replace(observed, pinned=lost.rebuilt)
        try:
            # A rollback may be the very cure for a spec that names a wrong Secret.
            if not spec.rollback_to:
                await self.context.secrets.check_env(service.namespace, spec.env, spec.env_from)
            elif not spec.rollback_release:
                return replace(observed, pinned=await self._pinned(service, observed.cd))
        except Problem as problem:
            return replace(observed, run_problem=problem)
        return observed

    def _promotions(self, service: Service) -> dict[int, list[str]]:
        store, targets = self.context.store, defaultdict(list)
        for key in store.find(self.kind, "origin", str(service.key)):
            target = store.get(self.kind, *key) or {}
            targets[target["status"]["promotedFrom"]["release"]].append(str(key))
        return targets

    async def _pinned(self, service: Service, cd: Obj | None) -> Artifact:
        status, digest = service.status, service.spec.rollback_to
        held = cd["spec"].get("pinned") if cd else None
        if held and held.get("digest") == digest:
            return Artifact.model_validate(held)
        known = [record for record in status.releases + status.builds if record.digest == digest]
        checkpoint = restored_checkpoint(service.obj)
        if checkpoint and checkpoint.artifact.digest == digest:
            return checkpoint.artifact
        if not known and not status.releases:
            registry = service.spec.image.registry or self.context.settings.default_registry
            image = f"{registry}/{service.spec.image.repo or service.name}@{digest}"
            raise Problem(
                Reason.CD_FAILED,
                f"rollbackTo names {digest}, which is in no recent release or build: this Service"
                " has no history, as after a restore. Remove rollbackTo to run the newest commit;"
                f" to run that image, also replace source with {{image: {image}}}",
            )
        if not known:
            raise Problem(
                Reason.CD_FAILED,
                f"rollbackTo names {digest}, which is in no recent release or build;"
                f" pick one from `koptan history {service.name}`, or remove the field",
            )
        key = Key(service.namespace, names.cd_name(service.name))
        if known[0].release and (whole := await self._revisions.read(key, known[0].release)):
            return whole.artifact
        # That commit's Procfile was not kept, so today's stands in for it.
        artifact = known[0].artifact()
        artifact.commands = status.discovery.commands if status.discovery else {}
        return artifact

    async def _apply(self, service: Service, observed: ObservedService) -> ObservedService:
        """Returns what is observed afterwards, with any refusal."""
        children = self.context.children
        wanted = wanted_children(service.spec, observed, self.context.settings)
        try:
            if wanted.ci:
                observed = await self._store_push(service, observed, wanted.ci)
                observed = replace(observed, ci=await self._apply_ci(service, observed, wanted.ci))
        except Problem as problem:
            self.tell_conflict(service, problem)
            observed = replace(observed, build_problem=problem)
        try:
            if wanted.cd:
                cd = await children.apply(kinds.CD, wanted.cd, service.obj, Reason.CD_FAILED)
                observed = replace(observed, cd=cd)
            if wanted.drops_ci and observed.ci:
                await children.delete(kinds.CI, observed.ci, service.obj, "NotWanted")
                observed = replace(observed, ci=None)
        except Problem as problem:
            self.tell_conflict(service, problem)
            observed = replace(observed, run_problem=problem)
        return observed

    async def _store_push(
        self, service: Service, observed: ObservedService, ci: Obj
    ) -> ObservedService:
        """The Push event is stored before the build that it causes can start."""
        if service.status.latest_revision == service.obj.get("status", {}).get("latestRevision"):
            return observed
        service.status = wanted_status(service.spec, replace(observed, starts_build=True))
        service.status.ci_ref = ci["metadata"]["name"]
        await self.save(service)
        return replace(observed, service=service.obj, status=service.status)

    async def _apply_ci(self, service: Service, observed: ObservedService, wanted: Obj) -> Obj:
        children = self.context.children
        ci = await children.apply(kinds.CI, wanted, service.obj, Reason.CI_INIT_FAILED)
        before = observed.ci["spec"].get("dockerfileConfigMap") if observed.ci else None
        if before and before != service.status.dockerfile_config_map:
            await self._tracker.prune_dockerfiles(service, also_kept=before)
        return ci
