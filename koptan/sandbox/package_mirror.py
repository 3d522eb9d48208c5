"""Serves the packages of five registries from a folder, on loopback. It asks no other server."""

import base64
import hashlib
import html
import json
import re
import tarfile
import threading
from functools import lru_cache
from http import HTTPStatus
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote, unquote, urlsplit

from koptan.sandbox import cache
from koptan.sandbox.process import free_port

PYTHON, NPM, GO, CARGO, MAVEN = "python", "npm", "go", "cargo", "maven"
_MISSING = "The sandbox lacks this package; fetch it with: koptan sandbox packages FOLDER"


def mirror_setting(url: str) -> str:
    """For the operator's `--package-mirrors`. No npm package can be named `-`."""
    others = (f"{kind}={url}/-/{kind}" for kind in (GO, CARGO, MAVEN))
    return ",".join([f"pypi={url}/simple", f"npm={url}", *others])


def package_folder() -> Path:
    return cache.root() / "packages"


class PackageMirror(ThreadingHTTPServer):
    """In a `with` block, it answers at the addresses of `mirror_setting`."""

    request_queue_size = 128

    def __init__(self, folder: Path) -> None:
        super().__init__(("127.0.0.1", free_port()), _Handler)
        self.folder = folder
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def python_page(self, project: str) -> str:
        files = sorted((self.folder / PYTHON).glob("*"))
        own = [file for file in files if _project_of(file.name) == _normalized(project)]
        links = {file.name: f"/files/{quote(file.name)}#sha256={_sha256(file)}" for file in own}
        return "".join(f'<a href="{url}">{html.escape(name)}</a>' for name, url in links.items())

    def npm_document(self, name: str) -> dict[str, Any]:
        files = (self.folder / NPM).glob("*.tgz")
        own = [file for file in files if file.name.startswith(f"{npm_stem(name)}-")]
        versions = {}
        for manifest in map(_npm_manifest, own):
            if manifest["name"] == name:
                file = f"{name.rpartition('/')[2]}-{manifest['version']}.tgz"
                dist = manifest["dist"] | {"tarball": f"{self.url}/{name}/-/{file}"}
                versions[manifest["version"]] = manifest | {"dist": dist}
        if not versions:
            return {}
        latest = max(versions, key=lambda version: list(map(int, re.findall(r"\d+", version))))
        return {"name": name, "dist-tags": {"latest": latest}, "versions": versions}

    def cargo_index(self, name: str) -> str:
        if name == "config.json":
            return json.dumps({"dl": f"{self.url}/-/{CARGO}/{{crate}}/{{version}}.crate"})
        return "\n".join(file.read_text() for file in (self.folder / CARGO / name).glob("*.json"))

    def file(self, path: str) -> Path | None:
        *parents, name = path.split("/")
        match parents:
            case ["files"]:
                return self.folder / PYTHON / name
            case ["-", "go", *module]:
                return self.folder.joinpath(GO, "cache/download", *module, name)
            case ["-", "cargo", crate] if name.endswith(".crate"):
                return self.folder / CARGO / crate.lower() / name
            case ["-", "maven", *group]:
                # Maven keeps this file under the name of the repository that it came from.
                folder = self.folder.joinpath(MAVEN, *group)
                listings = folder.glob("maven-metadata-*.xml")
                return next(listings, None) if name == "maven-metadata.xml" else folder / name
            case [scope, _, "-"]:
                return self.folder / NPM / f"{scope.removeprefix('@')}-{name}"
            case [_, "-"]:
                return self.folder / NPM / name
        return None


class _Handler(SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: PackageMirror

    def log_message(self, format: str, *args: Any) -> None:
        pass

    def do_GET(self) -> None:
        path = self._path()
        if self.translate_path(self.path):
            super().do_GET()
        elif path.startswith("simple/"):
            self._answer("text/html", self.server.python_page(path.removeprefix("simple/")))
        elif path.startswith(f"-/{CARGO}/"):
            self._answer("text/plain", self.server.cargo_index(path.rpartition("/")[2]))
        else:
            document = self.server.npm_document(path)
            self._answer("application/json", json.dumps(document) if document else "")

    def translate_path(self, path: str) -> str:
        file = self.server.file(self._path())
        return str(file) if file and file.is_file() else ""

    def _path(self) -> str:
        """Empty for one that could lead out of the folder."""
        path = unquote(urlsplit(self.path).path).strip("/")
        return "" if ".." in path.split("/") else path

    def _answer(self, content_type: str, text: str) -> None:
        if not text:
            self.send_error(HTTPStatus.NOT_FOUND, _MISSING)
            return
        self.send_response(HTTPStatus.OK)
        self.send_header("Content-Type", content_type)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())


def npm_stem(name: str) -> str:
    """How `npm pack` begins the name of a package's file."""
    return name.removeprefix("@").replace("/", "-")


def _normalized(project: str) -> str:
    return re.sub(r"[-_.]+", "-", project).lower()


def _project_of(file: str) -> str:
    return _normalized(file.partition("-")[0] if file.endswith(".whl") else file.rpartition("-")[0])


@lru_cache(4096)
def _sha256(file: Path) -> str:
    return hashlib.sha256(file.read_bytes()).hexdigest()


@lru_cache(4096)
def _npm_manifest(file: Path) -> dict[str, Any]:
    digest = base64.b64encode(hashlib.sha512(file.read_bytes()).digest()).decode()
    with tarfile.open(file) as archive:
        for member in archive:
            content = archive.extractfile(member)
            if content and member.name.partition("/")[2] == "package.json":
                return {**json.load(content), "dist": {"integrity": f"sha512-{digest}"}}
    return {"name": ""}
