"""Service: a git repository to build and run."""

from contextlib import suppress
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError, WithJsonSchema

from koptan.api.artifact import Artifact, LostImage
from koptan.api.base import (
    Duration,
    HttpsUrl,
    Language,
    Model,
    Reference,
    RepoPath,
    Time,
    TokenRef,
    checked,
    field,
    inherited,
    keyed_by,
    text,
)
from koptan.api.core import Env
from koptan.api.failure import Failure
from koptan.api.forge import CommitState, Provider, WaitForChecks
from koptan.api.journal import Commit, JournalStatus
from koptan.api.pipeline import (
    REPO_MESSAGE,
    REPO_PATTERN,
    TOKEN_NEEDS_TLS,
    Autoscaling,
    BuildOptions,
    Expose,
    HealthCheck,
    Image,
    ImageReference,
    Maintenance,
    Port,
    Replicas,
    Repository,
    Revision,
)
from koptan.api.previews import PreviewForge, Previews, PreviewState
from koptan.api.release import CronState, ProcessState, Record, ReleaseSummary
from koptan.api.run import AppResources, RolloutOptions, WholeApp

HISTORY_LENGTH = 20
RollbackTarget = Annotated[
    str,
    text(
        71,
        r"^(v[1-9][0-9]{0,8}|sha256:[0-9a-f]{64})$",
        "must be a release such as v12, or sha256: and 64 hex digits",
    ),
]


class CommitStatus(Model):
    provider: Provider = field("The forge that hosts the repository.")
    base_url: HttpsUrl | None = field("Its API. Default: from the repository's host.", None)
    token_secret_ref: TokenRef | None = field("A labelled token. Default: secretRef.", None)
    context: str = field("The check's name. Default: koptan/<namespace>/<name>.", "", max_length=99)


def _given(name: str) -> str:
    return f"(has(self.{name}) && self.{name} != '')"


class Source(Repository):
    model_config = checked(
        TOKEN_NEEDS_TLS,
        (
            f"{_given('repo')} != {_given('image')}",
            "give exactly one of spec.source.repo and spec.source.image",
        ),
        (f"!{_given('tags')} || !{_given('revision')}", "give revision or tags, not both"),
    )

    repo: Annotated[str, text(2048, f"^$|{REPO_PATTERN}", REPO_MESSAGE)] = field(
        "The repository's URL.", ""
    )
    image: ImageReference = field("Run this image, and build nothing.", "")
    revision: Revision = field("A branch to follow, a tag or a full SHA. Default: HEAD.", "")
    tags: Annotated[
        str, text(200, r"^[-\w./+*]*$", "must be a pattern such as v*, where * is any text")
    ] = field("Follow the highest version among the tags that match, such as v*.", "")
    poll_interval: Duration | None = field("How often to ask git. Default: the operator's.", None)
    commit_status: CommitStatus | None = field("Report each result on the commit.", None)
    wait_for_checks: WaitForChecks | None = field(
        "Build a new commit only once the forge's own checks of it have passed.", None
    )

    @property
    def followed(self) -> str:
        """The revision, or the pattern of tags, that git is asked for."""
        return f"refs/tags/{self.tags}" if self.tags else self.revision


SystemPackage = Annotated[
    str,
    text(
        200,
        r"^[a-z0-9][a-z0-9+.-]*[a-z0-9+](:[a-z0-9]+)?(=[A-Za-z0-9.+:~-]*[A-Za-z0-9])?$",
        "must be a Debian package's name, such as poppler-utils",
    ),
]


class Build(BuildOptions):
    context_dir: RepoPath = field("The folder to build. Default: the root.", "")
    dockerfile_path: RepoPath = field("The Dockerfile, from the repository's root.", "")
    language: Language | None = field("The stack. Default: detected.", None)
    start_command: str = field("Starts the app in a generated Dockerfile.", "", max_length=4096)
    packages: list[SystemPackage] = field(
        "Debian packages for a generated Dockerfile, beside those of an Aptfile.",
        list,
        max_length=200,
    )
    watch_paths: list[RepoPath] = field(
        "Files and folders outside contextDir whose changes also start a build.",
        list,
        max_length=64,
    )


class AppSpec(WholeApp):
    """The fields that a SelfService passes on."""

    image: Image = field("Where the image goes.", Image)
    replicas: Replicas = field("How many Pods run the app.", 1)
    port: Port = inherited("The port that the app listens on; exported as PORT.", 8080)
    env: Env = field("The app's variables.", list, json_schema_extra=keyed_by("name"))
    plugins: Annotated[list[Reference], Field(max_length=32)] = field(
        "CIPlugins that check each build.", list
    )
    expose: Expose | None = field("Publish the app through an Ingress or an HTTPRoute.", None)
    resources: AppResources | None = inherited("The app's size. Default: that of the CD.", None)
    health_check: HealthCheck | None = inherited("HTTP probes. Default: a TCP check.", None)
    rollout: RolloutOptions | None = inherited("How a new release is watched.", None)
    previews: Previews | None = field("Run each open pull request as a Service.", None)
    discard_local_data: bool = inherited(
        "The SQLite files and uploads that the app keeps on no volume may go at each release.",
        False,
    )


AnyObject = Annotated[
    dict[str, Any], WithJsonSchema({"type": "object", "x-kubernetes-preserve-unknown-fields": True})
]


class ProjectLink(Model):
    name: str = field("The Project.")
    file: str = field("Its file, whose changes start no build.")
    commit: str = field("The commit to build.", pattern=r"^[0-9a-f]{40,64}$")
    released: str = field("The commit whose settings the spec has.", "")
    artifact: Artifact | None = field("The image that goes with those settings.", None)
    lender: str = field("For a preview: the Service whose image serves while it is the same.", "")
    upcoming: AnyObject | None = field("The spec that the build is for, if it differs.", None)


class ServiceSpec(AppSpec):
    model_config = checked(
        (
            "!has(self.project) || !has(self.previews)",
            "a Project is previewed as a whole; move previews from the Service to the Project",
        )
    )

    project: ProjectLink | None = field("Set by the Project that the Service is part of.", None)
    source: Source = field("The repository and what to follow in it.")
    build: Build = field("How to build it.", Build)
    autoscaling: Autoscaling | None = field("Scale by CPU use, in place of replicas.", None)
    suspend: bool = inherited("Build no new commits; the app keeps running.", False)
    maintenance: Maintenance | None = field("Answer every visitor with a page and 503.", None)
    rollback_to: RollbackTarget | None = field(
        "Until the field is removed, run this release, such as v12, or the image with this digest.",
        None,
    )

    @property
    def for_build(self) -> "ServiceSpec":
        """With the settings that the next image will run with. A build reads some of them."""
        if self.project and self.project.upcoming:
            with suppress(ValidationError):
                return ServiceSpec.model_validate(self.project.upcoming)
        return self

    @property
    def awaits_project(self) -> bool:
        return self.project is not None and self.project.released != self.project.commit

    @property
    def rollback_release(self) -> int | None:
        return release_named(self.rollback_to or "")


def release_named(rollback_to: str) -> int | None:
    """None for a digest."""
    return int(rollback_to[1:]) if rollback_to.startswith("v") else None


class Detected(Model):
    language: str = field("The stack.", "")
    version: str = field("The language's version.", "")
    package_manager: str = field("The tool that installs dependencies.", "")
    framework: str = field("The web framework.", "")
    entrypoint: str = field("What starts the app.", "")


class LocalData(Model):
    kind: str = field("What it is, such as SQLite or uploads.")
    source: str = field("The file that shows it.")
    path: str = field("Where the app writes it by default.", "")
    variable: str = field("The variable that moves it.", "")
    mount: str = field("The mount path of a volume that would keep it.", "")
    value: str = field("What the variable must be for that.", "")
    link: str = field("What the image links its path to.", "")
    is_folder: bool = field("Whether the path is a folder.", False)
    committed: str = field("Where the image holds the commit's own copy.", "")
    workdir: str = field("The folder that a relative path starts from.", "")


class AcceptedLoss(Model):
    revision: str = field("The last commit that was not held.")
    kinds: list[str] = field("The kinds of data that it kept on no volume.", list)


class Discovery(Commit):
    key: str = field("A hash of the commit and the settings that this was found with.")
    revision: str = field("The commit that was read.")
    context_dir: str = field("The folder to build.", "")
    content_key: str = field("A hash of the files that the build depends on.", "")
    warnings: list[str] = field("What the checkout will lack.", list)
    commands: dict[str, str] = field("The Procfile's lines, by name.", dict)
    build_variables: list[str] = field("The public variables that the build takes.", list)
    public_hash: str = field("A hash of the public variables that this was found with.", "")
    ports: list[int] = field("Those that the repository's own Dockerfile exposes.", list)
    local_data: list[LocalData] | None = field("What the app keeps in its own files.", None)


class Promotion(Model):
    service: str = field("The Service that ran the image, as namespace/name.")
    release: int = field("Its release's number.")


class Borrowed(Model):
    key: str = field("A hash of all that went into the image.")
    artifact: Artifact = field("The image, under the commit that first needed it.")


class CommitReports(Model):
    target: str = field("A hash of the forge, the repository and the context.")
    after_seq: int = field("The last event from before reporting began.", 0)
    states: dict[str, CommitState] = field("What was last sent for each recent commit.", dict)


ServicePhase = Literal["Pending", "Discovering", "Building", "Ready", "Failed"]


class ServiceStatus(JournalStatus):
    phase: ServicePhase | None = field("The state of the whole chain.", None)
    message: str = field("What is happening, or what went wrong.", "")
    error: str = field("The cause, while the phase is Failed.", "")
    failure: Failure | None = field("What has failed, as data.", None)
    url: str = field("Where the app is published.", "")
    service_type: str = field("The language, or dockerfile.", "")
    latest_revision: str = field("The commit that the revision points to.", "")
    last_push_detected: Time | None = field("When that commit was first seen.", None)
    last_handled_refresh: str = field("The refresh annotation that git was last asked for.", "")
    ci_ref: str = field("The CI's name.", "")
    cd_ref: str = field("The CD's name.", "")
    dockerfile_config_map: str = field("The ConfigMap that holds the Dockerfile.", "")
    dockerfile_source: Literal["repo", "template"] | None = field("Who wrote it.", None)
    detected: Detected | None = field("What detection found.", None)
    discovery: Discovery | None = field("What was read from the commit.", None)
    accepted_loss: AcceptedLoss | None = field("A commit that would lose more is held.", None)
    builds: list[Record] = field("The last 20 builds, newest first.", list)
    releases: list[Record] = field(
        "The last 20 releases, and one for each of the last ten images; newest first.", list
    )
    serving: ReleaseSummary | None = field("The release that serves.", None)
    candidate: ReleaseSummary | None = field("The release that is tried, or that failed.", None)
    processes: list[ProcessState] = field("The web process and each worker.", list)
    cron: list[CronState] = field("Each cron entry.", list)
    warnings: list[str] = field("What the repository asks for and the spec lacks.", list)
    artifact: Artifact | None = field("What source.image was found to be.", None)
    artifact_key: str = field("A hash of the settings that it was found with.", "")
    lost_image: LostImage | None = field("A rollback's image that the registry lacks.", None)
    promoted_from: Promotion | None = field("Where source.image ran before.", None)
    borrowed: Borrowed | None = field("The image of project.lender, in place of a build.", None)
    commit_status: CommitReports | None = field("What the forge has been told.", None)
    previews: list[PreviewState] = field("Each open pull request's preview.", list)
    preview_forge: PreviewForge | None = field("Where the previews' comments are.", None)
    copied_events: dict[str, int] = field("The last event copied from each child's UID.", dict)
