"""Variables that a schema declares: pydantic-settings, and Zod, Joi and the like in Node."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

CLASS = re.compile(r"^class (\w+)\(([^)]{0,200})\):\n((?:[ \t].*\n|\n)*)", re.MULTILINE)
FIELD = re.compile(r"^    (\w+): *([^=\n]{1,200})(?:= *(.*))?$", re.MULTILINE)
PREFIX = re.compile(r"""env_prefix *= *["'](\w*)""")
DELIMITER = re.compile(r"""env_nested_delimiter *= *["'](\w+)""")
ALIAS = re.compile(r"""\b(?:validation_alias|alias|env) *= *["'](\w+)""")
JS_FIELD = re.compile(
    r"^[ \t]*([A-Z][A-Z0-9_]{1,99}): *((?:z|Joi|joi|yup|Env\.schema)\b|(?:str|num|bool|port|url)\()"
    r"(.*(?:\n[ \t]*\..*){0,10})",
    re.MULTILINE,
)
JSON_SCHEMA_FIELD = re.compile(r"^[ \t]*([A-Z][A-Z0-9_]{1,99}): *\{([^{}]{0,500})", re.MULTILINE)
MAX_DEPTH, MAX_FIELDS = 3, 500


@dataclass(frozen=True)
class Declared:
    name: str
    is_required: bool
    is_json_list: bool = False
    # A prefix or a group stands before it, as in AUTH__SECRET_KEY.
    own_name: str = ""


def declared_in(text: str) -> Iterator[Declared]:
    if "BaseSettings" in text:
        yield from _of_pydantic(text)
    elif re.search(r"@fastify/env|env-schema", text):
        yield from _of_json_schema(text)
    elif re.search(r"process\.env\b(?!\.)|createEnv\(|validationSchema|Env\.create", text):
        for name, library, rest in JS_FIELD.findall(text):
            is_optional = re.search(r"[dD]efault|optional|nullish|\.catch\(", rest)
            is_lax = library in ("Joi", "joi", "yup") and "required" not in rest
            yield Declared(name, not is_optional and not is_lax, own_name=name)


def _of_json_schema(text: str) -> Iterator[Declared]:
    required = re.search(r"required: *\[([^\]]{0,5000})", text)
    for name, rules in JSON_SCHEMA_FIELD.findall(text):
        is_listed = bool(required and re.search(rf"\b{name}\b", required[1]))
        yield Declared(name, is_listed and "default" not in rules, own_name=name)


def _of_pydantic(text: str) -> Iterator[Declared]:
    classes = {name: (bases, body) for name, bases, body in CLASS.findall(f"{text}\n")}
    delimiter = DELIMITER.search(text)
    pending = [
        (prefix[1] if (prefix := PREFIX.search(body)) else "", body, 0)
        for bases, body in classes.values()
        if "BaseSettings" in bases
    ]
    for start, body, depth in pending:  # grows as it goes
        for name, kind, default in FIELD.findall(body):
            if (group := classes.get(kind.strip())) is not None:
                if delimiter and depth < MAX_DEPTH and len(pending) < MAX_FIELDS:
                    pending.append((f"{start}{name}{delimiter[1]}", group[1], depth + 1))
            elif not name.startswith(("_", "model_config")) and "ClassVar" not in kind:
                alias = ALIAS.search(default)
                is_open = kind.count("[") > kind.count("]")  # its default is on a later line
                is_bare = not default or default.startswith("Field(...")
                yield Declared(
                    (alias[1] if alias else start + name).upper(),
                    is_bare and not is_open and "Optional" not in kind,
                    bool(re.match(r"[Ll]ist\[", kind)),
                    name.upper(),
                )
