"""`make generate`: rewrites each generated file of a checkout from its source."""

import shutil
from collections.abc import Iterator
from json import dumps
from pathlib import Path
from typing import Any

import click
import yaml

from koptan.api.crds import crds
from koptan.install import chart, kind_reference, manifests, reference, values
from koptan.project import schema as project_schema
from koptan.sandbox import tools
from koptan.settings import flag_name

_NOTICE = "# `make generate` writes this file.\n"
# These values were there from the first chart on, and `null` must be able to remove them.
_NEVER_FILLED = ("resources", "podSecurityContext", "securityContext")


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _yaml(data: Any, **style: Any) -> str:
    return str(yaml.dump(data, Dumper=_Dumper, sort_keys=False, width=100, **style))


def files(helm: Path) -> Iterator[tuple[Path, str]]:
    """Write each before asking for the next: the installer is rendered from the earlier ones."""
    for crd in crds():
        crd["metadata"]["annotations"] = {
            "helm.sh/resource-policy": "keep",
            "argocd.argoproj.io/sync-options": "Delete=false,Prune=false",
        }
        path = chart.FOLDER / f"files/crds/{crd['spec']['names']['plural']}.yaml"
        yield path, _NOTICE + _yaml(crd, default_flow_style=None)
        page = f"docs/reference/{crd['spec']['names']['kind'].lower()}.md"
        yield chart.FOLDER.parent / page, kind_reference.page(crd)

    docs = chart.FOLDER.parent / "docs/reference"
    yield docs / "koptan.schema.json", dumps(project_schema.json_schema(), indent=1) + "\n"
    yield docs / "koptan-yaml.md", kind_reference.file_page(project_schema.file_schema())

    text = (chart.FOLDER / "values.yaml").read_text()
    written, derived = values.from_file(text), values.from_settings()
    section = "".join(f"# -- {v.description}\n{_yaml({v.path: v.default})}" for v in derived)
    head, heading, _ = text.partition(values.SETTINGS_HEADING)
    yield chart.FOLDER / "values.yaml", f"{head}{heading}\n{section}"

    schema = values.json_schema(written + derived)
    yield chart.FOLDER / "values.schema.json", dumps(schema, indent=2) + "\n"
    defaults = {v.path: v.default for v in written + derived if v.path not in _NEVER_FILLED}
    yield chart.FOLDER / "files/defaults.yaml", _NOTICE + _yaml(defaults)
    flags = {values.path_of(name): flag_name(name) for name in values.plain_settings()}
    yield chart.FOLDER / "files/flags.yaml", _NOTICE + _yaml(flags)
    yield chart.FOLDER.parent / "docs/configuration.md", reference.page(written)

    image = f"--set=controller.image.repository={manifests.NO_IMAGE}"
    flags_of_helm = [f"--namespace={chart.NAMESPACE}", *manifests.BASE_VALUES, image]
    rendered = chart.template(flags_of_helm, helm)
    # Releases of Helm differ in their blank lines.
    yield manifests.RENDERED, "".join(line + "\n" for line in rendered.splitlines() if line.strip())


@click.command()
@click.option("--check", is_flag=True, help="Write nothing, and fail if a file is stale.")
def main(check: bool) -> None:
    stale = []
    for path, text in files(Path(shutil.which("helm") or tools.program("helm"))):
        if path.exists() and path.read_text() == text:
            continue
        stale.append(str(path.relative_to(chart.FOLDER.parent)))
        if not check:
            path.parent.mkdir(exist_ok=True)
            path.write_text(text)
            click.echo(f"wrote {stale[-1]}")
    if check and stale:
        raise click.ClickException(f"stale: {', '.join(stale)}; run `make generate`")


if __name__ == "__main__":
    main()
