"""The port, the volumes and the user of the image that a Dockerfile builds."""

import posixpath
import re
from dataclasses import dataclass, field

from koptan.dockerfile import final_instructions, final_stages, instructions
from koptan.stacks.model import DockerfilePlan, Note
from koptan.stacks.needs.model import Found, Line, Needs

# Of several exposed ports, these are the likeliest to speak plain HTTP.
HTTP_PORTS = (8080, 80, 3000, 8000, 5000)
# Scratch space that images declare, and that nobody wants kept.
NOT_DATA = re.compile(r"/(?:tmp|run|var/(?:tmp|run|log|cache))(?:/|$)|.*/node_modules$|/$")
WORD = re.compile(r"""[^\s"',\[\]]+""")
REFERENCE = re.compile(r"\$(?:(\w+)|\{(\w+)(?::?-([^}]*))?\})")
ASSIGNMENT = re.compile(r"""(?<!\S)(\w+)=("[^"]*"|'[^']*'|\S*)""")
MAX_ARGUMENTS_LENGTH = 4096
FOR_A_LAPTOP = re.compile(
    r"flask run|runserver|--(?:debug|reload|watch)\b|nodemon|(?:run|yarn) dev\b"
)
ONLY_AN_INIT = re.compile(r"\S*(?:dumb-init|tini)(?: -\S+)*")
# ASP.NET Core's images moved from port 80 to 8080 with .NET 8, and many Dockerfiles did not follow.
NEW_ASPNET = re.compile(r"dotnet/aspnet:(?:[89]|[1-9][0-9])\.")
ASPNET_ADDRESS = ("ASPNETCORE_URLS", "ASPNETCORE_HTTP_PORTS", "HTTP_PORTS")


@dataclass
class StatedImage:
    ports: list[int] = field(default_factory=list)
    volumes: list[str] = field(default_factory=list)
    user: str = ""
    values: dict[str, str] = field(default_factory=dict)
    base: str = ""
    command: str = ""  # the words of ENTRYPOINT and CMD
    copied: list[str] = field(default_factory=list)  # the sources of COPY and ADD
    workdir: str = ""
    source_folder: str = ""  # where `COPY .`, or a copy from another stage, puts the repository


def read_dockerfile(needs: Needs, name: str, image: StatedImage) -> None:
    stated = image.values.get("PORT", "")
    preferred = [int(stated)] if _is_port(stated) else []
    ports = [port for port in (*preferred, *HTTP_PORTS, *image.ports) if port in image.ports]
    has_address = image.values.keys() & ASPNET_ADDRESS or "--urls" in image.command
    if ports[:1] == [80] and NEW_ASPNET.search(image.base) and not has_address:
        needs.port = Found(8080, f"the base image in {name}, which does not listen on 80")
    elif ports:
        needs.port = Found(ports[0], f"EXPOSE in {name}")
    for volume in image.volumes:
        if volume.startswith("/") and not NOT_DATA.match(volume):
            needs.volumes[volume] = f"VOLUME in {name}"
    read_user(needs, name, image)


def choose_web_line(needs: Needs, plan: DockerfilePlan, image: StatedImage, procfile: str) -> None:
    """A Procfile may be for a buildpack, so it wins only over a laptop's server or a bare init."""
    line = plan.commands.get("web", "")
    starts_nothing = ONLY_AN_INIT.fullmatch(image.command.strip())
    if line and (starts_nothing or FOR_A_LAPTOP.search(image.command)):
        needs.web = Line(line, procfile)
    elif starts_nothing:
        lacking = f"{plan.dockerfile_path} has no CMD for its ENTRYPOINT to start"
        needs.warnings.append(Note(f"{lacking}; give one as --command", "command"))
    elif line and not set(WORD.findall(line)) <= set(image.command.split()):
        unused = (
            f"the web line of {procfile} is not used, as {plan.dockerfile_path} sets the command"
        )
        needs.warnings.append(Note(f"{unused}; to use it, give it as --command", "command"))


def read_user(needs: Needs, name: str, image: StatedImage) -> None:
    # The kubelet cannot tell that a named user is not root.
    user = image.user.partition(":")[0]
    if re.fullmatch(r"[1-9][0-9]{0,9}", user):
        needs.user = Found(int(user), f"USER {user} in {name}")


def image_of(dockerfile: str, target: str) -> StatedImage:
    image = StatedImage()
    # An ARG with no value takes the one that it has above the first FROM.
    defaults: dict[str, str] = {}
    for keyword, _, arguments, _ in instructions(dockerfile):
        if keyword == "FROM":
            break
        defaults |= _assignments(arguments)
    for stage in final_stages(dockerfile, target)[:1]:
        image.base = _expanded(stage.base, defaults)
    for keyword, _, stated, _ in final_instructions(dockerfile, target):
        arguments = _expanded(stated, image.values)
        words = WORD.findall(arguments)
        if keyword == "EXPOSE":
            numbers = (word.lower().removesuffix("/tcp") for word in words)
            image.ports += [int(number) for number in numbers if _is_port(number)]
        elif keyword == "VOLUME":
            image.volumes += map(posixpath.normpath, re.findall(r'"([^"]+)"', arguments) or words)
        elif keyword in ("ENTRYPOINT", "CMD"):
            typed = " ".join(WORD.findall(stated[:MAX_ARGUMENTS_LENGTH]))
            image.command = f"{image.command} {typed}"[-MAX_ARGUMENTS_LENGTH:]
        elif keyword in ("COPY", "ADD"):
            image.copied += words[:-1]
            paths = [word for word in words if not word.startswith("--")]
            if len(paths) == 2 and paths[0] in (".", "./", image.workdir, "/app"):
                image.source_folder = _from_workdir(image, words[-1])
        elif keyword == "WORKDIR":
            image.workdir = _from_workdir(image, arguments.strip("\"' "))
        elif keyword == "USER":
            image.user = "".join(words)
        elif keyword in ("ENV", "ARG") and words:
            value = " ".join(words[1:]) or defaults.get(words[0], "")
            image.values |= _assignments(arguments) or {words[0]: value}
    return image


def _from_workdir(image: StatedImage, path: str) -> str:
    return posixpath.normpath(posixpath.join(image.workdir or "/", path))


def _assignments(arguments: str) -> dict[str, str]:
    return {name: value.strip("\"'") for name, value in ASSIGNMENT.findall(arguments)}


def _expanded(text: str, values: dict[str, str]) -> str:
    def value(reference: re.Match[str]) -> str:
        return values.get(reference[1] or reference[2]) or reference[3] or ""

    return REFERENCE.sub(value, text[:MAX_ARGUMENTS_LENGTH])[:MAX_ARGUMENTS_LENGTH]


def _is_port(text: str) -> bool:
    return bool(re.fullmatch(r"[0-9]{1,5}", text)) and 0 < int(text) < 65536
