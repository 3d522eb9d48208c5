"""Objects that a backup brought back: they have new UIDs, and no status."""

import json
from collections.abc import Mapping
from contextlib import suppress

from pydantic import ValidationError

from koptan.api.artifact import Artifact
from koptan.api.cd import CDSpec, CDStatus
from koptan.api.checkpoint import ANNOTATION, Checkpoint
from koptan.api.ci import CIStatus
from koptan.api.release import Record, Release
from koptan.api.service import ServiceStatus
from koptan.build import record
from koptan.compat.releases import built_artifact, earlier_key
from koptan.kube import names
from koptan.kube.kinds import Obj, key_of
from koptan.release import history
from koptan.release.settings import effective_settings, release_key
from koptan.release.stages import RELEASE_TOPIC

# All annotations together may have 256 KiB. A usual checkpoint has one.
LONGEST_CHECKPOINT = 64 * 1024
_FAILURE_LENGTH = 500


def stored_checkpoint(service: Obj) -> Checkpoint | None:
    text = names.annotations_of(service).get(ANNOTATION)
    with suppress(ValidationError):
        return Checkpoint.model_validate_json(text) if text else None
    return None


def restored_checkpoint(service: Obj | None) -> Checkpoint | None:
    """The checkpoint of the Service that this one was restored from, until it has its own."""
    checkpoint = stored_checkpoint(service) if service else None
    if not (service and checkpoint) or checkpoint.uid == service["metadata"]["uid"]:
        return None
    if checkpoint.origin != _origin(service):
        return None
    for held in filter(None, (checkpoint.serving, checkpoint.failed)):
        # Anyone who edits the Service can write the annotation, and an account needs its label.
        held.environment.pod.service_account_name = None
    return checkpoint


def is_due(service: Obj, status: ServiceStatus) -> bool:
    """Once for each release. While commits follow each other closely, no phase is final."""
    if status.phase in ("Ready", "Failed"):
        return True
    stored, serving = stored_checkpoint(service), status.serving
    return bool(stored and serving and stored.serving.release != serving.release)


def is_passed_by_the_spec(cd: Obj) -> bool:
    """Whether the spec may ask for other settings than those of the release that serves."""
    status = cd["status"]
    return bool(status.get("candidate") or status.get("skipped") or cd["spec"].get("rollbackTo"))


def checkpoint_text(
    service: Obj, status: ServiceStatus, ci: Obj | None, cd: Obj, serving: Release
) -> str:
    """Empty if it would be too long."""
    running, building = cd["status"], ci.get("status", {}) if ci else {}
    candidate = running.get("candidate")
    failed = candidate if candidate and candidate["stage"] == "Failed" else None
    checkpoint = Checkpoint.model_validate(
        {
            "uid": service["metadata"]["uid"],
            "origin": _origin(service),
            "namespace": key_of(service).namespace,
            "serving": running["serving"],
            "artifact": serving.artifact,
            "settings": serving.settings if is_passed_by_the_spec(cd) else None,
            "values": serving.values,
            "failed": failed,
            "skipped": running.get("skipped"),
            # A candidate that is on its way is made again.
            "answered": running.get("answered") if failed or not candidate else {},
            "built": building["images"][0] if building.get("images") else None,
            "lost_image": status.lost_image,
            "artifact_key": status.artifact_key,
        }
    )
    for one in filter(None, (checkpoint.failed, checkpoint.skipped)):
        one.failure = one.failure[:_FAILURE_LENGTH]
    if checkpoint.answered:
        checkpoint.answered.asker = ""
    if checkpoint.built:
        checkpoint.built.plugin_results = []
    newest = status.artifact or built_artifact(ci)
    if newest != serving.artifact:
        checkpoint.built_artifact = newest
    text = json.dumps(checkpoint.sparse(), separators=(",", ":"))
    return text if len(text) <= LONGEST_CHECKPOINT else ""


def resume_source(status: ServiceStatus, checkpoint: Checkpoint) -> None:
    """A suspended Service can't ask git for its commit, and an image's tag may have moved."""
    newest = _newest_image(checkpoint)
    status.latest_revision, status.lost_image = newest.revision, checkpoint.lost_image
    if checkpoint.artifact_key:
        status.artifact, status.artifact_key = newest, checkpoint.artifact_key


def resume_builds(status: CIStatus, checkpoint: Checkpoint) -> None:
    """Fill in an empty status, so that the last image is built again only if it is gone."""
    if checkpoint.built is None:
        return
    status.images, status.is_restored = [checkpoint.built], bool(checkpoint.built.digest)
    record.show_artifact(status, _newest_image(checkpoint))


def serving_release(spec: CDSpec, checkpoint: Checkpoint, kept: list[Release]) -> Release | None:
    """None if nothing says how it ran. `kept` are the whole releases that the backup had too."""
    held, artifact = checkpoint.serving, checkpoint.artifact
    for release in kept:
        if release.number == held.release:
            return release
    settings = checkpoint.settings or effective_settings(spec, artifact)
    keys = (release_key(artifact, settings), earlier_key(spec, artifact))
    if not (checkpoint.settings or held.key in keys):
        return None
    named = {"number": held.release, "key": held.key, "cause": "restore"}
    return Release(**named, artifact=artifact, settings=settings, values=checkpoint.values)


def has_its_data(
    checkpoint: Checkpoint, serving: Release, namespace: str, logins: Mapping[str, str]
) -> bool:
    """A copy of a Service has its checkpoint too, but other data, which it must migrate."""
    bound = checkpoint.serving.environment.databases
    if bound:
        return all(logins.get(name) == one.login_revision for name, one in bound.items())
    return checkpoint.namespace in ("", namespace) or not serving.settings.release


def resume_releases(status: CDStatus, checkpoint: Checkpoint, known: list[Release]) -> None:
    """Fill in an empty status. `known` are the whole releases, with the one that serves."""
    serving, failed = checkpoint.serving, checkpoint.failed
    # How an older release ended was in the status alone.
    rows: dict[int, Record] = {
        one.number: history.row_of(one.artifact, one.number, "Superseded", one.cause)
        for one in known
    }
    rows[serving.release].result = "Succeeded"
    for one in filter(None, (failed, checkpoint.skipped)):
        image = Artifact(revision=one.revision, image=one.image, digest=one.digest)
        rows.setdefault(one.release, history.row_of(image, one.release, "Failed", "restore"))
        rows[one.release].result = "Failed"
    status.releases = [rows[number] for number in sorted(rows, reverse=True)]
    status.serving, status.candidate, status.skipped = serving, failed, checkpoint.skipped
    status.answered, status.has_values = checkpoint.answered, bool(checkpoint.values)
    status.reported = [RELEASE_TOPIC] if failed else []
    newest = failed or serving
    status.latest_revision, status.latest_image = newest.revision, newest.image
    status.latest_digest = newest.digest


def _newest_image(checkpoint: Checkpoint) -> Artifact:
    return checkpoint.built_artifact or checkpoint.artifact


def _origin(service: Obj) -> str:
    source = service["spec"]["source"]
    return names.fingerprint([service["metadata"]["name"], source.get("repo")])
