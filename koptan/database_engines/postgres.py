"""PostgreSQL."""

from koptan.database_engines.interface import MEBIBYTE, Engine, Throwaway

_ADDRESS = "{username}:{password}@{host}:{port}/{database}"
_DRIVERS = ("asyncpg", "psycopg", "psycopg2", "pg8000")
# Not those that came with an extension.
_COUNT_TABLES = (
    "SELECT count(*) FROM pg_stat_user_tables WHERE relid NOT IN"
    " (SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND deptype = 'e')"
)
_OTHERS = "SELECT FROM pg_database WHERE datname !~ '^(app|postgres|template[01])$'"


def log_megabytes(disk: float) -> int:
    """How much of a claim of this many bytes the write-ahead log may take."""
    return max(32, min(1024, int(disk / 5 / MEBIBYTE)))


def _start_arguments(memory: float, disk: float) -> list[str]:
    return [
        f"--shared_buffers={int(memory / 4 / MEBIBYTE)}MB",
        f"--max_wal_size={log_megabytes(disk)}MB",
        # An archive that has stopped must not fill the claim with the log that it has yet to fetch.
        f"--max_slot_wal_keep_size={log_megabytes(disk)}MB",
    ]


def _on_loopback(port: int) -> tuple[list[str], list[str]]:
    ready = ["pg_isready", f"--dbname=host=127.0.0.1 port={port} user=app sslmode=disable"]
    return ["--listen_addresses=127.0.0.1", f"--port={port}"], ready


ENGINE = Engine(
    name="postgres",
    title="PostgreSQL",
    versions=("18", "17", "16"),
    requests=("100m", "256Mi"),
    limits=("2", "1Gi"),
    port=5432,
    scheme="postgresql",
    username="app",
    database="app",
    usual_variable="DATABASE_URL",
    address_forms={
        "jdbc": "jdbc:postgresql://{host}:{port}/{database}?user={username}&password={password}",
        "dotnet": (
            "Host={host};Port={port};Database={database};Username={username};Password={password}"
        ),
        "postgres": f"postgres://{_ADDRESS}",
        # SQLAlchemy takes its driver from the address.
        **{driver: f"postgresql+{driver}://{_ADDRESS}" for driver in _DRIVERS},
    },
    start_arguments=_start_arguments,
    server_password="APP_PASSWORD",
    # Not the image's own path, which differs by version: there, data could be left aside.
    variables={"PGDATA": "/data/pgdata"},
    scratch={"/var/run/postgresql": {}, "/dev/shm": {"medium": "Memory"}},
    ready=("pg_isready", "--dbname=host=127.0.0.1 user=app sslmode=disable"),
    # CloudNativePG lets only postgres in through the socket. What a user makes must be the app's.
    shell=("psql", "--no-psqlrc", "--dbname=dbname=app user=postgres options=--role=app"),
    dump=("pg_dump", "--username=postgres", "--dbname=app", "--format=custom"),
    count=("psql", "--username=postgres", "--dbname=app", "-At", "-c", _COUNT_TABLES),
    counted="table",
    count_others=("psql", "-Upostgres", "-At", "-c", f"SELECT count(*) FROM ({_OTHERS}) o"),
    client_password="PGPASSWORD",
    dump_suffix="dump",
    dump_headers=(b"PGDMP", b"databases.txt\0"),
    other_dumps=(
        " or `pg_dump --format=custom`; to run a file of SQL, use `koptan db shell {name} < FILE`"
    ),
    restore_needs_restart=False,
    on_loopback=_on_loopback,
    throwaway=Throwaway(
        url="postgresql://test:test@127.0.0.1:5432/test",
        arguments=["postgres", "--listen_addresses=127.0.0.1", "--fsync=off"],
        # A superuser, as test runners create databases and extensions.
        variables=dict.fromkeys(("POSTGRES_USER", "POSTGRES_PASSWORD", "POSTGRES_DB"), "test"),
        # Over TCP: the server that runs during the set-up has only a socket.
        ready=["pg_isready", "--host=127.0.0.1", "--username=test"],
    ),
)
