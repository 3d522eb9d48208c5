"""Waits for a SelfService's agent, and for its app, to answer."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

import aiohttp

from koptan.api.selfservice import SelfServiceStatus
from koptan.client.selfservice.agents import AgentClient
from koptan.errors import Problem
from koptan.kube import kinds, names
from koptan.kube.client import Client
from koptan.kube.kinds import Key, Obj
from koptan.reasons import Reason
from koptan.selfservice.address import proxy_path

POLL_SECONDS = 1.0
# A Service's endpoints follow its Deployment's status by a moment.
ENDPOINT_SECONDS = 30


async def read_selfservice(client: Client, key: Key) -> Obj:
    found = await client.get(kinds.SELFSERVICE, *key)
    if found is None:
        raise Problem(
            Reason.NOT_FOUND,
            f'no SelfService "{key.name}" in namespace {key.namespace};'
            " `kubectl get selfservices -A` lists all",
        )
    return found


async def ready_agent(client: Client, key: Key, report: Callable[[str], None]) -> AgentClient:
    """The agent, once it runs with the present spec. `report` hears what is waited for."""
    reported = ""
    while waiting_for := _obstacle(await read_selfservice(client, key), key):
        if waiting_for != reported:
            report(reported := waiting_for)
        await asyncio.sleep(POLL_SECONDS)
    # If it stays silent, the request that follows says why.
    await _first_answer(client, f"{proxy_path(key)}/healthz")
    return await AgentClient.connect(client, key)


async def app_status(client: Client, key: Key) -> int | None:
    """The HTTP status of the app's `GET /`, or None if the API server does not reach it."""
    path = kinds.CORE_SERVICE.path(key.namespace, f"{names.cd_name(key.name)}:80", "proxy")
    return await _first_answer(client, f"{path}/")


def _obstacle(selfservice: Obj, key: Key) -> str:
    status = SelfServiceStatus.model_validate(selfservice.get("status") or {})
    if selfservice["spec"].get("suspend"):
        raise Problem(
            Reason.SUSPENDED,
            f"the agent of {key.name} is suspended; to start it: kubectl patch selfservice"
            f""" {key.name} -n {key.namespace} --type merge -p '{{"spec":{{"suspend":false}}}}'""",
        )
    if status.observed_generation < selfservice["metadata"]["generation"]:
        return "Waiting for the operator; `koptan doctor` checks that it runs"
    if status.phase == "Failed":
        raise Problem(Reason.AGENT_UNAVAILABLE, status.message)
    return "" if status.phase == "Ready" else status.message


async def _first_answer(client: Client, path: str) -> int | None:
    with suppress(TimeoutError, aiohttp.ClientError):
        async with asyncio.timeout(ENDPOINT_SECONDS):
            while True:
                async with client.session.get(client.server + path, allow_redirects=False) as got:
                    if not await _is_from_api_server(got):
                        return got.status
                    if got.status != 503:
                        break
                await asyncio.sleep(POLL_SECONDS)
    return None


async def _is_from_api_server(response: aiohttp.ClientResponse) -> bool:
    if response.status < 400 or response.content_type != "application/json":
        return False
    return b'"kind":"Status"' in (await response.content.read(200)).replace(b" ", b"")
