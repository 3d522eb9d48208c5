"""Keeps a preview for each open pull request, and one comment on the request that describes it.

A parent is a Service or a Project.
"""

import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from koptan.api.previews import CONDITION, PreviewForge, Previews, PreviewState
from koptan.api.project import ProjectSpec, ProjectStatus
from koptan.api.service import ServiceSpec, ServiceStatus, Source
from koptan.controllers.previews.objects import PreviewObjects, parents_of
from koptan.controllers.previews.of_projects import ProjectPreviews
from koptan.controllers.previews.of_services import ServicePreviews
from koptan.controllers.previews.seeds import PreviewSeeds
from koptan.controllers.shared_status import StatusPartController, change_status
from koptan.engine.context import Context
from koptan.engine.store import Change
from koptan.engine.tenancy import namespace_problem
from koptan.errors import Problem
from koptan.forges import tokens
from koptan.forges.interface import PullRequest, RepositoryAddress, ReviewForge
from koptan.forges.pauses import Pauses
from koptan.forges.providers import forge_named
from koptan.forges.pulls import Page, PullRequests
from koptan.forges.rest import ForgeUnavailable, Refusal
from koptan.kube import kinds, names
from koptan.kube.kinds import Key, Kind, Obj, key_of
from koptan.previews import comment, plan
from koptan.previews.access import forge_access
from koptan.reasons import Reason
from koptan.source.poller import interval_of
from koptan.source.url import RepoUrl, identity_of

# However many webhooks come, a forge is listed at most this often for one parent.
MIN_GAP_SECONDS = 1
# GitHub allows 80 new comments a minute.
COMMENTS_PER_TURN, TURN_SECONDS = 10, 10
Objects = PreviewObjects[Any]


@dataclass
class _Poll:
    """What the forge last said for one parent."""

    asked_for: object = None  # any change asks again
    at: float = float("-inf")
    access: PreviewForge | None = None
    pages: list[Page] = field(default_factory=list)
    requests: dict[int, PullRequest | None] = field(default_factory=dict)
    problem: Problem | None = None
    # A comment that failed waits for the next poll.
    comment_problem: Problem | None = None


class PreviewsController(StatusPartController):
    name = "previews"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._polls: dict[tuple[Kind, Key], _Poll] = {}
        self._pauses = Pauses(context.settings.retry_interval)
        seeds = PreviewSeeds(context)
        self._kinds: list[Objects] = [
            ServicePreviews(context, seeds),
            ProjectPreviews(context, seeds),
        ]
        for objects in self._kinds:
            context.store.add_index(objects.kind, "previewed", _previewed_repository)
            context.store.subscribe(objects.kind, partial(self._note_parent, objects.kind))
        for kind in (kinds.SERVICE, kinds.PROJECT, kinds.DATABASE, kinds.JOB):
            context.store.subscribe(kind, self._note_preview)

    def followers(self, urls: Iterable[str], ref: str) -> list[tuple[Kind, Key]]:
        """The parents whose previews a webhook about this ref may concern."""
        if ref.startswith(("refs/heads/", "refs/tags/")):
            return []
        return [
            (objects.kind, key)
            for identity in set(map(identity_of, urls)) - {""}
            for objects in self._kinds
            for key in self.context.store.find(objects.kind, "previewed", identity)
        ]

    def wake(self, kind: Kind, key: Key) -> None:
        if poll := self._polls.get((kind, key)):
            poll.asked_for = None
        self.queue.add(key)

    def _note_parent(self, kind: Kind, change: Change) -> None:
        is_involved = (kind, change.key) in self._polls or (change.new and _is_involved(change.new))
        if is_involved and change.is_edit:
            self.queue.add(change.key)

    def _note_preview(self, change: Change) -> None:
        for key in parents_of(change.new or change.old or {}):
            self.queue.add(key)

    async def reconcile(self, key: Key) -> None:
        for objects in self._kinds:
            await self._reconcile(objects, key)

    async def _reconcile(self, objects: Objects, key: Key) -> None:
        parent = self.context.store.get(objects.kind, *key)
        if parent is None or parent["metadata"].get("deletionTimestamp"):
            self._polls.pop((objects.kind, key), None)
            return
        if namespace_problem(self.context, key.namespace):
            self.queue.add_after(key, self.context.settings.poll_interval)
            return
        spec = objects.spec_model.model_validate(parent["spec"])
        status = objects.status_model.model_validate(parent.get("status", {}))
        await objects.take_back(parent)
        known = objects.with_unrecorded(parent, status.previews)
        previews, before = spec.previews, status.preview_forge
        has_moved = before and identity_of(before.repo) != identity_of(spec.source.repo or "")
        if previews and previews.max and not has_moved:
            await self._keep(objects, parent, spec, previews, known, before)
        else:
            await self._turn_off(objects, parent, known, before, is_final=not has_moved)

    async def _keep(
        self,
        objects: Objects,
        parent: Obj,
        spec: ServiceSpec | ProjectSpec,
        previews: Previews,
        known: list[PreviewState],
        before: PreviewForge | None,
    ) -> None:
        key = key_of(parent)
        interval = interval_of(spec.source.poll_interval, self.context.settings.poll_interval)
        try:
            access = forge_access(spec.source, previews, _address(spec.source))
        except Problem as problem:
            await self._store(objects, parent, known, before, problem)
            return
        poll = await self._poll(objects.kind, parent, access, known, interval)
        self.queue.add_after(key, poll.at + interval - time.monotonic())
        observed = plan.ObservedPreviews(
            key.name, known, poll.requests, parent["spec"].get("suspend", False)
        )
        planned = plan.plan(previews, observed, time.time())
        pull_ref = _forge(access).pull_ref
        states = await objects.apply(parent, spec, pull_ref, planned, poll.requests)
        if not (poll.problem or poll.comment_problem):
            poll.comment_problem = await self._comment(key, access, states)
        states = [s for s in states if comment.is_due(s, key) or not plan.is_finished(s)]
        problem_now = poll.problem or poll.comment_problem
        lacking = await objects.withheld(parent, spec)
        await self._store(objects, parent, states, access, problem_now, lacking)

    async def _turn_off(
        self,
        objects: Objects,
        parent: Obj,
        known: list[PreviewState],
        access: PreviewForge | None,
        is_final: bool,
    ) -> None:
        """The previews go at once. Their comments follow, and wait if the forge is down."""
        key = key_of(parent)
        self._polls.pop((objects.kind, key), None)
        states = plan.plan(None, plan.ObservedPreviews(key.name, known, {}), time.time())
        await objects.remove_others(parent, set())
        problem = await self._comment(key, access, states) if access else None
        may_pass = problem is None or (isinstance(problem, ForgeUnavailable) and is_final)
        due = [state for state in states if comment.is_due(state, key)]
        if access and due and may_pass:
            await self._store(objects, parent, due, access, problem)
            self.queue.add_after(key, self.context.settings.retry_interval)
            return
        await change_status(self.context, parent, objects.status_model, CONDITION, _clear)
        if access and not is_final:
            self.queue.add(key)

    async def _poll(
        self,
        kind: Kind,
        parent: Obj,
        access: PreviewForge,
        known: list[PreviewState],
        interval: float,
    ) -> _Poll:
        key, metadata = key_of(parent), parent["metadata"]
        poll = self._polls.get((kind, key))
        if poll is None or poll.access != access:
            poll = self._polls[kind, key] = _Poll(access=access)
        refresh = names.annotations_of(parent).get(names.REFRESH)
        asked_for = (metadata["uid"], metadata["generation"], refresh)
        pause = interval if asked_for == poll.asked_for else min(interval, MIN_GAP_SECONDS)
        if (wait := poll.at + pause - time.monotonic()) > 0:
            self.queue.add_after(key, wait)
            return poll
        poll.asked_for, poll.at = asked_for, time.monotonic()
        poll.requests, poll.problem, poll.comment_problem = {}, None, None
        try:
            with self._pauses.guard(key.namespace, _api(access)):
                pulls = await self._connect(key.namespace, access)
                poll.pages = await pulls.open_pages(poll.pages)
                poll.requests = await _with_missing(pulls, poll.pages, known)
        except Problem as problem:
            # Without its traceback, whose frames would keep the token in memory.
            poll.problem = Problem(problem.reason, problem.message)
        return poll

    async def _comment(
        self, key: Key, access: PreviewForge, states: list[PreviewState]
    ) -> Problem | None:
        """Bring the comments up to date, and note that in `states`."""
        due = [state for state in states if comment.is_due(state, key)]
        if not due:
            return None
        if len(due) > COMMENTS_PER_TURN:
            self.queue.add_after(key, TURN_SECONDS)
        refused: Problem | None = None
        try:
            with self._pauses.guard(key.namespace, _api(access)):
                pulls = await self._connect(key.namespace, access)
                for state in due[:COMMENTS_PER_TURN]:
                    refused = await self._send(pulls, key, state) or refused
        except Problem as problem:
            return problem.with_traceback(None)
        return refused

    async def _send(self, pulls: PullRequests, key: Key, state: PreviewState) -> Problem | None:
        """A refusal, as for a locked request, does not hold up the other comments."""
        self.context.client.before_write()  # a deposed leader would report an old state
        text, marker = comment.text(state, key), comment.marker(key)
        try:
            state.comment_id = await pulls.comment(state.number, state.comment_id, marker, text)
        except Refusal as refusal:
            if refusal.status >= 500 or not plan.is_finished(state):
                message = f"cannot comment on request {state.number}: {refusal.message}"
                return Problem(refusal.reason, message)
        state.comment_key = names.fingerprint(text)
        return None

    async def _connect(self, namespace: str, access: PreviewForge) -> PullRequests:
        forge, address = _forge(access), RepoUrl.parse(access.repo).address
        ref = access.token_secret_ref
        assert ref
        project = forge.project(address, access.base_url)
        secret = await self.context.secrets.read(namespace, ref.name)
        token = await self.context.tokens.of(
            secret, ref.key, address, tokens.REVIEWS, access.base_url
        )
        cure = (
            f"the token needs {forge.review_permission}, with access to {project.name},"
            " and previews.baseURL must be the forge's API"
        )
        api = forge.connect(self.context.http, project.api, token, cure)
        return PullRequests(forge, api, project.name)

    async def _store(
        self,
        objects: Objects,
        parent: Obj,
        states: list[PreviewState],
        access: PreviewForge | None,
        problem: Problem | None,
        lacking: Iterable[str] = (),
    ) -> None:
        def record(status: ServiceStatus | ProjectStatus) -> None:
            status.previews, status.preview_forge = states, access
            if problem:
                status.set_condition(CONDITION, False, problem.reason, problem.message)
            else:
                status.set_condition(CONDITION, True, *plan.summary(states, list(lacking)))

        before = await change_status(self.context, parent, objects.status_model, CONDITION, record)
        if problem and before and before.reason(CONDITION) != problem.reason:
            self.context.events.post(parent, "PreviewsFailed", problem.message, warning=True)


async def _with_missing(
    pulls: PullRequests, pages: list[Page], known: list[PreviewState]
) -> dict[int, PullRequest | None]:
    """Pages shift while they are read, so only the request itself can say that it is closed."""
    requests: dict[int, PullRequest | None] = {
        request.number: request for page in reversed(pages) for request in page.requests
    }
    for state in known:
        if state.number not in requests:
            matters = state.service or state.comment_id
            requests[state.number] = await pulls.read(state.number) if matters else None
    return requests


def _address(source: Source) -> RepositoryAddress:
    if not source.repo:
        raise Problem(
            Reason.INVALID_SPEC, "previews need source.repo; put them on the Service that builds it"
        )
    return RepoUrl.parse(source.repo).address


def _forge(access: PreviewForge) -> ReviewForge:
    forge = forge_named(access.provider)
    assert isinstance(forge, ReviewForge)
    return forge


def _api(access: PreviewForge) -> str:
    return _forge(access).project(RepoUrl.parse(access.repo).address, access.base_url).api


def _is_involved(parent: Obj) -> bool:
    status = parent.get("status", {})
    has_condition = any(c["type"] == CONDITION for c in status.get("conditions", []))
    return "previews" in parent.get("spec", {}) or has_condition


def _previewed_repository(parent: Obj) -> list[str]:
    spec = parent.get("spec", {})
    return [identity_of(spec["source"].get("repo", ""))] if "previews" in spec else []


def _clear(status: ServiceStatus | ProjectStatus) -> None:
    status.previews, status.preview_forge = [], None
    status.conditions = [c for c in status.conditions if c.type != CONDITION]
