"""Which forge a Service's previews come from."""

from koptan.api.pipeline import without_token
from koptan.api.previews import PreviewForge, Previews
from koptan.api.service import Source
from koptan.errors import Problem
from koptan.forges.access import with_defaults
from koptan.forges.interface import RepositoryAddress
from koptan.reasons import Reason


def forge_access(source: Source, previews: Previews, address: RepositoryAddress) -> PreviewForge:
    """With every default filled in."""
    access = with_defaults(previews, source, address)
    if not access.provider:
        raise Problem(
            Reason.INVALID_SPEC,
            f"previews need to know what {address.host} is; set previews.provider to github, gitlab"
            " or gitea",
        )
    if not access.token_secret_ref:
        raise Problem(
            Reason.SECRET_UNAVAILABLE, "set previews.tokenSecretRef to a token that may comment"
        )
    return PreviewForge.model_validate(access.wire() | {"repo": without_token(source.repo)})
