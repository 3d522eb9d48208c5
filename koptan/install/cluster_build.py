"""Builds an image from this machine's files, in the very Pod that the operator would use."""

import asyncio
import secrets
import time
from base64 import b64encode
from collections.abc import Callable
from contextlib import AsyncExitStack, aclosing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from koptan.api.ci import CISpec, Pushed
from koptan.build import pod as pods
from koptan.build import privileges, progress, steps
from koptan.build.credentials import BuildCredentials
from koptan.build.diagnosis import Diagnosis, cure_for_refusal
from koptan.build.logins import Logins
from koptan.build.request import requested_build
from koptan.client.failures import is_passing
from koptan.client.running.logs import Window, build_log
from koptan.dockerfile import stages
from koptan.errors import Problem
from koptan.install.recipes import ImageRecipe
from koptan.kube import kinds
from koptan.kube.client import API_FAILURES, ApiError, Client
from koptan.kube.kinds import Key, Kind, Obj, key_of
from koptan.kube.pods import Pod
from koptan.network import Network
from koptan.reasons import Reason
from koptan.redaction import redact
from koptan.settings import Settings

# A ConfigMap holds 1 MiB.
_PART_BYTES = 900_000
_LOOK_SECONDS = 1

Report = Callable[[str], None]


@dataclass(frozen=True)
class BuildSite:
    """Where a build runs, and where its image goes."""

    client: Client
    namespace: str
    settings: Settings
    network: Network
    registry: str
    logins: Logins | None = field(default=None, repr=False)

    def hide(self, text: str) -> str:
        proxies = (self.network.http_proxy, self.network.https_proxy)
        passwords = [unquote(urlsplit(url).password or "") for url in proxies]
        return redact(text, passwords + (self.logins.passwords if self.logins else []))


@dataclass(frozen=True)
class Built:
    repository: str
    tag: str
    digest: str
    architecture: str = ""

    @property
    def reference(self) -> str:
        return f"{self.repository}:{self.tag}@{self.digest}"


class BuildFailed(Problem):
    """`grants` are what the node needs before any build can pass."""

    def __init__(self, failure: Diagnosis, site: BuildSite) -> None:
        super().__init__(failure.remedy.reason, site.hide(failure.message))
        self.grants = privileges.grants_needed(failure.log)


async def build(site: BuildSite, recipe: ImageRecipe, report: Report) -> Built:
    """`report` gets each step of the Dockerfile, and whatever the Pod waits for."""
    *inputs, pod = objects(site, recipe, f"{recipe.name}-{secrets.token_hex(3)}")
    async with AsyncExitStack() as made:
        for obj in inputs:
            kind = kinds.SECRET if obj["kind"] == kinds.SECRET.name else kinds.CONFIGMAP
            await create(made, site.client, kind, obj)
        await create(made, site.client, kinds.POD, pod)
        following = asyncio.create_task(_report_steps(site, key_of(pod), report))
        made.callback(following.cancel)
        pushed = await _outcome(site, pod, report)
    repository = f"{site.registry}/{recipe.name}"
    return Built(repository, recipe.tag, pushed.digest, pushed.facts.architecture)


def objects(site: BuildSite, recipe: ImageRecipe, name: str) -> list[Obj]:
    """What the Pod mounts, and last the Pod."""
    spec = {
        "service": {"name": recipe.name},
        "source": {"repo": "https://unused.invalid/unused"},
        "revision": recipe.hash,
        "dockerfileConfigMap": name,
        "image": {"registry": site.registry},
        "build": {"cache": False, "args": dict(recipe.arguments)},
    }
    wanted = requested_build(Key(site.namespace, name), CISpec.model_validate(spec), site.settings)
    logins = Logins(site.logins.entries, rewritten=True) if site.logins else None
    parts = pods.Parts(stages(recipe.dockerfile), [], BuildCredentials(logins=logins))
    pod = pods.build_pod(steps.BuildJob(wanted, site.settings, site.network), parts, name, 1)
    archive = _archive_parts(Key(site.namespace, name), recipe.archive())
    _unpack_instead_of_cloning(pod, archive)
    dockerfile = kinds.CONFIGMAP.new(site.namespace, name, data={"Dockerfile": recipe.dockerfile})
    secret = [logins.as_secret(pods.rewritten_logins_key(wanted))] if logins else []
    return [dockerfile, *archive, *secret, pod]


async def create(made: AsyncExitStack, client: Client, kind: Kind, obj: Obj) -> None:
    """The object is deleted when `made` closes."""
    try:
        await client.create(kind, obj)
    except ApiError as error:
        if cure := cure_for_refusal(error.message):
            raise Problem(Reason.BUILD_FAILED, f"{error.message}; {cure}") from None
        raise
    made.push_async_callback(client.delete, kind, *key_of(obj))


async def look_again(client: Client, key: Key) -> Obj:
    """The Pod, a moment later. A connection that drops does not end a long wait."""
    while True:
        await asyncio.sleep(_LOOK_SECONDS)
        try:
            pod = await client.get(kinds.POD, *key)
        except API_FAILURES as error:
            if not is_passing(error):
                raise
            continue
        if pod is None:
            raise Problem(Reason.BUILD_FAILED, f"Pod {key} was deleted before it ended; try again")
        return pod


def _archive_parts(key: Key, archive: bytes) -> list[Obj]:
    parts = [archive[start : start + _PART_BYTES] for start in range(0, len(archive), _PART_BYTES)]
    return [
        kinds.CONFIGMAP.new(
            key.namespace,
            f"{key.name}-files-{number}",
            binaryData={f"part-{number:03}": b64encode(part).decode()},
        )
        for number, part in enumerate(parts)
    ]


def _unpack_instead_of_cloning(pod: Obj, archive: list[Obj]) -> None:
    sources = [{"configMap": {"name": key_of(part).name}} for part in archive]
    pod["spec"]["volumes"].append({"name": "archive", "projected": {"sources": sources}})
    (clone,) = pod["spec"]["initContainers"]
    script = Path(__file__).with_name("unpack.sh").read_text()
    clone["command"] = ["/bin/sh", "-c", steps.literal(script)]
    clone["volumeMounts"].append(steps.mount("archive", "/koptan/archive", read_only=True))


async def _outcome(site: BuildSite, pod: Obj, report: Report) -> Pushed:
    timeout, obstacle = pod["spec"]["activeDeadlineSeconds"], ""
    while True:
        pod = await look_again(site.client, key_of(pod))
        state = progress.progress(Pod.parse(pod), timeout, time.time(), steps.BUILD)
        if isinstance(state, Pushed):
            return state
        if isinstance(state, Diagnosis):
            raise BuildFailed(state, site)
        if state.obstacle not in ("", obstacle):
            obstacle = state.obstacle
            report(f"waiting, as {site.hide(obstacle)}")


async def _report_steps(site: BuildSite, pod: Key, report: Report) -> None:
    # The Pod's status decides; its log is only for show.
    with suppress(*API_FAILURES):
        async with aclosing(build_log(site.client, pod, Window(follow=True))) as lines:
            async for line in lines:
                if "STEP " in line.text[:16]:
                    report(site.hide(line.text)[:100])
