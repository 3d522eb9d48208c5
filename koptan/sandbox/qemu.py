"""How qemu is started, and the files that a guest is handed at each boot."""

import os
import tarfile
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from koptan.sandbox import tools
from koptan.sandbox.layers import Files

Mode = Literal["seed", "offline", "online"]
GUEST_FILES = Path(__file__).with_name("guest")
ELSEWHERE = {"pod-network.sh": "opt/cni/bin", "pods.conflist": "etc/sandbox/cni"}
# Apart from the first line, these spare an emulated processor work.
KERNEL_OPTIONS = (
    "console=ttyS0 panic=-1 ipv6.disable=1 "
    "mitigations=off norandmaps tsc=reliable clocksource=tsc no_timer_check nowatchdog "
    "transparent_hugepage=never init_on_alloc=0 audit=0 cryptomgr.notests"
)
_LIBRARIES = "usr/lib/x86_64-linux-gnu"


def accelerated() -> bool:
    # A virtual machine may have the device although its processor can't run guests.
    capable = {"vmx", "svm"} & set(Path("/proc/cpuinfo").read_text().split())
    return bool(capable) and os.access("/dev/kvm", os.R_OK | os.W_OK)


def write_boot_files(path: Path, extra: Mapping[str, str | Path]) -> Path:
    """A tar file that the guest unpacks over its disk: `guest/` and `extra`, in /etc/sandbox."""
    files = {file.name: file for file in GUEST_FILES.iterdir()} | dict(extra)
    placed = {f"{ELSEWHERE.get(name, 'etc/sandbox')}/{name}": files[name] for name in files}
    path.touch(mode=0o600)
    with tarfile.open(path, "w") as archive:
        Files(placed).write(archive)
    return path


def command(
    guest: Path, boot_files: Path, mode: Mode, proxy_port: int = 0, *, apparmor: bool = False
) -> list[str]:
    """Only seeding writes to the disk in `guest`; other boots write to a throw-away overlay."""
    share = tools.emulator() / "usr/share"
    cores = min(len(os.sched_getaffinity(0)), 4)
    processor = ("kvm", "host") if accelerated() else ("tcg,thread=multi", "Nehalem")
    snapshot = "off" if mode == "seed" else "on"
    options = [
        *(("-L", folder) for folder in (share / "qemu", share / "seabios")),
        ("-accel", processor[0]),
        ("-cpu", processor[1]),
        ("-smp", max(cores, 2)),
        ("-m", 4096),
        ("-display", "none"),
        ("-serial", "stdio"),
        ("-kernel", guest / "kernel"),
        ("-initrd", guest / "initramfs"),
        ("-append", f"{KERNEL_OPTIONS} apparmor={int(apparmor)} mode={mode}"),
        ("-drive", f"file={guest / 'disk'},if=virtio,format=raw,cache=unsafe,snapshot={snapshot}"),
        ("-drive", f"file={boot_files},if=virtio,format=raw,readonly=on"),
        ("-device", "virtio-rng-pci"),
    ]
    if mode != "seed":
        forward = f"tcp:127.0.0.1:{proxy_port}-10.0.2.15:3128"
        options.append(("-netdev", f"user,id=host,ipv6=off,hostfwd={forward}"))
        options.append(("-device", "virtio-net-pci,netdev=host,romfile="))
    words = [str(word) for option in options for word in option]
    return [*program(), "-nodefaults", "-no-reboot", *words]


def program() -> list[str]:
    """By its own loader, as its C library may be newer than this machine's."""
    root = tools.emulator()
    loader = [root / _LIBRARIES / "ld-linux-x86-64.so.2", "--library-path", root / _LIBRARIES]
    return [*map(str, loader), str(root / "usr/bin/qemu-system-x86_64")]


def environment(scratch: Path) -> dict[str, str]:
    return {"QEMU_MODULE_DIR": str(tools.emulator() / _LIBRARIES / "qemu"), "TMPDIR": str(scratch)}
