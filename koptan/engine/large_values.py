"""Keeps large values in scratch space, so that no tenant's objects fill the operator's memory."""

import os
import tempfile
from collections import defaultdict
from contextlib import suppress
from functools import cached_property
from typing import IO

# Compressed. The objects of an ordinary app take under 4 KiB each.
LARGE_BYTES = 12 * 1024


class OnDisk:
    """A place in the file, which is free again with the last reference to this object."""

    __slots__ = ("_file", "_free_offsets", "_length", "_offset")

    def __init__(self, file: IO[bytes], offset: int, length: int, free_offsets: list[int]) -> None:
        self._file = file
        self._offset = offset
        self._length = length
        self._free_offsets = free_offsets

    def read(self) -> bytes:
        return os.pread(self._file.fileno(), self._length, self._offset)

    def __del__(self) -> None:
        self._free_offsets.append(self._offset)


class LargeValues:
    """A plain file: on a full disk, SQLite also fails to read the values that it already took."""

    def __init__(self) -> None:
        self._end = 0
        # By the size of the place, which is a power of two so that a later value fits it.
        self._free_offsets: dict[int, list[int]] = defaultdict(list)

    def keep(self, value: bytes) -> bytes | OnDisk:
        """A small value stays in memory, and so does any while the disk is full."""
        if len(value) < LARGE_BYTES:
            return value
        size = 2 ** (len(value) - 1).bit_length()
        free = self._free_offsets[size]
        if not free:
            free.append(self._end)
            self._end += size
        offset = free.pop()
        with suppress(OSError):
            if os.pwrite(self._file.fileno(), value, offset) == len(value):
                return OnDisk(self._file, offset, len(value), free)
        free.append(offset)
        return value

    @cached_property
    def _file(self) -> IO[bytes]:
        """The file has no name, and goes with the process."""
        return tempfile.TemporaryFile(buffering=0)
