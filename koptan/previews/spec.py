"""A preview's spec. Of its parent's it gets the `inherited` fields, and those adapted here."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from koptan.api.base import KeyRef, Reference, inheritance
from koptan.api.core import EnvVar
from koptan.api.pipeline import BuildSecret, Expose, Image, Tls, without_token
from koptan.api.previews import Previews, PreviewState
from koptan.api.run import PodOptions, Volume
from koptan.api.service import Build, ServiceSpec, Source
from koptan.errors import Problem
from koptan.previews import naming
from koptan.previews.variables import (
    ConfigMaps,
    database_variables,
    inheritance_of,
    is_from_a_secret,
)
from koptan.reasons import Reason
from koptan.registry.names import DOCKER_HUB, host_of
from koptan.settings import Settings

_BUILD_VARIABLE = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


@dataclass(frozen=True)
class Parent:
    name: str
    spec: ServiceSpec
    previews: Previews
    plugins: list[str]  # all that run for it, however they are attached
    pull_ref: str  # the forge's ref of a request's commits, with {} for its number
    engines: Mapping[str, str]  # of its Databases, by name
    config_maps: ConfigMaps


@dataclass(frozen=True)
class Variant:
    """Which of a Service's isolated twins this is: a pull request's, or a person's own copy."""

    tag: naming.Tag
    ref: str
    fork: bool = False


def preview_spec(parent: Parent, state: PreviewState, settings: Settings) -> ServiceSpec:
    variant = Variant(state.number, parent.pull_ref.format(state.number), state.fork)
    return isolated_spec(parent, variant, settings)


def isolated_spec(parent: Parent, variant: Variant, settings: Settings) -> ServiceSpec:
    spec = parent.spec
    theirs = inheritance_of(spec, parent.config_maps)
    # A variable would win over the preview's own Database.
    filled = database_variables(spec, parent.engines)
    own = [v for v in parent.previews.env if not (variant.fork and is_from_a_secret(v))]
    variables = {v.name: v for v in [*theirs.env, *own] if v.name not in filled}
    return ServiceSpec(
        **inheritance(spec),
        source=_source(parent, variant),
        build=_build(spec.build, theirs.build_args, own, variant.fork),
        image=_image(parent, variant, settings),
        plugins=[Reference(name=name) for name in parent.plugins],
        replicas=1 if spec.autoscaling else min(spec.replicas, 1),
        processes=[p.model_copy(update={"replicas": min(p.replicas, 1)}) for p in spec.processes],
        env=list(variables.values()),
        env_from=theirs.env_from,
        databases=[
            use.model_copy(
                update={"name": naming.database_name(parent.name, variant.tag, use.name)}
            )
            for use in spec.databases
        ],
        volumes=[_volume(parent, variant, volume) for volume in spec.volumes if not volume.secret],
        pod=spec.pod and PodOptions(**inheritance(spec.pod)),
        expose=_expose(parent, variant, settings),
    )


def withheld(spec: ServiceSpec, previews: Previews, config_maps: ConfigMaps) -> list[str]:
    """The credentials that the app has, and its previews lack."""
    given = {variable.name for variable in previews.env}
    found = [name for name in inheritance_of(spec, config_maps).withheld if name not in given]
    found += [f'secret "{source.secret_ref.name}"' for source in spec.env_from if source.secret_ref]
    return found + [f'secret "{volume.secret}"' for volume in spec.volumes if volume.secret]


def _source(parent: Parent, variant: Variant) -> Source:
    source = parent.spec.source
    login = parent.previews.clone_secret_ref or source.secret_ref
    if variant.fork and login and source.secret_ref and login.name == source.secret_ref.name:
        login = None
    statuses = None if variant.fork else source.commit_status
    if statuses:
        # Apart from the parent's check, which a fast-forward merge sets on the same commit.
        context = f"{statuses.context[:90] or f'koptan/{parent.name}'}/preview"
        token = statuses.token_secret_ref or source.secret_ref
        statuses = statuses.model_copy(update={"context": context, "token_secret_ref": token})
    return Source(
        repo=without_token(source.repo) if variant.fork else source.repo,
        revision=variant.ref,
        secret_ref=login,
        # A fork's .gitmodules could name any repository that the login may read.
        submodules=source.submodules and not (variant.fork and login),
        poll_interval=source.poll_interval,
        commit_status=statuses,
    )


def _build(build: Build, args: dict[str, str], variables: list[EnvVar], is_fork: bool) -> Build:
    args = dict(args)
    secrets = {} if is_fork else {secret.id: secret for secret in build.secrets}
    for variable in variables:
        ref = variable.value_from.secret_key_ref if variable.value_from else None
        if not _BUILD_VARIABLE.fullmatch(variable.name):
            continue
        if ref and not ref.optional:
            key = KeyRef(name=ref.name, key=ref.key)
            secrets[variable.name] = BuildSecret(id=variable.name, secret_ref=key)
        # Only a Pod can expand $(NAME).
        elif variable.value is not None and "$(" not in variable.value:
            args[variable.name] = variable.value
    changes = {"args": args, "secrets": list(secrets.values()), "follow_base_images": False}
    return build.model_copy(update=changes)


def _image(parent: Parent, variant: Variant, settings: Settings) -> Image:
    """A repository of their own, which the tags and the layer cache both follow."""
    theirs, ours = parent.spec.image, parent.previews.image
    their_registry = theirs.registry.strip("/") or settings.default_registry
    their_repo = theirs.repo.strip("/") or parent.name
    registry = ours.registry.strip("/") or their_registry
    # No Service's name has an underscore, so no default repository is called so.
    repo = ours.repo.strip("/") or f"{their_repo}_preview"
    if f"{registry}/{repo}" == f"{their_registry}/{their_repo}":
        raise Problem(
            Reason.INVALID_SPEC,
            "previews.image.repo is where this Service's own images go; name another",
        )
    if host_of(f"{registry}/{repo}") == DOCKER_HUB and (variant.fork or not ours.repo):
        raise Problem(
            Reason.INVALID_SPEC,
            "Docker Hub makes a new repository public; set previews.image.repo to one that exists,"
            " or for forks previews.image.registry to another registry",
        )
    login = ours.credentials_secret or theirs.credentials_secret
    if not variant.fork:
        return ours.model_copy(
            update={"registry": registry, "repo": repo, "credentials_secret": login}
        )
    return Image(
        registry=registry,
        repo=f"{repo}_fork-{variant.tag}",
        credentials_secret="" if login == theirs.credentials_secret else login,
    )


def _volume(parent: Parent, variant: Variant, volume: Volume) -> Volume:
    claim = naming.claim_name(parent.name, variant.tag, volume.name)
    return Volume(name=volume.name, mount_path=volume.mount_path, claim_name=claim)


def _expose(parent: Parent, variant: Variant, settings: Settings) -> Expose | None:
    previews, theirs = parent.previews, parent.spec.expose
    if not (theirs or previews.domain):
        return None
    theirs = theirs or Expose()
    host = None
    if previews.domain:
        host = f"{naming.service_name(parent.name, variant.tag)}.{previews.domain}"
    elif theirs.host and not settings.apps_domain:
        host = f"{naming.word(variant.tag)}.{theirs.host}"
    their_hosts = [name for name in (theirs.host, *theirs.hosts) if name]
    if host in their_hosts:
        raise Problem(
            Reason.INVALID_SPEC, f"{host} is a host of {parent.name}; change previews.domain"
        )
    return Expose(
        host=host,
        path=theirs.path,
        # An annotation that asks for a login must stay. An alias would claim the parent's host.
        annotations={
            name: value
            for name, value in theirs.annotations.items()
            if not name.endswith(("alias", "hostname"))
        },
        tls=_tls(theirs, previews),
        ingress_class_name=theirs.ingress_class_name,
        gateway=theirs.gateway,
        password=theirs.password,
        noindex=True,
        proxy=theirs.proxy,
    )


def _tls(theirs: Expose, previews: Previews) -> Tls | None:
    if previews.tls_secret_name:
        return Tls(secret_name=previews.tls_secret_name)
    if theirs.tls is None or (theirs.tls.secret_name and not theirs.tls.cluster_issuer):
        return None
    return Tls(cluster_issuer=theirs.tls.cluster_issuer)
