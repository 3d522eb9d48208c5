"""What `koptan deploy` proposes for a new Service, seen through --dry-run."""

import json
from pathlib import Path

import pytest
import yaml

from tests.support.cli import git, koptan

APP = {
    "Dockerfile": "FROM scratch\nEXPOSE 5000\nVOLUME /app/media\nUSER 1000\n",
    "Procfile": "web: gunicorn app:app\r\nworker: rq worker 'tâches 🚀'\r\n",
    "requirements.txt": "flask\nflask-migrate\nsqlalchemy\npsycopg2-binary\nrq\n",
    "app.py": "",
    "migrations/env.py": "",
    "config.py": "KEY = os.environ.get('SECRET_KEY')\nos.getenv('ALLOWED_HOSTS')\n",
}
SOURCE = {"repo": "https://git.test/acme/shop.git", "revision": "main"}
POSTGRES = {"name": "shop-postgres", "variable": "DATABASE_URL", "format": "psycopg2"}
VALKEY = {"name": "shop-valkey", "variable": "REDIS_URL", "variables": {"RQ_REDIS_URL": "uri"}}
FOUND = {
    "source": SOURCE,
    "port": 5000,
    "processes": [{"name": "worker"}],
    "release": {"command": "flask db upgrade"},
    "databases": [POSTGRES, VALKEY],
    "volumes": [{"name": "app-media", "mountPath": "/app/media", "size": "5Gi"}],
    "generatedSecrets": ["SECRET_KEY"],
    "env": [{"name": "ALLOWED_HOSTS", "value": "$(KOPTAN_HOST)"}],
    "resources": {"limits": {"memory": "512Mi"}},
    "pod": {"restricted": True},
}
HOSTS = FOUND["env"][0]


@pytest.fixture(autouse=True)
def checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "none"))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "none"))
    git("init", "--initial-branch=main")
    git("remote", "add", "origin", SOURCE["repo"])


def push(files):
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text if isinstance(text, str) else json.dumps(text), newline="")
    git("add", ".")
    git("commit", "-m", "Change")
    git("update-ref", "refs/remotes/origin/main", "HEAD")


def dry_run(*options, **more):
    """(the Service's spec, the Databases' engines by name, what was said)."""
    result = koptan("deploy", "--dry-run", *options, **more)
    *databases, service = yaml.safe_load_all(result.stdout)
    engines = {one["metadata"]["name"]: one["spec"]["engine"] for one in databases}
    return service["spec"], engines, result.stderr


def test_the_pushed_commit_gives_the_whole_spec_and_each_finding_its_source():
    push(APP)
    Path("Dockerfile").write_text("FROM scratch\nEXPOSE 1234\n")
    spec, databases, said = dry_run("--yes")
    assert spec == FOUND
    assert databases == {"shop-postgres": "postgres", "shop-valkey": "valkey"}
    for text in ("(EXPOSE in Dockerfile)", "rq worker 'tâches 🚀'", "psycopg2-binary in requ"):
        assert text in said
    listed = json.loads(koptan("deploy", "--dry-run", "--yes", "-o", "json").stdout)
    assert [item["kind"] for item in listed["items"]] == ["Database", "Database", "Service"]


def test_a_script_gets_the_findings_too_unless_it_declines_them():
    push(APP)
    assert dry_run()[0] == FOUND
    assert dry_run("--no-detect") == ({"source": SOURCE}, {}, "")


def test_a_list_of_hosts_is_written_as_the_app_reads_it():
    settings = "class Settings(BaseSettings):\n    allowed_hosts: list[str]\n"
    files = {"requirements.txt": "fastapi\npydantic-settings", "config.py": settings}
    push({"Dockerfile": "FROM a\nEXPOSE 80", **files})
    assert dry_run()[0]["env"] == [{"name": "ALLOWED_HOSTS", "value": '["$(KOPTAN_HOST)"]'}]


def test_a_declined_mysql_takes_its_inferred_migration_with_it():
    push(APP | {"requirements.txt": "flask\nflask-migrate\nsqlalchemy\npymysql\n"})
    assert "release" in dry_run()[0] and "release" not in dry_run("--without", "mysql")[0]


SQLITE = (
    "import sqlite3\nfrom flask import Flask\napp = Flask(__name__)\nsqlite3.connect('notes.db')"
)


def test_data_on_the_apps_disk_is_kept_or_stops_the_deploy_until_it_may_go():
    app = {"formation": {"web": {"quantity": 3}}}
    push({"requirements.txt": "flask", "app.py": SQLITE, "app.json": app})
    spec, _, said = dry_run()
    assert len(spec["volumes"]) == 1 and "replicas" not in spec and "not the 3 of" in said
    refused = koptan("deploy", "--dry-run", "--without", "volumes", code=1).stderr
    assert "notes.db" in refused and "--discard-local-data" in refused
    assert "ReadWriteOnce" in koptan("deploy", "--dry-run", "--replicas", 2, code=1).stderr
    spec = dry_run("--discard-local-data")[0]
    assert (spec["discardLocalData"], spec["replicas"], spec.get("volumes")) == (True, 3, None)


@pytest.mark.parametrize(
    ("options", "changed"),
    [
        (["--port", 3000], {"port": 3000}),
        (["-e", "PORT=3000"], {"port": 3000, "env": [HOSTS, {"name": "PORT", "value": "3000"}]}),
        (["-e", "PORT=3000", "--port", 4000], {"port": 4000}),
        (["--memory", 600], {"resources": {"limits": {"memory": "600Mi"}}}),
        (["--release-command", "make it"], {"release": {"command": "make it"}}),
        (["--rehearse"], {"release": FOUND["release"] | {"rehearse": True}}),
        (["--process", "worker=a=b"], {"processes": [{"name": "worker", "command": "a=b"}]}),
        (["--no-restricted"], {"pod": {"restricted": False}}),
        (["--volume", "/app/media/=1Gi"], {"volumes": [FOUND["volumes"][0] | {"size": "1Gi"}]}),
        (["--database", "valkey"], {"databases": [VALKEY, POSTGRES]}),
        (
            ["--database-parts", "postgres", "DB_HOST=host, DB_PASS=password"],
            {
                "databases": [
                    POSTGRES | {"variables": {"DB_HOST": "host", "DB_PASS": "password"}},
                    VALKEY,
                ]
            },
        ),
        (["--database", "shared"], {"databases": [{"name": "shared"}, VALKEY]}),
        (["--without", "worker", "--without", "volumes"], {"processes": None, "volumes": None}),
        (["--without", "postgres"], {"databases": [VALKEY], "release": None}),
        (["--without", "memory", "--without", "ALLOWED_HOSTS"], {"resources": None, "env": None}),
        (
            ["-e", "DATABASE_URL=x", "--plain", "SECRET_KEY=y", "-e", "ALLOWED_HOSTS=z"],
            {
                "databases": [VALKEY],
                "generatedSecrets": None,
                "env": [
                    {"name": "DATABASE_URL", "value": "x"},
                    {"name": "ALLOWED_HOSTS", "value": "z"},
                    {"name": "SECRET_KEY", "value": "y"},
                ],
            },
        ),
    ],
)
def test_a_flag_overrides_its_finding_and_no_other(options, changed):
    push(APP)
    spec, databases, _ = dry_run("--yes", *options)
    assert spec == {name: value for name, value in (FOUND | changed).items() if value}
    assert databases.keys() == {use["name"] for use in spec["databases"]} - {"shared"}


@pytest.mark.parametrize(
    ("options", "replicas"),
    [([], 0), (["--expose"], None), (["--host=a.test"], None), (["--port=81"], None)],
)
def test_a_procfile_with_no_web_line_stops_no_app_that_is_asked_to_serve(options, replicas):
    push({"Dockerfile": "FROM a\nCMD serve", "Procfile": "worker: w"})
    spec, _, _ = dry_run("--yes", *options)
    assert (spec.get("replicas"), spec["processes"]) == (replicas, [{"name": "worker"}])


def test_app_json_gives_values_as_typed_and_a_bad_entry_stops_nothing():
    cron = [{"schedule": "0 3 * * *", "command": "a"}, {"schedule": "at noon", "command": "b"}]
    env = {"PRICE": "$(PORT) $$5 é", "STRIPE_KEY": {"description": "From the dashboard"}}
    app = {"env": env, "cron": cron, "formation": {"worker": {"quantity": 2}}}
    push({"Dockerfile": "FROM a\nEXPOSE 80", "Procfile": "worker: w\nrun: r", "app.json": app})
    spec, _, said = dry_run("--yes", "--without", "wroker")
    assert spec["env"] == [{"name": "PRICE", "value": "$$(PORT) $$$$5 é"}]
    assert spec["cron"] == [{"name": "task-1", **cron[0]}]
    workers = [{"name": "worker", "replicas": 2}, {"name": "app-run", "command": "r"}]
    assert spec["processes"] == workers
    for text in ("cron in app.json is left out", "--secret STRIPE_KEY", "wroker matches nothing"):
        assert text in said


@pytest.mark.parametrize(
    ("folder", "context"),
    [("apps/api/src", "apps/api"), ("apps", None), ("templates", None), ("docker", None)],
)
def test_in_a_monorepo_the_app_around_this_folder_is_the_context(monkeypatch, folder, context):
    api = {"apps/api/Dockerfile": "FROM a\nEXPOSE 3000", "apps/api/src/main.c": ""}
    push({"docker/Dockerfile": "FROM a\nEXPOSE 80", "templates/index.html": "", **api})
    monkeypatch.chdir(folder)
    spec = dry_run("--yes")[0]
    assert (spec.get("build", {}).get("contextDir"), spec["port"]) == (
        context,
        3000 if context else 80,
    )


def test_a_url_is_read_with_the_given_token_and_one_that_is_away_only_gets_a_note(
    private_git_server, private_ca, monkeypatch
):
    monkeypatch.setenv("SSL_CERT_FILE", str(private_ca.cert))
    url, token = private_git_server.create("shop", APP).url, private_git_server.login[1]
    spec, _, said = dry_run(url, "--yes", "--git-token", "-", input=token)
    assert spec | {"source": SOURCE} == FOUND and token not in said
    spec, _, said = dry_run(url, "--yes")
    assert spec == {"source": {"repo": url}} and "--detect" in said


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--host", "Shop.example.com"], "--host must be a lower-case DNS name"),
        (["--health-path", "up"], "--health-path must start with /"),
        (["--cpu", "two"], "--cpu must be an amount"),
        (["--memory", "lots"], "such as 512Mi"),
        (["--context-dir", "../etc"], "--context-dir must be a path inside the repository"),
        (["--context-dir", "api", "--yes"], "'api' is not a folder in the repository"),
        (["--revision", "a..b"], "--revision must be a branch"),
        (["--registry", "https://r.test"], "--registry must be host or host:port"),
        (["--process", "Mail_Queue"], "the name in --process must hold only lower-case"),
        (["--cron", "a", "daily", "b"], "the schedule in --cron must be five fields"),
        (["--volume", "data"], "the path in --volume must be a path such as"),
        (["--volume", "/data=5m"], "such as 5Gi"),
        (["--process", "web=./serve"], "use --command"),
        (["--process", "release"], "the name release is taken"),
        (["--command", "echo 'é"], "--command: it ends inside a quote"),
        (["--cron", "a", "@daily", 'b "c'], "the command in --cron: it ends inside a quote"),
        (["--build-arg", "A B=1"], "--build-arg: names may hold only letters"),
        (["http://git.test/shop", "--git-token", "env:PATH"], "a token goes with an https URL"),
        (["--database-parts", "postgres", "DB_HOST=server"], "the parts are uri, host"),
        (["--volume", "/a", "--volume", "/a/=1Gi"], "two volumes are mounted at /a"),
        (["--host", "a.test", "--host", "B"], "--host must be a lower-case DNS name"),
        (["--generate", "A-B"], "--generate must hold only letters"),
    ],
)
def test_a_dry_run_catches_a_mistake_and_names_its_flag(options, cause):
    push(APP)
    assert cause in koptan("deploy", "--dry-run", *options, code=1).stderr


def test_a_build_secret_is_named_in_the_spec_and_printed_nowhere(monkeypatch):
    push(APP)
    monkeypatch.setenv("npmrc", "canary")
    spec, _, said = dry_run("--build-secret", "npmrc", "--build-arg", "API=a=b 🚀")
    secret = {"id": "npmrc", "secretRef": {"name": "shop-build", "key": "npmrc"}}
    assert spec["build"] == {"args": {"API": "a=b 🚀"}, "secrets": [secret]}
    assert "canary" not in said and "kubectl label secret shop-build" in said


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_reference_in_a_dotenv_file_is_an_earlier_line_and_never_the_shell(monkeypatch, encoding):
    push(APP)
    monkeypatch.setenv("LATER", "canary")
    lines = {
        "HOST=café.test": "café.test",
        "URL=https://${HOST}/a#b": "https://café.test/a#b",
        'QUOTED="${HOST} 🚀"': "café.test 🚀",
        "export SINGLE = '${HOST}'": "${HOST}",
        "ESCAPED=\\${HOST}": "${HOST}",
        "BARE=pa$HOST": "pa$HOST",
        "EARLY=${LATER}": "${LATER}",
        "DEFAULT=${LATER:-none}": "none",
        "LATER=${SINGLE}": "${HOST}",
    }
    Path("settings.env").write_bytes("\r\n".join(lines).encode(encoding))
    spec, _, said = dry_run("--env-file", "settings.env", "--no-detect")
    assert [variable["value"] for variable in spec["env"]] == list(lines.values())
    assert "${NAME} in EARLY stays as typed" in said
