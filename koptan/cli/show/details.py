"""`koptan status NAME`: one Service with its whole chain."""

from collections.abc import Iterator

from koptan.api.conditions import BUILT, State
from koptan.api.pipeline import without_token
from koptan.api.release import EffectiveSettings, Record, Release
from koptan.api.run import WEB
from koptan.cli.follow.stage_lines import stage_line
from koptan.cli.terminal import Cell, coloured_state, say, table
from koptan.client.data.copy_ages import CopyAge
from koptan.client.delivery.releases import differences_to_spec
from koptan.client.running import pods
from koptan.client.state.advice import commands_for
from koptan.client.state.chain import Chain
from koptan.client.state.overview import follows
from koptan.client.state.stages import stages_of
from koptan.client.text import age, count, short
from koptan.release.jobs import cron_process

RECENT_EVENTS = 6


def describe(
    chain: Chain, serving: Release | None, app_pods: list[pods.PodSummary], copies: list[CopyAge]
) -> None:
    say((str(chain.key), "bold"), "  ", coloured_state(chain.phase))
    facts = [*_facts(chain, serving), *map(_copies_fact, copies)]
    table([], [[(label, "dim"), value] for label, value in facts], "  ")
    say()
    for stage in stages_of(chain):
        say("  ", *stage_line(stage))
    # During a rollback the Service is Ready, though its source or its build may have failed.
    built = State.read(chain.status, BUILT)
    if cause := chain.cause or (built.message if built and built.has_failed else ""):
        say()
        say(("  " + cause.replace("\n", "\n  "), "red"))
        for advice in commands_for(chain):
            say("  ", advice)
    _describe_processes(chain, serving)
    if app_pods:
        say()
        table(
            ["POD", "READY", "STATE", "RESTARTS", "AGE", "PROCESS", "RELEASE"],
            map(_pod_cells, app_pods),
            "  ",
        )
    if events := chain.status.events[-RECENT_EVENTS:]:
        say()
        rows = [[age(e.time), e.kind, e.message.partition("\n")[0]] for e in events]
        table(["AGO", "EVENT", "MESSAGE"], rows, "  ")


def _describe_processes(chain: Chain, serving: Release | None) -> None:
    status, settings = chain.status, serving.settings if serving else EffectiveSettings()
    commands = {WEB: settings.command} | {one.name: one.command for one in settings.processes}
    commands |= {cron_process(one.name): one.command for one in settings.cron}
    listed = [
        (one.name, f"{one.available} of {count(one.replicas, 'Pod')}", one.failure)
        for one in status.processes
    ]
    listed += [
        (cron_process(one.name), f"{one.schedule} ({one.time_zone})", one.failure)
        for one in status.cron
    ]
    rows: list[list[Cell]] = [
        [name, runs, commands.get(name) or "-", _fault(failure)] for name, runs, failure in listed
    ]
    if len(rows) > 1:
        say()
        table(["PROCESS", "RUNS", "COMMAND", ""], rows, "  ")


def _copies_fact(copies: CopyAge) -> tuple[str, Cell]:
    colour = "red" if copies.has_failed else "" if copies.is_outside else "yellow"
    return "Copies", (copies.described, colour)


def _fault(failure: str) -> Cell:
    return failure.partition("\n")[0], "red"


def _pod_cells(pod: pods.PodSummary) -> list[Cell]:
    ready = "yes" if pod.ready else "no"
    release = f"v{pod.release}" if pod.release else "-"
    return [pod.name, ready, pod.state, str(pod.restarts), age(pod.created), pod.process, release]


def _release(record: Record) -> str:
    number = f", as v{record.release}" if record.release else ""
    cause = f" ({record.cause})" if record.cause else ""
    return f"{short(record.revision or record.digest)} {record.subject}".strip() + number + cause


def _facts(chain: Chain, serving: Release | None) -> Iterator[tuple[str, Cell]]:
    spec, name = chain.spec, chain.key.name
    source = spec.source
    if source.image:
        yield "Image", source.image
    else:
        word = follows(chain.service["spec"]["source"])
        shown = "default branch" if word == "HEAD" else word
        yield "Repository", f"{without_token(source.repo)} ({shown})"
    if chain.status.url or chain.running:
        yield "URL", chain.status.url or f"{chain.inner_url} (inside the cluster)"
    if chain.spec.expose and chain.spec.maintenance:
        end = f"koptan maintenance {chain.key.name} off"
        yield "Visitors", (f"get 503: the app is in maintenance until `{end}`", "yellow")
    elif chain.spec.expose and chain.spec.expose.password:
        yield "Visitors", "need a password"
    if running := chain.running:
        yield "Running", _release(running)
    candidate = chain.status.candidate or chain.rollout.skipped
    for record in chain.status.releases:
        if candidate and record.release == candidate.release:
            has_failed = record.result == "Failed"
            yield (
                "Failed" if has_failed else "Next",
                (_release(record), "red" if has_failed else ""),
            )
    if scaling := spec.autoscaling:
        span = f"{scaling.min_replicas} to {scaling.max_replicas}"
        yield "Replicas", f"{span}, at {scaling.cpu_percent}% CPU"
    else:
        yield "Replicas", str(spec.replicas)
    running_with = serving.settings if serving else spec
    if running_with.databases:
        yield "Databases", ", ".join(use.name for use in running_with.databases)
    if running_with.volumes:
        yield "Volumes", ", ".join(volume.mount_path for volume in running_with.volumes)
    if serving and (pending := [one.what for one in differences_to_spec(chain, serving)]):
        yield "Not live", (", ".join(pending), "yellow")
    if chain.status.previews:
        yield "Previews", f"{len(chain.status.previews)}; `koptan previews {name}` lists them"
    if spec.suspend:
        yield "Suspended", (f"no new commit is built until `koptan resume {name}`", "yellow")
    if spec.rollback_to:
        yield "Rolled back", (f"held until `koptan rollback {name} --release`", "yellow")
    of_the_build = chain.status.discovery.warnings if chain.status.discovery else []
    for warning in dict.fromkeys([*of_the_build, *chain.status.warnings]):
        yield "Note", (warning, "yellow")
    if (reported := chain.status.condition("CommitStatusReported")) and reported.status != "True":
        yield "Note", (reported.message, "yellow")
    if not chain.status.phase:
        yield "Note", ("the operator has not seen it yet; see `koptan doctor`", "yellow")
