"""Whole releases: reading one, and what differs between two."""

import json
import re
from typing import NamedTuple

from koptan.api.cd import CDSpec
from koptan.api.core import EnvVar
from koptan.api.release import EffectiveSettings, Record, Release
from koptan.client.editing import variables
from koptan.client.state.chain import Chain
from koptan.client.state.chain import read_release as read_release
from koptan.client.text import short
from koptan.compat.releases import built_artifact
from koptan.errors import Problem
from koptan.reasons import Reason
from koptan.release import values
from koptan.release.concealment import secret_variables
from koptan.release.settings import effective_settings


class Difference(NamedTuple):
    what: str
    # Empty where there was none, or is none.
    before: str
    after: str


def number_of(text: str) -> int | None:
    """12 for v12. No commit or digest starts with a v."""
    return int(text[1:]) if re.fullmatch(r"[vV][0-9]{1,9}", text) else None


def record_of(chain: Chain, number: int) -> Record:
    for record in chain.status.releases:
        if record.release == number:
            return record
    history = f"`koptan history {chain.key.name}` lists them"
    raise Problem(Reason.NO_RELEASE, f"{chain.key.name} has no recent release v{number}; {history}")


def differences(before: Release, after: Release) -> list[Difference]:
    """A value of a Secret or a ConfigMap is only named."""
    old, new = _described(before), _described(after)
    # The release that serves keeps a value in the open until one that has it secret takes over.
    plain = {variable.name for variable in before.settings.env if not variable.value_from}
    old |= {f"${name}": "(a plain value)" for name in plain & secret_variables(after).keys()}
    found = [
        Difference(what, old.get(what, ""), new.get(what, ""))
        for what in {**old, **new}
        if old.get(what) != new.get(what)
    ]
    for slot, key in after.values.items():
        what = _label(slot)
        if old.get(what) == new.get(what) and before.values.get(slot, key) != key:
            found.append(Difference(what, old.get(what, ""), "(another value)"))
    if before.artifact.reference != after.artifact.reference:
        found.insert(0, Difference("image", _image(before), _image(after)))
    return found


def differences_to_spec(chain: Chain, serving: Release) -> list[Difference]:
    """What differs between the release that serves and the one that the spec asks for."""
    if chain.cd is None:
        return []
    spec, answered = CDSpec.model_validate(chain.cd["spec"]), chain.rollout.answered
    artifact = spec.artifact or built_artifact(chain.ci) or serving.artifact
    held_back = answered.held_back if answered else {}
    keys = {
        slot: "other" if values.part_of(slot) in held_back else key
        for slot, key in serving.values.items()
    }
    asked = {"artifact": artifact, "settings": effective_settings(spec, artifact), "values": keys}
    return differences(serving, serving.model_copy(update=asked))


def _image(release: Release) -> str:
    artifact = release.artifact
    return f"{short(artifact.revision)} {artifact.subject} ({short(artifact.digest)})".strip()


def _label(slot: str) -> str:
    is_variable = slot.startswith((f"{values.ENV}/", f"{values.ENV_FROM}/"))
    return f"${values.name_of(slot)}" if is_variable else slot.replace("/", ".", 1)


def _described(release: Release) -> dict[str, str]:
    """Each setting as text, by what people call it."""
    origins = {values.ENV_FROM: "(from envFrom)", values.VOLUMES: "(a secret file)"}
    described = {
        _label(slot): origin
        for slot in release.values
        if (origin := origins.get(slot.partition("/")[0]))
    }
    return described | _settings(release.settings)


def _settings(settings: EffectiveSettings) -> dict[str, str]:
    described = {f"${variable.name}": _value(variable) for variable in settings.env}
    described |= {name: str(value) for name, value in settings.resources.wire().items()}
    described["port"] = str(settings.port)
    for name, value in settings.sparse().items():
        if name in ("processes", "cron", "databases", "volumes"):
            for item in value:
                rest = {key: item[key] for key in item if key not in ("name", "replicas")}
                described[f"{name}.{item['name']}"] = _text(rest)
        elif name not in ("env", "resources", "restart"):
            described[name] = _text(value)
    return described


def _value(variable: EnvVar) -> str:
    value, origin = variables.shown(variable)
    return f"(from {origin})" if origin else value or '""'


def _text(value: object) -> str:
    if value == {}:
        return "on"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
