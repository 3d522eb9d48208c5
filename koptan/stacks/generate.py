"""Pick the stack of a folder that has no Dockerfile, and write one for it."""

from dataclasses import replace

from koptan.errors import Problem
from koptan.reasons import Reason
from koptan.stacks import envfiles, heroku_shell, listen, public, unused
from koptan.stacks.command import Command
from koptan.stacks.folder import Folder
from koptan.stacks.languages import STACKS
from koptan.stacks.model import DetectedStack, DockerfilePlan, Options
from koptan.stacks.needs.source import with_source_findings
from koptan.stacks.procfile import ONE_OFF
from koptan.stacks.render import render
from koptan.stacks.repository import MAX_DOCKERFILE_BYTES, SEARCH, check_target
from koptan.stacks.stack import NO_WEB_LINE, AppFolder, NothingToStart, Recipe, Stack, listed
from koptan.stacks.system import system_for
from koptan.tree import LinkLeavesTree

ALWAYS_IGNORED = (".git", ".env*", "**/.env*", "**/node_modules")
SERVER_PAGES = ("templates", "views", "static")  # an index.html there is no app of its own


def generate(folder: Folder, options: Options) -> DockerfilePlan:
    app = AppFolder(folder, options)
    stack = _stack(app)
    recipe, has_web = _recipe(app, stack)
    command = recipe.command and listen.listening(recipe.command)
    root, home = recipe.root or folder, recipe.home or folder
    if command:
        app.found("start command", command.line, command.source)
        app.notes += listen.address_notes(command)
    if root != folder:
        app.found("build context", str(root), "the app needs files from there")
    entrypoint = recipe.entrypoint or (command.line if command else "")
    profiles = tuple(heroku_shell.profiles(home)) if command else ()
    app.found("profile scripts", " ".join(profiles), "read before each command")
    if command:
        line = heroku_shell.as_on_heroku(command.line, profiles)
        recipe = replace(recipe, command=Command(line, command.source))
    ignored, env_files = _ignored(app, recipe, root)
    dockerfile = _dockerfile(app, stack, recipe, env_files)
    build_variables = public.declared(dockerfile, options.public_names)
    app.found("build variables", " ".join(build_variables), "public ones of the Service")
    procfile = app.procfile if app.procfile.path else AppFolder(home, options).procfile
    left_out = unused.beside_generated(folder.tree, folder.path, dockerfile)
    plan = DockerfilePlan(
        source="template",
        dockerfile=dockerfile,
        dockerignore="".join(f"{line}\n" for line in ignored),
        context_dir=root.path,
        detected=DetectedStack(
            stack.name, recipe.version, recipe.package_manager, recipe.framework, entrypoint
        ),
        evidence=tuple(app.evidence.values()),
        notes=tuple(
            dict.fromkeys([*app.notes, *app.procfile.warnings, *procfile.warnings, *left_out])
        ),
        commands={
            name: heroku_shell.as_on_heroku(recipe.tidy(line), profiles)
            for name, line in procfile.commands.items()
        },
        runs_as_root=False,
        build_variables=build_variables,
        app_dir=home.path if home != folder else "",
        has_web=has_web,
        profiles=profiles,
        mends_settings=recipe.mends_settings,
    )
    if recipe.is_site:
        return plan
    plan, values = with_source_findings(home, plan, options, recipe.runs_source)
    if not any(values.values()):
        return plan
    recipe = replace(recipe, values={**recipe.values, **values})
    return replace(plan, dockerfile=_dockerfile(app, stack, recipe, env_files))


def _recipe(app: AppFolder, stack: Stack) -> tuple[Recipe, bool]:
    """With whether its command is a web process."""
    try:
        try:
            return stack.detect(app), True
        except NothingToStart:
            lines = app.procfile.commands.items()
            workers = [line for name, line in lines if name not in (*ONE_OFF, "release")]
            if not workers or app.given_command:
                raise
            app.given_command = Command(workers[0], app.procfile.path)
            app.notes = [note for note in app.notes if NO_WEB_LINE not in note]
            return stack.detect(app), False
    except Problem as problem:
        others = _other_stacks(app, stack)
        hints = others + _renames(app.folder)
        field = problem.field or (others and "build.language")
        if offer := unused.other_dockerfiles(app.folder.tree, app.folder.path):
            hints += f". Or, {offer}"
            field = field or "build.dockerfilePath"
        raise Problem(problem.reason, problem.message + hints, field) from None


def _ignored(app: AppFolder, recipe: Recipe, root: Folder) -> tuple[list[str], list[str]]:
    """The lines of .dockerignore, and the .env files that only the build may see."""
    if root.has(".dockerignore"):
        return [], []
    wanted = [root.at(line[1:]) for line in recipe.ignore if line.startswith("!")]
    envfiles.note_left_out(app, wanted, has_server=not recipe.is_site)
    paths = [(Folder(root.tree, "") / p).inside(root) for p in app.env_files if p not in wanted]
    return [*ALWAYS_IGNORED, *recipe.ignore, *(f"!{path}" for path in paths)], paths


def _dockerfile(app: AppFolder, stack: Stack, recipe: Recipe, env_files: list[str]) -> str:
    system = system_for(app, stack.name, recipe.libraries)
    values = {
        "version": recipe.version,
        "command": recipe.command and listen.exporting(recipe.command, recipe.exports),
        "system": system,
        "environment": {**system.environment, **recipe.environment},
        **dict.fromkeys(("local_data", "literals", "build_placeholders"), ()),
        "env_files": [f"/app/{path}" for path in env_files],
        **recipe.values,
    }
    dockerfile = render(stack.name, values, app.options)
    if len(dockerfile.encode()) > MAX_DOCKERFILE_BYTES:
        raise Problem(
            Reason.DISCOVERY_FAILED,
            f"the manifests in {app.folder} give a Dockerfile of more than "
            f"{MAX_DOCKERFILE_BYTES >> 10} KiB; add one of your own",
        )
    check_target(dockerfile, "the generated Dockerfile", app.options.target)
    return dockerfile


def _stack(app: AppFolder) -> Stack:
    if language := app.options.language.strip().lower():
        if language not in STACKS:
            raise Problem(
                Reason.DISCOVERY_FAILED,
                f"build.language {language[:40]!r} is not one of {', '.join(STACKS)}",
                "build.language",
            )
        app.found("language", language, "build.language")
        return STACKS[language]
    blank = []
    for stack in STACKS.values():
        inherited = stack.inherited_marker
        marker = stack.marker(app.folder) or (inherited and inherited(app.folder))
        if marker and _is_blank_json(app.folder, marker):
            blank.append((stack, marker))
        elif marker:
            app.found("language", stack.name, marker)
            return _skipping(app, blank, stack)
    try:
        return _skipping(app, blank, _stack_without_manifest(app))
    except Problem:
        if not blank:
            raise
    stack, marker = blank[0]
    app.found("language", stack.name, marker)
    return stack


def _skipping(app: AppFolder, blank: list[tuple[Stack, str]], chosen: Stack) -> Stack:
    app.notes += [f"{path} is empty and is skipped; delete it" for _, path in blank]
    return chosen


def _stack_without_manifest(app: AppFolder) -> Stack:
    for path, right in unused.misnamed(app.folder.tree, app.folder.path).items():
        for stack in STACKS.values():
            if right in stack.also_misnamed:
                app.found("language", stack.name, path)
                return stack
        if right in unused.MANIFESTS:  # a build without it would succeed, and lack every package
            raise Problem(Reason.DISCOVERY_FAILED, unused.rename(path, right))
    below = _apps_below(app.folder)
    are_pages = set(below) <= {f"{app.folder / name} (static)" for name in SERVER_PAGES}
    for stack in STACKS.values() if are_pages else ():
        if name := app.folder.first(*stack.lone_sources):
            app.found("language", stack.name, app.folder.at(name))
            app.notes.append(f"there is no manifest beside {name}; add one that lists its packages")
            return stack
    raise _nothing_found(app.folder, below)


def _is_blank_json(folder: Folder, path: str) -> bool:
    return path.endswith(("package.json", "composer.json")) and not folder.tree.text(path).strip()


def _renames(folder: Folder) -> str:
    wrong = list(unused.misnamed(folder.tree, folder.path).items())[:3]
    return "".join(f" ({unused.rename(path, right)})" for path, right in wrong)


def _seen_in(folder: Folder) -> list[str]:
    """The stacks that a folder might be. Only for hints, so it never fails."""
    try:
        own = ["Dockerfile"] if folder.first(*SEARCH[:3]) else []
        return own + [name for name, stack in STACKS.items() if stack.marker(folder)]
    except LinkLeavesTree:
        return []


def _other_stacks(app: AppFolder, chosen: Stack) -> str:
    others = [name for name in _seen_in(app.folder) if name != chosen.name]
    if not others or app.options.language:
        return ""
    return f" (read as {chosen.name}; if it is {' or '.join(others)}, set build.language)"


def _apps_below(folder: Folder) -> list[str]:
    places = (below for below in folder.walk(3) if below != folder)
    found = {below: seen[0] for below in places if (seen := _seen_in(below))}
    return [
        f"{below} ({stack})"
        for below, stack in found.items()
        if not found.keys() & set(below.upward()[1:])  # a part of an app is not another app
    ]


def _nothing_found(folder: Folder, apps: list[str]) -> Problem:
    markers = ", ".join(marker for stack in STACKS.values() for marker in stack.markers)
    cure = (
        f"There are apps in {listed(apps)}: set build.contextDir to one of them."
        if apps
        else "Add one of these, or set build.language."
    )
    return Problem(
        Reason.DISCOVERY_FAILED,
        f"no Dockerfile and no supported stack found in {folder}{_renames(folder)}. {cure} "
        f"Looked for {', '.join(SEARCH)}, {markers}.",
        "build.contextDir" if apps else "build.language",
    )
