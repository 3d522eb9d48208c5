"""Layouts and spellings of real applications, each reduced to what decides its plan."""

import pytest

from tests.support.building.trees import detected, planned

FLASK = {"requirements.txt": "flask", "app.py": "app = Flask(__name__)"}
DJANGO = {"requirements.txt": "django\ndjango-compressor", "manage.py": "", "shop/wsgi.py": ""}
JEKYLL = {"Gemfile": 'gem "github-pages"', "package.json": {"dependencies": {"primer": "1"}}}


def node(*packages, **scripts):
    return {"package.json": {"dependencies": dict.fromkeys(packages, "9"), "scripts": scripts}}


@pytest.mark.parametrize(
    ("files", "start"),
    [
        (FLASK | {"Procfile": '"web: gunicorn a:b" \r\n'}, "gunicorn a:b"),
        (FLASK | {"Procfile": "web:\xa0gunicorn\xa0a:b"}, "gunicorn a:b"),
        (FLASK | {"Procfile": "web: gunicorn \\\r\n  -w 2 \\\r\n  a:b"}, "gunicorn -w 2 a:b"),
        (FLASK | {"Procfile": "web: echo '# é' a#b # it's this"}, "echo '# é' a#b"),
        (FLASK | {"Procfile": "web: flask run -p 1 # mine"}, "flask run -p 1 --host 0.0.0.0"),
        (FLASK | {"Procfile": "web: bin/start-pgbouncer gunicorn a:b"}, "gunicorn a:b"),
        (FLASK | {"Procfile": "web: jemalloc.sh a", "jemalloc.sh": ""}, "jemalloc.sh a"),
        (node(start="node --env-file=.env a.js") | {".env": ""}, "node a.js"),
        (
            node(start="node --env-file=.env a.js") | {".env": "", ".dockerignore": ""},
            "node --env-file=.env a.js",
        ),
        (node("@adonisjs/core", build="a", start="node bin/a.js"), "node build/bin/a.js"),
        (node("hexo", build="hexo generate", start="hexo server"), "public/index.html"),
        (
            node("vitepress", **{"docs:build": "vitepress build docs"}),
            "docs/.vitepress/dist/index.html",
        ),
        (
            {"requirements.txt": "marimo", "app.py": "app = marimo.App()"},
            'marimo run app.py --host 0.0.0.0 --port "$PORT"',
        ),
        ({"requirements.txt": "panel", "app.py": "pn.serve(a)"}, "python app.py"),
        ({"main.ts": "Deno.serve(answer)"}, "deno run --allow-all main.ts"),
        (
            {"deno.json": {"tasks": {"build": "deno task lume"}}, "main.js": "customElements"},
            "_site/index.html",
        ),
        ({"config.toml": 'theme = "a"', "archetypes/default.md": ""}, "public/index.html"),
        (
            {
                "Cargo.toml": '[workspace]\nmembers = ["ctl", "web"]',
                "ctl/Cargo.toml": '[package]\nname = "ctl"',
                "web/Cargo.toml": '[package]\nname = "web"\n[dependencies]\naxum = "1"',
                **dict.fromkeys(("ctl/src/main.rs", "web/src/main.rs"), ""),
            },
            "web",
        ),
    ],
)
def test_what_is_started(files, start):
    assert detected(files).entrypoint == start


@pytest.mark.parametrize(
    ("files", "text", "is_there"),
    [
        (DJANGO | {"shop/settings/base.py": ""}, "SETTINGS_MODULE=shop.settings.base", True),
        (
            DJANGO | {"shop/settings.py": "STATIC_ROOT = 'a'\nCOMPRESS_OFFLINE = True"},
            "manage.py compress --force",
            True,
        ),
        (DJANGO | {"shop/settings.py": "STATIC_ROOT = 'a'"}, "compress --force", False),
        (FLASK | node(build="run-p build:*:dev", production="a"), "npm run production", True),
        (FLASK | node(build="vite build", prod="node a.js"), "npm run build", True),
        (FLASK | {"Aptfile": "// tools\nffmpeg, jq,\n"}, "recommends ffmpeg jq ", True),
        (JEKYLL | {"_config.yml": "sass:\n  load_paths:\n    - node_modules"}, "npm install", True),
        (JEKYLL | {"_config.yml": "exclude:\n  - node_modules"}, "npm install", False),
        (JEKYLL, "ARG PAGES_REPO_NWO=", True),
        (JEKYLL | {"_config.yml": "repository: a/b"}, "PAGES_REPO_NWO", False),
        ({"Gemfile": 'gem "image_processing"', "app.rb": ""}, "libvips42", True),
        (
            {"hugo.toml": "", ".github/workflows/hugo.yml": "env:\r\n  HUGO_VERSION: 0.140.2\r\n"},
            "hugo:v0.140.2",
            True,
        ),
    ],
)
def test_what_the_build_does(files, text, is_there):
    assert (text in planned(files).dockerfile) == is_there


@pytest.mark.parametrize(
    ("files", "is_kept"),
    [
        (node() | {"app.js": "process.loadEnvFile('.env.example')"}, True),
        (node("dotenv-safe") | {"app.js": ""}, True),
        (node("dotenv") | {"app.js": ""}, False),
    ],
)
def test_a_sample_file_is_in_the_image_if_the_server_loads_it(files, is_kept):
    assert ("!.env.example\n" in planned(files | {".env.example": ""}).dockerignore) == is_kept


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"Dockerfile": "FROM a AS amd64\nFROM a AS arm64"}, "build.target for another (amd64)"),
        ({"Dockerfile": "FROM node:16-buster\nRUN apt-get update"}, "buster, which has ended"),
        ({"_config.yml": "", "index.html": "---\nlayout: a\n---"}, "add a Gemfile"),
        (FLASK | {"compose.yml": "", "compose.pg.yml": ""}, "not used (nor compose.pg.yml)"),
    ],
)
def test_what_would_go_wrong_is_said(files, said):
    (note,) = (note for note in planned(files).notes if "no manifest" not in note)
    assert said in note
