"""Objects near the API server's limit of size, among ordinary ones."""

import asyncio

import pytest

from koptan.kube import kinds
from koptan.kube.client import PAGE_BYTES, PAGE_SIZE, Client

APP = {"Dockerfile": "FROM scratch\nCOPY . .\n"}
SMALL, LARGE, OVER_A_PAGE = 10, 200_000, PAGE_BYTES


@pytest.mark.parametrize(
    ("sizes", "most_pages"),
    [
        ([SMALL] * 120, 3),
        ([LARGE] * 12, 4),
        ([OVER_A_PAGE] * 2, 2),
        ([SMALL] * 55 + [LARGE] * 8 + [OVER_A_PAGE] + [SMALL] * 110, 12),
    ],
    ids=["small", "large", "over a page", "mixed"],
)
async def test_a_list_comes_whole_in_pages_of_bounded_size(
    control_plane, tenant, sizes, most_pages
):
    for number, size in enumerate(sizes):
        tenant.create(kinds.CONFIGMAP, f"map-{number:03}", data={"text": "é" * (size // 2)})
    async with await Client.connect(str(control_plane.kubeconfig)) as client:
        pages = [
            [len(obj["data"]["text"].encode()) for obj in page]
            async for page, _ in client.pages(kinds.CONFIGMAP, tenant.namespace)
        ]
    assert [size for page in pages for size in page] == sizes
    assert all(sum(page) < PAGE_BYTES or len(page) == 1 for page in pages)
    assert max(map(len, pages)) <= PAGE_SIZE
    assert len(pages) <= most_pages


async def test_a_list_from_the_cache_is_paged_and_can_be_watched_from(control_plane, tenant):
    made = [f"map-{number:03}" for number in range(PAGE_SIZE + 1)]
    for name in made:
        tenant.create(kinds.CONFIGMAP, name, data={})
    async with await Client.connect(str(control_plane.kubeconfig)) as client:
        await asyncio.sleep(0.5)  # the cache may be a moment behind
        listing = client.pages(kinds.CONFIGMAP, tenant.namespace, from_cache=True)
        first, last = [page async for page in listing]
        assert [obj["metadata"]["name"] for obj in first[0] + last[0]] == made
        shown = await client.for_display.list_all(kinds.CONFIGMAP, tenant.namespace)
        assert shown == first[0] + last[0]
        tenant.create(kinds.CONFIGMAP, "later", data={})
        assert first[1] == last[1]
        async for event, obj in client.watch(kinds.CONFIGMAP, tenant.namespace, version=last[1]):
            assert (event, obj["metadata"]["name"]) == ("ADDED", "later")
            break


def test_services_that_are_listed_in_several_pages_all_run(start_operator, tenant, git_server):
    repo, env = git_server.create("web", APP), [{"name": "BANNER", "value": "🚀" * 100_000}]
    names = [f"web-{number}" for number in range(4)]
    for name in names:
        tenant.service(name, repo, env=env)
    operator = start_operator()
    for name in names:
        tenant.ship(name)
        assert tenant.get(kinds.CD, f"{name}-cd")["spec"]["env"] == env
    assert "fell behind" not in operator.log()
