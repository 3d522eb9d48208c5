"""Runs in one Service the very image that another serves."""

from dataclasses import dataclass

from koptan.api.pipeline import without_token
from koptan.api.release import ReleaseSummary
from koptan.client.editing.changes import edit_spec
from koptan.client.editing.edits import ServiceEdit
from koptan.client.state.chain import Chain, read_service
from koptan.client.text import short
from koptan.errors import Problem
from koptan.kube import kinds, names
from koptan.kube.client import Client
from koptan.kube.kinds import Key, Obj
from koptan.reasons import Reason


@dataclass(frozen=True)
class PlannedPromotion:
    source: Chain
    target: Chain
    release: ReleaseSummary

    @classmethod
    def of(cls, source: Chain, target: Chain) -> "PlannedPromotion":
        release = source.status.serving
        if source.key == target.key:
            raise Problem(Reason.INVALID_INPUT, "give two different Services: FROM and then TO")
        if release is None or not release.digest:
            raise Problem(
                Reason.NO_RELEASE,
                f"{source.key} serves no release yet; see `koptan status {source.key}`",
            )
        if names.PREVIEW_LABEL in names.labels_of(target.service):
            raise Problem(
                Reason.MANAGED, f"{target.key} is a preview, which follows its pull request"
            )
        return cls(source, target, release)

    @property
    def image(self) -> str:
        return f"{self.release.image.partition('@')[0]}@{self.release.digest}"

    @property
    def is_done(self) -> bool:
        spec = self.target.service["spec"]
        return spec["source"].get("image") == self.image and not spec.get("rollbackTo")

    def changes(self) -> list[tuple[str, str]]:
        """(what, how it changes), for the user to read first."""
        spec, now = self.target.spec, self.target.status.serving
        rows = [
            ("Now", _described(self.target, now) if now else "nothing serves"),
            ("Next", f"{_described(self.source, self.release)}, of {self.source.key}"),
            ("Image", self.image),
        ]
        if spec.release:
            rows.append(("Runs first", spec.release.command or "the Procfile's release line"))
        if repo := self.target.service["spec"]["source"].get("repo"):
            previews = ", and its previews end" if spec.previews else ""
            rows.append(("Source", f"it stops following {without_token(repo)}{previews}"))
        if spec.rollback_to:
            rows.append(("Rollback", "it ends"))
        rows.append(("Stays", "its variables, processes, data and address"))
        return rows

    def warnings(self) -> list[str]:
        source, target = self.source, self.target
        edit = f"koptan deploy --name {target.key.name} -n {target.key.namespace}"
        found = []
        if source.status.candidate:
            number = source.status.candidate.release
            found.append(f"v{number} of {source.key} does not serve, so it is not what is promoted")
        if source.spec.image.credentials_secret and not target.spec.image.credentials_secret:
            found.append(f"the registry may need a login: {edit} --registry-secret NAME")
        if source.spec.release and not target.spec.release:
            found.append(f"{target.key} runs no release command: {edit} --release-command LINE")
        workers = {process.name for process in target.spec.processes}
        for name in (p.name for p in source.spec.processes if p.name not in workers):
            found.append(f"{target.key} has no process {name}: {edit} --process {name}")
        variables = {variable.name for variable in target.spec.env}
        lacking = [variable.name for variable in source.spec.env if variable.name not in variables]
        if lacking and not target.spec.env_from:
            found.append(f"only {source.key} sets {', '.join(lacking[:10])}")
        return found

    def applied_to(self, spec: Obj) -> Obj:
        spec = ServiceEdit(self.target.key.name, None, {"source.image": self.image}).applied_to(
            spec
        )
        return {name: value for name, value in spec.items() if name != "rollbackTo"}


async def read_promotion(client: Client, source: Key, target: Key) -> PlannedPromotion:
    promoted = Chain(await read_service(client, source))
    service = await client.get(kinds.SERVICE, *target)
    if service is None:
        raise Problem(
            Reason.NOT_FOUND,
            f'no Service "{target.name}" in namespace {target.namespace}; make it once, with its'
            f" own data and variables: koptan deploy --name {target.name} -n {target.namespace}",
        )
    return PlannedPromotion.of(promoted, Chain(service))


async def promote(client: Client, promotion: PlannedPromotion) -> None:
    """Promotes the image that was read, whatever its Service serves by now."""
    await edit_spec(client, promotion.target.key, promotion.applied_to, via="promotion")


def _described(chain: Chain, release: ReleaseSummary) -> str:
    subjects = (r.subject for r in chain.status.releases if r.release == release.release)
    commit = short(release.revision or release.digest)
    return f"v{release.release}, {commit} {next(subjects, '')}".strip()
