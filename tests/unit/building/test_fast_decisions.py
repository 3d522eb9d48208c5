"""When the fast path applies, and to which files. Real buildah judges it in the host's tests."""

import posixpath

import pytest

from koptan.api.ci import BuiltImage
from koptan.build.fast.ignore import IgnoreRules
from koptan.build.fast.layout import layout_of
from koptan.build.fast.needs_full_build import NeedsFullBuild
from koptan.build.fast.origin import origin_of, recipe_of
from koptan.build.fast.selection import ChangedContext, check_attributes, select
from koptan.dockerfile import stages, used
from koptan.settings import Settings
from koptan.tree import Entry
from tests.support.building.pipeline import SHA, Pipeline

FILES = ["deps.txt", "main.py", "src/a.py", "src/deep/b.py", "docs/a.md"]
INSTALL = "COPY deps*.txt .\nRUN install\n"


def selected(steps, changes, rules=".git", links=(), files=FILES):
    entries = {}
    for path in [*files, *links]:
        entries |= {posixpath.dirname(path): Entry.FOLDER} if "/" in path else {}
        entries[path] = Entry.LINK if path in links else Entry.FILE
    layout = layout_of(used(stages(f"FROM base AS first\n{steps}"), {}))
    changes = {change[2:]: change[0] for change in changes}
    chosen = select(layout, ChangedContext(entries, changes, True, IgnoreRules(rules)), "/app")
    return {place: sorted(selection.files.values()) for place, selection in chosen.items()}


@pytest.mark.parametrize(
    ("steps", "changes", "layers"),
    [
        (
            INSTALL + "COPY src /s\nUSER 1\nCMD run",
            ["M src/a.py"],
            {0: ["a.py", "deep", "deep/b.py"]},
        ),
        (INSTALL + "COPY src /s", ["M docs/a.md"], {}),
        ("COPY src .\nRUN make\nFROM b\nCOPY --from=first /a /a", ["M docs/a.md"], {}),
        ('COPY src/deep /d\ncopy ["*.py", "docs", "./"]', ["D x.py"], {1: ["a.md", "main.py"]}),
        ("COPY --chown=a --chmod=644 ./main.py /m", ["M main.py"], {0: ["main.py"]}),
        ("COPY . .\nFROM base\nCOPY docs /d", ["M docs/a.md"], {0: ["a.md"]}),
        ("RUN --mount=type=cache,target=/c x\nCOPY docs /d", ["M docs/a.md"], {0: ["a.md"]}),
        ("COPY <<E /x\nRUN a\nE\nCOPY docs /d", ["M docs/a.md"], {0: ["a.md"]}),
    ],
)
def test_the_layers_that_a_commit_changes(steps, changes, layers):
    assert selected(steps, changes) == layers


@pytest.mark.parametrize(
    ("steps", "changes", "more", "cause"),
    [
        (INSTALL + "COPY . .", ["M deps.txt"], {}, "'deps.txt' changed"),
        (INSTALL + "COPY . .", ["A deps-dev.txt"], {}, "'deps-dev.txt' changed"),
        (INSTALL + "COPY . .", [], {"links": ["deps2.txt"]}, "through a link"),
        ("COPY deps.tx[t] .\nRUN x\nCOPY . .", ["M deps.txt"], {}, "changed"),
        ("COPY $FILE .\nRUN x\nCOPY . .", ["M main.py"], {}, "changed"),
        ("COPY src .\nFROM b\nCOPY --from=first /a /a\nCOPY . .", ["M src/a.py"], {}, "changed"),
        ("COPY src .\nFROM first\nCOPY . .", ["M src/a.py"], {}, "changed"),
        ("RUN --mount=target=/s x\nCOPY docs /d", [], {}, "reads the .git folder"),
        (
            "RUN --mount=src=docs,target=/s x\nCOPY . .",
            ["M docs/a.md"],
            {"rules": "docs"},
            "changed",
        ),
        ("COPY . .\nRUN build", ["M main.py"], {}, "which an earlier step reads"),
        ("COPY . .\nWORKDIR /x", ["M main.py"], {}, "which an earlier step reads"),
        ("COPY --link . .", ["M main.py"], {}, "which an earlier step reads"),
        ("COPY --chmod=u+x . .", ["M main.py"], {}, "which an earlier step reads"),
        ("COPY . $HOME", ["M main.py"], {}, "which an earlier step reads"),
        ("ADD . .", ["M main.py"], {}, "which an earlier step reads"),
        ("ADD https://files.test/a /a\nCOPY . .", [], {}, "downloads"),
        ("COPY a b\n" * 501, [], {}, "over 500 sources"),
        ("ONBUILD RUN x\nCOPY . .", [], {}, "ONBUILD"),
        ("COPY . .", [], {"rules": ""}, "add .git to .dockerignore"),
        ("COPY . .", [], {"rules": ".git\n!.git/HEAD"}, "add .git to .dockerignore"),
        ("COPY . .", ["M main.py"], {"rules": ".git\nsrc\n!src/a.py"}, "but not all"),
        ("COPY . .", ["M main.py"], {"rules": "a(b|c)"}, "unusual"),
        ("COPY . .", ["M main.py"], {"rules": "a**b"}, "unusual"),
        ("COPY . .", ["M main.py"], {"files": ["a\udcff"]}, "unusual"),
        ("COPY . .", ["M main.py"], {"files": [".GIT/config"]}, "unusual"),
        ("COPY . .", ["M main.py"], {"files": ["../up"]}, "unusual"),
        ("COPY gone /g", ["D gone"], {}, "added, removed"),
        ("COPY *.js ./", ["D a.js"], {}, "takes nothing"),
        ("COPY link /l", ["M main.py"], {"links": ["link"]}, "names a link"),
        ("COPY . .\nCOPY docs src/x/", ["A src/x"], {}, "the same place"),
        ("COPY src /etc", ["M src/passwd"], {"files": ["src/passwd"]}, "users or shell"),
        ("COPY main.py /etc/passwd", ["M main.py"], {}, "users or shell"),
        ("COPY . /", ["A bin/sh"], {"files": ["bin/sh"]}, "users or shell"),
    ],
)
def test_a_doubt_leaves_the_commit_to_buildah(steps, changes, more, cause):
    with pytest.raises(NeedsFullBuild, match=cause):
        selected(steps, changes, **more)


@pytest.mark.parametrize(
    ("rules", "excluded", "included"),
    [
        ("*.md\r\n# a\r\n", "a.md/b", "docs/a.md"),
        ("**/a/**/b", "a/b", "a/c"),
        ("a/**", "a/b", "a"),
        ("*\n!/src/", "main.py", "src/a.py"),
        ("!a\n*", "a", None),
        ("**/*.py[co]", "a/b.pyc", "a/b.py"),
        ("*a" * 60 + "b", None, "a" * 255),
    ],
)
def test_ignore_rules(rules, excluded, included):
    assert not excluded or IgnoreRules(rules).excludes(excluded)
    assert not included or not IgnoreRules(rules).excludes(included)


def test_only_attributes_that_change_a_checkout_raise_a_doubt():
    check_attributes("* text=auto eol=lf\n# *.bat eol=crlf\n\t# a ident\ndocs export-ignore\n")
    for line in (
        "*.bat text eol=crlf",
        "c#/*.bat text eol=crlf",
        "*.c ident",
        "*.psd filter=lfs -text",
    ):
        with pytest.raises(NeedsFullBuild):
            check_attributes(line)


def image(name, revision="old", recipe="same", rebuild="", host="docker.io"):
    return BuiltImage(
        key=name, revision=revision, image=f"{host}/{name}:1", recipe=recipe, rebuild=rebuild
    )


@pytest.mark.parametrize(
    ("rebuild", "own", "others", "origin"),
    [
        ("", [image("new"), image("older")], [image("other")], "new"),
        ("", [image("new", recipe="x"), image("older")], [], "older"),
        ("", [image("new")], [image("other", SHA)], "other"),
        ("", [], [image("other", host="far.test")], None),
        ("now", [image("new")], [image("other", SHA)], None),
        ("now", [image("new", rebuild="now")], [image("other", SHA)], "new"),
        ("now", [image("new", recipe="", rebuild="now"), image("older")], [], None),
    ],
)
def test_the_image_to_start_from(rebuild, own, others, origin):
    found = origin_of(Pipeline().build(rebuild=rebuild), "same", own, others)
    assert (found and found.key) == origin


def test_the_recipe_holds_what_decides_the_files_and_not_whose_they_are():
    def recipe(settings=None, dockerfile="a", ignore="", **spec):
        return recipe_of(Pipeline().build(**spec), Settings(**settings or {}), dockerfile, ignore)

    assert recipe() == recipe(revision="b" * 40, image={"repo": "b"}, dockerfileConfigMap="b")
    secrets = [{"id": "a", "secretRef": {"name": "a", "key": "a"}}]
    options = [{"args": {"A": "1"}}, {"target": "a"}, {"secrets": secrets}]
    others = [recipe(dockerfile="b"), recipe(ignore="b"), recipe(contextDir="b")]
    others += [recipe(build=build) for build in options]
    assert len({recipe(), *others}) == 7
    assert recipe({"fast_builds": False}) == recipe(build={"cache": False}) == ""
