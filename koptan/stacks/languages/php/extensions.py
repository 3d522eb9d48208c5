"""The PHP extensions that an app needs, and how the official image gets each."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from koptan.errors import Problem
from koptan.reasons import Reason
from koptan.stacks.folder import Folder
from koptan.stacks.stack import listed
from koptan.stacks.versions import composer_range

BUILT_IN = {
    *("core", "ctype", "curl", "date", "dom", "fileinfo", "filter", "hash", "iconv", "json"),
    *("libxml", "mbstring", "mysqlnd", "openssl", "pcre", "pdo", "pdo_sqlite", "phar", "posix"),
    *("random", "readline", "reflection", "session", "simplexml", "sodium", "spl", "sqlite3"),
    *("standard", "tokenizer", "uri", "xml", "xmlreader", "xmlwriter", "zlib"),
}
# Those in PHP's own source, with the Debian packages that each is compiled against.
BUNDLED = {
    **dict.fromkeys(("bcmath", "calendar", "dba", "exif", "gettext", "mysqli", "opcache"), ""),
    **dict.fromkeys(
        ("pcntl", "pdo_mysql", "shmop", "sockets", "sysvmsg", "sysvsem", "sysvshm"), ""
    ),
    "bz2": "libbz2-dev",
    "enchant": "libenchant-2-dev",
    "ffi": "libffi-dev",
    "ftp": "libssl-dev",
    "gd": "libpng-dev libjpeg-dev libfreetype6-dev libwebp-dev",
    "gmp": "libgmp-dev",
    "intl": "libicu-dev",
    "ldap": "libldap2-dev",
    "pdo_dblib": "freetds-dev",
    "pdo_pgsql": "libpq-dev",
    "pgsql": "libpq-dev",
    "snmp": "libsnmp-dev",
    "soap": "libxml2-dev",
    "tidy": "libtidy-dev",
    "xsl": "libxslt1-dev",
    "zip": "libzip-dev",
}
PECL = {
    **dict.fromkeys(("apcu", "ds", "igbinary", "mailparse", "msgpack", "protobuf", "redis"), ""),
    "amqp": "librabbitmq-dev",
    "imagick": "libmagickwand-dev",
    "mcrypt": "libmcrypt-dev",
    "memcached": "libmemcached-dev libssl-dev zlib1g-dev",
    "mongodb": "libssl-dev",
    "rdkafka": "librdkafka-dev",
    "ssh2": "libssh2-1-dev",
    "uuid": "uuid-dev",
    "yaml": "libyaml-dev",
}
# PECL installs its newest release, whatever the lock or PHP allows. Newest first: (what to ask
# PECL for, its version or one that stands for it, the oldest PHP that it runs on).
RELEASES = {
    "mongodb": (
        ("mongodb", "2.99.0", (8, 1)),
        ("mongodb-1.21.1", "1.21.1", (8, 1)),
        ("mongodb-1.20.1", "1.20.1", (7, 4)),
        ("mongodb-1.16.2", "1.16.2", (7, 2)),
    ),
    "redis": (("redis", "6.99.0", (8, 0)), ("redis-5.3.7", "5.3.7", (7, 0))),
}
OTHER_NAMES = {"zend_opcache": "opcache", "apc": "apcu"}
# What a package needs, for a project with no lock file to say so.
OF_PACKAGES = {
    "phpoffice/phpspreadsheet": ("gd", "zip"),
    "maatwebsite/excel": ("gd", "zip"),
    "mpdf/mpdf": ("gd",),
    "intervention/image": ("gd",),
    "filament/filament": ("intl", "zip"),
    "laravel/horizon": ("pcntl",),
    "spatie/laravel-medialibrary": ("exif", "gd"),
    "mongodb/mongodb": ("mongodb",),
    "codeigniter4/framework": ("intl", "mysqli"),
    "cakephp/cakephp": ("intl", "pdo_mysql"),
    "laravel/framework": ("pdo_mysql", "pdo_pgsql"),
    "doctrine/doctrine-bundle": ("pdo_mysql", "pdo_pgsql"),
}
# What shows that plain pages use an extension.
IN_SOURCE = {
    "mysqli": r"\bmysqli(?:_connect)? ?\(|\$table_prefix\b",
    "pdo_mysql": r"""["']mysql:""",
    "pdo_pgsql": r"""["']pgsql:""",
    "pgsql": r"\bpg_connect ?\(",
    "gd": r"\bimagecreate\w* ?\(",
    "zip": r"\bnew \\?ZipArchive\b",
}
LIKELY_FILES = re.compile(r"conf|conn|db|database|init|index|func", re.IGNORECASE)
MAX_SOURCE_FILES = 30
MAX_SOURCE_LENGTH = 1024 * 1024


@dataclass(frozen=True)
class Extensions:
    bundled: list[str]
    pecl: dict[str, str]  # what to ask PECL for, by the extension's name
    packages: list[str]
    gd_flags: list[str]


def extension_name(requirement: str) -> str:
    name = re.sub(r"[- ]", "_", requirement.lower().removeprefix("ext-"))
    return OTHER_NAMES.get(name, name)


def used_in_source(here: Folder) -> set[str]:
    files = [(place, name) for place in here.walk(2) for name in place.files(".php")]
    files.sort(key=lambda file: not LIKELY_FILES.search(file[1]))
    source = ""
    for place, name in files[:MAX_SOURCE_FILES]:
        if len(source) < MAX_SOURCE_LENGTH:
            source += place.hint(name)
    return {name for name, sign in IN_SOURCE.items() if re.search(sign, source)}


def extensions(wanted: Mapping[str, Collection[str]], php: str, source: str) -> Extensions:
    """`wanted` holds the version ranges that are asked of each."""
    version = tuple(map(int, php.split(".")))
    names = wanted.keys() - BUILT_IN - ({"opcache"} if version >= (8, 5) else set())
    if unknown := sorted(names - BUNDLED.keys() - PECL.keys()):
        raise Problem(
            Reason.DISCOVERY_FAILED,
            f"{source} requires {listed(f'ext-{name[:40]}' for name in unknown)}, which Koptan "
            "cannot install; add a Dockerfile, or name it under config.platform in composer.json "
            "if the app runs without it",
        )
    needed = " ".join((BUNDLED | PECL)[name] for name in names)
    suffix = "" if version >= (7, 4) else "-dir=/usr"
    formats = ("freetype", "jpeg", "webp") if "gd" in names else ()
    return Extensions(
        bundled=sorted(names & BUNDLED.keys()),
        pecl={n: _release(n, wanted[n], version, source) for n in sorted(names & PECL.keys())},
        packages=sorted(set(needed.split())),
        gd_flags=[f"--with-{name}{suffix}" for name in formats],
    )


def _release(name: str, ranges: Collection[str], php: tuple[int, ...], source: str) -> str:
    if name not in RELEASES:
        return name
    for release, version, oldest_php in RELEASES[name]:
        if php >= oldest_php and all(_allows(text, version) for text in ranges):
            return release
    raise Problem(
        Reason.DISCOVERY_FAILED,
        f"no release of ext-{name} that Koptan knows runs on this PHP and satisfies "
        f"{listed(sorted(ranges), 3)} in {source}; widen the range, or add a Dockerfile",
    )


def _allows(text: str, version: str) -> bool:
    try:
        return composer_range(text[:100])(version)
    except ValueError:
        return True  # Composer has the last word
