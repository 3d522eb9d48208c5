"""A Database's planned containers, run from the stand-in images in namespaces of their own."""

import json
import os
import re
import shlex
import subprocess
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from tempfile import mkdtemp

import psutil

from koptan.api.backup_store import BackupStoreSpec
from koptan.api.database import DatabaseSpec, DatabaseStatus
from koptan.data import archive, backups, postgis
from koptan.data.login import DatabaseLogin
from koptan.data.naming import Names
from koptan.data.outside import containers
from koptan.data.plan import ObservedDatabase, plan
from koptan.data.pods import USER
from koptan.database_engines import ENGINES
from koptan.kube import kinds
from koptan.kube.kinds import Key
from koptan.sandbox import database_images
from koptan.settings import Settings
from tests.support.building.namespaces import kill_init
from tests.support.wait import eventually

# As the kubelet would: a read-only root, with only the volumes to write to.
MOUNT = """
root=$1 volumes=$2; shift 2
mount --bind "$root" "$root"
mount -t proc proc "$root/proc"
mount -t tmpfs dev "$root/dev"
mkdir -m 1777 "$root/dev/shm"
for device in null urandom; do
  touch "$root/dev/$device"
  mount --bind "/dev/$device" "$root/dev/$device"
done
ln -s /tmp/termination-log "$root/dev/termination-log"
for volume in data dumps archive scratch; do mount --bind "$volumes/$volume" "$root/$volume"; done
for scratch in tmp run/postgresql; do mount -t tmpfs scratch "$root/$scratch"; done
if [ -n "${ACCOUNT:-}" ]; then
  unshare --root "$root" --setuid 999 --setgid 999 -- sh -c "$ACCOUNT"
  mount --bind "$root/tmp/passwd" "$root/etc/passwd"
fi
mount -o remount,bind,ro "$root"
chroot "$root" /usr/bin/busybox ip link set lo up
exec unshare --root "$root" --setuid 999 --setgid 999 -- "$@"
"""


@cache
def _unpacked(engine, version, parent, *packages):
    image = getattr(database_images, engine)(version, *packages)
    root = parent / "-".join([engine, version, *packages])
    unpack(image, root, "proc", "dev", "data", "dumps", "archive", "scratch", "run/postgresql")
    (root / "etc/hosts").write_text("127.0.0.1 localhost shop-db\n")
    return root, image


def unpack(image, root, *mount_points):
    layout = image.layout()

    def blob(descriptor):
        return layout / "blobs" / descriptor["digest"].replace(":", "/")

    (manifest,) = json.loads((layout / "index.json").read_text())["manifests"]
    root.mkdir()
    for layer in json.loads(blob(manifest).read_text())["layers"]:
        tar = ["tar", "-x", "--keep-directory-symlink", "-f", blob(layer), "-C", root]
        subprocess.run(tar, check=True)
    for folder in mount_points:
        (root / folder).mkdir(exist_ok=True)


class DatabaseServer:
    def __init__(self, engine, folder, images, version=None, **spec):
        self._spec = spec
        packages = [f"pg{name}" for name in spec.get("extensions", [])]
        self.engine = ENGINES[engine]
        if "pgpostgis" in packages:
            engine, packages = "postgis", []
        self.folder = folder
        self._root, self._image = _unpacked(
            engine, version or self.engine.versions[0], images, *packages
        )
        _make_volumes(folder)
        self.log = folder / "server.log"
        self._process = None

    def __enter__(self):
        self.start("Canary1")
        return self

    def __exit__(self, *_):
        self.kill()
        print(self.log.read_text()[-3000:])

    def start(self, password):
        spec = DatabaseSpec(engine=self.engine.name, backup={"keep": 2}, **self._spec)
        named, login = Names(Key("team", "shop")), DatabaseLogin(password, "salt")
        planned = plan(named, spec, DatabaseStatus(), ObservedDatabase(), Settings(), login)
        cron_job = backups.cron_job(named, self.engine, spec.backup, "", named.server)
        self._archive = _container(archive.deployment(named, "", ""))
        self.password = password
        self._server = _container(dict(planned.children)[kinds.STATEFULSET])
        pod = dict(planned.children)[kinds.STATEFULSET]["spec"]["template"]["spec"]
        self._first_steps = pod.get("initContainers", [])
        self._backup = _container(cron_job["spec"]["jobTemplate"])
        with self.log.open("ab") as log:
            self._process = subprocess.Popen(
                self._isolated(self.folder, self._server["command"]),
                env=self._env(self._server),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        eventually(self._is_ready, every=0.1)

    def kill(self):
        kill_init(self._process)
        self._process.wait()

    def restart(self, password=None):
        self.kill()
        self.start(password or self.password)

    def run(self, command, stdin=b"", check=True, container=None, **env):
        done = subprocess.run(
            self._inside(command),
            input=stdin,
            env=self._env(container or self._server) | env,
            capture_output=True,
        )
        assert not (check and done.returncode), done.stderr.decode()
        return done

    def back_up(self, job="shop-db-backup-29000000", **options):
        """By default as a Job of the schedule."""
        return self.run(self._backup["command"], container=self._backup, JOB=job, **options)

    def start_archive(self):
        """In a process namespace of its own, so that all of it ends together, as a Pod's does."""
        (init,) = psutil.Process(self._process.pid).children()
        enter = ["/usr/bin/nsenter", f"--target={init.pid}", "--mount", "--net"]
        isolate = [
            "/usr/bin/unshare",
            "--pid",
            "--fork",
            "--kill-child",
            "--mount-proc",
            f"--root={self._root}",
        ]
        self.run(["rm", "-f", "/tmp/following"])
        return subprocess.Popen(
            [*enter, *isolate, "--setuid=999", "--setgid=999", *self._archive["command"]],
            env=self._env(self._archive),
            stdin=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
        )

    def drill(self, dump):
        """Runs a drill's container on empty volumes. Returns its exit code and its last words."""
        named, folder = Names(Key("team", "shop")), Path(mkdtemp(dir=self.folder))
        _make_volumes(folder)
        (folder / "scratch/dump").write_bytes(dump)
        restic, resources = containers.Restic("", BackupStoreSpec(), ""), self._server["resources"]
        pod = containers.drill(restic, named, self.engine, "", resources)
        if self._first_steps:
            postgis.adapt(pod)
        (container,) = pod["containers"]
        command = [
            word.replace(containers.DUMP_FILE, "/scratch/dump") for word in container["command"]
        ]
        then_report = ["sh", "-ec", '"$@"; cat /dev/termination-log', "drill", *command]
        done = subprocess.run(
            self._isolated(folder, then_report), env=self._env(container), capture_output=True
        )
        return done.returncode, (done.stdout or done.stderr).decode().strip()

    def rehearse(self, copy, client):
        """Runs a copy's containers in turn. Returns what `client` prints, and where it listens."""
        folder = Path(mkdtemp(dir=self.folder))
        _make_volumes(folder)

        def words(container):
            return [word.replace("/work/dump", "/scratch/dump") for word in container["command"]]

        if copy.filling:
            dump, load = copy.filling
            self.run(words(dump), container=dump)
            (self.folder / "scratch/dump").rename(folder / "scratch/dump")
            subprocess.run(self._isolated(folder, words(load)), env=self._env(load), check=True)
        ready = shlex.join(copy.server["startupProbe"]["exec"]["command"])
        then = f'"$@" >&2 & until {ready} >&2; do kill -0 $!; sleep 0.2; done; {shlex.join(client)}'
        command = ["sh", "-ec", f"{then}; netstat -ltn", "copy", *words(copy.server)]
        said = subprocess.check_output(
            self._isolated(folder, command), env=self._env(copy.server), text=True
        )
        return said.splitlines()[0], re.findall(r"tcp +[0-9]+ +[0-9]+ (\S+)", said)

    def _isolated(self, folder, command):
        isolate = ["/usr/bin/unshare", "--mount", "--net", "--ipc", "--pid", "--fork"]
        return [
            *isolate,
            "--kill-child",
            "/bin/sh",
            "-ec",
            MOUNT,
            "enter",
            self._root,
            folder,
            *command,
        ]

    def is_archiving(self):
        return (
            self.run(self._archive["startupProbe"]["exec"]["command"], check=False).returncode == 0
        )

    @contextmanager
    def small_disk(self, path):
        """Hides the folder under a file system of 1 MiB."""
        (init,) = psutil.Process(self._process.pid).children()
        enter, target = ["nsenter", f"--target={init.pid}", "--mount"], f"{self._root}{path}"
        subprocess.run(
            [*enter, "mount", "-t", "tmpfs", "-o", "size=1m", "small", target], check=True
        )
        yield
        subprocess.run([*enter, "umount", target], check=True)

    def forget_account(self):
        """Only the server's own container gets one. Those that copy its data have none."""
        (init,) = psutil.Process(self._process.pid).children()
        enter = ["nsenter", f"--target={init.pid}", "--mount"]
        subprocess.run([*enter, "umount", f"{self._root}/etc/passwd"], check=True)

    def _inside(self, command):
        (init,) = psutil.Process(self._process.pid).children()
        enter = ["/usr/bin/nsenter", f"--target={init.pid}", "--mount", "--net", "--ipc", "--pid"]
        return [*enter, "--root", "--wd", "--setuid=999", "--setgid=999", *command]

    def arguments(self):
        """Of every process in it."""
        found = []
        for child in psutil.Process(self._process.pid).children(recursive=True):
            # The backend of a connection that just closed may end while it is read.
            with suppress(psutil.NoSuchProcess):
                found += child.cmdline()
        assert found
        return found

    def _is_ready(self):
        if self._process.poll() is not None:
            raise RuntimeError(f"the server stopped:\n{self.log.read_text()[-3000:]}")
        children = psutil.Process(self._process.pid).children()
        has_entered = children and children[0].uids().real == USER
        return has_entered and self.run(self.engine.ready, check=False).returncode == 0

    def _env(self, container):
        given = {one["name"]: one.get("value", self.password) for one in container["env"]}
        if any(one["mountPath"] == "/etc/passwd" for one in container.get("volumeMounts", [])):
            given["ACCOUNT"] = self._first_steps[0]["command"][-1]
        return {"PATH": database_images.PATH, **self._image.env, **given}


def _container(workload):
    return workload["spec"]["template"]["spec"]["containers"][0]


def _make_volumes(folder):
    for volume in ("data", "dumps", "archive", "scratch"):
        (folder / volume / "lost+found").mkdir(parents=True)
        os.chown(folder / volume, 0, USER)
        (folder / volume).chmod(0o2775)
