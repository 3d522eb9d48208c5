"""Turns a Service's failure into the agent's next prompt."""

from contextlib import suppress
from typing import NamedTuple

from koptan.api.failure import Failure
from koptan.api.run import REHEARSAL, RELEASE, WEB
from koptan.client.failures import FAILURES
from koptan.client.running.logs import Window, read_app
from koptan.client.running.past_logs import commit_log, release_log
from koptan.client.running.pods import app_container, release_pods
from koptan.client.state.chain import Chain, read_chain
from koptan.client.text import printable, short
from koptan.errors import Problem
from koptan.kube.client import Client
from koptan.kube.kinds import Key
from koptan.reasons import Reason
from koptan.release.app import process_of

LOG_LINES = 150
# In bytes, so that they fit the agent's 64 KiB in any script and after JSON's escapes.
CAUSE_BYTES = 3000
LOG_BYTES = 10_000

# The failures that a change to the code can mend.
MENDABLE = ("DiscoveryFailed", "DockerfileFailed", "CIFailed", "CDFailed")


class Fault(NamedTuple):
    what: str  # for the prompt
    revision: str
    process: str = ""  # the one whose log tells more; empty for a build
    release: int = 0


def fault_of(chain: Chain) -> Fault:
    """What has failed, in a Service whose reason is mendable."""
    status = chain.status
    failure = status.failure or Failure(reason="")
    if status.reason("Ready") != Reason.CD_FAILED:
        is_check = failure.step.startswith("plugin-")
        what = f"check {failure.step.removeprefix('plugin-')}" if is_check else "build"
        return Fault(what, status.latest_revision)
    tried = status.candidate or chain.rollout.skipped or status.serving
    revision, release = (tried.revision, tried.release) if tried else (status.latest_revision, 0)
    process = failure.process or WEB
    known = {WEB: "rollout", RELEASE: "release command", REHEARSAL: "migration"}
    return Fault(known.get(process, f"worker {process}"), revision, process, release)


async def fix_request(client: Client, key: Key, hint: str = "") -> tuple[str, str]:
    """The prompt, which is committed, and the log to go with it, which is not."""
    chain = await read_chain(client, key)
    reason = chain.status.reason("Ready")
    if chain.phase != "Failed":
        raise Problem(
            Reason.NOTHING_TO_FIX, f"{key.name} is {chain.phase}, so there is nothing to fix"
        )
    if reason not in MENDABLE:
        raise Problem(
            Reason.NOTHING_TO_FIX, f"a change to the code cannot mend this: {chain.cause}"
        )
    fault, log = fault_of(chain), ""
    # A Pod may be gone, or its log off limits. The cause holds the log's very end anyway.
    with suppress(*FAILURES):
        if reason == Reason.CI_FAILED:
            log = await failed_step_log(client, chain)
        elif fault.process:
            log = await failed_process_log(client, chain, fault)
    prompt = f"Fix the failed {fault.what} of {short(fault.revision)}."
    cause = printable(chain.cause).encode()[:CAUSE_BYTES].decode(errors="ignore")
    log = log.encode()[-LOG_BYTES:].decode(errors="ignore")
    return f"{prompt} {hint}".strip(), f"{cause}\n\n{log}".strip()


async def failed_step_log(client: Client, chain: Chain) -> str:
    lines = [line async for line in commit_log(client, chain, "", Window(tail=LOG_LINES))]
    return "\n".join(line.text for line in lines if line.source == lines[-1].source)


async def failed_process_log(client: Client, chain: Chain, fault: Fault) -> str:
    """Of its newest Pod that is not ready, as the others may be well; or as it was kept."""
    pods = await release_pods(client, chain, fault.release)
    own = [pod for pod in pods if process_of(pod) == fault.process]
    if unready := [pod for pod in own if not app_container(pod).is_ready]:
        has_crashed_before = app_container(unready[-1]).earlier_exit is not None
        log = read_app(client, unready[-1], Window(tail=LOG_LINES, previous=has_crashed_before))
    else:
        log = release_log(client, chain, fault.release, Window(tail=LOG_LINES), fault.process)
    lines = []
    with suppress(Problem):
        lines = [line.text async for line in log]
    return "\n".join(lines[-LOG_LINES:])
