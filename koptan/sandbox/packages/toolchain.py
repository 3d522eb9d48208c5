"""What the sandbox needs to know of a language, to serve its packages."""

import os
import shutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from koptan.sandbox.images import StandInImage


@dataclass(frozen=True)
class PackageFetch:
    app: Path  # a copy, which the client may change
    scratch: Path
    dockerfile: str
    named: Sequence[str]  # further packages that the user asked for
    version: str
    mirror: Path


@dataclass(frozen=True)
class Toolchain:
    version_in_tag: str  # a pattern, whose first group is the version
    default_version: str
    image: Callable[[str], StandInImage]
    fetch: Callable[[PackageFetch], None]


def environment(root: Path, **variables: str) -> dict[str, str]:
    """The user's own, with the programs under `root` first."""
    return {**os.environ, "PATH": f"{root / 'bin'}:{os.environ['PATH']}", **variables}


def keep(files: Iterable[Path], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for file in files:
        if not (folder / file.name).exists():
            shutil.move(file, folder)
