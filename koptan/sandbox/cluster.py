"""Starts the parts of the embedded cluster in order, and stops them in reverse."""

import shlex
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx

from koptan.sandbox import (
    database_images,
    disk,
    hardening,
    ingress,
    qemu,
    standins,
    tool_images,
    tools,
    volumes,
)
from koptan.sandbox.access import proxy_variables
from koptan.sandbox.controlplane import ControlPlane
from koptan.sandbox.gitserver import GitServer
from koptan.sandbox.guest_process import Guest
from koptan.sandbox.images import StandInImage
from koptan.sandbox.object_store import ObjectStore
from koptan.sandbox.operator import start_operator
from koptan.sandbox.package_mirror import PackageMirror, package_folder
from koptan.sandbox.process import Daemon, free_port
from koptan.sandbox.registry import Registry
from koptan.sandbox.running import Sandbox
from koptan.sandbox.tunnel import api_server_tunnel

HOST_PROGRAMS = ("etcd", "kubectl", "skopeo", "docker-registry", "traefik", "weed")


@contextmanager
def cluster(
    folder: Path,
    *,
    online: bool,
    operator: bool,
    report: Callable[[str], None],
    harden: Sequence[str] = (),
) -> Iterator[tuple[Sandbox, list[Daemon]]]:
    """A ready cluster, and the processes that it is made of."""
    guest_files = prepare(report)
    with ExitStack() as stack:
        report("Starting the node, the control plane, a registry and a git server")
        proxy_port = free_port()
        flags = stack.enter_context(api_server_tunnel(proxy_port))
        git = stack.enter_context(GitServer(folder / "git", record=False, create_on_push=True))
        registry = stack.enter_context(Registry(folder / "registry"))
        packages = stack.enter_context(PackageMirror(package_folder()))
        plane = ControlPlane(folder, controllers=["*"], scheduler=True, api_flags=flags)
        store = ObjectStore(folder / "store")
        proxy_url = f"http://127.0.0.1:{proxy_port}"
        sandbox = Sandbox(
            str(folder),
            git.url,
            registry.host,
            proxy_url,
            online,
            operator,
            http_port=free_port(),
            https_port=free_port(),
            packages_url="" if online else packages.url,
            hardening=sorted(harden),
            store=store.variables,
        )

        # The guest is the slowest to start, and waits for the API server by itself.
        boot_files = qemu.write_boot_files(folder / "boot.tar", _node_files(plane, sandbox))
        command = qemu.command(
            guest_files,
            boot_files,
            "online" if online else "offline",
            proxy_port,
            apparmor=hardening.APPARMOR in harden,
        )
        guest = Guest(command, folder / "node.log", qemu.environment(folder))
        stack.callback(guest.stop)
        stack.enter_context(plane)
        daemons = [guest, registry.daemon, *plane.daemons.values()]

        report("Installing Koptan's resource definitions")
        sandbox.install_crds()
        plane.apply(*volumes.storage_objects())
        daemons.append(
            stack.enter_context(ingress.traefik(sandbox, proxy_port, folder / "traefik.log"))
        )
        daemons.append(stack.enter_context(store).daemon)
        guest.check()
        if not online:
            report("Publishing stand-in base images")
            standins.publish(registry, *standins.RECIPES)
            database_images.publish(registry)
            tool_images.publish(registry)
        if operator:
            report("Starting the operator")
            daemons.append(start_operator(sandbox, folder / "operator.log"))
            stack.callback(daemons[-1].stop)

        speed = "with KVM" if qemu.accelerated() else "emulated, as there is no KVM here"
        report(f"Waiting for the node ({speed})")
        guest.wait_until(lambda: _serves_pods(sandbox), timeout=900, every=0.5)
        yield sandbox, daemons


def prepare(report: Callable[[str], None]) -> Path:
    """Fill the cache, and return the folder of the guest's files."""
    report("Fetching what the cache lacks (a few minutes the first time)")
    with ThreadPoolExecutor(2) as pool:
        installs = [pool.submit(tools.emulator)]
        installs += [pool.submit(tools.program, name) for name in HOST_PROGRAMS]
        # Assembling the disk leaves a processor free.
        recipes = (standins.nginx, *tool_images.RECIPES.values())
        installs += [pool.submit(_pack, recipe) for recipe in recipes]
        guest_files = disk.prepare(report)
    for install in installs:
        install.result()
    return guest_files


def _pack(recipe: Callable[[], StandInImage]) -> Path:
    return recipe().layout()


def _node_files(plane: ControlPlane, sandbox: Sandbox) -> dict[str, str | Path]:
    serving = plane.ca.issue("kubelet", "10.0.2.15")
    files: dict[str, str | Path] = {
        "kubeconfig": plane.kubeconfig,
        "ca.crt": plane.ca.cert,
        "kubelet.crt": serving.cert,
        "kubelet.key": serving.key,
        "volumes": "\n".join(volumes.FOLDERS.values()),
        **hardening.boot_files(sandbox.hardening),
    }
    if sandbox.online:
        exports = [f"export {n}={shlex.quote(value)}\n" for n, value in proxy_variables().items()]
        return {**files, "proxy.env": "".join(exports)}
    for public in standins.MIRRORED:
        # With `server` too, containerd has no public host to fall back to.
        mirror = f'"http://{sandbox.registry_host}/v2/{public}"'
        files[f"mirrors/{public}/hosts.toml"] = (
            f"server = {mirror}\noverride_path = true\n[host.{mirror}]\noverride_path = true\n"
        )
    return files


def _serves_pods(sandbox: Sandbox) -> bool:
    if not sandbox.node_is_ready():
        return False
    # Any answer from the API server's own Service shows that DNS and kube-proxy work.
    with suppress(httpx.TransportError):
        return "HTTPS server" in sandbox.get("default", "kubernetes", port=443).text
    return False
