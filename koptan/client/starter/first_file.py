"""The first koptan.yaml of a repository, from the best thing that it has."""

from collections.abc import Sequence

from koptan.api.project import FILE
from koptan.client.first_deploy.proposal import needs_of
from koptan.client.project import projects
from koptan.client.starter import compose, from_compose, from_platforms, from_render, roles
from koptan.client.starter.compose import Compose
from koptan.client.starter.draft import Draft
from koptan.errors import Problem
from koptan.project.document import Document, load
from koptan.project.product import Product
from koptan.project.schema import check_shape
from koptan.stacks.needs.model import Needs
from koptan.tree import Tree

# Stands for the Project's name, which only the cluster knows.
NAME = "project"


def draft_for(
    tree: Tree,
    name: str,
    files: Sequence[str] = (),
    profiles: Sequence[str] = (),
    disk: Tree | None = None,
) -> Draft:
    """`disk` also has the files that git ignores, such as .env."""
    disk = disk or tree
    found = compose.read(disk, files, profiles) if files else compose.read_usual(disk, profiles)
    composed = found and _of_compose(found, tree, name)
    # Another platform's file describes production, and Compose's most often a laptop.
    is_chosen = files or profiles or not tree.is_file(from_render.FILE)
    if composed and composed.services and is_chosen:
        return checked(tree, composed)
    if tree.is_file(from_render.FILE):
        return checked(tree, from_render.draft_of(tree))
    draft = from_platforms.draft_of(name, tree)
    if composed:
        # A Compose file with no app only gives a laptop its databases, and the app runs beside it.
        engines = [database["engine"] for database in draft.databases.values()]
        has_sql = bool({*engines} - {"valkey"})
        for database, spec in composed.databases.items():
            if spec["engine"] not in engines:
                is_a_choice = has_sql and spec["engine"] != "valkey"
                remarks = draft.notes if is_a_choice else draft.todo
                remarks.append(f"{composed.origin} has {database}; add it if the app needs it.")
        left_out = [note for note in composed.notes if "is left out" in note]
        draft.notes += [f"{composed.origin} runs no app.", *left_out]
        draft.todo += composed.todo
    return checked(tree, draft)


def _of_compose(found: Compose, tree: Tree, name: str) -> Draft:
    if needs := _of_an_app_beside(found, tree):
        port = {"target": str(needs.port.value if needs.port else 8080), "protocol": "tcp"}
        app = {"build": {"context": "."}, "environment": {}, "ports": [port]}
        found.services[name] = app | {"depends_on": {other: {} for other in found.services}}
    return from_compose.draft_of(found, tree)


def _of_an_app_beside(found: Compose, tree: Tree) -> Needs | None:
    """Where Compose runs only servers such as MongoDB, for an app that runs on the laptop."""
    images = {name: roles.image_name(one, tree) for name, one in found.services.items()}
    rest = {
        image
        for name, image in images.items()
        if image not in roles.ENGINE_OF and not roles.is_a_tool(name, image, found.services[name])
    }
    return needs_of(tree, {}) if rest and rest <= {*roles.SERVERS} and has_an_app(tree) else None


def offered(tree: Tree, name: str) -> Draft | None:
    """The file, where one Service that is built at the root would not be the whole product."""
    try:
        if not (tree.is_file(from_render.FILE) or compose.read_usual(tree)):
            return None
        draft = draft_for(tree, name)
    except Problem:
        return None  # `koptan init` names the cause, and one Service does without the file
    specs = list(draft.services.values())
    is_more = len(specs) > 1 or any("dir" in spec for spec in specs)
    return draft if specs and (is_more or not has_an_app(tree)) else None


def has_an_app(tree: Tree) -> bool:
    try:
        needs_of(tree, {})
    except Problem:
        return False
    return True


def checked(tree: Tree, draft: Draft) -> Draft:
    try:
        checked_with_builds(tree, document_of(draft.text()))
    except Problem as problem:
        # Without its line, which this very remark moves.
        draft.todo.append(problem.message.partition(": ")[2])
    return draft


def document_of(text: str) -> Document:
    document = load(FILE, text)
    check_shape(document)
    return document


def checked_with_builds(tree: Tree, file: Document) -> Product:
    product = projects.checked(file, NAME)
    for part in product.services:
        try:
            if not part.image:
                needs_of(tree, part.spec)
        except Problem as problem:
            raise product.mistake(part, ("build", "contextDir"), problem.message) from None
    return product
