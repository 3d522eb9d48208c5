"""GitHub: github.com, GHE.com and Enterprise Server."""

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
from koptan.forges.rest import Api, Shape
from koptan.posting import HttpAnswer

_APP_TOKEN_PREFIX = "ghs_"
_PASSING = ("success", "neutral", "skipped")


def check_state(word: str | None) -> CheckState:
    """Of a commit status, or of a run's conclusion, which is null until the run ends."""
    if word in (None, "pending"):
        return "pending"
    return "passed" if word in _PASSING else "failed"


class _User(Shape):
    login: str


class _Repository(Shape):
    id: int = 0
    clone_url: str | None = None
    ssh_url: str | None = None


class _Cloneable(Shape):
    clone_url: str


class _Event(Shape):
    ref: str | None = None
    number: int | None = None
    repository: _Repository = _Repository()


class _Named(Shape):
    name: str


class _Side(Shape):
    ref: str
    sha: str
    label: str | None = None
    repo: _Repository | None = None  # null once a fork is deleted


class _Pull(Shape):
    number: int
    state: str
    title: str
    html_url: str
    updated_at: datetime
    head: _Side
    base: _Side
    user: _User | None = None
    labels: list[_Named] | None = None

    def as_request(self) -> PullRequest:
        return PullRequest(
            number=self.number,
            title=self.title,
            author=self.user.login if self.user else "",
            branch=self.head.ref,
            head=self.head.sha,
            url=self.html_url,
            labels=tuple(label.name for label in self.labels or []),
            is_fork=not self._is_from_own_branch(),
            is_open=self.state == "open",
            updated_at=self.updated_at.timestamp(),
        )

    def _is_from_own_branch(self) -> bool:
        """Only a branch of the repository proves that its author may push."""
        head, base = self.head.repo, self.base.repo
        # On Gitea and Forgejo any reader can push to refs/for/<branch> (AGit). The head of such
        # a request is in the base repository too, but is no branch, and has no label.
        is_branch = self.head.label != "" and not self.head.ref.startswith("refs/pull/")
        return is_branch and bool(head and base and head.id and head.id == base.id)


class _Status(Shape):
    context: str
    state: str


class _Statuses(Shape):
    statuses: list[_Status]


class _Run(Shape):
    name: str
    conclusion: str | None


class _Runs(Shape):
    check_runs: list[_Run]


class _Suite(Shape):
    app: _Named | None
    status: str | None
    latest_check_runs_count: int


class _Suites(Shape):
    check_suites: list[_Suite]


class GitHubStyle(ReviewForge):
    """What Gitea's API has in common with GitHub's."""

    pull_ref = "refs/pull/{}/head"
    edit_method = "PATCH"
    event_header: str
    superseded_state: str

    def is_sender(self, headers: Mapping[str, str]) -> bool:
        return self.event_header in headers

    def read_webhook(self, headers: Mapping[str, str], body: bytes) -> Hint | None:
        kind = headers[self.event_header]
        if kind not in ("push", "pull_request"):
            return None
        event = _Event.model_validate_json(body)
        ref = self.pull_ref.format(event.number) if kind == "pull_request" else event.ref
        return Hint.of([event.repository.clone_url, event.repository.ssh_url], [ref or ""])

    async def set_status(self, api: Api, project: str, status: StatusToPost) -> None:
        body = {
            "state": self.superseded_state if status.state == "superseded" else status.state,
            "context": status.context,
            "description": status.description,
        }
        if status.link:
            body["target_url"] = status.link
        await api.send("POST", f"/repos/{quote(project)}/statuses/{status.revision}", body)

    def pull_path(self, project: str, number: int) -> str:
        return f"/repos/{quote(project)}/pulls/{number}"

    def read_pulls(self, api: Api, answer: HttpAnswer) -> list[PullRequest]:
        return [pull.as_request() for pull in api.parse(list[_Pull], answer)]

    def read_pull(self, api: Api, answer: HttpAnswer) -> PullRequest:
        return api.parse(_Pull, answer).as_request()

    def comments_path(self, project: str, number: int) -> str:
        return f"/repos/{quote(project)}/issues/{number}/comments"

    def comment_path(self, project: str, number: int, comment: int) -> str:
        return f"/repos/{quote(project)}/issues/comments/{comment}"


class GitHub(GitHubStyle, RepositoryForge):
    event_header = "X-GitHub-Event"
    superseded_state = "error"
    status_permission = 'the scope repo:status, or the permission "Commit statuses: write"'
    review_permission = 'the scope repo, or the permission "Pull requests: write"'
    checks_permission = (
        'the scope repo, or the permissions "Checks: read" and "Commit statuses: read"'
    )
    create_permission = 'the scope repo, or the permission "Administration: write"'
    taken_status = 422

    def serves(self, address: RepositoryAddress) -> bool:
        return _is_hosted(address.host.removeprefix("www."))

    def over_https(self, ssh: RepositoryAddress, port: int) -> RepositoryAddress | None:
        return RepositoryAddress("github.com", ssh.path) if ssh.host == "ssh.github.com" else None

    def project(self, address: RepositoryAddress, base_url: str | None) -> ForgeProject:
        host = address.host.removeprefix("www.").replace("ssh.github.com", "github.com")
        root = urlsplit(base_url or f"https://{host}")
        if _is_hosted(root.netloc) and not root.path.strip("/"):
            api = f"https://api.{root.netloc}"
        else:
            api = base_url.rstrip("/") if base_url else f"https://{host}/api/v3"
        return ForgeProject(api, "/".join(address.parts[-2:]))

    async def checks(self, api: Api, project: str, sha: str) -> list[ForgeCheck]:
        commit = f"/repos/{quote(project)}/commits/{sha}"
        # A job that needs another has no run until that one ends; meanwhile its suite is open.
        # Suites are read first, so that one which ends in between has all of its runs listed.
        found = [
            ForgeCheck(suite.app.name if suite.app else "a check suite", "pending")
            for page in await api.read_pages(_Suites, f"{commit}/check-suites?per_page=100")
            for suite in page.check_suites
            if suite.status != "completed" and suite.latest_check_runs_count
        ]
        for runs in await api.read_pages(_Runs, f"{commit}/check-runs?per_page=100"):
            found += [ForgeCheck(run.name, check_state(run.conclusion)) for run in runs.check_runs]
        for page in await api.read_pages(_Statuses, f"{commit}/status?per_page=100"):
            found += [ForgeCheck(one.context, check_state(one.state)) for one in page.statuses]
        return found

    def pulls_path(self, project: str, page: int) -> str:
        query = f"state=open&sort=updated&direction=desc&per_page=50&page={page}"
        return f"/repos/{quote(project)}/pulls?{query}"

    async def account(self, api: Api) -> str:
        return (await api.read(_User, "GET", "/user")).login

    async def clone_url(self, api: Api, project: str) -> str:
        return (await api.read(_Cloneable, "GET", f"/repos/{quote(project)}")).clone_url

    async def create(self, api: Api, owner: str, name: str, private: bool) -> str:
        path = f"/orgs/{quote(owner, safe='')}/repos"
        # An App has no account of its own, and may not ask for one.
        is_app = api.secret.startswith(_APP_TOKEN_PREFIX)
        if not is_app and owner.casefold() == (await self.account(api)).casefold():
            path = "/user/repos"
        made = await api.read(_Cloneable, "POST", path, {"name": name, "private": private})
        return made.clone_url


def _is_hosted(host: str) -> bool:
    """Whether GitHub runs it, in which case its API has a host of its own."""
    return host == "github.com" or (host.endswith(".ghe.com") and host.count(".") == 2)


FORGE = GitHub()
