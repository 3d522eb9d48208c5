"""The archive of PostgreSQL's log, and recovery from it, on the real server."""

import os
import time
from contextlib import contextmanager
from datetime import UTC, datetime

import pytest

from koptan.data import archive
from koptan.data.scripts import script
from tests.support.building.database_server import DatabaseServer
from tests.support.building.namespaces import kill_init
from tests.support.wait import eventually

DAY = 86400


@pytest.fixture
def server(request, tmp_path, tmp_path_factory):
    version, images = getattr(request, "param", None), tmp_path_factory.getbasetemp()
    with DatabaseServer("postgres", tmp_path, images, version, size="128Mi") as server:
        sql(server, "CREATE TABLE notes (n int)")
        yield server


def sql(server, *statements):
    commands = [f"--command={statement}" for statement in statements]
    return server.run(["psql", "-Atq", "-Upostgres", "app", *commands]).stdout.decode().strip()


@contextmanager
def archiving(server):
    process = server.start_archive()

    def is_ready():
        if process.poll() is not None:
            raise RuntimeError(process.stderr.read().decode())
        return server.is_archiving()

    try:
        eventually(is_ready, every=0.1)
        yield process
    finally:
        kill_init(process)
        process.communicate()


def bases(server):
    return archive.bases(server.run(script("list-archive.sh")).stdout.decode())


def until_fetched(server):
    lsn = sql(server, "SELECT pg_current_wal_flush_lsn()")
    eventually(
        lambda: sql(server, f"SELECT restart_lsn >= '{lsn}' FROM pg_replication_slots") == "t"
    )


def next_second():
    time.sleep(1 - time.time() % 1)


def recover(server, moment, **options):
    base = archive.base_for("shop", bases(server), moment)
    return server.run(archive.replay(base.path, moment, **options), check=False)


def rows_at(server, moment):
    done = recover(server, moment)
    assert done.returncode == 0, done.stderr.decode()
    rows = server.run(["pg_restore", "--data-only", "--file=-", "/scratch/dump"]).stdout.decode()
    return [int(line) for line in rows.splitlines() if line.isdigit()]


def switch_segments(server, times):
    sql(server, *["SELECT pg_current_xact_id(), pg_switch_wal()"] * times, "CHECKPOINT")


@pytest.mark.parametrize(
    "server",
    ["18", *(pytest.param(v, marks=pytest.mark.slow) for v in ("17", "16"))],
    indirect=True,
)
def test_a_dropped_table_comes_back_with_every_row_across_a_crash(server):
    with archiving(server) as process:
        next_second()
        sql(server, "INSERT INTO notes VALUES (1)")
        early = datetime.now(UTC)
        switch_segments(server, 1)
        until_fetched(server)
        server.kill()
        assert process.wait(30) == 0  # a server that stops is no failure of the archive
    server.start("Canary2")
    sql(server, "INSERT INTO notes VALUES (2)")  # while no archive runs
    with archiving(server):
        sql(server, "INSERT INTO notes VALUES (3)")
        before_the_drop = datetime.now(UTC)
        sql(server, "DROP TABLE notes")
        until_fetched(server)
    assert len(bases(server)) == 1
    assert list(server.folder.glob("archive/*/wal/*.gz"))
    assert (rows_at(server, early), rows_at(server, None)) == ([1], [])
    assert rows_at(server, before_the_drop) == [1, 2, 3]

    restored = server.engine.script("restore")
    server.run(restored, (server.folder / "scratch/dump").read_bytes())
    assert sql(server, "SELECT sum(n) FROM notes") == "6"
    too_late = recover(server, datetime.now(UTC))
    assert b"the newest moment before it is 20" in too_late.stderr
    assert too_late.returncode == 1
    assert recover(server, datetime.now(UTC), or_earlier=True).returncode == 0


def test_a_full_archive_fails_and_the_server_drops_the_log_and_runs_on(server):
    with archiving(server):
        next_second()
        sql(server, "INSERT INTO notes VALUES (1)")
        before_the_gap = datetime.now(UTC)
        sql(server, "INSERT INTO notes VALUES (2)")
        until_fetched(server)
    (wal,) = server.folder.glob("archive/*/wal")
    with server.small_disk(f"/archive/{wal.parent.name}/wal"):
        switch_segments(server, 1)
        failed = server.start_archive()
        assert b"No space left" in failed.communicate(timeout=60)[1]
        assert failed.returncode == 1
    switch_segments(server, 8)
    sql(server, "INSERT INTO notes VALUES (3)")
    assert int(sql(server, "SELECT sum(size) FROM pg_ls_waldir()")) <= 64 * 2**20

    assert b"log that never arrived" in server.start_archive().communicate(timeout=60)[1]
    in_the_gap = datetime.now(UTC)
    with archiving(server):
        until_fetched(server)
    assert len(archive.spans(bases(server))) == 2
    assert (rows_at(server, before_the_gap), rows_at(server, None)) == ([1], [1, 2, 3])
    assert b"has no log for that time" in recover(server, in_the_gap).stderr


@pytest.mark.slow
def test_it_keeps_the_last_base_before_the_seven_days_and_the_log_since(server):
    def make_older(days):
        for base in server.folder.glob("archive/*/base-*"):
            os.utime(base, (base.stat().st_mtime - days * DAY,) * 2)

    taken = []
    for number in range(4):
        make_older(4)
        sql(server, f"INSERT INTO notes VALUES ({number})")
        with archiving(server):
            next_second()
            taken.append((bases(server)[-1].path, datetime.now(UTC)))
            sql(server, "INSERT INTO notes VALUES (-1)")
            until_fetched(server)
    # They are now 12, 8, 4 and 0 days old.
    assert [base.path for base in bases(server)] == [path for path, _ in taken[1:]]
    first = (server.folder / "archive" / taken[1][0] / "first-segment").read_text().strip()
    assert min(path.name for path in server.folder.glob("archive/*/wal/*")) == f"{first}.gz"
    assert rows_at(server, taken[1][1]) == [0, 1]
