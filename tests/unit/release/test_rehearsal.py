"""Rehearsed migrations: the stages, and what a rehearsal's Pod is given."""

import base64
import json
import re
from dataclasses import replace

import pytest

from koptan.api.release import Record, Rehearsal
from koptan.api.run import REHEARSAL
from koptan.data import throwaway
from koptan.errors import Problem
from koptan.kube import kinds
from koptan.kube.pods import Exit, Pod
from koptan.release import environment, history
from koptan.release.observed import Job
from koptan.release.rehearsal import job, verdicts
from koptan.release.rehearsal.variables import NOWHERE as AWAY
from koptan.release.rehearsal.variables import Login, stand_in
from koptan.settings import Settings
from tests.support.releases import CD, Story, app, artifact, spec

REHEARSED = {"release": {"command": "migrate", "rehearse": True}, "databases": [{"name": "old"}]}
RUNS = {"running": {"startedAt": "2026-01-01T00:00:00Z"}}
PULL_FAILS = {"waiting": {"reason": "ImagePullBackOff", "message": "gone"}}


def ended(code=0, log=""):
    return {"terminated": {"exitCode": code, "message": log, "finishedAt": "2026-01-01T00:00:00Z"}}


COPIED = {"copy-old": ended(), "load-old": ended(), "server-old": RUNS}
MIGRATED = COPIED | {"app": ended()}
PASSED = MIGRATED | {"old-code": RUNS, "ask": ended()}
ANSWERS_500 = {"old-code": ended(143, "no column name"), "ask": ended(1, "GET / answered 500")}


def show(story, steps, state="Active", restarted=None, **status):
    """The Job that the plan asks for, or its last one, with a Pod in these states."""
    jobs, trial = list(story.seen.jobs), story.last.trial
    if trial:
        number = trial.new.release.number
        jobs.append(Job(trial.name, REHEARSAL, "Active", story.time(), release=number))
    jobs[-1] = replace(jobs[-1], state=state)
    statuses = [{"name": name, "state": one} for name, one in steps.items()]
    for one in statuses:
        if restarted and one["name"] in restarted:
            one |= {"restartCount": 1, "lastState": restarted[one["name"]]}
    pod = kinds.POD.new("team", "pod")
    pod["metadata"]["ownerReferences"] = [{"name": jobs[-1].name, "controller": True}]
    pod["status"] = {"initContainerStatuses": statuses[:-1], "containerStatuses": statuses[-1:]}
    pod["status"] |= status
    return story.observe(jobs=jobs, rehearsal_pods=[Pod.parse(pod)])


def second_release():
    story = show(Story(**REHEARSED), MIGRATED).end_job("Succeeded").roll_out()
    return story.push("b")


def jobs_of(story, process):
    return [one.release for one in story.seen.jobs if one.process == process]


def test_a_first_release_is_rehearsed_with_no_old_code():
    story = Story(**REHEARSED)
    assert (story.last.trial.old, jobs_of(story, "release")) == (None, [])
    assert jobs_of(show(story, MIGRATED), "release") == [1]


def test_the_real_migration_waits_for_the_old_code_and_keeps_the_way_back():
    story = show(second_release(), MIGRATED | {"old-code": RUNS, "ask": RUNS})
    assert story.status.message.endswith("of v2: starting v1 on the result")
    assert jobs_of(story, "release") == [1]
    show(story, PASSED).end_job("Succeeded").roll_out()
    assert story.status.releases[0].rehearsal == Rehearsal(result="Passed", against=1)
    assert story.status.previous.release == 1


@pytest.mark.parametrize(
    ("steps", "more", "cause"),
    [
        (COPIED | {"app": ended(3, "duplicate key")}, {}, "command exited with code 3;.*duplicate"),
        ({"copy-old": ended(1, "refused"), "app": {}}, {}, "copying of Database old.*refused"),
        (PASSED, {"restarted": {"server-old": ended(137)}}, "copy of Database old exited"),
        (
            COPIED | {"app": ended(137)},
            {"state": "Failed", "reason": "Evicted", "message": "the disk is full"},
            "its Pod was removed; the disk is full",
        ),
    ],
)
def test_a_failed_rehearsal_leaves_the_data_alone(steps, more, cause):
    story = show(second_release(), steps, **more)
    assert re.search(cause, story.status.message, re.DOTALL)
    assert "the data is untouched; v1 keeps serving" in story.status.message
    assert (story.status.failure.process, story.events.count("CDFailed")) == (REHEARSAL, 1)
    assert jobs_of(story, "release") == [1]


def test_a_migration_has_its_timeout_in_a_rehearsal_too_and_its_copy_goes():
    story = show(second_release(), COPIED | {"app": RUNS, "ask": {}}).wait(1800)
    assert story.status.candidate.stage == "Rehearsing"
    assert "did not end in time" in story.wait(1).status.message
    assert jobs_of(story, REHEARSAL) == []


@pytest.mark.parametrize(
    ("steps", "more", "cause"),
    [
        (ANSWERS_500, {}, "GET / answered 500"),
        ({"old-code": RUNS, "ask": RUNS}, {"restarted": {"old-code": ended(7)}}, "with code 7"),
    ],
)
def test_a_release_does_not_return_to_code_that_fails_on_its_data(steps, more, cause):
    story = show(second_release(), MIGRATED | steps, **more)
    assert (story.last.trial.migrates, jobs_of(story, "release")) == (False, [1])
    show(story, COPIED | {"old-code": RUNS, "ask": ended()}).end_job("Succeeded").roll_out()
    for said in (story.status.message, story.status.events[-1].message):
        assert f"{cause}), so there is no automatic return to v1" in said
    story.pod(exit=Exit(1, time=story.time()))
    assert story.status.serving.release == 2


@pytest.mark.parametrize("steps", [ANSWERS_500, {"old-code": PULL_FAILS, "ask": {}}])
def test_old_code_that_fails_with_no_migration_too_stays_the_way_back(steps):
    story = show(show(second_release(), MIGRATED | steps), COPIED | steps)
    story.end_job("Succeeded").roll_out()
    assert "could not try v1" in story.status.message
    assert story.status.previous.release == 1


def test_the_old_code_is_asked_for_its_health_and_for_the_checks_of_the_rollout():
    checks = [{"path": "/çay/$(PORT)"}, {"path": "/down", "status": 503}]
    story = Story(**REHEARSED, healthCheck={"path": "/up"}, rollout={"checks": checks})
    trial = show(story, MIGRATED).end_job("Succeeded").roll_out().push("b").last.trial
    pod = job.job(trial, job.DatabaseCopies([], [], {}), {}, "python")["spec"]["template"]["spec"]
    asked = " ".join(pod["containers"][0]["command"][3:])
    assert asked == "8080 shop-cd.team.svc 120 /up 200 399 /%C3%A7ay/%24%28PORT%29 100 499"


def test_a_pod_that_a_drain_stopped_judges_nothing():
    drained = [{"type": "DisruptionTarget", "status": "True"}]
    story = show(second_release(), COPIED | {"app": ended(143)}, conditions=drained)
    assert story.status.candidate.stage == "Rehearsing"


@pytest.mark.parametrize(
    ("then", "stage"),
    [
        (lambda story: story.push("c"), "Rehearsing"),
        (lambda story: story.edit(pinned=artifact("a")), "RollingOut"),
        (lambda story: story.edit(release={"command": "migrate"}), "Migrating"),
    ],
)
def test_the_next_release_ends_a_rehearsal_at_once(then, stage):
    story = then(show(second_release(), COPIED | {"app": RUNS, "ask": {}}))
    assert (story.status.candidate.stage, jobs_of(story, REHEARSAL)) == (stage, [])


def test_a_deleted_job_is_made_again_and_a_restart_is_not_rehearsed():
    story = second_release()
    name = story.last.trial.name
    assert show(story, COPIED | {"app": RUNS}).last.trial is None
    assert story.observe(jobs=story.seen.jobs[:-1]).last.trial.name == name
    show(story, PASSED).end_job("Succeeded").roll_out().edit(restart="now")
    assert story.status.candidate.stage == "Migrating"


def test_the_copy_is_taken_only_after_an_earlier_migration():
    assert show(second_release(), PASSED).push("c").last.trial is None


def rows(**results):
    """Newest first, from `v3="Passed"`. Each was tried against the one before, or `Passed:1`."""
    found = []
    for name, result in results.items():
        number, (word, _, against) = int(name[1:]), result.partition(":")
        tried = Rehearsal(result=word, against=against or number - 1)
        found.append(Record(revision="", result="Succeeded", release=number, rehearsal=tried))
    return found[::-1]


@pytest.mark.parametrize(
    ("results", "target", "first"),
    [
        ({"v2": "Incompatible", "v3": "Passed", "v4": "Incompatible"}, 1, 2),
        ({"v2": "Incompatible", "v3": "Passed", "v4": "Incompatible"}, 2, 4),
        ({"v2": "Incompatible", "v3": "Passed"}, 2, None),
        ({"v2": "Incompatible", "v3": "Untried:1"}, 1, 2),
        ({"v2": "Incompatible", "v3": "Passed:1"}, 1, None),
        ({"v2": "Failed", "v3": "Untried"}, 1, None),
    ],
)
def test_which_migration_stands_in_the_way_back(results, target, first):
    found = verdicts.broken_by(rows(**results), target)
    assert (found.release if found else None) == first


def test_the_history_keeps_such_a_migration_while_it_keeps_a_release_before_it():
    long = rows(**{f"v{n}": "Incompatible" if n == 2 else "Passed" for n in range(1, 80)})
    assert verdicts.broken_by(history.trimmed(long, {1}), 1).release == 2


def database(name, engine="postgres"):
    status = {"phase": "Ready", "version": "18", "secret": f"{name}-db"}
    return kinds.DATABASE.new("team", name, spec={"engine": engine}, status=status)


@pytest.mark.parametrize("engines", [[], ["valkey"]])
def test_a_rehearsal_with_nothing_to_copy_is_refused(engines):
    fields = REHEARSED | {"databases": [{"name": name} for name in engines]}
    known = {name: database(name, name) for name in engines}
    with pytest.raises(Problem, match="needs a PostgreSQL or MySQL Database"):
        environment.of(CD, spec(**fields), app(**fields).release, known, [], Settings())


def from_secret(name, secret, key="key"):
    return {"name": name, "valueFrom": {"secretKeyRef": {"name": secret, "key": key}}}


def rehearsal_pod(plain=None, secret=None, kept=(), **fields):
    """Of an app with two PostgreSQLs and a Valkey, as both the new and the old release."""
    engines = {"main": "postgres", "second": "postgres", "cache": "valkey"}
    uses = [{"name": "main"}, {"name": "second", "variable": "JDBC", "format": "jdbc"}]
    env = [{"name": name, "value": value} for name, value in (plain or {}).items()]
    env += [from_secret(name, "mine") for name in secret or {}] + fields.pop("env", [])
    bound = {name: {"engine": one, "secret": f"{name}-db"} for name, one in engines.items()}
    keys = {f"env/{name}": f"secret.{name}" for name in secret or {}}
    keys |= {"login/main-db": "login.a", "login/other-db": "login.b", "volumes/keys/a": "secret.a"}
    made = app(
        environment={"databases": bound, "copies_values": True, "hosts": ["shop.example.com"]},
        values=keys,
        release={"command": "migrate", "rehearse": True, "rehearseWith": list(kept)},
        databases=[*uses, {"name": "cache"}],
        env=env,
        **fields,
    )
    copies = {
        f"{name}-db": throwaway.copy_of(database(name, engine), place, Settings())
        for place, (name, engine) in enumerate(engines.items())
    }
    servers = job.DatabaseCopies(
        [step for one in copies.values() for step in (*one.filling, one.server)],
        [volume for one in copies.values() for volume in one.volumes],
        {name: Login(one.login, one.original_host) for name, one in copies.items()},
    )
    copied = {f"secret.{name}": value.encode() for name, value in (secret or {}).items()}
    return job.job(job.RehearsalRun("job", made, made), servers, copied, "python")["spec"][
        "template"
    ]


def variables_in(pod):
    [migration] = [one for one in pod["spec"]["initContainers"] if one["name"] == "app"]
    return {one["name"]: one.get("value", "(itself)") for one in migration["env"]}


def test_only_the_step_that_dumps_has_anything_of_production():
    pod = rehearsal_pod(
        plain={"API_TOKEN": "canary-1", "LEGACY": "mysql://root:canary-2@legacy/shop"},
        secret={"STRIPE": "canary-3"},
        kept=["OTHER", "OWN", "login", "files", "DATABASE_URL"],
        env=[from_secret("OTHER", "other-db", "uri"), from_secret("OWN", "main-db", "uri")],
        envFrom=[{"secretRef": {"name": "other-db"}}, {"secretRef": {"name": "main-db"}}],
        generatedSecrets=["SECRET_KEY"],
        volumes=[
            {"name": "files", "mountPath": "/files", "size": "1Gi"},
            {"name": "keys", "mountPath": "/keys", "secret": "keys"},
            {"name": "login", "mountPath": "/login", "secret": "main-db"},
        ],
        pod={"serviceAccountName": "canary-4", "annotations": {"vault": "canary-5"}},
    )
    steps = [*pod["spec"]["initContainers"], *pod["spec"]["containers"]]
    has_secrets = [step["name"] for step in steps if re.search("secret(Key)?Ref", json.dumps(step))]
    assert has_secrets == ["copy-main", "copy-second"]
    assert "canary" not in json.dumps(pod)
    assert all(volume.keys() == {"name", "emptyDir"} for volume in pod["spec"]["volumes"])
    assert pod["spec"]["automountServiceAccountToken"] is False
    given = variables_in(pod)
    [own] = pod["spec"]["hostAliases"]
    assert own["ip"] == "127.0.0.1"
    assert {"shop.example.com", given["KOPTAN_HOST"]} <= set(own["hostnames"])
    assert re.fullmatch(r"postgresql://app:\w{32}@127.0.0.1:5432/app", given["DATABASE_URL"])
    assert given["OWN"] == given["uri"] == given["DATABASE_URL"]
    assert (given["KOPTAN_DB2_PORT"], given["REDIS_URL"][-17:]) == ("5433", "@127.0.0.1:6381/0")
    assert "$(KOPTAN_DB2_HOST)" in given["JDBC"]


@pytest.mark.parametrize(
    ("kind", "name", "value", "gets"),
    [
        ("plain", "LOG_LEVEL", "info", "info"),
        ("plain", "PRICING", "http://pricing-cd:9051/v1", "http://rehearsal.invalid:9051/v1"),
        ("plain", "MONGO", "mongodb://mongo/shop", "mongodb://rehearsal.invalid/shop"),
        ("plain", "SITE", "https://shop.example.com/", "https://shop.example.com/"),
        ("plain", "SQLITE", "sqlite:///data/db", "sqlite:///data/db"),
        ("plain", "SMTP_HOST", "mail.example.com", "rehearsal.invalid"),
        ("plain", "KAFKA_BROKERS", "a:9092,b:9092", f"{AWAY}:9092,{AWAY}:9092"),
        ("plain", "MONGO", "mongodb://a:1,b:2/shop", f"mongodb://{AWAY}:1,{AWAY}:2/shop"),
        ("plain", "V6", "http://[fd00::1]:80/", f"http://{AWAY}:80/"),
        ("plain", "LEGACY", "host=old dbname=shop", f"host={AWAY} dbname=shop"),
        ("plain", "LEGACY", "postgresql:///shop?host=old", f"postgresql:///shop?host={AWAY}"),
        ("plain", "LEGACY", "Server=tcp:old,1433;User=a", f"Server=tcp:{AWAY},1433;User=a"),
        ("plain", "LEGACY", "app@tcp(old:3306)/shop", f"app@tcp({AWAY}:3306)/shop"),
        ("plain", "LEGACY", "jdbc:oracle:thin:@old:1521/a", f"jdbc:oracle:thin:@{AWAY}:1521/a"),
        ("plain", "JAVA_OPTS", "-Xmx1g -Dredis.host=cache", f"-Xmx1g -Dredis.host={AWAY}"),
        ("plain", "SEARCH", '{"host": "es", "n": 1}', f'{{"host": "{AWAY}", "n": 1}}'),
        ("plain", "SEARCH", '{"server": "http://es"}', f'{{"server": "http://{AWAY}"}}'),
        ("plain", "CACHE", "redis:6379,ssl=false", f"{AWAY}:6379,ssl=false"),
        ("plain", "QUEUE", "nats.prod.svc.cluster.local", AWAY),
        ("plain", "QUEUE", "10.0.0.5", "127.0.0.1"),
        ("plain", "SMTP_HOST", "mail.example.com\n", f"{AWAY}\n"),
        ("plain", "KAFKA_BROKERS", '["a", "b:9092"]', f'["{AWAY}", "{AWAY}:9092"]'),
        ("plain", "SENTINELS", "a:26379 b:26379;c:26379", "{0} {0};{0}".format(f"{AWAY}:26379")),
        ("plain", "BANNER", "sale:50 percent", "sale:50 percent"),
        ("plain", "ALLOWED_HOSTS", "shop.example.com localhost", "shop.example.com localhost"),
        ("plain", "ES_HOSTS", "es1, es2", f"{AWAY}, {AWAY}"),
        ("plain", "PRICING", "http://$(BACKEND)/v1", f"http://{AWAY}/v1"),
        ("plain", "PRICING", "http://$(API_HOST):$(PORT)", "http://$(API_HOST):$(PORT)"),
        ("plain", "ALLOWED_HOSTS", "shop.example.com,localhost", "shop.example.com,localhost"),
        ("plain", "ALLOWED_HOSTS", "*", "*"),
        ("plain", "FROM_ADDRESS", "shop@example.com", "shop@example.com"),
        ("plain", "PROXIES", "10.0.0.0/8", "10.0.0.0/8"),
        ("plain", "SETTINGS", "config.settings.local", "config.settings.local"),
        ("plain", "OPENS", "09:30", "09:30"),
        ("plain", "HOST", "::", "::"),
        ("plain", "HOST", "0.0.0.0", "0.0.0.0"),
        ("plain", "DB_HOST", "main-db.team.svc", "127.0.0.1"),
        ("plain", "DB", "pg://app:$(PW)@main-db/app", "pg://app:$(PW)@127.0.0.1/app"),
        ("plain", "KEPT", "http://pricing-cd", "http://pricing-cd"),
        ("secret", "KEPT", "the real key", "(itself)"),
        ("secret", "SMTP_PORT", "587", "(itself)"),
        ("secret", "MAIL", "smtp://me:pw@mail/box", "smtp://user:password@rehearsal.invalid/0"),
        ("secret", "ACCOUNT", '{"key": "x"}', "{}"),
    ],
)
def test_what_a_variable_becomes(kind, name, value, gets):
    assert variables_in(rehearsal_pod(**{kind: {name: value}}, kept=["KEPT"]))[name] == gets


def test_a_short_password_is_no_setting_and_a_key_keeps_its_form():
    assert len(variables_in(rehearsal_pod(secret={"PASSWORD": "1234"}))["PASSWORD"]) == 16
    key = stand_in("base64:" + base64.b64encode(bytes(32)).decode())
    assert len(base64.b64decode(key.removeprefix("base64:"), validate=True)) == 32


def test_a_secret_volume_that_is_named_is_mounted():
    volumes = [{"name": "keys", "mountPath": "/keys", "secret": "keys"}]
    mounted = rehearsal_pod(volumes=volumes, kept=["keys"])["spec"]["volumes"][-1]
    assert mounted["secret"]["items"] == [{"key": "secret.a", "path": "a"}]
