"""The copy of a Service or a Project that `koptan up` runs. It is as isolated as a preview."""

import math
import re
from dataclasses import dataclass

from koptan.api.base import Model, seconds_since
from koptan.api.ci import CISpec
from koptan.api.previews import Previews
from koptan.api.project import PreviewOf
from koptan.api.service import ServiceSpec
from koptan.build.attachment import plugins_for
from koptan.client.data import databases
from koptan.client.project.projects import Project
from koptan.client.state.chain import Chain
from koptan.errors import Problem
from koptan.kube import kinds, names
from koptan.kube.client import Client
from koptan.kube.kinds import Key, Kind, Obj, key_of
from koptan.previews import children, naming, whole
from koptan.previews.addresses import OwnAddresses
from koptan.previews.spec import Parent, Variant, isolated_spec, withheld
from koptan.previews.variables import ConfigMaps, config_map_names
from koptan.reasons import Reason
from koptan.settings import Settings

# On a copy: a hash of the git address of the person whose it is.
AUTHOR = f"{names.PREFIX}copy-author"
SEEDED = f"{names.PREFIX}seeded"
_SUFFIX_LENGTH = 20


@dataclass(frozen=True)
class OwnCopy:
    parent: Key
    author: str
    # Tells this copy from others of the same parent.
    suffix: str
    kind: Kind

    @classmethod
    def of(
        cls, parent: Key, author: str, suffix: str = "", kind: Kind = kinds.SERVICE
    ) -> "OwnCopy":
        words = re.findall("[a-z0-9]+", (suffix or author.partition("@")[0]).lower())
        cleaned = "-".join(words)[:_SUFFIX_LENGTH].rstrip("-")
        if suffix and cleaned != suffix:
            raise Problem(
                Reason.INVALID_INPUT,
                f"a suffix has up to {_SUFFIX_LENGTH} lower-case letters, digits and '-'",
            )
        return cls(parent, author, cleaned or names.fingerprint(author)[:6], kind)

    @property
    def tag(self) -> str:
        return f"up-{self.suffix}"

    @property
    def key(self) -> Key:
        return Key(self.parent.namespace, naming.service_name(self.parent.name, self.tag))

    @property
    def ref(self) -> str:
        """No branch or tag, so a forge starts no pipeline for it and no clone fetches it."""
        return f"refs/koptan/{self.key}"

    @property
    def timer(self) -> Key:
        return Key(self.key.namespace, names.bounded(f"{self.key.name}-expiry"))

    def new(self, kind: Kind, name: str, spec: Obj, owner: Obj | None = None) -> Obj:
        obj = kind.new(self.key.namespace, name, spec=spec)
        obj["metadata"]["labels"] = {names.PREVIEW_LABEL: self.parent.name}
        obj["metadata"]["annotations"] = {AUTHOR: names.fingerprint(self.author.lower())}
        if owner:
            obj["metadata"]["ownerReferences"] = [names.reference_to(owner)]
        return obj


@dataclass(frozen=True)
class Blueprint:
    spec: Model
    # The specs of its empty Databases and claims.
    data: dict[tuple[Kind, str], Obj]
    # The credentials that the parent has, and the copy lacks.
    withheld: list[str]


async def read(client: Client, copy: OwnCopy) -> Obj | None:
    """Raises if the name is that of anything but this person's copy."""
    for kind, key in ((kinds.JOB, copy.timer), (copy.kind, copy.key)):
        obj = await client.get(kind, *key)
        mark = names.fingerprint(copy.author.lower())
        if obj and names.annotations_of(obj).get(AUTHOR) != mark:
            raise Problem(
                Reason.NAME_TAKEN,
                f"{kind.name} {key} exists and is not yours; give another --suffix",
            )
    return obj


async def blueprint(client: Client, copy: OwnCopy, parent: Chain | Project) -> Blueprint:
    """Reads only."""
    if isinstance(parent, Chain):
        return await _of_a_service(client, copy, parent)
    previews, lacking = parent.spec.previews or Previews(), []
    for chain in parent.chains.values():
        config_maps = await _config_maps(client, copy.parent.namespace, chain.spec)
        lacking += withheld(chain.spec, previews, config_maps)
    # The operator makes its services and their data, as for a pull request.
    link = PreviewOf(name=copy.parent.name, word=copy.tag)
    return Blueprint(whole.project_spec(parent.obj, link, copy.ref), {}, [*dict.fromkeys(lacking)])


async def _config_maps(client: Client, namespace: str, spec: ServiceSpec) -> ConfigMaps:
    return {
        one: (await client.get(kinds.CONFIGMAP, namespace, one) or {}).get("data", {})
        for one in config_map_names(spec)
    }


async def _of_a_service(client: Client, copy: OwnCopy, parent: Chain) -> Blueprint:
    namespace, name = copy.parent
    if parent.spec.project:
        cause = (
            f"{name} is part of a Project, and a copy would still use its siblings and their data"
        )
        raise Problem(
            Reason.MANAGED, f"{cause}; copy the Project, which needs the right to read it"
        )
    if parent.ci is None:
        raise Problem(Reason.NOT_BUILT, f"{name} has built nothing yet; see `koptan status {name}`")
    available = await client.list_all(kinds.CIPLUGIN, namespace)
    plugins = [plugin.name for plugin in plugins_for(parent.service, available)]
    registry = CISpec.model_validate(parent.ci["spec"]).image.registry
    used = [await databases.read(client, Key(namespace, u.name)) for u in parent.spec.databases]
    engines = {database.key.name: database.spec.engine for database in used}
    config_maps = await _config_maps(client, namespace, parent.spec)
    previews = parent.spec.previews or Previews()
    theirs = OwnAddresses.of_service(copy.parent, copy.tag).in_spec(parent.spec)
    spec = isolated_spec(
        Parent(name, theirs, previews, plugins, "", engines, config_maps),
        Variant(copy.tag, copy.ref),
        Settings.model_construct(default_registry=registry),
    )
    spec.suspend, spec.source.commit_status = False, None
    data = {}
    for original in used:
        own_name = naming.database_name(name, copy.tag, original.key.name)
        data[kinds.DATABASE, own_name] = children.database_spec(original.obj)
    for volume in parent.spec.volumes:
        if not volume.secret:
            own_name = naming.claim_name(name, copy.tag, volume.name)
            data[kinds.CLAIM, own_name] = children.claim_spec(volume)
    return Blueprint(spec, data, withheld(parent.spec, previews, config_maps))


async def apply(client: Client, copy: OwnCopy, wanted: Blueprint, seconds: float) -> None:
    """Make or update the copy, which then lasts `seconds`."""
    present, missing = await read(client, copy), []
    # Before the Service is written: it must never name data that is not its own.
    for (kind, name), spec in wanted.data.items():
        live = await client.get(kind, copy.key.namespace, name)
        if live is None:
            missing.append((kind, name, spec))
        elif not (present and names.is_owned_by(live, present)):
            raise Problem(
                Reason.NAME_TAKEN,
                f'{kind.name} "{name}" exists and is not this copy\'s; if an earlier copy is being'
                " deleted, try again, and else give another --suffix",
            )
    timer = await _wind_timer(client, copy, seconds)
    obj = copy.new(copy.kind, copy.key.name, wanted.spec.sparse(), timer)
    written = await client.apply(copy.kind, obj)
    for kind, name, spec in missing:
        await client.create(kind, copy.new(kind, name, spec, written))


async def mark_seeded(client: Client, copy: OwnCopy) -> None:
    await client.patch(copy.kind, *copy.key, {"metadata": {"annotations": {SEEDED: "true"}}})


async def delete(client: Client, copy: OwnCopy) -> bool:
    """With its data. False if there was none."""
    if found := await read(client, copy):
        await client.delete(copy.kind, *key_of(found), uid=found["metadata"]["uid"])
    await client.delete(kinds.JOB, *copy.timer)
    return found is not None


async def _wind_timer(client: Client, copy: OwnCopy, seconds: float) -> Obj:
    """A Job that is complete from the start and owns the copy. Kubernetes deletes it on time."""
    if timer := await client.get(kinds.JOB, *copy.timer):
        age = seconds_since(timer["metadata"]["creationTimestamp"])
        later = {"ttlSecondsAfterFinished": math.ceil(age + seconds)}
        return await client.patch(kinds.JOB, *copy.timer, {"spec": later})
    never_run = {"name": "none", "image": "registry.k8s.io/pause:3.10"}
    spec = {
        "completions": 0,
        "ttlSecondsAfterFinished": math.ceil(seconds),
        "template": {"spec": {"restartPolicy": "Never", "containers": [never_run]}},
    }
    return await client.create(kinds.JOB, copy.new(kinds.JOB, copy.timer.name, spec))
