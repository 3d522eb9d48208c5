"""Spares a command the search for garbage, which is much of a short one's time."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType

# Some tens of MiB, which is the most that a command which runs for hours holds as garbage.
_OBJECTS_BETWEEN_COLLECTIONS = 200_000


def import_quickly(name: str) -> ModuleType:
    if name in sys.modules:
        return sys.modules[name]
    with quick_imports():
        return import_module(name)


@contextmanager
def quick_imports() -> Iterator[None]:
    # Modules last as long as the process, so a search for garbage among them is wasted.
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


@contextmanager
def rare_collections() -> Iterator[None]:
    """Decoded JSON has no cycles, and searching it for them takes longer than decoding it."""
    usual = gc.get_threshold()
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(*usual)
