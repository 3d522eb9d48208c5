"""`koptan history` and `koptan rollback`."""

import click

from koptan.api.release import Record
from koptan.cli.options import Cluster, on_cluster, output_option
from koptan.cli.project import whole
from koptan.cli.results import result_option
from koptan.cli.target import optional_name, outcome, service_key, wait_options
from koptan.cli.terminal import Cell, coloured_state, document, note, say, table
from koptan.client.delivery import releases, rollbacks
from koptan.client.state.chain import Chain, read_service
from koptan.client.text import age, short
from koptan.errors import Problem
from koptan.kube.client import Client
from koptan.reasons import Reason
from koptan.units import format_duration

_FIRST_COLUMNS = ["COMMIT", "RESULT", "AGE", "TOOK", "DIGEST"]
_LAST_COLUMNS = ["AUTHOR", "SUBJECT"]


@click.command()
@optional_name
@click.option("--diff", default="", metavar="vN[..vM]", help="What vN changed, or from vN to vM.")
@output_option
@on_cluster()
async def history(cluster: Cluster, name: str | None, diff: str, output: str | None) -> None:
    """List the recent releases and builds of Service or Project NAME, newest first."""
    project = None if diff else await whole.find(cluster, name)
    if project and not project.is_one_service:
        whole.history(project, output)
        return
    chain = Chain(await read_service(cluster.client, await service_key(cluster, name)))
    released, builds = chain.status.releases, chain.status.builds
    if diff:
        await _compare(cluster.client, chain, diff, output)
        return
    if output:
        records = {"releases": released, "builds": builds}
        document({kind: [r.wire() for r in found] for kind, found in records.items()}, output)
        return
    if not released and not builds:
        note(f"{chain.key.name} has had no build yet; see `koptan status {chain.key.name}`.")
    if released:
        say(("Releases", "bold"), (" (* runs now)", "dim"))
        rows = [_row(r, "*" if r is chain.running else "", _release_cells(r)) for r in released]
        table([*_FIRST_COLUMNS, "RELEASE", "CAUSE", "ASKED", *_LAST_COLUMNS], rows)
    if released and builds:
        say()
    if builds:
        say(("Builds", "bold"))
        rows = [_row(build, "", [build.cause or "-"]) for build in builds]
        table([*_FIRST_COLUMNS, "CAUSE", *_LAST_COLUMNS], rows)


@click.command()
@optional_name
@click.option("--to", default="", metavar="vN|COMMIT|DIGEST", help="Default: the release before.")
@click.option("--release", is_flag=True, help="End the rollback, so that the spec holds again.")
@click.option(
    "--anyway", is_flag=True, help="Even if a rehearsal showed that it fails on the data."
)
@result_option()
@wait_options
@on_cluster()
async def rollback(
    cluster: Cluster,
    name: str | None,
    to: str,
    release: bool,
    anyway: bool,
    wait: bool,
    timeout: float,
) -> None:
    """Run an earlier release of Service or Project NAME, with no build, and hold it there.

    Its image, settings, secret values and hosts all come back; data never does. With a commit or a
    digest, only the image does. New commits are still built, but none runs until --release.
    """
    if to and release:
        raise click.UsageError("give --to or --release, not both")
    # A release's number is a Service's own, and so is all of a Project that has only one.
    project = None if to.startswith(("v", "sha256:")) else await whole.find(cluster, name)
    if project and not project.is_one_service:
        await whole.rollback(cluster.client, project, to, release, anyway, wait, timeout)
        return
    key = await service_key(cluster, name)
    if release:
        differences = await rollbacks.release(cluster.client, key)
        say(f"{key.name} runs its newest build and its present settings again.")
        _print_differences(differences)
    else:
        _describe(key.name, await rollbacks.roll_back(cluster.client, key, to, anyway))
        note(f"It stays there, whatever is pushed, until `koptan rollback {key.name} --release`.")
    await outcome(cluster, key, wait, timeout, rollout_only=True)


def _describe(name: str, done: rollbacks.Rollback) -> None:
    record = done.record
    commit = (short(record.revision or record.digest), "bold")
    number = f"v{record.release}, " if done.is_whole else ""
    say(f"Rolling {name} back to {number}", commit, f" {record.subject}")
    if not done.is_whole:
        say("Variables and settings are the present ones.")
    _print_differences(done.differences)
    for lost in done.present_values:
        note(f"The value that {lost} had in v{record.release} is not kept; it has the present one.")


async def _compare(client: Client, chain: Chain, wanted: str, output: str | None) -> None:
    numbers = [releases.number_of(part) or 0 for part in wanted.split("..", 1)]
    if not all(numbers):
        raise click.UsageError("write --diff as v12, or as v9..v12")
    if numbers == [1]:
        raise Problem(
            Reason.NO_RELEASE, "v1 is the first release, so there is none to compare it with"
        )
    found = []
    for number in numbers if len(numbers) == 2 else (numbers[0] - 1, numbers[0]):
        release = await releases.read_release(client, chain.key, number)
        if release is None:
            history = f"`koptan history {chain.key.name}` lists the recent ones"
            raise Problem(Reason.NO_RELEASE, f"the settings of v{number} are not kept; {history}")
        found.append(release)
    differences = releases.differences(*found)
    if output:
        document([difference._asdict() for difference in differences], output)
        return
    say((f"v{found[0].number} to v{found[1].number}", "bold"), f" ({found[1].cause})")
    _print_differences(differences)


def _print_differences(differences: list[releases.Difference]) -> None:
    rows: list[list[Cell]] = [
        [(what, "bold"), f"{before or '(none)'} → {after or '(none)'}"]
        for what, before, after in differences
    ]
    table([], rows, "  ")


def _release_cells(record: Record) -> list[Cell]:
    promoted = [f"promoted to {', '.join(record.promoted_to)}"] if record.promoted_to else []
    cause = "; ".join(filter(None, [record.cause, *promoted]))
    asked = " by ".join(filter(None, [record.via, record.user]))
    return [f"v{record.release}" if record.release else "-", cause or "-", asked or "-"]


def _row(record: Record, mark: str, more: list[Cell]) -> list[Cell]:
    took = record.duration_seconds
    return [
        f"{short(record.revision) or '-'} {mark}",
        coloured_state(record.result),
        age(record.started_at) or "-",
        "-" if took is None else format_duration(took),
        short(record.digest) or "-",
        *more,
        record.author or "-",
        record.subject,
    ]
