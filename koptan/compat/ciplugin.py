"""CodeQL checks into which an earlier CRD filled `failOnSecuritySeverity: none`.

They get today's default where they are read. A change of the spec would build every Service again.
"""

import json
from contextlib import suppress

from koptan.api.ciplugin import CodeQL
from koptan.build import steps
from koptan.build.plugins.codeql import SECURITY_GATE
from koptan.kube import names
from koptan.kube.kinds import Obj, key_of

_FIELD = "failOnSecuritySeverity"
_DEFAULT = str(CodeQL().fail_on_security_severity)
NOTE = (
    f"; fails on a security severity of {_DEFAULT}, as nobody is known to have chosen its"
    f" `{_FIELD}: none`. To only report, write that in its manifest and apply it"
)


def is_overruled(plugin: Obj) -> bool:
    """Of a plugin from the API server, its `managedFields` count too."""
    status = plugin.get("status")
    if not (status and _has_no_gate(plugin)) or _is_in_a_manifest(plugin):
        return False
    # With no word on it, only an earlier operator has seen the plugin.
    return not status.get("securityGateChosen", False)


def _has_no_gate(plugin: Obj) -> bool:
    return bool((plugin["spec"].get("codeql") or {}).get(_FIELD) == "none")


def tighten(pod: Obj, plugin: Obj) -> None:
    """Change a build Pod in place, after its retry key was made: no failure is retried."""
    if not is_overruled(plugin):
        return
    for step in pod["spec"]["initContainers"]:
        if step["name"] == steps.plugin_step_name(key_of(plugin).name):
            gate = {"name": SECURITY_GATE, "value": _DEFAULT}
            step["env"] = [gate if one["name"] == SECURITY_GATE else one for one in step["env"]]


def _is_in_a_manifest(plugin: Obj) -> bool:
    """A server-side apply owns no default. Any other write does, so it proves nothing."""
    for entry in plugin["metadata"].get("managedFields", []):
        owned = entry.get("fieldsV1", {}).get("f:spec", {}).get("f:codeql", {})
        if entry["operation"] == "Apply" and f"f:{_FIELD}" in owned:
            return True
    applied = names.annotations_of(plugin).get("kubectl.kubernetes.io/last-applied-configuration")
    with suppress(ValueError, LookupError, TypeError):
        return bool(json.loads(applied or "{}")["spec"]["codeql"][_FIELD] == "none")
    return False
