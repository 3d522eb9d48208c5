"""Keeps the Secret that an app's proxies run from."""

from contextlib import suppress

from koptan.api.conditions import State
from koptan.api.run import WEB
from koptan.controllers.cd.revisions import CD
from koptan.engine.context import Context
from koptan.errors import Problem
from koptan.kube import kinds, names
from koptan.kube.client import ApiError
from koptan.kube.kinds import Key, Obj, key_of
from koptan.proxy import logins
from koptan.reasons import Reason
from koptan.release import gate, sidecar
from koptan.release.observed import ObservedCD


def protected_cd_of(service: Obj | None) -> list[Key]:
    """A client that stores a new password says so on the Service, as Secrets are not watched."""
    if not (service and "password" in service["spec"].get("expose", {})):
        return []
    namespace, name = key_of(service)
    return [Key(namespace, names.cd_name(name))]


class Proxies:
    def __init__(self, context: Context) -> None:
        self._context = context

    async def reconcile(self, cd: CD, observed: ObservedCD, routed: State) -> State:
        """Returns the route's state, with what the proxy adds to it."""
        self._add_where_needed(cd, observed)
        known, state = {}, gate.told(routed, cd.spec, cd.status, self._context.settings)
        try:
            known = await self._logins(cd)
        except Problem as problem:
            state = gate.failed(f"nobody is let in: {problem.message}", "expose.password")
        try:
            await self._keep(cd, observed, known)
        except Problem as problem:
            state = State.of(problem)
        return routed if routed.has_failed else state

    def _add_where_needed(self, cd: CD, observed: ObservedCD) -> None:
        """A release from before the proxy gets it only when the spec needs it."""
        if not sidecar.is_needed(cd.spec):
            return
        for held in cd.status.held:
            release = observed.releases.get(held.release)
            if release and not held.environment.proxy:
                proxy = sidecar.for_release(cd.spec, release.settings, self._context.settings)
                held.environment.proxy = proxy

    async def _logins(self, cd: CD) -> dict[str, str]:
        password = cd.spec.expose.password if cd.spec.expose else None
        if not password:
            return {}
        secret = await self._context.secrets.read(cd.namespace, password.secret_name)
        return logins.parse(secret.decoded(logins.KEY), secret.name)

    async def _keep(self, cd: CD, observed: ObservedCD, known: dict[str, str]) -> None:
        children, status = self._context.children, cd.status
        if not sidecar.is_in_use(status):
            key = Key(cd.namespace, sidecar.secret_name(cd.obj))
            if status.proxy_files and (live := await children.lookup(kinds.SECRET, key)):
                await children.delete(kinds.SECRET, live, cd.obj, "NotWanted")
            status.proxy_files = ""
            return
        secret = gate.secret(cd.obj, gate.rules(cd.obj, cd.spec, status.url, known))
        files = names.fingerprint(secret["data"])
        pods = [pod for pod in observed.pods if pod.process == WEB and not pod.has_ended]
        # Secrets are not watched. A Pod that does not start may be waiting for this one.
        is_settled = files == status.proxy_files and all(pod.is_ready for pod in pods)
        if is_settled and not gate.is_closed(cd.spec):
            return
        await children.apply(kinds.SECRET, secret, cd.obj, Reason.PROXY_FAILED)
        if status.proxy_files not in ("", files):
            for pod in pods:
                await self._hurry(cd, pod.name, files)
        status.proxy_files = files

    async def _hurry(self, cd: CD, pod: str, files: str) -> None:
        """The kubelet brings new files at once to a Pod that has changed, and else in a minute."""
        changes = {"metadata": {"annotations": {names.PROXY_FILES: files}}}
        with suppress(ApiError):
            await self._context.client.patch(kinds.POD, cd.namespace, pod, changes)
