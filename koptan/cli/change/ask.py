"""`koptan ask` and `koptan agent-token`."""

import asyncio
import os
import re
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Any

import click

from koptan.cli.follow.deadline import within
from koptan.cli.follow.progress import DEFAULT_TIMEOUT, follow_service
from koptan.cli.options import Cluster, Seconds, names_of, on_cluster
from koptan.cli.terminal import note, say
from koptan.client.delivery import previews
from koptan.client.selfservice.agents import MAX_PROMPT_CHARS, AgentClient, Event, find_token
from koptan.client.selfservice.fixes import MENDABLE, fix_request
from koptan.client.selfservice.selfservices import app_status, read_selfservice, ready_agent
from koptan.client.state.chain import Chain, read_chain
from koptan.client.text import one_line, short
from koptan.errors import Problem
from koptan.kube import kinds
from koptan.kube.client import Client
from koptan.kube.kinds import Key
from koptan.kube.secrets import Secrets
from koptan.reasons import Reason
from koptan.selfservice import token
from koptan.units import format_duration


def _read_prompt(ctx: click.Context, param: click.Parameter, prompt: str) -> str:
    if prompt == "-":
        try:
            prompt = click.open_file("-", encoding="utf-8-sig").read(MAX_PROMPT_CHARS + 1)
        except UnicodeDecodeError:
            raise click.BadParameter("standard input is not UTF-8; save it as UTF-8") from None
    if len(prompt) > MAX_PROMPT_CHARS:
        raise click.BadParameter(f"it is over {MAX_PROMPT_CHARS} characters; ask in several steps")
    return prompt.strip()


@click.command()
@click.argument("name", shell_complete=names_of(kinds.SELFSERVICE))
@click.argument("prompt", default="", callback=_read_prompt)
@click.option("--fix", is_flag=True, help="Send the failure's log; PROMPT is then a hint.")
@click.option("--continue", "goes_on", is_flag=True, help="Add to the newest run's pull request.")
@click.option(
    "--request", type=click.IntRange(1), metavar="NUMBER", help="Add to this pull request."
)
@click.option("--attach", is_flag=True, help="Show the newest run from its start.")
@click.option("--cancel", is_flag=True, help="Stop the run that is going on.")
@click.option("--no-wait", is_flag=True, help="Do not follow the build and rollout.")
@click.option(
    "--timeout",
    type=Seconds(),
    default=DEFAULT_TIMEOUT,
    help="How long to wait for the agent to start, and for the app. Default: 30m; 0 is no limit.",
)
@on_cluster()
async def ask(
    cluster: Cluster,
    name: str,
    prompt: str,
    fix: bool,
    goes_on: bool,
    request: int | None,
    attach: bool,
    cancel: bool,
    no_wait: bool,
    timeout: float,
) -> None:
    """Send PROMPT to the agent of the SelfService NAME, and follow the change until it serves.

    With review, the change is followed until its preview serves.
    A PROMPT of - is read from standard input. Ctrl-C does not stop the run; --cancel does.
    """
    if sum([fix or bool(prompt), attach, cancel]) != 1:
        raise click.UsageError("give one of PROMPT, --fix, --attach and --cancel")
    if sum([goes_on, bool(request), attach or cancel]) > 1:
        raise click.UsageError("give --continue or --request, and only with PROMPT or --fix")
    client, key = cluster.client, cluster.key(name)
    if attach or cancel:
        await read_selfservice(client, key)
        agent = await AgentClient.connect(client, key)
        run_id = await _newest_run(agent, must_be_running=cancel)
        if cancel:
            await agent.cancel(run_id)
            say(f"Cancelled run {run_id}; nothing was committed.")
            return
        events = agent.attach(run_id)
    else:
        agent = await _wait_for_agent(client, key, timeout)
        request = await _newest_request(agent) if goes_on else request
        context = ""
        if fix:
            failed = await previews.preview_key(client, key, request) if request else key
            prompt, context = await fix_request(client, failed, prompt)
        events = agent.start(prompt, context, request)
    done = await _show_run(events, key)
    if no_wait or not done.get("commit"):
        return
    if not done.get("branch"):
        again = f"{key.name} -n {key.namespace}"
        if chain := await _follow_commit(client, key, done["commit"], timeout, again):
            await _check_answer(client, chain)
    elif number := previews.request_number(done.get("reviewURL") or ""):
        await _follow_preview(client, key, number, done["commit"], timeout)


async def _wait_for_agent(client: Client, key: Key, timeout: float) -> AgentClient:
    late = f"the agent is not ready after {format_duration(timeout)}, so nothing was sent"
    cure = f"see `kubectl describe selfservice {key.name} -n {key.namespace}`"
    async with within(timeout, f"{late}; {cure}"):
        return await ready_agent(client, key, note)


async def _newest_run(agent: AgentClient, *, must_be_running: bool) -> str:
    runs = await agent.runs()
    if not runs or (must_be_running and runs[0]["status"] != "running"):
        raise Problem(
            Reason.RUN_NOT_FOUND, "no run is going on" if runs else "there has been no run yet"
        )
    return str(runs[0]["id"])


async def _newest_request(agent: AgentClient) -> int:
    for run in await agent.runs():
        if number := previews.request_number(run.get("reviewURL") or ""):
            return number
    raise Problem(
        Reason.RUN_NOT_FOUND, "no run has opened a pull request yet; leave --continue out"
    )


async def _show_run(events: AsyncGenerator[Event, None], key: Key) -> Event:
    """The `done` event."""
    try:
        async with aclosing(events):
            async for event in events:
                _show(event)
    except asyncio.CancelledError:
        note(f"\nThe run goes on: koptan ask {key.name} -n {key.namespace} --attach (or --cancel)")
        raise
    if event["type"] == "error":
        raise Problem(Reason.RUN_FAILED, str(event.get("message")))
    return event


def _show(event: Event) -> None:
    match event:
        case {"type": "status", "text": str(text)}:
            say((text, "dim"))
        case {"type": "message", "text": str(text)}:
            say(text)
        case {"type": "tool", "name": str(tool), "input": dict(given)}:
            subject = given.get("command") or given.get("query") or given.get("path", "")
            say((f"  {tool} ", "cyan"), one_line(str(subject)))
        case {"type": "tool_result", "isError": True, "output": str(output)}:
            say((f"    {one_line(output)}", "yellow"))
        case {"type": "done", "branch": str(branch)}:
            say("Waiting for review: ", (str(event.get("reviewURL") or branch), "bold"))
        case {"type": "done", "commit": str(commit)}:
            say(("✓", "green"), f" Pushed {short(commit)}")
        case {"type": "done"}:
            say("Nothing changed.")


async def _follow_preview(
    client: Client, parent: Key, number: int, commit: str, timeout: float
) -> None:
    target = f"{parent.name} -n {parent.namespace}"
    again = f"{target} --request {number}"
    late = f"the preview is not ready after {format_duration(timeout)}; the work goes on"
    try:
        async with within(timeout, f"{late}: see `koptan previews {target}`"):
            key = await previews.until_it_has(client, parent, number, commit)
            if not await _follow_commit(client, key, commit, 0, again):
                return
            state = await previews.until_seeded(client, parent, number)
    except Problem as problem:
        if problem.reason != Reason.NO_PREVIEW:
            raise
        note(f"It has no preview: {problem.message}")
        return
    chain = await read_chain(client, key)
    await _check_answer(client, chain)
    say(f'To ask for more on this request: koptan ask {again} "PROMPT"')
    say("Preview: ", (state.url or f"{chain.inner_url} (inside the cluster)", "bold"))


async def _follow_commit(
    client: Client, key: Key, commit: str, timeout: float, again: str
) -> Chain | None:
    """`again` are the arguments of `koptan ask` for the next run on the same change."""
    target = f"{key.name} -n {key.namespace}"
    if holds := (await read_chain(client, key)).hindrances:
        note(f"It will not run yet, as the Service is {holds[0]}: see `koptan status {target}`")
        return None
    try:
        return await follow_service(client, key, commit, timeout)
    except Problem as problem:
        if problem.reason not in MENDABLE:
            raise
        cure = f"To have the agent mend it: koptan ask {again} --fix"
        raise Problem(problem.reason, f"{problem.message}\n{cure}") from None


async def _check_answer(client: Client, chain: Chain) -> None:
    key = chain.key
    if not chain.rollout.available_replicas:
        return
    # Ready means only that the port is open.
    status = await app_status(client, key)
    if status is None:
        note("Its Pods are ready, but the API server could not fetch / from them.")
    elif status >= 500:
        cure = f"koptan logs {key.name} -n {key.namespace}"
        raise Problem(Reason.APP_FAILED, f"the app answers GET / with {status}: {cure}")
    else:
        say(("✓", "green"), f" It answers GET / with {status}")


class _TokenCommand(click.Command):
    def invoke(self, ctx: click.Context) -> Any:
        """With the key and a namespace at hand, no cluster is needed."""
        agent_key = os.environ.get(token.KEY_VARIABLE)
        target = re.fullmatch(r"([-a-z0-9]+)/([-a-z0-9.]+)", ctx.params["target"])
        if agent_key and target and not ctx.params["key_secret"]:
            return click.echo(token.derive(agent_key, Key(target[1], target[2])))
        return super().invoke(ctx)


@click.command("agent-token", cls=_TokenCommand)
@click.argument("target", metavar="NAMESPACE/NAME", shell_complete=names_of(kinds.SELFSERVICE))
@click.option(
    "--key-secret",
    metavar="NAMESPACE/NAME",
    help="Derive it from the agent key in this Secret, such as koptan-system/koptan-agent-key.",
)
@on_cluster()
async def agent_token(cluster: Cluster, target: str, key_secret: str | None) -> None:
    """Print the token of a SelfService's agent.

    It is derived from KOPTAN_AGENT_KEY if that is set, and else read from the Secret NAME-agent.
    """
    key = cluster.key(target)
    if key_secret:
        secret = await Secrets(cluster.client).read(*cluster.key(key_secret), needs_label=False)
        click.echo(token.derive(os.fsdecode(secret.raw("key")), key))
    else:
        click.echo(await find_token(cluster.client, key))
