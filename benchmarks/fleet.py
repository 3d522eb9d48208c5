"""A real control plane and git server, many Services, and an operator with default settings."""

import hmac
import json
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

from benchmarks.gauges import Usage, total
from benchmarks.histories import repeat_first_release
from benchmarks.node import Node
from koptan.kube import kinds, names
from koptan.kube.kinds import Key, Obj, key_of
from koptan.sandbox.controlplane import ControlPlane
from koptan.sandbox.gitserver import GitServer
from koptan.sandbox.pki import Authority
from koptan.sandbox.process import free_port, wait_for
from koptan.sandbox.repositories import SandboxRepository
from tests.support.cluster.chart import ensure_namespace, install_rbac
from tests.support.cluster.follow import follow
from tests.support.cluster.operator import OperatorProcess
from tests.support.cluster.tenant import MERGE_PATCH

SERVICES_PER_REPOSITORY = 20
NAMESPACES = 20
PUSH_SECRET = "the-benchmark's-push-secret"
OWN_DOCKERFILE = {"Dockerfile": "FROM docker.io/library/busybox\nCOPY . /app\n"}
DETECTED = {"requirements.txt": "flask\n", "app.py": "from flask import Flask\napp = Flask('a')\n"}
WHOLE_APP = {
    "processes": [{"name": "worker", "command": "python worker.py"}],
    "cron": [{"name": "clean-up", "schedule": "0 3 * * *", "command": "python clean.py"}],
}
_DEFAULTS = ("--poll-interval=1m", "--retry-interval=1m", "--alert-retry-interval=30s")
_WRITES = ("POST", "PUT", "PATCH", "APPLY", "DELETE", "DELETECOLLECTION")


class AsInTheImage(OperatorProcess):
    """With no docstrings; and without the linters' `rich`, which httpx loads if it is there."""

    module = "benchmarks.as_in_the_image"
    python_flags = ("-OO",)


class Fleet:
    operator: OperatorProcess
    usage: Usage
    sample_seconds = 0.05

    def __init__(self, stack: ExitStack) -> None:
        self.enter = stack.enter_context
        self.folder = Path(stack.enter_context(TemporaryDirectory(prefix="koptan-bench-")))
        self.plane = stack.enter_context(ControlPlane(self.folder))
        self.ca = Authority(self.folder / "git-ca")
        self.git = stack.enter_context(GitServer(self.folder / "git", ca=self.ca))
        self.node = Node(self.plane)
        self.services: dict[Key, SandboxRepository] = {}
        self.ready: dict[Key, str] = {}
        self.whole_apps: list[Key] = []
        self._releases: dict[Key, int] = {}  # in the history, once the newest serves
        self._kubeconfig = install_rbac(self.plane)
        self._http = stack.enter_context(httpx.Client(trust_env=False, timeout=60))
        self._metrics, self._push = (f"127.0.0.1:{free_port()}" for _ in range(2))
        follow(self.plane, kinds.SERVICE, "", self._note)

    def add_services(self, count: int, namespaces: int = NAMESPACES) -> None:
        """Half of the repositories have a Dockerfile, and half get a generated one.

        A quarter of the Services have a worker and a cron entry.
        """
        for number in range(count):
            if number % SERVICES_PER_REPOSITORY == 0:
                index = number // SERVICES_PER_REPOSITORY
                files = DETECTED if index % 2 else OWN_DOCKERFILE
                repo = self.git.create(f"repo-{index}", {**files, "README": str(index)})
            key = Key(f"team-{number % namespaces}", f"app-{number}")
            is_whole = number % 4 == 0
            self.add(key, repo, **(WHOLE_APP if is_whole else {}))
            if is_whole:
                self.whole_apps.append(key)

    def make_releases(self, count: int) -> None:
        """Each whole app gets that many. The first and the last are rolled out by the operator."""
        change = {"spec": {"env": [{"name": "EDITION", "value": str(count)}]}}
        for key in self.whole_apps:
            repeat_first_release(self.plane, key, count - 1)
            path = kinds.SERVICE.path(*key)
            self.plane.http.patch(path, json=change, headers=MERGE_PATCH).raise_for_status()

        def all_serve() -> bool:
            self.operator.daemon.check()
            return all(self._releases.get(key) == count for key in self.whole_apps)

        wait_for(all_serve, f"release {count} of every whole app", timeout=1800)

    def add(self, key: Key, repo: SandboxRepository, **spec: object) -> None:
        if not any(key.namespace == known.namespace for known in self.services):
            ensure_namespace(self.plane, key.namespace)
        self.services[key] = repo
        self._create(kinds.SERVICE.new(*key, spec={"source": {"repo": repo.url}, **spec}))

    def add_strangers(self, count: int) -> None:
        """That many Pods and that many Secrets which are not Koptan's."""
        containers = [{"name": "app", "image": "other"}]
        objects = [
            obj
            for number in range(count)
            for key in [(f"team-{number % NAMESPACES}", f"other-{number}")]
            for obj in (
                kinds.POD.new(*key, spec={"containers": containers}),
                kinds.SECRET.new(*key, stringData={"token": "x" * 1024}),
            )
        ]
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(self._create, objects))

    def start_operator(self, *more_flags: str) -> None:
        flags = [*_DEFAULTS, "--metrics-secure=false", f"--metrics-bind-address={self._metrics}"]
        flags += ["--leader-elect", f"--push-bind-address={self._push}", *more_flags]
        env = {"SSL_CERT_FILE": str(self.ca.cert), "KOPTAN_PUSH_SECRET": PUSH_SECRET}
        operator = AsInTheImage(self._kubeconfig, self.folder, *flags, env=env, wait=False)
        self.operator = self.enter(operator)
        self.usage = Usage(operator.process.pid, self.sample_seconds)
        operator.daemon.wait_until(operator.is_ready, timeout=600)

    def wait_until_ready(self) -> None:
        def all_ready() -> bool:
            self.operator.daemon.check()
            return self.ready.keys() >= self.services.keys()

        wait_for(all_ready, "every Service to be Ready", timeout=3600)

    def wait_until_releases_are_final(self) -> None:
        """Until no app can still go back to the release before."""

        def is_final(app: Key) -> bool:
            cd = self.plane.get(kinds.CD.path(app.namespace, names.cd_name(app.name)))
            return "previous" not in cd["status"]

        what = "the watch of each new release to end"
        wait_for(lambda: all(map(is_final, reversed(self.whole_apps))), what, 600, every=2)

    def wait_until_idle(self, reconciles: int = 0) -> None:
        """Until the operator leads, has made that many reconciles, and has nothing queued."""

        def idle() -> bool:
            text = self._http.get(f"http://{self._metrics}/metrics").text
            leads = total(text, "leader_election_master_status")
            done = total(text, "controller_runtime_reconcile_total")
            return bool(leads) and done >= reconciles and not total(text, "workqueue_depth")

        wait_for(idle, "the operator's queues to empty", timeout=600, every=0.25)

    def api_writes(self) -> int:
        """Write requests so far, by anyone, as the API server counts them. Leases are left out."""
        return int(
            total(
                self.plane.http.get("/metrics").text,
                "apiserver_request_total",
                lambda labels: labels["verb"] in _WRITES and labels["resource"] != "leases",
            )
        )

    def send_webhook(self, repo: SandboxRepository, ref: str = "main") -> float:
        """Returns the time just before it was sent."""
        body = json.dumps({"repo": repo.url, "ref": ref}).encode()
        signature = hmac.new(PUSH_SECRET.encode(), body, "sha256").hexdigest()
        headers, sent = {"X-Koptan-Signature": f"sha256={signature}"}, time.monotonic()
        url = f"http://{self._push}/push"
        self._http.post(url, content=body, headers=headers).raise_for_status()
        return sent

    def wait_until_at(self, key: Key, sha: str) -> None:
        def is_there() -> bool:
            self.operator.daemon.check()
            return self.ready.get(key) == sha

        wait_for(is_there, f"{key} to be Ready at {sha}", 300, 0.05)

    def _create(self, obj: Obj) -> None:
        kind = {"Pod": kinds.POD, "Secret": kinds.SECRET}.get(obj["kind"], kinds.SERVICE)
        self.plane.http.post(kind.path(key_of(obj).namespace), json=obj).raise_for_status()

    def _note(self, service: Obj) -> None:
        status = service.get("status", {})
        if status.get("phase") == "Ready":
            self.ready[key_of(service)] = status["latestRevision"]
            if status["serving"]["release"] == len(status["releases"]):
                self._releases[key_of(service)] = len(status["releases"])
        else:
            self.ready.pop(key_of(service), None)


@contextmanager
def fleet() -> Iterator[Fleet]:
    with ExitStack() as stack:
        yield Fleet(stack)
