"""Finds the operator, and reads its settings from its Deployment."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from koptan.kube import kinds
from koptan.kube.client import Client
from koptan.kube.kinds import Obj, key_of
from koptan.kube.names import labels_of
from koptan.operator import flags
from koptan.settings import SECRET_SETTINGS, Settings, variable_name

_LABELS = "app.kubernetes.io/part-of=koptan,app.kubernetes.io/component=operator"


@dataclass(frozen=True)
class Installation:
    deployment: Obj = field(repr=False)

    @property
    def namespace(self) -> str:
        return key_of(self.deployment).namespace

    @property
    def name(self) -> str:
        return key_of(self.deployment).name

    @property
    def pod_spec(self) -> Obj:
        spec: Obj = self.deployment["spec"]["template"]["spec"]
        return spec

    @property
    def container(self) -> Obj:
        containers: list[Obj] = self.pod_spec["containers"]
        return next((c for c in containers if c["name"] == "operator"), containers[0])

    @property
    def variables(self) -> dict[str, str]:
        """Only variables with a plain value. No Secret or ConfigMap is read."""
        return {v["name"]: v["value"] for v in self.container.get("env", []) if "value" in v}

    @cached_property
    def settings(self) -> Settings:
        """Raises a Problem if the operator would refuse them."""
        return settings_from(self.container.get("args", []), self.variables)

    async def pods(self, client: Client) -> list[Obj]:
        labels = self.deployment["spec"]["selector"]["matchLabels"].items()
        selector = ",".join(f"{name}={value}" for name, value in labels)
        return await client.list_all(kinds.POD, self.namespace, labels=selector)


def settings_from(arguments: Sequence[str], variables: Mapping[str, str]) -> Settings:
    # Every field is given, or this machine's own variables would be read.
    values = {
        name: "" if name in SECRET_SETTINGS else variables.get(variable_name(name), info.default)
        for name, info in Settings.model_fields.items()
    }
    return Settings.load(values | flags.parse(arguments))


def is_operator(obj: Obj) -> bool:
    component = labels_of(obj).get("app.kubernetes.io/component")
    return (obj["kind"], component) == (kinds.DEPLOYMENT.name, "operator")


async def find(client: Client, namespace: str) -> list[Installation]:
    found = await client.list_all(kinds.DEPLOYMENT, namespace, labels=_LABELS)
    return [Installation(deployment) for deployment in found]
