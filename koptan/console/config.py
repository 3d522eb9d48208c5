"""How a console was started."""

import os
from dataclasses import dataclass, field
from ipaddress import ip_address, ip_network
from typing import Literal

from koptan.client.own_network import own_network
from koptan.errors import Problem
from koptan.network import Network
from koptan.reasons import Reason

PROXY_SECRET_VARIABLE = "KOPTAN_CONSOLE_PROXY_SECRET"
MIN_PROXY_SECRET_LENGTH = 32
ALLOWED_VARIABLE = "KOPTAN_ALLOWED_DESTINATIONS"


@dataclass(frozen=True)
class ConsoleConfig:
    auth: Literal["link", "token", "proxy"]
    host: str
    # None is the usual port, or any free one.
    port: int | None
    kubeconfig: str = ""
    context: str = ""
    # The namespace that lists open with. Empty is all that the user may see.
    namespace: str = ""
    public_url: str = ""
    tls_cert: str = ""
    tls_key: str = ""
    user_header: str = "X-Forwarded-User"
    groups_header: str = "X-Forwarded-Groups"
    # The Secret in which sessions outlive the process.
    session_secret: str = ""
    proxy_secret: str = field(default="", repr=False)

    def __post_init__(self) -> None:
        if self.auth == "link" and not is_loopback(self.host):
            raise Problem(
                Reason.INVALID_SETTING,
                "a console that acts with your own rights listens only on loopback;"
                " to serve others, use --auth token or --auth proxy",
            )
        if self.auth == "proxy" and len(self.proxy_secret) < MIN_PROXY_SECRET_LENGTH:
            raise Problem(
                Reason.INVALID_SETTING,
                f"--auth proxy needs {PROXY_SECRET_VARIABLE}, of {MIN_PROXY_SECRET_LENGTH}"
                " characters or more, which the proxy sends to prove that it is the proxy",
            )
        if self.session_secret and self.auth != "token":
            raise Problem(Reason.INVALID_SETTING, "--session-secret goes with --auth token")
        if bool(self.tls_cert) != bool(self.tls_key):
            raise Problem(Reason.INVALID_SETTING, "--tls-cert and --tls-key go together")

    def network(self) -> Network:
        """How git hosts are reached. A console that serves others has the operator's guard."""
        if self.auth == "link":
            return own_network()
        ranges = os.environ.get(ALLOWED_VARIABLE, "")
        try:
            allowed = [ip_network(one, strict=False) for one in ranges.replace(",", " ").split()]
        except ValueError as error:
            raise Problem(Reason.INVALID_SETTING, f"{ALLOWED_VARIABLE}: {error}") from None
        return Network.from_environ(os.environ, allowed)


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
