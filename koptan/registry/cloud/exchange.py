"""What the three clouds' exchanges share: the identity, and a request to a token service."""

import re
from dataclasses import dataclass
from typing import Any, NamedTuple

import httpx

from koptan.errors import Problem
from koptan.kube import kinds, names
from koptan.kube.client import ApiError, Client
from koptan.kube.kinds import Key, Obj, key_of
from koptan.reasons import Reason
from koptan.redaction import redact

_SHORTEST_TOKEN_SECONDS = 600
_ANSWER_CHARACTERS = 400


class RegistryLogin(NamedTuple):
    username: str
    password: str


@dataclass(frozen=True)
class CloudIdentity:
    client: Client
    account: Obj

    @property
    def key(self) -> Key:
        return key_of(self.account)

    def annotation(self, name: str, pattern: str, example: str) -> str:
        """The annotation's value, or "". It is checked, as some become part of a URL."""
        value = names.annotations_of(self.account).get(name, "").strip()
        if value and not re.fullmatch(pattern, value, re.ASCII):
            raise Problem(
                Reason.REGISTRY_CREDENTIALS, f"its annotation {name} must read like {example}"
            )
        return value

    async def token(self, audience: str) -> str:
        """A token that only this audience accepts: the API server itself does not."""
        spec = {"audiences": [audience], "expirationSeconds": _SHORTEST_TOKEN_SECONDS}
        path = kinds.SERVICE_ACCOUNT.path(*self.key, "token")
        try:
            answer = await self.client.request("POST", path, body={"spec": spec})
        except ApiError as error:
            if not error.is_refusal:
                raise
            cure = "the chart grants that for its value registryServiceAccount"
            raise Problem(Reason.REGISTRY_CREDENTIALS, f"{error.message}; {cure}") from None
        return str(answer["status"]["token"])


async def post(
    http: httpx.AsyncClient, url: str, *, shown: str, cure: str, **options: Any
) -> httpx.Response:
    """A successful answer. `shown` is the credential in the request, which a refusal may quote."""
    host = httpx.URL(url).host
    try:
        response = await http.post(url, **options)
    except httpx.HTTPError as error:
        cause = str(error) or type(error).__name__
        raise Problem(
            Reason.REGISTRY_CREDENTIALS, f"{host} could not be reached ({cause})"
        ) from None
    if response.is_success:
        return response
    answer = " ".join(redact(response.text, [shown]).split())[:_ANSWER_CHARACTERS]
    advice = cure if response.is_client_error and response.status_code != 429 else "it may pass"
    raise Problem(
        Reason.REGISTRY_CREDENTIALS, f"{host} answered {response.status_code} ({answer}); {advice}"
    )
