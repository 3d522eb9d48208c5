"""Promote: shows what would change in the other Service, and then runs this one's image there."""

import re
from collections.abc import Iterable

from aiohttp import web

from koptan.client.delivery import promotion
from koptan.client.delivery.promotion import PlannedPromotion
from koptan.console.forms import NAME
from koptan.console.pages.services import tab
from koptan.console.rendering import path_of
from koptan.console.request import PageRequest
from koptan.console.service_rows import SERVICE_ROWS
from koptan.errors import Problem
from koptan.kube import kinds
from koptan.kube.kinds import Key
from koptan.reasons import Reason


async def show(request: PageRequest) -> web.Response:
    typed = request.http.query.get("to", "").strip()
    found, obstacle = None, ""
    if typed:
        try:
            found = await _read(request, typed)
        except Problem as problem:
            obstacle = problem.message
    rows = await request.rows_in_reach(SERVICE_ROWS)
    targets = suggested(request.key, (key for key, row in rows.items() if not row.preview_of))
    return await tab(
        request, "promote", typed=typed, promotion=found, obstacle=obstacle, targets=targets
    )


def suggested(source: Key, services: Iterable[Key]) -> list[str]:
    """First its namesakes in other namespaces, and then its neighbours."""
    others = sorted(
        (key for key in services if key != source),
        key=lambda key: (key.name != source.name, key.namespace != source.namespace, key),
    )
    return [key.name if key.namespace == source.namespace else str(key) for key in others]


async def promote(request: PageRequest) -> web.Response:
    found = await _read(request, request.form["to"])
    if found.image != request.form["image"]:
        raise Problem(
            Reason.CONFLICT, f"{request.key.name} serves another image by now; look again"
        )
    await promotion.promote(request.client, found)
    target = found.target.key
    return request.done(f"Promoting v{found.release.release} to {target.name}.", path_of(target))


async def _read(request: PageRequest, typed: str) -> PlannedPromotion:
    if not re.fullmatch(f"({NAME}/)?{NAME}", typed):
        raise Problem(Reason.INVALID_INPUT, "give a Service as NAME, or as NAMESPACE/NAME")
    namespace, _, name = typed.rpartition("/")
    target = Key(namespace or request.key.namespace, name)
    await request.require("patch", kinds.SERVICE, *target)
    return await promotion.read_promotion(request.client, request.key, target)
