"""An app's claims and generated secrets. They have no owner, so they outlive the Service."""

import secrets
from base64 import b64encode
from collections.abc import Collection, Sequence

from koptan.api.cd import CDSpec
from koptan.api.release import Release, RunSettings
from koptan.api.run import Volume
from koptan.errors import Problem
from koptan.kube import kinds, names
from koptan.kube.kinds import Kind, Obj, key_of
from koptan.reasons import Reason
from koptan.release import values as copied
from koptan.release.app import App, service_name
from koptan.units import parse_quantity


def generated_secret_name(cd: Obj) -> str:
    return f"{service_name(cd)}-generated"


def generated_secret(cd: Obj, values: dict[str, str]) -> Obj:
    secret = _kept(kinds.SECRET, cd, generated_secret_name(cd), stringData=values)
    secret["metadata"]["labels"][names.CREDENTIALS_LABEL] = "true"
    if parent := names.labels_of(cd).get(names.PREVIEW_LABEL):
        # A preview's data goes with it, and a backup leaves it out by this label.
        secret["metadata"]["labels"][names.PREVIEW_LABEL] = parent
        secret["metadata"]["ownerReferences"] = cd["metadata"].get("ownerReferences", [])
    return secret


def random_value(variable: str) -> str:
    if variable == "APP_KEY":  # Laravel takes no other form
        return f"base64:{b64encode(secrets.token_bytes(32)).decode()}"
    return secrets.token_hex(64 if variable == "SECRET_KEY_BASE" else 32)


def claim_name(cd: Obj, volume: Volume) -> str:
    return volume.claim_of(service_name(cd))


def claim_names(cd: Obj, volumes: Sequence[Volume]) -> list[str]:
    return [claim_name(cd, volume) for volume in volumes if not volume.secret]


def claim(cd: Obj, volume: Volume) -> Obj:
    spec: Obj = {
        "accessModes": [volume.access_mode],
        "resources": {"requests": {"storage": str(volume.size)}},
    }
    if volume.storage_class_name:
        spec["storageClassName"] = volume.storage_class_name
    return _kept(kinds.CLAIM, cd, claim_name(cd, volume), spec=spec)


def check_claim(cd: Obj, volume: Volume, live: Obj, may_be_larger: bool = False) -> None:
    """Raise unless the claim that exists can be what the volume asks for, with nothing lost."""
    name, spec = key_of(live).name, live["spec"]
    if live["metadata"].get("deletionTimestamp"):
        raise _refusal(volume, f'claim "{name}" is being deleted; wait, or rename the volume')
    check_whole(live)
    if volume.claim_name:
        return
    if names.labels_of(live).get(names.SERVICE_LABEL) != service_name(cd):
        cure = "rename the volume, or mount it with claimName"
        raise _refusal(volume, f'claim "{name}" was not made for this Service; {cure}')
    move = "undo that, or add a second volume and copy the files with `koptan exec`"
    if growth(volume, live) < 0 and not may_be_larger:
        size = spec["resources"]["requests"]["storage"]
        raise _refusal(volume, f"its claim has {size}, and can't shrink; {move}")
    if volume.storage_class_name not in (None, spec.get("storageClassName")):
        raise _refusal(volume, f"its claim can't change its storage class; {move}")
    if volume.access_mode not in spec["accessModes"]:
        raise _refusal(volume, f"its claim can't change its access mode; {move}")


def check_whole(holder: Obj) -> None:
    """Raise while a restore has yet to fill this claim or Database."""
    if command := names.annotations_of(holder).get(names.UNFINISHED):
        raise Problem(
            Reason.WAITING,
            f'Waiting until `{command}` has filled {holder["kind"]} "{key_of(holder).name}";'
            " if it was stopped, run it again",
        )


def growth(volume: Volume, live: Obj) -> float:
    """The bytes that the volume asks for beyond the claim's size."""
    size = live["spec"]["resources"]["requests"]["storage"]
    return parse_quantity(volume.size or size) - parse_quantity(size)


def is_single_node(claim: Obj) -> bool:
    return not {"ReadWriteMany", "ReadOnlyMany"} & set(claim["spec"]["accessModes"])


def check_new_claim(cd: Obj, volume: Volume, earlier: Sequence[Release]) -> None:
    """Raise if an empty claim would take the place of files that an earlier release has."""
    name = claim_name(cd, volume)
    for release in earlier:
        for old in (one for one in release.settings.volumes if not one.secret):
            if claim_name(cd, old) == name:
                raise missing(cd, f'claim "{name}"', release.number)
            if old.mount_path == volume.mount_path:
                raise Problem(
                    Reason.DATA_MISSING,
                    f"volume {volume.name} would start empty at {volume.mount_path}, where"
                    f' v{release.number} has the files of claim "{claim_name(cd, old)}". To keep'
                    f" them, name it {old.name} again; to start empty: {_afresh(cd)}",
                )


def check_generated(
    cd: Obj, wanted: Sequence[str], known: Collection[str], earlier: Sequence[Release]
) -> None:
    """Raise if a new value would take the place of one that an earlier release has."""
    for release in earlier:
        for name in release.settings.generated_secrets:
            if name in wanted and name not in known:
                what = f'{name} of secret "{generated_secret_name(cd)}"'
                raise missing(cd, what, release.number)


def missing(cd: Obj, what: str, release: int) -> Problem:
    restore = f"koptan backup restore {service_name(cd)} -n {key_of(cd).namespace}"
    return Problem(
        Reason.DATA_MISSING,
        f"{what}, which v{release} uses, is gone. Restore it from a backup, with `{restore}`;"
        f" or, to start with an empty one: {_afresh(cd)}",
    )


def check_single_replica(spec: CDSpec) -> None:
    counts = [spec.replicas, *(process.replicas for process in spec.processes)]
    if spec.autoscaling or max(counts) > 1:
        raise Problem(
            Reason.DEPLOYMENT_FAILED,
            "a ReadWriteOnce volume mounts on one node, so each process can have only one replica;"
            " scale to 1 with no autoscaling, or use a volume with accessMode ReadWriteMany",
            field="replicas",
        )


def check_single_pod(settings: RunSettings, claims: Sequence[Obj]) -> None:
    for live in claims:
        is_for_one_pod = live["spec"]["accessModes"] == ["ReadWriteOncePod"]
        if is_for_one_pod and (settings.processes or settings.release or settings.cron):
            raise Problem(
                Reason.DEPLOYMENT_FAILED,
                f'claim "{key_of(live).name}" is ReadWriteOncePod, so no worker, release command or'
                " cron entry could run beside the app; use a ReadWriteOnce claim",
                field="volumes",
            )


def mounts(app: App) -> tuple[list[Obj], list[Obj]]:
    """A Pod's `volumes`, and its container's `volumeMounts`."""
    sources, places = [], []
    for volume in app.settings.volumes:
        source: Obj = {"persistentVolumeClaim": {"claimName": claim_name(app.cd, volume)}}
        if volume.secret:
            source = {"secret": _files(app, volume)}
        sources.append({"name": volume.name, **source})
        places.append({"name": volume.name, "mountPath": volume.mount_path})
    return sources, places


def _files(app: App, volume: Volume) -> Obj:
    prefix = f"{copied.VOLUMES}/{volume.name}/"
    items = [
        {"key": key, "path": slot.removeprefix(prefix)}
        for slot, key in sorted(app.release.values.items())
        if slot.startswith(prefix)
    ]
    if items and app.environment.copies_values:
        return {"secretName": copied.secret_name(app.name), "items": items}
    return {"secretName": volume.secret}


def _afresh(cd: Obj) -> str:
    return f"koptan retry {key_of(cd).namespace}/{service_name(cd)} --afresh"


def _kept(kind: Kind, cd: Obj, name: str, **body: object) -> Obj:
    obj = kind.new(key_of(cd).namespace, name, **body)
    obj["metadata"]["labels"] = {
        names.SERVICE_LABEL: service_name(cd),
        names.MANAGED_BY_LABEL: names.MANAGER,
    }
    return obj


def _refusal(volume: Volume, why: str) -> Problem:
    return Problem(Reason.DEPLOYMENT_FAILED, f"volume {volume.name}: {why}", field="volumes")
