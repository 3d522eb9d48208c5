"""Run programs: to the end, or as servers with a log file."""

import atexit
import fcntl
import os
import random
import socket
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from itertools import cycle, islice
from pathlib import Path
from shutil import which
from typing import TypeVar

from koptan.errors import Problem
from koptan.reasons import Reason

T = TypeVar("T")
Command = Sequence[str | Path]
# Above those that Linux gives to outgoing connections, which could take one before its server.
SHARED_PORTS = range(61000, 65536)
_ports = cycle(random.SystemRandom().sample(SHARED_PORTS, len(SHARED_PORTS)))


def run(
    command: Command,
    *,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
    stdin: bytes = b"",
) -> str:
    """What the command printed. A failure becomes a Problem that quotes its last words."""
    name = Path(command[0]).name
    try:
        done = subprocess.run(command, cwd=cwd, env=env, input=stdin, capture_output=True)
    except FileNotFoundError:
        raise Problem(Reason.TOOL_MISSING, f"{name} is needed but is not installed") from None
    if done.returncode:
        said = (done.stderr or done.stdout).decode(errors="replace").strip()[-2000:]
        raise Problem(Reason.TOOL_FAILED, f"{name} exited with code {done.returncode}: {said}")
    return done.stdout.decode(errors="replace")


def free_port() -> int:
    """A loopback port in the range that a sandbox's node and Pods share with this machine.

    No other process gets it from here while this one lives, as its server may be slow to listen.
    """
    for port in islice(_ports, len(SHARED_PORTS)):
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", port))
            fcntl.lockf(_port_locks(), fcntl.LOCK_EX | fcntl.LOCK_NB, 1, port)
            return port
    raise Problem(
        Reason.NO_FREE_PORT, f"found no free port from {SHARED_PORTS.start} up on 127.0.0.1"
    )


@cache
def _port_locks() -> int:
    """An empty file. A lock on its byte N reserves port N."""
    path = Path(tempfile.gettempdir(), f"koptan-ports-{os.getuid()}.lock")
    return os.open(path, os.O_WRONLY | os.O_CREAT | os.O_NOFOLLOW, 0o600)


def listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_for(check: Callable[[], T | None], what: str, timeout: float, every: float = 0.2) -> T:
    """The first true value that `check` returns."""
    deadline = time.monotonic() + timeout
    while not (value := check()):
        if time.monotonic() > deadline:
            raise Problem(Reason.TIMEOUT, f"waited {timeout:.0f} s for {what}")
        time.sleep(every)
    return value


class Daemon:
    """A server process, started at once and stopped at the latest when Python exits."""

    def __init__(self, command: Command, log: Path, env: Mapping[str, str] | None = None) -> None:
        self.name = log.stem
        self.log = log
        # The kernel then ends it even if we are killed. It watches the starting thread, not the
        # process, so this is safe from the main thread only.
        if threading.current_thread() is threading.main_thread() and (setpriv := which("setpriv")):
            command = [setpriv, "--pdeathsig=KILL", *command]
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                command, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output
            )
        atexit.register(self.stop)

    def check(self) -> None:
        if (code := self.process.poll()) is not None:
            said = self.last_words()
            raise Problem(
                Reason.SERVER_STOPPED,
                f"{self.name} exited with code {code}. {self.log} ends:\n{said}",
            )

    def last_words(self) -> str:
        return self.log.read_text(errors="replace").strip()[-1500:]

    def wait_until(
        self, ready: Callable[[], object], timeout: float = 180, every: float = 0.2
    ) -> None:
        def alive_and_ready() -> object:
            self.check()
            return ready()

        wait_for(alive_and_ready, f"{self.name} to be ready (see {self.log})", timeout, every)

    def stop(self, grace: float = 5) -> None:
        atexit.unregister(self.stop)
        self.process.terminate()
        try:
            self.process.wait(grace)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
