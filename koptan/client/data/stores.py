"""A namespace's stores: connects the one outside the cluster, asks for copies and reads them."""

import asyncio
import secrets
from base64 import b64decode
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from typing import Literal

from koptan.api.backup_store import IN_CLUSTER, NAME, BackupStoreSpec, BackupStoreStatus
from koptan.client.data import readers
from koptan.client.data.databases import POLL_SECONDS
from koptan.client.data.dumps import ServerContainer
from koptan.client.laptop.accounts import BINDING, RBAC, ROLE
from koptan.data.outside import containers, in_cluster, recovery, tasks
from koptan.data.outside.containers import ACCOUNT, COPIED_KINDS, Restic, VolumeAccess
from koptan.data.scripts import script
from koptan.errors import Problem
from koptan.kube import kinds, names
from koptan.kube.client import Client
from koptan.kube.kinds import Key, Obj, key_of
from koptan.reasons import Reason

ANSWER_SECONDS = 60
# The function of restic.sh that must succeed on a store before a namespace takes it.
Opening = Literal["reach", "create", "create_unused"]


@dataclass(frozen=True)
class OutsideStore:
    obj: Obj
    spec: BackupStoreSpec
    status: BackupStoreStatus

    @classmethod
    def of(cls, obj: Obj) -> "OutsideStore":
        status = BackupStoreStatus.model_validate(obj.get("status", {}))
        return cls(obj, BackupStoreSpec.model_validate(obj["spec"]), status)

    @property
    def key(self) -> Key:
        return key_of(self.obj)

    @property
    def restic(self) -> Restic:
        return Restic.of(self.obj, self.status.image)

    @property
    def is_unfinished(self) -> bool:
        return names.UNFINISHED in names.annotations_of(self.obj)

    @property
    def request(self) -> str:
        return names.annotations_of(self.obj).get(tasks.COPY_NOW, "")


async def find(client: Client, namespace: str, name: str = NAME) -> OutsideStore | None:
    obj = await client.get(kinds.BACKUP_STORE, namespace, name)
    return OutsideStore.of(obj) if obj else None


async def for_volumes(client: Client, namespace: str) -> OutsideStore:
    """The one in the cluster, which the operator would make only later."""
    if await find(client, namespace, IN_CLUSTER) is None:
        await client.create(kinds.BACKUP_STORE, in_cluster.store(namespace))
    return await _once_seen(client, namespace, IN_CLUSTER)


async def read(client: Client, namespace: str, name: str = NAME) -> OutsideStore:
    if store := await find(client, namespace, name):
        return store
    raise Problem(
        Reason.NO_STORE,
        f"namespace {namespace} has no store outside the cluster; `koptan backup setup` gives it"
        " one, and `koptan backup restore --recovery-file FILE` reads that of a lost cluster",
    )


async def login_of(client: Client, store: OutsideStore | None) -> dict[str, str]:
    secret = store and await client.get(kinds.SECRET, store.key.namespace, store.spec.secret_name)
    return {k: b64decode(v).decode() for k, v in (secret or {}).get("data", {}).items()}


async def connect(
    client: Client, namespace: str, login: Mapping[str, str], command: str, opening: Opening
) -> OutsideStore:
    """Changes nothing unless the login opens the store. A new store waits for `finish`."""
    earlier = await find(client, namespace)
    if earlier is None:
        obj = kinds.BACKUP_STORE.new(namespace, NAME, spec={})
        obj["metadata"]["annotations"] = {names.UNFINISHED: command}
        await client.create(kinds.BACKUP_STORE, obj)
    trial = f"{ACCOUNT}-trial-{secrets.token_hex(3)}"
    try:
        store = await _once_seen(client, namespace, NAME)
        await _let_objects_be_listed(client, namespace)
        await client.create(kinds.SECRET, _secret(namespace, trial, login))
        restic = replace(store.restic, spec=BackupStoreSpec(secret_name=trial))
        async with readers.reader(client, containers.reader_pod(store.obj, restic, {})) as opened:
            await opened.output(script("restic.sh", opening), "could not open the store")
    except BaseException:
        if earlier is None:
            await asyncio.shield(client.delete(kinds.BACKUP_STORE, namespace, NAME))
        raise
    finally:
        await asyncio.shield(client.delete(kinds.SECRET, namespace, trial))
    secret = _secret(namespace, store.spec.secret_name, login)
    write = client.replace if await client.get(kinds.SECRET, *key_of(secret)) else client.create
    marks = {tasks.LOGIN: (await write(kinds.SECRET, secret))["metadata"]["resourceVersion"]}
    await client.patch(kinds.BACKUP_STORE, *store.key, {"metadata": {"annotations": marks}})
    return store


async def finish(client: Client, store: OutsideStore, spec: Obj) -> None:
    changes = {"metadata": {"annotations": {names.UNFINISHED: None}}, "spec": spec}
    await client.patch(kinds.BACKUP_STORE, *store.key, changes)


async def copy_now(
    client: Client,
    store: OutsideStore,
    wanted: Sequence[str],
    show: Callable[[str], None],
    *,
    are_replaced: bool = False,
) -> None:
    """Calls `show` for each task that has ended well, and raises for one that has not."""
    if store.is_unfinished:
        raise Problem(Reason.UNFINISHED, store.status.message)
    # Another command may be waiting for its own.
    asked = dict.fromkeys([*wanted, *tasks.unanswered(store.status, store.request)])
    request = " ".join([tasks.REPLACED * are_replaced + secrets.token_hex(4), *asked])
    changes = {"metadata": {"annotations": {tasks.COPY_NOW: request}}}
    await client.patch(kinds.BACKUP_STORE, *store.key, changes)
    for name in wanted:
        while True:
            store = await read(client, *store.key)
            if name not in tasks.unanswered(store.status, store.request):
                break
            await asyncio.sleep(POLL_SECONDS)
        task = store.status.task(name)
        if task.failure:
            raise Problem(Reason.BACKUP_FAILED, f"could not copy {name}: {task.failure}")
        show(f"Copied {name}: {task.found}")
    # Last, so that the other tasks are still waited for.
    if omissions := [told for name in wanted if (told := store.status.task(name).omission)]:
        raise Problem(Reason.BACKUP_FAILED, "\n".join(omissions))


@asynccontextmanager
async def reader(
    client: Client, store: OutsideStore, claim: str = "", access: VolumeAccess | None = None
) -> AsyncIterator[ServerContainer]:
    """With a claim, to restore into it."""
    claims = {"/volume": claim} | store.restic.claims(claim) if claim else {}
    pod = containers.reader_pod(store.obj, store.restic, claims, access)
    async with readers.reader(client, pod) as opened:
        yield opened


async def snapshots(
    opened: ServerContainer, store: OutsideStore, source: str = ""
) -> tuple[recovery.History, list[recovery.StoreSnapshot]]:
    """Those of `source`. By default its own, unless it is yet to be restored."""
    listing = await opened.output(script("restic.sh", "list"), "could not read the store")
    found = recovery.snapshots(listing)
    if source or store.is_unfinished:
        history = recovery.history(found, recovery.chosen_writer(found, source))
    else:
        history = recovery.history(found, store.restic.writer, store.spec.continues)
    return history, history.of(found)


async def _once_seen(client: Client, namespace: str, name: str) -> OutsideStore:
    """Only the operator knows which image an admin has chosen."""
    for _ in range(int(ANSWER_SECONDS / POLL_SECONDS)):
        store = await read(client, namespace, name)
        if store.status.image:
            return store
        if store.status.message:
            raise Problem(Reason.NOT_SERVED, store.status.message)
        await asyncio.sleep(POLL_SECONDS)
    raise Problem(Reason.TIMEOUT, "no word from the operator; `koptan doctor` checks it")


def _secret(namespace: str, name: str, login: Mapping[str, str]) -> Obj:
    secret = kinds.SECRET.new(namespace, name, stringData=dict(login))
    secret["metadata"]["labels"] = {names.COMPONENT_LABEL: names.BACKUP_STORE}
    return secret


async def _let_objects_be_listed(client: Client, namespace: str) -> None:
    """The operator may not list Secrets, so the Job that does gets the right from this user."""
    rules = [
        {"apiGroups": [kind.group], "resources": [kind.plural], "verbs": ["list"]}
        for kind in COPIED_KINDS
    ]
    binding = {
        "roleRef": {"apiGroup": RBAC, "kind": ROLE.name, "name": ACCOUNT},
        "subjects": [{"kind": "ServiceAccount", "name": ACCOUNT, "namespace": namespace}],
    }
    for kind, body in ((kinds.SERVICE_ACCOUNT, {}), (ROLE, {"rules": rules}), (BINDING, binding)):
        await client.apply(kind, kind.new(namespace, ACCOUNT, **body))
