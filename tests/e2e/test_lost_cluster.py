"""The guide to losing the cluster, under steady writes. `make test-kubelet` runs it."""

import subprocess
import time
from contextlib import contextmanager

import psutil
import pytest

from koptan.api.base import timestamp
from koptan.data.outside import log
from koptan.sandbox import lifecycle, standins
from koptan.sandbox.object_store import ObjectStore
from koptan.sandbox.operator import start_operator
from koptan.sandbox.registry import Registry
from koptan.sandbox.running import Home
from tests.support import guides
from tests.support.cluster.apps import DEADLINE, Apps
from tests.support.cluster.backups import APP, Koptan, until_done
from tests.support.wait import eventually

pytestmark = [pytest.mark.slow, pytest.mark.timeout(3600)]
WRITE = r"""CREATE TABLE orders (n serial, at float DEFAULT extract(epoch FROM clock_timestamp()));
INSERT INTO orders DEFAULT VALUES RETURNING n, at \watch 0.2
"""


@contextmanager
def cluster(folder, registry, store):
    home = Home(folder)
    sandbox = lifecycle.up(home, operator=False)
    apps = Apps(sandbox, "team")
    try:
        flags = ("--retry-interval=3s", f"--insecure-registries={registry.host}")
        operator = start_operator(sandbox, folder / "operator.log", *flags)
        try:
            yield home, apps, Koptan(sandbox, "team", store.variables)
        except BaseException:
            print(
                apps.kubectl("get", "ksvc,pods,events"),
                (folder / "operator.log").read_text()[-4000:],
            )
            raise
        finally:
            operator.stop()
    finally:
        lifecycle.down(home)


def serving(apps, release):
    def check():
        status = apps.get("services", "shop")["status"]
        return (status["serving"]["release"], status["phase"]) == (release, "Ready") and status

    return eventually(check, DEADLINE, 1)["serving"]["digest"], apps.answer("shop").split()


def cut_the_power(home):
    parts = psutil.Process(home.supervisor.pid()).children(recursive=True)
    for node in (part for part in parts if "-smp" in part.cmdline()):
        node.kill()


def test_a_new_cluster_has_the_release_the_files_and_all_but_the_last_minute(
    tmp_path, tmp_path_factory
):
    def follow(block):
        block = block.replace("s3://acme-backups", store.variables["SANDBOX_BACKUPS"])
        block = block.replace("team.recovery", str(tmp_path / "team.recovery"))
        return "".join(koptan(*words) for _, *words in guides.commands(block))

    set_up, look, bring_back = guides.blocks("lost-cluster.md")
    acknowledged = tmp_path / "acknowledged"
    with Registry(tmp_path / "registry") as registry, ObjectStore(tmp_path / "store") as store:
        image = standins.python().extend(
            user="10001", cmd=["python3", "-c", APP], stop_signal="SIGKILL"
        )
        spec = {
            "source": {"image": image.push(registry, "shop:1")},
            "databases": [{"name": "pg"}],
            "volumes": [{"name": "media", "mountPath": "/app/media", "size": "1Gi"}],
            "generatedSecrets": ["SECRET_KEY"],
        }
        with cluster(tmp_path_factory.mktemp("old"), registry, store) as (home, apps, koptan):
            apps.sandbox.create_namespace("team")
            koptan("db", "create", "pg", "--no-wait")
            apps.apply("Service", "shop", spec)
            follow(set_up)
            serving(apps, 1)
            shell = [*koptan.command, "db", "shell", "pg", "--", "-Atq"]
            with (
                acknowledged.open("w") as rows,
                subprocess.Popen(shell, stdin=subprocess.PIPE, stdout=rows, text=True) as writer,
            ):
                try:
                    writer.stdin.write(WRITE)
                    writer.stdin.flush()
                    apps.apply("Service", "shop", spec | {"env": [{"name": "A", "value": "2"}]})
                    digest, (starts, *_, key) = serving(apps, 2)
                    until_done(apps, "database/pg", "volume/shop-media", since=timestamp())
                    print(until_done(apps, "log/pg"))
                    assert "under a minute old outside" in follow(look)
                    time.sleep(log.PERIOD_SECONDS)  # the log is then newer than the last dump
                    assert writer.poll() is None
                    cut_the_power(home)
                finally:
                    writer.kill()
        last, written = acknowledged.read_text().split()[-1].split("|")

        with cluster(tmp_path_factory.mktemp("new"), registry, store) as (_, apps, koptan):
            assert "Replaying the log" in follow(bring_back)
            count, highest, kept = koptan.sql(
                "pg", "SELECT count(*), max(n), max(at) FROM orders"
            ).split("|")
            lost = float(written) - float(kept)
            print(f"{count} of {last} rows came back, and the last {lost:.1f} s were lost")
            assert (count, lost <= 60) == (highest, True)
            same, (again, *_, same_key) = serving(apps, 2)
            assert (same, int(again), same_key) == (digest, int(starts) + 1, key)
