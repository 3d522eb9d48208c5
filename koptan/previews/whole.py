"""The Project that previews a whole Project, for a pull request or for `koptan up`."""

from collections.abc import Mapping

from koptan.api.project import PreviewOf, ProductPreviews, ProjectSpec, ProjectStatus
from koptan.errors import Problem
from koptan.kube import names
from koptan.kube.kinds import Obj
from koptan.reasons import Reason


def project_spec(project: Obj, link: PreviewOf, ref: str) -> ProjectSpec:
    """Only the operator uses this source, to read the file. Each Service gets an isolated one."""
    parent = ProjectSpec.model_validate(project["spec"])
    statuses = parent.source.commit_status if link.request and not link.fork else None
    if statuses and statuses.context:
        statuses = statuses.model_copy(update={"context": f"{statuses.context[:85]}/preview"})
    changes = {"revision": ref, "tags": "", "wait_for_checks": None, "commit_status": statuses}
    return ProjectSpec(
        source=parent.source.model_copy(update=changes),
        file=parent.file,
        starter="" if project.get("status", {}).get("starterReplaced") else parent.starter,
        environment=parent.environment,
        preview_of=link,
    )


def labels(link: PreviewOf) -> dict[str, str]:
    """Of all that the preview makes."""
    found = {names.PREVIEW_LABEL: link.name}
    if link.request:
        found[names.PULL_REQUEST_LABEL] = str(link.request)
    return found | ({names.FORK_LABEL: "true"} if link.fork else {})


def seeder(previews: ProductPreviews, preview: Obj, services: Mapping[str, Obj]) -> Obj:
    """The Service of the preview that runs `previews.seed`."""
    members = ProjectStatus.model_validate(preview.get("status", {})).services
    found = [
        services[member.service]
        for member in members
        if member.service in services and previews.seed_service in ("", member.name)
    ]
    if not found:
        cure = f"choose from {', '.join(member.name for member in members)}"
        raise Problem(
            Reason.SEED_FAILED, f"previews.seedService names no service of the file; {cure}"
        )
    return min(found, key=lambda s: (not s["spec"].get("databases"), not s["spec"].get("volumes")))
