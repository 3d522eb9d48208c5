"""The proxies and authorities that an operator hands to its builds, read from its Deployment."""

import tempfile
from base64 import b64decode
from pathlib import Path, PurePosixPath

from koptan.errors import Problem
from koptan.install.doctor.installation import Installation
from koptan.kube import kinds
from koptan.kube.client import Client
from koptan.kube.kinds import Kind, Obj
from koptan.network import Network
from koptan.reasons import Reason

_SOURCES = {"secretKeyRef": kinds.SECRET, "configMapKeyRef": kinds.CONFIGMAP}


async def network_of(client: Client, operator: Installation, authority: str = "") -> Network:
    """`authority` stands for the file of SSL_CERT_FILE, where that is not in the cluster yet."""
    variables = {
        variable["name"]: await _value(client, operator.namespace, variable)
        for variable in operator.container.get("env", [])
        if variable["name"].lower().endswith("_proxy")
    }
    if path := operator.variables.get("SSL_CERT_FILE"):
        authority = authority or await _mounted_file(client, operator, PurePosixPath(path))
    with tempfile.TemporaryDirectory() as folder:
        if authority:
            variables["SSL_CERT_FILE"] = f"{folder}/ca.crt"
            Path(folder, "ca.crt").write_text(authority)
        return Network.from_environ(variables)


async def _value(client: Client, namespace: str, variable: Obj) -> str:
    for field, kind in _SOURCES.items():
        if ref := variable.get("valueFrom", {}).get(field):
            return await _read(client, kind, namespace, ref["name"], ref["key"])
    return str(variable.get("value", "")).replace("$$", "$")


async def _mounted_file(client: Client, operator: Installation, path: PurePosixPath) -> str:
    """Empty if it is from neither a ConfigMap nor a Secret, as when the image holds it."""
    volumes = {volume["name"]: volume for volume in operator.pod_spec.get("volumes", [])}
    for mount in operator.container.get("volumeMounts", []):
        volume = volumes.get(mount["name"], {})
        source = volume.get("configMap") or volume.get("secret")
        if not (source and path.is_relative_to(mount["mountPath"])):
            continue
        file = str(mount.get("subPath", "") / path.relative_to(mount["mountPath"]))
        key = {item["path"]: item["key"] for item in source.get("items", [])}.get(file, file)
        kind = kinds.SECRET if "secret" in volume else kinds.CONFIGMAP
        name = source.get("secretName") or source["name"]
        return await _read(client, kind, operator.namespace, name, key)
    return ""


async def _read(client: Client, kind: Kind, namespace: str, name: str, key: str) -> str:
    data = (await client.get(kind, namespace, name) or {}).get("data") or {}
    if key not in data:
        raise Problem(
            Reason.INVALID_SETTING,
            f'the operator reads "{key}" of {kind.name} {namespace}/{name}, which has no such key'
            " or does not exist; create it first",
        )
    return b64decode(data[key]).decode() if kind == kinds.SECRET else str(data[key])
