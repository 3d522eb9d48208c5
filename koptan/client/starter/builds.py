"""How a Compose service is built for production, and what its source shows."""

import json
import posixpath
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from koptan import stacks
from koptan.client.starter.compose import Compose
from koptan.client.starter.draft import Draft
from koptan.client.starter.roles import dockerfile_of, image_name
from koptan.dockerfile import final_instructions, stages
from koptan.errors import Problem
from koptan.kube.kinds import Obj
from koptan.secrecy import is_credential
from koptan.stacks.folder import Folder
from koptan.stacks.needs.detect import find_needs
from koptan.stacks.needs.dockerfile import StatedImage, image_of
from koptan.stacks.needs.model import Needs
from koptan.stacks.needs.project import AppSource
from koptan.stacks.needs.source import project_of
from koptan.tree import Entry, Tree

DEV_STAGE = re.compile(r"(^|[-_])(dev|devel|develop|development|local|debug|tests?)($|[-_])")
_PRODUCTION_STAGE = re.compile(r"(^|[-_])(prod|production|release|final|runtime|runner)($|[-_])")
_DEV_FILE = re.compile(r"[-._](dev|development|local)\b|\b(dev|development|local)[-._]", re.I)
_LANGUAGES = ("node", "python", "ruby", "golang")


@dataclass(frozen=True)
class ServiceFolder:
    """What a service's folder and Dockerfile show."""

    plan: stacks.DockerfilePlan
    image: StatedImage
    needs: Needs
    project: AppSource
    entry_point: list[str]
    command: list[str]


class _Fresh(Tree):
    """The same files, with the limits of reading counted anew."""

    def __init__(self, tree: Tree) -> None:
        self._tree = tree

    def raw_entries(self, folder: str) -> Mapping[str, Entry]:
        return self._tree.raw_entries(folder)

    def raw_bytes(self, path: str) -> bytes | None:
        return self._tree.raw_bytes(path)


def source_of(tree: Tree, spec: Obj) -> ServiceFolder | None:
    """None for a ready image, or a build that can't work: the check of the file names that."""
    if "image" in spec:
        return None
    tree, build = _Fresh(tree), spec.get("build", {})
    folder, path = spec.get("dir", ""), build.get("dockerfilePath", "")
    # A monorepo builds at its root, and the app is beside its Dockerfile.
    with suppress(Problem):
        if path and AppSource(Folder(tree, posixpath.dirname(path))).packages:
            folder = posixpath.dirname(path)
    options = stacks.Options(folder, path, target=build.get("target", ""))
    try:
        plan = stacks.plan(tree, options)
        needs = find_needs(tree, options, plan)
    except Problem:
        return None
    image = image_of(plan.dockerfile, options.target)
    project = project_of(Folder(tree, folder), plan, image)
    last = {one.keyword: one.text for one in final_instructions(plan.dockerfile, options.target)}
    entry, command = (_words(last.get(keyword, "")) for keyword in ("ENTRYPOINT", "CMD"))
    if entry[:2] == ["sh", "-c"]:  # the shell form takes no arguments
        entry, command = [], entry
    return ServiceFolder(plan, image, needs, project, entry, command)


def _words(text: str) -> list[str]:
    try:
        words = json.loads(text)
    except (ValueError, RecursionError):
        words = None
    return list(map(str, words)) if isinstance(words, list) else ["sh", "-c", text] if text else []


def build_of(name: str, service: Obj, compose: Compose, tree: Tree, draft: Draft) -> Obj:
    """The fields `image`, or `dir` and `build`."""
    if "build" not in service:
        # Compose can run what a sibling builds, by its tag.
        for other in compose.services.values():
            if "build" in other and other.get("image") == service["image"]:
                return build_of(name, other, compose, tree, draft)
        mounts = [v["source"] for v in service.get("volumes", []) if v["type"] == "bind"]
        folders = [path for path in mounts if not path.startswith("/") and tree.is_folder(path)]
        if folders and image_name(service, tree) in _LANGUAGES:
            draft.notes.append(f"{name} ran mounted code on {service['image']}, and is now built.")
            return {} if folders[0] == "." else {"dir": folders[0]}
        return {"image": service["image"]}
    given, path = service["build"], _production_file(dockerfile_of(service), tree)
    folder = given["context"]
    build: Obj = {}
    if path != dockerfile_of(service):
        draft.notes.append(f"{name} builds {path}, and not {dockerfile_of(service)}.")
    if path != posixpath.normpath(f"{folder}/Dockerfile"):
        build["dockerfilePath"] = path
    named = [stage.name for stage in stages(tree.text(path))] if tree.is_file(path) else []
    asked = given.get("target", "").lower()
    target = production_stage(asked, named)
    if target != (asked or "".join(named[-1:])):
        was = asked or named[-1]
        draft.notes.append(f"{name} builds {target or 'the last stage'}, and not {was}.")
    elif DEV_STAGE.search(target):
        draft.todo.append(f"{name}: {path} has only the stage {target}; add one for production.")
    if target != "".join(named[-1:]):
        build["target"] = target
    if args := arguments(name, given.get("args", {}), compose, draft):
        build["args"] = args
    if rest := given.keys() - {"context", "dockerfile", "target", "args", "cache_from"}:
        draft.todo.append(f"{name}: build.{', '.join(sorted(rest))} is not carried over.")
    return ({} if folder == "." else {"dir": folder}) | ({"build": build} if build else {})


def arguments(name: str, given: Obj, compose: Compose, draft: Draft) -> Obj:
    kept = {}
    for key, value in given.items():
        text = str(value or "")
        is_for_a_laptop = DEV_STAGE.fullmatch(text.lower()) or (
            re.search("DEBUG$|(^|_)DEV$", key) and text.lower() in ("1", "true")
        )
        if is_credential(key, text) or (text and compose.holds_a_secret(text)):
            draft.todo.append(f"{name}: the build argument {key} is secret; use build.secrets.")
        elif "//localhost" in text:
            draft.todo.append(f"{name}: the build argument {key} named the laptop; give a value.")
        elif is_for_a_laptop or not text:
            draft.notes.append(f"{name}: the build argument {key} is left out.")
        else:
            kept[key] = text
    return kept


def production_stage(asked: str, named: list[str]) -> str:
    """The stage to build. It stays a laptop's only where the Dockerfile has no other."""
    target = asked or "".join(named[-1:])
    if not (named and DEV_STAGE.search(target)):
        return target
    others = [name for name in named if not DEV_STAGE.search(name)]
    stem = DEV_STAGE.sub("", target)
    meant = [name for name in others if _PRODUCTION_STAGE.search(name)]
    twins = [name for name in meant if stem and stem in name]
    if named[-1] in others and not twins:
        return named[-1]
    # The stages before a last one for development may only prepare it.
    usable = twins or meant or [name for name in others if name and name != "base"]
    return usable[-1] if usable else target


def _production_file(path: str, tree: Tree) -> str:
    folder, name = posixpath.split(path)
    if not _DEV_FILE.search(name):
        return path
    twins = [re.sub("(?i)dev(elopment)?|local", word, name) for word in ("prod", "production")]
    paths = (posixpath.join(folder, one) for one in (*twins, _DEV_FILE.sub("", name)))
    return next(filter(tree.is_file, paths), path)


def has_the_code(source: ServiceFolder) -> bool:
    """Whether the image copies more of the repository than its lists of packages."""
    copies = [
        word
        for stage in stages(source.plan.dockerfile)
        for one in stage.instructions
        if one.keyword in ("COPY", "ADD", "RUN")
        for word in (one.words[:-1] if one.keyword != "RUN" else ["."] * len(one.mounts))
    ]
    lists = r"requirements|package|lock|Pipfile|Gemfile|go\.(mod|sum)|pyproject|\.sh$"
    return any(not re.search(lists, word) for word in copies)
