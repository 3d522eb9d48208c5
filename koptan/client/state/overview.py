"""One Service as a row of a list. It reads plain dicts, as the API's models are slow to load."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from koptan.client.text import short
from koptan.kube import kinds, names
from koptan.kube.brief_lists import list_briefly
from koptan.kube.client import Client
from koptan.kube.kinds import Key, Obj, key_of

# What a row reads of a status.
SHOWN = ("phase", "conditions", "serving", "processes", "cron", "failure", "serviceType", "url")


@dataclass(frozen=True)
class Row:
    key: Key
    # The Service that this one is a preview of.
    parent: str
    phase: str
    # What the phase does not say: Suspended, RolledBack, Stopped, Unhealthy, NotBuilding.
    remarks: tuple[str, ...]
    stack: str
    # The commit that serves, or the digest of an image that names none.
    running: str
    release: int
    # The web Pods that are up, of those that are wanted, such as 2/3.
    pods: str
    follows: str
    created: str
    url: str
    # The Project that it is part of.
    project: str = ""

    @classmethod
    def of(cls, service: Obj) -> "Row":
        spec, status = service["spec"], service.get("status") or {}
        conditions = {one["type"]: one for one in status.get("conditions", [])}
        serving = status.get("serving", {})
        web = next((one for one in status.get("processes", []) if one["name"] == "web"), None)
        remarks = {
            "Suspended": spec.get("suspend"),
            "RolledBack": spec.get("rollbackTo"),
            "Stopped": conditions.get("Ready", {}).get("reason") == "Stopped",
            "Unhealthy": status.get("phase") == "Ready" and _has_a_failing_part(status),
            "NotBuilding": status.get("phase") == "Ready" and status.get("failure"),
        }
        return cls(
            key=key_of(service),
            parent=names.labels_of(service).get(names.PREVIEW_LABEL, ""),
            phase=status.get("phase") or "Pending",
            remarks=tuple(name for name, applies in remarks.items() if applies),
            stack=status.get("serviceType", ""),
            running=short(serving.get("revision") or serving.get("digest", "")),
            release=serving.get("release", 0),
            pods=f"{web.get('available', 0)}/{web.get('replicas', 0)}" if web else "",
            follows=follows(spec["source"]),
            created=service["metadata"]["creationTimestamp"],
            url=status.get("url", ""),
            project=(spec.get("project") or {}).get("name", ""),
        )

    @classmethod
    def of_project(cls, project: Obj) -> "Row":
        history = (project.get("status") or {}).get("history") or [{}]
        return replace(
            cls.of(project), stack="project", running=short(history[0].get("revision", ""))
        )


async def read_rows(client: Client, namespace: str, labels: str = "") -> list[Row]:
    return list(map(Row.of, await list_briefly(client, kinds.SERVICE, namespace, SHOWN, labels)))


def follows(source: Obj) -> str:
    """In one word: the branch, the pattern of tags, or `image`."""
    if source.get("image"):
        return "(image)"
    return str(source.get("tags") or source.get("revision") or "HEAD")


def grouped(rows: Iterable[Row]) -> list[Row]:
    """By name, each Project followed by its Services, and each app by its previews."""

    def place(row: Row) -> tuple[object, ...]:
        app = row.project or row.key.name
        # The length puts request 9 before request 10.
        return row.key.namespace, row.parent or app, len(app), app, bool(row.project), row.key.name

    return sorted(rows, key=place)


def _has_a_failing_part(status: Obj) -> bool:
    return any(
        one.get("failure") for one in (*status.get("processes", []), *status.get("cron", []))
    )
