"""Data that a new Service would take over from a deleted namesake."""

from dataclasses import replace

from koptan.client.data import databases
from koptan.client.failures import unless_forbidden
from koptan.client.first_deploy.proposal import Finding, Proposal
from koptan.client.state.chain import read_if_allowed
from koptan.kube import kinds
from koptan.kube.client import Client
from koptan.kube.kinds import Key


async def kept_data(client: Client, key: Key, finding: Finding) -> list[str]:
    """Data outlives its app, and a deleted Database's claim outlives that too."""
    namespace, kept = key.namespace, []
    for name in finding.databases:
        left = await unless_forbidden(databases.left_behind(client, namespace, [])) or []
        exists = await read_if_allowed(client, kinds.DATABASE, namespace, name)
        if exists or Key(namespace, name) in left:
            kept.append(f"Database {name}")
    for claim in _claims(key, finding):
        if await read_if_allowed(client, kinds.CLAIM, namespace, claim):
            kept.append(f"Volume {claim}")
    return kept


async def sparing_kept_data(client: Client, key: Key, proposal: Proposal) -> Proposal:
    """An inferred setup may drop tables, so it stays only if its volumes are known to be new."""
    setup = proposal.setup
    if not (setup and setup.is_inferred):
        return proposal
    wanted = {claim for finding in proposal.findings for claim in _claims(key, finding)}
    present = await unless_forbidden(client.list_all(kinds.CLAIM, key.namespace))
    if present is not None and wanted.isdisjoint(kinds.key_of(claim).name for claim in present):
        return proposal
    warning = f"{setup.source} is not run, as it may drop tables, and the volume may hold data"
    return replace(proposal, setup=None, warnings=[*proposal.warnings, warning])


def _claims(key: Key, finding: Finding) -> list[str]:
    return [f"{key.name}-{volume['name']}" for volume in finding.spec.get("volumes", [])]
