"""The one way to say how a Service is to change, for every front end. `saving.py` writes it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from koptan.api.service import ServiceSpec
from koptan.client import parts
from koptan.client.editing import credentials, variables
from koptan.client.editing.credentials import Credentials
from koptan.client.editing.specs import Fields, filled, merged, nested, patched, removed, stored_at
from koptan.client.first_deploy.remotes import MAX_NAME_LENGTH, RemoteUrl
from koptan.errors import Problem
from koptan.kube import kinds
from koptan.kube.kinds import Obj
from koptan.reasons import Reason

_NAME = re.compile(rf"[a-z]([-a-z0-9]{{0,{MAX_NAME_LENGTH - 2}}}[a-z0-9])?")
_OF_A_REPOSITORY = [f"source.{name}" for name in ("repo", "revision", "tags", "secretRef")]
_OF_A_REPOSITORY += ["source.submodules", "source.pollInterval", "source.commitStatus", "previews"]
# A field that is given, and those that can't stand beside it.
_DISPLACED = {
    "source.image": _OF_A_REPOSITORY,
    "source.repo": ["source.image"],
    "source.tags": ["source.revision"],
    "source.revision": ["source.tags"],
    "replicas": ["autoscaling"],
}


@dataclass(frozen=True)
class ServiceEdit:
    """What is left empty takes its default in a new Service, and stays in one that exists."""

    name: str
    # None for a ready image, and for a Service that keeps its source.
    remote: RemoteUrl | None = None
    # Merged into the spec: a list's items join those that are there.
    fields: Fields = field(default_factory=dict)
    env: variables.VariableEdit = field(default_factory=variables.VariableEdit)
    git: Credentials | None = None
    registry: Credentials | None = None
    # Values for RUN --mount=type=secret, by id.
    build_secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    # The engine of each Database to make, by its name. One that exists is used as it is.
    databases: Mapping[str, str] = field(default_factory=dict)
    extensions: Mapping[str, Sequence[str]] = field(default_factory=dict)  # of those
    # Take the place of what is stored, a whole list too. None removes a field.
    replaced: Fields = field(default_factory=dict)
    # The accepted findings, as a part of a spec. All that the user gave wins over it.
    found: Obj = field(default_factory=dict)
    # What to leave out, by the names that `parts.without` knows.
    without: Sequence[str] = ()
    # The token with which previews read and comment on pull requests.
    commenter: Credentials | None = None
    # The hash of the password that visitors are asked for.
    password: Credentials | None = None

    def __post_init__(self) -> None:
        if self.git and self.remote:
            is_key = "ssh-privatekey" in self.git.values
            fits = self.remote.is_ssh if is_key else self.remote.scheme == "https"
            if not fits:
                raise Problem(
                    Reason.INVALID_INPUT,
                    "a token goes with an https URL, and a key with an ssh one",
                )

    @property
    def logins(self) -> list[Credentials]:
        """The Secrets that are not variables."""
        build = credentials.build_secrets(self.name, self.build_secrets)
        given = (self.git, self.registry, self.commenter, self.password, build)
        return [one for one in given if one and one.values]

    @property
    def secrets(self) -> list[Credentials]:
        return [*self.logins, *([self.env.secret_for(self.name)] if self.env.secret else [])]

    def applied_to(self, stored: Obj) -> Obj:
        """The whole spec after this edit. `stored` is empty for a new Service."""
        added = self._added()
        given = merged(nested(filled(self.replaced)), added)
        spec = _without_displaced(stored, given)
        for name in self.without:
            spec = parts.without(spec, name, self.name)
        spec = merged(patched(spec, nested(self.replaced)), added)
        if "volumes" in given:
            spec["volumes"] = [parts.with_a_size(volume) for volume in spec["volumes"]]
        if "expose" in given and "expose" in spec:
            spec = _with_each_host_once(spec)
        spec = self.env.applied_to_spec(self.name, spec)
        is_port_typed = "port" in filled(self.fields) | self.replaced
        if is_port_typed or ("port" in self.found and not self.env.port):
            spec = _listening_on(spec, given.get("port"))
        return spec

    def manifest(self, namespace: str) -> Obj:
        return kinds.SERVICE.new(namespace, self.name, spec=self.applied_to({}))

    def database_manifests(self, namespace: str) -> list[Obj]:
        return [
            kinds.DATABASE.new(namespace, name, spec=spec)
            for name, spec in self.database_specs.items()
        ]

    @property
    def database_specs(self) -> dict[str, Obj]:
        return {
            name: filled({"engine": engine, "extensions": list(self.extensions.get(name, ()))})
            for name, engine in self.databases.items()
        }

    def with_variables(self, plain: Mapping[str, str], secret: Mapping[str, str]) -> "ServiceEdit":
        env = self.env
        env = replace(env, plain={**env.plain, **plain}, secret={**env.secret, **secret})
        return replace(self, env=env)

    def keeping_secrets(self, stored: Obj) -> "ServiceEdit":
        return replace(self, env=self.env.keeping_secrets(stored))

    def _added(self) -> Obj:
        """What was found and given, but for the given variables."""
        fields = {"source.repo": self.remote.url if self.remote else "", **self.fields}
        if self.git:
            fields["source.secretRef"] = {"name": self.git.name, "key": "token"}
        if self.commenter:
            fields["previews.tokenSecretRef"] = {"name": self.commenter.name, "key": "token"}
        if self.password:
            fields["expose.password.secretName"] = self.password.name
        if self.registry:
            fields["image.credentialsSecret"] = self.registry.name
        secret = credentials.build_secrets(self.name, self.build_secrets)
        fields["build.secrets"] = [
            {"id": key, "secretRef": {"name": secret.name, "key": key}} for key in secret.values
        ]
        given = nested(filled(fields))
        # Merged twice, so that the given fields both come first and win.
        return merged(merged(given, self.found), given)


def check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise Problem(
            Reason.INVALID_INPUT,
            f"the name must start with a letter and have up to {MAX_NAME_LENGTH} lower-case"
            " letters, digits and '-'",
        )


def _without_displaced(stored: Obj, given: Obj) -> Obj:
    spec = stored
    for path, displaced in _DISPLACED.items():
        if stored_at(given, path) is not None:
            spec = removed(spec, *displaced)
    old, new = stored_at(stored, "source.repo"), stored_at(given, "source.repo")
    return _without_tokens(spec) if old and new and _server(old) != _server(new) else spec


def _server(repo: str) -> tuple[str, str, bool]:
    remote = RemoteUrl.parse(repo)
    return remote.host, remote.port, remote.is_ssh


def _without_tokens(spec: Obj) -> Obj:
    """A stored token must not be sent to a server that it was not given for."""
    spec = removed(spec, "source.secretRef", "previews.cloneSecretRef")
    for section in ("source.commitStatus", "previews"):
        if not stored_at(spec, f"{section}.baseURL"):
            spec = removed(spec, f"{section}.tokenSecretRef")
    return spec


def _with_each_host_once(spec: Obj) -> Obj:
    expose = spec["expose"]
    further = [host for host in expose.get("hosts", []) if host != expose.get("host")]
    return patched(spec, {"expose": {"hosts": list(dict.fromkeys(further)) or None}})


def _listening_on(spec: Obj, port: int | None) -> Obj:
    """A PORT among the variables would win over the port, which the probes use."""
    agrees = {"name": "PORT", "value": str(port or ServiceSpec.model_fields["port"].default)}
    env = [entry for entry in spec.get("env", []) if entry["name"] != "PORT" or entry == agrees]
    return patched(spec, {"port": port, "env": env if "env" in spec else None})
