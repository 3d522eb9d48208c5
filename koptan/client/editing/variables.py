"""An app's variables: plain ones in the Service, secret ones in the Secret <service>-env."""

import re
import secrets
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from koptan.api.core import EnvVar
from koptan.client.editing import credentials
from koptan.client.editing.dotenv import MAX_VALUE_BYTES, NAME
from koptan.client.editing.specs import stored_at
from koptan.errors import Problem
from koptan.kube import names
from koptan.kube.kinds import Obj
from koptan.reasons import Reason
from koptan.secrecy import is_credential


@dataclass(frozen=True)
class VariableEdit:
    plain: Mapping[str, str] = field(default_factory=dict)
    secret: Mapping[str, str] = field(default_factory=dict, repr=False)
    unset: Sequence[str] = ()
    # The names in `plain` that the user wants plain, whatever they hold or were before.
    kept_plain: Collection[str] = ()
    # A new value gets a new key, so that one write of the spec changes all values at once.
    key_suffix: str = field(default_factory=lambda: f".{secrets.token_hex(3)}")

    def __post_init__(self) -> None:
        for name, value in [*self.plain.items(), *self.secret.items()]:
            check_name(name)
            if "\0" in value or len(value.encode(errors="replace")) > MAX_VALUE_BYTES:
                raise Problem(Reason.INVALID_INPUT, f"{name} must be text of less than 127 KiB")
        if both := sorted(self.plain.keys() & self.secret.keys()):
            raise Problem(
                Reason.INVALID_INPUT, f"{both[0]} is given as plain and as secret; choose one"
            )
        port = self.plain.get("PORT") or self.secret.get("PORT")
        if port and not (re.fullmatch(r"[0-9]{1,5}", port) and 0 < int(port) < 65536):
            raise Problem(Reason.INVALID_INPUT, "PORT must be a number from 1 to 65535")

    @property
    def port(self) -> int | None:
        """PORT is what the app listens on, so the probes and the core Service must follow it."""
        return int(self.plain.get("PORT") or self.secret.get("PORT") or 0) or None

    def __bool__(self) -> bool:
        return bool(self.plain or self.secret or self.unset)

    def keeping_secrets(self, stored: Obj) -> "VariableEdit":
        """With each credential secret, and each new value of a variable that is secret now."""
        hidden = {e["name"] for e in stored.get("env", []) if _secret_ref(e)} - {*self.unset}
        moved = {
            name: value
            for name, value in self.plain.items()
            if name not in self.kept_plain and (name in hidden or is_credential(name, value))
        }
        secret = {**self.secret, **moved}
        if blanked := sorted(name for name in hidden if secret.get(name) == ""):
            raise Problem(
                Reason.INVALID_INPUT, f"{blanked[0]} is secret; give its new value, or remove it"
            )
        plain = {name: value for name, value in self.plain.items() if name not in moved}
        return replace(self, plain=plain, secret=secret)

    def secret_for(self, service: str) -> credentials.Credentials:
        values = {name + self.key_suffix: value for name, value in self.secret.items()}
        newest = {names.newest_key(name): name + self.key_suffix for name in self.secret}
        return credentials.Credentials(
            secret_name(service), values, adds=True, is_data=True, annotations=newest
        )

    def applied_to(self, service: str, env: list[Obj]) -> list[Obj]:
        """The new list. A variable keeps its place, as later ones may refer to it."""
        entries = {entry["name"]: entry for entry in env if entry["name"] not in self.unset}
        for name, value in self.plain.items():
            entries[name] = {"name": name, "value": _escaped(value)}
        for name in self.secret:
            ref = {"name": secret_name(service), "key": name + self.key_suffix}
            entries[name] = {"name": name, "valueFrom": {"secretKeyRef": ref}}
        return list(entries.values())

    def applied_to_spec(self, service: str, spec: Obj) -> Obj:
        if not self:
            return spec
        port = {"port": self.port} if self.port else {}
        return spec | port | {"env": self.applied_to(service, spec.get("env", []))}


def secret_name(service: str) -> str:
    return f"{service}-env"


def check_name(name: str) -> None:
    # The name is not repeated: a slip may have put a secret in its place.
    if not NAME.fullmatch(name):
        raise Problem(
            Reason.INVALID_INPUT, "a variable's name has only letters, digits, '_', '.' and '-'"
        )


def shown(variable: EnvVar) -> tuple[str, str]:
    """(value, "") for a plain variable, and ("", where it comes from) for any other."""
    source = variable.value_from
    if source is None:
        return (variable.value or "").replace("$$", "$"), ""
    if source.secret_key_ref:
        return "", f"secret {source.secret_key_ref.name}"
    if source.config_map_key_ref:
        return "", f"ConfigMap {source.config_map_key_ref.name}"
    return "", "a field of the Pod"


def keys_named(service: str, spec: Obj) -> set[str]:
    """The keys of the Service's own Secret that its variables, and those of its previews, name."""
    entries = [*spec.get("env", []), *(stored_at(spec, "previews.env") or [])]
    refs = [_secret_ref(entry) for entry in entries]
    return {ref["key"] for ref in refs if ref.get("name") == secret_name(service)}


def _secret_ref(entry: Obj) -> Obj:
    return stored_at(entry, "valueFrom.secretKeyRef") or {}


def _escaped(value: str) -> str:
    """Kubernetes expands $(NAME) and halves $$; the app gets the value as it was typed."""
    return value.replace("$", "$$") if "$$" in value or "$(" in value else value
