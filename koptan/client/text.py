"""Text for people: what others wrote made safe to show, and short forms of hashes and times."""

import re
from datetime import UTC, datetime

# Colour and cursor sequences, and window titles or links (which end in BEL or ESC \).
_SEQUENCES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)")
# Controls but tab and newline, marks that reorder text, and halves of surrogate pairs.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    """The text with nothing that a terminal would obey. A redrawn line becomes a new one."""
    if text.isprintable():
        return text
    lines = _SEQUENCES.sub("", text).replace("\r\n", "\n").replace("\r", "\n")
    return _CONTROLS.sub("\ufffd", lines)


def one_line(text: str) -> str:
    return " ".join(printable(text).split())


def short(revision_or_digest: str) -> str:
    """Twelve hex digits, as in an image's tag."""
    return revision_or_digest.removeprefix("sha256:")[:12]


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def age(time: str | None) -> str:
    """The time since then in its largest unit, such as 5m or 3d."""
    if not time:
        return ""
    seconds = max(0, int((datetime.now(UTC) - datetime.fromisoformat(time)).total_seconds()))
    for size, unit in ((86400, "d"), (3600, "h"), (60, "m")):
        if seconds >= 2 * size:
            return f"{seconds // size}{unit}"
    return f"{seconds}s"
