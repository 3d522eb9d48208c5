"""What became of a Job that copies data."""

from collections.abc import Iterable
from dataclasses import dataclass

from koptan.kube import kinds, names
from koptan.kube.client import Client
from koptan.kube.kinds import Obj, key_of
from koptan.kube.pods import Pod, conditions_of, silent_node

# The one that does the work, which a mesh's proxy may outlive.
CONTAINER = "backup"


@dataclass(frozen=True, order=True)
class EndedJob:
    time: str
    name: str
    has_succeeded: bool
    said: str
    # Its work is over, but a sidecar keeps it running.
    lingers: bool = False

    @property
    def cursor(self) -> str:
        """Later Jobs have greater ones."""
        return f"{self.time}/{self.name}"


def end_of(job: Obj, pods: Iterable[Obj]) -> EndedJob | None:
    """None while it works. `pods` may hold those of other Jobs."""
    name, own = key_of(job).name, [Pod.parse(pod) for pod in pods if names.is_owned_by(pod, job)]
    ends = [
        container.exit
        for pod in own
        for container in pod.containers.values()
        if container.exit
        and (container.name == CONTAINER or (container.is_init and container.exit.code))
    ]
    # A native sidecar is stopped with an error after the work has ended.
    ends = [end for end in ends if end.code not in (137, 143) or end.reason == "OOMKilled"]
    said = max(ends, key=lambda end: end.time).last_words if ends else ""
    for type_, condition in conditions_of(job).items():
        if type_ in ("Complete", "Failed") and condition.status == "True":
            return EndedJob(condition.time, name, type_ == "Complete", said or condition.message)
    for pod in own:
        if pod.is_stranded:
            # Its Job never ends, not even at its deadline, and the schedule starts no other.
            return EndedJob(pod.condition("Ready").time, name, False, silent_node(pod.node))
        end = pod.container(CONTAINER).exit
        if end and any(container.is_running for container in pod.main_containers):
            return EndedJob(end.time, name, end.code == 0, end.last_words, lingers=True)
    return None


async def confirmed(client: Client, job: Obj, end: EndedJob) -> EndedJob:
    """By its Pods on the server: their watch may lag behind, and an end is recorded only once."""
    namespace, name = key_of(job)
    return (
        end_of(job, await client.list_all(kinds.POD, namespace, labels=f"job-name={name}")) or end
    )
