"""What is run to make an app's tables."""

import pytest

from koptan.client.editing.edits import ServiceEdit
from koptan.client.first_deploy.proposal import propose
from tests.unit.stacks.test_local_data import BETTER, FLASK, needs_of, node, python

NOTES = f"{FLASK}db = sqlite3.connect('notes.db')\ndb.commit()\n"
WITH_A_SCRIPT = python(NOTES, "flask") | {"init_db.py": ""}
COMMAND = '@click.command("init-db")\ndef tables(): ...\n'
MIGRATED = {"requirements.txt": "flask\nflask-migrate\npsycopg2", "migrations/env.py": ""}


@pytest.mark.parametrize(
    ("files", "command"),
    [
        (WITH_A_SCRIPT, "python init_db.py"),
        (python(NOTES + COMMAND, "flask"), "flask init-db"),
        (
            {"requirements.txt": "flask", "main.py": NOTES + COMMAND},
            "env FLASK_APP=main:app flask init-db",
        ),
        (
            node(f"{BETTER}new Database('a.db')", "better-sqlite3") | {"scripts/initDb.js": ""},
            "node scripts/initDb.js",
        ),
        (python(NOTES, "flask"), None),
        (WITH_A_SCRIPT | {"notes.db": "rows"}, None),
        (WITH_A_SCRIPT | {"Procfile": "release: ./migrate"}, None),
        (python(FLASK, "flask") | {"init_db.py": ""}, None),
    ],
)
def test_a_script_makes_the_tables_of_a_new_sqlite_file(files, command):
    setup = needs_of(files).setup
    assert (setup and setup.command) == command


def test_a_script_that_could_reach_a_server_is_only_named():
    needs = needs_of(WITH_A_SCRIPT | {"requirements.txt": "flask\npsycopg2"})
    assert needs.setup is None
    assert any("koptan run NAME -- 'python init_db.py'" in warning for warning in needs.warnings)


@pytest.mark.parametrize(
    ("fields", "is_run"),
    [
        ({}, True),
        ({"discardLocalData": True}, False),
        ({"volumes": [{"name": "old", "mountPath": "/old", "claimName": "old"}]}, False),
    ],
)
def test_it_meets_only_the_proposed_volume(fields, is_run):
    assert bool(propose(ServiceEdit("a", fields=fields), needs_of(WITH_A_SCRIPT)).setup) == is_run


@pytest.mark.parametrize(
    ("files", "command"),
    [
        ({"app.py": FLASK}, "flask db upgrade"),
        ({"run.py": FLASK}, "env FLASK_APP=run:app flask db upgrade"),
        ({"run.py": FLASK, ".flaskenv": "FLASK_APP=manage"}, "flask db upgrade"),
    ],
)
def test_flask_is_told_of_an_app_that_it_would_not_find(files, command):
    assert needs_of(MIGRATED | files).release.command == command


@pytest.mark.parametrize(
    ("stated", "active"),
    [("", "postgres"), ("dev", "postgres"), ("h2, data-jpa", "postgres,data-jpa")],
)
def test_springs_other_profiles_stay_active(stated, active):
    packages = "".join(
        f"<dependency><artifactId>{name}</artifactId></dependency>"
        for name in ("spring-boot-starter-web", "postgresql")
    )
    files = {
        "pom.xml": f"<project><dependencies>{packages}</dependencies></project>",
        "src/main/resources/application.properties": f"spring.profiles.active={stated}\n",
        "src/main/resources/application-postgres.properties": "",
    }
    assert needs_of(files).variables["SPRING_PROFILES_ACTIVE"].value == active
