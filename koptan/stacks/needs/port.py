"""The port of an app that does not follow $PORT, where no EXPOSE line states it."""

import re
from collections.abc import Iterator

from koptan.stacks.model import DockerfilePlan
from koptan.stacks.needs.dockerfile import StatedImage
from koptan.stacks.needs.model import Found
from koptan.stacks.needs.project import COMMENT_LINE, AppSource

_PORT = r"([1-9][0-9]{1,4})\b"
IN_COMMAND = re.compile(
    rf"(?:--(?:server\.)?port[ =]|(?<!\S)-p |0\.0\.0\.0:|(?:-b|--bind) :){_PORT}"
)
IN_CODE = re.compile(
    "|".join(
        (
            rf"\.listen\(\s*(?:\{{\s*port: *)?{_PORT}",
            rf"^(?:const|let|var) (?:port|PORT) *= *{_PORT}",
            rf"\b(?:run|run_app|launch|serve)\([^()]{{0,200}}\b(?:server_)?port *= *{_PORT}",
            rf'(?:\b(?:ListenAndServe|Listen|Run|Start|bind)\(|Addr: *)"(?:0\.0\.0\.0)?:{_PORT}',
            rf'\(\((?:"0\.0\.0\.0"|\[0, 0, 0, 0\]), {_PORT}',
        )
    ),
    re.MULTILINE,
)
IN_SETTINGS = re.compile(
    rf"^(?:\[?(?:http|server|web)[]:]\n(?:.+\n){{0,5}}? *|server_|http_)port *[:=] *[\"']?{_PORT}",
    re.M,
)
PROGRAM_FILE = re.compile(r"[\w./-]+\.(?:py|[cm]?[jt]s)")
COMPILED = re.compile(r"\b(?:dist|build|out|lib)/(?:src/)?(\w[\w/-]*)")
MAIN_FILES = {"rust": "src/main.rs"}
# A web server's settings that the image is given, and the line in them that names the port.
SERVER_SETTINGS = re.compile(r"[\w./-]*(?:\.conf|\.template|Caddyfile)\b")
IN_SERVER_SETTINGS = re.compile(rf"(?:\blisten +(?:\S*:)?|^:){_PORT}", re.I | re.M)
# Base images that bring a server of their own.
BASE_IMAGES = {
    r"nginx-unprivileged": 8080,
    r"(?:^|/)(?:nginx|httpd|caddy|wordpress|openresty)(?:[:@]|$)": 80,
    r"(?:^|/)php:\S*apache": 80,
    r"dotnet/(?:core/)?aspnet:[2-7]\.": 80,
}
IN_FLY_TOML = re.compile(rf"^[ \t]*internal_port *= *{_PORT}", re.MULTILINE)
IN_README = re.compile(rf"docker run\b[^\n`]{{0,400}}? (?:-p|--publish)[ =][0-9.:]+:{_PORT}")
# Databases, caches and mail, which the same notes often start.
NOT_THE_APP = (25, 443, 1025, 3306, 5432, 5672, 6379, 9200, 11211, 27017)


def find_port(project: AppSource, plan: DockerfilePlan, image: StatedImage) -> Found[int] | None:
    """An app that reads PORT follows whichever is chosen, so a fixed one is safe to take."""
    own = plan.source == "repo"
    hints = _of_image(project, plan.dockerfile_path, image) if own else _of_code(project, plan)
    for stated, source in hints:
        ports = {int(port) for port in stated if int(port) < 65536}.difference(NOT_THE_APP)
        if len(ports) == 1:
            return Found(ports.pop(), source)
    return None


def _ports(pattern: re.Pattern[str], text: str) -> list[str]:
    return [found[found.lastindex or 1] for found in pattern.finditer(COMMENT_LINE.sub("", text))]


def _of_code(project: AppSource, plan: DockerfilePlan) -> Iterator[tuple[list[str], str]]:
    start = next((item for item in plan.evidence if item.fact == "start command"), None)
    if not start or not plan.detected:
        return
    yield _ports(IN_COMMAND, start.value), start.source
    names = [*filter(PROGRAM_FILE.fullmatch, start.value.split())][-1:]
    for compiled in COMPILED.findall(start.value)[-1:]:
        names += project.folder.present(f"src/{compiled}.ts", f"{compiled}.ts")
    names += [f"{item.value}/main.go" for item in plan.evidence if item.fact == "main package"]
    for name in filter(None, [*names, MAIN_FILES.get(plan.detected.language)]):
        if not name.startswith(("/", "..")):
            yield _ports(IN_CODE, project.text(name)), project.folder.at(name.removeprefix("./"))
    # A Go server often has its port in a file of settings, and its image has no `cat` to ask with.
    for path, text in project.settings.items() if plan.detected.language == "go" else ():
        if path.endswith((".yml", ".yaml", ".toml")):
            yield _ports(IN_SETTINGS, text), path


def _of_image(project: AppSource, path: str, image: StatedImage) -> Iterator[tuple[list[str], str]]:
    here = project.folder
    if "PORT" in image.command:
        return
    yield _ports(IN_COMMAND, image.command), f"the command in {path}"
    settings = [name for name in image.copied if SERVER_SETTINGS.fullmatch(name)][:3]
    for name in settings:
        if not name.startswith(("/", "..")):
            yield _ports(IN_SERVER_SETTINGS, project.text(name)), here.at(name)
    for service in project.compose_services:
        stated = service.get("ports")
        if service.get("build") and isinstance(stated, list):
            lines = "\n".join(line for line in stated if isinstance(line, str))
            yield re.findall(rf"(?:^|:){_PORT}(?:/tcp)?$", lines, re.MULTILINE), service.path
    yield _ports(IN_FLY_TOML, project.text("fly.toml")), here.at("fly.toml")
    for pattern, port in () if settings else BASE_IMAGES.items():
        if re.search(pattern, image.base):
            yield [str(port)], f"the base image in {path}"
    readme = project.text("README.md").replace("\\\n", " ")
    yield IN_README.findall(readme), f"docker run in {here.at('README.md')}"
