"""Turns a product into its preview: the same services, with their own names, data and host."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from koptan.api.pipeline import Password
from koptan.api.previews import Previews
from koptan.api.project import PreviewOf, ProjectSpec
from koptan.api.run import Volume
from koptan.api.service import Build, ServiceSpec
from koptan.errors import Problem
from koptan.kube import names
from koptan.kube.kinds import Key, Obj
from koptan.previews import children, naming
from koptan.previews.addresses import OwnAddresses
from koptan.previews.spec import Parent, Variant, isolated_spec
from koptan.previews.variables import ConfigMaps
from koptan.project import members
from koptan.project.members import Layered
from koptan.project.product import Part, Product
from koptan.reasons import Reason
from koptan.settings import Settings


@dataclass(frozen=True)
class Original:
    """The Project that is previewed, and what its namespace has."""

    key: Key
    spec: ProjectSpec
    services: Mapping[str, Obj] = field(default_factory=dict)  # its own, by name
    databases: Mapping[str, Obj] = field(default_factory=dict)


@dataclass(frozen=True)
class MergedService:
    """A service as it would be if the commit were merged."""

    part: Part
    spec: ServiceSpec
    plugins: list[str] = field(default_factory=list)
    config_maps: ConfigMaps = field(default_factory=dict)


def password_for(theirs: str, services: Mapping[str, Obj]) -> Obj | None:
    """The password of the preview of `theirs`, which is or would be among the parent's `services`.

    A request's file can't lift a password, nor publish a further service without one.
    """
    exposed = {name: s["spec"]["expose"] for name, s in services.items() if "expose" in s["spec"]}
    candidates = [exposed[theirs]] if theirs in exposed else exposed.values()
    return next((expose["password"] for expose in candidates if "password" in expose), None)


def merged_spec(original: Original, part: Part) -> ServiceSpec:
    """The file's, with what people have set on the parent's Service."""
    live = original.services.get(part.full_name)
    said = members.said_of(part, original.spec.model_copy(update={"promoted": None}))
    spec = (Layered.of(live) if live else Layered()).following(said, ServiceSpec).spec
    return ServiceSpec.model_validate(spec | {"source": said["source"], "suspend": False})


@dataclass(frozen=True)
class Isolation:
    original: Original
    link: PreviewOf
    ref: str
    settings: Settings

    @property
    def name(self) -> str:
        return naming.service_name(self.link.name, self.link.tag)

    def service_name(self, service: str) -> str:
        return naming.member_name(self.link.name, self.link.tag, service)

    def product(
        self, product: Product, drafts: list[MergedService]
    ) -> tuple[Product, dict[str, Obj]]:
        """`product` is the parent's, at the request's commit. Also returns the claims' specs."""
        databases = self._databases(product, drafts)
        engines = {name: part.spec["engine"] for name, part in databases.items()}
        labels, services, claims = self._host_labels(drafts), [], {}
        theirs = {*self.original.services, *(part.full_name for part in product.services)}
        addresses = OwnAddresses.of_project(self.original.key, self.link.tag, theirs)
        for draft in drafts:
            self._check_build_secrets(product, draft)
            name, part = self.service_name(draft.part.name), draft.part
            spec = addresses.in_spec(self._service(draft, engines, labels.get(part.name)))
            for volume in _of_data(draft.spec.volumes):
                claims[f"{name}-{volume.name}"] = children.claim_spec(volume)
            own = spec.sparse()
            services.append(
                Part(part.section, part.name, name, own, [], part.after, part.full_name)
            )
        mine = replace(product, project=self.name, services=services)
        return replace(mine, databases=list(databases.values())), claims

    def _database_name(self, theirs: str) -> str:
        return naming.database_name(self.link.name, self.link.tag, theirs)

    def _databases(self, product: Product, drafts: list[MergedService]) -> dict[str, Part]:
        """An empty twin of each that the file has or uses, by the parent's name for it."""
        live, parts = self.original.databases, {part.full_name: part for part in product.databases}
        for name in (use.name for draft in drafts for use in draft.spec.databases):
            if name not in parts and name not in live:
                cause = f'Database "{name}" not found, so its engine is unknown; create it'
                raise Problem(Reason.DATABASE_UNAVAILABLE, cause)
            parts.setdefault(
                name, Part("databases", name, name, live.get(name, {}).get("spec", {}))
            )
        twins = {}
        for name, part in parts.items():
            own_name = self._database_name(name)
            # With none in the file, it keeps the version that it began with: the parent's.
            running = live.get(name, {}).get("status", {}).get("version")
            version = live[own_name]["spec"].get("version") if own_name in live else running
            spec = children.database_spec({"spec": {"version": version} | part.spec})
            twins[name] = replace(part, full_name=own_name, spec=spec)
        return twins

    def _host_labels(self, drafts: list[MergedService]) -> dict[str, str]:
        """What shares a host in the parent shares one here. Most do, and get the preview's name."""
        hosts = {d.part.name: d.spec.expose.host or d.part.name for d in drafts if d.spec.expose}
        counts = Counter(reversed(hosts.values()))
        labels = {host: name for name, host in reversed(hosts.items())}
        return {
            name: "" if host == counts.most_common(1)[0][0] else f"-{labels[host]}"
            for name, host in hosts.items()
        }

    def _service(
        self, draft: MergedService, engines: Mapping[str, str], label: str | None
    ) -> ServiceSpec:
        theirs, part, link = draft.spec, draft.part, self.link
        previews = (self.original.spec.previews or Previews()).model_copy(deep=True)
        previews.image.repo = (
            previews.image.repo and f"{previews.image.repo.strip('/')}/{part.name}"
        )
        parent = Parent(
            part.full_name, theirs, previews, draft.plugins, "", engines, draft.config_maps
        )
        spec = isolated_spec(parent, Variant(link.tag, self.ref, link.fork), self.settings)
        spec.build = _with_no_more_than(spec.build, theirs.build)
        if part.image:
            spec.source = theirs.source
        elif not link.request:
            spec.source.commit_status = None
        for use, original in zip(spec.databases, theirs.databases, strict=True):
            use.name = self._database_name(original.name)
        for volume in spec.volumes:
            volume.claim_name = f"{self.service_name(part.name)}-{volume.name}"
        if label is None or not (spec.expose and theirs.expose):
            spec.expose = None
        else:
            spec.expose.host = self._host(previews, label, theirs.expose.host)
            if password := password_for(part.full_name, self.original.services):
                spec.expose.password, spec.expose.proxy = Password.model_validate(password), None
        return spec

    def _host(self, previews: Previews, label: str, theirs: str | None) -> str | None:
        apps = self.settings.apps_domain
        if domain := previews.domain or (apps and f"{self.original.key.namespace}.{apps}"):
            return f"{names.bounded(self.name + label)}.{domain}"
        return theirs and f"{naming.word(self.link.tag)}.{theirs}"

    def _check_build_secrets(self, product: Product, draft: MergedService) -> None:
        """A Secret that was granted for production's Pods must not reach unreviewed code."""
        specs = [ServiceSpec.model_validate(s["spec"]) for s in self.original.services.values()]
        given = [secret.secret_ref for spec in specs for secret in spec.build.secrets]
        for secret in () if self.link.fork else draft.spec.build.secrets:
            if secret.secret_ref not in given:
                cause = (
                    f"no build of {self.link.name} has the key {secret.secret_ref.key} of"
                    f" {secret.secret_ref.name}, so its previews can't; merge that change first"
                )
                raise product.mistake(draft.part, ("build", "secrets"), cause, Reason.NOT_ALLOWED)


def _of_data(volumes: list[Volume]) -> list[Volume]:
    return [volume for volume in volumes if not volume.secret]


def _with_no_more_than(build: Build, theirs: Build) -> Build:
    """If previews.env went to every build, no service could keep its parent's image."""
    ids = [secret.id for secret in theirs.secrets]
    args = {name: value for name, value in build.args.items() if name in theirs.args}
    secrets = [secret for secret in build.secrets if secret.id in ids]
    return build.model_copy(update={"args": args, "secrets": secrets})
