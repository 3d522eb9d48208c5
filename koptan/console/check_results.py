"""What a check made of each Service's newest commit, and which commits it holds back."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from koptan.api.ci import PluginResult
from koptan.client.building.checks import current_results
from koptan.client.text import short
from koptan.console import badges
from koptan.console.badges import Badge
from koptan.console.shared_lists import ListSource
from koptan.kube import kinds, names
from koptan.kube.kinds import Key, Obj


@dataclass(frozen=True, slots=True)
class BuildRow:
    revision: str
    phase: str
    message: str
    results: tuple[PluginResult, ...]

    @classmethod
    def of(cls, ci: Obj) -> "BuildRow":
        status = ci.get("status") or {}
        results = tuple(current_results(ci))
        message = status.get("message", "") if results else ""
        return cls(ci["spec"].get("revision", ""), status.get("phase", ""), message, results)


BUILD_ROWS = ListSource(kinds.CI, BuildRow.of)


@dataclass(frozen=True)
class CheckOutcome:
    service: str
    badge: Badge
    # The end of its log, or what keeps it from running.
    detail: str = ""
    # The commit that would go live without it.
    held: str = ""


def outcomes(
    check: Key, is_required: bool, services: Iterable[str], builds: Mapping[Key, BuildRow]
) -> list[CheckOutcome]:
    """Failures first."""
    found = []
    for service in services:
        build = builds.get(Key(check.namespace, names.ci_name(service)))
        found.append(outcome(check.name, is_required, service, build))
    return sorted(found, key=lambda one: (not one.badge.is_failure, not one.held, one.service))


def outcome(check: str, is_required: bool, service: str, build: BuildRow | None) -> CheckOutcome:
    results = {result.name: result for result in build.results} if build else {}
    if build is None or check not in results:
        return CheckOutcome(service, Badge("Not run yet", "waiting"))
    result = results[check]
    has_passed = result.phase == "Succeeded" or build.phase == "Succeeded"
    held = short(build.revision) if is_required and not has_passed else ""
    if result.phase in ("Succeeded", "Failed"):
        return CheckOutcome(service, badges.result(result.phase), result.message, held)
    if result.message:
        return CheckOutcome(service, Badge("Can't run", "failed"), result.message, held)
    if build.phase == "Failed":
        return CheckOutcome(service, Badge("Not reached", "waiting"), build.message, held)
    phase = "Waiting" if result.phase == "Pending" else result.phase
    return CheckOutcome(service, badges.result(phase), build.message, held)


def held_commits(found: Iterable[CheckOutcome]) -> list[str]:
    return [f"{one.held} of {one.service}" for one in found if one.held]
