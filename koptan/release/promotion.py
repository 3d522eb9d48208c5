"""What a Service may take from the releases that ran its `source.image` before it."""

from collections.abc import Sequence
from typing import NamedTuple

from koptan.api.artifact import Artifact
from koptan.api.service import Promotion
from koptan.errors import Problem
from koptan.reasons import Reason


class Origin(NamedTuple):
    """A release of another Service that ran the very image."""

    promotion: Promotion
    artifact: Artifact
    needs_login: bool
    # Of another namespace. Any tenant can make a release claim any digest, with any commands.
    is_foreign: bool


def promoted_artifact(image: str, read: Artifact | None, origins: Sequence[Origin]) -> Artifact:
    """From the first of `origins`. `read` is what the registry said of `image`, if it answered."""
    first = origins[0]
    if first.is_foreign and read and read.revision:
        # The labels are part of the digest, so nobody can forge them.
        return read.model_copy(update=first.artifact.model_dump(include={"cause", "has_shell"}))
    agree = all(origin.artifact.commands == first.artifact.commands for origin in origins)
    if first.is_foreign and not agree:
        raise Problem(
            Reason.IMAGE_UNAVAILABLE,
            f"the Services that ran {image} differ on its Procfile, and its labels could not be"
            " read; let the operator reach the registry, or build the image again",
        )
    name, _, digest = image.partition("@")
    return first.artifact.model_copy(update={"image": name, "digest": digest})
