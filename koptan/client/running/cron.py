"""The runs of an app's cron entries."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from koptan.client.state.chain import Chain, read_service
from koptan.errors import Problem
from koptan.kube import kinds, names
from koptan.kube.client import Client
from koptan.kube.kinds import Key, Obj
from koptan.reasons import Reason

_PREFIX = "cron-"
# As kubectl marks a Job that a person made from a CronJob.
_BY_HAND = {"cronjob.kubernetes.io/instantiate": "manual"}


@dataclass(frozen=True)
class CronRun:
    job: str
    state: Literal["Running", "Succeeded", "Failed"]
    started: str
    seconds: int
    manual: bool

    @classmethod
    def of(cls, job: Obj) -> "CronRun":
        conditions = job.get("status", {}).get("conditions") or []
        ends = {c["type"]: c["lastTransitionTime"] for c in conditions if c["status"] == "True"}
        started, ended = (
            job["metadata"]["creationTimestamp"],
            ends.get("Complete", ends.get("Failed")),
        )
        end = datetime.fromisoformat(ended) if ended else datetime.now(UTC)
        return cls(
            job=job["metadata"]["name"],
            state="Succeeded" if "Complete" in ends else "Failed" if ended else "Running",
            started=started,
            seconds=max(0, int((end - datetime.fromisoformat(started)).total_seconds())),
            manual=_BY_HAND.items() <= names.annotations_of(job).items(),
        )


async def runs(client: Client, key: Key) -> dict[str, list[CronRun]]:
    """The runs whose Jobs are kept, by entry, newest first."""
    labels = f"{names.CD_LABEL}={names.cd_name(key.name)}"
    jobs = await client.list_all(kinds.JOB, key.namespace, labels=labels)
    jobs.sort(key=lambda job: job["metadata"]["creationTimestamp"], reverse=True)
    found: dict[str, list[CronRun]] = {}
    for job in jobs:
        process = names.labels_of(job).get(names.PROCESS_LABEL, "")
        if process.startswith(_PREFIX):
            found.setdefault(process.removeprefix(_PREFIX), []).append(CronRun.of(job))
    return found


async def run_now(client: Client, key: Key, entry: str) -> str:
    """Start a run of the entry as the serving release has it. Returns the name of its Job."""
    chain = Chain(await read_service(client, key))
    known = [one.name for one in chain.status.cron]
    known += [one.name for one in chain.spec.cron if one.name not in known]
    if entry not in known:
        others = f"give one of {', '.join(known)}" if known else "it has none"
        raise Problem(Reason.NOT_FOUND, f'{key.name} has no cron entry "{entry}"; {others}')
    labels = f"{names.CD_LABEL}={names.cd_name(key.name)},{names.PROCESS_LABEL}={_PREFIX}{entry}"
    cron_jobs = await client.list_all(kinds.CRONJOB, key.namespace, labels=labels)
    if not cron_jobs:
        raise Problem(
            Reason.NO_RELEASE, f"no release with {entry} serves yet; see `koptan status {key}`"
        )
    if any(run.state == "Running" for run in (await runs(client, key)).get(entry, [])):
        log = f"koptan logs {key} --process {_PREFIX}{entry} -f"
        raise Problem(
            Reason.ALREADY_RUNNING, f"{entry} is running, and runs once at a time; see `{log}`"
        )
    job = await client.request("POST", kinds.JOB.path(key.namespace), body=_job_of(cron_jobs[0]))
    return str(job["metadata"]["name"])


def _job_of(cron_job: Obj) -> Obj:
    """The CronJob owns it, so that it is pruned with the other runs."""
    template, metadata = cron_job["spec"]["jobTemplate"], cron_job["metadata"]
    job = kinds.JOB.new(metadata["namespace"], "", spec=template["spec"])
    job["metadata"] = {
        "generateName": f"{metadata['name']}-now-",
        "labels": template["metadata"]["labels"],
        "annotations": _BY_HAND,
        "ownerReferences": [names.reference_to(cron_job)],
    }
    return job
