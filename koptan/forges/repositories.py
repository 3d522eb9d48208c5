"""Finds or creates a SelfService's repository. Every step is safe to repeat."""

from urllib.parse import urlsplit

import httpx

from koptan.api.selfservice import ExistingRepo, NewRepo
from koptan.errors import Problem
from koptan.forges.interface import RepositoryAddress, RepositoryForge, ReviewForge, Token
from koptan.forges.providers import forge_named, provider_at
from koptan.forges.rest import Api, Refusal
from koptan.reasons import Reason


def forge_of(repo: NewRepo | ExistingRepo) -> tuple[str, str]:
    """The provider that hosts the repository, and its API."""
    if isinstance(repo, NewRepo):
        provider: str = repo.provider
        address = RepositoryAddress(f"{provider}.com", "")
    else:
        url = urlsplit(repo.url)
        address = RepositoryAddress(url.netloc.lower(), url.path)
        provider = repo.provider or provider_at(address)
    if not (provider and isinstance(forge_named(provider), ReviewForge)):
        raise Problem(
            Reason.REPO_UNAVAILABLE,
            f"review and previews need to know what {address.host} is: set repo.existing.provider"
            " to github, gitlab or gitea",
        )
    return provider, forge_named(provider).project(address, repo.base_url).api


async def ensure_repository(http: httpx.AsyncClient, repo: NewRepo, name: str, token: str) -> str:
    """The clone URL. `name` is used where the spec gives none."""
    forge = forge_named(repo.provider)
    assert isinstance(forge, RepositoryForge)
    cure = f"check owner and baseURL, and that the token has {forge.create_permission}"
    api = forge.connect(http, forge_of(repo)[1], Token(token), cure)
    try:
        owner = repo.owner.strip("/") or await forge.account(api)
        url = await _find_or_create(forge, api, owner, repo.name or name, repo.private)
    except Problem as problem:
        raise Problem(Reason.REPO_UNAVAILABLE, problem.message) from None
    if not url.startswith("https://") or "@" in url.split("/")[2]:
        raise Problem(
            Reason.REPO_UNAVAILABLE,
            "the forge gave a clone URL that is not plain https; use repo.existing",
        )
    return url


async def _find_or_create(
    forge: RepositoryForge, api: Api, owner: str, name: str, private: bool
) -> str:
    project = f"{owner}/{name}"
    if "/" in name or {".", ".."} & set(project.split("/")):
        raise Problem(
            Reason.REPO_UNAVAILABLE, f'"{project}" is not an owner and a name; change repo.create'
        )
    try:
        return await forge.clone_url(api, project)
    except Refusal as absent:
        if absent.status != 404:
            raise
    try:
        return await forge.create(api, owner, name, private)
    except Refusal as refusal:
        if refusal.status != forge.taken_status:
            raise
        # The same status means "made just now" and "bad name"; a second look tells which.
        try:
            return await forge.clone_url(api, project)
        except Refusal:
            raise refusal from None
