"""The buttons and forms of a Service's pages."""

from aiohttp import web

from koptan.client.data import app_data
from koptan.client.delivery import rollbacks
from koptan.client.editing import changes, saving, variables
from koptan.client.editing.edits import ServiceEdit
from koptan.client.first_deploy.first_run import read_lesson
from koptan.client.state.chain import read_chain, read_service
from koptan.console.forms import at_field
from koptan.console.rendering import path_of
from koptan.console.request import PageRequest
from koptan.errors import Problem
from koptan.kube import kinds
from koptan.reasons import Reason

# action: (the change, what the user is told)
SIMPLE = {
    "refresh": (changes.refresh, "Asking git for the newest commit."),
    "rebuild": (changes.rebuild, "Building the current commit again."),
    "restart": (changes.restart, "Restarting."),
    "suspend": (changes.suspend, "Suspended. The app keeps running."),
    "resume": (changes.resume, "Following the repository again."),
    "retry": (changes.retry, "Trying the newest release again."),
    "release": (rollbacks.release, "The newest build and the present settings run again."),
}


async def simple(request: PageRequest) -> web.Response:
    change, message = SIMPLE[request.http.match_info["action"]]
    await change(request.client, request.key)
    return request.done(message, path_of(request.key))


async def set_variable(request: PageRequest) -> web.Response:
    form, name = request.form, request.form["variable"]
    given = {name: form.raw.get("value", "")}
    service = await read_service(request.client, request.key)
    with at_field("variable"):
        variables.check_name(name)
    with at_field("value"):
        plain = variables.VariableEdit(plain=given, kept_plain=[name] if form["plain"] else [])
        env = variables.VariableEdit(secret=given) if form["secret"] else plain
        env = env.keeping_secrets(service["spec"])
    await saving.update(request.client, service, ServiceEdit(request.key.name, env=env))
    how = ", and kept secret" if env.secret else ""
    return _back(request, f"{name} is set{how}. The app restarts with it.")


async def unset_variable(request: PageRequest) -> web.Response:
    name = request.form["variable"]
    edit = ServiceEdit(request.key.name, env=variables.VariableEdit(unset=[name]))
    await saving.update(request.client, await read_service(request.client, request.key), edit)
    return _back(request, f"{name} is removed.")


async def mend(request: PageRequest) -> web.Response:
    """Makes the change that the page offered, and no other that the log may suggest by now."""
    await request.require("patch", kinds.SERVICE, *request.key)
    chain = await read_chain(request.client, request.key)
    lesson = await read_lesson(request.client, chain)
    if not (lesson and lesson.edit and lesson.flags == request.form["change"]):
        raise Problem(Reason.INVALID_INPUT, "the app's run shows something else by now; look again")
    await saving.update(request.client, chain.service, lesson.edit)
    return request.done("Trying again with that change.", path_of(request.key))


async def delete(request: PageRequest) -> web.Response:
    await app_data.delete_service(request.client, request.key)
    return request.done(f"Deleted {request.key}.", f"/?namespace={request.key.namespace}")


def _back(request: PageRequest, message: str) -> web.Response:
    return request.done(message, path_of(request.key, rest="settings"))
