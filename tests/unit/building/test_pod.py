import json

import pytest

from koptan.build.pod import RETRY_KEY
from koptan.build.steps import plugin_step_name
from koptan.dockerfile import stages
from koptan.errors import Problem
from koptan.network import Network
from tests.support.building.pipeline import SHA, Pipeline

BUSYBOX = {"image": "busybox", "command": ["true"]}
PRIVATE = {
    "source": {"repo": "https://git.test/web.git", "secretRef": {"name": "git"}},
    "image": {"credentialsSecret": "login"},
}


@pytest.fixture
def pipeline():
    pipeline = Pipeline()
    pipeline.secret("git", {"token": "git-canary", "other": "x"})
    pipeline.secret("login", {".dockerconfigjson": '{"auths": {"a.test": {"auth": "YTpi"}}}'})
    return pipeline


def containers(pod):
    return {c["name"]: c for c in [*pod["spec"]["initContainers"], *pod["spec"]["containers"]]}


def env(container):
    return {variable["name"]: variable.get("value") for variable in container["env"]}


def test_the_key_of_a_build_never_changes_between_releases(pipeline):
    assert pipeline.build().key == "f8bff8f9fc6bb0ae"


@pytest.mark.parametrize(
    "change",
    [
        {"revision": "f" * 40},
        {"image": {"repo": "other"}},
        {"dockerfileConfigMap": "other"},
        {"contextDir": "api"},
        {"rebuild": "1"},
        {"plugins": [{"name": "lint", "generation": 2}]},
        {"extraSteps": [{"name": "a"}]},
        {"source": {"repo": "https://git.test/web.git", "submodules": True}},
        {"build": {"args": {"A": ""}}},
        {"build": {"target": "app"}},
        {"build": {"secrets": [{"id": "a", "secretRef": {"name": "a", "key": "a"}}]}},
    ],
    ids=str,
)
def test_what_changes_the_image_changes_the_key(pipeline, change):
    assert pipeline.build(**change).key != pipeline.build().key


def test_what_does_not_change_the_image_keeps_the_key(pipeline):
    key = pipeline.build().key
    pipeline.settings = {"build_image": "other", "insecure_registries": "a.test"}
    options = {
        "cache": False,
        "timeout": "5m",
        "cacheVolume": {},
        "resources": {"limits": {"cpu": 1}},
    }
    same = pipeline.build(**PRIVATE, build=options, contextDir="./", revision=SHA.upper())
    assert same.key == key


def test_stray_slashes_are_dropped_from_the_image(pipeline):
    build = pipeline.build(image={"registry": "/reg.test:5443/", "repo": "/shop/web/"})
    assert build.image == "reg.test:5443/shop/web:0123456789ab"


def test_each_credential_reaches_only_its_own_step(pipeline):
    pipeline.plugins = {"lint": {"type": "custom", "custom": BUSYBOX}}
    pod = pipeline.pod(**PRIVATE, extraSteps=[{"name": "extra", **BUSYBOX}])
    secrets = {v["name"]: v["secret"] for v in pod["spec"]["volumes"] if "secret" in v}
    reach = {
        name: [secrets[m["name"]]["secretName"] for m in c["volumeMounts"] if m["name"] in secrets]
        for name, c in containers(pod).items()
    }
    assert list(reach.items()) == [
        ("clone", ["git"]),
        ("extra", []),
        ("plugin-lint", []),
        ("build-push", ["login"]),
    ]
    assert secrets["git"]["items"] == [{"key": "token", "path": "token"}]
    assert pod["spec"]["automountServiceAccountToken"] is False
    assert "git-canary" not in json.dumps(pod)


@pytest.mark.parametrize(
    ("given", "passed"),
    [("https://glpat-canary@git.test/a@b", "https://git.test/a@b"), ("ssh://me@git.test/a",) * 2],
)
def test_no_step_sees_a_token_that_was_given_as_the_urls_user(pipeline, given, passed):
    pipeline.plugins = {"lint": {"type": "custom", "custom": BUSYBOX}}
    pod = pipeline.pod(source={"repo": given})
    assert env(containers(pod)["clone"])["KOPTAN_REPO"] == passed
    assert "canary" not in json.dumps(pod)


def test_no_value_of_the_users_is_part_of_a_script(pipeline):
    odd = {"contextDir": "a;b", "build": {"args": {"A": "$(id)"}, "target": "x"}}
    commands = [
        [container["command"] for container in containers(pipeline.pod(**spec)).values()]
        for spec in ({}, odd)
    ]
    assert commands[0] == commands[1]


@pytest.mark.parametrize(
    ("step", "fault"),
    [
        ({"volumeMounts": [{"name": "git", "mountPath": "/g"}]}, "only the volumes workspace"),
        ({"volumeMounts": "git"}, "as in a Pod's container"),
        ({"env": [{"valueFrom": {"secretKeyRef": "git"}}]}, "as in a Pod's container"),
        ({"securityContext": {"privileged": True}}, "can't be privileged"),
        ({"securityContext": {"capabilities": {"add": ["SYS_ADMIN"]}}}, "add capabilities"),
        ({"restartPolicy": "Always"}, "remove restartPolicy"),
        ({"name": "clone"}, "Koptan's own"),
        ({"envFrom": [{"secretRef": {"name": "plain"}}]}, 'secret "plain" is not labelled'),
        (
            {"env": [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "git", "key": "k"}}}]},
            'no key "k"',
        ),
    ],
)
def test_an_extra_step_cannot_reach_further_than_its_author(pipeline, step, fault):
    pipeline.secret("plain", {"a": "b"}, labelled=False)
    with pytest.raises(Problem, match=fault):
        pipeline.pod(extraSteps=[{"name": "extra", **BUSYBOX, **step}])


def test_an_absent_optional_secret_passes(pipeline):
    custom = BUSYBOX | {"envFrom": [{"secretRef": {"name": "absent", "optional": True}}]}
    pipeline.plugins = {"lint": {"type": "custom", "custom": custom}}
    assert containers(pipeline.pod())["plugin-lint"]["envFrom"] == custom["envFrom"]


@pytest.mark.parametrize(
    ("given", "requests", "limits"),
    [
        ({}, ("500m", "512Mi"), ("2", "4Gi")),
        ({"limits": {"cpu": "250m", "memory": "8Gi"}}, ("250m", "512Mi"), ("250m", "8Gi")),
        ({"requests": {"cpu": 4, "memory": "1G"}}, (4, "1G"), (4, "4Gi")),
    ],
)
def test_a_default_size_gives_way_to_the_users(pipeline, given, requests, limits):
    size = containers(pipeline.pod(build={"resources": given}))["build-push"]["resources"]
    clone = containers(pipeline.pod(build={"resources": given}))["clone"]["resources"]
    assert all(clone[side].items() >= given[side].items() for side in given)
    assert (size["requests"]["cpu"], size["requests"]["memory"]) == requests
    assert (size["limits"]["cpu"], size["limits"]["memory"]) == limits


def test_the_operators_settings_place_and_confine_the_pod(pipeline):
    pipeline.settings = {
        "build_node_selector": "pool=builds",
        "build_tolerations": '[{"key": "builds", "operator": "Exists"}]',
        "build_seccomp_profile": "Localhost/profiles/buildah.json",
        "build_apparmor_profile": "Unconfined",
        "build_cache": False,
    }
    pod = pipeline.pod(build={"timeout": "1m30s"}, image={"registry": "reg.test"})
    assert pod["spec"]["nodeSelector"] == {"pool": "builds"}
    assert pod["spec"]["tolerations"] == [{"key": "builds", "operator": "Exists"}]
    assert pod["spec"]["activeDeadlineSeconds"] == 90
    step = containers(pod)["build-push"]
    assert step["securityContext"]["seccompProfile"]["localhostProfile"] == "profiles/buildah.json"
    assert step["securityContext"]["appArmorProfile"] == {"type": "Unconfined"}
    assert "KOPTAN_CACHE_REPO" not in env(step)


def test_the_retry_key_changes_with_a_secret_or_a_setting(pipeline):
    def retry_key():
        return pipeline.pod(**PRIVATE)["metadata"]["annotations"][RETRY_KEY]

    seen = [retry_key(), retry_key()]
    pipeline.secret("git", {"token": "mended"})
    seen.append(retry_key())
    pipeline.settings = {"insecure_registries": "a.test"}
    seen.append(retry_key())
    pipeline.network = Network(extra_ca="a CA")
    assert len({*seen, retry_key()}) == 4


def test_any_plugin_name_gives_a_distinct_container_name():
    plugins = ["a.b", "a-b", "x" * 100, "x" * 101]
    found = {plugin_step_name(name) for name in plugins}
    assert len(found) == len(plugins)
    assert all(len(name) <= 63 and "." not in name for name in found)


@pytest.mark.parametrize(
    ("stack", "languages", "expected"),
    [
        ("node", [], "javascript"),
        ("dotnet", [], "csharp"),
        ("php", ["kotlin", "java", "c-cpp"], "cpp java"),
    ],
)
def test_codeql_takes_its_languages_from_the_stack(pipeline, stack, languages, expected):
    pipeline.plugins = {"ql": {"type": "codeql", "codeql": {"languages": languages}}}
    step = containers(pipeline.pod(language=stack))["plugin-ql"]
    assert env(step)["KOPTAN_CODEQL_LANGUAGES"] == expected


def test_codeql_is_not_skipped_for_a_stack_that_it_cannot_read(pipeline):
    pipeline.plugins = {"ql": {"type": "codeql", "codeql": {}}}
    with pytest.raises(Problem, match=r'plugin "ql".*codeql\.languages'):
        pipeline.pod(language="dockerfile")


@pytest.mark.parametrize(
    ("dockerfile", "found"),
    [
        ("FROM a\r\nRUN x\r\n  from --platform=$P b AS c\r\n", [(1, "a"), (3, "b")]),
        ("FROM \\\n# note\n\n  a \\ \n AS b\n", [(5, "a")]),
        ("FROM a\nRUN psql -c 'SELECT 1 \\\nFROM t'\n", [(1, "a")]),
        ("FROM a\nCOPY <<-'A' <<B /x/\nFROM x\n\tA\nFROM y\nB\nFROM b", [(1, "a"), (7, "b")]),
        ("FROM a\nRUN echo ' <<A' $((1<<2)) && cat <<<b\nFROM b", [(1, "a"), (3, "b")]),
        ("# escape=`\nFROM `\n a\nRUN dir c:\\\nFROM b", [(3, "a"), (5, "b")]),
    ],
)
def test_stages_are_found_past_continuations_and_heredocs(dockerfile, found):
    assert [(stage.line, stage.base) for stage in stages(dockerfile)] == found
