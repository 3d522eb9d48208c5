"""The Pods of a Service's app and builds."""

from dataclasses import dataclass

from koptan.api.run import ONE_OFF, REHEARSAL, RELEASE, WEB
from koptan.client.failures import unless_forbidden
from koptan.client.state.chain import Chain
from koptan.compat.pods import release_of_pod
from koptan.kube import kinds, names
from koptan.kube.client import Client
from koptan.kube.kinds import Key, Obj
from koptan.kube.pods import Container, Pod
from koptan.release.app import CONTAINER, process_of, release_of


@dataclass(frozen=True)
class PodSummary:
    name: str
    state: str
    ready: bool
    restarts: int
    created: str
    process: str = WEB
    release: int = 0


def is_job(process: str) -> bool:
    return process in (RELEASE, REHEARSAL, ONE_OFF) or process.startswith("cron-")


async def app_pods(client: Client, key: Key, process: str = "") -> list[Obj]:
    """The Pods of one process, or else of the web process and the workers. Oldest first."""
    labels = f"{names.CD_LABEL}={names.cd_name(key.name)}"
    pods = _by_age(await client.list_all(kinds.POD, key.namespace, labels=labels))
    if process:
        return [pod for pod in pods if process_of(pod) == process]
    return [pod for pod in pods if not is_job(process_of(pod))]


async def release_pods(client: Client, chain: Chain, release: int) -> list[Obj]:
    """Of all its processes and Jobs, oldest first."""
    labels = f"{names.CD_LABEL}={names.cd_name(chain.key.name)}"
    pods = await client.list_all(kinds.POD, chain.key.namespace, labels=labels)
    return _by_age([pod for pod in pods if release_of_pod(pod, chain.rollout) == release])


async def pods_of_job(client: Client, job: Key) -> list[Obj]:
    labels = f"batch.kubernetes.io/job-name={job.name}"
    return _by_age(await client.list_all(kinds.POD, job.namespace, labels=labels))


async def build_pods(client: Client, key: Key) -> list[Obj]:
    """Oldest first."""
    labels = f"{names.CI_LABEL}={names.ci_name(key.name)}"
    return _by_age(await client.list_all(kinds.POD, key.namespace, labels=labels))


async def summaries(client: Client, chain: Chain) -> list[PodSummary]:
    """The app's Pods, or none for a user who may not list them."""
    pods = await unless_forbidden(app_pods(client, chain.key)) or []
    return [_summary(pod, release_of_pod(pod, chain.rollout)) for pod in pods]


async def has_older_web_pods(client: Client, key: Key, release: int) -> bool:
    """Whether a leaving Pod of another release still answers. No, if the user may not list Pods."""
    pods = await unless_forbidden(app_pods(client, key, WEB)) or []
    answering = [pod for pod in pods if app_container(pod).is_running]
    return any(
        release_of(pod) != release and "deletionTimestamp" in pod["metadata"] for pod in answering
    )


def app_container(pod: Obj) -> Container:
    return Pod.parse(pod).container(CONTAINER)


def _summary(pod: Obj, release: int) -> PodSummary:
    seen = Pod.parse(pod)
    app = seen.container(CONTAINER)
    state = app.waiting_reason or (app.exit and app.exit.reason) or seen.reason or seen.phase
    return PodSummary(
        name=seen.name,
        state="Terminating" if seen.deleted else state,
        ready=app.is_ready,
        restarts=app.restarts,
        created=seen.created,
        process=process_of(pod),
        release=release,
    )


def _by_age(pods: list[Obj]) -> list[Obj]:
    return sorted(pods, key=lambda pod: pod["metadata"]["creationTimestamp"])
