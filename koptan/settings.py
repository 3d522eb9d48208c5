"""The operator's settings. A flag wins over its variable, which wins over the default."""

import ipaddress
import json
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from koptan.errors import Problem
from koptan.reasons import Reason
from koptan.units import parse_duration

_REGISTRY_HOST = r"(\w[-\w.]*|\[[0-9a-f:]+\])(:[0-9]{1,5})?"


class BindAddress(NamedTuple):
    host: str  # empty means every address
    port: int


def _items(value: Any) -> Any:
    if isinstance(value, str):
        return [item.strip() for item in value.split(",") if item.strip()]
    return value


def _pairs(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    pairs = [item.partition("=") for item in _items(value)]
    if not all(key.strip() and equals for key, equals, _ in pairs):
        raise ValueError("write it as name=value,name=value")
    return {key.strip(): item.strip() for key, _, item in pairs}


def _registry(value: str) -> str:
    """A registry as image names spell it, from the ways that people paste one."""
    host, slash, path = re.sub(r"^https?://", "", value.strip()).strip("/").partition("/")
    name = host.lower() + slash + path
    if not re.fullmatch(rf"{_REGISTRY_HOST}(/[a-z0-9][-\w.]*)*", name, re.ASCII):
        raise ValueError(f"{value!r} is not a registry; write host or host:port")
    return name


def _registry_host(value: str) -> str:
    if "/" in (host := _registry(value)):
        raise ValueError(f"{value!r} has a path; write only host or host:port")
    return host


def _package_mirror(url: str) -> str:
    if "@" in url or "?" in url:
        raise ValueError(
            "a mirror's URL shows in Pods and images, so it can hold no login and no query;"
            " give a login in build.secrets"
        )
    if not re.fullmatch(rf"https?://{_REGISTRY_HOST}(/[-\w.~%+:]*)*", url, re.ASCII):
        raise ValueError(f"{url!r} is not a mirror; write https://host/path")
    return url.rstrip("/")


def _prometheus(url: str) -> str:
    if url and not re.fullmatch(rf"https?://{_REGISTRY_HOST}(/[-\w.~]*)*", url, re.ASCII):
        raise ValueError("write http://host:port, with no login and no query: teams can read it")
    return url.rstrip("/")


def _bind_address(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if value in ("", "0"):
        return None
    host, colon, port = value.rpartition(":")
    if not colon or not port.isdecimal() or int(port) > 65535:
        raise ValueError(f"{value!r} is not an address; write :8081, host:8081, or 0 for off")
    return BindAddress(host.strip("[]"), int(port))


def _profile(value: str) -> str:
    if not re.fullmatch(r"|Unconfined|RuntimeDefault|[Ll]ocalhost/\S+", value):
        raise ValueError("write Unconfined, RuntimeDefault or Localhost/<profile>")
    return value


def _log_level(value: str) -> str:
    if not re.fullmatch(r"debug|info|warn|error|panic|[0-9]+", value.lower()):
        raise ValueError("write debug, info, warn, error, panic or a verbosity such as 2")
    return value.lower()


Seconds = Annotated[
    float, BeforeValidator(lambda v: parse_duration(v) if isinstance(v, str) else v)
]
Interval = Annotated[Seconds, Field(gt=0)]
Words = Annotated[list[str], BeforeValidator(_items)]
Registry = Annotated[str, AfterValidator(_registry)]
RegistryHosts = Annotated[
    list[Annotated[str, AfterValidator(_registry_host)]], BeforeValidator(_items)
]
Mirrors = Annotated[dict[Registry, Registry], BeforeValidator(_pairs)]
PackageKind = Literal["pypi", "npm", "maven", "go", "cargo", "rubygems", "nuget", "hex", "apt"]
PackageMirrors = Annotated[
    dict[PackageKind, Annotated[str, AfterValidator(_package_mirror)]], BeforeValidator(_pairs)
]
IpNetwork = ipaddress.IPv4Network | ipaddress.IPv6Network
Ranges = Annotated[
    list[IpNetwork],
    BeforeValidator(lambda v: [ipaddress.ip_network(item, strict=False) for item in _items(v)]),
]
Namespaces = Annotated[
    list[Annotated[str, Field(pattern=r"^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$")]],
    BeforeValidator(_items),
]
Labels = Annotated[dict[str, str], BeforeValidator(_pairs)]
JsonList = Annotated[
    list[dict[str, Any]],
    BeforeValidator(lambda v: json.loads(v or "[]") if isinstance(v, str) else v),
]
_FROM_JSON = BeforeValidator(lambda v: json.loads(v or "{}") if isinstance(v, str) else v)
JsonMap = Annotated[dict[str, str], _FROM_JSON]
Amount = Annotated[
    str, BeforeValidator(str), Field(pattern=r"^[0-9]+(\.[0-9]+)?([KMGT]i|[mkMGT])?$")
]
Sizes = Annotated[
    dict[Literal["requests", "limits"], dict[Literal["cpu", "memory"], Amount]], _FROM_JSON
]
Address = Annotated[BindAddress | None, BeforeValidator(_bind_address)]
Profile = Annotated[str, AfterValidator(_profile)]
Port = Annotated[int, Field(ge=1, le=65535)]
ImageName = Annotated[str, Field(pattern=r"^\S+$")]

_TOOL_PREFIXES = (
    "kubectl.kubernetes.io/,meta.helm.sh/,helm.sh/,argocd.argoproj.io/,config.kubernetes.io/,"
    "internal.config.kubernetes.io/,kustomize.config.k8s.io/,kustomize.toolkit.fluxcd.io/,"
    "helm.toolkit.fluxcd.io/,fluxcd.io/,flux.weave.works/,weave.works/"
)
_CODEQL_BUNDLE = (
    "https://github.com/github/codeql-action/releases/download/codeql-bundle-v2.27.2/"
    "codeql-bundle-linux64.tar.gz"
)
# Secrets have a variable and no flag, as anyone on the node can read a process's arguments.
SECRET_SETTINGS = ("agent_key", "push_secret")


def _setting(default: Any, description: str, **constraints: Any) -> Any:
    """Defaults are written as an admin would type them, which is how the docs show them."""
    return Field(default, description=description, **constraints)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="KOPTAN_", enable_decoding=False, frozen=True)

    # Builds
    default_registry: Registry = _setting("docker.io", "For Services that name no registry.")
    insecure_registries: RegistryHosts = _setting(
        "", "Registries (host or host:port) with plain HTTP or an untrusted certificate."
    )
    registry_mirrors: Mirrors = _setting("", "For FROM images: docker.io=mirror.corp/hub,...")
    package_mirrors: PackageMirrors = _setting(
        "", "For builds: pypi=URL,npm=URL, and maven, go, cargo, rubygems, nuget, hex, apt."
    )
    clone_image: ImageName = _setting("docker.io/alpine/git:2.47.2", "The clone step's image.")
    build_image: ImageName = _setting("quay.io/buildah/stable:v1.43.0", "The build step's image.")
    build_timeout: Interval = _setting("30m", "The deadline of a build that sets none.")
    build_cache: bool = _setting(True, "Keep layers and package caches between builds.")
    build_cache_size: str = _setting(
        "10Gi",
        "The claim that each Service gets for them; 0 keeps layers in the registry instead.",
        pattern=r"^(0|[0-9]+[MGT]i?)$",
    )
    fast_builds: bool = _setting(
        True, "Where only copied files changed, replace their layer with no build Pod."
    )
    max_concurrent_builds: int = _setting(10, "Builds at once; 0 is no limit.", ge=0)
    max_builds_per_namespace: int = _setting(5, "The same, for each namespace.", ge=0)
    build_node_selector: Labels = _setting("", "Nodes for build Pods: label=value,...")
    build_tolerations: JsonList = _setting("", "Tolerations of build Pods, as a JSON list.")
    build_seccomp_profile: Profile = _setting(
        "", "Unconfined or Localhost/<profile>, for nodes whose default stops buildah."
    )
    build_apparmor_profile: Profile = _setting("", "The same, for AppArmor.")
    build_sys_admin: bool = _setting(
        False, "Give builds CAP_SYS_ADMIN, for nodes that allow no user namespaces."
    )
    build_disk: str = _setting(
        "4Gi",
        "The ephemeral-storage that a build requests; 0 is none.",
        pattern=r"^(0|[0-9]+[MGT]i?)$",
    )
    registry_service_account: str = _setting(
        "",
        "Log in to ECR, Artifact Registry and ACR as each namespace's ServiceAccount of this name.",
        pattern=r"^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$",
    )
    sonar_image: ImageName = _setting(
        "docker.io/sonarsource/sonar-scanner-cli:11", "The SonarQube step's image."
    )
    codeql_image: ImageName = _setting(
        "docker.io/library/python:3.12-slim-bookworm", "The CodeQL step's image."
    )
    codeql_bundle_url: str = _setting(_CODEQL_BUNDLE, "The CodeQL bundle.", pattern=r"^https://")
    codeql_bundle_sha256: str = _setting(
        "", "Its checksum. Default: the one published beside it.", pattern=r"^([0-9a-fA-F]{64})?$"
    )

    # Checking, signing and patching images
    skopeo_image: ImageName = _setting(
        "quay.io/skopeo/stable:v1.22.0",
        "Pushes a preview's image, copies one for a scanner, and tags one that passed.",
    )
    syft_image: ImageName = _setting("docker.io/anchore/syft:v1.44.0", "Makes SBOMs.")
    cosign_image: ImageName = _setting("ghcr.io/sigstore/cosign/cosign:v3.0.4", "Signs images.")
    signing_key_secret: str = _setting(
        "",
        "The cosign key (namespace/name) for Services that name none. It stays in that namespace.",
        pattern=r"^([a-z0-9][-a-z0-9]*/[a-z0-9][-a-z0-9.]*)?$",
    )
    signing_legacy_format: bool = _setting(
        False, "Also write .sig and .att tags, for verifiers that read no Sigstore bundle."
    )
    base_image_interval: Interval = _setting("1h", "How often a followed base image is checked.")

    # Git, alerts and agents
    poll_interval: Interval = _setting("1m", "How often git is asked about a Service.")
    retry_interval: Interval = _setting("1m", "How often a failed object is tried again.")
    alert_retry_interval: Interval = _setting("30s", "How often a failed delivery is retried.")
    allowed_destinations: Ranges = _setting(
        "", "CIDR ranges exempt from the address guard on alerts, forges and git hosts."
    )
    push_bind_address: Address = _setting("0", "Where push webhooks are received; 0 is off.")
    push_secret: SecretStr = _setting("", "The secret that push webhooks are signed with.")
    agent_image: str = _setting("", "The agent's image, from Dockerfile.agent.", pattern=r"^\S*$")
    agent_key: SecretStr = _setting("", "Agent tokens derive from it; unset, agents are off.")
    bootstrap_agent_key: bool = _setting(False, "Create or check the agent key, then exit.")
    agent_key_secret_name: str = _setting("koptan-agent-key", "The Secret that bootstrap writes.")
    agent_key_secret_key: str = _setting("key", "The key in that Secret.")

    # Databases
    postgres_image: ImageName = _setting(
        "docker.io/library/postgres:{version}-trixie", "PostgreSQL; {version} is its major version."
    )
    pgvector_image: ImageName = _setting(
        "docker.io/pgvector/pgvector:pg{version}-trixie", "The same, with the extension vector."
    )
    postgis_image: ImageName = _setting(
        "ghcr.io/cloudnative-pg/postgis:{version}-3-standard-trixie",
        "The same, with postgis and vector; for a new Cluster of CloudNativePG too.",
    )
    valkey_image: ImageName = _setting(
        "docker.io/valkey/valkey:{version}", "Valkey; {version} is its major version."
    )
    mysql_image: ImageName = _setting("docker.io/library/mysql:{version}", "The same, for MySQL.")
    volume_copy_delay: Interval = _setting(
        "10m", "How old a Service is before its volumes get copies in the cluster."
    )
    restic_image: ImageName = _setting(
        "docker.io/restic/restic:0.18.1", "Copies a namespace to its store outside the cluster."
    )
    python_image: ImageName = _setting(
        "docker.io/library/python:3.12-slim", "Lists objects and reads SQLite for those copies."
    )
    cloudnative_pg_image: ImageName = _setting(
        "ghcr.io/cloudnative-pg/postgresql:{version}-standard-trixie",
        "PostgreSQL for a new Cluster of CloudNativePG.",
    )

    # Publishing apps
    apps_domain: str = _setting(
        "",
        "Gives each app the host <service>.<namespace>.<domain>.",
        pattern=r"^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$",
    )
    apps_http_port: Port = _setting(80, "The port in apps' http:// addresses.")
    apps_https_port: Port = _setting(443, "The port in their https:// addresses.")
    ingress_class: str = _setting("", "The class of apps' Ingresses. Default: the cluster's.")
    gateway: str = _setting(
        "",
        "Publish apps on this Gateway (namespace/name), not through Ingresses.",
        pattern=r"^([^/\s]+/[^/\s]+)?$",
    )
    cluster_issuer: str = _setting("", "A cert-manager ClusterIssuer: every Ingress gets TLS.")
    ingress_annotations: JsonMap = _setting("", "Annotations of every app's Ingress.")
    allowed_ingress_annotations: Words = _setting(
        "", "The annotations that expose.annotations may set; * stands for any text."
    )

    prometheus_url: Annotated[str, AfterValidator(_prometheus)] = _setting(
        "", "A Prometheus that scrapes apps, for their metrics of over 24 hours."
    )

    # Apps' Pods. A change holds from each app's next release on.
    app_restricted: bool = _setting(False, "The default of pod.restricted.")
    app_service_links: bool = _setting(False, "The default of pod.serviceLinks.")
    app_node_selector: Labels = _setting("", "Nodes for apps' Pods: label=value,...")
    app_tolerations: JsonList = _setting("", "The default of pod.tolerations, as a JSON list.")
    app_pod_annotations: JsonMap = _setting("", "Annotations of every app's Pods.")
    app_resources: Sizes = _setting("", "The requests and limits of an app that sets none.")
    app_sizes_from_limit_range: bool = _setting(
        False, "Give an app that sets no size none, so that its namespace's LimitRange does."
    )
    app_proxy: bool = _setting(True, "Run a proxy beside each published app.")
    proxy_image: ImageName = _setting("docker.io/library/haproxy:2.6-alpine", "That proxy's image.")
    proxy_resources: Sizes = _setting("", "Its size. Default: 10m to 500m, and 24Mi to 128Mi.")

    # Tenancy
    watch_namespace: Namespaces = _setting("", "Serve only these namespaces. Default: all.")
    protected_namespaces: Namespaces = _setting("kube-system", "Koptan runs nothing in these.")
    require_namespace_consent: bool = _setting(
        False, "Serve only namespaces labelled koptan.felukka.org/enabled=true."
    )
    allow_unlabeled_secrets: bool = _setting(False, "Use Secrets without the credentials label.")
    allow_force_adopt: bool = _setting(False, "Honour koptan.felukka.org/force-adopt.")
    annotation_deny_prefixes: Words = _setting(
        _TOOL_PREFIXES, "Labels and annotations of a Service that are not copied to its app."
    )
    openshift: bool = _setting(False, "Leave user ids to OpenShift, and let it admit builds.")
    sync_period: Interval = _setting("5m", "The sweep that catches missed events.")
    self_heal_interval: Seconds = _setting("45s", "Re-check of unsettled objects; 0 is off.")
    orphan_audit_interval: Seconds = _setting("0", "Deletes ownerless children; 0 is off.")

    # Process
    kubeconfig: str = _setting("", "A kubeconfig. Default: KUBECONFIG, or the Pod's account.")
    leader_elect: bool = _setting(False, "Write only while holding the Lease.")
    health_probe_bind_address: Address = _setting(":8081", "/healthz and /readyz; 0 is off.")
    metrics_bind_address: Address = _setting("0", "/metrics; 0 is off.")
    metrics_secure: bool = _setting(True, "Serve metrics over HTTPS, to authorised callers.")
    metrics_cert_path: str = _setting("", "The certificate's folder. Default: self-signed.")
    metrics_cert_name: str = _setting("tls.crt", "The certificate's file.")
    metrics_cert_key: str = _setting("tls.key", "Its key's file.")
    enable_http2: bool = _setting(False, "Accepted; the servers speak only HTTP/1.1, and say so.")
    webhook_cert_path: str = _setting("", "Accepted; there is no admission webhook.")
    webhook_cert_name: str = _setting("tls.crt", "Accepted; there is no admission webhook.")
    webhook_cert_key: str = _setting("tls.key", "Accepted; there is no admission webhook.")
    zap_devel: bool = _setting(False, "Default to console output, at debug level.")
    zap_log_level: Annotated[str, AfterValidator(_log_level)] = _setting(
        "info", "debug, info, warn, error, panic, or a verbosity."
    )
    zap_encoder: Literal["json", "console"] = _setting("json", "json or console.")
    zap_stacktrace_level: Literal["info", "warn", "error", "panic"] = _setting(
        "error", "The level from which stack traces are logged."
    )
    zap_time_encoding: Literal["epoch", "millis", "nano", "iso8601", "rfc3339", "rfc3339nano"] = (
        _setting("rfc3339", "epoch, millis, nano, iso8601, rfc3339 or rfc3339nano.")
    )

    def database_image(self, engine: str) -> str:
        """With {version} still in it."""
        return str(getattr(self, f"{engine}_image"))

    @classmethod
    def load(cls, flags: Mapping[str, Any]) -> Self:
        """Settings from the flags that were given, keyed by field name, and the environment."""
        try:
            return cls(**flags)
        except ValidationError as error:
            lines = [
                f"{flag_name(name)} ({variable_name(name)}): "
                + detail["msg"].removeprefix("Value error, ")
                for detail in error.errors()
                for name in [str(detail["loc"][0])]
            ]
            raise Problem(Reason.INVALID_SETTING, "\n".join(lines)) from None


def flag_name(setting: str) -> str:
    return "--" + setting.replace("_", "-")


def variable_name(setting: str) -> str:
    return f"KOPTAN_{setting.upper()}"
