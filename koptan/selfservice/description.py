"""Tells the agent's model how the app is set up. It gives the names of variables, never values."""

from koptan.api.run import DatabaseUse, WholeApp

_COMMAND_CHARS = 200
# Linux allows a variable 128 KiB, and a small model has less room still.
_MOST_CHARS = 6000
_FORMATS = {"url": "a URL", "jdbc": "a JDBC URL", "dotnet": "a .NET connection string"}


def describe_app(app: WholeApp) -> str:
    """One line for each part beyond a plain web app; empty if there is none."""
    lines = [_database(use) for use in app.databases]
    if app.command:
        lines.append(f"The web process runs {_command(app.command, 'web')}")
    if app.release:
        lines.append(f"The release command is {_command(app.release.command, 'release')}")
    lines += [f"The worker {p.name} runs {_command(p.command, p.name)}" for p in app.processes]
    lines += [f"Files under {v.mount_path} last" for v in app.volumes if not v.secret]
    if app.generated_secrets:
        lines.append(f"Random keys that never change are in {', '.join(app.generated_secrets)}")
    lines += [f"At '{c.schedule}', cron runs {_command(c.command, c.name)}" for c in app.cron]
    return "\n".join(f"- {line}." for line in lines)[:_MOST_CHARS]


def _command(command: str, name: str) -> str:
    return repr(command[:_COMMAND_CHARS]) if command else f"the Procfile's line {name}, so keep it"


def _database(use: DatabaseUse) -> str:
    variable = use.variable or "DATABASE_URL if it is PostgreSQL, or REDIS_URL if it is Valkey"
    parts = "".join(f"; its {part} is in {name}" for name, part in use.variables.items())
    address = _FORMATS.get(use.format, f"an address in the {use.format} format")
    return f"The database {use.name} is reached by {address} in {variable}{parts}"
