"""What a Service runs, kept in an annotation: a restore brings back no status."""

from koptan.api.artifact import Artifact, LostImage
from koptan.api.base import Model, field
from koptan.api.cd import Candidate, HeldRelease, Request
from koptan.api.ci import BuiltImage
from koptan.api.release import EffectiveSettings
from koptan.kube.names import PREFIX

ANNOTATION = f"{PREFIX}checkpoint"


class Checkpoint(Model):
    uid: str = field("The Service's UID. A restored Service has another.")
    origin: str = field("A hash of its name and source, which a copy may have changed.")
    namespace: str = field("The Service's namespace.", "")
    serving: HeldRelease = field("The release that serves.")
    artifact: Artifact = field("That release's image.")
    settings: EffectiveSettings | None = field("Its settings, if the spec's may differ.", None)
    values: dict[str, str] = field("The keys of its values.", dict)
    failed: Candidate | None = field("The release after it, if that failed for good.", None)
    skipped: Candidate | None = field("A failed release that it has passed over.", None)
    answered: Request | None = field("The request that those releases answer.", None)
    built: BuiltImage | None = field("The CI's last success.", None)
    built_artifact: Artifact | None = field("The newest image, if another one serves.", None)
    lost_image: LostImage | None = field("A rollback's image that was built again.", None)
    artifact_key: str = field("For source.image: the settings that it was found with.", "")
