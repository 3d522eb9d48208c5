"""What a CD's plan is made from: its objects, parsed once."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Self

from koptan.api.artifact import Artifact
from koptan.api.cd import CDStatus, HeldRelease
from koptan.api.conditions import State
from koptan.api.release import Environment, Release
from koptan.api.traffic import Asked
from koptan.kube import names
from koptan.kube.kinds import Obj, key_of
from koptan.kube.pods import Container, Exit, ObservedCondition, Pod, conditions_of
from koptan.proxy import ports
from koptan.reasons import Reason
from koptan.release.app import (
    CONTAINER,
    ROLLOUT,
    WITNESS_LABEL,
    App,
    marker_of,
    process_of,
    release_of,
)
from koptan.release.copies import ValueCopies
from koptan.release.judging.rule import RateFinding
from koptan.release.values import Values


@dataclass(frozen=True)
class AppPod:
    """A Pod of a release, as far as its own container is concerned."""

    name: str
    process: str
    marker: str = ""
    job: str = ""
    created: str = ""
    node: str = ""
    release: int = 0
    is_witness: bool = False
    has_address: bool = False
    is_leaving: bool = False
    is_stranded: bool = False  # on a node that does not answer
    has_ended: bool = False
    is_ready: bool = False
    running_since: str | None = None
    unready_since: str = ""
    waiting_reason: str = ""
    waiting_message: str = ""
    exit: Exit | None = None  # the last one
    unschedulable: str = ""
    probe_failure: str = ""  # from the kubelet's Events
    proxy: Container | None = None

    @classmethod
    def parse(cls, obj: Obj) -> Self:
        pod = Pod.parse(obj)
        app, owner = pod.container(CONTAINER), names.controller_of(obj) or {}
        scheduled, ready = pod.condition("PodScheduled"), pod.condition("Ready")
        ended = app.exit or app.earlier_exit
        job = owner["name"] if owner.get("kind") == "Job" else ""
        proxy = pod.containers.get(ports.CONTAINER)
        proxy = proxy if proxy and proxy.is_init else None  # not one that a mesh has added
        return cls(
            name=pod.name,
            process=process_of(obj),
            marker=pod.annotations.get(ROLLOUT, ""),
            job=job,
            created=pod.created,
            node=pod.node,
            release=release_of(obj),
            is_witness=WITNESS_LABEL in pod.labels,
            has_address=bool(obj.get("status", {}).get("podIP")),
            # A node that shuts down or is lost marks its Pods so, before they end.
            is_leaving=bool(pod.deleted) or pod.condition("DisruptionTarget").status == "True",
            is_stranded=pod.is_stranded,
            # A mesh's proxy can run on after a Job's own container.
            has_ended=pod.has_ended or bool(job and app.exit),
            is_ready=app.is_ready and (proxy is None or proxy.is_ready),
            proxy=proxy,
            running_since=app.running_since,
            unready_since=ready.time if ready.status == "False" else "",
            waiting_reason=app.waiting_reason,
            waiting_message=app.waiting_message,
            exit=None if ended and ended.is_lost else ended,
            unschedulable=scheduled.message if scheduled.reason == "Unschedulable" else "",
        )

    @property
    def can_answer(self) -> bool:
        return self.is_ready and self.has_address and not self.is_stranded

    def without_log(self) -> Self:
        return replace(self, exit=self.exit._replace(log="")) if self.exit else self


@dataclass(frozen=True)
class Workload:
    name: str
    marker: str
    wanted: int
    total: int = 0
    updated: int = 0
    available: int = 0
    is_observed: bool = True  # the counts describe the present template
    selector: Obj | None = None
    deadline_seconds: int = 600
    min_ready_seconds: int = 0
    refused: ObservedCondition | None = None
    timed_out: ObservedCondition | None = None
    down_since: str = ""  # after a rollout that was complete

    @classmethod
    def parse(cls, obj: Obj) -> Self:
        spec, status, conditions = obj["spec"], obj.get("status", {}), conditions_of(obj)
        progress = conditions.get("Progressing", ObservedCondition())
        available = conditions.get("Available", ObservedCondition())
        was_complete = progress.reason == "NewReplicaSetAvailable"
        is_down = was_complete and available.status == "False"
        is_late = progress.reason == "ProgressDeadlineExceeded"
        return cls(
            name=key_of(obj).name,
            marker=names.annotations_of(spec["template"]).get(ROLLOUT, ""),
            wanted=spec["replicas"],
            total=status.get("replicas", 0),
            updated=status.get("updatedReplicas", 0),
            available=status.get("availableReplicas", 0),
            is_observed=status.get("observedGeneration", 0) >= obj["metadata"]["generation"],
            selector=spec["selector"],
            deadline_seconds=spec["progressDeadlineSeconds"],
            min_ready_seconds=spec.get("minReadySeconds", 0),
            refused=conditions.get("ReplicaFailure"),
            timed_out=progress if is_late else None,
            down_since=available.time if is_down else "",
        )


@dataclass(frozen=True)
class Job:
    name: str
    process: str
    state: Literal["Active", "Succeeded", "Failed"]
    created: str = ""
    timed_out: bool = False
    is_stopping: bool = False
    has_pods: bool = True
    release: int = 0
    owner: str = ""  # its UID
    lingers_since: str = ""  # its work has ended, and another container keeps it active

    @classmethod
    def parse(cls, obj: Obj) -> Self:
        status = obj.get("status", {})
        holding = {name: c for name, c in conditions_of(obj).items() if c.status == "True"}
        state: Literal["Active", "Succeeded", "Failed"] = "Active"
        if "Complete" in holding or status.get("succeeded"):
            state = "Succeeded"
        elif "Failed" in holding or status.get("failed"):
            state = "Failed"
        return cls(
            name=key_of(obj).name,
            process=process_of(obj),
            state=state,
            created=obj["metadata"].get("creationTimestamp", ""),
            timed_out=any(c.reason == "DeadlineExceeded" for c in holding.values()),
            is_stopping="FailureTarget" in holding,
            has_pods=bool(status.get("active")),
            release=release_of(obj),
            owner=(names.controller_of(obj) or {}).get("uid", ""),
        )

    def judged_by(self, pods: Sequence[AppPod]) -> Self:
        """A Pod that its deadline or an eviction stopped is left for Kubernetes to judge."""
        ends = [
            pod.exit
            for pod in pods
            if pod.job == self.name and pod.has_ended and not pod.is_leaving
        ]
        if self.state != "Active" or not (ends and ends[0]) or self.is_stopping:
            return self
        state: Literal["Succeeded", "Failed"] = "Failed" if ends[0].code else "Succeeded"
        return replace(self, state=state, lingers_since=ends[0].time)


@dataclass(frozen=True)
class CronJob:
    name: str
    marker: str

    @classmethod
    def parse(cls, obj: Obj) -> Self:
        template = obj["spec"]["jobTemplate"]["spec"]["template"]
        return cls(key_of(obj).name, names.annotations_of(template).get(ROLLOUT, ""))


@dataclass(frozen=True)
class ObservedCD:
    cd: Obj
    status: CDStatus
    # What the spec asks to run, and the release that it rolls back to.
    artifact: Artifact | None = None
    values: Values = field(default_factory=Values)
    rollback_base: Release | None = None
    copies: ValueCopies = field(default_factory=ValueCopies)
    # What the next release takes from the cluster, or what it lacks.
    environment: Environment | None = None
    obstacle: State | None = None
    # Whole releases, by number. Those that are `barred` name a Secret that may not be used.
    releases: dict[int, Release] = field(default_factory=dict)
    barred: frozenset[int] = frozenset()
    lost_data: dict[int, State] = field(default_factory=dict)  # by release
    login_revisions: dict[str, str] = field(default_factory=dict)  # by Database
    workloads: dict[str, Workload] = field(default_factory=dict)  # by process
    cron_jobs: dict[str, CronJob] = field(default_factory=dict)  # by process
    pods: Sequence[AppPod] = ()
    rehearsal_pods: Sequence[Pod] = ()
    servers: Sequence[Pod | None] = ()  # of its Databases; None for one that has no Pod now
    jobs: Sequence[Job] = ()
    secrets: Sequence[str] = field(default=(), repr=False)  # what no message may show
    routed: State = State(True, Reason.NOT_PUBLISHED)  # noqa: RUF009
    is_narrowed: bool = False  # the core Service selects only one release
    answers: dict[int, Asked] = field(default_factory=dict)  # by release, and not stored yet
    finding: RateFinding | None = None  # of the serving release's counts, and not stored yet
    refusal: State | None = None  # of a write that the plan asked for
    is_only_held_up: bool = False  # the candidate, by nodes: see blame.py

    def app(self, held: HeldRelease | None) -> App | None:
        """None for a release that can't be run again; its objects are left as they are."""
        if held is None or held.release in self.barred or held.release not in self.releases:
            return None
        return App(self.cd, self.releases[held.release], held.environment)

    def pods_of(self, held: HeldRelease, process: str) -> list[AppPod]:
        """An evicted Pod is left out: its replacement tells the story."""
        return [
            pod
            for pod in self.pods
            if (pod.marker, pod.process) == (marker_of(held), process)
            and not (pod.is_leaving or pod.has_ended)
        ]

    def with_safe_logs(self) -> Self:
        """Without the logs that `secrets` may not cover, such as those of an older release."""
        held = self.status.held if self.artifact else []
        covered = {marker_of(one) for one in held if self.app(one) and not self.new_logins(one)}
        pods = [pod if pod.marker in covered else pod.without_log() for pod in self.pods]
        return replace(self, pods=pods)

    def with_judged_jobs(self) -> Self:
        return replace(self, jobs=[job.judged_by(self.pods) for job in self.jobs])

    def new_logins(self, held: HeldRelease) -> list[str]:
        """The Databases whose login has changed since that release started."""
        return [
            name
            for name, bound in held.environment.databases.items()
            if self.login_revisions.get(name, bound.login_revision) != bound.login_revision
        ]

    def is_way_back(self, held: HeldRelease | None) -> bool:
        return held is not None and bool(self.app(held)) and held.release not in self.lost_data

    def job(self, name: str) -> Job | None:
        return next((job for job in self.jobs if job.name == name), None)
