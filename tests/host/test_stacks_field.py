"""Repositories as people really have them, built on a whole Debian and asked over HTTP."""

import re

import pytest

from tests.support.building.buildah import Buildah
from tests.support.building.projects import Project, publisher
from tests.support.servers.website import Website
from tests.support.stand_ins.whole_debian import stand_in

pytestmark = pytest.mark.slow

HTTPS = {"X-Forwarded-Proto": "https", "Host": "shop.example.com"}
FLASK = """
import flask, subprocess
app = flask.Flask(__name__)
app.get("/")(lambda: {})
"""
DJANGO = {
    "requirements.txt": "django\ndjango-environ\nwhitenoise\n",
    "manage.py": "import os, django.core.management as m\n"
    'os.environ.setdefault("DJANGO_SETTINGS_MODULE", "site1.settings.local")\n'
    "m.execute_from_command_line()\n",
    "site1/wsgi.py": "import os, django.core.wsgi as w\n"
    'os.environ.setdefault("DJANGO_SETTINGS_MODULE", "site1.settings.live")\n'
    "application = w.get_wsgi_application()\n",
    "site1/urls.py": "urlpatterns = []",
    "site1/settings/local.py": "import only_on_my_laptop",
    "site1/settings/live.py": "from .common import *\nSTATIC_ROOT = '/app/collected'\n"
    "MIDDLEWARE = ['whitenoise.middleware.WhiteNoiseMiddleware']\n",
    "site1/settings/common.py": """
import os, environ
env = environ.Env()
SECRET_KEY = env("APP_SECRET")
DATABASES = {"default": env.db()}
SENTRY = env("SENTRY_DSN")
EMAIL_PORT = int(os.environ["MAIL_PORT"])
ALLOWED_HOSTS = os.getenv("HOSTS").split(",")
ROOT_URLCONF, STATIC_URL, STATICFILES_DIRS = "site1.urls", "/static/", ["/app/styles"]
INSTALLED_APPS = ["django.contrib.staticfiles"]
""",
    "styles/a.css": "p {}",
}


@pytest.fixture(scope="module")
def publish(registry):
    return publisher(registry, stand_in)


@pytest.fixture(scope="module")
def buildah(tmp_path_factory, registry):
    with Buildah(tmp_path_factory.mktemp("buildah"), registry) as tool:
        yield tool


@pytest.fixture
def project(tmp_path, buildah, publish):
    yield Project(tmp_path, buildah, publish)
    buildah("rm", "--all")


def test_listed_packages_are_installed_from_files_as_windows_saves_them(project):
    output = (
        'subprocess.check_output("pdftotext -v 2>&1; jq --version; tree --version", shell=True)'
    )
    project.write(
        {
            "Aptfile": "\ufeff# For PDF files\r\nPoppler-Utils\r\n\r\njq  # JSON\r\n",
            "Requirements.txt": "flask\r\n".encode("utf-16"),
            "Procfile.txt": "web: gunicorn --timeout 300 app:app\r\n",
            "package.json": "",
            "app.py": FLASK.format(output),
        }
    )
    project.build(packages=("tree",))
    with project.start() as app:
        assert re.search(r"pdftotext version.*jq-.*tree v", app.get().text, re.DOTALL)
        assert "300" in app.config["Cmd"] and not app.has("/tmp/apt")


def test_apt_asks_the_mirror_in_place_of_debian(project):
    project.write({"Aptfile": "jq", "server.js": ""})
    with Website() as mirror:
        done = project.build(args={"KOPTAN_APT_MIRROR": f"{mirror.url}/debian"}, check=False)
    asked = [request.path for request in mirror.requests]
    assert "/debian/dists/bookworm/InRelease" in asked, done.stdout
    assert done.returncode and "deb.debian.org/debian bookworm" not in done.stdout


def test_a_package_with_no_wheel_gets_a_compiler_that_the_image_does_not_keep(project):
    project.write({"requirements.txt": "flask\nnetifaces==0.11.0"})
    project.write({"app.py": FLASK.format("__import__('netifaces').interfaces()")})
    assert not project.serves("lo").has("/usr/bin/gcc")


def test_puppeteer_prints_a_pdf_as_the_apps_user(project):
    server = """
require("node:http").createServer(async (_, reply) => {
  const quiet = ["--no-sandbox", "--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND"];
  const browser = await require("puppeteer").launch({ args: quiet, timeout: 0 });
  const pdf = await (await browser.newPage()).pdf({ timeout: 0 });
  await browser.close();
  reply.end(pdf);
}).listen(process.env.PORT);
"""
    project.write({"package.json": {"dependencies": {"puppeteer": "^24"}}, "server.js": server})
    project.serves("%PDF-")


def test_a_public_variable_and_a_committed_file_reach_the_page_and_a_change_rebuilds(project):
    project.write(
        {
            "package.json": {"scripts": {"build": "vite build"}, "devDependencies": {"vite": "^6"}},
            "vite.config.js": "export default { base: '/team/board/' }",
            "index.html": "%VITE_API% and %VITE_FILE%<script type=module src=/a.js></script>",
            "a.js": "document.title = 'built'",
            ".env.production": "VITE_FILE=from the file\r\nVITE_API=overridden\r\n",
        }
    )
    project.build(public={"VITE_API": "one"}, layers=True)
    value = "Grüße 🎉 it's `id`; a=b"
    redone = project.rebuilt_steps(public={"VITE_API": value})
    assert not any("npm install" in step for step in redone)
    with project.start() as app:
        assert app.get().headers["location"] == "/team/board/"
        page = app.get("/team/board/orders/7").text
        assert f"{value} and from the file" in page
        assert "built" in app.get(re.search(r'src="([^"]+)"', page)[1]).text


def test_django_collects_with_the_servers_settings_and_without_their_values(project):
    project.write(DJANGO).build()
    real = {"APP_SECRET": "s", "DATABASE_URL": "sqlite://", "MAIL_PORT": "25", "HOSTS": "*"}
    with project.start(**real, SENTRY_DSN="") as app:
        assert app.get("/static/a.css").text == "p {}"
        assert not any("APP_SECRET" in item for item in app.config["Env"])


def test_static_files_that_cannot_be_collected_fail_the_build_by_name(project):
    live = DJANGO["site1/settings/live.py"] + "KEY = os.environ['PAY' + '_KEY']"
    done = project.write(DJANGO | {"site1/settings/live.py": live}).build(check=False, layers=True)
    assert done.returncode and "KeyError: 'PAY_KEY'" in done.stdout


def test_assets_that_call_python_are_built_beside_it(project):
    scripts = {"build": "npm run version", "version": "python -m flask --version > built.txt"}
    project.write({"requirements.txt": "flask", "package.json": {"scripts": scripts}})
    project.write({"app.py": FLASK.format("open('built.txt').read()"), ".env": "A=1"})
    app = project.serves("Werkzeug")
    assert not app.has("/opt/node") and not app.has("/app/.env")


@pytest.mark.parametrize(
    "files",
    [
        {
            "requirements.txt": "fastapi",
            "main.py": "import fastapi\napp = fastapi.FastAPI()\napp.get('/items/')(lambda: 1)",
        },
        {
            "requirements.txt": "flask",
            "main.py": "import flask\napp = flask.Flask('a')\napp.get('/items/')(lambda: '')",
        },
        {
            "requirements.txt": "flask\nwaitress",
            "main.py": "import flask\napp = flask.Flask('a')\napp.get('/items/')(lambda: '')",
            "Procfile": "web: waitress-serve main:app",
        },
        {"items/index.php": "", "index.php": ""},
    ],
    ids=["uvicorn", "gunicorn", "waitress", "apache"],
)
def test_a_redirect_keeps_the_scheme_that_the_proxy_forwards(project, files):
    project.write(files).build()
    with project.start() as app:
        assert app.get("/items", HTTPS).headers["location"] == "https://shop.example.com/items/"
        assert app.get("/items").headers["location"].startswith("http://")


def test_gradio_listens_where_the_pod_is_asked(project):
    page = "import gradio\ngradio.Interface(str.upper, 'text', 'text', title='Shout').launch()"
    project.write({"requirements.txt": "gradio", "app.py": page}).build()
    with project.start(GRADIO_ANALYTICS_ENABLED="False") as app:
        assert "Shout" in app.get().text


def test_pdm_installs_its_lock(project):
    pyproject = '[project]\nname = "a"\nversion = "1"\nrequires-python = ">=3.12"\n'
    pyproject += 'dependencies = ["bottle{}"]\n[tool.pdm]\ndistribution = false\n'
    page = "import bottle\napp = bottle.Bottle()\napp.get('/')(lambda: bottle.__version__)"
    project.write({"pyproject.toml": pyproject.format("==0.13.1"), "app.py": page})
    project.prepare("python:3.12-slim", "pip install -q 'pdm[locked]'; pdm lock")
    project.write({"pyproject.toml": pyproject.format(">=0.12")}).serves("0.13.1")


def test_next_standalone_serves_its_files_on_every_address(project):
    scripts = {"build": "next build", "start": "node .next/standalone/server.js"}
    needs = {"next": "^15", "react": "^19", "react-dom": "^19"}
    project.write(
        {
            "package.json": {"scripts": scripts, "dependencies": needs},
            "next.config.mjs": "export default { output: 'standalone' }",
            "pages/index.js": "export default () => <p>{process.env.NEXT_PUBLIC_NAME}</p>",
            "public/robots.txt": "Allow",
        }
    )
    project.build(public={"NEXT_PUBLIC_NAME": "Café"})
    with project.start(HOSTNAME="localhost") as app:
        page = app.get().text
        assert "<p>Café</p>" in page and app.get("/robots.txt").text == "Allow"
        assert app.get(re.search(r'src="(/_next/static/[^"]+)"', page)[1]).status_code == 200


def test_nest_starts_from_where_a_stray_file_moved_its_output(project):
    nest = dict.fromkeys(("@nestjs/common", "@nestjs/core", "@nestjs/platform-express"), "^11")
    main = """
import { Module } from "@nestjs/common";
import { NestFactory } from "@nestjs/core";
@Module({}) class Empty {}
NestFactory.create(Empty).then((app) => app.listen(process.env.PORT!));
"""
    settings = {"module": "commonjs", "target": "es2022", "outDir": "dist", "skipLibCheck": True}
    project.write(
        {
            "package.json": {
                "scripts": {"build": "nest build", "start:prod": "node dist/main"},
                "dependencies": nest | {"reflect-metadata": "*", "rxjs": "^7"},
                "devDependencies": {"@nestjs/cli": "^11", "@types/node": "^22", "typescript": "^5"},
            },
            "tsconfig.json": {"compilerOptions": settings | {"experimentalDecorators": True}},
            "src/main.ts": main,
            "tools/seed.ts": "export {};",
        }
    )
    assert project.serves("Cannot GET /").has("/app/dist/src/main.js")


def test_php_gets_its_extensions_and_assets_that_call_it(project):
    console = "<?php require 'vendor/autoload.php'; file_put_contents('public/made.txt', 'made');"
    project.write(
        {
            "composer.json": {"require": {"ext-intl": "*", "ext-ldap": "*"}},
            "package.json": {"scripts": {"build": "node bundle.js"}},
            "bundle.js": "require('child_process').execSync('php artisan routes')",
            "artisan": console,
            "public/index.php": "<?php echo ldap_escape('a'), $_SERVER['HTTPS'] ?? '';",
        }
    )
    project.build()
    with project.start() as app:
        assert app.get("/made.txt").text == "made"
        assert (app.get().text, app.get("/", HTTPS).text) == ("\\61", "\\61on")


def test_rails_precompiles_with_node_and_without_its_variables(project):
    application = """
require "rails"
require "action_controller/railtie"

class Shop < Rails::Application
  config.eager_load = false
  config.public_file_server.enabled = true
  config.x.pay = ENV.fetch("PAY_KEY")
end
"""
    rakefile = """
require_relative "config/application"
task("assets:precompile") { sh "mkdir -p public && node -p 'require(`ms`)(60000)' > public/a.txt" }
"""
    project.write(
        {
            "Gemfile": 'gem "railties"\ngem "puma"\ngem "sprockets"\n',
            "package.json": {"dependencies": {"ms": "2.1.3"}},
            "app/assets/a.js": "",
            "bin/rails": 'APP_PATH = File.expand_path("../config/application", __dir__)\n'
            'require "rails/commands"\n',
            "config/application.rb": application,
            "config.ru": 'require_relative "config/application"\nrun Shop.initialize!\n',
            "Rakefile": rakefile,
        }
    )
    project.prepare("ruby:3.3", "bundle lock --local").build()
    with project.start(PAY_KEY="real", SECRET_KEY_BASE="real") as app:
        assert app.get("/a.txt").text == "1m\n"
        assert not app.has("/app/node_modules")


def test_a_deep_command_of_a_go_workspace_gets_its_packages(project):
    main = project.example("go").folder / "main.go"
    source = main.read_text()
    main.unlink()
    (project.folder / "go.mod").unlink()
    project.write({"go.work": "go 1.24\nuse ./services/api\n", "packages.txt": "jq"})
    project.write({"services/api/go.mod": "module test/api\ngo 1.24"})
    project.write({"services/api/cmd/server/main.go": source})
    (project.folder / "templates").rename(project.folder / "services/api/templates")
    assert project.serves("Hello from Go").has("/usr/bin/jq")


def test_hugo_is_built_by_its_npm_script_with_what_that_installs(project):
    scripts = {"start": "hugo server", "build": "semver 1.2.3 > content/v.txt && hugo -d out"}
    project.example("hugo")
    project.write({"package.json": {"scripts": scripts, "devDependencies": {"semver": "^7"}}})
    project.build(public={"HUGO_BASEURL": "https://notes.example.com/"})
    with project.start() as app:
        assert 'href="https://notes.example.com/"' in app.get().text
        assert app.get("/v.txt").text == "1.2.3\n"


def test_hugo_without_its_theme_fails_the_build(project):
    (project.example("hugo").folder / "layouts/index.html").unlink()
    done = project.build(check=False)
    said = [line for line in done.stdout.splitlines() if "STEP" not in line]
    assert done.returncode and any("set source.submodules" in line for line in said)


def test_deno_runs_with_the_packages_that_the_build_fetched(project):
    settings = '{\r\n// Ours\r\n"imports": {"hono": "npm:hono@^4",},\r\n}'
    main = "import { Hono } from 'hono';\nexport default new Hono().get('/', (c) => c.text('Hi'));"
    project.write({"deno.jsonc": settings, "src/main.ts": main}).build()
    with project.start() as app:
        assert app.get().text == "Hi" and "Download" not in app.log.read_text()
        assert app.has("/deno-dir/npm/registry.npmjs.org/hono")


def test_an_elixir_umbrella_is_released_under_its_name(project):
    web = project.example("elixir").folder / "apps/hello"
    web.mkdir(parents=True)
    for name in ("mix.exs", "lib"):
        (project.folder / name).rename(web / name)
    umbrella = """defmodule All.MixProject do
  use Mix.Project
  def project, do: [apps_path: "apps", version: "1.0.0", releases: releases()]
  defp releases, do: [shop: [applications: [hello: :permanent]]]
end
"""
    project.write({"mix.exs": umbrella, "Procfile": "web: mix run --no-halt"})
    assert project.serves("Hello from Elixir").has("/app/bin/shop")
