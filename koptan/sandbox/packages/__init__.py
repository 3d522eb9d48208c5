"""Lets an app build offline: each registry's client fetches its packages here, for the mirror."""

import re
import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from koptan import stacks
from koptan.dockerfile import base_images
from koptan.errors import Problem
from koptan.reasons import Reason
from koptan.registry.names import ImageName
from koptan.sandbox import standins
from koptan.sandbox.images import ImageDestination
from koptan.sandbox.package_mirror import package_folder
from koptan.sandbox.packages import cargo, go, maven, npm, python
from koptan.sandbox.packages.toolchain import PackageFetch
from koptan.stacks.local import LocalTree

TOOLCHAINS = {
    "library/python": python.TOOLCHAIN,
    "library/node": npm.TOOLCHAIN,
    "library/golang": go.TOOLCHAIN,
    "library/rust": cargo.TOOLCHAIN,
    **dict.fromkeys(("library/maven", "library/eclipse-temurin"), maven.TOOLCHAIN),
}
# What a compiled app runs on.
RUNTIMES = {
    "library/debian": lambda: standins.with_debian(standins.glibc(), "bash", "libgcc-s1"),
    "distroless/static-debian12": lambda: standins.scratch().extend(user="65532"),
}


def offer(
    registry: ImageDestination,
    app: Path,
    python: Sequence[str] = (),
    npm: Sequence[str] = (),
    report: Callable[[str], None] = lambda _: None,
    folder: Path | None = None,
) -> None:
    """Publish stand-ins for the images of the app's toolchains, and fetch its packages."""
    dockerfile = stacks.plan(LocalTree(app), stacks.Options()).dockerfile
    names = [ImageName.parse(image) for image in base_images(dockerfile, {})]
    if not any(name.path in TOOLCHAINS for name in names):
        known = ", ".join(path.removeprefix("library/") for path in TOOLCHAINS)
        raise Problem(
            Reason.NO_PACKAGES, f"the Dockerfile of {app} uses none of these images: {known}"
        )
    further = {"library/python": python, "library/node": npm}
    fetched = set()
    for name in names:
        tagged = f"{name.repository}:{name.tag or 'latest'}"
        if name.path in RUNTIMES:
            report(f"Publishing a stand-in for {tagged}")
            RUNTIMES[name.path]().push(registry, tagged)
        elif toolchain := TOOLCHAINS.get(name.path):
            report(f"Publishing a stand-in for {tagged}, and fetching its packages")
            stated = re.search(toolchain.version_in_tag, name.tag)
            version = stated[1] if stated else toolchain.default_version
            if (toolchain, version) not in fetched:
                fetched.add((toolchain, version))
                with tempfile.TemporaryDirectory() as scratch:
                    copy, named = _copy(app, Path(scratch)), further.get(name.path, ())
                    mirror = (folder or package_folder()).absolute()
                    toolchain.fetch(
                        PackageFetch(copy, Path(scratch), dockerfile, named, version, mirror)
                    )
            standins.with_debian(toolchain.image(version), "bash").push(registry, tagged)
    report("The sandbox now offers them")


def _copy(app: Path, scratch: Path) -> Path:
    unused = shutil.ignore_patterns(".git", ".venv", "node_modules")
    return Path(shutil.copytree(app, scratch / "app", symlinks=True, ignore=unused))
