"""What a Compose container is for: a database, a laptop's tool, a proxy, or an app."""

import posixpath
import re

from koptan.dockerfile import stages
from koptan.kube.kinds import Obj
from koptan.tree import Tree

ENGINE_OF = {
    **dict.fromkeys(("postgres", "postgresql", "postgis", "pgvector"), "postgres"),
    **dict.fromkeys(("redis", "valkey"), "valkey"),
    **dict.fromkeys(("mysql", "mariadb", "mysql-server"), "mysql"),
}
EXTENSION_OF = {"postgis": "postgis", "pgvector": "vector"}
# Servers that apps use: the port of each, and where it keeps its data.
SERVERS = {
    "mongo": (27017, "/data/db"),
    "rabbitmq": (5672, "/var/lib/rabbitmq"),
    "elasticsearch": (9200, "/usr/share/elasticsearch/data"),
    "meilisearch": (7700, "/meili_data"),
    "minio": (9000, "/data"),
    "memcached": (11211, ""),
    "nats": (4222, ""),
}
_LAPTOP_TOOLS = re.compile(
    r"adminer|pgadmin4?|pgweb|phpmyadmin|mongo-express|redis-?(commander|insight)|flower"
    r"|mailhog|mailpit|maildev|mailcatcher|smtp4dev|certbot"
    r"|playwright|cypress|selenium|storybook|e2e|(.*[-_])?tests?|(integration-)?test[-_].*"
)
# What Koptan does itself for a new Database.
_OF_THE_SERVER = re.compile(r"(?i)((create|alter) (database|user|role)|grant|flush|use)\b")


def image_name(service: Obj, tree: Tree) -> str:
    """Of a ready image, or of the one that a Dockerfile with one stage adds to."""
    image = service.get("image", "")
    if "build" in service:
        found = stages(tree.text(path)) if tree.is_file(path := dockerfile_of(service)) else []
        image = found[0].base if len(found) == 1 else ""
    return str(re.split("[:@]", image.rpartition("/")[2])[0])


def dockerfile_of(service: Obj) -> str:
    build = service["build"]
    return posixpath.normpath(f"{build['context']}/{build.get('dockerfile', 'Dockerfile')}")


def added_files(service: Obj, tree: Tree) -> dict[str, list[str]]:
    """The repository's files that a container mounts or copies, by where they go."""
    pairs = [(v["target"], v["source"]) for v in service.get("volumes", []) if v["type"] == "bind"]
    if "build" in service and tree.is_file(dockerfile_of(service)):
        for stage in stages(tree.text(dockerfile_of(service))):
            copies = [one.words for one in stage.instructions if one.keyword in ("COPY", "ADD")]
            folder = service["build"]["context"]
            pairs += [(words[-1], f"{folder}/{name}") for words in copies for name in words[:-1]]
    found: dict[str, list[str]] = {}
    for target, source in pairs:
        path = posixpath.normpath(source)
        inner = [posixpath.join(path, name) for name in tree.entries(path)] or [path]
        if not source.startswith(("/", "~")):
            found.setdefault(target, []).extend(filter(tree.is_file, inner[:20]))
    return found


def is_a_tool(name: str, image: str, service: Obj) -> bool:
    sources = [volume["source"] for volume in service.get("volumes", [])]
    return (
        any(map(_LAPTOP_TOOLS.fullmatch, (image, name)))
        or "flower" in (service.get("command") or [])
        or service.get("command") in (["true"], ["/bin/true"])  # it only holds a volume
        or image == "traefik"
        or any(source.endswith("docker.sock") for source in sources)
    )


def first_scripts(service: Obj, tree: Tree) -> list[str]:
    """Scripts that a database runs at its first start, and that do more than make it."""
    files = added_files(service, tree)
    scripts = [path for target in files if "initdb" in target for path in files[target]]
    return [
        path
        for path in scripts
        if len(text := tree.text(path)) > 4096 or not _only_makes_a_database(text)
    ]


def _only_makes_a_database(script: str) -> bool:
    statements = re.sub(r"--.*", "", script).split(";")
    return all(not one.strip() or _OF_THE_SERVER.match(one.strip()) for one in statements)


def host_names(name: str, service: Obj) -> list[str]:
    networks = (network or {} for network in service.get("networks", {}).values())
    aliases = [alias for network in networks for alias in network.get("aliases", [])]
    return [name, *filter(None, map(service.get, ("container_name", "hostname"))), *aliases]
