"""Reads the Secrets and ConfigMaps of a CD's spec, and keeps its releases' copies of them."""

from dataclasses import replace
from datetime import UTC, datetime

from koptan.api.release import Release
from koptan.compat import cd as compat
from koptan.controllers.cd.revisions import CD, Revisions
from koptan.engine import kept
from koptan.engine.context import Context
from koptan.errors import Problem
from koptan.kube import kinds, names
from koptan.kube.kinds import Obj
from koptan.kube.secrets import SecretMissing, SecretProblem
from koptan.reasons import Reason
from koptan.release import app, values
from koptan.release.concealment import concealed, secret_variables
from koptan.release.copies import ValueCopies
from koptan.release.observed import ObservedCD
from koptan.release.plan import ReleasePlan
from koptan.release.values import SourceContents, Values

FAILED = Reason.DEPLOYMENT_FAILED


class ValueKeeper:
    def __init__(self, context: Context, revisions: Revisions) -> None:
        self._context = context
        self._revisions = revisions

    async def read(self, cd: CD) -> tuple[ValueCopies, Values]:
        """An app that has never named a Secret or a ConfigMap costs no request."""
        sources = values.sources_of(cd.spec)
        if not (sources or cd.status.has_values or cd.spec.rollback_to):
            return ValueCopies(), Values()
        copies = await self.copies_of(cd)
        read = {source: await self._contents(cd.namespace, *source) for source in sources}
        copies_files = cd.spec.rollout_options.on_secret_change
        present = values.present_values(cd.spec, read, copies.hash_key, copies_files)
        if parent := names.labels_of(cd.obj).get(names.PREVIEW_LABEL):
            present = values.without_credentials(present, self._given_by(cd.namespace, parent))
        return copies, present

    def _given_by(self, namespace: str, parent: str) -> set[str]:
        """The names in its `previews.env`."""
        store = self._context.store
        found = [store.get(kind, namespace, parent) for kind in (kinds.SERVICE, kinds.PROJECT)]
        previews = [one["spec"].get("previews", {}) for one in found if one]
        return {variable["name"] for one in previews for variable in one.get("env", [])}

    async def copies_of(self, cd: CD) -> ValueCopies:
        name = values.secret_name(cd.name)
        live = await self._context.client.get(kinds.SECRET, cd.namespace, name)
        if live is None:
            return ValueCopies()
        live = await self._context.children.take_back(
            kinds.SECRET, live, cd.obj, app.labels(cd.obj)
        )
        if not names.is_owned_by(live, cd.obj):
            cure = "delete it, or give the Service another name"
            raise Problem(FAILED, f'secret "{name}" is not this app\'s own; {cure}')
        return ValueCopies.parse(live)

    async def keep(self, cd: CD, observed: ObservedCD, step: ReleasePlan) -> ObservedCD:
        """Store the values that the plan's releases name, before any status or Pod names them."""
        status, before = step.status, observed.copies
        if not (observed.values.keys or before.version):
            status.has_values = False
            return observed
        hidden, found = await self._concealed(cd, observed, step)
        observed = replace(observed, releases=observed.releases | {r.number: r for r in hidden})
        releases = observed.releases | ({step.made.number: step.made} if step.made else {})

        def keys_of(*numbers: int) -> set[str]:
            return {key for n in numbers if n in releases for key in releases[n].values.values()}

        # The stored status counts too, as the next one may never be stored.
        both = (cd.status, status)
        running = keys_of(*(one.release for s in both for one in (s.serving, s.candidate) if one))
        held = keys_of(*(one.release for s in both for one in s.held))
        oldest = min((row.started_at or "" for row in status.releases), default="")
        copies = replace(before, data={**before.data, **found})
        copies = copies.tended(observed.values.data, running, held, oldest, datetime.now(UTC))
        if copies != before or not before.version:
            copies = ValueCopies.parse(await self._write(cd, copies, before))
        for release in hidden:  # only now, as their values are safe
            await self._revisions.add(cd, release)
            await self._delete_ended_jobs(cd, observed, release.number)
        await self._forget_replaced(cd, observed, step)
        status.has_values = cd.status.has_values = True
        return replace(observed, copies=copies)

    async def _forget_replaced(self, cd: CD, observed: ObservedCD, step: ReleasePlan) -> None:
        service = app.service_name(cd.obj)
        if not (keys := compat.keys_let_go(cd.status, step.status, observed, service)):
            return
        client, name = self._context.client, f"{service}-env"
        owner = await client.get(kinds.SERVICE, cd.namespace, service)
        secret = await client.get(kinds.SECRET, cd.namespace, name)
        if owner and (patch := compat.without_keys(secret, keys, owner)):
            await client.patch(kinds.SECRET, cd.namespace, name, patch)

    async def _concealed(
        self, cd: CD, observed: ObservedCD, step: ReleasePlan
    ) -> tuple[list[Release], dict[str, bytes]]:
        """Once a release takes over with a new secret variable, no older one shows it plain."""
        old, new = cd.status.serving, step.status.serving
        if not (new and old and new.release > old.release):
            return [], {}
        secret = secret_variables(observed.releases.get(new.release))
        if secret.keys() <= secret_variables(observed.releases.get(old.release)).keys():
            return [], {}
        changed, found = [], {}
        for release in await self._revisions.read_all(cd):
            hidden, data = concealed(release, secret.values(), observed.copies.hash_key)
            if hidden != release and release.number < new.release:
                changed.append(hidden)
                found.update(data)
        return changed, found

    async def _delete_ended_jobs(self, cd: CD, observed: ObservedCD, release: int) -> None:
        for job in observed.jobs:
            live = self._context.store.get(kinds.JOB, cd.namespace, job.name)
            if live and job.release == release and job.state != "Active":
                await self._context.children.delete(kinds.JOB, live, None, "ShowsASecret")

    async def _contents(self, namespace: str, kind: str, name: str) -> SourceContents:
        if kind == values.CONFIG:
            found = await self._context.client.get(kinds.CONFIGMAP, namespace, name)
            if found is None:
                cause = f'ConfigMap "{name}" not found; create it in namespace {namespace}'
                return SourceContents(problem=Problem(FAILED, cause, field="env"), is_missing=True)
            return SourceContents(
                {key: text.encode() for key, text in found.get("data", {}).items()}
            )
        try:
            secret = await self._context.secrets.read(namespace, name)
        except SecretProblem as problem:
            is_missing = isinstance(problem, SecretMissing)
            return SourceContents(problem=problem.with_traceback(None), is_missing=is_missing)
        return SourceContents(secret.data, is_login=names.DATABASE_LABEL in secret.labels)

    async def _write(self, cd: CD, copies: ValueCopies, before: ValueCopies) -> Obj:
        secret, client = copies.secret(cd.obj), self._context.client
        if not before.version:
            owners = [*app.kept_by_the_service(cd.obj), names.reference_to(cd.obj)]
            secret["metadata"]["ownerReferences"] = owners
            return await kept.write(client, kinds.SECRET, secret, None, cd.obj, FAILED)
        secret["data"] |= dict.fromkeys(before.data.keys() - copies.data.keys())
        live = {"metadata": {"resourceVersion": before.version}}
        return await kept.write(client, kinds.SECRET, secret, live, cd.obj, FAILED)
