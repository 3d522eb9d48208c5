"""What the serving release has, beside what the Service asks for now."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar


class _Named(Protocol):
    @property
    def name(self) -> str: ...


Part = TypeVar("Part", bound=_Named)


@dataclass(frozen=True)
class WantedAndServing(Generic[Part]):
    """A process, a cron entry or a variable."""

    # As it runs. If it is new, as it is asked for.
    shown: Part
    # None if it is asked for no more.
    wanted: Part | None
    is_new: bool = False


def paired(running: Iterable[Part] | None, wanted: Iterable[Part]) -> list[WantedAndServing[Part]]:
    """`running` is None if no release serves, or if the user may not read it."""
    asked = {part.name: part for part in wanted}
    served = asked if running is None else {part.name: part for part in running}
    return [
        WantedAndServing(part, asked.get(name), is_new=name not in served)
        for name, part in (asked | served).items()
    ]
