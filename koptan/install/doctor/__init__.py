"""Checks an installation. Without the probe, it changes nothing and asks only the API server."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

from koptan.errors import Problem
from koptan.install.doctor import (
    copies,
    definitions,
    installation,
    nodes,
    proxies,
    rights,
    running,
    tenants,
)
from koptan.install.doctor.findings import DoctorFinding, failure, ok, warning
from koptan.install.doctor.installation import Installation, settings_from
from koptan.kube import kinds
from koptan.kube.brief_lists import list_briefly
from koptan.kube.client import ApiError, Client
from koptan.kube.kinds import key_of
from koptan.operator.leader import LEASE_NAME
from koptan.settings import Settings

Results = AsyncIterator[tuple[str, DoctorFinding]]


async def examine(
    client: Client,
    namespace: str,
    operator_namespace: str,
    sandbox_flags: list[str] | None,
    probe: nodes.Probe | None = None,
) -> Results:
    """(check, finding) for the installation and a namespace; with none, for all that are used.

    `sandbox_flags` are those of an operator that runs on this machine.
    """
    async for result in _guarded("CRDs", definitions.check(client)):
        yield result
    found: list[Installation] = []
    search = _locate(client, operator_namespace, found, sandbox_flags is not None)
    async for result in _guarded("Operator", search):
        yield result
    known: list[Settings] = []
    working: list[Installation] = []
    for operator in found:
        async for result in _examine_operator(client, operator):
            yield result
        with suppress(Problem):
            known.append(operator.settings)
            working.append(operator)
    known = known or [settings_from(sandbox_flags or [], {})]
    for name in [namespace] if namespace else await _namespaces_in_use(client):
        async for result in _examine_namespace(client, name, known):
            yield result
    if probe:
        serving = next((o for o in working if _serves(o.settings, namespace)), None)
        settings = serving.settings if serving else known[0]
        check = nodes.check_by_probe(client, namespace, settings, serving, probe)
    else:
        check = nodes.check_systems(client, known[0])
    async for result in _guarded("Probe" if probe else "Nodes", check):
        yield result


def _serves(settings: Settings, namespace: str) -> bool:
    return not settings.watch_namespace or namespace in settings.watch_namespace


async def _locate(
    client: Client, namespace: str, found: list[Installation], in_sandbox: bool
) -> AsyncIterator[DoctorFinding]:
    found += await installation.find(client, namespace)
    if found:
        return
    if in_sandbox:
        yield ok("it runs on this machine, as part of the sandbox")
        return
    leases = await client.list_all(kinds.LEASE, namespace)
    if held := [x for x in leases if key_of(x).name == LEASE_NAME and running.is_held(x)]:
        yield warning(
            f"one holds the Lease in namespace {key_of(held[0]).namespace}, but it is not from"
            " this chart, so the other checks assume the default settings"
        )
    else:
        yield failure("none is installed", "koptan install --registry REGISTRY; or use Helm")


async def _examine_operator(client: Client, operator: Installation) -> Results:
    checks = {
        "Operator": running.check_operator(client, operator),
        "RBAC": rights.check(client, operator),
        "Agent key": running.check_agent_key(client, operator),
        "Proxy": proxies.check(operator),
    }
    for name, check in checks.items():
        try:
            async for result in _guarded(name, check):
                yield result
        except Problem as problem:
            yield "Settings", failure(problem.message, "correct it in the chart's values")
            return


async def _examine_namespace(client: Client, name: str, known: list[Settings]) -> Results:
    serving = [s for s in known if _serves(s, name)]
    if len(serving) > 1:
        cure = "remove one, or give each its own watchNamespace"
        yield "Namespace", failure(f"{len(serving)} operators watch namespace {name}", cure)
    settings = (serving or known)[0]
    # Listed once. Each check awaits the list, and so reports a refusal as its own.
    services = asyncio.ensure_future(list_briefly(client, kinds.SERVICE, name))
    checks = {
        "Namespace": tenants.check_standing(client, settings, name),
        "Secrets": tenants.check_secrets(client, settings, name, services),
        "Registry": tenants.check_registries(settings, name, services),
        "Backups": copies.check(client, name, services),
    }
    for title, check in checks.items():
        async for result in _guarded(title, check):
            yield result


async def _namespaces_in_use(client: Client) -> list[str]:
    try:
        users = await client.list_all(kinds.SERVICE, metadata_only=True)
        users += await client.list_all(kinds.SELFSERVICE, metadata_only=True)
    except ApiError as error:
        if error.status != 404:
            raise
        return []
    return sorted({key_of(obj).namespace for obj in users})


async def _guarded(name: str, check: AsyncIterator[DoctorFinding]) -> Results:
    """A check that the user has no right to make doesn't stop the others."""
    try:
        async for finding in check:
            yield name, finding
    except ApiError as error:
        if error.status == 403:
            yield name, DoctorFinding("unknown", error.message, "ask an admin to run this check")
        elif error.status == 404:
            yield name, DoctorFinding("unknown", "it can't be checked without the CRDs")
        else:
            raise
