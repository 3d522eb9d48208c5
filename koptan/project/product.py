"""What koptan.yaml asks for in one environment: each Service's and Database's spec."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import Any

from pydantic import ValidationError

from koptan.api.base import Model
from koptan.api.database import DatabaseSpec
from koptan.api.service import ServiceSpec
from koptan.kube import names
from koptan.kube.kinds import Obj
from koptan.project.document import Document, Mistake, Path, load, nearest
from koptan.project.layers import overlaid
from koptan.project.schema import check_shape
from koptan.reasons import Reason
from koptan.secrecy import is_credential
from koptan.tree import Tree

MAX_NAME_LENGTH = 60
STARTER = "spec.starter"
_NAME = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?")
_VARIABLE = re.compile(r"[A-Za-z_][-\w.]{0,199}", re.ASCII)
# $$ is a dollar, as everywhere in a Service's variables.
_REFERENCE = re.compile(r"\$\$|\$\{([-\w]+(?:\.[-\w]+)+)\}")
_SPELLED: dict[Path, Path] = {("build", "contextDir"): ("dir",), ("source", "image"): ("image",)}
_FILE_ONLY = ("dir", "image", "env", "secrets", "after")


@dataclass(frozen=True)
class Part:
    """A service or a database of the file."""

    section: str
    name: str
    full_name: str
    spec: Obj  # without defaults
    secrets: list[str] = field(default_factory=list)
    after: list[str] = field(default_factory=list)
    lender: str = ""  # in a preview: the parent's Service

    @property
    def image(self) -> str:
        return str(self.spec.get("source", {}).get("image", ""))


@dataclass
class Product:
    document: Document
    project: str
    environment: str
    # Each service stands after those that it waits for.
    services: list[Part] = field(default_factory=list)
    databases: list[Part] = field(default_factory=list)
    referred: Callable[[str], str] | None = None

    def full_name(self, name: str) -> str:
        return name if name == self.project else f"{self.project}-{name}"

    def place(self, section: str, name: str, path: Path) -> Path:
        """Where the file gives this field of a part's spec: the layer that has most of it."""
        path = _SPELLED.get(path, path)
        own, layer = (section, name), ("environments", self.environment)
        found = [(*layer, *own, *path), (*own, *path)]
        if path[:1] == ("env",):
            found += [(*layer, *path), path]
        if path == ("expose", "host"):
            found.append((*layer, "host"))
        lines = self.document.lines
        for cut in range(len(path) + 1):
            if known := [
                one for one in found[: 2 if cut else None] if one[: -cut or None] in lines
            ]:
                # An environment that only names the part is not where its fields are.
                return known[-1] if cut == len(path) else known[0]
        return found[1]

    def mistake(
        self, part: Part, path: Path, message: str, reason: Reason = Reason.INVALID_FILE
    ) -> Mistake:
        if path[:1] == ("env",) and len(path) > 1 and isinstance(path[1], int):
            path = ("env", *(entry["name"] for entry in part.spec.get("env", [])[path[1] :][:1]))
        return self.document.mistake(self.place(part.section, part.name, path), message, reason)


def path_of(field: str) -> Path:
    """From a path as the API server spells it, such as spec.cron[0].schedule."""
    steps = re.findall(r"[^.\[\]]+", field.removeprefix("spec"))
    return tuple(int(step) if step.isdecimal() else step for step in steps)


def read_file(tree: Tree, path: str, starter: str = "") -> Document:
    """`starter` stands in for a file that the commit lacks."""
    if tree.is_file(path):
        document = load(path, tree.text(path))
    elif starter:
        document = load(STARTER, starter)
    else:
        raise Mistake(path, 0, "this commit has no such file; `koptan init` writes one")
    check_shape(document)
    return document


def environments_of(document: Document) -> list[str]:
    return list(document.data.get("environments", {}))


def product_of(
    document: Document,
    project: str,
    environment: str,
    own_host: str = "",
    referred: Callable[[str], str] | None = None,
) -> Product:
    """`own_host` is shared by paths where the environment names no host.

    `referred` gives the Service that a reference leads to, if that is not the Project's own.
    """
    known = environments_of(document)
    if environment and environment not in known:
        cure = nearest(environment, known)
        raise document.mistake(("environments",), f"there is no {environment}; {cure}")
    product = Product(document, project, environment, referred=referred)
    base = {name: document.data.get(name, {}) for name in ("services", "databases", "env")}
    base["services"] = {name: given or {} for name, given in base["services"].items()}
    layer = (document.data["environments"][environment] if environment else None) or {}
    _check_names_are_known(product, base, layer)
    whole = {"services": {}, "databases": {}, "env": {}} | overlaid(base, layer)
    _check_names(product, whole)
    for name, given in whole["databases"].items():
        spec = _validated(product, "databases", name, DatabaseSpec, given)
        product.databases.append(Part("databases", name, product.full_name(name), spec))
    exposed = [given["expose"] for given in whole["services"].values() if "expose" in given]
    has_paths = len(exposed) > 1 and any(expose.get("path") for expose in exposed)
    whole.setdefault("host", own_host if has_paths else "")
    product.services = [_service(product, name, whole) for name in _in_order(product, whole)]
    _check_places(product)
    return product


def _check_names_are_known(product: Product, base: Obj, layer: Obj) -> None:
    """A slip in an environment must not make a second service."""
    for section in ("services", "databases"):
        for name in (layer.get(section) or {}).keys() - base[section].keys():
            path = ("environments", product.environment, section, name)
            raise product.document.mistake(
                path, f"not in {section}; {nearest(name, base[section])}"
            )


def _check_names(product: Product, whole: Obj) -> None:
    if not whole["services"]:
        raise product.document.mistake(("environments", product.environment), "it has no services")
    for section in ("services", "databases"):
        for name in whole[section]:
            if not _NAME.fullmatch(name):
                cure = "a name has only lower-case letters, digits and '-'"
                raise product.document.mistake((section, name), cure)
            if len(product.full_name(name)) > MAX_NAME_LENGTH:
                cure = f"with the Project's name it has over {MAX_NAME_LENGTH} characters"
                raise product.document.mistake((section, name), f"{cure}; shorten it")


def _in_order(product: Product, whole: Obj) -> list[str]:
    services, listed = whole["services"], product.document.data["services"]
    for name, given in services.items():
        for index, other in enumerate(given.get("after", [])):
            if other not in listed:
                path = product.place("services", name, ("after", index))
                raise product.document.mistake(path, f"no such service; {nearest(other, listed)}")
    graph = {name: given.get("after", []) for name, given in services.items()}
    try:
        return [name for name in TopologicalSorter(graph).static_order() if name in services]
    except CycleError as error:
        circle = error.args[1]
        path = product.place("services", circle[0], ("after",))
        cause = f"{' and '.join(circle[1:])} wait in a circle; remove one of these entries"
        raise product.document.mistake(path, cause) from None


def _service(product: Product, name: str, whole: Obj) -> Part:
    given = whole["services"][name]

    def refuse(path: Path, message: str) -> Mistake:
        return product.document.mistake(product.place("services", name, path), message)

    spec = {key: value for key, value in given.items() if key not in _FILE_ONLY}
    spec["source"] = {"image": given.get("image", "")}
    if given.get("image") and given.keys() & {"dir", "build"}:
        raise refuse(("image",), "a ready image is not built; give image, or dir and build")
    if given.get("dir", ".") not in (".", "./"):
        spec["build"] = {**given.get("build", {}), "contextDir": given["dir"]}
    if "expose" in given and whole["host"]:
        spec["expose"] = {"host": whole["host"], **given["expose"]}
    elif given.get("ports") and not given.keys() & {"port", "expose"}:
        spec["port"] = given["ports"][0].get("port", 8080)  # the probe must find it listening
    spec["databases"] = [
        use | {"name": product.full_name(use["name"])}
        if use.get("name") in whole["databases"]
        else use
        for use in given.get("databases", [])
    ]
    secrets, spec["env"] = given.get("secrets", []), []
    for index, variable in enumerate(secrets):
        if not _VARIABLE.fullmatch(variable):
            raise refuse(("secrets", index), "give only a variable's name; its value stays out")
    for variable, value in (whole["env"] | given.get("env", {})).items():
        try:
            value = _value(product, whole, variable, value)
        except ValueError as error:
            raise refuse(("env", variable), str(error)) from None
        if variable not in secrets:
            spec["env"].append({"name": variable, "value": value})
    spec = _validated(product, "services", name, ServiceSpec, spec)
    after = [other for other in given.get("after", []) if other in whole["services"]]
    return Part("services", name, product.full_name(name), spec, secrets, after)


def _value(product: Product, whole: Obj, variable: str, text: str) -> str:
    def address(reference: re.Match[str]) -> str:
        if not reference[1]:
            return reference[0]
        known: dict[str, str] = {}
        for name in whole["services"]:
            host = names.cd_name((product.referred or product.full_name)(name))
            known |= {f"services.{name}.host": host, f"services.{name}.url": f"http://{host}"}
        if reference[1] not in known:
            cure = f"{nearest(reference[1], known)} For the text itself, write $${{"
            raise ValueError(f"{reference[0][:100]} names nothing; {cure}")
        return known[reference[1]]

    if not _VARIABLE.fullmatch(variable):
        raise ValueError("a variable's name has only letters, digits, '_', '.' and '-'")
    if is_credential(variable, _REFERENCE.sub("", text)):
        raise ValueError("this looks like a credential; list its name under secrets instead")
    return _REFERENCE.sub(address, text)


def _validated(product: Product, section: str, name: str, model: type[Model], spec: Any) -> Obj:
    try:
        return model.model_validate(spec).sparse()
    except ValidationError as error:
        first = error.errors()[0]
        cause = first["msg"].replace("Input should", "must").replace("Field required", "is needed")
        path = product.place(section, name, first["loc"])
        raise product.document.mistake(path, cause.partition(", unable")[0]) from None


def _check_places(product: Product) -> None:
    taken: dict[str, str] = {}
    for part in product.services:
        expose = part.spec.get("expose", {})
        if "host" not in expose:
            continue
        place = expose["host"] + expose.get("path", "").rstrip("/")
        if taken.setdefault(place, part.name) != part.name:
            cure = "give one of them a path or a host"
            raise product.mistake(part, ("expose",), f"{taken[place]} is at {place} too; {cure}")
