"""Who may visit a published app: its password, and maintenance."""

import asyncio
import secrets
import time

import bcrypt

from koptan.api.conditions import ROUTED, State
from koptan.client.editing.credentials import Credentials
from koptan.client.state.chain import Chain, read_service
from koptan.errors import Problem
from koptan.kube.client import Client
from koptan.kube.kinds import Key, Obj
from koptan.proxy import logins
from koptan.reasons import Reason

DEFAULT_USER = "team"
_MAX_PASSWORD_BYTES = 72  # bcrypt's
# The proxy checks up to ten logins a second, and serves nothing meanwhile.
_COST = 8
# A failure from before the change may still show for this long.
_STALE_SECONDS = 10


def new_password() -> str:
    return secrets.token_urlsafe(15)


def password(service: str, user: str, text: str) -> Credentials:
    if not logins.USER.fullmatch(user):
        cause = "the user must be up to 64 letters, digits and -_.@+, such as team"
        raise Problem(Reason.INVALID_INPUT, cause)
    # A header can't carry a space at its end.
    if not text or not text.isprintable() or text != text.strip():
        raise Problem(
            Reason.INVALID_INPUT, "the password must be one line, with no space at an end"
        )
    if len(text.encode()) > _MAX_PASSWORD_BYTES:
        raise Problem(
            Reason.INVALID_INPUT, f"the password must be at most {_MAX_PASSWORD_BYTES} bytes"
        )
    hashed = bcrypt.hashpw(text.encode(), bcrypt.gensalt(_COST)).decode()
    return Credentials(f"{service}-password", {logins.KEY: f"{user}:{hashed}\n"})


def check_published(service: Obj) -> None:
    if "expose" not in service["spec"]:
        name = service["metadata"]["name"]
        cause = f"{name} is not published, so it has no visitors"
        raise Problem(Reason.NOT_PUBLISHED, f"{cause}; publish it with `koptan deploy --expose`")


async def until_routed(client: Client, key: Key, timeout: float) -> State | None:
    """Waits until the route is as the spec asks. None if the app has no route yet."""
    began = time.monotonic()
    while True:
        chain = Chain(await read_service(client, key))
        routed, spec = State.read(chain.status, ROUTED), chain.spec
        if not (chain.status.url and routed and spec.expose):
            return None
        wanted = Reason.PROTECTED if spec.expose.password else Reason.ROUTED
        if routed.reason == (Reason.MAINTENANCE if spec.maintenance else wanted):
            return routed
        waited = time.monotonic() - began
        if routed.has_failed and waited > _STALE_SECONDS:
            raise Problem(routed.reason, f"the change is saved, but {routed.message}")
        if timeout and waited > timeout:
            cause = f"the change is saved, but the route of {key.name} does not have it yet"
            raise Problem(Reason.TIMEOUT, f"{cause}; `koptan doctor` checks the operator")
        await asyncio.sleep(0.25)
