"""A run on several nodes, under the real scheduler, controllers and eviction API."""

import time
from collections import Counter, defaultdict
from contextlib import ExitStack
from random import Random

from koptan.data import backups
from koptan.kube import kinds, names
from koptan.kube.kinds import key_of
from koptan.reasons import Reason
from koptan.release.app import ROLLOUT
from koptan.sandbox.gitserver import GitServer
from tests.chaos.replicas import Replicas
from tests.chaos.world import Troubled
from tests.support.cluster.follow import follow
from tests.support.cluster.front import Front
from tests.support.cluster.tenant import Tenant
from tests.support.played.databases import create_database
from tests.support.played.nodes import PlayedNodes, plane_for_nodes

DATABASE = "rows"
_WORKER = {"name": "worker", "command": "work"}
APPS = {
    "wide": {
        "replicas": 3,
        "processes": [_WORKER | {"replicas": 2}],
        "release": {"command": "migrate"},
        "databases": [{"name": DATABASE}],
    },
    "disk": {
        "processes": [_WORKER],
        "volumes": [{"name": "files", "mountPath": "/files", "size": "1Gi"}],
    },
    "lone": {},
}
_PLACES = [(zone, processor) for zone in "ab" for processor in ("amd64", "arm64")]


def is_release_command(pod):
    return names.labels_of(pod).get(names.PROCESS_LABEL) == "release"


class NodeWorld(Troubled):
    def __init__(self, folder, seed, defect=""):
        super().__init__(seed)
        self.troubled = set()  # nodes that a fault is at work on
        self.processors = {}  # of each node that there ever was
        self.ran_on = defaultdict(set)  # Service -> processors
        self.gave_way = set()  # in words
        self.evicted_commands = {}  # Pod's UID -> whether it had begun
        self.cut_off = {}  # the Pod of a release command that failed -> its marker
        self.met = Counter()  # what the faults found on their nodes
        self._pace, self._due = Random(seed), {}
        with ExitStack() as stack:
            keep = stack.enter_context
            self.plane = keep(plane_for_nodes(folder))
            self.front = keep(Front(self.plane, Random(seed)))
            self.replicas = keep(Replicas(self.plane, self.front, folder, {"CHAOS_DEFECT": defect}))
            self._repo = keep(GitServer(folder / "git", record=False)).create("shop")
            self.nodes = PlayedNodes(self.plane)
            for place in _PLACES:
                self.add_node(*place)
            follow(self.plane, kinds.POD, names.SERVICE_LABEL, self._pod)
            follow(self.plane, kinds.CD, "", self._cd)
            self.tenant = Tenant(self.plane)
            self.commit()
            create_database(self.tenant, DATABASE)
            for name, spec in APPS.items():
                self.tenant.service(name, self._repo, **spec)
            self.push(stack.pop_all())

    def add_node(self, zone, processor):
        name = f"{zone}-{processor}-{len(self.processors)}"
        self.processors[name] = processor
        self.nodes.add(name, zone, processor)

    def slow_down(self):
        """From now on a Pod takes its time, so that faults find work under way."""
        self.nodes.is_slow = lambda pod: self._takes_longer(pod, "start", 2)
        self.nodes.is_slow_to_stop = lambda pod: self._takes_longer(pod, "stop", 0.5)

    def tend(self):
        self.nodes.play()
        return super().tend()

    def act(self):
        self.random.choice((self.commit, self.edit, self.dump))()

    def commit(self):
        self.head = self._repo.commit({"Dockerfile": f"FROM scratch\nENV A={self.random.random()}"})

    def edit(self):
        for name in APPS:
            self.tenant.edit(name, env=[{"name": "COLOUR", "value": str(self.random.random())}])

    def dump(self):
        job = backups.job_now(self.tenant.get(kinds.CRONJOB, f"{DATABASE}-db-backup"))
        self.plane.http.post(kinds.JOB.path(self.tenant.namespace), json=job).raise_for_status()

    def _takes_longer(self, pod, step, most_seconds):
        due = time.monotonic() + self._pace.uniform(0, most_seconds)
        return time.monotonic() < self._due.setdefault((pod["metadata"]["uid"], step), due)

    def _pod(self, pod):
        if node := pod["spec"].get("nodeName"):
            self.ran_on[names.labels_of(pod)[names.SERVICE_LABEL]].add(self.processors[node])
        if is_release_command(pod) and pod["status"]["phase"] == "Failed":
            self.cut_off[pod["metadata"]["uid"]] = names.annotations_of(pod)[ROLLOUT]

    def _cd(self, cd):
        candidate = cd.get("status", {}).get("candidate", {})
        if candidate.get("reason") == Reason.RETURNED:
            self.gave_way.add(f"{key_of(cd).name}: {candidate['failure']}")
