"""Takes all of a Project back to a commit that served whole."""

import asyncio

from koptan.api.project import Version
from koptan.client.delivery.rollbacks import refuse_unless, warning_for
from koptan.client.editing import changes
from koptan.client.editing.owners import refuse_if_managed
from koptan.client.project.projects import Project
from koptan.client.text import short
from koptan.errors import Problem
from koptan.kube import kinds
from koptan.kube.client import Client
from koptan.kube.kinds import Obj
from koptan.reasons import Reason


def version_to_go_back_to(project: Project, wanted: str) -> Version:
    """By default, the newest commit that served whole before what serves now."""
    history = project.status.history
    if wanted:
        found = [one for one in history if one.revision.startswith(wanted.lower())]
    else:
        found = [one for one in history if _is_before(one, project)]
    if not found:
        cause = f"no commit {wanted}" if wanted else "no earlier commit"
        raise Problem(
            Reason.NO_RELEASE, f"{cause} has served whole; see `koptan history {project.key}`"
        )
    return found[0]


def _is_before(version: Version, project: Project) -> bool:
    now = {
        name: chain.spec.rollback_release or chain.status.serving.release
        for name, chain in project.chains.items()
        if chain.status.serving
    }
    pairs = [(then, now[name]) for name, then in pins(project, version).items() if name in now]
    brings_back = any(name not in project.chains for name in revived(project, version))
    return all(then <= at for then, at in pairs) and (
        brings_back or any(then < at for then, at in pairs)
    )


def serves(project: Project, version: Version) -> bool:
    """Whether it is the newest commit of the history with the very releases that serve."""
    now = {
        name: chain.spec.rollback_release or (chain.status.serving and chain.status.serving.release)
        for name, chain in project.chains.items()
    }
    fitting = (
        one
        for one in project.status.history
        if all(now.get(name) == number for name, number in pins(project, one).items())
        and revived(project, one) == project.spec.revived
    )
    return next(fitting, None) is version


def pins(project: Project, version: Version) -> dict[str, int]:
    """Services that stay as they are get pinned too, so that no push moves only a part."""
    own = project.chains.keys() - revived(project, version)
    return {name: number for name, number in version.releases.items() if name in own}


def revived(project: Project, version: Version) -> list[str]:
    """The commit's Services that have left the file since."""
    return [name for name in version.releases if name in project.status.former]


def remarks(project: Project, version: Version) -> list[str]:
    """Where the rollback is not exact."""
    back, present = revived(project, version), project.chains.keys() - project.spec.revived
    said = [f"{name} has left the file, and comes back as it last ran." for name in back]
    for name in sorted(version.releases.keys() - present - set(back)):
        said.append(f"{name} has left the file, and only a commit brings it back.")
    for name in sorted(present - version.releases.keys()):
        said.append(f"{name} is newer than that commit, and goes on running.")
    return said


async def roll_back(
    client: Client, project: Project, version: Version, anyway: bool = False
) -> None:
    refuse_if_managed(project.obj, "releases")
    numbers = pins(project, version)
    for name, number in numbers.items():
        if all(row.release != number for row in project.chains[name].status.releases):
            cure = f"revert to {short(version.revision)} in git"
            raise Problem(Reason.NO_RELEASE, f"v{number} of {name} is no longer kept; {cure}")
        refuse_unless(anyway, warning_for(project.chains[name], number))
    targets = {name: f"v{number}" for name, number in numbers.items()}
    await _point(client, project, targets, revived(project, version))


async def end(client: Client, project: Project) -> None:
    if not project.is_rolled_back:
        raise Problem(Reason.NO_RELEASE, f"no service of {project.key.name} is rolled back")
    pinned = [name for name, chain in project.chains.items() if chain.spec.rollback_to]
    await _point(client, project, dict.fromkeys(pinned), [])


async def _point(client: Client, project: Project, targets: Obj, back: list[str]) -> None:
    if back != project.spec.revived:
        await client.patch(kinds.PROJECT, *project.key, {"spec": {"revived": back or None}})
    keys = {name: project.chains[name].key for name in targets}
    await asyncio.gather(
        *(changes.ask(client, keys[name], spec={"rollbackTo": to}) for name, to in targets.items())
    )
