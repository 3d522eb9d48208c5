"""The commands of a guide, for the test that follows it."""

import re
import shlex
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def blocks(guide, language="sh"):
    return re.findall(rf"^```{language}\n(.*?)^```$", (DOCS / guide).read_text(), re.M | re.S)


def commands(block):
    return [shlex.split(line, comments=True) for line in block.splitlines()]
