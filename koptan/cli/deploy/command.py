"""`koptan deploy`: from a checkout, a URL or an image to a running app."""

import asyncio
import shlex
from collections.abc import Awaitable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import click

from koptan.api.project import FILE
from koptan.cli import inputs
from koptan.cli.deploy import findings
from koptan.cli.deploy.edit import FLAGS, edit_of
from koptan.cli.deploy.learning import Learner
from koptan.cli.deploy.name import default_name, name_in
from koptan.cli.deploy.options import Options, check_usage, deploy_options, may_ask
from koptan.cli.deploy.project import deploy_project, has_a_starter, is_for_a_project, of_a_service
from koptan.cli.deploy.source import GivenRepository, source_for_existing, source_for_new
from koptan.cli.deploy.starter import takes_the_offer
from koptan.cli.follow.progress import follow_service
from koptan.cli.options import Cluster, cluster_options, connected, run, take_target
from koptan.cli.results import result_option
from koptan.cli.running.run import OneOffCommand, argv_of, run_once
from koptan.cli.target import wait_options
from koptan.cli.terminal import documents, note, say
from koptan.client.data import copy_ages
from koptan.client.editing import saving
from koptan.client.editing.conflicts import refuse_new_conflicts
from koptan.client.editing.edits import ServiceEdit
from koptan.client.editing.owners import refuse_if_managed
from koptan.client.first_deploy.first_run import unused_databases
from koptan.client.first_deploy.proposal import Proposal, run_command
from koptan.client.refusals import in_plain_words
from koptan.client.state.chain import Chain, read_chain
from koptan.errors import Problem
from koptan.kube import kinds, names
from koptan.kube.client import ApiError
from koptan.kube.kinds import Key
from koptan.reasons import Reason
from koptan.stacks.needs.model import Line

# The operator asks a failing app again within this time.
_MEND_SECONDS = 8


@click.command(epilog=f"A SOURCE is {inputs.SOURCES}.")
@deploy_options
@result_option(passed_on=True)
@wait_options
@cluster_options()
def deploy(**options: Any) -> None:
    """Deploy the repository at URL, or this checkout's, and follow it until it serves.

    For a new Service it works out what the app needs, such as a database, a worker and a
    migration. Run it again to change a setting or to pick up a push at once. What you leave out
    stays as it is. After that, each push deploys by itself.
    """
    if options["url"] == ".":
        options["url"] = None
    check_usage(options)
    run(_start(options))


async def _start(options: dict[str, Any]) -> None:
    origin = GivenRepository.of(options)
    if is_for_a_project(options, origin):
        await deploy_project(options, origin)
    elif options["dry_run"]:
        await _print_manifests(options, origin)
    else:
        await _deploy(options, origin)


async def _deploy(options: dict[str, Any], origin: GivenRepository) -> None:
    async with connected(options) as cluster:
        key = Key(cluster.namespace, await name_in(cluster, options, origin))
        service = await cluster.client.get(kinds.SERVICE, *key)
        if (not service or service["spec"].get("project")) and not of_a_service(options):
            is_started = await has_a_starter(cluster, options, origin, key.name)
            if is_started or (not service and takes_the_offer(options, origin, key.name)):
                await deploy_project(options | {"init": not is_started}, origin)
                return
        if not service and origin.tree and Path(FILE).exists():
            note(f"{FILE} is not at the root of the pushed commit, so it is not used.")
        edit = edit_of(options, origin, key.name, is_new=service is None)
        try:
            if service is None:
                proposal = await _create(cluster, options, origin, edit)
            else:
                proposal = await _update(cluster, options, origin, edit, Chain(service))
        except ApiError as error:
            if error.status != 422:
                raise
            raise Problem(Reason.INVALID_INPUT, in_plain_words(error, FLAGS)) from None
        # A suspended Service does not ask git, so only the checkout knows what is kept back.
        is_held = service and service["spec"].get("suspend") and edit.fields["source.revision"]
        commit = origin.tree.commit if is_held and origin.tree else ""
        await _follow(cluster, options, edit, proposal, commit)


async def _print_manifests(options: dict[str, Any], origin: GivenRepository) -> None:
    namespace = take_target(options)[2]
    edit = edit_of(options, origin, options["name"] or default_name(options, origin), is_new=True)
    edit, _ = await findings.completed(source_for_new(options, origin, edit), options, origin)
    edit = inputs.keeping_secrets(edit, {})
    edit = replace(edit, env=replace(edit.env, key_suffix=""))
    service = edit.manifest(namespace)
    refuse_new_conflicts({}, service["spec"])
    documents([*edit.database_manifests(namespace), service], options["output"] or "yaml")
    scope = f" -n {shlex.quote(namespace)}" if namespace else ""
    for secret in edit.secrets:
        files = " ".join(f"--from-file={key}=FILE" for key in secret.values)
        note(
            f"Secret {secret.name} is not printed. To make it:\n"
            f"  kubectl create secret generic {secret.name}{scope} --type={secret.type} {files}\n"
            f"  kubectl label secret {secret.name}{scope} {names.CREDENTIALS_LABEL}=true"
        )


async def _create(
    cluster: Cluster, options: Options, origin: GivenRepository, edit: ServiceEdit
) -> Proposal:
    client, namespace = cluster.client, cluster.namespace
    edit = await saving.with_engines(client, namespace, source_for_new(options, origin, edit), {})
    edit, proposal = await findings.completed(edit, options, origin, cluster)
    edit = inputs.keeping_secrets(edit, {})
    await _write("Created", namespace, edit, saving.create(client, namespace, edit))
    return proposal


async def _update(
    cluster: Cluster, options: Options, origin: GivenRepository, edit: ServiceEdit, before: Chain
) -> Proposal:
    client, namespace, service = cluster.client, cluster.namespace, before.service
    refuse_if_managed(service, "source")
    edit = source_for_existing(options, origin, edit, before)
    edit = await saving.with_engines(client, namespace, edit, service["spec"])
    edit, proposal = await findings.completed(edit, options, origin, cluster, before.spec.sparse())
    edit = inputs.keeping_secrets(edit, service["spec"])
    writes = saving.update(client, service, edit, refresh=True, warn=note)
    await _write("Updated", namespace, edit, writes)
    _note_holds(before, edit)
    return proposal


async def _write(
    verb: str, namespace: str, edit: ServiceEdit, writes: Awaitable[list[str]]
) -> None:
    """Ctrl-C waits for these few writes, so that nothing is left half made or unsaid."""
    key = Key(namespace, edit.name)

    async def write_and_say() -> None:
        made = await writes
        origin = edit.remote.url if edit.remote else edit.fields.get("source.image")
        say(f"{verb} {key}", f" from {origin}" if origin else "")
        for secret in edit.secrets:
            say(f"Stored Secret {secret.name}")
        for name in edit.databases:
            say(f"Created Database {name}" if name in made else f"Using Database {name}")

    task = asyncio.create_task(write_and_say())
    try:
        await asyncio.shield(task)
    except asyncio.CancelledError:
        note("Finishing the writes that have begun.")
        await task
        note(f"The work goes on in the cluster: koptan status {key}")
        raise


def _note_holds(before: Chain, edit: ServiceEdit) -> None:
    name, source = edit.name, before.spec.source
    revision = edit.fields["source.revision"]
    if revision and revision != source.revision:
        note(f"{name} now follows {revision}, not {source.revision or 'the default branch'}.")
    if before.spec.suspend:
        note(f"{name} is suspended and builds no new commit until `koptan resume {name}`.")
    if before.spec.rollback_to:
        note(f"{name} stays rolled back until `koptan rollback {name} --release`.")


async def _follow(
    cluster: Cluster, options: Options, edit: ServiceEdit, proposal: Proposal, commit: str
) -> None:
    key, setup = Key(cluster.namespace, edit.name), proposal.setup
    follow = partial(
        follow_service,
        cluster.client,
        key,
        commit,
        timeout=options["timeout"],
        verbose=options["verbose"],
        until_replaced=bool(edit.env),
    )
    try:
        if not options["wait"]:
            return
        learner = Learner(cluster.client, key, edit, proposal.samples, may_ask(options))
        try:
            chain = await (
                follow() if options["detect"] is False else learner.until_it_serves(follow)
            )
        except Problem:
            if not (setup and await _answers_wrongly(cluster, key)):
                raise
            # The setup may be just what the app lacks.
            await _set_up(cluster, key, setup)
            setup = None
            await asyncio.sleep(_MEND_SECONDS)
            if await _answers_wrongly(cluster, key):
                raise
            chain = await follow()
        if setup and chain.status.serving:
            await _set_up(cluster, key, setup)
            setup = None
    finally:
        if setup:
            note(f"Once it serves, {setup.source} is still to be run: {run_command(key, setup)}")
    for name in await unused_databases(cluster.client, key, proposal.databases):
        note(
            f"Database {name} has no table, so the app may not use it. If it keeps its data"
            " elsewhere, name the variables that it reads with --database-parts."
        )
    for copies in await copy_ages.of_apps(cluster.client, key.namespace, [chain.service]):
        say((f"Copies of {copies.described}.", "dim"), err=True)
    _report_answers(chain)


async def _set_up(cluster: Cluster, key: Key, setup: Line) -> None:
    say((f"Running {setup.source}: ", "bold"), setup.command)
    command = OneOffCommand(argv_of([setup.command]), reads_input=False)
    if code := await run_once(cluster.client, key, command):
        raise Problem(
            Reason.SETUP_FAILED, f"{key.name} serves, but {setup.source} exited with code {code}"
        )


async def _answers_wrongly(cluster: Cluster, key: Key) -> bool:
    status = (await read_chain(cluster.client, key)).status
    return bool(status.serving and status.failure and status.failure.reason == Reason.WRONG_ANSWER)


def _report_answers(chain: Chain) -> None:
    asked = chain.rollout.serving and chain.rollout.serving.asked
    for answer in asked.answers if asked else []:
        say((f"GET {answer.path} answered {answer.status}.", "dim"), err=True)
    if asked and asked.obstacle:
        note(f"It was not checked: {asked.obstacle}.")
