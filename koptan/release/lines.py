"""The lines that a release runs, and how a line becomes a container's command.

A line replaces the image's ENTRYPOINT and CMD, so it runs alike in every image.
"""

import re

from koptan.api.artifact import Artifact
from koptan.api.release import EffectiveSettings
from koptan.api.run import RELEASE, WEB
from koptan.errors import Problem
from koptan.reasons import Reason
from koptan.shell import ShellLine

_VARIABLE = re.compile(r"\$(?:([A-Za-z_]\w*)|\{([A-Za-z_]\w*)\})")


def check_lines(settings: EffectiveSettings, artifact: Artifact) -> None:
    """Raise unless every line can be run."""
    lines = {WEB: settings.command, RELEASE: settings.release.command if settings.release else ""}
    lines |= {process.name: process.command for process in settings.processes}
    lines |= {f"cron entry {entry.name}": entry.command for entry in settings.cron}
    for name, line in lines.items():
        fault = line and fault_of(line, artifact.has_shell)
        if fault:
            raise Problem(Reason.DEPLOYMENT_FAILED, f"cannot run the command of {name}: {fault}")


def command(line: str, has_shell: bool) -> list[str]:
    if not has_shell:
        # The kubelet puts in the variables, which it spells $(NAME).
        return [_VARIABLE.sub(r"$(\1\2)", word) for word in ShellLine(line).words]
    return [literal(word) for word in ShellLine(line).argv()]


def literal(word: str) -> str:
    """Keep the kubelet from reading $(NAME) and $$ in it."""
    return word.replace("$", "$$")


def fault_of(line: str, has_shell: bool) -> str:
    """Why the line can't be run, or the empty string."""
    if fault := ShellLine(line).fault:
        return fault
    if not has_shell and ShellLine(_VARIABLE.sub("x", line)).needs_shell:
        return "the image has no shell; give one program with its arguments"
    return ""
