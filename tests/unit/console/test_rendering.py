from pathlib import Path

import pytest

from koptan import console
from koptan.api.journal import Event
from koptan.client.editing.run_settings import RUN_SETTINGS
from koptan.console.diffs import lines_of
from koptan.console.form_words import LABELS, in_form_words
from koptan.console.rendering import _bare, as_sentence, title_of


@pytest.mark.parametrize("start", ["https://", "https://glpat-can.ary@", "ssh://git@"])
def test_a_repository_is_shown_without_a_user_as_that_may_be_a_token(start):
    assert _bare(f"{start}git.test/shop/web.git") == "git.test/shop/web"


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("the port is needed", "The port is needed"),
        ("shop has no release", "shop has no release"),
        ("a-team/shop exists already", "a-team/shop exists already"),
        ("", ""),
    ],
)
def test_a_name_that_starts_a_message_keeps_its_spelling(message, shown):
    assert as_sentence(message) == shown


@pytest.mark.parametrize(
    ("message", "shown"),
    [
        ("set build.contextDir.", "set “Folder”."),
        ("raise spec.resources.limits.memory, or", "raise “Memory limit”, or"),
        ("change spec.processes", "change “Workers”"),
        ("raise build.resources.limits.memory", "raise build.resources.limits.memory"),
        ("https://image.repo/source.tags is gone", "https://image.repo/source.tags is gone"),
        ("it failed\nKeyError: source.repo", "it failed\nKeyError: source.repo"),
    ],
)
def test_a_message_names_a_field_as_its_form_does(message, shown):
    assert in_form_words(message) == shown


def test_each_label_is_on_a_form():
    forms = Path(console.__file__).with_name("templates") / "forms"
    text = "".join(path.read_text() for path in forms.iterdir())
    text += "".join(f'"{setting.label}"' for setting in RUN_SETTINGS)
    assert [
        one for one in LABELS.values() if f'"{one}"' not in text and f">{one}<" not in text
    ] == []


@pytest.mark.parametrize(
    ("step", "title"),
    [
        ("", "Rollout failed"),
        ("release", "Release command failed"),
        ("cron-tidy", "Cron run of tidy failed"),
        ("worker", "Process worker failed"),
    ],
)
def test_a_failure_is_named_after_what_failed(step, title):
    assert title_of(Event(kind="CDFailed", message="", step=step)) == title


def test_a_changed_line_that_looks_like_a_header_is_shown():
    patch = (
        "diff --git a/a b/q.sql b/a b/q.sql\nindex 1..2 100644\n--- a/a b/q.sql\n+++ b/a b/q.sql\n"
        "@@ -1,2 +1,2 @@\n--- a/b\r\n+++ b/c\n x\rdiff --git a/y b/y\n"
    )
    assert [(line["kind"], line["text"]) for line in lines_of(patch)] == [
        ("file", "a b/q.sql"),
        ("hunk", "@@ -1,2 +1,2 @@"),
        ("removed", "--- a/b"),
        ("added", "+++ b/c"),
        ("", " x\ndiff --git a/y b/y"),
    ]
