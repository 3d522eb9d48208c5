import json

import pytest

from koptan.api.project import PreviewOf, ProjectSpec
from koptan.controllers.project.isolation import Isolation, MergedService, Original, merged_spec
from koptan.kube.kinds import Key
from koptan.kube.names import FROM_FILE
from koptan.project.document import load
from koptan.project.product import product_of
from koptan.settings import Settings

REQUEST = PreviewOf(name="shop", request=7)


def preview(text, previews=None, databases=None, link=REQUEST, domain="apps.test", services=None):
    source = {"repo": "https://git.test/shop.git"}
    spec = ProjectSpec.model_validate({"source": source, "previews": previews})
    original = Original(Key("team", link.name), spec, services or {}, databases or {})
    settings = Settings.model_construct(default_registry="registry.test", apps_domain=domain)
    isolation = Isolation(original, link, "refs/pull/7/head", settings)
    own_host = domain and f"shop.team.{domain}"
    theirs = product_of(load("f", text), link.name, "", own_host, isolation.service_name)
    drafts = [MergedService(part, merged_spec(original, part)) for part in theirs.services]
    return isolation.product(theirs, drafts)[0]


@pytest.mark.parametrize(
    ("services", "previews", "domain", "hosts"),
    [
        ("a: {expose: {path: /a}}, b: {expose: {}}", {}, "x.y", ["shop-pr-7.team.x.y"] * 2),
        ("a: {}, b: {expose: {}}", {"domain": "p.q"}, "x.y", [None, "shop-pr-7.p.q"]),
        ("a: {expose: {host: a.b}}", {}, "", ["pr-7.a.b"]),
        (
            "a: {expose: {host: api.b}}, b: {expose: {host: www.b}}",
            {"domain": "p.q"},
            "",
            ["shop-pr-7-a.p.q", "shop-pr-7.p.q"],
        ),
    ],
)
def test_what_shares_a_host_shares_the_previews(services, previews, domain, hosts):
    product = preview(f"services: {{{services}}}", previews, domain=domain)
    assert [part.spec.get("expose", {}).get("host") for part in product.services] == hosts


@pytest.mark.parametrize(
    ("value", "seen"),
    [
        ("${services.b.url}/x", "http://shop-pr-7-b-cd/x"),
        ("http%3A%2F%2F${services.shop.host}", "http%3A%2F%2Fshop-pr-7-cd"),
        ("shop-b-cd:1,shop-cd", "shop-pr-7-b-cd:1,shop-pr-7-cd"),
        ("shop-b-cd.team.svc", "shop-pr-7-b-cd.team.svc"),
        ("shop-b-cd.other.svc", "shop-b-cd.other.svc"),
        ("my-shop-b-cd", "my-shop-b-cd"),
    ],
)
def test_no_address_leads_to_the_parent(value, seen):
    product = preview(f"services: {{shop: {{env: {{A: '{value}'}}}}, b: {{}}}}")
    assert product.services[0].spec["env"] == [{"name": "A", "value": seen}]


def test_no_command_leads_to_the_parent():
    text = """services:
      b: {}
      a:
        command: serve shop-b-cd:1
        processes: [{name: worker, command: "work http://shop-b-cd"}]
        release: {command: tell shop-a-cd.team}
        build: {startCommand: start shop-b-cd}
    """
    spec = preview(text).services[1].spec
    assert spec["command"] == "serve shop-pr-7-b-cd:1"
    assert spec["processes"][0]["command"] == "work http://shop-pr-7-b-cd"
    assert spec["release"]["command"] == "tell shop-pr-7-a-cd.team"
    assert spec["build"]["startCommand"] == "start shop-pr-7-b-cd"


def test_a_database_from_outside_the_file_gets_an_empty_twin_too():
    live = {"billing": {"spec": {"engine": "postgres", "size": "90Gi"}, "status": {"version": 16}}}
    product = preview("services: {a: {databases: [{name: billing}]}}", databases=live)
    [twin] = product.databases
    assert twin.spec == {"engine": "postgres", "version": 16, "deletionPolicy": "Delete"}
    assert product.services[0].spec["databases"] == [{"name": twin.full_name}]
    assert twin.full_name == "shop-pr-7-db-billing"


def test_previews_env_reaches_a_build_only_in_place_of_its_own_argument():
    env = [{"name": name, "value": "ours"} for name in "AB"]
    [part] = preview("services: {a: {build: {args: {A: theirs}}}}", {"env": env}).services
    assert (part.spec["build"]["args"], part.spec["env"]) == ({"A": "ours"}, env)


def test_long_names_fit_and_stay_apart():
    link = PreviewOf(name="p" * 50, request=1234)
    product = preview("services: {one: {expose: {}}, other: {expose: {}}}", link=link)
    assert len({part.full_name for part in product.services}) == 2
    for part in product.services:
        assert len(part.full_name) <= 60
        assert len(part.spec["expose"]["host"].partition(".")[0]) <= 63


def test_a_requests_file_lifts_no_password():
    def running(**expose):
        said = {"source": {"repo": "https://git.test/shop.git"}, "expose": expose}
        return {"metadata": {"annotations": {FROM_FILE: json.dumps(said)}}, "spec": said}

    login = {"secretName": "login"}
    parents = {"shop-closed": running(password=login), "shop-open": running()}
    text = "services: {closed: {expose: {proxy: false}}, open: {expose: {}}, new: {expose: {}}}"
    exposed = [part.spec["expose"] for part in preview(text, services=parents).services]
    assert [one.get("password") for one in exposed] == [login, None, login]
    assert "proxy" not in exposed[0] and all(one["noindex"] for one in exposed)
