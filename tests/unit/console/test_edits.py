"""From what a form held and holds, to a patch."""

import pytest

from koptan.client.editing.edits import ServiceEdit
from koptan.client.editing.specs import merge_patch
from koptan.client.sizes import disk_size
from koptan.console import service_fields
from koptan.console.edits import is_other_host, merged_rows
from koptan.console.forms import FieldProblem, Form

MEMORY = "resources.limits.memory"
SPEC = {
    "source": {"repo": "https://git.test/shop.git", "submodules": True},
    "port": 8080,
    "expose": {"host": "shop.test", "tls": {"clusterIssuer": "acme"}},
    "resources": {"limits": {"memory": "1Gi"}},
    "healthCheck": {"path": "/up", "periodSeconds": 5},
    "release": {"timeout": "5m"},
    "volumes": [{"name": "keys", "mountPath": "/keys", "secret": "keys"}],
}


def patch_for(typed, **stored):
    spec = SPEC | stored
    shown = service_fields.shown(spec)
    fields = service_fields.edited(spec, Form(shown), Form(shown | typed))
    return merge_patch(spec, ServiceEdit("shop", replaced=fields).applied_to(spec))


@pytest.mark.parametrize(
    ("typed", "patch"),
    [
        ({}, {}),
        ({"port": " 3000 "}, {"port": 3000}),
        ({"expose.host": "https://Shop.Test/"}, {}),
        ({"expose.host": "shop.test, www.shop.test"}, {"expose": {"hosts": ["www.shop.test"]}}),
        (
            {"origin": "image", "source.image": "shop:1", "source.revision": "hidden"},
            {"source": {"repo": None, "submodules": None, "image": "shop:1"}},
        ),
        ({MEMORY: "512"}, {"resources": {"limits": {"memory": "512Mi"}}}),
        ({MEMORY: ""}, {"resources": None}),
        ({"resources.limits.cpu": "2"}, {"resources": {"limits": {"cpu": "2"}}}),
        ({"pod.restricted": "No"}, {"pod": {"restricted": False}}),
        ({"expose.tls.clusterIssuer": ""}, {"expose": {"tls": None}}),
        ({"expose": "", "expose.host": "", "expose.tls.clusterIssuer": ""}, {"expose": None}),
        (
            {"expose.path": "/api", "expose.redirectFrom": "https://WWW.shop.test/"},
            {"expose": {"path": "/api", "redirectFrom": ["www.shop.test"]}},
        ),
        ({"expose": "", "expose.host": "", "expose.path": "/hidden"}, {"expose": None}),
        ({"maintenance": "on"}, {"maintenance": {}}),
        (
            {"maintenance": "on", "maintenance.message": "Soon"},
            {"maintenance": {"message": "Soon"}},
        ),
        ({"maintenance.message": "hidden"}, {}),
        ({"healthCheck.path": ""}, {"healthCheck": None}),
        ({"release.command": "migrate"}, {"release": {"command": "migrate"}}),
        ({"release.rehearse": "on"}, {"release": {"rehearse": True}}),
        ({"release": "", "release.rehearse": "on"}, {"release": None}),
        ({"release": ""}, {"release": None}),
        ({"volumes.0.name": "", "volumes.0.mountPath": ""}, {"volumes": None}),
        (
            {"volumes.0.mountPath": "/etc/clés"},
            {"volumes": [{"name": "keys", "mountPath": "/etc/clés", "secret": "keys"}]},
        ),
        (
            {"volumes.1.name": "up", "volumes.1.mountPath": "/up"},
            {"volumes": [*SPEC["volumes"], {"name": "up", "mountPath": "/up", "size": "5Gi"}]},
        ),
    ],
)
def test_only_what_was_changed_is_written(typed, patch):
    assert patch_for(typed) == patch


@pytest.mark.parametrize(("typed", "port"), [("4000", 4000), ("", None)])
def test_a_port_takes_the_place_of_the_variable_that_would_win_over_it(typed, port):
    stored = {"port": 3000, "env": [{"name": "PORT", "value": "3000"}]}
    assert patch_for({"port": typed}, **stored) == {"port": port, "env": []}


def test_a_section_stays_while_it_holds_what_the_form_does_not_show():
    limits = {"limits": {"memory": "1Gi", "cpu": "2"}}
    assert patch_for({MEMORY: ""}, resources=limits) == {"resources": {"limits": {"memory": None}}}


@pytest.mark.parametrize(("stored", "typed"), [("512", "512"), ("512", "512Mi"), ("4Mi", "512")])
def test_memory_that_was_stored_wrongly_can_be_mended(stored, typed):
    patch = patch_for({MEMORY: typed}, resources={"limits": {"memory": stored}})
    assert patch == {"resources": {"limits": {"memory": "512Mi"}}}


def test_a_list_that_the_form_would_refuse_bars_no_other_change():
    twice = [{"name": "orders", "variable": name} for name in ("A", "B")]
    assert patch_for({"port": "1"}, databases=twice) == {"port": 1}


def test_rows_keep_what_others_did_meanwhile():
    opened = [{"name": "a", "command": "1"}, {"name": "gone", "command": "2"}]
    stored = [{"name": "a", "command": "theirs"}, {"name": "new"}]
    assert merged_rows(stored, opened, [*opened, {"name": "b", "command": ""}]) == [
        *stored,
        {"name": "b"},
    ]


@pytest.mark.parametrize(
    ("typed", "field"),
    [
        ({"cron.new1.command": "x"}, "cron.new1.name"),
        ({"volumes.new1.name": "keys"}, "volumes.new1.name"),
        ({"volumes.0.size": "big"}, "volumes.0.size"),
    ],
)
def test_a_bad_row_is_refused_at_its_input(typed, field):
    with pytest.raises(FieldProblem) as refused:
        patch_for(typed)
    assert refused.value.field == field


def test_a_bare_size_of_a_disk_is_in_gibibytes():
    assert [*map(disk_size, ("5", "500Mi", "2 GB"))] == ["5Gi", "500Mi", "2Gi"]


@pytest.mark.parametrize(
    ("new", "is_other"),
    [("https://GIT.test/b", False), ("https://git.test:8443/a", True), ("https://[", True)],
)
def test_a_token_stays_with_its_host(new, is_other):
    assert is_other_host("https://git.test/a", new) == is_other


def test_a_switch_keeps_its_value_changes_or_goes_back_to_its_default():
    stored = {"pod": {"restricted": False}}
    assert patch_for({}, **stored) == {}
    assert patch_for({"pod.restricted": "Yes"}, **stored) == {"pod": {"restricted": True}}
    assert patch_for({"pod.restricted": ""}, **stored) == {"pod": None}
