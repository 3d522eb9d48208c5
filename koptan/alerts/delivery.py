"""One attempt to hand one message to one channel."""

import hmac
import json
import re
from dataclasses import dataclass, field
from typing import Literal

import httpx

from koptan.alerts.channels import format_of
from koptan.alerts.messages import Message
from koptan.api.alert import Channel, ChannelType
from koptan.errors import Problem
from koptan.kube.secrets import Secrets
from koptan.posting import HttpAnswer, post_json
from koptan.reasons import Reason

_STORE_AGAIN = "check the URL in the channel's Secret"


@dataclass(frozen=True)
class Destination:
    type: ChannelType
    url: str = field(repr=False)
    signing_key: bytes = field(default=b"", repr=False)


@dataclass(frozen=True)
class DeliveryAttempt:
    # A refused message is given up; a failed one is tried again.
    result: Literal["delivered", "refused", "failed"]
    error: str = ""
    retry_after: float | None = None


async def destination_of(secrets: Secrets, namespace: str, channel: Channel) -> Destination:
    ref = channel.url_secret_ref
    url = await secrets.text(namespace, ref, needs_label=False)
    schemes = format_of(channel.type).SCHEMES
    if not _is_url(url, schemes):
        raise Problem(
            Reason.CHANNEL_UNAVAILABLE,
            f'key "{ref.key}" of secret "{ref.name}" must hold an {" or ".join(schemes)} URL,'
            " with no quotes around it",
        )
    if (signing := channel.signing_secret_ref) is None:
        return Destination(channel.type, url)
    secret = await secrets.read(namespace, signing.name, needs_label=False)
    # A key may be any bytes.
    if not (key := secret.decoded(signing.key).rstrip("\r\n").encode(errors="surrogateescape")):
        raise Problem(
            Reason.CHANNEL_UNAVAILABLE,
            f'key "{signing.key}" of secret "{signing.name}" is empty; store a signing key in it',
        )
    return Destination(channel.type, url, key)


def _is_url(text: str, schemes: tuple[str, ...]) -> bool:
    try:
        url = httpx.URL(text)
        return url.scheme in schemes and bool(url.host) and (url.port or 0) in range(65536)
    except (httpx.InvalidURL, UnicodeError):
        return False


async def send(
    http: httpx.AsyncClient, destination: Destination, message: Message
) -> DeliveryAttempt:
    payload = format_of(destination.type).payload(message)
    body = json.dumps(payload, ensure_ascii=False, separators=(",", ":")).encode()
    headers = {"X-Koptan-Event": message.kind, "X-Koptan-Delivery": message.id}
    if key := destination.signing_key:
        headers["X-Koptan-Signature"] = f"sha256={hmac.new(key, body, 'sha256').hexdigest()}"
    try:
        answer = await post_json(http, destination.url, body, headers)
    except Problem as problem:
        return DeliveryAttempt("failed", problem.message)
    if answer.is_success:
        return DeliveryAttempt("delivered")
    said = f"{answer}{_error_code(answer, destination.url)}"
    if answer.is_final_refusal:
        return DeliveryAttempt(
            "refused", f"{said}, so this event is not sent again; {_STORE_AGAIN}"
        )
    if answer.status < 400:
        return DeliveryAttempt("failed", f"{said}; redirects are not followed, so {_STORE_AGAIN}")
    return DeliveryAttempt("failed", said, answer.retry_after)


def _error_code(answer: HttpAnswer, url: str) -> str:
    """A code such as Slack's channel_is_archived. No other answer is shown: many echo the URL."""
    word = answer.body.strip().decode(errors="replace")
    return (
        f" ({word})"
        if re.fullmatch(r"[a-z]{1,20}(_[a-z]{1,20}){1,5}", word) and word not in url
        else ""
    )
