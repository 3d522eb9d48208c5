"""The form of a Service."""

import re
from typing import Any, get_args

from aiohttp import web

from koptan.api.base import Language
from koptan.api.forge import ReviewProvider
from koptan.client.editing import saving, variables
from koptan.client.editing.dotenv import parse_dotenv
from koptan.client.editing.edits import ServiceEdit
from koptan.client.editing.owners import sync_warnings
from koptan.client.editing.run_settings import RUN_SETTINGS
from koptan.client.first_deploy.remotes import app_name_of_image
from koptan.console import editing, logins, service_fields
from koptan.console.edits import text_at
from koptan.console.forms import FieldProblem, Form, at_field
from koptan.console.pages import needs, new_project
from koptan.console.rendering import path_of
from koptan.console.request import PageRequest
from koptan.kube import kinds, names
from koptan.kube.kinds import Key

_CHOICES: dict[str, Any] = {
    "stacks": get_args(Language),
    "forges": get_args(ReviewProvider),
    "lists": service_fields.LISTS,
    "run_settings": RUN_SETTINGS,
}
_OTHER_HOST = (
    "the stored login is not sent to another host; give one for this repository,"
    " or tick “Stop using the stored login”"
)
# A comment in a .env file starts with "# ". Without the space, it is as likely part of a password.
_UNCLEAR_HASH = re.compile(r"""^[^=#\n]+=(?![ \t]*["'])[^#\n]*[^\s#][ \t]+#\S""", re.MULTILINE)


async def new(request: PageRequest) -> web.Response:
    return await editing.new_page(request, kinds.SERVICE, "forms/service", **_CHOICES)


async def create(request: PageRequest) -> web.Response:
    key, wanted, inputs = await _wanted(request)
    with editing.refusals_at_fields(inputs):
        if request.form[new_project.CHOICE] and wanted.remote:
            return await new_project.create(request, key, wanted)
        await saving.create(request.client, key.namespace, needs.accepted(request.form, wanted))
    return request.done(f"Deploying {key.name}.", path_of(key))


async def find_needs(request: PageRequest) -> web.Response:
    """Slips are told first, so that the repository is read only for a form that would do."""
    key, wanted, inputs = await _wanted(request)
    with editing.refusals_at_fields(inputs):
        await saving.check_new(request.client, key.namespace, wanted)
        wanted = await saving.with_engines(request.client, key.namespace, wanted, {})
    return await needs.part_of_form(request, key, wanted)


async def _wanted(request: PageRequest) -> tuple[Key, ServiceEdit, editing.Inputs]:
    form = request.form
    remote = service_fields.repository(form)
    key = form.new_key(remote.app_name if remote else app_name_of_image(form["source.image"]))
    fields = service_fields.created(form)
    plain, secret = _variables(form, "variables"), _variables(form, "secrets")
    with at_field("secrets"):
        env = variables.VariableEdit(plain, secret)
    git, registry = logins.git_login(form, key.name, remote), logins.registry_login(form, key.name)
    commenter = logins.previews_token(form, key.name)
    wanted = ServiceEdit(
        key.name,
        remote,
        fields,
        env,
        git,
        registry,
        commenter=commenter,
        password=service_fields.password(form, key.name),
    )
    await request.require("create", kinds.SERVICE, key.namespace)
    return key, wanted, service_fields.inputs(form, fields)


async def edit(request: PageRequest) -> web.Response:
    service = await request.read(kinds.SERVICE)
    spec, owner = service["spec"], names.controller_of(service) or {}
    return await editing.edit_page(
        request,
        kinds.SERVICE,
        "forms/service",
        service_fields.shown(spec),
        login=text_at(spec, "source.secretRef.name"),
        registry_login=text_at(spec, "image.credentialsSecret"),
        previews_login=text_at(spec, "previews.tokenSecretRef.name"),
        is_protected="password" in spec.get("expose", {}),
        sync_warnings=sync_warnings(service),
        scales_itself="autoscaling" in spec,
        has_agent=owner.get("kind") == kinds.SELFSERVICE.name,
        **_CHOICES,
    )


async def save(request: PageRequest) -> web.Response:
    form, key = request.form, request.key
    service = await editing.read_for_change(request, kinds.SERVICE)
    remote, spec = service_fields.repository(form), service["spec"]
    fields = service_fields.edited(spec, form.as_opened(), form)
    wanted = ServiceEdit(
        key.name,
        replaced=fields,
        git=logins.git_login(form, key.name, remote),
        registry=logins.registry_login(form, key.name),
        commenter=logins.previews_token(form, key.name),
        password=service_fields.password(form, key.name),
    )
    loses_login = "secretRef" in spec["source"].keys() - wanted.applied_to(spec)["source"].keys()
    if remote and loses_login and not form["forget_login"]:
        raise FieldProblem("ssh_key" if remote.is_ssh else "token", _OTHER_HOST)
    with editing.refusals_at_fields(service_fields.inputs(form, fields)):
        await saving.update(request.client, service, wanted, refresh=True)
    return request.done(f"Saved {key.name}.", path_of(key))


def _variables(form: Form, name: str) -> dict[str, str]:
    text = form.raw.get(name, "")
    if unclear := _UNCLEAR_HASH.search(text):
        line = text.count("\n", 0, unclear.start()) + 1
        raise FieldProblem(
            name,
            f"line {line} has a # that may start a comment;"
            " put the value in quotes, or a space after the #",
        )
    with at_field(name):
        return parse_dotenv(text, "these variables")
