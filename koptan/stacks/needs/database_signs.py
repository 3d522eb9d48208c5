"""The packages, settings and variables by which an app shows which database it uses."""

import re
from dataclasses import dataclass, field

from koptan.stacks.needs.model import AddressFormat, Engine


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
# The app hands the address to psycopg2 itself, or looks at its scheme.
WANTS_A_PLAIN_ADDRESS = r"""psycopg2\.(?:connect|pool)|from psycopg2 import|\(\s*["']postgresql:"""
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
