"""Checks: the CIPlugins, with their latest result for each Service."""

import shlex
from dataclasses import dataclass

from aiohttp import web

from koptan.api.ciplugin import CIPluginSpec, CIPluginStatus
from koptan.client.editing.owners import refuse_if_managed
from koptan.console import badges
from koptan.console.badges import Badge
from koptan.console.check_results import BUILD_ROWS, BuildRow, CheckOutcome, held_commits, outcomes
from koptan.console.paging import failures_first, page_of
from koptan.console.request import PageRequest
from koptan.console.service_rows import SERVICE_ROWS
from koptan.console.shared_lists import ListSource
from koptan.errors import Problem
from koptan.kube import kinds
from koptan.kube.kinds import Key, Obj, key_of
from koptan.reasons import Reason

_SHELL = ["sh", "-ec"]


@dataclass(frozen=True)
class CheckRow:
    key: Key
    spec: CIPluginSpec
    status: CIPluginStatus

    @classmethod
    def of(cls, plugin: Obj) -> "CheckRow":
        status = CIPluginStatus.model_validate(plugin.get("status") or {})
        return cls(key_of(plugin), CIPluginSpec.model_validate(plugin["spec"]), status)

    @property
    def badge(self) -> Badge:
        accepted = self.status.condition("Accepted")
        if accepted is None:
            return badges.result("Pending")
        if accepted.status != "True":
            return Badge("Invalid", "failed")
        if not self.status.attached_services:
            return Badge("Checks nothing", "held")
        return Badge("Advises" if self.spec.failure_policy == "Ignore" else "Required", "waiting")

    @property
    def script(self) -> str:
        """What a custom step runs, as a shell would be given it."""
        custom = self.spec.custom
        words = [*custom.command, *custom.args] if custom else []
        is_script = len(words) == 3 and words[:2] == _SHELL
        return (words[2] if is_script else shlex.join(words)).replace("$$", "$")


def command_for(script: str) -> list[str]:
    # Kubernetes would halve $$ and expand $(NAME) before the shell saw them.
    return [*_SHELL, script.replace("$", "$$")]


_CHECKS = ListSource(kinds.CIPLUGIN, CheckRow.of)


async def listing(request: PageRequest) -> web.Response:
    found = await request.listing(_CHECKS)
    page = page_of(failures_first(found.rows.values()), request.http.rel_url)
    keys = [check.key for check in page.rows]
    builds = await request.rows_if_allowed(BUILD_ROWS, found.namespace) if keys else None
    services = await request.rows_if_allowed(SERVICE_ROWS, found.namespace) if keys else None
    listed_by: dict[Key, list[str]] = {key: [] for key in keys}
    for service in (services or {}).values():
        for name in service.plugins:
            listed_by.get(Key(service.key.namespace, name), []).append(service.key.name)
    results = {check.key: _outcomes(check, builds or {}) for check in page.rows}
    return await request.list_page(
        "checks",
        kinds.CIPLUGIN,
        found,
        page=page,
        results=results,
        held={key: held_commits(results[key]) for key in keys},
        listed_by=listed_by,
        editable=await request.where_may("patch", kinds.CIPLUGIN, keys),
        deletable=await request.where_may("delete", kinds.CIPLUGIN, keys),
    )


async def delete(request: PageRequest) -> web.Response:
    key = request.key
    await request.require("delete", kinds.CIPLUGIN, *key)
    plugin = await request.client.get(kinds.CIPLUGIN, *key)
    if plugin and "held" in request.form.raw:
        _refuse_unnamed_release(await held_by(request, CheckRow.of(plugin)), request.form["held"])
    # A Service fails while it lists a check that is gone.
    services = await _services_that_list(request, key)
    for service in services:
        refuse_if_managed(service, "plugins")
        await request.require("patch", kinds.SERVICE, *key_of(service))
    for service in services:
        others = [entry for entry in service["spec"]["plugins"] if entry["name"] != key.name]
        await request.client.patch(kinds.SERVICE, *key_of(service), {"spec": {"plugins": others}})
    await request.client.delete(kinds.CIPLUGIN, *key)
    return request.done(f"Deleted {key}.", list_of(key))


async def held_by(request: PageRequest, check: CheckRow) -> list[str]:
    builds = await request.rows_if_allowed(BUILD_ROWS, check.key.namespace)
    return held_commits(_outcomes(check, builds or {}))


def list_of(key: Key) -> str:
    return f"/checks?namespace={key.namespace}"


def _outcomes(check: CheckRow, builds: dict[Key, BuildRow]) -> list[CheckOutcome]:
    is_required = check.spec.failure_policy == "Fail"
    return outcomes(check.key, is_required, check.status.attached_services, builds)


def _refuse_unnamed_release(held: list[str], named: str) -> None:
    """A commit may have come between the question and the answer."""
    if unnamed := [commit for commit in held if commit not in named.split(", ")]:
        raise Problem(
            Reason.CONFLICT,
            f"the check now holds back {', '.join(unnamed[:5])}, which would go live unchecked;"
            " delete it again if you mean that",
        )


async def _services_that_list(request: PageRequest, check: Key) -> list[Obj]:
    rows = await request.rows_if_allowed(SERVICE_ROWS, check.namespace) or {}
    keys = [key for key, row in rows.items() if check.name in row.plugins]
    services = [await request.client.get(kinds.SERVICE, *key) for key in keys]
    return [service for service in services if service and service["spec"].get("plugins")]
