"""A store's planned containers, run from restic's stand-in image on this machine's loopback."""

import os
import subprocess
import sys
from contextlib import contextmanager
from functools import cache

from koptan.api.backup_store import BackupStoreSpec
from koptan.data.outside import recovery
from koptan.data.outside.containers import Restic
from koptan.data.scripts import script
from koptan.sandbox import tool_images
from tests.support.building.database_server import unpack
from tests.support.building.namespaces import kill_init

VOLUMES = ("work", "volume", "copies", "archive", "tmp")
MOUNT = f"""
root=$1 volumes=$2 user=$3; shift 3
mount --bind "$root" "$root"
mount -t proc proc "$root/proc"
mount -t tmpfs dev "$root/dev"
touch "$root/dev/null"
mount --bind /dev/null "$root/dev/null"
ln -s /tmp/termination-log "$root/dev/termination-log"
for volume in {" ".join(VOLUMES)}; do mount --bind "$volumes/$volume" "$root/$volume"; done
mount -o remount,bind,ro "$root"
exec unshare --root "$root" --setuid "$user" --setgid "$user" -- "$@"
"""


@cache
def _root(parent):
    unpack(tool_images.with_shell("restic"), parent / "restic", "proc", "dev", *VOLUMES)
    return parent / "restic"


class ResticPod:
    """Its volumes are folders of `folder`, unless a link of that name is there."""

    def __init__(self, variables, folder, images, repository="", writer="a1", user=0):
        self.folder, self._root, self._user = folder, _root(images), user
        for name in VOLUMES:
            if not (folder / name).exists():
                (folder / name).mkdir(parents=True)
                os.chown(folder / name, user, user)
        self.restic = Restic("", BackupStoreSpec(), writer)
        self.login = variables | {
            "RESTIC_REPOSITORY": f"{variables['SANDBOX_BACKUPS']}/{repository or folder.name}",
            "RESTIC_PASSWORD": "Canary1",
        }

    def __call__(self, *arguments, check=True, **env):
        return self.run(self.restic.running(*arguments), check=check, **env)

    def run(self, container, check=True, **env):
        with self.started(container, **env) as process:
            out, err = process.communicate()
        assert not (check and process.returncode), err
        return subprocess.CompletedProcess([], process.returncode, out, err)

    @contextmanager
    def started(self, container, **env):
        given = {one["name"]: one.get("value", "team") for one in container["env"]}
        login = self.login if "envFrom" in container else {}
        isolate = ["/usr/bin/unshare", "--mount", "--pid", "--fork", "--kill-child", "/bin/sh"]
        places = [self._root, self.folder, str(self._user)]
        with subprocess.Popen(
            [*isolate, "-ec", MOUNT, "enter", *places, *container["command"]],
            env={"PATH": "/usr/bin:/bin", **login, **given, **env},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        ) as process:
            try:
                yield process
            finally:
                kill_init(process)

    def snapshots(self, *function, **env):
        return recovery.snapshots(self(*(function or ["list"]), **env).stdout)

    def save_volume(self, check=True, **env):
        """The image has no Python, so the step before restic runs outside it."""
        volume, copies, excluded = (self.folder / n for n in ("volume", "work/sqlite", "tmp/skip"))
        subprocess.run(["rm", "-rf", copies], check=True)
        command = script("copy_sqlite.py", str(volume), str(copies), str(excluded))
        subprocess.run([sys.executable, *command[1:]], check=True)
        patterns = excluded.read_text()
        outside = patterns.partition("/volume/lost")[0]
        excluded.write_text(patterns.replace(outside, ""))
        save = self.restic.saving("volume/media", "--exclude-file=/tmp/skip", "/volume")
        return self.run(save, check, **env)
