"""A running sandbox, as any process can find it and use it."""

import json
import os
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path

import httpx

from koptan.api.crds import crds
from koptan.errors import Problem
from koptan.reasons import Reason
from koptan.sandbox import cache, gateway_api, standins
from koptan.sandbox.access import KubeAccess
from koptan.sandbox.background import Background
from koptan.sandbox.package_mirror import mirror_setting
from koptan.sandbox.process import wait_for
from koptan.sandbox.repositories import Files, SandboxRepository


@dataclass(frozen=True)
class Home:
    """Where a sandbox keeps its things. Only `state` is ours to delete."""

    path: Path

    @classmethod
    def default(cls) -> "Home":
        return cls(
            Path(os.environ.get("KOPTAN_SANDBOX_DIR") or cache.root() / "sandbox").absolute()
        )

    @property
    def state(self) -> Path:
        return self.path / "cluster-state"

    @property
    def supervisor(self) -> Background:
        return Background(self.state, "supervisor")

    @property
    def console(self) -> Background:
        return Background(self.state, "console")

    @property
    def addresses(self) -> Path:
        """Written when the sandbox is ready."""
        return self.state / "addresses.json"


@dataclass(frozen=True)
class RegistryAddress:
    host: str
    auth_file: Path


@dataclass(frozen=True)
class Sandbox:
    """The git and registry addresses work as they are on the host, on the node and in Pods."""

    folder: str
    git_url: str
    registry_host: str
    proxy_url: str
    online: bool
    operator: bool
    http_port: int = 80  # of the Ingress controller
    https_port: int = 443
    packages_url: str = ""  # the mirror of packages, unless it is online
    hardening: list[str] = field(default_factory=list)
    # The variables that name its store for backups and log in there.
    store: dict[str, str] = field(default_factory=dict)

    @classmethod
    def find(cls, home: Home) -> "Sandbox":
        if not home.supervisor.pid():
            cause = home.supervisor.last_words()
            raise Problem(
                Reason.NO_SANDBOX,
                "no sandbox is running: start it with `koptan sandbox up`"
                + (f". The last one stopped because {cause}" if cause else ""),
            )
        if not home.addresses.exists():
            raise Problem(
                Reason.NO_SANDBOX, f"the sandbox is still starting: see the logs in {home.state}"
            )
        return cls(**json.loads(home.addresses.read_text()))

    def announce(self, home: Home) -> None:
        draft = home.addresses.with_suffix(".draft")
        draft.write_text(json.dumps(asdict(self)))
        draft.rename(home.addresses)

    @property
    def kubeconfig(self) -> Path:
        return Path(self.folder, "kubeconfig")

    @cached_property
    def api(self) -> KubeAccess:
        return KubeAccess(self.kubeconfig)

    @property
    def registry(self) -> RegistryAddress:
        return RegistryAddress(self.registry_host, Path(self.folder, "registry/auth.json"))

    def repository(self, name: str, files: Files | None = None) -> SandboxRepository:
        repository = SandboxRepository.create(Path(self.folder, "git"), self.git_url, name)
        if files:
            repository.commit(files)
        return repository

    def install_crds(self) -> None:
        self.api.apply(*crds(), *gateway_api.definitions())
        self.api.kubectl("wait", "--for=condition=Established", "--timeout=120s", "crd", "--all")

    def create_namespace(self, name: str) -> None:
        """A namespace that enforces the `baseline` Pod Security Standard, ready for Pods."""
        metadata = {"name": name, "labels": {"pod-security.kubernetes.io/enforce": "baseline"}}
        self.api.http.post("/api/v1/namespaces", json={"metadata": metadata}).raise_for_status()
        account = f"/api/v1/namespaces/{name}/serviceaccounts/default"
        wait_for(lambda: self.api.answers(account), f"the ServiceAccount of {name}", timeout=120)

    def operator_flags(self) -> list[str]:
        """What an operator must be told to build in this cluster."""
        flags = [
            f"--default-registry={self.registry_host}",
            f"--insecure-registries={self.registry_host}",
            "--allowed-destinations=127.0.0.0/8",
            "--apps-domain=localhost",
            f"--apps-http-port={self.http_port}",
            f"--apps-https-port={self.https_port}",
        ]
        if not self.online:
            pairs = standins.mirrors(self.registry_host).items()
            flags.append(f"--registry-mirrors={','.join(f'{a}={b}' for a, b in pairs)}")
        if self.packages_url:
            flags.append(f"--package-mirrors={mirror_setting(self.packages_url)}")
        return flags

    def get(self, namespace: str, service: str, path: str = "/", port: int = 80) -> httpx.Response:
        """GET from a core Service as a Pod would: by its DNS name and ClusterIP."""
        with httpx.Client(proxy=self.proxy_url, trust_env=False, timeout=60) as client:
            return client.get(f"http://{service}.{namespace}.svc.cluster.local:{port}{path}")

    def node_is_ready(self) -> bool:
        nodes = self.api.get("/api/v1/nodes")["items"]
        return any(
            not node["spec"].get("taints")
            and any(
                (condition["type"], condition["status"]) == ("Ready", "True")
                for condition in node["status"].get("conditions", [])
            )
            for node in nodes
        )
