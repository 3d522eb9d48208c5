"""Holds a commit that keeps data which the Service's next release would lose."""

from collections.abc import Sequence

from koptan.api.conditions import BUILT
from koptan.api.journal import Event
from koptan.api.service import AcceptedLoss, Discovery, ServiceSpec, ServiceStatus
from koptan.errors import Problem
from koptan.reasons import Reason
from koptan.stacks import kept


def check(spec: ServiceSpec, status: ServiceStatus, has_release: bool) -> None:
    """With a release, what the first commit that is read loses is accepted: it runs that way."""
    found, before = status.discovery, status.accepted_loss
    # A commit that was read before Koptan looked for data says nothing about it.
    if not found or found.local_data is None:
        return
    lost = _lost(spec, _stores(found))
    new = [] if has_release else lost
    if has_release and before and before.revision != found.revision:
        new = [data for data in lost if data.kind not in before.kinds]
    if new and not spec.discard_local_data:
        _hold(status, f"{found.revision[:12]} is not built: {kept.loss(new[0])}")
    accept(spec, status, found.revision, _stores(found))


def accept(
    spec: ServiceSpec, status: ServiceStatus, revision: str, stores: Sequence[kept.KeptData]
) -> None:
    kinds = sorted({data.kind for data in _lost(spec, stores)})
    status.accepted_loss = AcceptedLoss(revision=revision, kinds=kinds)


def _lost(spec: ServiceSpec, stores: Sequence[kept.KeptData]) -> list[kept.KeptData]:
    # What a person allowed still counts as lost, so that taking the field away holds nothing.
    return kept.lost(stores, spec.wire() | {"discardLocalData": False}) if stores else []


def warnings(spec: ServiceSpec, found: Discovery) -> list[str]:
    stores = _stores(found)
    return list(map(kept.loss, kept.lost(stores, spec.wire()))) if stores else []


def _stores(found: Discovery) -> list[kept.KeptData]:
    return [kept.KeptData(**dict(data)) for data in found.local_data or ()]


def _hold(status: ServiceStatus, message: str) -> None:
    said = status.condition(BUILT)
    if not said or said.message != message:
        failed = f"Build failed: {message}"
        revision = status.latest_revision
        status.record(Event(kind="CIFailed", message=failed, revision=revision, step="discovery"))
    raise Problem(Reason.LOCAL_DATA_AT_RISK, message, "volumes")
