"""One folder of a tree, with the questions that detection asks of it."""

import posixpath
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from xml.etree.ElementTree import Element

from koptan.errors import Problem
from koptan.reasons import Reason
from koptan.stacks.manifest import PackageManifest, parse_json, parse_toml, parse_xml
from koptan.tree import Entry, FileTooLarge, Tree

MAX_WALKED_FOLDERS = 5000
NOT_THE_APP = frozenset(
    ["node_modules", "vendor", "venv", "target", "obj", "test", "tests", "testdata", "__pycache__"]
)


@dataclass(frozen=True)
class Folder:
    tree: Tree
    path: str

    def __str__(self) -> str:
        return self.path or "the repository root"

    def __truediv__(self, name: str) -> "Folder":
        path = posixpath.normpath(posixpath.join(self.path, name.replace("\\", "/")))
        if path.split("/")[0] in ("..", ""):
            raise Problem(
                Reason.DISCOVERY_FAILED,
                f"a manifest in {self} refers to {name[:200]!r}, which is outside the repository; "
                "commit it there, or depend on a published version",
            )
        return Folder(self.tree, "" if path == "." else path)

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    @property
    def parent(self) -> "Folder":
        return Folder(self.tree, posixpath.dirname(self.path))

    def at(self, name: str) -> str:
        """A file's path from the repository's root."""
        return (self / name).path

    def inside(self, root: "Folder", name: str = ".") -> str:
        """The path of this folder, or of a file in it, as seen from `root`."""
        return posixpath.relpath(f"/{self.at(name)}", f"/{root.path}")

    def upward(self) -> list["Folder"]:
        """This folder, then each one above it."""
        folders = [self]
        while folders[-1].path:
            folders.append(folders[-1].parent)
        return folders

    def has(self, name: str) -> bool:
        return self.tree.is_file(posixpath.join(self.path, name))

    def has_folder(self, name: str) -> bool:
        return self.tree.is_folder(posixpath.join(self.path, name))

    def present(self, *names: str) -> list[str]:
        return [name for name in names if self.has(name) or self.has_folder(name)]

    def first(self, *names: str) -> str:
        return next(filter(self.has, names), "")

    def files(self, *suffixes: str) -> list[str]:
        return [
            name
            for name in self.tree.entries(self.path)
            if name.endswith(suffixes) and self.tree.kind(self.at(name)) is Entry.FILE
        ]

    def folders(self) -> list["Folder"]:
        """Links are left out, so that a walk sees each folder once."""
        return [
            Folder(self.tree, posixpath.join(self.path, name))
            for name, kind in self.tree.entries(self.path).items()
            if kind is Entry.FOLDER and not name.startswith(".") and name != "node_modules"
        ]

    def walk(self, depth: int) -> Iterator["Folder"]:
        """This folder and those below it that could hold an app, the shallowest first."""
        queue = deque([(self, 0)])
        for _ in range(MAX_WALKED_FOLDERS):
            if not queue:
                return
            folder, level = queue.popleft()
            yield folder
            if level < depth:
                queue += [(f, level + 1) for f in folder.folders() if f.name not in NOT_THE_APP]

    def glob(self, pattern: str) -> list["Folder"]:
        """The folders that a workspace's member pattern names."""
        found = [self]
        for part in pattern.split("/"):
            if part == "**":
                found = list(dict.fromkeys(below for f in found for below in f.walk(4)))
            elif set(part) & set("*?["):
                found = [sub for f in found for sub in f.folders() if fnmatchcase(sub.name, part)]
            else:
                found = [f / (part or ".") for f in found if f.has_folder(part)]
        return found

    def text(self, name: str) -> str:
        """Empty if there is no such file."""
        return self.tree.text(self.at(name)) if name and self.has(name) else ""

    def hint(self, name: str) -> str:
        """The text of a file that may rightly be huge, such as a lock file; empty if it is."""
        try:
            return self.text(name)
        except FileTooLarge:
            return ""

    def json(self, name: str) -> PackageManifest:
        return parse_json(self.at(name), self.text(name) if self.has(name) else "{}")

    def toml(self, name: str) -> PackageManifest:
        return parse_toml(self.at(name), self.text(name))

    def xml(self, name: str) -> Element:
        return parse_xml(self.at(name), self.text(name))


def common_root(folders: Iterable[Folder]) -> Folder:
    first, *others = folders
    return Folder(first.tree, posixpath.commonpath([f.path for f in (first, *others)]))
