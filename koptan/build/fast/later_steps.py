"""The RUN steps that a generated Dockerfile has after its COPY of the source.

Each begins with a command that does nothing, and says what the step depends on. While none of that
changes, the step's layer can stay as it is, on top of the new source.
"""

import posixpath
import shlex
from collections.abc import Collection, Mapping
from itertools import takewhile
from typing import NamedTuple

from koptan.build.fast.needs_full_build import NeedsFullBuild
from koptan.dockerfile import Instruction
from koptan.tree import Entry

_NAMES_ITS_READS = ": reads "
_LISTS_ITS_READS = ": lists what it reads &&"
# Such a step writes this file, of the paths that it opened, into the working folder.
LIST = ".koptan-read"
# It sees only what Python opens, and a compiled library may open files of other kinds.
_LISTED_KINDS = (".py", ".html")


class LaterStep(NamedTuple):
    reads: tuple[str, ...] = ()  # files and folders of the image, or endings such as `*.po`
    writes_list: bool = False


def later_step(instruction: Instruction) -> LaterStep | None:
    if instruction.keyword != "RUN" or instruction.flags:
        return None
    if instruction.text.startswith(_LISTS_ITS_READS):
        return LaterStep(writes_list=True)
    if instruction.text.startswith(_NAMES_ITS_READS):
        words = shlex.split(instruction.text.removeprefix(_NAMES_ITS_READS))
        return LaterStep(tuple(takewhile(lambda word: word != "&&", words)))
    return None


def check_later_steps(
    steps: Collection[LaterStep],
    changes: Mapping[str, str],
    entries: Mapping[str, Entry],
    working_dir: str,
    listed: Collection[str] | None,
) -> None:
    """The context was copied to `working_dir`. `listed` is None if the image has no list."""
    if not steps:
        return
    reads = [read for step in steps for read in step.reads]
    for path, kind in entries.items():
        if kind == Entry.LINK and _is_among(path, reads, working_dir):
            raise NeedsFullBuild(f"a later step reads {path[:200]!r}, which is a link")
    needs_list = any(step.writes_list for step in steps)
    for path, change in changes.items():
        # A step may depend on which files there are, and its layer holds the folders above its own.
        if change != "M" or entries[path] != Entry.FILE:
            raise NeedsFullBuild(f"{path[:200]!r} came or went, and a later step may notice")
        is_listed = listed is None or posixpath.join(working_dir, path) in listed
        may_be_opened = needs_list and (is_listed or not path.endswith(_LISTED_KINDS))
        if may_be_opened or _is_among(path, reads, working_dir):
            raise NeedsFullBuild(f"{path[:200]!r} changed, which a later step may read")


def _is_among(path: str, reads: list[str], working_dir: str) -> bool:
    """Whether the path is read, in a folder that is, or on the way to one."""
    whole = posixpath.join(working_dir, path)
    for read in reads:
        target = posixpath.normpath(posixpath.join(working_dir, read))
        is_on_its_line = posixpath.commonpath([whole, target]) in (whole, target)
        if is_on_its_line or (read.startswith("*") and path.endswith(read[1:])):
            return True
    return False
