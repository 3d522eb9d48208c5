"""How previews and `waitForChecks` reach a repository's forge."""

from koptan.api.forge import WaitForChecks
from koptan.api.previews import ForgeAccess
from koptan.api.service import Source
from koptan.forges.interface import RepositoryAddress, ReviewForge
from koptan.forges.providers import forge_named, provider_at


def with_defaults(
    given: ForgeAccess | WaitForChecks, source: Source, address: RepositoryAddress
) -> ForgeAccess:
    """What is not given comes from `commitStatus`, and else from the repository.

    The provider is None for an unknown forge, and for one whose pull requests Koptan can't read.
    """
    statuses = source.commit_status
    provider = given.provider or (statuses.provider if statuses else provider_at(address))
    is_supported = provider and isinstance(forge_named(provider), ReviewForge)
    token = given.token_secret_ref or (statuses and statuses.token_secret_ref) or source.secret_ref
    return ForgeAccess.model_validate(
        {
            "provider": provider if is_supported else None,
            "baseURL": given.base_url or (statuses and statuses.base_url),
            "tokenSecretRef": token,
        }
    )
