"""The manual's links, commands, examples, names and messages are those of the product."""

import re
import textwrap
import tomllib
from collections import Counter
from pathlib import Path
from urllib.parse import unquote, urlsplit

import click
import pytest
import yaml
from pydantic import ValidationError

from koptan.api.alert import AlertSpec
from koptan.api.cd import CDSpec
from koptan.api.ci import CISpec
from koptan.api.ciplugin import CIPluginSpec
from koptan.api.database import DatabaseSpec
from koptan.api.project import ProjectSpec
from koptan.api.selfservice import SelfServiceSpec
from koptan.api.service import ServiceSpec
from koptan.cli import main
from koptan.client.state import advice

ROOT = Path(__file__).parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]
API_VERSION = "koptan.felukka.org/v1"
SPECS = {
    "Service": ServiceSpec,
    "CI": CISpec,
    "CD": CDSpec,
    "CIPlugin": CIPluginSpec,
    "Alert": AlertSpec,
    "Database": DatabaseSpec,
    "SelfService": SelfServiceSpec,
    "Project": ProjectSpec,
}
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
HEREDOC = re.compile(r"<<-?['\"]?(\w+)['\"]?[^\n]*\n(.*?)^\1$", re.MULTILINE | re.DOTALL)
CODE = re.compile(r"`([^`]+)`")
LINK = re.compile(r"\]\(([^)\s]+)|^\[[^\]]+\]: +(\S+)|(?:src|href)=\"([^\"]+)", re.MULTILINE)
MAKE = re.compile(r"(?:^|&&|;)[ $]*make((?: +[\w=-]+)+)", re.MULTILINE)
KOPTAN = re.compile(r"(?:^|[|(&$]) *koptan ([a-z][^|)#\n]*)", re.MULTILINE)
SOURCE_NAME = re.compile(r"`((?:\w+/)+(?:[\w-]+\.\w+)?)(?::(\w+))?`")

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def read(page):
    return page.read_text(encoding="utf-8")


def blocks(text):
    return [(language, textwrap.dedent(body)) for language, body in FENCE.findall(text)]


def anchors(text):
    """As GitHub makes them from headings."""
    seen = Counter()
    for heading in re.findall(r"^#+ +(.+)$", FENCE.sub("", text), re.MULTILINE):
        words = re.sub(r"\]\([^)]*\)", "", heading).strip().lower()
        slug = re.sub(r"[^\w -]", "", words).replace(" ", "-")
        yield f"{slug}-{seen[slug]}" if seen[slug] else slug
        seen[slug] += 1


def broken_links(page):
    for groups in LINK.findall(CODE.sub("", FENCE.sub("", read(page)))):
        link = urlsplit("".join(groups))
        if link.scheme or link.netloc:
            continue
        target = page.parent / unquote(link.path) if link.path else page
        has_anchor = link.fragment and target.suffix == ".md"
        if not target.exists() or (has_anchor and link.fragment not in anchors(read(target))):
            yield link.geturl()


def code_of(text):
    spans = [" ".join(span.split()) for span in CODE.findall(FENCE.sub("", text))]
    return "\n".join([*spans, *(body.replace("\\\n", "") for _, body in blocks(text))])


def make_targets(text):
    words = (word for arguments in MAKE.findall(code_of(text)) for word in arguments.split())
    return {word for word in words if "=" not in word and not word.startswith("-")}


def unknown_commands(text):
    """The commands and options of `koptan` that it doesn't have."""
    for line in KOPTAN.findall(code_of(text)):
        command, words = main, line.partition(" -- ")[0].split()
        while isinstance(command, click.Group) and words:
            command = command.get_command(click.Context(command), words.pop(0))
        if command is None:
            yield line
            continue
        known = {name for param in command.params for name in param.opts + param.secondary_opts}
        options = {word.partition("=")[0] for word in words if re.match("--?[a-z]", word)}
        yield from sorted(options - known)


def unknown_source_names(text, folder):
    """Of the form `folder/file.py` or `folder/file.py:name`. NAME stands for a new file."""
    for path, name in SOURCE_NAME.findall(text):
        if "NAME" in path:
            continue
        found = next((base / path for base in (folder, ROOT) if (base / path).exists()), None)
        definition = rf"^ *(?:async def |def |class ){name}\b|^{name} ="
        if not found or (name and not re.search(definition, read(found), re.MULTILINE)):
            yield f"{path}:{name}"


def product_text():
    """With adjacent string literals joined, as a long message spans lines."""
    paths = [path for top in ("koptan", "chart") for path in (ROOT / top).rglob("*.*")]
    kinds = (".py", ".sh", ".j2", ".html", ".tpl", ".yaml", ".txt")
    text = "\n".join(read(path) for path in paths if path.suffix in kinds)
    return re.sub(r"[\"']\n +f?[\"']", "", text).replace('\\"', '"').replace("\\'", "'")


def examples(text):
    """(kind, spec) from YAML blocks and heredocs. A lone `spec:` is a part of a Service."""
    for language, body in blocks(text):
        sources = [body] if language == "yaml" else [doc for _, doc in HEREDOC.findall(body)]
        for source in sources:
            if not re.search(r"^spec:|^apiVersion: *koptan", source, re.MULTILINE):
                continue
            for found in filter(None, yaml.safe_load_all(source)):
                if set(found) == {"spec"}:
                    yield "Service", {"source": {"repo": "https://example.com/a"}} | found["spec"]
                elif found["apiVersion"].startswith("koptan"):
                    assert found["apiVersion"] == API_VERSION and found["metadata"]["name"]
                    yield found["kind"], found["spec"]


def invalid_examples(text):
    for kind, spec in examples(text):
        try:
            SPECS[kind].model_validate(spec, extra="forbid", by_name=False)
        except ValidationError as error:
            yield str(error)


@each_page
def test_every_relative_link_and_anchor_resolves(page):
    assert list(broken_links(page)) == []


@each_page
def test_every_make_target_exists(page):
    defined = set(re.findall(r"^([\w-]+):(?!=)", read(ROOT / "Makefile"), re.MULTILINE))
    assert make_targets(read(page)) - defined == set()


@each_page
def test_every_example_fits_its_model(page):
    assert list(invalid_examples(read(page))) == []


@each_page
def test_every_koptan_command_and_option_exists(page):
    assert list(unknown_commands(read(page))) == []


def test_every_cure_names_a_command_and_options_that_exist():
    cures = [*advice._BY_FIELD.values(), *(a for each in advice._BY_REASON.values() for a in each)]
    text = " ".join(f"`koptan {cure.command}`" for cure in cures if cure.command)
    assert list(unknown_commands(text)) == []


@pytest.mark.parametrize("page", ["CONTRIBUTING.md", "docs/architecture.md"])
def test_every_file_and_function_exists(page):
    assert list(unknown_source_names(read(ROOT / page), ROOT / "koptan")) == []


def test_the_layers_are_those_of_the_import_linter():
    contracts = tomllib.loads(read(ROOT / "pyproject.toml"))["tool"]["importlinter"]["contracts"]
    table = read(ROOT / "docs/architecture.md").partition("## Layers")[2].partition("\n## ")[0]
    rows = [set(CODE.findall(cell)) for cell in re.findall(r"^\| (`.*?) \|", table, re.MULTILINE)]
    assert rows == [set(re.findall(r"\w+", layer)) for layer in contracts[0]["layers"]]


def test_every_message_of_the_troubleshooting_page_is_in_the_product():
    """But those whose heading ends with the other program that prints them."""
    headings = re.findall(r"^### (.*`)$", read(ROOT / "docs/troubleshooting.md"), re.MULTILINE)
    parts = [
        part.strip() for message in CODE.findall(" ".join(headings)) for part in message.split("…")
    ]
    text = product_text()
    assert parts and [part for part in parts if part not in text] == []


def test_every_page_that_the_product_names_exists():
    named = set(re.findall(r"\bdocs/[\w/-]+\.md", product_text()))
    assert named and {page for page in named if not (ROOT / page).exists()} == set()


def test_the_readme_lists_every_page():
    readme = read(ROOT / "README.md")
    pages = [page.relative_to(ROOT).as_posix() for page in ROOT.glob("docs/**/*.md")]
    assert [page for page in pages if f"({page})" not in readme] == []


def test_each_kind_that_people_write_has_an_example():
    shown = {kind for page in PAGES for kind, _ in examples(read(page))}
    assert shown >= {"Service", "CIPlugin", "Alert", "Database", "SelfService"}


def test_a_missing_page_or_heading_is_noticed(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# The app's `PORT`\n```sh\n# comment\n```\n"
        "[a](#the-apps-port) [b](page.md#comment) ![c](gone.png) [d](https://example.com/#x)\n"
    )
    assert list(broken_links(page)) == ["page.md#comment", "gone.png"]


def test_make_targets_are_read_from_code_and_not_from_prose():
    text = "To make one, run `make a b PARTS=x`.\n```sh\ncd x && make c  # make sure\n```\n"
    assert make_targets(text) == {"a", "b", "c"}


@pytest.mark.parametrize("field", ["contextDri", "context_dir"])
def test_a_misspelt_field_in_a_heredoc_is_noticed(field):
    text = f"```sh\nkubectl apply -f - <<'END'\nspec:\n  build: {{{field}: web}}\nEND\n```\n"
    [error] = invalid_examples(text)
    assert f"build.{field}" in error


def test_a_wrong_command_or_option_is_noticed():
    text = "`koptan dploy`\n```sh\nkoptan db dump a --fle b | koptan run a -- ls -l  # --x\n```\n"
    assert list(unknown_commands(text)) == ["dploy", "--fle"]


def test_a_wrong_file_or_function_is_noticed():
    text = "`release/plan.py:plan`, `release/plan.py:pla`, `deploy/plan.py`"
    assert list(unknown_source_names(text, ROOT / "koptan")) == [
        "release/plan.py:pla",
        "deploy/plan.py:",
    ]
