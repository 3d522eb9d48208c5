"""A chain as people think of it: source, Dockerfile, checks, build, release, rollout."""

from dataclasses import dataclass, replace
from typing import Literal

from koptan.api import conditions
from koptan.api.release import Record
from koptan.api.run import REHEARSAL
from koptan.client.building.checks import current_results
from koptan.client.state.chain import Chain
from koptan.client.text import count, short
from koptan.reasons import Reason
from koptan.units import format_duration

State = Literal["waiting", "running", "done", "failed", "held"]

_FAILS_AT = {
    "InvalidSource": "Source",
    "RevisionUnresolved": "Source",
    "DiscoveryFailed": "Dockerfile",
    "DockerfileFailed": "Dockerfile",
    "LocalDataAtRisk": "Dockerfile",
    "PluginUnavailable": "Build",
    "CIInitFailed": "Build",
}


@dataclass(frozen=True)
class ChainStage:
    name: str
    state: State
    detail: str = ""


def stages_of(chain: Chain) -> list[ChainStage]:
    if chain.spec.source.image:
        stages = [_image(chain)]
    else:
        stages = [_source(chain), _dockerfile(chain), *_checks(chain), _build(chain)]
    stages += [*_release_command(chain), _rollout(chain)]
    stopped = _FAILS_AT.get(chain.status.reason(conditions.BUILT))
    return [replace(s, state="failed", detail="") if s.name == stopped else s for s in stages]


def _image(chain: Chain) -> ChainStage:
    built, found = conditions.State.read(chain.status, conditions.BUILT), chain.status.artifact
    if built and built.has_failed:
        return ChainStage("Image", "failed", chain.spec.source.image)
    if not (built and built.is_good and found):
        return ChainStage("Image", "running", built.cause if built else "")
    return ChainStage(
        "Image", "done", f"{found.image} ({short(found.digest)}) {found.subject}".strip()
    )


def _source(chain: Chain) -> ChainStage:
    status = chain.status
    if not status.latest_revision:
        if chain.phase == "Failed" or chain.spec.suspend:
            return ChainStage("Source", "waiting")
        return ChainStage("Source", "running", status.message)
    found = status.discovery
    subject = found.subject if found and found.revision == status.latest_revision else ""
    detail = f"{short(status.latest_revision)} {subject}".strip()
    if chain.spec.suspend:
        return ChainStage("Source", "held", f"{detail} (suspended)")
    return ChainStage("Source", "done", detail)


def _dockerfile(chain: Chain) -> ChainStage:
    status = chain.status
    if chain.phase == "Discovering" and status.latest_revision:
        return ChainStage("Dockerfile", "running", "reading the commit")
    if not status.dockerfile_source:
        return ChainStage("Dockerfile", "waiting")
    if status.dockerfile_source == "repo" or not status.detected:
        return ChainStage("Dockerfile", "done", "from the repository")
    found = status.detected
    facts = [f"{found.language} {found.version}".strip(), found.framework, found.package_manager]
    return ChainStage("Dockerfile", "done", "generated for " + ", ".join(filter(None, facts)))


def _checks(chain: Chain) -> list[ChainStage]:
    results = current_results(chain.ci) if chain.ci else []
    if not results:
        return []
    running = [result.name for result in results if result.phase == "Running"]
    failed = [result.name for result in results if result.phase == "Failed"]
    passed = [result.name for result in results if result.phase == "Succeeded"]
    if running:
        return [ChainStage("Checks", "running", ", ".join(running))]
    if _failed_step(chain).startswith("plugin-"):
        return [
            ChainStage("Checks", "failed", f"{', '.join(failed) or _failed_step(chain)} failed")
        ]
    if len(failed) + len(passed) < len(results):
        return [ChainStage("Checks", "waiting")]
    ignored = f"; {', '.join(failed)} failed and ignored" if failed else ""
    return [ChainStage("Checks", "done", f"{len(passed)} of {len(results)} passed{ignored}")]


def _build(chain: Chain) -> ChainStage:
    if chain.status.borrowed and chain.spec.project:
        return ChainStage("Build", "done", f"unchanged; the image of {chain.spec.project.lender}")
    build = chain.build
    last = next(iter(chain.status.builds), None)
    result = build.phase or (last and last.result)
    if build.queue_position:
        return ChainStage("Build", "running", f"number {build.queue_position} in the queue")
    if result in ("Resolving", "Building", "Running"):
        return ChainStage("Build", "running", build.message)
    built = conditions.State.read(chain.status, conditions.BUILT)
    if result and built and built.reason == Reason.BUILDING:
        return ChainStage("Build", "running", built.cause)  # the CI has yet to hear of the commit
    if result == "Failed":
        step = _failed_step(chain)
        if step.startswith("plugin-"):
            return ChainStage("Build", "waiting")
        return ChainStage("Build", "failed", f"step {step} failed" if step else "")
    if result == "Succeeded":
        image = build.latest_image or (last.image if last else "")
        return ChainStage("Build", "done", image + _took(last))
    return ChainStage("Build", "waiting")


def _release_command(chain: Chain) -> list[ChainStage]:
    candidate, reason = chain.rollout.candidate, chain.status.reason(conditions.RELEASED)
    if reason == Reason.RELEASE_COMMAND_FAILED:
        is_rehearsal = chain.status.failure and chain.status.failure.process == REHEARSAL
        where = " in its rehearsal" if is_rehearsal else ""
        return [ChainStage("Release", "failed", f"the release command failed{where}")]
    if candidate and candidate.stage == "Rehearsing":
        state = conditions.State.read(chain.rollout, conditions.RELEASED)
        return [ChainStage("Release", "running", state.cause if state else "")]
    if not candidate or not (candidate.job or candidate.stage == "Migrating"):
        return []
    subject = f"the release command of v{candidate.release}"
    if candidate.stage == "Migrating":
        return [ChainStage("Release", "running", subject)]
    return [ChainStage("Release", "done", subject)]


def _rollout(chain: Chain) -> ChainStage:
    state, status = chain.release_state, chain.status
    newest = status.candidate or status.serving
    before_it = (Reason.WAITING_FOR_CI, Reason.MIGRATING, Reason.RELEASE_COMMAND_FAILED)
    if state is None or state.reason in before_it:
        return ChainStage("Rollout", "waiting")
    if not (state.is_good or state.has_failed):
        return ChainStage("Rollout", "running", state.cause)
    if newest is None:
        return ChainStage("Rollout", "failed")
    commit = short(newest.revision or newest.digest)
    if state.has_failed:
        fault = "did not come up" if status.candidate else "is failing"
        return ChainStage("Rollout", "failed", f"{commit} {fault}, as v{newest.release}")
    pods = count(sum(process.available for process in status.processes), "Pod")
    detail = f"{commit} on {pods}, as v{newest.release}"
    if chain.spec.rollback_to:
        return ChainStage("Rollout", "held", f"{detail} (rolled back)")
    if skipped := chain.rollout.skipped:
        return ChainStage(
            "Rollout", "held", f"{detail} (in place of v{skipped.release}, which failed)"
        )
    if state.reason == Reason.STOPPED:
        return ChainStage("Rollout", "held", f"{detail} (stopped)")
    return ChainStage("Rollout", "done", detail)


def _failed_step(chain: Chain) -> str:
    if chain.build.phase != "Failed" or not chain.build.events:
        return ""
    return chain.build.events[-1].step


def _took(record: Record | None) -> str:
    if record is None or record.duration_seconds is None:
        return ""
    return f" in {format_duration(record.duration_seconds)}"
