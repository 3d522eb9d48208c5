"""Looks at an app that has never served, for what `lessons.py` can make of it."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress

from koptan.api.base import seconds_since
from koptan.api.failure import Failure
from koptan.api.run import WEB
from koptan.client.data import databases, dumps
from koptan.client.failures import FAILURES
from koptan.client.first_deploy.lessons import FirstRun, Lesson, lesson_of
from koptan.client.first_deploy.symptoms import SOCKET_TABLES
from koptan.client.running.pods import app_container, app_pods
from koptan.client.selfservice.fixes import Fault, failed_process_log, failed_step_log
from koptan.client.state.advice import memory_limit
from koptan.client.state.chain import Chain, read_if_allowed
from koptan.kube import exec as pod_exec
from koptan.kube import kinds
from koptan.kube.client import Client
from koptan.kube.kinds import Key, Obj
from koptan.reasons import Reason
from koptan.release.app import release_of
from koptan.stacks.needs.model import SQL

# A rollout gives up only after minutes. By this time, most apps have said where they listen.
SILENT_SECONDS = 20
_LOOK_SECONDS, _MOST_BYTES = 5, 256 * 1024


async def read_lesson(
    client: Client, chain: Chain, samples: Mapping[str, str] | None = None
) -> Lesson | None:
    if chain.status.serving or not chain.is_observed:
        return None
    failure = chain.status.failure if chain.phase == "Failed" else await _silence(client, chain)
    if failure is None:
        return None
    engines = {}
    for use in chain.spec.databases:
        database = await read_if_allowed(client, kinds.DATABASE, chain.key.namespace, use.name)
        if database is None:
            return None
        engines[use.name] = database["spec"]["engine"]
    run = FirstRun(
        chain.key.name,
        chain.spec,
        failure,
        await _log(client, chain, failure),
        memory=memory_limit(chain),
        is_generated=chain.status.dockerfile_source == "template",
        engines=engines,
        samples=samples or {},
        sockets=await _sockets(client, chain) if failure.reason == Reason.NOT_LISTENING else "",
    )
    return lesson_of(run)


async def unused_databases(client: Client, key: Key, made: Mapping[str, str]) -> list[str]:
    """Of the Databases that were `made`, with their engines, those that still have no table."""
    unused = []
    for name in (name for name, engine in made.items() if engine in SQL):
        with suppress(*FAILURES):
            async with asyncio.timeout(_LOOK_SECONDS):
                database = await databases.read(client, Key(key.namespace, name))
                unused += [] if await dumps.contents(client, database) else [name]
    return unused


async def _log(client: Client, chain: Chain, failure: Failure) -> str:
    log, candidate = "", chain.status.candidate
    with suppress(*FAILURES):
        if failure.reason == Reason.BUILD_FAILED:
            log = await failed_step_log(client, chain)
        elif candidate:
            fault = Fault("", candidate.revision, failure.process or WEB, candidate.release)
            log = await failed_process_log(client, chain, fault)
    # Below its first line, a cause holds the log's very end, also once the Pod is gone.
    return "\n".join([log, chain.cause.partition("\n")[2]])


async def _silence(client: Client, chain: Chain) -> Failure | None:
    """The web process runs, and its port stays shut. A health check has its own, shorter wait."""
    if chain.spec.health_check or not await _silent_pod(client, chain):
        return None
    return Failure(reason=Reason.NOT_LISTENING, process=WEB)


async def _silent_pod(client: Client, chain: Chain) -> Obj | None:
    candidate = chain.status.candidate
    with suppress(*FAILURES):
        for pod in await app_pods(client, chain.key, WEB) if candidate else ():
            app = app_container(pod)
            is_shut = candidate and release_of(pod) == candidate.release and not app.is_ready
            if is_shut and app.running_since and seconds_since(app.running_since) >= SILENT_SECONDS:
                return pod
    return None


async def _sockets(client: Client, chain: Chain) -> str:
    """Nothing if the user may not exec, or the image has no `cat`."""
    tables = bytearray()

    async def keep(data: bytes) -> None:
        tables.extend(data[: _MOST_BYTES - len(tables)])

    if pod := await _silent_pod(client, chain):
        key, container, command = (
            kinds.key_of(pod),
            app_container(pod).name,
            ["cat", *SOCKET_TABLES],
        )
        with suppress(*FAILURES):
            async with (
                asyncio.timeout(_LOOK_SECONDS),
                pod_exec.connect(client, key, container, command) as session,
            ):
                await session.communicate(None, keep, keep)
    return tables.decode(errors="replace")
