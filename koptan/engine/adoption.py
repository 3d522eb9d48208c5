"""Which children an owner may take back, after a restore gave it a new UID."""

from koptan.api.base import seconds_since
from koptan.kube import kinds, names
from koptan.kube.kinds import Kind, Obj

# In place of the hash of what was applied, until the first apply after the adoption.
RESTORED = "restored"
# A backup tool may bring a child back before its owner.
OWNER_WAIT_SECONDS = 120
_OWNER_LABELS = (
    names.SERVICE_LABEL,
    names.CD_LABEL,
    names.SELFSERVICE_LABEL,
    names.DATABASE_LABEL,
    names.PREVIEW_LABEL,
)


def koptan_kind_of(named: Obj) -> Kind | None:
    """The kind of an object or of an owner reference, if it is one of Koptan's."""
    for kind in kinds.KOPTAN_KINDS:
        if (named.get("apiVersion"), named.get("kind")) == (kind.api_version, kind.name):
            return kind
    return None


def may_take_back(child: Obj, owner: Obj, labels: dict[str, str]) -> bool:
    """`labels` are those that the owner would give such a child."""
    present = names.labels_of(child)
    if present.get(names.MANAGED_BY_LABEL) != names.MANAGER:
        return False
    if child["metadata"].get("deletionTimestamp") or names.is_owned_by(child, owner):
        return False
    if names.controller_of(child):
        # A restore drops statuses, so a child of Koptan's kinds with one is a deleted namesake's.
        has_past = child["apiVersion"] == kinds.SERVICE.api_version and "status" in child
        return is_leftover(child, owner) and not has_past
    naming = [label for label in _OWNER_LABELS if label in labels]
    return bool(naming) and all(present.get(label) == labels[label] for label in naming)


def is_leftover(child: Obj, owner: Obj) -> bool:
    controller, reference = names.controller_of(child) or {}, names.reference_to(owner)
    same = all(
        controller.get(field) == reference[field] for field in ("apiVersion", "kind", "name")
    )
    return same and controller["uid"] != reference["uid"]


def seconds_to_wait_for_owner(obj: Obj, has_lost_owner: bool) -> int:
    """On its own, a restored CI would build again, and a restored CD would start from v1."""
    is_child = obj["kind"] in (kinds.CI.name, kinds.CD.name)
    is_orphan = has_lost_owner or (is_child and not names.controller_of(obj))
    was_applied = names.labels_of(obj).get(names.MANAGED_BY_LABEL) == names.MANAGER
    if "status" in obj or not (is_orphan and was_applied):
        return 0
    return max(0, OWNER_WAIT_SECONDS - seconds_since(obj["metadata"]["creationTimestamp"]))
