"""What the CI controller has seen of the cluster, as `plan` takes it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from koptan.api.ci import BuiltImage, CIStatus, PluginResult, Pushed
from koptan.build.diagnosis import Diagnosis
from koptan.build.image_stage.outcome import StagePart
from koptan.build.pod import Parts
from koptan.build.progress import NoVolume, OnlyChecked, Running
from koptan.errors import Problem
from koptan.kube.kinds import Obj
from koptan.kube.pods import Pod

# What the registry has said of an earlier image. "unknown": the operator could not ask.
Presence = Literal["asking", "there", "gone", "unknown"]


class NotYet(Exception):
    """The build can't start until something that is under way has happened."""


@dataclass(frozen=True)
class Report:
    """How far the Pods of the attempt's stage have come. No secret is left in it."""

    state: Running | OnlyChecked | NoVolume | Pushed | Diagnosis
    plugin_results: list[PluginResult] = field(default_factory=list)
    is_unchecked: bool = False  # a pushed image must still go through the image stage
    due: StagePart | None = None  # the part of the image stage that is to be started


@dataclass(frozen=True)
class FastPath:
    """It is "possible" for a build whose checks must pass before its image is pushed."""

    state: Literal["trying", "possible", "done", "declined"]
    pushed: Pushed | None = None
    seconds: float = 0
    cause: str = ""  # why it declined


@dataclass(frozen=True)
class Prepared:
    """All that a Pod needs is there, and may be used."""

    parts: Parts
    retry_key: str
    neighbours: Sequence[BuiltImage] = ()  # other CIs' images that the fast path may start from


@dataclass(frozen=True)
class ObservedCI:
    ci: Obj
    status: CIStatus
    pods: Sequence[Pod] = ()  # the CI's own, newest first
    report: Report | None = None  # None in a stage that has no Pod
    # Reading Secrets and the Dockerfile costs requests: see `plan.needs_preparation`.
    preparation: Prepared | Problem | NotYet | None = None
    # The answers to earlier actions for this build; None if there was no such action.
    fast_path: FastPath | None = None
    presence: Presence | None = None
    place: int = 0  # in the build queue, from 1; 0 if the build may start
