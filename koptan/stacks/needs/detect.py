"""Reads each source of findings in turn, from what a repository states to what is inferred."""

import re
from dataclasses import replace

from koptan.errors import Problem
from koptan.shell import ShellLine
from koptan.stacks import heroku_shell, listen
from koptan.stacks.command import Command
from koptan.stacks.folder import Folder
from koptan.stacks.model import DockerfilePlan, Options, field_of
from koptan.stacks.needs import (
    databases,
    dockerfile,
    frameworks,
    heroku,
    jobs,
    literals,
    local_data,
    mix,
    obstacles,
    platforms,
    rails,
    tables,
    variables,
)
from koptan.stacks.needs.model import Found, Line, Needs
from koptan.stacks.needs.port import find_port
from koptan.stacks.needs.project import AppSource
from koptan.stacks.needs.source import project_of
from koptan.stacks.repository import context_folder
from koptan.tree import Tree

RUN_FROM_SOURCE = ("python", "ruby", "node", "deno")
START_SCRIPT = re.compile(r"(?:npm|pnpm|yarn|bun) (?:run )?start")
STATED = (
    *(heroku.read_heroku_yml, heroku.read_app_json),
    *(platforms.read_fly, platforms.read_railway, platforms.read_render),
)


def find_needs(tree: Tree, options: Options, plan: DockerfilePlan) -> Needs:
    """A file that cannot be read gives a warning, as the app may well run without it."""
    needs = Needs(local_data=plan.local_data, has_web_line="web" in plan.commands)
    image = dockerfile.image_of(plan.dockerfile, options.target)
    top = project_of(Folder(tree, context_folder(tree, options)), plan, image)
    project = replace(top, folder=Folder(tree, plan.app_dir)) if plan.app_dir else top
    heroku.read_procfile(needs, top.folder.at("Procfile"), plan.commands)
    if plan.source == "repo":
        dockerfile.read_dockerfile(needs, plan.dockerfile_path, image)
        dockerfile.choose_web_line(needs, plan, image, top.folder.at("Procfile"))
    else:
        dockerfile.read_user(needs, "the generated Dockerfile", image)
    if plan.key_source:
        needs.generated_secrets[literals.VARIABLE] = Found("text", plan.key_source)

    def find_unstated_port(needs: Needs, project: AppSource) -> None:
        needs.port = needs.port or find_port(project, plan, image)

    def mend_release(needs: Needs, project: AppSource) -> None:
        mix.mend_release(needs, project, plan)

    is_site = bool(plan.detected and plan.detected.entrypoint.endswith("index.html"))

    def find_obstacles(needs: Needs, project: AppSource) -> None:
        needs.warnings += obstacles.warnings(project, plan, is_site)

    readers = [databases.find, tables.find, frameworks.find, rails.share_database, variables.find]
    readers += [variables.find_questions, find_unstated_port, mend_release, find_obstacles]
    readers += [] if is_site else [jobs.find, local_data.keep]
    for read, subject in [*((one, top) for one in STATED), *((one, project) for one in readers)]:
        try:
            read(needs, subject)
        except Problem as problem:
            needs.warnings.append(problem.message)
    has_web = needs.web or needs.port or options.start_command or "web" in plan.commands
    has_framework = plan.detected and plan.detected.framework
    has_workers = any(not line.is_inferred for line in needs.processes.values())
    if not plan.has_web or (has_workers and not has_web and not has_framework):
        needs.replicas["web"] = Found(0, "there is no web line")
    if plan.detected:
        needs.web = needs.web and _fitted(needs.web, plan, is_site)
        _run_as_on_heroku(needs, plan.profiles)
    supplied = needs.supplied
    needs.questions = {n: asked for n, asked in needs.questions.items() if n not in supplied}
    moot = "command" if needs.web else None
    needs.warnings = [one for one in dict.fromkeys(needs.warnings) if field_of(one) != moot]
    return needs


def _fitted(web: Line, plan: DockerfilePlan, is_site: bool) -> Line | None:
    """Another platform's start command, if a generated image can run it and gains by it."""
    assert plan.detected
    command = web.command
    if is_site or plan.detected.language not in RUN_FROM_SOURCE or START_SCRIPT.fullmatch(command):
        return None
    if not ShellLine(command).fault:
        command = listen.listening(Command(command, web.source)).line
    return None if command == plan.detected.entrypoint else replace(web, command=command)


def _run_as_on_heroku(needs: Needs, profiles: tuple[str, ...]) -> None:
    """The plan has done so for the lines of the Procfile."""

    def wrapped(line: Line) -> Line:
        command = heroku_shell.as_on_heroku(line.command, profiles)
        return line if line.in_procfile else replace(line, command=command)

    needs.web, needs.release, needs.setup = (
        line and wrapped(line) for line in (needs.web, needs.release, needs.setup)
    )
    needs.processes = {name: wrapped(line) for name, line in needs.processes.items()}
    needs.cron = [
        replace(entry, command=heroku_shell.as_on_heroku(entry.command, profiles))
        for entry in needs.cron
    ]
