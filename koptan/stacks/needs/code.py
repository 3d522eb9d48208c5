"""The source files that run in production, as far as their names and imports show."""

import posixpath
import re
from collections.abc import Callable
from contextlib import suppress

from koptan.errors import Problem
from koptan.stacks.folder import Folder

# In a remote repository, each file that is read costs a round trip.
MAX_FILES = 40
MAX_LENGTH, MAX_LINE_LENGTH = 1024 * 1024, 400
SOURCE = re.compile(r".*\.(?:py|[cm]?[jt]s|rb|go|rs|php)")
NOT_THE_SERVER = re.compile(
    r"(?:^|/)(?:docs?|examples?|migrations?|migrate|alembic|public|static|assets|spec|e2e|__tests__"
    r"|scripts?|tools?|bin|tasks|benchmarks?|seed\w*|fixtures|dist|build|components|notebooks)/"
    r"|(?:^|[/_.-])(?:tests?|testing|spec|conftest|dev|development|local|seed|min|d)[._][^/]*$"
)
# The likeliest to name a file of data come first.
LIKELY = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(?:sqlite|upload|multer|storage|store|filesystems|production|database|\bdb)\w*[./]",
        r"(?:^|/)(?:models?|__init__|web|extensions|settings)\.\w+$",
        r"(?:^|/)(?:models|middlewares?|config|routes|routers|controllers|services|lib|utils)/",
        r"^(?:src/|app/)?[^/]+$",
    )
]
# These run without an import that names them.
ENTRY = re.compile(
    r"(?:^|/)(?:app|main|server|index|wsgi|asgi|models|settings|config|knexfile|route|__init__)"
    r"\.\w+$|settings/|\.(?:rb|go|rs|php|exs|prisma|json|ya?ml|toml|properties)$"
)
IMPORT_LINE = re.compile(r"^.{0,200}?\b(?:import|require|from)\b.*", re.MULTILINE)


def _written_by_hand(code: str) -> str:
    """Without blank and endless lines, over which a pattern can take quadratic time."""
    lines = code.split("\n")
    return "".join(f"{line}\n" for line in lines if line.strip() and len(line) <= MAX_LINE_LENGTH)


def server_code(
    folder: Folder, settings: dict[str, str], commands: str, text: Callable[[str], str]
) -> dict[str, str]:
    """By path in the repository. `commands` holds the lines that start the app."""
    paths = [
        below.inside(folder, name)
        for below in folder.walk(3)
        for name in below.tree.entries(below.path)
        if SOURCE.fullmatch(name)
    ]
    paths = [path for path in paths if not NOT_THE_SERVER.search(path)]
    likely = dict.fromkeys(path for pattern in LIKELY for path in paths if pattern.search(path))
    unread = [path for path in likely if folder.at(path) not in settings][:MAX_FILES]
    read = {
        path: code
        for path, code in settings.items()
        if not NOT_THE_SERVER.search(posixpath.relpath(f"/{path}", f"/{folder.path}"))
    }
    for path in unread:
        # The rest of detection shares the limits of reading.
        if sum(map(len, read.values())) > MAX_LENGTH:
            break
        with suppress(Problem):
            read[folder.at(path)] = text(path)
    read = {path: _written_by_hand(code) for path, code in read.items()}
    imports = (line for code in read.values() for line in IMPORT_LINE.findall(code))
    named = set(re.findall(r"[\w-]+", " ".join([commands, *imports])))
    # A file that nothing starts or imports is a tool of its author.
    return {
        path: code
        for path, code in read.items()
        if ENTRY.search(path) or posixpath.splitext(posixpath.basename(path))[0] in named
    }
