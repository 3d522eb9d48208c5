"""Data that an app keeps in files, which a release would lose, and how a volume can keep it."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

from koptan.errors import Problem
from koptan.stacks import kept
from koptan.stacks.folder import Folder
from koptan.stacks.kept import KeptData
from koptan.stacks.model import Note
from koptan.stacks.needs import databases, stores
from koptan.stacks.needs.dockerfile import StatedImage
from koptan.stacks.needs.expressions import READ, Place, expression_at, place_of
from koptan.stacks.needs.model import SQL, Found, Line, Needs
from koptan.stacks.needs.project import AppSource
from koptan.stacks.needs.stores import SQLITE, STORES, UPLOADS, LocalStore

MAX_FOUND, MAX_MATCHES, MAX_USES = 6, 4, 40
OF_THE_SYSTEM = re.compile(r"/(?:etc|usr(?:/local)?|var(?:/lib)?|opt|root|home|lib|bin)")
NOT_DATA = re.compile(r":memory:|mode=(?:ro|memory)|immutable=1|read_?only: *true", re.IGNORECASE)
SCRATCH = re.compile(r"(?<![a-z])(?:te?mp(?:dir|file)?|caches?|dev)(?![a-z])", re.I)
WRITES = re.compile(
    r"\b(?:INSERT|REPLACE)\b[ \w]{1,20}INTO|\bUPDATE \w+ SET|\.(?:commit|run)\(\)", re.I
)
PLAIN_PATH = re.compile(r"[\w./@+-]{1,200}", re.ASCII)
PLACEHOLDER = re.compile(r"\.(?:git)?(?:keep|ignore)|readme(?:\.\w+)?", re.IGNORECASE)
CHANGES_FOLDER = re.compile(r"(?:\bcd|--chdir)[ =]([\w./-]+)")
# Calls that read DATABASE_URL without naming it, and a field of pydantic-settings.
READS_URL = re.compile(r"(?:dj_database_url\.config|env\.db(?:_url)?)\(\s*default *= *$")
FIELD = re.compile(r"^    (\w+): [^=\n]{1,60}= *$", re.MULTILINE)
# What people keep out of git because the running app fills it.
IGNORED_FOLDERS = ("data", "uploads", "public/uploads", "static/uploads")


@dataclass(frozen=True)
class ImageLayout:
    """Where an image holds the app's folder."""

    folder: Folder
    image: StatedImage
    is_generated: bool

    @property
    def home(self) -> str:
        return self.image.workdir if self.is_generated else self.image.source_folder

    def in_image(self, place: Place) -> str:
        if place.is_in_repository:
            inside = posixpath.relpath(f"/{place.path}", f"/{self.folder.path}")
            return posixpath.normpath(f"{self.home}/{inside}") if self.home else ""
        moved = CHANGES_FOLDER.search(self.image.command)
        start = posixpath.join(self.image.workdir, moved[1] if moved else "")
        path = posixpath.normpath(posixpath.join(start, place.path))
        return path if path.startswith("/") else ""

    def committed(self, path: str) -> bool:
        """Whether a volume at this path of the image would hide something that the app needs."""
        home = self.home or self.image.workdir or "/"
        if posixpath.commonpath([path, home]) == path or OF_THE_SYSTEM.fullmatch(path):
            return True
        inside = posixpath.relpath(path, home)
        if inside.startswith(".."):
            return False
        places = (self.folder / inside).walk(3)
        names = (name for place in places for name in place.files(""))
        return self.folder.has(inside) or not all(map(PLACEHOLDER.fullmatch, names))


def local_data(project: AppSource, image: StatedImage, is_generated: bool) -> tuple[KeptData, ...]:
    layout = ImageLayout(project.folder, image, is_generated)
    found: dict[object, KeptData] = {}
    try:
        for store, source, start in islice(_uses(project), MAX_USES):
            place = _place(store, project, source, start)
            data = place and _located(store, source, place, project, layout)
            if data and len(found) < MAX_FOUND:
                found.setdefault((data.kind, data.path or data.variable), data)
    except Problem:  # the limits of reading; what was seen so far holds
        pass
    placed = {data.kind for data in found.values() if data.mount}
    # A path that a function is handed is the one that its caller names.
    return tuple(
        data for data in found.values() if data.path or data.mount or data.kind not in placed
    )


def _uses(project: AppSource) -> Iterator[tuple[LocalStore, str, int]]:
    code = project.code
    for store in STORES:
        for source, text in code.items():
            if not source.endswith(tuple(store.suffixes.split())):
                continue
            matches = list(islice(re.finditer(store.pattern, text, re.MULTILINE), MAX_MATCHES))
            if not matches or not re.search(store.beside, text) or not _applies(store, project):
                continue
            yield from ((store, source, match.end()) for match in matches)


def _applies(store: LocalStore, project: AppSource) -> bool:
    if not project.search_code(store.anywhere):
        return False
    if store.kind == UPLOADS:
        is_remote = project.package(*stores.REMOTE_STORAGE)
        return not is_remote and not project.search_code(stores.REMOTE_IN_SETTINGS)
    return not (store.is_setting and databases.uses_sql_server(project))


def _place(store: LocalStore, project: AppSource, source: str, start: int) -> Place | None:
    if store.path:
        return Place(store.path.strip("?"), False, store.variable, store.scheme)
    text = project.code[source]
    expression = expression_at(text, start)
    line = text[start : start + 300].partition("\n")[0]
    if source.endswith(
        (".yml", ".yaml", ".toml", ".properties", ".json")
    ):  # their strings have no quotes
        expression = repr(re.split(r"""[\s"';}]""", line)[0])
    place = place_of(expression, source, project.code, store.kind == UPLOADS)
    before = text[max(0, start - 200) : start]
    variable = place.variable or store.variable or _variable_before(before, project)
    if NOT_DATA.search(f"{line} {place.path}") or SCRATCH.search(variable):
        return None
    # dev.db is Prisma's usual name for an app's one database.
    if SCRATCH.search(re.sub(r"\bdev\.", "", place.path) or expression):
        return None
    if store.kind != UPLOADS and _is_for_tests(text[max(0, start - 2000) : start], variable):
        return None
    place = replace(place, variable=variable, scheme=place.scheme or store.scheme)
    return _from_own_base(place, source, project) if place.path else place


def _is_for_tests(before: str, variable: str) -> bool:
    """By the names around it, since tutorials call an app's one database test.db."""
    *earlier, line = before.split("\n")
    blocks = [one for one in earlier if re.match(r"(?:class|def|func|function|if) ", one)]
    names = [variable, line.partition("=")[0], *(blocks[-1:] if line[:1].isspace() else [])]
    return bool(re.search(r"(?<![a-z])(?:test|TEST)|Test", " ".join(names)))


def _variable_before(before: str, project: AppSource) -> str:
    """The variable for which what follows is the fallback."""
    reads = list(READ.finditer(before))
    between = r"""[\s)\],\\]*(?:or|\|\||\?\?|default *=|\.unwrap_or\w*\((?:\|_\|)?)?[\s\\]*"""
    if reads and re.fullmatch(between, before[reads[-1].end() :]):
        return reads[-1][1] or reads[-1][2]
    if READS_URL.search(before):
        return "DATABASE_URL"
    field = FIELD.fullmatch(before.rpartition("\n")[2])
    return project.first_read(field[1].upper()) if field else ""


def _from_own_base(place: Place, source: str, project: AppSource) -> Place:
    """Prisma and Flask-SQLAlchemy don't start a relative path at the working folder."""
    if place.is_in_repository and source.endswith(".ts") and "/src/" in f"/{place.path}":
        return replace(place, path="")  # the compiled file is in another folder
    if place.is_in_repository or place.path.startswith("/"):
        return place
    base = None
    if source.endswith(".prisma"):
        base = posixpath.dirname(source)
    elif place.scheme and project.package("python:flask-sqlalchemy"):
        app = project.search_code(r"\bFlask\(")
        folder = Folder(project.folder.tree, posixpath.dirname(app.source if app else source))
        pins = project.text("requirements.txt")
        if re.search(r"^flask.sqlalchemy *[=~]= *[0-2]\.", pins, re.IGNORECASE | re.MULTILINE):
            base = folder.path
        else:
            above = [f for f in folder.upward() if f == project.folder or not f.has("__init__.py")]
            base = above[0].at("instance") if above else "instance"
    if base is None:
        return place
    return replace(place, path=posixpath.join(base, place.path), is_in_repository=True)


def _located(
    store: LocalStore, source: str, place: Place, project: AppSource, layout: ImageLayout
) -> KeptData | None:
    if stated := layout.image.values.get(place.variable):
        if _names_a_folder(store, place):
            stated = posixpath.join(stated, posixpath.basename(place.path) or "data")
        place = replace(place_of(repr(stated), source, {}, False), variable=place.variable)
    path = layout.in_image(place) if place.path else ""
    path = path if PLAIN_PATH.fullmatch(path) else ""
    data = KeptData(
        store.kind,
        source,
        path,
        place.variable,
        is_folder=store.kind == UPLOADS,
        workdir=layout.image.workdir,
    )
    is_committed = bool(path) and layout.committed(path)
    is_read_only = not store.is_setting and not any(map(WRITES.search, project.code.values()))
    if store.kind == SQLITE and is_committed and is_read_only and not source.endswith(".prisma"):
        return None
    declared = [v for v in layout.image.volumes if not path or f"{path}/".startswith(f"{v}/")]
    if declared:
        return replace(data, mount=declared[0])
    folder = path if data.is_folder else posixpath.dirname(path)
    if path and not layout.committed(folder):
        return replace(data, mount=folder)
    can_edit = layout.is_generated and path not in ("", "/", layout.home)
    if is_committed and can_edit:
        data = replace(data, committed=f"{kept.COMMITTED}{path}")
    if can_edit and data.is_folder:
        return replace(data, mount=path)
    if place.variable and not data.committed:
        return replace(data, mount=kept.VOLUME, value=_moved(store, place, project))
    if can_edit:
        name = path.removeprefix(f"{layout.home}/").strip("/").replace("/", "-")
        return replace(data, mount=kept.VOLUME, link=f"{kept.VOLUME}/{name}")
    return data


def _names_a_folder(store: LocalStore, place: Place) -> bool:
    return store.kind == UPLOADS or place.variable.endswith(("DIR", "FOLDER", "DIRECTORY", "ROOT"))


def _moved(store: LocalStore, place: Place, project: AppSource) -> str:
    if _names_a_folder(store, place):
        return kept.VOLUME
    example = project.examples.get(place.variable)
    sample = place_of(repr(example.value), "", {}, False) if example else place
    name = posixpath.basename(place.path or sample.path) or "app.db"
    return f"{place.scheme or sample.scheme}{kept.VOLUME}/{name}"


def keep(needs: Needs, project: AppSource) -> None:
    """Runs after the migration is known, as the volume must be filled before it."""
    steps = []
    for data in needs.local_data:
        source = f"{data.kind} in {data.source}"
        if not data.mount:
            needs.warnings.append(Note(kept.loss(data), "volumes"))
            continue
        if not any(f"{data.mount}/".startswith(f"{mount}/") for mount in needs.volumes):
            needs.volumes[data.mount] = source
        if data.value:
            needs.variables[data.variable] = Found(data.value, source)
        if data.first_step:
            steps.append(Line(data.first_step, source))
    if steps:
        steps += filter(None, [needs.release])
        needs.release = Line(" && ".join(step.command for step in steps), steps[-1].source)
    if not needs.local_data and not needs.volumes:
        needs.warnings += [Note(doubt, "volumes") for doubt in _doubts(needs, project)][:1]


def _doubts(needs: Needs, project: AppSource) -> Iterator[str]:
    cure = "are lost at each release; keep that folder with --volume PATH"
    driver = project.package(*stores.SQLITE_DRIVERS)
    if driver and not needs.databases.keys() & SQL:
        yield f"the app has a driver for SQLite ({driver}): if it writes files, those {cure}"
    lines = {line.strip().strip("/*") for line in project.text(".gitignore").split("\n")}
    for name in (name for name in IGNORED_FOLDERS if name in lines):
        ignore = project.folder.at(".gitignore")
        yield f"{ignore} names {name}: if the app writes there, those files {cure}"
