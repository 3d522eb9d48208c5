"""What a user typed into a form, with messages that belong to a field."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager

from aiohttp import web

from koptan.client.editing.edits import check_name
from koptan.client.sizes import memory_size
from koptan.errors import Problem
from koptan.kube.kinds import Key
from koptan.reasons import Reason

NAME = r"[a-z0-9][-a-z0-9.]*"


class FieldProblem(Problem):
    """The page shows its message at that input."""

    def __init__(self, field: str, message: str, reason: str = Reason.INVALID_INPUT) -> None:
        super().__init__(reason, message)
        self.field = field


@contextmanager
def at_field(field: str) -> Iterator[None]:
    try:
        yield
    except FieldProblem:
        raise
    except Problem as problem:
        raise FieldProblem(field, problem.message, problem.reason) from None


class Form:
    def __init__(self, fields: dict[str, str]) -> None:
        # Browsers send a text area's line ends as CRLF.
        self.raw = {name: value.replace("\r\n", "\n") for name, value in fields.items()}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Form) and self.raw == other.raw

    def __getitem__(self, name: str) -> str:
        return self.raw.get(name, "").strip()

    def required(self, name: str, label: str) -> str:
        if not self[name]:
            raise FieldProblem(name, f"{label} is needed")
        return self[name]

    def number(self, name: str, label: str) -> int | None:
        if self[name] and not re.fullmatch(r"[0-9]{1,9}", self[name]):
            raise FieldProblem(name, f"{label} must be a whole number")
        return int(self[name]) if self[name] else None

    def memory(self, name: str) -> str:
        with at_field(name):
            return memory_size(self[name]) if self[name] else ""

    def words(self, name: str) -> list[str]:
        """A list that was typed with commas or spaces between."""
        return list(dict.fromkeys(self[name].replace(",", " ").split()))

    def rows(self, name: str) -> dict[str, "Form"]:
        """The filled rows of inputs such as cron.0.schedule, by their start: `cron.0`."""
        rows: dict[str, dict[str, str]] = {}
        for field, value in self.raw.items():
            row, _, column = field.rpartition(".")
            if row.startswith(f"{name}.") and value.strip():
                rows.setdefault(row, {})[column] = value
        return {row: Form(cells) for row, cells in rows.items()}

    def new_key(self, name: str = "") -> Key:
        name = self["name"] or name
        with at_field("name"):
            check_name(name)
        return Key(checked_namespace(self.required("namespace", "a namespace")), name)

    def as_opened(self) -> "Form":
        """What the fields of an edit form held when its page was made."""
        try:
            return Form({name: str(value) for name, value in json.loads(self["opened"]).items()})
        except (ValueError, AttributeError, RecursionError):
            raise Problem(Reason.INVALID_INPUT, "the form is incomplete; reload the page") from None


async def read_form(request: web.Request) -> Form:
    try:
        fields = await request.post()
    except (ValueError, LookupError):
        raise Problem(Reason.INVALID_INPUT, "the request is not a form in UTF-8") from None
    return Form({name: value for name, value in fields.items() if isinstance(value, str)})


def checked_namespace(namespace: str) -> str:
    if namespace and not re.fullmatch(NAME, namespace):
        raise FieldProblem("namespace", "a namespace has only lower-case letters, digits and '-'")
    return namespace
