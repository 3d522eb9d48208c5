"""The options that `koptan db create` and `koptan db set` share, and the fields that they set."""

from typing import Any, get_args

import click

from koptan.api.database import Extension, Provider
from koptan.cli.options import F
from koptan.client.editing.specs import nested
from koptan.client.sizes import disk_size, memory_size
from koptan.kube.kinds import Obj

_OPTIONS = (
    click.option("--version", metavar="N", help="The major version. At first, the newest."),
    click.option("--size", metavar="SIZE", help="Of its claim. At first 5Gi."),
    click.option("--storage-class", metavar="NAME", help="At first, the cluster's default."),
    click.option("--memory", metavar="SIZE", help="The server's limit, such as 2Gi."),
    click.option("--cpu", metavar="CORES", help="The server's limit, such as 500m."),
    click.option("--instances", type=click.IntRange(1), metavar="N", help="Needs CloudNativePG."),
    click.option("--provider", type=click.Choice(get_args(Provider)), help="Who runs the server."),
    click.option(
        "--extension",
        type=click.Choice(get_args(Extension), False),
        multiple=True,
        help="Of PostgreSQL: vector is pgvector. Repeatable.",
    ),
    click.option("--backup", metavar="CRON|on|off", help="When to dump. At first '0 3 * * *'."),
    click.option("--time-zone", metavar="ZONE", help="Of that schedule. At first UTC."),
    click.option("--keep", type=click.IntRange(1), metavar="N", help="Dumps to keep. At first 7."),
    click.option("--backup-size", metavar="SIZE", help="Of each claim of backups."),
    click.option("--object-store", metavar="NAME", help="Under CloudNativePG, for any moment."),
    click.option(
        "--deletion-policy",
        type=click.Choice(["Retain", "Delete"], False),
        help="Whether `kubectl delete` takes the data too.",
    ),
)


def field_options(command: F) -> F:
    for option in reversed(_OPTIONS):
        option(command)
    return command


def given_fields(options: dict[str, Any]) -> Obj:
    """A part of a spec, with only what was given."""
    backup, size, memory = options["backup"], options["size"], options["memory"]
    is_switch = backup and backup.lower() in ("on", "off")
    fields = {
        "version": options["version"],
        "size": size and disk_size(size),
        "storageClassName": options["storage_class"],
        "resources.limits.memory": memory and memory_size(memory),
        "resources.limits.cpu": options["cpu"],
        "instances": options["instances"],
        "provider": options["provider"],
        "extensions": list(options["extension"]) or None,
        "backup.enabled": backup and backup.lower() != "off",
        "backup.schedule": None if is_switch else backup,
        "backup.timeZone": options["time_zone"],
        "backup.keep": options["keep"],
        "backup.size": options["backup_size"] and disk_size(options["backup_size"]),
        "backup.objectStore": options["object_store"],
        "deletionPolicy": options["deletion_policy"],
    }
    return nested({path: value for path, value in fields.items() if value is not None})
