"""Can the Services of one namespace be built: its standing, admission, Secrets and registries."""

from collections.abc import AsyncIterator, Awaitable, Iterator
from typing import Any

from koptan.api.ci import CISpec
from koptan.build.credentials import BuildCredentials
from koptan.build.image_stage import publish
from koptan.build.logins import CONFIG_KEY
from koptan.build.pod import Parts, build_pod
from koptan.build.privileges import pod_security_level
from koptan.build.request import requested_build
from koptan.build.steps import BuildJob
from koptan.forges import github_app, tokens
from koptan.install.doctor.findings import DoctorFinding, failure, ok, warning
from koptan.kube import kinds, names
from koptan.kube.client import ApiError, Client
from koptan.kube.kinds import Key, Obj, key_of
from koptan.kube.names import CONSENT_LABEL, labels_of
from koptan.kube.secrets import SecretMissing, SecretProblem, Secrets
from koptan.network import Network
from koptan.settings import Settings

_REFERRERS = (kinds.SERVICE, kinds.CIPLUGIN, kinds.SELFSERVICE, kinds.ALERT)
# Fields that name a Secret by a string, and the key that it must have. A volume's may have any.
_KEY_BY_FIELD = {"credentialsSecret": CONFIG_KEY, "keySecret": publish.KEY, "secret": ""}


async def check_standing(
    client: Client, settings: Settings, name: str
) -> AsyncIterator[DoctorFinding]:
    if settings.watch_namespace and name not in settings.watch_namespace:
        yield failure(f"no operator watches namespace {name}", "add it to watchNamespace")
        return
    namespace = await client.get(kinds.NAMESPACE, "", name)
    if namespace is None:
        yield failure(f"namespace {name} does not exist", f"kubectl create namespace {name}")
    elif name in settings.protected_namespaces:
        yield failure(f"namespace {name} is protected", "use another, or edit protectedNamespaces")
    elif settings.require_namespace_consent and labels_of(namespace).get(CONSENT_LABEL) != "true":
        cure = f"kubectl label namespace {name} {CONSENT_LABEL}=true --overwrite"
        yield failure(f"namespace {name} has not opted in", cure)
    else:
        yield await _admission(client, settings, name)


async def _admission(client: Client, settings: Settings, namespace: str) -> DoctorFinding:
    """A dry run asks the real admission chain: labels, cluster defaults and policy engines."""
    pod = _build_pod(settings, namespace)
    try:
        await client.request("POST", kinds.POD.path(namespace), body=pod, params={"dryRun": "All"})
    except ApiError as error:
        if not error.is_refusal or " cannot create resource " in error.message:
            raise
        level = pod_security_level(settings)
        relabel = (
            f"kubectl label namespace {namespace} {names.POD_SECURITY_LABEL}={level} --overwrite"
        )
        cure = relabel if "PodSecurity" in error.message else "let that rule admit build Pods"
        return failure(f"namespace {namespace} refuses a build Pod: {error.message}", cure)
    return ok(f"namespace {namespace} is served, and admits a build Pod")


def _build_pod(settings: Settings, namespace: str) -> Obj:
    """The very Pod that the operator would make for a plain Service."""
    spec = {
        "service": {"name": "doctor"},
        "source": {"repo": "https://git.example/app"},
        "revision": "0" * 40,
        "dockerfileConfigMap": "doctor",
    }
    build = requested_build(Key(namespace, "doctor"), CISpec.model_validate(spec), settings)
    job = BuildJob(build, settings, Network())
    return build_pod(job, Parts([], [], BuildCredentials()), "koptan-doctor-dry-run", 1)


async def check_secrets(
    client: Client, settings: Settings, namespace: str, services: Awaitable[list[Obj]]
) -> AsyncIterator[DoctorFinding]:
    secrets = Secrets(client, settings.allow_unlabeled_secrets)
    faults: dict[str, list[str]] = {}
    answers: dict[str, str] = {}
    for kind in _REFERRERS:
        needs_label = kind != kinds.ALERT
        for obj in await (services if kind == kinds.SERVICE else client.list_all(kind, namespace)):
            for reference in _references(obj.get("spec", {})):
                # Many Services name the same Secret, which is read once.
                question = names.fingerprint([reference, needs_label])
                if question not in answers:
                    answers[question] = await _fault(secrets, namespace, reference, needs_label)
                if fault := answers[question]:
                    faults.setdefault(fault, []).append(f"{kind.name} {key_of(obj)}")
    for fault, users in faults.items():
        yield failure(f"{_first_and_more(users)}: {fault}")
    if not faults:
        yield ok(f"each one that is named in namespace {namespace} can be used")


def _first_and_more(users: list[str]) -> str:
    others = len(set(users)) - 1
    return f"{users[0]} and {others} more" if others else users[0]


def _references(value: Any, field: str = "") -> Iterator[Obj]:
    """Every mention of a Secret in a spec."""
    if field in _KEY_BY_FIELD and value and isinstance(value, str):
        yield {"name": value, "key": _KEY_BY_FIELD[field]}
    elif isinstance(value, dict) and field.endswith(("ecretRef", "secretKeyRef")):
        yield value
    elif isinstance(value, dict):
        for name, inner in value.items():
            yield from _references(inner, name)
    elif isinstance(value, list):
        for item in value:
            yield from _references(item)


async def _fault(secrets: Secrets, namespace: str, reference: Obj, needs_label: bool) -> str:
    try:
        secret = await secrets.read(namespace, reference["name"], needs_label=needs_label)
        # For an ssh repository, the reference's key is a default that is never read.
        is_ssh = "ssh-privatekey" in secret.data and reference.get("key") == "token"
        if tokens.uses_app(secret, reference.get("key", "")):
            secret.raw(github_app.ID_KEY)
        elif reference.get("key") and not reference.get("optional"):
            secret.raw("known_hosts" if is_ssh else reference["key"])
    except SecretProblem as problem:
        is_harmless = isinstance(problem, SecretMissing) and reference.get("optional")
        return "" if is_harmless else problem.message
    return ""


async def check_registries(
    settings: Settings, namespace: str, services: Awaitable[list[Obj]]
) -> AsyncIterator[DoctorFinding]:
    findings: dict[DoctorFinding, None] = {}
    without_login = []
    for service in await services:
        if service["spec"]["source"].get("image"):
            continue  # it pushes nothing
        image = service["spec"].get("image", {})
        registry = image.get("registry", "").strip("/") or settings.default_registry
        host = registry.partition("/")[0].lower()
        if host == "docker.io" and not image.get("credentialsSecret"):
            without_login.append(f"Service {key_of(service)}")
        findings |= dict.fromkeys(_doubts_about(host, settings))
    if without_login:
        message = f"{_first_and_more(without_login)}: a push to docker.io with no credentials"
        cure = "set image.credentialsSecret, or another image.registry or defaultRegistry"
        findings[failure(message, cure)] = None
    for finding in findings or [ok(f"no setting is in the way of a push from {namespace}")]:
        yield finding


def _doubts_about(host: str, settings: Settings) -> Iterator[DoctorFinding]:
    name = host.partition(":")[0]
    near = [entry for entry in settings.insecure_registries if entry.partition(":")[0] == name]
    if near and host not in near:
        yield warning(
            f"images go to {host}, but insecureRegistries has {near[0]}: the port must match",
            f"list {host} there, unless it has a trusted certificate",
        )
    if name.endswith((".svc", ".cluster.local")):
        yield warning(
            f"nodes pull from {host}, and they don't use the cluster's DNS",
            "unless that is done, give each node a hosts.toml for it: see docs/registries.md",
        )
