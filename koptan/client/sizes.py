"""Amounts of memory and disk as people type them."""

import re

from koptan.errors import Problem
from koptan.reasons import Reason
from koptan.units import parse_quantity

# Container runtimes refuse less, and Kubernetes would read a bare 512 as bytes.
MIN_MEMORY_BYTES = 6 * 1024**2
# A bare number from here on can only mean bytes.
_BYTES_FROM = 1024**2
_AMOUNT = re.compile(r"([0-9]{1,15}(?:\.[0-9]{1,3})?) ?(?:([kmgt])(i?)(b?))?", re.IGNORECASE)


def memory_size(typed: str) -> str:
    """A Kubernetes quantity. 512, 512m and 512MB are 512Mi; 512M and 1G stay as they are."""
    found = _AMOUNT.fullmatch(typed.strip())
    if not found:
        raise Problem(Reason.INVALID_INPUT, "write memory as an amount such as 512Mi or 2Gi")
    number, unit, binary, bytes_sign = found.groups()
    if not unit:
        quantity = number if float(number) >= _BYTES_FROM else f"{number}Mi"
    elif unit in "kMGT" and not (binary or bytes_sign):
        quantity = number + unit
    else:
        quantity = f"{number}{unit.upper()}i"
    if parse_quantity(quantity) < MIN_MEMORY_BYTES:
        raise Problem(
            Reason.INVALID_INPUT,
            f"no app starts in {quantity} of memory; write an amount such as 512Mi or {number}Gi",
        )
    return quantity


def disk_size(typed: str) -> str:
    """A Kubernetes quantity. A bare 5 is 5Gi: Kubernetes would read it as bytes."""
    try:
        return memory_size(f"{typed}Gi" if re.fullmatch(r"[0-9]{1,5}", typed) else typed)
    except Problem:
        raise Problem(Reason.INVALID_INPUT, "write the size as an amount such as 5Gi") from None


def format_bytes(amount: float) -> str:
    """In the largest unit that Kubernetes has for it, such as 1.5Gi."""
    for unit in ("Ti", "Gi", "Mi", "Ki"):
        if amount >= (size := parse_quantity(f"1{unit}")):
            return f"{round(amount / size, 1 if amount < 10 * size else None):g}{unit}"
    return f"{amount:g}"
