"""Which Node, which package manager, and which files it needs to install the dependencies."""

import re
from dataclasses import dataclass

from koptan.stacks.languages.node.workspace import LOCKS, Package
from koptan.stacks.manifest import unreadable
from koptan.stacks.stack import AppFolder, ambiguous
from koptan.stacks.versions import Runtime, Wish, npm_range, version_file

NODE = Runtime(
    "Node",
    "22",
    lines=tuple(map(str, range(8, 27))),
    short_lived=tuple(map(str, range(9, 27, 2))),
)
ALIASES = {
    **dict.fromkeys(("node", "latest", "current", "stable"), NODE.lines[-1]),
    **dict.fromkeys(("lts", "lts/*", "lts/krypton"), "24"),
    "lts/jod": "22",
    "lts/iron": "20",
    "lts/hydrogen": "18",
    "lts/gallium": "16",
    "lts/fermium": "14",
    "lts/erbium": "12",
    "lts/dubnium": "10",
}
SETTINGS = (
    ".npmrc",
    ".yarnrc",
    ".yarnrc.yml",
    "pnpm-workspace.yaml",
    ".pnpmfile.cjs",
    "bunfig.toml",
)
FOLDERS = ("patches", ".yarn/releases", ".yarn/plugins", ".yarn/patches", ".yarn/cache")
HOOKS = ("preinstall", "install", "postinstall", "prepare")
GIT_HOOKS = re.compile(r"(?:npx )?(?:husky|lefthook|simple-git-hooks)(?: install)?(?: \|\| true)?")
FIRST_WITH_NPM_PKG = 16
BUN = ("bun", "bunx")
# These compile when no prebuilt binary fits, and the slim image has no compiler.
NATIVE = {
    *("argon2", "bcrypt", "better-sqlite3", "canvas", "node-gyp", "node-pty", "node-sass"),
    *("sqlite3", "pg-native", "isolated-vm", "re2", "node-rdkafka", "@discordjs/opus", "libxmljs"),
    *("libxmljs2", "node-expat", "iconv", "nan", "node-addon-api"),
}
FROM_GIT = re.compile(r"git[+:@]|github:|[\w.-]+/[\w.-]+(#|$)")
MANAGER_VARIABLES = {
    "berry": {"YARN_NODE_LINKER": "node-modules"},
    "yarn": {"YARN_IGNORE_ENGINES": "true"},
    "pnpm": {"npm_config_confirm_modules_purge": "false"},
}
# webpack 4 hashes with MD4, which OpenSSL 3 refuses. The first major release of each without it:
WITH_WEBPACK_4 = {
    "webpack": 5,
    "react-scripts": 5,
    "@vue/cli-service": 5,
    "@angular/cli": 13,
    "@rails/webpacker": 6,
    "laravel-mix": 6,
    "gatsby": 3,
    "next": 11,
    "nuxt": 3,
}
FIRST_WITH_OPENSSL_3 = 17
# Tools that refuse to run on an older Node: from this major release on, this Node at least.
OLDEST_NODE = {"next": (16, 20), "vite": (7, 20)}
MAX_COPIED_MEMBERS = 40  # each is a layer, and an image holds about 120


@dataclass(frozen=True)
class Install:
    """What the macros in javascript.j2 need."""

    version: str
    manager: str
    tool: str  # the npm package that supplies the manager; empty for the image's own npm
    also_bun: bool  # the scripts run Bun, though another manager installs
    berry: bool
    locked: bool
    manifests: list[str]
    folders: list[str]
    source_first: bool  # a dependency is a folder of the repository
    hooks: bool  # the project's own install scripts, which need its source
    drop_prepare: bool  # it only sets up git hooks, with a tool that production lacks
    compiler: bool
    environment: dict[str, str]


def install_for(app: AppFolder, root: Package, package: Package) -> Install:
    here = root.folder
    packages = [root, *root.members]
    manager, release = _manager(app, root)
    berry = manager == "yarn" and not release.startswith("1")
    locks = [name for name in here.present(*LOCKS) if LOCKS[name] == manager]
    specs = [str(spec)[:200] for item in packages for spec in item.dependencies.values()]
    version = _new_enough(app, _version(app, root, package), package, bool(locks))
    given = app.given_command
    prepare = root.script("prepare")
    drop_prepare = int(version) >= FIRST_WITH_NPM_PKG and bool(GIT_HOOKS.fullmatch(prepare))
    hooks = {(item, hook) for item in packages for hook in HOOKS if item.script(hook)}
    local = any(spec.startswith(("file:", "link:", "portal:", "./", "../")) for spec in specs)
    addon = any(place.has("binding.gyp") for place in here.walk(2 if local else 0))
    return Install(
        version=version,
        manager=manager,
        tool=f"{'@yarnpkg/cli-dist' if berry else manager}@{release}" if release else "",
        also_bun=manager != "bun" and (package.calls(*BUN) or bool(given and given.mentions(*BUN))),
        berry=berry,
        locked=bool(locks),
        manifests=[
            *here.present("package.json"),
            *(member.folder.inside(here, "package.json") for member in root.members),
            *locks,
            *here.present(*SETTINGS),
        ],
        folders=here.present(*FOLDERS, "prisma"),  # Prisma's install script reads its schema
        source_first=local or addon or len(packages) > MAX_COPIED_MEMBERS,
        hooks=bool(hooks - {(root, "prepare")} if drop_prepare else hooks),
        drop_prepare=drop_prepare,
        compiler=addon
        or any(NATIVE & item.dependencies.keys() for item in packages)
        or "prisma" in package.dependencies
        or any(map(FROM_GIT.match, specs)),
        environment=_environment("berry" if berry else manager, version, package),
    )


def _environment(manager: str, version: str, package: Package) -> dict[str, str]:
    found = dict(MANAGER_VARIABLES.get(manager, {}))
    if "cypress" in package.dependencies:
        found["CYPRESS_INSTALL_BINARY"] = "0"
    for name, first_without in WITH_WEBPACK_4.items():
        major = _major(package, name)
        if major is not None and major < first_without and int(version) >= FIRST_WITH_OPENSSL_3:
            found["NODE_OPTIONS"] = "--openssl-legacy-provider"
    return found


def _major(package: Package, name: str) -> int | None:
    stated = re.match(r"[~^=v]*([0-9]{1,3})\b", str(package.dependencies.get(name, "")))
    return int(stated[1]) if stated else None


def _new_enough(app: AppFolder, version: str, package: Package, is_locked: bool) -> str:
    """A pin on which the build is certain to fail gives way to the default."""
    for name, (first, oldest) in OLDEST_NODE.items():
        is_newest = package.dependencies.get(name) == "latest" and not is_locked
        if int(version) < oldest and (is_newest or (_major(package, name) or 0) >= first):
            app.notes.append(
                f"{name} needs Node {oldest} or later, so Node {NODE.default} is used;"
                f" change the {version} in {app.evidence['version'].source}"
            )
            return app.found("version", NODE.default, f"{name} in {package.manifest.path}")
    return version


def _version(app: AppFolder, root: Package, package: Package) -> str:
    if pin := version_file(package.folder, (".nvmrc", ".node-version"), ("nodejs", "node")):
        return NODE.pinned(app, Wish(ALIASES.get(pin.text.lower(), pin.text), pin.source)).line
    for item in (package, root):
        manifest, (runtime, wanted) = item.manifest, item.dev_engine("runtime")
        stated = manifest.text("volta", "node") or manifest.text("engines", "node")
        if stated := stated or (wanted if runtime == "node" else ""):
            wish = Wish(ALIASES.get(stated.lower(), stated), manifest.path)
            return NODE.within(app, wish, npm_range).line
    return NODE.unstated(app).line


def _manager(app: AppFolder, root: Package) -> tuple[str, str]:
    """Its name, and the release to install."""
    here, manifest = root.folder, root.manifest
    if stated := manifest.text("packageManager"):
        found = re.fullmatch(r"(npm|pnpm|yarn|bun)@\^?([0-9][\w.-]{0,40})(\+.*)?", stated)
        if not found:
            why = f"packageManager is {stated[:60]!r}; write one such as pnpm@9.15.0"
            raise unreadable(manifest.path, why)
        return app.found("package manager", found[1], manifest.path), found[2]
    locks = here.present(*LOCKS)
    # A stray package-lock.json is common; two other locks leave no way to tell.
    if len({LOCKS[name] for name in locks} - {"npm"}) > 1:
        cure = "delete the stale one, or set packageManager in package.json"
        raise ambiguous("lock files", map(here.at, locks), cure)
    source = locks[0] if locks else here.first("pnpm-workspace.yaml", "package.json")
    manager = LOCKS.get(source) or _manager_without_lock(root)
    if manager != "npm" and "package-lock.json" in locks:
        app.notes.append(f"{here.at('package-lock.json')} is not used, because there is {source}")
    app.found("package manager", manager, here.at(source))
    return manager, _stated_release(root, manager) or _release(root, manager)


def _manager_without_lock(root: Package) -> str:
    named = {root.dev_engine("packageManager")[0], *root.manifest.table("engines")}
    settings = {"pnpm": "pnpm-workspace.yaml", "yarn": ".yarnrc.yml", "bun": "bunfig.toml"}
    for manager, file in settings.items():
        if manager in named or root.folder.has(file) or root.calls(manager):
            return manager
    return "npm"


def _stated_release(root: Package, manager: str) -> str:
    """A pinned release or major. pnpm refuses to run outside the range that names it."""
    name, wanted = root.dev_engine("packageManager")
    wanted = wanted if name == manager else ""
    wanted = wanted or (root.manifest.text("engines", "pnpm") if manager == "pnpm" else "")
    if re.fullmatch(r"[0-9]{1,3}(?:\.[0-9]{1,3}){2}", wanted):
        return wanted
    major = re.fullmatch(r"\^?([0-9]{1,3})(?:\.[0-9x]{1,3}){0,2}", wanted)
    return major[1] if major else ""


def _release(root: Package, manager: str) -> str:
    """The major release that wrote the lock file."""
    here = root.folder
    if manager == "yarn":
        head = here.hint("yarn.lock")[:500]
        if found := re.search(r"__metadata:\n +version: ([0-9]{1,3})", head):
            return "4" if int(found[1]) > 6 else "3"
        return "4" if here.has(".yarnrc.yml") and "lockfile v1" not in head else "1"
    if manager == "pnpm":
        head = here.hint("pnpm-lock.yaml")[:500]
        found = re.search(r"^lockfileVersion: ['\"]?([56])\.", head, re.MULTILINE)
        # pnpm 10 runs no dependency's build script unless its settings list it.
        configured = here.has("pnpm-workspace.yaml") or root.manifest.get("pnpm")
        configured = configured or "10" in root.manifest.text("engines", "pnpm")
        return {"5": "7", "6": "8"}[found[1]] if found else "10" if configured else "9"
    return "1" if manager == "bun" else ""
