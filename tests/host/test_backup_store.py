"""The scripts that write and read a store, with the real restic and SeaweedFS."""

import json
import os
import random
import sqlite3
import threading
from contextlib import closing, nullcontext
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest

from koptan.api.backup_store import BackupStoreSpec
from koptan.data.backups import omission_of
from koptan.data.jobs import EndedJob
from koptan.data.outside import recovery
from koptan.data.outside.containers import Restic
from tests.support.building.restic_pod import ResticPod
from tests.support.servers.failing_store import FailingStore


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    with FailingStore(tmp_path_factory.mktemp("store")) as store:
        yield store


@pytest.fixture
def pod(store, tmp_path, tmp_path_factory):
    pod = ResticPod(store.variables, tmp_path, tmp_path_factory.getbasetemp())
    pod("create_unused")
    return pod


def save_at(pod, task, days_ago, **env):
    pod("save", task, f"--time={datetime.now(UTC) - timedelta(days=days_ago):%F %T}", **env)


def ages(pod):
    now, day = datetime.now(UTC), timedelta(days=1)
    return [(one.writer, one.task, round((now - one.time) / day)) for one in pod.snapshots()]


def test_a_dump_that_lacks_a_database_is_saved_and_says_so(pod):
    (pod.folder / "tmp/left-out").write_text("billing\n")
    pod("save", "database/pg")
    end = EndedJob("", "job", True, (pod.folder / "tmp/termination-log").read_text())
    assert "lack billing" in omission_of("pg", end)
    assert [one.task for one in pod.snapshots()] == ["database/pg"]


def test_a_volume_comes_back_with_sqlite_whole_though_it_was_being_written(pod):
    volume, is_done = pod.folder / "volume", threading.Event()
    file = volume / "my $HOME [1]" / "ça va*.db "
    file.parent.mkdir()
    (file.parent / "ça va!.db ").write_text("a neighbour")
    (volume / "upload.db").write_bytes(b"SQLite format 3\0" + bytes(496))
    (volume / "large").write_bytes(random.Random(1).randbytes(4 * 2**20))
    with closing(sqlite3.connect(file, isolation_level=None, check_same_thread=False)) as db:
        db.executescript("PRAGMA journal_mode=WAL; CREATE TABLE t (n); INSERT INTO t VALUES (0)")
        os.chown(file, 1234, 1234)
        file.chmod(0o600)

        def write():
            while not is_done.wait(0.002):
                db.executescript("BEGIN; INSERT INTO t VALUES (1); INSERT INTO t VALUES (-1); END")

        writer = threading.Thread(target=write)
        writer.start()
        try:
            pod.save_volume()
        finally:
            is_done.set()
            writer.join()
    (volume / "large").unlink()
    (volume / "newer").touch()
    pod("restore_volume", pod.snapshots()[-1].id)

    names = {path.name for path in volume.rglob("*")}
    assert names == {"large", "upload.db", file.parent.name, file.name, "ça va!.db "}
    assert (file.stat().st_uid, file.stat().st_mode & 0o777) == (1234, 0o600)
    with closing(sqlite3.connect(file)) as db:
        assert db.execute("SELECT sum(n), count(*) > 1 FROM t").fetchone() == (0, 1)

    pod.save_volume()
    first, second = json.loads(pod("list").stdout)
    assert second["summary"]["data_added"] < 0.05 * first["summary"]["data_added"]


@pytest.mark.slow
def test_a_drill_gets_the_newest_dump_of_its_own_database(pod):
    dump = pod.folder / "work/dump"
    for task, text in (("database/pg", "old"), ("database/pg", "new"), ("database/other", "no")):
        dump.write_text(text)
        pod("save", task)
    pod("save", "database/pg", KOPTAN_WRITER="b2")
    assert "another namespace" in pod("create_unused", check=False).stderr
    dump.unlink()
    pod("fetch", "database/pg", "/work/dump")
    assert dump.read_text() == "new"
    pod("check")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "env", "words"),
    [
        (nullcontext, {"RESTIC_PASSWORD": "Canary2"}, "the key is not this store's"),
        (nullcontext, {"AWS_SECRET_ACCESS_KEY": "Canary3"}, "signature"),
        (FailingStore.cut_off, {}, "the store does not answer"),
        (partial(FailingStore.cut_off, after=2**20), {}, "the store does not answer"),
        (FailingStore.full, {}, "is full"),
    ],
    ids=["wrong key", "wrong login", "down", "cut off midway", "full"],
)
def test_a_store_that_fails_says_why_and_loses_no_good_copy(store, pod, fault, env, words):
    dump = pod.folder / "work/dump"
    dump.write_text("good")
    pod("save", "database/pg")
    dump.write_bytes(random.Random(2).randbytes(8 * 2**20))
    with fault(store):
        failed = pod("save", "database/pg", check=False, KOPTAN_PATIENCE_SECONDS="6", **env)
    print(failed.stderr)
    assert (failed.returncode, words in failed.stderr, "Canary" in failed.stderr) == (
        1,
        True,
        False,
    )
    dump.unlink()
    pod("fetch", "database/pg", "/work/dump")
    assert dump.read_text() == "good"
    pod("save", "database/pg")
    assert len(pod.snapshots()) == 2


@pytest.mark.slow
def test_old_copies_go_but_never_the_last_of_a_task_that_keeps_failing(pod):
    for task, days in {
        "objects": (9, 0),
        "database/failing": (20,),
        "database/gone": (9, 3),
    }.items():
        for age in days:
            save_at(pod, task, age)
    save_at(pod, "database/gone", 30, KOPTAN_WRITER="b2")
    pod("tidy", "7", "database/gone")
    own = [("database/failing", 20), ("database/gone", 3), ("objects", 0)]
    assert ages(pod) == [("b2", "database/gone", 30), *(("a1", *one) for one in own)]


@pytest.mark.slow
def test_the_copies_of_a_lost_cluster_are_thinned_only_once_it_has_long_been_silent(pod):
    for age in (20, 10):
        save_at(pod, "database/pg", age, KOPTAN_WRITER="b2")
    pod("tidy", "14", KOPTAN_CONTINUES="b2")
    assert len(ages(pod)) == 2
    pod("save", "objects", KOPTAN_CONTINUES="b2")
    pod("tidy", "7", KOPTAN_CONTINUES="b2")
    assert ages(pod) == [("b2", "database/pg", 10), ("a1", "objects", 0)]
    assert list(recovery.history(pod.snapshots(), "a1").ends) == ["a1", "b2"]


@pytest.mark.slow
def test_a_volume_comes_back_from_its_claim_of_copies_with_no_store(store, pod):
    pod.restic, upload = Restic("", BackupStoreSpec(in_cluster=True), "c3"), pod.folder / "volume/a"
    sent = store.sent
    assert pod.snapshots("list_if_made") == []
    for text in ("first", "second"):
        upload.write_text(text)
        pod.save_volume()
    pod("restore_volume", pod.snapshots()[0].id)
    assert (upload.read_text(), store.sent) == ("first", sent)
