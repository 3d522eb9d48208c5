"""Leads a parent's address that was typed out, such as shop-cd, to the preview's own service."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

from koptan.api.service import ServiceSpec
from koptan.kube import names
from koptan.kube.kinds import Key
from koptan.previews import naming


@dataclass(frozen=True)
class OwnAddresses:
    namespace: str
    services: Mapping[str, str]  # the preview's Service for each of the parent's

    @classmethod
    def of_service(cls, parent: Key, tag: naming.Tag) -> Self:
        return cls(parent.namespace, {parent.name: naming.service_name(parent.name, tag)})

    @classmethod
    def of_project(cls, parent: Key, tag: naming.Tag, services: Iterable[str]) -> Self:
        """`services` has the names of the parent's Services."""
        in_the_file = {name: name.removeprefix(f"{parent.name}-") for name in services}
        own = {name: naming.member_name(parent.name, tag, one) for name, one in in_the_file.items()}
        return cls(parent.namespace, own)

    def in_text(self, text: str) -> str:
        hosts = {names.cd_name(old): names.cd_name(new) for old, new in self.services.items()}
        other_namespace = rf"\.(?!{re.escape(self.namespace)}(?![-\w]))[a-z0-9]"
        host = rf"(?<![-\w.])({'|'.join(map(re.escape, hosts))})(?![-\w]|{other_namespace})"
        return re.sub(host, lambda found: hosts.get(found[0], found[0]), text)

    def in_spec(self, spec: ServiceSpec) -> ServiceSpec:
        spec = spec.model_copy(deep=True)
        for variable in spec.env:
            variable.value = variable.value and self.in_text(variable.value)
        spec.command = self.in_text(spec.command)
        for process in spec.processes:
            process.command = self.in_text(process.command)
        if spec.release:
            spec.release.command = self.in_text(spec.release.command)
        spec.build.start_command = self.in_text(spec.build.start_command)
        spec.build.args = {name: self.in_text(value) for name, value in spec.build.args.items()}
        return spec
