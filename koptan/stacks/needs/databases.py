"""Which databases an app uses, and the variables from which it reads their addresses."""

import re
from dataclasses import replace

from koptan.stacks.model import Note
from koptan.stacks.needs import database_signs as signs
from koptan.stacks.needs.model import SQL, AddressFormat, Engine, Found, NeededDatabase, Needs
from koptan.stacks.needs.project import JAVA_SETTINGS, AppSource
from koptan.stacks.needs.samples import VARIABLE
from koptan.stacks.needs.stores import SQLITE


def find(needs: Needs, project: AppSource) -> None:
    is_laravel = project.package("php:laravel/framework")
    chooses_redis = any(sample.value == "redis" for sample in project.samples)
    unused = signs.OPTIONAL_IN_LARAVEL if is_laravel and not chooses_redis else ()
    has_sqlite = any(data.kind == SQLITE for data in needs.local_data)
    for engine, drivers in signs.DRIVERS.items():
        source = project.package(*(name for name in drivers if name not in unused))
        source = source or _chosen_in_settings(project, engine)
        if has_sqlite and engine in SQL and not source:
            # Another platform's file may name a server that the app has lost its driver for.
            needs.databases.pop(engine, None)
        # A driver that no setting chooses is only installed.
        is_unused = engine == "postgres" and has_sqlite and not _may_reach_a_server(project)
        # An app with two drivers for SQL runs on either.
        is_second = engine == "mysql" and (has_sqlite or "postgres" in needs.databases)
        if source and engine not in needs.databases and not (is_unused or is_second):
            add(needs, project, engine, source)
    for name in signs.NOT_OFFERED:
        source = project.package(*signs.NOT_OFFERED[name])
        if source and not (name in signs.REPLACED_BY_POSTGRES and "postgres" in needs.databases):
            needs.warnings.append(
                Note(
                    f"the app has a client for {name} ({source}), which Koptan does not offer;"
                    " if the app needs one, run it elsewhere and give its address with --secret"
                    " NAME",
                    "env",
                )
            )
    if "postgres" in needs.databases:
        _add_extensions(needs, project)
    if "postgres" in needs.databases and (strict := project.search(signs.VERIFIES_TLS)):
        needs.warnings.append(
            f"{strict.source} verifies PostgreSQL's certificate, and that of Koptan's own is"
            " self-signed; switch that off, or give another database with --secret DATABASE_URL"
        )


def _add_extensions(needs: Needs, project: AppSource) -> None:
    offered = {}
    for name, packages in signs.EXTENSIONS.items():
        made = project.search_code(signs.MAKES_EXTENSION.format(name=name))
        source = project.package(*packages) or (made.source if made else "")
        if source and name in signs.OFFERED_EXTENSIONS:
            offered[name] = source
        elif source:
            warning = (
                f"the app needs PostgreSQL's extension {name} ({source}); {signs.ANOTHER_SERVER}"
            )
            needs.warnings.append(Note(warning, "databases"))
    needs.databases["postgres"] = replace(needs.databases["postgres"], extensions=offered)


def uses_sql_server(project: AppSource) -> bool:
    """Whether SQLite in the settings is only what the app falls back on."""
    return has_a_driver(project) and _may_reach_a_server(project)


def has_a_driver(project: AppSource) -> bool:
    """For any SQL server."""
    return needs_other_sql(project) or any(
        project.package(*signs.DRIVERS[engine]) or _chosen_in_settings(project, engine)
        for engine in SQL
    )


def _may_reach_a_server(project: AppSource) -> bool:
    has_convention = any(
        project.package(*one.packages) for one in signs.CONVENTIONS if one.format != "url"
    )
    is_read = project.first_read(*signs.URL_VARIABLES["postgres"]) or _parts_read(
        project, "postgres"
    )
    is_named = project.search_code(f"{signs.READS_THE_DEFAULT}|{signs.NAMES_A_SERVER}")
    return bool(has_convention or is_read or is_named or project.package("ruby:rails"))


def needs_other_sql(project: AppSource) -> bool:
    return any(project.package(*signs.NOT_OFFERED[name]) for name in signs.REPLACED_BY_POSTGRES)


def add(needs: Needs, project: AppSource, engine: Engine, source: str, variable: str = "") -> None:
    database = _connection(project, engine, source, variable)
    if engine == "valkey":
        also = {
            name: "uri" for used, name in signs.WORKER_VARIABLES.items() if project.package(used)
        }
        database = replace(database, parts={**database.parts, **also})
    elif (second := project.search(signs.SECOND_ADDRESS)) and second.value != database.variable:
        database = replace(database, parts={**database.parts, second.value: "uri"})
    if engine == "postgres" and (driver := _sqlalchemy_driver(project, database.variable)):
        database = replace(database, format=driver)
    elif engine == "postgres" and database.format == "url" and _wants_short_scheme(project):
        database = replace(database, format="postgres")
    elif engine == "mysql":
        forms = [form for package, form in signs.MYSQL_FORMATS.items() if project.package(package)]
        if project.package(*signs.SQLALCHEMY) and project.package("python:pymysql"):
            forms.append("pymysql")
        database = replace(database, format=next(iter(forms), database.format))
    needs.databases[engine] = database
    if engine in SQL and project.package("php:laravel/framework"):
        needs.variables["DB_CONNECTION"] = Found(signs.SCHEMES[engine][-1], source)
    resources = project.folder / JAVA_SETTINGS
    for name in resources.files(".properties", ".yml", ".yaml") if engine == "postgres" else ():
        if profile := re.fullmatch(r"application-(postgres(?:ql)?)\.\w+", name):
            active = ",".join([profile[1], *_other_profiles(project)])
            needs.variables.setdefault("SPRING_PROFILES_ACTIVE", Found(active, resources.at(name)))
    for sample in project.samples:
        value = signs.ON_POSTGRES.get(sample.value, sample.value)
        if any(
            re.fullmatch(name, sample.name[:100]) and re.fullmatch(chosen, value)
            for name, chosen in signs.SWITCHES[engine]
        ):
            needs.variables.setdefault(sample.name, Found(value, sample.source))


def _other_profiles(project: AppSource) -> list[str]:
    """Spring's variable replaces the whole list."""
    stated = project.search(signs.ACTIVE_PROFILES)
    names = re.findall(r"[\w-]+", stated.value) if stated else []
    return [name for name in names if not signs.REPLACED_PROFILE.fullmatch(name)]


def _sqlalchemy_driver(project: AppSource, variable: str) -> AddressFormat | None:
    """With no driver in the address, SQLAlchemy takes psycopg2 until 2.0, and psycopg after."""
    if not project.package(*signs.SQLALCHEMY) or project.search_code(signs.NAMES_THE_DRIVER):
        return None
    shown = " ".join(sample.value for sample in project.samples if sample.name == variable)
    listed = [d for d in signs.SQLALCHEMY_DRIVERS if project.package(f"python:{d}")]
    if named := [driver for driver in listed if f"+{driver}://" in shown]:
        return named[0]
    if project.search_code(r"create_async_engine\("):
        return next(iter(listed), None)
    if project.package("python:django"):
        return None
    if project.package("python:psycopg2", "python:psycopg2-binary"):
        is_shared = listed or project.search_code(signs.WANTS_A_PLAIN_ADDRESS)
        return None if is_shared else "psycopg2"
    return next((driver for driver in listed if driver != "asyncpg"), None)


def _wants_short_scheme(project: AppSource) -> bool:
    """Whether the app knows PostgreSQL only by the scheme that Heroku gives."""
    checks = project.search(r"""\.starts[wW]ith\(\s*["']postgres:""")
    return bool(checks and not project.search(r"""["']postgresql[:+"']"""))


def _chosen_in_settings(project: AppSource, engine: Engine) -> str:
    setting = project.search(signs.SETTINGS[engine]) if engine in signs.SETTINGS else None
    if setting:
        return setting.source
    for name in (*signs.URL_VARIABLES[engine], "DB_CONNECTION"):
        example = project.examples.get(name)
        if example and example.value.startswith(signs.SCHEMES[engine]):
            return f"{name} in {example.source}"
    return ""


def _connection(project: AppSource, engine: Engine, source: str, stated: str) -> NeededDatabase:
    prefixed = [
        n for n, one in project.declared.items() if one.own_name in signs.URL_VARIABLES[engine]
    ]
    prisma = project.search(signs.PRISMA_ADDRESS) if engine in SQL else None
    shown = [
        name for name in project.read_with_sample(*signs.SCHEMES[engine]) if "TEST" not in name
    ]
    read = (
        prisma.value
        if prisma
        else project.first_read(*signs.URL_VARIABLES[engine], *prefixed, *shown)
    )
    # A framework reads the same variables for either SQL server.
    kind = "postgres" if engine in SQL else engine
    convention = next(
        (c for c in signs.CONVENTIONS if c.engine == kind and project.package(*c.packages)), None
    )
    if convention and convention.format != "url":
        name = project.search(signs.CONNECTION_NAME)
        variable = convention.variable.format(name=name.value if name else "DefaultConnection")
        return NeededDatabase(engine, source, variable, convention.format, convention.parts)
    if stated or read:
        return NeededDatabase(engine, source, stated or read)
    default = signs.URL_VARIABLES[engine][0]
    if engine in SQL and project.search(signs.READS_THE_DEFAULT):
        return NeededDatabase(engine, source, default)
    parts = _parts_read(project, engine)
    if convention:
        return NeededDatabase(engine, source, convention.variable, parts=parts or convention.parts)
    return NeededDatabase(engine, source, default, parts=parts or _only_shown(project, engine))


def _only_shown(project: AppSource, engine: Engine) -> dict[str, str]:
    """An app may compute its variable's name, which then only a sample or a Compose file tells."""
    shown = (sample.name for sample in project.samples if sample.is_address(*signs.SCHEMES[engine]))
    for name in shown:
        if (
            VARIABLE.fullmatch(name)
            and "TEST" not in name
            and name != signs.URL_VARIABLES[engine][0]
        ):
            return {name: "uri"}
    return {}


def _parts_read(project: AppSource, engine: Engine) -> dict[str, str]:
    parts = {
        name: signs.PART_ENDINGS[found[1]]
        for name in project.variables
        if (
            found := re.fullmatch(
                f"{signs.PART_PREFIXES[engine]}({'|'.join(signs.PART_ENDINGS)})", name
            )
        )
    }
    return dict(list(parts.items())[: signs.MAX_PARTS]) if "host" in parts.values() else {}
