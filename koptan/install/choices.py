"""What `koptan install` was told, and the chart's values that follow from it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from pydantic import TypeAdapter, ValidationError

from koptan.build.request import ARCHITECTURE_LABEL
from koptan.build.steps import literal
from koptan.errors import Problem
from koptan.install.cluster_build import Built
from koptan.install.recipes import AGENT, OPERATOR
from koptan.kube.kinds import Obj
from koptan.kube.names import fingerprint
from koptan.reasons import Reason
from koptan.registry.names import ImageName, host_of
from koptan.settings import Registry

CA_CONFIG_MAP, CA_KEY = "koptan-ca", "ca.crt"
PULL_SECRET = "koptan-registry"
_CA_FOLDER = "/etc/koptan/private-ca"
_NEVER_PROXIED = ".svc,.cluster.local"


@dataclass(frozen=True)
class Choices:
    registry: str = ""
    insecure: bool = False
    username: str = ""
    password: str = field(default="", repr=False)
    proxy: str = field(default="", repr=False)
    no_proxy: str = ""
    authority: str = field(default="", repr=False)  # PEM
    files: Sequence[Obj] = field(default=(), repr=False)  # of values
    build_arguments: Mapping[str, str] = field(default_factory=dict)
    rebuild: bool = False


def registry_name(text: str) -> str:
    """As image names spell it, from the ways that people paste one."""
    try:
        name: str = TypeAdapter(Registry).validate_python(text)
    except ValidationError:
        raise Problem(
            Reason.INVALID_NAME,
            f"{text!r} is not a registry; write HOST[:PORT][/PATH] in lower case",
        ) from None
    return name


def merged(*layers: Obj) -> Obj:
    """As Helm merges values: a later one wins, and only maps are joined."""
    result: Obj = {}
    for layer in layers:
        for key, value in layer.items():
            both_are_maps = isinstance(value, dict) and isinstance(result.get(key), dict)
            result[key] = merged(result[key], value) if both_are_maps else value
    return result


def registry_in(values: Obj) -> str:
    """Where the release's images are."""
    return str(_operator_image(values).get("repository", "")).rpartition("/")[0]


def values_for(choices: Choices, previous: Obj | None) -> Obj:
    """All but the images and what the nodes need. An upgrade keeps what it isn't told to change."""
    # Never on an upgrade: a new defaultRegistry would build every app again.
    first = {"defaultRegistry": choices.registry, "agent": {"keySecret": {"bootstrap": True}}}
    values = merged(first if previous is None else previous, *choices.files)
    if choices.insecure:
        listed = values.get("insecureRegistries") or []
        hosts = listed.split(",") if isinstance(listed, str) else listed
        wanted = host_of(f"{choices.registry}/{OPERATOR}")
        values["insecureRegistries"] = list(dict.fromkeys([*hosts, wanted]))
    variables = {}
    if choices.proxy:
        variables = {"HTTPS_PROXY": choices.proxy, "HTTP_PROXY": choices.proxy}
    has_exceptions = any(v.get("name") == "NO_PROXY" for v in values.get("extraEnv") or [])
    if choices.no_proxy or (choices.proxy and not has_exceptions):
        variables["NO_PROXY"] = f"{_NEVER_PROXIED},{choices.no_proxy}".rstrip(",")
    if choices.authority:
        variables["SSL_CERT_FILE"] = f"{_CA_FOLDER}/{CA_KEY}"
        volume = {"name": CA_CONFIG_MAP, "configMap": {"name": CA_CONFIG_MAP}}
        values = with_item(values, "volumes", volume)
        values = with_item(values, "volumeMounts", {"name": CA_CONFIG_MAP, "mountPath": _CA_FOLDER})
        # The operator reads the file only at its start.
        changes = {"koptan.felukka.org/ca-hash": fingerprint(choices.authority)}
        values = merged(values, {"podAnnotations": changes})
    for name, value in variables.items():
        values = with_item(values, "extraEnv", {"name": name, "value": literal(value)})
    return values


def with_item(values: Obj, key: str, item: Obj) -> Obj:
    """The values with `item` in the list at `key`, in the place of its namesake if it has one."""
    items = {old.get("name"): old for old in values.get(key) or []} | {item["name"]: item}
    return {**values, key: list(items.values())}


def installed_images(values: Obj) -> dict[str, Built]:
    """By the names of their recipes."""
    operator = _operator_image(values)
    agent = ImageName.parse((values.get("agent") or {}).get("image", ""))
    found = {
        OPERATOR: Built(*(str(operator.get(key, "")) for key in ("repository", "tag", "digest"))),
        AGENT: Built(agent.repository, agent.tag, agent.digest),
    }
    return {name: image for name, image in found.items() if image.digest}


def with_images(values: Obj, operator: Built, agent: Built) -> Obj:
    image = {"repository": operator.repository, "tag": operator.tag, "digest": operator.digest}
    changes: Obj = {"controller": {"image": image}, "agent": {"image": agent.reference}}
    if operator.architecture:
        changes["nodeSelector"] = {ARCHITECTURE_LABEL: operator.architecture}
    return merged(values, changes)


def new_rights(installed: Iterable[Obj], wanted: Iterable[Obj]) -> dict[str, list[str]]:
    """The resources on which the wanted roles allow more, by namespace; "" is the cluster."""
    found: dict[str, set[str]] = {}
    for namespace, resource, *_ in _rights(wanted) - _rights(installed):
        found.setdefault(namespace, set()).add(resource)
    return {namespace: sorted(resources) for namespace, resources in sorted(found.items())}


def _rights(objects: Iterable[Obj]) -> set[tuple[Any, ...]]:
    return {
        (obj["metadata"].get("namespace", ""), resource, group, verb, name)
        for obj in objects
        if obj["kind"] in ("Role", "ClusterRole")
        for rule in obj.get("rules") or []
        for group, resource, verb, name in product(
            rule.get("apiGroups", []),
            rule.get("resources", []),
            rule["verbs"],
            rule.get("resourceNames", [""]),
        )
    }


def _operator_image(values: Obj) -> Obj:
    return (values.get("controller") or {}).get("image") or {}
