"""When the steps after a generated Dockerfile's COPY need not run again."""

import pytest

from koptan.build.fast.ignore import IgnoreRules
from koptan.build.fast.layout import layout_of
from koptan.build.fast.needs_full_build import NeedsFullBuild
from koptan.build.fast.selection import ChangedContext, select
from koptan.dockerfile import stages, used
from koptan.tree import Entry
from tests.support.building.trees import planned

FILES = ["manage.py", "notes.md", "shop/settings.py", "shop/views.py", "shop/a.html", "de/a.po"]
SETTINGS = "import os\nDEBUG = True\nSECRET_KEY = 'a'\nSTATIC_ROOT = 'collected'\n"
DJANGO = {
    "requirements.txt": "django\nwhitenoise",
    "manage.py": 'os.environ.setdefault("DJANGO_SETTINGS_MODULE", "shop.settings")',
    "shop/settings.py": SETTINGS,
    "shop/wsgi.py": "",
    "locale/de/LC_MESSAGES/a.po": "",
}
FLASK = {"requirements.txt": "flask", "app.py": "app = Flask(__name__)\napp.secret_key = 'a'\n"}
LISTED = {"/app/manage.py", "/app/shop/settings.py"}


def selected(dockerfile, change, listed=LISTED, links=(), is_generated=True):
    entries = dict.fromkeys(("shop", "de"), Entry.FOLDER) | dict.fromkeys(FILES, Entry.FILE)
    entries |= dict.fromkeys(links, Entry.LINK)
    layout = layout_of(used(stages(dockerfile), {}), is_generated)
    commit = ChangedContext(entries, {change[2:]: change[0]}, True, IgnoreRules(".git\nignored"))
    return list(select(layout, commit, "/app", listed))


@pytest.mark.parametrize(
    ("files", "change"),
    [
        (DJANGO, "M shop/views.py"),
        (DJANGO, "M shop/a.html"),
        (DJANGO, "A ignored"),
        (FLASK, "M notes.md"),
    ],
)
def test_a_change_that_no_later_step_reads_replaces_only_the_source(files, change):
    assert selected(planned(files).dockerfile, change) == [0]


@pytest.mark.parametrize(
    ("files", "change", "more", "cause"),
    [
        (DJANGO, "M manage.py", {}, "a later step may read"),
        (DJANGO, "M shop/settings.py", {"listed": set()}, "a later step may read"),
        (DJANGO, "M notes.md", {}, "a later step may read"),
        (DJANGO, "M shop/views.py", {"listed": None}, "a later step may read"),
        (DJANGO, "A shop/views.py", {}, "came or went"),
        (DJANGO, "D gone.py", {}, "came or went"),
        (DJANGO, "M shop/views.py", {"links": ["b.po"]}, "which is a link"),
        (DJANGO, "M shop/views.py", {"is_generated": False}, "an earlier step reads"),
        (FLASK, "M notes.md", {"links": ["app.py"]}, "which is a link"),
    ],
)
def test_any_doubt_runs_the_steps_again(files, change, more, cause):
    with pytest.raises(NeedsFullBuild, match=cause):
        selected(planned(files).dockerfile, change, **more)


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ("COPY . .\nRUN : reads /app/shop && x", "a later step may read"),
        ("COPY . .\nRUN : reads '*s.py' && x", "a later step may read"),
        ("COPY . .\nRUN : reads a && x\nRUN y", "an earlier step reads"),
        ("COPY . .\nRUN y\nRUN : reads a && x", "an earlier step reads"),
        ("COPY shop .\nRUN : reads a && x", "an earlier step reads"),
    ],
)
def test_every_step_after_a_copy_of_all_must_say_what_it_reads(steps, cause):
    with pytest.raises(NeedsFullBuild, match=cause):
        selected(f"FROM base\n{steps}", "M shop/views.py")
