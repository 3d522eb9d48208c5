"""The build Pod, as a pure function of the build."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from koptan.build import login_apart, privileges, steps
from koptan.build.bases import places_of
from koptan.build.credentials import BuildCredentials
from koptan.build.layer_cache import lasting_runs
from koptan.build.logins import CONFIG_KEY
from koptan.build.registries import cache_repository, registries_conf
from koptan.build.request import ARCHITECTURE_LABEL, WantedBuild
from koptan.build.resources import sized
from koptan.build.steps import BuildJob
from koptan.dockerfile import Stage
from koptan.kube import kinds, names
from koptan.kube.job_pods import NOT_EVICTED
from koptan.kube.kinds import Key, Obj
from koptan.kube.pods import Pod
from koptan.registry.client import entry_for
from koptan.registry.names import host_of
from koptan.units import parse_quantity

RETRY_KEY = f"{names.PREFIX}circumstances"
NUMBER = f"{names.PREFIX}build-number"
_FUNCTIONS = (
    *("buildah.sh", "workspace.sh", "describe.sh", "hindrances.sh", "owners.sh"),
    *("stale-cache.sh", "layer-cache.sh", "cache-volume.sh"),
)
NO_SIDECARS = {
    "sidecar.istio.io/inject": "false",
    "linkerd.io/inject": "disabled",
    "kuma.io/sidecar-injection": "disabled",
    "consul.hashicorp.com/connect-inject": "false",
}


@dataclass(frozen=True)
class Parts:
    """What was read from the cluster for a Pod."""

    stages: list[Stage]
    checks: list[Obj]
    credentials: BuildCredentials
    bases: Sequence[str] = ()
    image_stage: str = ""  # a hash of that stage's settings; empty if there is none
    dockerignore: str = ""
    recipe: str = ""
    only_checks: bool = False  # the fast path makes the image, unless a check changes the source
    note: str = ""  # why the fast path declined
    uncached: bool = False  # every instruction runs again
    layer_cache: str = ""  # the digest of the one to start from

    @property
    def has_checks(self) -> bool:
        return bool(self.checks or self.image_stage)


def pushed_image(build: WantedBuild, parts: Parts) -> str:
    """The commit's own tag is for an image that has passed its stage."""
    return f"{build.image}-unchecked" if parts.image_stage else build.image


def pod_name(ci: Obj, build: WantedBuild, number: int) -> str:
    """The same for the same attempt, so that a repeated create finds the Pod that it made."""
    suffix = names.fingerprint([ci["metadata"]["uid"], build.key, number])[:10]
    return f"{build.ci.name}-build-{suffix}"


def rewritten_logins_key(build: WantedBuild) -> Key:
    return Key(build.ci.namespace, f"{build.ci.name}-build-auth")


def known_hosts(job: BuildJob, stages: list[Stage]) -> set[str]:
    """The registries that the build uses, as far as can be told without running it."""
    mirrors = [f"{mirror}/" for mirror in job.settings.registry_mirrors.values()]
    bases = [stage.base for stage in stages if "$" not in stage.base.partition("/")[0]]
    return {host_of(name) for name in (job.build.repository, *mirrors, *bases)}


def cache_claim(build: WantedBuild) -> Obj | None:
    """Named after its size and class, which can't be changed in place."""
    ci, volume = build.ci, build.cache_volume
    if volume is None:
        return None
    spec: Obj = {
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": volume.size}},
    }
    if volume.storage_class_name is not None:
        spec["storageClassName"] = volume.storage_class_name
    name = f"{ci.name}-cache-{names.fingerprint(spec)[:6]}"
    claim = kinds.CLAIM.new(ci.namespace, name, spec=spec)
    claim["metadata"]["labels"] = {names.CI_LABEL: ci.name}
    return claim


def retry_key(job: BuildJob, parts: Parts) -> str:
    """A hash of what can make a build fail or pass without changing its image.

    Stored CIs hold it: if an upgrade changes it, every failed build runs again.
    """
    spec = _spec(job, replace(parts, uncached=False), claim="")
    for container in (*spec["initContainers"], *spec["containers"]):
        container.pop("command", None)  # the scripts change with each release
    volume = job.build.options.cache_volume
    if parts.image_stage:
        spec["imageStage"] = parts.image_stage
    return names.fingerprint([spec, volume and volume.wire()])[:12] + parts.credentials.checksum


def retry_key_of(pod: Pod) -> str:
    return pod.annotations.get(RETRY_KEY, "")


def build_pod(job: BuildJob, parts: Parts, name: str, number: int, *, claim: str = "") -> Obj:
    """With `claim`, buildah's storage is kept there."""
    build = job.build
    pod = kinds.POD.new(build.ci.namespace, name, spec=_spec(job, parts, claim))
    tie_to(pod, build.architecture)
    pod["spec"]["containers"][0]["env"] += steps.variables(_argument_variables(build, parts))
    _request_disk(pod["spec"]["containers"][0]["resources"], job.settings.build_disk)
    pod["spec"]["containers"][0]["env"] += steps.variables(_derived_variables(build, parts))
    if parts.checks and parts.recipe:
        for step in (pod["spec"]["initContainers"][0], pod["spec"]["containers"][0]):
            step["env"] += steps.variables({"KOPTAN_SUMMED_DIR": job.source_dir})
    pod["metadata"] |= pod_metadata(build)
    pod["metadata"]["annotations"] |= {
        NUMBER: str(number),
        RETRY_KEY: retry_key(job, parts),
        login_apart.DEFAULT_CONTAINER: steps.BUILD,
        **({names.UNCHECKED: "true"} if parts.image_stage else {}),
    }
    if build.is_preview and parts.credentials.logins:
        login_apart.split(pod, job, private_bases(job, parts))
    return pod


def private_bases(job: BuildJob, parts: Parts) -> list[str]:
    """Those that a preview's build step can't pull, as it has no login."""
    logins, mirrors = parts.credentials.logins, job.settings.registry_mirrors
    if not (job.build.is_preview and logins):
        return []
    return [
        base
        for base in parts.bases
        if any(entry_for(place, logins.entries) for place in places_of(base, mirrors))
    ]


def pod_metadata(build: WantedBuild) -> Obj:
    """The labels and annotations of every Pod of a build."""
    labels = {
        names.CI_LABEL: build.ci.name,
        names.SERVICE_LABEL: build.service,
        names.REVISION_LABEL: build.revision[:12],
        names.COMPONENT_LABEL: "build",
    }
    return {"labels": labels | NO_SIDECARS, "annotations": NOT_EVICTED | NO_SIDECARS}


def pod_rules(job: BuildJob) -> Obj:
    """Where and for how long every Pod of a build runs, and what it goes without."""
    return {
        "restartPolicy": "Never",
        "activeDeadlineSeconds": job.build.timeout_seconds,
        "terminationGracePeriodSeconds": 1,
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "nodeSelector": job.settings.build_node_selector,
        "tolerations": job.settings.build_tolerations,
    }


def tie_to(pod: Obj, architecture: str) -> None:
    """buildah builds for the processor that it runs on, and a check runs what was built."""
    if architecture:
        pod["spec"]["nodeSelector"] = pod["spec"]["nodeSelector"] | {
            ARCHITECTURE_LABEL: architecture
        }


def _argument_variables(build: WantedBuild, parts: Parts) -> dict[str, str]:
    """With these, the build step keeps the cache from outliving an argument's value."""
    if not build.options.args:
        return {}
    return {
        "KOPTAN_ARGUMENTS_HASH": names.fingerprint(build.options.args),
        "KOPTAN_STAGE_LINES": " ".join(str(stage.line) for stage in parts.stages),
    }


def _request_disk(resources: Obj, size: str) -> None:
    """Unless the Service has its own figure. GKE Autopilot evicts a Pod that outgrows this."""
    if size != "0" and not any("ephemeral-storage" in part for part in resources.values()):
        resources["requests"]["ephemeral-storage"] = size


def _spec(job: BuildJob, parts: Parts, claim: str) -> Obj:
    build = job.build
    volumes = _volumes(build, parts.credentials, claim)
    spec = {
        **pod_rules(job),
        "initContainers": [_clone(job, parts.checks, volumes), *map(dict, parts.checks)],
        "containers": [_build_push(job, parts, volumes)],
        "volumes": [{"name": name, **source} for name, source in volumes.items()],
    }
    # Only for private plugin images: naming any pull Secret displaces the ServiceAccount's.
    if parts.checks and build.credentials_secret:
        spec["imagePullSecrets"] = [{"name": build.credentials_secret}]
    return spec


def _volumes(build: WantedBuild, credentials: BuildCredentials, claim: str) -> dict[str, Obj]:
    volumes: dict[str, Obj] = {
        name: {"emptyDir": {}} for name in ("workspace", "reports", "trust", "storage")
    }
    volumes["dockerfile"] = {"configMap": {"name": build.config_map}}
    if ref := build.source.secret_ref:
        volumes["git"] = _secret_volume(ref.name, credentials.git_files)
    if logins := credentials.logins:
        name = rewritten_logins_key(build).name if logins.rewritten else build.credentials_secret
        volumes["registry"] = _secret_volume(name, {"auth.json": CONFIG_KEY})
    if build.options.secrets:
        sources = [
            {"secret": {"name": ref.name, "items": [{"key": ref.key, "path": secret.id}]}}
            for secret in build.options.secrets
            for ref in [secret.secret_ref]
        ]
        volumes["secrets"] = {"projected": {"sources": sources, "defaultMode": 0o400}}
    if claim:
        volumes["cache"] = {"persistentVolumeClaim": {"claimName": claim}}
    return volumes


def _secret_volume(secret: str, keys_by_file: dict[str, str]) -> Obj:
    items = [{"key": key, "path": path} for path, key in keys_by_file.items()]
    return {"secret": {"secretName": secret, "items": items, "defaultMode": 0o400}}


def _read_only(volumes: dict[str, Obj], *wanted: str) -> list[Obj]:
    present = [name for name in wanted if name in volumes]
    return [steps.mount(name, f"/koptan/{name}", read_only=True) for name in present]


def _clone(job: BuildJob, checks: list[Obj], volumes: dict[str, Obj]) -> Obj:
    variables = {
        "KOPTAN_REPO": job.build.source.repo,
        "KOPTAN_REVISION": job.build.revision,
        "KOPTAN_SUBMODULES": str(job.build.source.submodules).lower(),
        **steps.asked_of_clone(checks),
        **job.network.pod_environment(),
    }
    return {
        "name": steps.CLONE,
        "image": job.settings.clone_image,
        "command": steps.script("/bin/sh", "clone.sh", using=["workspace.sh"]),
        "env": steps.variables(variables),
        "resources": sized(job.build.options.resources, ("50m", "64Mi"), ("500m", "256Mi")),
        "volumeMounts": [
            steps.mount("workspace", steps.WORKSPACE),
            steps.mount("trust", steps.TRUST),
            *_read_only(volumes, "git"),
        ],
        "securityContext": steps.POWERLESS_ROOT,
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }


def _build_push(job: BuildJob, parts: Parts, volumes: dict[str, Obj]) -> Obj:
    options = job.build.options
    variables = _build_variables(job, parts.stages)
    variables["KOPTAN_UNCACHED"] = str(parts.uncached).lower()
    variables["KOPTAN_IMAGE"] = pushed_image(job.build, parts)
    mounts = [
        steps.mount("workspace", steps.WORKSPACE),
        steps.mount("storage", "/var/lib/containers"),
        *_read_only(volumes, "dockerfile", "trust", "registry", "secrets"),
    ]
    capabilities = []
    if (volume := job.build.cache_volume) and "cache" in volumes:
        variables["KOPTAN_CACHE_KIB"] = str(int(parse_quantity(volume.size) / 1024))
        mounts.append(steps.mount("cache", "/koptan/cache"))
        capabilities = ["DAC_OVERRIDE", "FOWNER"]  # to measure and delete other users' files
    return {
        "name": steps.BUILD,
        "image": job.settings.build_image,
        "command": steps.script("/bin/bash", "build.sh", using=_FUNCTIONS),
        "env": steps.variables(variables),
        "resources": sized(options.resources, ("500m", "512Mi"), ("2", "4Gi")),
        "volumeMounts": mounts,
        "securityContext": privileges.security_context(job.settings, capabilities),
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }


def _build_variables(job: BuildJob, stages: list[Stage]) -> dict[str, str]:
    build = job.build
    variables = {
        "KOPTAN_IMAGE": build.image,
        "KOPTAN_SOURCE_DIR": job.source_dir,
        "KOPTAN_TARGET": build.options.target,
        "KOPTAN_REGISTRIES_CONF": registries_conf(job.settings, known_hosts(job, stages)),
        **{f"KOPTAN_ARG_{name}": value for name, value in sorted(build.options.args.items())},
        **job.network_variables(),
    }
    if build.options.cache and job.settings.build_cache:
        variables["KOPTAN_CACHE_REPO"] = cache_repository(build.repository, build.ci.namespace)
    if job.network.extra_ca:
        variables["KOPTAN_CA_VARIABLES"] = " ".join(steps.CA_VARIABLES)
    mirrors = job.mirror_variables()
    variables |= {f"KOPTAN_MIRROR_{name}": value for name, value in mirrors.items()}
    if job.network.extra_ca or mirrors:
        variables["KOPTAN_FROM_LINES"] = " ".join(str(stage.line) for stage in stages)
    return variables


def _derived_variables(build: WantedBuild, parts: Parts) -> dict[str, str]:
    """Those that follow from the build's key, and so are no part of its retry key."""
    labels = [f"{name}={value}" for name, value in build.labels.items()]
    variables = {f"KOPTAN_LABEL_{number}": label for number, label in enumerate(labels)}
    return variables | {
        "KOPTAN_BASES": " ".join(parts.bases),
        "KOPTAN_CACHE_TAG": build.ci.name,
        "KOPTAN_CACHE_DIGEST": parts.layer_cache,
        "KOPTAN_LASTING_RUNS": " ".join(map(str, lasting_runs(parts.stages))),
        "KOPTAN_OWNING_STEPS": " ".join(_owning_steps(parts.stages)),
        "KOPTAN_RECIPE": parts.recipe,
        "KOPTAN_ONLY_CHECKS": str(parts.only_checks).lower(),
        "KOPTAN_NOTE": parts.note.replace("\0", ""),
    }


def _owning_steps(stages: list[Stage]) -> Iterator[str]:
    """The stage and the lines of each step that has --chown, for owners.sh."""
    for number, stage in enumerate(stages, 1):
        before = stage.line
        for step in stage.instructions:
            if step.flag("chown"):
                yield f"{number}:{before + 1},{step.line}"
            before = step.line
