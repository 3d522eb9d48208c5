"""How a Compose service starts in production."""

import posixpath
import re
from dataclasses import dataclass, field

from koptan.client.starter import commands
from koptan.client.starter.builds import ServiceFolder
from koptan.client.starter.commands import ProductionServers
from koptan.client.starter.in_code import address_of
from koptan.errors import Problem
from koptan.kube.kinds import Obj
from koptan.secrecy import is_credential
from koptan.shell import MAX_LINE_LENGTH

_ARGUMENTS = re.compile(r'(exec )?"?\$[@*]"?')
_PASSWORD = re.compile(r"(?i)(pass(word|wd)?|secret|token|[-_]key)[ =](?![\"']?\$)")
_ADDRESS = re.compile(r"(?<=[ =])[\w+]+://[^\s'\"$]+")


@dataclass
class Start:
    line: str = ""  # the whole of it, if it is known
    is_the_images: bool = True
    scripts: dict[str, str] = field(default_factory=dict)  # those that it runs, by path
    # The addresses that were in it, by the variable that now holds each.
    variables: dict[str, str] = field(default_factory=dict)
    todo: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def start_of(
    service: Obj,
    source: ServiceFolder | None,
    port: int | None,
    hosts: list[str],
    secrets: set[str],
) -> Start:
    """`secrets` are texts that must not reach the file."""
    start, entry, words = Start(), service.get("entrypoint"), service.get("command") or []
    if sum(map(len, [*(entry or []), *words])) > MAX_LINE_LENGTH:
        return Start(todo=[f"its command has over {MAX_LINE_LENGTH} characters; use a script."])
    if entry and (len(entry) > 1 or not words):
        entry, words = [], [*entry, *words]  # a whole command, or a shell with its flag
    start.is_the_images = not words and entry is None
    if source is None:
        if words and entry is None:
            start.todo.append("put the image's ENTRYPOINT, if any, before its command.")
        line = commands.line_of(words)
    else:
        entry = source.entry_point if entry is None else entry
        if words and service.get("entrypoint") is None and source.plan.source != "repo":
            entry = []
        line = _for_production(commands.line_of(words or source.command), source, port, start)
        entry, line = _without_waiting(entry, line, source, hosts, start)
        start.is_the_images |= (entry, line) == (source.entry_point, _own_line(source))
    folder = service.get("working_dir", "")
    line = commands.behind(entry or [], _with_variables(line, hosts, start))
    is_own = source and source.plan.source == "repo"
    if line and folder and source and is_own and posixpath.normpath(folder) != source.image.workdir:
        line, start.is_the_images = f"cd {commands.line_of([folder])} && {line}", False
    if not start.is_the_images and _holds_a_secret(line, secrets):
        return Start(todo=["its command may hold a password; give it again, with a variable."])
    start.line = line
    for place, text in {"its command": line, **start.scripts}.items():
        if commands.ERASES.search(re.sub(r"(?m)^[ \t]*#.*", "", text)):
            start.todo.append(f"{place} empties the database at each start; take that step out.")
    return start


def _own_line(source: ServiceFolder) -> str:
    line = commands.line_of(source.command)
    return "" if re.search("wait-?for|while|until", " ".join(source.command)) else line


def _for_production(line: str, source: ServiceFolder, port: int | None, start: Start) -> str:
    servers, own = _servers(source, port), commands.line_of(source.command)
    if not (line or source.entry_point) and source.plan.commands.get("web") and port:
        start.is_the_images = False
        return source.plan.commands["web"]
    if not commands.is_for_a_laptop(line, servers):
        return line
    choices = [commands.for_production(line, servers)]
    if port and not re.search("&&|;", line):  # the web process, with no step before it
        stated = [own, source.plan.commands.get("web", "")]
        choices[:0] = [one for one in stated if not commands.is_for_a_laptop(one, servers)]
    better = next(filter(None, [*choices, commands.for_production(own, servers) * bool(port)]), "")
    if not better:
        start.todo.append("its command is for development; give one for production.")
    elif commands.is_the_frameworks_own(better):
        start.notes.append("it runs its framework's development server, as it has no other.")
    elif better != line:
        start.notes.append("its command for development is replaced.")
    start.is_the_images &= better in ("", line)
    return better or line


def _servers(source: ServiceFolder, port: int | None) -> ProductionServers:
    project, wsgi = source.project, ""
    if project.package("python:gunicorn"):
        named = project.search(r"""WSGI_APPLICATION *= *["']([\w.]+)\.application""")
        wsgi = named.value if named and project.folder.has("manage.py") else ""
    try:
        stated = project.folder.json("package.json").table("scripts")
    except Problem:
        stated = {}
    scripts = {name: str(script) for name, script in stated.items()}
    is_compiled = "build" not in scripts or bool(re.search(r"RUN .*build", source.plan.dockerfile))
    return ProductionServers(port or 8080, wsgi, scripts, is_compiled)


def _without_waiting(
    entry: list[str], line: str, source: ServiceFolder, hosts: list[str], start: Start
) -> tuple[list[str], str]:
    """A script that waits for a host that is gone would wait for ever, so its steps run alone."""
    for words in (entry, line.split()):
        path, text = _script(words, source)
        steps = commands.steps_of(text)
        if steps and _names_a_host(text, hosts) and not _names_a_host(" ".join(steps), hosts):
            rest = line if words is entry else " ".join(words[1 + (words[0] in ("sh", "bash")) :])
            line = " && ".join(rest if _ARGUMENTS.fullmatch(step) else step for step in steps)
            entry, start.is_the_images = [] if words is entry else entry, False
            start.notes.append(f"it runs the steps of {path}, without its wait for a host.")
        elif text:
            start.scripts[path] = text
    return entry, line


def _script(words: list[str], source: ServiceFolder) -> tuple[str, str]:
    """The path and the text of the repository's shell script that these words run."""
    name = next((word for word in words[:2] if word.endswith(".sh") or "/" in word), "")
    name, folder = posixpath.basename(name), source.project.folder
    for below in folder.walk(3) if name else ():
        if below.has(name) and re.match(r"#!.*sh\b", text := below.hint(name)[:20_000]):
            return below.at(name), text
    return "", ""


def _names_a_host(text: str, hosts: list[str]) -> bool:
    return any(address_of(host).search(text) for host in hosts if host in text)


def _with_variables(line: str, hosts: list[str], start: Start) -> str:
    def variable(address: re.Match[str]) -> str:
        is_quoted = line[: address.start()].count("'") % 2
        if is_quoted or not _names_a_host(address[0], hosts):
            return address[0]
        name = f"COMMAND_URL_{len(start.variables) + 1}"
        start.variables[name], start.is_the_images = address[0], False
        return f"${name}"

    return _ADDRESS.sub(variable, line)


def _holds_a_secret(line: str, secrets: set[str]) -> bool:
    words = set(re.findall(r"[^\s'\"]+", line))
    is_put_in = any({*re.findall(r"[^\s'\"]+", text)} <= words for text in secrets if text.strip())
    return is_put_in or is_credential("", line) or bool(_PASSWORD.search(line))
