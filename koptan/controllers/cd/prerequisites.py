"""Checks what a release needs from the cluster, and makes its claims and generated secrets."""

from collections.abc import Sequence
from contextlib import suppress

from koptan.api.cd import HeldRelease
from koptan.api.release import Environment, Release
from koptan.api.run import Volume
from koptan.controllers.cd.revisions import CD
from koptan.engine import kept
from koptan.engine.context import Context
from koptan.errors import Problem
from koptan.kube import kinds, names
from koptan.kube.kinds import Kind, Obj, key_of
from koptan.kube.secrets import SecretMissing, SecretProblem
from koptan.reasons import Reason
from koptan.release import data, environment, lines, values

FAILED = Reason.DEPLOYMENT_FAILED


class Prerequisites:
    """For one reconcile. Each check raises a Problem that names what is missing."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._generated: dict[str, bytes] | None = None

    async def check_access(self, cd: CD, release: Release, copies_values: bool) -> list[str]:
        """Whether a Pod may have what it reads itself. Returns those values, for redaction."""
        secrets, settings = self._context.secrets, release.settings
        if settings.image_pull_secret:
            await secrets.read(cd.namespace, settings.image_pull_secret)
        if settings.pod and settings.pod.service_account_name:
            await self._check_account(cd.namespace, settings.pod.service_account_name)
        found = []
        if not copies_values:
            found += await secrets.check_env(cd.namespace, settings.env, settings.env_from)
        for name in values.uncopied_secrets(release, copies_values):
            contents = (await secrets.read(cd.namespace, name)).data
            found += [content.decode(errors="replace") for content in contents.values()]
        return found

    async def check_data(self, cd: CD, release: Release) -> None:
        """Whether the data that a release has run with is still there."""
        settings, databases = release.settings, self._databases(cd, release)
        for use in settings.databases:
            if use.name not in databases:
                cause = f'Database "{use.name}", which v{release.number} uses, is gone'
                cure = f"`koptan db create {use.name}` makes it again, on its data if that was kept"
                raise Problem(Reason.DATA_MISSING, f"{cause}; {cure}")
            data.check_whole(databases[use.name])
        for name in data.claim_names(cd.obj, settings.volumes):
            claim = await self._context.client.get(kinds.CLAIM, cd.namespace, name)
            if claim is None or claim["metadata"].get("deletionTimestamp"):
                raise data.missing(cd.obj, f'claim "{name}"', release.number)
            data.check_whole(claim)
        if settings.generated_secrets:
            data.check_generated(
                cd.obj, settings.generated_secrets, await self._known(cd), [release]
            )

    async def made_secrets(self, cd: CD) -> list[str]:
        """The generated values and the databases' passwords, for redaction."""
        bound = [one for held in cd.status.held for one in held.environment.databases.values()]
        found: list[bytes] = []
        with suppress(SecretProblem):
            found += (await self._known(cd)).values()
        for name in {database.secret for database in bound}:
            with suppress(SecretProblem):
                found.append((await self._context.secrets.read(cd.namespace, name)).raw("password"))
        return [value.decode(errors="replace") for value in found]

    def login_revisions(self, cd: CD, held: Sequence[HeldRelease]) -> dict[str, str]:
        store, found = self._context.store, {}
        for name in {name for one in held for name in one.environment.databases}:
            status = (store.get(kinds.DATABASE, cd.namespace, name) or {}).get("status", {})
            if "loginRevision" in status:
                found[name] = status["loginRevision"]
        return found

    async def prepare(self, cd: CD, release: Release, earlier: Sequence[Release]) -> Environment:
        """All that a release must have before its first Pod starts.

        Data that one of the `earlier` releases has is never made anew.
        """
        lines.check_lines(release.settings, release.artifact)
        await self.check_access(cd, release, copies_values=True)
        volumes = [volume for volume in release.settings.volumes if not volume.secret]
        claims = [await self._claim(cd, volume, earlier) for volume in volumes]
        await self._generate(cd, release.settings.generated_secrets, earlier)
        databases, settings = self._databases(cd, release), self._context.settings
        return environment.of(cd.obj, cd.spec, release, databases, claims, settings)

    def readdress(self, cd: CD, release: Release, held: HeldRelease) -> None:
        """A restored release is not prepared again, but may be in another namespace or cluster."""
        place = environment.place_of(
            cd.obj, cd.spec, release.settings.address, self._context.settings
        )
        if held.environment.url and place[0]:
            held.environment.url = place[0]
        if held.environment.hosts:
            held.environment.hosts = place[1]

    async def check_logins(self, cd: CD, held: HeldRelease) -> None:
        """Waits until each Database of a restored release says which login it has."""
        for name, bound in held.environment.databases.items():
            # Anyone who edits the Service can write a checkpoint, so these need their label too.
            with suppress(SecretMissing):
                await self._context.secrets.read(cd.namespace, bound.secret)
            database = self._context.store.get(kinds.DATABASE, cd.namespace, name)
            is_awaited = database or any(use.name == name for use in cd.spec.databases)
            if is_awaited and "loginRevision" not in (database or {}).get("status", {}):
                raise Problem(Reason.WAITING, f'Waiting for Database "{name}"')

    async def has_generated(self, cd: CD, release: Release) -> bool:
        wanted = release.settings.generated_secrets
        return not wanted or (await self._known(cd)).keys() >= set(wanted)

    def _databases(self, cd: CD, release: Release) -> dict[str, Obj]:
        store, uses = self._context.store, release.settings.databases
        found = {use.name: store.get(kinds.DATABASE, cd.namespace, use.name) for use in uses}
        return {name: obj for name, obj in found.items() if obj}

    async def _check_account(self, namespace: str, name: str) -> None:
        """A token is a credential like any Secret."""
        account = await self._context.client.get(kinds.SERVICE_ACCOUNT, namespace, name)
        if account is None:
            raise Problem(FAILED, f'ServiceAccount "{name}" not found; create it in {namespace}')
        label = names.CREDENTIALS_LABEL
        if names.labels_of(account).get(label) != "true":
            raise Problem(
                FAILED,
                f'ServiceAccount "{name}" is not labelled {label}=true; to let apps use it:'
                f" kubectl label serviceaccount {name} -n {namespace} {label}=true",
            )

    async def _claim(self, cd: CD, volume: Volume, earlier: Sequence[Release]) -> Obj:
        name = data.claim_name(cd.obj, volume)
        live = await self._context.client.get(kinds.CLAIM, cd.namespace, name)
        if live is None:
            if volume.claim_name:
                cure = "create it, or give the volume a size"
                raise Problem(FAILED, f'volume {volume.name}: claim "{name}" not found; {cure}')
            data.check_new_claim(cd.obj, volume, earlier)
            return await self._write(cd, kinds.CLAIM, data.claim(cd.obj, volume), None)
        # An earlier release may have had it smaller.
        data.check_claim(cd.obj, volume, live, may_be_larger=volume not in cd.spec.volumes)
        if data.growth(volume, live) > 0:
            return await self._write(cd, kinds.CLAIM, data.claim(cd.obj, volume), live)
        return live

    async def _known(self, cd: CD) -> dict[str, bytes]:
        """The values that have been generated."""
        if self._generated is None:
            name = data.generated_secret_name(cd.obj)
            try:
                self._generated = (await self._context.secrets.read(cd.namespace, name)).data
            except SecretMissing:
                self._generated = {}
        return self._generated

    async def _generate(self, cd: CD, wanted: list[str], earlier: Sequence[Release]) -> None:
        """Adds the values that are missing, and never changes one."""
        if not wanted or (known := await self._known(cd)).keys() >= set(wanted):
            return
        data.check_generated(cd.obj, wanted, known, earlier)
        name = data.generated_secret_name(cd.obj)
        live = await self._context.client.get(kinds.SECRET, cd.namespace, name)
        present = live.get("data", {}) if live else {}
        made = {key: data.random_value(key) for key in wanted if key not in present}
        await self._write(cd, kinds.SECRET, data.generated_secret(cd.obj, made), live)
        self._generated = None

    async def _write(self, cd: CD, kind: Kind, wanted: Obj, live: Obj | None) -> Obj:
        if live:
            # Its labels and owners stay as they are.
            wanted["metadata"] = key_of(wanted)._asdict()
        return await kept.write(self._context.client, kind, wanted, live, cd.obj, FAILED)
