"""Registry logins: whatever the kubelet accepts, in the one form that buildah reads."""

import base64
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from koptan.errors import Problem
from koptan.kube import kinds
from koptan.kube.kinds import Key, Obj
from koptan.kube.secrets import Secret
from koptan.reasons import Reason
from koptan.registry.client import entry_for
from koptan.registry.names import DOCKER_HUB, ImageName, canonical_host

FIELD = "image.credentialsSecret"
CONFIG_KEY = ".dockerconfigjson"
_OLD_KEY = ".dockercfg"


@dataclass(frozen=True)
class Logins:
    entries: dict[str, dict[str, str]] = field(repr=False)
    rewritten: bool  # buildah would misread the Secret as it is
    passwords: list[str] = field(default_factory=list, repr=False)

    @classmethod
    def of(cls, registry: str, username: str, password: str) -> "Logins":
        return cls({registry: {"auth": _encode(f"{username}:{password}")}}, rewritten=False)

    def as_secret(self, key: Key) -> Obj:
        data = {CONFIG_KEY: _encode(json.dumps({"auths": self.entries}, sort_keys=True))}
        return kinds.SECRET.new(*key, type="kubernetes.io/dockerconfigjson", data=data)


def read_logins(secret: Secret, hosts: Iterable[str]) -> Logins:
    """`hosts` are those that a name with a wildcard may stand for."""
    try:
        if CONFIG_KEY in secret.data:
            config = json.loads(secret.data[CONFIG_KEY])
            given = config.get("auths") or {}
        else:
            config, given = {}, json.loads(secret.data[_OLD_KEY])
        usable = {name: entry for name, raw in given.items() if (entry := _entry(raw))}
    except (ValueError, LookupError, AttributeError, TypeError, RecursionError):
        raise _unusable(secret, f"has no valid {CONFIG_KEY}") from None
    if not usable and (config.get("credsStore") or config.get("credHelpers")):
        raise _unusable(secret, "names a credential helper and holds no password")
    scoped = {_scope(name): entry for name, entry in usable.items()}
    entries = {
        match: entry
        for host in hosts
        for scope, entry in scoped.items()
        if (match := _expanded(scope, host))
    } | {scope: entry for scope, entry in scoped.items() if "*" not in scope}
    as_given = {name: raw.get("auth") for name, raw in given.items()}
    same = as_given == {name: entry["auth"] for name, entry in entries.items()}
    is_plain = set(config) == {"auths"} and secret.data[CONFIG_KEY].lstrip().startswith(b"{")
    passwords = [password for entry in usable.values() for password in _passwords(entry)]
    return Logins(entries, not (same and is_plain), passwords)


def docker_config(image: ImageName, entries: Mapping[str, Mapping[str, str]]) -> Obj:
    """Only this image's login, under the one name that skopeo, syft and cosign all read."""
    login = entry_for(image, entries)
    host = "https://index.docker.io/v1/" if image.host == DOCKER_HUB else image.host
    return {"auths": {host: dict(login)} if login else {}}


def _passwords(entry: dict[str, str]) -> list[str]:
    pair = _decode(entry["auth"])
    return [pair, pair.partition(":")[2], entry.get("identitytoken", "")]


def _entry(raw: Obj) -> dict[str, str]:
    if raw.get("auth"):
        pair = _decode(raw["auth"])
    elif raw.get("username") or raw.get("password"):
        pair = f"{raw.get('username', '')}:{raw.get('password', '')}"
    elif raw.get("identitytoken"):
        pair = "<token>:"  # buildah passes over an entry that has no user
    else:
        return {}
    token = {"identitytoken": str(raw["identitytoken"])} if raw.get("identitytoken") else {}
    # `echo user:password | base64` leaves a newline in it.
    return {"auth": _encode(pair.rstrip("\r\n")), **token}


def _scope(name: str) -> str:
    """`host[:port][/path]`, from a URL of the registry's API."""
    host, _, path = re.sub(r"^https?://", "", name.strip()).partition("/")
    path = re.sub(r"^v[12](/|$)", "", path)
    return f"{canonical_host(host)}/{path}".rstrip("/")


def _expanded(scope: str, host: str) -> str:
    """As for the kubelet, a wildcard stands for one part of a name, and never for the port."""
    pattern, slash, path = scope.partition("/")
    wanted, parts = re.split(r"([.:])", pattern), re.split(r"([.:])", host)
    fits = "*" in pattern and len(wanted) == len(parts) and all(map(fnmatchcase, parts, wanted))
    return host + slash + path if fits else ""


def _encode(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


def _decode(text: str) -> str:
    return base64.b64decode(text + "==").decode()


def _unusable(secret: Secret, fault: str) -> Problem:
    return Problem(
        Reason.REGISTRY_CREDENTIALS,
        f'secret "{secret.name}" {fault}; make it with: kubectl create secret docker-registry'
        f" {secret.name} --docker-server=HOST --docker-username=USER --docker-password=PASSWORD",
        FIELD,
    )
