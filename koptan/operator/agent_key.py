"""Creates the agent key once. It is never replaced, as every agent's token derives from it."""

import logging
import secrets

from koptan import __version__
from koptan.errors import Problem
from koptan.kube.client import API_FAILURES, ApiError, Client
from koptan.kube.kinds import SECRET, Obj
from koptan.reasons import Reason
from koptan.settings import Settings

log = logging.getLogger(__name__)


async def bootstrap(settings: Settings) -> None:
    name, key = settings.agent_key_secret_name, settings.agent_key_secret_key
    user_agent = f"koptan-operator/{__version__}"
    async with await Client.connect(settings.kubeconfig, user_agent=user_agent) as client:
        where = f'secret "{name}" in namespace {client.namespace}'
        try:
            secret = await client.get(SECRET, client.namespace, name)
            secret = secret or await _create(client, name, key)
        except API_FAILURES as error:
            raise Problem(
                Reason.BOOTSTRAP_FAILED, f"could not get or create {where}: {error}"
            ) from None
    if not secret.get("data", {}).get(key):
        raise Problem(
            Reason.BOOTSTRAP_FAILED,
            f'{where} has nothing under "{key}", and is never replaced;'
            " name its key in agent.keySecret.key, or delete it",
        )
    log.info("the agent key is in %s", where)


async def _create(client: Client, name: str, key: str) -> Obj:
    data = {key: secrets.token_hex(32)}
    secret = SECRET.new(client.namespace, name, immutable=True, stringData=data)
    try:
        created = await client.create(SECRET, secret)
    except ApiError as error:
        if error.status != 409:
            raise
        return await client.request("GET", SECRET.path(client.namespace, name))
    log.info("created the agent key")
    return created
