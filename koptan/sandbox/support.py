"""Where the sandbox can run. Imports nothing that other platforms lack."""

import platform

from packaging.version import Version

from koptan.errors import Problem
from koptan.reasons import Reason

# Debian 12's, whose programs run with this machine's.
OLDEST_GLIBC = "2.36"


def obstacle() -> str:
    """What this machine is, if the sandbox can't run on it."""
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        return f"{platform.system()} on {platform.machine()}"
    library, version = platform.libc_ver()
    if library != "glibc":
        return "a Linux without glibc"
    return f"a Linux with glibc {version}" if Version(version) < Version(OLDEST_GLIBC) else ""


def require_supported_platform() -> None:
    if found := obstacle():
        raise Problem(
            Reason.UNSUPPORTED_PLATFORM,
            f"the sandbox needs Linux on x86-64 with glibc {OLDEST_GLIBC} or later, and this is"
            f" {found}. Use kind or an existing cluster instead: see docs/getting-started.md",
        )
