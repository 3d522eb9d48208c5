"""Node and Bun: a server, or a build that nginx serves; also the assets of other stacks."""

import re

from koptan.errors import Problem
from koptan.reasons import Reason
from koptan.stacks import envfiles
from koptan.stacks.command import Command
from koptan.stacks.languages.node import output, start
from koptan.stacks.languages.node.install import Install, install_for
from koptan.stacks.languages.node.workspace import Package, build_order, workspace_root
from koptan.stacks.stack import (
    AppFolder,
    Recipe,
    Stack,
    launchers,
    nothing_to_start,
    several_apps,
)

# Programs whose package has another name.
PROVIDERS = {
    "nest": "@nestjs/cli",
    "tsc": "typescript",
    "babel-node": "@babel/node",
    "ng": "@angular/cli",
    "run-s": "npm-run-all",
    "run-p": "npm-run-all",
}
# Programs that run other scripts, so what runs in the end cannot be seen from the command.
RUNNERS = ("npm", "pnpm", "yarn", "npx", "bunx", "turbo", "nx", "lerna", "concurrently", "run-p")
CRA = "create-react-app"
PRISMA = {"prisma", "@prisma/client"}
# What makes a package's server listen on every address and trust the proxy. Most read HOST.
SERVER_VARIABLES = {
    "fastify-cli": {"FASTIFY_ADDRESS": "0.0.0.0"},
    "@sveltejs/kit": {"PROTOCOL_HEADER": "x-forwarded-proto"},
}
FASTIFY_ON_LOOPBACK = re.compile(
    r"\.listen\(\s*+(?:\{(?![^}]{0,500}(?:host|\.\.\.))[^}]{0,500}\}|[^,(){]{0,200}\))"
)
NAMES_LOOPBACK = re.compile(
    r"""(?:\.listen\([^;]{0,200}|\b(?i:host(?:name)?) *= *)["'](?:localhost|127\.0\.0\.1)["']"""
)


def detect(app: AppFolder) -> Recipe:
    package = Package(app.folder)
    root = workspace_root(package)
    if package.members and not app.given_command and start.serving(package) is None:
        package = _member(app, package)
    whole = package
    if not app.given_command and not app.procfile.path:
        package = start.started_member(package) or package
    install = install_for(app, root, package)
    given = app.given_command and start.direct(package, app.given_command)
    if given and not app.options.start_command and start.DEVELOPMENT_SERVER.search(given.line):
        given = None if package.build_script else given
    serving = given or start.serving(package, "bun" if install.manager == "bun" else "node")
    if serving is None:
        raise _nothing_to_start(app, package)
    command = output.standalone_command(package, serving) if isinstance(serving, Command) else None
    command = command and envfiles.without_absent(app, command)
    site = serving if isinstance(serving, start.Site) else None
    builds = build_order(root, whole)
    if command and builds:
        command = start.without_building(whole, command)
    scripts = launchers(package.folder, command)
    opaque = bool(scripts or (command and command.mentions(*RUNNERS)))
    if site:
        app.found("site", " or ".join(site.folders), package.manifest.path)
    for item in dict.fromkeys([root, *builds] if builds else []):
        app.env_files += envfiles.for_build(item.folder, item.script(item.build_script))
    standalone = output.standalone(package, command) if command and builds else None
    entry = output.compiled_entry(package, command) if command and builds else None
    base = app.found("base path", output.base_path(package), "the site's settings") if site else ""
    on_loopback = _file_on_loopback(package) if command else ""
    app.found("listens on", on_loopback and "0.0.0.0, in place of localhost", on_loopback)
    # A container's own HOSTNAME is the Pod's name, and this server would listen on that alone.
    hostname = {"HOSTNAME": "0.0.0.0"} if standalone else {}
    variables = [found for name, found in SERVER_VARIABLES.items() if name in package.dependencies]
    return Recipe(
        version=install.version,
        package_manager=install.manager,
        framework=app.found("framework", start.framework(package), package.manifest.path),
        entrypoint=f"{site.folders[0]}/index.html".removeprefix("./") if site else "",
        command=command,
        root=root.folder,
        libraries={*package.manifest.table("dependencies"), *PRISMA & package.dependencies.keys()},
        environment=hostname | {name: text for one in variables for name, text in one.items()},
        exports=hostname,
        is_site=bool(site),
        home=package.folder,
        runs_source=not builds,
        ignore=(
            "coverage",
            *(("dist", "**/.next", "**/.nuxt", "**/.output") if builds else ()),
            *(
                f"!{package.folder.inside(root.folder, name)}"
                for name in _samples(package, command)
            ),
        ),
        values={
            "install": install,
            "builds": [(item.folder.inside(root.folder), item.build_script) for item in builds],
            "home": package.folder.inside(root.folder),
            "site": site,
            "prune": not (opaque or (command and _needs_dev_dependencies(root, package, command))),
            "layered": not (site or root.members or _changes_its_dependencies(package, install)),
            "keep_tool": opaque or bool(command and command.mentions("bun")),
            # webpack knows a package by its version, so it would miss a changed patch.
            "keeps_next_cache": "next" in package.dependencies
            and not any("patches" in folder for folder in install.folders),
            "on_loopback": bool(on_loopback),
            "standalone": standalone,
            "entry": entry,
            "base": base,
            # Create React App would otherwise link to the path of `homepage`.
            "page_defaults": {"PUBLIC_URL": "/"} if start.framework(package) == CRA else {},
            "auto_adapter": "@sveltejs/adapter-auto" in package.dependencies,
            "launchers": scripts,
        },
    )


def _member(app: AppFolder, root: Package) -> Package:
    """The one member of a workspace that is an app. Libraries have a `main` too."""
    apps = [
        member
        for member in root.members
        if (member.script("start") or start.framework(member)) and start.serving(member)
    ]
    if len(apps) > 1:
        folders = (member.folder for member in apps)
        raise several_apps("apps in the workspace", folders)
    if not apps:
        raise nothing_to_start(app, "a start script, here and in each member of the workspace")
    app.found("workspace member", str(apps[0].folder), "the only one that is an app")
    return apps[0]


def _samples(package: Package, command: Command | None) -> list[str]:
    """The sample .env files that the server loads when it starts."""
    here = package.folder
    present = here.present(*envfiles.SAMPLES) if command else []
    if not command or not present or "dotenv-safe" in package.dependencies:
        return present
    files = [word for word in command.words if re.fullmatch(r"\w[\w./-]*\.[cm]?[jt]s", word)]
    code = " ".join([command.line, *map(here.hint, files[:3])])
    return [name for name in present if re.search(rf"""{re.escape(name)}(?:["'`]|$| )""", code)]


def _file_on_loopback(package: Package) -> str:
    """Fastify listens on localhost unless the code says otherwise, and reads no variable."""
    here = package.folder
    has_fastify = {"fastify", "@nestjs/platform-fastify"} & package.dependencies.keys()
    signs = [NAMES_LOOPBACK, FASTIFY_ON_LOOPBACK] if has_fastify else [NAMES_LOOPBACK]
    stems = ("server", "index", "app", "main")
    names = [
        f"{top}{stem}.{kind}" for top in ("", "src/") for stem in stems for kind in ("js", "ts")
    ]
    for name in here.present(*names):
        if any(sign.search(here.hint(name)[:65536]) for sign in signs):
            return here.at(name)
    return ""


def _changes_its_dependencies(package: Package, install: Install) -> bool:
    """Whether node_modules depends on the source, so that it cannot be a layer of its own."""
    writes = package.calls("install", "i", "ci", "add", "generate", "patch-package")
    generated = package.build_script and PRISMA & package.dependencies.keys()
    return bool(writes or generated) or install.hooks or install.source_first or install.berry


def _needs_dev_dependencies(root: Package, package: Package, command: Command) -> bool:
    if package.folder.has("next.config.ts"):
        return True
    development = package.manifest.table("devDependencies") | root.manifest.table("devDependencies")
    words = {re.sub(r"^--\w+=|^.*node_modules/(?:\.bin/)?", "", word) for word in command.words}
    # Next loads its configuration again when it starts.
    words |= set(re.findall(r"""["']([@\w./-]{1,100})["']""", start.tool_config(package, "next")))
    if start.server_beside_library(package) in command.words:
        words |= start.SERVERS.keys()
    names = {PROVIDERS.get(word, word.partition("/")[0]) for word in words}
    names |= {f"{word}-cli" for word in words}
    return bool((names | words) & development.keys())


def _nothing_to_start(app: AppFolder, package: Package) -> Problem:
    if "@sveltejs/kit" in package.dependencies:
        return Problem(
            Reason.DISCOVERY_FAILED,
            f"{package.manifest.path} has no SvelteKit adapter that runs in a container; "
            "use @sveltejs/adapter-node or @sveltejs/adapter-static",
        )
    return nothing_to_start(app, f"a start script, main, {', '.join(start.ENTRY_FILES)}")


STACK = Stack("node", ("package.json",), detect, lone_sources=("server.js",))
