"""The Secrets that a user hands over with an object. They go with it, unless they are data."""

import base64
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from koptan.errors import Problem
from koptan.kube import kinds, names
from koptan.kube.client import API_FAILURES, ApiError, Client
from koptan.kube.kinds import Kind, Obj, key_of
from koptan.reasons import Reason
from koptan.registry.names import login_key

MADE_FOR = names.MADE_FOR


@dataclass(frozen=True)
class Credentials:
    name: str
    values: Mapping[str, str] = field(repr=False)
    type: str = "Opaque"
    # Whether keys that the Secret has already are kept.
    adds: bool = False
    # Whether it outlives its object, as nobody may be able to type its values again.
    is_data: bool = False
    # Whether builds and apps may use it.
    labelled: bool = True
    annotations: Mapping[str, str] = field(default_factory=dict)


def git_token(service: str, token: str, username: str = "") -> Credentials:
    token = token.strip()
    if not token or not token.isprintable():
        raise Problem(Reason.INVALID_INPUT, "the git token must be one line of text")
    login = {"username": username} if username else {}
    return Credentials(f"{service}-git", {"token": token, **login})


def git_key(service: str, private_key: str, known_hosts: str) -> Credentials:
    if "PRIVATE KEY" not in private_key:
        raise Problem(
            Reason.INVALID_INPUT, "the ssh key is not a private key; give the file without .pub"
        )
    # ssh refuses a key with CRLF line ends, or without the last line's end.
    key = "".join(f"{line}\n" for line in private_key.strip().splitlines())
    return Credentials(f"{service}-git", {"ssh-privatekey": key, "known_hosts": known_hosts})


def build_secrets(service: str, values: Mapping[str, str]) -> Credentials:
    return Credentials(f"{service}-build", values, adds=True)


def registry_login(service: str, registry: str, username: str, password: str) -> Credentials:
    host = registry.strip("/").partition("/")[0]
    if not (host and username and password.strip()):
        raise Problem(
            Reason.INVALID_INPUT, "a registry login needs the registry, a user and a password"
        )
    auth = _encoded(f"{username}:{password.strip()}")
    config = {"auths": {login_key(host): {"auth": auth}}}
    values = {".dockerconfigjson": json.dumps(config)}
    return Credentials(f"{service}-registry", values, "kubernetes.io/dockerconfigjson")


async def create_with(client: Client, kind: Kind, obj: Obj, secrets: Sequence[Credentials]) -> None:
    """Create an object after its Secrets. If that fails or is cancelled, none is left ownerless."""
    key = key_of(obj)
    path = kind.path(key.namespace)
    new: list[Credentials] = []
    try:
        await client.request("POST", path, body=obj, params={"dryRun": "All"})
        for secret in secrets:
            # Listed first: a request that is cancelled may still arrive.
            new.append(secret)
            if not await store(client, obj, secret):
                new.remove(secret)
        # Not `client.create`, which would record the operator as the fields' manager.
        created = await client.request("POST", path, body=obj)
        for secret in secrets:
            await _give_to(client, created, secret)
    except BaseException as error:
        with suppress(*API_FAILURES):
            await _settle(client, kind, obj, new)
        if isinstance(error, ApiError) and error.status == 409:
            raise Problem(Reason.NAME_TAKEN, f"{key} exists already; choose another name") from None
        raise


async def _settle(client: Client, kind: Kind, obj: Obj, secrets: Sequence[Credentials]) -> None:
    """Each Secret goes to the object if that came to exist, and is deleted if not."""
    key = key_of(obj)
    created = await client.get(kind, *key) if secrets else None
    for secret in secrets:
        stored = await client.get(kinds.SECRET, key.namespace, secret.name)
        if not stored or not is_for(stored, obj) or stored["metadata"].get("ownerReferences"):
            continue
        if created:
            await _give_to(client, created, secret)
        else:
            await client.delete(kinds.SECRET, key.namespace, secret.name, stored["metadata"]["uid"])


async def _give_to(client: Client, owner: Obj, secret: Credentials) -> None:
    if not secret.is_data:
        owned = {"metadata": {"ownerReferences": _references(owner)}}
        await client.patch(kinds.SECRET, key_of(owner).namespace, secret.name, owned)


async def disown(client: Client, owner: Obj, name: str) -> None:
    """Let a Secret that was made for the object outlive it."""
    namespace = key_of(owner).namespace
    secret = await client.get(kinds.SECRET, namespace, name)
    if secret and is_for(secret, owner) and secret["metadata"].get("ownerReferences"):
        await client.patch(kinds.SECRET, namespace, name, {"metadata": {"ownerReferences": None}})


async def store(client: Client, owner: Obj, credentials: Credentials) -> bool:
    """Create or update the Secret, unless it was made for something else. True if it is new."""
    namespace, name = key_of(owner)
    secret = kinds.SECRET.new(namespace, credentials.name, type=credentials.type)
    secret["data"] = {key: _encoded(value) for key, value in credentials.values.items()}
    secret["metadata"] |= {
        "labels": {names.CREDENTIALS_LABEL: "true"} if credentials.labelled else {},
        "annotations": {MADE_FOR: _identity(owner), **credentials.annotations},
        "ownerReferences": [] if credentials.is_data else _references(owner),
    }
    try:
        await client.create(kinds.SECRET, secret)
        return True
    except ApiError as error:
        if error.status != 409:
            raise
    present = await client.request("GET", kinds.SECRET.path(namespace, credentials.name))
    if not is_for(present, owner):
        raise Problem(
            Reason.NAME_TAKEN,
            f'secret "{credentials.name}" exists and was not made for {name};'
            " delete it, or choose another name",
        )
    if not credentials.adds:
        secret["data"] = dict.fromkeys(present.get("data") or {}) | secret["data"]
    await client.patch(kinds.SECRET, namespace, credentials.name, secret)
    return False


def is_for(secret: Obj, owner: Obj) -> bool:
    return names.annotations_of(secret).get(MADE_FOR) == _identity(owner)


def _identity(owner: Obj) -> str:
    return f"{owner['kind']}/{owner['metadata']['name']}"


def _references(owner: Obj) -> list[Obj]:
    if "uid" not in owner["metadata"]:
        return []
    identity = {name: owner["metadata"][name] for name in ("name", "uid")}
    return [{"apiVersion": owner["apiVersion"], "kind": owner["kind"], **identity}]


def _encoded(value: str) -> str:
    return base64.b64encode(value.encode(errors="surrogateescape")).decode()
