"""Sets a commit's status on its forge."""

from dataclasses import dataclass

import httpx

from koptan.api import service
from koptan.errors import Problem
from koptan.forges.interface import RepositoryAddress, StatusToPost, Token
from koptan.forges.providers import forge_named, is_pull_ref
from koptan.forges.rest import Refusal
from koptan.forges.results import CommitResult
from koptan.reasons import Reason

DESCRIPTION_LENGTH = 140


class StatusRefused(Problem):
    """The forge will never take this status."""


@dataclass(frozen=True)
class StatusTarget:
    """Stored statuses hold a hash of these fields."""

    provider: str
    api: str
    project: str
    context: str

    @classmethod
    def of(
        cls, options: service.CommitStatus, host: str, path: str, context: str
    ) -> "StatusTarget":
        """`host` and `path` are the repository's; `context` is used where the options give none."""
        project = forge_named(options.provider).project(
            RepositoryAddress(host, path), options.base_url
        )
        return cls(options.provider, project.api, project.name, options.context or context)


def ref_name(revision: str) -> str:
    """What a `source.revision` names, as `CommitStatus.ref_name` wants it."""
    if is_pull_ref(revision):
        return revision
    name = revision.removeprefix("refs/heads/").removeprefix("refs/tags/")
    is_commit = len(name) == 40 and set(name.lower()) <= set("0123456789abcdef")
    return "" if is_commit or name.startswith("refs/") else name or "HEAD"


async def set_status(
    http: httpx.AsyncClient,
    target: StatusTarget,
    token: Token,
    result: CommitResult,
    link: str = "",
    ref: str = "",
) -> None:
    forge = forge_named(target.provider)
    cure = (
        f"the token needs {forge.status_permission}, with access to {target.project},"
        " and source.commitStatus.baseURL must be the forge's API"
    )
    description = result.description[:DESCRIPTION_LENGTH]
    status = StatusToPost(result.revision, result.state, target.context, description, link, ref)
    try:
        await forge.set_status(forge.connect(http, target.api, token, cure), target.project, status)
    except Refusal as refusal:
        if refusal.status in (400, 422) or "commit not found" in refusal.answered.lower():
            message = f"{refusal.answered}; this status is not sent again"
            raise StatusRefused(Reason.STATUS_REFUSED, message) from None
        raise
