"""A Project's one decision: from its file and what is observed, each Service's spec and state."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from koptan.api.artifact import Artifact
from koptan.api.base import timestamp
from koptan.api.journal import Commit
from koptan.api.project import Member, Phase, ProjectSpec, ProjectStatus, Version
from koptan.api.service import HISTORY_LENGTH, ProjectLink, ServiceSpec
from koptan.project import members
from koptan.project.members import Layered
from koptan.project.product import Part, Product


@dataclass(frozen=True)
class ObservedMember:
    """One Service. What it says of an earlier spec is left out."""

    present: Layered = field(default_factory=Layered)
    exists: bool = False
    running: Artifact | None = None  # the image that its settings go with
    built: Artifact | None = None  # from the commit and the build's settings that it has
    phase: str = ""
    message: str = ""
    url: str = ""
    release: int = 0
    has_failed_release: bool = False
    is_released: bool = False  # what serves is what its spec asks for

    def has(self, commit: str) -> bool:
        return bool(self.present.spec.get("project", {}).get("released") == commit)

    def serves(self, commit: str) -> bool:
        """Its route need not be ready: a service that has left the file may still hold that."""
        return self.has(commit) and self.is_released


@dataclass(frozen=True)
class MemberStep:
    part: Part
    whole: Layered  # what it has once the commit is live
    next: Layered | None  # what to write now
    member: Member
    # Its settings may be the cure for an image that has failed, and must not go to the one before.
    retries: bool = False


def steps(
    product: Product, spec: ProjectSpec, commit: str, seen: Mapping[str, ObservedMember]
) -> list[MemberStep]:
    """`seen` has each service, by its name in the file."""
    links = {
        part.name: ProjectLink(
            name=product.project, file=spec.file, commit=commit, lender=part.lender
        )
        for part in product.services
    }
    said = {part.name: members.said_of(part, spec) for part in product.services}
    wholes = {
        name: members.released(said[name], one.present, links[name], one.built)
        for name, one in seen.items()
    }
    lacks = {p.name: members.lacking_secrets(p, wholes[p.name].spec) for p in product.services}
    made: dict[str, MemberStep] = {}
    for part in product.services:
        one, whole, link = seen[part.name], wholes[part.name], links[part.name]
        present = one.present
        first = members.held(said[part.name], present, link, one.running)
        is_built = one.built and one.present.equals(first, ServiceSpec)
        is_built = is_built or "image" in whole.spec["source"]
        waits = _obstacle(part, whole, lacks, made)
        if one.has(commit) and one.present.said == whole.said and not one.built:
            # Its status is a moment behind, or the same commit is built again.
            wanted = whole = members.released(said[part.name], one.present, link, _own(one))
        elif (is_built and not waits) or (one.exists and one.present.equals(whole, ServiceSpec)):
            wanted = whole
        else:
            wanted = first
        is_written = one.exists and one.present.equals(wanted, ServiceSpec)
        member = _member(part, one, is_written, is_live=wanted is whole, waits=waits)
        if lacks[part.name]:
            member.phase, member.lacks = "Failed", lacks[part.name]
            member.message = _lacks(part, lacks[part.name])
        retries = wanted is whole and one.has_failed_release and one.present.said != whole.said
        made[part.name] = MemberStep(part, whole, None if is_written else wanted, member, retries)
    return list(made.values())


def _own(seen: ObservedMember) -> Artifact | None:
    return seen.running if "repo" in seen.present.spec["source"] else None


def _obstacle(
    part: Part, whole: Layered, lacks: Mapping[str, list[str]], made: Mapping[str, MemberStep]
) -> str:
    if short := [name for name, secrets in lacks.items() if secrets]:
        return f"Waiting for the secrets of {', '.join(short)}"
    if whole.spec.get("rollbackTo"):
        return f"Rolled back to {whole.spec['rollbackTo']}"
    if whole.spec.get("suspend"):
        return "Suspended"
    if behind := [name for name in part.after if made[name].member.phase != "Ready"]:
        return f"Waiting for {', '.join(behind)}"
    return ""


def _lacks(part: Part, secrets: list[str]) -> str:
    flags = " ".join(f"--secret {name}" for name in secrets)
    return f"{', '.join(secrets)} has no value; run `koptan env {part.full_name} {flags}`"


def _member(
    part: Part, seen: ObservedMember, is_written: bool, is_live: bool, waits: str
) -> Member:
    phase: Phase = "Deploying"
    message = seen.message if is_written else ""
    is_paused = seen.present.spec.get("rollbackTo") or seen.present.spec.get("suspend")
    if is_written and seen.phase == "Failed":
        phase = "Failed"
    elif (
        is_written and seen.phase == "Ready" and is_live and not seen.present.spec.get("rollbackTo")
    ):
        phase, message = "Ready", ""
    elif is_paused:
        phase, message = "Pending", waits
    elif waits and not is_live:
        message = waits
    return Member(name=part.name, service=part.full_name, phase=phase, message=message[:500])


def show(status: ProjectStatus, commit: Commit, seen: Mapping[str, ObservedMember]) -> None:
    """Make the phase from `status.services`, and note a commit that serves whole."""
    order: list[Phase] = ["Failed", "Deploying", "Pending", "Ready"]
    worst = min(status.services, key=lambda member: order.index(member.phase))
    revision = status.latest_revision
    status.url = min((one.url for one in seen.values() if one.url), key=len, default="")
    status.phase, status.message = worst.phase, f"{worst.name}: {worst.message or 'Starting'}"
    if worst.phase == "Ready":
        status.message = f"Every service runs {revision[:12]}"
        releases = {member.service: seen[member.name].release for member in status.services}
        history = status.history
        if history and history[0].revision == revision:
            history[0].releases = releases
        else:
            about = commit.model_dump()
            newest = Version(revision=revision, time=timestamp(), releases=releases, **about)
            status.history = [newest, *history][:HISTORY_LENGTH]
    reason = {"Pending": "Held", "Failed": "ServiceFailed"}.get(worst.phase, worst.phase)
    if worst.lacks:
        reason = "SecretLacking"
    status.set_condition("Ready", worst.phase == "Ready", reason, status.message)
