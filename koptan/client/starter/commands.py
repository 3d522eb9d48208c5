"""A container's command, with what is for a laptop taken out. Nothing here reads or writes."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field

_SHELLS = ("sh", "bash", "ash", "/bin/sh", "/bin/bash", "/bin/ash")
_ONLY_IN_BASH = re.compile(r"\[\[|\bsource\b|/dev/tcp|pipefail|<\(")
_FOR_A_LAPTOP = re.compile(
    r"\b(runserver(_plus)?|nodemon|ts-node-dev|watchmedo|watchfiles|debugpy)\b"
    r"|\b(flask|manage\.py) run\b"
    r"|--(reload|debug|inspect|watch)\b|(^|\s)(air|dev|watch|[\w:]+:(dev|watch|debug))(\s|$)"
    r"|\b(react-scripts start|(ng|webpack|vue-cli-service) serve|webpack-dev-server)\b"
    r"|^vite(?! (build|preview))"
)
_FLAGS = re.compile(
    r" --reload-(dir|include|exclude)[ =]\S+| --(reload|debug|watch|inspect(-brk)?)(=\S+)?(?= |$)"
)
_OWN_SERVER = re.compile(r"\b(runserver|flask run|manage\.py run)\b")
_RUNSERVER = re.compile(r"(python3? )?\S*manage\.py runserver(_plus)?( [\d.:]+)?( --\w+)*")
_NODEMON = re.compile(r"(npx )?\S*nodemon( -L| --legacy-watch)*(?= [\w./-]+$)(?!.*\.ts$)")
_SCRIPT = re.compile(r"\b(npm|yarn|pnpm)( run)? ([\w:-]+)")
_WAIT_LOOP = re.compile(
    r"\b(while|until)\s[^\n;]{0,200}(\bnc |/dev/tcp|pg_isready|mysqladmin|redis-cli|psql )"
    r".{0,400}?\bdone\b[ \t]*(;|&&)?",
    re.DOTALL,
)
_WAITER = re.compile(
    r"(?<!\S)((ba)?sh )?\S*wait-?for(-it)?(\.sh)?( (-t \d+|--?[a-z][\w=]*|[-\w.]+:\d+))+"
    r"( --(?= )| *&&| *;|$)",
    re.MULTILINE,
)
_SAYS_NOTHING = re.compile(r"(#.*|(>&2 )?echo [^>|&;]*|set -[-\w ]+|sleep [\d.]+|then)?")
ERASES = re.compile(
    r"manage\.py (flush|reset_db)|\b(db:(drop|reset)|migrate:(fresh|refresh)|schema:drop)\b"
    r"|migrate reset|--force-reset|\b(drop_all|dropdb)\b"
)


@dataclass(frozen=True)
class ProductionServers:
    """What the app has that can stand in for a development server."""

    port: int = 8080
    wsgi: str = ""  # the module, if the app has gunicorn
    scripts: Mapping[str, str] = field(default_factory=dict)  # of package.json
    is_compiled: bool = True  # its image has run the build script, if there is one


def line_of(words: list[str]) -> str:
    if len(words) == 3 and words[0] in _SHELLS and re.fullmatch("-e?c", words[1]):
        script = without_waits(words[2].strip())
        return shlex.join([*words[:2], script]) if _ONLY_IN_BASH.search(script) else script
    return without_waits(shlex.join(words))


def behind(entry_point: list[str], line: str) -> str:
    """Koptan's command takes the place of the image's entry point too."""
    if not entry_point:
        return line
    needs_shell = re.search(r"[;&|\n<>]", line)
    rest = shlex.join(["sh", "-c", line]) if needs_shell else line
    return f"{shlex.join(entry_point)} {rest}".strip()


def without_waits(script: str) -> str:
    """A release starts only once its databases, and the services of `after`, are up."""
    return _WAITER.sub("", _WAIT_LOOP.sub("", script)).strip()


def steps_of(script: str) -> list[str] | None:
    """What a start script does besides waiting. None if it is more than a list of commands."""
    lines = [line.strip() for line in without_waits(script).splitlines()]
    text = "\n".join(line for line in lines if not _SAYS_NOTHING.fullmatch(line))
    steps = re.sub(r"(?m)^if .*\nfi$", "", text).split("\n")
    is_plain = not any(re.match(r"(if|for|while|until|case)\b|.*([\\{&]$|<<|#)", s) for s in steps)
    return list(filter(None, steps)) if is_plain else None


def spelled_out(line: str, scripts: Mapping[str, str]) -> str:
    """With each of package.json's scripts in the place of its name."""
    return _SCRIPT.sub(lambda call: scripts.get(call[3], call[0]), line)


def is_for_a_laptop(line: str, servers: ProductionServers) -> bool:
    return bool(_FOR_A_LAPTOP.search(spelled_out(line, servers.scripts)))


def is_the_frameworks_own(line: str) -> bool:
    return bool(_OWN_SERVER.search(line))


def for_production(line: str, servers: ProductionServers) -> str:
    """The same server with no reloading or debugger. Empty if the app has none."""
    if (call := _SCRIPT.search(line)) and call[3] in servers.scripts:
        for name in ("start:prod", "prod", "start") if servers.is_compiled else ():
            if name in servers.scripts and not _FOR_A_LAPTOP.search(servers.scripts[name]):
                return line.replace(call[0], f"{call[1]} run {name}")
        line = spelled_out(line, servers.scripts)
    address = f"0.0.0.0:{servers.port}"
    server = f"python manage.py runserver {address} --noreload"
    if servers.wsgi:
        server = f"gunicorn {servers.wsgi} --bind {address}"
    line = _RUNSERVER.sub(lambda _: server, _FLAGS.sub("", line))
    line = _NODEMON.sub("node", line).replace("fastapi dev", "fastapi run")
    return "" if _FOR_A_LAPTOP.search(_OWN_SERVER.sub("", line)) else line
