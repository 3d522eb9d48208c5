"""The build that a CI asks for, with every default filled in."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from koptan.api.artifact import Artifact
from koptan.api.ci import Attempt, BuiltImage, CISpec, PinnedPlugin
from koptan.api.journal import Commit
from koptan.api.pipeline import BuildOptions, CacheVolume, Repository, without_token
from koptan.errors import Problem
from koptan.forges.providers import is_pull_ref
from koptan.kube.kinds import Key, Obj
from koptan.kube.names import fingerprint
from koptan.reasons import Reason
from koptan.settings import Settings
from koptan.units import parse_duration

ARCHITECTURE_LABEL = "kubernetes.io/arch"
_FULL_SHA = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")


@dataclass(frozen=True)
class WantedBuild:
    ci: Key
    service: str
    source: Repository
    branch: str  # what the Service follows; empty for the remote's HEAD or a fixed commit
    revision: str
    commit: Commit
    commands: dict[str, str]  # the Procfile's lines
    repository: str  # the image's name, with its registry and without a tag
    credentials_secret: str
    sbom: bool
    signing_secret: str
    language: str
    config_map: str
    context_dir: str
    options: BuildOptions
    timeout_seconds: int
    rebuild: str
    base_images: str
    plugins: list[PinnedPlugin]
    extra_steps: list[Obj]
    cache_volume: CacheVolume | None
    architecture: str  # of the nodes to build on; empty until a first build has chosen
    needed_architecture: str  # the one that the Service names: an image for another won't do
    is_preview: bool  # of code that nobody has reviewed: a pull request, or a person's own copy

    @property
    def image(self) -> str:
        return f"{self.repository}:{self.revision[:12]}"

    @property
    def has_generated_dockerfile(self) -> bool:
        return self.language not in ("", "dockerfile")

    @property
    def labels(self) -> dict[str, str]:
        about = self.commit.model_dump() | {"commands": self.commands}
        labels = Artifact(revision=self.revision, image=self.image, **about).labels()
        # buildah expands variables in a label. These hold a `$` only inside JSON's strings.
        return {name: value.replace("$", "\\u0024") for name, value in labels.items()}

    @cached_property
    def key(self) -> str:
        """A hash of all that decides the image, and of nothing else.

        Stored CIs hold it. Empty values are left out, so that a new option changes no old key.
        """
        inputs = {
            "revision": self.revision,
            "repository": self.repository,
            "dockerfile": self.config_map,
            "context": self.context_dir,
            "plugins": [[plugin.name, plugin.generation] for plugin in self.plugins],
            "extraSteps": self.extra_steps,
            **self.customisations,
        }
        return fingerprint({name: value for name, value in inputs.items() if value})

    @property
    def customisations(self) -> dict[str, object]:
        """The inputs that an earlier installation knew nothing of."""
        return {
            "submodules": self.source.submodules,
            "args": self.options.args,
            "secrets": {s.id: [s.secret_ref.name, s.secret_ref.key] for s in self.options.secrets},
            "target": self.options.target,
            "rebuild": self.rebuild,
            "baseImages": self.base_images,
            "sbom": self.sbom,
            "signing": self.signing_secret,
        }

    def is_attempted_by(self, attempt: Attempt) -> bool:
        needed = self.needed_architecture
        return attempt.key == self.key and (not needed or attempt.architecture in ("", needed))

    def is_served_by(self, image: BuiltImage) -> bool:
        """One that was built for the needed processor will do, whatever its FROM made of it."""
        needed, runs_on = self.needed_architecture, image.facts.architecture
        fits = not (needed and runs_on) or needed in (runs_on, image.architecture)
        return image.key == self.key and fits

    def is_rebuild_after(self, images: Sequence[BuiltImage]) -> bool:
        """Whether someone has asked for a build with no cache, since the newest of these."""
        return self.rebuild not in ("", images[0].rebuild if images else "")


def is_full_sha(revision: str) -> bool:
    return _FULL_SHA.fullmatch(revision.lower()) is not None


def requested_build(
    ci: Key,
    spec: CISpec,
    settings: Settings,
    images: Sequence[BuiltImage] = (),
    *,
    is_preview: bool = False,
) -> WantedBuild:
    """`images` are those that the CI has built, newest first."""
    if not (spec.source and spec.dockerfile_config_map):
        raise Problem(
            Reason.INVALID_SPEC,
            "a build needs source and dockerfileConfigMap; a Service writes both",
        )
    if not is_full_sha(spec.revision):
        raise Problem(Reason.INVALID_SPEC, f"revision {spec.revision!r} must be a full commit SHA")
    registry = spec.image.registry.strip("/") or settings.default_registry
    timeout = parse_duration(spec.build.timeout or "0") or settings.build_timeout
    return WantedBuild(
        ci=ci,
        service=spec.service.name,
        source=spec.source.model_copy(update={"repo": without_token(spec.source.repo)}),
        branch=spec.branch or "",
        revision=spec.revision.lower(),
        commit=spec.commit,
        commands=spec.commands,
        repository=f"{registry}/{spec.image.repo.strip('/') or spec.service.name}",
        credentials_secret=spec.image.credentials_secret,
        sbom=bool(spec.image.sbom),
        signing_secret=spec.image.signing.key_secret if spec.image.signing else "",
        language=spec.language,
        config_map=spec.dockerfile_config_map,
        context_dir=posixpath.normpath("/" + spec.context_dir.strip()).strip("/"),
        options=spec.build,
        timeout_seconds=max(1, min(round(timeout), 2**31 - 1)),
        rebuild=spec.rebuild,
        base_images=spec.base_images or "",
        plugins=spec.plugins,
        extra_steps=spec.extra_steps,
        cache_volume=spec.build.cache_volume or _default_volume(spec, settings),
        architecture=spec.architecture
        or settings.build_node_selector.get(ARCHITECTURE_LABEL)
        or (images[0].facts.architecture if images else ""),
        needed_architecture=spec.architecture,
        is_preview=is_preview or is_pull_ref(spec.branch or ""),
    )


def _default_volume(spec: CISpec, settings: Settings) -> CacheVolume | None:
    """A pull request is too short-lived to be worth a disk."""
    is_wanted = spec.build.cache and settings.build_cache and not is_pull_ref(spec.branch or "")
    size = settings.build_cache_size
    return CacheVolume(size=size) if is_wanted and size != "0" else None
