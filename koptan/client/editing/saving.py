"""Writes a ServiceEdit, with its Secrets and Databases. Nothing is stored if a part is refused."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from koptan.client.delivery import rollbacks
from koptan.client.editing import credentials, variables
from koptan.client.editing.asking import signature
from koptan.client.editing.changes import Warn, check_conflicts, edit_spec, request
from koptan.client.editing.edits import ServiceEdit, check_name
from koptan.client.state.chain import read_chain, read_release
from koptan.errors import Problem
from koptan.kube import kinds, names
from koptan.kube.client import API_FAILURES, ApiError, Client
from koptan.kube.kinds import Key, Obj
from koptan.reasons import Reason


async def check_new(client: Client, namespace: str, edit: ServiceEdit) -> None:
    """Raises what would stop `create`."""
    check_name(edit.name)
    manifest = edit.keeping_secrets({}).manifest(namespace)
    try:
        await _post(client, kinds.SERVICE, manifest, dry_run=True)
    except ApiError as error:
        if error.status != 409:
            raise
        key = Key(namespace, edit.name)
        raise Problem(Reason.NAME_TAKEN, f"{key} exists already; choose another name") from None
    await check_conflicts(client, namespace, {}, manifest["spec"])
    await with_engines(client, namespace, edit, {})


async def create(client: Client, namespace: str, edit: ServiceEdit) -> list[str]:
    """Returns the names of the Databases that it made."""
    edit = edit.keeping_secrets({})
    await check_new(client, namespace, edit)
    missing = await _databases_to_make(client, namespace, edit)
    manifest = edit.manifest(namespace)
    manifest["metadata"].setdefault("annotations", {}).update(await signature(client, 1))
    await credentials.create_with(client, kinds.SERVICE, manifest, edit.secrets)
    return await _create_databases(client, missing)


async def update(
    client: Client,
    service: Obj,
    edit: ServiceEdit,
    refresh: bool = False,
    warn: Warn = None,
    revoke: bool = False,
) -> list[str]:
    """Change the spec in one write. Returns as `create`.

    With `refresh`, git is asked at once. With `revoke`, the variables' older values are forgotten.
    """
    key, stored = kinds.key_of(service), service["spec"]
    edit = edit.keeping_secrets(stored)
    if unknown := sorted(set(edit.env.unset) - {entry["name"] for entry in stored.get("env", [])}):
        raise Problem(Reason.NOT_FOUND, f"{key.name} has no variable {', '.join(unknown)}")
    await edit_spec(client, key, edit.applied_to, dry_run=True, warn=warn)
    await with_engines(client, key.namespace, edit, stored)
    missing = await _databases_to_make(client, key.namespace, edit)
    values = variables.keys_named(key.name, stored) | edit.env.secret_for(key.name).values.keys()
    try:
        for secret in edit.secrets:
            await credentials.store(client, service, secret)
        made = await _create_databases(client, missing)
        # Logins are not watched: the request has the operator look at a new one at once.
        metadata = request(names.REFRESH) if refresh or edit.logins else None
        revoked = [*edit.env.secret, *edit.env.plain, *edit.env.unset] if revoke else []
        async with rollbacks.revoking(client, key, revoked):
            replaced = await edit_spec(client, key, edit.applied_to, metadata)
        values |= variables.keys_named(key.name, replaced)
    finally:
        # Someone who may not write Secrets may still remove a variable.
        with suppress(Problem, *API_FAILURES):
            await _forget_unnamed(client, key, values)
    return made


async def _forget_unnamed(client: Client, key: Key, values: set[str]) -> None:
    """Only those that this edit met: another edit may have stored one that it has yet to name."""
    if not values:
        return
    chain, name = await read_chain(client, key), variables.secret_name(key.name)
    if chain.status.serving and chain.cd is None:
        return  # this user may not see which releases are held
    values = values - variables.keys_named(key.name, chain.service["spec"])
    for held in chain.rollout.held:
        # Only the Pods of a release from before there were copies read this Secret.
        reads_it = not held.environment.copies_values
        if reads_it and (release := await read_release(client, key, held.release)):
            values -= variables.keys_named(key.name, release.settings.wire())
    secret = await client.get(kinds.SECRET, key.namespace, name) if values else None
    if secret and credentials.is_for(secret, chain.service):
        await client.patch(kinds.SECRET, key.namespace, name, {"data": dict.fromkeys(values)})


async def with_engines(
    client: Client, namespace: str, edit: ServiceEdit, stored: Obj
) -> ServiceEdit:
    """With the engine of each Database that the edit adds by its name.

    Raises if one does not exist: after a slip such as `postgresql`, a release would wait for ever.
    """
    engines = dict(edit.databases)
    known = {*engines, *(use["name"] for use in stored.get("databases", []))}
    for place, use in enumerate(edit.applied_to(stored).get("databases", [])):
        if (name := use["name"]) in known:
            continue
        database = await client.get(kinds.DATABASE, namespace, name)
        if database is None:
            raise Problem(
                Reason.NOT_FOUND,
                f"no Database is named {name} in namespace {namespace}; name another, or make it",
                field=f"databases[{place}].name",
            )
        engines[name] = database["spec"]["engine"]
    return replace(edit, databases=engines)


async def _databases_to_make(client: Client, namespace: str, edit: ServiceEdit) -> list[Obj]:
    """Raises before anything is made, if one of them would be refused."""
    missing = []
    for wanted in edit.database_manifests(namespace):
        name, engine = wanted["metadata"]["name"], wanted["spec"]["engine"]
        present = await client.get(kinds.DATABASE, namespace, name)
        if present is None:
            await _post(client, kinds.DATABASE, wanted, dry_run=True)
            missing.append(wanted)
        elif present["spec"]["engine"] != engine:
            raise Problem(
                Reason.NAME_TAKEN,
                f'Database "{name}" exists and is not {engine}; choose another name',
            )
        else:
            _check_extensions(wanted, present)
    return missing


def _check_extensions(wanted: Obj, present: Obj) -> None:
    """Adding one restarts the server, which other apps may use, so a person must ask for that."""
    has = [*present["spec"].get("extensions", []), *present.get("status", {}).get("extensions", [])]
    if lacking := [one for one in wanted["spec"].get("extensions", []) if one not in has]:
        name, flags = present["metadata"]["name"], " ".join(f"--extension {x}" for x in lacking)
        raise Problem(
            Reason.NAME_TAKEN,
            f'Database "{name}" exists, and lacks an extension that the app seems to need; run'
            f" `koptan db set {name} {flags}`, or use it as it is with --database {name}",
        )


async def _create_databases(client: Client, databases: Sequence[Obj]) -> list[str]:
    for database in databases:
        try:
            await _post(client, kinds.DATABASE, database)
        except ApiError as error:
            if error.status != 409:
                raise
    return [database["metadata"]["name"] for database in databases]


async def _post(client: Client, kind: kinds.Kind, obj: Obj, dry_run: bool = False) -> None:
    path = kind.path(obj["metadata"]["namespace"])
    await client.request("POST", path, body=obj, params={"dryRun": "All"} if dry_run else {})
