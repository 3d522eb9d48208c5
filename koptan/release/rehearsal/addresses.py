"""Finds the hosts in a variable's value, in the forms that drivers and frameworks read."""

import re
from collections.abc import Callable

_HOST = r"(?:\[[0-9a-f:.]+\]|(?:\$\(\w+\)|\w)(?:\$\(\w+\)|[-\w.])*+)"
_PEER = re.compile(rf"({_HOST})(:(?:[0-9]+|\$\(\w+\)))?", re.IGNORECASE)
_PEERS = rf"{_HOST}(?::[$()\w]+)?(?:, ?{_HOST}(?!=)(?::[$()\w]+)?)*+"
# What stands before them: a URL's scheme and login, a key of a connection string, of a query, of
# JSON or of Java's options, the protocol of Go's MySQL driver, and the login of Oracle's.
_LEADS = (
    r"://(?:[^/\s]*@)?",
    r"\b(?:host(?:name|addr)?s?|servers?|data source|addr(?:ess)?|endpoint)"
    r"""(?: *= *|["'] *: *)["']?(?!\w+://)(?:tcp:)?""",
    r"\btcp\(",
    r":thin:[^@\s]{0,256}@/{0,2}",
)
_WITHIN = re.compile(rf"({'|'.join(_LEADS)})({_PEERS})", re.IGNORECASE)
_WHOLE = re.compile(rf"((?:[^@/\s]*@)?)({_PEERS})((?:[,/?].*)?)", re.IGNORECASE)
# Only hosts, with any separator, as JSON, or with the newline that ends a ConfigMap's value.
_LIST = re.compile(rf"""\s*+\[?(?:[\s,;"']*+(?>{_PEER.pattern}))++[\s,;"'\]]*+""", re.IGNORECASE)
_NAMES_HOSTS = re.compile(r"(HOST(NAME)?|ADDR|SERVER|ENDPOINT|BROKER|NODE|SEED)S?$|ADDRESS(ES)?$")
_IPV4 = r"[0-9]{1,3}(\.[0-9]{1,3}){3}"
# Under any name: a host with a port, a core Service, or an IP address that begins no range.
_PLAINLY_A_PEER = re.compile(
    rf"({_IPV4}|[a-z$][^:/]*):([0-9]{{2,5}}|\$\(\w+\))([,/?]|$)|[-\w.]+\.svc\b|{_IPV4}(,|$)",
    re.IGNORECASE,
)


def names_hosts(name: str) -> bool:
    return bool(_NAMES_HOSTS.search(name.upper()))


def with_hosts(name: str, value: str, host_for: Callable[[str], str]) -> str:
    """The value, with each host replaced by what `host_for` gives."""

    def one(peer: re.Match[str]) -> str:
        # SQL Server has its port after a comma.
        return peer[0] if peer[1].isdecimal() else host_for(peer[1]) + (peer[2] or "")

    if _WITHIN.search(value):
        return _WITHIN.sub(lambda found: found[1] + _PEER.sub(one, found[2]), value)
    whole = _WHOLE.fullmatch(value)
    # With a login and no port, it is an email address.
    if whole and (
        _PLAINLY_A_PEER.match(value, whole.start(2)) or (names_hosts(name) and not whole[1])
    ):
        return whole[1] + _PEER.sub(one, whole[2]) + whole[3]
    are_peers = all(_PLAINLY_A_PEER.match(peer[0]) for peer in _PEER.finditer(value))
    if (are_peers or names_hosts(name)) and _LIST.fullmatch(value):
        return _PEER.sub(one, value)
    return value
