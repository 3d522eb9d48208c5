"""A Database that has run is never made anew unasked: an empty one would look like a sound one.

A request names what it gives up, so that it holds only once.
"""

from koptan.api.database import DatabaseStatus
from koptan.data.naming import Names
from koptan.errors import Problem
from koptan.kube import names
from koptan.reasons import Reason

# Annotations of the Database.
START_AFRESH, NEW_PASSWORD = f"{names.PREFIX}start-afresh", f"{names.PREFIX}new-password"


def data_token(status: DatabaseStatus) -> str:
    """The value of START_AFRESH that gives up the present data."""
    return status.data_id or status.login_revision


def check_data(named: Names, status: DatabaseStatus, annotations: dict[str, str]) -> None:
    """Call it when no claim or Cluster holds the data."""
    if not status.login_revision or annotations.get(START_AFRESH) == data_token(status):
        return
    name = named.database.name
    is_cluster = status.provider == "cloudnative-pg"
    holder = f'Cluster "{named.server}"' if is_cluster else f'claim "{named.claim}"'
    source = "--at latest" if status.archive else "--backup latest"
    raise Problem(
        Reason.DATA_MISSING,
        f"{holder}, which held the data, is gone. Bring it back, restore a copy with"
        f" `koptan db restore {name} {source}`, or start empty with `koptan db reset {name}`",
    )


def wants_new_password(status: DatabaseStatus, annotations: dict[str, str]) -> bool:
    return bool(status.login_revision) and annotations.get(NEW_PASSWORD) == status.login_revision


def check_login(named: Names, status: DatabaseStatus, annotations: dict[str, str]) -> None:
    """Call it when the Secret is not there."""
    if status.login_revision and not wants_new_password(status, annotations):
        raise Problem(
            Reason.LOGIN_MISSING,
            f'secret "{named.server}", which held the password, is gone. The data is unharmed.'
            f" Bring it back, or make a new one with `koptan db password {named.database.name}`",
        )
