"""What a build's image must go through."""

from collections.abc import Mapping
from dataclasses import dataclass

from koptan.api.ciplugin import CIPluginSpec
from koptan.build.steps import BuildJob
from koptan.errors import Problem
from koptan.kube.kinds import Key
from koptan.kube.names import fingerprint
from koptan.reasons import Reason
from koptan.registry.names import ImageName


@dataclass(frozen=True)
class ImageStage:
    checks: Mapping[str, CIPluginSpec]  # in the order in which they run
    sbom: bool
    key: Key | None  # the Secret to sign with

    def __bool__(self) -> bool:
        return bool(self.checks or self.sbom or self.key)


def image_stage(job: BuildJob, plugins: Mapping[str, CIPluginSpec]) -> ImageStage:
    build, key = job.build, None
    if build.signing_secret:
        key = Key(build.ci.namespace, build.signing_secret)
    # The admin's signature would get code that nobody has reviewed past admission.
    elif job.settings.signing_key_secret and not build.is_preview:
        key = Key(*job.settings.signing_key_secret.split("/"))
    if (key or build.sbom) and len(ImageName.parse(build.repository).path) < 2:
        fault = "syft and cosign refuse an image name of one letter; set image.repo"
        raise Problem(Reason.INVALID_SPEC, fault, "image.repo")
    checks = {name: spec for name, spec in plugins.items() if spec.stage == "image"}
    return ImageStage(checks, build.sbom, key)


def settings_hash(job: BuildJob, stage: ImageStage) -> str:
    """Of the admin's settings that can make the stage fail or pass. Empty with no stage."""
    used = {"skopeo_image", "syft_image", "cosign_image", "postgres_image", "valkey_image"}
    # Any other engine's only where it is used, as a changed hash tries each failed build again.
    used |= {f"{one.engine}_image" for check in stage.checks.values() for one in check.databases}
    return fingerprint([job.settings.model_dump(include=used), stage.key]) if stage else ""
