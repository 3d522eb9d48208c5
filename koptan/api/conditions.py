"""The conditions of a Service and a CD, and how they combine."""

from typing import NamedTuple, Self

from koptan.api.base import Status
from koptan.api.failure import Failure
from koptan.errors import Problem
from koptan.reasons import Reason

READY = "Ready"
# Each of these conditions can fail alone. Ready and the phase are made from them.
BUILT, RELEASED, HEALTHY, ROUTED = "Built", "Released", "Healthy", "Routed"


# A condition that is False for one of these is on its way, and has not failed.
UNDER_WAY = frozenset(
    {
        Reason.SUSPENDED,
        Reason.EMPTY_REPOSITORY,
        Reason.WAITING_FOR_CHECKS,
        Reason.DISCOVERING,
        Reason.BUILDING,
        Reason.WAITING_FOR_CI,
        Reason.WAITING,
        Reason.MIGRATING,
        Reason.ROLLING_OUT,
        Reason.STARTING,
    }
)


class State(NamedTuple):
    """A condition without its times. The message's first line is the cause; a log may follow."""

    is_good: bool
    reason: str
    message: str = ""
    failure: Failure | None = None

    @classmethod
    def of(cls, problem: Problem) -> Self:
        failure = Failure(reason=problem.reason, field=problem.field)
        return cls(False, problem.reason, problem.message, failure)

    @classmethod
    def failed(cls, message: str, kind: str = Reason.DEPLOYMENT_FAILED, **facts: str) -> Self:
        """A failure of a release. `kind` and `facts` make its Failure."""
        return cls(False, Reason.DEPLOYMENT_FAILED, message, Failure(reason=kind, **facts))

    @classmethod
    def read(cls, status: Status, condition: str) -> Self | None:
        found = status.condition(condition)
        return cls(found.status == "True", found.reason, found.message) if found else None

    @property
    def has_failed(self) -> bool:
        return not self.is_good and self.reason not in UNDER_WAY

    @property
    def cause(self) -> str:
        return self.message.partition("\n")[0]

    def adding(self, *notes: str) -> Self:
        cause, newline, log = self.message.partition("\n")
        parts = [part for part in (cause, *notes) if part]
        return self._replace(message="; ".join(parts) + newline + log)

    def as_data(self) -> Failure | None:
        return (self.failure or Failure(reason=self.reason)) if self.has_failed else None

    def about(self, process: str) -> Self:
        failure = self.failure or Failure(reason=self.reason)
        return self._replace(failure=failure.model_copy(update={"process": process}))

    def after(self, words: str) -> Self:
        return self._replace(message=f"{words}{self.message}")

    def write(self, status: Status, condition: str) -> None:
        status.set_condition(condition, self.is_good, str(self.reason), self.message)


def overall(released: State, healthy: State, routed: State) -> State:
    """The one that tells most. A release on its way may be the cure for a failing app."""
    if released.has_failed:
        return released
    if routed.has_failed:
        return routed
    return healthy if released.is_good else released
