"""Which databases an app uses, and the variables from which it reads their addresses."""

import re
from dataclasses import dataclass, field, replace

from koptan.stacks.model import Note
from koptan.stacks.needs.model import SQL, AddressFormat, Engine, Found, NeededDatabase, Needs
from koptan.stacks.needs.project import JAVA_SETTINGS, AppSource
from koptan.stacks.needs.samples import VARIABLE
from koptan.stacks.needs.stores import SQLITE


def _packages(**by_ecosystem: str) -> tuple[str, ...]:
    return tuple(f"{kind}:{name}" for kind, names in by_ecosystem.items() for name in names.split())


DRIVERS: dict[Engine, tuple[str, ...]] = {
    "postgres": _packages(
        python="psycopg psycopg2 psycopg2-binary psycopg-binary asyncpg pg8000"
        " sqlalchemy[postgresql] databases[postgresql] django-heroku",
        node="pg postgres pg-promise slonik @prisma/adapter-pg",
        ruby="pg",
        go="github.com/jackc/pgx github.com/lib/pq gorm.io/driver/postgres",
        java="postgresql r2dbc-postgresql quarkus-jdbc-postgresql",
        dotnet="npgsql npgsql.entityframeworkcore.postgresql",
        rust="postgres tokio-postgres sqlx[postgres] diesel[postgres] sea-orm[sqlx-postgres]",
        php="ext-pdo_pgsql ext-pgsql",
        elixir="postgrex",
    ),
    "mysql": _packages(
        python="mysqlclient pymysql mysql-connector-python",
        node="mysql mysql2 mariadb",
        ruby="mysql2 trilogy",
        go="github.com/go-sql-driver/mysql gorm.io/driver/mysql",
        java="mysql-connector-j mysql-connector-java mariadb-java-client",
        dotnet="mysqlconnector pomelo.entityframeworkcore.mysql",
        php="ext-pdo_mysql ext-mysqli",
        elixir="myxql",
    ),
    "valkey": _packages(
        python="redis valkey rq django-rq django-redis celery[redis] dramatiq[redis] arq"
        " channels-redis",
        node="redis ioredis iovalkey bull bullmq",
        ruby="sidekiq redis resque",
        go="github.com/redis/go-redis github.com/go-redis/redis github.com/hibiken/asynq",
        java="spring-boot-starter-data-redis jedis",
        dotnet="stackexchange.redis",
        rust="redis",
        php="predis/predis ext-redis",
        elixir="redix",
    ),
}
# How a sample of its address starts. The last is also Laravel's name for it.
SCHEMES: dict[Engine, tuple[str, ...]] = {
    "postgres": ("postgres", "pgsql"),
    "mysql": ("mysql",),
    "valkey": ("redis://", "rediss://"),
}
# Settings that choose an engine where no package tells.
SETTINGS: dict[Engine, str] = {
    "postgres": r"""provider *= *"postgres(?:ql)?"|adapter: *postg|django\.db\.backends\.postg"""
    r"|'pgsql' *=> *\[",
    "mysql": r"""provider *= *"mysql"|DB_CONNECTION', 'm(?:ysql|ariadb)|\.db\.backends\.mysql""",
}
# Laravel apps often ship these clients, and use them only if a variable says `redis`.
OPTIONAL_IN_LARAVEL = _packages(php="predis/predis ext-redis")
NOT_OFFERED = {
    "MongoDB": _packages(
        python="pymongo motor mongoengine flask-pymongo",
        node="mongodb mongoose",
        ruby="mongoid",
        go="go.mongodb.org/mongo-driver",
        java="spring-boot-starter-data-mongodb",
        dotnet="mongodb.driver",
        rust="mongodb",
        php="mongodb/mongodb",
    ),
    "SQL Server": _packages(node="mssql", dotnet="microsoft.entityframeworkcore.sqlserver"),
    "Elasticsearch": _packages(
        python="elasticsearch", node="@elastic/elasticsearch", ruby="elasticsearch searchkick"
    ),
    "RabbitMQ": _packages(python="pika aio-pika", node="amqplib", ruby="bunny"),
}
# An app with a driver for one of these beside PostgreSQL's runs on either.
REPLACED_BY_POSTGRES = ("SQL Server",)
# Clients that take MySQL's address only in a form of their own.
MYSQL_FORMATS: dict[str, AddressFormat] = {
    **dict.fromkeys(_packages(go="github.com/go-sql-driver/mysql gorm.io/driver/mysql"), "go"),
    "ruby:mysql2": "mysql2",
    "ruby:trilogy": "trilogy",
}

# An app that runs on several engines stays on its embedded one until a variable says otherwise.
# engine: (a variable's name, the value in a sample) for each that is taken over
SWITCHES: dict[Engine, tuple[tuple[str, str], ...]] = {
    "postgres": (
        (
            r"DB|DATABASE|(?:\w+_)?(?:DB|DATABASE|SQL|DATASOURCE|HIBERNATE)_"
            r"(?:CLIENT|ENGINE|TYPE|DIALECT|DRIVER|DRIVER_CLASS_NAME|ADAPTER|VENDOR|BACKEND)",
            r"pg|pgsql|[\w.]{0,100}[Pp]ostgres[\w.]{0,40}",
        ),
        (r"RUN_MIGRATIONS|AUTO_MIGRATE", r"1|true"),
    ),
    "mysql": (),
    "valkey": ((r"REDIS_ENABLED|USE_REDIS", r"1|[Tt]rue"),),
}
ACTIVE_PROFILES = r"^(?:spring\.profiles\.| +)active *[=:] *([\w ,-]{1,200})$"
REPLACED_PROFILE = re.compile(r"h2|hsql(?:db)?|derby|sqlite|mysql|postgres\w*|dev\w*|local|test")
ON_POSTGRES = {"django.db.backends.sqlite3": "django.db.backends.postgresql"}

# Koptan's own PostgreSQL has a self-signed certificate.
VERIFIES_TLS = r"rejectUnauthorized: *true|^ +ssl: true|sslmode=verify-"
PRISMA_ADDRESS = r'^ +url *= *env\("(\w{1,100})"'
# Further variables that want the whole address, as for migrations past a pooler.
SECOND_ADDRESS = r'directUrl *= *env\("(\w{1,100})"|"(DIRECT_URL|POSTGRES_URL_NON_POOLING)"'

SQLALCHEMY = _packages(python="sqlalchemy flask-sqlalchemy sqlmodel")
SQLALCHEMY_DRIVERS: tuple[AddressFormat, ...] = ("asyncpg", "psycopg", "pg8000")
# The app puts its driver into the address by itself.
NAMES_THE_DRIVER = r"""\.replace\(\s*["'][^"']*["'],\s*["']postgresql\+|\.set\(drivername"""
# Extensions that PostgreSQL's own image lacks, and the packages that need each.
EXTENSIONS = {
    "vector": _packages(
        python="pgvector langchain-postgres", node="pgvector", ruby="neighbor pgvector"
    ),
    "postgis": _packages(
        python="geoalchemy2", ruby="activerecord-postgis-adapter", elixir="geo_postgis"
    ),
    "timescaledb": _packages(python="django-timescaledb", ruby="timescaledb"),
}
OFFERED_EXTENSIONS = ("vector", "postgis")
ANOTHER_SERVER = "Koptan's lacks it, so give another's address with --secret DATABASE_URL"
MAKES_EXTENSION = (
    r"""(?i:create extension (?:if not exists )?|enable_extension |backends\.)["']?{name}\b"""
)

# The first is the default.
URL_VARIABLES: dict[Engine, tuple[str, ...]] = {
    "postgres": (
        *("DATABASE_URL", "DB_URL", "POSTGRES_URL", "POSTGRESQL_URL", "PG_URL", "DATABASE_URI"),
        *("SQLALCHEMY_DATABASE_URI", "SQLALCHEMY_DATABASE_URL", "POSTGRES_URI", "DB_URI"),
        *("DATABASE_DSN", "POSTGRES_DSN", "DB_DSN", "DB_CONNECTION_STRING"),
    ),
    "mysql": (
        *("DATABASE_URL", "MYSQL_URL", "DB_URL", "DATABASE_URI", "SQLALCHEMY_DATABASE_URI"),
        *("JAWSDB_URL", "CLEARDB_DATABASE_URL", "DATABASE_DSN", "DB_DSN", "MYSQL_DSN"),
    ),
    "valkey": (
        *("REDIS_URL", "VALKEY_URL", "REDIS_URI", "CELERY_BROKER_URL", "BROKER_URL", "CACHE_URL"),
        *("REDISCLOUD_URL", "REDISTOGO_URL"),
    ),
}
# An address in pieces: one of these prefixes, then an ending that names the piece.
_PRODUCTION = "(?:(?:PROD|PRODUCTION|APP|TYPEORM)_+)?"
PART_PREFIXES: dict[Engine, str] = {
    "postgres": f"{_PRODUCTION}(?:PG_?|DB|(?:POSTGRES|POSTGRESQL|DB|DATABASE|SQL|RDS)__?)",
    "mysql": f"{_PRODUCTION}(?:MYSQL|DB|DATABASE|SQL|RDS)_{{0,2}}",
    "valkey": f"{_PRODUCTION}(?:REDIS|VALKEY)__?",
}
MAX_PARTS = 14
PART_ENDINGS = {
    **dict.fromkeys(("HOST", "HOSTNAME", "SERVER"), "host"),
    "PORT": "port",
    **dict.fromkeys(("USER", "USERNAME"), "username"),
    **dict.fromkeys(("PASSWORD", "PASS"), "password"),
    **dict.fromkeys(("DATABASE", "NAME", "DB"), "database"),
}
LIBPQ_PARTS = {
    "PGHOST": "host",
    "PGPORT": "port",
    "PGUSER": "username",
    "PGPASSWORD": "password",
    "PGDATABASE": "database",
}


@dataclass(frozen=True)
class Convention:
    """What a library reads by itself, where the app's own code names no variable."""

    engine: Engine
    packages: tuple[str, ...]
    variable: str
    format: AddressFormat = "url"
    parts: dict[str, str] = field(default_factory=dict)


CONVENTIONS = (
    Convention(
        "postgres",
        _packages(
            java="spring-boot-starter-data-jpa spring-boot-starter-jdbc spring-boot-starter-jooq"
            " spring-boot-starter-data-jdbc spring-boot-starter-web spring-boot-starter-webmvc"
        ),
        "SPRING_DATASOURCE_URL",
        "jdbc",
        {"SPRING_DATASOURCE_USERNAME": "username", "SPRING_DATASOURCE_PASSWORD": "password"},
    ),
    Convention(
        "postgres",
        _packages(java="quarkus-jdbc-postgresql"),
        "QUARKUS_DATASOURCE_JDBC_URL",
        "jdbc",
        {"QUARKUS_DATASOURCE_USERNAME": "username", "QUARKUS_DATASOURCE_PASSWORD": "password"},
    ),
    Convention("postgres", _packages(java="postgresql"), "JDBC_DATABASE_URL", "jdbc"),
    Convention(
        "postgres",
        _packages(
            dotnet="npgsql npgsql.entityframeworkcore.postgresql"
            " mysqlconnector pomelo.entityframeworkcore.mysql"
        ),
        "ConnectionStrings__{name}",
        "dotnet",
    ),
    Convention("postgres", _packages(php="laravel/framework"), "DB_URL"),
    Convention("postgres", _packages(node="pg postgres"), "DATABASE_URL", parts=LIBPQ_PARTS),
    Convention("valkey", _packages(java="spring-boot-starter-data-redis"), "SPRING_DATA_REDIS_URL"),
)
# A worker's program that reads the address from a variable of its own.
WORKER_VARIABLES = {"python:rq": "RQ_REDIS_URL"}
CONNECTION_NAME = r'"ConnectionStrings"\s*:\s*\{\s*"(\w+)"|GetConnectionString\("(\w+)"'
# These read DATABASE_URL with no variable named in the settings.
READS_THE_DEFAULT = r"dj_database_url\.config|env\.db(?:_url)?\(|django_heroku|adapter: *postg"
NAMES_A_SERVER = r"""(?i:postgres|pgsql|psycopg|asyncpg|mysql|["']pg["'])|dj_database_url"""


def find(needs: Needs, project: AppSource) -> None:
    is_laravel = project.package("php:laravel/framework")
    chooses_redis = any(sample.value == "redis" for sample in project.samples)
    unused = OPTIONAL_IN_LARAVEL if is_laravel and not chooses_redis else ()
    has_sqlite = any(data.kind == SQLITE for data in needs.local_data)
    for engine, drivers in DRIVERS.items():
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
    for name in NOT_OFFERED:
        source = project.package(*NOT_OFFERED[name])
        if source and not (name in REPLACED_BY_POSTGRES and "postgres" in needs.databases):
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
    if "postgres" in needs.databases and (strict := project.search(VERIFIES_TLS)):
        needs.warnings.append(
            f"{strict.source} verifies PostgreSQL's certificate, and that of Koptan's own is"
            " self-signed; switch that off, or give another database with --secret DATABASE_URL"
        )


def _add_extensions(needs: Needs, project: AppSource) -> None:
    offered = {}
    for name, packages in EXTENSIONS.items():
        made = project.search_code(MAKES_EXTENSION.format(name=name))
        source = project.package(*packages) or (made.source if made else "")
        if source and name in OFFERED_EXTENSIONS:
            offered[name] = source
        elif source:
            warning = f"the app needs PostgreSQL's extension {name} ({source}); {ANOTHER_SERVER}"
            needs.warnings.append(Note(warning, "databases"))
    needs.databases["postgres"] = replace(needs.databases["postgres"], extensions=offered)


def uses_sql_server(project: AppSource) -> bool:
    """Whether SQLite in the settings is only what the app falls back on."""
    return has_a_driver(project) and _may_reach_a_server(project)


def has_a_driver(project: AppSource) -> bool:
    """For any SQL server."""
    return needs_other_sql(project) or any(
        project.package(*DRIVERS[engine]) or _chosen_in_settings(project, engine) for engine in SQL
    )


def _may_reach_a_server(project: AppSource) -> bool:
    has_convention = any(
        project.package(*one.packages) for one in CONVENTIONS if one.format != "url"
    )
    is_read = project.first_read(*URL_VARIABLES["postgres"]) or _parts_read(project, "postgres")
    is_named = project.search_code(f"{READS_THE_DEFAULT}|{NAMES_A_SERVER}")
    return bool(has_convention or is_read or is_named or project.package("ruby:rails"))


def needs_other_sql(project: AppSource) -> bool:
    return any(project.package(*NOT_OFFERED[name]) for name in REPLACED_BY_POSTGRES)


def add(needs: Needs, project: AppSource, engine: Engine, source: str, variable: str = "") -> None:
    database = _connection(project, engine, source, variable)
    if engine == "valkey":
        also = {name: "uri" for used, name in WORKER_VARIABLES.items() if project.package(used)}
        database = replace(database, parts={**database.parts, **also})
    elif (second := project.search(SECOND_ADDRESS)) and second.value != database.variable:
        database = replace(database, parts={**database.parts, second.value: "uri"})
    if engine == "postgres" and (driver := _sqlalchemy_driver(project, database.variable)):
        database = replace(database, format=driver)
    elif engine == "postgres" and database.format == "url" and _wants_short_scheme(project):
        database = replace(database, format="postgres")
    elif engine == "mysql":
        forms = [form for package, form in MYSQL_FORMATS.items() if project.package(package)]
        if project.package(*SQLALCHEMY) and project.package("python:pymysql"):
            forms.append("pymysql")
        database = replace(database, format=next(iter(forms), database.format))
    needs.databases[engine] = database
    if engine in SQL and project.package("php:laravel/framework"):
        needs.variables["DB_CONNECTION"] = Found(SCHEMES[engine][-1], source)
    resources = project.folder / JAVA_SETTINGS
    for name in resources.files(".properties", ".yml", ".yaml") if engine == "postgres" else ():
        if profile := re.fullmatch(r"application-(postgres(?:ql)?)\.\w+", name):
            active = ",".join([profile[1], *_other_profiles(project)])
            needs.variables.setdefault("SPRING_PROFILES_ACTIVE", Found(active, resources.at(name)))
    for sample in project.samples:
        value = ON_POSTGRES.get(sample.value, sample.value)
        if any(
            re.fullmatch(name, sample.name[:100]) and re.fullmatch(chosen, value)
            for name, chosen in SWITCHES[engine]
        ):
            needs.variables.setdefault(sample.name, Found(value, sample.source))


def _other_profiles(project: AppSource) -> list[str]:
    """Spring's variable replaces the whole list."""
    stated = project.search(ACTIVE_PROFILES)
    names = re.findall(r"[\w-]+", stated.value) if stated else []
    return [name for name in names if not REPLACED_PROFILE.fullmatch(name)]


def _sqlalchemy_driver(project: AppSource, variable: str) -> AddressFormat | None:
    """SQLAlchemy takes an address with no driver in it for psycopg2's."""
    if not project.package(*SQLALCHEMY) or project.search_code(NAMES_THE_DRIVER):
        return None
    shown = " ".join(sample.value for sample in project.samples if sample.name == variable)
    listed = [d for d in SQLALCHEMY_DRIVERS if project.package(f"python:{d}")]
    if named := [driver for driver in listed if f"+{driver}://" in shown]:
        return named[0]
    if project.search_code(r"create_async_engine\("):
        return next(iter(listed), None)
    if project.package("python:psycopg2", "python:psycopg2-binary", "python:django"):
        return None
    return next((driver for driver in listed if driver != "asyncpg"), None)


def _wants_short_scheme(project: AppSource) -> bool:
    """Whether the app knows PostgreSQL only by the scheme that Heroku gives."""
    checks = project.search(r"""\.starts[wW]ith\(\s*["']postgres:""")
    return bool(checks and not project.search(r"""["']postgresql[:+"']"""))


def _chosen_in_settings(project: AppSource, engine: Engine) -> str:
    setting = project.search(SETTINGS[engine]) if engine in SETTINGS else None
    if setting:
        return setting.source
    for name in (*URL_VARIABLES[engine], "DB_CONNECTION"):
        example = project.examples.get(name)
        if example and example.value.startswith(SCHEMES[engine]):
            return f"{name} in {example.source}"
    return ""


def _connection(project: AppSource, engine: Engine, source: str, stated: str) -> NeededDatabase:
    prefixed = [n for n, one in project.declared.items() if one.own_name in URL_VARIABLES[engine]]
    prisma = project.search(PRISMA_ADDRESS) if engine in SQL else None
    shown = [name for name in project.read_with_sample(*SCHEMES[engine]) if "TEST" not in name]
    read = prisma.value if prisma else project.first_read(*URL_VARIABLES[engine], *prefixed, *shown)
    # A framework reads the same variables for either SQL server.
    kind = "postgres" if engine in SQL else engine
    convention = next(
        (c for c in CONVENTIONS if c.engine == kind and project.package(*c.packages)), None
    )
    if convention and convention.format != "url":
        name = project.search(CONNECTION_NAME)
        variable = convention.variable.format(name=name.value if name else "DefaultConnection")
        return NeededDatabase(engine, source, variable, convention.format, convention.parts)
    if stated or read:
        return NeededDatabase(engine, source, stated or read)
    default = URL_VARIABLES[engine][0]
    if engine in SQL and project.search(READS_THE_DEFAULT):
        return NeededDatabase(engine, source, default)
    parts = _parts_read(project, engine)
    if convention:
        return NeededDatabase(engine, source, convention.variable, parts=parts or convention.parts)
    return NeededDatabase(engine, source, default, parts=parts or _only_shown(project, engine))


def _only_shown(project: AppSource, engine: Engine) -> dict[str, str]:
    """An app may compute its variable's name, which then only a sample or a Compose file tells."""
    shown = (sample.name for sample in project.samples if sample.is_address(*SCHEMES[engine]))
    for name in shown:
        if VARIABLE.fullmatch(name) and "TEST" not in name and name != URL_VARIABLES[engine][0]:
            return {name: "uri"}
    return {}


def _parts_read(project: AppSource, engine: Engine) -> dict[str, str]:
    parts = {
        name: PART_ENDINGS[found[1]]
        for name in project.variables
        if (found := re.fullmatch(f"{PART_PREFIXES[engine]}({'|'.join(PART_ENDINGS)})", name))
    }
    return dict(list(parts.items())[:MAX_PARTS]) if "host" in parts.values() else {}
