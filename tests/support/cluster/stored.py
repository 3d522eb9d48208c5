"""A namespace as a release leaves it in etcd.

`python -m tests.support.cluster.stored` records this release's. Never record a released one again.
"""

import json
import tempfile
from base64 import b64encode
from contextlib import contextmanager
from pathlib import Path

import httpx

from koptan import __version__
from koptan.kube import kinds, names
from koptan.kube.kinds import key_of
from koptan.sandbox.controlplane import ControlPlane
from koptan.sandbox.gitserver import GitServer
from tests.support.cluster.chart import install_rbac
from tests.support.cluster.operator import OperatorProcess
from tests.support.cluster.tenant import Tenant
from tests.support.played import builds, databases, processes, products, selfservices
from tests.support.servers.inbox import Inbox
from tests.support.wait import eventually

FOLDER = Path(__file__).parents[2] / "cluster/stored"
KINDS = (*kinds.KOPTAN_KINDS, kinds.POD, kinds.CONFIGMAP, kinds.SECRET, kinds.CLAIM)
KINDS += (kinds.DEPLOYMENT, kinds.CORE_SERVICE, kinds.INGRESS, kinds.AUTOSCALER)
KINDS += (kinds.REVISION, kinds.JOB, kinds.CRONJOB, kinds.STATEFULSET)
# Stored objects hold the repositories' URLs and commits, so those are the same in every run.
_ADDRESS = ("127.75.0.1", 8480)
FIRST_ROUND = {"objects", "log/rows", "database/rows", "drill/rows", "check", "tidy"}
ENV = {"KOPTAN_AGENT_IMAGE": "", "KOPTAN_AGENT_KEY": selfservices.AGENT_KEY}
_FILES = {
    "own": {"Dockerfile": "FROM scratch\nCOPY . .\n"},
    "mono": {
        "web/requirements.txt": "flask\n",
        "web/app.py": "import flask\napp = flask.Flask('a')",
    },
    "whole": {"Dockerfile": "FROM scratch\n", "Procfile": "worker: work\nrelease: migrate\n"},
    "product": {
        "Dockerfile": "FROM scratch\n",
        "koptan.yaml": "services:\n  web:\n    env: {MODE: fast}\n",
    },
    "broken": {"Dockerfile": "FROM scratch\nCOPY missing .\n"},
}


@contextmanager
def surroundings(folder):
    """The git server and the alert receiver."""
    with GitServer(folder / "git", address=_ADDRESS) as git, Inbox() as inbox:
        for name, files in _FILES.items():
            changes = "".join(f"M 644 inline {p}\ndata {len(t)}\n{t}\n" for p, t in files.items())
            commit = f"commit refs/heads/main\ncommitter K <k@k.invalid> 0 +0000\ndata 0\n{changes}"
            git.create(name).git("fast-import", "--quiet", stdin=commit.encode())
        yield git, inbox


def objects_of(tenant):
    identity = [{"apiVersion": kind.api_version, "kind": kind.name} for kind in KINDS]
    return [
        own | obj for kind, own in zip(KINDS, identity, strict=True) for obj in tenant.list(kind)
    ]


def restore(plane, objects):
    """Straight into etcd, as from a backup: the API would give each object a new UID."""
    by_type = {(kind.api_version, kind.name): kind for kind in KINDS}
    folders = {kinds.CORE_SERVICE: "services/specs", kinds.INGRESS: "ingress"}
    folders |= {kind: f"{kind.group}/{kind.plural}" for kind in kinds.KOPTAN_KINDS}
    with httpx.Client(base_url=plane.etcd_url, trust_env=False) as etcd:
        for obj in objects:
            kind = by_type[obj["apiVersion"], obj["kind"]]
            key = f"/registry/{folders.get(kind, kind.plural)}/{key_of(obj)}"
            pair = {"key": key, "value": json.dumps(obj)}
            body = {name: b64encode(text.encode()).decode() for name, text in pair.items()}
            etcd.post("/v3/kv/put", json=body).raise_for_status()


def _fill(tenant, git, inbox):
    def service(name, **spec):
        tenant.service(name, f"{git.url}/{name}.git", **spec)

    # First, as playing a Project ends every build and Job in the namespace.
    tenant.create(kinds.PROJECT, "product", {"source": {"repo": f"{git.url}/product.git"}})
    products.settle(tenant, git.create("product").git("rev-parse", "HEAD"), "product")
    tenant.secret("hook", {"url": f"{inbox.url}/hook"})
    channel = {"name": "hook", "type": "webhook", "urlSecretRef": {"name": "hook", "key": "url"}}
    tenant.create(kinds.ALERT, "team", {"selector": {}, "channels": [channel]})
    tenant.wait(kinds.ALERT, "team", "Watching")
    # An agent needs TLS, and a new CA would change its Pod; so this repository is out of reach.
    tenant.secret("git", {"token": "stored-token"})
    repo = {"existing": {"url": f"https://{git.host}/shop.git", "secretRef": {"name": "git"}}}
    tenant.create(kinds.SELFSERVICE, "shop", {"repo": repo, "ai": selfservices.AI})
    tenant.wait(kinds.SERVICE, "shop", phase="Failed")
    selfservices.start_agent(tenant)
    lint = {"type": "custom", "custom": {"image": "busybox", "command": ["true"]}}
    tenant.create(kinds.CIPLUGIN, "lint", lint)
    service("own", plugins=[{"name": "lint"}], env=[{"name": "MODE", "value": "fast"}], replicas=2)
    service(
        "mono",
        build={"contextDir": "web", "args": {"FLAVOUR": "plain"}, "cacheVolume": {"size": "1Gi"}},
        expose={"host": "mono.example.com"},
        healthCheck={"path": "/health"},
        autoscaling={"maxReplicas": 3},
    )
    service("broken")
    for name in ("own", "mono"):
        tenant.ship(name)
    tenant.finish_build("broken", outcome=builds.failed)
    _fill_whole_app(tenant, git)
    _fill_store(tenant)
    later = (obj for obj in tenant.list(kinds.SERVICE) if not obj["spec"].get("project"))
    journals = [obj["status"].get("events", []) for obj in later]
    eventually(lambda: len(inbox.events("/hook")) == sum(map(len, journals)))
    eventually(lambda: not tenant.status(kinds.ALERT, "team").get("outbox"))


def _fill_whole_app(tenant, git):
    """With a release that serves and one that failed, and promoted to a second Service."""
    databases.create_database(tenant, "rows", backup={})
    databases.start_server(tenant, "rows")
    databases.start_archive(tenant, "rows")
    tenant.service(
        "whole",
        f"{git.url}/whole.git",
        image={"registry": "127.0.0.1:1"},
        processes=[{"name": "worker"}],
        release={},
        cron=[{"name": "tidy", "schedule": "@daily", "command": "tidy 'é 🚀'"}],
        databases=[{"name": "rows"}],
        volumes=[{"name": "files", "mountPath": "/files", "size": "1Gi"}],
        generatedSecrets=["SECRET_KEY"],
        pod={"restricted": True},
        rollout={"onSecretChange": True},
    )
    tenant.finish_build("whole")
    processes.end_job(tenant, processes.release_job(tenant, 1))
    serving = processes.settle(tenant, "whole", 1)["serving"]
    source = {"image": f"{serving['image']}@{serving['digest']}"}
    tenant.create(kinds.SERVICE, "promoted", {"source": source})
    processes.settle(tenant, "promoted", 1)
    tenant.edit("whole", env=[{"name": "MODE", "value": "broken"}])
    processes.end_job(tenant, processes.release_job(tenant, 2), 1, "no such table")
    tenant.wait(kinds.SERVICE, "whole", "CDFailed")


def is_a_copy(job):
    return names.BACKUP_TASK in names.annotations_of(job)


def _fill_store(tenant):
    """After its first round of copies."""

    def is_done():
        for job in tenant.list(kinds.JOB):
            if is_a_copy(job) and not job["status"]:
                databases.end_job(tenant, tenant.get(kinds.JOB, key_of(job).name), "done")
        tasks = tenant.status(kinds.BACKUP_STORE, "default").get("tasks", [])
        return {task["name"] for task in tasks if "succeededAt" in task} >= FIRST_ROUND

    tenant.create(kinds.SERVICE_ACCOUNT, "koptan-backups", None)
    tenant.create(kinds.BACKUP_STORE, "default", {})
    databases.start_archive(tenant, "rows", part="shipper", container="ship")
    eventually(is_done)


def _record(folder):
    with ControlPlane(folder) as plane, surroundings(folder) as (git, inbox):
        tenant = Tenant(plane, namespace=f"stored-{__version__.replace('.', '-')}")
        env = ENV | {"KOPTAN_AGENT_IMAGE": "registry.test/koptan-agent:stored"}
        with OperatorProcess(install_rbac(plane), folder, env=env):
            _fill(tenant, git, inbox)
        objects = objects_of(tenant)
    for obj in objects:
        del obj["metadata"]["resourceVersion"]
    lines = "".join(json.dumps(obj, separators=(",", ":")) + "\n" for obj in objects)
    (FOLDER / f"{__version__}.jsonl").write_text(lines)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        _record(Path(scratch))
