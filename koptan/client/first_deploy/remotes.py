"""Repository URLs as people have them in a checkout or a clipboard."""

import ipaddress
import re
import subprocess
from dataclasses import dataclass, replace

from koptan.errors import Problem
from koptan.reasons import Reason
from koptan.registry.names import ImageName

MAX_NAME_LENGTH = 60
_URL = re.compile(
    r"(?P<scheme>https?|ssh|git)://(?:(?P<login>[^/]*)@)?"
    r"(?P<host>\w[-\w.]*|\[[0-9a-f:]+\])(?P<port>:[0-9]+)?/+(?P<path>[^?#\s]+)(?P<query>[?#]\S*)?",
    re.IGNORECASE,
)
_SCP = re.compile(r"(?:(?P<login>[-\w.]+)@)?(?P<host>\w[-\w.]+):(?P<path>(?!//|:)[^\s@]+)")


@dataclass(frozen=True)
class RemoteUrl:
    # Empty for git@host:path.
    scheme: str
    user: str
    host: str
    port: str
    path: str
    # Whether the text held something that may be a token. It is not kept.
    had_secret: bool = False

    @classmethod
    def parse(cls, text: str) -> "RemoteUrl":
        if found := _URL.fullmatch(text.strip()):
            scheme, login = found["scheme"].lower(), found["login"] or ""
            # Over http, forges take a token in the user's place too.
            user = login.partition(":")[0] if scheme == "ssh" else ""
            had_secret = login != user or (found["query"] or "").startswith("?")
            path = found["path"].rstrip("/")
            return cls(scheme, user, found["host"].lower(), found["port"] or "", path, had_secret)
        if found := _SCP.fullmatch(text.strip()):
            return cls("", found["login"] or "git", found["host"].lower(), "", found["path"])
        raise Problem(
            Reason.INVALID_INPUT,
            "the repository must be a URL that the cluster can reach, such as"
            " https://github.com/acme/shop.git or git@github.com:acme/shop.git",
        )

    @property
    def url(self) -> str:
        if not self.scheme:
            return f"{self.user}@{self.host}:{self.path}"
        user = f"{self.user}@" if self.user else ""
        return f"{self.scheme}://{user}{self.host}{self.port}/{self.path}"

    @property
    def is_ssh(self) -> bool:
        return self.scheme in ("", "ssh")

    def over_https(self) -> "RemoteUrl":
        host, path = self._https_address
        if self.is_ssh and "." not in host and not host.startswith(("[", "localhost")):
            raise Problem(
                Reason.INVALID_INPUT,
                f'"{host}" looks like an ssh alias, not a host that the cluster knows;'
                " give the repository's https URL",
            )
        return replace(self, scheme="https", user="", host=host, port="", path=path)

    def without_alias(self) -> "RemoteUrl":
        """With the host and port that this user's ssh configuration puts in an alias's place."""
        settings = _ssh_settings(self.host) if self.is_ssh else {}
        host = settings.get("hostname", self.host).lower()
        # An address, or a name under the given one, is only another way to the same server.
        if _is_address(host) or host.endswith(f".{self.host}"):
            return self
        port = self.port or f":{settings.get('port', '22')}"
        if port == ":22":
            return replace(self, host=host)
        return replace(self, scheme="ssh", host=host, port=port, path=self.path.lstrip("/"))

    def is_same_repository(self, url: str) -> bool:
        try:
            other = RemoteUrl.parse(url)
        except Problem:
            return False
        return self._identity == other._identity

    @property
    def app_name(self) -> str:
        return _app_name(self._identity[1])

    @property
    def _identity(self) -> tuple[str, str]:
        host, path = self._https_address
        return host, path.strip("/").lower().removesuffix(".git")

    @property
    def _https_address(self) -> tuple[str, str]:
        if not self.is_ssh:
            return self.host, self.path.lstrip("/")
        # Imported here: they load an HTTP client, which a command that only reads does without.
        from koptan.forges.interface import RepositoryAddress
        from koptan.forges.providers import all_forges

        given = RepositoryAddress(self.host, self.path.lstrip("/"))
        for forge in all_forges():
            if found := forge.over_https(given, int(self.port[1:] or 22)):
                return found
        return given


def app_name_of_image(reference: str) -> str:
    return _app_name(ImageName.parse(reference).path.lower())


def _app_name(path: str) -> str:
    """The path's last part as a DNS label that starts with a letter."""
    words = re.findall(r"[a-z0-9]+", path.rpartition("/")[2])
    name = "-".join(words if words and words[0][0].isalpha() else ["app", *words])
    return name[:MAX_NAME_LENGTH].rstrip("-")


def _ssh_settings(host: str) -> dict[str, str]:
    """`ssh -G` prints its settings for a host, and connects to nothing."""
    try:
        done = subprocess.run(
            ["ssh", "-G", "--", host], capture_output=True, text=True, errors="replace", timeout=10
        )
    except (OSError, subprocess.TimeoutExpired):
        return {}
    lines = [line.partition(" ") for line in done.stdout.splitlines()]
    return {name: value for name, _, value in lines}


def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host)
    except ValueError:
        return False
    return True
