"""A release's own copies of the values that it takes from Secrets and ConfigMaps.

A *slot* is one use of a value: `env/NAME`, `envFrom/NAME` or `volumes/NAME/FILE`. A release maps
each slot to a key of the CD's Secret of copies. The key holds a keyed hash of the value, so a
copy never changes, and a key that is shown is of no use for guessing it.
"""

import hmac
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from koptan.api.core import EnvVar
from koptan.api.release import Release, RunSettings
from koptan.errors import Problem
from koptan.reasons import Reason
from koptan.secrecy import is_credential

ENV, ENV_FROM, VOLUMES = "env", "envFrom", "volumes"
# The slot `login/SECRET` has no copy: Pods read a Database's Secret itself, so they always get
# the present login. Its key only tells when that has changed.
LOGIN = "login"
SECRET, CONFIG = "secret", "config"
# Three releases can be held at once, and a Secret has room for 1 MiB.
MOST_BYTES = 256 * 1024
# The kubelet leaves other keys of `envFrom` out.
_VARIABLE = re.compile(r"[-._a-zA-Z][-._a-zA-Z0-9]*")

Source = tuple[str, str]  # SECRET or CONFIG, and the object's name


@dataclass(frozen=True)
class SourceContents:
    """A Secret or a ConfigMap, as it was read."""

    data: Mapping[str, bytes] = field(default_factory=dict, repr=False)
    is_login: bool = False
    problem: Problem | None = None
    is_missing: bool = False


@dataclass
class Values:
    """What a spec's Secrets and ConfigMaps hold now."""

    keys: dict[str, str] = field(default_factory=dict)  # by slot
    data: dict[str, bytes] = field(default_factory=dict, repr=False)  # by key
    problems: dict[str, Problem] = field(default_factory=dict)  # by `part_of` the slot

    def secret_data(self) -> list[bytes]:
        return [value for key, value in self.data.items() if key.startswith(SECRET)]


def secret_name(cd: str) -> str:
    return f"{cd}-values"


def part_of(slot: str) -> str:
    """The part of the settings that a slot belongs to."""
    return slot.rpartition("/")[0] if slot.startswith(f"{VOLUMES}/") else slot


def name_of(slot: str) -> str:
    """What people call it."""
    return slot.partition("/")[2]


def is_key_of(key: str, variable: str) -> bool:
    return key.rpartition(".")[0] == f"{SECRET}.{_plain(variable)}"


def is_copy(key: str) -> bool:
    return not key.startswith(f"{LOGIN}.")


def source_of(variable: EnvVar) -> Source | None:
    origin = variable.value_from
    if origin and origin.secret_key_ref:
        return SECRET, origin.secret_key_ref.name
    if origin and origin.config_map_key_ref:
        return CONFIG, origin.config_map_key_ref.name
    return None


def sources_of(settings: RunSettings) -> list[Source]:
    found = [source for source in map(source_of, settings.env) if source]
    found += [(SECRET, one.secret_ref.name) for one in settings.env_from if one.secret_ref]
    found += [(CONFIG, one.config_map_ref.name) for one in settings.env_from if one.config_map_ref]
    found += [(SECRET, volume.secret) for volume in settings.volumes if volume.secret]
    return list(dict.fromkeys(found))


def uncopied_secrets(release: Release, copies_values: bool) -> list[str]:
    """The Databases' logins, and the Secrets that are mounted as they are."""
    parts = set(map(part_of, release.values)) if copies_values else set()
    logins = [name_of(slot) for slot in release.values if slot.startswith(f"{LOGIN}/")]
    named = {name for kind, name in sources_of(release.settings) if kind == SECRET}
    mounted = [
        volume.secret
        for volume in release.settings.volumes
        if volume.secret and f"{VOLUMES}/{volume.name}" not in parts
    ]
    return list(dict.fromkeys([*(name for name in logins if name in named), *mounted]))


def without_credentials(found: Values, own: Collection[str]) -> Values:
    """For a preview: a ConfigMap may have gained one since the preview was made.

    The variables that are its `own` were meant for it.
    """
    hidden = {
        key
        for slot, key in found.keys.items()
        if key.startswith(CONFIG)
        and name_of(slot) not in own
        and is_credential(name_of(slot), found.data[key].decode())
    }
    keys = {slot: key for slot, key in found.keys.items() if key not in hidden}
    data = {key: value for key, value in found.data.items() if key not in hidden}
    return replace(found, keys=keys, data=data)


def key_for(kind: str, slot: str, value: bytes, hash_key: bytes) -> str:
    name = _plain(name_of(slot))
    digest = hmac.digest(hash_key, slot.encode() + b"\0" + value, "sha256").hex()[:16]
    return f"{kind}.{name}.{digest}"


def present_values(
    settings: RunSettings,
    read: Mapping[Source, SourceContents],
    hash_key: bytes,
    copies_files: bool,
) -> Values:
    """`read` has each of `sources_of(settings)`."""
    values = Values()
    for (_, name), contents in read.items():
        if contents.is_login:
            whole = repr(sorted(contents.data.items())).encode()
            values.keys[f"{LOGIN}/{name}"] = key_for(LOGIN, f"{LOGIN}/{name}", whole, hash_key)
    found = _of_env_from(settings, read, values.problems)
    found |= _of_env(settings, read, values.problems)
    room = MOST_BYTES - sum(len(value) for _, value in found.values())
    if room < 0:
        values.problems[ENV_FROM] = Problem(
            Reason.DEPLOYMENT_FAILED,
            f"the variables from Secrets and ConfigMaps have over {MOST_BYTES // 1024} KiB;"
            " mount the large ones as files, with a volume's secret",
        )
        return values
    for volume in settings.volumes:
        contents = read[SECRET, volume.secret] if volume.secret else SourceContents()
        size = sum(map(len, contents.data.values()))
        if contents.problem:
            values.problems[f"{VOLUMES}/{volume.name}"] = contents.problem
        elif copies_files and size <= room and not contents.is_login:
            room -= size
            for file, value in contents.data.items():
                found[f"{VOLUMES}/{volume.name}/{file}"] = SECRET, value
    for slot, (kind, value) in found.items():
        values.keys[slot] = key_for(kind, slot, value, hash_key)
        values.data[values.keys[slot]] = value
    return values


def _of_env(
    settings: RunSettings, read: Mapping[Source, SourceContents], problems: dict[str, Problem]
) -> dict[str, tuple[str, bytes]]:
    found = {}
    for variable in settings.env:
        source, origin, slot = source_of(variable), variable.value_from, f"{ENV}/{variable.name}"
        ref = origin and (origin.secret_key_ref or origin.config_map_key_ref)
        if not (source and ref):
            continue
        contents = read[source]
        if contents.problem:
            if not (contents.is_missing and ref.optional):
                problems[slot] = contents.problem
        elif ref.key not in contents.data:
            if not ref.optional:
                problems[slot] = _no_key(source, ref.key, contents)
        elif not contents.is_login:
            found[slot] = source[0], contents.data[ref.key]
    return found


def _of_env_from(
    settings: RunSettings, read: Mapping[Source, SourceContents], problems: dict[str, Problem]
) -> dict[str, tuple[str, bytes]]:
    found = {}
    for entry in settings.env_from:
        for kind, ref in ((CONFIG, entry.config_map_ref), (SECRET, entry.secret_ref)):
            if not ref:
                continue
            contents = read[kind, ref.name]
            if contents.problem and not (contents.is_missing and ref.optional):
                problems[ENV_FROM] = contents.problem
            for key, value in {} if contents.is_login else contents.data.items():
                if _VARIABLE.fullmatch(name := (entry.prefix or "") + key):
                    found[f"{ENV_FROM}/{name}"] = kind, value
    return found


def _no_key(source: Source, key: str, contents: SourceContents) -> Problem:
    what = "secret" if source[0] == SECRET else "ConfigMap"
    present = ", ".join(sorted(contents.data)) or "none"
    message = f'{what} "{source[1]}" has no key "{key}" (its keys: {present}); add that key'
    return Problem(Reason.SECRET_UNAVAILABLE, message, field="env")


def _plain(name: str) -> str:
    """As a Secret's key may spell it."""
    return re.sub(r"[^-\w]", "_", name, flags=re.ASCII)[:200]
