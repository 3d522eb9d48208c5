"""`koptan cron`: an app's scheduled commands."""

import asyncio
from contextlib import aclosing
from dataclasses import asdict

import click

from koptan.cli.options import Cluster, on_cluster
from koptan.cli.results import result_option
from koptan.cli.target import optional_name, service_key
from koptan.cli.terminal import Cell, coloured_state, document, note, say, table
from koptan.client.running import cron as entries
from koptan.client.running import one_off
from koptan.client.running.logs import job_log
from koptan.client.state.chain import Chain, read_service, read_serving
from koptan.client.text import age
from koptan.errors import Problem
from koptan.kube.client import Client
from koptan.kube.kinds import Key, key_of
from koptan.reasons import Reason
from koptan.units import format_duration


@click.command()
@optional_name
@click.option("--now", default="", metavar="ENTRY", help="Run this entry, and print its log.")
@click.option("--wait/--no-wait", default=True, help="Follow that run.")
@result_option(passed_on=True)
@on_cluster()
async def cron(
    cluster: Cluster, name: str | None, now: str, wait: bool, output: str | None
) -> None:
    """List the cron entries of Service NAME with their last runs, or run one now."""
    key = await service_key(cluster, name)
    if not now:
        await _list(cluster.client, key, output)
        return
    job = Key(key.namespace, await entries.run_now(cluster.client, key, now))
    say((f"Started Job {job.name}.", "dim"), err=True)
    if wait:
        try:
            await _follow(cluster.client, job, now)
        except asyncio.CancelledError:
            note(f"The run goes on: koptan logs {key} --process cron-{now} -f")
            raise


async def _list(client: Client, key: Key, output: str | None) -> None:
    chain, runs = Chain(await read_service(client, key)), await entries.runs(client, key)
    serving = await read_serving(client, chain)
    scheduled = serving.settings.cron if serving else chain.spec.cron
    if output:
        listed = [e.wire() | {"runs": list(map(asdict, runs.get(e.name, [])))} for e in scheduled]
        document(listed, output)
        return
    if not scheduled:
        add = f"koptan deploy --name {key.name} --cron NAME SCHEDULE COMMAND"
        note(f"{key.name} has no cron entries. To add one: {add}")
        return
    rows: list[list[Cell]] = [
        [entry.name, entry.schedule, entry.time_zone, *_last(runs.get(entry.name)), entry.command]
        for entry in scheduled
    ]
    table(["ENTRY", "SCHEDULE", "ZONE", "LAST", "AGO", "TOOK", "COMMAND"], rows)
    for state in chain.status.cron:
        if state.failure:
            note(f"{state.failure}\nIts log: koptan logs {key} --process cron-{state.name}")


def _last(runs: list[entries.CronRun] | None) -> list[Cell]:
    if not runs:
        return ["-", "-", "-"]
    return [coloured_state(runs[0].state), age(runs[0].started), format_duration(runs[0].seconds)]


async def _follow(client: Client, job: Key, entry: str) -> None:
    pod = await one_off.until_started(client, job, note)
    async with aclosing(job_log(client, job)) as lines:
        async for line in lines:
            say(line.text)
    ending = await one_off.until_ended(client, key_of(pod))
    if ending.code:
        raise Problem(Reason.CRON_FAILED, f"{entry} exited with code {ending.code}")
