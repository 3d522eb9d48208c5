"""Makes a stand-in quicker on an emulated processor, which pays for each byte and each compile."""

from collections.abc import Sequence
from fnmatch import fnmatch
from pathlib import Path

from koptan.sandbox import cache, tools
from koptan.sandbox.process import run

_WORTH_STRIPPING = 200_000  # bytes


def slimmed(root: Path, unused: Sequence[str]) -> Path:
    """A copy of conda packages with no debugging symbols, and with Python's modules compiled."""

    def fill(folder: Path) -> None:
        run(["cp", "-al", f"{root}/.", folder])
        for file in list(folder.rglob("*")):
            is_used = not any(fnmatch(str(file.relative_to(folder)), f"{one}*") for one in unused)
            if is_used and _is_a_large_program(file):
                _strip(file)
        # pip comes with no bytecode, and most of the standard library's is out of date.
        for modules in folder.glob("lib/python3.*/os.py"):
            flags = ["-qq", "-j0", "-x", "/(tests?|idlelib|lib2to3)/"]
            run([folder / "bin/python3", "-I", "-m", "compileall", *flags, modules.parent])

    return cache.folder(f"slim/{root.name}-{cache.fingerprint(unused)}", fill)


def _is_a_large_program(file: Path) -> bool:
    if file.is_symlink() or not file.is_file() or file.stat().st_size < _WORTH_STRIPPING:
        return False
    with file.open("rb") as content:
        return content.read(4) == b"\x7fELF"


def _strip(file: Path) -> None:
    """Into a new file, as the old one is a hard link into the cache of packages."""
    stripped = file.with_name(f"{file.name}.stripped")
    command: list[str | Path] = [tools.program("strip"), "--strip-unneeded", "-o", stripped, file]
    run(command, env=tools.libraries("strip"))
    stripped.replace(file)
