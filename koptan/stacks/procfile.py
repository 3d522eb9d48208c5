"""Read a Procfile: the one parser behind the start command, workers and the release command."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from koptan.errors import Problem
from koptan.reasons import Reason
from koptan.shell import MAX_LINE_LENGTH, TOKEN
from koptan.tree import Tree

# In order of preference, and in any letter case. Notepad adds the suffix unasked.
NAMES = ("procfile", "procfile.txt")
PROCESS_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,62}")
# The commands are kept with every image that is built from them.
MAX_PROCESSES = 30
# Lines that people keep in a Procfile to run by hand.
ONE_OFF = frozenset(["console", "shell", "rake", "test", "migrate", "seed", "setup", "postdeploy"])
# Heroku's buildpacks add these scripts, which only tune the program that the line goes on to name.
WRAPPER = re.compile(r"(?:\./)?(bin/start-pgbouncer(?:-stunnel)?|jemalloc\.sh) +")


@dataclass(frozen=True)
class Procfile:
    path: str = ""  # empty if there is none
    commands: dict[str, str] = field(default_factory=dict)
    warnings: tuple[str, ...] = ()


def process_name(name: str) -> str:
    """The form that a Kubernetes name allows: `Celery_Beat` is `celery-beat`."""
    return re.sub(r"[_.]", "-", name.lower()).strip("-")


def read_procfile(tree: Tree, folder: str) -> Procfile:
    """Raises Problem if the file leaves the web command in doubt."""
    names = [name for name in tree.entries(folder) if name.lower() in NAMES]
    names.sort(key=lambda name: (NAMES.index(name.lower()), name != "Procfile"))
    paths = [path for name in names if tree.is_file(path := posixpath.join(folder, name))]
    if not paths:
        return Procfile()
    path, *others = paths
    found = parse_procfile(path, tree.text(path))
    warnings = [f"{other} is not used, because there is {path}; delete it" for other in others]
    if posixpath.basename(path) not in ("Procfile", "procfile"):
        warnings.append(f"{path} is read as the Procfile; rename it to Procfile")
    commands = dict(found.commands)
    for name, line in found.commands.items():
        wrapper = WRAPPER.match(line)
        if wrapper and not tree.is_file(posixpath.join(folder, wrapper[1])):
            commands[name] = line[wrapper.end() :]
            warnings.append(f"{name} in {path} runs without {wrapper[1]}, which is a buildpack's")
    return Procfile(path, commands, (*warnings, *found.warnings))


def _lines(text: str) -> Iterator[tuple[int, str]]:
    """Each line with its number, joined to those that a last backslash continues it on."""
    begun: list[str] = []
    # Text that is copied from a web page brings spaces that don't break.
    for number, line in enumerate([*text.replace("\xa0", " ").split("\n"), ""], 1):
        line = line.strip()
        if line.endswith(" \\") and not line.startswith("#"):
            begun.append(line[:-1])
            continue
        # `echo "web: ..." > Procfile` on Windows keeps the quotes.
        quoted = re.fullmatch(r"""(["'])([\w-]+:.*)\1""", line)
        yield number - len(begun), "".join(begun) + (quoted[2] if quoted else line)
        begun = []


def _without_comment(command: str) -> str:
    for token in TOKEN.finditer(command[:MAX_LINE_LENGTH]):
        if token[0].startswith("#"):
            return command[: token.start()].rstrip()
    return command


def parse_procfile(path: str, text: str) -> Procfile:
    commands: dict[str, str] = {}
    warnings = []
    for number, line in _lines(text):
        if not line.strip() or line.lstrip().startswith(("#", "//")):
            continue
        stated, colon, command = (part.strip() for part in line.partition(":"))
        name, command = process_name(stated), _without_comment(command)
        if not colon or not PROCESS_NAME.fullmatch(stated):
            why = "write it as `NAME: COMMAND`"
        elif name == "web":  # it becomes the start command, which has checks of its own
            if commands.setdefault(name, command) != command:
                raise Problem(
                    Reason.DISCOVERY_FAILED, f"cannot read {path}: it has two web lines; keep one"
                )
            continue
        elif not command or len(command) > MAX_LINE_LENGTH or "\0" in command:
            why = f"a command must be text of 1 to {MAX_LINE_LENGTH} characters"
        elif commands.get(name, command) != command:
            why = f"an earlier line is also named {name}; rename one"
        elif name not in commands and len(commands) >= MAX_PROCESSES:
            why = f"the limit is {MAX_PROCESSES} processes"
        else:
            commands[name] = command
            continue
        warnings.append(f"line {number} of {path} is not used: {why}")
    return Procfile(path, commands, tuple(warnings[:3]))
