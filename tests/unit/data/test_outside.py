"""What a store copies next, and what a restore takes from it."""

import os
import subprocess
from datetime import UTC, datetime, timedelta

import pytest

from koptan.api.backup_store import BackupStoreSpec, BackupStoreStatus, TaskState
from koptan.api.base import timestamp
from koptan.client.data import recovery_file
from koptan.data.jobs import EndedJob
from koptan.data.naming import Names
from koptan.data.outside import containers, in_cluster, log, recovery, tasks
from koptan.data.outside.containers import Restic, VolumeAccess
from koptan.data.outside.recovery import StoreSnapshot
from koptan.data.outside.tasks import NamespaceContents
from koptan.database_engines import ENGINES
from koptan.errors import Problem
from koptan.kube import kinds, names
from koptan.kube.kinds import Key

START = datetime(2026, 3, 1, tzinfo=UTC)
DATA = ["database/pg", "volume/media"]
ROUND = ["objects", *DATA]
UPKEEP = ["drill/pg", "check", "tidy"]


class Store:
    """Plays the controller, with Jobs that take a second."""

    def __init__(self):
        self.spec, self.status, self.now = BackupStoreSpec(), BackupStoreStatus(), START
        self.contents, self.request = NamespaceContents(["shop"], DATA, DATA), ""

    def runs(self, failing=(), said=None, **passed):
        self.now += timedelta(**passed)
        done = []
        while run := tasks.next_run(self.spec, self.status, self.contents, self.request, self.now):
            end = EndedJob("", "job", run.task not in failing, (said or {}).get(run.task, "words"))
            tasks.record(self.status, run, timestamp(self.now), end)
            tasks.note_gone(self.status, self.contents, self.now)
            tasks.drop_tidied(self.spec, self.status)
            tasks.show(self.spec, self.status, "team")
            self.now += timedelta(seconds=1)
            done.append(run.task)
            assert len(done) < 20, done
        return done


@pytest.fixture
def store():
    store = Store()
    assert store.runs() == ROUND + UPKEEP
    return store


def test_it_copies_each_hour_tidies_each_day_and_drills_each_week(store):
    assert store.runs(minutes=59) == []
    assert store.runs(minutes=1) == ROUND
    assert store.runs(days=1) == ["tidy", *ROUND]
    assert store.runs(days=6) == UPKEEP + ROUND


def test_an_empty_namespace_is_not_copied_over_a_lost_one():
    store = Store()
    store.contents = NamespaceContents([], [], [])
    assert store.runs() == []


def test_new_data_is_copied_once_it_can_be(store):
    store.contents = NamespaceContents(["shop"], [*DATA, "volume/new"], DATA)
    assert store.runs() == ["objects"]
    store.contents = store.contents._replace(reachable=store.contents.data)
    assert store.runs() == ["volume/new"]


def test_a_request_goes_first_and_holds_once(store):
    store.request = "token objects volume/media"
    assert store.runs() == ["objects", "volume/media"]
    assert tasks.unanswered(store.status, store.request) == []


def test_an_edit_copies_the_objects_and_a_release_its_own_data_after_them(store):
    store.contents = store.contents._replace(edits="scaled")
    assert store.runs(minutes=30) == ["objects"]
    store.contents = store.contents._replace(edits="v2", releases={"database/pg": [2]})
    assert store.runs() == ["objects", "database/pg"]
    assert store.runs(minutes=31) == ["volume/media"]


def test_a_new_login_may_be_another_buckets_so_all_is_copied_again(store):
    store.contents = store.contents._replace(login="2")
    assert store.runs() == ROUND


def test_data_that_goes_before_its_new_release_follows_it_too(store):
    store.contents = store.contents._replace(edits="scaled")
    store.runs(minutes=30)
    store.contents = store.contents._replace(edits="v2", releases={"database/pg": [2]})
    assert store.runs(minutes=31) == [*DATA, "objects", "database/pg"]


def test_in_the_cluster_only_volumes_are_copied_once_a_day():
    store, volume = Store(), DATA[1:]
    store.spec = BackupStoreSpec.model_validate(in_cluster.store("team")["spec"])
    store.contents = NamespaceContents(["shop"], volume, volume)
    assert (store.runs(), store.runs(hours=23)) == (volume, [])
    assert store.runs(volume, hours=1) == store.runs(minutes=10) == volume
    assert [event.kind for event in store.status.events] == ["BackupFailed", "BackupRecovered"]


def test_a_store_that_is_down_is_one_alert_and_is_tried_again_soon(store):
    good = store.status.task("database/pg").succeeded_at
    assert store.runs(ROUND, hours=1) == ROUND
    assert store.runs(ROUND, minutes=10) == ROUND
    assert store.status.task("database/pg").succeeded_at == good
    assert store.runs(minutes=10) == ROUND
    assert [event.kind for event in store.status.events] == ["BackupFailed", "BackupRecovered"]


def test_a_copy_that_lacks_a_database_is_kept_and_is_one_alert(store):
    partial = {"database/pg": "added 1 KiB\nleft out: billing"}
    assert store.runs(said=partial, hours=1) == store.runs(said=partial, hours=1) == ROUND
    assert store.runs(said=partial, minutes=10) == []
    task = store.status.task("database/pg")
    assert (task.succeeded_at, task.found) == (task.tried_at, "added 1 KiB")
    assert store.status.reason("BackedUp") == "PartlyFailed"
    assert ["lack billing" in event.message for event in store.status.events] == [True]
    store.runs(ROUND, hours=1)
    store.runs(hours=1)
    told = [event.kind for event in store.status.events]
    assert told == ["BackupFailed", "BackupFailed", "BackupRecovered"]


def test_a_failed_drill_is_an_alert(store):
    store.runs(["drill/pg"], days=7)
    assert "drill/pg" in store.status.events[-1].message


def test_deleted_data_is_remembered_until_its_copies_have_expired(store):
    store.runs(["database/pg"], hours=1)
    store.contents = NamespaceContents(["shop"], DATA[1:], DATA[1:])
    store.runs()
    store.runs(days=7)
    assert tasks.expired(store.status, 7, store.now) == ["database/pg"]
    assert store.status.is_true("BackedUp")
    store.runs(days=2)
    assert [task.name for task in store.status.tasks] == ["check", "objects", "tidy", DATA[1]]


def test_the_copies_of_data_that_is_no_longer_copied_stay_until_days_after_it_is_gone(store):
    store.contents = NamespaceContents([], [], [], existing=DATA)
    store.runs()
    store.runs(days=30)
    assert tasks.expired(store.status, 7, store.now) == []
    store.contents = NamespaceContents([], [], [], existing=DATA[1:])
    store.runs(hours=1)
    assert tasks.expired(store.status, 7, store.now + timedelta(days=6)) == []
    assert tasks.expired(store.status, 7, store.now + timedelta(days=7)) == DATA[:1]


def test_data_exists_while_a_claim_holds_it():
    claims = [obj(kinds.CLAIM, "media"), obj(kinds.CLAIM, "pg-db-1", {names.DATABASE_LABEL: "pg"})]
    assert set(DATA) < set(tasks.existing(claims, []))


def copy(minute, writer="a1", *tags, task="objects", namespace="team"):
    tags = [f"namespace={namespace}", f"writer={writer}", *tags]
    return StoreSnapshot(f"{writer}-{minute}", task, START + timedelta(minutes=minute), tags, 0)


@pytest.mark.parametrize(
    ("source", "writer"), [("", ""), ("team", ""), ("taem", ""), ("team@b2", "b2"), ("trial", "c3")]
)
def test_of_several_writers_one_must_be_named(source, writer):
    found = [copy(0), copy(1, "b2"), copy(2, "c3", namespace="trial")]
    assert recovery.chosen_writer(found[:1], "") == "a1"
    if writer:
        assert recovery.chosen_writer(found, source) == writer
        return
    with pytest.raises(Problem, match=r"team@a1 .* team@b2 .* trial@c3 .*--from"):
        recovery.chosen_writer(found, source)


def test_two_clusters_with_one_namespace_name_share_only_their_past():
    found = [copy(0), copy(1, "b2", "continues=a1"), copy(2), copy(3, "b2", "continues=a1")]

    def ids(*writers):
        return [one.id for one in recovery.history(found, *writers).of(found)]

    assert ids("a1") == ["a1-0", "a1-2"]
    assert ids("b2") == ids("new", "b2") == ["a1-0", "b2-1", "b2-3"]


def test_only_a_time_means_what_a_restore_replaced():
    found = [copy(0), copy(1, "a1", tasks.REPLACED)]
    assert recovery.newest(found, "objects", None) == found[0]
    assert recovery.newest(found, "objects", found[1].time) == found[1]


EARLY, LATE, UNSENT = (f"1/base-20260301T00{minute}00Z" for minute in (10, 30, 40))
AFTER_A_GAP = "2/base-20260301T010000Z"
SHIPPED = [
    *(copy(0, "a1", f"base={base}", task="base") for base in (EARLY, LATE, AFTER_A_GAP)),
    copy(20, "a1", f"base={EARLY}", task="log"),
    copy(45, "a1", f"base={EARLY}", f"base={LATE}", f"base={UNSENT}", task="log"),
    copy(70, "a1", f"base={AFTER_A_GAP}", task="log"),
]


@pytest.mark.parametrize(
    ("at", "dumped", "wanted"),
    [
        (None, 65, ("a1-70", AFTER_A_GAP)),
        (None, 71, None),
        (5, None, None),
        (15, 14, ("a1-45", EARLY)),
        (30, 14, ("a1-45", EARLY)),
        (44, 14, ("a1-45", LATE)),
        (55, 14, ("a1-45", LATE)),
        (55, 50, None),
    ],
)
def test_a_log_is_replayed_if_it_leads_nearer_than_the_dump(at, dumped, wanted):
    replay = log.replay_for(SHIPPED, at and copy(at).time, dumped and copy(dumped))
    assert (replay and (replay.log.id, replay.base)) == wanted


def test_the_moments_of_a_log_are_listed_with_its_gaps():
    assert [span.replace("2026-03-01T", "") for span in log.spans(SHIPPED)] == [
        "after 00:10:00Z until 00:45:00Z",
        "after 01:00:00Z until 01:10:00Z",
    ]


def test_a_shipper_that_never_starts_is_a_failure():
    waiting = log.state(TaskState(name="log/pg"), [], START)
    assert not waiting.failure
    assert "does not start" in log.state(waiting, [], START + timedelta(minutes=11)).failure


@pytest.mark.parametrize("engine", ENGINES.values(), ids=ENGINES)
def test_only_restic_gets_the_stores_login(engine):
    restic, named = Restic("restic", BackupStoreSpec(), "a1"), Names(Key("team", "pg"))
    resources = {"limits": {"memory": "1Gi"}}
    for pod in (
        containers.copy_objects(restic, "python", "team", ["shop"]),
        containers.copy_database(restic, named, engine, "server", "pg-db"),
        containers.copy_volume(restic, "python", "media", VolumeAccess()),
        containers.drill(restic, named, engine, "server", resources),
        containers.drill(restic, named, engine, "server", resources, has_log=True),
        containers.replay_pod(obj(kinds.BACKUP_STORE, "default"), restic, "server")["spec"],
    ):
        every = pod.get("initContainers", []) + pod["containers"]
        assert [one["image"] for one in every if "envFrom" in one] == ["restic"]


@pytest.mark.parametrize("access", [VolumeAccess(), VolumeAccess(1000, 10001)])
def test_a_volume_is_restored_as_the_user_that_read_it(access):
    assert VolumeAccess.of_tags(["other", access.tag]) == access


def test_an_app_is_taken_from_the_last_copy_that_has_it_and_is_no_newer_than_its_data():
    def snapshot(minute, task, *apps):
        return StoreSnapshot(
            "", task, START + timedelta(minutes=minute), [f"app={a}" for a in apps], 0
        )

    data = snapshot(1, "database/pg")
    found = [
        snapshot(0, "objects", "shop"),
        data,
        snapshot(2, "objects", "shop"),
        snapshot(3, "objects"),
    ]
    assert recovery.newest(found, "objects", None, "shop") == found[2]
    assert recovery.newest(found, "objects", data.time) == found[0]
    assert recovery.objects_before(found, "shop", data.time) == found[0]


def obj(kind, name, labels=None, owner=None, **body):
    made = kind.new("old", name, **body)
    made["metadata"] |= {"uid": "1", "labels": labels or {}}
    if owner:
        made["metadata"]["ownerReferences"] = [names.reference_to(obj(owner, "owner"))]
    return made


SHOP = {"databases": [{"name": "pg"}], "envFrom": [{"secretRef": {"name": "stripe"}}]}
OF_SHOP = [
    obj(kinds.SERVICE, "shop", spec=SHOP),
    obj(kinds.DATABASE, "pg", spec={}, status={"version": "17"}),
    obj(kinds.SECRET, "pg-db", {names.DATABASE_LABEL: "pg"}),
    obj(kinds.SECRET, "stripe"),
    obj(kinds.SECRET, "shop-generated", {names.SERVICE_LABEL: "shop"}),
    obj(kinds.REVISION, "shop-cd-v1", {names.CD_LABEL: "shop-cd"}, kinds.CD),
]
OF_OTHERS = [obj(kinds.SERVICE, "blog", spec={}), obj(kinds.SECRET, "unrelated")]
MADE_ANEW = [
    obj(kinds.SERVICE, "shop-pr-1", {names.PREVIEW_LABEL: "shop"}),
    obj(kinds.REVISION, "shop-pr-1-cd-v1", {names.CD_LABEL: "shop-pr-1-cd"}, kinds.CD),
    obj(kinds.CLAIM, "pg-db-data", {names.DATABASE_LABEL: "pg"}),
    obj(kinds.SECRET, "build-login", {names.SERVICE_LABEL: "shop"}, kinds.CI),
    obj(kinds.SECRET, "of-another-operator", owner=kinds.POSTGRES_CLUSTER),
]


@pytest.mark.parametrize(("app", "wanted"), [("", OF_SHOP + OF_OTHERS), ("shop", OF_SHOP)])
def test_a_restore_takes_what_an_app_has_or_names(app, wanted):
    assert recovery.restorable(OF_SHOP + OF_OTHERS + MADE_ANEW, app) == wanted


def test_a_projects_name_takes_all_of_its_services():
    mark = {names.PROJECT_LABEL: "mall"}
    of_project = [
        obj(kinds.PROJECT, "mall", spec={}),
        obj(kinds.SERVICE, "mall-api", mark, kinds.PROJECT, spec={}),
        obj(kinds.DATABASE, "mall-main", mark, spec={}),
        obj(kinds.SECRET, "mall-main-db", {names.DATABASE_LABEL: "mall-main"}),
        obj(kinds.SECRET, "mall-api-generated", {names.SERVICE_LABEL: "mall-api"}),
    ]
    assert recovery.restorable(of_project + OF_SHOP + OF_OTHERS, "mall") == of_project


def test_an_object_leaves_the_old_cluster_behind():
    claim = obj(kinds.CLAIM, "media", spec={"volumeName": "pv-1", "accessModes": ["ReadWriteOnce"]})
    claim["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
    made = recovery.for_creation(claim, "new")
    assert made["spec"] == {"accessModes": ["ReadWriteOnce"]}
    assert made["metadata"] == {
        "name": "media",
        "namespace": "new",
        "labels": {},
        "annotations": {},
    }
    assert recovery.for_creation(OF_SHOP[1], "new")["spec"] == {"version": "17"}


@pytest.mark.parametrize(
    ("typed", "repository"),
    [
        ("s3://bucket/team/", "s3:s3.amazonaws.com/bucket/team"),
        ("https://s3.example.com:9000/bucket", "s3:https://s3.example.com:9000/bucket"),
        (" s3:http://127.0.0.1:1/b/t", "s3:http://127.0.0.1:1/b/t"),
        ("s3:s3.amazonaws.com/bucket", "s3:s3.amazonaws.com/bucket"),
    ],
)
def test_a_repository_is_read_as_people_write_it(typed, repository):
    assert recovery_file.repository(typed) == repository


@pytest.mark.parametrize("typed", ["/backups", "bucket/x", "https://host", "https://a:b@host/c"])
def test_what_is_no_bucket_is_refused(typed):
    with pytest.raises(Problem, match="s3://BUCKET"):
        recovery_file.repository(typed)


def test_a_recovery_file_opens_after_a_windows_editor_has_saved_it(tmp_path):
    file = tmp_path / "recovery"
    login = {"RESTIC_REPOSITORY": "s3:h/b", "RESTIC_PASSWORD": "it's $x #1"}
    login |= {"AWS_ACCESS_KEY_ID": "a", "AWS_SECRET_ACCESS_KEY": "b/+="}
    recovery_file.write(file, login)
    assert file.stat().st_mode & 0o777 == 0o600
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert recovery_file.read(file) == login
    file.write_bytes(b"\xff\x00")
    with pytest.raises(Problem, match="no recovery file"):
        recovery_file.read(file)


@pytest.mark.parametrize(("is_replaced", "forgets"), [(False, True), (True, False)])
def test_saving_what_a_restore_replaces_deletes_no_copy_in_the_cluster(
    tmp_path, is_replaced, forgets
):
    program = tmp_path / "restic"
    program.write_text('#!/bin/sh\necho "$1" >>"$TMPDIR/calls"\n')
    program.chmod(0o755)
    restic = Restic("restic", BackupStoreSpec(in_cluster=True), "cluster", is_replaced)
    command = restic.saving("volume/media", "/volume")["command"]
    variables = {
        "PATH": f"{tmp_path}:{os.environ['PATH']}",
        "TMPDIR": str(tmp_path),
        "RESTIC_REPOSITORY": str(tmp_path),
        "KOPTAN_NAMESPACE": "team",
        "KOPTAN_WRITER": "cluster",
    }
    words = [word.replace("/dev/termination-log", "/dev/null") for word in command]
    subprocess.run(words, env=variables, check=True)
    calls = (tmp_path / "calls").read_text().split()
    assert "backup" in calls
    assert ("forget" in calls) == forgets


@pytest.mark.parametrize(("days", "retires"), [(0, False), (6, False), (7, True)])
def test_a_lost_clusters_copies_are_thinned_only_long_after_their_restore(days, retires):
    restic = Restic("restic", BackupStoreSpec(continues="a1", keep_days=7), "b2")
    variables = restic.for_tidying(days * 86400).running("tidy", "7")["env"]
    assert any(one["name"] == "KOPTAN_CONTINUES" for one in variables) == retires
