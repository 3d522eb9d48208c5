"""Follows a Service on the terminal until it serves or fails."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import TypeVar

from koptan.api.conditions import BUILT, HEALTHY, READY, RELEASED, State
from koptan.cli.follow.deadline import within
from koptan.cli.follow.stage_lines import stage_line
from koptan.cli.follow.step_logs import LogPrinter, StepPrinter
from koptan.cli.terminal import note, say
from koptan.client.building.image_stage_log import whole_build_log
from koptan.client.editing import changes
from koptan.client.failures import explain, is_passing
from koptan.client.project.projects import Project
from koptan.client.running.logs import Window, job_log
from koptan.client.running.pods import has_older_web_pods
from koptan.client.state.advice import commands_for
from koptan.client.state.chain import Chain, read_chain
from koptan.client.state.stages import ChainStage, stages_of
from koptan.client.text import short
from koptan.errors import Problem
from koptan.kube import kinds, names
from koptan.kube.client import API_FAILURES, ApiError, Client
from koptan.kube.kinds import Key
from koptan.reasons import Reason
from koptan.units import format_duration

DEFAULT_TIMEOUT = 1800.0
App = TypeVar("App", Chain, Project)
POLL_SECONDS = 0.5
UNHEEDED_SECONDS = 20


async def follow_service(
    client: Client,
    key: Key,
    revision: str = "",
    timeout: float = DEFAULT_TIMEOUT,
    rollout_only: bool = False,
    verbose: bool = False,
    until_replaced: bool = False,
) -> Chain:
    """Print each stage and each step of the build, then the URL. Raises the cause of a failure.

    With `revision`, a commit that was just pushed, an older state does not count. With
    `rollout_only`, a build that runs or has failed does not count. With `until_replaced`, it
    also waits for the web Pods of earlier releases to end. A timeout of 0 is none.
    """
    report = _Report(client, verbose)
    late = f"{key.name} is not ready after {format_duration(timeout)}; the work goes on"
    try:
        async with within(timeout, f"{late}: see `koptan status {key.name} -n {key.namespace}`"):
            asked = bool(revision) and await ask_git(client, key)
            async for chain in states_of(client, key):
                has_revision = asked or not revision or _knows(chain, revision)
                if not (chain.is_observed and has_revision):
                    continue
                await report.show(chain, rollout_only and bool(chain.cd))
                if chain.is_settled or (rollout_only and chain.has_rolled_out):
                    break
            if until_replaced and not _cause(chain, rollout_only)[1]:
                await _until_replaced(client, chain)
    finally:
        report.close()
    reason, cause = _cause(chain, rollout_only)
    if cause:
        raise Problem(reason, _failure(chain, reason, cause, report.has_shown_log))
    if not rollout_only and (why := _kept_from_serving(chain, revision)):
        raise Problem(Reason.HELD_BACK, why)
    _announce(chain)
    return chain


def _cause(chain: Chain, rollout_only: bool) -> tuple[str, str]:
    """(the reason, the message) of the failure that counts. The message is empty if none does."""
    state = chain.release_state
    if rollout_only and state and chain.has_rolled_out:
        return Reason.CD_FAILED, state.message if state.has_failed else ""
    return chain.status.reason(READY), chain.cause


def _kept_from_serving(chain: Chain, revision: str) -> str:
    """Why the commit that was waited for does not serve, though nothing has failed."""
    name, status, serving = chain.key.name, chain.status, chain.status.serving
    if chain.spec.suspend and revision and not _knows(chain, revision):
        return f"{name} is suspended, so {short(revision)} is not built; run `koptan resume {name}`"
    # In a monorepo, the newest commit may change nothing that is built.
    newest = chain.ci["spec"].get("revision", "") if chain.ci else status.latest_revision
    built = State.read(status, BUILT)
    if not (chain.spec.rollback_to and serving and built):
        return ""
    if built.has_failed:
        return "\n".join([built.message, *commands_for(chain)])
    if status.artifact:
        newest = status.artifact.digest  # a ready image may name no commit
    if newest in (serving.revision, serving.digest):
        return ""
    return (
        f"{short(newest)} does not serve, as {name} is rolled back to"
        f" {short(serving.revision or serving.digest)}; run `koptan rollback {name} --release`"
    )


async def _until_replaced(client: Client, chain: Chain) -> None:
    """A Pod that is told to stop still answers for some seconds, with its old settings."""
    serving, has_said = chain.status.serving, False
    while serving and await has_older_web_pods(client, chain.key, serving.release):
        if not has_said:
            say(*stage_line(ChainStage("Rollout", "running", "waiting for the old Pods to end")))
        has_said = True
        await asyncio.sleep(POLL_SECONDS)


async def ask_git(client: Client, key: Key) -> bool:
    """Once this is answered, the Service has the pushed commit or a later one."""
    try:
        await changes.refresh(client, key)
    except ApiError as error:
        if error.status != 403:
            raise
        return False
    return True


def _knows(chain: Chain, revision: str) -> bool:
    return revision in (chain.status.latest_revision, *(e.revision for e in chain.status.events))


def states_of(client: Client, key: Key) -> AsyncIterator[Chain]:
    return again_and_again(client, lambda: read_chain(client, key))


async def again_and_again(client: Client, read: Callable[[], Awaitable[App]]) -> AsyncIterator[App]:
    """An API server that is away for a while is waited for."""
    heeded, complaint = time.monotonic(), ""
    while True:
        news = ""
        try:
            app = await read()
        except API_FAILURES as error:
            if not is_passing(error):
                raise
            news = f"{explain(error, client.server)}; still trying"
        else:
            yield app
            if app.is_observed:
                heeded = time.monotonic()
            elif time.monotonic() - heeded > UNHEEDED_SECONDS:
                news = "The operator has not answered yet. `koptan doctor` checks that it runs."
        if news and news != complaint:
            note(news)
        complaint = news
        await asyncio.sleep(POLL_SECONDS)


class _Report:
    """Prints what changed since the last look, in the order of the stages."""

    def __init__(self, client: Client, verbose: bool) -> None:
        self.has_shown_log = False
        self._client = client
        self._printer = LogPrinter if verbose else StepPrinter
        self._shown: dict[str, ChainStage] = {}
        self._pod: str | None = None
        self._job = ""
        self._build_log: LogPrinter | None = None
        self._log: LogPrinter | None = None

    async def show(self, chain: Chain, rollout_only: bool) -> None:
        is_building = chain.build.phase == "Building"
        if self._pod is None:
            # A build that was over before the first look is old news.
            self._pod = "" if is_building else chain.build.build_pod
        for stage in stages_of(chain):
            if stage.name in ("Release", "Rollout"):
                await self._show_release(chain, stage)
            elif not rollout_only:
                await self._show_build(chain, stage)
                # What comes after an unfinished stage still describes the commit before.
                is_running = stage.state == "running" and stage.name != "Checks"
                if is_running or stage.state == "failed":
                    break

    async def _show_build(self, chain: Chain, stage: ChainStage) -> None:
        is_building = chain.build.phase == "Building"
        is_over = not is_building and (stage.name == "Build" or stage.state == "failed")
        if is_over and self._follow_build(chain):
            await self._finish_log(chain.build.phase == "Failed")
        self._show_stage(stage)
        if stage.name == "Build" and is_building:
            self._follow_build(chain)

    async def _show_release(self, chain: Chain, stage: ChainStage) -> None:
        candidate = chain.rollout.candidate
        if stage.name == "Release" and stage.state == "running":
            self._show_stage(stage)
        if candidate and candidate.job not in ("", self._job):
            self.close()
            self._job = candidate.job
            lines = job_log(self._client, Key(chain.key.namespace, self._job))
            self._log = LogPrinter(lines, self._client.server)
        if not (candidate and candidate.stage == "Migrating"):
            await self._finish_log(stage.state == "failed")
        self._show_stage(stage)

    def close(self) -> None:
        if self._log:
            self._log.cancel()

    def _show_stage(self, stage: ChainStage) -> None:
        last = self._shown.get(stage.name)
        said = last.detail if last and last.state == "running" else ""
        adds_nothing = stage.state == "running" and said.startswith(stage.detail)
        if stage != last and stage.state != "waiting" and not adds_nothing:
            self._shown[stage.name] = stage
            say(*stage_line(stage))

    def _follow_build(self, chain: Chain) -> bool:
        """Whether the log that is printed is a build's."""
        if chain.build.build_pod not in ("", self._pod):
            self.close()
            self._pod = chain.build.build_pod
            lines = whole_build_log(
                self._client, Key(chain.key.namespace, self._pod), Window(follow=True)
            )
            self._log = self._build_log = self._printer(lines, self._client.server)
        return self._log is self._build_log

    async def _finish_log(self, has_failed: bool) -> None:
        if self._log:
            await self._log.finish(has_failed)
            self.has_shown_log = self._log.has_shown
            self._log = None


def _failure(chain: Chain, reason: str, cause: str, has_shown_log: bool) -> str:
    lines = cause.splitlines()
    is_migration = chain.status.reason(RELEASED) == Reason.RELEASE_COMMAND_FAILED
    if has_shown_log and (reason == Reason.CI_FAILED or is_migration):
        lines = [lines[0].rstrip(":")]
    lines += commands_for(chain)
    running = chain.running
    if reason != Reason.CD_FAILED and running and chain.status.is_true(HEALTHY):
        commit = short(running.revision or running.digest)
        lines.append(f"The last good release, v{running.release} of {commit}, still serves.")
    return "\n".join(lines)


def _announce(chain: Chain) -> None:
    name, namespace = chain.key.name, chain.key.namespace
    for warning in chain.status.warnings:
        note(f"Note: {warning}")
    if skipped := chain.rollout.skipped:
        note(f"v{skipped.release} failed, so this went to the image that serves.")
        note(f"To try it again: koptan retry {name} -n {namespace}")
    if chain.status.reason(BUILT) == Reason.BUILDING:
        note(f"A build is under way. To follow it: koptan refresh {name} -n {namespace}")
    if not chain.cd and chain.phase != "Ready":
        say(chain.status.message)
    elif chain.status.reason(HEALTHY) == Reason.STOPPED:
        say(f"{name} is stopped: it has 0 replicas.")
    elif chain.spec.replicas == 0 and not chain.spec.autoscaling:
        say(f"{name} runs its workers, and no web process.")
    elif chain.status.url:
        say(f"{name} serves at ", (chain.status.url, "bold"))
    else:
        say(f"{name} serves inside the cluster at ", (chain.inner_url, "bold"))
        forward = f"kubectl port-forward -n {namespace} service/{names.cd_name(name)} 8080:80"
        say((f"To reach it from here: {forward}", "dim"))
        how = f"koptan deploy --name {name} -n {namespace} --expose, or --host HOST"
        if (names.controller_of(chain.service) or {}).get("kind") == kinds.SELFSERVICE.name:
            how = "set spec.service.expose in its SelfService"
        say((f"To publish it: {how}", "dim"))
