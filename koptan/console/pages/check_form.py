"""The form of a check. An edit runs it again, so a commit that it rejected stays out."""

from aiohttp import web

from koptan.client.editing.credentials import Credentials
from koptan.client.editing.specs import Fields
from koptan.console import editing
from koptan.console.edits import changed, is_other_host, text_at, ticked
from koptan.console.forms import FieldProblem, Form
from koptan.console.pages.checks import CheckRow, command_for, held_by, list_of
from koptan.console.request import PageRequest
from koptan.kube import kinds
from koptan.kube.kinds import Key

_INPUTS = {
    "targetRefs": ("service", "the list of Services"),
    "custom.image": ("image", "the image"),
    "sonarqube.hostURL": ("server", "the server"),
    "codeql.languages": ("languages", "each language"),
    "custom.command": ("script", "the script"),
}
# input: its path in the spec
_TEXTS = {
    "type": "type",
    "image": "custom.image",
    "server": "sonarqube.hostURL",
    "suite": "codeql.querySuite",
    "severity": "codeql.failOnSeverity",
    "security": "codeql.failOnSecuritySeverity",
}


async def new(request: PageRequest) -> web.Response:
    return await editing.new_page(request, kinds.CIPLUGIN, "forms/check")


async def create(request: PageRequest) -> web.Response:
    form = request.form
    key = form.new_key()
    await request.require("create", kinds.CIPLUGIN, key.namespace)
    _check_step(form, needs_script=True, needs_token=True)
    await editing.check_services_exist(request, key.namespace, form.words("service"))
    token_fields, secrets = _token(form, key)
    fields = _fields(form) | token_fields
    await editing.create(request, kinds.CIPLUGIN, key, fields, secrets, _INPUTS)
    return request.done(f"Added {key.name}. Its Services are built again.", list_of(key))


async def edit(request: PageRequest) -> web.Response:
    plugin = await request.read(kinds.CIPLUGIN)
    check = CheckRow.of(plugin)
    shown = {name: text_at(plugin["spec"], path) for name, path in _TEXTS.items()}
    shown |= {
        "service": ", ".join(ref.name for ref in check.spec.target_refs),
        "script": check.script,
        "languages": ", ".join(check.spec.codeql.languages if check.spec.codeql else []),
        "of_image": ticked(check.spec.stage == "image"),
        "advisory": ticked(check.spec.failure_policy == "Ignore"),
    }
    held = await held_by(request, check)
    return await editing.edit_page(
        request, kinds.CIPLUGIN, "forms/check", shown, check=check, held=held
    )


async def save(request: PageRequest) -> web.Response:
    form, key = request.form, request.key
    plugin = await editing.read_for_change(request, kinds.CIPLUGIN)
    opened = form.as_opened()
    _check_step(
        form,
        # A CIPlugin that was written by hand may run its image's own command.
        needs_script=bool(opened["script"] or form["advisory"]) or opened["type"] != "custom",
        needs_token=is_other_host(text_at(plugin["spec"], "sonarqube.hostURL"), form["server"]),
    )
    added = [name for name in form.words("service") if name not in opened.words("service")]
    await editing.check_services_exist(request, key.namespace, added)
    token_fields, secrets = _token(form, key)
    fields = changed(_fields(opened), _fields(form)) | token_fields
    if fields.get("custom.command"):
        fields["custom.args"] = None
    if "stage" in fields and not fields["stage"]:
        fields["databases"] = None
    await editing.save(request, kinds.CIPLUGIN, plugin, fields, secrets, _INPUTS)
    return request.done(f"Saved {key.name}.", list_of(key))


def _fields(form: Form) -> Fields:
    services = form.words("service")
    fields: Fields = {
        "type": form["type"],
        "failurePolicy": "Ignore" if form["advisory"] else "Fail",
        "targetRefs": [{"name": name} for name in services],
        "selector": None if services else {},
    }
    if form["type"] == "sonarqube":
        return fields | {"sonarqube": {}, "sonarqube.hostURL": form["server"]}
    if form["type"] == "codeql":
        return fields | {
            "codeql": {},
            "codeql.languages": [language.lower() for language in form.words("languages")],
            "codeql.querySuite": form["suite"],
            "codeql.failOnSeverity": form["severity"],
            "codeql.failOnSecuritySeverity": form["security"],
        }
    command = command_for(form["script"]) if form["script"] else None
    fields["stage"] = "image" if form["of_image"] else None
    return fields | {"custom": {}, "custom.image": form["image"], "custom.command": command}


def _check_step(form: Form, needs_script: bool, needs_token: bool) -> None:
    if form["type"] == "sonarqube":
        form.required("server", "the server's address")
        if needs_token:
            form.required("token", "a token for this server")
    elif form["type"] != "codeql":
        if not form["of_image"]:
            form.required("image", "an image")
        if len(form["image"].split()) > 1 or "://" in form["image"]:
            raise FieldProblem("image", "write the image like docker.io/library/node:22-slim")
        if needs_script or not form["image"]:
            form.required("script", "a script")


def _token(form: Form, key: Key) -> tuple[Fields, list[Credentials]]:
    if form["type"] != "sonarqube" or not form["token"]:
        return {}, []
    secret = Credentials(f"{key.name}-check", {"token": form["token"]})
    return {"sonarqube.tokenSecretRef": {"name": secret.name, "key": "token"}}, [secret]
