"""Ordinary repositories, and what must be planned for them to work at their first deploy."""

import pytest

from koptan.client.editing.edits import ServiceEdit
from koptan.client.first_deploy.proposal import propose
from koptan.errors import Problem
from koptan.stacks import field_of
from koptan.stacks.needs.heroku import sunday_as_zero
from tests.support.building.trees import argv, planned, refusal
from tests.unit.stacks.test_local_data import LARAVEL, django, needs_of, node, python

FLASK = "app = Flask(__name__)\n"
OWN = {"Dockerfile": "FROM a\nCMD python app.py"}


def found(files):
    needs = needs_of(files)
    return {f"{item.fact} {item.value}" for item in needs.evidence()}, needs


NESTED = """
class Tokens(BaseModel):
    secret_key: str = "public"
    allowed_hosts: list[str] = []

class Keys(BaseModel):
    secret_key: str = ""

class Server(BaseModel):
    host: str = "localhost"
    password: str = ""

class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_nested_delimiter="__")
    auth: Tokens = Tokens()
    stripe: Keys = Keys()
    db: Server = Server()
"""
WORKSPACE = {
    "package.json": {
        "workspaces": ["back", "front"],
        "scripts": {"start": "npm run build -w front && npm start -w back"},
    },
    "back/package.json": {"scripts": {"start": "node a.js"}, "dependencies": {"pg": "8"}},
    "back/.env.example": "JWT_KEY=a\nDEV_DB_HOST=a\nPROD_DB_HOST=a",
    "front/package.json": {"scripts": {"build": "vite build"}},
}
FLY = """
[env]
UNIT = "kg"
PHX_HOST = "shop.fly.dev"
[deploy]
release_command = "node up.js"
[processes]
front = "node server.js --fast"
mail = "node mail.js"
[mounts]
destination = "/files"
[http_service]
processes = ["front"]
"""
RENDER = """
services:
  - type: web
    preDeployCommand: python up.py
    healthCheckPath: /ok
    disk: {mountPath: /opt/render/project/src/files}
    envVars:
      - {key: PEPPER, generateValue: true}
      - {key: MAIN_DB, fromDatabase: {name: a, property: connectionString}}
  - {type: worker, name: Mail, startCommand: python mail.py}
  - {type: cron, name: tidy, schedule: 0 1 * * 7, startCommand: python tidy.py}
"""
RAILS = {
    "Gemfile": "gem 'rails'\ngem 'pg'\ngem 'solid_queue'",
    "config.ru": "",
    "config/database.yml": "production:\r\n  primary: &a\r\n    adapter: postgresql\r\n "
    " queue:\r\n",
    "config/environments/production.rb": "config.active_job.queue_adapter = :solid_queue",
    "db/queue_schema.rb": 'create_table "jobs"',
}
CELERY = django("CELERY_BEAT_SCHEDULE = {}", "celery") | {"shop/celery.py": "app = Celery('a')"}
CELERY |= {"shop/__init__.py": "from .celery import app"}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            {"package.json": {"scripts": {"build": "tsc", "start": "node dist/api"}}}
            | {"src/api.ts": "app.listen(4000)"},
            ["port 4000"],
        ),
        (
            python("", "asyncpg") | {"config.py": NESTED},
            [
                "generated AUTH__SECRET_KEY",
                'variable AUTH__ALLOWED_HOSTS=["$(KOPTAN_HOST)"]',
                "database postgres, as DATABASE_URL, DB__HOST, DB__PASSWORD",
            ],
        ),
        (WORKSPACE, ["generated JWT_KEY", "database postgres, as DATABASE_URL, PROD_DB_HOST"]),
        (node("", "next-auth"), ["variable AUTH_TRUST_HOST", "variable NEXTAUTH_URL=$KOPTAN_URL"]),
        (
            python("app.config.from_object('shop.live')", "psycopg2")
            | {"shop/live.py": "connect(os.environ['DBHOST'])"},
            ["database postgres, as DATABASE_URL, DBHOST"],
        ),
        (node("", "bull"), ["memory 512Mi"]),
        (
            {"Pipfile": "[scripts]\nup = 'python up.py'", "Procfile": "release: pipenv run up"}
            | {"app.py": 'app.secret_key = os.getenv("SHOP_KEY", "a")'},
            ["release python up.py", "generated SHOP_KEY"],
        ),
        (node("jwt.sign({ id }, process.env.TOKEN_SECRET)"), ["generated TOKEN_SECRET"]),
        (django('SECRET_KEY = "a"\nINSTALLED_APPS = []'), ["generated KOPTAN_SECRET_KEY"]),
        (
            django('ALLOWED_HOSTS = os.getenv("ALLOWED_HOSTS", "").split(",")'),
            ["variable ALLOWED_HOSTS=$KOPTAN_HOSTS"],
        ),
        (
            django('ALLOWED_HOSTS = os.getenv("ALLOWED_HOSTS", "").split(" ")'),
            ["variable ALLOWED_HOSTS=$KOPTAN_HOST"],
        ),
        (
            node("") | {"schema.prisma": 'provider = "postgresql"\n directUrl = env("PLAIN")'},
            ["database postgres, as DATABASE_URL, PLAIN"],
        ),
        (
            RAILS,
            [
                "database postgres, as DATABASE_URL, QUEUE_DATABASE_URL",
                "worker bundle exec rake solid_queue:start",
                "release bundle exec rails db:migrate && bundle exec rails runner 'load"
                ' "db/queue_schema.rb" unless'
                ' ActiveRecord::Base.connection.table_exists?("jobs")\'',
            ],
        ),
        (
            LARAVEL | {"app/Jobs/A.php": "", "routes/console.php": "Schedule::job(A::class);"},
            ["worker php artisan queue:work", "cron * * * * *  php artisan schedule:run"],
        ),
        (
            CELERY,
            [
                "worker celery --app shop.celery worker --concurrency 2",
                "beat celery --app shop.celery beat --schedule /tmp/celerybeat",
            ],
        ),
        (python("Queue('mail', connection=a)", "rq"), ["worker rq worker mail default"]),
        *(
            ({manifest: text, "Procfile": "bot: ./poll"}, ["bot ./poll", "replicas web=0"])
            for manifest, text in {
                "requirements.txt": "flask",
                "package.json": {},
                "Gemfile": "",
            }.items()
        ),
        (
            {"Dockerfile": 'FROM a\nCMD ["flask", "run"]', "Procfile": "web: gunicorn a:b"},
            ["web gunicorn a:b"],
        ),
        (
            node("") | {"fly.toml": FLY},
            [
                *("web node server.js --fast", "mail node mail.js", "release node up.js"),
                *("volume /files", "variable UNIT"),
            ],
        ),
        (
            python("") | {"render.yaml": RENDER},
            [
                *("release python up.py", "health path /ok", "volume /app/files"),
                *("generated PEPPER", "database postgres, as MAIN_DB", "mail python mail.py"),
                "cron 0 1 * * 0  python tidy.py",
            ],
        ),
        *(
            (python("") | railway, ["web python app.py -q", "release ./up", "health path /ok"])
            for railway in (
                {
                    "railway.toml": "\ufeff[deploy]\r\nstartCommand = 'python app.py -q'\r\n"
                    "preDeployCommand = './up'\r\nhealthcheckPath = '/ok'"
                },
                {
                    "railway.json": '{"deploy": {"startCommand": "python app.py -q", // ours\n'
                    '"preDeployCommand": ["./up"], "healthcheckPath": "/ok",}}'
                },
            )
        ),
        (
            node("") | {"app.json": {"scripts": {"dokku": {"predeploy": "a", "postdeploy": "b"}}}},
            ["release a && b"],
        ),
    ],
)
def test_what_the_app_needs_is_proposed_with_no_warning(files, expected):
    facts, needs = found(files)
    assert facts >= set(expected) and needs.warnings == []
    assert not {"generated STRIPE__SECRET_KEY", "variable PHX_HOST"} & facts


def test_a_schemas_variables_take_harmless_samples_and_the_rest_are_asked_for():
    fields = ["NODE_ENV", "PORT", "LEVEL", "MAIL_TOKEN", "API", "ROOM"]
    schema = "".join(f"  {name}: z.string(),\n" for name in fields)
    schema += "  COLOUR: z\n    .string()\n    .default('a'),\n"
    sample = "NODE_ENV=development\nLEVEL=info\nMAIL_TOKEN=a\nAPI=http://localhost\nCOLOUR=b"
    needs = needs_of(
        node("")
        | {"env.js": f"z.object({{\n{schema}}}).parse(process.env)", ".env.example": sample}
    )
    assert {name: one.value for name, one in needs.variables.items()} == {"LEVEL": "info"}
    assert list(needs.questions) == ["MAIL_TOKEN", "API", "ROOM"]


@pytest.mark.parametrize(
    ("code", "drivers", "form"),
    [
        ("create_async_engine(url)", "asyncpg psycopg2", "asyncpg"),
        ("create_engine(url)", "psycopg", "psycopg"),
        ("create_engine(url)", "psycopg2-binary asyncpg", "url"),
        ("create_engine(url.replace('postgres://', 'postgresql://'))", "psycopg2", "psycopg2"),
        ("create_engine(url); psycopg2.connect(url)", "psycopg2", "url"),
        ("if url.startswith('postgresql://'): create_engine(url)", "psycopg2", "url"),
        (
            "create_async_engine(url.replace('postgresql:', 'postgresql+asyncpg:'))",
            "asyncpg",
            "url",
        ),
    ],
)
def test_sqlalchemys_address_names_the_apps_driver(code, drivers, form):
    needs = needs_of(python(code, "sqlalchemy", *drivers.split()))
    assert needs.databases["postgres"].format == form


@pytest.mark.parametrize(
    ("versions", "tag"),
    [
        ("", "1.18-otp-27"),
        ("erlang 26.2.5\nelixir 1.17.3", "1.17-otp-26"),
        ("erlang 26.2\nelixir 1.18.4-otp-28", "1.18-otp-28"),
        ("erlang 23.0\nelixir 1.17.3", "1.17"),
    ],
)
def test_elixir_runs_on_an_otp_that_suits_it(versions, tag):
    dockerfile = planned({"mix.exs": "app: :shop", ".tool-versions": versions}).dockerfile
    assert f"elixir:{tag} AS build" in dockerfile and f"elixir:{tag}-slim AS app" in dockerfile


def test_a_hugo_that_cannot_be_installed_is_refused_with_the_cure():
    assert "none before 0.81" in refusal({"hugo.toml": "", ".hugo-version": "0.80.0"})
    assert "hugo@v0.81.0" in planned({"hugo.toml": "", ".hugo-version": "0.81.0"}).dockerfile


def test_a_queue_that_the_procfile_runs_gets_no_second_worker():
    needs = needs_of(CELERY | {"Procfile": "jobs: celery -A shop worker -B"})
    assert list(needs.processes) == ["jobs"]


@pytest.mark.parametrize(
    ("files", "said", "field"),
    [
        (OWN | django("DEBUG = True"), "debugging switched on", ""),
        (OWN | python(FLASK + "app.secret_key = 'a'"), "a signing key", ""),
        (OWN | {"Procfile": "web: ./serve"}, "web line of Procfile is not used", "command"),
        (
            OWN | {"heroku.yml": "build: {docker: {web: a/Dockerfile}}"},
            "a/Dock",
            "build.contextDir",
        ),
        (python("", "psycopg", "django-timescaledb"), "extension timescaledb", "databases"),
        ({"Dockerfile": 'FROM a\nENTRYPOINT ["/sbin/tini", "--"]'}, "has no CMD", "command"),
        ({"Dockerfile": "FROM a\nRUN npm ci", "package.json": {}}, "no package-lock.json", ""),
        (
            {"Cargo.toml": 'package = {name = "a"}\ndependencies.sqlx = "0.8"'}
            | {"src/main.rs": 'fn main() { sqlx::query!("SELECT 1"); }'},
            *("cargo sqlx prepare", ""),
        ),
        (python("", "celery"), "no line runs its worker", "processes"),
        (
            {"package.json": {"dependencies": {"ms": "^2.1.0"}}, "server.js": ""}
            | {"package-lock.json": {"packages": {"node_modules/ms": {"version": "2.0.0"}}}},
            *("run `npm install`", ""),
        ),
    ],
)
def test_what_only_the_author_can_mend_is_named(files, said, field):
    [warning] = needs_of(files).warnings
    assert said in warning and field_of(warning) == field


@pytest.mark.parametrize(
    "files",
    [
        python("import flask\nACCESS_KEY = 'a'\nSECRET_KEY = 'b'"),
        python("import flask\nSECRET_KEY = 'sk_live_a'"),
        node("", "pg") | {"db.js": "new Pool({ ssl: { rejectUnauthorized: false } })"},
        {"package.json": {"dependencies": {"ms": "^2.0.0"}}, "server.js": ""}
        | {"package-lock.json": {"packages": {"node_modules/ms": {"version": "2.1.3"}}}},
    ],
)
def test_what_is_sound_is_left_alone(files):
    needs = needs_of(files)
    assert (needs.warnings, needs.generated_secrets) == ([], {})


@pytest.mark.parametrize(
    ("stated", "days"),
    [("7", "0"), ("5-7", "0,5,6"), ("1,7", "1,0"), ("1-7/2", "0,1,3,5"), ("*/7", "*/7")],
)
def test_weekday_seven_is_sunday(stated, days):
    assert sunday_as_zero(f"7 7 7 7 {stated}") == f"7 7 7 7 {days}"


CHANNELS = 'WSGI_APPLICATION = "shop.wsgi.a"\nASGI_APPLICATION = "shop.asgi.a"'


@pytest.mark.parametrize(
    ("files", "part"),
    [
        (django(CHANNELS, "channels", "daphne"), "daphne shop.asgi:a"),
        (django(CHANNELS, "channels"), "uvicorn websockets"),
        (django(CHANNELS), "shop.wsgi:a"),
        (python("app = FastAPI()\n@app.websocket", "fastapi", "uvicorn"), " websockets"),
        (python(FLASK, "flask", "flask-socketio", "gevent"), "--worker-class gevent"),
        (python(FLASK, "flask", "flask-sock"), "--threads"),
        (
            {"Pipfile": "", "app.py": "", "Pipfile.lock": {"default": {"pygraphviz": {"a": 1}}}},
            "libgraphviz-dev",
        ),
        (
            python("", "six", "flask") | {"Pipfile": "[packages]\nflask = '*'"},
            "-r requirements.txt",
        ),
        (python(FLASK, "flask", "gunicorn==19.9.0"), "python:3.11-slim"),
        (django("if a:\n ALLOWED_HOSTS = ['*']\nelse:\n ALLOWED_HOSTS = ['a']"), "KOPTAN_HOSTS"),
        (python('sqlite3.connect("../a.db")'), "mkdir -p / && ln -sf /koptan/data/a.db /a.db"),
        (WORKSPACE, "cd ./front && npm run build"),
        (
            {"package.json": {"scripts": {"build": "next build"}, "dependencies": {"next": "15"}}}
            | {"lib/db.ts": "new URL(process.env.POSTGRES_URL)"},
            "ARG POSTGRES_URL=postgres://build",
        ),
        (
            OWN | {"heroku.yml": "build: {docker: {web: live.docker}}", "live.docker": "FROM live"},
            "FROM live",
        ),
    ],
)
def test_the_image_has_what_the_app_needs(files, part):
    assert part in planned(files).dockerfile


def test_a_pod_does_not_build_again():
    assert argv(planned(WORKSPACE)) == ["node", "a.js"]
    scripts = {"build": "tsc", "start": "npm run build && node a.js"}
    assert argv(planned({"package.json": {"scripts": scripts}})) == ["node", "a.js"]


def test_a_list_of_packages_that_is_passed_over_is_named():
    files = python("", "six") | {"Pipfile": "[packages]\nflask = '*'"}
    assert "Pipfile, which lacks six" in planned(files).notes[0]


@pytest.mark.parametrize(
    ("files", "field"),
    [
        ({"a/go.mod": ""}, "build.contextDir"),
        ({"a.txt": ""}, "build.language"),
        ({"requirements.txt": ""}, "build.startCommand"),
        ({"requirements.txt": "-r none", "Dockerfile.prod": ""}, "build.dockerfilePath"),
    ],
)
def test_a_refusal_names_the_field_that_mends_it(files, field):
    with pytest.raises(Problem) as caught:
        planned(files)
    assert caught.value.field == field


@pytest.mark.parametrize(
    ("files", "extensions"),
    [
        (python("", "psycopg"), None),
        (python("", "psycopg", "pgvector"), ["vector"]),
        (python("run('CREATE EXTENSION postgis')", "psycopg"), ["postgis"]),
        (python("", "psycopg", "geoalchemy2", "pgvector"), ["vector", "postgis"]),
    ],
)
def test_the_proposed_database_has_the_extensions_that_the_app_uses(files, extensions):
    edit = ServiceEdit("shop", fields={"source.repo": "https://example.com/app.git"})
    proposal = propose(edit, needs_of(files))
    [database] = proposal.accepted(edit).database_manifests("team")
    assert (database["spec"].get("extensions"), proposal.warnings) == (extensions, [])


@pytest.mark.parametrize(
    ("pins", "version"),
    [
        ("psycopg2-binary==2.9.3", "3.10"),
        ("psycopg2-binary==2.9.9", "3.12"),
        ("Jinja2==2.10\nnumpy==1.24.1", "3.9"),
        ("numpy==1.18.0", "3.8"),
        ("numpy>=1.18.0\nsix==1.*", "3.12"),
        ("numpy==1.18.0; python_version < '3.9'", "3.12"),
        ("six==1.15.0\nflask==3.1.0", "3.12"),
    ],
)
def test_old_pins_get_the_python_that_they_were_made_for(pins, version):
    files = {"requirements.txt": f"flask\n{pins}", "app.py": FLASK}
    assert planned(files).detected.version == version
    assert planned(files | {".python-version": "3.13"}).detected.version == "3.13"


def test_an_app_with_no_manifest_gets_only_the_well_known_packages_that_it_imports():
    imports = "from flask import Flask\nimport yaml\nimport somebodys\nimport redis\n"
    result = planned({"app.py": imports + FLASK, "redis.py": ""})
    assert "get flask pyyaml;" in result.dockerfile
    assert result.detected.entrypoint.endswith("app:app")


@pytest.mark.parametrize(
    ("more", "by_uv"),
    [
        ({}, True),
        ({"requirements.txt": "--extra-index-url https://pypi.test\nflask"}, False),
        ({"requirements.txt": "-i https://pypi.org/simple\nflask"}, True),
        ({".python-version": "3.7"}, False),
        ({"secret_ids": ("pip.conf",)}, False),
        ({"arg_names": ("PIP_EXTRA_INDEX_URL",)}, False),
    ],
)
def test_uv_installs_only_where_pip_has_no_settings_of_its_own(more, by_uv):
    options = {name: value for name, value in more.items() if isinstance(value, tuple)}
    files = {"requirements.txt": "flask", "app.py": FLASK}
    files |= {name: text for name, text in more.items() if name not in options}
    assert ("uv pip install" in planned(files, **options).dockerfile) is by_uv


def test_tables_that_only_a_command_of_the_app_makes_are_made_on_its_volume():
    code = f"{FLASK}prefix = 'sqlite:////'\napp.config['SQLALCHEMY_DATABASE_URI'] = prefix + "
    code += "os.path.join(app.root_path, os.getenv('DATABASE_FILE', 'data.db'))\n"
    _, needs = found({"requirements.txt": "flask\nflask-sqlalchemy", "app.py": code})
    assert list(needs.volumes) == ["/koptan/data"]
    assert needs.variables["DATABASE_FILE"].value == "/koptan/data/data.db"
    assert "import_app('app:app')" in needs.release.command


def test_a_database_gets_the_variable_for_which_the_repository_shows_its_address():
    files = {"requirements.txt": "flask\nredis", ".env": "CACHELOCATION=redis://redis:6379/0"}
    _, needs = found(files | {"app.py": f"{FLASK}cache = os.environ.get('CACHELOCATION')"})
    assert needs.databases["valkey"].variable == "CACHELOCATION"


def test_an_add_on_that_the_app_has_no_driver_for_leaves_it_on_sqlite():
    code = f"{FLASK}URL = os.environ.get('DATABASE_URL') or 'sqlite:///notes.db'\n"
    files = {"requirements.txt": "flask\nsqlalchemy", "app.py": code}
    _, needs = found(files | {"app.json": {"addons": ["heroku-postgresql"]}})
    assert needs.volumes and not needs.databases


@pytest.mark.parametrize(
    "code",
    [
        "import '@fastify/env'\nrequired: ['NAME', 'SIZE'],\nNAME: {\n},\nSIZE: { default: 1 }",
        "Env.create(a, {\nNAME: Env.schema.string(),\nSIZE: Env.schema.number.optional(),\n})",
    ],
)
def test_what_a_schema_of_fastify_or_adonis_demands_is_taken_from_the_sample(code):
    files = {"package.json": {}, "server.js": "", "env.ts": code, ".env.example": "NAME=a\nSIZE=2"}
    assert {name: one.value for name, one in needs_of(files).variables.items()} == {"NAME": "a"}


GO = {"go.mod": "module a", "cmd/web/main.go": "package main"}
RUST = {"Cargo.toml": '[package]\nname = "a"\n[dependencies]\npostgres = "1"'}


@pytest.mark.parametrize(
    ("files", "fact"),
    [
        (GO | {"cmd/web/main.go": 'package main\nhttp.Server{Addr: ":4000"}'}, "port 4000"),
        (GO | {"config/config.yaml": "mail:\n  port: 2\nhttp:\n  a: 1\n  port: 8000"}, "port 8000"),
        (GO | {"config.yaml": 'db:\n  connection: "dbs/main.db?_fk=true"'}, "volume /app/dbs"),
        (RUST | {"src/main.rs": '.bind(("0.0.0.0", 10000))'}, "port 10000"),
        (RUST | {"src/main.rs": "SocketAddr::from(([0, 0, 0, 0], 3000))"}, "port 3000"),
    ],
)
def test_what_a_compiled_app_has_fixed_is_found(files, fact):
    assert fact in found(files)[0]


@pytest.mark.parametrize(("code", "is_warned"), [("", True), ("sqlx::migrate!().run(a)", False)])
def test_sql_files_that_nothing_runs_get_a_warning(code, is_warned):
    needs = needs_of(RUST | {"src/main.rs": code, "migrations/1.up.sql": ""})
    assert ("release.command" in map(field_of, needs.warnings)) is is_warned
