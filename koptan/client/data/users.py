"""Who uses a Database, a claim or a Secret. Each deletion asks here."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from koptan.api.release import RunSettings
from koptan.client.editing.specs import stored_at
from koptan.client.state.chain import Chain, read_release
from koptan.kube import kinds, names
from koptan.kube.client import Client
from koptan.kube.kinds import Key, Kind, Obj, key_of
from koptan.release import data, values

Used = tuple[Kind, Key]


class User(NamedTuple):
    service: str
    # That of a held release which uses it though the spec no longer does; else 0.
    release: int = 0

    def __str__(self) -> str:
        return f"{self.service} (v{self.release})" if self.release else self.service


class Users:
    def __init__(self, by_object: dict[Used, list[User]]) -> None:
        self._by_object = by_object

    def of(self, kind: Kind, key: Key, but: str = "") -> list[User]:
        return [user for user in self._by_object.get((kind, key), []) if user.service != but]

    def of_any(self, parts: Iterable[tuple[Kind, Obj]], but: Collection[str] = ()) -> list[User]:
        found = [user for kind, obj in parts for user in self.of(kind, key_of(obj))]
        return [user for user in dict.fromkeys(found) if user.service not in but]

    def used_by(self, service: Key, kind: Kind) -> list[Key]:
        return [
            key
            for (used_kind, key), users in self._by_object.items()
            if (used_kind, key.namespace) == (kind, service.namespace)
            and any(user.service == service.name for user in users)
        ]


async def read_users(client: Client, namespace: str) -> Users:
    """From the specs, and from the releases that run or may run again. "" is every namespace."""
    found: dict[Used, dict[str, User]] = defaultdict(dict)
    cds = {key_of(cd): _without_history(cd) for cd in await client.list_all(kinds.CD, namespace)}
    for service in map(_without_history, await client.list_all(kinds.SERVICE, namespace)):
        key = key_of(service)
        chain = Chain(service, None, cds.get(Key(key.namespace, names.cd_name(key.name))))
        uses = [(0, [*_logins(service["spec"]), *_uses(key, _settings_of(service))])]
        for number in _other_releases(chain):
            if release := await read_release(client, key, number):
                uses.append((number, _uses(key, release.settings)))
        for number, used in uses:
            for kind, name in used:
                found[kind, Key(key.namespace, name)].setdefault(key.name, User(key.name, number))
    return Users({used: list(users.values()) for used, users in found.items()})


def data_uses(service: Key, settings: RunSettings) -> list[tuple[Kind, str]]:
    claims = data.claim_names(kinds.CD.new(*service), settings.volumes)
    databases = [(kinds.DATABASE, use.name) for use in settings.databases]
    return [*databases, *((kinds.CLAIM, name) for name in claims)]


def _without_history(obj: Obj) -> Obj:
    """The history is most of what would be validated. The last event says how far it goes."""
    status = obj.get("status") or {}
    brief = {"releases": [], "builds": [], "events": status.get("events", [])[-1:]}
    return {**obj, "status": status | brief}


def _other_releases(chain: Chain) -> list[int]:
    """The held releases, unless the only one is the spec's own."""
    rollout = chain.rollout
    held = [one.release for one in rollout.held]
    if chain.spec.rollback_release:
        return [*held, chain.spec.rollback_release]
    is_the_specs = len(held) == 1 and chain.phase == "Ready" and chain.is_observed
    return [] if is_the_specs else held


def _settings_of(service: Obj) -> RunSettings:
    return RunSettings.model_validate({**service["spec"], "resources": {}})


def _uses(service: Key, settings: RunSettings) -> list[tuple[Kind, str]]:
    cd = kinds.CD.new(*service)
    secrets = [name for kind, name in values.sources_of(settings) if kind == values.SECRET]
    secrets += [settings.image_pull_secret] if settings.image_pull_secret else []
    secrets += [data.generated_secret_name(cd)] if settings.generated_secrets else []
    return [*data_uses(service, settings), *((kinds.SECRET, name) for name in secrets)]


def _logins(spec: Obj) -> list[tuple[Kind, str]]:
    """The Secrets that the Service's builds and previews use."""
    entries = [*(stored_at(spec, "build.secrets") or []), *(stored_at(spec, "previews.env") or [])]
    paths = ("source.secretRef.name", "image.credentialsSecret")
    named = [stored_at(spec, path) for path in paths]
    for path in ("secretRef.name", "valueFrom.secretKeyRef.name"):
        named += [stored_at(entry, path) for entry in entries]
    return [(kinds.SECRET, name) for name in named if name]
