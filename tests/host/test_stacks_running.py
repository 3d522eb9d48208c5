"""What shows only in a running image: kept data, published settings, sockets and shells."""

import socket

import pytest

from koptan.shell import ShellLine
from koptan.stacks import Options
from koptan.stacks.local import LocalTree
from koptan.stacks.needs.detect import find_needs
from tests.support.building.buildah import Buildah
from tests.support.building.container import Container
from tests.support.building.projects import Project, publisher
from tests.support.stand_ins.whole_debian import stand_in

pytestmark = pytest.mark.slow

PUBLIC = {"Host": "shop.example.com"}
SETTINGS = """
from pathlib import Path
BASE_DIR = Path(__file__).resolve().parent.parent
SECRET_KEY = "in-the-repository"\r
DEBUG = True
ALLOWED_HOSTS = []
INSTALLED_APPS = ["django.contrib.staticfiles", "django.contrib.sessions"]
MIDDLEWARE = ["django.middleware.common.CommonMiddleware"]
DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": BASE_DIR / "db.sqlite3"}}
ROOT_URLCONF, STATIC_URL, STATICFILES_DIRS = "shop.urls", "/static/", [BASE_DIR / "styles"]
MEDIA_ROOT = BASE_DIR / "media"
MEDIA_URL, LANGUAGE_CODE, LOCALE_PATHS = "/media/", "fr", [BASE_DIR / "locale"]
ASGI_APPLICATION = "shop.asgi.application"
"""
URLS = """
from django.conf import settings
from django.conf.urls.static import static
from django.contrib.sessions.backends.db import SessionStore
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.http import JsonResponse
from django.urls import path
from django.utils.translation import gettext

def home(request):
    SessionStore().create()
    name = default_storage.save("a.txt", ContentFile("uploaded"))
    visits = SessionStore.get_model_class().objects.count()
    return JsonResponse([visits, settings.DEBUG, settings.SECRET_KEY, gettext("Pear")], safe=False)

urlpatterns = [path("", home)] + static(settings.MEDIA_URL, document_root=settings.MEDIA_ROOT)
"""
NAMED = 'import os\nos.environ.setdefault("DJANGO_SETTINGS_MODULE", "shop.settings")\n'
ASGI = """
from channels.generic.websocket import WebsocketConsumer
from channels.routing import ProtocolTypeRouter
from django.core.asgi import get_asgi_application
routes = {"http": get_asgi_application(), "websocket": WebsocketConsumer.as_asgi()}
application = ProtocolTypeRouter(routes)
"""
DJANGO = {
    "requirements.txt": "django\nchannels\n",
    "manage.py": NAMED + "import django.core.management as m\nm.execute_from_command_line()",
    "shop/asgi.py": NAMED + ASGI,
    "shop/settings.py": SETTINGS,
    "shop/urls.py": URLS,
    "styles/a.css": "p {}",
    "media/default.txt": "committed",
    "locale/fr/LC_MESSAGES/django.po": 'msgid ""\nmsgstr "Content-Type: text/plain; charset=UTF-8"'
    '\n\nmsgid "Pear"\nmsgstr "Poire"\n',
}
SOCKETIO = """
import os, flask, flask_socketio
app = flask.Flask(__name__)
app.secret_key = 'in-the-repository'
flask_socketio.SocketIO(app)
app.get("/")(lambda: [app.secret_key, os.environ.get("MODE")])
"""
SQLITE = """
const { DatabaseSync } = require("node:sqlite");
const notes = new DatabaseSync("notes.db");
notes.exec("CREATE TABLE IF NOT EXISTS visits (a)");
require("node:http").createServer((_, reply) => {
  const { lastInsertRowid } = notes.prepare("INSERT INTO visits VALUES (1)").run();
  reply.end(`${lastInsertRowid} ${process.env.MODE} ${process.env.SHOP}`);
}).listen(process.env.PORT);
"""


@pytest.fixture(scope="module")
def tools(tmp_path_factory, registry):
    with Buildah(tmp_path_factory.mktemp("buildah"), registry) as buildah:
        yield buildah, publisher(registry, stand_in)


@pytest.fixture
def project(tmp_path, tools):
    yield Project(tmp_path, *tools)
    tools[0]("rm", "--all")


def release(project):
    """The web process of a new release, with what was proposed, on the volumes of the last."""
    needs = find_needs(LocalTree(project.folder), Options(), project.plan)
    top = project.folder.parent
    volumes = {path: top / path.replace("/", "-") for path in needs.volumes}
    variables = dict.fromkeys(needs.generated_secrets, "random") | {"KOPTAN_HOSTS": PUBLIC["Host"]}

    def start(argv):
        return Container(
            project.buildah, "localhost/app", top / "app.log", variables, argv, volumes
        )

    if needs.release:
        with start(ShellLine(needs.release.command).argv()) as job:
            assert job.process.wait(60) == 0, job.log.read_text()
    return start(None)


def open_socket(app, path):
    link = socket.create_connection(("127.0.0.2", app.port), 20)
    link.sendall(
        f"GET {path} HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
        "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: a29wdGFuLWtvcHRhbi0xMg==\r\n\r\n".encode()
    )
    assert b" 101 " in link.recv(200)
    return link


def test_a_laptops_django_project_is_safe_to_publish_and_keeps_its_data(project):
    project.write(DJANGO).build()
    for visits in (1, 2):
        with release(project) as app:
            assert app.get("/", PUBLIC).json() == [visits, False, "random", "Poire"]
            paths = ("/static/a.css", "/media/default.txt", "/media/a.txt")
            assert [app.get(path, PUBLIC).text for path in paths] == [
                "p {}",
                "committed",
                "uploaded",
            ]
            assert app.get("/", {"Host": "other.example.com"}).status_code == 400
            open_socket(app, "/").close()


def test_flask_answers_beside_an_open_socket_after_its_profile(project):
    files = {"requirements.txt": "flask\nflask-socketio", "app.py": SOCKETIO}
    project.write(files | {".profile": "export MODE=live\r\n"}).build()
    with release(project) as app:
        app.get()
        with open_socket(app, "/socket.io/?EIO=4&transport=websocket"):
            assert app.get().json() == ["random", "live"]


def test_a_committed_database_fills_the_volume_once_and_bash_runs_the_line(project):
    files = {"package.json": {}, "server.js": SQLITE, "notes.db": b"", "env.sh": "export MODE=a"}
    files |= {"Procfile": "web: source env.sh; node server.js", ".profile.d/a.sh": "export SHOP=b"}
    project.write(files).build()
    for visits in (1, 2):
        with release(project) as app:
            assert app.get().text == f"{visits} a b"
            assert app.terminate() in (0, 143)


def test_collecting_keeps_the_entries_of_a_committed_manifest(project):
    storage = "django.contrib.staticfiles.storage.ManifestStaticFilesStorage"
    settings = f"STATIC_ROOT = 'kept'\nSTORAGES = {{'staticfiles': {{'BACKEND': '{storage}'}}}}"
    manifest = {"paths": {"old.css": "old.1.css"}, "version": "1.1", "hash": "1"}
    files = {name: text for name, text in DJANGO.items() if not name.startswith("locale")}
    files |= {"shop/settings.py": SETTINGS + settings, "kept/staticfiles.json": manifest}
    project.write(files).build()
    collected = project.buildah.run("localhost/app", "cat", "kept/staticfiles.json")
    assert '"old.1.css"' in collected and '"a.css"' in collected


def test_php_takes_its_user_ini(project):
    page = "<?php echo ini_get('upload_max_filesize');"
    project.write({"index.php": page, ".user.ini": "upload_max_filesize = 9M\r\n"}).serves("9M")


@pytest.mark.parametrize(
    "files",
    [
        {
            "requirements.txt": "flask",
            "Procfile": "web: python app.py",
            "app.py": "import flask, os\napp = flask.Flask('a')\napp.get('/')(lambda: 'open')\n"
            "app.run(port=int(os.environ['PORT']))",
        },
        {
            "package.json": {"dependencies": {"fastify": "5"}},
            "server.js": "require('fastify')().get('/', async () => 'open')"
            ".listen({ port: process.env.PORT });",
        },
    ],
    ids=["flask", "fastify"],
)
def test_a_server_that_asks_for_localhost_is_reached_from_outside(project, files):
    project.write(files).serves("open")
