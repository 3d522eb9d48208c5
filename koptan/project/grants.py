"""What a file asks to use. Whoever may push gets only what the Project was given."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from koptan.api.project import Allowed, ProjectSpec, ProjectStatus
from koptan.api.service import ServiceSpec
from koptan.kube.kinds import Obj
from koptan.project import members
from koptan.project.document import Mistake, Path
from koptan.project.members import Layered
from koptan.project.product import Part, Product
from koptan.reasons import Reason

# A field's name, and the list of `allow` for what it names.
_LISTS = {
    "host": "hosts",
    "hosts": "hosts",
    "redirectFrom": "hosts",
    "configMapRef": "configMaps",
    "serviceAccountName": "serviceAccounts",
    "claimName": "claims",
    "databases": "databases",
    "plugins": "plugins",
    "gateway": "gateways",
    "ingressClassName": "gateways",
}
# Their keys are the team's own words, or they name variables.
_PLAIN = ("env", "args", "annotations", "nodeSelector", "variables", "generatedSecrets")
_NO_PASSWORD = "expose.password=none"
# The object of each of a product's parts, by section and name.
Live = Mapping[tuple[str, str], Obj | None]


class Use(NamedTuple):
    among: str  # the list of `allow`
    name: str
    part: Part
    path: Path = ()


def lacking(product: Product, allowed: Allowed, own_host: str = "") -> list[Use]:
    given = allowed.wire()
    given["databases"] += [part.full_name for part in product.databases]
    given["hosts"].append(own_host)
    uses: list[Use] = []
    for part in product.services:
        uses += _uses(part, (), part.spec)
        uses += (Use("settings", f"{part.name}.{said}", part, at) for at, said in _guarded(part))
    return [use for use in uses if not _is_given(use, given[use.among])]


def lacking_for_changes(
    product: Product, spec: ProjectSpec, status: ProjectStatus, live: Live, services: Iterable[Obj]
) -> list[Use]:
    """What needs a grant only because of what runs. `services` are all of the Project's."""
    before = [members.former(status, name)[0].spec for name in status.former]
    before += [service["spec"] for service in services]
    uses = [*_opened(product, spec, status, live, before), *_added_extensions(product, live)]
    return [use for use in uses if use.name not in spec.allow.settings]


def refusal(product: Product, use: Use) -> Mistake:
    cause = (
        f"Project {product.project} was not given {use.name[:253]}; run `koptan deploy --grant`,"
        f" or add it to spec.allow.{use.among}"
    )
    if use.name.endswith(_NO_PASSWORD):
        cause = f"it would have no password, in a Project that has one. {cause}"
    return product.mistake(use.part, use.path, cause, Reason.NOT_ALLOWED)


def _is_given(use: Use, given: list[str]) -> bool:
    suffixes = tuple(one[1:] for one in given if use.among == "hosts" and one.startswith("*."))
    return use.name in given or use.name.endswith(suffixes)


def _guarded(part: Part) -> Iterator[tuple[Path, str]]:
    """The settings that lift a protection, or reach nodes and issuers that are kept for others."""
    pod = part.spec.get("pod", {})
    if pod.get("restricted") is False:
        yield ("pod", "restricted"), "pod.restricted=false"
    if pod.get("runAsUser") == 0:
        yield ("pod", "runAsUser"), "pod.runAsUser=0"
    for label, value in pod.get("nodeSelector", {}).items():
        yield ("pod", "nodeSelector", label), f"pod.nodeSelector.{label}={value}"
    for index, toleration in enumerate(pod.get("tolerations", [])):
        terms = ",".join(f"{name}:{value}" for name, value in toleration.items())
        yield ("pod", "tolerations", index), f"pod.tolerations={terms}"
    if issuer := part.spec.get("expose", {}).get("tls", {}).get("clusterIssuer"):
        yield ("expose", "tls", "clusterIssuer"), f"expose.tls.clusterIssuer={issuer}"
    for index, volume in enumerate(part.spec.get("volumes", [])):
        if volume.get("backup", {}).get("enabled") is False:
            yield ("volumes", index, "backup"), f"volumes.{volume['name']}.backup.enabled=false"


def _opened(
    product: Product, spec: ProjectSpec, status: ProjectStatus, live: Live, before: list[Obj]
) -> Iterator[Use]:
    """Where one service has a password, no push alone publishes a service without one."""
    if not any(map(_has_password, [*before, *(part.spec for part in product.services)])):
        return
    for part in product.services:
        present = Layered()
        if stored := live.get((part.section, part.name)):
            present = Layered.of(stored)
        elif part.full_name in status.former:
            present = members.former(status, part.full_name)[0]
        wanted = present.following(members.said_of(part, spec), ServiceSpec)
        if _is_open(wanted.spec) and not (stored and _is_open(present.spec)):
            yield Use("settings", f"{part.name}.{_NO_PASSWORD}", part, ("expose",))


def _has_password(spec: Obj) -> bool:
    return "password" in spec.get("expose", {})


def _is_open(spec: Obj) -> bool:
    return "expose" in spec and not _has_password(spec)


def _added_extensions(product: Product, live: Live) -> Iterator[Use]:
    """An extension restarts a running server on another image, and can't be taken away again."""
    for part in product.databases:
        if not (stored := live.get((part.section, part.name))):
            continue
        has = stored["spec"].get("extensions", []) + stored.get("status", {}).get("extensions", [])
        for name in part.spec.get("extensions", []):
            if name not in has:
                yield Use("settings", f"{part.name}.extensions={name}", part, ("extensions",))


def _uses(part: Part, path: Path, value: Any, among: str = "") -> Iterator[Use]:
    """Any field with `secret` in its name counts, so that a new one is closed from the start."""
    if path == ("pod", "annotations"):
        # By these a Pod gets a cloud's role or a vault's secrets.
        for name, text in value.items():
            yield Use("podAnnotations", f"{name}={text}", part, (*path, name))
    elif path and path[-1] in _PLAIN:
        return
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from _uses(part, (*path, index), item, among)
    elif isinstance(value, dict) and among and "name" in value:
        name = "/".join(filter(None, (value.get("namespace"), value["name"])))
        yield Use(among, name, part, path)
    elif isinstance(value, dict):
        for key, inner in value.items():
            kind = "secrets" if "secret" in key.lower() else _LISTS.get(key, "")
            yield from _uses(part, (*path, key), inner, kind)
    elif among and isinstance(value, str):
        yield Use(among, value, part, path)
