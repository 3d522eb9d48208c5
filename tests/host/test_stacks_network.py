"""Generated Dockerfiles behind a proxy, a private authority and package mirrors."""

import io
import zipfile
from pathlib import Path

import pytest

from koptan.build.mirrors import mirror_variables
from koptan.sandbox import tools
from koptan.sandbox.process import run
from koptan.stacks.languages.php.extensions import BUNDLED, PECL
from koptan.stacks.libraries import LIBRARIES
from koptan.stacks.system import DEBIAN_NAMES
from tests.support.building.buildah import Buildah
from tests.support.building.projects import Project, publisher
from tests.support.servers.proxy import Proxy
from tests.support.servers.website import Website
from tests.support.stand_ins.toolchains import ROOTS, stand_in

pytestmark = pytest.mark.slow

POM = "<project><modelVersion>4.0.0</modelVersion><groupId>test</groupId>{}</project>"
WORDS = "<artifactId>words</artifactId><version>1</version>"


@pytest.fixture(scope="module")
def publish(registry):
    return publisher(registry, stand_in)


@pytest.fixture
def project(tmp_path, registry, publish):
    with Buildah(tmp_path / "buildah", registry) as buildah:
        yield Project(tmp_path, buildah, publish)


@pytest.fixture
def maven_mirror(private_ca):
    """Debian's Maven repository and one library of our own, under a private authority."""
    plugins = [f"libmaven-{name}-plugin-java" for name in ("compiler", "jar", "resources")]
    root = tools.debian(*plugins, "libsurefire-java", "maven", without=("openjdk.*",))
    jar = io.BytesIO()
    zipfile.ZipFile(jar, "w").close()

    def from_debian(path):
        file = root / "usr/share/maven-repo" / path.lstrip("/")
        return file.read_bytes() if file.is_file() else (404, {}, b"")

    with Website(private_ca) as site:
        site.pages["*"] = from_debian
        site.pages["/test/words/1/words-1.pom"] = POM.format(WORDS).encode()
        site.pages["/test/words/1/words-1.jar"] = jar.getvalue()
        yield site


@pytest.mark.parametrize("tool", ["maven", "gradle"])
def test_java_fetches_through_a_proxy_from_a_mirror_under_a_private_authority(
    project, tool, tmp_path, maven_mirror, private_ca
):
    project.example("java").write({"ca.pem": Path(ROOTS).read_text() + private_ca.cert.read_text()})
    if tool == "gradle":
        (project.folder / "pom.xml").unlink()
        script = "apply plugin: 'application'\nmainClassName = 'example.Hello'\n"
        script += "sourceCompatibility = 17\nrepositories { mavenCentral() }\n"
        project.write({"build.gradle": script + "dependencies { implementation 'test:words:1' }"})
    with Proxy(tmp_path / "proxy", login=("builder", "canary-9")) as proxy:
        # buildah hands its own proxy variables to every RUN step. Its registry is asked directly.
        project.buildah.env |= {"https_proxy": proxy.url.replace("-", "%2D")}
        args = {"KOPTAN_MAVEN_MIRROR": maven_mirror.url, "SSL_CERT_FILE": "/app/ca.pem"}
        output = project.build(args=args).stdout
        assert proxy.saw(maven_mirror.host) and "canary" not in output
    assert any(request.path.endswith(".jar") for request in maven_mirror.requests)
    with project.start() as app:
        assert "Hello from Java" in app.get().text


PYPROJECT = '[project]\nname = "a"\nversion = "1"\nrequires-python = ">=3.12"\n'
PYPROJECT += 'dependencies = ["six"]\n[tool.poetry]\npackage-mode = false\n'


@pytest.mark.parametrize("manager", ["uv", "poetry", "yarn"])
def test_a_lock_of_whole_urls_is_fetched_from_the_mirror(project, manager, tmp_path, monkeypatch):
    """The mirror sends each client on to the public registry, so that it sees what is asked."""
    # Cache mounts live there, and one that an earlier run has filled would ask no mirror.
    monkeypatch.setitem(project.buildah.env, "TMPDIR", str(tmp_path))
    if manager == "yarn":
        project.write({"package.json": {"dependencies": {"ms": "2.1.3"}}, "index.js": ""})
        lock = "npm install -g yarn@1; yarn install --registry $(npm config get registry)"
        project.prepare("node:22-slim", lock)
        kind, public, asked = "npm", "https://registry.npmjs.org", "/ms/-/"
    else:
        project.write({"pyproject.toml": PYPROJECT, "main.py": ""})
        project.prepare("python:3.12-slim", f"pip install -q {manager}; {manager} lock")
        kind, public, asked = "pypi", "https://pypi.org/simple", "/six/"
    with Website() as mirror:
        mirror.pages["*"] = lambda path: (302, {"Location": f"{public}{path}"}, b"")
        output = project.build(args=mirror_variables({kind: mirror.url})).stdout
    assert project.plan.detected.package_manager == manager and "\nTrying again" not in output
    assert any(request.path.startswith(asked) for request in mirror.requests), output


@pytest.mark.parametrize("suite", ["bookworm", "trixie"])
def test_debian_has_every_package_that_the_tables_name(suite, tmp_path):
    """The images of Python, Ruby and PHP are trixie, and the others bookworm."""
    libraries = [library for table in LIBRARIES.values() for library in table.values()]
    lists = [
        f"{one.run} {one.build}" for one in libraries if suite == "bookworm" or not one.bookworm
    ]
    names = " ".join([*lists, *BUNDLED.values(), *PECL.values(), *DEBIAN_NAMES.values()]).split()
    keys = "/usr/share/keyrings/debian-archive-keyring.gpg"
    sources = tmp_path / "sources.list"
    sources.write_text(f"deb [signed-by={keys}] http://deb.debian.org/debian {suite} main\n")
    # Apart from that file, as apt deletes what it does not know among its lists.
    (tmp_path / "lists/partial").mkdir(parents=True)
    options = {
        "Dir::Etc::SourceList": sources,
        "Dir::Etc::SourceParts": "/dev/null",
        "Dir::State::lists": tmp_path / "lists",
        "Dir::State::status": "/dev/null",
        "Dir::Cache": tmp_path,
    }
    apt = ["apt-get", *(f"-o{name}={value}" for name, value in options.items())]
    run([*apt, "update"])
    assert "Inst chromium " in run([*apt, "install", "-s", "--no-install-recommends", *set(names)])
