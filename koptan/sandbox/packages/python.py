"""Python packages, fetched by pip."""

import re
import tomllib
from collections import Counter
from pathlib import Path
from typing import Any

from koptan.errors import Problem
from koptan.reasons import Reason
from koptan.sandbox import standins, tools
from koptan.sandbox.package_mirror import PYTHON
from koptan.sandbox.packages.toolchain import PackageFetch, Toolchain, keep
from koptan.sandbox.process import run

# A generated Dockerfile installs with a shell function, `get`.
_PIP_INSTALL = re.compile(r"(?:\bpip3? install|[&{] +get) ([^&;|}\n]*)")
_REQUIREMENT = re.compile(r"[A-Za-z][-\w]*(\[[-\w,]+\])?([<>=~!][-\w.*,<>=~!]+)?")
_OPTIONS_WITH_VALUES = ("-r", "--requirement", "-c", "--constraint", "-e", "-t", "--target")
_LOCKS = ("uv.lock", "poetry.lock", "pdm.lock")


def named_in(dockerfile: str) -> list[str]:
    """The packages that `pip install` lines name themselves."""
    found = []
    for arguments in _PIP_INSTALL.findall(dockerfile.replace("\\\n", " ")):
        words = [word.strip("'\"") for word in arguments.split()]
        for before, word in zip(["", *words], words, strict=False):
            if before not in _OPTIONS_WITH_VALUES and _REQUIREMENT.fullmatch(word):
                found.append(word)
    return found


def fetch(job: PackageFetch) -> None:
    root, fetched = tools.conda(f"python {job.version}.*", "pip"), job.scratch / "fetched"
    pip: list[str | Path] = [root / "bin/python", "-m", "pip"]
    # Each is resolved alone, as the Dockerfile installs them one after another.
    wishes = [
        ["setuptools", "wheel", "uv", *named_in(job.dockerfile), *job.named],
        _project_requirements(job.app, job.scratch),
    ]
    if (job.app / "requirements.txt").exists():
        wishes.append(["-r", "requirements.txt"])
    for wish in filter(None, wishes):
        run([*pip, "download", "--quiet", "--dest", fetched, *wish], cwd=job.app)
    # The stand-in has no compiler, so what comes as source is built here.
    sources = list(fetched.glob("*.tar.gz"))
    if sources:
        run([*pip, "wheel", "--quiet", "--no-deps", "--wheel-dir", fetched, *sources])
    keep(fetched.iterdir(), job.mirror / PYTHON)


def _project_requirements(app: Path, scratch: Path) -> list[str]:
    """pip's arguments for the dependencies in pyproject.toml, at the versions of a lock file."""
    project = _toml(app / "pyproject.toml")
    wanted = [
        *project.get("project", {}).get("dependencies", []),
        *project.get("build-system", {}).get("requires", []),
    ]
    locked = [p for name in _LOCKS for p in _toml(app / name).get("package", []) if "version" in p]
    # A lock may hold several versions of a package, for several Pythons.
    counts = Counter(package["name"] for package in locked)
    pins = [f"{p['name']}=={p['version']}\n" for p in locked if counts[p["name"]] == 1]
    (scratch / "pins.txt").write_text("".join(pins))
    return ["-c", str(scratch / "pins.txt"), *wanted] if wanted else []


def _toml(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig")) if file.exists() else {}
    except ValueError as error:
        raise Problem(Reason.NO_PACKAGES, f"{file.name} is not valid TOML: {error}") from None


TOOLCHAIN = Toolchain(r"^(3\.\d+)", "3.12", standins.python, fetch)
