"""The guest's kernel, initramfs and disk, assembled from packages and kept in the cache."""

import shutil
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from operator import call
from pathlib import Path

from koptan.errors import Problem
from koptan.reasons import Reason
from koptan.sandbox import cache, database_images, qemu, standins, tools
from koptan.sandbox.guest_process import Guest
from koptan.sandbox.process import run

PACKAGES = ("containerd", "runc", "nftables", "mount", "tinyproxy-bin", "busybox-static")
# Unpacking is slow under emulation, so the node has these from the start.
SEEDED_IMAGES = (
    *(standins.PAUSE, standins.CLONE, standins.BUILDAH, standins.PYTHON),
    *database_images.RECIPES,
)
# Each needs those before it.
DISK_DRIVERS = (
    *("virtio_ring", "virtio", "virtio_pci_legacy_dev", "virtio_pci_modern_dev", "virtio_pci"),
    "virtio_blk",
)


def prepare(report: Callable[[str], None]) -> Path:
    """A folder with `kernel`, `initramfs` and `disk`, which holds the build images unpacked."""
    with ThreadPoolExecutor() as pool:
        folders = pool.map(call, [kernel_root, _system, _cni])
        found = pool.map(tools.program, ("kubelet", "kube-proxy", "coredns"))
        recipes = standins.RECIPES | database_images.RECIPES
        layouts = pool.map(lambda name: recipes[name]().layout(), SEEDED_IMAGES)
    kernel, system, cni = folders
    programs, images = list(found), dict(zip(SEEDED_IMAGES, layouts, strict=True))
    initramfs = (qemu.GUEST_FILES / "initramfs.sh").read_text()

    def fill(folder: Path) -> None:
        report("Assembling the node's disk (only this once)")
        root = folder / "root"
        run(["cp", "-al", system, root])
        run(["cp", "-al", kernel / "usr/lib/modules", root / "usr/lib"])
        _add_programs(root, programs, cni)
        _add_images(root, images)
        shutil.copy(next(kernel.glob("boot/vmlinuz-*")), folder / "kernel")
        _write_initramfs(folder, root, initramfs)
        features = "^has_journal,^metadata_csum"
        run([_mke2fs(), "-qt", "ext4", "-O", features, "-d", root, folder / "disk", "30G"])
        shutil.rmtree(root)
        _seed(folder)

    key = cache.fingerprint(kernel, system, programs, cni, images, initramfs)
    return cache.folder(f"guests/{key}", fill)


def kernel_root() -> Path:
    return tools.debian("linux-image-cloud-amd64", without=["(?!linux-image).*"])


def _system() -> Path:
    return tools.debian(*PACKAGES)


def _cni() -> Path:
    return tools.conda("cni-plugins") / "lib/cni"


def _mke2fs() -> Path:
    # It lives in sbin, which an ordinary user's PATH leaves out.
    if found := shutil.which("mke2fs") or shutil.which("mke2fs", path="/usr/sbin:/sbin"):
        return Path(found)
    raise Problem(Reason.TOOL_MISSING, "mke2fs is needed but is not installed: install e2fsprogs")


def _add_programs(root: Path, programs: list[Path], cni: Path) -> None:
    busybox = root / "usr/bin/busybox"
    for applet in run([busybox, "--list"]).split():
        if not (link := root / "usr/bin" / applet).exists():
            link.symlink_to("busybox")
    run([busybox, "depmod", "-b", root, next((root / "usr/lib/modules").iterdir()).name])
    for program in programs:
        shutil.copy(program, root / "usr/bin")
    (root / "opt/cni/bin").mkdir(parents=True)
    for plugin in ("bridge", "host-local", "loopback"):
        shutil.copy(cni / plugin, root / "opt/cni/bin")
    (root / "etc/passwd").write_text("root:x:0:0:root:/root:/bin/sh\n")
    (root / "etc/ssl/certs").mkdir(parents=True, exist_ok=True)
    shutil.copy(standins.CA_ROOTS, root / "etc/ssl/certs")


def _add_images(root: Path, images: dict[str, Path]) -> None:
    # This format is not compressed, which spares the emulated processor the work.
    (root / "images").mkdir()
    for name, layout in images.items():
        archive = f"docker-archive:{root}/images/{layout.name}.tar:{name}"
        run([tools.program("skopeo"), "--insecure-policy", "copy", "-q", f"oci:{layout}", archive])


def _write_initramfs(folder: Path, root: Path, script: str) -> None:
    content = folder / "initramfs.d"
    (content / "modules").mkdir(parents=True)
    busybox = shutil.copy(root / "usr/bin/busybox", content)
    for position, driver in enumerate(DISK_DRIVERS):
        module = next((root / "usr/lib/modules").rglob(f"{driver}.ko"))
        shutil.copy(module, content / f"modules/{position}.ko")
    (content / "init").write_text(script)
    (content / "init").chmod(0o755)
    names = "\n".join(str(path.relative_to(content)) for path in sorted(content.rglob("*")))
    cpio = [busybox, "cpio", "-o", "-H", "newc", "-F", str(folder / "initramfs")]
    run(cpio, cwd=content, stdin=names.encode())
    shutil.rmtree(content)


def _seed(folder: Path) -> None:
    boot_files = qemu.write_boot_files(folder / "boot.tar", {})
    command = qemu.command(folder, boot_files, "seed")
    guest = Guest(command, folder / "seed.log", qemu.environment(folder))
    try:
        guest.wait_until(lambda: b"images are seeded" in guest.log.read_bytes(), timeout=900)
    finally:
        guest.stop()
