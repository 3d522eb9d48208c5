"""What the Pods of the image stage have in common."""

import json
from dataclasses import dataclass

from koptan.build import steps
from koptan.build.logins import Logins, docker_config
from koptan.build.pod import pod_metadata, pod_rules, tie_to
from koptan.build.steps import BuildJob
from koptan.kube import kinds, names
from koptan.kube.kinds import Key, Obj, key_of
from koptan.kube.resources import sized
from koptan.registry.names import ImageName, canonical_host

FILES, SCRATCH = "/koptan/files", "/tmp"
_BUNDLE = "bundle.pem"
_NOBODY = 65532


@dataclass(frozen=True)
class BuiltBy:
    """The image that a build Pod pushed."""

    job: BuildJob
    pod: str
    digest: str
    logins: Logins | None = None
    architecture: str = ""

    @property
    def name(self) -> ImageName:
        return ImageName.parse(self.reference)

    @property
    def reference(self) -> str:
        return f"{self.job.build.repository}@{self.digest}"

    @property
    def is_insecure(self) -> bool:
        return self.name.host.lower() in map(canonical_host, self.job.settings.insecure_registries)


@dataclass(frozen=True)
class Task:
    pod: Obj
    files: dict[str, str]  # for a Secret of the Pod's name

    def secret(self) -> Obj:
        return kinds.SECRET.new(*key_of(self.pod), immutable=True, stringData=self.files)


def task(image: BuiltBy, key: Key, containers: list[Obj], files: dict[str, str]) -> Task:
    """The containers run in order. They may mount `files`, `trust`, and any empty volume."""
    job = image.job
    mounted = {mount["name"] for container in containers for mount in container["volumeMounts"]}
    login = json.dumps(docker_config(image.name, image.logins.entries if image.logins else {}))
    contents = {
        "files": files | {"config.json": login} if "files" in mounted else {},
        "trust": {_BUNDLE: job.network.ca_bundle()} if job.network.extra_ca else {},
    }
    volumes = [_volume(name, key.name, contents.get(name, {})) for name in sorted(mounted)]
    spec = pod_rules(job) | {
        "initContainers": containers[:-1],
        "containers": containers[-1:],
        "volumes": volumes,
    }
    pod = kinds.POD.new(*key, spec=spec)
    tie_to(pod, image.architecture)
    pod["metadata"] |= pod_metadata(job.build)
    pod["metadata"]["labels"][names.STAGE_LABEL] = "image"
    del pod["metadata"]["labels"][names.CI_LABEL]  # clients take a Pod with it for a build
    pod["metadata"]["annotations"] |= {
        names.OF_CI: str(job.build.ci),
        names.OF_BUILD_POD: image.pod,
    }
    return Task(pod, contents["files"] | contents["trust"])


def tool(image: BuiltBy, name: str, program_image: str, arguments: list[str]) -> Obj:
    """A container of Koptan's own, which has the registry's login. Some of these have no shell."""
    variables = {"HOME": SCRATCH, "DOCKER_CONFIG": FILES, **image.job.network_variables()}
    return {
        "name": name,
        "image": program_image,
        "args": [steps.literal(argument) for argument in arguments],
        "env": steps.variables(variables),
        "resources": sized(image.job.build.options.resources, ("100m", "128Mi"), ("2", "2Gi")),
        "volumeMounts": [
            steps.mount("files", FILES, read_only=True),
            steps.mount("trust", steps.TRUST, read_only=True),
            steps.mount("scratch", SCRATCH),
        ],
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": _NOBODY,
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }


def copy(image: BuiltBy, name: str, destination: str, *flags: str) -> Obj:
    """A container that copies the image with skopeo."""
    verify = str(not image.is_insecure).lower()
    arguments = [
        *("--insecure-policy", f"--tmpdir={SCRATCH}", "copy", "--quiet", "--retry-times=2"),
        *(f"--src-tls-verify={verify}", f"--dest-tls-verify={verify}"),
        *(f"--authfile={FILES}/config.json", *flags),
        *(f"docker://{image.reference}", destination),
    ]
    return tool(image, name, image.job.settings.skopeo_image, arguments)


def _volume(name: str, secret: str, files: dict[str, str]) -> Obj:
    if not files:
        return {"name": name, "emptyDir": {}}
    items = [{"key": file, "path": file} for file in files]
    return {"name": name, "secret": {"secretName": secret, "items": items, "defaultMode": 0o444}}
