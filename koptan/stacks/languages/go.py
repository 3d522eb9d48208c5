"""Go: one main package, linked statically."""

import posixpath
import re
import shlex

from koptan.stacks.command import Command
from koptan.stacks.folder import Folder, common_root
from koptan.stacks.languages.node.assets import note_unbuilt
from koptan.stacks.model import Note
from koptan.stacks.stack import AppFolder, Recipe, Stack, ambiguous, launchers, listed, missing
from koptan.stacks.versions import Runtime, Wish, version_file

GO = Runtime("Go", "1.24", tuple(f"1.{minor}" for minor in range(21, 28)))
FRAMEWORKS = {
    "github.com/gin-gonic/gin": "gin",
    "github.com/labstack/echo": "echo",
    "github.com/gofiber/fiber": "fiber",
    "github.com/go-chi/chi": "chi",
}
SIDE_FOLDERS = {"example", "examples", "tools", "scripts", "hack", "docs"}
MAX_DEPTH = 8
# Among several commands, these are what people call the one that serves.
SERVER_NAMES = ("server", "web", "api", "app", "serve", "http")
COMMENT = re.compile(r"//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)


def _module(folder: Folder) -> Folder | None:
    return next((place for place in folder.upward() if place.has("go.mod")), None)


def _inherited_marker(folder: Folder) -> str:
    module = _module(folder) if folder.files(".go") else None
    return module.at("go.mod") if module else ""


def _used(folder: Folder) -> list[Folder]:
    """The modules that a folder's go.work names."""
    text = COMMENT.sub("", folder.text("go.work"))
    blocks = re.findall(r"^[ \t]*use[ \t]*(\([^)]*|\S+)", text, re.MULTILINE)
    return [folder / path.strip('"') for block in blocks for path in block.lstrip("(").split()]


def detect(app: AppFolder) -> Recipe:
    given = app.command_without("go")
    if not (_module(app.folder) or app.folder.first("go.work", "main.go")):
        raise missing(app, "go.mod")
    package = _main_package(app, given)
    module = _module(package) or package
    text = re.sub(r"//.*", "", module.text("go.mod"))
    lines = [words for line in text.split("\n") if (words := line.split())]
    directives = {words[0]: words[1].strip('"') for words in lines if len(words) > 1}
    workspace = [place for place in module.upward() if module in _used(place)][:1]
    replaced = [
        module / words[-1]
        for words in lines
        if words[-2:-1] == ["=>"] and words[-1].startswith(".")
    ]
    root = common_root([module, *replaced, *workspace])
    version = _version(app, module, directives, workspace)
    framework = next((name for path, name in FRAMEWORKS.items() if path in text), "")
    app.found("framework", framework, module.at("go.mod"))

    import_path = posixpath.join(directives.get("module", "app"), package.inside(module))
    binary = posixpath.basename(re.sub(r"/v[0-9]+$", "", posixpath.normpath(import_path)))
    target = "." if package == module else f"./{package.inside(module)}"
    app.found("main package", target, str(package))
    manifests = [
        place.inside(root, name)
        for place in (module, *replaced)
        for name in place.present("go.mod", "go.sum")
    ]
    note_unbuilt(app, None)
    scripts = launchers(module, given)
    command = given if given and scripts else _command(given, binary, package)
    return Recipe(
        version=version,
        package_manager="go",
        framework=framework,
        entrypoint=given.line if given else target,
        command=command,
        root=root,
        libraries={re.sub(r"/v[0-9]+$", "", word.lower()) for words in lines for word in words},
        values={
            "module": module.inside(root),
            "manifests": [] if module.has("vendor/modules.txt") or workspace else manifests,
            "package": target,
            "binary": binary,
            "has_module": module.has("go.mod"),
            "summed": bool(module.has("go.sum") or workspace or "require" not in text),
            "imports_c": '\nimport "C"' in package.hint("main.go"),
            "shell": command.needs_shell or command.mentions("sh", "bash") or bool(scripts),
            "launchers": scripts,
        },
    )


def _version(
    app: AppFolder, module: Folder, directives: dict[str, str], workspace: list[Folder]
) -> str:
    wishes = [
        Wish(directives[name].partition("-")[0], module.at("go.mod"))
        for name in ("toolchain", "go")
        if directives.get(name, "default") != "default"
    ]
    for place in workspace:
        stated = re.findall(r"^(?:go|toolchain)[ \t]+(\S+)", place.text("go.work"), re.MULTILINE)
        wishes += [Wish(text, place.at("go.work")) for text in stated[:2]]
    if wish := version_file(app.folder, (".go-version",), ("golang", "go")):
        wishes.append(wish)

    def number(wish: Wish) -> tuple[int, ...]:
        return tuple(map(int, GO.pinned(app, wish, "go").line.split(".")))

    # Each of these is a minimum. Before 1.21 the go line was only advice, and dependencies often
    # need more than it says.
    newest = max(wishes, key=number, default=None)
    if newest is None or number(newest) < (1, 21):
        return GO.unstated(app).line
    return GO.pinned(app, newest, "go").line


def _is_main(folder: Folder) -> bool:
    names = [name for name in folder.files(".go") if not name.endswith("_test.go")]
    for name in sorted(names, key=lambda name: name != "main.go"):
        source = folder.hint(name)
        if not source or re.search(r"^//(?:go:| ?\+)build (?:ignore|tools|mage)\b", source, re.M):
            continue
        # All files of a folder are of one package, so the first that is compiled settles it.
        return COMMENT.sub(" ", source).replace(";", " ").split(None, 2)[:2] == ["package", "main"]
    return False


def _looks_like_a_command(folder: Folder) -> bool:
    return bool(folder.first("main.go", "go.mod")) or "cmd" in folder.path.split("/")


def _main_package(app: AppFolder, given: Command | None) -> Folder:
    here = app.folder
    mains = [here] if _is_main(here) else []
    if given or not mains:
        mains += filter(_is_main, (here / "cmd").walk(2))
    modules = [_module(here), *_used(here)]
    # Each folder that is looked at costs a read, so the deep ones come only if the rest has none.
    deep = (folder for folder in here.walk(MAX_DEPTH) if _looks_like_a_command(folder))
    for folders in (here.walk(3), deep):
        mains = mains or [
            folder
            for folder in folders
            if not SIDE_FOLDERS & set(folder.inside(here).split("/"))
            and _module(folder) in modules
            and _is_main(folder)
        ]
    if not mains:
        raise missing(app, "Go file of package main")
    named = [folder for folder in mains if given and given.mentions(folder.name)]
    if len(named) == 1:
        return named[0]
    servers = [folder for folder in mains if folder.name in SERVER_NAMES]
    if len(servers) == 1 and len(mains) > 1 and mains[0] != here:
        others = listed(folder for folder in mains if folder != servers[0])
        note = f"{servers[0]} is built, and not {others}; for another, set build.contextDir to it"
        app.notes.append(Note(note, "build.contextDir"))
        return servers[0]
    if len(mains) > 1 and mains[0] != here:
        cure = "set build.contextDir to one of them, or build.startCommand to its name"
        raise ambiguous("main packages", mains, cure, "build.contextDir")
    return mains[0]


def _command(given: Command | None, binary: str, package: Folder) -> Command:
    path = shlex.quote(f"/app/bin/{binary}")
    if given is None:
        return Command(path, f"the main package in {package}")
    if given.mentions("sh", "bash", "cd"):
        return given
    # The image holds one program, whatever the author calls it after a local build.
    program = re.compile(rf"(?<!\S){re.escape(given.program)}(?!\S)")
    return Command(program.sub(lambda _: path, given.line), given.source)


STACK = Stack("go", ("go.mod", "go.work"), detect, _inherited_marker, lone_sources=("main.go",))
