"""One instance of the official image: its StatefulSet and core Service, and its health."""

from collections.abc import Sequence
from datetime import datetime

from koptan.api.base import seconds_since
from koptan.data import postgis
from koptan.data.naming import SERVER, Names
from koptan.data.pods import password_variable, pod_spec
from koptan.data.storage import Storage
from koptan.database_engines.interface import Engine
from koptan.kube import kinds, names
from koptan.kube.kinds import Obj
from koptan.kube.pods import Pod, silent_node
from koptan.settings import Settings
from koptan.units import parse_quantity

# A hash of what users set. Only a change to it restarts a healthy server, so an upgrade does not.
SETTINGS_ANNOTATION = f"{names.PREFIX}settings"
# A Pod without it was started before there were archives, and so refuses the archive's login.
_ADMITS_ARCHIVE = f"{names.PREFIX}admits-archive"
_OVERDUE_SECONDS = 60


def image_for(settings: Settings, engine: str, version: str, extensions: Sequence[str]) -> str:
    if postgis.NAME in extensions:
        return settings.postgis_image.replace("{version}", version)
    image = settings.pgvector_image if "vector" in extensions else settings.database_image(engine)
    return image.replace("{version}", version)


def core_service(named: Names, engine: Engine, is_open: bool) -> Obj:
    """One that is not open selects no Pod, so that no app reaches the server."""
    ports = [{"name": engine.name, "port": engine.port, "protocol": "TCP"}]
    spec = {"selector": named.selector(SERVER if is_open else "closed"), "ports": ports}
    return named.new(kinds.CORE_SERVICE, named.server, SERVER, spec=spec)


def container(named: Names, engine: Engine, image: str, resources: Obj, size: int | str) -> Obj:
    memory = parse_quantity(resources["limits"]["memory"])
    arguments = engine.start_arguments(memory, parse_quantity(size))
    env = [{"name": name, "value": value} for name, value in engine.variables.items()]
    return {
        "name": engine.name,
        "image": image,
        "command": engine.script("start", *arguments),
        "env": [*env, password_variable(engine.server_password, named.server)],
        "resources": resources,
    }


def stateful_set(
    named: Names, engine: Engine, storage: Storage, image: str, resources: Obj, settings: str
) -> Obj:
    """Unlike a Deployment, it starts no Pod while the one before is still stopping."""
    served: Obj = container(named, engine, image, resources, storage.size) | {
        "ports": [{"name": engine.name, "containerPort": engine.port, "protocol": "TCP"}],
        # No liveness probe, and a day to start: either would kill a long recovery.
        "startupProbe": {
            "exec": {"command": list(engine.ready)},
            "periodSeconds": 5,
            "timeoutSeconds": 15,
            "failureThreshold": 17280,
        },
        # A command would cost the node a process every few seconds, for each Database.
        "readinessProbe": {"tcpSocket": {"port": engine.name}, "timeoutSeconds": 5},
    }
    if storage.extensions:
        served["env"].append({"name": "EXTENSIONS", "value": " ".join(storage.extensions)})
    pod = pod_spec(served, {"/data": named.claim}, {"/tmp": {}, **engine.scratch})
    if postgis.NAME in storage.extensions:
        postgis.adapt(pod)
    annotations = {SETTINGS_ANNOTATION: settings, _ADMITS_ARCHIVE: "true"}
    metadata = {"labels": named.labels(SERVER), "annotations": annotations}
    spec = {
        "replicas": 1,
        "serviceName": named.server,
        "selector": {"matchLabels": named.selector(SERVER)},
        "updateStrategy": {"type": "OnDelete"},
        "revisionHistoryLimit": 2,
        "template": {"metadata": metadata, "spec": {**pod, "terminationGracePeriodSeconds": 120}},
    }
    return named.new(kinds.STATEFULSET, named.server, SERVER, spec=spec)


def is_serving(pod: Pod | None, settings: str) -> bool:
    return pod is not None and pod.is_ready and pod.annotations.get(SETTINGS_ANNOTATION) == settings


def admits_archive(pod: Pod) -> bool:
    return _ADMITS_ARCHIVE in pod.annotations


def must_restart(server: Obj | None, pod: Pod | None, settings: str) -> bool:
    """Whether to delete the Pod, so that the StatefulSet makes it from its present template."""
    if server is None or pod is None or not names.is_owned_by(pod.obj, server):
        return False
    status, template = server.get("status", {}), names.annotations_of(server["spec"]["template"])
    is_seen = status.get("observedGeneration") == server["metadata"]["generation"]
    if not is_seen or template.get(SETTINGS_ANNOTATION) != settings:
        return False  # the new Pod would be made from the old template
    is_older = pod.labels.get("controller-revision-hash") != status.get("updateRevision")
    return pod.annotations.get(SETTINGS_ANNOTATION) != settings or (is_older and not pod.is_ready)


def fault(pod: Pod) -> str:
    """Why the server does not come up; empty while waiting may be all it needs."""
    for one in pod.containers.values():
        if one.cannot_pull:
            setting = postgis.NAME if one.name == postgis.STEP else one.name
            setting = "pgvector" if "pgvector" in one.image else setting
            return (
                f"the node can't pull {one.image}; an admin can name another with --{setting}-image"
            )
        if one.waiting_reason == "CrashLoopBackOff" and (last := one.earlier_exit):
            if last.reason == "OOMKilled":
                return "the server ran out of memory; raise resources.limits.memory"
            return f"the server exited with code {last.code}: {last.log.strip()[-1000:]}"
    return ""


def lost_node(pod: Pod, now: datetime) -> str:
    """A StatefulSet makes no new Pod until the node has confirmed that the old one stopped."""
    if pod.is_stranded:
        return f"the server is down: {silent_node(pod.node)}"
    if not pod.deleted or seconds_since(pod.deleted, now) < _OVERDUE_SECONDS:
        return ""
    return (
        f"Pod {pod.name} should have stopped at {pod.deleted}, but its node does not answer."
        " Bring the node back; or make sure that it is off, and then delete the Node or run"
        f" `kubectl delete pod {pod.name} -n {pod.key.namespace} --force`"
    )


def progress(named: Names, pod: Pod | None, claim: Obj | None) -> str:
    """What a server that is not ready waits for."""
    if pod is None:
        return f"Waiting for its Pod; if that lasts: kubectl describe statefulset {named.server}"
    if pod.unscheduled is None:
        return "The server is starting"
    if claim is None or claim.get("status", {}).get("phase") != "Pending":
        return f"Waiting for a node: {pod.unscheduled.message}"
    if not claim["spec"].get("storageClassName"):
        return "The cluster has no default StorageClass; set storageClassName"
    return f"Waiting for a volume; if that lasts: kubectl describe pvc {named.claim}"
