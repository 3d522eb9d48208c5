"""Who is signed in. A token stays on the server: the browser gets only a random value."""

import hashlib
import secrets
import time
from dataclasses import dataclass, field

SESSION_SECONDS = 8 * 3600
LINK_SECONDS = 3600
MAX_SESSIONS = 5000
MAX_SESSIONS_OF_A_USER = 20


@dataclass(frozen=True)
class Identity:
    user: str
    groups: tuple[str, ...] = ()
    # The Kubernetes token that requests go out with, if the user brought one.
    token: str = field(default="", repr=False)

    @property
    def home_namespace(self) -> str:
        """A ServiceAccount's own namespace, where it most likely has rights."""
        return self.user.split(":")[2] if self.user.startswith("system:serviceaccount:") else ""


class TimedSecrets:
    """Unguessable strings that each stand for an identity for a time: cookies, or links."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._valid: dict[str, tuple[Identity, float]] = {}

    def issue(self, identity: Identity) -> str:
        secret = secrets.token_urlsafe(32)
        self.keep(secret, identity, time.time() + self._seconds)
        return secret

    def keep(self, secret: str, identity: Identity, until: float) -> None:
        now = time.time()
        self._valid = {key: entry for key, entry in self._valid.items() if entry[1] > now}
        # One user who signs in again and again pushes out only their own sessions.
        own = [key for key, (holder, _) in self._valid.items() if holder.user == identity.user]
        if len(own) >= MAX_SESSIONS_OF_A_USER or len(self._valid) >= MAX_SESSIONS:
            del self._valid[next(iter(own or self._valid))]
        self._valid[lookup_key(secret)] = identity, until

    def lookup_keys(self) -> set[str]:
        return set(self._valid)

    def find(self, secret: str) -> Identity | None:
        identity, until = self._valid.get(lookup_key(secret), (None, 0.0))
        return identity if until > time.time() else None

    def revoke(self, secret: str) -> Identity | None:
        identity = self.find(secret)
        self._valid.pop(lookup_key(secret), None)
        return identity


def lookup_key(secret: str) -> str:
    """Looked up by hash, so that the time of a look-up tells nothing about a secret."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
