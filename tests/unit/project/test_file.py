import json

import pytest

from koptan.api.project import Allowed, ProjectSpec, ProjectStatus
from koptan.kube.names import FROM_FILE
from koptan.project import grants
from koptan.project.document import Mistake, load
from koptan.project.layers import rebased
from koptan.project.product import product_of
from koptan.project.schema import check_shape
from tests.support.played.products import SHOP_FILE


def product(text, environment="", own_host=""):
    document = load("koptan.yaml", text)
    check_shape(document)
    return product_of(document, "shop", environment, own_host)


def specs(text, environment="", own_host=""):
    return {part.full_name: part.spec for part in product(text, environment, own_host).services}


def test_the_example():
    found = specs(SHOP_FILE, "production", "shop.team.apps.test")
    assert list(found) == ["shop-pricing", "shop-api", "shop-web"]
    assert found["shop-api"] == {
        "source": {},
        "build": {"contextDir": "api"},
        "release": {"command": "python migrate.py"},
        "databases": [{"name": "shop-main"}],
        "env": [{"name": "PRICING", "value": "shop-pricing-cd:9051"}],
        "expose": {"host": "shop.team.apps.test", "path": "/api"},
        "replicas": 2,
        "resources": {"limits": {"memory": "512Mi"}},
    }
    assert found["shop-pricing"]["port"] == 9051


@pytest.mark.parametrize(
    "saved",
    [
        SHOP_FILE.replace("\n", "\r\n"),
        "\ufeff" + SHOP_FILE,
        "---\n# A note\n\n" + SHOP_FILE.replace("\n", "  # why\n\n"),
    ],
)
def test_a_file_as_people_save_it(saved):
    assert specs(saved, "production") == specs(SHOP_FILE, "production")


def test_values_stay_as_typed_and_later_wins():
    text = """
x-usual: &usual {replicas: 2, processes: [{name: a, command: one}, {name: b}]}
env: {A: all, B: all, GONE: x}
services:
  shop: {<<: *usual, env: {B: no, C: 0123, D: 1.10, E: "$${a.b} ${HOME}"}, expose: {}}
  mail:
environments:
  live:
    env: {A: live, GONE: null}
    services: {shop: {processes: [{name: a, replicas: 3}], expose: null}, mail: null}
"""
    [(name, spec)] = specs(text, "live").items()
    assert [v["value"] for v in spec["env"]] == ["live", "no", "0123", "1.10", "$${a.b} ${HOME}"]
    assert spec["processes"] == [{"name": "a", "command": "one", "replicas": 3}, {"name": "b"}]
    assert (name, spec["replicas"], "expose" in spec) == ("shop", 2, False)


BOMB = "x-0: &a0 [x]\n" + "".join(f"x-{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(9))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "koptan.yaml: it lists no services"),
        ("servces: {a: {}}", ":1: servces: no such field; did you mean services?"),
        ("services:\n a:\n  healthcheck: {}", ":3: services.a.healthcheck: no such field; did you"),
        ("services:\n a: {}\n a: {}", ":3: services.a: it is also on line 2"),
        ("services:\n\ta: {}", ":2: this is not YAML"),
        ("services:\n a:\n  replicas: many", ":3: services.a.replicas: must be a valid integer"),
        ("services:\n a:\n  expose:", ":3: services.a.expose: it is empty; write {}"),
        ("services:\n a:\n  env: [A=1]", ":3: services.a.env: must be a map"),
        ("services:\n a:\n  previews: {}", ":3: services.a.previews: no such field; the whole"),
        ("services:\n a:\n  cron:\n  - name: c", ":4: services.a.cron[0].schedule: is needed"),
        ("services: {a: {}}\ndatabases: {d: {engine: postgress}}", "did you mean postgres?"),
        ("services: {A_b: {}}", "services.A_b: a name has only"),
        ("services: {a: {image: x, dir: y}}", "a ready image is not built"),
        ("services: {api: {after: [apj]}}", "services.api.after[0]: no such service; did you mean"),
        ("services: {a: {after: [b]}, b: {after: [a]}}", "wait in a circle"),
        ("services: {a: {}}\nenv:\n U: ${services.a.hots}", ":3: env.U: ${services.a.hots} names"),
        ("services: {a: {env: {API_TOKEN: hunter22}}}", "list its name under secrets"),
        ("services: {a: {secrets: [A=hunter22]}}", "give only a variable's name"),
        ("services: {a: {command: !x y}}", "!x is read as a YAML tag"),
        ("services: {a: {expose: {host: h}}, b: {expose: {host: h}}}", "a is at h too"),
        pytest.param("a: " + "[" * 5000, "nested over 20 deep", id="deep"),
        ("a: &a [*a]", "nested over 20 deep"),
        pytest.param(BOMB, "with its aliases it has over 20,000 values", id="aliases"),
        pytest.param("#" * 200_000, "larger than 128 KiB", id="large"),
    ],
)
def test_a_mistake_is_named(text, said):
    with pytest.raises(Mistake) as raised:
        product(text)
    assert said in raised.value.message
    assert "hunter22" not in raised.value.message


def test_a_slip_in_an_environment_makes_no_new_thing():
    with pytest.raises(Mistake, match="there is no prod; choose from production, staging"):
        product(SHOP_FILE, "prod")
    with pytest.raises(Mistake, match=r":25: .*apii: not in services; did you mean api"):
        product(SHOP_FILE.replace("api: {replicas", "apii: {replicas"), "production")


@pytest.mark.parametrize(
    ("fields", "among", "name"),
    [
        ("envFrom: [{secretRef: {name: x}}]", "secrets", "x"),
        ("envFrom: [{configMapRef: {name: x}}]", "configMaps", "x"),
        ("volumes: [{name: v, mountPath: /v, secret: x}]", "secrets", "x"),
        ("volumes: [{name: v, mountPath: /v, claimName: x}]", "claims", "x"),
        ("build: {secrets: [{id: i, secretRef: {name: x, key: k}}]}", "secrets", "x"),
        ("expose: {tls: {secretName: x}}", "secrets", "x"),
        ("expose: {host: x.test}", "hosts", "x.test"),
        ("expose: {hosts: [x.test]}", "hosts", "x.test"),
        ("expose: {gateway: {name: x, namespace: n}}", "gateways", "n/x"),
        ("pod: {serviceAccountName: x}", "serviceAccounts", "x"),
        ("pod: {annotations: {role: admin}}", "podAnnotations", "role=admin"),
        ("databases: [{name: x}]", "databases", "x"),
        ("plugins: [{name: x}]", "plugins", "x"),
        ("pod: {restricted: false, runAsUser: 1000}", "settings", "a.pod.restricted=false"),
        ("pod: {restricted: true, runAsUser: 0}", "settings", "a.pod.runAsUser=0"),
        ("pod: {nodeSelector: {pool: pay}}", "settings", "a.pod.nodeSelector.pool=pay"),
        (
            "pod: {tolerations: [{operator: Exists}]}",
            "settings",
            "a.pod.tolerations=operator:Exists",
        ),
        ("expose: {tls: {clusterIssuer: x}}", "settings", "a.expose.tls.clusterIssuer=x"),
        (
            "volumes: [{name: v, mountPath: /v, size: 1Gi, backup: {enabled: false}}]",
            "settings",
            "a.volumes.v.backup.enabled=false",
        ),
    ],
)
def test_the_file_uses_only_what_it_was_given(fields, among, name):
    asked = product(f"services: {{a: {{{fields}, generatedSecrets: [K], env: {{host: h}}}}}}")
    assert [use[:2] for use in grants.lacking(asked, Allowed())] == [(among, name)]
    assert grants.lacking(asked, Allowed.model_validate({among: [name]})) == []


OPEN, CLOSED = {"expose": {}}, {"expose": {"password": {"secretName": "login"}}}


def stored(spec, said=None):
    return {"metadata": {"annotations": {FROM_FILE: json.dumps(said or spec)}}, "spec": spec}


def lacking_for_changes(asked, live, former=None, given=()):
    spec = {"source": {"repo": "https://git.test/shop.git"}, "allow": {"settings": given}}
    left = {
        f"shop-{name}": json.dumps({"spec": one, "said": OPEN})
        for name, one in (former or {}).items()
    }
    services = [one for (section, _), one in live.items() if section == "services"]
    project = ProjectSpec.model_validate(spec), ProjectStatus(former=left)
    return [use.name for use in grants.lacking_for_changes(asked, *project, live, services)]


@pytest.mark.parametrize(
    ("file", "running", "former", "opened"),
    [
        ({"a": OPEN, "b": OPEN}, {"a": stored(OPEN)}, {}, ""),
        ({"a": OPEN, "b": {}}, {"a": stored(CLOSED, OPEN)}, {}, ""),
        ({"a": OPEN, "b": OPEN}, {"a": stored(CLOSED, OPEN)}, {}, "b"),
        ({"a": OPEN, "b": CLOSED}, {"a": stored(CLOSED, OPEN)}, {}, ""),
        ({"a": OPEN, "b": OPEN}, {"a": stored(CLOSED, OPEN), "b": stored(OPEN)}, {}, ""),
        ({"a": OPEN, "b": OPEN}, {"a": stored(CLOSED, OPEN), "b": stored({})}, {}, "b"),
        ({"a": CLOSED, "b": OPEN}, {}, {}, "b"),
        ({"a": OPEN}, {"a": stored(CLOSED)}, {}, "a"),
        ({"renamed": OPEN}, {"a": stored(CLOSED, OPEN)}, {}, "renamed"),
        ({"renamed": OPEN}, {}, {"a": CLOSED}, "renamed"),
        ({"a": OPEN}, {}, {"a": CLOSED}, ""),
        ({"a": OPEN, "b": OPEN}, {"a": stored(CLOSED, OPEN)}, {"b": OPEN}, "b"),
    ],
)
def test_a_project_with_a_password_opens_a_service_only_by_a_grant(file, running, former, opened):
    asked = product(json.dumps({"services": file}))
    live = {("services", name): one for name, one in running.items()}
    needed = [f"{opened}.expose.password=none"] if opened else []
    assert lacking_for_changes(asked, live, former) == needed
    assert lacking_for_changes(asked, live, former, needed) == []


def test_only_a_database_that_runs_needs_a_grant_for_an_extension():
    file = "services: {a: {}}\ndatabases: {d: {engine: postgres, extensions: [vector, postgis]}}"
    running = stored({"engine": "postgres"}) | {"status": {"extensions": ["vector"]}}
    live = {("databases", "d"): running}
    assert lacking_for_changes(product(file), {}) == []
    assert lacking_for_changes(product(file), live) == ["d.extensions=postgis"]
    assert lacking_for_changes(product(file), live, given=["d.extensions=postgis"]) == []


@pytest.mark.parametrize("fields", ["backup: {keep: 1}", "deletionPolicy: Delete"])
@pytest.mark.parametrize(
    "place",
    [
        "databases: {d: {engine: postgres, %s}}",
        "databases: {d: {engine: postgres}}\nenvironments: {e: {databases: {d: {%s}}}}",
    ],
)
def test_the_file_has_no_say_in_how_long_data_is_kept(place, fields):
    with pytest.raises(Mistake, match="set it on the Database itself"):
        product("services: {a: {}}\n" + place % fields)


def env(**values):
    return {"env": [{"name": name, "value": value} for name, value in values.items()]}


def workers(**replicas):
    return {"processes": [{"name": name, "replicas": n} for name, n in replicas.items()]}


@pytest.mark.parametrize(
    ("before", "live", "after", "result"),
    [
        ({"port": 1}, {"port": 1}, {"port": 2}, {"port": 2}),
        ({"port": 1}, {"port": 3}, {"port": 2}, {"port": 3}),
        ({"r": {"a": 1}}, {"r": {"a": 1, "b": 2}}, {}, {"r": {"b": 2}}),
        (env(A=1, B=1), env(A=1, B=2, C=3), env(A=4, B=4), env(A=4, B=2, C=3)),
        (env(A=1, B=1), env(B=1), env(A=2, B=2), env(B=2)),
        (env(), env(B=1, A=1), env(A=1, B=1), env(B=1, A=1)),
        (workers(a=1, b=1), workers(a=5, b=5), workers(a=2), workers(a=5)),
    ],
)
def test_what_a_person_set_stays(before, live, after, result):
    assert rebased(before, live, after) == result
