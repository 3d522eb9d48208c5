"""Azure DevOps Services and Server."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import quote, urlsplit

from pydantic import Field

from koptan.errors import Problem
from koptan.forges.interface import (
    Forge,
    ForgeProject,
    Hint,
    RepositoryAddress,
    StatusToPost,
    Token,
    basic,
)
from koptan.forges.rest import Api, Shape
from koptan.reasons import Reason

HOST = "dev.azure.com"
_OLD_DOMAIN = ".visualstudio.com"
_SSH_HOSTS = (f"ssh.{HOST}", f"vs-ssh{_OLD_DOMAIN}")
# The oldest that every supported Server has.
_API_VERSION = "6.0"
_STATES = {
    "pending": "pending",
    "success": "succeeded",
    "failure": "failed",
    "superseded": "notApplicable",
}


class _Kind(Shape):
    event_type: str = Field("", alias="eventType")


class _Repository(Shape):
    remote_url: str = Field(alias="remoteUrl")


class _RefUpdate(Shape):
    name: str


class _Push(Shape):
    repository: _Repository
    ref_updates: list[_RefUpdate] = Field(alias="refUpdates")


class _Event(Shape):
    resource: _Push


class AzureDevOps(Forge):
    status_permission = 'the scope "Code (status)"'

    def serves(self, address: RepositoryAddress) -> bool:
        return address.host in (HOST, *_SSH_HOSTS) or address.host.endswith(_OLD_DOMAIN)

    def over_https(self, ssh: RepositoryAddress, port: int) -> RepositoryAddress | None:
        names = _hosted_names(ssh) if ssh.host in _SSH_HOSTS else None
        return (
            RepositoryAddress(HOST, "{}/{}/_git/{}".format(*map(quote, names))) if names else None
        )

    def authorization(self, token: Token) -> str:
        return basic("", token.value)

    def project(self, address: RepositoryAddress, base_url: str | None) -> ForgeProject:
        if names := _hosted_names(address):
            collection, project, name = f"https://{HOST}/{quote(names[0])}", names[1], names[2]
        elif address.parts[-2:-1] == ["_git"] and len(address.parts) > 3:
            *folders, project, _, name = address.parts
            collection = f"https://{address.host}/{quote('/'.join(folders))}"
        else:
            raise Problem(
                Reason.INVALID_SOURCE,
                "an Azure DevOps repository's URL ends in COLLECTION/PROJECT/_git/NAME;"
                " correct source.repo or the provider",
            )
        return ForgeProject((base_url or collection).rstrip("/"), f"{project}/{name}")

    def is_sender(self, headers: Mapping[str, str]) -> bool:
        # Azure names its events only in the body, and no other forge logs in with a password.
        is_signed = "X-Koptan-Signature" in headers
        return headers.get("Authorization", "").startswith("Basic ") and not is_signed

    def read_webhook(self, headers: Mapping[str, str], body: bytes) -> Hint | None:
        if _Kind.model_validate_json(body).event_type != "git.push":
            return None
        push = _Event.model_validate_json(body).resource
        refs = [update.name for update in push.ref_updates]
        return Hint.of([*_spellings(push.repository.remote_url)], refs)

    async def set_status(self, api: Api, project: str, status: StatusToPost) -> None:
        genre, _, check = status.context.rpartition("/")
        body: dict[str, Any] = {
            "state": _STATES[status.state],
            "description": status.description,
            "context": {"genre": genre, "name": check} if genre else {"name": check},
        }
        if status.link:
            body["targetUrl"] = status.link
        team_project, _, name = quote(project).partition("/")
        commit = f"/{team_project}/_apis/git/repositories/{name}/commits/{status.revision}"
        await api.send("POST", f"{commit}/statuses?api-version={_API_VERSION}", body)


def _hosted_names(address: RepositoryAddress) -> tuple[str, str, str] | None:
    """The organisation, project and repository, from any address that Microsoft hosts."""
    parts = address.parts
    if address.host in _SSH_HOSTS:
        parts = parts[1:]  # v3
    elif address.host.endswith(_OLD_DOMAIN):
        inner = parts[1:] if parts[0].lower() == "defaultcollection" else parts
        parts = [address.host.removesuffix(_OLD_DOMAIN), *inner]
    elif address.host != HOST:
        return None
    names = [part for part in parts if part != "_git"]
    # A repository that is named after its project may leave the project out.
    return (names[0], names[1], names[-1]) if len(names) in (2, 3) else None


def _spellings(url: str) -> list[str]:
    """A payload has one address, and a Service may have any of these."""
    split = urlsplit(url)
    names = _hosted_names(RepositoryAddress(split.hostname or "", split.path))
    if names is None:
        return [url]
    organisation, project, name = map(quote, names)
    roots = [f"{HOST}/{organisation}", f"{organisation}{_OLD_DOMAIN}"]
    roots.append(f"{roots[-1]}/DefaultCollection")
    paths = [f"{project}/_git/{name}", *([f"_git/{name}"] if name == project else [])]
    over_ssh = [f"git@{host}:v3/{organisation}/{project}/{name}" for host in _SSH_HOSTS]
    return [f"https://{root}/{path}" for root in roots for path in paths] + over_ssh


FORGE = AzureDevOps()
