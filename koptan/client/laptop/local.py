"""The variables of the release that serves, for a program on this machine."""

import re
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager

from koptan.api.run import WEB
from koptan.client.data import tunnels
from koptan.client.running import pod_variables
from koptan.client.running.one_off import serving_app
from koptan.client.running.pod_variables import ResolvedVariables
from koptan.kube import kinds, names
from koptan.kube.client import Client
from koptan.kube.kinds import Key
from koptan.release.pods import template

# In a Pod these variables name the container's files, and would break the laptop's programs.
_OF_THE_MACHINE = re.compile(r"PATH|HOME|USER|SHELL|PWD|TMPDIR|(LD|DYLD)_.*")


@asynccontextmanager
async def app_variables(
    client: Client, key: Key, report: Callable[[str], None]
) -> AsyncIterator[dict[str, str]]:
    """Each Database's address is that of a tunnel, which is open within the block."""
    container = template(await serving_app(client, key), WEB, "")["spec"]["containers"][0]
    async with AsyncExitStack() as open_tunnels:
        contents = {}
        for kind, name in pod_variables.sources_of(container):
            obj = await client.get(kind, key.namespace, name)
            if obj is None:
                continue
            values = pod_variables.values_of(kind, obj)
            database = names.labels_of(obj).get(names.DATABASE_LABEL)
            if database and kind == kinds.SECRET and "uri" in values:
                opening = tunnels.tunnel(client, Key(key.namespace, database), report)
                values = tunnels.through(await open_tunnels.enter_async_context(opening), values)
            contents[kind, name] = values
        values, left_out = usable(pod_variables.resolve(container, contents))
        if left_out:
            report(f"Left out, as only a Pod can use them: {', '.join(left_out)}")
        yield values


def usable(resolved: ResolvedVariables) -> tuple[dict[str, str], list[str]]:
    """(the variables that a program here can take, the names of the others)"""
    kept = {
        name: value
        for name, value in resolved.values.items()
        if not _OF_THE_MACHINE.fullmatch(name) and "\0" not in value
    }
    return kept, sorted({*resolved.values, *resolved.unknown} - kept.keys())
