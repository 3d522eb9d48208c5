"""Two ways in which a script builds a commit. Each starts from a copy of Koptan's build Pod."""

import json
import re
from pathlib import Path

from koptan.build.steps import BUILD, CLONE
from koptan.kube import kinds
from koptan.kube.kinds import Kind, Obj, key_of
from koptan.sandbox.running import Sandbox
from tests.support.cluster.apps import DEADLINE

_IN_THE_POD = Path(__file__).with_name("warm_builder.sh")


class PodForEachCommit:
    def __init__(self, sandbox: Sandbox, pod: Obj) -> None:
        self._sandbox, self._pod = sandbox, pod

    def build(self, sha: str) -> str:
        """The image's digest."""
        first = _variables(self._pod["spec"]["initContainers"][0])["KOPTAN_REVISION"]
        pod = replaced(self._pod, {first: sha, first[:12]: sha[:12]})
        pod["metadata"]["name"] = f"bare-{sha[:12]}"
        apply(self._sandbox, kinds.POD, pod)
        return self._digest_of(*key_of(pod))

    def _digest_of(self, namespace: str, pod: str) -> str:
        """By a watch, and as soon as the container ends: the script loses no time."""
        query = {"watch": "true", "fieldSelector": f"metadata.name={pod}"}
        path = kinds.POD.path(namespace)
        with self._sandbox.api.http.stream("GET", path, params=query, timeout=DEADLINE) as events:
            for line in events.iter_lines():
                status = json.loads(line)["object"]["status"]
                for container in status.get("containerStatuses", []):
                    message = container["state"].get("terminated", {}).get("message", "")
                    if digest := re.search(r"sha256:\w{64}", message):
                        return digest[0]
                if status["phase"] == "Failed":
                    break
        raise RuntimeError(f"the bare build {pod} failed")


class WarmBuilder:
    """One Pod that stays, with its checkout and buildah's storage."""

    def __init__(self, sandbox: Sandbox, pod: Obj) -> None:
        spec, self._sandbox, self._namespace = pod["spec"], sandbox, key_of(pod).namespace
        containers = [
            {name: one[name] for name in ("name", "image", "env", "securityContext", "resources")}
            | {"command": ["sleep", "86400"], "volumeMounts": _scratch_mounts(one)}
            for one in (*spec["initContainers"], *spec["containers"])
        ]
        volumes = [volume for volume in spec["volumes"] if "emptyDir" in volume]
        spec = {"containers": containers, "volumes": volumes}
        apply(sandbox, kinds.POD, kinds.POD.new(self._namespace, "builder", spec=spec))
        self._kubectl("wait", "--for=condition=Ready", f"--timeout={DEADLINE}s", "pod/builder")

    def build(self, sha: str) -> str:
        """The image's digest."""
        script = ["sh", "-c", _IN_THE_POD.read_text(), "sh"]
        self._kubectl("exec", "builder", "-c", CLONE, "--", *script, "fetch", sha)
        said = self._kubectl("exec", "builder", "-c", BUILD, "--", *script, "build", sha[:12])
        return said.split()[-1]

    def _kubectl(self, *arguments: str) -> str:
        return self._sandbox.api.kubectl("--namespace", self._namespace, *arguments)


def apply(sandbox: Sandbox, kind: Kind, obj: Obj) -> None:
    sandbox.api.http.patch(
        kind.path(*key_of(obj)),
        json=obj,
        params={"fieldManager": "bare"},
        headers={"Content-Type": "application/apply-patch+yaml"},
    ).raise_for_status()


def replaced(obj: Obj, swaps: dict[str, str]) -> Obj:
    text = json.dumps(obj)
    for old, new in swaps.items():
        text = text.replace(old, new)
    return dict(json.loads(text))


def _variables(container: Obj) -> dict[str, str]:
    return {one["name"]: one.get("value", "") for one in container["env"]}


def _scratch_mounts(container: Obj) -> list[Obj]:
    return [one for one in container["volumeMounts"] if one["name"] in ("workspace", "storage")]
