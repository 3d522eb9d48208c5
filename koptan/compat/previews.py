"""Previews that 0.2.0 made with their parent's credentials, or with its address."""

from collections.abc import Iterator
from copy import deepcopy

from koptan.kube import names
from koptan.kube.kinds import Obj

# "own", unless the preview still has the variables that an earlier operator gave it. Then it is a
# hash of those that it is due to get.
VARIABLES = f"{names.PREFIX}variables"


def without_a_restart(wanted: Obj, live: Obj | None, revision: str) -> Obj:
    """The Service to write. A commit that serves keeps its variables, and no other gets them.

    It is suspended meanwhile, or it would build a push before the forge has told of it.
    """
    due = _variables(wanted)
    mark, spec = "own", wanted["spec"]
    waiting = names.fingerprint(due)
    said = names.annotations_of(live).get(VARIABLES, waiting) if live else mark
    if live and said != mark and _variables(live) != due:
        spec = {"env": []} | spec  # named, so that those go too which nobody owns
        if said == waiting and _serves(live, revision):
            env, env_from, args, commands = _variables(live)
            spec = _with_commands(spec, commands)
            build = spec.get("build", {}) | {"args": args}
            kept = {"env": env, "envFrom": env_from, "build": build, "suspend": True}
            mark, spec = waiting, spec | kept
    annotations = names.annotations_of(wanted) | {VARIABLES: mark}
    return wanted | {"metadata": wanted["metadata"] | {"annotations": annotations}, "spec": spec}


def _variables(service: Obj) -> tuple[list[Obj], list[Obj], dict[str, str], dict[str, str]]:
    """With the commands, as the parent's address is replaced in them too."""
    spec = service["spec"]
    commands = {name: holder[field] for name, holder, field in _commands(spec)}
    args = spec.get("build", {}).get("args", {})
    return spec.get("env", []), spec.get("envFrom", []), args, commands


def _with_commands(spec: Obj, commands: dict[str, str]) -> Obj:
    spec = deepcopy(spec)
    for name, holder, field in _commands(spec):
        holder[field] = commands.get(name, holder[field])
    return spec


def _commands(spec: Obj) -> Iterator[tuple[str, Obj, str]]:
    """Each command's name, and the object and field that hold it."""
    places = [
        ("web", spec, "command"),
        ("release", spec.get("release", {}), "command"),
        ("build", spec.get("build", {}), "startCommand"),
        *((f"processes/{one['name']}", one, "command") for one in spec.get("processes", [])),
    ]
    return ((name, holder, field) for name, holder, field in places if holder.get(field))


def _serves(service: Obj, revision: str) -> bool:
    status = service.get("status", {})
    return bool(status.get("serving")) and status.get("latestRevision") == revision
