"""Reads and writes a Project's Services and Databases."""

import json

from koptan.api.artifact import Artifact
from koptan.api.conditions import BUILT, RELEASED
from koptan.api.project import PreviewOf
from koptan.compat.releases import built_artifact
from koptan.engine.context import Context
from koptan.engine.events import audit
from koptan.kube import kinds, names
from koptan.kube.kinds import Key, Kind, Obj, key_of
from koptan.previews import whole
from koptan.project.members import Layered
from koptan.project.plan import ObservedMember
from koptan.status.conditions import current_status


def services_of(context: Context, project: Key) -> dict[str, Obj]:
    """By name, in order."""
    keys = sorted(context.store.find(kinds.SERVICE, "project", str(project)))
    return {key.name: one for key in keys if (one := context.store.get(kinds.SERVICE, *key))}


def seen_of(context: Context, service: Obj) -> ObservedMember:
    namespace, name = key_of(service)
    ci = context.store.get(kinds.CI, namespace, names.ci_name(name))
    ci = ci if ci and names.is_owned_by(ci, service) else None
    status, link = current_status(service), service["spec"].get("project")
    stored = (link or {}).get("artifact") or service.get("status", {}).get("artifact")
    running = Artifact.model_validate(stored) if stored else None
    holding = [c["type"] for c in status.get("conditions", []) if c["status"] == "True"]
    borrowed = status.get("borrowed", {}).get("artifact")
    is_built = (
        BUILT in holding
        and status.get("discovery", {}).get("revision") == (link or {}).get("commit", "")
        and (bool(borrowed) or current_status(ci).get("phase") == "Succeeded")
    )
    built = Artifact.model_validate(borrowed) if borrowed else built_artifact(ci)
    cd = context.store.get(kinds.CD, namespace, names.cd_name(name))
    rollout = cd.get("status", {}) if cd else {}
    if not link:
        running = running or built_artifact(ci)
    return ObservedMember(
        Layered.of(service),
        exists=True,
        running=running if cd or (link or {}).get("released") else None,
        built=built if is_built else None,
        phase=status.get("phase", ""),
        message=status.get("message", "").partition("\n")[0],
        url=service.get("status", {}).get("url", ""),
        release=status.get("serving", {}).get("release", 0),
        has_failed_release="skipped" in rollout or "failure" in rollout.get("candidate", {}),
        is_released=RELEASED in holding,
    )


async def write(
    context: Context,
    project: Obj,
    kind: Kind,
    name: str,
    live: Obj | None,
    wanted: Layered,
    *,
    asked: Obj | None = None,
    dry_run: bool = False,
) -> None:
    """Only over the very version that was read, so that a person's edit is never lost."""
    key = Key(key_of(project).namespace, name)
    obj = kind.new(*key, spec=wanted.spec)
    metadata = obj["metadata"] = dict(live["metadata"]) if live else obj["metadata"]
    said = {names.FROM_FILE: json.dumps(wanted.said, separators=(",", ":"))}
    changed: Obj = {
        "labels": names.labels_of(obj) | {names.PROJECT_LABEL: key_of(project).name},
        "annotations": names.annotations_of(obj) | said | (asked or {}),
    }
    if link := project["spec"].get("previewOf"):
        changed["labels"] |= whole.labels(PreviewOf.model_validate(link))
    if kind == kinds.SERVICE or link:
        # A Database has no owner, so that it outlives the Project. A preview's goes with it.
        others = [one for one in metadata.get("ownerReferences", []) if not one.get("controller")]
        changed["ownerReferences"] = [*others, names.reference_to(project)]
        changed["labels"][names.MANAGED_BY_LABEL] = names.MANAGER
    params = {"fieldManager": names.MANAGER, **({"dryRun": "All"} if dry_run else {})}
    if live:
        changed["resourceVersion"] = metadata["resourceVersion"]
        values = {"/spec": wanted.spec} | {f"/metadata/{k}": v for k, v in changed.items()}
        written = await context.client.request(
            "PATCH",
            kind.path(*key),
            body=[{"op": "add", "path": path, "value": value} for path, value in values.items()],
            params=params,
            headers={"Content-Type": "application/json-patch+json"},
        )
    else:
        metadata |= changed
        path = kind.path(key.namespace)
        written = await context.client.request("POST", path, body=obj, params=params)
    if not dry_run:
        audit("update" if live else "create", kind.name, key, project, "FromFile")
        context.store.put(kind, written)
