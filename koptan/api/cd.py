"""CD: the running app of one Service."""

from typing import Literal

from pydantic import ConfigDict

from koptan.api.artifact import Artifact
from koptan.api.base import Model, Reference, Time, checked, field
from koptan.api.failure import Failure
from koptan.api.journal import JournalStatus
from koptan.api.pipeline import Autoscaling, Expose, Maintenance, Replicas
from koptan.api.release import (
    Asker,
    CronState,
    Environment,
    ProcessState,
    Record,
    ReleaseSummary,
    RunSettings,
)
from koptan.api.run import RolloutOptions
from koptan.api.traffic import Asked, Traffic

# Waiting is for databases, claims and Secrets. A candidate that is Failed is not tried again.
Stage = Literal["Waiting", "Rehearsing", "Migrating", "RollingOut", "Failed"]


class CDSpec(RunSettings):
    model_config = checked(("has(self.ci) || has(self.artifact)", "give ci.name, or an artifact"))

    ci: Reference | None = field("The CI whose newest image runs.", None)
    artifact: Artifact | None = field("Run this ready image instead.", None)
    pinned: Artifact | None = field(
        "Roll back to this image, with the present settings or those of rollbackTo.", None
    )
    rollback_to: int | None = field("Roll back to the release with this number.", None, ge=1)
    tied: bool = field("The settings came with the image, and go to no earlier one.", False)
    retry: str = field("Any change tries the newest image and settings again.", "")
    afresh: str = field("Such as v12: that release's missing data may be made anew.", "")
    cause: str = field("Why that image was chosen, for the history.", "", max_length=300)
    asker: Asker | None = field("Who made the newest change, for the history.", None)
    replicas: Replicas = field("How many Pods run the web process.", 1)
    own_resources: bool = field("The Service sets resources, so no admin's default applies.", False)
    autoscaling: Autoscaling | None = field("Scale by CPU use.", None)
    expose: Expose | None = field("How the app is published.", None)
    maintenance: Maintenance | None = field("Answer every visitor with a page and 503.", None)
    rollout: RolloutOptions | None = field("How a new release is watched.", None)

    @property
    def rollback(self) -> str:
        """What a rollback points to; empty if none holds."""
        if self.rollback_to:
            return f"v{self.rollback_to}"
        return self.pinned.reference if self.pinned else ""

    @property
    def rollout_options(self) -> RolloutOptions:
        return self.rollout or RolloutOptions()


class HeldRelease(ReleaseSummary):
    """A release that the CD holds. The whole of it is in a ControllerRevision."""

    key: str = field("A hash of the image and the settings.")
    pinned: bool = field("It began a rollback.", False)
    given_cause: str = field("spec.cause, when it was made.", "")
    environment: Environment = field("What it took from its surroundings.", Environment)
    since: Time = field("When it entered its stage, or took over.")
    asked: Asked | None = field("What it answered to its checks.", None)

    def summary(self) -> ReleaseSummary:
        return ReleaseSummary.model_validate(self.model_dump())

    def has_image(self, artifact: Artifact) -> bool:
        return (self.image, self.digest) == (artifact.image, artifact.digest)


class Candidate(HeldRelease):
    stage: Stage = field("How far it has come.")
    job: str = field("The Job of its release command, once that exists.", "")
    reason: str = field("Why it failed for good, as one word.", "")
    failure: str = field("The same, for people.", "")
    details: Failure | None = field("The same, as data.", None)


class Request(Model):
    """What a CD is asked to run. A change of it is what makes a release."""

    image: str = field("The image, by digest.", "")
    settings: str = field("A hash of its effective settings.", "")
    values: str = field("A hash of the keys of its values.", "")
    restart: str = field("spec.restart.", "")
    retry: str = field("spec.retry.", "")
    rollback: str = field("What a rollback points to.", "")
    asker: str = field("The token of spec.asker.", "")
    held_back: dict[str, str] = field(
        "Each part of the spec that a rollback sets aside, with its hash at that time.", dict
    )


class CDStatus(JournalStatus):
    # So that `compat` can read the fields that earlier versions stored.
    model_config = ConfigDict(json_schema_extra={"x-kubernetes-preserve-unknown-fields": True})

    phase: Literal["Waiting", "Deploying", "Running", "Failed"] | None = field(
        "The state of the rollout.", None
    )
    message: str = field("What is happening, or what went wrong.", "")
    failure: Failure | None = field("What has failed, as data.", None)
    serving: HeldRelease | None = field("The release that serves.", None)
    candidate: Candidate | None = field("The release that is tried, or that failed.", None)
    previous: HeldRelease | None = field("Serves again if the serving one fails soon.", None)
    skipped: Candidate | None = field(
        "A failed release that the spec still asks for, and that later ones have passed over.", None
    )
    traffic: Traffic | None = field("What the serving release's error rate has led to.", None)
    answered: Request | None = field("The request that the newest release answers.", None)
    releases: list[Record] = field("The history, newest first.", list)
    processes: list[ProcessState] = field("The web process and each worker.", list)
    cron: list[CronState] = field("Each cron entry.", list)
    reported: list[str] = field("The failures that last, and have had their event.", list)
    has_values: bool = field("Copies of values are kept, in the Secret <name>-values.", False)
    has_budgets: bool = field("A process has several Pods, so a disruption budget is due.", False)
    guards_command: bool = field("A release command may have a disruption budget.", False)
    latest_revision: str = field("The commit of the newest release.", "")
    latest_image: str = field("Its image, by tag.", "")
    latest_digest: str = field("That image's digest.", "")
    available_replicas: int = field("How many web Pods serve.", 0)
    url: str = field("Where the app is published.", "")
    proxy_files: str = field("A hash of the proxy's files, in the Secret <name>-proxy.", "")
    prometheus_url: str = field("The admin's Prometheus, if the app's requests are counted.", "")
    route_kind: str = field("Ingress or HTTPRoute: what publishes it.", "")
    hosts: list[str] = field("The hosts that it holds, each with its path.", list)

    @property
    def newest(self) -> HeldRelease | None:
        return self.candidate or self.serving

    @property
    def current(self) -> list[HeldRelease]:
        return [one for one in (self.serving, self.candidate) if one]

    @property
    def held(self) -> list[HeldRelease]:
        return [one for one in (self.serving, self.candidate, self.previous) if one]
