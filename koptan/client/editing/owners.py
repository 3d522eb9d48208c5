"""Who else writes a Service's spec, and would undo an edit."""

import json
from collections.abc import Iterable

from koptan.client.editing.specs import stored_at
from koptan.errors import Problem
from koptan.kube import kinds, names
from koptan.kube.kinds import Obj
from koptan.reasons import Reason

# The tools that put back what git says, by the name under which they write.
_SYNCING = {
    "argocd-controller": "Argo CD",
    "argocd-application-controller": "Argo CD",
    "kustomize-controller": "Flux",
    "helm-controller": "Flux",
}
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def refuse_if_managed(service: Obj, field: str) -> None:
    """Refuse to change a field of the spec that its owner would put back in a moment."""
    if parent := names.labels_of(service).get(names.PREVIEW_LABEL):
        is_of_a_request = names.PULL_REQUEST_LABEL in names.labels_of(service)
        kind = "Project" if service["spec"].keys() & {"project", "previewOf"} else "Service"
        end = "its pull request" if is_of_a_request else "`koptan down`"
        raise Problem(
            Reason.MANAGED,
            f'this is a preview, which gets its {field} from {kind} "{parent}" and goes with'
            f" {end}; change that {kind}, or its previews.env, instead",
            field,
        )
    owner = names.controller_of(service)
    if owner and owner["kind"] == kinds.PROJECT.name and field in ("source", "project"):
        raise Problem(
            Reason.MANAGED,
            f'this Service is part of Project "{owner["name"]}", which gives it its source; change'
            f" the Project's file, or run the command on {owner['name']}",
            field,
        )
    is_agents = owner and owner["kind"] == kinds.SELFSERVICE.name
    if owner and is_agents and any(f"f:{field}" in f for f in _fields_of(service, names.MANAGER)):
        raise Problem(
            Reason.MANAGED,
            f'SelfService "{owner["name"]}" sets the {field} of this Service and would undo that;'
            " change or delete the SelfService instead",
            field,
        )


def refuse_if_in_a_project(service: Obj) -> None:
    if link := service["spec"].get("project"):
        cure = f"remove it from {link['file']}, or delete the Project"
        raise Problem(
            Reason.MANAGED, f'Project "{link["name"]}" would make this Service again; {cure}'
        )


def sync_warnings(service: Obj, spec: Obj | None = None) -> list[str]:
    """What Argo CD or Flux would undo of this new spec, or with none, of any change."""
    warnings = []
    for manager, tool in _SYNCING.items():
        paths = [
            path
            for fields in _fields_of(service, manager)
            for path in _changed(fields, service["spec"], spec or {})
            if _is_in_the_manifest(service, path)
        ]
        if paths:
            warnings.append(
                f"{tool} sets {', '.join(dict.fromkeys(paths))} of {service['metadata']['name']}"
                " from git, and its next sync undoes a change that is not made there too."
            )
    return warnings


def _is_in_the_manifest(service: Obj, path: str) -> bool:
    """A client-side apply also owns the defaults that the API server filled in."""
    try:
        applied = json.loads(names.annotations_of(service)[_LAST_APPLIED])
    except (KeyError, ValueError):
        return True
    return stored_at(applied, f"spec.{path.partition('[')[0]}") is not None


def _fields_of(service: Obj, manager: str) -> list[Obj]:
    writers = service["metadata"].get("managedFields", [])
    return [w.get("fieldsV1", {}).get("f:spec", {}) for w in writers if w["manager"] == manager]


def _changed(owned: Obj, old: Obj, new: Obj) -> Iterable[str]:
    """The paths among `owned`, which is in the form of managedFields, whose values differ."""
    for key, inner in owned.items():
        name = key.removeprefix("f:")
        before, after = old.get(name), new.get(name)
        if before == after:
            continue
        if inner and isinstance(before, dict):
            yield from (f"{name}.{path}" for path in _changed(inner, before, after or {}))
        elif inner and "." not in inner and isinstance(before, list):
            # A server-side apply owns its own items. After any other, the list is put back whole.
            changed = [item for item in before if item not in (after or [])]
            ids = [item.get("name") or item["id"] for item in changed]
            yield from (f"{name}[{one}]" for one in ids if any(f':"{one}"}}' in k for k in inner))
        else:
            yield name
