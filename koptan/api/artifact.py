"""Artifact: an image, the commit that it was built from, and what it says of itself."""

import json
from contextlib import suppress
from typing import Any, Literal, Self

from pydantic import ConfigDict, TypeAdapter, ValidationError

from koptan.api.base import WHOLE, Model, field
from koptan.api.journal import Commit

BuildCause = Literal["Commit", "Settings", "Check", "BaseImage", "Manual"]
REVISION_LABEL = "org.opencontainers.image.revision"
COMMIT_LABEL = "org.felukka.koptan.commit"
COMMANDS_LABEL = "org.felukka.koptan.commands"
# Above any Procfile that Koptan accepts, and small enough for a status.
_LONGEST_LABEL = 128 * 1024


class ImageFacts(Model):
    user: str = field("The user that the image runs as.", "")
    ports: list[int] = field("The TCP ports that the image exposes.", list)
    architecture: str = field("The only processor that the image runs on.", "")
    has_shell: bool = field("Whether the image has /bin/sh.", True)


class Artifact(ImageFacts, Commit):
    model_config = ConfigDict(json_schema_extra=WHOLE)

    revision: str = field("The commit's full SHA; empty if the image names none.")
    image: str = field("The image, by tag.")
    digest: str = field("The image's digest.", "")
    cause: BuildCause = field("Why the image was built.", "Commit")
    commands: dict[str, str] = field("The Procfile's lines, by name.", dict)

    @property
    def reference(self) -> str:
        """The image as a Pod names it. The Go operator recorded no digest."""
        return f"{self.image}@{self.digest}" if self.digest else self.image

    def labels(self) -> dict[str, str]:
        """The image's labels, through which the commit and its commands travel with it."""
        commit = Commit(subject=self.subject, author=self.author)
        return {
            REVISION_LABEL: self.revision,
            COMMIT_LABEL: json.dumps(commit.wire()),
            COMMANDS_LABEL: json.dumps(self.commands),
        }

    @classmethod
    def from_config(cls, image: str, digest: str, document: dict[str, Any]) -> Self:
        """`document` is the image's OCI configuration."""
        config = document.get("config") or {}
        labels = config.get("Labels") or {}
        commit = _labelled(labels, COMMIT_LABEL)
        exposed = [name.removesuffix("/tcp") for name in config.get("ExposedPorts") or {}]
        return cls(
            image=image,
            digest=digest,
            revision=labels.get(REVISION_LABEL, "")[:64],
            subject=commit.get("subject", "")[:200],
            author=commit.get("author", "")[:200],
            commands=_labelled(labels, COMMANDS_LABEL),
            user=(config.get("User") or "")[:100],
            ports=sorted(int(port) for port in exposed if port.isdecimal())[:10],
            architecture=document.get("architecture", "")[:20],
        )


class LostImage(Model):
    rollback_to: str = field("The rollback that needs it.")
    revision: str = field("Its commit, which is built again.")
    digest: str = field("The digest that the registry lacks.")
    followed: str = field("The newest commit at that time.", "")
    rebuilt: Artifact | None = field("The image that runs in its place.", None)


def _labelled(labels: dict[str, str], name: str) -> dict[str, str]:
    """Nothing if the label is absent, or is not what Koptan writes."""
    with suppress(ValidationError):
        return TypeAdapter(dict[str, str]).validate_json(labels.get(name, "")[:_LONGEST_LABEL])
    return {}
