"""When a watch first showed each step of a commit's way. The kubelet may report it 1 s late."""

import time
from collections import defaultdict

from koptan.build.steps import BUILD, CLONE
from koptan.kube import kinds, names
from koptan.kube.kinds import Obj
from koptan.sandbox.running import Sandbox
from tests.support.cluster.follow import follow

POD_CREATED = "build Pod created"


class Milestones:
    """By the commit's short revision."""

    def __init__(self, sandbox: Sandbox) -> None:
        self.times: dict[str, dict[str, float]] = defaultdict(dict)
        follow(sandbox.api, kinds.CI, "", self._ci)
        follow(sandbox.api, kinds.POD, f"{names.CD_LABEL}=koptan-cd", self._pod)
        follow(sandbox.api, kinds.POD, f"{names.CI_LABEL}=koptan-ci", self._build_pod)

    def _ci(self, ci: Obj) -> None:
        self._note(ci["spec"]["revision"], "commit read")
        self._note(ci.get("status", {}).get("latestRevision", ""), "image pushed")

    def _build_pod(self, pod: Obj) -> None:
        revision, status = names.labels_of(pod)[names.REVISION_LABEL], pod["status"]
        self._note(revision, POD_CREATED)
        if "nodeName" in pod["spec"]:
            self._note(revision, "build Pod scheduled")
        if "startTime" in status:
            self._note(revision, "the kubelet has it")
        for one in (*status.get("initContainerStatuses", []), *status.get("containerStatuses", [])):
            step = {CLONE: "clone", BUILD: "build"}[one["name"]]
            if "waiting" not in one["state"]:
                self._note(revision, f"{step} started")
            if "terminated" in one["state"]:
                self._note(revision, f"{step} ended")

    def _pod(self, pod: Obj) -> None:
        revision = pod["spec"]["containers"][0]["image"].partition("@")[0].rpartition(":")[2]
        self._note(revision, "Pod created")
        for container in pod["status"].get("containerStatuses", []):
            if "running" in container["state"]:
                self._note(revision, "app started")
            if container["ready"]:
                self._note(revision, "Pod ready")

    def _note(self, revision: str, step: str) -> None:
        self.times[revision[:12]].setdefault(step, time.monotonic())
