"""CI: the builds of one Service."""

from typing import Literal

from koptan.api.artifact import Artifact, BuildCause, ImageFacts
from koptan.api.base import WHOLE, Model, Reference, RepoPath, Time, field
from koptan.api.core import Container
from koptan.api.failure import Failure
from koptan.api.journal import Commit, JournalStatus
from koptan.api.pipeline import BuildOptions, Image, Repository, Revision

BuildStage = Literal["Building", "Uploading", "Publishing", "Failed"]
CIPhase = Literal["Idle", "Resolving", "Building", "Succeeded", "Failed"]


class PinnedPlugin(Reference):
    generation: int = field("The plugin's generation; a new one rebuilds.", 0)


class CISpec(Model):
    service: Reference = field("The Service that this builds.")
    source: Repository | None = field("The repository.", None)
    revision: Revision = field("The full SHA of the commit to build.", "")
    branch: str | None = field("The ref that is followed, for checks; empty for HEAD.", None)
    commit: Commit = field("That commit, for messages.", Commit)
    commands: dict[str, str] = field(
        "Its Procfile's lines, by name.", dict, json_schema_extra=WHOLE
    )
    content_key: str = field("A hash of the files that the build depends on.", "")
    image: Image = field("Where the image goes.", Image)
    language: str = field("The stack, or dockerfile.", "")
    dockerfile_config_map: str = field("The ConfigMap that holds the Dockerfile.", "")
    context_dir: RepoPath = field("The folder to build.", "")
    build: BuildOptions = field(
        "The Service's build options.", BuildOptions, json_schema_extra=WHOLE
    )
    rebuild: str = field("Any change builds the same commit again.", "")
    base_images: str | None = field("A hash of the FROM images; a change builds again.", None)
    architecture: str = field("The processor that the Service's nodeSelector names.", "")
    plugins: list[PinnedPlugin] = field("The plugins to run, in order.", list)
    extra_steps: list[Container] = field("Containers that run after the clone.", list)


class PluginResult(Model):
    name: str = field("The plugin.")
    phase: Literal["Pending", "Running", "Succeeded", "Failed"] = field("Its state.")
    message: str = field("Why it failed, or why it can't start.", "")


class BuildInputs(Model):
    revision: str = field("The commit's full SHA.")
    checks: str = field("A hash of the plugins and extra steps.", "")
    base_images: str = field("The value of spec.baseImages.", "")
    rebuild: str = field("The value of spec.rebuild.", "")


class BuildIdentity(Model):
    key: str = field("A hash of all that decides the image.")
    revision: str = field("The commit's full SHA.")
    image: str = field("The image, by tag.")
    rebuild: str = field("The value of spec.rebuild that it is for.", "")
    cause: BuildCause = field("Why it is built.", "Commit")
    architecture: str = field("The processor that its build was tied to, if any.", "")


class Pushed(Model):
    digest: str = field("The image's digest.", "")
    facts: ImageFacts = field("What the image says of itself.", ImageFacts)
    bases: dict[str, str] | None = field("The digest of each FROM image, by name.", None)
    recipe: str = field("A hash of its inputs but the commit, if its layers may be reused.", "")
    made_from: str = field("The image whose layers the fast path reused for it.", "")
    layer_cache: str = field("The digest of the layer cache that its build left.", "")


class BuiltImage(BuildIdentity, Pushed):
    plugin_results: list[PluginResult] = field("Each plugin's result.", list)


class Attempt(BuildIdentity):
    commit: Commit = field("That commit, for messages.", Commit)
    commands: dict[str, str] = field("Its Procfile's lines, by name.", dict)
    stage: BuildStage = field("How far it has come.", "Building")
    state: Literal["Running", "Failed"] = field("Running in every stage but Failed.", "Running")
    started_at: Time = field("When its Pod was created.")
    timeout_seconds: int = field("How long it may take.")
    circumstances: str = field("A hash of Secrets and settings; a change retries a failure.", "")
    failures: int = field("How often this build has failed.", 0)
    reason: str = field("The cause of the failure, as one word.", "")
    message: str = field("The cause of the failure, for people.", "")
    failure: Failure | None = field("That cause, as data.", None)
    pushed: BuiltImage | None = field("The image that is being checked and signed.", None)
    retry_at: Time | None = field("When a failure that may pass is tried again.", None)


class CIStatus(JournalStatus):
    phase: CIPhase | None = field("The state of the build that the spec asks for.", None)
    message: str = field("What is happening; on failure the step and the end of its log.", "")
    failure: Failure | None = field("What went wrong, while the phase is Failed.", None)
    latest_revision: str = field("The commit of the last success.", "")
    latest_image: str = field("The image of the last success, by tag.", "")
    latest_digest: str = field("That image's digest.", "")
    latest_commit: Commit | None = field("That commit, for messages.", None)
    artifact: Artifact | None = field("The last success, whole.", None)
    build_count: int = field("How many builds have started.", 0)
    last_build_time: Time | None = field("When the last build ended.", None)
    build_pod: str = field("The newest build's Pod, if it had one.", "")
    building_revision: str = field("The commit being built.", "")
    queue_position: int = field("The build's place in the queue, from 1.", 0)
    plugin_results: list[PluginResult] = field("Each plugin's result.", list)
    attempt: Attempt | None = field("The build that is running, or that failed.", None)
    inputs: BuildInputs | None = field("Those of the newest build, to explain the next.", None)
    images: list[BuiltImage] = field("The newest images first; going back reuses one.", list)
    is_restored: bool = field("The registry is yet to be asked for the restored image.", False)
    cache_claim: str = field("The claim that holds buildah's storage.", "")
    cache_paused_until: Time | None = field("Builds go without a claim, as one did not come.", None)
