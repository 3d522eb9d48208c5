"""Follows a Service's repository, and keeps the Dockerfile for its newest commit."""

from collections.abc import Callable

from koptan.api.base import timestamp
from koptan.api.conditions import BUILT, READY
from koptan.api.journal import Commit, Event
from koptan.api.service import ServiceSpec, ServiceStatus
from koptan.compat import discovery as compat
from koptan.controllers.service import discovery, local_data, public
from koptan.controllers.service.discovery import Findings, ReadOptions, discovery_key
from koptan.controllers.service.gate import CheckGate
from koptan.engine.context import Context
from koptan.engine.controller import Resource
from koptan.errors import Problem
from koptan.kube import kinds, names
from koptan.kube.kinds import Key
from koptan.reasons import Reason
from koptan.source import refs
from koptan.source.hosts import Hosts
from koptan.source.poller import Poller, RefQuestion, interval_of
from koptan.source.reader import BadCommit, Reader, ReadTarget
from koptan.source.remote import Remote
from koptan.source.url import RepoUrl

Service = Resource[ServiceSpec, ServiceStatus]
_OWN_CONDITIONS = ("CommitDetected", "DockerfileGenerated")
_SOURCE_FAILURES = ("RevisionUnresolved", "SecretUnavailable", "AddressRefused", "InvalidSource")
_HELD = (Reason.WAITING_FOR_CHECKS, Reason.CHECKS_FAILED, Reason.CHECKS_UNAVAILABLE)


class Tracker:
    def __init__(self, context: Context, changed: Callable[[Key], None]) -> None:
        self._context = context
        hosts = Hosts(context.network, context.http, context.secrets)
        self.poller = Poller(hosts, context.settings.retry_interval, changed)
        self.reader = Reader[Findings](hosts, context.settings.retry_interval, changed)
        self._gate = CheckGate(context, changed)

    def forget(self, key: Key) -> None:
        self.poller.forget(key)
        self.reader.forget(key)
        self._gate.poller.forget(key)

    def close(self) -> None:
        self.poller.close()
        self.reader.close()
        self._gate.poller.close()

    def stop(self, service: Service) -> None:
        """For a Service that runs a ready image: nothing of a repository stays in its status."""
        self.forget(service.key)
        status = service.status
        status.discovery = status.detected = status.dockerfile_source = status.borrowed = None
        status.service_type, status.dockerfile_config_map = "image", ""
        status.conditions = [c for c in status.conditions if c.type not in _OWN_CONDITIONS]

    async def prune_dockerfiles(self, service: Service, also_kept: str) -> None:
        mine = f"{names.SERVICE_LABEL}={service.name}"
        found = await self._context.client.list_all(
            kinds.CONFIGMAP, service.namespace, labels=mine, metadata_only=True
        )
        for config_map in found:
            name = config_map["metadata"]["name"]
            is_old = name not in (also_kept, service.status.dockerfile_config_map)
            if is_old and name.startswith(f"{service.name}-dockerfile-"):
                await self._context.children.delete(kinds.CONFIGMAP, config_map, service.obj, "Old")

    async def catch_up(self, service: Service, *, check_dockerfile: bool) -> bool:
        """Make the status describe the newest commit. False while an answer is awaited."""
        status = service.status
        try:
            remote = Remote.of(service.namespace, service.spec.source)
        except Problem:
            self.forget(service.key)
            raise
        sha = self._newest_commit(service, remote)
        if not sha:
            return False
        is_new = sha != status.latest_revision
        if not self._gate.lets_pass(service.key, service.spec.source, sha, is_new):
            return False
        key = discovery_key(service.spec, sha)
        found, public_hash = status.discovery, public.public_hash(service.spec)
        compat.migrate(found, public_hash)
        known = found and (found.key, found.public_hash) == (key, public_hash)
        if known and not (check_dockerfile and await self._lacks_dockerfile(service)):
            self.reader.forget(service.key)
            _note_commit(service, sha, status.discovery or Commit())
            return True
        if not self._knows_accepted_loss(service, remote, sha):
            return False
        target = ReadTarget(remote, sha, service.spec.source.followed)
        findings = self.reader.ask(
            service.key, target, ReadOptions.of(service.spec), _refresh(service)
        )
        if findings is None:
            return False
        if isinstance(findings, Problem):
            _note_failure(service, sha, findings)
            raise findings
        config_map = discovery.dockerfile_config_map(service.key, findings.plan)
        if known or config_map["metadata"]["name"] != status.dockerfile_config_map:
            children = self._context.children
            await children.create(kinds.CONFIGMAP, config_map, service.obj, "DockerfileFailed")
        status.dockerfile_config_map = config_map["metadata"]["name"]
        discovery.show(status, findings, key, public_hash, sha)
        _note_commit(service, sha, findings.commit)
        return True

    def _knows_accepted_loss(self, service: Service, remote: Remote, sha: str) -> bool:
        """False while the commit that serves is read. If it can't be, it excuses no loss."""
        serving = compat.unjudged_revision(service.status, sha)
        if not serving or names.PREVIEW_LABEL in names.labels_of(service.obj):
            return True
        spec = service.spec.for_build
        target = ReadTarget(remote, serving, spec.source.followed)
        found = self.reader.ask(service.key, target, ReadOptions.of(spec), _refresh(service))
        if found is not None:
            stores = () if isinstance(found, Problem) else found.plan.local_data
            local_data.accept(spec, service.status, serving, stores)
        return found is not None

    def _newest_commit(self, service: Service, remote: Remote) -> str | None:
        spec, status = service.spec, service.status
        refresh = _refresh(service)
        fixed = spec.project.commit if spec.project else spec.source.revision
        if status.lost_image and not status.lost_image.rebuilt:
            self.poller.forget(service.key)
            return status.lost_image.revision
        if refs.is_commit(fixed) or spec.suspend:
            self.poller.forget(service.key)
            return status.latest_revision if spec.suspend else fixed.lower()
        interval = interval_of(spec.source.poll_interval, self._context.settings.poll_interval)
        # The UID tells a Service from a deleted namesake, whose answer may be a minute old.
        token = f"{service.obj['metadata']['uid']}{refresh}"
        trusted = (
            status.discovery
            and status.discovery.key == discovery_key(spec, status.latest_revision)
            and (status.reason(BUILT) or status.reason(READY)) not in _SOURCE_FAILURES + _HELD
            and refresh == status.last_handled_refresh
        )
        question = RefQuestion(spec.source.followed, interval, hash(token))
        answer = self.poller.ask(
            service.key, remote, question, status.latest_revision if trusted else ""
        )
        if isinstance(answer, Problem):
            raise answer
        return answer

    async def _lacks_dockerfile(self, service: Service) -> bool:
        name = service.status.dockerfile_config_map
        return not await self._context.client.get(kinds.CONFIGMAP, service.namespace, name)


def _refresh(service: Service) -> str:
    return names.annotations_of(service.obj).get(names.REFRESH, "")


def _note_commit(service: Service, sha: str, commit: Commit) -> None:
    status = service.status
    if sha == status.latest_revision:
        return
    status.latest_revision, status.last_push_detected = sha, timestamp()
    message = f"New revision {sha} of {RepoUrl.parse(service.spec.source.repo)}"
    status.set_condition("CommitDetected", True, "NewCommit", message)
    described = {"subject": commit.subject, "author": commit.author}
    status.record(Event(kind="Push", message=message, revision=sha).model_copy(update=described))


def _note_failure(service: Service, sha: str, problem: Problem) -> None:
    """A commit that can't even start its build is a failed build, and the team hears of it."""
    if not isinstance(problem, BadCommit):
        return
    status = service.status
    known = status.condition("DockerfileGenerated")
    told = sha == status.latest_revision and known and known.message == problem.message
    _note_commit(service, sha, problem.commit)
    status.discovery = None
    status.set_condition("DockerfileGenerated", False, problem.reason, problem.message)
    if not told:
        message = f"Build failed: {problem.message}"
        event = Event(kind="CIFailed", message=message, revision=sha, step="discovery")
        status.record(event.model_copy(update=problem.commit.model_dump()))
