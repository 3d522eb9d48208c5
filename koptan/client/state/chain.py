"""One Service with its CI and CD, read together."""

from dataclasses import dataclass
from functools import cached_property

from koptan.api.cd import CDStatus
from koptan.api.ci import CIStatus
from koptan.api.conditions import HEALTHY, RELEASED, State
from koptan.api.release import Record, Release
from koptan.api.service import ServiceSpec, ServiceStatus
from koptan.client.failures import unless_forbidden
from koptan.compat.releases import release_of
from koptan.errors import Problem
from koptan.kube import kinds, names
from koptan.kube.client import Client
from koptan.kube.kinds import Key, Kind, Obj, key_of
from koptan.reasons import Reason
from koptan.release import stored


@dataclass(frozen=True)
class Chain:
    service: Obj
    # None until the operator makes it, and for a user who may read only Services.
    ci: Obj | None = None
    cd: Obj | None = None

    @property
    def key(self) -> Key:
        return key_of(self.service)

    @cached_property
    def spec(self) -> ServiceSpec:
        return ServiceSpec.model_validate(self.service["spec"])

    @cached_property
    def status(self) -> ServiceStatus:
        return ServiceStatus.model_validate(self.service.get("status") or {})

    @cached_property
    def build(self) -> CIStatus:
        return CIStatus.model_validate((self.ci or {}).get("status") or {})

    @cached_property
    def rollout(self) -> CDStatus:
        return CDStatus.model_validate((self.cd or {}).get("status") or {})

    @property
    def phase(self) -> str:
        return self.status.phase or "Pending"

    @property
    def cause(self) -> str:
        """Why it failed, or nothing."""
        return (self.status.error or self.status.message) if self.phase == "Failed" else ""

    @property
    def hindrances(self) -> list[str]:
        """What keeps new commits from running."""
        held = {"Suspended": self.spec.suspend, "RolledBack": self.spec.rollback_to}
        return [name for name, applies in held.items() if applies]

    @property
    def running(self) -> Record | None:
        """The history's row for the release that serves."""
        number = self.status.serving.release if self.status.serving else None
        return next((record for record in self.status.releases if record.release == number), None)

    @property
    def inner_url(self) -> str:
        return f"http://{names.cd_name(self.key.name)}.{self.key.namespace}.svc"

    @property
    def is_observed(self) -> bool:
        """Whether the operator has acted on the spec and on each request made by annotation."""
        asked = names.annotations_of(self.service)
        if self.status.observed_generation < self.service["metadata"]["generation"]:
            return False
        if self.status.reason("Ready") in (
            Reason.NAMESPACE_PROTECTED,
            Reason.NAMESPACE_NOT_ENABLED,
        ):
            # The operator does nothing more in such a namespace, and answers no request.
            return True
        if asked.get(names.REFRESH, "") not in ("", self.status.last_handled_refresh):
            return False
        if self._failed_before_the_build:
            return True
        rebuild_waits = (
            self.ci is not None
            and not self.spec.suspend
            and asked.get(names.REBUILD, "") not in ("", self.ci["spec"].get("rebuild"))
        )
        restart_waits = (
            self.cd is not None
            and self.status.reason(RELEASED) != Reason.CD_FAILED
            and any(
                asked.get(annotation, "") not in ("", self.cd["spec"].get(field))
                for annotation, field in ((names.RESTART, "restart"), (names.RETRY, "retry"))
            )
        )
        return (
            not (rebuild_waits or restart_waits)
            and self._has_reported(self.ci, self.build)
            and self._has_reported(self.cd, self.rollout)
        )

    @property
    def is_settled(self) -> bool:
        """Whether nothing more will happen until somebody pushes or acts."""
        if not self.is_observed:
            return False
        if self._failed_before_the_build or self.status.reason("Ready") == Reason.SUSPENDED:
            return True
        is_busy = self.build.phase in ("Resolving", "Building") or self.rollout.phase == "Deploying"
        return self.phase in ("Ready", "Failed") and not is_busy

    @property
    def release_state(self) -> State | None:
        """How the newest release and its processes stand, whatever git and builds are doing."""
        released = State.read(self.status, RELEASED)
        # Past a release that has been skipped, later ones have gone live.
        is_live = released and (released.is_good or released.reason == Reason.SKIPPED)
        return State.read(self.status, HEALTHY) if is_live else released

    @property
    def has_rolled_out(self) -> bool:
        """Whether the app's settings went live or failed to."""
        state = self.release_state
        if not (state and self.is_observed) or state.reason == Reason.WAITING_FOR_CI:
            return False
        return self._has_reported(self.cd, self.rollout) and (state.is_good or state.has_failed)

    @property
    def _failed_before_the_build(self) -> bool:
        later = ("CIFailed", "CDFailed")
        return self.phase == "Failed" and self.status.reason("Ready") not in later

    def _has_reported(self, child: Obj | None, status: CIStatus | CDStatus) -> bool:
        if child is None:
            return True
        copied = self.status.copied_events.get(child["metadata"]["uid"], 0)
        current = status.observed_generation >= child["metadata"]["generation"]
        return current and copied >= status.last_seq


async def read_service(client: Client, key: Key) -> Obj:
    service = await client.get(kinds.SERVICE, *key)
    if service is None:
        # A list tells a missing Service from a missing installation.
        await client.request("GET", kinds.SERVICE.path(key.namespace), params={"limit": "1"})
        if project := await read_if_allowed(client, kinds.PROJECT, *key):
            listed = [one["service"] for one in project.get("status", {}).get("services", [])]
            cure = f"name one of its Services: {', '.join(listed) or 'it has none yet'}"
            raise Problem(Reason.NOT_FOUND, f"{key.name} is a Project; {cure}")
        raise Problem(
            Reason.NOT_FOUND,
            f'no Service "{key.name}" in namespace {key.namespace}; `koptan status -A` lists all',
        )
    return service


async def read_chain(client: Client, key: Key) -> Chain:
    service = await read_service(client, key)
    ci = await _child(client, service, kinds.CI, names.ci_name(key.name))
    cd = await _child(client, service, kinds.CD, names.cd_name(key.name))
    return Chain(service, ci, cd)


async def read_release(client: Client, key: Key, number: int) -> Release | None:
    """None for one that is too old, or that an earlier version of Koptan made."""
    name = stored.name_of(names.cd_name(key.name), number)
    revision = await client.get(kinds.REVISION, key.namespace, name)
    return release_of(revision) if revision else None


async def read_serving(client: Client, chain: Chain) -> Release | None:
    """None too for a user who may read only Services."""
    held = chain.status.serving
    return await unless_forbidden(read_release(client, chain.key, held.release)) if held else None


async def read_if_allowed(client: Client, kind: Kind, namespace: str, name: str) -> Obj | None:
    return await unless_forbidden(client.get(kind, namespace, name))


async def _child(client: Client, service: Obj, kind: Kind, name: str) -> Obj | None:
    child = await read_if_allowed(client, kind, key_of(service).namespace, name)
    return child if child and names.is_owned_by(child, service) else None
