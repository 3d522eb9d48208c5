"""A flag for each setting, spelled as admins of Go operators expect."""

from collections.abc import Mapping, Sequence
from typing import Any, get_args, get_origin

import click
from pydantic.fields import FieldInfo

from koptan.errors import Problem
from koptan.reasons import Reason
from koptan.settings import SECRET_SETTINGS, JsonList, Settings, flag_name

_BOOLEAN = "[=BOOL]"


class _Flag(click.Option):
    def get_help_record(self, ctx: click.Context) -> tuple[str, str]:
        gap = "" if self.metavar == _BOOLEAN else " "
        return f"{self.opts[0]}{gap}{self.metavar}", self.help or ""


def options() -> list[click.Parameter]:
    fields = Settings.model_fields.items()
    return [_option(name, field) for name, field in fields if name not in SECRET_SETTINGS]


def given(parsed: Mapping[str, Any]) -> dict[str, str]:
    """The text of each flag that was given. The settings parse it, as they do a variable's."""
    return {
        name: ",".join(value) if isinstance(value, tuple) else value
        for name, value in parsed.items()
        if value not in (None, ())
    }


def parse(arguments: Sequence[str]) -> dict[str, str]:
    try:
        context = click.Command("operator", params=options()).make_context("", list(arguments))
    except click.UsageError as error:
        raise Problem(Reason.INVALID_SETTING, error.format_message()) from None
    return given(context.params)


def _option(name: str, field: FieldInfo) -> click.Option:
    default = str(field.default).lower() if field.annotation is bool else str(field.default)
    text = f"{field.description}  [default: {default}]" if default else field.description
    spellings = [flag_name(name), flag_name(name)[1:], name]  # Go also takes one dash
    if field.annotation is bool:
        return _Flag(spellings, is_flag=False, flag_value="true", metavar=_BOOLEAN, help=text)
    return _Flag(spellings, multiple=_is_list(field), metavar="VALUE", help=text)


def _is_list(field: FieldInfo) -> bool:
    """Whether the flag takes comma-separated items, so that repeating it adds to them."""
    is_json = field.annotation == get_args(JsonList)[0]
    return get_origin(field.annotation) in (list, dict) and not is_json
