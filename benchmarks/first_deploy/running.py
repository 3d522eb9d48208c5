"""Runs a built image as its spec says, with real databases, in a network of its own."""

import ctypes
import re
import secrets
import socket
import subprocess
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from benchmarks.first_deploy.visit import HOST, Failed, Probe, Visitor
from koptan.api.failure import Failure
from koptan.api.release import Resources
from koptan.api.service import ServiceSpec
from koptan.client.first_deploy.proposal import Proposal
from koptan.client.first_deploy.symptoms import SOCKET_TABLES
from koptan.reasons import Reason
from koptan.release.data import random_value
from koptan.release.variables import ADDRESS_FORMS
from koptan.shell import ShellLine
from koptan.stacks import DockerfilePlan
from koptan.units import parse_quantity
from tests.support.building.buildah import Buildah
from tests.support.building.container import Container
from tests.support.building.database_server import DatabaseServer

IMAGE = "localhost/app"
NEW_NETWORK = 0x40000000  # CLONE_NEWNET
START_SECONDS, RELEASE_SECONDS = 60, 180


class Running:
    def __init__(
        self,
        spec: ServiceSpec,
        plan: DockerfilePlan,
        proposal: Proposal,
        probe: Probe,
        buildah: Buildah,
    ) -> None:
        self.spec, self.commands, self.probe, self.buildah = spec, plan.commands, probe, buildah
        self.engines, self.setup = proposal.databases, proposal.setup
        self.peak = 0
        self.env: dict[str, str] = {}

    def apart(self, work: Path, images: Path, logs: Path) -> str:
        """Moves its thread to the new network. The servers' images are unpacked in `images`."""
        self.work, self.logs = work, logs
        # First, as their programs may have to be downloaded.
        self.servers = {
            use.name: DatabaseServer(self.engines[use.name], work / use.name, images)
            for use in self.spec.databases
        }
        if ctypes.CDLL(None, use_errno=True).unshare(NEW_NETWORK):
            raise OSError(ctypes.get_errno(), "cannot make a network namespace; run this as root")
        _ip("link set lo up")
        with ExitStack() as stack:
            self._set_variables(stack)
            if self.spec.release:
                self._run_once("release", self.spec.release.command or self.commands["release"])
            workers = {
                one.name: stack.enter_context(
                    self._start(one.name, one.command or self.commands[one.name])
                )
                for one in self.spec.processes
            }
            said = self._visit() if self.spec.replicas else ["no web process"]
            time.sleep(3 * bool(workers))
            for name, worker in workers.items():
                self._watch(name, worker)
        return ", ".join([*said, *workers, f"{self.peak >> 20} MiB of {memory_limit(self.spec)}"])

    def _set_variables(self, stack: ExitStack) -> None:
        self.env = {"KOPTAN_HOST": HOST, "KOPTAN_HOSTS": HOST, "KOPTAN_URL": f"https://{HOST}"}
        self.env["PORT"] = str(self.spec.port)
        self.env |= {name: random_value(name) for name in self.spec.generated_secrets}
        for number, use in enumerate(self.spec.databases):
            parts = self._database(stack, self.servers[use.name], number)
            form = ADDRESS_FORMS.get((self.engines[use.name], use.format), "{uri}")
            self.env[use.variable or "DATABASE_URL"] = form.format(**parts)
            self.env |= {name: parts[part] for name, part in use.variables.items()}
        for variable in self.spec.env:
            self.env[variable.name] = re.sub(
                r"\$\$|\$\((\w+)\)",
                lambda found: self.env.get(found[1], found[0]) if found[1] else "$",
                variable.value or "",
            )
        self.env |= self.probe.env

    def _database(self, stack: ExitStack, server: DatabaseServer, number: int) -> dict[str, str]:
        """Koptan's own server, in a namespace that a cable joins to the app's."""
        server.start(password := secrets.token_hex(12))
        stack.callback(server.kill)
        pid, host = server._process.pid, f"10.77.{number}.2"
        _ip(f"link add db{number} type veth peer name app netns {pid}")
        _ip(f"address add 10.77.{number}.1/24 dev db{number}", f"link set db{number} up")
        _ip(f"address add {host}/24 dev app", "link set app up", beside=pid)
        engine = server.engine
        parts = {"host": host, "port": str(engine.port), "password": password}
        parts |= {"username": engine.username, "database": engine.database}
        uri = "{scheme}://{username}:{password}@{host}:{port}/{database}"
        return parts | {"uri": uri.format(scheme=engine.scheme, **parts)}

    def _start(self, name: str, line: str) -> Container:
        log = self.logs.resolve() / f"{name}.log"
        log.unlink(missing_ok=True)
        volumes = {one.mount_path: self.work / f"volume-{one.name}" for one in self.spec.volumes}
        argv = ShellLine(line).argv() if line else None
        return Container(self.buildah, IMAGE, log, self.env, argv, volumes, self.spec.port)

    def _run_once(self, name: str, line: str) -> None:
        deadline = time.monotonic() + RELEASE_SECONDS
        with self._start(name, line) as job:
            while job.process.poll() is None and time.monotonic() < deadline:
                self._measure(name, job)
                time.sleep(0.1)
            if job.process.poll() != 0:
                raise _failed(f"the {name} command fails", Reason.RELEASE_COMMAND_FAILED, name, job)

    def _visit(self) -> list[str]:
        visitor, probe = Visitor(self.spec.port), self.probe
        with self._start("web", self.spec.command) as web:
            self._await_port(web)
            if self.setup:
                self._run_once("setup", self.setup.command)
            if self.spec.health_check:
                visitor.look(self.spec.health_check.path)
            said = ["page", f"{visitor.look(probe.page)} assets"]
            said.append("a write" if visitor.write(probe) else "nothing to write to")
            self._watch("web", web)
        if probe.read:
            with self._start("web-again", self.spec.command) as web:
                self._await_port(web)
                visitor.read(probe.read, "in a new container")
            said.append("kept by a new container")
        return said

    def _await_port(self, web: Container) -> None:
        deadline = time.monotonic() + START_SECONDS
        while time.monotonic() < deadline:
            self._watch("web", web)
            with suppress(OSError), socket.create_connection(("127.0.0.2", self.spec.port), 1):
                return
            time.sleep(0.2)
        shut = _failed(
            f"nothing listens on port {self.spec.port}", Reason.NOT_LISTENING, "web", web
        )
        if web.has("/bin/cat"):  # as the deploy needs it
            own = (table.replace("/proc", "/proc/thread-self") for table in SOCKET_TABLES)
            shut.sockets = "".join(Path(table).read_text() for table in own)
        raise shut

    def _watch(self, name: str, container: Container) -> None:
        if container.process.poll() is not None:
            what = f"{name} exits with {container.process.returncode}"
            raise _failed(what, Reason.EXITED, name, container)
        self._measure(name, container)

    def _measure(self, name: str, container: Container) -> None:
        """Memory that no file backs, which is what a limit can't reclaim."""
        used = 0
        with suppress(psutil.Error, OSError):
            for process in psutil.Process(container.process.pid).children(recursive=True):
                status = Path(f"/proc/{process.pid}/status").read_text()
                used += sum(map(int, re.findall(r"RssAnon:\s*(\d+)", status))) << 10
        self.peak = max(self.peak, used)
        if used > parse_quantity(limit := memory_limit(self.spec)):
            what = f"{name} uses {used >> 20} MiB, over its limit of {limit}"
            raise _failed(what, Reason.OUT_OF_MEMORY, name, container)


def memory_limit(spec: ServiceSpec) -> str:
    limits = spec.resources and spec.resources.limits
    return str((limits and limits.memory) or Resources().memory_limit)


def _failed(what: str, reason: Reason, process: str, container: Container) -> Failed:
    return Failed(what, Failure(reason=reason, process=process), container.log)


def _ip(*commands: str, beside: int = 0) -> None:
    enter = ["nsenter", f"--target={beside}", "--net"] if beside else []
    subprocess.run([*enter, "ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)
