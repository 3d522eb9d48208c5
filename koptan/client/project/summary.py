"""A Project in a few fields, for programs: `-o json` after a change, and `koptan mcp`."""

from koptan.client.project.projects import Project
from koptan.kube.kinds import Obj


def is_settled(project: Project) -> bool:
    return project.is_observed and project.status.phase in ("Ready", "Failed", "Pending")


def summary(project: Project) -> Obj:
    """The summary holds nothing of a spec, so no variable's value."""
    status = project.status
    urls = {name: chain.status.url for name, chain in project.chains.items()}
    return {
        "namespace": project.key.namespace,
        "name": project.key.name,
        "phase": status.phase or "Pending",
        "settled": is_settled(project),
        "message": status.message,
        "url": status.url,
        "latestRevision": status.latest_revision,
        "services": [one.sparse() | {"url": urls.get(one.service, "")} for one in status.services],
        "holds": ["RolledBack"] if project.is_rolled_back else [],
        "warnings": status.warnings,
    }
