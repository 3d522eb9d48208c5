"""One namespace with an object of each kind, among many Services. Its Pods are played."""

from pathlib import Path

import yaml

from benchmarks.fleet import OWN_DOCKERFILE, WHOLE_APP, Fleet
from benchmarks.scale import RELEASES
from koptan.kube import kinds, names
from koptan.kube.kinds import Key, Obj, key_of
from koptan.sandbox.process import run
from koptan.sandbox.repositories import SandboxRepository, git_environment
from tests.support.cluster.follow import follow
from tests.support.cluster.tenant import Tenant
from tests.support.mocks.forge_apis import TOKEN, GitHubApi, served
from tests.support.played import databases, selfservices
from tests.support.played.pod_logs import PodLogs

NAMESPACE = "team-0"
SHOP, PRODUCTION, STAGING = (Key(NAMESPACE, name) for name in ("shop", "production", "staging"))
# The name of the one object of each other kind.
OWN = "ours"
_DUMP = "20260101T000000Z.dump 1000"


class Team:
    """Its five Services are shop, staging, production and the two of a Project."""

    def __init__(self, fleet: Fleet) -> None:
        self.fleet, self.tenant = fleet, Tenant(fleet.plane, namespace=NAMESPACE)
        self.forge = fleet.enter(served(GitHubApi(), fleet.ca))
        self._ended: set[Key] = set()
        follow(fleet.plane, kinds.JOB, names.DATABASE_LABEL, self._end_backup)
        fleet.start_operator()
        self.shop, self.staging = self._add_shop(), self._add_stages()
        self.product_checkout = self._checkout(self._add_project())
        self.shop_checkout = self._checkout(self.shop)
        self._add_others()
        fleet.wait_until_ready()
        logs = fleet.enter(PodLogs(fleet.plane, fleet.plane.ca))
        for name in (SHOP.name, f"{OWN}-web"):
            self.tenant.delete(kinds.POD, f"{names.cd_name(name)}-pod")
            logs.write(logs.run_app(self.tenant, name, "a"), "app", *["GET / 200"] * 200)
        for key, repo in ((SHOP, self.shop), (STAGING, self.staging)):
            sha = repo.commit({"page": "second"})
            fleet.send_webhook(repo)
            fleet.wait_until_at(key, sha)

    def grow_to(self, count: int) -> None:
        """With the Services of the part `scale`, but all in this namespace."""
        self.fleet.add_services(count - len(self.fleet.services), namespaces=1)
        self.fleet.wait_until_ready()
        self.fleet.make_releases(RELEASES)
        self.fleet.wait_until_idle()

    def release_before(self) -> str:
        """Shop's releases take turns between two images."""
        return f"v{self.tenant.status(kinds.SERVICE, SHOP.name)['serving']['release'] - 1}"

    def _add_shop(self) -> SandboxRepository:
        repo = self.fleet.git.create("acme/shop", OWN_DOCKERFILE)
        databases.create_database(self.tenant, OWN)
        databases.start_server(self.tenant, OWN)
        uses = {"databases": [{"name": OWN}], "expose": {"host": "shop.example.com"}}
        self.fleet.add(SHOP, repo, **WHOLE_APP, **uses)
        return repo

    def _add_stages(self) -> SandboxRepository:
        self.tenant.secret("forge", {"token": TOKEN})
        repo = self.fleet.git.create("staging/acme/shop", OWN_DOCKERFILE)
        forge = {"provider": "github", "baseURL": self.forge.url}
        self.fleet.add(STAGING, repo, previews=forge | {"tokenSecretRef": {"name": "forge"}})
        self.fleet.add(PRODUCTION, self.fleet.git.create("production", OWN_DOCKERFILE))
        return repo

    def _add_project(self) -> SandboxRepository:
        services = {name: {"dir": name} for name in ("web", "api")}
        files = {f"{name}/Dockerfile": OWN_DOCKERFILE["Dockerfile"] for name in services}
        repo = self.fleet.git.create(
            OWN, files | {"koptan.yaml": yaml.safe_dump({"services": services})}
        )
        self.tenant.create(kinds.PROJECT, OWN, {"source": {"repo": repo.url}})
        self.fleet.services |= {Key(NAMESPACE, f"{OWN}-{name}"): repo for name in services}
        return repo

    def _add_others(self) -> None:
        """For their pages. None of them acts: the SelfService lacks its Secret."""
        create = self.tenant.create
        create(kinds.CIPLUGIN, OWN, {"type": "custom", "custom": {"image": "checker"}})
        self.tenant.secret("chat", {"url": "http://127.0.0.1/"})
        channel = {"name": "chat", "type": "slack", "urlSecretRef": {"name": "chat", "key": "url"}}
        create(kinds.ALERT, OWN, {"selector": {}, "channels": [channel], "suspend": True})
        repo = {"existing": {"url": self.shop.url, "secretRef": {"name": "absent"}}}
        create(kinds.SELFSERVICE, OWN, {"repo": repo, "ai": selfservices.AI})

    def _checkout(self, repo: SandboxRepository) -> Path:
        folder = self.fleet.folder / "checkouts" / repo.path.stem
        env = git_environment() | {"GIT_SSL_CAINFO": str(self.fleet.ca.cert)}
        run(["git", "clone", "--quiet", repo.url, folder], env=env)
        return folder

    def _end_backup(self, job: Obj) -> None:
        if key_of(job) not in self._ended:
            self._ended.add(key_of(job))
            databases.end_job(self.tenant, job, _DUMP)
