"""What well-known frameworks and libraries need: a migration, a key, memory and a health path."""

import re
from dataclasses import dataclass

from koptan.stacks.model import Note
from koptan.stacks.needs import databases
from koptan.stacks.needs.model import SQL, Found, Line, Needs, SecretFormat
from koptan.stacks.needs.project import AppSource
from koptan.stacks.needs.schemas import Declared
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

# package: (the variable that the framework itself reads, the form that it wants)
FRAMEWORK_KEYS: dict[str, tuple[str, SecretFormat]] = {
    "ruby:rails": ("SECRET_KEY_BASE", "text"),
    "elixir:phoenix": ("SECRET_KEY_BASE", "text"),
    "php:laravel/framework": ("APP_KEY", "laravel"),
    "php:symfony/framework-bundle": ("APP_SECRET", "text"),
    "node:next-auth": ("NEXTAUTH_SECRET", "text"),
    "node:@auth/sveltekit": ("AUTH_SECRET", "text"),
    "node:@auth/express": ("AUTH_SECRET", "text"),
    "node:better-auth": ("BETTER_AUTH_SECRET", "text"),
    "node:@adonisjs/core": ("APP_KEY", "text"),
}
# Keys that only the app itself needs to know, so that any random value will do.
OWN_KEYS = (
    *("SECRET_KEY", "DJANGO_SECRET_KEY", "FLASK_SECRET_KEY", "SECRET_KEY_BASE", "SESSION_SECRET"),
    *("COOKIE_SECRET", "JWT_SECRET", "JWT_SECRET_KEY", "AUTH_SECRET", "NEXTAUTH_SECRET"),
    *("LIVE_VIEW_SALT", "SIGNING_SALT", "JWT_KEY", "ACCESS_TOKEN_SECRET", "REFRESH_TOKEN_SECRET"),
    *("JWT_ACCESS_SECRET", "JWT_REFRESH_SECRET", "SESSION_KEY", "SECURITY_PASSWORD_SALT"),
)
OWN_PREFIX = re.compile(r"(?:(?:APP|AUTH|JWT|SECURITY|SESSION|API)_+)?")
# Where the app takes its signing key from a variable of another name.
NAMES_THE_KEY = (
    r"""(?:(?:^ *SECRET_KEY|\.secret_key|\[["']SECRET_KEY["']\]) *= *[\w.]{1,40}[(\[]\s*["']"""
    r"|(?:[sS]ession\(\{[^{}]{0,200}secret:|\bjwt\.sign\([^;]{0,200}?,)\s*process\.env\.)"
    r"((?!STRIPE|AWS|\w*PRIVATE)[A-Z_]{0,40}(?:SECRET|KEY))\b"
)

# The largest first. An app with none of these gets the operator's default.
MEMORY = {
    "2Gi": "python:torch python:tensorflow python:transformers",
    "1Gi": "java:spring-boot-starter-web java:spring-boot-starter-webmvc"
    " java:spring-boot-starter-webflux node:puppeteer node:playwright python:playwright"
    " node:@strapi/strapi node:payload python:gradio ruby:rails",
    "512Mi": "python:django python:sqlalchemy python:flask-sqlalchemy python:sqlmodel python:pandas"
    " python:streamlit python:celery node:next node:nuxt node:@nestjs/core node:@prisma/client"
    " php:laravel/framework php:symfony/framework-bundle dotnet:microsoft.net.sdk.web"
    " elixir:phoenix node:bull node:bullmq node:geoip-lite node:sharp",
}
JVM_MANIFESTS = ("pom.xml", "build.gradle", "build.gradle.kts")

HEALTH_BY_PACKAGE = {
    "java:spring-boot-starter-actuator": "/actuator/health",
    "java:quarkus-smallrye-health": "/q/health/ready",
    "java:micronaut-management": "/health",
    "python:streamlit": "/_stcore/health",
}
# Rails, Laravel and ASP.NET Core.
HEALTH_ROUTES = (
    r"""get +["']([\w/-]+)["'] *(?:=>|, *to:) *["']rails/health#show""",
    r"""health: *["'](/[\w/-]*)["']""",
    r"""MapHealthChecks\("(/[\w/-]*)""",
)
# Spring's endpoint is elsewhere if the settings move it.
MOVED_HEALTH = r"context-path|base-path|management\.server\.port"


def find(needs: Needs, project: AppSource) -> None:
    if needs.databases.keys() & SQL or any(data.kind == SQLITE for data in needs.local_data):
        needs.release = needs.release or _migration(project)
    elif not needs.release and databases.needs_other_sql(project) and (line := _migration(project)):
        needs.warnings.append(
            Note(
                "once the app has its database, migrate it with --release-command"
                f" '{line.command}'",
                "release.command",
            )
        )
    if needs.databases.keys() & SQL and not needs.release and (folder := _unrun_sql(project)):
        needs.warnings.append(
            Note(
                f"nothing is seen to run the SQL files in {folder}, so the database may stay empty;"
                " have the app run them as it starts, or name a --release-command",
                "release.command",
            )
        )
    needs.memory = needs.memory or _memory(project)
    needs.health_path = needs.health_path or _health_path(project)
    _find_keys(needs, project)


def _migration(project: AppSource) -> Line | None:
    for migration in MIGRATIONS:
        source = project.package(migration.package)
        if source and project.folder.present(migration.sign):
            return Line(migration.command, source, is_inferred=True)
    source = project.package("python:flask-sqlalchemy")
    if source and (served := GUNICORN_TARGET.search(project.commands.replace("'", " "))):
        script = MAKES_TABLES.format(target=served[1])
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


def _memory(project: AppSource) -> Found[str] | None:
    for size, packages in MEMORY.items():
        if source := project.package(*packages.split()):
            return Found(size, source)
    manifest = project.folder.first(*JVM_MANIFESTS)
    return Found("512Mi", project.folder.at(manifest)) if manifest else None


def _health_path(project: AppSource) -> Found[str] | None:
    for package, path in HEALTH_BY_PACKAGE.items():
        source = project.package(package)
        if source and not project.search(MOVED_HEALTH):
            return Found(path, source)
    route = project.search("|".join(HEALTH_ROUTES))
    return Found("/" + route.value.lstrip("/"), route.source) if route else None


def _is_own_key(declared: Declared) -> bool:
    """STRIPE__SECRET_KEY is another party's."""
    start = declared.name.removesuffix(declared.own_name)
    is_ours = declared.own_name.startswith("JWT") or OWN_PREFIX.fullmatch(start)
    return declared.own_name in OWN_KEYS and bool(is_ours)


def _find_keys(needs: Needs, project: AppSource) -> None:
    for package, (name, form) in FRAMEWORK_KEYS.items():
        source = project.package(package)
        # The framework's form wins over that of a generator in app.json.
        if source and name not in needs.variables:
            needs.generated_secrets[name] = Found(form, source)
    named = [
        name for code in project.code.values() for name in re.findall(NAMES_THE_KEY, code, re.M)
    ]
    named += [name for name, one in project.declared.items() if _is_own_key(one)]
    for name in (*OWN_KEYS, *named):
        source = needs.questions[name].source if name in needs.questions else ""
        source = source or project.variables.get(name, "")
        if name in named and not source and (read := project.search_code(name)):
            source = read.source
        if source and name not in needs.supplied:
            needs.generated_secrets[name] = Found("text", source)
