"""Decides when a preview's seed command runs: once, and again only after a failure."""

from typing import NamedTuple

from koptan.kube import names
from koptan.kube.kinds import Obj, key_of
from koptan.previews.progress import PreviewProgress
from koptan.reasons import Reason

# On the preview's Service, since a cluster may clear finished Jobs away.
SEEDED = f"{names.PREFIX}seeded"
TIMEOUT = "30m"


class SeedStep(NamedTuple):
    progress: PreviewProgress
    start: str = ""  # the name of the Job to create
    has_succeeded: bool = False


def next_step(service: Obj, command: str, jobs: list[Obj], ready: PreviewProgress) -> SeedStep:
    """For a preview that serves and is not marked as seeded. `jobs` are its seed Jobs."""
    key = key_of(service)
    ends = {key_of(job).name: _end(job) for job in jobs}
    if "Complete" in ends.values():
        return SeedStep(ready, has_succeeded=True)
    seeding = ready._replace(phase="Seeding")
    if "" in ends.values():
        return SeedStep(seeding)
    release = service["status"].get("serving", {}).get("release")
    inputs = names.fingerprint([service["metadata"]["uid"], release, command])
    name = names.bounded(f"{key.name}-seed-{inputs[:6]}")
    if name not in ends:
        return SeedStep(seeding, start=name)
    cure = f"See: kubectl logs job/{name} -n {key.namespace}; the next release tries again"
    return SeedStep(PreviewProgress("Failed", Reason.SEED_FAILED, cure, ready.url))


def _end(job: Obj) -> str:
    held = {c["type"] for c in job.get("status", {}).get("conditions", []) if c["status"] == "True"}
    return next((end for end in ("Complete", "Failed") if end in held), "")
