"""The one comment on a pull request.

Anyone who sees the repository reads it, so it holds no log. It holds no text of the request either,
which could mention people or run GitLab's quick actions.
"""

import re

from koptan.api.previews import PreviewState
from koptan.kube.kinds import Key
from koptan.kube.names import fingerprint
from koptan.reasons import Reason

_FAILURES = {
    "CIFailed": "The build failed",
    "CDFailed": "The release failed",
    "ServiceFailed": "A service failed",
    "InvalidFile": "The Project's file has a mistake",
    "NotAllowed": "The Project's file asks for what the Project was not given",
    Reason.SEED_FAILED: "The seed command failed",
}
_UNDER_WAY = {"Building": "Building", "Seeding": "Seeding its data", "Ready": "Ready"}


def marker(parent: Key) -> str:
    """Tells the comments of two Services on one request apart."""
    return f"<!-- koptan-preview {fingerprint(str(parent))} -->"


def is_due(state: PreviewState, parent: Key) -> bool:
    """A request that never had a preview, and waits for none, is left alone."""
    has_news = bool(state.comment_id or state.service) or state.phase == "Waiting"
    return has_news and state.comment_key != fingerprint(text(state, parent))


def text(state: PreviewState, parent: Key) -> str:
    heading = f"**Preview of `{parent.name}`**"
    if not state.service:
        word = "Waiting" if state.phase == "Waiting" else "Removed"
        return f"{heading}: {word}. {state.message}."
    rows = [f"{heading}: {_state(state)}", ""]
    if state.url:
        rows.append(f"- Address: {state.url}")
    else:
        rows.append("- Address: not published" + (" yet" if state.phase != "Ready" else ""))
    if re.fullmatch(r"[0-9a-f]{40,64}", state.revision):
        rows.append(f"- Commit: {state.revision[:12]}")
    rows.append(f"- Details: `koptan status {state.service} -n {parent.namespace}`")
    if state.expires_at:
        when = state.expires_at[:16].replace("T", " ")
        rows.append(f"- It goes when this request closes, or at {when} UTC with no new commit.")
    return "\n".join(rows)


def _state(state: PreviewState) -> str:
    if state.phase != "Failed":
        return _UNDER_WAY[state.phase]
    return f"Failed. {_FAILURES.get(state.reason, f'It could not start ({state.reason})')}."
