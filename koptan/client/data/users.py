"""Who uses a Database, a claim or a Secret. Each deletion asks here."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import NamedTuple

from koptan.api.release import RunSettings
from koptan.api.service import release_named
from koptan.client.editing.specs import stored_at
from koptan.client.state.chain import read_release
from koptan.kube import kinds, names
from koptan.kube.brief_lists import list_briefly
from koptan.kube.client import Client
from koptan.kube.kinds import Key, Kind, Obj, key_of
from koptan.release import data, values

Used = tuple[Kind, Key]
_PROGRESS = ("phase", "observedGeneration")
_HELD = ("serving", "candidate", "previous")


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
    # In this order: a Service that is up to date has by then passed its spec on to its CD.
    services = await list_briefly(client, kinds.SERVICE, namespace, _PROGRESS)
    cds = await list_briefly(client, kinds.CD, namespace, (*_PROGRESS, *_HELD))
    cd_of = {key_of(cd): cd for cd in cds}
    uses = await asyncio.gather(*(_uses_by_release(client, one, cd_of) for one in services))
    found: dict[Used, dict[str, User]] = defaultdict(dict)
    for key, by_release in zip(map(key_of, services), uses, strict=True):
        for number, used in by_release.items():
            for kind, name in used:
                found[kind, Key(key.namespace, name)].setdefault(key.name, User(key.name, number))
    return Users({used: list(users.values()) for used, users in found.items()})


def data_uses(service: Key, settings: RunSettings) -> list[tuple[Kind, str]]:
    claims = data.claim_names(kinds.CD.new(*service), settings.volumes)
    databases = [(kinds.DATABASE, use.name) for use in settings.databases]
    return [*databases, *((kinds.CLAIM, name) for name in claims)]


def other_releases(service: Obj, cd: Obj) -> list[int]:
    """The held releases, unless the only one is the spec's own."""
    held = [number for field in _HELD if (number := stored_at(cd, f"status.{field}.release"))]
    if wanted := release_named(service["spec"].get("rollbackTo", "")):
        return [*held, wanted]
    is_the_specs = len(held) == 1 and _rests_in(service, "Ready") and _rests_in(cd, "Running")
    return [] if is_the_specs else held


async def _uses_by_release(
    client: Client, service: Obj, cds: dict[Key, Obj]
) -> dict[int, list[tuple[Kind, str]]]:
    """The spec's come first, under 0."""
    key = key_of(service)
    cd = cds.get(Key(key.namespace, names.cd_name(key.name)), {})
    uses = {0: _uses_of_spec(service)}
    for number in other_releases(service, cd):
        if release := await read_release(client, key, number):
            uses[number] = _uses(key, release.settings)
    return uses


def _rests_in(obj: Obj, phase: str) -> bool:
    status = obj.get("status", {})
    is_observed = status.get("observedGeneration") == obj["metadata"]["generation"]
    return bool(is_observed and status.get("phase") == phase)


def _uses_of_spec(service: Obj) -> list[tuple[Kind, str]]:
    settings = RunSettings.model_validate({**service["spec"], "resources": {}})
    return [*_logins(service["spec"]), *_uses(key_of(service), settings)]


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
