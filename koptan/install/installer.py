"""The steps of `koptan install`: ask, probe the nodes, build Koptan's images, run Helm."""

import asyncio
import secrets
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import partial

from koptan.build import privileges
from koptan.build.logins import Logins, read_logins
from koptan.build.request import ARCHITECTURE_LABEL
from koptan.errors import Problem
from koptan.install import cluster_build, probe, recipes
from koptan.install.choices import (
    CA_CONFIG_MAP,
    CA_KEY,
    PULL_SECRET,
    Choices,
    installed_images,
    new_rights,
    registry_in,
    values_for,
    with_images,
    with_item,
)
from koptan.install.cluster_build import BuildFailed, BuildSite, Built
from koptan.install.doctor import installation
from koptan.install.doctor.installation import Installation
from koptan.install.helm import HelmRelease
from koptan.install.operator_network import network_of
from koptan.kube import kinds, names
from koptan.kube.client import Client
from koptan.kube.kinds import Key, Obj, key_of
from koptan.kube.secrets import SecretMissing, Secrets
from koptan.reasons import Reason
from koptan.registry.cloud.logins import is_cloud_host
from koptan.registry.names import host_of

# The chart refuses to render without an image, and what it would install is needed before one is.
_NO_IMAGE_YET = Built("unbuilt.invalid/koptan", "none", "sha256:" + "0" * 64)

# Takes a subject, such as the name of an image, and a line about it.
Report = Callable[[str, str], None]
# Takes what would be granted. It raises unless the user agrees.
Consent = Callable[[str], None]


class Installer:
    def __init__(
        self,
        client: Client,
        release: HelmRelease,
        choices: Choices,
        report: Report,
        consent: Consent,
    ) -> None:
        self._client = client
        self._release = release
        self._choices = choices
        self._report = report
        self._consent = consent
        self._values: Obj = {}
        self._logins: Logins | None = None
        # Builds run as root, which the operator's own namespace need not admit.
        self._workplace = f"koptan-install-{secrets.token_hex(3)}"

    async def run(self, seconds: float) -> BuildSite:
        """Returns how builds now run. Until Helm starts, a failure leaves nothing behind."""
        previous = await self._release.values()
        await self._decide_values(previous)
        await self._ask_for_rights(is_upgrade=previous is not None)
        async with AsyncExitStack() as on_failure:
            async with AsyncExitStack() as made:
                await self._make_workplace(made)
                site, tried = await self._probe_until_it_passes(on_failure)
                operator, agent = await self._images(site, tried.architecture)
            on_failure.pop_all()
        await self._store_inputs()
        self._report("chart", f"installing {operator.reference}")
        await self._release.install(with_images(self._values, operator, agent), seconds)
        return site

    async def _decide_values(self, previous: Obj | None) -> None:
        registry = self._choices.registry or registry_in(previous or {})
        if not registry:
            raise Problem(
                Reason.NO_REGISTRY, "give --registry: one that the cluster can push to and pull"
            )
        namespace = self._release.namespace
        if previous is None and await installation.find(self._client, namespace):
            raise Problem(
                Reason.NOT_FROM_HELM,
                f"namespace {namespace} has a Koptan that is not the Helm release"
                f" {self._release.name}; name its release with --release, or upgrade it in the"
                " way that it was installed",
            )
        self._choices = replace(self._choices, registry=registry)
        self._values = values_for(self._choices, previous)
        self._logins = await self._given_or_stored_login()
        if self._keeps_login:
            self._values = with_item(self._values, "imagePullSecrets", {"name": PULL_SECRET})

    @property
    def _host(self) -> str:
        return host_of(f"{self._choices.registry}/{recipes.OPERATOR}")

    @property
    def _keeps_login(self) -> bool:
        """A cloud's login soon expires, and its nodes pull by their own identity."""
        return bool(self._choices.username) and not is_cloud_host(self._host)

    async def _given_or_stored_login(self) -> Logins | None:
        if self._choices.username:
            given = Logins.of(self._host, self._choices.username, self._choices.password)
            return replace(given, passwords=[self._choices.password])
        stored = Secrets(self._client, allow_unlabeled=True)
        for ref in self._values.get("imagePullSecrets") or []:
            try:
                secret = await stored.read(self._release.namespace, ref["name"])
            except SecretMissing:
                continue
            return read_logins(secret, [self._host])
        return None

    async def _render(self) -> list[Obj]:
        return await self._release.render(with_images(self._values, _NO_IMAGE_YET, _NO_IMAGE_YET))

    async def _ask_for_rights(self, is_upgrade: bool) -> None:
        wanted = await self._render()
        await self._site(wanted)  # a bad setting is named before any question
        rights = new_rights(await self._release.objects() if is_upgrade else [], wanted)
        lines = [
            f"  {f'in namespace {namespace}' if namespace else 'in all namespaces'}:"
            f" {', '.join(resources)}"
            for namespace, resources in rights.items()
        ]
        if lines:
            self._consent("\n".join(["Koptan's roles get new rights on these resources:", *lines]))

    async def _site(self, rendered: list[Obj]) -> BuildSite:
        operator = Installation(next(obj for obj in rendered if installation.is_operator(obj)))
        network = await network_of(self._client, operator, self._choices.authority)
        registry = self._choices.registry
        return BuildSite(
            self._client, self._workplace, operator.settings, network, registry, self._logins
        )

    async def _probe_until_it_passes(self, on_failure: AsyncExitStack) -> tuple[BuildSite, Built]:
        while True:
            rendered = await self._render()
            site = await self._site(rendered)
            level = {names.POD_SECURITY_LABEL: privileges.pod_security_level(site.settings)}
            changes = {"metadata": {"labels": level}}
            await self._client.patch(kinds.NAMESPACE, "", self._workplace, changes)
            await self._load_profiles(rendered, on_failure)
            self._report("probe", "building, pushing and pulling a tiny image")
            try:
                return site, await probe.run(site, partial(self._report, "probe"))
            except BuildFailed as failure:
                new = [g for g in failure.grants if self._values.get(g.key) != g.value]
                if not new:
                    raise
            for grant in new:
                self._consent(
                    f"Builds fail, as {grant.cause}. The cure is {grant.assignment}:\n"
                    f"  {grant.consequence}"
                )
                self._values[grant.key] = grant.value

    async def _make_workplace(self, made: AsyncExitStack) -> None:
        workplace = kinds.NAMESPACE.new("", self._workplace)
        await cluster_build.create(made, self._client, kinds.NAMESPACE, workplace)
        # No Pod is admitted without it, and the cluster makes it only a moment later.
        account = kinds.SERVICE_ACCOUNT.new(self._workplace, "default")
        await self._client.apply(kinds.SERVICE_ACCOUNT, account)

    async def _load_profiles(self, rendered: list[Obj], on_failure: AsyncExitStack) -> None:
        """Ahead of the rest of the chart, as the builds need them."""
        for obj in rendered:
            if names.labels_of(obj).get("app.kubernetes.io/component") != "build-profiles":
                continue
            kind = kinds.DAEMONSET if obj["kind"] == kinds.DAEMONSET.name else kinds.CONFIGMAP
            if not await self._client.get(kind, *key_of(obj)):
                on_failure.push_async_callback(self._client.delete, kind, *key_of(obj))
            # Under Helm's name, or its later changes would conflict with these fields.
            await self._client.apply(kind, self._release.claim(obj), manager="helm")
            if kind == kinds.DAEMONSET:
                self._report("nodes", f"loading the build's profiles: DaemonSet {key_of(obj)}")

    async def _images(self, site: BuildSite, probed_architecture: str) -> list[Built]:
        # Both are for one architecture, which an upgrade keeps.
        pinned = (self._values.get("nodeSelector") or {}).get(ARCHITECTURE_LABEL)
        if architecture := pinned or probed_architecture:
            selector = {**site.settings.build_node_selector, ARCHITECTURE_LABEL: architecture}
            settings = site.settings.model_copy(update={"build_node_selector": selector})
            site = replace(site, settings=settings)
        builds = [
            asyncio.create_task(self._image(site, recipe))
            for recipe in recipes.own_images(self._choices.build_arguments)
        ]
        try:
            return await asyncio.gather(*builds)
        finally:
            for build in builds:
                build.cancel()
            await asyncio.wait(builds)

    async def _image(self, site: BuildSite, recipe: recipes.ImageRecipe) -> Built:
        report = partial(self._report, recipe.name)
        old = installed_images(self._values).get(recipe.name)
        wanted = (f"{site.registry}/{recipe.name}", recipe.tag)
        if old and (old.repository, old.tag) == wanted and not self._choices.rebuild:
            report("unchanged since the last install")
            return old
        report("building")
        image = await cluster_build.build(site, recipe, report)
        report(f"pushed {image.reference}")
        return image

    async def _store_inputs(self) -> None:
        namespace = self._release.namespace
        if not await self._client.get(kinds.NAMESPACE, "", namespace):
            await self._client.create(kinds.NAMESPACE, kinds.NAMESPACE.new("", namespace))
        if self._choices.authority:
            data = {CA_KEY: self._choices.authority}
            config_map = kinds.CONFIGMAP.new(namespace, CA_CONFIG_MAP, data=data)
            await self._client.apply(kinds.CONFIGMAP, config_map)
        if self._logins and self._keeps_login:
            secret = self._logins.as_secret(Key(namespace, PULL_SECRET))
            await self._client.apply(kinds.SECRET, secret)
