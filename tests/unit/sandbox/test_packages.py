import httpx
import pytest

from koptan import stacks
from koptan.errors import Problem
from koptan.sandbox.package_mirror import PackageMirror
from koptan.sandbox.packages import npm, offer, python
from koptan.stacks.local import LocalTree

PNPM = """\
lockfileVersion: '9.0'
packages:
  {key}: {{}}
  'for-mac@1.0.0': {{os: [darwin], cpu: [x64]}}
  'own@https://git.test/own.tgz': {{}}
"""
YARN_1 = """\
# yarn lockfile v1
"alias@npm:@a/b-2@^1":
  resolved "https://registry.yarnpkg.com/@a/b-2/-/b-2-1.2.3-rc.1.tgz#abc"
own@^1:
  resolved "https://git.test/own/tar.gz/abc"
"""
LATER_YARN = """\
__metadata: {version: 8}
"@a/b-2@npm:^1": {resolution: "@a/b-2@npm:1.2.3-rc.1", conditions: os=linux & cpu=x64}
"for-arm@npm:1": {resolution: "for-arm@npm:1.0.0", conditions: os=linux & cpu=arm64}
"app@workspace:.": {resolution: "app@workspace:."}
"""


def test_the_packages_that_a_dockerfile_names_itself():
    dockerfile = """\
RUN pip install --no-cache-dir -r requirements -r dev.txt . && pip3 install 'uv<1' \\
    psycopg[binary]==3.2.1 "$OTHER"; echo done
RUN npm config get registry && npm install --global --force pnpm@9 "$OTHER" && npm install left
"""
    assert python.named_in(dockerfile) == ["uv<1", "psycopg[binary]==3.2.1"]
    assert npm.named_in(dockerfile) == ["pnpm@9"]


def test_the_server_that_a_generated_dockerfile_adds_is_found(tmp_path):
    (tmp_path / "requirements.txt").write_text("flask\n")
    (tmp_path / "app.py").write_text("from flask import Flask\napp = Flask('a')\n")
    dockerfile = stacks.plan(LocalTree(tmp_path), stacks.Options()).dockerfile
    assert any(name.startswith("gunicorn") for name in python.named_in(dockerfile))


@pytest.mark.parametrize("as_saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pnpm-lock.yaml", PNPM.format(key="/@a/b-2/1.2.3-rc.1_react@18.0.0")),
        ("pnpm-lock.yaml", PNPM.format(key="/@a/b-2@1.2.3-rc.1(react@18.0.0)")),
        ("pnpm-lock.yaml", PNPM.format(key="'@a/b-2@1.2.3-rc.1'")),
        ("yarn.lock", YARN_1),
        ("yarn.lock", LATER_YARN),
    ],
)
def test_what_a_lock_needs_from_the_registry(tmp_path, name, text, as_saved):
    (tmp_path / name).write_bytes(as_saved(text).encode())
    assert npm.locked_by_others(tmp_path) == {("@a/b-2", "1.2.3-rc.1")}


@pytest.mark.parametrize(
    ("systems", "conditions", "is_needed"),
    [
        ("['!win32']", "!os=win32", True),
        ("[linux, darwin]", "(os=linux | os=darwin)", True),
        ("[any]", "cpu=x64", True),
        ("['!linux']", "!os=linux", False),
        ("darwin", "os=darwin & cpu=x64", False),
    ],
)
def test_a_package_may_name_the_systems_that_it_is_not_for(
    tmp_path, systems, conditions, is_needed
):
    yarn = f"__metadata: {{}}\na: {{resolution: 'a@npm:1.0.0', conditions: '{conditions}'}}"
    pnpm = f"packages:\n  a@1.0.0: {{os: {systems}}}"
    for name, text in (("yarn.lock", yarn), ("pnpm-lock.yaml", pnpm)):
        (tmp_path / name).write_text(text)
        assert bool(npm.locked_by_others(tmp_path)) == is_needed


def test_a_broken_lock_is_named(tmp_path):
    (tmp_path / "pnpm-lock.yaml").write_text("<<<<<<< HEAD\npackages: [\n")
    with pytest.raises(Problem, match=r"pnpm-lock\.yaml is not a valid lock"):
        npm.locked_by_others(tmp_path)


def test_an_app_with_no_known_toolchain_is_refused(tmp_path):
    (tmp_path / "Dockerfile").write_text("FROM debian\n")
    with pytest.raises(Problem, match="none of these images: python, node, golang"):
        offer(None, tmp_path)


def test_the_mirror_serves_nothing_outside_its_folder(tmp_path):
    (tmp_path / "outside").write_text("private")
    (tmp_path / "mirror/maven/org").mkdir(parents=True)
    (tmp_path / "mirror/maven/org/maven-metadata-central.xml").write_text("listed")
    with PackageMirror(tmp_path / "mirror") as mirror, httpx.Client(trust_env=False) as http:
        assert http.get(f"{mirror.url}/-/maven/org/maven-metadata.xml").text == "listed"
        for path in ("..%2f..%2foutside", f"%2f{tmp_path}/outside", "org"):
            assert http.get(f"{mirror.url}/-/maven/{path}").status_code == 404
