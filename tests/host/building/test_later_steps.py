"""Django's steps after the source keep their layers, exactly where a clean build would agree."""

from ipaddress import ip_network

import pytest

from koptan.build.fast.needs_full_build import NeedsFullBuild
from koptan.network import Network
from koptan.sandbox.standins import PYTHON
from tests.support.building.fast_builds import by_buildah, by_fast_path
from tests.support.building.random_commits import assert_same
from tests.support.building.trees import planned
from tests.support.stand_ins.toolchains import stand_in

MANAGE = """import os, sys
from django.core.management import execute_from_command_line
os.environ.setdefault("DJANGO_SETTINGS_MODULE", "shop.settings")
execute_from_command_line(sys.argv)
"""
SETTINGS = """from shop.paths import SOURCES as STATICFILES_DIRS
DEBUG = True
SECRET_KEY = "public"
INSTALLED_APPS = ["django.contrib.staticfiles"]
STATIC_URL = "/static/"
STATIC_ROOT = "collected"
"""
FILES = {
    "requirements.txt": "django==5.2.*\nwhitenoise\ngunicorn\n",
    "manage.py": MANAGE,
    "shop/settings.py": SETTINGS,
    "shop/paths.py": "SOURCES = ['static']\n",
    "shop/views.py": "",
    "shop/wsgi.py": "",
    "static/page.html": "collected",
    "templates/page.html": "",
}


def test_a_view_needs_no_pod_and_what_collectstatic_opened_does(
    pipeline, buildah, registry, git_server
):
    stand_in(PYTHON).push(registry, PYTHON)
    pipeline.network, pipeline.has_storage = Network(allowed=[ip_network("127.0.0.0/8")]), True
    plan, repository = planned(FILES), git_server.create("web")
    files = plan.dockerfile, plan.dockerignore
    spec = {"source": {"repo": repository.url}, "language": "python"}
    origin = by_buildah(pipeline, *files, revision=repository.commit(FILES), **spec)

    for name in ("shop/views.py", "templates/page.html"):
        sha = repository.commit({name: "# changed"})
        origin = by_fast_path(pipeline, origin, *files, revision=sha, **spec)
    assert_same(buildah, registry, origin, by_buildah(pipeline, *files, revision=sha, **spec))

    for name in ("shop/paths.py", "shop/settings.py", "static/page.html"):
        repository.git("update-ref", "refs/heads/main", sha)
        other = repository.commit({name: f"{FILES[name]}# changed"})
        with pytest.raises(NeedsFullBuild, match=f"{name}' changed"):
            by_fast_path(pipeline, origin, *files, revision=other, **spec)
