"""Reads what an app lacks from its log, and from its list of sockets.

Both are untrusted. All that leaves this module is a number, a variable's name, or a word from its
own tables, so no other text of the log reaches a spec or a screen.
"""

import re

from koptan.database_engines import ENGINES
from koptan.proxy import ports as proxy_ports

_MAX_LINE_LENGTH = 500
_SAYS_IT_LISTENS = re.compile(
    r"listen|serving|\b(?:running|started|ready|available) (?:on|at)\b|\bLocal:", re.IGNORECASE
)
# Another port of the app, or one that it dials.
_NOT_THE_WEB = re.compile(
    r"debug|inspect|metric|prometheus|admin|management|grpc|connect|redis|postgres|mysql|mongo"
    r"|smtp|reload|EADDRINUSE|error|fail",
    re.IGNORECASE,
)
_ADDRESS = re.compile(
    r"(?:\bport(?:\(s\))?[ :=]+|(?P<host>localhost|[0-9]+(?:\.[0-9]+){3}|\[::1?\]|\*| ):)"
    r"(?P<port>[1-9][0-9]{1,4})\b",
    re.IGNORECASE,
)
# The files in which Linux lists a Pod's sockets, and a line of one that listens.
SOCKET_TABLES = ("/proc/net/tcp", "/proc/net/tcp6")
_LISTENER = re.compile(r"^ *[0-9]+: ([0-9A-F]{8,32}):([0-9A-F]{4}) \S+ 0A ", re.MULTILINE)
_LOOPBACK_IN_HEX = re.compile(r"(?:0{16}FFFF0000)?[0-9A-F]{6}7F|0{24}01000000")
# Debuggers, Erlang's port mapper and metrics.
_NOT_WEB_PORTS = (2345, 4369, 5005, 5678, 9090, 9229, 9464)
_LOOPBACK = ("localhost", "127.0.0.1", "[::1]")
_NAME = r"""["'`]?\b([A-Z][A-Z0-9_]{2,99})\b["'`]?"""
_VARIABLE = r"(?i:env(?:ironment)?[ _]var(?:iable)?s?)"
_LACKS_A_VARIABLE = re.compile(
    "|".join(
        (
            rf"(?:KeyError: |key not found: |resolve placeholder ){_NAME}",
            rf"(?:must have required property|required key|Configuration key) {_NAME}",
            rf"Set the {_NAME} {_VARIABLE}",
            rf"{_NAME} not found\. Declare it",
            rf"(?i:missing|could not fetch|undefined) (?:required )?{_VARIABLE}:? {_NAME}",
            rf"{_VARIABLE} not (?:found|set): {_NAME}",
            rf"{_NAME} or [A-Z][A-Z0-9_]+ (?:must be set|is required)",
            rf"{_NAME} (?:{_VARIABLE} )?(?:(?:is )?not set|must be set|is missing|is required)",
        )
    )
)
_REFUSED = re.compile(r"refused|could not connect|can't (?:connect|reach)|error 111", re.IGNORECASE)
_IS_ABSENT = (
    r"{0}(?:: No such file|: cannot open shared|'? file not found|\"?: executable file not found"
    r"|(?: executable|: command|:)? not found| ENOENT)|No such file or directory: '{0}'"
)
# A Debian package, and the headers, libraries and programs by whose absence it is known.
PACKAGES = {
    "build-essential": "gcc cc g++ make",
    "cmake": "cmake",
    "default-libmysqlclient-dev": "mysql.h mysql_config",
    "ffmpeg": "ffmpeg ffprobe",
    "git": "git",
    "libcairo2-dev": "cairo.h",
    "libcurl4-openssl-dev": "curl/curl.h curl-config",
    "libffi-dev": "ffi.h",
    "libgl1": "libGL.so.1",
    "libglib2.0-0": "libglib-2.0.so.0 libgthread-2.0.so.0",
    "libgmp-dev": "gmp.h",
    "libgomp1": "libgomp.so.1",
    "libjpeg-dev": "jpeglib.h",
    "libkrb5-dev": "gssapi/gssapi.h krb5-config",
    "libldap-dev": "lber.h ldap.h",
    "libpng-dev": "png.h",
    "libpq-dev": "libpq-fe.h pg_config",
    "libpq5": "libpq.so.5",
    "libsasl2-dev": "sasl/sasl.h",
    "libsqlite3-dev": "sqlite3.h",
    "libssl-dev": "openssl/ssl.h openssl/opensslv.h",
    "libxml2-dev": "libxml/xmlversion.h libxml/parser.h",
    "libxslt1-dev": "libxslt/xsltconfig.h",
    "libyaml-dev": "yaml.h",
    "pkgconf": "pkg-config",
    "protobuf-compiler": "protoc",
    "unixodbc-dev": "sql.h",
    "zlib1g-dev": "zlib.h",
}


def listening_ports(log: str) -> dict[int, bool]:
    """Each port that the app says it serves on, and whether that is only on loopback."""
    is_open = "0.0.0.0" in log or "[::]" in log
    ports: dict[int, bool] = {}
    for line in _lines(log):
        if _SAYS_IT_LISTENS.search(line) and not _NOT_THE_WEB.search(line):
            for found in _ADDRESS.finditer(line):
                ports[int(found["port"])] = found["host"] in _LOOPBACK and not is_open
    return {port: is_local for port, is_local in ports.items() if port < 65536}


def open_ports(tables: str) -> dict[int, bool]:
    """The same from SOCKET_TABLES. From the proxy's ports on, Linux may have picked them."""
    ports: dict[int, bool] = {}
    for address, number in _LISTENER.findall(tables):
        port = int(number, 16)
        if 0 < port < proxy_ports.FIRST and port not in _NOT_WEB_PORTS:
            ports[port] = ports.get(port, True) and bool(_LOOPBACK_IN_HEX.fullmatch(address))
    return ports


def missing_variables(log: str) -> list[str]:
    """The last one that is named comes first, as a traceback ends in its cause."""
    matches = [found for line in _lines(log) for found in _LACKS_A_VARIABLE.finditer(line)]
    return list(dict.fromkeys(found[found.lastindex or 0] for found in reversed(matches)))


def engine_on_localhost(log: str) -> str:
    """The engine whose port the app dialled in its own Pod, or nothing."""
    for line in _lines(log):
        if _REFUSED.search(line) and re.search(r"localhost|127\.0\.0\.1|::1\b", line):
            for name, engine in ENGINES.items():
                if re.search(rf"\b{engine.port}\b", line):
                    return name
    return ""


def missing_packages(log: str) -> dict[str, str]:
    """Each with the file that was missed."""
    return {
        package: file
        for package, files in PACKAGES.items()
        for file in files.split()
        if re.search(_IS_ABSENT.format(rf"(?<![-\w/.]){re.escape(file)}"), log)
    }


def _lines(log: str) -> list[str]:
    return [line[:_MAX_LINE_LENGTH] for line in log.splitlines()]
