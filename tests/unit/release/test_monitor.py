"""Which apps the operator reads, and what it finds, on a clock that runs as fast as it can."""

import asyncio
from itertools import count
from types import SimpleNamespace

import pytest

from koptan.api.base import timestamp
from koptan.api.traffic import Traffic, Trial
from koptan.controllers.cd import monitor
from koptan.engine.controller import Resource
from koptan.engine.store import Store
from koptan.kube import kinds, names
from koptan.kube.pod_proxy import NoReply
from koptan.proxy.reports import Counts, TrafficReport
from koptan.release.judging.rule import Tally
from tests.support.played import rollouts
from tests.support.releases import CD, spec, watched

ALERT = {
    "serviceRef": {"name": "shop"},
    "channels": [{"name": "a", "type": "slack", "urlSecretRef": {"name": "a", "key": "url"}}],
}


class World:
    """v2's one Pod gets ten requests a second, of which `failing` get 5xx."""

    def __init__(self, monkeypatch, story):
        self.now, self.failing, self.reads, self.is_reachable = 0, 5, 0, True
        self.story, self.store, self._versions = story, Store(), count(1)
        self._counts = [0, 0]
        for kind in (kinds.POD, kinds.SERVICE, kinds.ALERT, kinds.DATABASE, kinds.CD):
            self.store.track(kind)
        self.store.add_index(kinds.POD, "cd", lambda _: ["team/shop-cd"])
        pod = kinds.POD.new("team", "pod", spec={"containers": [{"image": "app"}]})
        pod["metadata"]["labels"] = {names.RELEASE_LABEL: "2"}
        self.put(kinds.POD, pod | {"status": rollouts.serving(pod) | {"podIP": "192.0.2.1"}})
        self.put(kinds.SERVICE, kinds.SERVICE.new("team", "shop"))
        fast = SimpleNamespace(
            sleep=self._sleep, gather=asyncio.gather, Semaphore=asyncio.Semaphore
        )
        monkeypatch.setattr(monitor, "asyncio", fast)
        monkeypatch.setattr(monitor, "time", SimpleNamespace(monotonic=lambda: self.now))
        monkeypatch.setattr(monitor, "random", SimpleNamespace(uniform=lambda low, high: high / 2))
        monkeypatch.setattr(monitor.reports, "read", self._read)
        monkeypatch.setattr(monitor.Monitor, "_baseline", self._baseline)
        self.monitor = monitor.Monitor(SimpleNamespace(store=self.store, client=None), lambda _: 0)

    def put(self, kind, obj):
        obj["metadata"]["resourceVersion"] = str(next(self._versions))
        self.store.put(kind, obj)

    async def finding(self, seconds):
        """The first within that time, which is then stored."""
        end, found = self.now + seconds, None
        for _ in range(20 * seconds):
            cd = Resource(CD, spec(), self.story.status)
            if (found := self.monitor.finding(cd, self.story.seen)) or self.now > end:
                break
            await asyncio.sleep(0)
        self.monitor.close()
        if found:
            self.story.observe(finding=found).observe(finding=None)
        return found and found.kind

    async def _sleep(self, seconds):
        self.now += seconds
        self._counts[0] += round(seconds) * (10 - self.failing)
        self._counts[1] += round(seconds) * self.failing
        await asyncio.sleep(0)

    async def _read(self, *_):
        self.reads += 1
        if not self.is_reachable:
            raise NoReply("Unreachable", "no route")
        return TrafficReport(total=Counts(statuses=[0, self._counts[0], 0, 0, self._counts[1]]))

    async def _baseline(self, _):
        return Tally(500, 0)


@pytest.mark.parametrize(
    "alert", [None, {"suspend": True}, {"events": ["CIFailed"]}, {"serviceRef": {"name": "blog"}}]
)
async def test_an_app_with_no_watch_and_no_alert_is_never_read(monkeypatch, alert):
    world = World(monkeypatch, watched().wait(400))
    if alert:
        world.put(kinds.ALERT, kinds.ALERT.new("team", "team", spec=ALERT | alert))
    assert not await world.finding(100) and world.reads == 0


async def test_an_app_with_an_alert_is_read_once_a_minute_until_there_is_news(monkeypatch):
    world = World(monkeypatch, watched().wait(400))
    world.put(kinds.ALERT, kinds.ALERT.new("team", "team", spec=ALERT))
    assert (await world.finding(600), world.reads) == ("Lasting", 4)
    assert not await world.finding(600)
    world.is_reachable = False
    assert not await world.finding(600), "what can't be read has not recovered"
    world.failing, world.is_reachable = 0, True
    assert await world.finding(600) == "Over" and world.story.status.phase == "Running"


async def test_a_watch_that_cannot_read_says_so(monkeypatch):
    world = World(monkeypatch, watched())
    world.is_reachable = False
    assert await world.finding(10) == "Unread"
    assert world.story.status.message.endswith("its error rate was not watched: no route")
    world.is_reachable = True
    assert await world.finding(10) == "Read" and world.story.status.traffic is None


@pytest.mark.parametrize(("phase", "outcome"), [("Ready", "Worse"), ("Pending", "Cleared")])
async def test_with_no_witness_a_database_that_is_down_clears_the_release(
    monkeypatch, phase, outcome
):
    world = World(monkeypatch, watched(single_node=True, databases=[{"name": "new"}]))
    world.put(kinds.DATABASE, kinds.DATABASE.new("team", "new", status={"phase": phase}))
    world.story.status.traffic = Traffic(release=2, trial=Trial(since=timestamp(), early=True))
    assert await world.finding(20) == outcome
