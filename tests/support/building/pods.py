"""Runs a build Pod's containers on this machine, one after another, and gives the Pod's status.

Each gets its image's files, its volumes, its variables and only its capabilities, in mount and
process namespaces of its own. It shares this machine's network, so it reaches servers on loopback.
"""

import base64
import functools
import json
import re
import shutil
import subprocess
import sys
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from koptan.sandbox import cache, standins, tool_images
from koptan.sandbox.layers import pack

INIT = Path(__file__).with_name("container_init.py")
ISOLATE = ("unshare", "--mount", "--pid", "--fork", "--kill-child")


class Node:
    """`objects` holds the ConfigMaps and Secrets, by name; `images` adds to the stand-ins."""

    def __init__(self, folder, objects=None, images=None):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.objects = {} if objects is None else objects
        self.images = images or {}
        self.logs = {}
        self.resolves_names = True  # without, no public server can be reached
        self.pod_folder = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        shutil.rmtree(self.folder)

    def claim(self, name):
        return self.folder / "claims" / name

    def volume(self, name):
        """A volume of the last Pod."""
        return self.pod_folder / name

    def run(self, pod, until=None, overlay_storage=False):
        """With `overlay_storage`, buildah's volume lies where overlay mounts do not work."""
        self.pod_folder = Path(tempfile.mkdtemp(dir=self.folder))
        self.logs, spec = {}, pod["spec"]
        volumes = {volume["name"]: self._volume(volume) for volume in spec["volumes"]}
        if overlay_storage:
            del volumes["storage"]
        statuses, going = [], True
        for container in (*spec["initContainers"], *spec["containers"]):
            state = {"waiting": {"reason": "PodInitializing"}}
            if going:
                state = {"terminated": self._run(container, volumes)}
                going = state["terminated"]["exitCode"] == 0 and container["name"] != until
            statuses.append({"name": container["name"], "state": state})
        return {
            "phase": "Succeeded" if going else "Failed",
            "initContainerStatuses": statuses[:-1],
            "containerStatuses": statuses[-1:],
        }

    def _volume(self, volume):
        claim = volume.get("persistentVolumeClaim")
        folder = self.claim(claim["claimName"]) if claim else self.volume(volume["name"])
        folder.mkdir(parents=True, exist_ok=True)
        folder.chmod(0o777)
        if "configMap" in volume:
            for key, text in self.objects[volume["configMap"]["name"]]["data"].items():
                (folder / key).write_text(text)
        sources = [source["secret"] for source in volume.get("projected", {}).get("sources", [])]
        for source in [volume["secret"]] if "secret" in volume else sources:
            for item in source["items"]:
                content = self._secret(source.get("secretName") or source["name"], item["key"])
                (folder / item["path"]).write_bytes(content)
                (folder / item["path"]).chmod(source.get("defaultMode", 0o400))
        return folder

    def _secret(self, name, key):
        return base64.b64decode(self.objects[name]["data"][key])

    def _run(self, container, volumes):
        name, security = container["name"], container["securityContext"]
        own = self.images.get(container["image"])
        image, files = (own, _unpacked(own)) if own else _stand_in(container["image"])
        folder = self.pod_folder / f"container-{name}"
        for part in ("upper", "work", "root"):
            (folder / part).mkdir(parents=True)
        message = folder / "termination-log"
        message.touch()
        message.chmod(0o666)
        mounts = [
            [str(volumes[mount["name"]]), mount["mountPath"], mount.get("readOnly", False)]
            for mount in container["volumeMounts"]
            if mount["name"] in volumes
        ]
        (empty := folder / "empty").touch()
        for path in ("/etc/hosts", "/etc/resolv.conf"):
            mounts.append([path if self.resolves_names else str(empty), path, True])
        env, dropped = self._environment(container), security["capabilities"]["drop"]
        command = [*container.get("command", image.entrypoint), *container.get("args", [])]
        plan = {
            "folder": str(folder),
            "image": str(files),
            "mounts": [*mounts, [str(message), "/dev/termination-log"]],
            "workdir": container.get("workingDir", "/"),
            "capabilities": security["capabilities"].get("add", []) if "ALL" in dropped else None,
            "user": security.get("runAsUser", int(image.user or 0)),
            "command": [_expand(word, env) for word in command],
            "env": {"PATH": "/usr/local/bin:/usr/bin", "HOME": "/root", **image.env, **env},
        }
        done = subprocess.run(
            [*ISOLATE, sys.executable, "-I", "-S", INIT],
            input=json.dumps(plan).encode(),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
        self.logs[name] = log = done.stdout.decode(errors="replace")
        return {
            "exitCode": done.returncode,
            "message": message.read_text() or (log[-2048:] if done.returncode else ""),
            "finishedAt": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        }

    def _environment(self, container):
        env = {}
        for variable in container["env"]:
            if ref := variable.get("valueFrom", {}).get("secretKeyRef"):
                env[variable["name"]] = self._secret(ref["name"], ref["key"]).decode()
            else:
                env[variable["name"]] = _expand(variable.get("value", ""), env)
        return env


def _expand(text, env):
    """The kubelet's rule: $(NAME) is replaced if it is defined, and $$ gives $."""
    return re.sub(
        r"\$\$|\$\(([^)]*)\)", lambda m: "$" if m[1] is None else env.get(m[1], m[0]), text
    )


@functools.cache
def _stand_in(name):
    image = (standins.RECIPES | tool_images.RECIPES)[name]()
    return image, _unpacked(image)


def _unpacked(image):
    blobs = [pack(layer) for layer in image.layers]

    def fill(folder):
        for blob in blobs:
            tar = ["tar", "-xf", blob.path, "--keep-directory-symlink", "-C", folder]
            subprocess.run(tar, check=True)

    return cache.folder(f"roots/{cache.fingerprint([blob.digest for blob in blobs])}", fill)
