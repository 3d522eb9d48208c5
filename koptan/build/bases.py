"""Base images: which a Dockerfile starts from, and which builds are due because one has moved."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping

from koptan.api.ci import CIStatus
from koptan.api.pipeline import BuildOptions
from koptan.dockerfile import base_images
from koptan.kube.kinds import Key
from koptan.kube.names import fingerprint
from koptan.registry.names import ImageName, canonical_host
from koptan.settings import Settings

# Their names and digests must fit a termination message, beside the rest of the result.
MOST_BASES = 16
_WITHOUT_A_LIMIT = 10
_NAME = re.compile(r"\w[-\w.:/@\[\]]*", re.ASCII)


def recorded_bases(dockerfile: str, options: BuildOptions) -> list[str]:
    """The full name of each image that the build pulls, for FROM or for `--from`."""
    pulled = base_images(dockerfile, options.args, options.target)
    return sorted({full_name(image) for image in pulled if _NAME.fullmatch(image)})[:MOST_BASES]


def full_name(image: str) -> str:
    name = ImageName.parse(image)
    separator = "@" if name.digest else ":"
    return f"{name.repository}{separator}{name.reference}"


def followed(status: CIStatus) -> list[str]:
    """The bases of the newest image that can move."""
    bases = status.images[0].bases if status.images else None
    return [name for name in bases or {} if "@" not in name]


def places_of(image: str, mirrors: Mapping[str, str]) -> list[ImageName]:
    """Where buildah looks for the image: at its mirror, and then at its own registry."""
    name = ImageName.parse(image)
    targets = {canonical_host(prefix): target for prefix, target in mirrors.items()}
    prefixes = [prefix for prefix in targets if f"{name.repository}/".startswith(f"{prefix}/")]
    if not prefixes:
        return [name]
    prefix = max(prefixes, key=len)
    host, _, path = (targets[prefix] + name.repository.removeprefix(prefix)).partition("/")
    return [ImageName(host, path, name.tag), name]


def rebuild_mark(status: CIStatus, digests: Mapping[str, str]) -> str:
    """The value of spec.baseImages that builds the newest image on today's bases, if any moved.

    The same move always gives the same value, so it is asked for once. That build may fail, or keep
    the old digest: on a cache volume, buildah pulls nothing if only another platform moved.
    """
    built_on = (status.images[0].bases if status.images else None) or {}
    now = {name: digests.get(name, digest) for name, digest in built_on.items()}
    return fingerprint([built_on, now]) if now != built_on else ""


class RebuildQuota:
    """Rebuilds take at most half of the places to build, so that a push finds one free."""

    def __init__(self, settings: Settings, under_way: Iterable[Key]) -> None:
        self._most = _half(settings.max_concurrent_builds)
        self._most_in_namespace = _half(settings.max_builds_per_namespace)
        self._taken = Counter(key.namespace for key in under_way)

    @property
    def is_used_up(self) -> bool:
        return self._taken.total() >= self._most

    def has_room_in(self, namespace: str) -> bool:
        return not self.is_used_up and self._taken[namespace] < self._most_in_namespace

    def take(self, namespace: str) -> None:
        self._taken[namespace] += 1


def _half(limit: int) -> int:
    return max(1, (limit or _WITHOUT_A_LIMIT) // 2)
