"""The base backups of a Database whose log CloudNativePG archives."""

from collections.abc import Sequence
from datetime import datetime

from koptan.data import barman
from koptan.data.naming import Names
from koptan.engine.context import Context
from koptan.kube import kinds, names
from koptan.kube.kinds import Obj, key_of
from koptan.kube.pods import Pod

_SCHEDULE = kinds.POSTGRES_SCHEDULE


async def keep_schedule(
    context: Context, database: Obj, cluster: Obj, instances: Sequence[Pod], now: datetime
) -> list[Obj]:
    """There is one while the archive is one that Koptan has set up. Returns the base backups."""
    named, client = Names(key_of(database)), context.client
    namespace, name = named.database
    of_cluster = f"cnpg.io/cluster={named.server}"
    backups = await client.list_all(kinds.POSTGRES_BACKUP, namespace, labels=of_cluster)
    place = barman.place_of(cluster) if barman.is_set_by_koptan(cluster) else None
    wanted = barman.schedule(named, cluster, place) if place else None
    present = await client.list_all(_SCHEDULE, namespace, labels=f"{names.DATABASE_LABEL}={name}")
    for schedule in present:
        # A new schedule takes a backup at once. The files of earlier ones stay in the store.
        if not wanted or key_of(schedule) != key_of(wanted) or barman.must_try_again(backups, now):
            await context.children.delete(_SCHEDULE, schedule, database, "NotWanted")
    if wanted and not present and barman.can_take_a_base(cluster, instances):
        await context.children.create(_SCHEDULE, wanted, database, "BackupRefused")
    return backups
