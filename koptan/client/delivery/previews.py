"""Reads a Service's previews, and waits for the one of a pull request."""

import asyncio
from contextlib import suppress

from koptan.api.previews import CONDITION, PreviewState
from koptan.api.service import ServiceStatus
from koptan.client.editing import changes
from koptan.client.state.chain import read_service
from koptan.errors import Problem
from koptan.kube import kinds
from koptan.kube.client import ApiError, Client
from koptan.kube.kinds import Key, Obj
from koptan.reasons import Reason

POLL_SECONDS = 1.0


def request_number(url: str) -> int | None:
    """Every forge ends a request's address with its number."""
    last = url.rstrip("/").rpartition("/")[2]
    return int(last) if last.isdecimal() else None


def state_of(parent: Obj, number: int) -> PreviewState | None:
    states = ServiceStatus.model_validate(parent.get("status", {})).previews
    return next((state for state in states if state.number == number), None)


async def preview_key(client: Client, parent: Key, number: int) -> Key:
    state = state_of(await read_service(client, parent), number)
    if not (state and state.service):
        raise Problem(
            Reason.NO_PREVIEW,
            f"request {number} has no preview; see `koptan previews {parent.name}`",
        )
    return Key(parent.namespace, state.service)


async def until_it_has(client: Client, parent: Key, number: int, commit: str) -> Key:
    """The request's preview, once that knows the commit. Raises NoPreview if none will come."""
    while True:
        service = await read_service(client, parent)
        state = state_of(service, number)
        if obstacle := _obstacle(service, state, commit):
            raise Problem(Reason.NO_PREVIEW, obstacle)
        if state and state.service:
            key = Key(parent.namespace, state.service)
            preview = await client.get(kinds.SERVICE, *key)
            status = ServiceStatus.model_validate((preview or {}).get("status", {}))
            if commit in (status.latest_revision, *(event.revision for event in status.events)):
                return key
            if state.phase == "Failed" and not status.latest_revision:
                raise Problem(state.reason, status.error or state.message)
            # A forge moves the request's ref a moment after its branch.
            with suppress(ApiError):
                await changes.refresh(client, key)
        await asyncio.sleep(2 * POLL_SECONDS)


async def until_seeded(client: Client, parent: Key, number: int) -> PreviewState:
    while True:
        state = state_of(await read_service(client, parent), number)
        if not (state and state.service):
            raise Problem(Reason.NO_PREVIEW, f"the preview of request {number} was removed")
        if state.phase == "Failed":
            raise Problem(state.reason, f"the preview failed ({state.reason}). {state.message}")
        if state.phase == "Ready":
            return state
        await asyncio.sleep(POLL_SECONDS)


def _obstacle(parent: Obj, state: PreviewState | None, commit: str) -> str:
    previews = parent["spec"].get("previews") or {}
    condition = ServiceStatus.model_validate(parent.get("status", {})).condition(CONDITION)
    if not previews.get("max"):
        return "previews are off"
    if state and state.service:
        return ""
    if condition and condition.status == "False":
        return condition.message
    if state and state.revision == commit:
        return state.message
    if previews.get("labels") and not state:
        return f"it needs one of these labels: {', '.join(previews['labels'])}"
    return ""
