"""Gets the logins outside any build Pod, so that no Pod ever has the identity itself."""

import time
from base64 import b64encode
from collections.abc import Callable, Collection, Iterable
from xml.etree.ElementTree import ParseError

import httpx

from koptan.errors import Problem
from koptan.kube import kinds
from koptan.kube.client import Client
from koptan.reasons import Reason
from koptan.registry.cloud import aws, azure, google
from koptan.registry.cloud.exchange import CloudIdentity, RegistryLogin

# Google's logins are the shortest, at an hour, and a build needs its own until it ends.
REUSE_SECONDS = 300
_CLOUDS = {aws.HOSTS: aws.log_in, google.HOSTS: google.log_in, azure.HOSTS: azure.log_in}


def is_cloud_host(host: str) -> bool:
    """A credential goes to no other host, whatever a Service names."""
    return any(hosts.fullmatch(host) for hosts in _CLOUDS)


class CloudLogins:
    """`account` is the name of the ServiceAccount in each namespace; with none, this is off."""

    def __init__(
        self,
        client: Client,
        http: httpx.AsyncClient,
        account: str,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._client = client
        self._http = http
        self._account = account
        self._clock = clock
        self._recent: dict[tuple[str, str, str], tuple[float, RegistryLogin | None]] = {}

    async def entries(
        self, namespace: str, hosts: Iterable[str], given: Collection[str] = ()
    ) -> dict[str, dict[str, str]]:
        """Docker's `auths`, for the hosts of the account's clouds that have no `given` login."""
        wanted = sorted(host for host in set(hosts) if is_cloud_host(host) and host not in given)
        if not (self._account and wanted):
            return {}
        account = await self._client.get(kinds.SERVICE_ACCOUNT, namespace, self._account)
        if account is None:
            return {}
        logins = {
            host: await self._login(CloudIdentity(self._client, account), host) for host in wanted
        }
        return {
            host: {"auth": b64encode(":".join(login).encode()).decode()}
            for host, login in logins.items()
            if login
        }

    async def _login(self, identity: CloudIdentity, host: str) -> RegistryLogin | None:
        now, metadata = self._clock(), identity.account["metadata"]
        self._recent = {key: kept for key, kept in self._recent.items() if kept[0] > now}
        key = (metadata["uid"], metadata["resourceVersion"], host)
        if key in self._recent:
            return self._recent[key][1]
        login = await self._exchange(identity, host)
        self._recent[key] = (now + REUSE_SECONDS, login)
        return login

    async def _exchange(self, identity: CloudIdentity, host: str) -> RegistryLogin | None:
        log_in = next(log_in for hosts, log_in in _CLOUDS.items() if hosts.fullmatch(host))
        try:
            return await log_in(self._http, identity, host)
        except Problem as problem:
            cause = problem.message
        except (ValueError, LookupError, TypeError, ParseError):
            cause = "the answer held no token; a proxy may have replaced it"
        account = f'ServiceAccount "{self._account}"'
        raise Problem(Reason.REGISTRY_CREDENTIALS, f"{account} got no login for {host}: {cause}")
