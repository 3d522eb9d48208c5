"""An app's processes, by the names that people give them."""

from collections.abc import Collection, Mapping

from koptan.api.run import ONE_OFF, REHEARSAL, RELEASE, WEB
from koptan.client.editing.edits import ServiceEdit
from koptan.client.editing.specs import Fields
from koptan.client.running.pods import is_job
from koptan.client.state.chain import Chain
from koptan.errors import Problem
from koptan.kube.kinds import Obj
from koptan.reasons import Reason


def label_of(chain: Chain, name: str) -> str:
    """The process label of the Pods that `name` means. A cron entry may go without `cron-`."""
    workers = [process.name for process in chain.spec.processes]
    known = [WEB, *workers, RELEASE, *(f"cron-{entry.name}" for entry in chain.spec.cron), ONE_OFF]
    known += [REHEARSAL] if chain.spec.release and chain.spec.release.rehearse else []
    for label in (name, f"cron-{name}"):
        if label in known:
            return label
    raise Problem(
        Reason.NOT_FOUND,
        f'{chain.key.name} has no process "{name}"; give one of {", ".join(known)}',
    )


def scaled(spec: Obj, replicas: Mapping[str, int], procfile: Collection[str], service: str) -> Obj:
    workers = [process["name"] for process in spec.get("processes", [])]
    known = dict.fromkeys([WEB, *workers, *(name for name in procfile if not is_job(name))])
    for name, number in replicas.items():
        if name not in known:
            raise Problem(
                Reason.NOT_FOUND,
                f'{service} has no process "{name}"; give one of {", ".join(known)}, or add it:'
                f" koptan deploy --name {service} --process 'NAME=COMMAND'",
            )
        if name == WEB:
            fields: Fields = {"replicas": number}
        else:
            fields = {"processes": [{"name": name, "replicas": number}]}
        spec = ServiceEdit(service, fields=fields).applied_to(spec)
    return spec
