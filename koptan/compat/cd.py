"""CDs as the Go operator, 0.1.0 and 0.2.0 left them. Their Pods keep their exact shape."""

from koptan.api.artifact import Artifact
from koptan.api.base import timestamp
from koptan.api.cd import Candidate, CDSpec, CDStatus, HeldRelease, Request
from koptan.api.conditions import RELEASED
from koptan.api.release import Environment, Record, Release
from koptan.compat.releases import earlier_key
from koptan.kube import names
from koptan.kube.kinds import Obj, key_of
from koptan.release import history, stages, wanted
from koptan.release.observed import ObservedCD


def awaits_takeover(cd: Obj) -> bool:
    """Whether its status is still as an earlier operator left it."""
    status = cd.get("status", {})
    conditions = [condition["type"] for condition in status.get("conditions", [])]
    return bool(status.get("latestImage")) and RELEASED not in conditions


def owner_patch(cd: Obj, ci: Obj | None, service: Obj) -> Obj | None:
    """A CD used to belong to its CI. The patch that gives it to the Service."""
    if not (ci and names.is_owned_by(cd, ci)):
        return None
    owners = [owner for owner in cd["metadata"]["ownerReferences"] if not owner.get("controller")]
    owners.append(names.reference_to(service))
    version = cd["metadata"]["resourceVersion"]
    return {"metadata": {"ownerReferences": owners, "resourceVersion": version}}


def secret_values_patch(secret: Obj | None, service: str) -> Obj | None:
    """Up to 0.2.0, the values of `koptan env --secret` were deleted with their Service."""
    is_owned = secret and _is_for(secret, service) and secret["metadata"].get("ownerReferences")
    return {"metadata": {"ownerReferences": None}} if is_owned else None


def keys_let_go(before: CDStatus, after: CDStatus, observed: ObservedCD, service: str) -> set[str]:
    """The keys of `<service>-env` that were kept only for a release whose Pods read them there."""

    def read_by(status: CDStatus) -> set[str]:
        direct = [one.release for one in status.held if not one.environment.copies_values]
        releases = [observed.releases[number] for number in direct if number in observed.releases]
        return {key for one in releases for key in _keys(one.settings.wire(), service)}

    return read_by(before) - read_by(after)


def without_keys(secret: Obj | None, keys: set[str], service: Obj) -> Obj | None:
    """The patch that removes those of the keys that the Service no longer names."""
    name, spec = key_of(service).name, service["spec"]
    if not (secret and _is_for(secret, name)):
        return None
    named = _keys(spec, name) | _keys(spec.get("previews", {}), name)
    unnamed = keys.intersection(secret.get("data", {})) - named
    return {"data": dict.fromkeys(unnamed)} if unnamed else None


def _keys(holder: Obj, service: str) -> set[str]:
    refs = [one.get("valueFrom", {}).get("secretKeyRef", {}) for one in holder.get("env", [])]
    return {ref["key"] for ref in refs if ref.get("name") == f"{service}-env"}


def _is_for(secret: Obj, service: str) -> bool:
    return names.annotations_of(secret).get(names.MADE_FOR) == f"Service/{service}"


def inherit(
    cd: Obj, spec: CDSpec, status: CDStatus, artifact: Artifact | None, service: Obj | None
) -> None:
    """Fill in the status of a CD from before releases had numbers."""
    if service and not status.releases and names.cd_name(key_of(service).name) == key_of(cd).name:
        status.releases = _numbered(service.get("status", {}).get("releases", []))
    if not status.latest_image:
        return
    rollout = cd["status"].get("rollout")
    if not rollout:
        # The Go operator kept no key, so the image alone tells whether the spec is what runs.
        is_current = artifact and artifact.image == status.latest_image
        key = earlier_key(spec, artifact) if artifact and is_current else ""
        state = "Running" if status.phase == "Running" else "Deploying"
        rollout = {"key": key, "state": state, "startedAt": timestamp()}
    record = _newest_record(status)
    held = _held(record, rollout["key"], rollout["startedAt"])
    if rollout["state"] == "Running":
        status.serving, record.result = held, "Succeeded"
    else:
        status.candidate = Candidate(**held.model_dump(), stage="RollingOut")
        status.reported = [stages.RELEASE_TOPIC] if rollout["state"] == "Failed" else []
        served = [older for older in status.releases[1:] if older.result == "Succeeded"]
        status.serving = _held(served[0], "", rollout["startedAt"]) if served else None


def answer(status: CDStatus, spec: CDSpec, observed: ObservedCD) -> Release | None:
    """Note the request that the newest release answers, which 0.2.0 told by its key alone.

    Returns that release, whole, if it is the spec's. The present values count as its own.
    """
    newest, artifact = status.newest, observed.artifact
    assert newest
    for failed, _ in stages.overtaken_failures(status, observed):
        failed.result = "Failed"  # with no event, as an upgrade tells nothing of the past
    status.answered = Request(restart=spec.restart, rollback=spec.rollback)
    if not artifact or newest.key != earlier_key(spec, artifact):
        return None
    asked = wanted.as_the_spec_has_it(spec, artifact, observed)
    status.answered = wanted.request_for(spec, asked)
    row = history.record_of(status, newest.release)
    named = {"number": newest.release, "key": newest.key, "cause": row.cause if row else ""}
    return asked.model_copy(update=named)


def _numbered(rows: list[Obj]) -> list[Record]:
    records = [Record.model_validate(row) for row in rows]
    for number, record in enumerate(reversed(records), 1):
        record.release = record.release or number
    return records


def _newest_record(status: CDStatus) -> Record:
    image, digest = status.latest_image, status.latest_digest
    newest = status.releases[0] if status.releases else None
    if not newest or (newest.image, newest.digest) != (image, digest):
        number = history.next_number(status)
        record = Record(revision=status.latest_revision, result="Running", release=number)
        record.image, record.digest = image, digest
        history.add(status, record)
    return status.releases[0]


def _held(record: Record, key: str, since: str) -> HeldRelease:
    return HeldRelease(
        release=record.release,
        revision=record.revision,
        image=record.image,
        digest=record.digest,
        key=key,
        since=since,
        environment=Environment(inherited=True),
    )
