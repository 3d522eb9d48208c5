"""Hugo: a site that is built once, and served by nginx."""

import re

from koptan.errors import Problem
from koptan.reasons import Reason
from koptan.stacks.folder import Folder
from koptan.stacks.languages.node.assets import assets
from koptan.stacks.model import Note
from koptan.stacks.stack import AppFolder, Recipe, Stack, missing
from koptan.stacks.versions import Wish, version_file

DEFAULT = "0.162.1"
FIRST_IMAGE = (0, 136)  # an older release is compiled from its source
OLDEST = 81  # `go install` refuses earlier ones, whose go.mod has a replace line
SUFFIXES = ("toml", "yaml", "yml", "json")
FOLDERS = ("", "config/_default/")
SETTINGS = tuple(f"{folder}hugo.{suffix}" for folder in FOLDERS for suffix in SUFFIXES)
# Many programs have a file of these names.
OLD_SETTINGS = tuple(f"{folder}config.{suffix}" for folder in FOLDERS for suffix in SUFFIXES)
SERVERS = ("main.go", "server.js", "manage.py", "app.py", "config.ru", "artisan")
WORKFLOWS = (".github/workflows/hugo.yml", ".github/workflows/hugo.yaml")
BASE_URL = "HUGO_BASEURL"
SAMPLE_HOST = re.compile(r"//(?:localhost|(?:www\.)?example\.)")


def _settings_file(folder: Folder) -> str:
    if name := folder.first(*SETTINGS):
        return name
    name = folder.first(*OLD_SETTINGS)
    if not name or not folder.present("content", "archetypes", "layouts", "themes"):
        return ""
    text = folder.hint(name)
    has_settings = _setting(text, "baseURL") or _setting(text, "languageCode")
    return name if has_settings or folder.has("archetypes/default.md") else ""


def _marker(folder: Folder) -> str:
    """A site that a server of the repository serves is a part of that app."""
    name = _settings_file(folder)
    return folder.at(name) if name and not folder.first(*SERVERS) else ""


def _setting(text: str, name: str) -> str:
    pattern = rf"""(?:^|[{{,])[ \t]*["']?{name}["']?[ \t]*[=:][ \t]*["']?([^\s"',#]{{1,200}})"""
    found = re.search(pattern, text, re.IGNORECASE | re.MULTILINE)
    return found[1] if found else ""


def detect(app: AppFolder) -> Recipe:
    here = app.folder
    name = _settings_file(here)
    if not name:
        raise missing(app, "hugo.toml")
    text = here.hint(name)
    if app.given_command:
        app.notes.append(f"{app.given_command.source} is not used, because nginx serves the site")
    address = _setting(text, "baseURL")
    given = BASE_URL in (*app.options.public_names, *app.options.arg_names)
    if "//" in address and not SAMPLE_HOST.search(address) and not given:
        app.notes.append(
            Note(
                f"the site is built for / and not for the baseURL of {here.at(name)}, so that it"
                " works "
                f"under any host; feeds and the sitemap need the variable {BASE_URL}",
                "env",
            )
        )
    if _setting(text, "enableGitInfo").lower() == "true":
        app.notes.append(f"enableGitInfo in {here.at(name)} is off: the build has no git history")
    version = _version(app)
    built = assets(app, names=("build",), for_packages=True)
    install = built.install if built else None
    is_old = tuple(map(int, version.split(".")[:2])) < FIRST_IMAGE
    return Recipe(
        version=version,
        package_manager=install.manager if install else "",
        entrypoint="public/index.html",
        is_site=True,
        ignore=("resources/_gen", ".hugo_build.lock"),
        values={
            "install": install,
            "assets": built,
            "script_runs_hugo": bool(built and built.call("hugo")),
            "output": _output(text, built.commands if built else ""),
            "is_old": is_old,
        },
    )


def _output(settings: str, scripts: str) -> str:
    flag = re.search(r"\bhugo\b[^&;|\n]{0,200}? (?:-d|--destination)[ =]([\w./-]{1,200})", scripts)
    return flag[1] if flag else _setting(settings, "publishDir") or "public"


def _version(app: AppFolder) -> str:
    here = app.folder
    pin = version_file(here, (".hugo-version", ".hvm"), ("hugo", "gohugo", "hugo-extended"))
    for name in here.present("netlify.toml", "vercel.json", ".env"):
        if not pin and (stated := _setting(here.hint(name), "HUGO_VERSION")):
            pin = Wish(stated, here.at(name))
    for name in () if pin else here.present(*WORKFLOWS):
        if re.fullmatch(r"0\.[0-9]+\.[0-9]+", stated := _setting(here.hint(name), "HUGO_VERSION")):
            pin = Wish(stated, here.at(name))
    if pin is None or pin.text.lower() == "latest":
        return app.found("version", DEFAULT, pin.source if pin else "the default")
    found = re.fullmatch(r"(?:extended[_-])?v?(0\.[0-9]{1,3})(\.[0-9]{1,2})?(?:/\w+)?", pin.text)
    if not found:
        raise pin.unreadable(DEFAULT)
    if int(found[1][2:]) < OLDEST:
        raise Problem(
            Reason.DISCOVERY_FAILED,
            f"{pin.source} asks for Hugo {found[1]}, and Koptan can install none before 0.{OLDEST};"
            " name a later release there, or add a Dockerfile",
        )
    return app.found("version", found[1] + (found[2] or ".0"), pin.source)


STACK = Stack("hugo", ("hugo.toml",), detect, find_marker=_marker)
