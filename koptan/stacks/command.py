"""Start commands, as the stacks read them."""

import posixpath
from dataclasses import dataclass

from koptan.errors import Problem
from koptan.reasons import Reason
from koptan.shell import ASSIGNMENT, ShellLine


@dataclass(frozen=True)
class Command(ShellLine):
    """A line of shell, and where it came from."""

    source: str

    def __post_init__(self) -> None:
        if self.fault:
            message = f"cannot use the start command from {self.source}: {self.fault}"
            raise Problem(Reason.DISCOVERY_FAILED, message, "build.startCommand")

    @property
    def programs(self) -> list[str]:
        """What each step runs, and the script that it hands to a shell."""
        found, expected = [], True
        for word in self.words:
            if word in ("&&", ";", "|", "&"):
                expected = True
            elif expected and not ASSIGNMENT.match(word):
                found.append(word)
                expected = word in ("env", "exec", "sh", "bash", "bundle")
        return found

    def mentions(self, *programs: str) -> bool:
        return any(posixpath.basename(word) in programs for word in self.words)

    @property
    def last_words(self) -> list[str]:
        """The last program and its arguments, as typed; empty if no more can be appended."""
        words = [token[0] for token in self._last_step() if not ASSIGNMENT.match(token[0])]
        return [] if any(word[0] in "|&()#" for word in words) else words
