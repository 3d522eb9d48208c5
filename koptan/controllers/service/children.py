"""The CI and the CD that a Service asks for."""

import json
from contextlib import suppress

from koptan.api.base import Reference
from koptan.api.cd import CDSpec
from koptan.api.ci import CISpec, CIStatus, PinnedPlugin
from koptan.api.journal import Commit
from koptan.api.pipeline import BuildOptions, Repository
from koptan.api.release import Asker, Resources
from koptan.api.run import AppResources, WholeApp
from koptan.api.service import Discovery, ServiceSpec
from koptan.build.request import ARCHITECTURE_LABEL
from koptan.controllers.service import public
from koptan.controllers.service.observed import ObservedService
from koptan.kube import kinds, names
from koptan.kube.kinds import Obj, key_of
from koptan.reasons import Reason
from koptan.release import sizes
from koptan.release.app import copied
from koptan.settings import Settings
from koptan.source import refs

_COMMIT_FIELDS = {"revision", "commit"}
# Sent even at their defaults, so that an edit of the CD is undone.
_ALWAYS_SENT = ("replicas", "port", "env", "imagePullSecret")


def ci(
    spec: ServiceSpec, found: Discovery, observed: ObservedService, settings: Settings
) -> Obj | None:
    """None if the CI that exists already says the same."""
    service, status, live = observed.service, observed.status, observed.ci
    namespace, name = key_of(service)
    image, pod = spec.image.model_copy(), spec.for_build.pod
    image.registry = image.registry.strip("/") or settings.default_registry
    image.repo = image.repo.strip("/") or name
    build = BuildOptions(**{n: getattr(spec.build, n) for n in BuildOptions.model_fields})
    build.args = public.arguments(spec, found).values
    wanted = CISpec(
        service=Reference(name=name),
        source=Repository(**{n: getattr(spec.source, n) for n in Repository.model_fields}),
        revision=found.revision,
        branch="" if refs.is_commit(spec.source.revision) else spec.source.revision,
        commit=Commit(subject=found.subject, author=found.author),
        commands=found.commands,
        content_key=found.content_key,
        image=image,
        language=status.service_type,
        dockerfile_config_map=status.dockerfile_config_map,
        context_dir=found.context_dir,
        build=build,
        rebuild=_last_asked(service, names.REBUILD, live, "rebuild"),
        architecture=((pod and pod.node_selector) or {}).get(ARCHITECTURE_LABEL, ""),
        plugins=[PinnedPlugin(name=p.name, generation=p.generation) for p in observed.plugins],
    ).wire()
    del wanted["extraSteps"]  # the user's to set on the CI itself
    if live:
        present = _comparable(live, wanted)
        checks_every_commit = any(plugin.every_commit for plugin in observed.plugins)
        if not checks_every_commit and _builds_the_same(live, present, wanted):
            wanted |= {field: present[field] for field in _COMMIT_FIELDS}
        if present == wanted:
            return None
    obj = kinds.CI.new(namespace, names.ci_name(name), spec=wanted)
    obj["metadata"]["labels"] = _labels(service) | {names.LANGUAGE_LABEL: status.service_type}
    return obj


def cd(spec: ServiceSpec, observed: ObservedService, settings: Settings) -> Obj:
    service, status = observed.service, observed.status
    namespace, name = key_of(service)
    annotations = names.annotations_of(service)
    artifact = status.artifact if spec.source.image else None
    resources = sizes.filled(spec.resources or AppResources(), Resources())
    wanted = CDSpec(
        **{field: getattr(spec, field) for field in WholeApp.model_fields},
        ci=None if artifact else Reference(name=names.ci_name(name)),
        artifact=artifact or (spec.project.artifact if spec.project else None),
        tied=spec.project is not None,
        pinned=observed.pinned,
        cause=_cause(spec, observed),
        rollback_to=spec.rollback_release,
        restart=_last_asked(service, names.RESTART, observed.cd, "restart"),
        retry=_last_asked(service, names.RETRY, observed.cd, "retry"),
        afresh=annotations.get(names.AFRESH, ""),
        asker=_asker(service),
        replicas=spec.replicas,
        port=spec.port,
        env=spec.env,
        image_pull_secret=spec.image.credentials_secret,
        resources=resources,
        own_resources=spec.resources is not None and resources == Resources(),
        health_check=spec.health_check,
        autoscaling=spec.autoscaling,
        expose=spec.expose,
        maintenance=spec.maintenance,
        rollout=spec.rollout,
    )
    sent = {*wanted.sparse(), *_ALWAYS_SENT}
    if spec.resources:
        sent.add("resources")  # otherwise, an edit of the CD's is kept
    body = {field: value for field, value in wanted.wire().items() if field in sent}
    if spec.expose:
        body["expose"] = spec.expose.sparse()
    obj = kinds.CD.new(namespace, names.cd_name(name), spec=body)
    deny = settings.annotation_deny_prefixes
    ours = _labels(service) | ({names.CI_LABEL: wanted.ci.name} if wanted.ci else {})
    obj["metadata"]["labels"] = copied(names.labels_of(service), deny) | ours
    obj["metadata"]["annotations"] = copied(annotations, deny)
    if names.FORCE_ADOPT in annotations:
        obj["metadata"]["annotations"][names.FORCE_ADOPT] = annotations[names.FORCE_ADOPT]
    return obj


def guarded(spec: ServiceSpec, live: Obj) -> Obj | None:
    """A CD that must otherwise stay as it is, with the Service's maintenance and password."""
    present = CDSpec.model_validate(live["spec"])
    body = {field: value for field, value in live["spec"].items() if field != "maintenance"}
    if spec.maintenance:
        body["maintenance"] = spec.maintenance.wire()
    is_changed = spec.maintenance != present.maintenance
    if spec.expose and present.expose and spec.expose.password != present.expose.password:
        changes = {"password": spec.expose.password, "proxy": spec.expose.proxy}
        body["expose"], is_changed = present.expose.model_copy(update=changes).sparse(), True
    if not is_changed:
        return None
    if not spec.resources:
        body.pop("resources", None)  # an edit of the CD's is kept
    obj = kinds.CD.new(*key_of(live), spec=body)
    annotations = {k: v for k, v in names.annotations_of(live).items() if k != names.APPLIED}
    obj["metadata"] |= {"labels": names.labels_of(live), "annotations": annotations}
    return obj


def _last_asked(service: Obj, annotation: str, child: Obj | None, field: str) -> str:
    """The loss of an annotation, as by `kubectl replace`, asks for nothing."""
    known: str = child["spec"].get(field, "") if child else ""
    return names.annotations_of(service).get(annotation, known)


def _labels(service: Obj) -> dict[str, str]:
    given = names.labels_of(service)
    passed = {
        name: given[name] for name in (names.PREVIEW_LABEL, names.FORK_LABEL) if name in given
    }
    return {names.SERVICE_LABEL: key_of(service).name, **passed}


def _comparable(live: Obj, wanted: Obj) -> Obj:
    """The CI's spec in the Service's fields, with the defaults of those that are newer than it."""
    spec = CISpec.model_validate(live["spec"]).wire()
    spec.setdefault("branch", wanted["branch"])
    return {field: spec.get(field) for field in wanted}


def _builds_the_same(live: Obj, present: Obj, wanted: Obj) -> bool:
    """The monorepo rule: only the commit differs, and not in the files that are built."""
    status = CIStatus.model_validate({"conditions": live.get("status", {}).get("conditions", [])})
    if not wanted["contentKey"] or status.reason("Ready") == Reason.REVISION_GONE:
        return False
    # Naming the processor changes no file, so it must not bring in a commit that was passed over.
    compared = wanted.keys() - _COMMIT_FIELDS - {"architecture"}
    same = all(present[field] == wanted[field] for field in compared)
    return same and live["spec"].keys() >= _COMMIT_FIELDS


def _cause(spec: ServiceSpec, observed: ObservedService) -> str:
    origin = observed.status.promoted_from
    is_promoted = origin and spec.source.image and not spec.rollback_to
    return f"promoted from {origin.service} v{origin.release}" if origin and is_promoted else ""


def _asker(service: Obj) -> Asker | None:
    """None once the spec has been changed by a client that does not say who asks."""
    with suppress(ValueError, AttributeError):
        said = json.loads(names.annotations_of(service).get(names.ASKED_BY, ""))
        if said.get("generation") == service["metadata"]["generation"]:
            return Asker.model_validate(said)
    return None
