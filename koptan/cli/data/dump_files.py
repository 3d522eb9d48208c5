"""Where `koptan db dump` writes."""

import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from koptan.errors import Problem
from koptan.kube.exec import Sink
from koptan.reasons import Reason


@contextmanager
def destination(file: Path | None) -> Iterator[Sink]:
    """Standard output for None. A file is replaced only by a whole dump."""
    stream: BinaryIO = sys.stdout.buffer
    draft = None

    async def write(data: bytes) -> None:
        with _writing(file):
            stream.write(data)
            stream.flush()

    with ExitStack() as stack:
        with _writing(file):
            if file and file.exists() and not file.is_file():  # a pipe or a device
                stream = file.open("wb")
                stack.callback(_close, stream)
            elif file:
                file = file.resolve()
                folder = tempfile.TemporaryDirectory(dir=file.parent, prefix=".koptan-")
                draft = Path(stack.enter_context(folder), file.name)
                draft.touch(0o600)
                stream = draft.open("wb")
                stack.callback(_close, stream)
        yield write
        if draft and file:
            with _writing(file):
                os.fsync(stream.fileno())
                draft.replace(file)


def _close(stream: BinaryIO) -> None:
    """On a full disk, closing fails as the write did, which has been reported."""
    with suppress(OSError):
        stream.close()


@contextmanager
def _writing(file: Path | None) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        where = file or "standard output"
        raise Problem(
            Reason.WRITE_FAILED, f"could not write to {where}: {error.strerror}"
        ) from None
