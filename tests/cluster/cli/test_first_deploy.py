"""What `koptan deploy` writes and asks, and writes that meet each other. No operator is needed."""

import asyncio
import json
import signal
from base64 import b64decode

import pytest

from koptan.client.editing import credentials, saving
from koptan.client.editing.edits import ServiceEdit
from koptan.client.editing.variables import VariableEdit
from koptan.kube import kinds
from koptan.kube.client import Client
from tests.support.cli import Dialogue, git
from tests.support.wait import eventually

APP = {
    "Dockerfile": "FROM scratch\nEXPOSE 5000\n",
    "Procfile": "worker: rq worker\nrelease: ./migrate\n",
    "requirements.txt": "psycopg\nrq\n",
    "app.json": json.dumps({"env": {"STRIPE_KEY": {"description": "From the dashboard"}}}),
    ".env.example": "SHOP_NAME=\nMOTTO=\n",
}


@pytest.fixture
def app(git_server):
    return git_server.create("shop", APP)


@pytest.fixture
def at_a_terminal(control_plane, tenant):
    target = ["-n", tenant.namespace, "--kubeconfig", control_plane.kubeconfig]
    return lambda *arguments: Dialogue(*target, "deploy", "--no-wait", *arguments)


def spec_of(tenant, name="shop"):
    return tenant.get(kinds.SERVICE, name)["spec"]


def databases(tenant):
    return {one["metadata"]["name"]: one["spec"]["engine"] for one in tenant.list(kinds.DATABASE)}


def test_yes_makes_the_databases_once_and_flags_edit_the_parts_later(koptan, tenant, app):
    deploy = ["deploy", app.url, "--no-wait"]
    assert "app.json requires STRIPE_KEY" in koptan(*deploy, "--yes", code=1).stderr
    assert "no Database is named redis" in koptan(*deploy, "--database", "redis", code=1).stderr
    assert tenant.list(kinds.SERVICE) == [] and databases(tenant) == {}

    assert "Created Database shop-postgres" in koptan(*deploy, "-y", "-e", "STRIPE_KEY=").stdout
    assert databases(tenant) == {"shop-postgres": "postgres", "shop-valkey": "valkey"}
    whole = spec_of(tenant)
    assert (whole["port"], whole["processes"][0]["name"]) == (5000, "worker")

    edit = ["deploy", "--name", "shop", "--no-wait", "--process", "mail=./mail 'é 🚀'"]
    koptan(*edit, "--without", "release", "--without", "valkey", "--volume", "/data")
    edited = spec_of(tenant)
    assert [process["name"] for process in edited["processes"]] == ["worker", "mail"]
    assert "release" not in edited and edited["databases"] == whole["databases"][:1]
    assert edited["source"] == whole["source"] and len(databases(tenant)) == 2

    assert "Using Database shop-valkey" in koptan(*deploy, "--detect").stdout
    assert spec_of(tenant) == edited | {name: whole[name] for name in ("release", "databases")}


def test_a_script_that_makes_tables_is_not_run_on_a_kept_volume(koptan, tenant, git_server):
    code = "app = Flask(__name__)\nsqlite3.connect('notes.db')\n"
    files = {"requirements.txt": "flask\n", "app.py": code, "init_db.py": ""}
    deploy = ["deploy", git_server.create("notes", files).url, "--no-wait", "--name"]
    assert "init_db.py is still to be run" in koptan(*deploy, "new").stderr
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    tenant.create(kinds.CLAIM, "old-koptan-data", claim)
    said = koptan(*deploy, "old").stderr
    assert "init_db.py is not run" in said and "still to be run" not in said


def test_a_terminal_is_asked_once_for_databases_and_then_for_variables(at_a_terminal, tenant, app):
    with at_a_terminal(app.url) as dialogue:
        dialogue.answer("Make shop-postgres and shop-valkey?", "")
        dialogue.answer("STRIPE_KEY (From the dashboard", "canary")
        dialogue.answer("SHOP_NAME (named in .env.example", "Café 🚀")
        dialogue.answer("MOTTO", "")
        assert "canary" not in dialogue.end()
    name, key = spec_of(tenant)["env"]
    assert (name["value"], key["name"]) == ("Café 🚀", "STRIPE_KEY") and len(databases(tenant)) == 2
    assert list(map(b64decode, tenant.get(kinds.SECRET, "shop-env")["data"].values())) == [
        b"canary"
    ]


def test_ctrl_c_at_a_question_ends_the_command_and_makes_nothing(at_a_terminal, tenant, app):
    with at_a_terminal(app.url) as dialogue:
        eventually(lambda: "Make shop-postgres" in dialogue.screen)
        dialogue.process.send_signal(signal.SIGINT)
        dialogue.end(code=1)
    assert tenant.list(kinds.SERVICE) == [] and databases(tenant) == {}


def test_declined_databases_are_not_made(at_a_terminal, tenant, app):
    unasked = [f"--without={name}" for name in ("STRIPE_KEY", "SHOP_NAME", "MOTTO")]
    with at_a_terminal(app.url, *unasked) as dialogue:
        dialogue.answer("Make shop-postgres", "n")
        dialogue.answer("DATABASE_URL (the address of your own", "postgresql://elsewhere/shop")
        dialogue.answer("REDIS_URL (the address", "")
        dialogue.end()
    spec = spec_of(tenant)
    assert databases(tenant) == {} and not spec.get("databases")
    assert [variable["name"] for variable in spec["env"]] == ["DATABASE_URL"]


def test_a_terminal_is_asked_before_a_service_moves_to_another_branch(
    at_a_terminal, koptan, tenant, app, tmp_path, monkeypatch
):
    tenant.service("shop", app, source={"revision": "main"})
    git("clone", app.url, tmp_path / "shop")
    monkeypatch.chdir(tmp_path / "shop")
    git("switch", "-c", "feature")
    git("push", "origin", "feature")
    for answer, follows in (("", "main"), ("y", "feature")):
        with at_a_terminal("--memory", "1Gi") as dialogue:
            dialogue.answer("shop follows main. Move it to feature?", answer)
            dialogue.end()
        spec = spec_of(tenant)
        assert (spec["source"]["revision"], spec["resources"]["limits"]["memory"]) == (
            follows,
            "1Gi",
        )
    git("switch", "main")
    assert "now follows main" in koptan("deploy", "--no-wait").stderr, "a script is not asked"


def test_each_app_of_a_monorepo_gets_its_own_service(
    koptan, tenant, git_server, tmp_path, monkeypatch
):
    repo = git_server.create("shop", {"api/Dockerfile": "FROM a", "web/index.html": "Hello"})
    git("clone", repo.url, tmp_path / "shop")
    for folder in ("api", "web", "web", "api"):
        monkeypatch.chdir(tmp_path / "shop" / folder)
        koptan("deploy", "--yes", "--no-wait")
    folders = {s["metadata"]["name"]: s["spec"]["build"] for s in tenant.list(kinds.SERVICE)}
    assert {name: build["contextDir"] for name, build in folders.items()} == {
        "shop": "api",
        "shop-web": "web",
    }


def test_a_second_deploy_finds_its_folders_app_under_any_name(
    koptan, tenant, git_server, tmp_path, monkeypatch
):
    files = {"api/Dockerfile": "FROM a", "api/requirements.txt": "psycopg", "web/index.html": ""}
    git("clone", git_server.create("shop", files).url, tmp_path / "shop")
    for folder, name in (("web", "site"), ("api", "orders")):
        monkeypatch.chdir(tmp_path / "shop" / folder)
        koptan("deploy", "--name", name, "--no-wait")
    hosts = ["--host", "a.test", "--host", "b.test"]
    koptan("deploy", "--no-wait", *hosts, "--database-parts", "postgres", "H=host,P=port")
    koptan("deploy", "--no-wait", "--without", "P")
    koptan("suspend")
    spec = spec_of(tenant, "orders")
    assert spec["suspend"] and spec["expose"] == {"host": "a.test", "hosts": ["b.test"]}
    assert [use["variables"] for use in spec["databases"]] == [{"H": "host"}]
    assert "deployed already, as orders" in koptan("deploy", "--branch", "dev", code=1).stderr
    assert len(tenant.list(kinds.SERVICE)) == 2 and list(databases(tenant)) == ["orders-postgres"]


def test_ctrl_c_among_the_writes_finishes_them_and_says_what_was_made(
    koptan, tenant, repo, monkeypatch
):
    store = credentials.store

    async def store_and_interrupt(*arguments):
        await store(*arguments)
        signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(credentials, "store", store_and_interrupt)
    said = koptan("deploy", repo.url, "--build-secret", "KEY=-", input="canary", code=130).output
    assert f"Created {tenant.namespace}/shop" in said and "Stored Secret shop-build" in said
    [owner] = tenant.get(kinds.SECRET, "shop-build")["metadata"]["ownerReferences"]
    assert owner["uid"] == tenant.get(kinds.SERVICE, "shop")["metadata"]["uid"]


def test_a_failure_after_the_first_secret_leaves_none_behind(koptan, tenant, repo):
    theirs = tenant.secret("shop-env", {"KEY": "theirs"})
    secrets = ["--build-secret", "HOME", "--secret", "KEY=-"]
    assert "not made for" in koptan("deploy", repo.url, *secrets, input="x", code=1).stderr
    assert [secret["metadata"] for secret in tenant.list(kinds.SECRET)] == [theirs["metadata"]]


def test_edits_that_meet_each_keep_their_value_and_leave_no_other(control_plane, tenant, repo):
    service = tenant.service("shop", repo)
    edits = [ServiceEdit("shop", env=VariableEdit(secret={f"V{n % 4}": str(n)})) for n in range(8)]

    async def edit_at_once():
        async with await Client.connect(str(control_plane.kubeconfig)) as client:
            await asyncio.gather(*(saving.update(client, service, edit) for edit in edits))

    asyncio.run(edit_at_once())
    named = {v["valueFrom"]["secretKeyRef"]["key"] for v in spec_of(tenant)["env"]}
    assert len(named) == 4 and named == tenant.get(kinds.SECRET, "shop-env")["data"].keys()
