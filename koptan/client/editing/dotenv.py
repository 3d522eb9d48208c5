"""Reads a .env file. A message names a line and never quotes it, as it may hold a secret."""

import io
import re

from dotenv.parser import Binding, parse_stream

from koptan.errors import Problem
from koptan.reasons import Reason

NAME = re.compile(r"[A-Za-z_][-A-Za-z0-9_.]{0,199}")
# Linux refuses to start a program with a longer variable.
MAX_VALUE_BYTES = 128 * 1024 - 256
# References can multiply a small file.
MAX_TOTAL_LENGTH = 2 * 1024 * 1024
_REFERENCE = re.compile(r"(?P<escape>\\?)\$\{(?P<name>\w+)(?::-(?P<default>[^${}]*))?\}")


def parse_dotenv(text: str, origin: str) -> dict[str, str]:
    """The assignments. ${NAME} is the value of an earlier line, and never one of the shell's."""
    found: dict[str, str] = {}
    room = MAX_TOTAL_LENGTH
    for binding in parse_stream(io.StringIO(text, newline=None)):
        if binding.key is None and not binding.error:
            continue
        where = f"line {_line_number(binding)} of {origin}"
        if binding.key is None or binding.value is None or not NAME.fullmatch(binding.key):
            raise Problem(Reason.INVALID_INPUT, f"{where} is not NAME=VALUE")
        value = binding.value
        if not _is_single_quoted(binding):
            referred = sum(len(found.get(ref["name"], "")) for ref in _REFERENCE.finditer(value))
            room -= referred
            if room < 0:
                raise Problem(Reason.INVALID_INPUT, f"the references up to {where} make over 2 MiB")
            value = _REFERENCE.sub(lambda reference: _value_of(reference, found), value)
        found[binding.key] = value
    return found


def unresolved(text: str) -> list[str]:
    """The variables with a ${NAME} that no earlier line sets, and that so stays as typed."""
    earlier: set[str] = set()
    found = []
    for binding in parse_stream(io.StringIO(text, newline=None)):
        if binding.key is None or binding.value is None:
            continue
        references = [] if _is_single_quoted(binding) else _REFERENCE.finditer(binding.value)
        needed = {ref["name"] for ref in references if not ref["escape"] and ref["default"] is None}
        if needed - earlier:
            found.append(binding.key)
        earlier.add(binding.key)
    return found


def _value_of(reference: re.Match[str], earlier: dict[str, str]) -> str:
    if reference["escape"]:
        return reference[0].removeprefix("\\")
    if reference["default"] is not None:
        return earlier.get(reference["name"]) or reference["default"]
    return earlier.get(reference["name"], reference[0])


def _is_single_quoted(binding: Binding) -> bool:
    return binding.original.string.partition("=")[2].lstrip().startswith("'")


def _line_number(binding: Binding) -> int:
    """The parser counts from the blank lines before a binding."""
    read = binding.original.string
    return binding.original.line + read[: len(read) - len(read.lstrip())].count("\n")
