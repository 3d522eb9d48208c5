"""What Koptan asks of a forge. Each module of `providers` answers for one."""

import base64
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple
from urllib.parse import unquote

import httpx

from koptan.api.forge import CommitState
from koptan.forges.rest import Api
from koptan.posting import HttpAnswer

DEFAULT_GIT_USER = "x-access-token"
CheckState = Literal["pending", "passed", "failed"]


@dataclass(frozen=True, repr=False)
class Token:
    """A token, and what its Secret says of its account."""

    value: str
    username: str = ""
    email: str = ""


class RepositoryAddress(NamedTuple):
    """Where a repository is."""

    host: str  # with the port of an https URL, if that is not 443
    path: str

    @property
    def parts(self) -> list[str]:
        return unquote(self.path).strip("/").removesuffix(".git").split("/")


class ForgeProject(NamedTuple):
    """A repository as its forge's API names it."""

    api: str
    name: str


class Hint(NamedTuple):
    """What a webhook says may have changed."""

    urls: list[str]  # spellings of one repository
    ref: str  # such as refs/heads/main or refs/pull/7/head; empty if any ref may have moved

    @classmethod
    def of(cls, urls: list[str | None], refs: list[str]) -> "Hint":
        distinct = dict.fromkeys(url for url in urls if url)
        return cls(list(distinct), refs[0] if len(set(refs)) == 1 else "")


class StatusToPost(NamedTuple):
    revision: str
    state: CommitState
    context: str
    description: str
    link: str = ""
    # What the Service follows: a branch, a tag, a request's ref, HEAD, or nothing.
    ref_name: str = ""


class ForgeCheck(NamedTuple):
    """What another system says of a commit: a job of the forge's CI, or a commit status."""

    name: str
    state: CheckState
    may_fail: bool = False


class PullRequest(NamedTuple):
    number: int
    title: str
    author: str
    branch: str
    head: str
    url: str
    labels: tuple[str, ...]
    is_fork: bool
    is_open: bool
    updated_at: float


class Forge(ABC):
    """Logins, push webhooks and commit statuses."""

    # What a token needs to set commit statuses, in the forge's own words.
    status_permission: str

    def serves(self, address: RepositoryAddress) -> bool:
        """Whether the address alone shows that the repository is on this forge."""
        return False

    def over_https(self, ssh: RepositoryAddress, port: int) -> RepositoryAddress | None:
        """The https address of an ssh address of this forge, where the two differ."""
        return None

    def git_user(self, address: RepositoryAddress, token: str) -> str | None:
        """The user that git must name with this token, where this forge has its own.

        The empty string means that the token goes with no user, as a Bearer token.
        """
        return None

    def authorization(self, token: Token) -> str:
        return f"Bearer {token.value}"

    def connect(self, http: httpx.AsyncClient, url: str, token: Token, cure: str) -> Api:
        return Api(http, url, self.authorization(token), token.value, cure)

    @abstractmethod
    def project(self, address: RepositoryAddress, base_url: str | None) -> ForgeProject: ...

    @abstractmethod
    def is_sender(self, headers: Mapping[str, str]) -> bool:
        """Whether a webhook comes from this forge."""

    @abstractmethod
    def read_webhook(self, headers: Mapping[str, str], body: bytes) -> Hint | None:
        """None for an event that changes nothing. Raises ValidationError for a wrong body."""

    @abstractmethod
    async def set_status(self, api: Api, project: str, status: StatusToPost) -> None: ...


class ReviewForge(Forge):
    """A forge whose pull requests and checks Koptan reads. Paths are relative to its API."""

    review_permission: str
    checks_permission: str
    # The ref of the base repository that holds a request's commits, with {} for its number.
    pull_ref: str
    edit_method: str

    @abstractmethod
    async def checks(self, api: Api, project: str, sha: str) -> list[ForgeCheck]:
        """All of them, each in its present state. Raises if any can't be read."""

    @abstractmethod
    def pulls_path(self, project: str, page: int) -> str:
        """A page of the open requests, the most recently changed first."""

    @abstractmethod
    def pull_path(self, project: str, number: int) -> str: ...

    @abstractmethod
    def read_pulls(self, api: Api, answer: HttpAnswer) -> list[PullRequest]: ...

    @abstractmethod
    def read_pull(self, api: Api, answer: HttpAnswer) -> PullRequest: ...

    @abstractmethod
    def comments_path(self, project: str, number: int) -> str: ...

    @abstractmethod
    def comment_path(self, project: str, number: int, comment: int) -> str: ...


class RepositoryForge(ABC):
    """A forge on which a SelfService can make its repository."""

    create_permission: str
    # The status with which it refuses a name that is taken.
    taken_status: int

    @abstractmethod
    async def account(self, api: Api) -> str: ...

    @abstractmethod
    async def clone_url(self, api: Api, project: str) -> str: ...

    @abstractmethod
    async def create(self, api: Api, owner: str, name: str, private: bool) -> str:
        """Make the repository, and return its clone URL."""


def basic(user: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()
