"""Asks the `docker-credential-*` program that a user's Docker configuration names."""

import json
import subprocess
from base64 import b64encode
from contextlib import suppress
from pathlib import Path

from koptan.registry.client import Logins
from koptan.registry.names import login_key

# A keychain may ask the user first.
ANSWER_SECONDS = 60
_TOKEN_USER = "<token>"  # with this name, the secret is an identity token


def stored_logins(config_file: Path, host: str) -> Logins:
    """Blocks. With no such program, or no login in it, the answer is empty, as for `docker`."""
    server = login_key(host)
    with suppress(OSError, subprocess.SubprocessError, ValueError, LookupError, AttributeError):
        config = json.loads(config_file.read_bytes())
        store = config.get("credHelpers", {}).get(server) or config["credsStore"]
        said = subprocess.run(
            [f"docker-credential-{store}", "get"],
            input=server.encode(),
            capture_output=True,
            check=True,
            timeout=ANSWER_SECONDS,
        )
        answer = json.loads(said.stdout)
        user, secret = answer["Username"], answer["Secret"]
        if user == _TOKEN_USER:
            return {host: {"identitytoken": secret}}
        return {host: {"auth": b64encode(f"{user}:{secret}".encode()).decode()}}
    return {}
