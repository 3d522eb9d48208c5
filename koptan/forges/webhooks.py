"""Checks that a webhook has the operator's secret, and reads what it says has changed."""

import binascii
import hmac
from collections.abc import Mapping

from aiohttp import BasicAuth
from pydantic import ValidationError

from koptan.errors import Problem
from koptan.forges.interface import Hint
from koptan.forges.providers import all_forges
from koptan.forges.rest import Shape
from koptan.reasons import Reason

# Bitbucket puts its SHA-256 in X-Hub-Signature. GitHub's SHA-1 there never matches.
SIGNATURE_HEADERS = (
    "X-Hub-Signature-256",
    "X-Hub-Signature",
    "X-Gitea-Signature",
    "X-Koptan-Signature",
)
TOKEN_HEADER = "X-Gitlab-Token"


class _Repository(Shape):
    clone_url: str | None = None
    ssh_url: str | None = None
    git_http_url: str | None = None
    git_ssh_url: str | None = None


class _Script(Shape):
    """From a caller that is no forge: it names the repository, or passes a forge's body on."""

    repo: str | None = None
    ref: str | None = None
    repository: _Repository = _Repository()
    project: _Repository = _Repository()


def claims_signature(headers: Mapping[str, str]) -> bool:
    return any(headers.get(name) for name in (*SIGNATURE_HEADERS, TOKEN_HEADER, "Authorization"))


def is_authentic(headers: Mapping[str, str], body: bytes, secret: str) -> bool:
    # GitHub signs a form as it is sent, and Gitea the JSON inside it.
    digests = [hmac.new(secret.encode(), b, "sha256").hexdigest() for b in (body, _json_in(body))]
    signatures = [headers.get(name, "").removeprefix("sha256=") for name in SIGNATURE_HEADERS]
    pairs = [(given.lower(), digest) for given in signatures for digest in digests]
    pairs += [(headers.get(TOKEN_HEADER, ""), secret), (_password(headers), secret)]
    return bool(secret) and any(
        hmac.compare_digest(given.encode(errors="replace"), wanted.encode())
        for given, wanted in pairs
    )


def read_hint(headers: Mapping[str, str], body: bytes) -> Hint | None:
    """What may have changed, or None for an event such as GitHub's ping."""
    content = _json_in(body)
    sender = next((forge for forge in all_forges() if forge.is_sender(headers)), None)
    try:
        hint = sender.read_webhook(headers, content) if sender else _from_script(content)
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
        place = ".".join(map(str, fault["loc"])) or "body"
        raise Problem(
            Reason.INVALID_PAYLOAD, f"{place}: {fault['msg']}; send a JSON object"
        ) from None
    except ValueError:
        raise Problem(Reason.INVALID_PAYLOAD, "the repository's URL is not valid") from None
    if hint is None:
        return None
    if not hint.urls:
        raise Problem(
            Reason.INVALID_PAYLOAD,
            'the body names no repository; send {"repo": "URL", "ref": "refs/heads/main"}',
        )
    is_branch_name = hint.ref and not hint.ref.startswith("refs/")
    return hint._replace(ref=f"refs/heads/{hint.ref}") if is_branch_name else hint


def _from_script(body: bytes) -> Hint:
    told = _Script.model_validate_json(body.decode("utf-8-sig", errors="replace"))
    urls = [told.repo, *dict(told.repository).values(), *dict(told.project).values()]
    return Hint.of(urls, [told.ref or ""])


def _password(headers: Mapping[str, str]) -> str:
    """Azure DevOps signs nothing; it logs in, with any user name."""
    try:
        return str(BasicAuth.decode(headers.get("Authorization", ""), "utf-8").password)
    except ValueError:
        return ""


def _json_in(body: bytes) -> bytes:
    # Not by Content-Type, as curl labels any body a form.
    if not body.startswith(b"payload="):
        return body
    # Quoted-printable is the same code with = for %; urllib's decoder makes an object per escape.
    return binascii.a2b_qp(body.removeprefix(b"payload=").replace(b"+", b" ").replace(b"%", b"="))
