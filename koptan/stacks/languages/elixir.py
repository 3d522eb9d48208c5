"""Elixir: a Mix release, with Phoenix's assets."""

import re

from koptan.errors import Problem
from koptan.reasons import Reason
from koptan.stacks.command import Command
from koptan.stacks.languages.node.assets import assets
from koptan.stacks.model import Note
from koptan.stacks.stack import AppFolder, Recipe, Stack, ambiguous, missing
from koptan.stacks.versions import Runtime, Wish, poetry_range, version_file

ELIXIR = Runtime("Elixir", "1.18", tuple(f"1.{minor}" for minor in range(12, 21)))
# The oldest and the newest OTP on which each line has an image.
OTP_IN_IMAGES = {
    "1.12": (24, 24),
    "1.13": (24, 25),
    **dict.fromkeys(("1.14", "1.15", "1.16"), (24, 26)),
    "1.17": (25, 27),
    "1.18": (25, 28),
    "1.19": (26, 28),
}
# The plain tag is on OTP 28, where 1.18 can't compile a regular expression in a module attribute.
SAFE_OTP = {"1.18": "27"}
COMMENT = re.compile(r"(?m)^[ \t]*#.*")
# The dependencies cannot be fetched from mix.exs and the lock alone.
NEEDS_SOURCE = re.compile(r"\bapps_path:|\bpath:|\bFile\.|\bCode\.(?:eval|require)")
# Endpoints start no server in a release unless they are told to; the first is Phoenix 1.6's way.
PHOENIX_VARIABLES = {"PHX_SERVER": "true", "ELIXIR_ERL_OPTIONS": "-phoenix serve_endpoints true"}
SETTINGS = ("config/runtime.exs", "config/releases.exs", "config/prod.exs", "config/config.exs")


def detect(app: AppFolder) -> Recipe:
    here = app.folder
    if not here.has("mix.exs"):
        raise missing(app, "mix.exs")
    project = COMMENT.sub("", here.text("mix.exs"))
    members = [place for place in (here / "apps").folders() if "apps_path:" in project]
    texts = [project, *(COMMENT.sub("", place.text("mix.exs")) for place in members)]
    packages = set(re.findall(r"\{\s*:(\w+) *,", "\n".join(texts)))
    release = app.found("release", _release(app, project), here.at("mix.exs"))
    given = app.command_without("mix")
    phoenix = "phoenix" in packages
    version, tag = _version(app, project)
    if phoenix and '"PORT"' not in "".join(map(here.hint, SETTINGS)):
        app.notes.append(
            Note(
                "the endpoint's settings don't read PORT: set port on the Service to the one"
                " they name",
                "port",
            )
        )
    for name, line in app.procfile.commands.items():
        if name != "web" and "mix" in line.split():
            app.notes.append(
                f"the {name} line of {app.procfile.path} runs mix, which a release lacks: "
                f"write `bin/{release} eval ...`"
            )
    web = next((place for place in (here, *members) if place.has_folder("assets")), here)
    deploys = '"assets.deploy"' in web.text("mix.exs")
    scripts = () if deploys else ("deploy", "build", "compile")
    folder = web.inside(here, "assets")
    return Recipe(
        version=version,
        package_manager="mix",
        framework=app.found("framework", "phoenix" if phoenix else "", here.at("mix.exs")),
        command=given or Command(f"/app/bin/{release} start", here.at("mix.exs")),
        libraries=packages,
        environment=PHOENIX_VARIABLES if phoenix else {},
        ignore=("_build", "deps", ".elixir_ls"),
        values={
            "tag": tag,
            "release": release if "releases:" in project else "",
            "manifests": here.present("mix.exs", "mix.lock"),
            "folders": here.present("config"),
            "source_first": bool(NEEDS_SOURCE.search(project)),
            "hex": here.has("mix.lock") or bool(re.search(r'\{\s*:\w+,\s*"', "".join(texts))),
            "web": web.inside(here),
            "assets": assets(app, folder, scripts, for_packages=True),
            "assets_task": "assets.deploy" if deploys else _digest(app, phoenix, folder),
        },
    )


def _digest(app: AppFolder, phoenix: bool, assets_folder: str) -> str:
    has_files = app.folder.present(assets_folder, "priv/static")
    return "phx.digest" if phoenix and has_files else ""


def _release(app: AppFolder, project: str) -> str:
    if default := re.search(r"default_release: *:(\w+)", project):
        return default[1]
    if names := _release_names(project):
        if len(names) > 1:
            raise ambiguous("releases", names, "set default_release in mix.exs")
        return names[0]
    if name := re.search(r"(?:\bapp:|@app) +:(\w+)", project):
        return name[1]
    raise Problem(
        Reason.DISCOVERY_FAILED,
        f"{app.folder.at('mix.exs')} names no app and no release; an umbrella project needs "
        "`releases: [NAME: [applications: [...]]]`",
    )


def _release_names(project: str) -> list[str]:
    """The keys of the list, which stands after `releases:` or in a function of that name."""
    start = re.search(r"releases(?::|(?:\(\))?(?: do|, do:))\s*\[", project)
    names, depth = [], 1
    for token in re.finditer(r"[\[\]]|\b(\w+):", project[start.end() :] if start else ""):
        depth += {"[": 1, "]": -1}.get(token[0], 0)
        if depth == 0:
            break
        if depth == 1 and token[1]:
            names.append(token[1])
    return names


def _version(app: AppFolder, project: str) -> tuple[str, str]:
    """Elixir's line, and the image's tag."""
    here = app.folder
    pin = version_file(here, (".elixir-version", ".exenv-version"), ("elixir",))
    buildpack = re.search(r"^elixir_version=(\S+)", here.text("elixir_buildpack.config"), re.M)
    if buildpack and not pin:
        pin = Wish(buildpack[1], here.at("elixir_buildpack.config"))
    if pin:
        number, _, otp = pin.text.partition("-otp-")
        line = ELIXIR.pinned(app, Wish(number, pin.source)).line
        return line, f"{line}-otp-{otp}" if otp.isdigit() else line + _otp_suffix(app, line)
    if stated := re.search(r'\belixir: *"([^"\n]*)"', project):
        text = stated[1].replace(" and ", ",").replace(" or ", "||")
        version = ELIXIR.within(app, Wish(text, here.at("mix.exs")), poetry_range)
        return version.line, (version.exact or version.line) + _otp_suffix(app, version.line)
    line = ELIXIR.unstated(app).line
    return line, line + _otp_suffix(app, line)


def _otp_suffix(app: AppFolder, line: str) -> str:
    here = app.folder
    pin = version_file(here, (), ("erlang",))
    buildpack = re.search(r"^erlang_version=(\S+)", here.text("elixir_buildpack.config"), re.M)
    if buildpack and not pin:
        pin = Wish(buildpack[1], here.at("elixir_buildpack.config"))
    major = pin.text.partition(".")[0] if pin else ""
    oldest, newest = OTP_IN_IMAGES.get(line, (27, 99))
    if pin and major in map(str, range(oldest, newest + 1)):
        return f"-otp-{app.found('OTP', major, pin.source)}"
    if pin:
        app.notes.append(
            f"no image has Elixir {line} on the Erlang of {pin.source}, so its usual one is used"
        )
    return f"-otp-{SAFE_OTP[line]}" if line in SAFE_OTP else ""


STACK = Stack("elixir", ("mix.exs",), detect)
