"""Ends what `unshare --pid --fork` has started."""

from contextlib import suppress

import psutil


def kill_init(process):
    """The rest of the namespace ends with its first process, which may just have ended itself."""
    if process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            for child in psutil.Process(process.pid).children():
                child.kill()
