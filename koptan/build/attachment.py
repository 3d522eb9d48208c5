"""Which plugins run for a Service, and in what order."""

from collections.abc import Iterable
from typing import NamedTuple

from pydantic import ValidationError

from koptan.api.ciplugin import CIPluginSpec
from koptan.api.core import LabelSelector
from koptan.errors import Problem
from koptan.kube.kinds import Obj
from koptan.kube.names import FORK_LABEL, labels_of
from koptan.reasons import Reason


class Attached(NamedTuple):
    name: str
    generation: int
    every_commit: bool


def plugins_for(service: Obj, plugins: Iterable[Obj]) -> list[Attached]:
    """The Service's plugins in run order, from all the plugins of its namespace."""
    chosen = {p["metadata"]["name"]: p for p in plugins if is_attached(p, service)}
    for name in listed_plugins(service):
        if name not in chosen:
            raise missing_plugin(name, service["metadata"]["namespace"])
    specs = {name: usable_spec(plugin) for name, plugin in chosen.items()}
    if FORK_LABEL in labels_of(service):
        # A stranger's code would run beside the Secret.
        specs = {name: spec for name, spec in specs.items() if not needs_secret(spec)}
    return [
        Attached(name, chosen[name]["metadata"]["generation"], specs[name].every_commit)
        for name in sorted(specs, key=lambda name: (specs[name].order, name))
    ]


def needs_secret(spec: CIPluginSpec) -> bool:
    if custom := spec.custom:
        by_key = any(v.value_from and v.value_from.secret_key_ref for v in custom.env)
        return by_key or any(source.secret_ref for source in custom.env_from)
    return bool(spec.sonarqube or (spec.codeql and spec.codeql.github))


def listed_plugins(service: Obj) -> list[str]:
    return [entry["name"] for entry in service["spec"].get("plugins") or []]


def is_attached(plugin: Obj, service: Obj) -> bool:
    """Reads the stored form, so that an invalid plugin still stops the Services that it names."""
    spec = plugin["spec"]
    if plugin["metadata"]["name"] in listed_plugins(service):
        return True
    if any(ref["name"] == service["metadata"]["name"] for ref in spec.get("targetRefs") or []):
        return True
    if spec.get("selector") is None:
        return False
    try:
        return LabelSelector.model_validate(spec["selector"]).matches(labels_of(service))
    except ValidationError:
        return True  # it may have been meant for this Service, and no check is skipped silently


def missing_plugin(name: str, namespace: str) -> Problem:
    return Problem(
        Reason.PLUGIN_UNAVAILABLE,
        f'plugin "{name}" not found; create that CIPlugin in namespace {namespace},'
        " or remove it from the Service's plugins",
        "plugins",
    )


def usable_spec(plugin: Obj) -> CIPluginSpec:
    """The plugin's spec. One stored by an earlier installation never met today's CRD rules."""
    try:
        spec = CIPluginSpec.model_validate(plugin["spec"])
        fault = spec_fault(spec)
    except ValidationError as error:
        fault = "; ".join(f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
    if fault:
        raise Problem(
            Reason.PLUGIN_UNAVAILABLE, f'plugin "{plugin["metadata"]["name"]}" is invalid: {fault}'
        )
    return spec


def spec_fault(spec: CIPluginSpec) -> str:
    """What makes the plugin unusable, or the empty string."""
    if getattr(spec, spec.type) is None:
        return f"{spec.type} is required with type {spec.type}"
    fault = _image_stage_fault(spec) if spec.stage == "image" else _source_stage_fault(spec)
    return fault or (spec.selector.fault() if spec.selector else "")


def _source_stage_fault(spec: CIPluginSpec) -> str:
    if spec.custom and not spec.custom.image:
        return "custom.image is required; to run in the app's own image, set stage: image"
    if spec.custom and spec.failure_policy == "Ignore" and not spec.custom.command:
        return "custom.command is required when failurePolicy is Ignore"
    return "databases needs stage: image" if spec.databases else ""


def _image_stage_fault(spec: CIPluginSpec) -> str:
    if spec.custom is None:
        return "stage image needs type custom"
    if not (spec.custom.image or spec.custom.command):
        return "custom.command is required in the app's own image"
    for database in spec.databases:
        if database.version is not None and not str(database.version).isdecimal():
            return f"the version of {database.engine} must be a major version, such as 17"
    return ""
