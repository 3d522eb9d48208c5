"""The preview of a Service: another Service, which owns its Databases and claims."""

from koptan.api.previews import PreviewState
from koptan.api.service import ServiceSpec, ServiceStatus
from koptan.compat.previews import without_a_restart
from koptan.controllers.previews import kept, surroundings
from koptan.controllers.previews.objects import PreviewObjects
from koptan.engine.children import Leftover
from koptan.errors import Problem
from koptan.kube import kinds, names
from koptan.kube.kinds import Key, Kind, Obj, key_of
from koptan.previews import children, naming, progress
from koptan.previews.addresses import OwnAddresses
from koptan.previews.progress import PreviewProgress
from koptan.previews.spec import Parent, preview_spec, withheld
from koptan.reasons import Reason


class ServicePreviews(PreviewObjects[ServiceSpec]):
    kind = kinds.SERVICE
    spec_model = ServiceSpec
    status_model = ServiceStatus

    async def withheld(self, parent: Obj, spec: ServiceSpec) -> list[str]:
        assert spec.previews
        config_maps = await surroundings.config_maps(self._context, key_of(parent).namespace, spec)
        return withheld(spec, spec.previews, config_maps)

    async def _apply_one(
        self, parent: Obj, spec: ServiceSpec, pull_ref: str, state: PreviewState
    ) -> PreviewProgress:
        context, key = self._context, key_of(parent)
        assert spec.previews
        plugins, left_out = surroundings.plugins(context, parent, state.fork)
        databases = context.store.objects(kinds.DATABASE, key.namespace)
        engines = {key_of(database).name: database["spec"]["engine"] for database in databases}
        config_maps = await surroundings.config_maps(context, key.namespace, spec)
        addresses = OwnAddresses.of_service(key, state.number)
        theirs = addresses.in_spec(spec)
        origin = Parent(key.name, theirs, spec.previews, plugins, pull_ref, engines, config_maps)
        own = preview_spec(origin, state, context.settings)
        wanted = children.preview(self.kind, key, state, own)
        live = context.store.get(kinds.SERVICE, key.namespace, state.service)
        wanted = without_a_restart(wanted, live, state.revision)
        # Before the Service is written: it must never name data that is not its own.
        missing = await self._missing_data(key, spec, state)
        service = await context.children.apply(
            kinds.SERVICE, wanted, parent, Reason.PREVIEW_REFUSED
        )
        for kind, obj in missing:
            await context.children.create(kind, obj, service, Reason.PREVIEW_REFUSED)
        found = progress.of_preview(service, ServiceStatus)
        if found.phase == "Ready" and spec.previews.seed:
            found = await self._seeds.advance(service, addresses.in_text(spec.previews.seed), found)
        if left_out and not found.message:
            message = f"A fork gets no Secrets, so these checks do not run: {', '.join(left_out)}"
            return found._replace(message=message)
        return found

    async def _missing_data(
        self, parent: Key, spec: ServiceSpec, state: PreviewState
    ) -> list[tuple[Kind, Obj]]:
        client, missing = self._context.client, []
        if not self._context.store.get(kinds.SERVICE, parent.namespace, state.service):
            await kept.refuse_kept_secrets(client, Key(parent.namespace, state.service))
        for used in dict.fromkeys(use.name for use in spec.databases):
            name = naming.database_name(parent.name, state.number, used)
            if await self._is_missing(kinds.DATABASE, Key(parent.namespace, name), state):
                await kept.refuse_kept_database(client, Key(parent.namespace, name))
                original = self._context.store.get(kinds.DATABASE, parent.namespace, used)
                if original is None:
                    raise Problem(
                        Reason.DATABASE_UNAVAILABLE,
                        f'Database "{used}" not found, so its engine is unknown; create it',
                    )
                missing.append((kinds.DATABASE, children.database(parent, state, name, original)))
        for volume in spec.volumes:
            name = naming.claim_name(parent.name, state.number, volume.name)
            key = Key(parent.namespace, name)
            if not volume.secret and await self._is_missing(kinds.CLAIM, key, state):
                missing.append((kinds.CLAIM, children.claim(parent, state, name, volume)))
        return missing

    async def _is_missing(self, kind: Kind, key: Key, state: PreviewState) -> bool:
        """Raises if the name belongs to anything but this preview."""
        live = await self._context.children.lookup(kind, key)
        if live is None:
            return True
        writer = self._context.children
        service = await writer.lookup(kinds.SERVICE, Key(key.namespace, state.service))
        if service and names.labels_of(live).get(names.PULL_REQUEST_LABEL) == str(state.number):
            live = await writer.take_back(kind, live, service, names.labels_of(service))
        owner = names.controller_of(live) or {}
        is_preview = names.PREVIEW_LABEL in names.labels_of(live)
        if not is_preview or owner.get("name") != state.service:
            raise kept.name_taken(kind, key.name)
        if service is None or not names.is_owned_by(live, service):
            raise Leftover(kind, live)
        return False
