import pytest

from koptan.client.laptop.local import usable
from koptan.client.running.pod_variables import ResolvedVariables, resolve, sources_of
from koptan.errors import Problem
from koptan.kube import kinds

CONTENTS = {
    (kinds.SECRET, "app"): {"A": "secret $(B)", "B": "b"},
    (kinds.CONFIGMAP, "app"): {"A": "plain"},
}
SECRET, CONFIG = {"secretRef": {"name": "app"}}, {"configMapRef": {"name": "app"}}


def plain(name, value):
    return {"name": name, "value": value}


def secret(name, key, of="app", **more):
    return {"name": name, "valueFrom": {"secretKeyRef": {"name": of, "key": key, **more}}}


@pytest.mark.parametrize(
    ("env_from", "env", "values"),
    [
        ([SECRET, CONFIG], [], {"A": "plain", "B": "b"}),
        ([CONFIG | {"prefix": "X_"}], [plain("Y", "$(X_A)")], {"X_A": "plain", "Y": "plain"}),
        ([CONFIG], [{"name": "A"}], {"A": ""}),
        ([CONFIG], [secret("A", "gone", optional=True)], {"A": "plain"}),
        ([{"secretRef": {"name": "gone", "optional": True}}], [], {}),
        ([], [plain("B", "1"), secret("S", "A")], {"B": "1", "S": "secret $(B)"}),
        ([], [plain("U", "$(V)"), plain("V", "1")], {"U": "$(V)", "V": "1"}),
        ([], [plain("V", "1"), plain("U", "$$(V) $$$(V) $V $(")], {"V": "1", "U": "$(V) $1 $V $("}),
    ],
)
def test_variables_are_resolved_as_the_kubelet_does(env_from, env, values):
    assert resolve({"envFrom": env_from, "env": env}, CONTENTS).values == values


@pytest.mark.parametrize(
    ("container", "words"),
    [
        ({"env": [secret("S", "C")]}, 'Secret "app" has no key C for S'),
        ({"envFrom": [{"configMapRef": {"name": "x"}}]}, 'ConfigMap "x" is gone'),
    ],
)
def test_a_missing_value_is_named(container, words):
    with pytest.raises(Problem, match=words):
        resolve(container, CONTENTS)


def test_each_source_is_read_once():
    container = {"envFrom": [CONFIG, SECRET], "env": [secret("S", "A"), secret("T", "A", "other")]}
    assert [name for _, name in sources_of(container)] == ["app", "app", "other"]


def test_what_would_break_a_program_here_is_left_out():
    values = {"LD_PRELOAD": "/lib/x.so", "HOME": "/app", "KEY": "a\0b", "HOMEPAGE": "x"}
    left_out = ["HOME", "KEY", "LD_PRELOAD", "POD"]
    assert usable(ResolvedVariables(values, ["POD"])) == ({"HOMEPAGE": "x"}, left_out)
