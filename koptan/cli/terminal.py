"""Output. Others' text passes through `printable`, and colour obeys NO_COLOR and pipes."""

import json
import os
import shutil
import signal
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from io import StringIO
from itertools import starmap
from typing import Any, TextIO

import click

from koptan.client.text import one_line, printable

# Text with the colour to print it in: one of click's, "dim", "bold", or "" for none.
Cell = str | tuple[str, str]

_STATE_COLOURS = {"Ready": "green", "Succeeded": "green", "Failed": "red", "Superseded": "dim"}
_line_for_now = ""
_data: StringIO | None = None


def coloured_state(state: str) -> tuple[str, str]:
    return state, _STATE_COLOURS.get(state, "cyan")


def say(*parts: Cell, err: bool = False, end: str = "\n") -> None:
    """Print the parts on one line, with nothing between them."""
    text = "".join(_painted(printable(text), colour) for text, colour in map(_split, parts))
    _show(text + end, err)


def _show(painted: str, err: bool) -> None:
    say_for_now("")
    click.echo(painted, err=err, nl=False, color=_takes_colour(sys.stderr if err else sys.stdout))


def say_for_now(text: str) -> None:
    """On a terminal, show a line until the next output takes its place."""
    global _line_for_now
    if text != _line_for_now and _takes_colour(sys.stdout):
        _line_for_now = text
        # A line that wraps could not be erased.
        fitted = one_line(text)[: shutil.get_terminal_size().columns - 8]
        click.echo(f"\r\x1b[K{'    ' if text else ''}{fitted}", nl=False, color=True)


def note(text: str) -> None:
    """A remark that is no part of the output proper."""
    say((text, "yellow"), err=True)


def can_ask() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def confirm(question: str, default: bool = False, abort: bool = False) -> bool:
    with _interruptible():
        return click.confirm(question, default, abort, err=True)


def prompt(question: str, hidden: bool, default: str | None = None) -> str:
    with _interruptible():
        return str(click.prompt(question, default, hidden, show_default=False, err=True))


@contextmanager
def _interruptible() -> Iterator[None]:
    """asyncio keeps a Ctrl-C for the next await, which comes only after the answer."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


def table(
    header: Sequence[str], rows: Iterable[Sequence[Cell]], indent: str = "", err: bool = False
) -> None:
    """Columns as kubectl prints them: never cut or wrapped, so that grep and awk work."""
    lines = [[(title, "dim") for title in header]] if header else []
    lines += [[(_in_a_cell(text), colour) for text, colour in map(_split, row)] for row in rows]
    widths = [max(len(text) for text, _ in column) for column in zip(*lines, strict=True)]
    printed = []
    for line in lines:
        while line and not line[-1][0]:
            line.pop()
        padded = [(t.ljust(w + 3), c) for (t, c), w in zip(line[:-1], widths, strict=False)]
        printed.append(indent + "".join(starmap(_painted, [*padded, *line[-1:]])) + "\n")
    _show("".join(printed), err)


def document(value: Any, output: str) -> None:
    """Print data as "json" or "yaml". Both escape what a terminal would obey."""
    if output == "json":
        _print_data(json.dumps(value, indent=2) + "\n")
    else:
        import yaml

        _print_data(yaml.safe_dump(value, sort_keys=False))


def listing(objects: Sequence[Any], output: str) -> None:
    """Print what the API server listed, for which Python's own encoders take seconds.

    These faster ones refuse a file name that is no UTF-8, which other documents may hold.
    """
    value = {"apiVersion": "v1", "kind": "List", "items": objects}
    if output == "json":
        from pydantic_core import to_json

        _print_data(to_json(value, indent=2, ensure_ascii=True).decode() + "\n")
    else:
        import yaml

        _print_data(yaml.dump(value, Dumper=yaml.CSafeDumper, sort_keys=False))


def documents(objects: Sequence[Any], output: str) -> None:
    """Print manifests in a form that kubectl applies."""
    if output == "json" and len(objects) > 1:
        objects = [{"apiVersion": "v1", "kind": "List", "items": objects}]
    for index, obj in enumerate(objects):
        _print_data("---\n" if index else "")
        document(obj, output)


@contextmanager
def only_data_on_stdout() -> Iterator[StringIO]:
    """All else goes to stderr. Yields the documents so far, which are printed at the end."""
    global _data
    data = _data = StringIO()
    try:
        with redirect_stdout(sys.stderr):
            yield data
    finally:
        _data = None
        click.echo(data.getvalue(), nl=False)


def _print_data(text: str) -> None:
    click.echo(text, file=_data, nl=False)


def _in_a_cell(text: str) -> str:
    """On one line. Two spaces at its start stay, for a row that belongs to the one above."""
    return ("  " if text.startswith("  ") else "") + one_line(text)


def _takes_colour(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.getenv("TERM") != "dumb"


def _split(cell: Cell) -> tuple[str, str]:
    return (cell, "") if isinstance(cell, str) else cell


def _painted(text: str, colour: str) -> str:
    if colour in ("dim", "bold"):
        return click.style(text, dim=colour == "dim" or None, bold=colour == "bold" or None)
    return click.style(text, fg=colour) if colour else text
