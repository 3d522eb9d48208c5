"""Reads a commit before a Service exists, with the login that the cluster will have."""

import asyncio
from collections.abc import Callable
from typing import TypeVar

from koptan.api.pipeline import Repository
from koptan.client.editing.credentials import Credentials
from koptan.errors import Problem
from koptan.kube.client import ApiError, Client
from koptan.kube.kinds import Obj
from koptan.kube.secrets import Secret, SecretProblem, Secrets
from koptan.network import Network
from koptan.reasons import Reason
from koptan.source import refs
from koptan.source.hosts import Hosts
from koptan.source.remote import Remote
from koptan.source.snapshot import Snapshot
from koptan.tree import Tree

READ_SECONDS = 60
_OF_THE_FILES = ("DiscoveryFailed", "DockerfileFailed", "InvalidFile")
T = TypeVar("T")


class Unreadable(Problem):
    """The commit could not be fetched from here. The cluster may still be able to."""

    def __init__(self, cause: str) -> None:
        super().__init__(Reason.REVISION_UNRESOLVED, cause)


class _GivenSecrets(Secrets):
    """Answers with a login that is not stored yet, and so needs no cluster."""

    def __init__(self, login: Credentials | None) -> None:
        self._login = login

    async def read(self, namespace: str, name: str, *, needs_label: bool = True) -> Secret:
        if self._login is None:
            raise SecretProblem(f'its login is secret "{name}", which only a cluster can give')
        values = {key: value.encode() for key, value in self._login.values.items()}
        return Secret(name, self._login.type, values)


async def read_commit(
    source: Obj,
    read: Callable[[Tree], T],
    network: Network,
    login: Credentials | None = None,
    client: Client | None = None,
    namespace: str = "",
) -> T:
    """What `read` makes of the files of `source`, a spec's section of that name.

    Without `login`, a secretRef is read through `client`. A failed fetch raises Unreadable, and
    a Problem of `read` itself passes.
    """
    secrets = Secrets(client) if client and not login else _GivenSecrets(login)
    revision = source.get("revision", "")
    try:
        async with asyncio.timeout(READ_SECONDS), network.client() as http:
            remote = Remote.of(namespace, Repository.model_validate(source))
            hosts = Hosts(network, http, secrets)
            sha = await _commit(hosts, remote, revision)
            async with hosts.git(remote) as git:
                snapshot = await asyncio.to_thread(Snapshot, git, sha, revision, {})
                return await asyncio.to_thread(snapshot.read, lambda one: read(one.tree()))
    except Problem as problem:
        if problem.reason in _OF_THE_FILES:
            raise
        raise Unreadable(problem.message) from None
    except TimeoutError:
        raise Unreadable(f"the repository was not read within {READ_SECONDS} s") from None
    except ApiError as error:
        raise Unreadable(error.message) from None


async def _commit(hosts: Hosts, remote: Remote, revision: str) -> str:
    if refs.is_commit(revision):
        return revision.lower()
    found = (await hosts.resolve(remote, [revision]))[revision]
    if isinstance(found, Problem):
        raise found
    return found
