"""A rehearsal's Job. The copies lie in its Pod's own folders, so they end with it in any case."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from math import ceil
from urllib.parse import quote, urlsplit

from koptan.api.pipeline import HealthCheck
from koptan.api.run import REHEARSAL, AppResources
from koptan.kube import kinds, names
from koptan.kube.job_pods import JOB_ANNOTATIONS
from koptan.kube.kinds import Obj, key_of
from koptan.release import lines, pods, values
from koptan.release.app import CONTAINER, App, inner_host, labels
from koptan.release.rehearsal.variables import LOOPBACK, Login, own_hosts, rehearsed
from koptan.units import parse_duration

# The migration has the usual name, under which `koptan logs` reads it.
MIGRATION, OLD_CODE, ASKER = CONTAINER, "old-code", "ask"
# What the copies may take on top of the command's timeout. It ends a Job that no operator does.
_COPY_SECONDS = 6 * 3600
_DNS_PORT, _ISTIOD_PORT = 53, 15012


@dataclass(frozen=True)
class RehearsalRun:
    """What one Job tries."""

    name: str
    new: App
    old: App | None
    # Without the migration, it shows whether the old code runs in a rehearsal at all.
    migrates: bool = True
    paths: Sequence[str] = ()  # of the rollout's checks

    @property
    def apps(self) -> list[App]:
        return [app for app in (self.new if self.migrates else None, self.old) if app]


@dataclass(frozen=True)
class DatabaseCopies:
    """The Pod's first containers, which leave a copy of each Database running."""

    containers: Sequence[Obj]
    volumes: Sequence[Obj]
    logins: Mapping[str, Login]  # by the Secret of the Database itself


def job(
    trial: RehearsalRun, servers: DatabaseCopies, copied: Mapping[str, bytes], python_image: str
) -> Obj:
    """`copied` has the values of both releases, by key."""
    new, old, command = trial.new, trial.old, trial.new.settings.release
    assert command
    steps, volumes = list(servers.containers), list(servers.volumes)

    def add(name: str, app: App, line: str, size: AppResources | None, **more: str) -> None:
        container, mounted = _confined(name, app, line, size, command.rehearse_with)
        container["env"] = rehearsed(app, servers.logins, copied, command.rehearse_with)
        steps.append(container | more)
        volumes.extend(mounted)

    if trial.migrates:
        add(MIGRATION, new, command.command, command.resources)
    if old:
        add(OLD_CODE, old, old.settings.command, None, restartPolicy="Always")
        steps.append(_asker(old, trial.paths, python_image))
    usual = pods.template(new, REHEARSAL, "")["spec"]
    pull_secrets = dict.fromkeys(app.settings.image_pull_secret for app in trial.apps)
    hosts = sorted({host for app in trial.apps for host in own_hosts(app)})
    spec = {
        "initContainers": steps[:-1],
        "containers": steps[-1:],
        "volumes": volumes,
        "hostAliases": [{"ip": LOOPBACK, "hostnames": hosts}],
        "restartPolicy": "Never",
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "terminationGracePeriodSeconds": 2,
        "imagePullSecrets": [{"name": name} for name in pull_secrets if name],
        **{field: usual[field] for field in ("nodeSelector", "tolerations") if field in usual},
    }
    marks = _labels(new.cd) | {names.RELEASE_LABEL: str(new.release.number)}
    # Only the admin's annotations: by its own, an app gets a cloud role or a vault's secrets.
    annotations = JOB_ANNOTATIONS | (new.environment.pod.annotations or {})
    body = {
        "template": {"metadata": {"labels": marks, "annotations": annotations}, "spec": spec},
        # Unlike a migration, it can begin again after a drain.
        "backoffLimit": 2,
        "podFailurePolicy": {
            "rules": [
                {"action": "Count", "onPodConditions": [{"type": "DisruptionTarget"}]},
                {"action": "FailJob", "onExitCodes": {"operator": "NotIn", "values": [0]}},
            ]
        },
        "activeDeadlineSeconds": _COPY_SECONDS + ceil(parse_duration(command.timeout)),
    }
    obj = kinds.JOB.new(key_of(new.cd).namespace, trial.name, spec=body)
    obj["metadata"]["labels"] = dict(marks)
    return obj


def network_policy(cd: Obj) -> Obj:
    """For what no variable shows, such as a key in the image or a webhook's address in a row."""
    databases = {"matchExpressions": [{"key": names.DATABASE_LABEL, "operator": "Exists"}]}

    def namespace(name: str) -> Obj:
        return {"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": name}}}

    spec = {
        "podSelector": {
            "matchLabels": {names.CD_LABEL: key_of(cd).name, names.PROCESS_LABEL: REHEARSAL}
        },
        "policyTypes": ["Ingress", "Egress"],
        "egress": [
            # Each asks for its password, which only the container that takes the dump has.
            {"to": [{"podSelector": databases}]},
            {"ports": [{"port": _DNS_PORT, "protocol": protocol} for protocol in ("UDP", "TCP")]},
            # A mesh's proxy lets nothing start until it has reached its control plane.
            {"to": [namespace("istio-system")], "ports": [{"port": _ISTIOD_PORT}]},
            {"to": [namespace("linkerd")]},
        ],
    }
    name = names.bounded(f"{key_of(cd).name}-rehearsal")
    obj = kinds.NETWORK_POLICY.new(key_of(cd).namespace, name, spec=spec)
    obj["metadata"]["labels"] = _labels(cd)
    return obj


def _labels(cd: Obj) -> dict[str, str]:
    return labels(cd, "job") | {names.PROCESS_LABEL: REHEARSAL}


def _confined(
    name: str, app: App, line: str, size: AppResources | None, kept: Sequence[str]
) -> tuple[Obj, list[Obj]]:
    """An app's container with no variables, and its volumes: empty, but for Secrets that are kept.

    Each field is chosen by name, so that what Pods gain later does not get in by itself.
    """
    spec = pods.template(app, REHEARSAL, line, size)["spec"]
    usual = spec["containers"][0]
    fields = ("image", "command", "resources", "terminationMessagePolicy")
    container = {"name": name, **{field: usual[field] for field in fields}, "volumeMounts": []}
    # The containers run as different users, so each gets what its Pod would have had.
    context = spec.get("securityContext", {}) | usual.get("securityContext", {})
    container["securityContext"] = {k: v for k, v in context.items() if not k.startswith("fsGroup")}
    sources = {source["name"]: source for source in spec.get("volumes", [])}
    volumes = []
    for volume in app.settings.volumes:
        is_login = f"{values.LOGIN}/{volume.secret}" in app.release.values
        is_kept = volume.secret and volume.name in kept and not is_login
        source = sources[volume.name] if is_kept else {"emptyDir": {}}
        volumes.append(source | {"name": f"{name}-{volume.name}"})
        mount = {"name": volumes[-1]["name"], "mountPath": volume.mount_path}
        container["volumeMounts"].append(mount)
    return container, volumes


def _asker(app: App, paths: Sequence[str], image: str) -> Obj:
    check, address = app.settings.health_check, app.settings.address
    front = (address and address.path) or "/"
    # With no health check, the app need not speak HTTP, so only a server's error counts.
    requests = [(check.path, 200, 399) if check else (front, 0, 499)]
    # A check may be for the new code, so the old need not know its path.
    requests += [(path, 100, 499) for path in paths]
    host = urlsplit(app.environment.url).hostname or inner_host(app.cd)
    words = [app.settings.port, host, (check or HealthCheck()).startup_seconds]
    for path, lowest, highest in requests:
        words += [quote(path, safe="/?&=%:+,;@"), lowest, highest]
    script = (files(__package__) / "ask.py").read_text()
    return {
        "name": ASKER,
        "image": image,
        "command": [lines.literal(str(word)) for word in ("python3", "-c", script, *words)],
        "resources": {
            "requests": {"cpu": "10m", "memory": "32Mi"},
            "limits": {"cpu": "500m", "memory": "64Mi"},
        },
        "terminationMessagePolicy": "FallbackToLogsOnError",
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": 65534,
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "seccompProfile": {"type": "RuntimeDefault"},
        },
    }
