"""Keeps a preview off data that is not its own, which it would delete when it goes."""

from koptan.data.naming import Names
from koptan.engine.adoption import koptan_kind_of
from koptan.engine.children import NameTaken
from koptan.kube import kinds, names
from koptan.kube.client import Client
from koptan.kube.kinds import Key, Kind
from koptan.reasons import Reason
from koptan.release.data import generated_secret_name


def name_taken(kind: Kind, name: str) -> NameTaken:
    return NameTaken(
        Reason.PREVIEW_REFUSED,
        f'{kind.name} "{name}" already exists and is not this preview\'s, so Koptan leaves it'
        " alone; rename it, or open another request",
    )


async def refuse_kept_database(client: Client, database: Key) -> None:
    """A new Database takes over what a deleted namesake kept, and a preview's deletes it."""
    named = Names(database)
    holders = (
        (kinds.CLAIM, named.claim),
        (kinds.CLAIM, named.backup),
        (kinds.POSTGRES_CLUSTER, named.server),
        (kinds.SECRET, named.server),
    )
    cure = f"delete it with `koptan db delete {database.name} --yes`"
    for kind, name in holders:
        await _refuse_kept(client, kind, Key(database.namespace, name), cure)


async def refuse_kept_secrets(client: Client, service: Key) -> None:
    name = generated_secret_name(kinds.CD.new(*service))
    cure = f"delete it with `kubectl delete secret {name} -n {service.namespace}`"
    await _refuse_kept(client, kinds.SECRET, Key(service.namespace, name), cure)


async def _refuse_kept(client: Client, kind: Kind, key: Key, cure: str) -> None:
    """Kept data has no owner. An earlier preview's data has one, and is on its way out."""
    live = await client.get(kind, *key)
    if live is None or names.PREVIEW_LABEL in names.labels_of(live):
        return
    if not any(map(koptan_kind_of, live["metadata"].get("ownerReferences", []))):
        raise NameTaken(
            Reason.PREVIEW_REFUSED,
            f'{kind.name} "{key.name}" holds data that is not this preview\'s, so Koptan'
            f" leaves it alone; open another request, or if that data may go, {cure}",
        )
