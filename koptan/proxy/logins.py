"""The logins of a protected app: a Secret's key `auth`, as htpasswd writes it."""

import re

from koptan.errors import Problem
from koptan.reasons import Reason

KEY = "auth"
HEADER = "Koptan-Login"
MAX_LOGINS = 64
USER = re.compile(r"[A-Za-z0-9_][-\w.@+]{0,63}", re.ASCII)
# The proxy serves nothing while it checks a password, and each step of the cost doubles that time.
_BCRYPT = re.compile(r"\$2[aby]\$(0[4-9]|1[0-2])\$[./A-Za-z0-9]{53}")


def parse(text: str, secret: str) -> dict[str, str]:
    """Each user's hash. No message quotes a line, which may hold a password by mistake."""
    logins: dict[str, str] = {}
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if not line or line.startswith("#"):
            continue
        user, _, hashed = line.partition(":")
        if not (USER.fullmatch(user) and _BCRYPT.fullmatch(hashed)):
            raise _unusable(secret, f"line {number} is not USER:HASH, with bcrypt of cost 4 to 12")
        if logins.setdefault(user, hashed) != hashed:
            raise _unusable(secret, f"line {number} gives a user a second password")
    if not 0 < len(logins) <= MAX_LOGINS:
        raise _unusable(secret, f"it must hold 1 to {MAX_LOGINS} logins")
    return logins


def _unusable(secret: str, cause: str) -> Problem:
    cure = "write it with `koptan protect` or `htpasswd -nB USER`"
    return Problem(Reason.SECRET_UNAVAILABLE, f'key "{KEY}" of secret "{secret}": {cause}; {cure}')
