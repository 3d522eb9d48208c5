"""A repository together with the credentials that open it."""

from dataclasses import dataclass

from koptan.api.pipeline import Repository
from koptan.errors import Problem
from koptan.forges.interface import basic
from koptan.forges.rest import ForgeUnavailable
from koptan.forges.tokens import CLONE, Tokens, git_user
from koptan.kube.secrets import SecretProblem, Secrets
from koptan.reasons import Reason
from koptan.redaction import redact
from koptan.source.url import RepoUrl

LOGIN_FIELD = "source.secretRef"


class Unreachable(Problem):
    """The host gave no usable answer, and may give one later."""

    def __init__(self, url: RepoUrl, cause: str, field: str = "") -> None:
        super().__init__(Reason.REVISION_UNRESOLVED, f"cannot read {url}: {cause}", field)


@dataclass(frozen=True, repr=False)
class RemoteLogin:
    username: str = ""  # with none, the token is sent as a Bearer token
    token: str = ""
    ssh_key: str = ""
    known_hosts: str = ""

    @property
    def authorization(self) -> str:
        return basic(self.username, self.token) if self.username else f"Bearer {self.token}"

    def redact(self, text: str) -> str:
        """`text` without the token in any form, for a server that echoes it."""
        return redact(text, [self.token, f"{self.username}:{self.token}"])


@dataclass(frozen=True, slots=True)
class Remote:
    """Services with an equal Remote share its requests, so it names the Secret's namespace."""

    url: RepoUrl
    namespace: str = ""
    secret: str = ""
    key: str = ""

    @classmethod
    def of(cls, namespace: str, source: Repository) -> "Remote":
        url, ref = RepoUrl.parse(source.repo), source.secret_ref
        if ref and url.scheme in ("http", "git"):
            raise Problem(
                Reason.INVALID_SOURCE,
                f"a token is never sent over {url.scheme}://; use https, or remove secretRef",
                "source.repo",
            )
        if not ref and url.scheme == "ssh":
            raise Problem(
                Reason.INVALID_SOURCE,
                "an ssh repository needs source.secretRef, a Secret with the keys ssh-privatekey"
                " and known_hosts; for a public repository, use its https URL",
                LOGIN_FIELD,
            )
        return cls(url, namespace, ref.name, ref.key) if ref else cls(url)

    async def login(self, secrets: Secrets, tokens: Tokens) -> RemoteLogin:
        if not self.secret:
            return RemoteLogin()
        secret = await secrets.read(self.namespace, self.secret)
        if self.url.scheme == "ssh":
            key, hosts = secret.decoded("ssh-privatekey"), secret.decoded("known_hosts")
            return RemoteLogin(ssh_key=_lines(key), known_hosts=_lines(hosts))
        try:
            token = await tokens.of(secret, self.key, self.url.address, CLONE)
        except ForgeUnavailable as outage:
            raise Unreachable(self.url, outage.message) from None
        except Problem as problem:
            raise SecretProblem(problem.message) from None
        return RemoteLogin(git_user(self.url.address, token), token.value)


def _lines(text: str) -> str:
    """OpenSSH refuses a key with CRLF or with no last newline."""
    return "\n".join(text.strip().splitlines()) + "\n"
