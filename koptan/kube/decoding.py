"""Decodes the API server's JSON, which may nest deeper than any decoder of Python's."""

import re
from typing import Any

from pydantic_core import from_json

# Under the decoder's own limit of 200. No field of Kubernetes or of Koptan comes near it.
MAX_DEPTH = 100
_STRING_OR_BRACKET = re.compile(rb'"(?:[^"\\]|\\.)*+"|[][{}]')


def decode(text: bytes) -> Any:
    """A CI's extraSteps take any JSON, and one tenant's must not spoil a list for all."""
    try:
        return from_json(text, cache_strings="keys")
    except ValueError:
        return from_json(_without_deep_values(text))


def _without_deep_values(text: bytes) -> bytes:
    """Each list or object below MAX_DEPTH becomes null."""
    kept, start, depth = [], 0, 0
    for token in _STRING_OR_BRACKET.finditer(text):
        if token[0] in b"[{":
            depth += 1
            if depth == MAX_DEPTH + 1:
                kept.append(text[start : token.start()] + b"null")
        elif token[0] in b"]}":
            if depth == MAX_DEPTH + 1:
                start = token.end()
            depth -= 1
    return b"".join(kept) + text[start:]
