"""Works out which of an image's top layers a commit changes, and what goes into them."""

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping
from fnmatch import fnmatchcase
from typing import NamedTuple

from koptan.build.fast.ignore import IgnoreRules
from koptan.build.fast.later_steps import check_later_steps
from koptan.build.fast.layout import CopyInstruction, Layout
from koptan.build.fast.needs_full_build import NeedsFullBuild
from koptan.dockerfile import WHOLE_CONTEXT
from koptan.tree import Entry

_GIT = ".git"
_FOLDERS = (Entry.FOLDER, Entry.SUBMODULE)  # a submodule that isn't checked out is an empty folder
_DEEPEST = 100
# The new image takes over what was found in these: its user's number, and whether it has a shell.
_DESCRIBED = ("etc/passwd/", "bin/sh/", "usr/bin/sh/")
# git refuses to check the first kind out, and in a layer the second means a deletion.
_ODD_NAME = re.compile(r"(\.{0,2}|\.git[. ]*|git~1)$|\.wh\.|.*[\n\ud800-\udfff]", re.IGNORECASE)
# With these, a checkout differs from what is committed. Only a line's first `#` makes a comment.
_CONVERSION = re.compile(r"^(?![ \t]*#).*\s(eol=crlf|ident\b|filter=|working-tree-encoding=)", re.M)


class ChangedContext(NamedTuple):
    """The context at the new commit. Paths are relative to it."""

    entries: Mapping[str, Entry]  # each folder before what is in it
    changes: Mapping[str, str]  # git's letter for each: A, D, M or T
    has_git_folder: bool
    rules: IgnoreRules


class Selection(NamedTuple):
    """What one COPY takes."""

    files: dict[str, str]  # the name below the destination, by the path in the context
    is_one_file: bool  # then the destination may be that file's new name


def check_attributes(text: str) -> None:
    if _CONVERSION.search(text):
        raise NeedsFullBuild(".gitattributes converts files as they are checked out")


def select(
    layout: Layout, commit: ChangedContext, working_dir: str, listed: Collection[str] | None = None
) -> dict[int, Selection]:
    """For each of the layout's copies that the commit changes, by its place among them.

    `listed` are the files that a later step says it has read.
    """
    _check_names(commit)
    _check_earlier_steps(layout, commit)
    copied = {path: how for path, how in commit.changes.items() if not commit.rules.excludes(path)}
    check_later_steps(layout.later, copied, commit.entries, working_dir, listed)
    targets = [destination_of(copy, working_dir) for copy in layout.copies]
    selections = {}
    for place, copy in enumerate(layout.copies):
        if any(_takes_git_folder(source, commit) for source in copy.sources):
            raise NeedsFullBuild("the image holds the .git folder; add .git to .dockerignore")
        changed = [
            (path, source)
            for path in commit.changes
            for source in copy.sources
            if _concerns(path, source)
        ]
        for path, source in changed:
            if path == source and commit.changes[path] != "M":
                raise NeedsFullBuild(f"{path!r} was added, removed or made another kind of file")
            # A later layer has its own entries for the folders above its files.
            written = posixpath.join(targets[place], _name_below(path, source))
            if any(f"{later}/".startswith(f"{written}/") for later in targets[place + 1 :]):
                raise NeedsFullBuild(f"{path!r} changed, and a later step copies to the same place")
            if f"{written}/".startswith(_DESCRIBED):
                raise NeedsFullBuild(f"{path!r} changed, which gives the image its users or shell")
        if changed:
            selections[place] = _selection(copy, commit)
        elif any(_passes_link(source, commit) for source in copy.sources):
            raise NeedsFullBuild("a COPY names a link")
    return selections


def destination_of(copy: CopyInstruction, working_dir: str) -> str:
    """The path in the image, with no slash at either end."""
    return posixpath.normpath(posixpath.join("/", working_dir, copy.destination)).strip("/")


def _check_names(commit: ChangedContext) -> None:
    for path in commit.entries:
        folder, name = posixpath.split(path)
        is_placed = not folder or commit.entries.get(folder) == Entry.FOLDER
        is_too_long = len(name.encode(errors="replace")) > 255 or path.count("/") > _DEEPEST
        if _ODD_NAME.match(name) or is_too_long or not is_placed:
            raise NeedsFullBuild(f"the name {path[:200]!a} is unusual")
    if any(path.count("/") > _DEEPEST for path in commit.changes):
        raise NeedsFullBuild("the folders were nested unusually deep")


def _check_earlier_steps(layout: Layout, commit: ChangedContext) -> None:
    for source, obeys_rules in layout.reads:
        sees_git = commit.has_git_folder and _concerns(_GIT, source)
        if sees_git and (not obeys_rules or _takes_git_folder(source, commit)):
            raise NeedsFullBuild("an earlier step reads the .git folder")
        if _passes_link(source, commit):
            raise NeedsFullBuild(f"an earlier step reads {source!r} through a link")
        for path in commit.changes:
            is_ignored = obeys_rules and commit.rules.excludes(path)
            if _concerns(path, source) and not is_ignored:
                raise NeedsFullBuild(f"{path[:200]!r} changed, which an earlier step reads")


def _selection(copy: CopyInstruction, commit: ChangedContext) -> Selection:
    files: dict[str, str] = {}
    names: set[str] = set()
    for source in copy.sources:
        taken = dict(_taken(source, commit))
        if not taken or len(names | {*taken.values()}) < len(names) + len(taken):
            raise NeedsFullBuild(f"COPY {source!r} takes nothing, or one name twice")
        if files.keys() & taken.keys():
            raise NeedsFullBuild(f"COPY takes {source!r} twice")
        files |= taken
        names.update(taken.values())
    is_one_file = len(copy.sources) == 1 and commit.entries.get(copy.sources[0]) == Entry.FILE
    return Selection(files, is_one_file)


def _taken(source: str, commit: ChangedContext) -> Iterator[tuple[str, str]]:
    if _passes_link(source, commit):
        raise NeedsFullBuild("a COPY names a link")
    for path, kind in commit.entries.items():
        if not _concerns(path, source) or _depth(path) < _depth(source):
            continue
        is_named = _depth(path) == _depth(source)
        if commit.rules.excludes(path):
            continue
        folder = posixpath.dirname(path)
        # Versions of buildah differ on these, and on the owner of the folders between.
        if folder and commit.rules.excludes(folder):
            raise NeedsFullBuild(
                f".dockerignore excludes {folder[:200]!r}, but not all that is in it"
            )
        if not (is_named and kind in _FOLDERS):
            yield path, _name_below(path, source)


def _takes_git_folder(source: str, commit: ChangedContext) -> bool:
    is_in_reach = commit.has_git_folder and _concerns(_GIT, source)
    return is_in_reach and (source != WHOLE_CONTEXT or not commit.rules.excludes_all_of(_GIT))


def _passes_link(source: str, commit: ChangedContext) -> bool:
    """buildah follows a link that a source names, or that is on the way to it."""
    links = (path for path, kind in commit.entries.items() if kind == Entry.LINK)
    return any(_depth(link) <= _depth(source) and _concerns(link, source) for link in links)


def _concerns(path: str, source: str) -> bool:
    """Whether the path is the source, in it, or a folder on the way to it."""
    if source == WHOLE_CONTEXT:
        return True
    return all(map(fnmatchcase, path.split("/"), source.split("/")))


def _name_below(path: str, source: str) -> str:
    """A folder's content is copied, and not the folder. A file keeps its name."""
    return "/".join(path.split("/")[_depth(source) :]) or posixpath.basename(path)


def _depth(path: str) -> int:
    return path.count("/") + 1 if path else 0
