"""Python: Django, Flask, FastAPI or a plain script, with uv, Poetry, PDM, Pipenv or pip."""

import posixpath
import re
from dataclasses import replace

from packaging.version import Version

from koptan.stacks.command import Command
from koptan.stacks.folder import Folder
from koptan.stacks.languages.node.assets import Assets, assets, note_unbuilt
from koptan.stacks.languages.python import django, server, start
from koptan.stacks.languages.python.dependencies import (
    LOCKS,
    NAMES_PYPI,
    Dependencies,
    dependencies,
    member_dependencies,
    passed_over,
)
from koptan.stacks.languages.python.era import oldest_need
from koptan.stacks.languages.python.workspace import members, workspace_root
from koptan.stacks.libraries import LIBRARIES, TRANSLATIONS
from koptan.stacks.manifest import PackageManifest
from koptan.stacks.public import DJANGO_SETTINGS
from koptan.stacks.stack import AppFolder, Recipe, Stack, launchers, several_apps
from koptan.stacks.versions import Runtime, ToolVersion, Wish, poetry_range, version_file

PYTHON = Runtime("Python", "3.12", tuple(f"3.{minor}" for minor in range(6, 16)))
MARKERS = ("uv.lock", "poetry.lock", "Pipfile", "requirements.txt", "pyproject.toml", "setup.py")
BEFORE_UV_AND_AUDIT_HOOKS = ("3.6", "3.7")
SERVERS = ["gunicorn", "uvicorn"]
WEB_PACKAGES = ("django", *server.FRAMEWORKS, *start.PAGES)
# gunicorn 19 and 20 import pkg_resources, which setuptools has since dropped.
OLD_GUNICORN = ("19.7.1", "19.9.0", "19.10.0", "20.0.4", "20.1.0")
LOCKED_NAME = re.compile(r'^name = "([\w.-]+)"|^ +"([\w.-]+)": \{', re.MULTILINE)
SETUP_COMMENT = re.compile(r"(?<!\S)[#;].*")
PYTHON_REQUIRES = re.compile(r"""python_requires\s*[=:]\s*["']?([<>=~!][^"'\n]*)""", re.IGNORECASE)


def detect(app: AppFolder) -> Recipe:
    app = _member(app)
    here, root = app.folder, workspace_root(app.folder)
    pyproject = _pyproject(app)
    needs = dependencies(here, pyproject) if root == here else member_dependencies(root, here)
    app.found("package manager", needs.manager, needs.source or "the default")
    if not needs.source:
        app.found("packages", " ".join(needs.arguments), "the imports, as nothing lists any")
    if needs.misnamed:
        app.notes.append(f"{needs.source} is read as requirements.txt; rename it to that")
    if missed := passed_over(here, needs):
        app.notes.append(missed)
    version = _version(app, pyproject, needs)
    scripts = pyproject.table("project", "scripts") | pyproject.table("tool", "poetry", "scripts")
    unlisted = start.unlisted_framework(here, needs.extras)
    packages = {*needs.extras, *filter(None, [unlisted])}

    given = app.given_command
    declared = "django" in packages or (here.has("manage.py") and not needs.source)
    project = django.project(app, declared and bool(needs.source or not given))
    found = None
    if given:
        command = Command(start.tidied(given.line, here, pyproject), given.source)
    else:
        found = (
            server.stated_server(pyproject)
            or (django.server(here, project, packages) if project else None)
            or server.framework_server(app, packages)
            or server.bare_server(here, packages)
        )
        served = found.command if found else start.page(here, packages)
        command = served or start.script(app, pyproject, scripts)
    on_loopback = start.script_on_loopback(here, command)
    app.found("listens on", on_loopback and "0.0.0.0, in place of localhost", on_loopback)
    known = (name for name in WEB_PACKAGES if name in packages)
    framework = found.framework if found else "django" if project else next(known, "")
    app.found("framework", framework, needs.source or command.source)

    supplied = _supplied(here, needs, command) + ([unlisted] if unlisted else [])
    additions = django.additions(app, project, command, packages) if project else []
    if "static" in additions and "whitenoise" not in packages:
        supplied.append("whitenoise")
    translations = _has_translations(here)
    if project and not needs.source:
        supplied.append("django")
        app.notes.append("there is no requirements.txt, so the newest Django is installed")
    app.found("added", " ".join(supplied), "the start command needs it")
    workdir = posixpath.normpath(f"/app/{here.inside(root)}")
    paths = [found.import_root] if found else []
    paths += ["src"] if any(folder.files(".py") for folder in (here / "src").walk(1)) else []
    built = _assets(app, packages) if root == here else None
    listen = [text for name, text in start.LISTEN_VARIABLES.items() if name in packages]
    variables = {name: text for one in listen for name, text in one.items()}
    exports = {name: text for name, text in variables.items() if "$" in text}
    # gunicorn and uvicorn take the forwarded scheme only from loopback unless told otherwise.
    environment = {"FORWARDED_ALLOW_IPS": "*"}
    environment |= {name: text for name, text in variables.items() if name not in exports}
    if project and project.module:
        environment[DJANGO_SETTINGS] = app.found("settings", project.module, "the server's own")
    extras = {f"{name}[{extra}]" for name, wanted in needs.extras.items() for extra in wanted}
    is_recent = version.line not in BEFORE_UV_AND_AUDIT_HOOKS
    return Recipe(
        version=version.line,
        package_manager=needs.manager,
        framework=framework,
        command=command,
        root=root,
        home=here,
        tidy=lambda line: start.tidied(line, here, pyproject),
        runs_source=True,
        mends_settings=bool(project and project.file),
        libraries=packages
        | extras
        | _locked_to_compile(root, needs)
        | ({TRANSLATIONS} if translations else set())
        | ({"psycopg[binary]"} if "psycopg-binary" in packages else set()),
        environment=environment,
        exports=exports,
        ignore=(".venv", "venv", "**/__pycache__", "**/*.pyc"),
        values={
            "tag": version.exact or version.line,
            "needs": needs,
            "names_pypi": NAMES_PYPI,
            "is_recent": is_recent,
            "with_uv": is_recent and not _has_settings_for_pip(app, needs),
            "member": pyproject.text("project", "name") if root != here else "",
            "workdir": workdir,
            "supplied": supplied,
            "install_project": needs.local or command.mentions(*scripts),
            "import_path": ":".join(f"{workdir}/{p}" for p in dict.fromkeys(paths) if p != "."),
            "translations": translations,
            "on_loopback": bool(on_loopback),
            "additions": additions,
            "settings_file": project.file if project else "",
            "collecting": project and django.collecting(app, project, command, packages),
            "settings_variable": DJANGO_SETTINGS in app.options.public_names,
            "assets": built,
            "assets_need_python": bool(built and built.call("python", "python3", "flask")),
            "launchers": launchers(here, command),
            "forward": found is None,  # gunicorn and uvicorn handle SIGTERM themselves
        },
    )


def _pyproject(app: AppFolder) -> PackageManifest:
    here = app.folder
    # Beside a list of requirements it holds little more than the settings of tools.
    if here.first("requirements.txt", "Pipfile") and not here.first(*LOCKS):
        return app.optional(here.toml, "pyproject.toml")
    return here.toml("pyproject.toml")


def _has_settings_for_pip(app: AppFolder, needs: Dependencies) -> bool:
    """uv would pass over them, and might take a private package's name from the public index."""
    has_argument = any(name.startswith("PIP_") for name in app.options.arg_names)
    return bool(has_argument or app.options.secret_ids or needs.has_options or needs.local)


def _assets(app: AppFolder, packages: set[str]) -> Assets | None:
    here = app.folder
    built = assets(app)
    if built is None and "django-tailwind" in packages:
        themes = [place for place in here.walk(2) if place.has("static_src/package.json")]
        built = assets(app, themes[0].inside(here, "static_src")) if themes else None
    note_unbuilt(app, built)
    return built


def _member(app: AppFolder) -> AppFolder:
    """The web app in a uv workspace whose root is not one itself."""

    def is_web(found: Dependencies) -> bool:
        return any(name in found.extras for name in WEB_PACKAGES)

    here = app.folder
    apps = [f for f in members(here) if is_web(dependencies(f, f.toml("pyproject.toml")))]
    if not apps or app.given_command or here.first(*start.SCRIPTS):
        return app
    if is_web(dependencies(here, here.toml("pyproject.toml"))):
        return app
    if len(apps) > 1:
        raise several_apps("apps in the workspace", apps)
    app.found("workspace member", str(apps[0]), "the only one that is a web app")
    return replace(app, folder=apps[0])


def _locked_to_compile(root: Folder, needs: Dependencies) -> set[str]:
    """Packages that only the lock file names, and that need headers and a compiler."""
    if not needs.locked:
        return set()
    lock = root.hint("Pipfile.lock" if needs.manager == "pipenv" else f"{needs.manager}.lock")
    names = LOCKED_NAME.findall(lock.partition('"develop":')[0])
    known = LIBRARIES["python"]
    return {name for name in map("".join, names) if name in known and known[name].compiler}


def _has_translations(here: Folder) -> bool:
    """Whether there is a .po file whose .mo file is not committed."""
    return any(
        not place.has(f"{name[:-3]}.mo")
        for top in here.walk(3)
        if top.name in ("locale", "locales", "translations")
        for language in top.folders()
        for place in [language / "LC_MESSAGES"]
        for name in place.files(".po")
    )


def _supplied(here: Folder, needs: Dependencies, command: Command) -> list[str]:
    used = {word.partition(".")[0] for word in command.words}
    names = [name for name in SERVERS if name in used and name not in needs.extras]
    if "eventlet" in used and "gunicorn" in names:  # its worker has left later releases
        names[names.index("gunicorn")] = "gunicorn<25"
    has_sockets = needs.extras.keys() & {"websockets", "wsproto"} or any(
        "standard" in needs.extras.get(name, ()) for name in ("uvicorn", "fastapi")
    )
    if "uvicorn" in used and not has_sockets and ("uvicorn" in names or server.opens_sockets(here)):
        names.append("websockets")
    newest = _newest_gunicorn(needs)
    if "gunicorn" in used and newest in OLD_GUNICORN and "setuptools" not in needs.extras:
        names.append("setuptools<81")
    return names


def _newest_gunicorn(needs: Dependencies) -> str:
    return next(reversed(list(needs.gunicorn.filter((*OLD_GUNICORN, "21.2.0", "23.0.0")))), "")


def _version(app: AppFolder, pyproject: PackageManifest, needs: Dependencies) -> ToolVersion:
    here = app.folder
    pin = version_file(here, (".python-version", "runtime.txt"), ("python",))
    stated = pyproject.text("project", "requires-python")
    stated = stated or pyproject.text("tool", "poetry", "dependencies", "python")
    allowed = PYTHON.within(app, Wish(stated, pyproject.path), poetry_range) if stated else None
    if pin is None and here.has("Pipfile"):
        pipfile = here.toml("Pipfile")
        texts = (pipfile.text("requires", key) for key in ("python_version", "python_full_version"))
        pin = next((Wish(text, pipfile.path) for text in texts if text), None)
    if pin:
        version = PYTHON.pinned(app, pin, "c?python[-@]?")
        return allowed if allowed and allowed.line == version.line else version
    for name in () if allowed else here.present("setup.py", "setup.cfg"):
        if found := PYTHON_REQUIRES.search(SETUP_COMMENT.sub("", here.text(name))):
            return PYTHON.within(app, Wish(found[1], here.at(name)), poetry_range)
    gunicorn = _newest_gunicorn(needs)
    pins = needs.pins | ({"gunicorn": Version(gunicorn)} if gunicorn else {})
    if not allowed and (need := oldest_need(pins)):
        line, pinned = need
        return ToolVersion(app.found("version", line, f"{pinned} does not work on a later one"))
    return allowed or PYTHON.unstated(app)


STACK = Stack(
    "python",
    (*MARKERS, "manage.py"),
    detect,
    lone_sources=(*start.SCRIPTS[:3], "streamlit_app.py"),
    also_misnamed=("requirements.txt",),
)
