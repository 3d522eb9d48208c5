"""`koptan db`: makes, changes, opens and deletes Databases."""

from typing import Any

import click

from koptan.api.database import DatabaseSpec
from koptan.cli.data import db_copies
from koptan.cli.data.db_copies import confirm_loss, name_argument
from koptan.cli.data.db_fields import field_options, given_fields
from koptan.cli.laptop.local import proxy
from koptan.cli.options import Cluster, on_cluster, output_option
from koptan.cli.results import result_option
from koptan.cli.running.session import interact
from koptan.cli.target import wait_options
from koptan.cli.terminal import coloured_state, listing, note, say, table
from koptan.client.data import databases, dumps, restores
from koptan.client.data.databases import Database
from koptan.client.data.users import read_users
from koptan.client.text import age
from koptan.data.storage import new_storage
from koptan.database_engines import DEFAULT_ENGINE, ENGINES
from koptan.errors import Problem
from koptan.kube import kinds
from koptan.kube.kinds import key_of
from koptan.reasons import Reason


@click.group(commands=[db_copies.dump, db_copies.restore, db_copies.backup, proxy])
def db() -> None:
    """Manage databases."""


@db.command()
@click.argument("name")
@click.option("--engine", type=click.Choice(list(ENGINES), False), default=DEFAULT_ENGINE)
@field_options
@wait_options
@result_option()
@on_cluster()
async def create(
    cluster: Cluster, name: str, engine: str, wait: bool, timeout: float, **options: Any
) -> None:
    """Create Database NAME, and wait until it answers."""
    key, spec = cluster.key(name), {"engine": engine, **given_fields(options)}
    new_storage(DatabaseSpec.model_validate(spec))  # refuses a bad version before anything exists
    await databases.create(cluster.client, key, spec)
    say(f"Created Database {key}.")
    if wait:
        say((await databases.until_ready(cluster.client, key, timeout, say)).status.message)
    say(f"To use it, add this to a Service's spec: databases: [{{name: {key.name}}}]")


@db.command("set")
@name_argument
@field_options
@wait_options
@result_option()
@on_cluster()
async def set_(cluster: Cluster, name: str, wait: bool, timeout: float, **options: Any) -> None:
    """Change Database NAME. What is not given stays."""
    fields = given_fields(options)
    if not fields:
        raise click.UsageError("say what to change, such as --size 10Gi or --backup off")
    database = await databases.read(cluster.client, cluster.key(name))
    await databases.change(cluster.client, database, fields)
    say(f"Changed Database {database.key}.")
    if wait:
        status = (await databases.until_ready(cluster.client, database.key, timeout, say)).status
        if not status.is_true("Accepted"):
            raise Problem(Reason.CHANGE_REFUSED, status.message)
        say(status.message)


@db.command()
@name_argument
@result_option()
@on_cluster()
async def password(cluster: Cluster, name: str) -> None:
    """Give Database NAME a new password. Its server restarts, and its apps get a release."""
    database = await databases.read(cluster.client, cluster.key(name))
    if not database.status.login_revision:
        raise Problem(
            Reason.NOT_READY, f"{database.key.name} has yet to start with its first password"
        )
    await databases.renew_password(cluster.client, database, restores.START_SECONDS, say)
    say(f"{database.key.name} has a new password, in the Secret {database.names.server}.")


@db.command()
@name_argument
@click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
@result_option()
@on_cluster()
async def reset(cluster: Cluster, name: str, yes: bool) -> None:
    """Start Database NAME empty, after its claim was deleted."""
    database = await databases.read(cluster.client, cluster.key(name))
    name = database.key.name
    if not restores.has_lost_its_data(database):
        raise Problem(
            Reason.HAS_DATA,
            f"{name} has not lost its data, so it stays as it is; `koptan db delete` deletes it",
        )
    if not yes:
        confirm_loss(f"Start {name} empty? Its backups then age out as usual.", "start it empty")
    await databases.start_afresh(cluster.client, database, restores.START_SECONDS, say)
    say(f"{name} runs, and is empty.")


@db.command("list")
@output_option
@on_cluster(all_namespaces=True)
async def list_(cluster: Cluster, output: str | None) -> None:
    """List the Databases, and the data that deleted ones left."""
    objects = await cluster.client.list_all(kinds.DATABASE, cluster.scope)
    if output:
        listing(objects, output)
        return
    found = [Database.of(obj) for obj in objects]
    users = await read_users(cluster.client, cluster.scope)
    rows = [
        (
            str(database.key) if cluster.all_namespaces else database.key.name,
            coloured_state(database.status.phase or "New"),
            f"{database.spec.engine} {database.status.version}",
            str(database.spec.size),
            _last_backup(database),
            ", ".join(map(str, users.of(kinds.DATABASE, database.key))) or "-",
            _remark(database),
        )
        for database in found
    ]
    if rows:
        table(("NAME", "PHASE", "ENGINE", "SIZE", "BACKUP", "USED BY", "MESSAGE"), rows)
    else:
        note("There are no Databases; `koptan db create NAME` makes one.")
    for key in await databases.left_behind(cluster.client, cluster.scope, found):
        note(
            f"The deleted Database {key} left its data. A new one of that name takes it,"
            f" and `koptan db delete {key} --yes` deletes it."
        )


@db.command()
@name_argument
@click.argument("arguments", nargs=-1)
@on_cluster()
async def shell(cluster: Cluster, name: str, arguments: tuple[str, ...]) -> None:
    """Open the engine's own client on Database NAME. ARGUMENTS, after --, go to that program."""
    database = await databases.read(cluster.client, cluster.key(name))
    server = await dumps.server_of(cluster.client, database)
    command = [*ENGINES[database.spec.engine].shell, *arguments]
    raise SystemExit(await interact(cluster.client, key_of(server.pod), server.name, command))


@db.command()
@name_argument
@click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
@click.option("--force", is_flag=True, help="Even if Services use it.")
@result_option()
@on_cluster()
async def delete(cluster: Cluster, name: str, yes: bool, force: bool) -> None:
    """Delete Database NAME with its data, its saved dumps and its password."""
    key = cluster.key(name)
    parts = await databases.parts_of(cluster.client, key)
    if not parts:
        raise databases.not_found(key)
    if not force:
        await databases.refuse_if_used(cluster.client, key, parts, ", or pass --force")
    if not yes:
        confirm_loss(f"Delete {key} with its data and its saved dumps, for good?", "delete it")
    await databases.delete_parts(cluster.client, parts)
    say(f"Deleted Database {key} and its data.")


def _last_backup(database: Database) -> str | tuple[str, str]:
    last = database.status.last_backup
    if database.status.reason("BackedUp") == Reason.BACKUP_FAILED:
        return "failed", "red"
    if database.status.reason("BackedUp") == Reason.PARTLY_FAILED:
        return "in-part", "red"
    if last:
        return age(last.time)
    return "none-yet" if database.is_backed_up else "off"


def _remark(database: Database) -> str:
    status = database.status
    if not (status.is_true("Ready") and status.is_true("Accepted")):
        return status.message
    return next((one.message for one in status.conditions if one.status == "False"), "")
