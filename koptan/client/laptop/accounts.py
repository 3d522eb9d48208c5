"""An account with rights in one namespace, for a pipeline or a teammate, and its kubeconfig."""

import asyncio
import base64
from dataclasses import dataclass, field

from koptan.errors import Problem
from koptan.kube import kinds, names
from koptan.kube.client import API_FAILURES, Client
from koptan.kube.kinds import Key, Kind, Obj, key_of
from koptan.reasons import Reason

RBAC = "rbac.authorization.k8s.io"
ROLE, BINDING = Kind(RBAC, "Role", "roles"), Kind(RBAC, "RoleBinding", "rolebindings")
ROLE_LABEL = f"{names.PREFIX}account-role"
_READ = ["get", "list", "watch"]
# By the name of Kubernetes' own role, the verbs that go with it on Koptan's kinds.
VERBS = {"edit": [*_READ, "create", "update", "patch", "delete"], "view": _READ}
_TOKEN_SECONDS = 30


@dataclass(frozen=True)
class AccountToken:
    value: str = field(repr=False)
    # Empty for one that lasts until it is revoked.
    expires_at: str


async def grant(client: Client, key: Key, role: str, seconds: float) -> AccountToken:
    """A new token of the account, which is made if need be. With 0 `seconds` it has no end."""
    present = await _read(client, key)
    if present and (has := names.labels_of(present)[ROLE_LABEL]) != role:
        raise Problem(
            Reason.NAME_TAKEN,
            f"{key.name} has the role {has}, and a change would reach its earlier tokens too;"
            " choose another name, or --revoke it first",
        )
    wanted = kinds.SERVICE_ACCOUNT.new(*_account(key), automountServiceAccountToken=False)
    wanted["metadata"]["labels"] = {ROLE_LABEL: role}
    account = present or await client.create(kinds.SERVICE_ACCOUNT, wanted)
    try:
        for kind, obj in _rights(account, role):
            await client.apply(kind, obj)
        return await (_token(client, account, seconds) if seconds else _lasting(client, account))
    except (Problem, *API_FAILURES):
        if not present:
            await client.delete(kinds.SERVICE_ACCOUNT, *key_of(account))
        raise


async def revoke(client: Client, key: Key) -> None:
    """Every token of the account stops working. Its rights go with it, as it owns them."""
    account = await _read(client, key)
    if account is None:
        raise Problem(
            Reason.NOT_FOUND,
            f"namespace {key.namespace} has no account {key.name}; to list them:"
            f" kubectl get serviceaccounts -n {key.namespace} -l {ROLE_LABEL}",
        )
    await client.delete(kinds.SERVICE_ACCOUNT, *key_of(account), uid=account["metadata"]["uid"])


def kubeconfig(cluster: Obj, key: Key, token: AccountToken) -> Obj:
    name = f"{key.namespace}-{key.name}"
    context = {"cluster": name, "user": name, "namespace": key.namespace}
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": name,
        "clusters": [{"name": name, "cluster": cluster}],
        "users": [{"name": name, "user": {"token": token.value}}],
        "contexts": [{"name": name, "context": context}],
    }


def _account(key: Key) -> Key:
    return Key(key.namespace, f"koptan-user-{key.name}")


async def _read(client: Client, key: Key) -> Obj | None:
    account = await client.get(kinds.SERVICE_ACCOUNT, *_account(key))
    if account and ROLE_LABEL not in names.labels_of(account):
        raise Problem(
            Reason.NAME_TAKEN,
            f"ServiceAccount {_account(key)} is not Koptan's; choose another name",
        )
    return account


def _rights(account: Obj, role: str) -> list[tuple[Kind, Obj]]:
    """Kubernetes' role lacks Koptan's kinds where Koptan is installed for some namespaces only."""
    namespace, name = key_of(account)
    plurals = [kind.plural for kind in kinds.KOPTAN_KINDS]
    rule = {"apiGroups": [kinds.GROUP], "resources": plurals, "verbs": VERBS[role]}
    subjects = [{"kind": "ServiceAccount", "name": name, "namespace": namespace}]
    rights = [(ROLE, ROLE.new(namespace, name, rules=[rule]))]
    for kind, target in (("Role", name), ("ClusterRole", role)):
        reference = {"apiGroup": RBAC, "kind": kind, "name": target}
        binding = BINDING.new(namespace, f"{name}:{kind}", roleRef=reference, subjects=subjects)
        rights.append((BINDING, binding))
    for _, obj in rights:
        obj["metadata"]["ownerReferences"] = [names.reference_to(account)]
    return rights


async def _token(client: Client, account: Obj, seconds: float) -> AccountToken:
    path = kinds.SERVICE_ACCOUNT.path(*key_of(account), "token")
    answer = await client.request("POST", path, body={"spec": {"expirationSeconds": int(seconds)}})
    return AccountToken(answer["status"]["token"], answer["status"]["expirationTimestamp"])


async def _lasting(client: Client, account: Obj) -> AccountToken:
    """Kubernetes fills in such a Secret, and deletes it with its account."""
    key = key_of(account)
    wanted = kinds.SECRET.new(*key, type="kubernetes.io/service-account-token")
    wanted["metadata"]["annotations"] = {
        "kubernetes.io/service-account.name": key.name,
        "kubernetes.io/service-account.uid": account["metadata"]["uid"],
    }
    if await client.get(kinds.SECRET, *key) is None:
        await client.create(kinds.SECRET, wanted)
    for _ in range(_TOKEN_SECONDS * 5):
        secret = await client.get(kinds.SECRET, *key) or {}
        if token := secret.get("data", {}).get("token"):
            return AccountToken(base64.b64decode(token).decode(), "")
        await asyncio.sleep(0.2)
    raise Problem(Reason.TIMEOUT, "this cluster did not issue a token with no end; give a --ttl")
