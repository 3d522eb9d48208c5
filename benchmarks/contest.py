"""One app, and each way to build its next commit, on this machine with a registry on loopback.

Every way starts from the commit's SHA, and ends when the registry has the image.
"""

import io
import os
import shutil
import statistics
import tempfile
import time
import uuid
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from ipaddress import ip_network
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks import buildkit
from koptan.api.ci import BuiltImage
from koptan.build.fast.needs_full_build import NeedsFullBuild
from koptan.dockerfile import base_images
from koptan.network import Network
from koptan.sandbox import standins, tools
from koptan.sandbox.access import direct_environment
from koptan.sandbox.gitserver import GitServer
from koptan.sandbox.images import StandInImage
from koptan.sandbox.process import run
from koptan.sandbox.registry import Registry
from koptan.sandbox.repositories import git_environment, read_folder
from koptan.stacks import Options, plan
from koptan.stacks.local import LocalTree
from tests.support.building.fast_builds import by_buildah, by_fast_path
from tests.support.building.images import MANIFEST, OCI_MANIFEST, RemoteImage
from tests.support.building.pipeline import Pipeline
from tests.support.building.pods import Node
from tests.support.stand_ins import online, toolchains

APPS = Path(__file__).with_name("apps")
# Small ones, for one more dependency in each round.
PIP_PACKAGES = ("cowsay", "termcolor", "inflection", "toolz", "iniconfig")
NPM_PACKAGES = ("ms", "mitt", "clsx", "dequal", "klona")


class Expected(NamedTuple):
    """What the image of a commit must hold."""

    file: str  # a pattern
    word: str


Way = Callable[[str], str]  # from a commit's SHA to the repository that then has its image
Change = Callable[["Contest"], Expected]


@dataclass(frozen=True)
class App:
    name: str
    source_file: str  # the one that a commit changes; it holds "open"
    built_file: str  # where that ends up in the image, as a pattern
    stand_in: Callable[[str], StandInImage] = toolchains.stand_in
    parent: Path = APPS  # of its folder


DJANGO = App("python", "shop/urls.py", "app/shop/urls.py")
FLASK = App("flask", "app.py", "app/app.py")
EXPRESS = App("node", "server.js", "app/server.js")
GO = App("go", "main.go", "app/bin/*")
VITE = App("vite", "src/main.jsx", "srv/site/assets/*.js")
OWN = App("own", "src/server.ts", "app/server.js")
NEXT = App("next", "app/page.js", "app/.next/server/app/index.html")
GO_MODULES = App("chi", "main.go", "app/bin/*", online.stand_in)
SPRING = App("spring", "src/main/java/shop/Shop.java", "app/app.jar", online.stand_in)
RUST = App("axum", "src/main.rs", "app/target/release/shop", online.stand_in)


class Contest:
    peer_build: buildkit.Build

    def __init__(self, app: App, folder: Path, registry: Registry, git: GitServer) -> None:
        self.app, self.folder, self.registry = app, folder, registry
        self._source = shutil.copytree(app.parent / app.name, folder / "source")
        if app.parent == APPS and (self._source / "package.json").exists():
            self._npm_install()
        self.plan = plan(LocalTree(self._source), Options())
        self.bases = base_images(self.plan.dockerfile, {})
        for base in self.bases:
            app.stand_in(base).push(registry, base)
        self._text = (self._source / app.source_file).read_text()
        self._added = 0
        self.repository = git.create(app.name, read_folder(self._source))
        self.pipeline = Pipeline(
            Node(folder / "node"),
            default_registry=registry.host,
            insecure_registries=registry.host,
            registry_mirrors=",".join(map("=".join, standins.mirrors(registry.host).items())),
        )
        self.pipeline.network = Network(allowed=[ip_network("127.0.0.0/8")])
        self.pipeline.has_storage = True

    def change_source(self) -> Expected:
        word = uuid.uuid4().hex
        (self._source / self.app.source_file).write_text(self._text.replace('"open"', f'"{word}"'))
        return Expected(self.app.built_file, word)

    def add_dependency(self) -> Expected:
        """One more each time, so that neither side has seen the list before."""
        self._added += 1
        requirements = self._source / "requirements.txt"
        if not requirements.exists():
            self._npm_install(NPM_PACKAGES[self._added - 1])
            return self.change_source()
        name = PIP_PACKAGES[self._added - 1]
        requirements.write_text(f"{requirements.read_text()}{name}\n")
        return Expected(f"*/{name}-*.dist-info/RECORD", name)

    def medians(self, rounds: int, *ways: Way, change: Change = change_source) -> dict[str, float]:
        """The ways take turns at each commit, so that a busy spell falls on them alike."""
        times = []
        for _ in range(rounds):
            expected = change(self)
            sha = self.repository.commit(read_folder(self._source))
            times.append([self._seconds(way, sha, expected) for way in ways])
        columns = zip(ways, zip(*times, strict=True), strict=True)
        return {way.__name__: round(statistics.median(column), 3) for way, column in columns}

    def _seconds(self, build: Way, sha: str, expected: Expected) -> float:
        os.sync()  # or the last build's files would be written during this one
        started = time.perf_counter()
        repo = build(sha)
        elapsed = time.perf_counter() - started
        image = RemoteImage(self.registry, repo, sha[:12], f"{MANIFEST}, {OCI_MANIFEST}")
        assert expected.word.encode() in _unzipped(image.match(expected.file)), build.__name__
        for leftover in (self.folder / "plain", *(self.folder / "node").glob("tmp*")):
            shutil.rmtree(leftover, ignore_errors=True)
        return elapsed

    def sizes(self) -> dict[str, int]:
        """In MiB, compressed: of the base images, and of the last image that Koptan made."""

        def mib(repo: str, reference: str) -> int:
            image = RemoteImage(self.registry, repo, reference, f"{MANIFEST}, {OCI_MANIFEST}")
            layers = image.manifest["layers"]
            return int(sum(layer["size"] for layer in layers)) >> 20

        bases = {base: mib(*base.split(":")) for base in self.bases}
        return bases | {"image": mib(self.app.name, self._newest.digest)}

    def koptan(self, sha: str) -> str:
        """As the operator does: the fast path where it can, else the build Pod with its volume."""
        if self.pipeline.images:
            with suppress(NeedsFullBuild):
                return self.fast(sha)
        by_buildah(self.pipeline, **self._spec(sha))
        return self.app.name

    def fast(self, sha: str) -> str:
        """The operator's code for the fast path, with new connections and no storage."""
        by_fast_path(self.pipeline, self._newest, **self._spec(sha))
        return self.app.name

    def buildkit(self, sha: str) -> str:
        """A shallow clone, and the same Dockerfile."""
        folder, repo = self._cloned(), f"peer-{self.app.name}"
        (folder / "Dockerfile").write_text(self.plan.dockerfile)
        (folder / "Dockerfile.dockerignore").write_text(self.plan.dockerignore)
        self.peer_build(folder / "app", folder, f"{self.registry.host}/{repo}:{sha[:12]}")
        return repo

    def floor(self, sha: str) -> str:
        """A shallow clone and `crane append`, which ask nothing about whether that is right."""
        folder = self._cloned()
        run(["tar", "-cf", folder / "layer.tar", "--exclude=.git", "-C", folder, "app"])
        image = f"{self.registry.host}/{self.app.name}:{sha[:12]}"
        flags = (
            f"--base={self._newest.image}",
            f"--new_tag={image}",
            f"--new_layer={folder}/layer.tar",
        )
        env = direct_environment() | {"DOCKER_CONFIG": str(folder)}
        run([self._crane, "append", "--insecure", *flags], env=env)
        return self.app.name

    @cached_property
    def _crane(self) -> Path:
        return tools.conda("crane") / "bin/crane"

    @property
    def _newest(self) -> BuiltImage:
        newest: BuiltImage = self.pipeline.images[0]
        return newest

    def _cloned(self) -> Path:
        """The folder that has the newest commit in `app`."""
        clone = ["git", "clone", "--quiet", "--depth=1", self.repository.url]
        run([*clone, self.folder / "plain/app"], env=git_environment())
        return self.folder / "plain"

    def _spec(self, sha: str) -> dict[str, Any]:
        return {
            "dockerfile": self.plan.dockerfile,
            "dockerignore": self.plan.dockerignore,
            "language": self.plan.detected.language if self.plan.detected else "",
            "source": {"repo": self.repository.url},
            "revision": sha,
            "image": {"repo": self.app.name},
        }

    def _npm_install(self, *packages: str) -> None:
        """Only into the lock file, which a real project has."""
        programs = tools.conda("nodejs 22.*") / "bin"
        env = {**os.environ, "PATH": f"{programs}:{os.environ['PATH']}"}
        command = [programs / "npm", "install", "--package-lock-only", "--no-audit", *packages]
        run(command, cwd=self._source, env=env)


def _unzipped(content: bytes) -> bytes:
    if not content.startswith(b"PK"):
        return content
    with zipfile.ZipFile(io.BytesIO(content)) as jar:
        return b"".join(map(jar.read, jar.namelist()))


@contextmanager
def contest(app: App) -> Iterator[Contest]:
    with tempfile.TemporaryDirectory(prefix="koptan-bench-") as scratch:
        folder = Path(scratch)
        folder.chmod(0o755)  # for the peer, which is another user
        with Registry(folder / "registry") as registry, GitServer(folder / "git") as git:
            yield Contest(app, folder / app.name, registry, git)
