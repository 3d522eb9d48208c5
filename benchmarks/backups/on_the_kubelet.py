"""The store's own Pods against Pods that run only the bare tools. Each time includes the start."""

import asyncio
import re
import time
from contextlib import ExitStack
from pathlib import Path

from benchmarks.backups import load
from koptan.api.backup_store import BackupStoreSpec
from koptan.client.data import databases, dumps, readers
from koptan.data import pods
from koptan.data.naming import Names
from koptan.data.outside import containers
from koptan.data.outside.containers import DUMP_FILE, Restic, VolumeAccess
from koptan.database_engines.postgres import ENGINE
from koptan.kube import kinds
from koptan.kube.client import Client
from koptan.kube.kinds import Key, Obj
from koptan.sandbox import database_images, lifecycle
from koptan.sandbox.operator import start_operator
from koptan.sandbox.running import Home
from koptan.settings import Settings
from koptan.units import parse_quantity
from tests.support.cluster.apps import DEADLINE, Apps
from tests.support.cluster.backups import Koptan
from tests.support.wait import eventually

OURS, BARE = (
    Restic(Settings().restic_image, BackupStoreSpec(secret_name=name), "a1")
    for name in ("ours", "bare")
)
PYTHON = Settings().python_image


def restic(*arguments: str) -> Obj:
    return BARE.container("restic", ["restic", "--quiet", *arguments])


def postgres(*command: str) -> Obj:
    env = [pods.password_variable("PGPASSWORD", "pg-db")]
    arguments = [*command, "--host=pg-db", "--username=app"]
    return {"name": "postgres", "image": database_images.POSTGRES, "command": arguments, "env": env}


def steps(*each: Obj, claim: str = "") -> Obj:
    scratch: dict[str, Obj] = {"/work": {}, "/tmp": {}}
    spec = pods.pod_spec(each[-1], {"/volume": claim} if claim else {}, scratch, *each[:-1])
    return VolumeAccess().given_to(spec) if claim else spec


def start(apps: Apps, spec: Obj) -> str:
    name = f"run-{time.monotonic_ns()}"
    pod = kinds.POD.new(apps.namespace, name, spec=spec | {"restartPolicy": "Never"})
    apps.sandbox.api.http.post(kinds.POD.path(apps.namespace), json=pod).raise_for_status()
    return name


def until(apps: Apps, name: str, phase: str = "Succeeded") -> str:
    """Returns the Pod's last words."""

    def status() -> Obj | None:
        found = apps.get("pods", name)["status"]
        if found["phase"] == "Failed":
            raise RuntimeError(found)
        return found if found["phase"] == phase else None

    state = eventually(status, DEADLINE, 0.25)["containerStatuses"][0]["state"]
    return str(state.get("terminated", {}).get("message", ""))


def timed(apps: Apps, spec: Obj) -> tuple[float, str]:
    began = time.monotonic()
    said = until(apps, start(apps, spec))
    return time.monotonic() - began, said


def sent(said: str) -> float:
    found = re.search(r"\(([0-9.]+) +(\w*)B +stored", said)
    assert found, said
    return parse_quantity(found[1] + found[2])


def writing(first: int, last: int) -> Obj:
    command = ["python3", "-c", load.WRITE_FILES, "/volume", str(first), str(last)]
    return steps({"name": "write", "image": PYTHON, "command": command}, claim="media")


def prepare(apps: Apps, koptan: Koptan, mebibytes: int, files: int) -> None:
    store = apps.sandbox.store
    for name in ("ours", "bare"):
        repository = f"{store['SANDBOX_BACKUPS']}/{apps.namespace}-{name}"
        apps.secret(name, store | {"RESTIC_REPOSITORY": repository, "RESTIC_PASSWORD": name})
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    claims = ("media", "restored", "restored-bare")
    apps.sandbox.api.apply(*(kinds.CLAIM.new(apps.namespace, name, spec=spec) for name in claims))
    started = [
        start(apps, writing(0, files)),
        start(apps, steps(OURS.running("create"), restic("init"))),
    ]
    apps.apply("Database", "pg", {"engine": "postgres", "backup": {"enabled": False}})
    apps.kubectl("wait", "kdb/pg", "--for=condition=Ready", f"--timeout={DEADLINE}s")
    shell = (load.TABLE, load.rows(mebibytes), "VACUUM (FREEZE) items")
    koptan("db", "shell", "pg", "--", *(f"--command={line}" for line in shell))
    for name in started:
        until(apps, name)


async def restore_database(apps: Apps) -> None:
    """As `koptan backup restore` does it: out of one Pod, through the command, into the server."""
    async with await Client.connect(str(apps.sandbox.kubeconfig)) as client:
        database = await databases.read(client, Key(apps.namespace, "pg"))
        dump = ["restic", "--no-lock", "dump", "--host=database/pg", "latest", DUMP_FILE]
        async with readers.reader(client, containers.reader_pod(database.obj, OURS, {})) as reader:
            await dumps.restore(client, database, readers.PrintedDump(reader, dump, "").chunks())


def measure(apps: Apps, koptan: Koptan, mebibytes: int, files: int) -> None:
    prepare(apps, koptan, mebibytes, files)
    database, volume = f"database of {mebibytes} MiB", f"volume of {files} files"
    named, image = Names(Key(apps.namespace, "pg")), database_images.POSTGRES
    dump = postgres("pg_dump", "-Fc", "--compress=none", f"--file={DUMP_FILE}", "--dbname=app")
    backups = {
        database: (
            containers.copy_database(OURS, named, ENGINE, image, named.server),
            steps(dump, restic("backup", "--host=pg", "/work")),
        ),
        volume: (
            containers.copy_volume(OURS, PYTHON, "media", VolumeAccess()),
            steps(restic("backup", "--host=media", "/volume"), claim="media"),
        ),
    }
    first = {}
    for what, (ours, bare) in backups.items():
        seconds, first[what] = timed(apps, ours)
        load.compare(f"{what}, backup", seconds, timed(apps, bare)[0])

    changing = start(apps, writing(files, files + 10))
    koptan.sql("pg", load.SMALL_CHANGE)
    until(apps, changing)
    for what, name in {what: start(apps, ours) for what, (ours, _) in backups.items()}.items():
        load.share(what, sent(first[what]), sent(until(apps, name)))

    ours = steps(OURS.running("restore_volume", "latest"), claim="restored")
    ours["containers"][0]["env"].append({"name": "RESTIC_HOST", "value": "volume/media"})
    bare = steps(restic("restore", "--target=/volume", "latest:/volume"), claim="restored-bare")
    load.compare(f"{volume}, restore", timed(apps, ours)[0], timed(apps, bare)[0])

    seconds = load.seconds(lambda: asyncio.run(restore_database(apps)))
    fetch = restic("dump", "--host=pg", f"--target={DUMP_FILE}", "latest", DUMP_FILE)
    koptan.sql("pg", "CREATE DATABASE bare")
    bare = steps(fetch, postgres("pg_restore", "--dbname=bare", DUMP_FILE))
    load.compare(f"{database}, restore", seconds, timed(apps, bare)[0])
    assert int(koptan.sql("pg", "SELECT count(*) FROM items")) == mebibytes * 1024


def run(folder: Path, mebibytes: int, files: int) -> None:
    home = Home(folder)
    with ExitStack() as stack:
        stack.callback(lifecycle.down, home)
        sandbox = lifecycle.up(home, operator=False)
        sandbox.create_namespace("bench")
        stack.callback(start_operator(sandbox, folder / "operator.log").stop)
        measure(Apps(sandbox, "bench"), Koptan(sandbox, "bench"), mebibytes, files)
