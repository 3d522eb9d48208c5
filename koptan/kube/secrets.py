"""Reads Secrets one at a time, and enforces the credentials label."""

import base64
from collections.abc import Iterable
from dataclasses import dataclass, field

from koptan.api.base import KeyRef
from koptan.api.core import EnvFromSource, EnvVar
from koptan.errors import Problem
from koptan.kube import kinds
from koptan.kube.client import Client
from koptan.kube.kinds import Obj
from koptan.kube.names import BACKUP_STORE, COMPONENT_LABEL, CREDENTIALS_LABEL, labels_of
from koptan.reasons import Reason


def secret_variable(name: str, secret: str, key: str) -> Obj:
    return {"name": name, "valueFrom": {"secretKeyRef": {"name": secret, "key": key}}}


class SecretProblem(Problem):
    def __init__(self, message: str) -> None:
        super().__init__(Reason.SECRET_UNAVAILABLE, message)


class SecretMissing(SecretProblem):
    pass


@dataclass(frozen=True)
class Secret:
    name: str
    type: str
    data: dict[str, bytes] = field(repr=False)
    labels: dict[str, str] = field(default_factory=dict)

    @classmethod
    def parse(cls, obj: Obj) -> "Secret":
        data = {key: base64.b64decode(value) for key, value in (obj.get("data") or {}).items()}
        return cls(obj["metadata"]["name"], obj["type"], data, labels_of(obj))

    def raw(self, key: str) -> bytes:
        if key not in self.data:
            present = ", ".join(sorted(self.data)) or "none"
            raise SecretProblem(
                f'secret "{self.name}" has no key "{key}" (its keys: {present}); add that key'
            )
        return self.data[key]

    def decoded(self, key: str) -> str:
        """Without the byte order mark that editors add. Bytes that are no UTF-8 are kept."""
        return self.raw(key).decode("utf-8-sig", errors="surrogateescape")

    def text(self, key: str) -> str:
        """A one-line value, without the final newline that `echo` and editors add."""
        value = self.decoded(key).strip()
        if not value or not value.isprintable():
            raise SecretProblem(
                f'key "{key}" of secret "{self.name}" must hold one line of text; store it again'
            )
        return value


@dataclass(frozen=True)
class Secrets:
    client: Client
    allow_unlabeled: bool = False

    async def read(self, namespace: str, name: str, *, needs_label: bool = True) -> Secret:
        obj = await self.client.get(kinds.SECRET, namespace, name)
        if obj is None:
            raise SecretMissing(f'secret "{name}" not found; create it in namespace {namespace}')
        if labels_of(obj).get(COMPONENT_LABEL) == BACKUP_STORE:
            raise SecretProblem(f'secret "{name}" opens the backups, so nothing else may use it')
        labelled = labels_of(obj).get(CREDENTIALS_LABEL) == "true"
        if needs_label and not labelled and not self.allow_unlabeled:
            raise SecretProblem(
                f'secret "{name}" is not labelled {CREDENTIALS_LABEL}=true; to let Koptan use it:'
                f" kubectl label secret {name} -n {namespace} {CREDENTIALS_LABEL}=true"
            )
        return Secret.parse(obj)

    async def text(self, namespace: str, ref: KeyRef, *, needs_label: bool = True) -> str:
        return (await self.read(namespace, ref.name, needs_label=needs_label)).text(ref.key)

    async def check_env(
        self, namespace: str, env: Iterable[EnvVar], env_from: Iterable[EnvFromSource] = ()
    ) -> list[str]:
        """Raise unless a container may have these Secrets. Returns the values, for redaction."""
        keys = [v.value_from.secret_key_ref for v in env if v.value_from]
        uses = [(ref.name, ref.key, ref.optional) for ref in keys if ref]
        uses += [(s.secret_ref.name, "", s.secret_ref.optional) for s in env_from if s.secret_ref]
        seen: dict[str, Secret] = {}
        values: list[bytes] = []
        for name, key, optional in uses:
            try:
                seen[name] = seen.get(name) or await self.read(namespace, name)
            except SecretMissing:
                if not optional:
                    raise
                continue
            if key and not optional:
                seen[name].raw(key)
            values += [value for k, value in seen[name].data.items() if key in (k, "")]
        return [value.decode(errors="replace") for value in values]
