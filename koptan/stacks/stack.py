"""The interface between the planner and one stack."""

import posixpath
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

from koptan.errors import Problem
from koptan.reasons import Reason
from koptan.stacks.command import Command
from koptan.stacks.folder import Folder
from koptan.stacks.manifest import PackageManifest
from koptan.stacks.model import Evidence, Options
from koptan.stacks.procfile import Procfile, read_procfile
from koptan.tree import LinkLeavesTree

NO_WEB_LINE = "has no `web: COMMAND` line, so the web process is detected"


@dataclass
class AppFolder:
    """The folder to deploy, and a record of what was learnt about it."""

    folder: Folder
    options: Options
    evidence: dict[str, Evidence] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    env_files: list[str] = field(default_factory=list)  # committed ones that the build reads

    def found(self, fact: str, value: str, source: str) -> str:
        if value:
            self.evidence[fact] = Evidence(fact, value, source)
        return value

    def optional(self, read: Callable[[str], PackageManifest], name: str) -> PackageManifest:
        """A manifest that the app can be built without: empty, with a note, if it is unreadable."""
        try:
            return read(name)
        except Problem as problem:
            self.notes.append(f"{problem.message}. The file is skipped; mend it or delete it")
            return PackageManifest(self.folder.at(name), {})

    @cached_property
    def procfile(self) -> Procfile:
        try:
            return read_procfile(self.folder.tree, self.folder.path)
        except Problem as problem:
            if not self.options.start_command.strip():
                raise
            return Procfile(warnings=(problem.message,))

    @cached_property
    def given_command(self) -> Command | None:
        """`build.startCommand`, else the Procfile's web line."""
        if line := self.options.start_command.replace("\r\n", "\n").strip():
            return Command(line, "build.startCommand")
        if "web" in self.procfile.commands:
            return Command(self.procfile.commands["web"], self.procfile.path)
        if self.procfile.path:
            path = self.procfile.path
            self.notes.append(f"{path} {NO_WEB_LINE}")
        return None

    def command_without(self, *tools: str) -> Command | None:
        """The given command, unless it needs a build tool, which the image leaves behind."""
        command = self.given_command
        if command is None or not command.mentions(*tools):
            return command
        why = f"{command.source} runs a build tool, which is not in the final image"
        if self.options.start_command:
            raise Problem(
                Reason.DISCOVERY_FAILED,
                f"{why}; name the built program instead",
                "build.startCommand",
            )
        self.notes.append(f"{why}; the built program is started instead")
        return None


@dataclass(frozen=True)
class Recipe:
    """What a stack found. `values` go to its template."""

    version: str = ""
    package_manager: str = ""
    framework: str = ""
    entrypoint: str = ""
    command: Command | None = None
    values: Mapping[str, object] = field(default_factory=dict)
    libraries: Collection[str] = ()  # the app's own, to look up in `libraries.LIBRARIES`
    environment: Mapping[str, str] = field(default_factory=dict)  # of the image
    exports: Mapping[str, str] = field(default_factory=dict)  # set at the start; may use $PORT
    is_site: bool = False  # the final image is nginx with files
    ignore: tuple[str, ...] = ()  # added to the default .dockerignore
    root: Folder | None = None  # the build context, if it is above the app's folder
    home: Folder | None = None  # the app's folder, if it is a member of the given workspace
    tidy: Callable[[str], str] = str  # makes a line that was written for a laptop fit the image
    runs_source: bool = False  # nothing is compiled, so an edit of the source in the image counts
    mends_settings: bool = False


@dataclass(frozen=True)
class Stack:
    name: str  # also names the template
    markers: tuple[str, ...]  # a file's path, or *.suffix
    detect: Callable[[AppFolder], Recipe]
    # The marker of an app whose manifest is in a folder above it.
    inherited_marker: Callable[[Folder], str] | None = None
    lone_sources: tuple[str, ...] = ()  # enough where no manifest is in sight
    also_misnamed: tuple[str, ...] = ()  # manifests that it reads under a nearly right name too
    # In place of `markers`, for a stack whose files also turn up in the apps of others.
    find_marker: Callable[[Folder], str] | None = None

    def marker(self, folder: Folder) -> str:
        if self.find_marker:
            try:
                return self.find_marker(folder)
            except LinkLeavesTree:  # such as a config.yml of another stack's app
                return ""
        for marker in self.markers:
            names = folder.files(marker[1:]) if marker[0] == "*" else [folder.first(marker)]
            if any(names):
                return folder.at(names[0])
        return ""


def listed(names: Iterable[object], limit: int = 10) -> str:
    items = [str(name) for name in names]
    more = f" and {len(items) - limit} more" if len(items) > limit else ""
    return ", ".join(items[:limit]) + more


def ambiguous(what: str, candidates: Iterable[object], cure: str, field: str = "") -> Problem:
    return Problem(
        Reason.DISCOVERY_FAILED, f"found several {what}: {listed(candidates)}; {cure}", field
    )


def several_apps(what: str, folders: Iterable[object]) -> Problem:
    return ambiguous(what, folders, "set build.contextDir to one of them", "build.contextDir")


class NothingToStart(Problem):
    pass


def nothing_to_start(app: AppFolder, looked_for: str) -> Problem:
    return NothingToStart(
        Reason.DISCOVERY_FAILED,
        f"found nothing to start in {app.folder}: looked for {looked_for}; "
        "set build.startCommand, or add a Procfile with a web line",
        "build.startCommand",
    )


def missing(app: AppFolder, what: str) -> Problem:
    return Problem(
        Reason.DISCOVERY_FAILED,
        f"found no {what} in {app.folder}; set build.contextDir to the app's folder, "
        "or add a Dockerfile",
        "build.contextDir",
    )


def launchers(folder: Folder, command: Command | None) -> list[str]:
    """The repository's own scripts that a command runs. They may have CRLF, or lack the run bit."""
    return [
        posixpath.join(".", posixpath.normpath(path))
        for path in (command.programs if command else ())
        if not path.startswith(("/", ".."))
        and (folder.has(path) if path.endswith(".sh") else _is_script(folder, path))
    ]


def _is_script(folder: Folder, path: str) -> bool:
    return "/" in path and folder.hint(path).startswith("#!")
