"""Find the repository's own Dockerfile, and check the paths that a Service gives."""

import posixpath
import re

from koptan.dockerfile import instructions, runs_as_root, stages
from koptan.errors import Problem
from koptan.reasons import Reason
from koptan.shell import MAX_LINE_LENGTH
from koptan.stacks import public, unused
from koptan.stacks.manifest import parse_yaml
from koptan.stacks.model import DockerfilePlan, Evidence, Note, Options
from koptan.stacks.procfile import Procfile, read_procfile
from koptan.tree import Entry, Tree

SEARCH = (
    "Dockerfile",
    "Containerfile",
    "dockerfile",
    "docker/Dockerfile",
    "build/Dockerfile",
    "deploy/Dockerfile",
)
# A Dockerfile and its ignore file share one ConfigMap, which holds 1 MiB.
MAX_DOCKERFILE_BYTES = 256 * 1024
# Names of a last stage that is seldom the one to deploy.
SIDE_STAGE = re.compile(r"dev|develop(?:ment)?|local|debug|tests?|arm(?:64|v7)?|aarch64", re.I)
ENDED_DEBIAN = re.compile(r"\b(?:jessie|stretch|buster|bullseye)\b")


def _normalised(path: str, field: str, reason: str) -> str:
    clean = posixpath.normpath(path.strip().replace("\\", "/").strip("/"))
    if clean.split("/")[0] == "..":
        raise Problem(
            reason, f"{field} {path!r} leaves the repository; give a path from its root", field
        )
    return "" if clean == "." else clean


def _hint(tree: Tree, path: str) -> str:
    """Why a path that looks right to its author names nothing."""
    here = ""
    for name in path.split("/"):
        entries = tree.entries(here)
        if entries.get(name) is Entry.SUBMODULE:
            return f"; {posixpath.join(here, name)} is a submodule: deploy its own repository"
        if name not in entries:
            twins = [other for other in entries if other.lower() == name.lower()]
            if twins:
                return f"; letter case matters, and there is {posixpath.join(here, twins[0])}"
            break
        here = posixpath.join(here, name)
    return "; give a path from the repository's root"


def context_folder(tree: Tree, options: Options) -> str:
    path = _normalised(options.context_dir, "build.contextDir", "DiscoveryFailed")
    found = tree.resolve(path)
    if found is None or found[1] is not Entry.FOLDER:
        raise Problem(
            Reason.DISCOVERY_FAILED,
            f"build.contextDir {path!r} is not a folder in the repository{_hint(tree, path)}",
            "build.contextDir",
        )
    return found[0]


def own_dockerfile(tree: Tree, context: str, options: Options) -> DockerfilePlan | None:
    try:
        path = _find(tree, context, options)
        if path is None:
            return None
        dockerfile = _text(tree, path)
        ignore_path = f"{path}.dockerignore"
        dockerignore = _text(tree, ignore_path) if tree.is_file(ignore_path) else ""
    except Problem as problem:
        raise Problem(Reason.DOCKERFILE_FAILED, problem.message, problem.field) from None
    if not dockerfile.strip():
        raise Problem(Reason.DOCKERFILE_FAILED, f"{path} is empty; fill it in or delete it")
    check_target(dockerfile, path, options.target)
    source = "build.dockerfilePath" if options.dockerfile_path else "found in the context"
    build_variables = public.declared(dockerfile, options.public_names)
    notes = _unused_settings(path, options, build_variables)
    notes += _doubts(path, dockerfile, options.target)
    try:
        procfile = read_procfile(tree, context)
    except Problem as problem:  # the image needs nothing from it
        procfile = Procfile(warnings=(problem.message,))
    return DockerfilePlan(
        source="repo",
        dockerfile=dockerfile,
        dockerignore=dockerignore,
        dockerfile_path=path,
        context_dir=context,
        evidence=(Evidence("Dockerfile", path, source),),
        notes=(*notes, *procfile.warnings, *unused.beside_own(tree, context, path, dockerfile)),
        commands={
            name: line
            for name, line in procfile.commands.items()
            if 0 < len(line) <= MAX_LINE_LENGTH
        },
        runs_as_root=runs_as_root(dockerfile, options.target),
        build_variables=build_variables,
    )


def _unused_settings(path: str, options: Options, declared: tuple[str, ...]) -> list[str]:
    notes: list[str] = []
    if options.start_command:
        notes.append(
            Note(
                f"build.startCommand is not used, because {path} sets the command",
                "build.startCommand",
            )
        )
    if options.packages:
        notes.append(
            Note(
                f"build.packages is not used, because {path} decides what is installed",
                "build.packages",
            )
        )
    missed = [n for n in options.public_names if public.is_for_pages(n) and n not in declared]
    if missed:
        notes.append(
            f"the build does not get {', '.join(missed[:5])}: if the pages need it, "
            f"add `ARG {missed[0]}` to {path}, above the step that builds them"
        )
    return notes


def _doubts(path: str, dockerfile: str, target: str) -> list[str]:
    notes: list[str] = []
    *earlier, last = [stage.name for stage in stages(dockerfile)] or [""]
    if not target and any(earlier) and SIDE_STAGE.fullmatch(last):
        notes.append(
            Note(
                f"the last stage of {path} is built, and that is {last}: set build.target for"
                " another "
                f"({', '.join(filter(None, earlier))[:200]})",
                "build.target",
            )
        )
    bases = " ".join(one.text for one in instructions(dockerfile) if one.keyword in ("FROM", "ARG"))
    ended = ENDED_DEBIAN.search(bases)
    if ended and re.search(r"apt(?:-get)? update", dockerfile) and "archive.deb" not in dockerfile:
        notes.append(
            f"{path} runs apt on Debian {ended[0]}, which has ended: if that step fails, "
            "move to a newer base image"
        )
    return notes


def _find(tree: Tree, context: str, options: Options) -> str | None:
    if not options.dockerfile_path:
        names = (*_named_by_heroku(tree, context), *SEARCH)
        paths = (posixpath.join(context, name) for name in names)
        return next(filter(tree.is_file, paths), None)
    path = _normalised(options.dockerfile_path, "build.dockerfilePath", "DockerfileFailed")
    if tree.is_file(path):
        return path
    inside = posixpath.join(context, path)
    hint = f"; it starts at the root, so write {inside}" if tree.is_file(inside) else ""
    raise Problem(
        Reason.DOCKERFILE_FAILED,
        f"build.dockerfilePath {path!r} is not a file in the repository{hint or _hint(tree, path)}",
        "build.dockerfilePath",
    )


def _named_by_heroku(tree: Tree, context: str) -> list[str]:
    """Heroku builds in the Dockerfile's own folder, so only one in the context can stand in."""
    path = posixpath.join(context, "heroku.yml")
    if tree.kind(path) is not Entry.FILE:
        return []
    try:
        stated = parse_yaml(path, tree.text(path)).get("build", "docker", "web")
    except Problem:  # the first deploy warns of it
        return []
    name = str(stated.get("dockerfile", "") if isinstance(stated, dict) else stated or "")
    return [name.removeprefix("./")] if re.fullmatch(r"(?:\./)?\w[\w.-]*", name) else []


def _text(tree: Tree, path: str) -> str:
    text = tree.text(path)
    if len(text.encode()) > MAX_DOCKERFILE_BYTES:
        raise Problem(
            Reason.DOCKERFILE_FAILED,
            f"{path} is larger than {MAX_DOCKERFILE_BYTES >> 10} KiB; move its data into files",
        )
    return text


def check_target(dockerfile: str, name: str, target: str) -> None:
    """Refuse a `build.target` that names no stage now, and not minutes later in a build Pod."""
    if not target:
        return
    named = [stage.name for stage in stages(dockerfile) if stage.name]
    if target.lower() not in named:
        raise Problem(
            Reason.DOCKERFILE_FAILED,
            f"build.target {target!r} is not a stage of {name}; "
            f"its stages are: {', '.join(named) or 'none with a name'}",
            "build.target",
        )
