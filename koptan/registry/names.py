"""Image names, by Docker's rules."""

from typing import NamedTuple, Self

DOCKER_HUB = "docker.io"
_HUB_ALIASES = ("index.docker.io", "registry-1.docker.io")


def canonical_host(host: str) -> str:
    return DOCKER_HUB if host in _HUB_ALIASES else host


def login_key(host: str) -> str:
    """What Docker's config.json and its credential helpers call a registry."""
    return "https://index.docker.io/v1/" if host == DOCKER_HUB else host


def host_of(image: str) -> str:
    """The registry of an image name, with its port."""
    return ImageName.parse(image).host


class ImageName(NamedTuple):
    host: str
    path: str
    tag: str = ""
    digest: str = ""

    @classmethod
    def parse(cls, image: str) -> Self:
        named, _, digest = image.partition("@")
        first, slash, rest = named.partition("/")
        is_host = "." in first or ":" in first or first == "localhost" or first != first.lower()
        host, named = (canonical_host(first), rest) if slash and is_host else (DOCKER_HUB, named)
        path, _, tag = named.partition(":")
        if host == DOCKER_HUB and "/" not in path:
            path = f"library/{path}"
        return cls(host, path, tag, digest)

    @property
    def repository(self) -> str:
        return f"{self.host}/{self.path}"

    @property
    def reference(self) -> str:
        """What a registry is asked for."""
        return self.digest or self.tag or "latest"
