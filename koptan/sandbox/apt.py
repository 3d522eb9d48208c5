"""Debian's packages, fetched by this machine's apt whatever system it belongs to."""

import os
import re
import shutil
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import unquote

from koptan.errors import Problem
from koptan.reasons import Reason
from koptan.sandbox import cache
from koptan.sandbox.process import run

KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")
_LISTS_SECONDS = 6 * 3600


def download(
    release: str, packages: Sequence[str], dependencies: bool, without: Sequence[str]
) -> list[Path]:
    """The packages' files. `without` holds regular expressions for dependencies to leave out."""
    _require_apt()
    with cache.locked(_state(release)):
        _update_lists(release)
        needed = _dependencies(release, packages) if dependencies else []
        kept = [name for name in needed if not any(re.fullmatch(w, name) for w in without)]
        wanted = sorted({*packages, *kept})
        _apt(release, "download", *wanted)
        archives = sorted(
            (_state(release) / "archives").glob("*.deb"), key=lambda a: a.stat().st_mtime
        )
    newest = {unquote(archive.name.split("_")[0]): archive for archive in archives}
    return [newest[name] for name in wanted]


def unpack(archive: Path, folder: Path) -> None:
    # Not `dpkg -x`, which would replace the /bin and /lib links with folders.
    with subprocess.Popen(["dpkg-deb", "--fsys-tarfile", archive], stdout=subprocess.PIPE) as deb:
        tar = ["tar", "-x", "--keep-directory-symlink", "--no-same-owner", "-C", str(folder)]
        failed = subprocess.run(tar, stdin=deb.stdout).returncode
    if failed or deb.returncode:
        raise Problem(Reason.INSTALL_FAILED, f"could not unpack {archive}; delete it and try again")


def _require_apt() -> None:
    found = {
        "apt": shutil.which("apt-get"),
        "dpkg": shutil.which("dpkg-deb"),
        "debian-archive-keyring": KEYRING.exists(),
    }
    if missing := [package for package, is_there in found.items() if not is_there]:
        raise Problem(
            Reason.TOOL_MISSING,
            "the sandbox is made of Debian's packages; to fetch and verify them, install your"
            f" system's {' and '.join(missing)}",
        )


def _state(release: str) -> Path:
    return cache.root() / f"apt-{release}"


def _sources(release: str) -> str:
    mirror = os.environ.get("KOPTAN_DEBIAN_MIRROR", "http://deb.debian.org/debian").rstrip("/")
    suites = [f"{mirror} {release}", f"{mirror} {release}-updates"]
    suites.append(f"{mirror}-security {release}-security")
    return "".join(f"deb [arch=amd64 signed-by={KEYRING}] {suite} main\n" for suite in suites)


def _apt(release: str, *arguments: str) -> str:
    """apt-get with this machine's proxy, but none of its sources, pins or installed packages."""
    state = _state(release)
    options = {
        "Dir::Etc::sourcelist": state / "sources.list",
        "Dir::Etc::sourceparts": state / "empty",
        "Dir::Etc::preferences": os.devnull,
        "Dir::Etc::preferencesparts": state / "empty",
        "Dir::State::status": os.devnull,
        "Dir::State::lists": state / "lists",
        "Dir::Cache": state,
        "Dir::Cache::pkgcache": "pkgcache.bin",
        "Dir::Cache::srcpkgcache": "srcpkgcache.bin",
        "APT::Default-Release": "",
        "Debug::NoLocking": "true",
        "Acquire::Retries": "3",
        "Acquire::Languages": "none",
    }
    flags = [f"-o{name}={value}" for name, value in options.items()]
    env = {**os.environ, "LC_ALL": "C"}
    return run(["apt-get", "-q", *flags, *arguments], cwd=state / "archives", env=env)


def _update_lists(release: str) -> None:
    updated = _state(release) / f"updated-{cache.fingerprint(_sources(release))}"
    if updated.exists() and time.time() - updated.stat().st_mtime < _LISTS_SECONDS:
        return
    for stale in _state(release).glob("updated-*"):
        stale.unlink()
    for name in ("lists/partial", "archives/partial", "empty"):
        (_state(release) / name).mkdir(parents=True, exist_ok=True)
    (_state(release) / "sources.list").write_text(_sources(release))
    _apt(release, "update", "--error-on=any")
    updated.touch()


def _dependencies(release: str, packages: Sequence[str]) -> list[str]:
    plan = _apt(release, "install", "--simulate", "--no-install-recommends", *packages)
    return re.findall(r"^Inst (\S+)", plan, re.MULTILINE)
