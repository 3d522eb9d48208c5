"""How an agent logs in to its repository. A GitHub App's key stays with the operator."""

from dataclasses import dataclass, field
from urllib.parse import urlsplit

from koptan.api.selfservice import NewRepo, SelfServiceSpec
from koptan.errors import Problem
from koptan.forges import tokens
from koptan.forges.interface import DEFAULT_GIT_USER, RepositoryAddress
from koptan.forges.tokens import Tokens
from koptan.kube.secrets import Secret
from koptan.reasons import Reason


@dataclass(frozen=True)
class GitLogin:
    token: str = field(default="", repr=False)
    # Made from an App's key: it lasts an hour, so the operator keeps handing out new ones.
    is_minted: bool = False
    # Whom the forge wants with this token, unless the Secret names a user. Empty means Bearer.
    default_user: str = DEFAULT_GIT_USER


async def agent_login(
    minter: Tokens, secret: Secret, key: str, spec: SelfServiceSpec, repo_url: str
) -> GitLogin:
    repo, url = spec.repo.create or spec.repo.existing, urlsplit(repo_url)
    assert repo
    address = RepositoryAddress(url.netloc.lower(), url.path)
    permissions = tokens.PUSH | (tokens.REVIEWS if spec.review else {})
    token = await minter.of(secret, key, address, permissions, repo.base_url)
    user = DEFAULT_GIT_USER if token.username else tokens.git_user(address, token)
    return GitLogin(token.value, tokens.uses_app(secret, key), user)


async def creation_token(minter: Tokens, secret: Secret, repo: NewRepo) -> str:
    key, owner = repo.token_secret_ref.key, repo.owner.strip("/")
    if tokens.uses_app(secret, key) and not (owner and repo.provider == "github"):
        raise Problem(
            Reason.REPO_UNAVAILABLE,
            "a GitHub App can create a repository only in an organisation on GitHub;"
            " set repo.create.owner to that",
        )
    address = RepositoryAddress("github.com", owner)
    return (await minter.of(secret, key, address, tokens.CREATE, repo.base_url)).value
