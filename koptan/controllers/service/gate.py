"""Holds a new commit until the forge's own checks of it have passed."""

from collections.abc import Callable

from koptan.api.forge import WaitForChecks
from koptan.api.service import Source
from koptan.engine.context import Context
from koptan.errors import Problem
from koptan.forges.access import with_defaults
from koptan.forges.interface import ForgeCheck
from koptan.forges.verdict import verdict
from koptan.kube.kinds import Key
from koptan.reasons import Reason
from koptan.source.checks import CheckPoller, ChecksQuestion
from koptan.source.poller import interval_of
from koptan.source.url import RepoUrl

FIELD = "source.waitForChecks"


class CheckGate:
    def __init__(self, context: Context, changed: Callable[[Key], None]) -> None:
        self._default_interval = context.settings.poll_interval
        self.poller = CheckPoller(context.http, context.secrets, changed)

    def lets_pass(self, key: Key, source: Source, sha: str, is_new: bool) -> bool:
        """False while the forge's first answer is awaited. Raises while the commit is held."""
        if not (source.wait_for_checks and is_new):
            self.poller.forget(key)
            return True
        interval = interval_of(source.poll_interval, self._default_interval)
        try:
            asked = question(key.namespace, source, source.wait_for_checks, sha, interval)
        except Problem:
            self.poller.forget(key)
            raise
        answer = self.poller.ask(key, asked)
        if answer is None:
            return False
        if problem := hold(source, source.wait_for_checks, sha, answer):
            raise problem
        return True


def question(
    namespace: str, source: Source, wanted: WaitForChecks, sha: str, interval: float
) -> ChecksQuestion:
    """With every default filled in."""
    address = RepoUrl.parse(source.repo).address
    access = with_defaults(wanted, source, address)
    if not access.provider:
        cure = f"set {FIELD}.provider to github, gitlab or gitea"
        message = f"cannot read the checks on {address.host}; {cure}"
        raise Problem(Reason.INVALID_SOURCE, message, f"{FIELD}.provider")
    if not (token := access.token_secret_ref):
        message = f"set {FIELD}.tokenSecretRef to a token that may read the commit's checks"
        raise Problem(Reason.SECRET_UNAVAILABLE, message, f"{FIELD}.tokenSecretRef")
    return ChecksQuestion(
        namespace, address, sha, access.provider, access.base_url, token.name, token.key, interval
    )


def hold(
    source: Source, wanted: WaitForChecks, sha: str, answer: list[ForgeCheck] | Problem
) -> Problem | None:
    """Why the commit is not built yet."""
    if isinstance(answer, Problem):
        message = f"{sha[:12]} is held, as its checks can't be read: {answer.message}"
        return Problem(Reason.CHECKS_UNAVAILABLE, message, FIELD)
    own_context = source.commit_status.context if source.commit_status else ""
    state, names = verdict(answer, wanted.names, own_context)
    if state == "pending":
        return Problem(Reason.WAITING_FOR_CHECKS, f"{sha[:12]} waits for its checks: {names}")
    if state == "failed":
        cure = "run them again, or push a fix"
        return Problem(Reason.CHECKS_FAILED, f"{sha[:12]} failed its checks: {names}; {cure}")
    return None
