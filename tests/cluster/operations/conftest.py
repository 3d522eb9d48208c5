import pytest

from koptan.install import helm
from koptan.sandbox import tools


@pytest.fixture
def installed_helm(monkeypatch):
    """`koptan install` finds the Helm that the tests use."""
    monkeypatch.setattr(helm, "program", lambda: tools.program("helm"))
