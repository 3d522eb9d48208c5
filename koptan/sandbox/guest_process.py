"""The qemu process, which is started again if its guest does not boot."""

import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from koptan.errors import Problem
from koptan.reasons import Reason
from koptan.sandbox.process import Command, Daemon

# boot.sh prints it, some five seconds into an emulated boot.
BOOTED = b"the guest has booted"
STARTS_AGAIN = "got no further, so the guest starts again."
# For each boot. Later ones get longer, in case the machine is merely slow.
PATIENCE_SECONDS = (40.0, 80.0, 160.0)


class Guest(Daemon):
    """An emulated kernel can hang or panic as it starts, when the machine is busy."""

    def __init__(
        self,
        command: Command,
        log: Path,
        env: Mapping[str, str],
        patience: Sequence[float] = PATIENCE_SECONDS,
    ) -> None:
        self._command, self._env, self._patience = command, env, patience
        self._boots = 0
        self._has_booted = False
        self._boot(log)

    def check(self) -> None:
        code = self.process.poll()
        self._has_booted = self._has_booted or BOOTED in self.log.read_bytes()
        # After a panic qemu exits with 0. Another code is qemu's own refusal, which would recur.
        is_stuck = code == 0 or (code is None and time.monotonic() > self._deadline)
        if is_stuck and not self._has_booted:
            self._boot_again()
        else:
            super().check()

    def _boot(self, log: Path) -> None:
        self._deadline = time.monotonic() + self._patience[self._boots]
        self._boots += 1
        super().__init__(self._command, log, self._env)

    def _boot_again(self) -> None:
        self.stop(grace=0)
        if self._boots == len(self._patience):
            raise Problem(
                Reason.GUEST_SILENT,
                f"the node did not boot in {self._boots} tries; try again when this machine is"
                f" less busy. {self.log} ends:\n{self.last_words()}",
            )
        with self.log.open("a") as log:
            print(f"\nBoot {self._boots} {STARTS_AGAIN}", file=log)
        self._boot(self.log)
