"""How one commit stands with a Service, for a pipeline that waits for it."""

from koptan.api.conditions import BUILT, HEALTHY, READY
from koptan.client.state.chain import Chain
from koptan.client.text import short
from koptan.errors import Problem
from koptan.reasons import Reason


def is_newest(chain: Chain, revision: str) -> bool:
    """`revision` may be the start of a SHA."""
    return chain.status.latest_revision.startswith(revision)


def serves(chain: Chain, revision: str) -> bool:
    serving = chain.status.serving
    return bool(serving and serving.revision.startswith(revision) and chain.status.is_true(HEALTHY))


def was_seen(chain: Chain, revision: str) -> bool:
    status = chain.status
    seen = [row.revision for row in (*status.releases, *status.builds)]
    seen += [event.revision for event in status.events]
    return is_newest(chain, revision) or any(one.startswith(revision) for one in seen)


def is_looking(chain: Chain) -> bool:
    """Whether the Service may hold a commit that its status does not name yet."""
    held = _reasons(chain) & {Reason.WAITING_FOR_CHECKS, Reason.CHECKS_UNAVAILABLE}
    return chain.phase in ("Pending", "Discovering") or bool(held)


def why_not(chain: Chain, revision: str) -> Problem:
    """For a commit that does not serve, and is not on its way."""
    name, newest = chain.key.name, short(chain.status.latest_revision)
    if was_seen(chain, revision) and not is_newest(chain, revision):
        return Problem(
            Reason.SUPERSEDED,
            f"{short(revision)} does not serve, and {newest} has taken its place;"
            f" see `koptan history {chain.key}`",
        )
    if chain.spec.suspend:
        return Problem(
            Reason.HELD_BACK,
            f"{name} is suspended and builds nothing; run `koptan resume {chain.key}`",
        )
    if Reason.CHECKS_FAILED in _reasons(chain):
        return Problem(Reason.CHECKS_FAILED, chain.status.message)
    source = chain.spec.source
    follows = source.image or source.followed or "the default branch"
    state = chain.cause or f"that is at {newest}"
    return Problem(
        Reason.UNKNOWN_REVISION,
        f"{name} has not seen {short(revision)}. It follows {follows}: {state}. The commit was not"
        " pushed there, or a later push has passed it",
    )


def _reasons(chain: Chain) -> set[str]:
    return {chain.status.reason(BUILT), chain.status.reason(READY)}
