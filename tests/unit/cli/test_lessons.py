"""From how a first run went, to the change that mends it."""

import pytest

from koptan.api.failure import Failure
from koptan.api.service import ServiceSpec
from koptan.client.first_deploy.lessons import FirstRun, lesson_of
from koptan.reasons import Reason

SILENT, EXITED, BUILD = Reason.NOT_LISTENING, Reason.EXITED, Reason.BUILD_FAILED
POSTGRES = {"databases": [{"name": "orders"}]}
REFUSED = 'connection to server at "localhost" (127.0.0.1), port 5432 failed: Connection refused'


def lesson(reason, log="", memory="256Mi", is_generated=True, sockets="", **spec):
    whole = ServiceSpec.model_validate({"source": {"repo": "https://git.test/a"}, **spec})
    engines = {use.name: "postgres" for use in whole.databases}
    samples = {"SITE_NAME": "My shop"}
    run = FirstRun(
        "shop", whole, Failure(reason=reason), log, memory, is_generated, engines, samples, sockets
    )
    return lesson_of(run)


@pytest.mark.parametrize(
    ("reason", "log", "flags"),
    [
        (SILENT, "Example app listening on port 3000", "--port 3000"),
        (SILENT, "[2027-01-02 10:11:12] [1] Listening at: http://0.0.0.0:8000 (1)", "--port 8000"),
        (SILENT, "Tomcat started on port(s): 9000 (http)", "--port 9000"),
        (SILENT, "Debugger listening on ws://127.0.0.1:9229\nlistening on :81", "--port 81"),
        (SILENT, "Uvicorn running on http://127.0.0.1:8080", "-e HOST=0.0.0.0"),
        (EXITED, "KeyError: 'SITE_NAME'", "-e 'SITE_NAME=My shop'"),
        (EXITED, "Set the SECRET_KEY environment variable", "--generate SECRET_KEY"),
        (EXITED, "JWT_SECRET or JWT_SECRET_FILE must be set", "--generate JWT_SECRET"),
        (EXITED, "ImportError: libGL.so.1: cannot open shared object file", "--package libgl1"),
        (BUILD, "fatal error: libpq-fe.h: No such file or directory", "--package libpq-dev"),
        (BUILD, "/bin/sh: 1: cmake: not found", "--package cmake"),
        (BUILD, "Error: spawn git ENOENT", "--package git"),
        (Reason.OUT_OF_MEMORY, "", "--memory 512Mi"),
    ],
)
def test_a_safe_change_needs_no_question(reason, log, flags):
    found = lesson(reason, log)
    assert (found.flags, found.is_safe) == (flags, True)


@pytest.mark.parametrize(
    ("addresses", "log", "flags"),
    [
        (["00000000:0BB8", "00000000:4D44", "0100007F:240D"], "", "--port 3000"),
        (["0" * 32 + ":0BB8"], "listening on port 4000", "--port 3000"),
        (["00000000:0BB8", "00000000:0FA0"], "listening on port 4000", "--port 4000"),
        (["00000000:0BB8", "00000000:0FA0"], "", None),
        (["0100007F:1F90", "0" * 24 + "01000000:1F90"], "", "-e HOST=0.0.0.0"),
        (["00000000:1F90", "0100007F:1F90"], "listening on localhost:8080", None),
    ],
)
def test_the_sockets_tell_where_a_silent_app_listens(addresses, log, flags):
    lines = [f"   1: {address} 00000000:0000 0A 0" for address in addresses]
    connected = "   2: 0A00000A:1538 0B00000A:1538 01 0"
    found = lesson(SILENT, log, sockets="\n".join([*lines, connected]))
    assert (found and found.flags) == flags


@pytest.mark.parametrize(
    ("log", "spec", "flags"),
    [
        ("KeyError: 'AWS_SECRET_ACCESS_KEY'", {}, "--secret AWS_SECRET_ACCESS_KEY"),
        ("Missing required environment variable: MAIL_FROM; rm -rf /", {}, "--secret MAIL_FROM"),
        ("Environment variable not found: DATABASE_URL.", {}, "--database postgres"),
        ("Error: connect ECONNREFUSED 127.0.0.1:6379", {}, "--database valkey"),
        ('key not found: "DB_PASSWORD"', POSTGRES, "--database-parts orders DB_PASSWORD=password"),
        (REFUSED, POSTGRES, "--database-parts orders VARIABLE=uri,VARIABLE=host"),
    ],
)
def test_no_log_gets_a_secret_a_login_or_a_database_unasked(log, spec, flags):
    found = lesson(EXITED, log, **spec)
    assert (found.flags, found.is_safe) == (flags, False)


@pytest.mark.parametrize(
    ("reason", "log", "spec"),
    [
        (SILENT, "Listening on port 8080", {}),
        (SILENT, "Running on all addresses (0.0.0.0)\nRunning on http://127.0.0.1:8080", {}),
        (SILENT, "listening on port 3000\nlistening on port 3001", {}),
        (SILENT, "metrics listening on :9090\nlistening on port 99999", {}),
        (EXITED, "KeyError: 'user'\nReferenceError: FOO is not defined", {}),
        (EXITED, "KeyError: 'DATABASE_URL'", POSTGRES),
        (EXITED, REFUSED, {"env": [{"name": "DATABASE_URL", "value": "postgres://localhost"}]}),
        (BUILD, "fatal error: evil.h: No such file\n.git: not found", {}),
        (BUILD, "ffi.h: No such file", {"build": {"packages": ["libffi-dev"]}}),
        (Reason.CHECK_FAILED, "ffi.h: No such file", {}),
    ],
)
def test_what_is_unclear_or_was_tried_teaches_nothing(reason, log, spec):
    assert lesson(reason, log, **spec) is None


def test_memory_has_a_bound_and_a_dockerfile_of_ones_own_gets_only_advice():
    assert lesson(Reason.OUT_OF_MEMORY, memory="1.5Gi").flags == "--memory 2Gi"
    assert lesson(Reason.OUT_OF_MEMORY, memory="2Gi").edit is None
    found = lesson(BUILD, "ffi.h: No such file", is_generated=False)
    assert found.edit is None and "libffi-dev" in found.cure
