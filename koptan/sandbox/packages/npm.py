"""npm's packages, fetched by npm, whether its own lock names them or that of pnpm or Yarn."""

import json
import re
from pathlib import Path
from typing import Any

import yaml

from koptan.errors import Problem
from koptan.reasons import Reason
from koptan.sandbox import standins, tools
from koptan.sandbox.package_mirror import NPM, npm_stem
from koptan.sandbox.packages.toolchain import PackageFetch, Toolchain, environment, keep
from koptan.sandbox.process import run

Release = tuple[str, str]  # a package's name and version

_GLOBAL_INSTALL = re.compile(r"\bnpm (?:install|i) (?:--global|-g) ([^&;|\n]*)")
_NAME, _VERSION = r"((?:@[\w.-]+/)?[\w.-]+)", r"(\d+\.\d+\.\d+[a-zA-Z\d.+-]*)"
# By the lock's version: /name/1.0.0_peer, /name@1.0.0(peer), or name@1.0.0.
_IN_PNPM = re.compile(rf"/?{_NAME}[@/]{_VERSION}(?:[_(].*)?")
_IN_YARN_1 = re.compile(rf'resolved "?https?://\S*?/{_NAME}/-/\S*?-{_VERSION}\.tgz')
_IN_LATER_YARN = re.compile(rf"{_NAME}@npm:{_VERSION}(?:::.*)?")


def fetch(job: PackageFetch) -> None:
    root, folder = tools.conda(f"nodejs {job.version}.*"), job.mirror / NPM
    apart, packed = job.scratch / "apart", job.scratch / "packed"
    apart.mkdir()
    packed.mkdir()
    wanted = locked_by_others(job.app) or _resolved(root, job.app, [])
    if named := [*named_in(job.dockerfile), *job.named]:
        wanted |= _resolved(root, apart, named)
    missing = [
        f"{name}@{version}"
        for name, version in sorted(wanted)
        if not (folder / f"{npm_stem(name)}-{version}.tgz").exists()
    ]
    if missing:
        pack = ["pack", "--silent", "--ignore-scripts", "--", *missing]
        run([root / "bin/npm", *pack], cwd=packed, env=environment(root))
    keep(packed.iterdir(), folder)


def named_in(dockerfile: str) -> list[str]:
    """The packages that `npm install --global` lines name, such as pnpm itself."""
    words = " ".join(_GLOBAL_INSTALL.findall(dockerfile.replace("\\\n", " "))).split()
    return [word.strip("'\"") for word in words if not word.startswith("-") and "$" not in word]


def locked_by_others(app: Path) -> set[Release]:
    """Each package that comes from a registry and suits the node."""
    pnpm, yarn = app / "pnpm-lock.yaml", app / "yarn.lock"
    if pnpm.exists():
        packages = _yaml(pnpm).get("packages") or {}
        found = [_IN_PNPM.fullmatch(key) for key, one in packages.items() if _suits_the_node(one)]
    elif not yarn.exists():
        found = []
    elif "__metadata:" in (text := yarn.read_text(encoding="utf-8-sig")):
        found = [
            _IN_LATER_YARN.fullmatch(one.get("resolution", ""))
            for one in _yaml(yarn).values()
            if _suits_the_node(_limits(one.get("conditions", "")))
        ]
    else:
        found = list(_IN_YARN_1.finditer(text))
    return {(match[1], match[2]) for match in found if match}


def _resolved(root: Path, project: Path, named: list[str]) -> set[Release]:
    resolve = ["install", "--package-lock-only", "--lockfile-version=3", "--ignore-scripts"]
    flags = ["--no-audit", f"--prefix={project}", "--", *named]
    run([root / "bin/npm", *resolve, *flags], cwd=project, env=environment(root))
    lock = json.loads((project / "package-lock.json").read_text())
    return {
        (package.get("name") or path.rpartition("node_modules/")[2], package["version"])
        for path, package in lock["packages"].items()
        if "node_modules/" in path
        and not (package.get("link") or package.get("inBundle"))
        and package.get("resolved", "https:").startswith("http")
        and _suits_the_node(package)
    }


def _limits(conditions: str) -> dict[str, list[str]]:
    """Yarn's conditions, as package.json states them."""
    return {
        key: [sign + name for sign, name in re.findall(rf"(!?){key}=(\w+)", conditions)]
        for key in ("os", "cpu")
    }


def _suits_the_node(package: dict[str, Any]) -> bool:
    return _allows(package.get("os") or [], "linux") and _allows(package.get("cpu") or [], "x64")


def _allows(stated: str | list[str], own: str) -> bool:
    """A name after `!` is one that the package is not for."""
    names = {stated} if isinstance(stated, str) else set(stated)
    wanted = {name for name in names if not name.startswith("!")}
    return f"!{own}" not in names and (not wanted or bool(wanted & {own, "any"}))


def _yaml(file: Path) -> dict[str, Any]:
    try:
        return dict(yaml.safe_load(file.read_bytes()) or {})
    except (yaml.YAMLError, ValueError) as error:
        raise Problem(
            Reason.NO_PACKAGES, f"{file.name} is not a valid lock file: {error}"
        ) from None


TOOLCHAIN = Toolchain(r"^(\d\d)", "22", standins.node, fetch)
