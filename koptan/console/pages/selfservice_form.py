"""The form of a SelfService."""

from typing import get_args

from aiohttp import web

from koptan.api.forge import ReviewProvider
from koptan.api.pipeline import without_token
from koptan.client.editing import changes
from koptan.client.editing.credentials import Credentials
from koptan.client.editing.specs import Fields
from koptan.client.state.chain import read_if_allowed
from koptan.console import editing, logins
from koptan.console.edits import changed, is_other_host, text_at, ticked
from koptan.console.forms import FieldProblem, Form
from koptan.console.rendering import path_of
from koptan.console.request import PageRequest
from koptan.kube import kinds
from koptan.kube.kinds import Key, Obj

_FORGES = get_args(ReviewProvider)
_INPUTS = {
    "repo.existing.url": ("repo", "the repository"),
    "repo.existing.baseURL": ("forge_api", "the forge's API"),
    "repo.create.baseURL": ("forge_url", "the API address"),
    "branch": ("branch", "the branch"),
    "ai.baseURL": ("base_url", "the model server"),
    "ai.model": ("model", "the model's name"),
    "service.image.registry": ("image.registry", "the registry"),
}
# input: its path in the spec
_TEXTS = {
    "forge": "repo.existing.provider",
    "forge_api": "repo.existing.baseURL",
    "owner": "repo.create.owner",
    "forge_url": "repo.create.baseURL",
    "branch": "branch",
    "provider": "ai.provider",
    "model": "ai.model",
    "base_url": "ai.baseURL",
    "image.registry": "service.image.registry",
}


async def new(request: PageRequest) -> web.Response:
    return await editing.new_page(request, kinds.SELFSERVICE, "forms/selfservice", forges=_FORGES)


async def create(request: PageRequest) -> web.Response:
    form = request.form
    key = form.new_key()
    await request.require("create", kinds.SELFSERVICE, key.namespace)
    if await read_if_allowed(request.client, kinds.SERVICE, *key):
        raise FieldProblem(
            "name",
            f"a Service is named {key.name} already, and the agent makes one of its own name;"
            " choose another name",
            "NameTaken",
        )
    fields = _fields(form)
    form.required("token", "a git token that may push")
    _check_model(form, has_key=False)
    secret_fields, secrets = _secrets(form, key)
    await editing.create(request, kinds.SELFSERVICE, key, fields | secret_fields, secrets, _INPUTS)
    return request.done(f"Starting the agent of {key.name}.", path_of(key, "selfservices"))


async def edit(request: PageRequest) -> web.Response:
    spec = (await request.read(kinds.SELFSERVICE))["spec"]
    return await editing.edit_page(
        request,
        kinds.SELFSERVICE,
        "forms/selfservice",
        _shown(spec),
        has_key=_has_key(spec),
        forges=_FORGES,
    )


async def save(request: PageRequest) -> web.Response:
    form, key = request.form, request.key
    selfservice = await editing.read_for_change(request, kinds.SELFSERVICE)
    stored = Form(_shown(selfservice["spec"]))
    fields = changed(_fields(form.as_opened()), _fields(form))
    if _is_other_forge(stored, form):
        form.required("token", "a token for this repository")
    is_other_model = stored["provider"] != form["provider"] or is_other_host(
        stored["base_url"], form["base_url"]
    )
    _check_model(form, has_key=not is_other_model)
    if form["no_key"]:
        fields["ai.apiKeySecretRef"] = None
    elif is_other_model and _has_key(selfservice["spec"]):
        form.required("api_key", "an API key for this server")
    secret_fields, secrets = _secrets(form, key)
    fields |= secret_fields
    await editing.save(request, kinds.SELFSERVICE, selfservice, fields, secrets, _INPUTS)
    if form["token"] and await read_if_allowed(request.client, kinds.SERVICE, *key):
        # The SelfService's Service would otherwise try the new token only at its next poll.
        await changes.refresh(request.client, key)
    return request.done(f"Saved {key.name}.", path_of(key, "selfservices"))


def _has_key(spec: Obj) -> bool:
    return "apiKeySecretRef" in spec["ai"]


def _shown(spec: Obj) -> dict[str, str]:
    return {name: text_at(spec, path) for name, path in _TEXTS.items()} | {
        "origin": text_at(spec, "repo.create.provider") or "existing",
        "repo": without_token(text_at(spec, "repo.existing.url")),
        "review": ticked(spec.get("review")),
        "commands": ticked(spec.get("allowCommands")),
    }


def _fields(form: Form) -> Fields:
    fields: Fields = {
        "branch": form["branch"],
        "ai.provider": form["provider"],
        "ai.model": form.required("model", "the model's name"),
        "ai.baseURL": form["base_url"],
        "service.image.registry": form["image.registry"],
        "review": bool(form["review"]),
        "allowCommands": bool(form["commands"]),
    }
    if form["origin"] == "existing":
        remote = logins.repository(form)
        url = (remote.over_https() if remote.is_ssh else remote).url
        return fields | {
            "repo.existing": {},
            "repo.existing.url": url,
            "repo.existing.provider": form["forge"],
            "repo.existing.baseURL": form["forge_api"],
        }
    return fields | {
        "repo.create": {},
        "repo.create.provider": form["origin"],
        "repo.create.owner": form["owner"],
        "repo.create.baseURL": form["forge_url"],
    }


def _check_model(form: Form, has_key: bool) -> None:
    if form["provider"] == "openai-compatible":
        form.required("base_url", "the model server's address")
    elif not has_key:
        form.required("api_key", "an API key for Anthropic")


def _is_other_forge(stored: Form, form: Form) -> bool:
    if stored["origin"] != form["origin"]:
        return True
    if form["forge_api"] and is_other_host(
        stored["forge_api"] or stored["repo"], form["forge_api"]
    ):
        return True
    address = "repo" if form["origin"] == "existing" else "forge_url"
    return is_other_host(stored[address], form[address])


def _secrets(form: Form, key: Key) -> tuple[Fields, list[Credentials]]:
    """The credentials that were typed, and the fields that name them."""
    fields: Fields = {}
    secrets = []
    if git := logins.git_token(form, key.name):
        is_existing = form["origin"] == "existing"
        path = "repo.existing.secretRef" if is_existing else "repo.create.tokenSecretRef"
        fields[path] = {"name": git.name, "key": "token"}
        secrets.append(git)
    if form["api_key"]:
        model_key = Credentials(f"{key.name}-ai", {"key": form["api_key"]})
        fields["ai.apiKeySecretRef"] = {"name": model_key.name, "key": "key"}
        secrets.append(model_key)
    if registry := logins.registry_login(form, key.name):
        fields["service.image.credentialsSecret"] = registry.name
        secrets.append(registry)
    return fields, secrets
