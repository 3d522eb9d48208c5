"""A Service's one decision: from its spec and what is observed, its children and its status."""

from typing import NamedTuple

from koptan.api.artifact import Artifact
from koptan.api.cd import CDStatus
from koptan.api.conditions import BUILT, RELEASED, State
from koptan.api.journal import Event
from koptan.api.service import ServiceSpec, ServiceStatus
from koptan.compat.releases import built_artifact
from koptan.controllers.service import children, local_data, public
from koptan.controllers.service.observed import ObservedService
from koptan.kube.kinds import Obj, key_of
from koptan.reasons import Reason
from koptan.restore import restored_checkpoint
from koptan.settings import Settings
from koptan.source.refs import EmptyRepository
from koptan.status import conditions, history, summary, warnings
from koptan.status.summary import Conditions

_TOLD_BY_THE_CI = (Reason.BUILT, Reason.BUILDING, Reason.CI_FAILED)


class WantedChildren(NamedTuple):
    """None leaves a child as it is."""

    ci: Obj | None = None
    cd: Obj | None = None
    drops_ci: bool = False


def wanted_children(
    spec: ServiceSpec, observed: ObservedService, settings: Settings
) -> WantedChildren:
    wanted = _of_a_whole_spec(spec, observed, settings)
    if observed.cd and not wanted.cd:
        return wanted._replace(cd=children.guarded(spec, observed.cd))
    return wanted


def _of_a_whole_spec(
    spec: ServiceSpec, observed: ObservedService, settings: Settings
) -> WantedChildren:
    status = observed.status
    can_run = not (observed.run_problem or _is_left_to_the_project(spec, observed))
    if spec.source.image:
        # A new image and new settings that come together make one release.
        is_ready = can_run and status.artifact and observed.is_answered
        cd = children.cd(spec, observed, settings) if is_ready else None
        return WantedChildren(cd=cd, drops_ci=cd is not None)
    ci = None
    is_to_build = not (observed.build_problem or status.borrowed)
    if observed.is_answered and status.discovery and is_to_build:
        ci = children.ci(spec, status.discovery, observed, settings)
    has_image = (
        observed.cd or _wanted_artifact(spec, observed) or restored_checkpoint(observed.service)
    )
    return WantedChildren(
        ci, children.cd(spec, observed, settings) if can_run and has_image else None
    )


def _is_left_to_the_project(spec: ServiceSpec, observed: ObservedService) -> bool:
    """Whether the CD must stay as it is until the Project gives the newest commit's settings."""
    if not (spec.project and spec.awaits_project):
        return False
    if not observed.cd:
        return not spec.project.released
    # Else the end of a rollback would start the very release that it was to avoid.
    was_rolled_back = observed.cd["spec"].keys() & {"rollbackTo", "pinned"}
    return bool(was_rolled_back and not spec.rollback_to) and not _built(spec, observed).has_failed


def wanted_status(spec: ServiceSpec, observed: ObservedService) -> ServiceStatus:
    status = observed.status.draft()
    ci, cd = observed.ci, observed.cd
    running = CDStatus.model_validate({**cd.get("status", {}), "events": []} if cd else {})
    status.ci_ref = key_of(ci).name if ci else ""
    status.cd_ref = key_of(cd).name if cd else ""
    status.url = running.url
    history.copy_releases(status, running, observed.promoted_to)

    is_current = bool(conditions.current_status(cd))
    wanted = _wanted_artifact(spec, observed)
    released, healthy, routed = conditions.of_cd(running, is_current, wanted)
    if spec.project and spec.awaits_project and not (spec.rollback_to or spec.suspend):
        name = spec.project.name
        released = State(False, Reason.WAITING, f"Waiting for Project {name}: koptan status {name}")
    if observed.run_problem:
        released = State.of(observed.run_problem)
    states = Conditions(_built(spec, observed), released, healthy, routed)
    _record_refusals(status, states)
    states.write(status)

    status.warnings = _warnings(spec, observed, is_up=healthy.is_good and released.is_good)
    notes = [] if observed.build_problem else _notes(spec, observed) + status.warnings
    if spec.rollback_to and states.built.reason == Reason.CI_FAILED:
        failed = states.built.after(f"the newest commit, {status.latest_revision[:12]}, failed: ")
        states = states._replace(built=failed)
    summary.show(status, summary.summarise(states, bool(spec.rollback_to), notes))
    # During a rollback Ready holds, though the source or the build may have failed.
    status.failure = status.failure or states.built.as_data()
    return status


def _wanted_artifact(spec: ServiceSpec, observed: ObservedService) -> Artifact | None:
    """None too where the CD has it, in the release that is rolled back to."""
    if spec.rollback_release and observed.cd:
        return None
    chosen = observed.status.artifact if spec.source.image else built_artifact(observed.ci)
    return observed.pinned or (spec.project and spec.project.artifact) or chosen


def _built(spec: ServiceSpec, observed: ObservedService) -> State:
    status, problem, ci = observed.status, observed.build_problem, observed.ci
    if isinstance(problem, EmptyRepository):
        return State(False, Reason.EMPTY_REPOSITORY, problem.message)
    if problem:
        return State.of(problem)
    if not observed.is_answered:
        return _while_waiting(spec, observed)
    if spec.source.image:
        return State(True, Reason.BUILT, f"{spec.source.image} was built elsewhere")
    if status.borrowed and spec.project:
        return State(True, Reason.BUILT, f"Unchanged, so it has the image of {spec.project.lender}")
    if not ci or observed.starts_build:
        return conditions.building(status.latest_revision)
    return conditions.of_ci(ci)


def _while_waiting(spec: ServiceSpec, observed: ObservedService) -> State:
    """An answer comes within a second as a rule, so what was said of this generation stands."""
    status = observed.status
    if spec.suspend and not status.latest_revision:
        message = (
            "Suspended before the first build; unset spec.suspend to start. To run an earlier"
            " commit, as after a restore, also set source.revision to its full SHA"
        )
        return State(False, Reason.SUSPENDED, message)
    said = status.condition(BUILT)
    if not said or said.observed_generation != status.observed_generation:
        source = "image" if spec.source.image else "repository"
        return State(False, Reason.DISCOVERING, f"Reading the {source}")
    if observed.ci and said.reason in _TOLD_BY_THE_CI:
        return conditions.of_ci(observed.ci)
    return State(said.status == "True", said.reason, said.message, status.failure)


def _record_refusals(status: ServiceStatus, states: Conditions) -> None:
    """No child can tell of these, so the Service does, once."""
    built, released = states.built, states.released
    if built.reason != status.reason(BUILT):
        if built.reason == Reason.CI_INIT_FAILED:
            message, revision = f"Build failed: {built.message}", status.latest_revision
            status.record(Event(kind="CIFailed", message=message, revision=revision, step="start"))
        elif built.reason == Reason.IMAGE_UNAVAILABLE:
            message = f"Deployment failed: {built.message}"
            status.record(Event(kind="CDFailed", message=message, step="image"))
    if released.reason == Reason.CD_FAILED and status.reason(RELEASED) != Reason.CD_FAILED:
        status.record(Event(kind="CDFailed", message=f"Deployment failed: {released.message}"))


def _warnings(spec: ServiceSpec, observed: ObservedService, is_up: bool) -> list[str]:
    status = observed.status
    found = status.artifact if spec.source.image else status.discovery
    if not found:
        return []
    listed: list[str] = []
    if status.discovery:
        listed += [*status.discovery.warnings, *public.arguments(spec, status.discovery).warnings]
        listed += local_data.warnings(spec, status.discovery)
    listed += warnings.of_procfile(key_of(observed.service).name, spec, found.commands)
    return listed if is_up else listed + warnings.of_port(spec, found.ports)


def _notes(spec: ServiceSpec, observed: ObservedService) -> list[str]:
    newest, ci = observed.status.latest_revision, observed.ci
    notes = ["suspended: new commits are not built"] if spec.suspend and newest else []
    if spec.maintenance and spec.expose:
        notes.append("in maintenance: visitors get 503")
    # A CI that names no revision builds the newest.
    is_skipped = ci and ci["spec"].get("revision", newest) != newest and not observed.starts_build
    if is_skipped and observed.is_answered:
        notes.append(f"{newest[:12]} changes nothing that this Service builds")
    return notes
