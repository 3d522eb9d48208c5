"""The tab of a Service's processes and cron entries."""

from dataclasses import dataclass
from typing import NamedTuple

from aiohttp import web

from koptan.api.release import ProcessState, Release
from koptan.api.run import WEB
from koptan.client.editing import changes
from koptan.client.editing.owners import sync_warnings
from koptan.client.failures import unless_forbidden
from koptan.client.running import cron, pods
from koptan.client.running.pods import PodSummary
from koptan.client.state.chain import Chain, read_chain, read_serving
from koptan.client.text import count
from koptan.console.editing import refusals_at_fields
from koptan.console.forms import FieldProblem
from koptan.console.pages.services import gauges, tab
from koptan.console.rendering import path_of
from koptan.console.request import PageRequest
from koptan.console.serving import WantedAndServing, paired
from koptan.console.usage import Gauge, has_metrics_api
from koptan.kube import kinds

_COUNT_INPUTS = dict.fromkeys(("replicas", "processes"), ("replicas", "the number of Pods"))
_SCALE_INPUTS = {
    "autoscaling": ("min", "the range"),
    "autoscaling.minReplicas": ("min", "the fewest Pods"),
    "autoscaling.maxReplicas": ("max", "the most Pods"),
    "autoscaling.cpuPercent": ("cpu", "the CPU target"),
}


class ShownCommand(NamedTuple):
    name: str
    line: str
    replicas: int = 0


@dataclass(frozen=True)
class ProcessRow:
    command: WantedAndServing[ShownCommand]
    # None until a release has it.
    state: ProcessState | None
    pods: list[PodSummary]
    gauges: list[Gauge]

    @property
    def name(self) -> str:
        return self.command.shown.name


async def show(request: PageRequest) -> web.Response:
    chain = await read_chain(request.client, request.key)
    serving = await read_serving(request.client, chain)
    states = {state.name: state for state in chain.status.processes}
    summaries = await pods.summaries(request.client, chain)
    measured = await gauges(request, chain)

    def process(command: WantedAndServing[ShownCommand]) -> ProcessRow:
        name = command.shown.name
        own_pods = [pod for pod in summaries if pod.process == name]
        own_gauges = [gauge for gauge in measured or [] if gauge.reading.process == name]
        return ProcessRow(command, states.get(name), own_pods, own_gauges)

    entries = paired(serving.settings.cron if serving else None, chain.spec.cron)
    runs = await unless_forbidden(cron.runs(request.client, request.key)) if entries else None
    return await tab(
        request,
        "processes",
        chain,
        serving=serving,
        processes=[process(command) for command in _commands(chain, serving)],
        entries=entries,
        runs=runs or {},
        sync_warnings=sync_warnings(chain.service),
        has_metrics=measured is not None or await has_metrics_api(request.client),
        may_run_jobs=bool(entries) and await request.may("create", kinds.JOB, chain.key.namespace),
    )


def _commands(chain: Chain, serving: Release | None) -> list[WantedAndServing[ShownCommand]]:
    spec, found = chain.spec, chain.status.discovery or chain.status.artifact
    procfile = found.commands if found else {}
    wanted = [ShownCommand(WEB, spec.command, spec.replicas)]
    for worker in spec.processes:
        line = worker.command or procfile.get(worker.name, "")
        wanted.append(ShownCommand(worker.name, line, worker.replicas))
    if serving is None:
        return paired(None, wanted)
    workers = [ShownCommand(worker.name, worker.command) for worker in serving.settings.processes]
    return paired([ShownCommand(WEB, serving.settings.command), *workers], wanted)


async def scale(request: PageRequest) -> web.Response:
    form = request.form
    if form["mode"] == "auto":
        form.required("max", "the most Pods")
        fewest, most = form.number("min", "the fewest Pods"), form.number("max", "the most Pods")
        if fewest and most and fewest > most:
            raise FieldProblem("min", "the fewest Pods can't be more than the most")
        target = form.number("cpu", "the CPU target")
        wanted = {"minReplicas": fewest, "maxReplicas": most, "cpuPercent": target}
        if not await has_metrics_api(request.client):
            raise FieldProblem(
                "cpu",
                "this cluster has no metrics API, so it can't scale by CPU use;"
                " choose Fixed, or ask an admin to install metrics-server",
            )
        with refusals_at_fields(_SCALE_INPUTS):
            await changes.autoscale(request.client, request.key, wanted)
        return _back(request, "The app now scales by its use of CPU.")
    replicas = form.number("replicas", "the number of Pods")
    if replicas is None:
        raise FieldProblem("replicas", "the number of Pods is needed")
    name = form["process"] or WEB
    with refusals_at_fields(_COUNT_INPUTS):
        await changes.scale_processes(request.client, request.key, {name: replicas})
    return _back(request, f"Scaling {name} to {count(replicas, 'Pod')}.")


async def run_now(request: PageRequest) -> web.Response:
    entry = request.form.required("entry", "a cron entry")
    await request.require("create", kinds.JOB, request.key.namespace)
    await cron.run_now(request.client, request.key, entry)
    return _back(request, f"Running {entry}.")


def _back(request: PageRequest, message: str) -> web.Response:
    return request.done(message, path_of(request.key, rest="processes"))
