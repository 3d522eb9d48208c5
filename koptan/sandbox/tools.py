"""Upstream programs and package sets, installed into the cache with no need for root."""

import asyncio
import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from koptan.errors import Problem
from koptan.reasons import Reason
from koptan.sandbox import apt, cache
from koptan.sandbox.support import require_supported_platform

KUBERNETES = "kubernetes-server 1.34.*"
CONDA_PROGRAMS = {
    "actionlint": "actionlint",
    "buildah": "buildah 1.43.*",
    "coredns": "coredns",
    "cosign": "cosign 3.*",
    "etcd": "etcd",
    "helm": "kubernetes-helm",
    "kube-apiserver": KUBERNETES,
    "kube-controller-manager": KUBERNETES,
    "kube-proxy": KUBERNETES,
    "kube-scheduler": KUBERNETES,
    "kubectl": "kubernetes-client 1.34.*",
    "kubelet": KUBERNETES,
    "restic": "restic 0.18.*",
    "shellcheck": "shellcheck",
    "skopeo": "skopeo",
    "syft": "syft 1.*",
    "traefik": "traefik 3.*",
    "weed": "seaweedfs",
}
DEBIAN_PROGRAMS = {
    "docker-registry": ("docker-registry", "usr/bin/docker-registry"),
    "haproxy": ("haproxy", "usr/sbin/haproxy"),
    "htpasswd": ("apache2-utils", "usr/bin/htpasswd"),
    "netavark": ("netavark", "usr/lib/podman/netavark"),
    "strip": ("binutils-x86-64-linux-gnu", "usr/bin/x86_64-linux-gnu-strip"),
    "tinyproxy": ("tinyproxy-bin", "usr/bin/tinyproxy"),
}


def program(name: str) -> Path:
    """The path of a program, which is installed on first use."""
    if name in CONDA_PROGRAMS:
        return conda(CONDA_PROGRAMS[name]) / "bin" / name
    if name in DEBIAN_PROGRAMS:
        return program_root(name) / DEBIAN_PROGRAMS[name][1]
    known = ", ".join(sorted(CONDA_PROGRAMS | DEBIAN_PROGRAMS))
    raise Problem(Reason.UNKNOWN_PROGRAM, f"there is no recipe for {name}; there are: {known}")


def program_root(name: str) -> Path:
    """The folder that stands for `/` to one of the Debian programs."""
    return debian(DEBIAN_PROGRAMS[name][0], for_host=True)


def libraries(name: str) -> dict[str, str]:
    """The variable with which a Debian program finds its libraries."""
    return {"LD_LIBRARY_PATH": str(program_root(name) / "usr/lib/x86_64-linux-gnu")}


def conda(*specs: str, prefix: str | None = None) -> Path:
    """A folder with these conda-forge packages and all they need.

    With `prefix`, it is made to run from that path (inside an image), not from where it lies.
    """

    def fill(folder: Path) -> None:
        require_supported_platform()
        # A thread of its own, because the caller may be inside an event loop.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, _install_conda(specs, folder, prefix)).result()

    return cache.folder(f"conda/{_label(specs, prefix)}", fill)


def debian(
    *packages: str, dependencies: bool = True, without: Sequence[str] = (), for_host: bool = False
) -> Path:
    """A root file system with these Debian packages unpacked; their install scripts don't run.

    `without` holds regular expressions for dependencies to leave out, and `for_host` leaves out
    the C library, which must be the one that this machine's loader belongs to.
    """

    def fill(folder: Path) -> None:
        left_out = [*without, "libc6"] if for_host else without
        _unpack(folder, packages, dependencies, left_out)

    return cache.folder(f"debian/{_label(packages, dependencies, tuple(without), for_host)}", fill)


def emulator() -> Path:
    """A root file system with Debian 13's qemu, and the C library that it needs.

    Debian 12's can go on running code that another of the guest's processors has just patched,
    which hangs the kernel.
    """
    fill = partial(_unpack, packages=["qemu-system-x86"], release="trixie")
    return cache.folder("debian/qemu-trixie", fill)


def _unpack(
    folder: Path,
    packages: Sequence[str],
    dependencies: bool = True,
    without: Sequence[str] = (),
    release: str = "bookworm",
) -> None:
    require_supported_platform()
    for name in ("bin", "sbin", "lib", "lib64"):
        (folder / "usr" / name).mkdir(parents=True)
        (folder / name).symlink_to(f"usr/{name}")
    for archive in apt.download(release, packages, dependencies, without):
        apt.unpack(archive, folder)


def _label(packages: Sequence[str], *options: object) -> str:
    first = re.split(r"[^\w+-]", packages[0])[0]
    return f"{first}-{cache.fingerprint(sorted(packages), options)}"


async def _install_conda(specs: Sequence[str], folder: Path, prefix: str | None) -> None:
    import rattler

    downloads = cache.root() / "rattler"
    try:
        records = await rattler.solve(
            ["conda-forge"],
            specs,
            gateway=rattler.Gateway(cache_dir=downloads / "index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(
            records,
            folder,
            cache_dir=downloads / "packages",
            show_progress=False,
            alternative_target_prefix=prefix,
        )
    except Exception as error:  # rattler's errors share no base class
        raise Problem(
            Reason.INSTALL_FAILED, f"could not install {', '.join(specs)} from conda-forge: {error}"
        ) from error
