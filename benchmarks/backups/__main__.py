"""Usage: python -m benchmarks.backups host|kubelet [MEBIBYTES FILES]"""

import sys
import tempfile
from pathlib import Path

from benchmarks.backups import on_the_host, on_the_kubelet

PLACES = {"host": on_the_host.run, "kubelet": on_the_kubelet.run}


def main(place: str, mebibytes: str = "1024", files: str = "50000") -> None:
    with tempfile.TemporaryDirectory() as folder:
        PLACES[place](Path(folder), int(mebibytes), int(files))


main(*sys.argv[1:])
