"""Asks the admin's Prometheus for an app's counts, by the labels of the chart's PodMonitor."""

import asyncio
import json
import os
import re
from collections import defaultdict
from collections.abc import AsyncIterator
from itertools import pairwise
from math import inf
from urllib.parse import urlsplit

import httpx
from pydantic import BaseModel, ValidationError

from koptan.errors import Problem
from koptan.kube import kinds
from koptan.kube.client import ApiError, Client
from koptan.kube.kinds import Key
from koptan.network import Network
from koptan.proxy.counters import LATENCY_BOUNDS_MS, STATUS_CLASSES
from koptan.proxy.reports import Counts
from koptan.reasons import Reason
from koptan.release.judging.kept import MinuteCounts

_ANSWER_SECONDS = 20
_MOST_BYTES = 8 * 2**20
# A rate needs two scrapes.
_SHORTEST_RANGE = 120
_INSIDE = re.compile(r"([-a-z0-9]+)\.([-a-z0-9]+)\.svc(\.cluster\.local)?")
_BOUNDS = [*(bound / 1000 for bound in LATENCY_BOUNDS_MS), inf]


class _Labels(BaseModel):
    koptan_release: int = 0
    code: str = ""
    le: float | None = None


class _Series(BaseModel):
    metric: _Labels
    values: list[tuple[float, float]]


class _Matrix(BaseModel):
    result: list[_Series]


class _Answer(BaseModel):
    data: _Matrix


async def rows(
    client: Client, network: Network, url: str, app: Key, start: int, step: int, length: int
) -> list[MinuteCounts]:
    """The counts of each release in each step. The last step is not over, so it is partial."""
    own = f"{{namespace={json.dumps(app.namespace)},koptan_service={json.dumps(app.name)}}}"
    span = max(step, _SHORTEST_RANGE)
    sums = (
        f"sum by (koptan_release, {label}) (increase({name}{own}[{span}s])) * {step / span}"
        for name, label in (
            ("koptan_app_requests_total", "code"),
            ("koptan_app_request_duration_seconds_bucket", "le"),
        )
    )
    times = {"start": start + step, "end": start + step * length, "step": step}
    query = {"query": " or ".join(sums)} | {name: str(value) for name, value in times.items()}
    found: dict[tuple[int, int], dict[str | float, float]] = defaultdict(dict)
    for series in await _ask(client, network, url, query):
        labels = series.metric
        for end, value in series.values:
            if 0 <= value < 10**13:
                found[int(end) - step, labels.koptan_release][labels.le or labels.code] = value
    return [
        MinuteCounts(minute=minute, release=release, counts=_counts(values))
        for (minute, release), values in found.items()
    ]


def _counts(values: dict[str | float, float]) -> Counts:
    below = [0, *(round(values.get(bound, 0)) for bound in _BOUNDS)]
    return Counts(
        statuses=[round(values.get(f"{number}xx", 0)) for number in STATUS_CLASSES],
        latencies=[max(0, upper - lower) for lower, upper in pairwise(below)],
    )


async def _ask(client: Client, network: Network, url: str, query: dict[str, str]) -> list[_Series]:
    place = urlsplit(url)
    inside = _INSIDE.fullmatch(place.hostname or "")
    try:
        async with asyncio.timeout(_ANSWER_SECONDS):
            if inside and "KUBERNETES_SERVICE_HOST" not in os.environ:
                # From outside the cluster, only the API server reaches that name.
                port = place.port or (443 if place.scheme == "https" else 80)
                base = kinds.CORE_SERVICE.path(
                    inside[2], f"{place.scheme}:{inside[1]}:{port}", "proxy"
                )
                path = f"{base}{place.path}/api/v1/query_range"
                async with client.stream("GET", path, params=query) as response:
                    body = await _bounded(response.content.iter_any())
            else:
                body = await _directly(network, f"{url}/api/v1/query_range", query)
        return _Answer.model_validate_json(body).data.result
    except ApiError as error:
        need = f"get on services/proxy in namespace {inside[2]}" if inside else ""
        cause = f"needs {need}" if error.status == 403 else f"answered {error.status}"
    except httpx.HTTPStatusError as error:
        cause = f"answered {error.response.status_code}"
    except (httpx.HTTPError, TimeoutError):
        cause = "can't be reached"
    except ValidationError:
        cause = "gave an answer that is not Prometheus's"
    raise Problem(Reason.PROMETHEUS_UNAVAILABLE, f"Prometheus at {url} {cause}")


async def _directly(network: Network, url: str, query: dict[str, str]) -> bytes:
    async with (
        network.client(_ANSWER_SECONDS) as http,
        http.stream("GET", url, params=query) as response,
    ):
        return await _bounded(response.raise_for_status().aiter_bytes())


async def _bounded(chunks: AsyncIterator[bytes]) -> bytes:
    body = bytearray()
    async for chunk in chunks:
        body += chunk
        if len(body) > _MOST_BYTES:
            raise Problem(Reason.PROMETHEUS_UNAVAILABLE, "Prometheus's answer is over 8 MiB")
    return bytes(body)
