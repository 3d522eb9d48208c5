"""An earlier release, with whatever was changed since the rollback to it began.

Settings are compared in *parts*: a variable, a process, a volume, the port. A rollback holds back
each part in which the spec differs from the release, until that part is changed again.
"""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from koptan.api.release import EffectiveSettings, Release
from koptan.kube import names
from koptan.release import values

_LISTS = ("env", "processes", "cron", "databases", "volumes")
_ADDRESS = "address"


class ReleasePart(NamedTuple):
    setting: Any = None
    keys: Mapping[str, str] = {}  # of its values, by slot


def parts_of(release: Release) -> dict[str, ReleasePart]:
    parts: dict[str, ReleasePart] = {}
    for name, setting in release.settings.wire().items():
        if name in _LISTS:
            parts |= {f"{name}/{item['name']}": ReleasePart(item) for item in setting}
        elif name != "restart":
            parts[name] = ReleasePart(setting)
    for slot, key in release.values.items():
        part = parts.get(values.part_of(slot), ReleasePart())
        parts[values.part_of(slot)] = ReleasePart(part.setting, {**part.keys, slot: key})
    return parts


def lost_parts(base: Release, usable: Collection[str]) -> list[str]:
    """The parts whose values are no longer kept, so that the present values stand in."""
    lost = [slot for slot, key in base.values.items() if values.is_copy(key) and key not in usable]
    for variable in base.settings.env:
        source, slot = values.source_of(variable), f"{values.ENV}/{variable.name}"
        has_login = source and f"{values.LOGIN}/{source[1]}" in base.values
        if source and not has_login and slot not in base.values:
            lost.append(slot)
    has_copies = any(slot.startswith((values.ENV_FROM, values.LOGIN)) for slot in base.values)
    if base.settings.env_from and not has_copies:
        lost.append(values.ENV_FROM)
    return list(dict.fromkeys(map(values.part_of, lost)))


def held_back(
    base: Release,
    asked: Release,
    usable: Collection[str],
    unreadable: Collection[str],
    before: Mapping[str, str] | None,
) -> dict[str, str]:
    """Each part that `base` decides, with the hash of the spec's. `before` is None at the start."""
    old, new, lost = parts_of(base), parts_of(asked), lost_parts(base, usable)
    if before is None:
        differing = [name for name in old | new if _hash(old, name) != _hash(new, name)]
        before = {name: _hash(new, name) for name in [*differing, *unreadable]}
    # A rollback neither publishes an app that is now private, nor takes one off its only address.
    is_open = {_ADDRESS} - (old.keys() & new.keys())
    return {
        name: known
        for name, known in before.items()
        if not (is_among(name, lost) or name in is_open or name.startswith(f"{values.LOGIN}/"))
        and (known == _hash(new, name) or is_among(name, unreadable))
    }


def merged(base: Release, asked: Release, from_base: Collection[str]) -> Release:
    """The image of `base`, its parts that are named, and the other parts of `asked`."""
    old, new = parts_of(base), parts_of(asked)
    settings: dict[str, Any] = {"restart": asked.settings.restart}
    keys = {slot: key for slot, key in base.values.items() if not values.is_copy(key)}
    for name in old | new:
        part = (old if name in from_base else new).get(name, ReleasePart())
        keys |= part.keys
        group, _, item = name.partition("/")
        if part.setting is not None and item:
            settings.setdefault(group, []).append(part.setting)
        elif part.setting is not None:
            settings[group] = part.setting
    chosen = EffectiveSettings.model_validate(settings)
    return asked.model_copy(update={"artifact": base.artifact, "settings": chosen, "values": keys})


def is_among(name: str, parts: Collection[str]) -> bool:
    """`envFrom` stands for each of its variables too."""
    return name in parts or (name.startswith(f"{values.ENV_FROM}/") and values.ENV_FROM in parts)


def _hash(parts: Mapping[str, ReleasePart], name: str) -> str:
    setting, keys = parts.get(name, ReleasePart())
    if name.startswith("processes/") and setting:
        setting = setting | {"replicas": None}  # scaling is no change
    return names.fingerprint([setting, keys])
