"""Are the CRDs there, and as new as this program?"""

from collections.abc import AsyncIterator, Iterator

import yaml

from koptan.install import manifests
from koptan.install.doctor.findings import DoctorFinding, failure, ok
from koptan.kube import kinds
from koptan.kube.client import Client
from koptan.kube.kinds import Obj

_CURE = (
    "install or upgrade the chart, or run:"
    " koptan manifests --crds-only | kubectl apply --server-side --force-conflicts -f -"
)


async def check(client: Client) -> AsyncIterator[DoctorFinding]:
    missing: list[str] = []
    lacking: list[str] = []
    # The chart's, as to make them from the models takes several times as long.
    for wanted in yaml.load_all(manifests.crds(), yaml.CSafeLoader):
        kind = wanted["spec"]["names"]["kind"]
        if live := await client.get(kinds.CRD, "", wanted["metadata"]["name"]):
            lacking += _absent_fields(_schema(wanted), _schema(live), kind)
        else:
            missing.append(kind)
    if missing:
        yield failure(f"there is no CRD for {', '.join(missing)}", _CURE)
    if lacking:
        more = f" and {len(lacking) - 3} more" if len(lacking) > 3 else ""
        yield failure(f"the CRDs are older, and drop {', '.join(lacking[:3])}{more}", _CURE)
    if not missing and not lacking:
        yield ok("all are installed and current")


def _schema(crd: Obj) -> Obj:
    schemas = (v["schema"]["openAPIV3Schema"] for v in crd["spec"]["versions"] if v["name"] == "v1")
    return next(schemas, {})


def _absent_fields(wanted: Obj, live: Obj, path: str) -> Iterator[str]:
    if "items" in wanted:
        yield from _absent_fields(wanted["items"], live.get("items", {}), path)
    for name, schema in wanted.get("properties", {}).items():
        if name in live.get("properties", {}):
            yield from _absent_fields(schema, live["properties"][name], f"{path}.{name}")
        else:
            yield f"{path}.{name}"
