"""Stand-ins for the official images of the databases, with the real servers inside."""

from collections.abc import Callable
from pathlib import Path

from koptan.sandbox import cache, standins, tools
from koptan.sandbox.images import PATH, ImageDestination, StandInImage
from koptan.sandbox.layers import Directory, Files, LayerFolder, Link
from koptan.sandbox.process import run

POSTGRES = "docker.io/library/postgres:18-trixie"
VALKEY = "docker.io/valkey/valkey:9"
MYSQL = "docker.io/library/mysql:8"

_ENTRYPOINTS = Path(__file__).with_name("entrypoints")
_USER = 999
_UNUSED = (
    *("include", "man", "sbin", "lib/*.a", "lib/pgxs", "lib/bitcode", "lib/cmake", "lib/libgomp*"),
    *("lib/libquadmath*", "lib/libitm*", "lib/terminfo", "share/terminfo/[!x]", "bin/*-benchmark"),
)
_UNUSED_OF_MYSQL = (
    *("bin/myisam*", "bin/mysql_*", "bin/mysql[bcirst]*", "bin/i*", "bin/*test*", "bin/comp_*"),
    *("lib/plugin", "lib/libmysqlrouter*", "lib/libmysqlharness*", "lib/lib*san.so*", "mysql-test"),
)


def postgres(version: str = "18", *packages: str) -> StandInImage:
    """`packages` are conda-forge's builds of extensions, such as pgvector."""
    prefix = f"/usr/lib/postgresql/{version}"
    home = "var/lib/postgresql"
    data = f"{home}/data" if int(version) < 18 else f"{home}/{version}/docker"
    files = Files(
        {
            home: Directory(0o1777, _USER),
            "run/postgresql": Directory(0o3777, _USER),
            "var/run": Link("../run"),
            "usr/local/bin/docker-entrypoint.sh": _ENTRYPOINTS / "postgres.sh",
        }
    )
    env = {
        "PATH": f"{PATH}:{prefix}/bin",
        "LANG": "en_US.utf8",
        "PG_MAJOR": version,
        "PGDATA": f"/{data}",
        # The official build has this folder compiled in, and conda-forge's has /tmp.
        "PGHOST": "/tmp",
    }
    image = standins.with_conda(
        _base("postgres", f"/{home}"),
        f"postgresql {version}.*",
        *packages,
        at=prefix,
        exclude=_UNUSED,
        slim=True,
    )
    return image.extend(
        LayerFolder(_english_locale(), "/usr/lib/locale"),
        files,
        env=env,
        entrypoint=["docker-entrypoint.sh"],
        cmd=["postgres"],
        stop_signal="SIGINT",
    )


def postgis(version: str = "18") -> StandInImage:
    """As CloudNativePG's images are: with no entry point, locale or stop signal, and as user 26."""
    accounts = "root:x:0:0::/root:/bin/sh\npostgres:x:26:26::/var/lib/postgresql:/bin/sh\n"
    image = postgres(version, "postgis", "pgvector")
    files = Files({"etc/passwd": accounts, "usr/local/bin/docker-entrypoint.sh": Link("absent")})
    env = {name: image.env[name] for name in ("PATH", "PGHOST")}
    return StandInImage([*image.layers, files], env=env, cmd=["sh"], user="26")


def valkey(version: str = "9") -> StandInImage:
    files = Files(
        {
            "data": Directory(0o755, _USER),
            "usr/local/bin/docker-entrypoint.sh": _ENTRYPOINTS / "valkey.sh",
        }
    )
    image = standins.with_conda(
        _base("valkey", "/data"), f"valkey-server {version}.*", exclude=_UNUSED, slim=True
    )
    return image.extend(
        files, entrypoint=["docker-entrypoint.sh"], cmd=["valkey-server"], workdir="/data"
    )


def mysql(version: str = "8") -> StandInImage:
    """Too large to publish at every start of the sandbox, so it is not among the RECIPES."""
    files = Files(
        {
            "var/lib/mysql": Directory(0o1777, _USER),
            "usr/local/bin/docker-entrypoint.sh": _ENTRYPOINTS / "mysql.sh",
        }
    )
    unused = (*_UNUSED, *_UNUSED_OF_MYSQL)
    packages = (f"mysql-{part} {version}.4.*" for part in ("server", "client"))
    image = standins.with_conda(_base("mysql", "/var/lib/mysql"), *packages, exclude=unused)
    return image.extend(files, entrypoint=["docker-entrypoint.sh"], cmd=["mysqld"])


RECIPES: dict[str, Callable[[], StandInImage]] = {POSTGRES: postgres, VALKEY: valkey}


def publish(registry: ImageDestination) -> None:
    """Push the default version of each engine under its public name."""
    for name, recipe in RECIPES.items():
        recipe().push(registry, name)


def _base(account: str, home: str) -> StandInImage:
    """With the server's account, and with Debian's sh, flock and setpriv in place of busybox's."""
    debian = tools.debian("dash", "util-linux", "libcap-ng0", dependencies=False)
    copied = ("bin/dash", "bin/flock", "bin/setpriv", "lib/x86_64-linux-gnu/libcap-ng.so.0")
    files = Files(
        {
            **{f"usr/{path}": debian / "usr" / path for path in copied},
            "usr/bin/sh": Link("dash"),
            "etc/passwd": f"root:x:0:0::/root:/bin/sh\n{account}:x:999:999::{home}:/bin/sh\n",
            "etc/group": f"root:x:0:\n{account}:x:999:\n",
        }
    )
    return standins.glibc().extend(files)


def _english_locale() -> Path:
    """The official image sorts text by en_US."""

    def fill(folder: Path) -> None:
        debian = tools.debian("locales", "libc-bin", dependencies=False)
        command: list[str | Path] = [debian / "usr/bin/localedef", "--no-archive"]
        command += ["--inputfile=en_US", "--charmap=UTF-8", folder / "en_US.utf8"]
        run(command, env={"I18NPATH": str(debian / "usr/share/i18n"), "PATH": PATH})

    return cache.folder("locales/en_US", fill)
