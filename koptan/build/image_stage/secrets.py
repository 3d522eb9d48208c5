"""Keeps the signing key from the repository's code, and the app's Secrets from its checks."""

from collections.abc import Iterable

from koptan.build.credentials import secrets_named_by
from koptan.build.image_stage.publish import KEY, PASSWORD
from koptan.build.image_stage.stage import ImageStage
from koptan.build.request import WantedBuild
from koptan.errors import Problem
from koptan.kube.client import ApiError
from koptan.kube.kinds import Key, Obj
from koptan.kube.secrets import SecretProblem, Secrets
from koptan.reasons import Reason


async def read_signing_key(secrets: Secrets, key: Key) -> list[str]:
    """Raises unless it may be used. Returns the values, for redaction."""
    try:
        secret = await secrets.read(*key)
        values = [secret.raw(KEY), secret.data.get(PASSWORD, b"")]
    except SecretProblem as problem:
        raise Problem(Reason.SECRET_NOT_ALLOWED, f"the signing key: {problem.message}") from None
    except ApiError as error:
        if error.status != 403:
            raise
        cure = f"an admin can add {key.namespace} to --watch-namespace"
        raise Problem(
            Reason.SECRET_NOT_ALLOWED, f"the operator may not read the signing key; {cure}"
        ) from None
    return [value.decode(errors="replace") for value in values]


def secrets_of_app(service_spec: Obj, databases: Iterable[Obj]) -> set[str]:
    """Those that the spec names, and that of every Database in its namespace."""
    mounted = {volume.get("secret", "") for volume in service_spec.get("volumes") or []}
    logins = {database.get("status", {}).get("secret", "") for database in databases}
    return (_named_by([service_spec]) | mounted | logins) - {""}


def require_separation(
    build: WantedBuild, source_steps: Iterable[Obj], stage: ImageStage, app_secrets: set[str]
) -> None:
    key = stage.key
    reached = _named_by(source_steps) | {s.secret_ref.name for s in build.options.secrets}
    for name, spec in stage.checks.items():
        named = _named_by([spec.custom.sparse()] if spec.custom else [])
        reached |= named
        if shared := sorted(named & app_secrets):
            raise Problem(
                Reason.SECRET_NOT_ALLOWED,
                f'plugin "{name}" names secret "{shared[0]}", which a running app uses; give the'
                " check a Secret of its own, or an empty server with databases",
            )
    if key and key.namespace == build.ci.namespace and key.name in reached | app_secrets:
        raise Problem(
            Reason.SECRET_NOT_ALLOWED,
            f'secret "{key.name}" holds the signing key, and the app, a check or build.secrets'
            " names it too; keep the key in a Secret of its own",
        )


def _named_by(containers: Iterable[Obj]) -> set[str]:
    return {use["name"] for container in containers for use in secrets_named_by(container)}
