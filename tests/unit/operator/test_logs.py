import json
import logging
import re

import pytest
from aiohttp import ClientConnectionError
from kopf._cogs.clients.errors import APIServerError

from koptan import logs
from koptan.engine.events import audit
from koptan.kube.kinds import Key
from koptan.settings import Settings

log = logging.getLogger("koptan.test")


@pytest.fixture
def configure(capsys):
    """Takes settings, and returns a function that gives the lines logged since."""
    root = logging.getLogger()
    handlers, level = root.handlers[:], root.level

    def start(**settings):
        logs.configure(Settings.load(settings))
        return lambda: capsys.readouterr().err.splitlines()

    yield start
    root.handlers[:], root.level = handlers, level
    logging.getLogger("koptan").setLevel(logging.NOTSET)
    logging.captureWarnings(False)


def test_kopfs_routine_complaints_are_left_out(configure):
    lines, kopf_log = configure(), logging.getLogger("kopf._cogs.clients.watching")
    kopf_log.warning("OS signals are ignored: running not in the main thread.")
    kopf_log.error("Request attempt #1/7 failed: storage is (re)initializing")
    kopf_log.error("Request attempt #1/7 failed: connection refused")
    assert [json.loads(line)["msg"][-7:] for line in lines()] == ["refused"]


def test_an_outage_gets_no_stack_trace_from_kopf_and_a_defect_does(configure):
    lines, kopf_log = configure(), logging.getLogger("kopf._core.reactor.running")
    outage = APIServerError(None, status=503, headers={})
    for error in (outage, ClientConnectionError(), TimeoutError(), KeyError("spec")):
        kopf_log.error("Watcher has failed", exc_info=error)
    assert [json.loads(line)["error"] for line in lines()] == ["KeyError: 'spec'"]


def test_an_audit_line_is_one_json_object_with_its_fields(configure):
    lines = configure()
    audit("create", "CI", Key("team", "shop-ci"), None, "Missing")
    log.debug("hidden")
    (entry,) = map(json.loads, lines())
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", entry.pop("ts"))
    assert entry == {
        **{"level": "info", "logger": "koptan.audit", "msg": "audit", "action": "create"},
        **{"kind": "CI", "namespace": "team", "name": "shop-ci", "owner": "", "reason": "Missing"},
    }


@pytest.mark.parametrize(
    ("level", "shown"), [("debug", 3), ("2", 3), ("0", 2), ("INFO", 2), ("error", 1), ("panic", 0)]
)
def test_the_level_is_a_name_or_a_verbosity(configure, level, shown):
    lines = configure(zap_log_level=level)
    for write in (log.debug, log.info, log.error):
        write("text")
    assert len(lines()) == shown


def test_libraries_log_no_url_even_at_debug_level(configure):
    lines = configure(zap_log_level="debug")
    logging.getLogger("httpx").info("POST https://hooks.test/canary")
    logging.getLogger("httpcore.http11").debug("canary")
    assert lines() == []


def test_development_mode_changes_only_the_defaults(configure):
    lines = configure(zap_devel="true")
    log.debug("two\nlines", extra={"fields": {"n": 1}})
    (line,) = lines()
    assert line.split("\t")[1:] == ["DEBUG", "koptan.test", "two\\nlines", '{"n": 1}']
    lines = configure(zap_devel="true", zap_encoder="json")
    log.debug("text")
    assert json.loads(lines()[0])["level"] == "debug"


@pytest.mark.parametrize(("level", "traced"), [("error", True), ("panic", False)])
def test_stack_traces_start_at_their_level(configure, level, traced):
    lines = configure(zap_stacktrace_level=level)
    try:
        raise ValueError("odd")
    except ValueError:
        log.exception("failed")
    (entry,) = map(json.loads, lines())
    assert (entry["error"], "stacktrace" in entry) == ("ValueError: odd", traced)


@pytest.mark.parametrize(
    ("encoding", "expected"),
    [
        ("epoch", 1.5),
        ("millis", 1500),
        ("nano", 1_500_000_000),
        ("iso8601", "1970-01-01T00:00:01.500Z"),
        ("rfc3339", "1970-01-01T00:00:01Z"),
        ("rfc3339nano", "1970-01-01T00:00:01.500000Z"),
    ],
)
def test_each_time_encoding(encoding, expected):
    assert logs.timestamp(1.5, encoding) == expected
