"""Backups on a kubelet, through the commands. `make test-kubelet` runs them."""

import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from koptan.api.base import timestamp
from koptan.sandbox import database_images, standins
from tests.support import guides
from tests.support.cluster.apps import DEADLINE, Apps
from tests.support.cluster.backups import APP, Koptan, is_archiving, stop, until_done
from tests.support.wait import eventually

pytestmark = [pytest.mark.slow, pytest.mark.timeout(3600)]


def go_back_and_undo(koptan, apps, name):
    eventually(lambda: is_archiving(apps, name), DEADLINE, 1)
    time.sleep(1)  # a base backup's time is known to the second
    koptan.sql(name, "CREATE TABLE notes AS SELECT generate_series(1, 999) n")
    moment = koptan.sql(name, "SELECT clock_timestamp()")
    koptan.sql(name, "DROP TABLE notes; CREATE TABLE later ()")
    said = koptan("db", "restore", name, "--at", moment, "--yes")
    assert koptan.sql(name, "SELECT count(*), to_regclass('later') FROM notes") == "999|"
    koptan(*re.search(r"To undo it: koptan (.*)", said)[1].split(), "--yes", "--no-undo")
    assert koptan.sql(name, "SELECT to_regclass('notes'), to_regclass('later')") == "|later"


def test_a_dropped_table_comes_back_and_a_namespace_is_restored_from_its_store(
    sandbox, apps, start_operator, tmp_path
):
    other = Apps(sandbox, f"{apps.namespace}-new")
    sandbox.create_namespace(other.namespace)
    start_operator("--retry-interval=3s", f"--watch-namespace={apps.namespace},{other.namespace}")
    koptan, recovered = Koptan(sandbox, apps.namespace), Koptan(sandbox, other.namespace)
    image = standins.python().extend(user="10001", cmd=["python3", "-c", APP])
    koptan("db", "create", "shop-postgres", "--no-wait")
    spec = {
        "source": {"image": image.push(sandbox.registry, "backups/shop:1")},
        "databases": [{"name": "shop-postgres"}],
        "volumes": [{"name": "media", "mountPath": "/app/media", "size": "1Gi"}],
        "generatedSecrets": ["SECRET_KEY"],
    }
    apps.apply("Service", "shop", spec)

    def serving(where):
        where.kubectl("wait", "ksvc/shop", "--for=condition=Ready", f"--timeout={DEADLINE}s")
        held = where.get("services", "shop")["status"]["serving"]
        return (held["release"], held["digest"]), where.answer("shop").split()

    release, (*_, key) = serving(apps)
    koptan.sql("shop-postgres", "CREATE TABLE orders AS SELECT 'Çay ☕' AS item")
    file, repository = tmp_path / "recovery", f"{sandbox.store['SANDBOX_BACKUPS']}/{apps.namespace}"
    koptan("backup", "setup", "--repository", repository, "--recovery-file", file)
    koptan("backup", "now", "shop")
    assert "old outside" in koptan("status", "shop")
    with ThreadPoolExecutor() as threads:
        moments = threads.submit(go_back_and_undo, koptan, apps, "shop-postgres")
        recovered("backup", "restore", "--recovery-file", file)
        assert serving(other) == (release, ["2", "start", "start", key])
        assert recovered.sql("shop-postgres", "TABLE orders") == "Çay ☕"
        sandbox.api.http.delete(f"/api/v1/namespaces/{other.namespace}")
        moments.result()

    print(until_done(apps, "drill/shop-postgres", "check", "tidy"))
    assert sandbox.store["AWS_SECRET_ACCESS_KEY"] not in apps.kubectl("get", "all,events", "-oyaml")


def restore_in_the_console(koptan, key, moment):
    command = [*koptan.command, "console", "--no-open"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as console:
        try:
            link = httpx.URL(console.stdout.readline().strip())
            with httpx.Client(trust_env=False, timeout=DEADLINE) as browser:
                browser.get(link)
                page = browser.get(link.join(f"/databases/{key}/copies")).text
                form = {"csrf": re.search(r'name="csrf" value="([^"]+)', page)[1], "at": moment}
                answer = browser.post(
                    link.join(f"/databases/{key}/restore"),
                    data=form,
                    headers={"Accept": "application/json"},
                )
                assert "To undo it" in answer.json().get("message", ""), answer.text
        finally:
            console.terminate()


def test_a_migration_and_a_deleted_upload_are_taken_back(sandbox, apps, operator, tmp_path):
    def serves(release):
        def check():
            status = apps.get("services", "shop")["status"]
            return (status["serving"]["release"], status["phase"]) == (release, "Ready")

        eventually(check, DEADLINE, 1)

    def go_back_to_before_the_migration():
        [block] = [one for one in guides.blocks("incident.md") if "--before" in one]
        _, counted = (koptan(*words) for _, *words in guides.commands(block))
        assert "999" in counted.split()
        eventually(lambda: is_archiving(apps, "shop-before"), DEADLINE, 1)
        time.sleep(1)
        moment = koptan.sql("shop-before", "SELECT clock_timestamp()")
        koptan.sql("shop-before", "DELETE FROM notes")
        restore_in_the_console(koptan, f"{apps.namespace}/shop-before", moment)
        assert koptan.sql("shop-before", "SELECT count(*) FROM notes") == "999"

    koptan = Koptan(sandbox, apps.namespace)
    image = database_images.postgres().extend(user="10001", entrypoint=[], stop_signal="SIGKILL")
    spec = {
        "source": {"image": image.push(sandbox.registry, "backups/migrated:1")},
        "command": 'httpd -f -p "$PORT" -h /app/media',
        "databases": [{"name": "shop-postgres"}],
        "volumes": [{"name": "media", "mountPath": "/app/media", "size": "1Gi"}],
        "pod": {"restricted": True},
    }
    apps.kubectl(
        "label",
        "--overwrite",
        "ns",
        apps.namespace,
        "pod-security.kubernetes.io/enforce=restricted",
    )
    koptan("db", "create", "shop-postgres", "--no-wait")
    apps.apply("Service", "shop", spec)
    serves(1)
    koptan("exec", "shop", "--", "sh", "-c", "umask 077; echo kept >/app/media/upload")
    koptan.sql("shop-postgres", "CREATE TABLE notes AS SELECT generate_series(1, 999) n")
    repository = f"{sandbox.store['SANDBOX_BACKUPS']}/{apps.namespace}"
    koptan("backup", "setup", "--repository", repository, "--recovery-file", tmp_path / "recovery")
    koptan("backup", "now")
    before = timestamp()
    koptan("exec", "shop", "--", "mv", "/app/media/upload", "/app/media/later")
    migration = {"command": 'psql "$DATABASE_URL" -c "DROP TABLE notes"'}
    apps.apply("Service", "shop", spec | {"release": migration})
    serves(2)

    with ThreadPoolExecutor() as threads:
        past = threads.submit(go_back_to_before_the_migration)
        assert "koptan scale shop 0" in koptan("backup", "restore", "shop", "--replace", code=1)
        stop(koptan, apps, "shop")
        assert "To undo" in koptan(
            "backup", "restore", "shop", "--at", before, "--replace", "--yes"
        )
        koptan("scale", "shop", "1")
        files = koptan("exec", "shop", "--", "grep", "-r", "", "/app/media")
        assert re.findall(r"/app/media/.*", files) == ["/app/media/upload:kept"]
        assert koptan.sql("shop-postgres", "SELECT count(*) FROM notes") == "999"
        assert koptan("backup", "list", "shop").count("volume/shop-media") >= 2
        past.result()


def test_a_volume_comes_back_with_no_store(sandbox, apps, start_operator):
    def is_copied():
        (task,) = apps.get("backupstores", "in-cluster")["status"]["tasks"]
        if task.get("failure"):
            raise RuntimeError(task)
        return task["succeededAt"]

    start_operator("--retry-interval=3s", "--volume-copy-delay=1s")
    koptan = Koptan(sandbox, apps.namespace)
    image = standins.python().extend(
        user="10001", cmd=["python3", "-c", APP], stop_signal="SIGKILL"
    )
    spec = {
        "source": {"image": image.push(sandbox.registry, "backups/files:1")},
        "volumes": [{"name": "media", "mountPath": "/app/media", "size": "1Gi"}],
        "generatedSecrets": ["SECRET_KEY"],
        "pod": {"restricted": True},
    }
    apps.apply("Service", "shop", spec)
    eventually(is_copied, DEADLINE, 1)
    assert "old in the cluster" in koptan("status", "shop")
    koptan("exec", "shop", "--", "rm", "/app/media/log")
    stop(koptan, apps, "shop")
    assert "--in-cluster" in koptan("backup", "restore", "shop", "--replace", "--yes")
    koptan("scale", "shop", "1")
    assert apps.answer("shop").split()[:3] == ["2", "start", "start"]
