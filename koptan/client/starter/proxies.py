"""What a Compose file's own proxy publishes, so that `expose` can take its place."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field

from koptan.client.starter.roles import added_files
from koptan.kube.kinds import Obj
from koptan.tree import Tree

_SETTINGS = re.compile(r"(\.conf|\.template|Caddyfile)$")
_UPSTREAM = re.compile(r"\bupstream\s+(\S+)\s*\{[^{}]*?\bserver\s+([-\w.]+)(?::(\d+))?")
_LOCATION = re.compile(r"\blocation\s+([^{};]{1,200})\{((?:[^{}]|\{[^{}]*\})*)\}")
_PASS = re.compile(r"\bproxy_pass\s+http://([-\w.]+)(?::(\d+))?([^;\s]*)")
_CADDY = re.compile(r"\breverse_proxy\s+(?:http://)?([-\w.]+):(\d+)")
_GUARD = re.compile(r"(?i)auth_basic|auth_request|\bdeny\s+all|(basic|forward)_?auth|ip\w+list")


@dataclass
class ProxiedPath:
    host: str
    port: int
    path: str = ""


@dataclass
class ProxyConfig:
    routes: list[ProxiedPath] = field(default_factory=list)
    # Paths that it serves from a disk, and those whose requests it changes.
    from_disk: list[str] = field(default_factory=list)
    rewritten: list[str] = field(default_factory=list)
    is_guarded: bool = False


def proxy_of(service: Obj, image: str, tree: Tree, hosts: Collection[str]) -> ProxyConfig | None:
    """None unless it is nginx or Caddy, with nothing but settings that lead to these hosts."""
    if not image.startswith(("nginx", "caddy")):
        return None
    added = added_files(service, tree)
    files = {path: target for target, paths in added.items() for path in paths}
    if any(path.endswith(".html") for path in files):
        return None
    settings = [path for path in files if _SETTINGS.search(path) or "/etc/" in files[path]]
    text = "\n".join(tree.text(path)[:65536] for path in settings)
    proxy = read_settings(text)
    proxy.routes = [route for route in proxy.routes if route.host in hosts]
    return proxy if proxy.routes else None


def read_settings(text: str) -> ProxyConfig:
    text = re.sub(r"#.*", "", text)
    proxy = ProxyConfig(is_guarded=bool(_GUARD.search(text)))
    upstreams = {name: (host, port) for name, host, port in _UPSTREAM.findall(text)}
    for place, body in _LOCATION.findall(text):
        path = place.split()[-1] if place.split() else ""
        if passed := _PASS.search(body):
            host, port = upstreams.get(passed[1], (passed[1], passed[2]))
            is_plain = path.startswith("/") and not place.startswith("~")
            if not is_plain or passed[3] not in ("", path) or "rewrite" in body:
                proxy.rewritten.append(path)
            proxy.routes.append(
                ProxiedPath(host, int(port or 80), path.rstrip("/") if is_plain else "")
            )
        elif re.search(r"\b(alias|root)\s", body) and "acme-challenge" not in path:
            proxy.from_disk.append(path)
    proxy.routes += [ProxiedPath(host, int(port)) for host, port in _CADDY.findall(text)]
    return proxy


def of_labels(name: str, labels: Obj) -> ProxyConfig:
    """What Traefik is told to do for this container."""
    text = "\n".join(f"{key}={value}" for key, value in labels.items() if key.startswith("traefik"))
    if ".rule=" not in text or "traefik.enable=false" in text:
        return ProxyConfig()
    port = re.search(r"(?:server|traefik)\.port=(\d+)", text)
    path = re.search(r"PathPrefix\(`(/[^`]*)`\)", text)
    route = ProxiedPath(name, int(port[1]) if port else 0, path[1].rstrip("/") if path else "")
    rewritten = [route.path] if re.search("(?i)stripprefix|replacepath", text) else []
    is_guarded = bool(_GUARD.search(text) or re.search(r"middlewares=.*auth", text))
    return ProxyConfig([route], [], rewritten, is_guarded)
