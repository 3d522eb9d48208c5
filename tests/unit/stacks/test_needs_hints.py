"""Needs that no manifest states, and that other files of a repository give away."""

import shlex

import pytest

from koptan.stacks import Options, plan
from koptan.stacks.needs.detect import find_needs
from tests.support.building.trees import Link, MemoryTree

OWN = {"Dockerfile": "FROM a\n"}
PG = OWN | {"package.json": {"dependencies": {"pg": "8"}}}
NGINX = "FROM nginx:alpine\n"
ASPNET = "FROM mcr.microsoft.com/dotnet/aspnet:{} AS base\nEXPOSE 80 443\n{}\nFROM base"
COMPOSE = "services:\n  db:\n    ports: ['81:82']\n  web:\n    build: .\n    {}\n"


def needs_of(files):
    tree = MemoryTree(files)
    return find_needs(tree, Options(), plan(tree, Options()))


def values(found):
    return {name: one.value for name, one in found.items()}


@pytest.mark.parametrize(
    ("files", "port"),
    [
        ({"Dockerfile": NGINX + "COPY dist /usr/share/nginx/html"}, 80),
        ({"Dockerfile": "ARG V=8.3\nFROM php:${V}-apache AS a\nFROM a"}, 80),
        ({"Dockerfile": "FROM nginx AS a\nFROM b"}, None),
        ({"Dockerfile": NGINX + "COPY a.conf /etc/", "a.conf": "# listen 1;\nlisten 3000;"}, 3000),
        ({"Dockerfile": NGINX + "COPY a.template /etc/", "a.template": "listen $PORT;"}, None),
        ({"Dockerfile": 'FROM a\nCMD ["uvicorn", "a:b", "--port", "8000"]'}, 8000),
        ({"Dockerfile": NGINX + "CMD serve --port ${PORT:-81}"}, None),
        ({"Dockerfile": ASPNET.format("10.0", "")}, 8080),
        ({"Dockerfile": ASPNET.format("6.0", "")}, 80),
        ({"Dockerfile": ASPNET.format("8.0", "ENV ASPNETCORE_URLS=http://+:80")}, 80),
        (OWN | {"docker/compose.yml": COMPOSE.format("ports: ['127.0.0.1:80:8000']")}, 8000),
        (OWN | {"compose.yml": COMPOSE.format("ports: ['81:81', '82:82']")}, None),
        (OWN | {"compose.yml": "services: [", "fly.toml": "  internal_port = 4000\r\n"}, 4000),
        (OWN | {"README.md": "docker run -p 5432:5432 db\ndocker run \\\n -p 80:8088 a"}, 8088),
        (OWN | {"compose.yml": Link("/etc/passwd"), ".env.sample": Link("/etc/passwd")}, None),
        ({"server.js": "app.listen(3000, () => {})"}, 3000),
        ({"server.js": "const PORT = 5000;\napp.listen(PORT)"}, 5000),
        ({"server.js": "// app.listen(3000)\napp.listen(process.env.PORT || 3000)"}, None),
        ({"app.py": "demo.launch(share=False, server_port=7860)"}, 7860),
        ({"app.py": "", "Procfile": "web: gunicorn -b 0.0.0.0:8000 app:app"}, 8000),
        ({"main.go": 'package main\nhttp.ListenAndServe(":9000", nil)'}, 9000),
    ],
)
def test_a_fixed_port_is_found_with_no_expose_line(files, port):
    assert needs_of(files).document()["port"] == port


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            PG | {"compose.pg.yml": COMPOSE.format("environment: {DB_CLIENT: pg, DB_HOST: pg}")},
            {"DB_CLIENT": "pg"},
        ),
        (
            PG | {"extra/compose/a.yml": COMPOSE.format("environment: [RUN_MIGRATIONS=1, A]")},
            {"RUN_MIGRATIONS": "1"},
        ),
        (PG | {"docker/.env.example": "DB=postgres\nDB_USER=postgres"}, {"DB": "postgres"}),
        (
            PG | {"settings.py": 'environ.get("SQL_ENGINE", "django.db.backends.sqlite3")'},
            {"SQL_ENGINE": "django.db.backends.postgresql"},
        ),
        (PG | {".env.example": "DB_CLIENT=sqlite3"}, {}),
        (OWN | {"compose.yml": COMPOSE.format("environment: {DB_CLIENT: pg}")}, {}),
        (OWN | {"settings.py": 'DEBUG = envbool("DEBUG", "True")'}, {"DEBUG": "False"}),
        (OWN | {"settings.py": 'env.bool("DJANGO_DEBUG", default=False)'}, {}),
    ],
)
def test_switches_are_set_for_production_and_for_the_database_that_is_made(files, expected):
    assert values(needs_of(files).variables) == expected


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({".env.example": "APP_URL=http://localhost"}, {"APP_URL": "KOPTAN_URL"}),
        ({".env.example": "DEFAULT_DOMAIN=localhost:3000"}, {"DEFAULT_DOMAIN": "KOPTAN_HOST"}),
        ({"app.js": "process.env.BASE_URL || 'http://localhost:80/'"}, {"BASE_URL": "KOPTAN_URL"}),
        ({".env.example": "BASE_URL=https://api.shop.test\nAPI_URL=http://localhost"}, {}),
    ],
)
def test_a_laptops_address_becomes_the_apps_own(files, expected):
    assert values(needs_of(OWN | files).copies) == expected


@pytest.mark.parametrize(
    "name", [".ENV.example", ".env-sample", "example.env", ".example.env", ".env.local.example"]
)
def test_a_sample_file_is_read_under_the_names_that_people_give_it(name):
    text = (
        "\ufeff# Clés 🚀\r\nexport A_KEY=\r\n\r\n# Optional: mail\r\nB_KEY=\r\nC_KEY=\r\n\r\n"
        "D_KEY=  # optional\r\nMONGODB_URI=mongodb://localhost:27017/a\r\n"
    )
    assert list(needs_of(OWN | {name: text}).questions) == ["A_KEY", "MONGODB_URI"]


def test_what_an_elixir_release_raises_for_is_asked_for():
    settings = 'System.get_env("A_KEY") ||\n  raise "no"\nSystem.fetch_env!("B_KEY")\n'
    needs = needs_of(OWN | {"config/releases.exs": settings + 'System.get_env("C_KEY") || 1'})
    assert list(needs.questions) == ["A_KEY", "B_KEY"]


def test_one_fault_in_app_json_leaves_the_rest_of_it_in_force():
    text = """\ufeff{\r\n// café\r\n"env": {"a-b": "1", "B": "2",}, "cron": "daily",
        "formation": [{"process": "web", "quantity": 2}], "addons": [{"id": "heroku-redis"}],
        "scripts": {"postdeploy": "./seed"}}"""
    needs = needs_of(OWN | {"App.json": text})
    assert (values(needs.variables), values(needs.replicas)) == ({"B": "2"}, {"web": 2})
    assert (list(needs.databases), needs.setup.command) == (["valkey"], "./seed")
    assert ["'a-b'" in needs.warnings[0], "cron must be" in needs.warnings[1]] == [True, True]


def test_heroku_yaml_may_leave_a_section_blank():
    needs = needs_of(
        OWN | {"heroku.yaml": "setup:\r\n  addons:\r\n  config:\r\nrun:\r\n  a: b\r\n"}
    )
    assert (needs.document()["processes"], needs.warnings) == ({"a": "b"}, [])


def test_an_app_on_another_sql_server_is_told_its_migration():
    needs = needs_of(
        OWN
        | {
            "requirements.txt": "django",
            "manage.py": "",
            "package.json": {"dependencies": {"mssql": "1"}},
        }
    )
    assert needs.release is None
    assert "--release-command 'python manage.py migrate --noinput'" in needs.warnings[1]


SPRING = OWN | {"pom.xml": "<artifactId>spring-boot-starter-web</artifactId>"}
SPRING_SETTINGS = "src/main/resources/application"
DATASOURCE = [f"SPRING_DATASOURCE_{part}" for part in ("URL", "USERNAME", "PASSWORD")]


@pytest.mark.parametrize(
    ("files", "asked"),
    [
        ({"shop/urls.py": "def f():\n    return os.getenv('HOSTS').split(',')"}, ["HOSTS"]),
        ({"shop/urls.py": "os.getenv('HOSTS', '').split(',')"}, []),
        ({"app.py": "if os.getenv('HOSTS'):\n    os.getenv('HOSTS').split(',')"}, []),
        ({"server.js": "process.env.TAGS.split(); process.env.MORE?.split()"}, ["TAGS"]),
        ({"config.rb": "ENV['TAGS'].split; ENV['MORE'].present?"}, ["TAGS"]),
        (
            {"config/initializers/devise.rb": "  config.omniauth :a, ENV['ID'],\r\n ENV['KEY']"},
            ["ID", "KEY"],
        ),
        (
            {"config/initializers/omniauth.rb": "provider :a, ENV.fetch('ID'), ENV['TO'] || 1"},
            ["ID"],
        ),
        ({"config/initializers/devise.rb": "# config.omniauth :a, ENV['ID']"}, []),
        ({"Readme.md": "2. Create a config var called `MAP_TOKEN`.\r\n"}, ["MAP_TOKEN"]),
        ({"README.md": "- Set the environment variable `THEME` if you like it dark"}, []),
        ({"README.md": "Set the environment variable `PORT`."}, []),
        (
            SPRING | {f"{SPRING_SETTINGS}.properties": "spring.datasource.url=jdbc:a://localhost"},
            DATASOURCE,
        ),
        (SPRING | {f"{SPRING_SETTINGS}.yml": "a:\n  url: jdbc:mysql://127.0.0.1/a"}, DATASOURCE),
        (SPRING | {f"{SPRING_SETTINGS}.yml": "a:\n  url: jdbc:mysql://db.test/a"}, []),
    ],
)
def test_variables_that_no_sample_lists_are_asked_for(files, asked):
    assert list(needs_of(OWN | files).questions) == asked


def test_a_key_of_flasks_config_is_not_taken_for_a_variable():
    assert not needs_of(OWN | {"app.py": "print(app.config['SECRET_KEY'])"}).generated_secrets
    for read in ("config('SECRET_KEY')", "decouple.config('SECRET_KEY')", "config['SECRET_KEY']"):
        assert list(needs_of(OWN | {"app.py": read}).generated_secrets) == ["SECRET_KEY"]


ECTO = {"mix.exs": "# app: :old\n[app: :shop]\n[{:ecto_sql, []}, {:postgrex, []}]"}


def after_deploy(command):
    return {"app.json": {"scripts": {"postdeploy": command}}}


@pytest.mark.parametrize(
    ("files", "before"),
    [
        (after_deploy("POOL_SIZE=2 mix ecto.migrate"), ["POOL_SIZE=2"]),
        ({"Procfile": "release: mix ecto.migrate --quiet"}, []),
        ({"priv/repo/migrations/1_start.exs": ""}, []),
    ],
)
def test_an_elixir_release_is_migrated_without_mix(files, before):
    release = needs_of(ECTO | files).release
    *words, code = shlex.split(release.command)
    assert words == [*before, "/app/bin/shop", "eval"] and not release.in_procfile
    assert "fetch_env!(:shop, :ecto_repos)" in code and "Ecto.Migrator.run(&1, :up" in code


def test_another_mix_task_is_left_out_unless_the_image_is_the_apps_own():
    files = ECTO | after_deploy("mix shop.migrate_files")
    needs = needs_of(files)
    assert needs.release is None and "a release has no Mix" in needs.warnings[0]
    assert needs_of(OWN | files).release.command == "mix shop.migrate_files"
    assert needs_of(ECTO).release is None


def dotnet(*packages):
    listed = "".join(f'<PackageReference Include="{name}"/>' for name in packages)
    return {"a.csproj": f'<Project Sdk="Microsoft.NET.Sdk.Web">{listed}</Project>'}


@pytest.mark.parametrize(
    ("files", "said"),
    [
        (dotnet("Draw.Native.win-x64"), "draw.native.win-x64 in a.csproj is for Windows"),
        (dotnet("Draw.Native.win-x64", "Draw.Native.linux-x64"), ""),
        (dotnet("Draw.NativeAssets.Win32", "Draw.NativeAssets.Linux.NoDependencies"), ""),
        ({"app.py": "app.config.from_envvar('NOTES_SETTINGS')"}, "--env NOTES_SETTINGS=PATH"),
        ({"app.py": "a.from_envvar('CONF')", "Dockerfile": "FROM a\nENV CONF=/a.cfg"}, ""),
        (OWN | {"a/settings.py": "ALLOWED_HOSTS = [\r\n '.a.test',\r\n]\r\n"}, "KOPTAN_HOST"),
        (OWN | {"a/settings.py": "ALLOWED_HOSTS = []  # None yet"}, "a/settings.py has a fixed"),
        (OWN | {"a/settings.py": "ALLOWED_HOSTS = ['a.test', '*']"}, ""),
        (OWN | {"a/settings.py": "ALLOWED_HOSTS = []\nALLOWED_HOSTS += more"}, ""),
        ({"mix.exs": "app: :a", "config/prod.exs": 'System.get_env("TITLE")'}, "such as TITLE"),
        ({"mix.exs": "app: :a", "config/runtime.exs": 'System.get_env("TITLE")'}, ""),
        ({"mix.exs": "app: :a", "config/prod.exs": '# System.get_env("TITLE")'}, ""),
        ({"index.html": "", "_redirects": "# Moved\r\n/old /new 301\r\n"}, "that of /old,"),
        ({"hugo.toml": "", "netlify.toml": '[[redirects]]\n  from = "/a/b"'}, "that of /a/b,"),
        ({"index.html": "", "_redirects": "/* /index.html 200"}, ""),
    ],
)
def test_what_would_be_ready_and_not_work_is_warned_of(files, said):
    assert [said in warning for warning in needs_of(files).warnings] == [True] * bool(said)


@pytest.mark.parametrize(
    ("environment", "parts"),
    [
        ("[APP_DSN=postgres://db/a]", {"APP_DSN": "uri"}),
        ("[TEST_DSN=postgres://db/a, APP_CACHE=redis://a, APP_USER=postgres]", {}),
        ("[DATABASE_URL=postgres://db/a]", {}),
    ],
)
def test_a_variable_that_only_compose_names_gets_the_address_too(environment, parts):
    files = OWN | {"go.mod": "module a\nrequire github.com/lib/pq v1.2.0"}
    files["compose.yml"] = COMPOSE.format(f"environment: {environment}")
    database = needs_of(files).databases["postgres"]
    assert (database.variable, database.parts) == ("DATABASE_URL", parts)


@pytest.mark.parametrize(("build", "is_used"), [("docker: {}", True), ("languages: [go]", False)])
def test_a_web_line_for_a_buildpack_does_not_start_a_dockerfile(build, is_used):
    files = OWN | {"heroku.yml": f"build: {{{build}}}\nrun: {{web: shop}}"}
    assert bool(needs_of(files).web) == is_used


def test_a_sole_go_command_needs_no_note():
    tree = MemoryTree({"go.mod": "module a", "cmd/server/main.go": "package main"})
    assert not plan(tree, Options()).notes


@pytest.mark.parametrize(
    ("code", "form"),
    [
        ('if os.environ["DATABASE_URL"].startswith("postgres://"): pass', "postgres"),
        ('if url.startswith("postgres://"): url = "postgresql://" + url[11:]', "url"),
        ("", "url"),
    ],
)
def test_an_app_that_knows_only_herokus_scheme_gets_it(code, form):
    files = OWN | {"requirements.txt": "psycopg2", "settings.py": code}
    assert needs_of(files).databases["postgres"].format == form
