"""Repository URLs."""

import re
from dataclasses import dataclass

from koptan.errors import Problem
from koptan.forges.interface import RepositoryAddress
from koptan.reasons import Reason

_PORTS = {"https": 443, "http": 80, "ssh": 22, "git": 9418}
_USER = r"[^-/@:\s][^/@:\s]*"
_HOST = r"[a-z0-9_][-a-z0-9_.]*|\[[0-9a-f:.]+\]"
_PATH = r"[^-/\s?#\x00-\x1f\x7f][^\s?#\x00-\x1f\x7f]*"
_URL = re.compile(
    rf"(?P<scheme>https?|ssh|git)://((?P<user>{_USER})@)?(?P<host>{_HOST})"
    rf"(:(?P<port>[0-9]{{1,5}}))?/+(?P<path>{_PATH})",
    re.IGNORECASE | re.ASCII,
)
_SCP = re.compile(
    rf"(?P<user>{_USER})@(?P<host>{_HOST}):(?P<path>/?{_PATH})", re.IGNORECASE | re.ASCII
)


@dataclass(frozen=True, slots=True)
class RepoUrl:
    scheme: str
    user: str  # only for ssh: over http it might be a token
    host: str
    port: int
    path: str  # with no first slash, it is relative to the ssh user's home

    @classmethod
    def parse(cls, text: str) -> "RepoUrl":
        match = _URL.fullmatch(text) or _SCP.fullmatch(text)
        parts = match.groupdict() if match else {}
        scheme = parts.get("scheme", "ssh").lower()
        port = int(parts.get("port") or _PORTS[scheme])
        if not parts or not text.isprintable() or not 0 < port < 65536:
            # The text is not quoted, as it may hold a password.
            raise Problem(
                Reason.INVALID_SOURCE,
                "source.repo must be an https, http, ssh or git URL with a host and a path, or"
                " git@host:path, with no password, query or hidden character; put a token in"
                " source.secretRef",
            )
        path = ("/" if "scheme" in parts else "") + parts["path"].rstrip("/")
        user = (parts["user"] or "") if scheme == "ssh" else ""
        return cls(scheme, user, parts["host"].lower(), port, path)

    @property
    def is_http(self) -> bool:
        return self.scheme in ("http", "https")

    @property
    def authority(self) -> str:
        return self.host if self.port == _PORTS[self.scheme] else f"{self.host}:{self.port}"

    @property
    def address(self) -> RepositoryAddress:
        """For the forge's API, which is on an https URL's port and never on an ssh URL's."""
        return RepositoryAddress(self.authority if self.scheme == "https" else self.host, self.path)

    @property
    def identity(self) -> str:
        """The same for a repository's https, ssh and web addresses, whose ports differ."""
        path = self.path.strip("/").lower().removesuffix(".git")
        return f"{self.host.removeprefix('www.')}/{path}"

    def __str__(self) -> str:
        user = f"{self.user}@" if self.user else ""
        if not self.path.startswith("/"):
            return f"{user}{self.host}:{self.path}"
        return f"{self.scheme}://{user}{self.authority}{self.path}"


def identity_of(text: str) -> str:
    """The identity of a URL, or the empty string for text that is none."""
    try:
        return RepoUrl.parse(text).identity
    except Problem:
        return ""
