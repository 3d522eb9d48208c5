"""The next spec of each of a Project's Services and Databases.

A commit reaches a Service in two writes. The first has only what the build needs. The second has
the other settings and the image that was built, so that they make one release.
"""

import json
from dataclasses import dataclass, field

from koptan.api.artifact import Artifact
from koptan.api.base import Model
from koptan.api.database import DatabaseSpec
from koptan.api.project import ProjectSpec, ProjectStatus
from koptan.api.service import ProjectLink, ServiceSpec
from koptan.kube import names
from koptan.kube.kinds import Obj
from koptan.project.layers import rebased
from koptan.project.product import Part

_OF_THE_BUILD = ("source", "build", "image", "plugins")
# In `status.former`, a spec has its last image under this key.
FORMER_IMAGE = "artifact"


@dataclass(frozen=True)
class Layered:
    """A spec, and what the file says of it. The rest is a person's."""

    spec: Obj = field(default_factory=dict)
    said: Obj = field(default_factory=dict)

    @classmethod
    def of(cls, obj: Obj) -> "Layered":
        return cls(obj["spec"], json.loads(names.annotations_of(obj).get(names.FROM_FILE, "{}")))

    def following(self, said: Obj, model: type[Model]) -> "Layered":
        """With what the file now says. The API server fills defaults in, so all sides get them."""
        # A field that is needed has no default: it is the file's own.
        needed = {n: said[n] for n, f in model.model_fields.items() if f.is_required()}
        sides = (self.said, self.spec, said)
        before, live, after = (model.model_validate(side | needed).wire() for side in sides)
        return Layered(model.model_validate(rebased(before, live, after)).sparse(), said)

    def equals(self, other: "Layered", model: type[Model]) -> bool:
        specs = [model.model_validate(side.spec) for side in (self, other)]
        return self.said == other.said and specs[0] == specs[1]

    def linked(self, link: ProjectLink) -> "Layered":
        return Layered(self.spec | {"project": link.sparse()}, self.said)


def said_of(part: Part, project: ProjectSpec) -> Obj:
    """The file's spec for a Service, with what the Project gives it."""
    if project.preview_of:
        return part.spec  # it was isolated with what the parent gives it
    image = project.image.model_copy()
    image.repo = image.repo and f"{image.repo.strip('/')}/{part.name}"
    ready = part.image or (project.promoted and project.promoted.images.get(part.name))
    source: Obj = {"image": ready} if ready else project.source.sparse()
    source.pop("waitForChecks", None)  # the Project waits, for all of them
    if context := source.get("commitStatus", {}).get("context"):
        source["commitStatus"]["context"] = f"{context}/{part.name}"[:99]
    return ServiceSpec.model_validate(part.spec | {"source": source, "image": image}).sparse()


def former(status: ProjectStatus, name: str) -> tuple[Layered, Artifact | None]:
    """The settings and the image with which a Service that left the file last ran."""
    kept = Layered(**json.loads(status.former[name]))
    image = kept.spec.pop(FORMER_IMAGE, None)
    return kept, image and Artifact.model_validate(image)


def database(part: Part, present: Layered) -> Layered:
    return present.following(part.spec, DatabaseSpec)


def released(said: Obj, present: Layered, link: ProjectLink, built: Artifact | None) -> Layered:
    """The second write."""
    done = link.model_copy(update={"released": link.commit, "artifact": built})
    return present.following(said, ServiceSpec).linked(done)


def held(said: Obj, present: Layered, link: ProjectLink, running: Artifact | None) -> Layered:
    """The first write. `running` is the image that the present settings go with."""
    whole = present.following(said, ServiceSpec)
    before = present.spec.get("project", {})
    link = link.model_copy(update={"released": before.get("released", "")})
    if not link.released and running is None:
        return whole.linked(link)  # nothing runs, and nothing will before the second write
    if "image" in said["source"]:
        # A ready image needs no build, and would go live at once.
        link.artifact = running if "repo" in present.spec["source"] else None
        return present.linked(link)
    link.artifact = running
    rest = {name: value for name, value in present.said.items() if name not in _OF_THE_BUILD}
    early = {name: value for name, value in said.items() if name in _OF_THE_BUILD}
    first = present.following(rest | early, ServiceSpec)
    if first.spec != whole.spec:
        link.upcoming = {name: value for name, value in whole.spec.items() if name != "project"}
    return first.linked(link)


def protected(present: Layered, password: Obj) -> Layered:
    """As if the file had given the password. A service that is not published stays as it is."""
    expose = present.said.get("expose")
    if expose is None or expose.get("password") == password:
        return present
    closed = {name: value for name, value in expose.items() if name != "proxy"}
    closed["password"] = password
    return present.following(present.said | {"expose": closed}, ServiceSpec)


def lacking_secrets(part: Part, spec: Obj) -> list[str]:
    given = {variable["name"] for variable in spec.get("env", [])}
    given |= set(spec.get("generatedSecrets", []))
    return [name for name in part.secrets if name not in given]
