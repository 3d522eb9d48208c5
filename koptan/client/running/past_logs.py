"""The logs of one release or one commit's build: those that were kept, and those of its Pods."""

from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing

from koptan.client.building.image_stage_log import whole_build_log
from koptan.client.delivery.releases import record_of
from koptan.client.failures import unless_forbidden
from koptan.client.running.logs import LogLine, Window, find_build_pod, read_app
from koptan.client.running.pods import app_container, release_pods
from koptan.client.state.chain import Chain, read_if_allowed
from koptan.client.text import printable, short
from koptan.errors import Problem
from koptan.kube import kinds, names
from koptan.kube.client import Client
from koptan.kube.kinds import Key, key_of
from koptan.reasons import Reason
from koptan.redaction import redact
from koptan.release import values
from koptan.release.app import process_of
from koptan.release.copies import ValueCopies
from koptan.release.kept_logs import shelf
from koptan.release.kept_logs.shelf import BUILD, KeptLog, Shelf

_NO_RIGHT = "reading kept logs needs the right to get Secrets in {}"


async def read_shelf(client: Client, key: Key) -> Shelf | None:
    """None for a user who may not read it."""

    async def read() -> Shelf:
        name = shelf.secret_name(key.name)
        return Shelf.parse(await client.get(kinds.SECRET, key.namespace, name))

    return await unless_forbidden(read())


async def release_log(
    client: Client, chain: Chain, number: int, window: Window, process: str = ""
) -> AsyncGenerator[LogLine, None]:
    """Each kept run under a heading, oldest first; then what its remaining Pods have written."""
    record_of(chain, number)
    found = await read_shelf(client, chain.key)
    logs = [
        log
        for log in (found.logs if found else [])
        if log.release == number and process in ("", log.process)
    ]
    pods = [
        pod
        for pod in await release_pods(client, chain, number)
        if process in ("", process_of(pod))
        and ((app := app_container(pod)).has_started or app.earlier_exit)
        and (app.is_running or all(log.pod != key_of(pod).name for log in logs))
    ]
    if not (logs or pods):
        why = "none of its runs was kept" if found else _NO_RIGHT.format(chain.key.namespace)
        raise Problem(
            Reason.NO_LOG, f"no {f'{process} ' * bool(process)}Pod of v{number} is left, and {why}"
        )
    if found and logs:
        hide = await _mask(client, chain.key)
        for log in logs:
            for line in _lines(found, log, window, hide):
                yield line
    for pod in pods:
        async with aclosing(read_app(client, pod, window)) as lines:
            async for line in lines:
                yield line


async def commit_log(
    client: Client, chain: Chain, revision: str, window: Window
) -> AsyncGenerator[LogLine, None]:
    """Of that commit's build, or of the newest: from its Pod, or else as it was kept."""
    # A commit may have been built twice, and only the earlier Pod be left.
    is_newest = any(one.revision.startswith(revision) for one in chain.status.builds[:1])
    try:
        pod = await find_build_pod(client, chain, "" if is_newest else revision)
    except Problem as missing:
        found = await read_shelf(client, chain.key)
        if found is None:
            why = _NO_RIGHT.format(chain.key.namespace)
            raise Problem(missing.reason, f"{missing.message}; {why}") from None
        logs = [
            log
            for log in found.logs
            if log.process == BUILD
            and (log.revision.startswith(short(revision)) if revision else _is_newest(log, chain))
        ]
        if not logs:
            raise
        hide = await _mask(client, chain.key)
        for log in logs:
            for line in _lines(found, log, window, hide):
                yield line
        return
    async with aclosing(whole_build_log(client, pod, window)) as lines:
        async for line in lines:
            yield line


def built_revision(chain: Chain, number: int) -> str:
    if revision := record_of(chain, number).revision:
        return revision
    raise Problem(Reason.NO_LOG, f"v{number} runs an image that was built elsewhere")


def _is_newest(log: KeptLog, chain: Chain) -> bool:
    return log.pod == chain.build.build_pod


async def _mask(client: Client, key: Key) -> Callable[[str], str]:
    """A value may have been made secret since the log was kept."""
    name = values.secret_name(names.cd_name(key.name))
    copies = await read_if_allowed(client, kinds.SECRET, key.namespace, name)
    secrets = ValueCopies.parse(copies).secret_texts() if copies else []
    return lambda text: redact(text, secrets)


def _lines(found: Shelf, log: KeptLog, window: Window, hide: Callable[[str], str]) -> list[LogLine]:
    is_build = log.process == BUILD
    label = printable(f"{log.process}.{log.pod.rpartition('-')[2]}")
    heading = printable(f"── {log.process} {log.outcome} ({log.pod}) ──")
    lines = []
    for stored in hide(found.text_of(log)).split("\n"):
        time, _, rest = stored.partition(" ")
        container, _, text = rest.partition(" ")
        source, short_name = (container, container) if is_build else (log.pod, label)
        for part in printable(text).split("\n"):
            lines.append(LogLine(source, printable(time), part, printable(short_name)))
    tail = lines if window.tail is None else lines[max(0, len(lines) - window.tail) :]
    return [LogLine(log.pod, printable(log.time), heading, BUILD if is_build else label), *tail]
