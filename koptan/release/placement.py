"""Which nodes a release's Pods run on, and how many of them a drain may take at once."""

from collections.abc import Mapping, Sequence

from koptan.api.core import LabelSelector
from koptan.api.run import RELEASE, WEB, PodOptions
from koptan.kube import kinds, names
from koptan.kube.kinds import Key, Obj, key_of
from koptan.release.app import WITNESS_LABEL, App

# On each Pod of an app whose volume mounts on one node at a time.
SHARES_NODE = f"{names.PREFIX}shares-node"
_ARCHITECTURE = "kubernetes.io/arch"
_NODE, _ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def placement(app: App, process: str, options: PodOptions) -> Obj:
    """Fields of a Pod's spec."""
    spec: Obj = {}
    processor = app.environment.architecture
    nodes = ({_ARCHITECTURE: processor} if processor else {}) | (options.node_selector or {})
    if nodes:
        spec["nodeSelector"] = nodes
    if options.tolerations:
        spec["tolerations"] = [toleration.wire() for toleration in options.tolerations]
    is_kept_running = process == WEB or any(one.name == process for one in app.settings.processes)
    if app.environment.single_node:
        spec["affinity"] = {"podAffinity": _together(app, process)}
    elif app.environment.shape and is_kept_running:
        spec["topologySpreadConstraints"] = [_spread(app, process, key) for key in (_ZONE, _NODE)]
    return spec


def budgets(
    deployments: Sequence[Obj], fewest: Mapping[str, int], others: Sequence[Obj]
) -> list[Obj]:
    """One for each process with several Pods. Under two budgets, no Pod can be evicted at all."""
    made = []
    for deployment in deployments:
        labels = deployment["spec"]["template"]["metadata"]["labels"]
        is_covered = any(_covers(other, labels) for other in others)
        if fewest[labels.get(names.PROCESS_LABEL, WEB)] > 1 and not is_covered:
            spec = {"selector": _no_witness(deployment["spec"]["selector"]), "maxUnavailable": 1}
            made.append(_budget(key_of(deployment), deployment, spec))
    return made


def _no_witness(selector: Obj) -> Obj:
    """A witness belongs to no Deployment. With one, a budget can't count, and allows nothing."""
    absent = {"key": WITNESS_LABEL, "operator": "DoesNotExist"}
    return selector | {"matchExpressions": [*selector.get("matchExpressions", []), absent]}


def command_budget_key(cd: Obj) -> Key:
    namespace, name = key_of(cd)
    return Key(namespace, names.bounded(f"{name}-{RELEASE}"))


def command_budget(cd: Obj, job: Obj, others: Sequence[Obj]) -> Obj | None:
    """A drain waits for a release command, which its timeout ends, and cuts no migration off."""
    if any(_covers(other, names.labels_of(job)) for other in others):
        return None
    selector = {"matchLabels": {names.CD_LABEL: key_of(cd).name, names.PROCESS_LABEL: RELEASE}}
    return _budget(command_budget_key(cd), job, {"selector": selector, "minAvailable": 1})


def _budget(key: Key, workload: Obj, spec: Obj) -> Obj:
    # Or an app that crashes would block a drain for good.
    budget = kinds.BUDGET.new(*key, spec=spec | {"unhealthyPodEvictionPolicy": "AlwaysAllow"})
    budget["metadata"]["labels"] = dict(names.labels_of(workload))
    return budget


def _covers(budget: Obj, labels: dict[str, str]) -> bool:
    selector = budget["spec"].get("selector")
    return selector is not None and LabelSelector.model_validate(selector).matches(labels)


def _together(app: App, process: str) -> Obj:
    """The first Pod matches its own term, so it may start anywhere; the others join it."""
    shared = {SHARES_NODE: app.name}
    if not app.environment.shape:
        return {_REQUIRED: [_beside(shared)]}
    if process == WEB:
        # The scheduler would try a required term again only minutes after the old Pod has gone.
        return {_PREFERRED: [{"weight": 100, "podAffinityTerm": _beside(shared)}]}
    web = _beside(shared | {names.PROCESS_LABEL: WEB})
    return {_REQUIRED: [_beside(shared)], _PREFERRED: [{"weight": 100, "podAffinityTerm": web}]}


def _beside(labels: dict[str, str]) -> Obj:
    return {"labelSelector": {"matchLabels": labels}, "topologyKey": _NODE}


def _spread(app: App, process: str, key: str) -> Obj:
    """Only a wish, so that a cluster of one node or one zone runs every Pod."""
    labels = {names.CD_LABEL: app.name, names.PROCESS_LABEL: process}
    return {
        "topologyKey": key,
        "maxSkew": 1,
        "whenUnsatisfiable": "ScheduleAnyway",
        "labelSelector": {"matchLabels": labels | {names.RELEASE_LABEL: str(app.release.number)}},
    }
