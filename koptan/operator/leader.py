"""Lease election by client-go's rules, so that it also excludes an earlier installation.

Replicas never compare clocks. A standby counts from when it saw the Lease change, and the
leader from before it sent its renewal, so the leader's term always ends first.
"""

import asyncio
import logging
import socket
import time
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime

from koptan.errors import Problem
from koptan.kube.client import API_FAILURES, ApiError, Client
from koptan.kube.kinds import LEASE, Obj
from koptan.reasons import Reason

log = logging.getLogger(__name__)
LEASE_NAME = "ca42ca73.felukka.org"


@dataclass(frozen=True)
class Timings:
    lease: int = 15  # how long a standby waits for a silent leader
    term: float = 10  # how long one renewal lets the leader write
    renew: float = 2
    look: float = 1
    request: float = 3  # short, so that one dead connection doesn't cost the term


class Election:
    def __init__(self, client: Client, namespace: str, timings: Timings | None = None) -> None:
        self.identity = f"{socket.gethostname()}_{uuid.uuid4()}"
        self._client = client
        self._namespace = namespace
        self._timings = timings or Timings()
        self._lease: Obj | None = None
        self._term_ends = 0.0
        self._rival: Obj = {}  # the Lease's spec, when last seen in another's hands
        self._rival_ends = 0.0

    def fence(self) -> None:
        """Raise unless this replica leads. It reads the clock, so a frozen leader fails it."""
        if time.monotonic() >= self._term_ends:
            raise ApiError(503, "this replica does not hold the Lease, so it writes nothing")

    async def win(self, able: asyncio.Event) -> None:
        """Return as the leader. Until `able` is set, only follow the Lease."""
        failure = ""
        while True:
            try:
                async with asyncio.timeout(self._timings.term):
                    await self._read()
                    is_free = time.monotonic() >= self._rival_ends
                    if is_free and able.is_set():
                        await self._claim()
                        log.info("leading", extra={"fields": {"identity": self.identity}})
                        return
            except API_FAILURES as error:
                lost_race = isinstance(error, ApiError) and error.status == 409
                if not lost_race and failure != (failure := _describe(error)):
                    log.warning("cannot take part in the election: %s", failure)
            await asyncio.sleep(self._timings.look)

    async def keep(self) -> None:
        """Renew until cancelled. Raises a Problem as the term ends, before the Lease does."""
        pause, cause = self._timings.renew, "this process was held up"
        while True:
            await asyncio.sleep(min(pause, self._term_ends - time.monotonic()))
            if (left := self._term_ends - time.monotonic()) <= 0:
                raise _lost(f"it was not renewed for {self._timings.term:g} s ({cause})")
            try:
                async with asyncio.timeout(min(left, self._timings.request)):
                    await self._renew()
                pause, cause = self._timings.renew, "this process was held up"
            except API_FAILURES as error:
                pause, cause = self._timings.renew / 8, _describe(error)

    async def resign(self) -> None:
        """Stop writing, and free the Lease so that a standby need not wait for it to expire."""
        was_leading, self._term_ends = self._term_ends > time.monotonic(), 0.0
        if not was_leading:
            return
        try:
            async with asyncio.timeout(self._timings.request):
                await self._read()
                if self._lease and self._holder == self.identity:
                    self._lease["spec"] |= {"holderIdentity": "", "leaseDurationSeconds": 1}
                    await self._client.replace(LEASE, self._lease)
        except API_FAILURES as error:
            log.warning("could not free the Lease, so it must expire: %s", _describe(error))

    @property
    def _spec(self) -> Obj:
        spec: Obj = (self._lease or {}).get("spec", {})
        return spec

    @property
    def _holder(self) -> str:
        return str(self._spec.get("holderIdentity", ""))

    async def _read(self) -> None:
        self._lease = await self._client.get(LEASE, self._namespace, LEASE_NAME)
        if self._lease is None:
            return  # deleting the Lease doesn't end its holder's term
        if self._holder in ("", self.identity):
            self._rival, self._rival_ends = {}, 0.0
        elif self._spec != self._rival:
            if self._holder != self._rival.get("holderIdentity"):
                log.info("standing by", extra={"fields": {"leader": self._holder}})
            self._rival = self._spec
            seconds = self._spec.get("leaseDurationSeconds", self._timings.lease)
            self._rival_ends = time.monotonic() + seconds

    async def _renew(self) -> None:
        try:
            await self._claim()
        except ApiError as error:
            if error.status not in (404, 409):
                raise
            await self._read()
            if self._holder not in ("", self.identity):
                self._term_ends = 0.0
                raise _lost(f"{self._holder} holds it") from None
            await self._claim()

    async def _claim(self) -> None:
        """Write the Lease; this fails if it changed since it was last read or written."""
        sent = time.monotonic()
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        spec = {**self._spec, "renewTime": now, "leaseDurationSeconds": self._timings.lease}
        if self._holder != self.identity:
            transitions = spec.get("leaseTransitions", 0) + bool(self._lease)
            spec.update(holderIdentity=self.identity, acquireTime=now, leaseTransitions=transitions)
        if self._lease:
            self._lease = await self._client.replace(LEASE, {**self._lease, "spec": spec})
        else:
            lease = LEASE.new(self._namespace, LEASE_NAME, spec=spec)
            self._lease = await self._client.create(LEASE, lease)
        self._term_ends = sent + self._timings.term


def _describe(error: Exception) -> str:
    return str(error) or "the API server did not answer in time"


def _lost(cause: str) -> Problem:
    return Problem(Reason.LEASE_LOST, f"lost the Lease {LEASE_NAME}: {cause}; a restart rejoins")
