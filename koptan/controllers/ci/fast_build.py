"""One build on the fast path: reads git and the registry, and uploads the new image."""

import asyncio
import os
import posixpath
import time
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from pathlib import Path
from typing import Any

from koptan.api.ci import BuiltImage, Pushed
from koptan.build import bases
from koptan.build.fast import later_steps, selection
from koptan.build.fast import layer as layers
from koptan.build.fast.ignore import IgnoreRules
from koptan.build.fast.image import StoredImage, digest_of
from koptan.build.fast.layout import Layout, layout_of
from koptan.build.fast.needs_full_build import NeedsFullBuild
from koptan.build.pod import Parts, pushed_image
from koptan.build.record import timestamp
from koptan.build.steps import BuildJob
from koptan.dockerfile import Used, used
from koptan.kube.kinds import Obj
from koptan.registry import uploads
from koptan.registry.client import ImageRepository, Registries
from koptan.registry.names import ImageName
from koptan.source.contents import FolderContents
from koptan.source.git import Git, scratch_folder
from koptan.source.hosts import Hosts
from koptan.source.remote import Remote
from koptan.tree import Entry

# However many namespaces build, packing takes no more memory than this many do.
_PACKERS = ThreadPoolExecutor(2)
_IGNORE_FILES = (".containerignore", ".dockerignore")  # buildah takes the first that is there


class FastBuild:
    """`examine` and `push` raise NeedsFullBuild or a Problem where buildah should build instead."""

    def __init__(
        self, job: BuildJob, parts: Parts, origin: BuiltImage, hosts: Hosts, registries: Registries
    ) -> None:
        self._job, self._build = job, job.build
        self._parts = parts
        self._origin = origin
        self._hosts = hosts
        self._registries = registries
        self._source = self._repository(ImageName.parse(origin.image))
        self._target = self._repository(ImageName.parse(pushed_image(job.build, parts)))
        if self._source.name.path == self._target.name.path:
            self._source = self._target  # one login does for both

    async def examine(self) -> None:
        """All that `push` does, but for writing to the registry."""
        with scratch_folder() as scratch:
            await self._make_image(Path(scratch))

    async def push(self) -> Pushed:
        with scratch_folder() as scratch:
            image, new_layers = await self._make_image(Path(scratch))
            config, manifest = image.documents()
            await _together(
                uploads.upload_blob(self._target, digest_of(config), config),
                *(uploads.upload_blob(self._target, new.digest, new.file) for new in new_layers),
                self._share_layers(image, {new.digest for new in new_layers}),
            )
        digest, tag, origin = digest_of(manifest), self._target.name.tag, self._origin
        # The second tag keeps the image in the registry when the commit is built again.
        for name in (f"{tag}-{digest.removeprefix('sha256:')[:12]}", tag):
            await uploads.put_manifest(self._target, name, image.manifest["mediaType"], manifest)
        return origin.model_copy(update={"digest": digest, "made_from": origin.image})

    async def _make_image(self, scratch: Path) -> tuple[StoredImage, list[layers.Layer]]:
        build, now = self._build, int(time.time())
        needed = used(self._parts.stages, build.options.args, build.options.target)
        if not needed.stages:
            raise NeedsFullBuild("the Dockerfile has no such stage")
        is_same_commit = build.revision == self._origin.revision
        layout = None if is_same_commit else layout_of(needed, build.has_generated_dockerfile)
        image, _ = await _together(self._read_image(), self._check_bases(needed))
        new_layers = await self._replace_layers(image, layout, scratch, now) if layout else []
        image.relabel(build.labels, timestamp(now))
        return image, new_layers

    async def _read_image(self) -> StoredImage:
        manifest = await self._source.manifest(self._origin.digest)
        if manifest.digest != self._origin.digest:
            raise NeedsFullBuild("the registry gave another image than the one that was asked for")
        config = await self._source.document(manifest.content["config"]["digest"])
        return StoredImage(manifest.content, config)

    async def _check_bases(self, needed: Used) -> None:
        built_on = self._origin.bases or {}
        for name in map(bases.full_name, needed.images):
            if name not in built_on:
                raise NeedsFullBuild(
                    f"it is not known which {name} the earlier image was built with"
                )
            if "@" in name:
                continue
            place = bases.places_of(name, self._job.settings.registry_mirrors)[0]
            if await self._repository(place).digest(place.reference) != built_on[name]:
                raise NeedsFullBuild(f"{name} has moved")

    async def _replace_layers(
        self, image: StoredImage, layout: Layout, scratch: Path, now: int
    ) -> list[layers.Layer]:
        build, context = self._build, scratch / "context.tar"
        old_layers = image.top_layers(len(layout.copies), len(layout.later))
        if build.source.submodules:
            raise NeedsFullBuild("submodules are checked out")
        listed = await self._listed_reads(layout, old_layers, image.working_dir)
        remote = Remote.of(build.ci.namespace, build.source)
        async with self._hosts.git(remote, build.ci.namespace) as git:
            chosen = await asyncio.to_thread(
                self._select, git, layout, image.working_dir, listed, context
            )
        new_layers = []
        for index, files in chosen.items():
            copy, file = layout.copies[index], scratch / f"{index}.tar.gz"
            start = await self._start_of(old_layers[index])
            destination = selection.destination_of(copy, image.working_dir)
            place = layers.placement(start, destination, files.is_one_file, copy.mode)
            arguments = (context, files, place, copy.mode, now, file)
            packing = _PACKERS.submit(layers.write_layer, *arguments)
            new_layers.append(await asyncio.wrap_future(packing))
            image.replace_layer(len(old_layers) - index, new_layers[-1], timestamp(now))
        return new_layers

    async def _listed_reads(
        self, layout: Layout, top_layers: list[Obj], working_dir: str
    ) -> set[str] | None:
        for step, layer in zip(layout.later, top_layers[len(layout.copies) :], strict=True):
            if step.writes_list:
                path = posixpath.join(working_dir, later_steps.LIST)
                found = layers.file_in(await self._start_of(layer), path)
                return None if found is None else set(os.fsdecode(found).split("\0"))
        return None

    def _select(
        self, git: Git, layout: Layout, working_dir: str, listed: set[str] | None, context: Path
    ) -> dict[int, selection.Selection]:
        """Blocks. If anything is selected, the commit's files are in the tar file `context`."""
        build = self._build
        contents = FolderContents(git, build.context_dir, self._origin.revision, build.revision)
        changes = contents.changes()
        selection.check_attributes(contents.attributes())
        rules = IgnoreRules(self._parts.dockerignore or _own_ignore_rules(contents, changes))
        commit = selection.ChangedContext(contents.entries, changes, not build.context_dir, rules)
        chosen = selection.select(layout, commit, working_dir, listed)
        if chosen:
            contents.archive(context)
        return chosen

    async def _start_of(self, layer: Obj) -> bytes:
        start = b""
        async with (
            self._source.stream("GET", f"blobs/{layer['digest']}") as response,
            aclosing(response.aiter_bytes()) as chunks,  # type: ignore[type-var]
        ):
            async for chunk in chunks:
                start += chunk
                if len(start) >= layers.START_BYTES:
                    break
        return start

    async def _share_layers(self, image: StoredImage, new: set[str]) -> None:
        if self._source is not self._target:
            for digest in {layer["digest"] for layer in image.manifest["layers"]} - new:
                await uploads.mount_blob(self._target, digest, self._source.name.path)

    def _repository(self, name: ImageName) -> ImageRepository:
        logins = self._parts.credentials.logins
        return self._registries.repository(name, logins.entries if logins else None)


def _own_ignore_rules(contents: FolderContents, changes: dict[str, str]) -> str:
    for name in _IGNORE_FILES:
        if name in changes or contents.entries.get(name, Entry.FILE) != Entry.FILE:
            raise NeedsFullBuild(f"{name} changed, or is no plain file")
    present = [name for name in _IGNORE_FILES if name in contents.entries]
    return contents.text(present[0]) if present else ""


async def _together(*work: Coroutine[Any, Any, Any]) -> list[Any]:
    """Unlike `gather` alone, it leaves nothing running when one part fails."""
    tasks = [asyncio.create_task(part) for part in work]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
