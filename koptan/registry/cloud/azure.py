"""Azure Container Registry: Entra gives an access token, for which the registry gives a login."""

import re

import httpx

from koptan.errors import Problem
from koptan.reasons import Reason
from koptan.registry.cloud.exchange import CloudIdentity, RegistryLogin, post

HOSTS = re.compile(r"[a-z0-9-]+\.azurecr\.(io|cn|us)")
CLIENT = "azure.workload.identity/client-id"
TENANT = "azure.workload.identity/tenant-id"
_AUDIENCE = "api://AzureADTokenExchange"
_AUTHORITIES = {
    "io": "login.microsoftonline.com",
    "cn": "login.chinacloudapi.cn",
    "us": "login.microsoftonline.us",
}
_NO_ID = "00000000-0000-0000-0000-000000000000"
_ID = r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"


async def log_in(
    http: httpx.AsyncClient, identity: CloudIdentity, host: str
) -> RegistryLogin | None:
    client = identity.annotation(CLIENT, _ID, _NO_ID)
    tenant = identity.annotation(TENANT, _ID, _NO_ID)
    if not client:
        return None
    if not tenant:
        raise Problem(Reason.REGISTRY_CREDENTIALS, f"it needs the annotation {TENANT} too")
    token = await identity.token(_AUDIENCE)
    form = {
        "grant_type": "client_credentials",
        "client_id": client,
        "scope": "https://containerregistry.azure.net/.default",
        "client_assertion_type": "urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
        "client_assertion": token,
    }
    url = f"https://{_AUTHORITIES[host.rpartition('.')[2]]}/{tenant}/oauth2/v2.0/token"
    namespace, name = identity.key
    cure = f"give {client} a federated credential for system:serviceaccount:{namespace}:{name}"
    access = (await post(http, url, data=form, shown=token, cure=cure)).json()["access_token"]
    answer = await post(
        http,
        f"https://{host}/oauth2/exchange",
        data={
            "grant_type": "access_token",
            "service": host,
            "tenant": tenant,
            "access_token": access,
        },
        shown=access,
        cure=f"give {client} the role AcrPush on the registry, or if that is in ABAC mode, the role"
        " Container Registry Repository Writer",
    )
    return RegistryLogin(_NO_ID, answer.json()["refresh_token"])
