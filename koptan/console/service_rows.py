"""A Service, cut down to what lists show of it."""

from dataclasses import dataclass

from koptan.api.conditions import BUILT, HEALTHY
from koptan.api.pipeline import without_token
from koptan.api.service import ServiceStatus
from koptan.console import badges
from koptan.console.badges import Badge
from koptan.console.shared_lists import ListSource
from koptan.kube import kinds, names
from koptan.kube.kinds import Key, Obj, key_of
from koptan.reasons import Reason

HOLDS = {"Suspended": "suspend", "Rolled back": "rollbackTo"}
_CAUSE_LENGTH = 300
# Most of a Service's size, and no list shows them.
_HISTORY = ("events", "builds", "releases")


@dataclass(frozen=True, slots=True)
class ServiceRow:
    key: Key
    badge: Badge
    # What keeps new commits from running.
    holds: tuple[str, ...]
    cause: str
    url: str
    stack: str
    source: str
    revision: str
    subject: str
    author: str
    pushed: str
    awaits_commit: bool
    plugins: tuple[str, ...]
    databases: tuple[str, ...]
    preview_of: str
    # What a filter looks at, in lower case.
    states: frozenset[str]
    words: str
    # The Project that it is part of.
    project: str = ""
    # A Project's row has its own pages, and the names of its Services.
    section: str = "services"
    members: tuple[str, ...] = ()


def row_of(service: Obj) -> ServiceRow:
    """Reads the spec as it is stored, so that one odd Service can't break the list of all."""
    spec, source = service["spec"], service["spec"]["source"]
    recent = {k: v for k, v in (service.get("status") or {}).items() if k not in _HISTORY}
    status = ServiceStatus.model_validate(recent)
    badge = badges.service(status)
    holds = tuple(word for word, field in HOLDS.items() if spec.get(field))
    origin = without_token(source.get("repo") or source.get("image", ""))
    revision = source.get("revision") or source.get("tags", "")
    commit = status.discovery or status.artifact
    states = [badge.word, *holds, *(["Failed"] if badge.is_failure else [])]
    return ServiceRow(
        key=key_of(service),
        badge=badge,
        holds=holds,
        cause=brief(cause_of(status), source.get("repo", "")),
        url=status.url,
        stack=status.service_type,
        source=origin,
        revision=revision,
        subject=commit.subject if commit else "",
        author=commit.author if commit else "",
        pushed=status.last_push_detected or "",
        awaits_commit=status.reason(BUILT) == Reason.EMPTY_REPOSITORY,
        plugins=tuple(plugin["name"] for plugin in spec.get("plugins") or []),
        databases=tuple(use["name"] for use in spec.get("databases") or []),
        preview_of=names.labels_of(service).get(names.PREVIEW_LABEL, ""),
        states=frozenset(state.lower() for state in states),
        words=" ".join([str(key_of(service)), origin, revision, *states]).lower(),
        project=(spec.get("project") or {}).get("name", ""),
    )


def brief(cause: str, repo: str) -> str:
    """Without the log, and without the repository's URL, which the row shows beside it."""
    line = cause.partition("\n")[0]
    if repo:
        line = line.replace(without_token(repo), "the repository")
    return line[:_CAUSE_LENGTH]


def cause_of(status: ServiceStatus) -> str:
    """The operator's words for why the badge is red, or nothing."""
    if not badges.service(status).is_failure:
        return ""
    if status.phase == "Failed":
        return status.error or status.message
    health = status.condition(HEALTHY)
    if health and health.status == "False":
        return health.message
    return "\n".join(entry.failure for entry in status.cron if entry.failure)


SERVICE_ROWS = ListSource(kinds.SERVICE, row_of)
