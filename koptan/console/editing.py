"""The steps that every form shares: one form creates an object, and edits it."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from aiohttp import web

from koptan.client.editing import changes, credentials
from koptan.client.editing.credentials import Credentials
from koptan.client.editing.specs import Fields, filled, nested
from koptan.client.refusals import field_errors, sentence
from koptan.client.text import printable
from koptan.console.forms import FieldProblem
from koptan.console.request import PageRequest
from koptan.errors import Problem
from koptan.kube import kinds, names
from koptan.kube.client import ApiError
from koptan.kube.kinds import Key, Kind, Obj, key_of
from koptan.reasons import Reason

# For a path in a spec: the input that sets it, and what a sentence calls it.
Inputs = Mapping[str, tuple[str, str]]


async def new_page(request: PageRequest, kind: Kind, template: str, **values: Any) -> web.Response:
    await request.require("create", kind, request.namespace)
    return await request.page(template, namespaces=await request.namespaces(), **values)


async def edit_page(
    request: PageRequest, kind: Kind, template: str, shown: dict[str, str], **values: Any
) -> web.Response:
    await request.require("patch", kind, *request.key)
    shown = {name: printable(value) for name, value in shown.items()}
    opened = json.dumps(shown)
    return await request.page(template, edited=request.key, shown=shown, opened=opened, **values)


async def read_for_change(request: PageRequest, kind: Kind) -> Obj:
    await request.require("patch", kind, *request.key)
    return await request.read(kind)


async def create(
    request: PageRequest,
    kind: Kind,
    key: Key,
    fields: Fields,
    secrets: Sequence[Credentials],
    inputs: Inputs,
) -> None:
    manifest = kind.new(*key, spec=nested(filled(fields)))
    with refusals_at_fields(inputs):
        await credentials.create_with(request.client, kind, manifest, secrets)


async def save(
    request: PageRequest,
    kind: Kind,
    obj: Obj,
    fields: Fields,
    secrets: Sequence[Credentials],
    inputs: Inputs,
) -> None:
    """Nothing is stored unless the cluster would take the change."""
    key = key_of(obj)
    # Secrets are not watched: the annotation has the operator look at a new value at once.
    patch = {"metadata": changes.request(names.REFRESH), "spec": nested(fields)}
    with refusals_at_fields(inputs):
        await request.client.request(
            "PATCH",
            kind.path(*key),
            body=patch,
            params={"dryRun": "All"},
            headers={"Content-Type": "application/merge-patch+json"},
        )
    for secret in secrets:
        await credentials.store(request.client, obj, secret)
    await request.client.patch(kind, *key, patch)


async def check_exists(
    request: PageRequest, kind: Kind, namespace: str, name: str, field: str
) -> Obj:
    """A slip in a name would leave something that looks fine and does nothing."""
    if found := await request.client.get(kind, namespace, name):
        return found
    raise FieldProblem(field, f"no {kind.name} is named {name} in namespace {namespace}")


async def check_services_exist(request: PageRequest, namespace: str, wanted: list[str]) -> None:
    for name in wanted:
        await check_exists(request, kinds.SERVICE, namespace, name, "service")


@contextmanager
def refusals_at_fields(inputs: Inputs) -> Iterator[None]:
    try:
        yield
    except Problem as problem:
        if found := _input_for(problem.field, inputs):
            raise FieldProblem(found[0], problem.message, problem.reason) from None
        if problem.reason != Reason.NAME_TAKEN:
            raise
        raise FieldProblem("name", problem.message, problem.reason) from None
    except ApiError as error:
        if error.status == 404 and error.message.startswith("namespaces "):
            raise FieldProblem("namespace", "there is no such namespace") from None
        known = {"name": ("name", "the name"), **inputs}
        for path, complaint in field_errors(error):
            if found := _input_for(path, known):
                field, label = found
                raise FieldProblem(field, sentence(label, complaint)) from None
        raise


def _input_for(path: str, inputs: Inputs) -> tuple[str, str] | None:
    """An item of a list may have no input of its own."""
    return inputs.get(path) or inputs.get(path.partition("[")[0])
