"""Talks to git hosts: over HTTP where that is enough, and through git for the rest."""

import asyncio
import errno
from collections.abc import AsyncIterator, Callable, Collection, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import partial
from pathlib import Path

import httpx

from koptan.errors import Problem
from koptan.forges.tokens import Tokens
from koptan.kube.secrets import Secrets
from koptan.network import Network
from koptan.source import refs, smart_http
from koptan.source.git import SCRATCH_CURE, Git, scratch_folder
from koptan.source.remote import Remote, RemoteLogin, Unreachable
from koptan.source.slots import Slots
from koptan.source.smart_http import LISTING_SECONDS, Location
from koptan.source.url import RepoUrl

_KNOWN_LOCATIONS = 5000
_BRANCHES_SHOWN = 5
_LISTED_BYTES = 1024 * 1024
_GAVE_WAY = "the host is slow, and the fetch gave way to another namespace; it is tried again"


class Hosts:
    def __init__(self, network: Network, http: httpx.AsyncClient, secrets: Secrets) -> None:
        self._network = network
        self._http = http
        self._secrets = secrets
        self._tokens = Tokens(http)
        self._slots = Slots()
        self._locations: dict[Remote, Location] = {}

    async def resolve(
        self, remote: Remote, revisions: Collection[str], namespace: str = ""
    ) -> dict[str, str | Problem]:
        """Each revision's commit, or why it has none. One listing, unless one is missing."""
        login = await remote.login(self._secrets, self._tokens)
        listing = refs.RefCollector(revisions)
        branches: list[str] = []

        def keep_branch(ref: str, _: str) -> None:
            if ref.startswith(refs.BRANCHES) and len(branches) < _BRANCHES_SHOWN:
                branches.append(ref.removeprefix(refs.BRANCHES)[:100])

        prefixes = {*listing.exact, refs.TAGS} if listing.patterns else listing.exact
        await self._list(remote, namespace, login, prefixes, listing.add)
        commits = {revision: refs.resolve(revision, listing.refs) for revision in revisions}
        if not all(commits.values()):
            await self._list(remote, namespace, login, [refs.BRANCHES], keep_branch)
        return {
            revision: commit or refs.not_found(remote.url, revision, branches)
            for revision, commit in commits.items()
        }

    @asynccontextmanager
    async def git(self, remote: Remote, namespace: str = "") -> AsyncIterator[Git]:
        """Waits for the namespace's turn. On leaving, git is killed and its files are removed."""
        async with self._slots.take(remote.url, namespace) as slot:
            url, login = remote.url, await remote.login(self._secrets, self._tokens)
            if url.is_http:
                location = await self._locate(remote, login)
                url, login = location.url, login if location.gets_token else RemoteLogin()
            try:
                proxied = self._network.proxy_for(url.scheme, url.host, url.port)
                host = url.host.strip("[]")
                addresses = [] if proxied else await self._network.resolve(host, url.port)
            except OSError as error:
                raise Unreachable(url, f"cannot resolve the host name: {error}") from None
            with _scratch_failures(url), scratch_folder() as folder:
                git = Git(Path(folder), url, login, self._network, addresses)
                slot.stop = partial(git.abort, _GAVE_WAY)
                try:
                    yield git
                except Problem:
                    self._locations.pop(remote, None)
                    raise
                finally:
                    git.abort()

    async def _locate(self, remote: Remote, login: RemoteLogin) -> Location:
        if location := self._locations.get(remote):
            return location
        location = await smart_http.locate(self._http, remote.url, login)
        if len(self._locations) >= _KNOWN_LOCATIONS:
            del self._locations[next(iter(self._locations))]
        self._locations[remote] = location
        return location

    async def _list(
        self,
        remote: Remote,
        namespace: str,
        login: RemoteLogin,
        prefixes: Collection[str],
        found: Callable[[str, str], None],
    ) -> None:
        if remote.url.is_http:
            location = await self._locate(remote, login)
            try:
                await smart_http.list_refs(self._http, location, login, prefixes, found)
            except Problem:
                self._locations.pop(remote, None)  # it may have moved
                raise
            return
        ends = {True: ("*",), False: ("", refs.PEELED)}
        patterns = [prefix + end for prefix in prefixes for end in ends[prefix.endswith("/")]]
        async with self.git(remote, namespace) as git:
            output = await asyncio.to_thread(
                git.run,
                "ls-remote",
                "--",
                "origin",
                *patterns,
                limit=_LISTED_BYTES,
                seconds=LISTING_SECONDS,
            )
        if len(output) > _LISTED_BYTES and refs.TAGS in prefixes:
            # The highest version may be among those that were cut off.
            raise Unreachable(remote.url, "it has over about 15,000 tags; follow them over https")
        for line in output.decode(errors="replace").split("\n")[:-1]:
            sha, _, ref = line.partition("\t")
            if refs.is_commit(sha):
                found(ref, sha)


@contextmanager
def _scratch_failures(url: RepoUrl) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        # tempfile reports a full disk as there being no usable folder.
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.ENOENT):
            raise
        cause = f"the operator's scratch space is full or unusable ({error.strerror})"
        raise Unreachable(url, f"{cause}; {SCRATCH_CURE}") from None
