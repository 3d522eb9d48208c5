"""What `koptan delete --data` takes along with a Project."""

import asyncio

import pytest

from koptan.client.data.app_data import data_of_project
from koptan.kube import kinds, names
from koptan.kube.kinds import Key, key_of


class Namespace:
    """Answers the reads of a client."""

    def __init__(self, *objects):
        self._objects = objects

    async def list_all(self, kind, namespace, labels="", **_):
        label, _, value = labels.partition("=")
        found = [obj for of_kind, obj in self._objects if of_kind == kind]
        return [obj for obj in found if not label or names.labels_of(obj).get(label) == value]

    async def get(self, kind, namespace, name):
        found = await self.list_all(kind, namespace)
        return next((obj for obj in found if key_of(obj).name == name), None)


def stored(kind, name, labels, **spec):
    obj = kind.new("team", name, spec=spec)
    obj["metadata"] |= {"labels": labels, "generation": 1}
    return kind, obj


def service(labels):
    volumes = [{"name": "files", "mountPath": "/files", "size": "1Gi"}]
    source = {"repo": "https://git.test/shop.git"}
    return stored(kinds.SERVICE, "shop-api", labels, source=source, volumes=volumes)


@pytest.mark.parametrize(
    ("running", "deleted"),
    [
        ([], ["shop-api-files"]),
        ([service({names.PROJECT_LABEL: "shop"})], ["shop-api-files"]),
        ([service({})], []),
        ([service({names.PROJECT_LABEL: "shop-api"})], []),
    ],
)
def test_a_service_that_left_the_file_and_runs_elsewhere_keeps_its_data(running, deleted):
    claim = stored(kinds.CLAIM, "shop-api-files", {names.SERVICE_LABEL: "shop-api"})
    client = Namespace(claim, *running)
    doomed = asyncio.run(data_of_project(client, Key("team", "shop"), ["shop-api"]))
    assert [key_of(obj).name for _, obj in doomed.parts] == deleted
