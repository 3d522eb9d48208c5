"""Keeps a CD's core Service, and its Ingress or HTTPRoute. A host belongs to its first holder."""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime

from koptan.api.conditions import State
from koptan.api.pipeline import Expose
from koptan.controllers.cd.revisions import CD
from koptan.engine.context import Context
from koptan.engine.events import audit
from koptan.errors import Problem
from koptan.kube import kinds, names
from koptan.kube.client import ApiError
from koptan.kube.kinds import Obj, key_of
from koptan.reasons import Reason
from koptan.release import app, gate, routes, sidecar
from koptan.release.routes import Route


def _held_hosts(cd: Obj) -> list[str]:
    return [place.partition("/")[0] for place in routes.held_places(cd)]


class Routes:
    def __init__(self, context: Context, save: Callable[[CD], Awaitable[None]]) -> None:
        self._context = context
        self._save = save
        self._claiming = asyncio.Lock()
        context.store.add_index(kinds.CD, "host", _held_hosts)

    async def reconcile(
        self, cd: CD, expose: Expose | None, ports: list[Obj], is_h2c: bool, only_release: int
    ) -> State:
        gate_port, is_closed = routes.gate_port(ports), gate.is_closed(cd.spec)
        if is_closed or sidecar.is_in_use(cd.status):
            ports = [*ports, gate_port]
        backend = gate_port["port"] if is_closed else app.SERVICE_PORT
        service = routes.core_service(cd.obj)
        service["spec"]["ports"] += ports
        if only_release:
            service["spec"]["selector"][names.RELEASE_LABEL] = str(only_release)
        try:
            return await self._publish(cd, expose, service, backend, is_h2c)
        except Problem:
            await self._repoint(cd, backend)
            raise

    async def _publish(
        self, cd: CD, expose: Expose | None, service: Obj, backend: int, is_h2c: bool
    ) -> State:
        children, settings = self._context.children, self._context.settings
        if not app.has_web(cd.spec):
            await self._remove(cd)
            if live := self._context.store.get(kinds.CORE_SERVICE, *cd.key):
                await children.delete(kinds.CORE_SERVICE, live, cd.obj, "NotWanted")
            return State(True, Reason.NOT_PUBLISHED, "The app has no web process")
        service = app.with_copies(service, cd.obj, settings.annotation_deny_prefixes)
        if is_h2c:
            routes.mark_h2c(service)
        await children.apply(
            kinds.CORE_SERVICE, service, cd.obj, Reason.SERVICE_FAILED, reclaim=True
        )
        if not expose:
            await self._remove(cd)
            return State(True, Reason.NOT_PUBLISHED, "Only the cluster can reach the app")
        route = routes.route(cd.obj, expose, settings)
        route.obj["spec"]["rules"] = routes.leading_to(route.obj, backend)
        await self._claim(cd, route)
        try:
            live = await children.apply(route.kind, route.obj, cd.obj, Reason.SERVICE_FAILED)
        except ApiError as error:
            if error.status != 404 or route.kind != kinds.HTTPROUTE:
                raise
            cure = "install the Gateway API's CRDs, or use an Ingress"
            raise Problem(
                Reason.SERVICE_FAILED, f"the cluster has no HTTPRoute kind; {cure}"
            ) from None
        return routes.state_of(route, live, datetime.now(UTC))

    async def _repoint(self, cd: CD, backend: int) -> None:
        """The route from before a refused change stays, and must not stay open."""
        kind = routes.ROUTE_KINDS.get(cd.status.route_kind)
        live = await self._context.children.lookup(kind, cd.key) if kind else None
        if not (kind and live and names.is_owned_by(live, cd.obj)):
            return
        rules = routes.leading_to(live, backend)
        if rules != live["spec"].get("rules", []):
            await self._context.client.patch(kind, *cd.key, {"spec": {"rules": rules}})

    def is_narrowed(self, cd: CD) -> bool:
        live = self._context.store.get(kinds.CORE_SERVICE, *cd.key)
        return live is not None and names.RELEASE_LABEL in live["spec"].get("selector", {})

    async def _claim(self, cd: CD, route: Route) -> None:
        """Stored before the route is made, so that no crash or race gives a host twice."""
        status = cd.status
        is_held = routes.held_places(cd.obj) == route.places
        if is_held and (status.url, status.route_kind) == (route.url, route.kind.name):
            return
        async with self._claiming:
            for host in route.all_hosts:
                await self._check_free(cd, route, host)
            if status.route_kind != route.kind.name:
                await self._remove(cd)
            status.url, status.route_kind, status.hosts = route.url, route.kind.name, route.places
            await self._save(cd)

    async def _remove(self, cd: CD) -> None:
        kind = routes.ROUTE_KINDS.get(cd.status.route_kind)
        if kind and (live := await self._context.children.lookup(kind, cd.key)):
            await self._context.children.delete(kind, live, cd.obj, "NotWanted")
        cd.status.url, cd.status.route_kind, cd.status.hosts = "", "", []

    async def _check_free(self, cd: CD, route: Route, host: str) -> None:
        """Apps of one namespace may share a host, each with a path of its own."""
        store = self._context.store
        holders = store.find(kinds.CD, "host", host)
        is_taken = any(
            key.namespace != cd.namespace
            or host + route.path in routes.held_places(store.get(kinds.CD, *key) or {})
            for key in holders
            if key != cd.key
        )
        is_chosen = host in route.chosen_hosts
        if is_taken or (is_chosen and not holders and await self._is_routed(cd, route, host)):
            audit("conflict", route.kind.name, cd.key, cd.obj, "HostTaken")
            # Who has it is not said: that is another tenant's business.
            cause = f"the host {host} is already in use"
            if host in route.moved_hosts:
                cure = "take it out of expose.redirectFrom"
                raise Problem(
                    Reason.SERVICE_FAILED, f"{cause}; {cure}", field="expose.redirectFrom"
                )
            raise Problem(
                Reason.SERVICE_FAILED, f"{cause}; set expose.host to another", field="expose.host"
            )

    async def _is_routed(self, cd: CD, route: Route, host: str) -> bool:
        """Whether another namespace serves the host without Koptan."""
        for kind in {kinds.INGRESS, route.kind}:
            for namespace in self._context.settings.watch_namespace or [""]:
                try:
                    async for page, _ in self._context.client.pages(kind, namespace):
                        foreign = (obj for obj in page if key_of(obj).namespace != cd.namespace)
                        if any(host in routes.hosts_of(obj) for obj in foreign):
                            return True
                except ApiError as error:
                    if error.status != 404:
                        raise
        return False
