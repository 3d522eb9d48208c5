"""A tiny real build with a RUN step, its push, and a Pod that pulls the image and runs it."""

import secrets
import time
from contextlib import AsyncExitStack
from pathlib import Path

from koptan.build import pod as pods
from koptan.build.request import ARCHITECTURE_LABEL
from koptan.errors import Problem
from koptan.install import cluster_build
from koptan.install.cluster_build import BuildSite, Built, Report
from koptan.install.recipes import ImageRecipe
from koptan.kube import kinds
from koptan.kube.kinds import Key, Obj
from koptan.kube.pods import Pod
from koptan.reasons import Reason
from koptan.registry.cloud.logins import is_cloud_host
from koptan.registry.names import host_of

NAME = "koptan-probe"
_DOCKERFILE = Path(__file__).with_name("probe.Dockerfile")
_PULL_CURES = {
    "HTTP response to HTTPS": "tell the nodes' container runtime that it speaks plain HTTP",
    "x509": "add the registry's certificate authority to the nodes",
    "no such host": "use a name that the nodes resolve: they don't use the cluster's DNS",
}


async def run(site: BuildSite, report: Report) -> Built:
    """Raises BuildFailed, or a Problem if the nodes can't pull what was pushed."""
    # A new word each time makes a new image, which no node can have already.
    word = secrets.token_hex(8)
    recipe = ImageRecipe(NAME, _DOCKERFILE.read_text(), {"word": word.encode()})
    image = await cluster_build.build(site, recipe, report)
    report(f"pushed {image.repository}:{image.tag}; pulling it")
    said = await _run_image(site, image, Key(site.namespace, f"{NAME}-{word[:6]}-pull"))
    if said != word:
        raise Problem(Reason.PULL_FAILED, f"the image was pulled, but did not run: {said}")
    return image


def pull_failure(pod: Pod) -> str:
    """Why the node can't pull the Pod's image, with the cure, or the empty string."""
    container = pod.container(NAME)
    if not container.cannot_pull:
        return ""
    message = container.waiting_message or container.waiting_reason
    cures = (cure for sign, cure in _PULL_CURES.items() if sign in message)
    cure = next(cures, "let the nodes reach and read that registry")
    return f"the push worked, but a node can't pull the image ({message}); {cure}"


async def _run_image(site: BuildSite, image: Built, key: Key) -> str:
    pod = kinds.POD.new(*key, spec=_spec(image, site))
    pod["metadata"] |= {"labels": dict(pods.NO_SIDECARS), "annotations": dict(pods.NO_SIDECARS)}
    async with AsyncExitStack() as made:
        # As for an app, nodes pull from a cloud's registry by their own identity.
        if site.logins and not is_cloud_host(host_of(image.repository)):
            await cluster_build.create(made, site.client, kinds.SECRET, site.logins.as_secret(key))
            pod["spec"]["imagePullSecrets"] = [{"name": key.name}]
        await cluster_build.create(made, site.client, kinds.POD, pod)
        deadline = time.monotonic() + site.settings.build_timeout
        seen = Pod.parse(pod)
        while not (end := seen.container(NAME).exit):
            if failure := pull_failure(seen):
                raise Problem(Reason.PULL_FAILED, failure)
            if time.monotonic() > deadline or seen.phase == "Failed":
                raise Problem(Reason.PULL_FAILED, f"Pod {key} did not start: {_cause(seen)}")
            seen = Pod.parse(await cluster_build.look_again(site.client, key))
    return end.last_words


def _cause(pod: Pod) -> str:
    conditions = (condition.message for condition in pod.conditions.values())
    messages = [pod.message, pod.container(NAME).waiting_message, *conditions]
    return next(filter(None, messages), "no cause is given")


def _spec(image: Built, site: BuildSite) -> Obj:
    size = {"cpu": "100m", "memory": "64Mi"}
    container = {
        "name": NAME,
        "image": image.reference,
        "resources": {"requests": size, "limits": size},
        "securityContext": {
            "runAsNonRoot": True,
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }
    return {
        "restartPolicy": "Never",
        "automountServiceAccountToken": False,
        "nodeSelector": {ARCHITECTURE_LABEL: image.architecture} if image.architecture else {},
        "tolerations": site.settings.build_tolerations,
        "containers": [container],
    }
