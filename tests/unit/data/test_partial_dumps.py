"""A dump that lacks one of the server's databases is no undo, and no success."""

from unittest.mock import AsyncMock

import pytest

from koptan.cli.data import backup
from koptan.client.data import backups, databases, dumps, restores
from koptan.client.data.databases import Database
from koptan.data import jobs
from koptan.errors import Problem
from koptan.kube import kinds
from koptan.kube.kinds import Key

DUMP = "20260101T030000Z-manual.dump 512"
SAID = {"partial": f"{DUMP}\nleft out: billing", "whole": DUMP}


def database(name):
    return Database.of(kinds.DATABASE.new("team", name, spec={"engine": "postgres"}))


@pytest.fixture
def client(monkeypatch):
    """Each Database's Job has its name, and ends at once."""

    def end_of(job, _pods):
        return jobs.EndedJob("2026-01-01T03:00:00Z", job, True, SAID[job])

    monkeypatch.setattr(databases, "POLL_SECONDS", 0)
    monkeypatch.setattr(databases, "read", AsyncMock(side_effect=lambda _, key: database(key.name)))
    start = AsyncMock(side_effect=lambda _client, one, _why: Key("team", one.key.name))
    monkeypatch.setattr(backups, "start_now", start)
    monkeypatch.setattr(jobs, "end_of", end_of)
    monkeypatch.setattr(dumps, "is_empty", AsyncMock(return_value=False))
    monkeypatch.setattr(dumps, "restore", AsyncMock())
    return AsyncMock(get=AsyncMock(side_effect=lambda _kind, _namespace, name: name))


async def test_a_restore_replaces_nothing_that_it_could_not_save(client):
    with pytest.raises(Problem, match=r"nothing was restored.*--no-undo.*lack billing"):
        await restores.restore(client, database("partial"), None, print)
    dumps.restore.assert_not_awaited()
    assert (await restores.restore(client, database("whole"), None, print)).bytes == 512
    dumps.restore.assert_awaited_once()


async def test_a_backup_by_hand_fails_once_the_other_databases_are_copied(client, capsys):
    with pytest.raises(Problem, match="lack billing"):
        await backup._copy_in_the_cluster(client, "team", ["database/partial", "database/whole"])
    assert "Copied database/whole" in capsys.readouterr().out
