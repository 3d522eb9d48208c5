"""Claims, and which changes their data can take."""

from dataclasses import dataclass, replace

from koptan.api.database import DatabaseSpec
from koptan.data.naming import ENGINE_ANNOTATION, EXTENSIONS_ANNOTATION, VERSION_ANNOTATION, Names
from koptan.database_engines import ENGINES
from koptan.database_engines.postgres import ENGINE as POSTGRES
from koptan.errors import Problem
from koptan.kube import kinds, names
from koptan.kube.kinds import Obj
from koptan.reasons import Reason
from koptan.units import parse_quantity

_ONLY_POSTGRES = "only PostgreSQL has extensions; take them out"


@dataclass(frozen=True)
class Storage:
    """What data is, and where it lies."""

    engine: str
    version: str
    size: int | str
    storage_class: str
    # Tables may depend on them, so none is ever taken away.
    extensions: tuple[str, ...] = ()

    @property
    def annotations(self) -> dict[str, str]:
        added = {EXTENSIONS_ANNOTATION: " ".join(self.extensions)} if self.extensions else {}
        return {ENGINE_ANNOTATION: self.engine, VERSION_ANNOTATION: self.version, **added}


def new_storage(spec: DatabaseSpec) -> Storage:
    offered, smallest = ENGINES[spec.engine].versions, ENGINES[spec.engine].smallest_size
    version = str(spec.version or offered[0])
    if version not in offered:
        raise Problem(
            Reason.INVALID_SPEC,
            f"{spec.engine} {version} is not offered; set version to one of {', '.join(offered)}",
        )
    if parse_quantity(spec.size) < parse_quantity(smallest):
        raise Problem(
            Reason.INVALID_SPEC, f"size {spec.size} is under {smallest}; write it like 5Gi"
        )
    if spec.extensions and spec.engine != POSTGRES.name:
        raise Problem(Reason.INVALID_SPEC, _ONLY_POSTGRES)
    extensions = tuple(sorted(set(spec.extensions)))
    return Storage(spec.engine, version, spec.size, spec.storage_class_name, extensions)


def recorded_storage(holder: Obj, spec: DatabaseSpec) -> Storage:
    """What a claim or a CloudNativePG Cluster says of its data."""
    if holder["kind"] == kinds.CLAIM.name:
        size, storage_class = requested_size(holder), holder["spec"].get("storageClassName", "")
    else:
        storage = holder["spec"]["storage"]
        size, storage_class = storage["size"], storage.get("storageClass", "")
    recorded = names.annotations_of(holder)
    # A claim that someone made from a snapshot has no record. The server checks the files itself.
    version = recorded.get(VERSION_ANNOTATION) or new_storage(spec).version
    engine = recorded.get(ENGINE_ANNOTATION, spec.engine)
    extensions = tuple(recorded.get(EXTENSIONS_ANNOTATION, "").split())
    return Storage(engine, version, size, storage_class, extensions)


def changed_storage(name: str, stored: Storage, spec: DatabaseSpec) -> tuple[Storage, list[str]]:
    """`stored` with the changes that are safe, and a refusal for each of the others."""
    if stored.engine != spec.engine:
        raise Problem(
            Reason.DATA_MISMATCH,
            f"the data that an earlier Database {name} left is {stored.engine}'s; choose another"
            f" name, or delete that data with `koptan db delete {name} --yes`",
        )
    refused = []
    if spec.version and str(spec.version) != stored.version:
        refused.append(f"version {stored.version} can't become {spec.version} in place")
    if spec.storage_class_name not in ("", stored.storage_class):
        refused.append(f'the claim can\'t move to class "{spec.storage_class_name}"')
    if parse_quantity(spec.size) < parse_quantity(stored.size):
        refused.append(f"the claim can't shrink from {stored.size} to {spec.size}")
    size = max(stored.size, spec.size, key=parse_quantity)
    refusals = [f"{cause}; {move_steps(name)}" for cause in refused]
    if spec.extensions and spec.engine != POSTGRES.name:
        return replace(stored, size=size), [*refusals, _ONLY_POSTGRES]
    extensions = tuple(sorted({*stored.extensions, *spec.extensions}))
    return replace(stored, size=size, extensions=extensions), refusals


def move_steps(name: str) -> str:
    return (
        "undo the change, or create a Database NEW that has it, stop the app, run"
        f" `koptan db dump {name} | koptan db restore NEW`, and name NEW in the app's databases"
    )


def requested_size(claim: Obj) -> str:
    return str(claim["spec"]["resources"]["requests"]["storage"])


def claim(named: Names, name: str, component: str, size: int | str, storage_class: str) -> Obj:
    spec: Obj = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}}
    if storage_class:
        spec["storageClassName"] = storage_class
    return named.new(kinds.CLAIM, name, component, spec=spec)


def resized(wanted: Obj, live: Obj | None) -> Obj:
    """Of a claim that exists, only the metadata and the size can change, and that only upwards."""
    if live is None:
        return wanted
    size = max(requested_size(live), requested_size(wanted), key=parse_quantity)
    return {**wanted, "spec": {"resources": {"requests": {"storage": size}}}}
