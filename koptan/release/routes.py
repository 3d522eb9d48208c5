"""The core Service, and the Ingress or HTTPRoute that publishes it."""

from collections.abc import Sequence
from copy import deepcopy
from datetime import datetime
from fnmatch import fnmatchcase
from typing import NamedTuple
from urllib.parse import urlsplit

from koptan.api.base import seconds_since
from koptan.api.conditions import State
from koptan.api.pipeline import Expose, Gateway
from koptan.api.release import Address, RunSettings
from koptan.errors import Problem
from koptan.kube import kinds
from koptan.kube.kinds import Kind, Obj, key_of
from koptan.proxy import ports
from koptan.reasons import Reason
from koptan.release import app
from koptan.settings import Settings

NOT_ACCEPTED_YET = "the Gateway has yet to accept it"
_ANSWER_SECONDS = 60
_MOST_GATEWAY_HOSTS = 16
_APP_PROTOCOLS = {"http": "http", "h2c": "kubernetes.io/h2c"}
_TRAEFIK_SCHEME = "traefik.ingress.kubernetes.io/service.serversscheme"
ROUTE_KINDS = {kind.name: kind for kind in (kinds.INGRESS, kinds.HTTPROUTE)}


class Route(NamedTuple):
    hosts: list[str]
    path: str  # empty for the whole host
    url: str
    kind: Kind
    obj: Obj
    chosen_hosts: list[str]  # by the team, and not by the operator
    moved_hosts: list[str]  # those that only redirect

    @property
    def all_hosts(self) -> list[str]:
        return self.hosts + self.moved_hosts

    @property
    def places(self) -> list[str]:
        return [host + self.path for host in self.all_hosts]


def core_service(cd: Obj) -> Obj:
    # By name, so that old and new Pods both serve while the port changes.
    port = {
        "name": app.PORT_NAME,
        "port": app.SERVICE_PORT,
        "targetPort": app.PORT_NAME,
        "protocol": "TCP",
    }
    body = {"type": "ClusterIP", "selector": app.selector(cd), "ports": [port]}
    return app.child(kinds.CORE_SERVICE, cd, body)


def further_ports(*settings: RunSettings) -> list[Obj]:
    """Of the spec and of each release that may have Pods. The first of a number or a name wins."""
    found: list[Obj] = []
    for one in (port for each in settings for port in each.ports):
        if any(known["port"] == one.port for known in found):
            continue
        is_taken = any(known["name"] == one.name for known in found)
        name = f"{one.name}-{one.port}" if is_taken else one.name
        port = {"name": name, "port": one.port, "targetPort": one.port, "protocol": "TCP"}
        spoken = _APP_PROTOCOLS.get(one.protocol)
        found.append(port | {"appProtocol": spoken} if spoken else port)
    return found


def speaks_h2c(settings: RunSettings) -> bool:
    """Whether `ports` says so of the app's main port, as for gRPC."""
    return any((one.port, one.protocol) == (settings.port, "h2c") for one in settings.ports)


def mark_h2c(service: Obj) -> None:
    """Else a route speaks HTTP/1 to the app. Traefik reads appProtocol only for an HTTPRoute."""
    service["metadata"]["annotations"][_TRAEFIK_SCHEME] = "h2c"
    for port in service["spec"]["ports"]:
        if port["targetPort"] in (app.PORT_NAME, ports.GATE_NAME):
            port["appProtocol"] = _APP_PROTOCOLS["h2c"]


def gate_port(further: Sequence[Obj]) -> Obj:
    """The core Service's port that leads to the proxy's gate."""
    number = ports.gate(ports.first_free([one["port"] for one in further]))
    name = ports.GATE_NAME
    if any(one["name"] == name for one in further):
        name = f"{name}-{number}"
    return {"name": name, "port": number, "targetPort": ports.GATE_NAME, "protocol": "TCP"}


def leading_to(route: Obj, port: int) -> list[Obj]:
    """The rules of an Ingress or an HTTPRoute, with this port of the core Service."""
    rules: list[Obj] = deepcopy(route["spec"].get("rules", []))
    for rule in rules:
        for reference in rule.get("backendRefs", []):
            reference["port"] = port
        for path in rule.get("http", {}).get("paths", []):
            path["backend"]["service"]["port"] = {"number": port}
    return rules


def exposed_at(expose: Expose, address: Address, also: Sequence[str] = ()) -> Expose:
    """`expose` with a release's own address, which differs from it during a rollback."""
    place = {"host": address.host, "hosts": [*address.hosts, *also], "path": address.path}
    return expose.model_copy(update=place)


def route(cd: Obj, expose: Expose, settings: Settings) -> Route:
    first = expose.host or _default_host(cd, settings.apps_domain)
    hosts = list(dict.fromkeys([first, *expose.hosts]))
    moved = [host for host in dict.fromkeys(expose.redirect_from) if host not in hosts]
    for host in hosts + moved:
        _check_owner(host, key_of(cd).namespace, settings.apps_domain)
    _check_annotations(expose, settings)
    path = (expose.path or "").rstrip("/")
    if {".", ".."} & set(path.split("/")):
        raise Problem(
            Reason.SERVICE_FAILED,
            f"no route takes the path {path}; remove its dots",
            field="expose.path",
        )
    gateway = expose.gateway
    if not gateway and settings.gateway and not expose.ingress_class_name:
        namespace, name = settings.gateway.split("/")
        gateway = Gateway(name=name, namespace=namespace)
    if gateway:
        kind, obj = kinds.HTTPROUTE, _http_route(cd, hosts + moved, path, gateway)
    else:
        kind, obj = kinds.INGRESS, _ingress(cd, hosts + moved, path, expose, settings)
    if expose.annotations:
        obj["metadata"].setdefault("annotations", {}).update(expose.annotations)
    secure = expose.tls is not None or "tls" in obj["spec"]
    chosen = hosts if expose.host else expose.hosts
    url = _origin(first, secure, settings) + path
    return Route(hosts, path, url, kind, obj, chosen + moved, moved)


def state_of(route: Route, live: Obj, now: datetime) -> State:
    """A Gateway says only in the route's status whether it takes it."""
    published = State(True, Reason.ROUTED, f"Published at {route.url}")
    if route.kind != kinds.HTTPROUTE:
        return published
    gateway = route.obj["spec"]["parentRefs"][0]["name"]
    parents = live.get("status", {}).get("parents", [])
    said = [
        one
        for parent in parents
        if parent["parentRef"]["name"] == gateway
        for one in parent.get("conditions", [])
    ]
    current = [
        one
        for one in said
        if one.get("observedGeneration") in (None, live["metadata"]["generation"])
    ]
    for one in current:
        if one["type"] in ("Accepted", "ResolvedRefs") and one["status"] == "False":
            cause = (
                f'Gateway "{gateway}" refuses the route ({one["reason"]}): {one["message"][:300]}'
            )
            cure = (
                "its listener's allowedRoutes must admit this namespace, and its hostname the host"
            )
            return State(False, Reason.SERVICE_FAILED, f"{cause}; {cure}")
    if current:
        return published
    if said or seconds_since(live["metadata"]["creationTimestamp"], now) < _ANSWER_SECONDS:
        return published.adding(NOT_ACCEPTED_YET)
    cure = "check its name and namespace, and that its controller runs"
    return State(
        False, Reason.SERVICE_FAILED, f'Gateway "{gateway}" has not taken the route; {cure}'
    )


def held_places(cd: Obj) -> list[str]:
    """Each host that a CD holds, with its path."""
    status = cd.get("status", {})
    first = [urlsplit(status["url"]).hostname] if status.get("url") else []
    return list(status.get("hosts", first))


def hosts_of(obj: Obj) -> list[str]:
    """The hosts that an Ingress or an HTTPRoute answers for."""
    spec = obj.get("spec", {})
    return [*spec.get("hostnames", []), *(rule.get("host", "") for rule in spec.get("rules", []))]


def _origin(host: str, secure: bool, settings: Settings) -> str:
    if secure:
        return f"https://{host}:{settings.apps_https_port}".removesuffix(":443")
    return f"http://{host}:{settings.apps_http_port}".removesuffix(":80")


def _default_host(cd: Obj, domain: str) -> str:
    if not domain:
        cure = "set expose.host, or have an admin set --apps-domain"
        raise Problem(Reason.SERVICE_FAILED, f"expose needs a host: {cure}", field="expose.host")
    return f"{app.service_name(cd)}.{key_of(cd).namespace}.{domain}"


def _check_owner(host: str, namespace: str, domain: str) -> None:
    if not (domain and host.endswith(f".{domain}")):
        return
    *inner, owner = host.removesuffix(f".{domain}").split(".")
    if inner and owner != namespace:
        raise Problem(
            Reason.SERVICE_FAILED,
            f"hosts under {owner}.{domain} belong to namespace {owner};"
            f" set expose.host to one under {namespace}.{domain}",
            field="expose.host",
        )


def _check_annotations(expose: Expose, settings: Settings) -> None:
    """Some annotations let a team write the configuration of an Ingress that all teams share."""
    allowed = settings.allowed_ingress_annotations
    for name in expose.annotations:
        if not any(fnmatchcase(name, pattern) for pattern in allowed):
            raise Problem(
                Reason.SERVICE_FAILED,
                f"expose.annotations: {name} is not allowed; remove it, or have an admin add it"
                f" to allowedIngressAnnotations (now: {', '.join(allowed) or 'none'})",
            )


def _ingress(cd: Obj, hosts: list[str], path: str, expose: Expose, settings: Settings) -> Obj:
    name = key_of(cd).name
    backend = {"service": {"name": name, "port": {"number": app.SERVICE_PORT}}}
    paths = [{"path": path or "/", "pathType": "Prefix", "backend": backend}]
    rules = [{"host": host, "http": {"paths": paths}} for host in hosts]
    obj = app.child(kinds.INGRESS, cd, {"rules": rules})
    if ingress_class := expose.ingress_class_name or settings.ingress_class:
        obj["spec"]["ingressClassName"] = ingress_class
    secret = expose.tls and expose.tls.secret_name
    # The operator's issuer would overwrite a certificate that the team brought.
    issuer = (expose.tls and expose.tls.cluster_issuer) or (not secret and settings.cluster_issuer)
    annotations = dict(settings.ingress_annotations)
    if issuer:
        annotations["cert-manager.io/cluster-issuer"] = issuer
    if annotations:
        obj["metadata"]["annotations"] = annotations
    if expose.tls or issuer:
        obj["spec"]["tls"] = [{"hosts": hosts, "secretName": secret or f"{name}-tls"}]
    return obj


def _http_route(cd: Obj, hosts: list[str], path: str, gateway: Gateway) -> Obj:
    # Before the API server refuses it, as an Ingress that it replaces would be gone by then.
    if len(hosts) > _MOST_GATEWAY_HOSTS:
        raise Problem(
            Reason.SERVICE_FAILED,
            f"an HTTPRoute takes {_MOST_GATEWAY_HOSTS} hosts, and expose has {len(hosts)} with"
            " redirectFrom; remove some, or use an Ingress",
            field="expose.hosts",
        )
    rule: Obj = {"backendRefs": [{"name": key_of(cd).name, "port": app.SERVICE_PORT}]}
    if path:
        rule["matches"] = [{"path": {"type": "PathPrefix", "value": path}}]
    spec = {"parentRefs": [gateway.wire()], "hostnames": hosts, "rules": [rule]}
    return app.child(kinds.HTTPROUTE, cd, spec)
