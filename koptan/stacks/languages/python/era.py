"""The Python that old pinned packages were made for, where nothing states a version."""

from collections.abc import Mapping

from packaging.version import Version

LINES = ("3.8", "3.9", "3.10", "3.11", "3.12")
# A package's first release for each of the later four lines. Earlier ones neither have a wheel for
# that line nor compile on it, or they import what it has dropped.
FIRST_RELEASES = {
    "aiohttp": "0 3.8 3.8.2 3.9",
    "asyncpg": "0.22 0.24 0.27 0.28",
    "django": "0 2.2 2.2 3.2",
    "frozenlist": "0 0 1.3.1 1.4.1",
    "gevent": "20.6 21.12 22.10 23.7",
    "greenlet": "0.4.17 1.1 1.1.3 3",
    "grpcio": "1.33 1.41 1.49 1.59",
    "gunicorn": "0 0 0 20",
    "jinja2": "0 2.11 2.11 2.11",
    "lxml": "4.5.2 4.6.3 4.9.1 4.9.3",
    "matplotlib": "3.3.3 3.5 3.6 3.7.3",
    "multidict": "0 5.2 6.0.3 6.0.5",
    "numpy": "1.19.3 1.21.2 1.23.2 1.26",
    "pandas": "1.1.3 1.3.3 1.5 2.1.1",
    "pillow": "8 8.3.2 9.2 10",
    "psycopg-binary": "0 0 3.1.4 3.1.12",
    "psycopg2-binary": "2.8.6 2.9.1 2.9.5 2.9.9",
    "pyyaml": "0 0 0 6.0.1",
    "scikit-learn": "0.24 1.0.2 1.1.3 1.3.1",
    "scipy": "1.5.4 1.7.2 1.9.2 1.11.2",
    "six": "0 0 0 1.16",
    "urllib3": "0 1.23 1.23 1.26.5",
    "uvloop": "0.15 0.16 0.17 0.18",
}
# With one of these, the list was kept up on a new Python, whatever else is in it.
NEEDS_A_NEW_PYTHON = {"django": "5", "flask": "3.1", "numpy": "2", "pandas": "2.2", "pillow": "11"}


def oldest_need(pins: Mapping[str, Version]) -> tuple[str, str] | None:
    """The newest line on which every pin works, and the pin that decides; None for the default."""
    if any(name in pins and pins[name] >= Version(at) for name, at in NEEDS_A_NEW_PYTHON.items()):
        return None
    newest = {
        name: sum(pins[name] >= Version(first) for first in FIRST_RELEASES[name].split())
        for name in sorted(pins.keys() & FIRST_RELEASES.keys())
    }
    name = min(newest, key=newest.__getitem__, default="")
    if not name or LINES[newest[name]] == LINES[-1]:
        return None
    return LINES[newest[name]], f"{name} {pins[name]}"
