"""What makes an app's tables: a migration at each release, or a script that is run once."""

import re
import shlex
from dataclasses import dataclass

from koptan.stacks.model import Note
from koptan.stacks.needs import databases
from koptan.stacks.needs.model import SQL, Line, Needs
from koptan.stacks.needs.project import AppSource
from koptan.stacks.needs.stores import SQLITE


@dataclass(frozen=True)
class Migration:
    package: str
    # A file or folder that shows that the app uses it.
    sign: str
    command: str


MIGRATIONS = (
    Migration("python:django", "manage.py", "python manage.py migrate --noinput"),
    Migration("python:django", "src/manage.py", "python src/manage.py migrate --noinput"),
    Migration("python:flask-migrate", "migrations", "flask db upgrade"),
    Migration("python:alembic", "alembic.ini", "alembic upgrade head"),
    Migration("ruby:rails", "db", "bundle exec rails db:migrate"),
    Migration("php:laravel/framework", "artisan", "php artisan migrate --force"),
    Migration(
        "php:doctrine/doctrine-migrations-bundle",
        "migrations",
        "php bin/console doctrine:migrations:migrate --no-interaction --allow-no-migration",
    ),
    Migration("node:@prisma/client", "prisma/migrations", "npx prisma migrate deploy"),
    # With no migrations, this makes the tables. It refuses a change that would drop data.
    Migration("node:@prisma/client", "prisma/schema.prisma", "npx prisma db push"),
    Migration("node:knex", "knexfile.js", "npx knex migrate:latest"),
    Migration("node:sequelize-cli", "migrations", "npx sequelize-cli db:migrate"),
    Migration("node:node-pg-migrate", "migrations", "npx node-pg-migrate up"),
    Migration("node:db-migrate", "migrations", "npx db-migrate up"),
    Migration("node:drizzle-kit", "drizzle", "npx drizzle-kit migrate"),
    Migration("elixir:phoenix", "rel/overlays/bin/migrate", "/app/bin/migrate"),
)
# A script of package.json counts if it runs one of the app's own files with node.
MIGRATION_SCRIPTS = ("migrate:deploy", "db:migrate", "migrate")
SQL_FOLDERS = ("migrations", "db/migrations", "db/migration", "sql/schema")
# Flask-SQLAlchemy's tables, where only a script or a command of the app makes them. It adds those
# that are missing, and changes none.
MAKES_TABLES = (
    "from gunicorn.util import import_app; app = import_app({target!r});"
    " app.app_context().push(); db = app.extensions['sqlalchemy'];"
    " getattr(db, 'db', db).create_all()"
)
GUNICORN_TARGET = re.compile(r"\bgunicorn\b.* (\w[\w.]*:\w+(?:\(\))?)")
# Flask's own command finds the app in these.
FOUND_BY_FLASK = ("app.py", "wsgi.py", "app/__init__.py", ".flaskenv")
_FIRST = r"(?:init|create|setup)[-_:]?(?:db|database|tables)|db[-_:](?:init|create|setup)"
FIRST_SCRIPT = re.compile(rf"(?:{_FIRST})(?:\.(py|[cm]?js))?", re.IGNORECASE)
FIRST_COMMAND = rf"""^\s*@(?:click|\w+\.cli)\.command\(["']({_FIRST})["']"""


def find(needs: Needs, project: AppSource) -> None:
    has_server = bool(needs.databases.keys() & SQL)
    sqlite = [data for data in needs.local_data if data.kind == SQLITE]
    if needs.release:
        return
    if not (has_server or sqlite):
        if databases.needs_other_sql(project) and (line := _migration(project)):
            cure = f"migrate it with --release-command '{line.command}'"
            needs.warnings.append(Note(f"once the app has its database, {cure}", "release.command"))
        return
    needs.release = _migration(project)
    if needs.release or needs.setup or any(data.committed for data in sqlite):
        return
    script = _first_script(project)
    # Such a script often drops tables first, and one with a driver may reach somebody's server.
    if script and (has_server or databases.has_a_driver(project)):
        needs.warnings.append(
            f"{script.source} seems to make the tables, and may drop them first; if it uses the"
            f" new database, run it once: koptan run NAME -- {shlex.quote(script.command)}"
        )
    elif script:
        needs.setup = script
    elif has_server and (folder := _unrun_sql(project)):
        needs.warnings.append(
            Note(
                f"nothing is seen to run the SQL files in {folder}, so the database may stay empty;"
                " have the app run them as it starts, or name a --release-command",
                "release.command",
            )
        )


def _migration(project: AppSource) -> Line | None:
    for migration in MIGRATIONS:
        source = project.package(migration.package)
        if source and project.folder.present(migration.sign):
            return Line(_told_its_app(migration.command, project), source, is_inferred=True)
    source = project.package("python:flask-sqlalchemy")
    if source and (served := _served(project)):
        script = MAKES_TABLES.format(target=served)
        return Line(f'python -c "{script}"', source, is_inferred=True)
    if not any(name.startswith("node:") for name in project.packages):
        return None
    manifest = project.folder.json("package.json")
    for name in MIGRATION_SCRIPTS:
        if re.match(r"node\s", manifest.text("scripts", name)):
            return Line(f"npm run {name}", manifest.path, is_inferred=True)
    return None


def _unrun_sql(project: AppSource) -> str:
    folders = (project.folder / name for name in SQL_FOLDERS)
    folder = next((str(one) for one in folders if one.files(".sql")), "")
    return folder if folder and not project.search_code("(?i:migrat)") else ""


def _first_script(project: AppSource) -> Line | None:
    for folder in (project.folder, project.folder / "scripts"):
        for name in folder.files(".py", ".js", ".cjs", ".mjs"):
            if found := FIRST_SCRIPT.fullmatch(name):
                program = "python" if found[1] == "py" else "node"
                command = shlex.join([program, folder.inside(project.folder, name)])
                return Line(command, folder.at(name), is_inferred=True)
    if project.package("python:flask") and (named := project.search_code(FIRST_COMMAND)):
        return Line(_told_its_app(f"flask {named.value}", project), named.source, is_inferred=True)
    return None


def _told_its_app(command: str, project: AppSource) -> str:
    if not command.startswith("flask ") or project.folder.present(*FOUND_BY_FLASK):
        return command
    served = "" if "FLASK_APP" in project.image_variables else _served(project)
    return f"env FLASK_APP={shlex.quote(served)} {command}" if served else command


def _served(project: AppSource) -> str:
    found = GUNICORN_TARGET.search(project.commands.replace("'", " "))
    return found[1] if found else ""
