"""A compiler's cache lasts only while the compiler would notice every change.

Each RUN line is run by a shell, in a folder of its own, with a script in place of the compiler.
"""

import os
import re
import subprocess

import pytest

from tests.support.building.trees import instructions, planned

GO = {"go.mod": "module a\nrequire github.com/mattn/go-sqlite3 v1.14.0", "main.go": "package main"}
NEXT = {"package.json": {"scripts": {"build": "next build"}, "dependencies": {"next": "15"}}}


def write(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


def finds_its_cache(root, files, tool, cache):
    """Whether the step that mounts a cache gives `tool` what it left in `cache` the last time."""
    [line] = [
        rest
        for _, rest in instructions(planned(files).dockerfile)
        if rest.startswith("--mount") and re.search(rf" {tool} (run )?build ", rest)
    ]
    line = re.sub(r"(?<=[ =])/(?=app|root|tmp|var)", f"{root}/", line.partition(" ")[2])
    write(root / "var/lib/dpkg/status", "")
    write(root / "bin" / tool, f"#!/bin/sh\nmkdir -p {cache}; ls {cache}; touch {cache}/kept")
    (root / "bin" / tool).chmod(0o755)
    (root / "app").mkdir(exist_ok=True)
    variables = {"PATH": f"{root}/bin:{os.environ['PATH']}"}
    said = subprocess.check_output(["sh", "-c", line], cwd=root / "app", env=variables, text=True)
    subprocess.check_call(["rm", "-rf", root / "tmp"])
    return "kept" in said


@pytest.mark.parametrize(
    ("path", "code", "is_kept"),
    [
        ("internal/a/a.go", 'package a\nimport "fmt"\nvar grade = "C"', True),
        ("vendor/a/a.go", 'package a\nimport "C"', True),
        ("internal/a/a.go", 'package a\r\nimport "C"\r\n', False),
        ("a.go", 'package main\nimport (\n\t// #include "c/a.h"\n\t"C"\n)', False),
    ],
)
def test_go_keeps_no_cache_for_c_code_of_the_app(tmp_path, path, code, is_kept):
    for expected in (False, is_kept):
        write(tmp_path / "app" / path, code)
        assert finds_its_cache(tmp_path, GO, "go", "$GOCACHE") == expected


def test_next_keeps_its_cache_until_the_packages_are_installed_again(tmp_path):
    def build(installed_at):
        package = tmp_path / "app/node_modules/a"
        package.mkdir(parents=True, exist_ok=True)
        os.utime(package, (installed_at, installed_at))
        return finds_its_cache(tmp_path, NEXT, "npm", ".next/cache/webpack/")

    assert [build(time) for time in (1, 1, 2, 2, 1)] == [False, True, False, True, False]
