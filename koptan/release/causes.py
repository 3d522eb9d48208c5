"""The words for why a release is made. They give names, never values: many read the history."""

from collections.abc import Sequence

from koptan.api.artifact import Artifact
from koptan.api.cd import CDSpec, Request
from koptan.api.release import EffectiveSettings, Record, Release
from koptan.release import history, rollback, values
from koptan.release.observed import ObservedCD
from koptan.release.settings import shaping

_NAMED_VARIABLES = 3
_REBUILDS = {"BaseImage": "base image", "Settings": "build settings", "Check": "changed check"}


def cause(spec: CDSpec, release: Release, observed: ObservedCD, begins_rollback: bool) -> str:
    status, base = observed.status, observed.rollback_base
    answered = status.answered or Request()
    if base and begins_rollback:
        lost = rollback.lost_parts(base, observed.copies.usable)
        lost_names = [values.name_of(part) or part for part in lost]
        return ", ".join([f"back to v{base.number}", *_naming("with the present", lost_names)])
    # The newest release of this image, if one is held, tells what is new.
    alike = [held for held in status.current if held.has_image(release.artifact)]
    held = alike[-1] if alike else status.newest
    if spec.cause and not (alike and held and spec.cause == held.given_cause):
        return spec.cause
    before = observed.releases.get(held.release) if held else None
    changes = _changes(before, release) if before else []
    if not alike:
        changes.insert(0, _image_cause(spec, release.artifact, status.releases))
    if answered.rollback and not spec.rollback:
        changes.insert(0, "end of the rollback")
    changes += _naming("new password of", new_passwords(observed))
    if status.newest and spec.restart != answered.restart:
        changes.append("restart")
    if status.newest and spec.retry != answered.retry:
        changes.insert(0, "retry")
    return ", ".join(changes) or "settings"


def new_passwords(observed: ObservedCD) -> list[str]:
    """The Databases whose login has changed since the release that is to run was made."""
    status = observed.status
    if not history.has_candidate_failed(status):
        # A candidate that waits takes the present logins as it starts.
        return observed.new_logins(status.newest) if status.newest else []
    assert status.candidate
    # Once what serves has been tried again with them, and has failed, another try is no cure.
    was_tried = status.skipped and status.releases[0].same_as
    if not status.serving or (was_tried and status.candidate.stage != "Waiting"):
        return observed.new_logins(status.candidate)
    return observed.new_logins(status.serving)


def _image_cause(spec: CDSpec, artifact: Artifact, rows: Sequence[Record]) -> str:
    if spec.pinned and not spec.rollback_to:
        earlier = [record.release for record in rows if record.digest == artifact.digest]
        return f"back to v{earlier[0]}" if earlier else f"back to commit {artifact.revision[:7]}"
    if (spec.artifact and not spec.ci) or not artifact.revision:
        return f"image {artifact.image.rpartition('/')[2]}"
    if not rows or rows[0].revision != artifact.revision:
        return f"commit {artifact.revision[:7]}"
    return _REBUILDS.get(artifact.cause, f"rebuild of {artifact.revision[:7]}")


def _changes(before: Release, after: Release) -> list[str]:
    old = {variable.name: variable for variable in before.settings.env}
    new = {variable.name: variable for variable in after.settings.env}
    set_anew = [name for name in new if new[name] != old.get(name)]
    changes = _naming("set", set_anew)
    changes += _naming("unset", [name for name in old if name not in new])
    was, now = shaping(before.settings), shaping(after.settings)
    fields = EffectiveSettings.model_fields
    edited = [name for name in fields if was.get(name) != now.get(name)]
    if changes:
        edited = [name for name in edited if name != "env"]
    renewed = [
        values.name_of(slot)
        for slot in before.values | after.values
        if before.values.get(slot) != after.values.get(slot)
        and values.name_of(slot) not in [*set_anew, *(old.keys() - new.keys())]
        and not (slot.startswith(values.ENV_FROM) and "env_from" in edited)
    ]
    changes += _naming("change", [fields[name].alias or name for name in edited])
    return changes + _naming("new value of", renewed)


def _naming(verb: str, subjects: list[str]) -> list[str]:
    if not subjects:
        return []
    rest = len(subjects) - _NAMED_VARIABLES
    more = f" and {rest} more" if rest > 0 else ""
    return [f"{verb} {', '.join(subjects[:_NAMED_VARIABLES])}{more}"]
