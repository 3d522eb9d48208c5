"""Reads variables and secrets. A secret is never an argument, which any process could read."""

import json
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click

from koptan.cli.terminal import note, prompt
from koptan.client.editing.dotenv import parse_dotenv, unresolved
from koptan.client.editing.edits import ServiceEdit
from koptan.client.editing.variables import VariableEdit, check_name
from koptan.errors import Problem
from koptan.kube.kinds import Obj
from koptan.reasons import Reason

MAX_INPUT_BYTES = 1024 * 1024
SOURCES = "env:VARIABLE, file:PATH or - (stdin, or a prompt)"

F = TypeVar("F", bound=Callable[..., Any])


def variable_options(command: F) -> F:
    files = click.Path(exists=True, dir_okay=False, allow_dash=True)
    for name, kind, metavar, text in (
        ("--plain", str, "NAME=VALUE", "A variable that stays plain, though it looks secret."),
        ("--secret-file", files, "FILE", "A .env file of secret variables."),
        ("--secret", str, "NAME[=SOURCE]", "A secret variable. Default: from $NAME, or a prompt."),
        ("--env-file", files, "FILE", "A .env file of plain variables."),
    ):
        click.option(name, type=kind, metavar=metavar, multiple=True, help=text)(command)
    return command


def read_variables(
    pairs: Sequence[str],
    env_file: Sequence[str],
    secret: Sequence[str],
    secret_file: Sequence[str],
    plain: Sequence[str],
) -> VariableEdit:
    kept_plain = assignments(plain, "--plain")
    values = _from_files(env_file) | assignments(pairs, "a variable") | kept_plain
    return VariableEdit(
        values, _from_files(secret_file) | read_secrets(secret), kept_plain=[*kept_plain]
    )


def keeping_secrets(edit: ServiceEdit, stored: Obj) -> ServiceEdit:
    """Says which variables are stored as secrets, though they were not given as such."""
    kept = edit.keeping_secrets(stored)
    if moved := [name for name in kept.env.secret if name not in edit.env.secret]:
        note(f"Kept secret: {', '.join(moved)}. To store one as it is: --plain {moved[0]}=VALUE")
    return kept


def assignments(pairs: Sequence[str], what: str) -> dict[str, str]:
    if not all("=" in pair for pair in pairs):
        raise click.UsageError(f"write {what} as NAME=VALUE")
    return dict(pair.split("=", 1) for pair in pairs)


def read_secrets(wanted: Sequence[str]) -> dict[str, str]:
    """The value of each NAME or NAME=SOURCE."""
    values = {}
    for name, _, source in (one.partition("=") for one in wanted):
        check_name(name)
        unsaid = "-" if name not in os.environ and sys.stdin.isatty() else f"env:{name}"
        values[name] = read_secret(source or unsaid, name)
    return values


def _from_files(paths: Sequence[str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for path in paths:
        text = read_file(path)
        found |= parse_dotenv(text, path)
        if kept := unresolved(text):
            note(
                f"In {path}, a ${{NAME}} in {', '.join(kept[:5])} stays as typed:"
                " no earlier line sets it, and the shell's variables are not used."
            )
    return found


def read_secret(source: str, what: str) -> str:
    kind, _, where = source.partition(":")
    if source == "-" and sys.stdin.isatty():
        value = prompt(what, hidden=True)
    elif source == "-" or (kind == "file" and where):
        # Without the one line end that echo and editors add.
        value = read_file(where or "-").removesuffix("\n").removesuffix("\r")
    elif kind == "env" and where:
        value = os.environ.get(where, "")
    else:
        raise click.UsageError(f"{what}: say where the secret is, not what it is: {SOURCES}")
    if not value:
        raise Problem(
            Reason.INVALID_INPUT, f"{what}: {'stdin' if source == '-' else source} is empty"
        )
    return value


def read_file(path: str) -> str:
    try:
        with click.open_file(str(Path(path).expanduser()), "rb") as file:
            data: bytes = file.read(MAX_INPUT_BYTES + 1)
        if len(data) > MAX_INPUT_BYTES:
            raise Problem(Reason.INVALID_INPUT, f"{path} is larger than 1 MiB, the most that fits")
        return data.decode(json.detect_encoding(data))
    except OSError as error:
        raise Problem(Reason.INVALID_INPUT, f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise Problem(Reason.INVALID_INPUT, f"{path} is not UTF-8 text; save it as UTF-8") from None
