"""Finds the chart, and renders it with Helm."""

import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from koptan.errors import Problem
from koptan.reasons import Reason

_PACKAGE = Path(__file__).parents[1]
# A wheel carries the chart inside the package; a checkout has it beside the package.
FOLDER = _PACKAGE / "chart" if (_PACKAGE / "chart").is_dir() else _PACKAGE.parent / "chart"
RELEASE = "koptan"
NAMESPACE = "koptan-system"


def template(arguments: Sequence[str], helm: Path | None = None, release: str = RELEASE) -> str:
    program = helm or shutil.which("helm")
    if not program:
        raise Problem(
            Reason.TOOL_MISSING,
            "--set and --values need the helm program on PATH, only to render the chart;"
            " install it, or leave them out and edit the printed YAML",
        )
    done = subprocess.run(
        [program, "template", release, FOLDER, *arguments], capture_output=True, text=True
    )
    if done.returncode:
        raise Problem(Reason.INVALID_VALUES, done.stderr.strip().removeprefix("Error: "))
    return done.stdout
