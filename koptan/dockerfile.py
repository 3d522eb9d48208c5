"""Reads a Dockerfile's instructions and stages."""

import json
import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

_DIRECTIVES = re.compile(r"(?:#[ \t]*\w+[ \t]*=.*\n)*")
_BACKTICK = re.compile(r"^#[ \t]*escape[ \t]*=[ \t]*`", re.IGNORECASE | re.MULTILINE)
# Quoted text and escapes are matched too, so that a `<<` inside them is passed over.
_HEREDOC = re.compile(r"""(?<!\S)\d*<<(-?)["']?([^\s"'<]+)["']?|\\.|"(?:\\.|[^"\\])*"|'[^']*'""")
_PARTS = re.compile(r"\s*(\S+)((?:\s+--\S*)*)\s*(.*)", re.DOTALL)
_VARIABLE = re.compile(r"\$(?:(\w+)|\{(\w+)(?::-([^{}$]*))?\})")
_LONGEST_NAME = 512
WHOLE_CONTEXT = ""
_ARG = re.compile(r"""(\w+)(?:=("[^"]*"|'[^']*'|\S*))?""")


class Instruction(NamedTuple):
    keyword: str  # in capitals
    flags: list[tuple[str, str]]  # `--chown=1` is ("chown", "1")
    text: str  # what follows the flags
    line: int  # its last line, from 1, with any heredoc

    def flag(self, name: str) -> str:
        return dict(self.flags).get(name, "")

    @property
    def words(self) -> list[str]:
        """The words of the text, which is a JSON list or is divided by spaces."""
        try:
            words = json.loads(self.text)
        except (ValueError, RecursionError):
            return self.text.split()
        is_list = isinstance(words, list) and all(isinstance(word, str) for word in words)
        return words if is_list else self.text.split()

    @property
    def mounts(self) -> list[dict[str, str]]:
        """The options of each `--mount`."""
        texts = [re.sub("[\"']", "", value) for name, value in self.flags if name == "mount"]
        return [dict(option.partition("=")[::2] for option in text.split(",")) for text in texts]

    @property
    def origins(self) -> list[str]:
        """The stages and images that it takes files from."""
        named = [self.flag("from"), *(mount.get("from", "") for mount in self.mounts)]
        return [name for name in named if name]


@dataclass(frozen=True)
class Stage:
    line: int  # the last line of its FROM instruction, from 1
    base: str
    name: str = ""
    instructions: list[Instruction] = field(default_factory=list)
    args: Mapping[str, str] = field(default_factory=dict)  # the ARGs before the first FROM


class Used(NamedTuple):
    """What the build of one target runs and pulls."""

    stages: list[Stage]  # in order, so the target is last
    images: list[str]  # a `$` is left in a name whose variable can't be worked out


def stages(dockerfile: str) -> list[Stage]:
    found: list[Stage] = []
    defaults: dict[str, str] = {}
    for instruction in instructions(dockerfile):
        words = instruction.text.split()
        if instruction.keyword == "FROM" and words:
            name = words[2].lower() if len(words) > 2 else ""
            found.append(Stage(instruction.line, words[0], name, args=defaults))
        elif found:
            found[-1].instructions.append(instruction)
        elif instruction.keyword == "ARG":
            defaults |= {name: value.strip("\"'") for name, value in _ARG.findall(instruction.text)}
    return found


def used(found: list[Stage], args: Mapping[str, str], target: str = "") -> Used:
    """Nothing, if there is no such target."""
    places = [n for n, stage in enumerate(found) if not target or stage.name == target.lower()]
    if not places:
        return Used([], [])
    values: dict[str, str] = {}
    for name, default in found[0].args.items():
        values[name] = args.get(name, _expanded(default, values))
    inputs = _inputs_of(found[: places[-1] + 1], values)
    needed, images = {places[-1]}, set()
    for place in reversed(range(len(inputs))):
        if place in needed:
            needed |= {each for each in inputs[place] if isinstance(each, int)}
            images |= {each for each in inputs[place] if isinstance(each, str)}
    return Used([found[place] for place in sorted(needed)], sorted(images - {"scratch"}))


def _inputs_of(found: list[Stage], values: Mapping[str, str]) -> list[list[int | str]]:
    """For each stage: the places of the earlier stages that it needs, and the images."""
    inputs: list[list[int | str]] = []
    earlier: dict[str, int] = {}
    for place, stage in enumerate(found):
        origins = [name for instruction in stage.instructions for name in instruction.origins]
        named = [_expanded(stage.base, values), *origins]
        inputs.append([earlier.get(name.lower(), name) for name in named])
        earlier |= {str(place): place, stage.name: place}
    return inputs


def base_images(dockerfile: str, args: Mapping[str, str], target: str = "") -> list[str]:
    """The images that a build pulls, for FROM and for `--from`."""
    return used(stages(dockerfile), args, target).images


def final_stages(dockerfile: str, target: str = "") -> list[Stage]:
    """The stage that is built, after the stages that it starts from."""
    found: list[Stage] = []
    wanted = target.lower()
    for stage in reversed(stages(dockerfile)):
        if not wanted or stage.name == wanted:
            found.append(stage)
            wanted = stage.base.lower()
    return found[::-1]


def final_instructions(dockerfile: str, target: str = "") -> list[Instruction]:
    return [one for stage in final_stages(dockerfile, target) for one in stage.instructions]


def runs_as_root(dockerfile: str, target: str = "") -> bool | None:
    """None where the base image or a variable decides."""
    users = [one.text for one in final_instructions(dockerfile, target) if one.keyword == "USER"]
    if not users or "$" in users[-1]:
        return None
    return users[-1].partition(":")[0].strip("\"'") in ("root", "0")


def in_context(source: str) -> str:
    """The path of a COPY's source from the context's root, which is `WHOLE_CONTEXT`."""
    return posixpath.normpath(f"/./{source}").strip("/")


def _expanded(text: str, values: Mapping[str, str]) -> str:
    def value_of(match: re.Match[str]) -> str:
        name, fallback = match[1] or match[2], match[3]
        if fallback is not None:
            return values.get(name) or fallback
        return values.get(name, match[0])

    # Arguments that repeat each other would double in length with each line.
    return _VARIABLE.sub(value_of, text[:_LONGEST_NAME])[:_LONGEST_NAME]


def instructions(text: str) -> Iterator[Instruction]:
    """Without comments and the bodies of heredocs."""
    directives = _DIRECTIVES.match(text)
    escape = "`" if directives and _BACKTICK.search(directives[0]) else "\\"
    lines = enumerate((line.removesuffix("\r") for line in text.split("\n")), 1)
    parts: list[str] = []
    for number, line in lines:
        if not line.strip() or line.lstrip().startswith("#"):
            continue
        parts.append(line.rstrip().removesuffix(escape))
        if not line.rstrip().endswith(escape):
            whole, parts = "".join(parts), []
            yield _parsed(whole, _skip_heredocs(whole, lines) or number)
    # buildah runs a last instruction that ends in the escape.
    if "".join(parts).strip():
        yield _parsed("".join(parts), text.count("\n") + 1)


def _skip_heredocs(instruction: str, lines: Iterator[tuple[int, str]]) -> int:
    """The number of the last line that was skipped, or 0."""
    last = 0
    if re.match(r"\s*(ONBUILD\s+)?(RUN|COPY|ADD)\s", instruction, re.IGNORECASE):
        for indented, word in _HEREDOC.findall(instruction):
            for number, body in lines if word else ():
                last = number
                if (body.lstrip("\t") if indented else body) == word:
                    break
    return last


def _parsed(instruction: str, line: int) -> Instruction:
    match = _PARTS.match(instruction)
    keyword, flags, text = match.groups() if match else ("", "", "")
    pairs = [flag.removeprefix("--").partition("=")[::2] for flag in flags.split()]
    return Instruction(keyword.upper(), pairs, text.strip(), line)
