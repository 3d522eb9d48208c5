"""A Database's Secret. Its `password` is the truth, and the other keys follow from it."""

import base64
import re
import secrets
import string
from dataclasses import dataclass, field

from koptan.data.naming import SERVER, Names
from koptan.database_engines.interface import Engine
from koptan.errors import Problem
from koptan.kube import kinds, names
from koptan.kube.kinds import Obj
from koptan.reasons import Reason

_SALT_ANNOTATION = f"{names.PREFIX}salt"
# CloudNativePG passes on a new password only from a Secret with this label.
_RELOAD_LABEL = "cnpg.io/reload"


@dataclass(frozen=True)
class DatabaseLogin:
    password: str = field(repr=False)
    salt: str = field(repr=False)

    @property
    def revision(self) -> str:
        """Safe to publish: only who can read the Secret knows the salt."""
        return names.fingerprint([self.salt, self.password])


def random_login() -> DatabaseLogin:
    alphabet = string.ascii_letters + string.digits
    password = "".join(secrets.choice(alphabet) for _ in range(32))
    return DatabaseLogin(password, secrets.token_hex(16))


def read_login(secret: Obj | None, fresh: DatabaseLogin) -> DatabaseLogin:
    """What the Secret holds. `fresh` fills in what it lacks."""
    if secret is None:
        return fresh
    stored = base64.b64decode(secret.get("data", {}).get("password", ""))
    if not re.fullmatch(rb"[A-Za-z0-9]{0,256}", stored):
        raise Problem(
            Reason.SECRET_UNAVAILABLE,
            f'the password in secret "{secret["metadata"]["name"]}" may hold only letters and'
            " digits, and at most 256; correct it, or empty it to get a random one",
        )
    salt = names.annotations_of(secret).get(_SALT_ANNOTATION)
    return DatabaseLogin(stored.decode() or fresh.password, salt or fresh.salt)


def parts(engine: Engine, host: str, port: int, password: str) -> dict[str, str]:
    return {
        "uri": f"{engine.scheme}://{engine.username}:{password}@{host}:{port}/{engine.database}",
        "host": host,
        "port": str(port),
        "username": engine.username,
        "password": password,
        "database": engine.database,
    }


def secret(named: Names, engine: Engine, host: str, login: DatabaseLogin) -> Obj:
    values = parts(engine, host, engine.port, login.password)
    data = {key: base64.b64encode(value.encode()).decode() for key, value in values.items()}
    obj = named.new(kinds.SECRET, named.server, SERVER, type="kubernetes.io/basic-auth", data=data)
    obj["metadata"]["labels"] |= {names.CREDENTIALS_LABEL: "true", _RELOAD_LABEL: "true"}
    obj["metadata"]["annotations"] = {_SALT_ANNOTATION: login.salt}
    return obj
