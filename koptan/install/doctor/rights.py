"""May the operator's ServiceAccount do all that the chart would grant it?"""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator
from itertools import product

import yaml

from koptan.install import manifests
from koptan.install.doctor.findings import DoctorFinding, failure, ok
from koptan.install.doctor.installation import Installation
from koptan.kube.client import Client
from koptan.kube.kinds import ACCESS_REVIEW, TOKEN_REVIEW, Obj

_REVIEWS_AT_ONCE = 10


async def check(client: Client, operator: Installation) -> AsyncIterator[DoctorFinding]:
    account = operator.pod_spec.get("serviceAccountName", "default")
    accounts = ["system:serviceaccounts", f"system:serviceaccounts:{operator.namespace}"]
    subject = {
        "user": f"system:serviceaccount:{operator.namespace}:{account}",
        "groups": [*accounts, "system:authenticated"],
    }
    turns = asyncio.Semaphore(_REVIEWS_AT_ONCE)

    async def is_allowed(need: Obj) -> bool:
        async with turns:
            spec = {**subject, "resourceAttributes": need}
            review = await client.create(ACCESS_REVIEW, {"metadata": {}, "spec": spec})
        return bool(review["status"]["allowed"])

    needs = list(_needs(operator))
    await is_allowed(needs[0])  # if the user may not ask, learn it from one request
    denied: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for need, allowed in zip(needs, await asyncio.gather(*map(is_allowed, needs)), strict=True):
        if not allowed:
            denied[need["namespace"]][_spelled(need)].append(need["verb"])
    for namespace, resources in denied.items():
        lacks = [f"{'/'.join(verbs)} {resource}" for resource, verbs in resources.items()]
        more = f", and {len(lacks) - 4} more" if len(lacks) > 4 else ""
        place = f"in namespace {namespace}" if namespace else "across the cluster"
        yield failure(
            f"ServiceAccount {account} may not {', '.join(lacks[:4])}{more} {place}",
            "upgrade the chart; its roles follow its values, but not extraArgs or extraEnv",
        )
    if not denied:
        yield ok(f"ServiceAccount {account} has every right that it needs")


def _needs(operator: Installation) -> Iterator[Obj]:
    settings = operator.settings
    rules = {
        obj["metadata"]["name"]: obj.get("rules", [])
        for obj in yaml.safe_load_all(manifests.RENDERED.read_text())
        if obj["kind"] in ("Role", "ClusterRole")
    }
    for namespace in settings.watch_namespace or [""]:
        yield from _attributes(rules["koptan-operator-work"], namespace)
        if account := settings.registry_service_account:
            tokens = _rule("", "serviceaccounts/token", "create") | {"resourceNames": [account]}
            yield from _attributes([tokens], namespace)
    if settings.leader_elect:
        yield from _attributes(rules["koptan-operator-election"], operator.namespace)
    if settings.require_namespace_consent:
        yield from _attributes([_rule("", "namespaces", "list", "watch")], "")
    if settings.metrics_bind_address and settings.metrics_secure:
        reviews = [_rule(k.group, k.plural, "create") for k in (TOKEN_REVIEW, ACCESS_REVIEW)]
        yield from _attributes(reviews, "")


def _rule(group: str, resource: str, *verbs: str) -> Obj:
    return {"apiGroups": [group], "resources": [resource], "verbs": verbs}


def _attributes(rules: list[Obj], namespace: str) -> Iterator[Obj]:
    for rule in rules:
        names = rule.get("resourceNames", [""])
        for group, path, verb, name in product(
            rule["apiGroups"], rule["resources"], rule["verbs"], names
        ):
            resource, _, subresource = path.partition("/")
            what = {"group": group, "resource": resource, "subresource": subresource, "name": name}
            yield {**what, "verb": verb, "namespace": namespace}


def _spelled(need: Obj) -> str:
    resource = ".".join(filter(None, (need["resource"], need["group"])))
    return "/".join(filter(None, (resource, need["subresource"])))
