"""Drives `release.plan` with no cluster: what it asks for is taken as done at once."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from koptan.api.artifact import Artifact
from koptan.api.base import timestamp
from koptan.api.cd import CDSpec, CDStatus
from koptan.api.release import BoundDatabase, Environment, Proxy, Release, Resources
from koptan.errors import Problem
from koptan.kube import kinds, names
from koptan.release import blame
from koptan.release.app import App, process_of
from koptan.release.observed import AppPod, CronJob, Job, ObservedCD, Workload
from koptan.release.plan import plan
from koptan.release.settings import effective_settings
from koptan.release.values import SourceContents, present_values, sources_of
from koptan.release.wanted import wanted

CD = kinds.CD.new("team", "shop-cd")
CD["metadata"] |= {"uid": "uid", "labels": {names.SERVICE_LABEL: "shop"}}


def artifact(letter="a", **fields):
    image = {"image": f"r.test/shop:{letter * 12}", "digest": f"sha256:{letter * 64}"}
    return Artifact(**{"revision": letter * 40, "author": "Zoë", **image, **fields})


def spec(image=None, **fields):
    return CDSpec.model_validate({"artifact": image or artifact(), **fields})


def app(image=None, environment=None, values=None, **fields):
    image = image or artifact()
    settings = effective_settings(spec(**fields), image)
    release = Release(number=7, key="key", artifact=image, settings=settings, values=values or {})
    return App(CD, release, Environment(**environment or {}))


class Story:
    def __init__(self, sources=None, **fields):
        self.now = datetime(2026, 1, 1, tzinfo=UTC)
        self.fields = fields
        self.seen = ObservedCD(CD, CDStatus(), login_revisions={"old": "1", "new": "1"})
        self.built = artifact()
        self.sources = sources or {}  # Secrets and ConfigMaps, by name
        self.obstacle = None
        self.step()

    @property
    def status(self):
        return self.seen.status

    @property
    def events(self):
        return [event.kind for event in self.status.events]

    def edit(self, **fields):
        self.fields |= fields
        return self.step()

    def store(self, name, **values):
        self.sources = self.sources | {name: values}
        return self.step()

    def runs(self):
        """What the web Pods are given: the commit's letter, and the user's variables."""
        template = self.last.deployments[0]["spec"]["template"]
        container, given = template["spec"]["containers"][0], {}
        for variable in container["env"]:
            ref = variable.get("valueFrom", {}).get("secretKeyRef")
            if ref and ref["name"] == "shop-cd-values":
                given[variable["name"]] = self.seen.copies.data[ref["key"]].decode()
            elif not variable["name"].startswith(("KOPTAN_", "PORT", "CONTAINER_")):
                given[variable["name"]] = variable.get("value")
        return container["image"][-1], given

    def block(self, obstacle):
        self.obstacle = obstacle
        return self.step()

    def push(self, letter, **fields):
        self.built = artifact(letter, **fields)
        return self.step()

    def wait(self, seconds):
        self.now += timedelta(seconds=seconds)
        return self.step()

    def observe(self, **changes):
        self.seen = replace(self.seen, **changes)
        return self.step()

    def counts(self, process="web", **counts):
        workload = replace(self.seen.workloads[process], is_observed=True, **counts)
        return self.observe(workloads=self.seen.workloads | {process: workload})

    def roll_out(self):
        for process, workload in self.seen.workloads.items():
            whole = dict.fromkeys(("total", "updated", "available"), workload.wanted)
            self.counts(process, **whole)
        return self

    def pod(self, process="web", **fields):
        """The only Pod, of the present template."""
        pod = AppPod("pod", process, self.seen.workloads[process].marker, **fields)
        return self.observe(pods=[pod])

    def end_job(self, state):
        *others, last = self.seen.jobs
        return self.observe(jobs=[*others, replace(last, state=state)])

    def time(self, offset=0):
        return timestamp(self.now + timedelta(seconds=offset))

    def step(self):
        asked = CDSpec.model_validate({"ci": {"name": "shop-ci"}, **self.fields})
        for _ in range(10):
            before = self.seen
            observed = self._observed(asked)
            self.last = plan(asked, observed, self.now)
            self.seen = self._after(self.last)
            self.seen = replace(self.seen, copies=self._copies(observed))
            if self.seen == before:
                return self
        raise AssertionError("the plan does not settle")

    def _observed(self, asked):
        missing = SourceContents(problem=Problem("SecretUnavailable", "not found"), is_missing=True)
        read = {
            (kind, name): SourceContents(
                {key: text.encode() for key, text in self.sources[name].items()}
            )
            if name in self.sources
            else missing
            for kind, name in sources_of(asked)
        }
        observed = replace(
            self.seen,
            artifact=asked.pinned or self.built,
            values=present_values(asked, read, self.seen.copies.hash_key, True),
            rollback_base=self.seen.releases.get(asked.rollback_to),
            is_only_held_up=blame.is_only_held_up(asked, self.seen, self.now),
        )
        step = wanted(asked, observed)
        release = step.release or observed.releases.get(self.status.newest.release)
        uses = release.settings.databases if release else []
        bound = {
            use.name: BoundDatabase(
                engine="postgres", secret="s", login_revision=observed.login_revisions[use.name]
            )
            for use in uses
        }
        environment = Environment(copies_values=True, databases=bound)
        return replace(observed, obstacle=self.obstacle or step.obstacle, environment=environment)

    def _copies(self, observed):
        releases, status = self.seen.releases, self.seen.status
        known = [releases[one.release] for one in status.held if one.release in releases]
        held = {key for release in known for key in release.values.values()}
        return observed.copies.tended(observed.values.data, held, held, "", self.now)

    def _after(self, step):
        seen, gone = self.seen, [name for _, name in step.unwanted]
        workloads = {p: w for p, w in seen.workloads.items() if w.name not in gone}
        if (kinds.DEPLOYMENT, "shop-cd") not in step.unwanted and "web" in seen.workloads:
            workloads["web"] = seen.workloads["web"]
        for obj in step.deployments:
            obj["metadata"]["generation"] = 1
            new, old = Workload.parse(obj), workloads.get(process_of(obj))
            if not old or (old.marker, old.wanted) != (new.marker, new.wanted):
                workloads[process_of(obj)] = new
        cron_jobs = {p: c for p, c in seen.cron_jobs.items() if c.name not in gone}
        cron_jobs |= {process_of(obj): CronJob.parse(obj) for obj in step.cron_jobs}
        jobs = [job for job in seen.jobs if job.name not in gone]
        if step.job:
            jobs.append(replace(Job.parse(step.job), created=self.time(), has_pods=True))
        releases = seen.releases | ({step.made.number: step.made} if step.made else {})
        changes = {"workloads": workloads, "cron_jobs": cron_jobs, "releases": releases}
        return replace(seen, status=step.status, jobs=jobs, **changes)


def watched(single_node=False, **fields):
    """v2 has taken over from v1, and both have a proxy."""
    story = Story(**fields).roll_out().push("b").roll_out()
    for held in story.status.held:
        held.environment.proxy = Proxy(
            image="h", port=1, gate_port=2, stats_port=3, resources=Resources()
        )
        held.environment.single_node = single_node
    return story.step()
