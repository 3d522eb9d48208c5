import pytest

from koptan.api.ci import BuiltImage, CIStatus
from koptan.api.pipeline import BuildOptions
from koptan.build.bases import RebuildQuota, followed, places_of, rebuild_mark, recorded_bases
from koptan.compat.ci import base_images_mark
from koptan.kube.kinds import Key
from koptan.settings import Settings

HUB = "docker.io/library"
DIGEST = "sha256:" + "1" * 64


@pytest.mark.parametrize(
    ("dockerfile", "args", "bases"),
    [
        ("FROM scratch", {}, []),
        ("# é\r\nfrom python\r\n", {}, [f"{HUB}/python:latest"]),
        ("FROM --platform=$BUILDPLATFORM go:1 AS Make\nFROM make\nFROM go:1", {}, [f"{HUB}/go:1"]),
        ("FROM node AS node\nFROM node", {}, [f"{HUB}/node:latest"]),
        ("FROM \\\n  r.test:5000/a/b:1", {}, ["r.test:5000/a/b:1"]),
        (f"FROM a/b:1@{DIGEST}", {}, [f"docker.io/a/b@{DIGEST}"]),
        ('ARG V="3.12" K=slim\nFROM python:${V}-$K', {}, [f"{HUB}/python:3.12-slim"]),
        ("ARG V=3.12\nARG I=python:$V\nFROM $I", {"V": "3.13"}, [f"{HUB}/python:3.13"]),
        ("FROM unused\nFROM a\nCOPY --from=b:2 / /", {}, [f"{HUB}/a:latest", f"{HUB}/b:2"]),
        ("FROM a\nRUN <<END\nFROM b\nEND", {}, [f"{HUB}/a:latest"]),
        ("ARG I\nFROM $I", {"I": "--help; x"}, []),
    ],
)
def test_the_bases_of_a_dockerfile(dockerfile, args, bases):
    assert recorded_bases(dockerfile, BuildOptions(args=args)) == bases


@pytest.mark.parametrize(
    ("mirrors", "first"),
    [
        ({}, f"{HUB}/go"),
        ({"quay.io": "m.test"}, f"{HUB}/go"),
        ({"docker.io/lib": "m.test"}, f"{HUB}/go"),
        ({"index.docker.io": "m.test/hub"}, "m.test/hub/library/go"),
        ({"docker.io": "m.test/hub", HUB: "m.test"}, "m.test/go"),
    ],
)
def test_a_mirror_is_asked_first(mirrors, first):
    places = places_of(f"{HUB}/go:1", mirrors)
    assert (places[0].repository, places[0].tag) == (first, "1")
    assert places[-1].repository == f"{HUB}/go"


def built(bases, revision="a"):
    return CIStatus(images=[BuiltImage(key="k", revision=revision, image="i", bases=bases)])


@pytest.mark.parametrize(
    ("status", "digests", "is_due"),
    [
        (CIStatus(), {"go:1": "new"}, False),
        (built({}), {"go:1": "new"}, False),
        (built({"go:1": "old"}), {"go:1": "old", "node:2": "new"}, False),
        (built({"go:1": "old"}), {}, False),
        (built({"go:1": "old", "node:2": "old"}), {"go:1": "new"}, True),
    ],
)
def test_only_a_base_that_is_known_to_have_moved_is_built_on(status, digests, is_due):
    assert bool(rebuild_mark(status, digests)) == is_due


def test_an_image_with_no_record_of_its_bases_is_built_once_to_find_them():
    assert [bool(base_images_mark(built(bases))) for bases in (None, {})] == [True, False]


def test_each_move_is_asked_for_once_whatever_the_commit():
    cases = [("a", "1", "2"), ("b", "1", "2"), ("b", "1", "3"), ("b", "3", "2")]
    marks = [rebuild_mark(built({"go": old}, commit), {"go": new}) for commit, old, new in cases]
    assert marks[0] == marks[1] and len(set(marks)) == 3


def test_a_base_with_a_digest_is_not_followed():
    assert followed(built({"go:1": "old", f"node@{DIGEST}": DIGEST})) == ["go:1"]


@pytest.mark.parametrize(
    ("limit", "namespace_limit", "started"),
    [(10, 5, [2, 2, 1]), (1, 1, [1, 0, 0]), (0, 0, [5, 0, 0])],
)
def test_rebuilds_leave_half_of_the_places_free(limit, namespace_limit, started):
    settings = Settings(max_concurrent_builds=limit, max_builds_per_namespace=namespace_limit)
    share, taken = RebuildQuota(settings, [Key("a", "busy")]), ["a"]
    for namespace in sorted("abc" * 700):
        if share.has_room_in(namespace):
            share.take(namespace)
            taken.append(namespace)
    assert [taken.count(namespace) for namespace in "abc"] == started
