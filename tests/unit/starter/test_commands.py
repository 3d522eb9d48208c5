import shlex

import pytest

from koptan.client.starter import commands
from koptan.client.starter.builds import production_stage
from koptan.client.starter.commands import ProductionServers

SCRIPTS = {"dev": "nodemon a.js", "start": "node a.js"}


@pytest.mark.parametrize(
    ("line", "servers", "then"),
    [
        (
            "uvicorn a:b --reload --reload-dir src --port 1",
            ProductionServers(),
            "uvicorn a:b --port 1",
        ),
        (
            "python manage.py runserver 0:80",
            ProductionServers(80, "a.wsgi"),
            "gunicorn a.wsgi --bind 0.0.0.0:80",
        ),
        (
            "./manage.py runserver",
            ProductionServers(80),
            "python manage.py runserver 0.0.0.0:80 --noreload",
        ),
        ("flask run --debug", ProductionServers(), "flask run"),
        ("npx nodemon --inspect=0.0.0.0:9229 a.js", ProductionServers(), "node a.js"),
        ("./a && yarn dev", ProductionServers(scripts=SCRIPTS), "./a && yarn run start"),
        ("npm start", ProductionServers(scripts={"start": "nodemon a.js"}), "node a.js"),
        (
            "npm run dev",
            ProductionServers(
                scripts={"dev": "next dev", "start": "next start"}, is_compiled=False
            ),
            "",
        ),
        ("nodemon a.ts", ProductionServers(), ""),
    ],
)
def test_a_development_server(line, servers, then):
    assert commands.is_for_a_laptop(line, servers)
    assert commands.for_production(line, servers) == then


@pytest.mark.parametrize(
    ("given", "line"),
    [
        ("./wait-for-it.sh db:5432 -t 30 -- serve 'a b'", "serve 'a b'"),
        ("sh -c './wait-for db:5432 && serve'", "serve"),
        ("bash -c 'while !</dev/tcp/db/5432; do sleep 1; done; serve'", "serve"),
        ("bash -c 'source a && serve'", "bash -c 'source a && serve'"),
        ("sh -c 'while true; do work; done'", "while true; do work; done"),
        ("echo '$(a); b'", "echo '$(a); b'"),
    ],
)
def test_a_line_with_no_waits(given, line):
    assert commands.line_of(shlex.split(given)) == line


@pytest.mark.parametrize(
    ("asked", "stages", "built"),
    [
        ("dev", ["base", "dev", ""], ""),
        ("", ["base", "production", "development"], "production"),
        ("api-dev", ["api-dev", "api-prod", "web-prod"], "api-prod"),
        ("builder", ["builder", "dev-envs"], "builder"),
        ("", ["builder", "dev-envs"], "builder"),
        ("dev", ["base", "dev"], "dev"),
    ],
)
def test_the_stage_for_production(asked, stages, built):
    assert production_stage(asked, stages) == built
