"""Divides a Dockerfile into its last COPY steps, and the earlier steps that must stay as built."""

import re
from typing import NamedTuple

from koptan.build.fast.later_steps import LaterStep, later_step
from koptan.build.fast.needs_full_build import NeedsFullBuild
from koptan.dockerfile import WHOLE_CONTEXT, Instruction, Used, in_context

# They change the image's configuration, and none of its files.
_SETTINGS = {
    *("ARG", "CMD", "ENTRYPOINT", "ENV", "EXPOSE", "HEALTHCHECK", "LABEL", "MAINTAINER"),
    *("SHELL", "STOPSIGNAL", "USER"),
}
_PLAIN_PATH = re.compile(r"""[^][$\\"'`<:]+""")
_URL = re.compile(r"\w+://|git@")
_MOST_SOURCES = 500  # each is matched against every file


class CopyInstruction(NamedTuple):
    """Sources are relative to the context, and may have `*` and `?`."""

    sources: list[str]
    destination: str
    mode: int | None


_COPY_OF_ALL = CopyInstruction([WHOLE_CONTEXT], ".", None)


class Read(NamedTuple):
    """Files of the context that an earlier step depends on."""

    source: str
    obeys_ignore_rules: bool


class Layout(NamedTuple):
    copies: list[CopyInstruction]  # each made one of the image's top layers; there may be none
    reads: list[Read]
    later: tuple[LaterStep, ...] = ()  # their layers lie on those of the copies


def layout_of(used: Used, is_generated: bool = False) -> Layout:
    """What a step says of its reads counts only where nobody can have edited it."""
    *earlier_stages, last_stage = used.stages
    earlier = list(last_stage.instructions)
    later = _later_steps(earlier) if is_generated else []
    earlier = [instruction for instruction in earlier if not (later and later_step(instruction))]
    copies: list[CopyInstruction] = []
    while earlier:
        copy = _plain_copy(earlier[-1])
        if copy:
            copies.insert(0, copy)
        elif earlier[-1].keyword not in _SETTINGS:
            break
        earlier.pop()
    earlier += [instruction for stage in earlier_stages for instruction in stage.instructions]
    reads = [read for instruction in earlier for read in _reads(instruction)]
    if len(reads) + sum(len(copy.sources) for copy in copies) > _MOST_SOURCES:
        raise NeedsFullBuild(f"the Dockerfile names over {_MOST_SOURCES} sources")
    return Layout(copies, reads, tuple(later))


def _later_steps(instructions: list[Instruction]) -> list[LaterStep]:
    """None, unless all that follow a `COPY . .` say what they read."""
    steps: list[LaterStep] = []
    for instruction in reversed(instructions):
        if step := later_step(instruction):
            steps.insert(0, step)
        elif instruction.keyword not in _SETTINGS:
            return steps if _plain_copy(instruction) == _COPY_OF_ALL else []
    return []


def _plain_copy(instruction: Instruction) -> CopyInstruction | None:
    flags, words = dict(instruction.flags), instruction.words
    if instruction.keyword != "COPY" or flags.keys() - {"chown", "chmod"} or len(words) < 2:
        return None
    if not re.fullmatch("|0?[0-7]{3}", flags.get("chmod", "")):
        return None
    *sources, destination = words
    if not all(map(_is_plain, words)) or _has_wildcard(destination):
        return None
    # For these, buildah's choice between a file and a folder depends on what there is to copy.
    is_folder = destination == "." or destination.endswith(("/", "/."))
    if not is_folder and (len(sources) > 1 or _has_wildcard(sources[0])):
        return None
    mode = int(flags["chmod"], 8) if flags.get("chmod") else None
    return CopyInstruction([in_context(source) for source in sources], destination, mode)


def _reads(instruction: Instruction) -> list[Read]:
    words = instruction.words
    if instruction.keyword == "ONBUILD":
        raise NeedsFullBuild("the Dockerfile has an ONBUILD instruction")
    if instruction.keyword == "ADD" and any(_URL.match(word) or "$" in word for word in words):
        raise NeedsFullBuild("an ADD instruction downloads, or may")
    if instruction.keyword in ("ADD", "COPY") and not instruction.flag("from"):
        sources = [word for word in words[:-1] if not word.startswith("<<")]
        return [Read(_widened(source), True) for source in sources]
    return [
        Read(_widened(mount.get("source") or mount.get("src") or "."), False)
        for mount in instruction.mounts
        if mount.get("type") not in ("cache", "secret", "ssh", "tmpfs") and not mount.get("from")
    ]


def _widened(source: str) -> str:
    """The source, or all of the context where that is not plain. `[ab]` is any one character."""
    source = re.sub(r"\[[\w.]+\]", "?", source)
    return in_context(source) if _is_plain(source) else WHOLE_CONTEXT


def _is_plain(path: str) -> bool:
    return bool(_PLAIN_PATH.fullmatch(path)) and ".." not in path.split("/") and "**" not in path


def _has_wildcard(path: str) -> bool:
    return "*" in path or "?" in path
