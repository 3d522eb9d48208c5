"""Reports each commit's result to its forge."""

import time
from dataclasses import astuple, dataclass

from koptan import metrics
from koptan.api.service import CommitReports, CommitStatus, ServiceSpec, ServiceStatus
from koptan.controllers.shared_status import StatusPartController, change_status
from koptan.engine.context import Context
from koptan.engine.queue import backoff
from koptan.engine.store import Change
from koptan.engine.tenancy import namespace_problem
from koptan.errors import Problem
from koptan.forges import results, tokens
from koptan.forges.interface import Token
from koptan.forges.pauses import Pauses
from koptan.forges.rest import ForgeUnavailable
from koptan.forges.statuses import StatusRefused, StatusTarget, ref_name, set_status
from koptan.kube import kinds
from koptan.kube.kinds import Key, Obj
from koptan.kube.names import fingerprint
from koptan.reasons import Reason
from koptan.source.url import RepoUrl

CONDITION = "CommitStatusReported"
POSTS_PER_TURN = 3
MAX_RETRY_SECONDS = 600


@dataclass
class _Retry:
    generation: int
    failures: int = 0
    not_before: float = 0


class CommitStatusController(StatusPartController):
    name = "commitstatus"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._retries: dict[Key, _Retry] = {}
        self._pauses = Pauses(context.settings.alert_retry_interval)
        context.store.subscribe(kinds.SERVICE, self._note)

    def _note(self, change: Change) -> None:
        if change.key in self._retries or (change.new and _is_involved(change.new)):
            self.queue.add(change.key)

    async def reconcile(self, key: Key) -> None:
        service = self.context.store.get(kinds.SERVICE, *key)
        if not (service and _is_involved(service)) or namespace_problem(
            self.context, key.namespace
        ):
            self._retries.pop(key, None)
            return
        generation = service["metadata"]["generation"]
        retry = self._retries.get(key)
        if retry is None or retry.generation != generation:
            retry = _Retry(generation)
        if (wait := retry.not_before - time.monotonic()) > 0:
            self.queue.add_after(key, wait)
            return
        status = ServiceStatus.model_validate(service.get("status", {}))
        # Until the Service's controller has seen an edit, its commit may be another repository's.
        if (
            status.observed_generation != generation
            or status.reason("Ready") == Reason.INVALID_SOURCE
        ):
            return
        spec = ServiceSpec.model_validate(service["spec"])
        self._retries.pop(key, None)
        if (options := spec.source.commit_status) is None:
            await self._store(service, None, None)
            return
        try:
            target = _target(key, spec, options)
        except Problem as fault:
            await self._store(service, CommitReports(target=""), fault)
            return
        reports = _reports_for(target, status)
        due = results.due(spec, status, reports)
        if not due and (
            status.is_true(CONDITION) or status.reason(CONDITION) in ("", Reason.STATUS_REFUSED)
        ):
            return
        problem: Problem | None = None
        try:
            with self._pauses.guard(key.namespace, target.api):
                token = await self._token(key.namespace, spec, options)
                await self._post(target, token, due, reports, spec, status)
        except StatusRefused as refusal:
            problem = refusal
        except Problem as failure:
            problem = failure
            self._retry_later(key, retry, failure)
        # Storing what was sent wakes this Service again, for what is still due.
        await self._store(service, reports, problem)

    async def _token(self, namespace: str, spec: ServiceSpec, options: CommitStatus) -> Token:
        ref = options.token_secret_ref or spec.source.secret_ref
        if ref is None:
            raise Problem(
                Reason.SECRET_UNAVAILABLE, "set source.commitStatus.tokenSecretRef to a token"
            )
        secret = await self.context.secrets.read(namespace, ref.name)
        address = RepoUrl.parse(spec.source.repo).address
        return await self.context.tokens.of(
            secret, ref.key, address, tokens.STATUSES, options.base_url
        )

    async def _post(
        self,
        target: StatusTarget,
        token: Token,
        due: list[results.CommitResult],
        reports: CommitReports,
        spec: ServiceSpec,
        status: ServiceStatus,
    ) -> None:
        """Send the first few that are due, and note each in `reports`."""
        ref = ref_name(spec.source.revision)
        for result in due[:POSTS_PER_TURN]:
            self.context.client.before_write()  # a deposed leader would report an old state
            link = status.url if result.state == "success" else ""
            outcome = "failed"
            try:
                await set_status(self.context.http, target, token, result, link, ref)
                outcome = "delivered"
            except StatusRefused:
                outcome = "refused"
                # An older commit may have been force-pushed away, which needs nobody's attention.
                if result.revision == status.latest_revision:
                    raise
            finally:
                metrics.COMMIT_STATUSES.labels(target.provider, outcome).inc()
                if outcome != "failed":
                    reports.states[result.revision] = result.state

    def _retry_later(self, key: Key, retry: _Retry, problem: Problem) -> None:
        asked = problem.retry_after if isinstance(problem, ForgeUnavailable) else None
        first = self.context.settings.alert_retry_interval
        wait = asked or backoff(retry.failures, first, MAX_RETRY_SECONDS)
        self._retries[key] = _Retry(retry.generation, retry.failures + 1, time.monotonic() + wait)
        self.queue.add_after(key, wait)

    async def _store(
        self, service: Obj, reports: CommitReports | None, problem: Problem | None
    ) -> None:
        before = await change_status(
            self.context,
            service,
            ServiceStatus,
            CONDITION,
            lambda status: _record(status, reports, problem),
        )
        if problem and before and before.reason(CONDITION) != problem.reason:
            self.context.events.post(service, "CommitStatusFailed", problem.message, warning=True)


def _is_involved(service: Obj) -> bool:
    asks = "commitStatus" in service.get("spec", {}).get("source", {})
    return asks or "commitStatus" in service.get("status", {})


def _target(key: Key, spec: ServiceSpec, options: CommitStatus) -> StatusTarget:
    address = RepoUrl.parse(spec.source.repo).address
    return StatusTarget.of(options, address.host, address.path, f"koptan/{key}")


def _reports_for(target: StatusTarget, status: ServiceStatus) -> CommitReports:
    """What this target has been told. A new one hears nothing about earlier commits."""
    name, stored = fingerprint(astuple(target)), status.commit_status
    if stored is None or stored.target != name:
        return CommitReports(target=name, after_seq=status.last_seq)
    recent = results.recent_revisions(status)
    states = {revision: state for revision, state in stored.states.items() if revision in recent}
    return stored.model_copy(update={"states": states})


def _record(status: ServiceStatus, reports: CommitReports | None, problem: Problem | None) -> None:
    status.commit_status = reports
    if reports is None:
        status.conditions = [c for c in status.conditions if c.type != CONDITION]
    elif problem:
        status.set_condition(CONDITION, False, problem.reason, problem.message)
    else:
        status.set_condition(CONDITION, True, "Reported", "The forge has each commit's result")
