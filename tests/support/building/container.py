"""Run a built image as a container runtime would: as its own user, and as process 1."""

import os
import signal
import subprocess
from pathlib import Path

import httpx
import psutil

from koptan.sandbox.process import free_port
from tests.support.building.namespaces import kill_init
from tests.support.wait import eventually

# The mounts exist only in the new namespace. `buildah run` under chroot makes no PID namespace.
ENTER = """
root=$1 folder=$2 user=$3; shift 3
while [ "$1" != -- ]; do mkdir -p "$root$2"; mount --bind "$1" "$root$2"; shift 2; done; shift
mkdir -p "$root/dev" "$root/proc"
mount --rbind /dev "$root/dev"
[ -s "$root/etc/hosts" ] || echo '127.0.0.1 localhost' > "$root/etc/hosts"
mount -t proc proc "$root/proc"
exec unshare --root "$root" --wd "$folder" --setuid "${user%:*}" --setgid "${user#*:}" -- "$@"
"""


class Container:
    def __init__(self, buildah, image, log, variables=None, argv=None, volumes=None, port=None):
        """`volumes` has a folder of this machine for each mount path."""
        self.config = buildah.config(image)
        self.root = Path(buildah("mount", buildah.container(image)).stdout.strip())
        self.root.chmod(0o755)
        self.port = port or free_port()
        self.log = log
        log.touch()
        log.chmod(0o666)  # nginx opens /dev/stdout again, as its own user
        argv = argv or [*self.config.get("Entrypoint", []), *self.config.get("Cmd", [])]
        env = dict(item.split("=", 1) for item in self.config["Env"])
        env |= variables or {}
        env |= {"PORT": str(self.port), "PATH": f"{env['PATH']}:/usr/bin:/bin"}
        place = [self.root, self.config.get("WorkingDir") or "/", self._user()]
        for path, folder in (volumes or {}).items():
            folder.mkdir(exist_ok=True)
            folder.chmod(0o777)  # as an fsGroup would
            place += [folder, path]
        isolate = ["/usr/bin/unshare", "--mount", "--pid", "--fork", "--kill-child"]
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                [*isolate, "/bin/sh", "-ec", ENTER, "enter", *place, "--", *argv],
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,  # Apache signals its whole process group
            )

    def _user(self):
        user = self.config.get("User") or "0"
        if user[0].isdigit():
            return user
        accounts = (line.split(":") for line in (self.root / "etc/passwd").read_text().split("\n"))
        return next(f"{one[2]}:{one[3]}" for one in accounts if one[0] == user.partition(":")[0])

    def __enter__(self):
        return self

    def __exit__(self, *_):
        kill_init(self.process)
        self.process.wait()

    def get(self, path="/", headers=None):
        def answer():
            if self.process.poll() is not None:
                raise RuntimeError(f"the app stopped:\n{self.log.read_text()[-3000:]}")
            try:
                # An app that listens only on 127.0.0.1 does not answer here, nor would it in a Pod.
                url = f"http://127.0.0.2:{self.port}{path}"
                # From another address than 127.0.0.1, which servers trust as a proxy by default.
                with httpx.Client(
                    transport=httpx.HTTPTransport(local_address="127.0.0.3")
                ) as client:
                    return client.get(url, headers=headers, timeout=60)
            except httpx.TransportError:
                return None

        return eventually(answer)

    @property
    def init(self):
        (child,) = psutil.Process(self.process.pid).children()
        return child

    def terminate(self):
        """Send SIGTERM to process 1 alone, as the kubelet does, and wait for the exit code."""
        os.kill(self.init.pid, signal.SIGTERM)
        return self.process.wait(60)

    def has(self, path):
        return os.path.lexists(self.root / path.lstrip("/"))
