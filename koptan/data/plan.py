"""Decides what a Database needs, from its spec and from what exists. It never plans a deletion."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from koptan.api.database import DatabaseSpec, DatabaseStatus, Provider
from koptan.data import (
    archive,
    backups,
    barman,
    cloudnative_pg,
    losses,
    postgis,
    server,
    storage,
    unsent_log,
)
from koptan.data.login import DatabaseLogin, read_login, secret
from koptan.data.naming import ARCHIVE, BACKUP, SERVER, Names
from koptan.data.storage import Storage
from koptan.database_engines import ENGINES
from koptan.database_engines.postgres import ENGINE as POSTGRES
from koptan.errors import Problem
from koptan.kube import kinds, names
from koptan.kube.kinds import Kind, Obj
from koptan.kube.names import UNFINISHED
from koptan.kube.pods import Pod
from koptan.kube.resources import sized
from koptan.reasons import Reason
from koptan.settings import Settings


@dataclass(frozen=True)
class ObservedDatabase:
    # The Database's own.
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
    secret: Obj | None = None
    claim: Obj | None = None
    backup_claim: Obj | None = None
    archive_claim: Obj | None = None
    cluster: Obj | None = None
    instances: Sequence[Pod] = ()  # the Cluster's
    unsent_segments: int | None = None  # asked only while its log is not archived
    server: Obj | None = None
    pod: Pod | None = None
    has_cloudnative_pg: bool = False
    object_store: Obj | None = None  # the one that the spec names
    now: datetime = field(default_factory=lambda: datetime.now(UTC))


class Data(NamedTuple):
    """An object that outlives its Database. If it is `live`, `wanted` is a merge patch."""

    kind: Kind
    wanted: Obj
    live: Obj | None


class Copier(NamedTuple):
    """A workload that copies the data, and the claim that it writes to."""

    claim: Data
    workload: Obj


class Health(NamedTuple):
    phase: Literal["Provisioning", "Ready", "Failed"]
    message: str


class StillDeleting(Problem):
    """The data of an earlier Database of this name is on its way out."""


@dataclass
class DatabasePlan:
    provider: Provider
    version: str
    login: DatabaseLogin
    data: list[Data]
    health: Health
    # What the spec asks for and does not get. The server runs on without it.
    refusals: list[str]
    children: list[tuple[Kind, Obj]] = field(default_factory=list)
    restart: bool = False
    data_id: str = ""
    extensions: tuple[str, ...] = ()
    is_backed_up: bool = False
    dumps: Copier | None = None
    archive: Copier | None = None
    archive_awaits_restart: bool = False
    is_unfinished: bool = False


def plan(
    named: Names,
    spec: DatabaseSpec,
    status: DatabaseStatus,
    observed: ObservedDatabase,
    settings: Settings,
    fresh: DatabaseLogin,
) -> DatabasePlan:
    """`fresh` is used if there is no password. Raises a Problem if nothing can safely be done."""
    is_backed_up = backups.are_wanted(spec, observed.labels)
    _check_usable(named, observed)
    engine = ENGINES[spec.engine]
    provider = _provider(spec, status, observed)
    holder = observed.claim or observed.cluster
    if holder is None:
        losses.check_data(named, status, observed.annotations)
    stored, refusals = _storage(named, spec, status, provider, observed)
    login = _login(named, status, observed, fresh)
    host = named.server if provider == "koptan" else cloudnative_pg.host(named)
    image = server.image_for(settings, engine.name, stored.version, stored.extensions)
    wanted_secret = secret(named, engine, host, login)
    if observed.secret:
        del wanted_secret["type"]  # it can't change
    result = DatabasePlan(
        provider,
        stored.version,
        login,
        [Data(kinds.SECRET, wanted_secret, observed.secret)],
        Health("Ready", f"{engine.name} {stored.version} answers at {host}:{engine.port}"),
        refusals,
        data_id=holder["metadata"].get("uid", "") if holder else "",
        extensions=stored.extensions,
        is_backed_up=is_backed_up,
        is_unfinished=UNFINISHED in observed.annotations,
    )
    if result.is_unfinished:
        refusals.append(
            f"it takes no apps and no copies until `{observed.annotations[UNFINISHED]}` has filled"
            " it. If that was stopped, run it again, or keep it as it is: kubectl annotate kdb"
            f" {named.database.name} -n {named.database.namespace} {UNFINISHED}-"
        )
    if provider == "koptan":
        _add_server(result, named, spec, stored, image, observed)
    else:
        cluster_image = settings.cloudnative_pg_image.replace("{version}", stored.version)
        cluster_image = image if postgis.NAME in stored.extensions else cluster_image
        _add_cluster(result, named, spec, stored, cluster_image, observed)
    # Not before the first start: a dump then would fail, and be an alert.
    if is_backed_up and (result.health.phase == "Ready" or status.login_revision):
        size = spec.backup.size or stored.size

        def copier(name: str, component: str, live: Obj | None, workload: Obj) -> Copier | None:
            if live and not _is_labelled(named, live):
                refusals.append(f"it is not backed up: {_taken(named, live)}")
                return None
            claim = storage.claim(named, name, component, size, spec.storage_class_name)
            return Copier(Data(kinds.CLAIM, storage.resized(claim, live), live), workload)

        cron_job = backups.cron_job(named, engine, spec.backup, image, host)
        if result.is_unfinished:
            cron_job["spec"]["suspend"] = True  # or an empty dump would be the latest
        result.dumps = copier(named.backup, BACKUP, observed.backup_claim, cron_job)
        if engine is POSTGRES and provider == "koptan" and not result.is_unfinished:
            if observed.pod and not server.admits_archive(observed.pod):
                result.archive_awaits_restart = True
            elif observed.archive_claim or result.health.phase == "Ready":
                follower = archive.deployment(named, image, login.revision)
                result.archive = copier(named.archive, ARCHIVE, observed.archive_claim, follower)
    _add_idle_claims(result, named, observed)
    return result


def _add_idle_claims(result: DatabasePlan, named: Names, observed: ObservedDatabase) -> None:
    """Copies that were taken earlier still follow the deletion policy."""
    for copier, component, live in (
        (result.dumps, BACKUP, observed.backup_claim),
        (result.archive, ARCHIVE, observed.archive_claim),
    ):
        if live and not copier and _is_labelled(named, live):
            claim = named.new(kinds.CLAIM, live["metadata"]["name"], component)
            result.data.append(Data(kinds.CLAIM, claim, live))


def _login(
    named: Names, status: DatabaseStatus, observed: ObservedDatabase, fresh: DatabaseLogin
) -> DatabaseLogin:
    if observed.secret is None:
        losses.check_login(named, status, observed.annotations)
    login = read_login(observed.secret, fresh)
    is_given_up = losses.wants_new_password(status, observed.annotations)
    return fresh if is_given_up and login.revision == status.login_revision else login


def _is_labelled(named: Names, obj: Obj) -> bool:
    return names.labels_of(obj).get(names.DATABASE_LABEL) == named.database.name


def _taken(named: Names, obj: Obj) -> str:
    return (
        f'{obj["kind"]} "{obj["metadata"]["name"]}" already exists and is not this Database\'s,'
        " so Koptan leaves it alone; choose another name,"
        f" or label it {names.DATABASE_LABEL}={named.database.name}"
    )


def _check_usable(named: Names, observed: ObservedDatabase) -> None:
    for obj in (observed.secret, observed.claim, observed.cluster):
        if obj and not _is_labelled(named, obj):
            raise Problem(Reason.NAME_TAKEN, _taken(named, obj))
    is_running = observed.pod is not None and observed.pod.is_ready
    for obj in (observed.claim, observed.cluster):
        if obj and obj["metadata"].get("deletionTimestamp") and not is_running:
            message = f'Waiting until the deleted {obj["kind"]} "{obj["metadata"]["name"]}" is gone'
            raise StillDeleting(Reason.PROVISIONING, message)


def _provider(spec: DatabaseSpec, status: DatabaseStatus, observed: ObservedDatabase) -> Provider:
    """Whoever has the data keeps it, even if the status was lost."""
    if observed.claim:
        return "koptan"
    if observed.cluster:
        return "cloudnative-pg"
    can_hand_over = spec.engine == POSTGRES.name and observed.has_cloudnative_pg
    chosen = spec.provider or status.provider
    if chosen != "cloudnative-pg" or can_hand_over:
        return chosen or ("cloudnative-pg" if can_hand_over else "koptan")
    if status.provider == "cloudnative-pg":
        raise Problem(
            Reason.PROVIDER_MISSING,
            "CloudNativePG ran this Database and is no longer installed; install it again,"
            " or create another Database and restore a dump into it",
        )
    raise Problem(
        Reason.INVALID_SPEC,
        "provider cloudnative-pg needs engine postgres and CloudNativePG installed",
    )


def _storage(
    named: Names,
    spec: DatabaseSpec,
    status: DatabaseStatus,
    provider: Provider,
    observed: ObservedDatabase,
) -> tuple[Storage, list[str]]:
    name = named.database.name
    holder = observed.claim or observed.cluster
    if holder is None:
        if provider == "koptan" and spec.instances > 1:
            raise Problem(Reason.INVALID_SPEC, _one_instance_only(spec))
        # After a loss, the version stays: the archive can be read by no other.
        version = spec.version or (status.version if status.login_revision else None)
        kept = {"version": version, "extensions": [*spec.extensions, *status.extensions]}
        return storage.new_storage(spec.model_copy(update=kept)), []
    recorded = storage.recorded_storage(holder, spec)
    stored, refusals = storage.changed_storage(name, recorded, spec)
    if provider != "koptan" and stored.extensions != recorded.extensions:
        stored = replace(stored, extensions=recorded.extensions)
        refusals.append(f"a Cluster gets extensions only as it is made; {storage.move_steps(name)}")
    if provider == "koptan" and spec.instances > 1:
        refusals.append(f"{_one_instance_only(spec)}, then {storage.move_steps(name)}")
    if provider == "koptan" and spec.backup.object_store:
        refusals.append("backup.objectStore is only for CloudNativePG; remove it")
    if spec.provider not in (None, provider):
        refusals.append(f"{provider} has the data, and keeps it; {storage.move_steps(name)}")
    return stored, refusals


def _one_instance_only(spec: DatabaseSpec) -> str:
    if spec.engine == POSTGRES.name:
        return "more than one instance needs CloudNativePG; set instances to 1, or install it"
    return f"{ENGINES[spec.engine].title} runs as one instance; set instances to 1"


def _add_server(
    result: DatabasePlan,
    named: Names,
    spec: DatabaseSpec,
    stored: Storage,
    image: str,
    observed: ObservedDatabase,
) -> None:
    engine = ENGINES[spec.engine]
    claim = storage.claim(named, named.claim, SERVER, stored.size, stored.storage_class)
    claim["metadata"]["annotations"] = stored.annotations
    result.data.append(Data(kinds.CLAIM, storage.resized(claim, observed.claim), observed.claim))

    resources = sized(spec.resources, engine.requests, engine.limits)
    settings = names.fingerprint(
        [result.login.revision, spec.resources and spec.resources.wire(), *stored.extensions]
    )
    result.children = [
        (kinds.CORE_SERVICE, server.core_service(named, engine, not result.is_unfinished)),
        (kinds.STATEFULSET, server.stateful_set(named, engine, stored, image, resources, settings)),
    ]
    result.restart = server.must_restart(observed.server, observed.pod, settings)
    if observed.claim and observed.claim["metadata"].get("deletionTimestamp"):
        result.restart = False  # the Pod is all that keeps the volume
        result.refusals.append(
            f'claim "{named.claim}" was deleted, and its data goes when the server stops;'
            f" save it now: koptan db dump {named.database.name} --file FILE"
        )
    if server.is_serving(observed.pod, settings):
        return
    if observed.pod and (
        fault := server.lost_node(observed.pod, observed.now) or server.fault(observed.pod)
    ):
        result.health = Health("Failed", fault)
    else:
        result.health = Health("Provisioning", server.progress(named, observed.pod, observed.claim))


def _add_cluster(
    result: DatabasePlan,
    named: Names,
    spec: DatabaseSpec,
    stored: Storage,
    image: str,
    observed: ObservedDatabase,
) -> None:
    live = observed.cluster
    resources = sized(spec.resources, POSTGRES.requests, POSTGRES.limits)
    wanted = cloudnative_pg.cluster(named, stored, spec.instances, image, resources, live)
    store = (spec.backup.object_store or "") if result.is_backed_up else ""
    # A restore that was stopped must still find the lost Cluster's archive, and no new one.
    if not result.is_unfinished:
        exists = observed.object_store is not None
        refusal = barman.set_plugin(wanted, live, store, exists, observed.now)
        result.refusals += [refusal] if refusal else []
        if live:
            unsent_log.bound(wanted, live, observed.unsent_segments or 0, observed.now)
    result.data.append(Data(kinds.POSTGRES_CLUSTER, wanted, live))
    if live and cloudnative_pg.ready_primary(observed.instances):
        return
    if live and (fault := cloudnative_pg.fault(named, live, observed.now)):
        result.health = Health("Failed", fault)
    else:
        result.health = Health("Provisioning", cloudnative_pg.progress(live))
