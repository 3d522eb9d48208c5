"""What a new release is asked before it takes over, and what follows from its answers."""

from typing import NamedTuple

from koptan.api.cd import Candidate, CDSpec, CDStatus, HeldRelease
from koptan.api.conditions import State
from koptan.api.release import Release
from koptan.api.run import WEB
from koptan.api.traffic import Answer
from koptan.reasons import Reason
from koptan.release.observed import ObservedCD
from koptan.release.rehearsal import verdicts

SERVER_ERROR = 500
_CLIENT_ERROR = 400


class Check(NamedTuple):
    path: str
    status: int | None = None
    is_own: bool = False  # the team wrote it

    def passes(self, status: int) -> bool:
        if self.status:
            return status == self.status
        return status < (_CLIENT_ERROR if self.is_own else SERVER_ERROR)


def checks_of(release: Release, spec: CDSpec) -> list[Check]:
    """A rollback's release is older than the team's checks, so it need not know their paths."""
    health, address = release.settings.health_check, release.settings.address
    path = health.path if health else (address and address.path) or "/"
    found = {path: Check(path)}
    for own in spec.rollout_options.checks:
        if not spec.rollback or (own.path == path and own.status):
            found[own.path] = Check(own.path, own.status, is_own=True)
    return list(found.values())


def note_answers(status: CDStatus, observed: ObservedCD) -> None:
    for held in status.current:
        if held.release in observed.answers:
            held.asked = observed.answers[held.release]


def is_unasked(candidate: Candidate, observed: ObservedCD) -> bool:
    """Whether it has a Pod to ask, and its answers are still to come."""
    pods = observed.pods_of(candidate, WEB)
    return not candidate.asked and any(pod.has_address and not pod.is_stranded for pod in pods)


def wrong_answers(
    held: HeldRelease, spec: CDSpec, observed: ObservedCD
) -> list[tuple[Check, Answer]]:
    release = observed.releases.get(held.release)
    if not (release and held.asked):
        return []
    checks = {check.path: check for check in checks_of(release, spec)}
    paired = [(checks[one.path], one) for one in held.asked.answers if one.path in checks]
    return [(check, answer) for check, answer in paired if not check.passes(answer.status)]


def may_refuse(status: CDStatus, spec: CDSpec, observed: ObservedCD) -> bool:
    """A rollback always takes over, and so does a release with nothing to go back to."""
    candidate, options = status.candidate, spec.rollout_options
    if not candidate or candidate.pinned or not observed.is_way_back(status.serving):
        return False
    if status.serving and verdicts.broken_by(status.releases, status.serving.release):
        return False
    return bool(options.watch_seconds or options.checks)


def refusal(status: CDStatus, spec: CDSpec, observed: ObservedCD) -> State | None:
    """Why the candidate must not stay."""
    candidate, serving = status.candidate, status.serving
    if not (candidate and serving and may_refuse(status, spec, observed)):
        return None
    is_same_image = (candidate.image, candidate.digest) == (serving.image, serving.digest)
    for check, answer in wrong_answers(candidate, spec, observed):
        if _is_worse(check, answer, is_same_image):
            before = f", where v{serving.release} answered {answer.before}" if answer.before else ""
            return _failure(check, answer, before, "")
    return None


def state_of(held: HeldRelease, spec: CDSpec, observed: ObservedCD) -> State | None:
    """What is wrong with the answers of a release that serves all the same."""
    for check, answer in wrong_answers(held, spec, observed):
        state = _failure(check, answer, "", "" if check.is_own else "healthCheck.path")
        return state.after(f"v{held.release} runs, but ")
    return None


def notes(held: HeldRelease | None) -> list[str]:
    obstacle = held.asked.obstacle if held and held.asked else ""
    return [f"it was not checked: {obstacle}"] if obstacle else []


def _is_worse(check: Check, answer: Answer, is_same_image: bool) -> bool:
    if min(answer.status, answer.before) >= SERVER_ERROR:
        return False  # both fail, as when a database is down
    if check.is_own:
        # A check may be for a commit that has failed, and must not keep settings from the app.
        return not (is_same_image and answer.status == answer.before)
    return answer.before > 0


def _failure(check: Check, answer: Answer, more: str, field: str) -> State:
    words = f"GET {answer.path} answered {answer.status}"
    if check.status:
        words += f", not {check.status}"
    if answer.status < SERVER_ERROR:
        field = "rollout.checks"
    return State.failed(words + more, Reason.WRONG_ANSWER, process=WEB, field=field)
