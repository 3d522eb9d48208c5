"""The kinds that Koptan reads and writes. Objects are plain dicts: typed ones cost 26 MiB."""

from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import quote

Obj = dict[str, Any]
GROUP = "koptan.felukka.org"


class Key(NamedTuple):
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


def key_of(obj: Obj) -> Key:
    return Key(obj["metadata"].get("namespace", ""), obj["metadata"]["name"])


@dataclass(frozen=True)
class Kind:
    group: str
    name: str
    plural: str
    version: str = "v1"

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    def path(self, namespace: str = "", name: str = "", subresource: str = "") -> str:
        parts = ["apis" if self.group else "api", self.api_version]
        if namespace:
            parts += ["namespaces", quote(namespace, safe="")]
        parts += [self.plural, quote(name, safe=":"), subresource]
        return "/" + "/".join(part for part in parts if part)

    def new(self, namespace: str, name: str, **body: Any) -> Obj:
        metadata = {"namespace": namespace, "name": name} if namespace else {"name": name}
        return {"apiVersion": self.api_version, "kind": self.name, "metadata": metadata, **body}


SERVICE = Kind(GROUP, "Service", "services")
CI = Kind(GROUP, "CI", "cis")
CD = Kind(GROUP, "CD", "cds")
CIPLUGIN = Kind(GROUP, "CIPlugin", "ciplugins")
ALERT = Kind(GROUP, "Alert", "alerts")
SELFSERVICE = Kind(GROUP, "SelfService", "selfservices")
DATABASE = Kind(GROUP, "Database", "databases")
BACKUP_STORE = Kind(GROUP, "BackupStore", "backupstores")
PROJECT = Kind(GROUP, "Project", "projects")
KOPTAN_KINDS = (SERVICE, CI, CD, CIPLUGIN, ALERT, SELFSERVICE, DATABASE, BACKUP_STORE, PROJECT)

NAMESPACE = Kind("", "Namespace", "namespaces")
NODE = Kind("", "Node", "nodes")
POD = Kind("", "Pod", "pods")
SECRET = Kind("", "Secret", "secrets")
CONFIGMAP = Kind("", "ConfigMap", "configmaps")
CLAIM = Kind("", "PersistentVolumeClaim", "persistentvolumeclaims")
SERVICE_ACCOUNT = Kind("", "ServiceAccount", "serviceaccounts")
REVISION = Kind("apps", "ControllerRevision", "controllerrevisions")
CORE_SERVICE = Kind("", "Service", "services")
DEPLOYMENT = Kind("apps", "Deployment", "deployments")
DAEMONSET = Kind("apps", "DaemonSet", "daemonsets")
STATEFULSET = Kind("apps", "StatefulSet", "statefulsets")
JOB = Kind("batch", "Job", "jobs")
CRONJOB = Kind("batch", "CronJob", "cronjobs")
AUTOSCALER = Kind("autoscaling", "HorizontalPodAutoscaler", "horizontalpodautoscalers", "v2")
BUDGET = Kind("policy", "PodDisruptionBudget", "poddisruptionbudgets")
INGRESS = Kind("networking.k8s.io", "Ingress", "ingresses")
NETWORK_POLICY = Kind("networking.k8s.io", "NetworkPolicy", "networkpolicies")
HTTPROUTE = Kind("gateway.networking.k8s.io", "HTTPRoute", "httproutes")
POSTGRES_CLUSTER = Kind("postgresql.cnpg.io", "Cluster", "clusters")
POSTGRES_SCHEDULE = Kind("postgresql.cnpg.io", "ScheduledBackup", "scheduledbackups")
POSTGRES_BACKUP = Kind("postgresql.cnpg.io", "Backup", "backups")
OBJECT_STORE = Kind("barmancloud.cnpg.io", "ObjectStore", "objectstores")
EVENT = Kind("events.k8s.io", "Event", "events")
LEASE = Kind("coordination.k8s.io", "Lease", "leases")
TOKEN_REVIEW = Kind("authentication.k8s.io", "TokenReview", "tokenreviews")
ACCESS_REVIEW = Kind("authorization.k8s.io", "SubjectAccessReview", "subjectaccessreviews")
CRD = Kind("apiextensions.k8s.io", "CustomResourceDefinition", "customresourcedefinitions")
