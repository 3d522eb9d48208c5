"""`koptan up` and `koptan down`: the working folder, run as one's own copy of an app."""

import asyncio
from dataclasses import dataclass, field, replace

import click

from koptan.api.project import ProductPreviews
from koptan.cli.deploy.checkout import Checkout
from koptan.cli.follow.progress import follow_service
from koptan.cli.options import Cluster, Seconds, on_cluster
from koptan.cli.project import whole
from koptan.cli.results import result_option
from koptan.cli.running.run import OneOffCommand, argv_of, run_once
from koptan.cli.target import optional_name, wait_options
from koptan.cli.terminal import can_ask, confirm, note, say
from koptan.client.editing import changes
from koptan.client.failures import FAILURES, explain
from koptan.client.laptop import copies
from koptan.client.laptop.copies import OwnCopy
from koptan.client.laptop.snapshots import FolderSnapshot, WorkingFolder
from koptan.client.project import projects
from koptan.client.project.projects import Project, read_project
from koptan.client.state.chain import Chain, read_chain
from koptan.client.text import short
from koptan.errors import Problem
from koptan.kube import kinds, names
from koptan.kube.client import Client
from koptan.kube.kinds import Obj, key_of
from koptan.previews.addresses import OwnAddresses
from koptan.previews.whole import seeder
from koptan.reasons import Reason
from koptan.units import format_duration

LOOK_SECONDS = 0.25
RETRY_SECONDS = 5
LONGEST_TTL = 30 * 24 * 3600
_NAMES_SHOWN = 10
_suffix = click.option(
    "--suffix", default="", metavar="WORD", help="Ends its name. Default: from your git address."
)


@click.command()
@optional_name
@click.option("-w", "--watch", is_flag=True, help="Then send each save, until Ctrl-C.")
@click.option("--ttl", type=Seconds(), default="24h", help="It goes this long after the last send.")
@_suffix
@click.option("-y", "--yes", is_flag=True, help="Do not ask before the first push.")
@result_option()
@wait_options
@on_cluster()
async def up(
    cluster: Cluster,
    name: str | None,
    watch: bool,
    ttl: float,
    suffix: str,
    yes: bool,
    wait: bool,
    timeout: float,
) -> None:
    """Run this folder, uncommitted edits included, as your own copy of Service or Project NAME.

    Like a preview, the copy has empty databases of its own and none of the app's secrets. The
    folder is pushed to a hidden ref of your remote, without ignored files. Your branch and index,
    and NAME itself, stay as they are.
    """
    if not 1 <= ttl <= LONGEST_TTL:
        raise click.UsageError("--ttl must be from 1s to 30d")
    if watch and not wait:
        raise click.UsageError("give --watch or --no-wait, not both")
    checkout = Checkout.find()
    parent = await whole.app(cluster, name)
    kind = kinds.PROJECT if isinstance(parent, Project) else kinds.SERVICE
    _check_parent(parent, checkout)
    async with WorkingFolder.here(checkout.remote_name) as folder:
        copy = OwnCopy.of(parent.key, await folder.author(), suffix, kind)
        sender = _Sender(cluster.client, folder, copy, ttl, timeout)
        snapshot = await folder.snapshot()
        sender.tell_files(snapshot)
        if not await copies.read(cluster.client, copy) and not yes:
            _ask_first(checkout)
        commit = await sender.send(snapshot)
        if watch:
            await sender.watch(snapshot, commit)
        elif wait:
            await sender.follow(commit)


@click.command()
@optional_name
@_suffix
@result_option()
@on_cluster()
async def down(cluster: Cluster, name: str | None, suffix: str) -> None:
    """Delete your copy of NAME with its data, and the ref that `koptan up` pushed."""
    checkout = Checkout.find()
    try:
        parent = (await whole.app(cluster, name)).key
    except Problem as problem:
        if not name or problem.reason != Reason.NOT_FOUND:
            raise
        parent = cluster.key(name)  # a copy outlives what it was made from
    async with WorkingFolder.here(checkout.remote_name) as folder:
        copy = OwnCopy.of(parent, await folder.author(), suffix)
        if await read_project(cluster.client, copy.key):
            copy = replace(copy, kind=kinds.PROJECT)
        existed = await copies.delete(cluster.client, copy)
        say(f"Deleted {copy.key} and its data." if existed else f"There is no {copy.key}.")
        await folder.remove(copy.ref)
    say(f"{checkout.remote_name} no longer has {copy.ref}.")


@dataclass
class _Sender:
    client: Client
    folder: WorkingFolder
    copy: OwnCopy
    ttl: float
    timeout: float
    _told: set[str] = field(default_factory=set)

    def tell_files(self, snapshot: FolderSnapshot) -> None:
        """Names each file once."""
        for words, paths in (
            ("New files, which are sent too", snapshot.new),
            ("Not sent, as they may hold secrets", snapshot.held_back),
        ):
            if fresh := [path for path in paths if path not in self._told]:
                more = len(fresh) - _NAMES_SHOWN
                rest = f" and {more} more" if more > 0 else ""
                note(f"{words}: {', '.join(fresh[:_NAMES_SHOWN])}{rest}")
                self._told.update(fresh)

    async def send(self, snapshot: FolderSnapshot) -> str:
        wanted = await copies.blueprint(self.client, self.copy, await self._parent())
        if wanted.withheld:
            lacking = ", ".join(wanted.withheld)
            self._note_once(f"The copy lacks {lacking}. previews.env gives it values of its own.")
        commit = await self.folder.push(snapshot, self.copy.ref)
        await copies.apply(self.client, self.copy, wanted, self.ttl)
        refresh = projects.refresh if self.copy.kind == kinds.PROJECT else changes.refresh
        await refresh(self.client, self.copy.key)
        lifetime = format_duration(self.ttl)
        say(f"Sent {short(commit)} to {self.copy.key}, which goes in {lifetime} if left alone.")
        return commit

    async def follow(self, commit: str) -> None:
        client, key = self.client, self.copy.key
        served: Chain | Project
        if self.copy.kind == kinds.PROJECT:
            served = await whole.follow(client, key, self.timeout)
            say((f"{key.name} serves {short(commit)}", "green"), f" {served.status.url}".rstrip())
        else:
            served = await follow_service(client, key, commit, self.timeout)
        if copies.SEEDED not in names.annotations_of(_obj(served)):
            await self._seed(served)

    async def _seed(self, served: Chain | Project) -> None:
        parent, key = await self._parent(), self.copy.key
        previews = parent.spec.previews
        if not (previews and previews.seed):
            return
        if isinstance(served, Project) and isinstance(previews, ProductPreviews):
            services = {name: chain.service for name, chain in served.chains.items()}
            key = key_of(seeder(previews, served.obj, services))
        if isinstance(parent, Project):
            addresses = OwnAddresses.of_project(parent.key, self.copy.tag, parent.chains)
        else:
            addresses = OwnAddresses.of_service(parent.key, self.copy.tag)
        line = addresses.in_text(previews.seed)
        say(("Running previews.seed: ", "bold"), line)
        seed = OneOffCommand(argv_of([line]), reads_input=False)
        if code := await run_once(self.client, key, seed):
            raise Problem(Reason.SEED_FAILED, f"previews.seed exited with code {code}")
        await copies.mark_seeded(self.client, self.copy)

    async def watch(self, sent: FolderSnapshot, commit: str) -> None:
        """A failure is told, and the next save may mend it."""
        following = asyncio.create_task(self._follow_and_go_on(commit))
        try:
            while True:
                await asyncio.sleep(LOOK_SECONDS)
                try:
                    snapshot = await self.folder.snapshot()
                    if snapshot.tree == sent.tree:
                        continue
                    following.cancel()
                    self.tell_files(snapshot)
                    commit, sent = await self.send(snapshot), snapshot
                    following = asyncio.create_task(self._follow_and_go_on(commit))
                except FAILURES as error:
                    note(f"{explain(error, self.client.server)}; trying again")
                    await asyncio.sleep(RETRY_SECONDS)
        finally:
            following.cancel()

    async def _parent(self) -> Chain | Project:
        if self.copy.kind == kinds.PROJECT:
            return await projects.read(self.client, self.copy.parent)
        return await read_chain(self.client, self.copy.parent)

    def _note_once(self, text: str) -> None:
        if text not in self._told:
            self._told.add(text)
            note(text)

    async def _follow_and_go_on(self, commit: str) -> None:
        try:
            await self.follow(commit)
        except FAILURES as error:
            say((explain(error, self.client.server), "red"), err=True)
        say(("Waiting for a save. Ctrl-C leaves the copy running.", "dim"))


def _obj(app: Chain | Project) -> Obj:
    return app.obj if isinstance(app, Project) else app.service


def _check_parent(parent: Chain | Project, checkout: Checkout) -> None:
    name = parent.key.name
    if original := names.labels_of(_obj(parent)).get(names.PREVIEW_LABEL):
        raise click.UsageError(f"{name} is itself a copy; run `koptan up {original}`")
    if not checkout.remote.is_same_repository(parent.spec.source.repo):
        raise click.UsageError(f"{name} is not built from this checkout's {checkout.remote.url}")


def _ask_first(checkout: Checkout) -> None:
    fact = f"This pushes your folder to {checkout.remote.url}, where its readers can fetch it."
    if not can_ask():
        raise click.UsageError(f"{fact} There is no terminal to ask on; pass --yes")
    confirm(f"{fact} Go on?", default=True, abort=True)
