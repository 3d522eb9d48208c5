"""How the engine keeps one tenant, or one other controller, from taking it all."""

import asyncio
import os
import resource
import tracemalloc
from functools import partial

import pytest

from koptan import backlogs as limits
from koptan.backlogs import Backlogs
from koptan.engine.contests import Contests, last_other_manager
from koptan.engine.large_values import LargeValues
from koptan.engine.queue import BULK_WORKERS, WorkQueue
from koptan.engine.store import HUGE_BYTES, Store
from koptan.kube import kinds
from koptan.kube.kinds import Key


def crowd(queue, namespace, count):
    for number in range(count):
        queue.add(Key(namespace, str(number)))


async def is_held(queue):
    taking = asyncio.ensure_future(queue.take())
    await asyncio.sleep(0)
    return taking.cancel()


async def test_namespaces_take_turns_and_keep_their_order():
    queue = WorkQueue()
    crowd(queue, "a", 3)
    crowd(queue, "b", 2)
    assert [str(await queue.take()) for _ in range(5)] == ["a/0", "b/0", "a/1", "b/1", "a/2"]


async def test_bulk_work_leaves_workers_free():
    queue = WorkQueue()
    crowd(queue, "noisy", 300)
    taken = [await queue.take() for _ in range(BULK_WORKERS)]
    assert await is_held(queue)
    queue.done(taken[0])
    assert not await is_held(queue)


async def test_huge_objects_are_reconciled_one_at_a_time_and_hold_up_no_other_namespace():
    store = Store()
    store.track(kinds.SERVICE)
    queue = WorkQueue(is_huge=partial(store.is_huge, kinds.SERVICE))
    first, second, ordinary = Key("a", "huge"), Key("b", "huge"), Key("c", "shop")
    for key, size in ((first, HUGE_BYTES), (second, HUGE_BYTES), (ordinary, 30_000)):
        metadata = {"namespace": key.namespace, "name": key.name, "resourceVersion": "1"}
        store.put(kinds.SERVICE, {"metadata": metadata, "spec": "x" * size})
        queue.add(key)
    assert [await queue.take(), await queue.take()] == [first, ordinary]
    assert await is_held(queue)
    queue.done(first)
    assert await queue.take() == second


async def test_an_event_elsewhere_pauses_bulk_work_in_every_queue(monkeypatch):
    monkeypatch.setattr(limits, "PAUSE_SECONDS", 0.5)
    shared = Backlogs()
    services, builds = WorkQueue(shared), WorkQueue(shared)
    crowd(builds, "noisy", 300)
    services.add(Key("quiet", "shop"))
    assert await is_held(builds)
    assert await services.take() == Key("quiet", "shop")
    assert await builds.take() == Key("noisy", "0")


def test_endless_events_elsewhere_leave_bulk_work_half_of_the_time():
    backlogs, paused = Backlogs(), 0
    for _ in range(limits.BULK):
        backlogs.added("noisy")
    for tick in range(100_000):
        if tick % 30 == 0:
            backlogs.note_event("other", tick / 100)
        paused += backlogs.pause_left(tick / 100) > 0
    assert 0.49 < paused / 100_000 < 0.54


def test_the_store_keeps_large_objects_out_of_memory():
    store, values = Store(), [os.urandom(100_000).hex() for _ in range(30)]
    store.track(kinds.SERVICE)
    changes = []
    store.subscribe(kinds.SERVICE, lambda change: changes.append(change.old is not None))
    tracemalloc.start()
    for version, value in enumerate(values * 2, 1):
        metadata = {"namespace": "team", "name": value[:8], "resourceVersion": str(version)}
        store.put(kinds.SERVICE, {"metadata": metadata, "spec": value})
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 300_000
    assert [obj["spec"] for obj in store.objects(kinds.SERVICE)] == values
    assert changes == [False] * 30 + [True] * 30


def test_large_values_reuse_their_room_and_stay_in_memory_when_there_is_none():
    values, contents = LargeValues(), [os.urandom(100_000) for _ in range(60)]
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (4_000_000, before[1]))
    try:
        for content in contents:
            assert values.keep(content).read() == content
        kept = [values.keep(content) for content in contents]
        assert [one.read() for one in kept[:30]] == contents[:30]
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert kept[30:] == contents[30:]


def test_repairs_slow_down_and_start_afresh_after_a_calm():
    contests, now, waits = Contests(), 0, []
    for _ in range(12):
        contests.repaired("uid", now)
        waits.append(contests.wait("uid", now))
        now += waits[-1] + 1
    assert waits == [0, 0, 0, 0, 5, 10, 20, 40, 80, 160, 300, 300]
    contests.repaired("uid", now + 60)
    assert contests.wait("uid", now + 60) == 0


@pytest.mark.parametrize(
    ("entries", "manager"),
    [
        ([{"manager": "koptan", "time": "3"}, {"manager": "kruise", "time": "2"}], "kruise"),
        ([{"manager": "old", "time": "1"}, {"manager": "keda", "subresource": "scale"}], "keda"),
        ([{"manager": "kube", "subresource": "status"}, {"manager": "koptan-scaling"}], "unknown"),
    ],
)
def test_the_other_manager_is_named(entries, manager):
    assert last_other_manager({"metadata": {"managedFields": entries}}) == manager
