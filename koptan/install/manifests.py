"""The plain YAML installer. With the chart's default values, it needs no Helm."""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from koptan.errors import Problem
from koptan.install import chart
from koptan.reasons import Reason

RENDERED = Path(__file__).with_name("installer.yaml")
# Without Helm there is no later `--set`, so SelfServices are made to work from the start.
BASE_VALUES = ("--set=crds.install=false", "--set=agent.keySecret.bootstrap=true")
# Stands in the rendered installer until `--image` replaces it. No registry has this name.
NO_IMAGE = "image.invalid/koptan"
_DNS_LABEL = r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"


def crds() -> str:
    return "".join(f"---\n{p.read_text()}" for p in sorted(chart.FOLDER.glob("files/crds/*.yaml")))


def namespace_manifest(namespace: str) -> str:
    return f'---\napiVersion: v1\nkind: Namespace\nmetadata:\n  name: "{namespace}"\n'


def workloads(
    namespace: str, image: str = "", helm_values: Sequence[str] = (), agent_image: str = ""
) -> str:
    """All but the CRDs and the Namespace. The image comes from `image` or from the values."""
    if not re.fullmatch(_DNS_LABEL, namespace):
        raise Problem(
            Reason.INVALID_NAME,
            f"{namespace!r} is not a namespace; use lower-case letters, digits and -",
        )
    if helm_values:
        images = [f"--set=controller.image.repository={NO_IMAGE}"] if image else []
        images += [f"--set=agent.image={agent_image}"] if agent_image else []
        text = chart.template([f"--namespace={namespace}", *BASE_VALUES, *helm_values, *images])
    elif image:
        text = RENDERED.read_text().replace(f'"{chart.NAMESPACE}"', f'"{namespace}"')
        if agent_image:
            flag = json.dumps(f"--agent-image={agent_image}")
            text = text.replace("- --leader-elect\n", f"- --leader-elect\n{' ' * 12}- {flag}\n")
    else:
        raise Problem(
            Reason.NO_IMAGE,
            "give --image, with an image built from Dockerfile.operator; or run"
            " `koptan install --registry REGISTRY`, which builds one",
        )
    if image:
        placeholder = rf'(?<=image: )"{re.escape(NO_IMAGE)}[:@].*"'
        text = re.sub(placeholder, lambda _: json.dumps(image), text)
    return text
