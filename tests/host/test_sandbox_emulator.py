"""The emulator, with the node's kernel and nothing else."""

import shutil

from koptan.sandbox import disk, qemu, tools
from koptan.sandbox.process import Daemon, run

# Each write makes the kernel patch its scheduler, which the other processor is running.
PATCHES_ITSELF = """#!/busybox sh
/busybox mkdir -p /dev /proc
/busybox mount -t devtmpfs dev /dev
/busybox mount -t proc proc /proc
/busybox taskset 2 /busybox sh -c "while :; do /busybox usleep 1; done" &
/busybox taskset -p 1 $$
for round in $(/busybox seq 1000); do
    echo 1 >/proc/sys/kernel/sched_schedstats && echo 0 >/proc/sys/kernel/sched_schedstats || exit
done
echo "patched $round times"
/busybox sleep 60
"""


def test_the_guest_survives_patching_its_own_code(tmp_path):
    root = tmp_path / "root"
    root.mkdir()
    busybox = shutil.copy(tools.debian("busybox-static") / "bin/busybox", root)
    (root / "init").write_text(PATCHES_ITSELF)
    (root / "init").chmod(0o755)
    cpio = [busybox, "cpio", "-o", "-H", "newc", "-F", tmp_path / "initramfs"]
    run(cpio, cwd=root, stdin=b"busybox\ninit\n")
    shutil.copy(next(disk.kernel_root().glob("boot/vmlinuz-*")), tmp_path / "kernel")
    (tmp_path / "disk").write_bytes(bytes(4096))
    command = qemu.command(tmp_path, qemu.write_boot_files(tmp_path / "boot.tar", {}), "seed")
    guest = Daemon(command, tmp_path / "guest.log", qemu.environment(tmp_path))
    try:
        guest.wait_until(lambda: b"patched 1000 times" in guest.log.read_bytes(), timeout=120)
    finally:
        guest.stop()
