"""Settings that are each valid, and can't run together."""

from collections.abc import Collection, Iterator

from koptan.client.editing.specs import stored_at
from koptan.errors import Problem
from koptan.kube.kinds import Obj
from koptan.reasons import Reason
from koptan.units import parse_quantity


def refuse_new_conflicts(old: Obj, new: Obj, single_node_claims: Collection[str] = ()) -> None:
    """A conflict that is stored already bars no other change."""
    stored = {problem.message for problem in _conflicts(old, single_node_claims)}
    for problem in _conflicts(new, single_node_claims):
        if problem.message not in stored:
            raise problem


def _conflicts(spec: Obj, single_node_claims: Collection[str]) -> Iterator[Problem]:
    yield from _shared_paths(spec.get("volumes", []))
    for volume in spec.get("volumes", []):
        is_own = "size" in volume and volume.get("accessMode") != "ReadWriteMany"
        if is_own or volume.get("claimName") in single_node_claims:
            yield from _several_pods(spec, volume["mountPath"])
    yield from _limits_under_requests("resources", "the app", spec)
    yield from _limits_under_requests("release", "the release command", spec.get("release", {}))
    for section in ("processes", "cron"):
        for entry in spec.get(section, []):
            yield from _limits_under_requests(section, entry["name"], entry)


def _shared_paths(volumes: list[Obj]) -> Iterator[Problem]:
    paths = [volume.get("mountPath", "").rstrip("/") for volume in volumes]
    for place, path in enumerate(paths):
        if path and path in paths[:place]:
            yield Problem(
                Reason.INVALID_INPUT,
                f"two volumes are mounted at {path}; give each a path of its own",
                field=f"volumes[{place}].mountPath",
            )


def _several_pods(spec: Obj, path: str) -> Iterator[Problem]:
    asked = {
        f"processes[{place}].replicas": f"{process['name']} can't have {process['replicas']} Pods"
        for place, process in enumerate(spec.get("processes", []))
        if process.get("replicas", 1) > 1
    }
    if "autoscaling" in spec:
        asked["autoscaling"] = "the app can't autoscale"
    elif spec.get("replicas", 1) > 1:
        asked["replicas"] = f"the app can't have {spec['replicas']} Pods"
    for field, refusal in asked.items():
        yield Problem(
            Reason.INVALID_INPUT,
            f"{refusal}: the volume at {path} is ReadWriteOnce, and mounts on one node; keep one"
            " Pod, or move those files to a volume with accessMode ReadWriteMany",
            field=field,
        )


def _limits_under_requests(section: str, whose: str, owner: Obj) -> Iterator[Problem]:
    for resource in ("memory", "cpu"):
        request = stored_at(owner, f"resources.requests.{resource}")
        limit = stored_at(owner, f"resources.limits.{resource}")
        if request and limit and _is_less(limit, request):
            yield Problem(
                Reason.INVALID_INPUT,
                f"the {resource} limit of {whose}, {limit}, is under its request, {request};"
                f" give at least {request}, or lower resources.requests.{resource}",
                field=f"resources.limits.{resource}" if section == "resources" else section,
            )


def _is_less(amount: int | str, other: int | str) -> bool:
    try:
        return parse_quantity(amount) < parse_quantity(other)
    except (KeyError, ValueError):
        return False  # the API server names what is no amount
