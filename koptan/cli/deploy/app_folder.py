"""Which folder of a commit holds the app that the user stands in."""

import posixpath

from koptan.errors import Problem
from koptan.stacks.folder import Folder
from koptan.stacks.generate import SERVER_PAGES
from koptan.stacks.languages import STACKS
from koptan.stacks.repository import SEARCH
from koptan.tree import Tree


def app_folder(tree: Tree, path: str) -> str:
    """The nearest folder, from `path` up, that holds an app. The root is ""."""
    try:
        while path and not _holds_an_app(tree, path):
            path = posixpath.dirname(path)
    except Problem:
        # The plan meets such a file again, and says what is wrong with it.
        return ""
    return path


def _holds_an_app(tree: Tree, path: str) -> bool:
    if not tree.is_folder(path):
        return False
    folder = Folder(tree, path)
    stacks = [name for name, stack in STACKS.items() if stack.marker(folder)]
    is_pages = stacks == ["static"] and posixpath.basename(path) in (*SERVER_PAGES, "public")
    # A Dockerfile in such a folder as docker/ builds the folder above it.
    own = folder.first(*SEARCH[:3]) and f"{posixpath.basename(path)}/Dockerfile" not in SEARCH
    return bool(own) or (bool(stacks) and not is_pages)
