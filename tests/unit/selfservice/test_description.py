from typing import get_args

import pytest

from koptan.api.run import AddressFormat
from koptan.api.service import AppSpec
from koptan.selfservice.description import describe_app


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"command": "gunicorn café\nx"}, r"The web process runs 'gunicorn café\nx'"),
        ({"release": {}}, "The release command is the Procfile's line release"),
        ({"processes": [{"name": "mail", "command": "rq"}]}, "The worker mail runs 'rq'"),
        ({"databases": [{"name": "db"}]}, "a URL in DATABASE_URL if it is PostgreSQL"),
        (
            {"databases": [{"name": "db", "variable": "DB", "variables": {"PGHOST": "host"}}]},
            "a URL in DB; its host is in PGHOST",
        ),
        ({"volumes": [{"name": "up", "mountPath": "/up", "size": "1Gi"}]}, "under /up last"),
        ({"generatedSecrets": ["SECRET_KEY"]}, "are in SECRET_KEY"),
        ({"cron": [{"name": "a", "schedule": "@daily", "command": "tidy"}]}, "cron runs 'tidy'"),
    ],
)
def test_each_part_of_the_app_is_told(spec, words):
    assert words in describe_app(AppSpec.model_validate(spec))


@pytest.mark.parametrize("form", get_args(AddressFormat))
def test_each_engines_address_forms_are_told(form):
    spec = {"databases": [{"name": "db", "variable": "DB", "format": form}]}
    assert describe_app(AppSpec.model_validate(spec)).endswith(" in DB.")


def test_a_plain_app_has_no_description_so_that_an_upgrade_restarts_no_agent():
    assert describe_app(AppSpec(env=[{"name": "TOKEN", "value": "canary"}], port=3000)) == ""
