"""What a new release takes from the cluster and from the operator's settings.

It is fixed when the release starts, so a change of an admin's default restarts nothing.
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from koptan.api.cd import CDSpec
from koptan.api.database import DatabaseStatus
from koptan.api.release import Address, BoundDatabase, Environment, Release, Resources
from koptan.api.run import AppResources, DatabaseUse, PodOptions
from koptan.database_engines import ENGINES
from koptan.errors import Problem
from koptan.kube import names
from koptan.kube.kinds import Obj
from koptan.reasons import Reason
from koptan.release import data, routes, sidecar, sizes
from koptan.release.app import has_web, inner_host
from koptan.release.variables import ADDRESS_FORMS, address_variable
from koptan.settings import Settings

FAILED = Reason.DEPLOYMENT_FAILED
# Raise it when Pods change for every app, and make that change only from the new number on.
# 1: no token, spread over nodes, and free to leave a node that is drained.
NEWEST_SHAPE = 1


def of(
    cd: Obj,
    spec: CDSpec,
    release: Release,
    databases: Mapping[str, Obj],
    claims: Sequence[Obj],
    settings: Settings,
) -> Environment:
    """Raises a Problem while the release can't start."""
    uses, size = release.settings.databases, release.settings.resources
    environment = Environment(
        copies_values=True,
        shape=NEWEST_SHAPE,
        architecture=release.artifact.architecture,
        single_node=any(map(data.is_single_node, claims)),
        assigned_group=settings.openshift,
        pod=_pod_defaults(settings),
        proxy=sidecar.for_release(spec, release.settings, settings),
    )
    if environment.single_node and not spec.rollback:
        data.check_single_replica(spec)
    data.check_single_pod(release.settings, claims)
    environment.databases = {use.name: _bind(use, databases.get(use.name)) for use in uses}
    _check_variables(uses, environment.databases)
    if not spec.rollback:
        _check_rehearsal(cd, release, environment.databases)
    environment.url, environment.hosts = place_of(cd, spec, release.settings.address, settings)
    if size == Resources() and not spec.own_resources:
        environment.unsized = settings.app_sizes_from_limit_range
        if settings.app_resources:
            given = AppResources.model_validate(settings.app_resources)
            environment.resources = sizes.filled(given, Resources())
    return environment


def place_of(
    cd: Obj, spec: CDSpec, address: Address | None, settings: Settings
) -> tuple[str, list[str]]:
    """The URL, which is empty inside the cluster, and each host."""
    if spec.expose and address and has_web(spec):
        # A route fails apart from the release, and its own condition says why.
        with suppress(Problem):
            route = routes.route(cd, routes.exposed_at(spec.expose, address), settings)
            return route.url, route.hosts
    return "", [inner_host(cd)]


def _pod_defaults(settings: Settings) -> PodOptions:
    defaults = {
        "restricted": settings.app_restricted or None,
        "service_links": None if settings.app_service_links else False,
        "node_selector": settings.app_node_selector or None,
        "tolerations": settings.app_tolerations or None,
        "annotations": settings.app_pod_annotations or None,
    }
    return PodOptions.model_validate(defaults)


def _bind(use: DatabaseUse, database: Obj | None) -> BoundDatabase:
    if database is None:
        cause = f'Database "{use.name}" not found; make it with `koptan db create`'
        raise Problem(Reason.DATABASE_UNAVAILABLE, cause, field="databases")
    engine = database["spec"]["engine"]
    if use.format != "url" and (engine, use.format) not in ADDRESS_FORMS:
        raise Problem(FAILED, f'Database "{use.name}" is {engine}, with no {use.format} address')
    status = DatabaseStatus.model_validate(database.get("status", {}))
    if status.phase == "Failed":
        cause = f'Database "{use.name}" has failed: {status.message}'
        raise Problem(Reason.DATABASE_UNAVAILABLE, cause, field="databases")
    if status.phase != "Ready":
        raise Problem(Reason.WAITING, f'Waiting for Database "{use.name}"')
    data.check_whole(database)
    return BoundDatabase(engine=engine, secret=status.secret, login_revision=status.login_revision)


def _check_variables(uses: Sequence[DatabaseUse], bound: Mapping[str, BoundDatabase]) -> None:
    owners: dict[str, str] = {}
    for use in uses:
        variable = address_variable(use, bound[use.name])
        first = owners.setdefault(variable, use.name)
        if first != use.name:
            both = f'Databases "{first}" and "{use.name}" both set {variable}'
            raise Problem(FAILED, f"{both}; give one of them its own variable")


def _check_rehearsal(cd: Obj, release: Release, bound: Mapping[str, BoundDatabase]) -> None:
    """A rehearsal on no data would pass, and prove nothing."""
    command = release.settings.release
    if not (command and command.rehearse) or names.PREVIEW_LABEL in names.labels_of(cd):
        return
    if not any(ENGINES[database.engine].is_rehearsed for database in bound.values()):
        raise Problem(
            FAILED,
            "release.rehearse needs a PostgreSQL or MySQL Database to copy; Valkey, SQLite on a"
            " volume and a database elsewhere are not copied. Add one, or turn it off",
            field="release.rehearse",
        )
