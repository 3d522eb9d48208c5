"""One app twice: Koptan deploys one copy, and a script the other."""

import copy
import hmac
import json
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress

import httpx

from benchmarks.overhead.milestones import Milestones
from benchmarks.overhead.scripts import PodForEachCommit, WarmBuilder, apply, replaced
from koptan.kube import kinds, names
from koptan.kube.kinds import Kind, Obj
from koptan.sandbox.process import wait_for
from koptan.sandbox.running import Sandbox
from tests.support.cluster.apps import DEADLINE, Apps

SECRET = "the-benchmark's-push-secret"
NAMESPACE = "overhead"
# The files of an app that answers with a text.
App = Callable[[str], dict[str, str]]
Builder = type[PodForEachCommit] | type[WarmBuilder]


class Race:
    def __init__(self, sandbox: Sandbox, push_address: str, app: App, builder: Builder) -> None:
        self.sandbox, self.apps, self.push_address = sandbox, Apps(sandbox, NAMESPACE), push_address
        self.steps: dict[str, list[float]] = defaultdict(list)  # the seconds from each push
        self._app, self._milestones = app, Milestones(sandbox)
        self.repo = self.apps.repository("koptan", app("first"))
        self.bare_repo = self.apps.repository("bare", app("first"))
        self.apps.apply("Service", "koptan", {"source": {"repo": self.repo.url}})
        self.first = self.apps.settled("koptan", self.repo.git("rev-parse", "HEAD"))["builds"][0]
        pod = self._bare_copy(kinds.POD, self.apps.get("cis", "koptan-ci")["status"]["buildPod"])
        del pod["spec"]["nodeName"]
        self._builder = builder(sandbox, pod)
        self.deployment = self._bare_copy(kinds.DEPLOYMENT, "koptan-cd")
        service = self._bare_copy(kinds.CORE_SERVICE, "koptan-cd")
        service["spec"] = {name: service["spec"][name] for name in ("selector", "ports")}
        apply(sandbox, kinds.CORE_SERVICE, service)

    def koptan(self, text: str) -> float:
        sha = self.repo.commit(self._app(text))
        started, body = time.monotonic(), json.dumps({"repo": self.repo.url}).encode()
        signature = "sha256=" + hmac.new(SECRET.encode(), body, "sha256").hexdigest()
        url, headers = f"http://{self.push_address}/push", {"X-Koptan-Signature": signature}
        httpx.post(url, content=body, headers=headers, trust_env=False).raise_for_status()
        seconds = self._until_it_answers("koptan", text) - started
        self.apps.settled("koptan", sha)
        for step, at in self._milestones.times[sha[:12]].items():
            self.steps[step].append(at - started)
        return seconds

    def bare(self, text: str) -> float:
        sha = self.bare_repo.commit(self._app(text))
        started = time.monotonic()
        digest = self._builder.build(sha)
        self.steps["the script's image pushed"].append(time.monotonic() - started)
        swaps = {self.first["digest"]: digest, self.first["revision"][:12]: sha[:12]}
        apply(self.sandbox, kinds.DEPLOYMENT, replaced(self.deployment, swaps))
        return self._until_it_answers("bare", text) - started

    def timed(self, way: Callable[[str], float], text: str) -> float:
        seconds = way(text)
        # The old Pod's end must not fall into the other side's time.
        wait_for(
            lambda: not any("deletionTimestamp" in p["metadata"] for p in self.apps.list("pods")),
            "old Pods to end",
            DEADLINE,
        )
        time.sleep(5)
        print(f"  {way.__name__}: {seconds:.1f} s", file=sys.stderr)
        return seconds

    def _bare_copy(self, kind: Kind, name: str) -> Obj:
        """Koptan's own object, for the other repository, image and name."""
        live = self.sandbox.api.get(kind.path(NAMESPACE, name))
        obj = kind.new(NAMESPACE, name, spec=copy.deepcopy(live["spec"]))
        if template := obj["spec"].get("template"):
            del template["metadata"]["labels"][names.MANAGED_BY_LABEL]
        host = self.sandbox.registry_host
        swaps = {"koptan-cd": "bare-cd", f"{host}/koptan": f"{host}/bare"}
        return replaced(obj, swaps | {self.repo.url: self.bare_repo.url})

    def _until_it_answers(self, name: str, text: str) -> float:
        def deployed() -> bool:
            # Asking the app costs the emulated node CPU, so that waits until there is a new Pod.
            pods = self.sandbox.api.get(
                kinds.POD.path(NAMESPACE), labelSelector=f"{names.CD_LABEL}={name}-cd"
            )
            return len(pods["items"]) > 1 or text == "warm-up"

        def answers() -> bool:
            with suppress(httpx.HTTPError):
                return bool(self.apps.answer(name) == text)
            return False

        wait_for(deployed, f"a new Pod of {name}", DEADLINE, every=0.25)
        wait_for(answers, f"{name} to answer", DEADLINE, every=0.2)
        return time.monotonic()
