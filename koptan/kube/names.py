"""The labels, annotations and names that tie Koptan's objects together."""

import hashlib
import json
from typing import Any

from koptan.kube.kinds import GROUP, Obj

PREFIX = f"{GROUP}/"

SERVICE_LABEL = f"{PREFIX}service"
CI_LABEL = f"{PREFIX}ci"
CD_LABEL = f"{PREFIX}cd"
SELFSERVICE_LABEL = f"{PREFIX}selfservice"
DATABASE_LABEL = f"{PREFIX}database"
PROJECT_LABEL = f"{PREFIX}project"
LANGUAGE_LABEL = f"{PREFIX}language"
REVISION_LABEL = f"{PREFIX}revision"
COMPONENT_LABEL = f"{PREFIX}component"
# "image", on the Pods of a build that check, sign and tag its image.
STAGE_LABEL = f"{PREFIX}stage"
PROCESS_LABEL = f"{PREFIX}process"
RELEASE_LABEL = f"{PREFIX}release"
PREVIEW_LABEL = f"{PREFIX}preview-of"
PULL_REQUEST_LABEL = f"{PREFIX}pull-request"
FORK_LABEL = f"{PREFIX}fork"
CREDENTIALS_LABEL = f"{PREFIX}credentials"
CONSENT_LABEL = f"{PREFIX}enabled"
MANAGED_BY_LABEL = "app.kubernetes.io/managed-by"
MANAGER = "koptan"
# The component of a store's Secret and of its Jobs.
BACKUP_STORE = "backup-store"
# On a BackupStore, Database or claim: the command that has yet to fill it.
UNFINISHED = f"{PREFIX}unfinished"

REFRESH = f"{PREFIX}refresh"
REBUILD = f"{PREFIX}rebuild"
RESTART = f"{PREFIX}restart"
RETRY = f"{PREFIX}retry"
# "v12": the data of that release that is missing may be made anew, empty.
AFRESH = f"{PREFIX}afresh"
# JSON: who made the newest change, and the generation that it gave the Service.
ASKED_BY = f"{PREFIX}asked-by"
# On a Secret: the "<kind>/<name>" that the CLI or the console stored it for.
MADE_FOR = f"{PREFIX}made-for"
# JSON: what a Project's file says of the spec. All else in it is a person's.
FROM_FILE = f"{PREFIX}from-file"
TEST_ALERT = f"{PREFIX}test"
FORCE_ADOPT = f"{PREFIX}force-adopt"
APPLIED = f"{PREFIX}applied"
# On a build Pod whose image must still go through the image stage.
UNCHECKED = f"{PREFIX}unchecked"
# On that stage's Pods, which can have no owner in the admin's namespace: whose they are.
OF_CI, OF_BUILD_POD = f"{PREFIX}ci", f"{PREFIX}build-pod"
# On a web Pod: a hash of its proxy's newest files.
PROXY_FILES = f"{PREFIX}proxy-files"
# On a BackupStore's Job: what it copies or checks, and what it was started for.
BACKUP_TASK, BACKUP_OCCASION = f"{PREFIX}task", f"{PREFIX}occasion"
POD_SECURITY_LABEL = "pod-security.kubernetes.io/enforce"
DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"


def ci_name(service: str) -> str:
    return f"{service}-ci"


def cd_name(service: str) -> str:
    return f"{service}-cd"


def newest_key(variable: str) -> str:
    """On a Service's Secret of variables: the key of this one's newest value."""
    return f"{PREFIX}newest-{fingerprint(variable)}"


def bounded(name: str, limit: int = 63) -> str:
    """The name, or its start with a hash of the whole, where it is too long."""
    if len(name) <= limit:
        return name
    return f"{name[: limit - 7].rstrip('-.')}-{fingerprint(name)[:6]}"


def labels_of(obj: Obj) -> dict[str, str]:
    return obj["metadata"].get("labels") or {}


def annotations_of(obj: Obj) -> dict[str, str]:
    return obj["metadata"].get("annotations") or {}


def controller_of(obj: Obj) -> Obj | None:
    """The owner reference that controls the object."""
    owners = obj["metadata"].get("ownerReferences") or []
    return next((owner for owner in owners if owner.get("controller")), None)


def reference_to(owner: Obj) -> Obj:
    return {
        "apiVersion": owner["apiVersion"],
        "kind": owner["kind"],
        "name": owner["metadata"]["name"],
        "uid": owner["metadata"]["uid"],
        "controller": True,
    }


def is_owned_by(obj: Obj, owner: Obj) -> bool:
    controller = controller_of(obj)
    return controller is not None and controller["uid"] == owner["metadata"]["uid"]


def fingerprint(value: Any) -> str:
    """A short hash of JSON data that is the same in every process and release."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
