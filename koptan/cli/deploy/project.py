"""`koptan deploy` for a commit that has a koptan.yaml."""

from dataclasses import replace
from typing import Any

import click

from koptan.api.pipeline import without_token
from koptan.api.project import FILE, ProjectSpec
from koptan.cli.deploy.edit import edit_of
from koptan.cli.deploy.name import default_name
from koptan.cli.deploy.options import Options, may_ask
from koptan.cli.deploy.source import GivenRepository, source_for_new
from koptan.cli.deploy.starter import starter_text
from koptan.cli.options import Cluster, connected, take_target
from koptan.cli.project import whole
from koptan.cli.target import projects_of
from koptan.cli.terminal import confirm, documents, note, say, table
from koptan.client.editing import credentials, saving, variables
from koptan.client.editing.edits import ServiceEdit
from koptan.client.editing.owners import sync_warnings
from koptan.client.editing.specs import merge_patch
from koptan.client.first_deploy import folders
from koptan.client.project import projects
from koptan.client.project.projects import Project, read_project
from koptan.client.starter.first_file import document_of
from koptan.client.state.chain import read_service
from koptan.errors import Problem
from koptan.kube import kinds
from koptan.kube.kinds import Key, Obj, key_of
from koptan.project import grants
from koptan.project.grants import Use
from koptan.project.product import Product, environments_of, read_file
from koptan.reasons import Reason

# The file has all that the other options say.
_OF_A_PROJECT = {
    *("url", "name", "revision", "tags", "yes", "detect", "environment", "grant", "dry_run"),
    *("git_token", "git_username", "ssh_key", "known_hosts", "git_secret", "secret", "secret_file"),
    *("registry", "image", "registry_username", "registry_password", "registry_secret"),
    *("output", "wait", "timeout", "verbose", "init", "namespace", "context", "kubeconfig"),
}


def is_for_a_project(options: Options, origin: GivenRepository) -> bool:
    has_file = bool(origin.tree and origin.tree.is_file(FILE))
    return has_file or bool(options["environment"] or options["grant"] or options["init"])


async def has_a_starter(
    cluster: Cluster, options: Options, origin: GivenRepository, name: str
) -> bool:
    """Whether this repository runs here as a Project that holds its own file."""
    if origin.checkout and not options["name"]:
        found = await projects_of(cluster, origin.checkout)
        return any(one["spec"].get("starter") for one in found)
    present = await read_project(cluster.client, Key(cluster.namespace, name))
    return bool(present and present.spec.starter)


def of_a_service(options: Options) -> list[str]:
    """The flags that were given, and that a Project has no use for."""
    return [
        f"--{name.replace('_', '-')}"
        for name, value in options.items()
        if name not in _OF_A_PROJECT and (value or value == 0) and value is not False
    ]


async def deploy_project(options: dict[str, Any], origin: GivenRepository) -> None:
    for flag in of_a_service(options):
        raise click.UsageError(f"{FILE} has the settings, so {flag} goes into that file")
    if options["dry_run"]:
        await _print(options, origin)
        return
    async with connected(options) as cluster:
        await _deploy(cluster, options, origin)


async def _print(options: dict[str, Any], origin: GivenRepository) -> None:
    key = Key(take_target(options)[2], str(options["name"] or default_name(options, origin)))
    wanted, edit = _wanted(options, origin, key, {})
    if options["init"]:
        wanted["spec"]["starter"] = await starter_text(origin, wanted["spec"]["source"], edit, None)
    if product := _product(origin, wanted, is_new=True):
        new = Project(wanted)
        asked = grants.lacking(product, new.spec.allow)
        _grant(wanted, asked + grants.lacking_for_changes(product, new.spec, new.status, {}, []))
    documents([wanted], str(options["output"] or "yaml"))
    for secret in edit.logins:
        note(f"Secret {secret.name} is not printed.")


async def _deploy(cluster: Cluster, options: Options, origin: GivenRepository) -> None:
    client, key = cluster.client, Key(cluster.namespace, await _name(cluster, options, origin))
    present = await read_project(client, key)
    stored = present.obj["spec"] if present else {}
    start = stored or await _of_a_namesake(cluster, key)
    wanted, edit = _wanted(options, origin, key, start)
    if options["init"]:
        source = wanted["spec"]["source"]
        wanted["spec"]["starter"] = await starter_text(origin, source, edit, cluster)
    if product := _product(origin, wanted, is_new=present is None):
        listed = {name for part in product.services for name in part.secrets}
        if unknown := sorted(edit.env.secret.keys() - listed):
            raise Problem(
                Reason.INVALID_INPUT, f"no service lists {unknown[0]} under secrets in {FILE}"
            )
        known = Project((present.obj if present else {}) | wanted)
        asked = await projects.lacking(client, known, product)
        _confirm(options, key, asked)
        _grant(wanted, asked)
    elif edit.env.secret:
        raise click.UsageError("--secret needs a checkout, to see which services list it")
    if present:
        for warning in sync_warnings(present.obj, wanted["spec"]):
            note(warning)
        for login in edit.logins:
            await credentials.store(client, present.obj, login)
        await projects.refresh(client, key, merge_patch(stored, wanted["spec"]))
    else:
        await credentials.create_with(client, kinds.PROJECT, wanted, edit.logins)
    repo = without_token(wanted["spec"]["source"]["repo"])
    say(f"{'Updated' if present else 'Created'} Project {key} from {repo}")
    if promoted := stored.get("promoted"):
        follows = f"`koptan promote {promoted['origin']} {key}` gives it a newer commit"
        note(f"It runs what was promoted, and builds nothing; {follows}.")
    if product and edit.env.secret:
        await _set_secrets(cluster, key, product, edit.env, options["timeout"])
    await whole.finish(client, key, options["wait"], options["timeout"])


async def _name(cluster: Cluster, options: Options, origin: GivenRepository) -> str:
    """The Project that this repository has already, so that no second copy is made by a slip."""
    found = await projects_of(cluster, origin.checkout) if origin.checkout else []
    if options["name"] or not found:
        return str(options["name"] or default_name(options, origin))
    if environment := options["environment"]:
        fitting = [one for one in found if one["spec"].get("environment", "") in ("", environment)]
    else:
        fitting = folders.following(found, origin.revision)
    if len(fitting) == 1:
        return key_of(fitting[0]).name
    known = " and ".join(key_of(one).name for one in found)
    raise Problem(
        Reason.INVALID_INPUT,
        f"this repository is deployed here already, as {known}; give --name with the Project to"
        " change, or a new --name or another namespace for a copy that has its own data",
    )


async def _of_a_namesake(cluster: Cluster, key: Key) -> Obj:
    """A Service that is about to be taken in has the branch and the login that work."""
    service = await cluster.client.get(kinds.SERVICE, *key)
    source = service["spec"]["source"] if service else {}
    return {"source": source} if "repo" in source else {}


def _wanted(
    options: Options, origin: GivenRepository, key: Key, stored: Obj
) -> tuple[Obj, ServiceEdit]:
    """A Project's source and image are a Service's, so one edit spells both."""
    edit = source_for_new(options, origin, edit_of(options, origin, key.name, is_new=not stored))
    assert edit.remote
    if stored and not (options["url"] or edit.git or options["git_secret"]):
        if not edit.remote.is_same_repository(stored["source"]["repo"]):
            raise Problem(
                Reason.NAME_TAKEN, f"Project {key} deploys another repository; change --name"
            )
        edit = replace(edit, remote=None)  # the spelling that works stays
    if stored and not (options["revision"] or options["tags"]):
        edit = replace(edit, fields=edit.fields | {"source.revision": ""})
        follows = ProjectSpec.model_validate(stored).source.followed
        if origin.revision and follows not in ("", origin.revision):
            cure = f"give --revision {origin.revision} to move it, or --revision {follows}"
            raise Problem(Reason.INVALID_INPUT, f"Project {key} follows {follows}; {cure}")
    spec = replace(edit, env=variables.VariableEdit()).applied_to(stored)
    if origin.tree and origin.tree.is_file(spec.get("file", FILE)):
        spec.pop("starter", None)
    if options["environment"]:
        spec["environment"] = options["environment"]
    return kinds.PROJECT.new(*key, spec=spec), edit


def _product(origin: GivenRepository, wanted: Obj, is_new: bool) -> Product | None:
    """None where there is no checkout to read it from. The operator checks it all the same."""
    project = Project(wanted)
    if origin.tree:
        document = read_file(origin.tree, project.spec.file, project.spec.starter)
    elif project.spec.starter:
        document = document_of(project.spec.starter)
    else:
        return None
    if is_new and not project.spec.environment and (known := environments_of(document)):
        raise click.UsageError(f"give --environment, one of: {', '.join(known)}")
    return projects.checked(document, project.key.name, project.spec.environment)


def _confirm(options: Options, key: Key, asked: list[Use]) -> None:
    if not asked:
        return
    note(f"{FILE} asks for these. Whoever may push can then use them through {key.name}:")
    table([], [[(use.among, "dim"), use.name, f"for {use.part.name}"] for use in asked], "  ", True)
    # Not by --yes, which scripts pass: a push alone must never widen what a Project may use.
    if not (options["grant"] or (may_ask(options) and confirm("Give them to the Project?"))):
        raise Problem(
            Reason.NOT_ALLOWED, "nothing was changed; to give them: koptan deploy --grant"
        )


def _grant(wanted: Obj, asked: list[Use]) -> None:
    spec = wanted["spec"]
    for use in asked:
        allow = spec.get("allow", {})
        given = dict.fromkeys([*allow.get(use.among, []), use.name])
        spec["allow"] = allow | {use.among: list(given)}


async def _set_secrets(
    cluster: Cluster, key: Key, product: Product, env: variables.VariableEdit, timeout: float
) -> None:
    """On each Service that lists them, once the Project has made it."""
    await whole.follow(cluster.client, key, timeout, until="SecretLacking Held ServiceFailed")
    for part in product.services:
        if values := {name: env.secret[name] for name in part.secrets if name in env.secret}:
            service = await read_service(cluster.client, Key(key.namespace, part.full_name))
            edit = ServiceEdit(part.full_name, env=variables.VariableEdit(secret=values))
            await saving.update(cluster.client, service, edit)
            say(f"Set {', '.join(values)} on {part.full_name}.")
