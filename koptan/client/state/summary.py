"""A Service in a few fields, for programs: `-o json` after a change, and `koptan mcp`."""

from koptan.client.state.advice import commands_for
from koptan.client.state.chain import Chain
from koptan.kube.kinds import Obj


def summary(chain: Chain) -> Obj:
    """The summary holds nothing of the spec, so no variable's value."""
    status = chain.status
    return {
        "namespace": chain.key.namespace,
        "name": chain.key.name,
        "phase": chain.phase,
        "settled": chain.is_settled,
        "message": chain.cause or status.message,
        "url": status.url,
        "latestRevision": status.latest_revision,
        "serving": status.serving and status.serving.wire(),
        "holds": chain.hindrances,
        "processes": [process.sparse() for process in status.processes],
        "failure": status.failure and status.failure.sparse(),
        "advice": commands_for(chain),
        "warnings": status.warnings,
    }
