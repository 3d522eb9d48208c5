import pytest

from tests.support.building.trees import detected, planned, refusal

FLASK = "from flask import Flask\napp = Flask(__name__)\n"
FASTAPI = "import fastapi\napi: fastapi.FastAPI = fastapi.FastAPI(\n)\n"
FACTORY = "def create_app(\n    config=None,\n):\n    app = Flask(__name__)\n    return app\n"
MANAGE = 'os.environ.setdefault(\n    "DJANGO_SETTINGS_MODULE", "config.settings.local"\n)'


@pytest.mark.parametrize(
    ("files", "framework"),
    [
        ({"requirements.txt": "Flask\r\n".encode("utf-16")}, "flask"),
        ({"requirements.txt": "flask-cors\n# django\nrequests  # not flask"}, ""),
        (
            {
                "requirements.txt": "-r deps/prod.txt",
                "deps/prod.txt": "-rbase.txt",
                "deps/base.txt": "FLASK",
            },
            "flask",
        ),
        ({"requirements.txt": "-c pins.txt", "pins.txt": "flask==3"}, ""),
        ({"requirements.txt": "fastapi[standard]>=0.110"}, "fastapi"),
        ({"pyproject.toml": "[tool.ruff]", "requirements/production.txt": "flask"}, "flask"),
        ({"requirements.txt": "--pre\nflask==3 ; os_name != 'nt' \\\n  --hash=sha256:00"}, "flask"),
        ({"requirements.txt": "-e git+https://git.test/f.git#egg=Flask"}, "flask"),
        ({"Pipfile": '[packages]\nFlask = "*"\n[dev-packages]\ndjango = "*"'}, "flask"),
        ({"pyproject.toml": '[tool.poetry.dependencies]\nflask = {version = "^3"}'}, "flask"),
        ({"setup.py": "setup(install_requires=[\n 'a[b]', # c\n 'flask>=3'])"}, "flask"),
    ],
)
def test_requirements_are_parsed_and_not_searched(files, framework):
    assert detected(files | {"app.py": FLASK + FASTAPI}).framework == framework


@pytest.mark.parametrize(
    ("files", "target", "import_path"),
    [
        ({"app.py": FLASK}, "app:app", ""),
        ({"hello.py": FLASK, "main.py": '"""\napp = Flask()\n"""'}, "hello:app", ""),
        ({"shop/__init__.py": FACTORY}, "'shop:create_app()'", ""),
        (
            {"shop/__init__.py": FACTORY, "wsgi.py": "application = create_app()"},
            "wsgi:application",
            "",
        ),
        ({"shop/__init__.py": FLASK, "wsgi.py": "from shop import app"}, "wsgi:app", ""),
        ({"src/shop/app.py": FLASK}, "shop.app:app", "/app/src"),
        ({"src/main.py": "from src.db import x\n" + FASTAPI}, "src.main:api", "/app/src"),
        ({"app/main.py": "from .db import x\ntype T = int\n" + FASTAPI}, "app.main:api", ""),
        ({"api/main.py": "import db\n" + FASTAPI, "api/db.py": ""}, "main:api", "/app/api"),
    ],
)
def test_the_app_object_is_found(files, target, import_path):
    result = planned(
        {"requirements.txt": "flask\nfastapi" if "api" in target else "flask", **files}
    )
    assert target in result.detected.entrypoint.split()
    assert (
        f"PYTHONPATH={import_path}" in result.dockerfile
        if import_path
        else "PYTHONPATH" not in result.dockerfile
    )


def test_two_apps_with_no_usual_name_are_listed():
    message = refusal({"requirements.txt": "flask", "admin.py": FLASK, "shop.py": FLASK})
    assert "admin.py, shop.py" in message and "build.startCommand" in message


def test_django_is_served_from_the_module_that_its_settings_name():
    files = {"requirements.txt": "Django", "web/manage.py": MANAGE, "web/old/wsgi.py": ""}
    settings = 'WSGI_APPLICATION = "config.server.app"\nSTATIC_ROOT = "s"'
    result = planned(files | {"web/config/settings/base.py": settings})
    assert result.detected.entrypoint.endswith(" config.server:app")
    assert "PYTHONPATH=/app/web" in result.dockerfile
    assert "./web/manage.py collectstatic" in result.dockerfile
    bare = planned(files | {"web/config/wsgi.py": ""})
    assert bare.detected.entrypoint.endswith(" config.wsgi:application")
    assert "collectstatic" not in bare.dockerfile


def test_a_server_is_supplied_only_when_it_is_missing():
    assert "get gunicorn " in planned({"requirements.txt": "flask", "app.py": FLASK}).dockerfile
    assert (
        "get gunicorn"
        not in planned({"requirements.txt": "flask\nGunicorn", "app.py": FLASK}).dockerfile
    )
    procfile = "web: gunicorn -k uvicorn.workers.UvicornWorker a:b"
    assert (
        "get gunicorn uvicorn" in planned({"requirements.txt": "", "Procfile": procfile}).dockerfile
    )


@pytest.mark.parametrize(
    ("line", "tidied"),
    [
        ("uv run uvicorn a:b", 'uvicorn a:b --host 0.0.0.0 --port "$PORT"'),
        (
            "seed && python -m uvicorn a:b --port=1",
            "seed && python -m uvicorn a:b --port=1 --host 0.0.0.0",
        ),
        ("flask --app a run -h ::", 'flask --app a run -h :: --port "$PORT"'),
        ("manage.py runserver --noreload", 'python manage.py runserver --noreload "0.0.0.0:$PORT"'),
        ("python manage.py runserver 0:$PORT", None),
        ("uvicorn a:b | tee log", None),
        ("flask db upgrade", None),
    ],
)
def test_a_procfile_written_for_a_laptop_listens_on_the_port(line, tidied):
    files = {"uv.lock": "", "pyproject.toml": "", "Procfile": f"web: {line}"}
    assert detected(files).entrypoint == (tidied or line)


@pytest.mark.parametrize(
    ("files", "manager", "install"),
    [
        ({"uv.lock": "", "poetry.lock": "", "pyproject.toml": ""}, "uv", "uv sync --frozen"),
        (
            {"poetry.lock": "", "requirements.txt": "", "pyproject.toml": ""},
            "poetry",
            "poetry install --only main",
        ),
        ({"Pipfile": "", "Pipfile.lock": ""}, "pipenv", "pipenv sync"),
        ({"pyproject.toml": '[project]\ndependencies = ["a>1"]'}, "pip", "get 'a>1'"),
        (
            {"pyproject.toml": "[tool.uv.sources]\na = {index = 'private'}"},
            "uv",
            "uv sync --no-dev",
        ),
        (
            {"requirements.txt": "-e ."},
            "pip",
            "COPY . .\nRUN --mount=type=cache,target=/var/cache/pip",
        ),
        ({"pyproject.toml": "", "pdm.lock": ""}, "pdm", "pdm sync --prod --no-self"),
        ({"pyproject.toml": "[[tool.pdm.source]]\nname = 'a'"}, "pdm", "pdm install --prod"),
        ({"pyproject.toml": "", "requirements.lock": "a==1"}, "pip", "-r requirements.lock"),
    ],
)
def test_the_installer_follows_the_lock_file(files, manager, install):
    result = planned(files | {"main.py": ""})
    assert result.detected.package_manager == manager and install in result.dockerfile


def test_a_package_with_no_wheel_is_compiled_in_a_stage_that_is_left_behind():
    build, app = planned({"requirements.txt": "psycopg2", "main.py": ""}).dockerfile.split("\nFROM")
    assert "python:3.12 AS build" in build and "-slim" in app and "libpq5" in app


@pytest.mark.parametrize(
    ("files", "start"),
    [
        ({"pyproject.toml": '[tool.fastapi]\nentrypoint = "a.b:c"', "app.py": ""}, "uvicorn a.b:c"),
        ({"wsgi.py": "def application(environ, start_response): ..."}, "wsgi:application"),
        ({"shop.py": 'if __name__ == "__main__": ...', "db.py": ""}, "python shop.py"),
        ({"requirements.txt": "streamlit", "app.py": ""}, 'run app.py --server.port "$PORT"'),
    ],
)
def test_an_app_with_no_usual_object_is_started(files, start):
    assert start in detected({"requirements.txt": ""} | files).entrypoint


@pytest.mark.parametrize(("pin", "old"), [("==20.1.0", True), ("~=19.9", True), (">=20", False)])
def test_an_old_gunicorn_gets_the_setuptools_that_it_imports(pin, old):
    files = {"requirements.txt": f"flask\ngunicorn{pin}", "app.py": FLASK}
    assert ("'setuptools<81'" in planned(files).dockerfile) == old


def test_a_lock_file_that_is_not_followed_is_named():
    assert (
        "pylock.toml" in planned({"pylock.toml": "", "pyproject.toml": "", "app.py": ""}).notes[0]
    )


def member(name, needs):
    return {f"{name}/pyproject.toml": f'[project]\nname = "{name}"\ndependencies = ["{needs}"]'}


@pytest.mark.parametrize("context", ["", "web"])
def test_a_member_of_a_uv_workspace_is_installed_from_the_lock_above_it(context):
    files = {"pyproject.toml": '[tool.uv.workspace]\nmembers = ["*"]', "uv.lock": ""}
    files |= member("web", "flask") | member("lib", "six") | {"web/src/app.py": FLASK}
    result = planned(files, context_dir=context)
    assert (
        result.context_dir == ""
        and "--frozen --no-dev --inexact --package web" in result.dockerfile
    )
    assert "WORKDIR /app/web\n" in result.dockerfile and "=/app/web/src" in result.dockerfile
    assert "api, web; set build.contextDir" in refusal(files | member("api", "fastapi"))
