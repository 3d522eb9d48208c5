"""Generates the CustomResourceDefinitions from the models."""

from dataclasses import dataclass
from typing import Any

from koptan.api.alert import AlertSpec, AlertStatus
from koptan.api.backup_store import BackupStoreSpec, BackupStoreStatus
from koptan.api.base import Model
from koptan.api.cd import CDSpec, CDStatus
from koptan.api.ci import CISpec, CIStatus
from koptan.api.ciplugin import CIPluginSpec, CIPluginStatus
from koptan.api.database import DatabaseSpec, DatabaseStatus
from koptan.api.project import ProjectSpec, ProjectStatus
from koptan.api.selfservice import SelfServiceSpec, SelfServiceStatus
from koptan.api.service import ServiceSpec, ServiceStatus
from koptan.kube import kinds
from koptan.kube.kinds import Kind, Obj


@dataclass(frozen=True)
class _Definition:
    kind: Kind
    description: str
    spec: type[Model]
    status: type[Model]
    columns: dict[str, str]
    short_name: str = ""
    # Children are named after it, and a core Service's name is a DNS label of 63 characters.
    max_name_length: int = 0


def _condition(name: str) -> str:
    return f'.status.conditions[?(@.type=="{name}")].status'


_RESULT_COLUMNS = {
    "Phase": ".status.phase",
    "Image": ".status.latestImage",
    "Revision": ".status.latestRevision",
}
_DEFINITIONS = (
    _Definition(
        kinds.SERVICE,
        "A git repository that Koptan builds and runs.",
        ServiceSpec,
        ServiceStatus,
        {
            "Phase": ".status.phase",
            "Language": ".status.serviceType",
            "Revision": ".status.latestRevision",
            "CI": ".status.ciRef",
            "CD": ".status.cdRef",
            "LastPush": ".status.lastPushDetected",
            "URL": ".status.url",
        },
        "ksvc",
        max_name_length=60,
    ),
    _Definition(
        kinds.CI,
        "The builds of one Service. Koptan writes it.",
        CISpec,
        CIStatus,
        {**_RESULT_COLUMNS, "Builds": ".status.buildCount"},
    ),
    _Definition(
        kinds.CD,
        "The running app of one Service. Koptan writes it after the first good build.",
        CDSpec,
        CDStatus,
        {**_RESULT_COLUMNS, "CI": ".spec.ci.name"},
    ),
    _Definition(
        kinds.CIPLUGIN,
        "A check on the source before the build, or on the image after it.",
        CIPluginSpec,
        CIPluginStatus,
        {
            "Type": ".spec.type",
            "Order": ".spec.order",
            "Accepted": _condition("Accepted"),
            "Services": ".status.attachedServices",
        },
        "cip",
    ),
    _Definition(
        kinds.ALERT,
        "Sends the events of Services to Slack, Teams or a webhook.",
        AlertSpec,
        AlertStatus,
        {
            "Service": ".spec.serviceRef.name",
            "Ready": _condition("Ready"),
            "Delivered": _condition("Delivered"),
        },
    ),
    _Definition(
        kinds.SELFSERVICE,
        "A repository that an AI agent changes from prompts, and that Koptan deploys.",
        SelfServiceSpec,
        SelfServiceStatus,
        {
            "Phase": ".status.phase",
            "Repository": ".status.repoURL",
            "Model": ".spec.ai.model",
            "Service": ".status.serviceRef",
        },
        "kss",
        max_name_length=57,
    ),
    _Definition(
        kinds.DATABASE,
        "A database server whose data outlives the apps that use it.",
        DatabaseSpec,
        DatabaseStatus,
        {
            "Phase": ".status.phase",
            "Engine": ".spec.engine",
            "Version": ".status.version",
            "Size": ".spec.size",
            "LastBackup": ".status.lastBackup.time",
        },
        "kdb",
        max_name_length=63,
    ),
    _Definition(
        kinds.BACKUP_STORE,
        "A place that its namespace is copied to: outside the cluster, unless it is inCluster.",
        BackupStoreSpec,
        BackupStoreStatus,
        {"Ready": _condition("Ready"), "BackedUp": _condition("BackedUp")},
    ),
    _Definition(
        kinds.PROJECT,
        "The Services and Databases that a repository's koptan.yaml describes.",
        ProjectSpec,
        ProjectStatus,
        {
            "Phase": ".status.phase",
            "Environment": ".spec.environment",
            "Revision": ".status.latestRevision",
        },
        "kproj",
        max_name_length=58,
    ),
)
_COLUMN_TYPES = {
    "Builds": "integer",
    "Order": "integer",
    "LastPush": "date",
    "LastBackup": "date",
    "Age": "date",
}
_WIDE_COLUMNS = ("LastPush", "URL")


def crds() -> list[Obj]:
    return [_crd(definition) for definition in _DEFINITIONS]


def spec_schema(model: type[Model]) -> Obj:
    return _structural(model, keep_defaults=True)


def _crd(definition: _Definition) -> Obj:
    kind = definition.kind
    names: Obj = {
        "kind": kind.name,
        "listKind": f"{kind.name}List",
        "plural": kind.plural,
        "singular": kind.name.lower(),
        "categories": ["koptan"],
    }
    if definition.short_name:
        names["shortNames"] = [definition.short_name]
    columns = {**definition.columns, "Age": ".metadata.creationTimestamp"}
    version = {
        "name": kind.version,
        "served": True,
        "storage": True,
        "subresources": {"status": {}},
        "additionalPrinterColumns": [_column(name, path) for name, path in columns.items()],
        "schema": {"openAPIV3Schema": _root_schema(definition)},
    }
    return {
        "apiVersion": kinds.CRD.api_version,
        "kind": kinds.CRD.name,
        "metadata": {"name": f"{kind.plural}.{kind.group}"},
        "spec": {"group": kind.group, "names": names, "scope": "Namespaced", "versions": [version]},
    }


def _column(name: str, path: str) -> Obj:
    column = {"name": name, "type": _COLUMN_TYPES.get(name, "string"), "jsonPath": path}
    return {**column, "priority": 1} if name in _WIDE_COLUMNS else column


def _root_schema(definition: _Definition) -> Obj:
    spec = spec_schema(definition.spec)
    status = _structural(definition.status, keep_defaults=False)
    schema: Obj = {
        "type": "object",
        "description": definition.description,
        "required": ["spec"],
        "properties": {
            "apiVersion": {"type": "string"},
            "kind": {"type": "string"},
            "metadata": {"type": "object"},
            "spec": {**spec, "description": "What is asked for."},
            "status": {**status, "description": "What Koptan last saw."},
        },
    }
    if limit := definition.max_name_length:
        # Only on creation, so that an object stored under an odd name can still be deleted.
        rule = {
            "rule": f"oldSelf.hasValue() || (size(self.metadata.name) <= {limit}"
            " && self.metadata.name.matches('^[a-z]([-a-z0-9]*[a-z0-9])?$'))",
            "optionalOldSelf": True,
            "message": "metadata.name must start with a letter, hold only lower-case letters,"
            f" digits and '-', and have at most {limit} characters",
        }
        schema["x-kubernetes-validations"] = [rule]
    return schema


def _structural(model: type[Model], *, keep_defaults: bool) -> Obj:
    """Pydantic's JSON schema as Kubernetes wants it: no references and no unions with null."""
    root = model.model_json_schema(by_alias=True)
    definitions = root.pop("$defs", {})

    def convert(node: Obj) -> Obj:
        node = dict(node)
        if options := node.pop("anyOf", None):
            (only,) = (option for option in options if option.get("type") != "null")
            return convert({**only, **node})
        if reference := node.pop("$ref", None):
            return convert({**definitions[reference.rpartition("/")[2]], **node})
        node.pop("title", None)
        if "const" in node:
            node["enum"] = [node.pop("const")]
        if not keep_defaults or _is_blank(node.get("default")):
            node.pop("default", None)
        if "properties" in node:
            node["properties"] = {name: convert(p) for name, p in node["properties"].items()}
        for key in ("items", "additionalProperties"):
            if key in node:
                node[key] = convert(node[key])
        return node

    return convert(root)


def _is_blank(default: Any) -> bool:
    return default is None or default == "" or default is False
