"""A Pod of the serving release, for one command."""

import asyncio
import secrets
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress

from koptan.api.run import ONE_OFF, Amounts, AppResources
from koptan.client.running.pods import app_container, pods_of_job
from koptan.client.state.chain import read_chain, read_release
from koptan.errors import Problem
from koptan.kube import kinds, names
from koptan.kube.client import API_FAILURES, Client
from koptan.kube.kinds import Key, Obj, key_of
from koptan.kube.pods import Exit
from koptan.reasons import Reason
from koptan.release import faults, jobs, lines
from koptan.release.app import App, labels
from koptan.release.observed import AppPod
from koptan.units import format_duration

LOOK_AGAIN_SECONDS = 0.5
START_SECONDS = 600
# A Job whose client was killed is removed this long after its Pod has ended.
_KEPT_SECONDS = 20
# Keeps a Pod alive until its input is closed, which happens when the client goes in any way.
WAITING_LINE = ("/bin/sh", "-c", "read -r line; exit 0")


async def serving_app(client: Client, key: Key) -> App:
    chain = await read_chain(client, key)
    serving = chain.rollout.serving
    release = await read_release(client, key, serving.release) if serving else None
    if not (chain.cd and serving and release):
        raise Problem(
            Reason.NO_RELEASE, f"no release of {key.name} serves; see `koptan status {key}`"
        )
    return App(chain.cd, release, serving.environment)


def job(
    app: App, command: Sequence[str], timeout: float, memory: str = "", tty: bool = False
) -> Obj:
    name = f"{app.name[:50].rstrip('-')}-run-{secrets.token_hex(3)}"
    size = AppResources(limits=Amounts(memory=memory)) if memory else None
    obj = jobs.job(app, name, ONE_OFF, "", format_duration(timeout), size)
    template = obj["spec"]["template"]
    # Named here too, as the Pods of a release that was taken over all have the web's labels.
    marks = labels(app.cd, "job") | {names.PROCESS_LABEL: ONE_OFF}
    template["metadata"]["labels"] |= marks
    template["spec"]["terminationGracePeriodSeconds"] = 2
    template["spec"]["containers"][0] |= {
        "command": [lines.literal(word) for word in command],
        "stdin": True,
        "stdinOnce": True,
        "tty": tty,
    }
    obj["spec"]["ttlSecondsAfterFinished"] = _KEPT_SECONDS
    # The Job is deleted with the Service, but the operator does not manage it.
    owner = names.reference_to(app.cd) | {"controller": False}
    obj["metadata"] |= {"labels": marks, "ownerReferences": [owner]}
    return obj


@asynccontextmanager
async def started(client: Client, job: Obj, report: Callable[[str], None]) -> AsyncIterator[Obj]:
    """The Job's Pod, once its container runs or has ended. Both are deleted afterwards."""
    key = key_of(job)
    # The Job's controller would meet a quota or a policy later, and tell only its Events.
    trial = kinds.POD.new(*key, spec=job["spec"]["template"]["spec"])
    trial["metadata"] |= job["spec"]["template"]["metadata"]
    await client.request(
        "POST", kinds.POD.path(key.namespace), body=trial, params={"dryRun": "All"}
    )
    try:
        await client.request("POST", kinds.JOB.path(key.namespace), body=job)
        yield await until_started(client, key, report)
    finally:
        with suppress(*API_FAILURES):
            await client.delete(kinds.JOB, *key)


async def until_started(client: Client, job: Key, report: Callable[[str], None]) -> Obj:
    """`report` hears what the Pod waits for."""
    said = ""
    for _ in range(int(START_SECONDS / LOOK_AGAIN_SECONDS)):
        for obj in await pods_of_job(client, job):
            pod = AppPod.parse(obj)
            if pod.running_since is not None or pod.exit:
                return obj
            if fault := faults.start_fault(pod, "the command", ()):
                raise Problem(fault.reason, fault.message)
            if pod.has_ended:
                why = obj["status"].get("message", "its time was up")
                raise Problem(
                    Reason.RUN_FAILED, f"Pod {pod.name} ended before its command began: {why}"
                )
            if (waiting := faults.pending(pod, None).message) not in ("", said):
                report(said := waiting)
        await asyncio.sleep(LOOK_AGAIN_SECONDS)
    raise Problem(
        Reason.TIMEOUT, f"the command did not start within {format_duration(START_SECONDS)}"
    )


async def until_ended(client: Client, pod: Key) -> Exit:
    while obj := await client.get(kinds.POD, *pod):
        if ended := app_container(obj).exit:
            return ended
        await asyncio.sleep(LOOK_AGAIN_SECONDS)
    raise Problem(
        Reason.RUN_FAILED, f"Pod {pod.name} was removed, or its time was up, before it ended"
    )
