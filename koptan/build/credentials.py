"""Reads the Secrets that a build Pod needs, so that a fault in one is named before it starts."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from koptan.build import git_login, logins
from koptan.build.git_login import AppUse
from koptan.build.logins import Logins
from koptan.build.request import WantedBuild
from koptan.errors import Problem
from koptan.forges import github_app, tokens
from koptan.forges.interface import DEFAULT_GIT_USER
from koptan.kube.kinds import Obj
from koptan.kube.secrets import Secret, SecretMissing, SecretProblem, Secrets
from koptan.reasons import Reason
from koptan.registry.cloud.logins import CloudLogins

_SSH_KEYS = ("ssh-privatekey", "known_hosts")


@dataclass
class BuildCredentials:
    git_files: dict[str, str] = field(default_factory=dict)  # the Secret's key, by file name
    git_user: str = DEFAULT_GIT_USER  # unless the Secret names one; empty for a Bearer token
    app_uses: dict[str, AppUse] = field(default_factory=dict)  # by key of the Secret of tokens
    logins: Logins | None = None
    values: list[str] = field(default_factory=list, repr=False)
    minted: list[str] = field(default_factory=list, repr=False)  # those of them that change hourly

    @property
    def checksum(self) -> str:
        """Long enough to notice a change, and too short to confirm a guess."""
        lasting = [value for value in self.values if value not in self.minted]
        return hashlib.sha256(json.dumps(lasting).encode()).hexdigest()[:4]


async def read_credentials(
    secrets: Secrets, build: WantedBuild, steps: Iterable[Obj], hosts: Iterable[str]
) -> BuildCredentials:
    """`steps` are the containers between clone and build, and `hosts` the known registries."""
    namespace, found = build.ci.namespace, BuildCredentials()
    if ref := build.source.secret_ref:
        with _named_by(git_login.GIT_FIELD):
            _add_git(found, await secrets.read(namespace, ref.name), ref.key, build.source.repo)
    if build.credentials_secret:
        with _named_by(logins.FIELD):
            await _add_logins(found, secrets, build, hosts)
    with _named_by("build.secrets"):
        for secret in build.options.secrets:
            await _add_values(found, secrets, namespace, secret.secret_ref.wire(), {})
    with _named_by(""):
        for step in steps:
            for use in secrets_named_by(step):
                await _add_values(found, secrets, namespace, use, step)
        if found.app_uses:
            found.minted = await git_login.minted_values(secrets, build)
            found.values += found.minted
    return found


@contextmanager
def _named_by(spec_field: str) -> Iterator[None]:
    try:
        yield
    except SecretProblem as problem:
        raise Problem(Reason.SECRET_NOT_ALLOWED, problem.message, spec_field) from None


async def add_cloud_logins(
    found: BuildCredentials, cloud: CloudLogins, build: WantedBuild, hosts: Iterable[str]
) -> None:
    """They stay out of the checksum, as a new token must not start a failed build again."""
    given = found.logins or Logins({}, rewritten=False)
    if entries := await cloud.entries(build.ci.namespace, hosts, given.entries):
        found.logins = Logins(entries | given.entries, rewritten=True, passwords=given.passwords)


def _add_git(found: BuildCredentials, secret: Secret, token_key: str, url: str) -> None:
    if not url.startswith("https://"):
        found.git_files = {key: key for key in _SSH_KEYS}
        found.values += [_text(secret.raw(key)) for key in _SSH_KEYS]
        return
    address = git_login.address_of(url)
    if tokens.uses_app(secret, token_key):
        found.git_files = {"token": git_login.CLONE_KEY}
        found.app_uses[git_login.CLONE_KEY] = AppUse(secret, token_key, address, tokens.CLONE)
        found.values += map(_text, secret.data.values())
        return
    found.git_files = {"token": token_key}
    token = tokens.stored_token(secret, token_key)
    user = tokens.git_user(address, token)
    if token.username:
        found.git_files["username"] = "username"
    else:
        found.git_user = user
    found.values += [token.value, f"{user}:{token.value}"]


async def _add_logins(
    found: BuildCredentials, secrets: Secrets, build: WantedBuild, hosts: Iterable[str]
) -> None:
    try:
        secret = await secrets.read(build.ci.namespace, build.credentials_secret)
    except SecretMissing as problem:
        raise Problem(Reason.REGISTRY_CREDENTIALS, problem.message, logins.FIELD) from None
    found.logins = logins.read_logins(secret, hosts)
    found.values += [*map(_text, secret.data.values()), *found.logins.passwords]


def secrets_named_by(container: Obj) -> list[Obj]:
    keys = [(v.get("valueFrom") or {}).get("secretKeyRef") for v in container.get("env") or []]
    wholes = [source.get("secretRef") for source in container.get("envFrom") or []]
    return [ref for ref in (*keys, *wholes) if ref]


async def _add_values(
    found: BuildCredentials, secrets: Secrets, namespace: str, use: Obj, step: Obj
) -> None:
    try:
        secret = await secrets.read(namespace, use["name"])
    except SecretMissing:
        if use.get("optional"):
            return
        raise
    keys = [use["key"]] if "key" in use else sorted(secret.data)
    if upload := git_login.upload_use(step, secret, use.get("key", "")):
        found.app_uses[step["name"]] = upload
        keys = sorted(secret.data)
    elif github_app.PRIVATE_KEY in keys:
        raise SecretProblem(
            f'secret "{secret.name}" holds a GitHub App\'s key, which no build gets;'
            " put what the step needs in another Secret"
        )
    present = [key for key in keys if key in secret.data or not use.get("optional")]
    found.values += [_text(secret.raw(key)) for key in present]


def _text(value: bytes) -> str:
    return value.decode(errors="replace")
