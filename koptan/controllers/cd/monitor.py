"""Reads the counts of an app's proxies beside the reconcile, which it wakes only with a finding.

It reads an app only during a watch, while an Alert covers it, or until a lasting rate has ended.
"""

import asyncio
import random
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

from koptan.api.base import seconds_since
from koptan.api.cd import HeldRelease
from koptan.api.run import WEB
from koptan.api.traffic import Traffic
from koptan.controllers.cd.alerted import AlertCoverage
from koptan.controllers.cd.revisions import CD
from koptan.engine.context import Context
from koptan.engine.tasks import Tasks
from koptan.kube import kinds
from koptan.kube.client import API_FAILURES
from koptan.kube.kinds import Key
from koptan.kube.pod_proxy import NoReply
from koptan.proxy import reports
from koptan.release.judging import error_rate, rule
from koptan.release.judging.kept import KeptCounts
from koptan.release.judging.rule import Meter, RateFinding, Tally
from koptan.release.observed import AppPod, ObservedCD

# Of each release. The Pods of one release fail alike, so these stand for the rest.
_MOST_PODS = 8
_ROUTINE_READS_AT_ONCE = 8
_FAILED_READS = 3
# With no witness, a Database that has gone down gets this long to show it.
_ALONE_SECONDS = 15


class ComparedRelease(NamedTuple):
    release: int
    port: int


class WatchInputs(NamedTuple):
    """All that a task's finding depends on."""

    cd: Key
    new: ComparedRelease
    old: ComparedRelease | None  # during a watch
    limit: float
    is_on_trial: bool
    is_alone: bool
    trials: int
    cleared_at: str | None
    is_lasting: bool
    is_unread: bool
    databases: tuple[str, ...]


class Monitor:
    def __init__(self, context: Context, wake: Callable[[Key], None]) -> None:
        self._context = context
        self._alerted = AlertCoverage(context.store, wake)
        self._tasks: Tasks[RateFinding] = Tasks(wake)
        # By CD. A meter outlives the tasks, so that a lasting rate is seen across comparisons.
        self._meters: dict[Key, tuple[int, Meter]] = {}
        self._routine = asyncio.Semaphore(_ROUTINE_READS_AT_ONCE)

    def forget(self, key: Key) -> None:
        self._tasks.forget(key)
        self._meters.pop(key, None)

    def close(self) -> None:
        self._tasks.close()

    def finding(self, cd: CD, observed: ObservedCD) -> RateFinding | None:
        """What has been found and is not stored yet. Starts what is due."""
        question = self._question(cd, observed)
        if question is None:
            self.forget(cd.key)
            return None
        if self._tasks.has_started(cd.key, question):
            return self._tasks.answer(cd.key, question)
        if self._meters.get(cd.key, (0,))[0] != question.new.release:
            self._meters[cd.key] = question.new.release, Meter()
        assert cd.status.serving
        is_fresh = seconds_since(cd.status.serving.since) < rule.LASTING_SECONDS
        work = self._compare(question) if question.is_on_trial else self._watch(question, is_fresh)
        self._tasks.start(cd.key, question, work)
        return None

    def _question(self, cd: CD, observed: ObservedCD) -> WatchInputs | None:
        status, limit = cd.status, cd.spec.rollout_options.max_error_rate
        new, old = _side(status.serving), _side(status.previous)
        if not (new and status.serving) or limit >= 1:
            return None
        traffic = error_rate.traffic_of(status) or Traffic(release=new.release)
        if not (old or traffic.lasting or self._alerted.covers(cd.obj)):
            return None
        running = error_rate.trial_of(status) if old else None
        is_alone = running and error_rate.has_no_witness(
            running, status, observed, datetime.now(UTC)
        )
        return WatchInputs(
            cd.key,
            new,
            old,
            limit,
            is_on_trial=bool(running),
            is_alone=bool(is_alone),
            trials=traffic.trials,
            cleared_at=traffic.cleared_at,
            is_lasting=bool(traffic.lasting),
            is_unread=bool(traffic.obstacle),
            databases=tuple(status.serving.environment.databases),
        )

    async def _watch(self, question: WatchInputs, is_fresh: bool) -> RateFinding:
        release, limit = question.new.release, question.limit
        meter = Meter(counts_the_past=is_fresh and not question.trials)
        before, failures = Tally(), 0
        if not question.old:
            # So that a start of the operator does not read thousands of apps at once.
            await asyncio.sleep(random.uniform(0, rule.LATER_STEP_SECONDS))
        while True:
            counters, obstacle = await self._read_serving(question)
            meter.add(time.monotonic(), counters)
            failures = failures + 1 if obstacle and not counters else 0
            if question.old and failures >= _FAILED_READS and not question.is_unread:
                return RateFinding("Unread", release, obstacle=obstacle)
            if counters and question.is_unread:
                return RateFinding("Read", release)
            if finding := self._lasting(question):
                return finding
            is_resting = error_rate.is_resting(question.cleared_at)
            if question.old and not is_resting and rule.suspicion(meter, before, limit):
                before = before if before.requests else await self._baseline(question)
                if seen := rule.suspicion(meter, before, limit):
                    return RateFinding("Suspected", release, seen, before)
            await asyncio.sleep(
                rule.WATCH_STEP_SECONDS if question.old else rule.LATER_STEP_SECONDS
            )

    async def _compare(self, question: WatchInputs) -> RateFinding:
        assert question.old
        release, started = question.new.release, time.monotonic()
        ours, theirs, has_begun = Meter(), Meter(), question.is_alone
        before = await self._baseline(question) if question.is_alone else Tally()
        while True:
            (new, _), (old, _) = await asyncio.gather(
                self._read_serving(question), self._read(question.cd, question.old)
            )
            # Both count from the moment at which the witness has had a request.
            has_begun = has_begun or any(tally.requests for tally in old.values())
            if has_begun:
                ours.add(time.monotonic(), new)
                theirs.add(time.monotonic(), old)
            other = before if question.is_alone else theirs.last()
            outcome = rule.comparison(ours.last(), other, question.limit, not question.trials)
            if question.is_alone and self._has_a_database_down(question):
                outcome = "Cleared"
            elif question.is_alone and time.monotonic() - started < _ALONE_SECONDS:
                outcome = "Undecided"
            if outcome != "Undecided":
                return RateFinding(outcome, release, ours.last(), other)
            if finding := self._lasting(question):
                return finding
            await asyncio.sleep(rule.TRIAL_STEP_SECONDS)

    def _lasting(self, question: WatchInputs) -> RateFinding | None:
        release, meter = self._meters[question.cd]
        if question.is_lasting:
            return RateFinding("Over", release) if rule.is_over(meter, question.limit) else None
        seen = rule.lasting(meter, question.limit)
        return RateFinding("Lasting", release, seen) if seen else None

    async def _baseline(self, question: WatchInputs) -> Tally:
        assert question.old
        with suppress(*API_FAILURES):
            return (await KeptCounts.read(self._context.client, question.cd)).baseline(
                question.old.release
            )
        return Tally()

    def _has_a_database_down(self, question: WatchInputs) -> bool:
        store, namespace = self._context.store, question.cd.namespace
        found = [store.get(kinds.DATABASE, namespace, name) or {} for name in question.databases]
        return any(one.get("status", {}).get("phase") != "Ready" for one in found)

    async def _read_serving(self, question: WatchInputs) -> tuple[dict[str, Tally], str]:
        if question.old:
            counters, obstacle = await self._read(question.cd, question.new)
        else:
            async with self._routine:
                counters, obstacle = await self._read(question.cd, question.new)
        # An app that can't be read has not been seen to recover.
        if counters or not obstacle:
            self._meters[question.cd][1].add(time.monotonic(), counters)
        return counters, obstacle

    async def _read(self, cd: Key, side: ComparedRelease) -> tuple[dict[str, Tally], str]:
        """Each Pod's counters, and why any could not be read."""
        store, counters, obstacles = self._context.store, {}, [""]
        stored = [store.get(kinds.POD, *key) for key in store.find(kinds.POD, "cd", str(cd))]
        names = sorted(
            pod.name
            for pod in map(AppPod.parse, filter(None, stored))
            if (pod.process, pod.release) == (WEB, side.release)
            and pod.can_answer
            and not pod.is_leaving
        )

        async def read(name: str) -> None:
            try:
                report = await reports.read(
                    self._context.client, Key(cd.namespace, name), side.port
                )
            except NoReply as silence:
                obstacles.append(silence.message)
            else:
                counters[name] = Tally(report.total.requests, report.total.errors)

        await asyncio.gather(*map(read, names[:_MOST_PODS]))
        return counters, obstacles[-1]


def _side(held: HeldRelease | None) -> ComparedRelease | None:
    proxy = held.environment.proxy if held else None
    return ComparedRelease(held.release, proxy.stats_port) if held and proxy else None
