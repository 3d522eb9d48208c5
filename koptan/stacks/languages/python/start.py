"""Start commands that no framework's app object gives: the author's own, or a script."""

import re
import shlex
from collections.abc import Collection

from koptan.stacks.command import Command
from koptan.stacks.folder import Folder
from koptan.stacks.languages.python.server import FRAMEWORKS, code_of
from koptan.stacks.manifest import PackageManifest
from koptan.stacks.stack import AppFolder, nothing_to_start

SCRIPTS = ("main.py", "app.py", "server.py", "src/main.py")
MORE_SCRIPTS = ("src/app.py", "src/server.py", "app/main.py", "run.py", "bot.py", "index.py")
TOOLING = ("setup.py", "conftest.py", "noxfile.py", "tasks.py", "manage.py")
MAX_SCRIPTS = 10
# Frameworks whose app is a script: (its usual names, what runs it)
PAGES = {
    "streamlit": (("streamlit_app.py", "Home.py", *SCRIPTS), "streamlit run"),
    "chainlit": (SCRIPTS, "chainlit run"),
    "shiny": (SCRIPTS, "shiny run"),
    "solara": (("sol.py", *SCRIPTS), "solara run"),
    "gradio": (("gradio_app.py", *SCRIPTS), "python"),
    "panel": (SCRIPTS, "panel serve"),
    "marimo": (("notebook.py", *SCRIPTS), "marimo run"),
}
# These are also used as plain libraries, so the script must show that it is a page.
PAGE_SIGNS = {"panel": ".servable(", "marimo": "marimo.App("}
# Their own hosts install these unasked, so apps often don't list them.
PREINSTALLED = ("streamlit", "gradio")
# The variables with which a library that opens its own socket listens on 0.0.0.0:$PORT.
LISTEN_VARIABLES = {
    "gradio": {"GRADIO_SERVER_NAME": "0.0.0.0", "GRADIO_SERVER_PORT": "$PORT"},
    "flet": {"FLET_FORCE_WEB_SERVER": "true", "FLET_SERVER_PORT": "$PORT"},
}
# A value in the code wins over those variables.
GRADIO_ON_LOOPBACK = re.compile(r"""server_name *= *["'](?:127\.0\.0\.1|localhost)""")
OWN_SERVER = re.compile(r"\b(?:app|application|uvicorn|socketio)\.run\(((?:[^()]|\([^()]*\))*+)")


def tidied(line: str, here: Folder, pyproject: PackageManifest) -> str:
    """A line that was written for a laptop. In the image the environment is already active."""

    def pipfile_script(found: re.Match[str]) -> str:
        stated = here.toml("Pipfile").get("scripts", found[1])
        return stated if isinstance(stated, str) else found[1]

    line = re.sub(r"\bpipenv run (\w[\w:.-]*)", pipfile_script, line)
    if named := re.fullmatch(r"pdm (?:run )?([\w-]+)", line):
        line = _pdm_script(pyproject, named[1]) or line
    line = re.sub(r"(^|&& |; )(?:uv|poetry|pipenv|pdm) run (?!-)", r"\1", line)
    return re.sub(r"^(?=[\w-]+\.py\b)", "python ", line)


def _pdm_script(pyproject: PackageManifest, name: str) -> str:
    stated = pyproject.get("tool", "pdm", "scripts", name)
    if isinstance(stated, dict):
        stated = stated.get("cmd") or stated.get("shell")
    return shlex.join(map(str, stated)) if isinstance(stated, list) else str(stated or "")


def unlisted_framework(here: Folder, packages: Collection[str]) -> str:
    if any(name in packages for name in ("django", *FRAMEWORKS, *PAGES)):
        return ""
    for name in PREINSTALLED:
        code = code_of(here, here.first(*PAGES[name][0]))
        if re.search(rf"^(?:import|from) {name}\b", code, re.MULTILINE):
            return name
    return ""


def page(here: Folder, packages: Collection[str]) -> Command | None:
    for framework, (names, runner) in PAGES.items():
        name = here.first(*names) if framework in packages else ""
        if name and PAGE_SIGNS.get(framework, "") in here.hint(name):
            return Command(f"{runner} {name}", here.at(name))
    return None


def script_on_loopback(here: Folder, command: Command) -> str:
    """Flask's and uvicorn's `run()` listen on 127.0.0.1, and read no variable."""
    program, name = (*command.last_words, "", "")[:2]
    code = code_of(here, name) if program.startswith("python") else ""
    call = OWN_SERVER.search(code[:65536])
    is_shut = bool(GRADIO_ON_LOOPBACK.search(code))
    if call and not re.search(r"\bDash\(", code):  # Dash reads HOST and PORT
        names_a_host = re.search(r"host|0\.0\.0\.0|\*\*", call[1])
        is_shut |= not names_a_host or bool(re.search(r"127\.0|localhost", call[1]))
    return here.at(name) if is_shut else ""


def script(app: AppFolder, pyproject: PackageManifest, declared: Collection[str]) -> Command:
    """`declared` holds the names of the project's console scripts."""
    here = app.folder
    if line := _pdm_script(pyproject, "start"):
        return Command(line, pyproject.path)
    if name := here.first(*SCRIPTS):
        return _run(here, name)
    if len(declared) == 1:
        return Command(shlex.join(declared), here.at("pyproject.toml"))
    runnable = [f for f in (*here.folders(), *(here / "src").folders()) if f.has("__main__.py")]
    if len(runnable) == 1:
        line = shlex.join(["python", "-m", runnable[0].name])
        return Command(line, runnable[0].at("__main__.py"))
    if name := here.first(*MORE_SCRIPTS) or _only_program(here):
        return _run(here, name)
    raise nothing_to_start(app, f"a Django, Flask or FastAPI app, {', '.join(SCRIPTS)}")


def _run(here: Folder, name: str) -> Command:
    return Command(shlex.join(["python", name]), here.at(name))


def _only_program(here: Folder) -> str:
    names = [n for n in here.files(".py") if n not in TOOLING and not n.startswith("test")]
    if len(names) > MAX_SCRIPTS:
        return ""
    programs = [name for name in names if re.search(r"^if __name__ ?==", here.hint(name), re.M)]
    return programs[0] if len(programs) == 1 else ""
