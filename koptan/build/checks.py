"""The containers between clone and build. They run other people's code, and get no credentials."""

from collections.abc import Mapping

from pydantic import ValidationError

from koptan.api.base import Model
from koptan.api.ciplugin import CIPluginSpec
from koptan.api.core import Env, EnvFromSource
from koptan.build import steps
from koptan.build.plugins import PLUGIN_TYPES
from koptan.build.resources import sized
from koptan.build.steps import BuildJob
from koptan.errors import Problem
from koptan.kube.kinds import Obj
from koptan.reasons import Reason

_MOUNTS = (
    steps.mount("workspace", steps.WORKSPACE),
    steps.mount("reports", steps.REPORTS),
    steps.mount("trust", steps.TRUST, read_only=True),
)
# Root keeps the runtime's other capabilities, which a package manager needs.
CONFINED = {
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["NET_RAW"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}
_EXTRA_STEP_FIELDS = {
    *("name", "image", "imagePullPolicy", "command", "args", "workingDir", "env", "envFrom"),
    *("resources", "volumeMounts", "securityContext"),
    *("terminationMessagePath", "terminationMessagePolicy"),
}


class _Variables(Model):
    env: Env | None = None
    env_from: list[EnvFromSource] | None = None


def check_steps(job: BuildJob, plugins: Mapping[str, CIPluginSpec]) -> list[Obj]:
    """The extra steps, then the plugins of the source stage in the order given."""
    return [
        *(_extra_step(job, step) for step in job.build.extra_steps),
        *(
            step
            for name, spec in plugins.items()
            if spec.stage == "source"
            for step in _plugin_steps(job, name, spec)
        ),
    ]


def _plugin_steps(job: BuildJob, name: str, spec: CIPluginSpec) -> list[Obj]:
    *preparations, step = PLUGIN_TYPES[spec.type](job, name, spec)
    if spec.failure_policy == "Ignore":
        step["command"] = [*steps.script("/bin/sh", "ignore.sh"), *step["command"]]
    step["name"] = steps.plugin_step_name(name)
    variables = {"KOPTAN_PLUGIN": name} | (steps.FULL_HISTORY if spec.full_history else {})
    return [_confined(job, container, variables) for container in (*preparations, step)]


def _extra_step(job: BuildJob, step: Obj) -> Obj:
    if fault := _extra_step_fault(step, job.build.is_preview):
        raise Problem(Reason.INVALID_SPEC, f'extra step "{step["name"]}": {fault}')
    resources = step.get("resources") or sized(None, ("100m", "128Mi"), ("1", "1Gi"))
    return _confined(job, {**step, "resources": resources}, {})


def _extra_step_fault(step: Obj, is_preview: bool) -> str:
    """The operator creates the Pod, so a step must not reach further than its author could."""
    if unknown := sorted(set(step) - _EXTRA_STEP_FIELDS):
        return f"remove {', '.join(unknown)}, which a build step can't have"
    taken = steps.OWN if is_preview else (steps.CLONE, steps.BUILD)
    if step["name"] in taken or step["name"].startswith("plugin-"):
        return "that name is Koptan's own; choose another"
    try:
        _Variables.model_validate(step)
        volumes = {mount["name"] for mount in step.get("volumeMounts") or [] if mount["mountPath"]}
        security = {**(step.get("securityContext") or {})}
        adds = security.get("privileged") or (security.get("capabilities") or {}).get("add")
    except (ValidationError, TypeError, KeyError, AttributeError):
        return "env, envFrom, volumeMounts and securityContext must be as in a Pod's container"
    if volumes - {"workspace", "reports"}:
        return "it may mount only the volumes workspace and reports"
    return "it can't be privileged or add capabilities" if adds else ""


def _confined(job: BuildJob, step: Obj, variables: dict[str, str]) -> Obj:
    own_variables, own_mounts = step.get("env") or [], step.get("volumeMounts") or []
    overridden = {variable["name"] for variable in own_variables}
    given = {k: v for k, v in (variables | job.check_variables()).items() if k not in overridden}
    taken = {mount["mountPath"] for mount in own_mounts}
    security = CONFINED | (step.get("securityContext") or {})
    return {
        "workingDir": job.source_dir,
        **step,
        "env": [*steps.variables(given), *own_variables],
        "volumeMounts": [*(m for m in _MOUNTS if m["mountPath"] not in taken), *own_mounts],
        "securityContext": security | {"allowPrivilegeEscalation": False},
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }
