"""Keeps the process small, and its garbage collection cheap."""

import ctypes
import gc
import importlib.util
import platform
import sys

_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8
_GLIBC = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def shrink() -> None:
    """Call it before httpx and kubernetes are imported."""
    _skip_unused_imports()
    _shrink_tls_buffers()
    if _GLIBC:
        # Otherwise each thread keeps a heap, and large buffers stay in it once they are freed.
        _GLIBC.mallopt(_M_ARENA_MAX, 1)
        _GLIBC.mallopt(_M_MMAP_THRESHOLD, 512 * 1024)


def collect_rarely() -> None:
    """For lists: a page has some 10,000 containers and no cycle, so a scan would find nothing."""
    gc.set_threshold(20_000, 1, 1)


def collect_often() -> None:
    """For work: polls and failures leave cycles, whose memory Python would never give back."""
    gc.set_threshold(2_000, 1, 1)


def give_back() -> None:
    """Return what a burst of work has freed to the system; malloc would keep it."""
    gc.collect()
    if _GLIBC:
        _GLIBC.malloc_trim(0)


def _shrink_tls_buffers() -> None:
    """Each of some 30 connections would fill 256 KiB, though a TLS record holds only 16 KiB."""
    from asyncio.sslproto import SSLProtocol  # late, as `koptan --help` needs no asyncio

    SSLProtocol.max_size = 32 * 1024


def _skip_unused_imports() -> None:
    """12 MiB: httpx's command line, and the blocking and dynamic Kubernetes clients."""
    sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]
    for package in ("kubernetes", "kubernetes.aio"):
        # Their `__init__` files do nothing but import every subpackage.
        if package not in sys.modules and (spec := importlib.util.find_spec(package)):
            sys.modules[package] = importlib.util.module_from_spec(spec)
