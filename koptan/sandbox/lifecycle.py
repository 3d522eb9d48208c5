"""Bring a sandbox up in the background, and take it down."""

import shutil
import sys
import time
from collections.abc import Callable, Collection
from contextlib import ExitStack

from koptan.errors import Problem
from koptan.reasons import Reason
from koptan.sandbox import cache
from koptan.sandbox.running import Home, Sandbox
from koptan.sandbox.support import require_supported_platform


def up(
    home: Home,
    *,
    online: bool = False,
    operator: bool = True,
    report: Callable[[str], None] = print,
    harden: Collection[str] = (),
) -> Sandbox:
    """The sandbox in `home`, started unless it is running."""
    require_supported_platform()
    hardening = sorted(set(harden))
    with cache.locked(home.state):
        if not home.supervisor.pid():
            _start(home, ["online"] * online + ["operator"] * operator + hardening, report)
    sandbox = Sandbox.find(home)
    if (sandbox.online, sandbox.operator, sandbox.hardening) != (online, operator, hardening):
        raise Problem(
            Reason.SANDBOX_DIFFERS,
            f"a sandbox is running {'online' if sandbox.online else 'offline'} and "
            f"{'with' if sandbox.operator else 'without'} the operator, hardened by "
            f"{', '.join(sandbox.hardening) or 'nothing'}, which is not what was "
            "asked for: run `koptan sandbox down` first",
        )
    return sandbox


def timed_steps() -> Callable[[str], None]:
    """A `report` that prints each step with the seconds so far."""
    started = time.monotonic()
    return lambda step: print(f"[{time.monotonic() - started:4.0f}s] {step}", file=sys.stderr)


def down(home: Home) -> bool:
    """Stop the sandbox, delete its state, and say whether it was running."""
    home.console.stop()
    was_running = home.supervisor.stop()
    shutil.rmtree(home.state, ignore_errors=True)
    return was_running


def open_console(home: Home) -> str:
    """Serve the web console until the sandbox goes down, and return its one-time link."""
    kubeconfig = Sandbox.find(home).kubeconfig
    home.console.stop()
    console = home.console.start("koptan", "console", "--no-open", f"--kubeconfig={kubeconfig}")
    assert console.stdout
    with console.stdout as output:
        if link := output.readline().decode().strip():
            return link
    raise Problem(Reason.CONSOLE_FAILED, f"the console did not start: {home.console.last_words()}")


def _start(home: Home, options: list[str], report: Callable[[str], None]) -> None:
    down(home)
    home.state.mkdir(mode=0o700)
    with ExitStack() as on_failure:
        supervisor = home.supervisor.start("koptan.sandbox.supervisor", str(home.path), *options)
        on_failure.callback(home.supervisor.stop)
        assert supervisor.stdout
        with supervisor.stdout as steps:
            for step in steps:
                report(step.decode().strip())
        if not home.addresses.exists():
            supervisor.wait()
            cause = home.supervisor.last_words() or "it was stopped"
            raise Problem(Reason.SANDBOX_FAILED, f"the sandbox did not start: {cause}")
        on_failure.pop_all()
