"""Which copy a restore takes, and what the status says of backups."""

from datetime import UTC, datetime

import pytest

from koptan.api.database import Archive, DatabaseStatus
from koptan.client.data import moments
from koptan.client.data.backups import chosen
from koptan.client.data.readers import PrintedDump
from koptan.data import archive, backups, jobs
from koptan.data.naming import Names
from koptan.data.status import show_archive, show_backup
from koptan.errors import Problem
from koptan.kube.kinds import Key
from koptan.kube.pods import Pod

NAMED = Names(Key("team", "shop"))
NOW = datetime(2026, 3, 1, 12, tzinfo=UTC)
DUMPS = backups.listed(
    "20260227T030000Z.dump 1\n20260228T090000Z-manual.dump 2\n20260301T100000Z-replaced.dump 3\n"
)
BASES = archive.bases(
    "20260220000000/base-20260220T000100Z 20260225T000000Z\n"
    "20260220000000/base-20260223T000100Z 20260225T000000Z\n"
    "20260226000000/base-20260226T000100Z 20260301T120000Z\n"
)


def test_latest_is_never_what_a_restore_replaced():
    assert chosen("shop", DUMPS, "latest").bytes == 2
    assert chosen("shop", DUMPS, "20260301T100000Z-replaced.dump").bytes == 3
    with pytest.raises(Problem, match="it has: 20260227T030000Z"):
        chosen("shop", DUMPS, "../data")


@pytest.mark.parametrize(
    ("typed", "moment"),
    [
        ("2026-03-01T11:30:00Z", "2026-03-01T11:30:00+00:00"),
        (" 2026-03-01 12:30+01:00 ", "2026-03-01T11:30:00+00:00"),
        ("2026-03-01 11:30:00.25 utc", "2026-03-01T11:30:00.250000+00:00"),
        ("2026-03-01 11:30:00+00", "2026-03-01T11:30:00+00:00"),
        ("90m ago", "2026-03-01T10:30:00+00:00"),
        ("2d ago", "2026-02-27T12:00:00+00:00"),
    ],
)
def test_a_moment_is_read_as_people_write_it(typed, moment):
    assert moments.parse(typed, NOW).isoformat() == moment


@pytest.mark.parametrize("typed", ["2026-03-01 11:30", "noon", "", "9999999999d ago", "x ago"])
def test_a_moment_that_is_not_certain_is_refused(typed):
    with pytest.raises(Problem, match="with its zone"):
        moments.parse(typed, NOW)


def test_the_future_is_refused():
    with pytest.raises(Problem, match="yet to come"):
        moments.parse("2026-03-01T13:00Z", NOW)


@pytest.mark.parametrize(
    ("moment", "base"),
    [("2026-02-23T00:01:00.9Z", 0), ("2026-02-23T00:01:01Z", 1), ("2026-02-27T00:00Z", 2)],
)
def test_a_recovery_starts_from_the_last_base_that_had_ended(moment, base):
    assert archive.base_for("shop", BASES, datetime.fromisoformat(moment)) == BASES[base]


def test_a_moment_before_the_archive_is_refused_with_those_that_it_has():
    with pytest.raises(Problem, match="after 2026-02-20T00:01:00Z until 2026-02-25T00:00:00Z; af"):
        archive.base_for("shop", BASES, datetime(2026, 2, 1, tzinfo=UTC))


def pod(*containers, ready=False, owner="job"):
    condition = {
        "type": "Ready",
        "status": str(ready),
        "lastTransitionTime": "2026-03-01T11:00:00Z",
    }
    return {
        "metadata": {"name": "p", "ownerReferences": [{"uid": owner, "controller": True}]},
        "status": {"conditions": [condition], "containerStatuses": list(containers)},
    }


def ended(name, code, at="11:30", **more):
    end = {"exitCode": code, "message": "No space left", "finishedAt": f"2026-03-01T{at}:00Z"}
    return {"name": name, "state": {"terminated": end | more}}


def running(name):
    return {"name": name, "state": {"running": {}}}


@pytest.mark.parametrize(
    ("before", "follower", "server_is_ready", "phase"),
    [
        ("Failed", pod(ready=True), True, "Following"),
        ("Following", pod(ended("archive", 1)), True, "Failed"),
        ("Following", pod(ended("archive", 0)), True, "Starting"),
        ("Following", pod(ended("archive", 1)), False, "Starting"),
        ("Following", pod(ended("archive", 1, at="10:59")), True, "Starting"),
        ("Following", pod(ended("archive", 255, reason="Unknown")), True, "Starting"),
        ("Failed", pod(running("archive")), True, "Failed"),
        ("Starting", pod(running("archive")), True, "Starting"),
        ("Starting", pod(), True, "Failed"),
    ],
)
def test_the_archive_fails_only_by_its_own_fault(before, follower, server_is_ready, phase):
    earlier = Archive(phase=before, since="2026-03-01T11:00:00Z")
    follower, served = Pod.parse(follower), Pod.parse(pod(ready=server_is_ready))
    assert archive.state(NAMED, earlier, [follower], served, NOW).phase == phase


def test_a_stopped_archive_is_one_alert_and_its_return_another():
    status = DatabaseStatus()
    for phase in ("Starting", "Following", "Failed", "Failed", "Following", "Following"):
        show_archive(status, "shop", Archive(phase=phase, since="2026-03-01T11:00:00Z"))
    assert [event.kind for event in status.events] == ["BackupFailed", "BackupRecovered"]


@pytest.mark.parametrize(
    ("pods", "outcome"),
    [
        ([pod(running("backup"), running("istio-proxy"))], None),
        ([pod(ended("backup", 0), running("istio-proxy"))], True),
        ([pod(ended("backup", 1), running("istio-proxy"))], False),
        ([pod(ended("backup", 1))], None),  # Kubernetes tries once more
        ([pod(ended("backup", 0), running("istio-proxy"), owner="other")], None),
    ],
)
def test_a_job_is_judged_by_its_own_container(pods, outcome):
    end = jobs.end_of({"metadata": {"name": "j", "uid": "job"}}, pods)
    assert (end and end.has_succeeded) == outcome


async def test_a_copy_that_breaks_off_is_an_error_and_no_short_dump():
    class Reader:
        async def run(self, command, failure, write):
            for number in range(20):
                await write(bytes([number]))
            raise Problem("CommandFailed", failure)

    received = []
    with pytest.raises(Problem, match="could not read the dump"):
        async for chunk in PrintedDump(Reader(), [], "the dump").chunks():
            received += chunk
    assert received == list(range(20))


def test_databases_that_a_dump_leaves_out_are_named_in_one_alert():
    status, dump = DatabaseStatus(), "20260101T030000Z.dump 512"

    def ended(said):
        return show_backup(status, "pg", jobs.EndedJob("2026-01-01T03:00:00Z", "job", True, said))

    first, second = (ended(f"{dump}\nleft out: queue, reports") for _ in range(2))
    assert (first.kind, "queue, reports" in first.message, second) == ("BackupFailed", True, None)
    assert (status.is_true("BackedUp"), status.last_backup.bytes) == (False, 512)
    assert (ended(dump).kind, status.is_true("BackedUp")) == ("BackupRecovered", True)
