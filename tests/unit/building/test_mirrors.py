import pytest

from koptan.build.mirrors import mirror_variables
from koptan.errors import Problem
from koptan.settings import Settings


def variables(flag):
    return mirror_variables(Settings.load({"package_mirrors": flag}).package_mirrors)


@pytest.mark.parametrize(
    ("flag", "name", "value"),
    [
        ("pypi=https://m.test/simple/", "UV_DEFAULT_INDEX", "https://m.test/simple"),
        ("pypi=https://m.test/simple", "PIP_TRUSTED_HOST", None),
        ("pypi=http://m.test:81/simple", "PIP_TRUSTED_HOST", "m.test:81"),
        ("npm=http://m.test:81", "YARN_UNSAFE_HTTP_WHITELIST", "m.test"),
        (" go = https://m.test/go , npm=https://n.test", "GOPROXY", "https://m.test/go"),
        ("maven=https://m.test/m2", "KOPTAN_MAVEN_MIRROR", "https://m.test/m2"),
        ("cargo=https://m.test/index/", "KOPTAN_CARGO_MIRROR", "https://m.test/index"),
    ],
)
def test_what_a_tool_is_told(flag, name, value):
    assert variables(flag).get(name) == value


@pytest.mark.parametrize(
    ("flag", "says"),
    [
        ("pypi=https://me:canary@m.test", "build.secrets"),
        ("npm=https://m.test/?token=canary", "build.secrets"),
        ("pip=https://m.test", "'pypi', 'npm'"),
        ("npm=m.test", "write https://host/path"),
        ("npm=https://m.test/$(id)", "write https://host/path"),
    ],
)
def test_a_bad_mirror_is_refused_without_quoting_its_login(flag, says):
    with pytest.raises(Problem) as refusal:
        variables(flag)
    assert says in refusal.value.message
    assert "canary" not in refusal.value.message
