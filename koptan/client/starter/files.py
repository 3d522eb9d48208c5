"""Which Compose files a repository has, and which sample stands for a file of variables."""

import posixpath
import re

from koptan.tree import Entry, Tree

_NAMES = ("compose.yaml", "compose.yml", "docker-compose.yml", "docker-compose.yaml")
_FOLDERS = ("", "docker", ".docker", "deploy", "deployment", "compose", "docker-compose")
_NOT_THE_PRODUCT = re.compile(r"^\.|test|e2e|cypress|docs?$|examples?$|samples?$|bench")
_FOR_PRODUCTION = re.compile(r"(docker-)?compose[-._]prod(uction)?\.ya?ml|production\.yml")
_SAMPLE_WORDS = {"example", "sample", "template", "tmpl", "dist", "default", "defaults"}


def usual_files(tree: Tree) -> list[str]:
    """What `docker compose` reads with no -f, in the first folder that has it."""
    inner = [name for name, kind in tree.entries("").items() if kind is Entry.FOLDER]
    holders = [one for one in inner[:50] if tree.entries(one).keys() & {*_NAMES}]
    others = [one for one in holders if not _NOT_THE_PRODUCT.search(one)]
    for folder in (*_FOLDERS, *(others if len(others) == 1 else ())):
        for name in _NAMES:
            if tree.is_file(path := posixpath.join(folder, name)):
                stem = path.rpartition(".")[0]
                overrides = [f"{stem}.override.{end}" for end in ("yml", "yaml")]
                return [path, *[one for one in overrides if tree.is_file(one)][:1]]
    return []


def production_file(tree: Tree, folder: str) -> str:
    names = filter(_FOR_PRODUCTION.fullmatch, tree.entries(folder))
    return next((posixpath.join(folder, name) for name in names), "")


def sample_of(tree: Tree, path: str) -> str:
    """The file's sample, such as .env.example or example.env for .env. Empty if there is none."""
    folder, name = posixpath.split(path)
    wanted = _words(name)
    samples = {
        other: _words(other) - _SAMPLE_WORDS
        for other in tree.entries(folder)
        if is_a_sample(other) and tree.is_file(posixpath.join(folder, other))
    }
    # People also copy the one sample to .env.local or .env.production.
    general = wanted - {"local", "dev", "development", "prod", "production", "docker"}
    for words in (wanted, general):
        for other in samples:
            if samples[other] == words:
                return posixpath.join(folder, other)
    # Of several samples, the one that the repository's own instructions copy.
    told = (posixpath.join(folder, one) for one in ("Dockerfile", "README.md", "Makefile"))
    for text in (tree.text(one) for one in told if tree.is_file(one)):
        for other in re.findall(rf"\bcp (?:\./)?(\S+) (?:\./)?{re.escape(name)}(?![\w.])", text):
            if other in samples:
                return posixpath.join(folder, other)
    return ""


def is_a_sample(path: str) -> bool:
    return bool(_words(posixpath.basename(path)) & _SAMPLE_WORDS)


def _words(name: str) -> set[str]:
    return set(re.findall("[a-z0-9]+", name.lower()))
