"""How far a preview has come."""

from typing import NamedTuple

from koptan.api.base import seconds_since
from koptan.api.previews import Phase, PreviewState
from koptan.api.project import ProjectStatus
from koptan.api.service import ServiceStatus
from koptan.kube import names
from koptan.kube.kinds import Obj, key_of
from koptan.reasons import Reason

REF_DELAY_SECONDS = 60


class PreviewProgress(NamedTuple):
    phase: Phase
    reason: str = ""
    message: str = ""
    url: str = ""

    def shown_in(self, state: PreviewState) -> PreviewState:
        return state.model_copy(update=self._asdict())


def of_preview(preview: Obj, model: type[ServiceStatus | ProjectStatus]) -> PreviewProgress:
    """A failure's own text stays on the preview, as it may quote a log."""
    status, key = model.model_validate(preview.get("status", {})), key_of(preview)
    is_current = status.observed_generation == preview["metadata"]["generation"]
    has_asked_git = status.last_handled_refresh == names.annotations_of(preview).get(names.REFRESH)
    # A forge lists a new request a moment before git has its ref.
    is_early = (
        status.reason("Ready") == Reason.REVISION_UNRESOLVED
        and seconds_since(preview["metadata"]["creationTimestamp"]) < REF_DELAY_SECONDS
    )
    if is_current and status.phase == "Failed" and not is_early:
        cure = f"See: koptan status {key.name} -n {key.namespace}"
        return PreviewProgress("Failed", status.reason("Ready"), cure, status.url)
    is_ready = is_current and has_asked_git and status.phase == "Ready"
    return PreviewProgress("Ready" if is_ready else "Building", url=status.url)
