"""Decides whether a CD needs a new release, and what is in it."""

from dataclasses import dataclass, replace

from koptan.api.artifact import Artifact
from koptan.api.cd import Candidate, CDSpec, CDStatus, Request
from koptan.api.conditions import State
from koptan.api.pipeline import Expose
from koptan.api.release import Release
from koptan.kube import names
from koptan.reasons import Reason
from koptan.release import causes, history, rollback, routes
from koptan.release.observed import ObservedCD
from koptan.release.settings import effective_settings, release_key, shaping


@dataclass(frozen=True)
class Wanted:
    request: Request
    asked: Release  # what the request spells; it has no number
    # The next release, if one is due. With the candidate's number, it renews one that waits.
    release: Release | None = None
    skipped: Candidate | None = None
    same_as: int = 0
    begins_rollback: bool = False
    obstacle: State | None = None  # a value of `asked` can't be read


def request_for(spec: CDSpec, asked: Release) -> Request:
    return Request(
        image=asked.artifact.reference,
        settings=names.fingerprint(shaping(asked.settings)),
        values=names.fingerprint(asked.values) if asked.values else "",
        restart=spec.restart,
        retry=spec.retry,
        rollback=spec.rollback,
        asker=spec.asker.token if spec.asker else "",
    )


def as_the_spec_has_it(spec: CDSpec, artifact: Artifact, observed: ObservedCD) -> Release:
    settings = effective_settings(spec, artifact)
    return Release(
        number=0, key="", artifact=artifact, settings=settings, values=observed.values.keys
    )


def wanted(spec: CDSpec, observed: ObservedCD) -> Wanted | None:
    """None while there is no image, or no release to roll back to."""
    result = _asked(spec, observed)
    if result is None:
        return None
    status, request = observed.status, result.request
    answered = status.answered or Request()
    waits = status.candidate is not None and status.candidate.stage == "Waiting"
    has_turned = request.rollback != answered.rollback
    if result.obstacle or not (waits or has_turned or spec.rollout_options.on_secret_change):
        request.values = answered.values
    is_retry = request.retry != answered.retry
    # The request that was answered may be just what a rollback asks for, and yet not serve.
    is_unmet = result.begins_rollback and bool(status.candidate or status.skipped)
    is_changed = is_unmet or _contents(request) != _contents(answered)
    is_restart = request.restart != answered.restart or bool(causes.new_passwords(observed))
    serving = observed.releases.get(status.serving.release) if status.serving else None
    if not (is_retry or is_changed or is_restart):
        # A release that has started, or that repeats an earlier one, has its own values.
        has_values = (status.candidate and not waits) or (
            status.skipped and status.releases[0].same_as
        )
        return replace(result, obstacle=None) if has_values else result
    has_failed = history.has_candidate_failed(status) and not observed.is_only_held_up
    if serving and not is_retry and (has_failed or status.skipped):
        if not is_changed:
            return _numbered(_serving_again(result, serving, observed), spec, observed)
        result = _on_the_serving_image(result, spec, serving, observed)
    elif not (is_changed or is_retry or status.candidate):
        result = replace(result, same_as=status.serving.release if status.serving else 0)
    request.values = request_for(spec, result.asked).values
    return _numbered(replace(result, release=result.release or result.asked), spec, observed)


def is_the_newest(spec: CDSpec, asked: Release, status: CDStatus) -> bool:
    """Whether the newest release is just what the spec has, so that it need not be read."""
    if not status.answered or status.skipped or spec.rollback_to:
        return False
    return _contents(request_for(spec, asked)) == _contents(status.answered)


def exposure(spec: CDSpec, observed: ObservedCD) -> Expose | None:
    """What is routed: the address that is asked for, and that of a release that serves instead."""
    result, status = _asked(spec, observed), observed.status
    address = result.asked.settings.address if result else None
    if not (spec.expose and address):
        return spec.expose
    serving = observed.app(status.serving)
    is_instead = history.has_candidate_failed(status) or status.skipped
    if serving and is_instead and serving.settings.address not in (None, address):
        return routes.exposed_at(spec.expose, address, also=serving.environment.hosts)
    return routes.exposed_at(spec.expose, address)


def _contents(request: Request) -> tuple[str, str, str]:
    return request.image, request.settings, request.values


def _asked(spec: CDSpec, observed: ObservedCD) -> Wanted | None:
    status, base, problems = observed.status, observed.rollback_base, observed.values.problems
    artifact = base.artifact if base else observed.artifact
    if artifact is None or (spec.rollback_to and not base):
        return None
    answered = status.answered or Request()
    begins = spec.rollback not in ("", answered.rollback)
    asked, held_back = as_the_spec_has_it(spec, artifact, observed), {}
    if base:
        before = None if begins else answered.held_back
        held_back = rollback.held_back(base, asked, observed.copies.usable, problems, before)
        asked = rollback.merged(base, asked, held_back)
    asked = _with_a_routed_address(asked, observed)
    request = request_for(spec, asked)
    request.held_back = held_back
    blocking = (problem for part, problem in problems.items() if part not in held_back)
    obstacles = (State.of(one)._replace(reason=Reason.DEPLOYMENT_FAILED) for one in blocking)
    return Wanted(
        request,
        asked,
        same_as=base.number if base and begins else 0,
        begins_rollback=begins,
        obstacle=next(obstacles, None),
    )


def _with_a_routed_address(asked: Release, observed: ObservedCD) -> Release:
    """While a new address is refused, requests still come for the one before."""
    held = observed.status.serving
    serving = observed.releases.get(held.release) if held else None
    routed = observed.routed
    if not (serving and routed.has_failed) or routed.reason == Reason.PROXY_FAILED:
        return asked
    settings = asked.settings.model_copy(update={"address": serving.settings.address})
    return asked.model_copy(update={"settings": settings})


def _serving_again(result: Wanted, serving: Release, observed: ObservedCD) -> Wanted:
    """A restart or a new password is for what serves, and tries nothing that has failed."""
    status, asked = observed.status, result.asked
    if status.candidate and not history.has_candidate_failed(status):
        serving = observed.releases.get(status.candidate.release, serving)  # it is about to
    parts = rollback.held_back(
        serving, asked, observed.copies.usable, observed.values.problems, None
    )
    skipped = status.skipped or status.candidate
    release = rollback.merged(serving, asked, parts)
    return replace(result, release=release, skipped=skipped, same_as=serving.number, obstacle=None)


def _on_the_serving_image(
    result: Wanted, spec: CDSpec, serving: Release, observed: ObservedCD
) -> Wanted:
    """New settings pass over an image that has failed."""
    status, artifact = observed.status, result.asked.artifact
    failed = status.skipped or status.candidate
    is_tried = failed and failed.stage != "Waiting" and failed.has_image(artifact)
    if spec.rollback or not is_tried or serving.artifact.reference == artifact.reference:
        return result
    release = as_the_spec_has_it(spec, serving.artifact, observed)
    if spec.tied and failed:
        # What came with the failed image stays with it. Only what has changed since then passes.
        usable, tried = observed.copies.usable, observed.releases.get(failed.release, result.asked)
        came_along = rollback.held_back(serving, tried, usable, (), None)
        parts = rollback.held_back(serving, result.asked, usable, (), came_along)
        release = rollback.merged(serving, result.asked, parts)
    return replace(result, release=_with_a_routed_address(release, observed), skipped=failed)


def _numbered(result: Wanted, spec: CDSpec, observed: ObservedCD) -> Wanted:
    status, release = observed.status, result.release
    assert release
    key, candidate = release_key(release.artifact, release.settings), status.candidate
    if candidate and candidate.stage == "Waiting" and candidate.key == key:
        row = history.record_of(status, candidate.release)
        number, cause = candidate.release, row.cause if row else ""
    else:
        number = history.next_number(status)
        cause = causes.cause(spec, release, observed, result.begins_rollback)
    named = release.model_copy(update={"number": number, "key": key, "cause": cause})
    return replace(result, release=named)
