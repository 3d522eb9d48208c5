"""Takes secrets out of text that came from a log, a program or a server."""

import json
import re
from base64 import b64encode
from collections.abc import Iterable
from urllib.parse import quote, quote_plus, unquote

MASK = "***"
# Hiding shorter values would garble a log, and give them away by doing so.
SHORTEST_SECRET = 4
_TOKEN_PREFIX = r"(?:gh[pousr]_|github_pat_|glpat-)"
_KEY = r"(?i:password|pwd|accountkey|sharedaccesskey|secret|token|access_token|api_?key|sig)="
# Where a password ends depends on who reads the text, so several may match, each with its own end.
_PASSWORDS = (
    r"://[^/\s:\[]{0,256}:([^/\s]{1,1024})@",
    # A password with a slash that nobody escaped, unless it is a port and a path.
    r"://[^/\s:@\[]{0,256}:(?![0-9]{2,5}[/?#,])([^@\s]{1,1024})@",
    # A token in the user's place. A name, or the public key of a Sentry address, is shorter.
    rf"https?://({_TOKEN_PREFIX}[-\w.]{{1,256}}|[-\w]{{40,256}})(?::[^/@\s]{{0,256}})?@",
    # Go's address of MySQL.
    r"""(?<![^\s="'])[^\s:/=]{1,256}:(?!//)(\S{1,1024})@(?:tcp[46]?|unix)\(""",
    # A URL's query, or a list of settings.
    rf"(?:^|[;,?&\s]){_KEY}([^;,&\s]+)",
    rf"[?&]{_KEY}([^&\s]+)",
    rf"(?:^|\s){_KEY}([^;,&\s]\S*)",
    rf"(?:^|;) *{_KEY}([^;,&\s][^;\r\n]*)",
    rf"""(?:^|[;\s]){_KEY}["'{{]([^"'}}\r\n]{{1,1024}})["'}}]""",
)
_PASSWORD_IN_A_URL = re.compile(r"(://[^/\s:@]{0,256}:)[^/\s]{1,1024}@")


def passwords_in(text: str) -> set[str]:
    """The password of each URL and connection string."""
    return {password for pattern in _PASSWORDS for password in re.findall(pattern, text)}


def redact(text: str, secrets: Iterable[str]) -> str:
    """Hide each secret, each line of one and the password of an address in one.

    They are hidden plain, percent-encoded, in base64 and in JSON.
    """
    parts = {part.strip() for secret in secrets for part in (secret, *secret.splitlines())}
    passwords = {password for part in parts for password in passwords_in(part)}
    parts |= passwords | set(map(unquote, passwords))
    forms = {form for part in parts if len(part) >= SHORTEST_SECRET for form in _forms(part)}
    # The longest first, so that no form is cut up by one that it contains.
    for form in sorted(forms, key=len, reverse=True):
        text = text.replace(form, MASK)
    return text


def hidden(text: str, secrets: Iterable[str]) -> str:
    """Also without the password of any URL, which may be one that nobody knows any longer."""
    return _PASSWORD_IN_A_URL.sub(rf"\1{MASK}@", redact(text, secrets))


def _forms(secret: str) -> list[str]:
    percent = [quote(secret), quote(secret, safe=""), quote_plus(secret)]
    in_json = [json.dumps(secret)[1:-1], json.dumps(secret, ensure_ascii=False)[1:-1]]
    # `echo secret | base64` encodes a final newline too.
    in_base64 = [b64encode(f"{secret}{end}".encode()).decode().rstrip("=") for end in ("", "\n")]
    return [secret, *percent, *in_json, *in_base64]
