"""The Secret that holds a Service's kept logs, and which of them it has room for.

A Secret, as masking can't know all that an app may print.
"""

import gzip
import zlib
from base64 import b64decode, b64encode
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Self

from pydantic import TypeAdapter, ValidationError

from koptan.api.base import Model
from koptan.kube import kinds, names
from koptan.kube.kinds import Key, Obj

BUILD = "build"
LINES = 500
LINE_LENGTH = 2000
LOG_BYTES = 256 * 1024
_SHELF_BYTES = 512 * 1024
_MOST_LOGS = 100
# Of one process in one release, or of the builds of one commit.
_MOST_FAILURES = 3
_INDEX = "index.json"


class KeptLog(Model):
    id: str  # of the run; with `.gz`, its key in the Secret
    pod: str
    process: str  # as the Pod's label has it, or BUILD
    release: int = 0  # 0 for a build, which belongs to each release of its commit
    revision: str = ""  # of a build, in 12 digits
    time: str  # when it ended
    outcome: str  # such as "exited with code 1"
    has_failed: bool = True

    @property
    def group(self) -> tuple[int, str, str, bool]:
        return self.release, self.revision, self.process, self.has_failed


_LOGS = TypeAdapter(list[KeptLog])


def secret_name(service: str) -> str:
    return f"{names.cd_name(service)}-logs"


def labels(service: str) -> dict[str, str]:
    return {
        names.CD_LABEL: names.cd_name(service),
        names.COMPONENT_LABEL: "logs",
        names.MANAGED_BY_LABEL: names.MANAGER,
    }


def newest_of(logs: Iterable[KeptLog]) -> list[KeptLog]:
    """As many of each group as are kept, oldest first."""
    kept, counts = [], Counter[tuple[int, str, str, bool]]()
    for log in sorted(logs, key=lambda log: (log.time, log.id), reverse=True):
        counts[log.group] += 1
        if counts[log.group] <= (_MOST_FAILURES if log.has_failed else 1):
            kept.append(log)
    return kept[::-1]


@dataclass(frozen=True)
class Shelf:
    logs: list[KeptLog] = field(default_factory=list)  # oldest first
    packed: Mapping[str, bytes] = field(default_factory=dict, repr=False)  # by id

    @classmethod
    def parse(cls, secret: Obj | None) -> Self:
        """A Secret that someone has damaged counts as empty."""
        data = {key: b64decode(value) for key, value in ((secret or {}).get("data") or {}).items()}
        try:
            logs = [log for log in _LOGS.validate_json(data[_INDEX]) if f"{log.id}.gz" in data]
        except (KeyError, ValidationError):
            return cls()
        return cls(logs, {log.id: data[f"{log.id}.gz"] for log in logs})

    def text_of(self, log: KeptLog) -> str:
        """Each line is its time, its container and its text, with a space between."""
        try:
            unpacked = zlib.decompressobj(wbits=31).decompress(self.packed[log.id], LOG_BYTES)
        except zlib.error:
            return ""
        return unpacked.decode(errors="replace")

    def tended(self, new: Iterable[tuple[KeptLog, str]], gone: Iterable[KeptLog]) -> Self:
        """With the `new` logs and texts. Where room is short, failures and the newest stay."""
        logs = {log.id: log for log in self.logs if log not in gone}
        packed = dict(self.packed)
        for log, text in new:
            logs[log.id], packed[log.id] = log, gzip.compress(text.encode(), 6, mtime=0)
        fitting = newest_of(logs.values())
        for log in sorted(fitting, key=lambda log: log.has_failed):
            size = sum(len(packed[one.id]) for one in fitting)
            if size <= _SHELF_BYTES and len(fitting) <= _MOST_LOGS:
                break
            fitting.remove(log)
        return type(self)(fitting, {log.id: packed[log.id] for log in fitting})

    def secret(self, service: Key) -> Obj:
        whole = {f"{id_}.gz": value for id_, value in self.packed.items()}
        whole[_INDEX] = _LOGS.dump_json(self.logs, by_alias=True, exclude_defaults=True)
        data = {key: b64encode(value).decode() for key, value in whole.items()}
        obj = kinds.SECRET.new(service.namespace, secret_name(service.name), data=data)
        obj["metadata"]["labels"] = labels(service.name)
        return obj
