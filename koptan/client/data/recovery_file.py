"""The file with all that is needed to read a store: restic's variables, as a shell sets them."""

import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path

from koptan.errors import Problem
from koptan.reasons import Reason

REPOSITORY, PASSWORD = "RESTIC_REPOSITORY", "RESTIC_PASSWORD"
_NEEDED = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
_VARIABLES = (REPOSITORY, PASSWORD, *_NEEDED, "AWS_DEFAULT_REGION")
_HEADER = "# Opens a store of Koptan's backups. Keep it secret, and outside the cluster.\n"


def repository(typed: str) -> str:
    """restic's name for a bucket, or for a folder in one."""
    found = re.fullmatch(r"(s3://|s3:|)(https?://|)([^\s/@?#]+)(/[^\s@?#]*)?", typed.strip())
    if found and found[1] == "s3://" and not found[2]:
        return f"s3:s3.amazonaws.com/{found[3]}{found[4] or ''}".rstrip("/")
    if found and (found[1] or found[2]) and (found[4] or "").strip("/"):
        return f"s3:{found[2]}{found[3]}{found[4]}".rstrip("/")
    raise Problem(
        Reason.INVALID_INPUT,
        "write the repository as s3://BUCKET/FOLDER, or as https://HOST/BUCKET/FOLDER for another"
        " store that speaks S3, with no login in it",
    )


def store_login(environment: Mapping[str, str]) -> dict[str, str]:
    if not all(environment.get(name) for name in _NEEDED):
        raise Problem(
            Reason.NO_LOGIN, f"set {' and '.join(_NEEDED)} to a key that may write the bucket"
        )
    if environment.get("AWS_SESSION_TOKEN"):
        raise Problem(
            Reason.NO_LOGIN, "AWS_SESSION_TOKEN is set, so this login expires; use a key that lasts"
        )
    region = environment.get("AWS_DEFAULT_REGION") or environment.get("AWS_REGION")
    login = {name: environment[name].strip() for name in _NEEDED}
    return login | ({"AWS_DEFAULT_REGION": region} if region else {})


def read(file: Path) -> dict[str, str]:
    try:
        words = shlex.split(file.read_text("utf-8-sig"), comments=True)
    except OSError as error:
        raise Problem(Reason.INVALID_INPUT, f"could not read {file}: {error.strerror}") from None
    except ValueError:
        words = []
    pairs = (word.partition("=") for word in words)
    login = {name: value for name, _, value in pairs if name in _VARIABLES}
    if not all(login.get(name) for name in (REPOSITORY, PASSWORD, *_NEEDED)):
        raise Problem(Reason.INVALID_INPUT, f"{file} is no recovery file of `koptan backup setup`")
    return login


def write(file: Path, login: Mapping[str, str]) -> None:
    """Only its owner may read it, and it is replaced only by a whole one."""
    lines = [f"export {name}={shlex.quote(value)}\n" for name, value in login.items()]
    draft = file.with_name(f".{file.name}.draft")
    try:
        draft.unlink(missing_ok=True)
        draft.touch(0o600, exist_ok=False)
        with draft.open("w") as stream:
            stream.writelines([_HEADER, *lines])
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(file)
    except OSError as error:
        raise Problem(Reason.WRITE_FAILED, f"could not write to {file}: {error.strerror}") from None
