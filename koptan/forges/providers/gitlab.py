"""GitLab: gitlab.com and self-managed."""

import re
from collections.abc import Mapping
from datetime import datetime
from urllib.parse import quote, urlsplit

from koptan.forges.interface import (
    CheckState,
    ForgeCheck,
    ForgeProject,
    Hint,
    PullRequest,
    RepositoryAddress,
    RepositoryForge,
    ReviewForge,
    StatusToPost,
)
from koptan.forges.rest import MAX_PAGE_BYTES, Api, Refusal, Shape
from koptan.posting import HttpAnswer

_EVENT_HEADER = "X-Gitlab-Event"
_HOOKS = ("Push Hook", "Tag Push Hook", "Merge Request Hook", "System Hook")
_STATES = {"failure": "failed", "superseded": "canceled"}
_ENDS: dict[str, CheckState] = {
    "success": "passed",
    "skipped": "passed",
    "failed": "failed",
    "canceled": "failed",
}


class _User(Shape):
    username: str


class _Namespace(Shape):
    id: int


class _Cloneable(Shape):
    http_url_to_repo: str


class _Defaults(Shape):
    default_branch: str | None = None


class _Urls(Shape):
    git_http_url: str | None = None
    git_ssh_url: str | None = None


class _Attributes(Shape):
    iid: int | None = None


class _Event(Shape):
    object_kind: str = ""
    event_name: str = ""
    ref: str | None = None
    refs: list[str] = []  # noqa: RUF012 (pydantic copies it)
    project: _Urls = _Urls()
    repository: _Urls = _Urls()
    object_attributes: _Attributes = _Attributes()


class _Job(Shape):
    id: int
    name: str
    status: str
    allow_failure: bool = False


class _Pipeline(Shape):
    id: int
    sha: str


class _MergeRequest(Shape):
    iid: int
    state: str
    title: str
    web_url: str
    updated_at: datetime
    source_branch: str
    target_project_id: int
    labels: list[str]
    sha: str | None = None
    source_project_id: int | None = None  # null once a fork is deleted
    author: _User | None = None
    head_pipeline: _Pipeline | None = None

    def as_request(self) -> PullRequest:
        return PullRequest(
            number=self.iid,
            title=self.title,
            author=self.author.username if self.author else "",
            branch=self.source_branch,
            head=self.sha or "",
            url=self.web_url,
            labels=tuple(self.labels),
            is_fork=self.source_project_id != self.target_project_id,
            # A request is locked during a merge, which may still fail.
            is_open=self.state in ("opened", "locked"),
            updated_at=self.updated_at.timestamp(),
        )


class GitLab(ReviewForge, RepositoryForge):
    status_permission = "the scope api, and a role that may push or merge to the branch"
    review_permission = create_permission = "the scope api"
    checks_permission = "the scope read_api"
    pull_ref = "refs/merge-requests/{}/head"
    edit_method = "PUT"
    taken_status = 400

    def serves(self, address: RepositoryAddress) -> bool:
        return address.host.removeprefix("www.") == "gitlab.com"

    def over_https(self, ssh: RepositoryAddress, port: int) -> RepositoryAddress | None:
        return (
            RepositoryAddress("gitlab.com", ssh.path) if ssh.host == "altssh.gitlab.com" else None
        )

    def project(self, address: RepositoryAddress, base_url: str | None) -> ForgeProject:
        root = base_url or f"https://{address.host.removeprefix('www.')}"
        root = root.rstrip("/").removesuffix("/api/v4")
        # Groups nest, so only baseURL can tell a folder that GitLab is served from.
        folder = urlsplit(root).path.strip("/")
        return ForgeProject(f"{root}/api/v4", "/".join(address.parts).removeprefix(f"{folder}/"))

    def is_sender(self, headers: Mapping[str, str]) -> bool:
        return _EVENT_HEADER in headers

    def read_webhook(self, headers: Mapping[str, str], body: bytes) -> Hint | None:
        hook = headers[_EVENT_HEADER]
        if hook not in _HOOKS:
            return None
        event = _Event.model_validate_json(body)
        urls = [*dict(event.repository).values(), *dict(event.project).values()]
        if event.object_kind == "merge_request":
            return Hint.of(urls, [self.pull_ref.format(event.object_attributes.iid)])
        # A system hook carries every kind of event. By default it reports a push as this one.
        if event.event_name == "repository_update":
            return Hint.of(urls, event.refs)
        is_system_push = hook == "System Hook" and event.event_name.endswith("push")
        if hook.endswith("Push Hook") or is_system_push:
            return Hint.of(urls, [event.ref or ""])
        return None

    async def set_status(self, api: Api, project: str, status: StatusToPost) -> None:
        body: dict[str, str | int] = {
            "state": _STATES.get(status.state, status.state),
            "name": status.context,
            "description": status.description,
        }
        if status.link:
            body["target_url"] = status.link
        body |= await self._pipeline_for(api, project, status)
        try:
            await api.send("POST", f"{_path(project)}/statuses/{status.revision}", body)
        except Refusal as refusal:
            # GitLab refuses to be told what it knows, as it is after a crash that lost our record.
            if "Cannot transition status" not in refusal.answered:
                raise

    async def _pipeline_for(
        self, api: Api, project: str, status: StatusToPost
    ) -> Mapping[str, str | int]:
        """Unless told, GitLab picks any branch that has the commit, and refuses a tag's commit."""
        ref = status.ref_name
        if ref == "HEAD":
            ref = (await api.read(_Defaults, "GET", _path(project))).default_branch or ""
        elif numbered := re.fullmatch(self.pull_ref.format("([0-9]+)"), ref):
            path = self.pull_path(project, int(numbered[1]))
            answer = await api.send("GET", path, limit=MAX_PAGE_BYTES)
            request = api.parse(_MergeRequest, answer)
            # A new pipeline on its branch would take the place of the request's own.
            if request.head_pipeline and request.head_pipeline.sha == status.revision:
                return {"pipeline_id": request.head_pipeline.id}
            ref = "" if request.as_request().is_fork else request.source_branch
        return {"ref": ref} if ref else {}

    async def checks(self, api: Api, project: str, sha: str) -> list[ForgeCheck]:
        path = f"{_path(project)}/repository/commits/{sha}/statuses?per_page=100"
        jobs = [job for page in await api.read_pages(list[_Job], path) for job in page]
        # The commit may have run in several pipelines, as for a merge request and then on main.
        newest = {job.name: job for job in sorted(jobs, key=lambda job: job.id)}
        return [
            ForgeCheck(name, _ENDS.get(job.status, "pending"), job.allow_failure)
            for name, job in newest.items()
        ]

    def pulls_path(self, project: str, page: int) -> str:
        query = f"state=opened&order_by=updated_at&sort=desc&per_page=50&page={page}"
        return f"{_path(project)}/merge_requests?{query}"

    def pull_path(self, project: str, number: int) -> str:
        return f"{_path(project)}/merge_requests/{number}"

    def read_pulls(self, api: Api, answer: HttpAnswer) -> list[PullRequest]:
        return [request.as_request() for request in api.parse(list[_MergeRequest], answer)]

    def read_pull(self, api: Api, answer: HttpAnswer) -> PullRequest:
        return api.parse(_MergeRequest, answer).as_request()

    def comments_path(self, project: str, number: int) -> str:
        return f"{self.pull_path(project, number)}/notes"

    def comment_path(self, project: str, number: int, comment: int) -> str:
        return f"{self.comments_path(project, number)}/{comment}"

    async def account(self, api: Api) -> str:
        return (await api.read(_User, "GET", "/user")).username

    async def clone_url(self, api: Api, project: str) -> str:
        return (await api.read(_Cloneable, "GET", _path(project))).http_url_to_repo

    async def create(self, api: Api, owner: str, name: str, private: bool) -> str:
        namespace = await api.read(_Namespace, "GET", f"/namespaces/{quote(owner, safe='')}")
        body = {
            "name": name,
            "path": name,
            "namespace_id": namespace.id,
            "visibility": "private" if private else "public",
        }
        return (await api.read(_Cloneable, "POST", "/projects", body)).http_url_to_repo


def _path(project: str) -> str:
    return f"/projects/{quote(project, safe='')}"


FORGE = GitLab()
