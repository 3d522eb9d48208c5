"""Package mirrors in real builds."""

import json
import re

import pytest

from koptan import stacks
from koptan.api.ci import Pushed
from koptan.sandbox import tools
from koptan.sandbox.package_mirror import PackageMirror, mirror_setting
from koptan.sandbox.packages import maven, offer
from koptan.sandbox.packages.toolchain import environment
from koptan.sandbox.process import run
from koptan.stacks.local import LocalTree
from tests.support.building.images import RemoteImage

NPM = "https://registry.npmjs.org"
BOTH = """\
FROM node:22-slim AS pages
WORKDIR /pages
COPY package.json .
RUN npm install --no-audit && node -p 'require("is-number")(7)' > /answers
RUN test -f node_modules/@types/ms/package.json
FROM python:slim
COPY requirements.txt .
RUN pip install -r requirements.txt && pip install typing_extensions
COPY --from=pages /answers /answers
RUN bash -c 'python -c "import six; print(six.__version__)"' >> /answers
"""
# Each app prints `answer=42` with the help of one package.
GO = {
    "go.mod": "module answer\ngo 1.24\nrequire github.com/Masterminds/semver v1.5.0\n",
    "main.go": """\
package main

// int twice(int n) { return 2 * n; }
import "C"
import "github.com/Masterminds/semver"

func main() { print("answer=", C.twice(C.int(semver.MustParse("1.21.0").Minor())), "\\n") }
""",
}
RUST = {
    "Cargo.toml": """\
package = { name = "answer", version = "1.0.0", edition = "2021" }
dependencies.arrayvec = { version = "0.7", features = ["zeroize"] }
""",
    "src/main.rs": 'fn main() { println!("answer={}", arrayvec::ArrayVec::from([0; 42]).len()) }',
}
MAVEN = {
    "pom.xml": """\
<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>example</groupId><artifactId>answer</artifactId><version>1</version>
  <properties><maven.compiler.release>21</maven.compiler.release></properties>
  <dependencies><dependency>
    <groupId>org.apiguardian</groupId><artifactId>apiguardian-api</artifactId>
    <version>1.1.2</version>
  </dependency></dependencies>
  <build><plugins><plugin>
    <artifactId>maven-jar-plugin</artifactId>
    <configuration>
      <archive><manifest><mainClass>Answer</mainClass></manifest></archive>
    </configuration>
  </plugin></plugins></build>
</project>
""",
    "src/main/java/Answer.java": """\
public class Answer {
  @org.apiguardian.api.API(status = org.apiguardian.api.API.Status.STABLE)
  public static void main(String[] a) { System.out.println("answer=" + 6 * 7); }
}
""",
}
NODE = {
    "package.json": json.dumps(
        {"scripts": {"start": "node index.js"}, "dependencies": {"@lukeed/ms": "^2"}}
    ),
    "index.js": "console.log('answer=' + require('@lukeed/ms').parse('42ms'))",
}


def test_every_stage_is_told_and_the_image_is_not(pipeline, registry, commit):
    pipeline.settings["package_mirrors"] = "go=https://go.test/a,npm=https://npm.test"
    dockerfile = """\
FROM busybox:1.37 AS first
RUN echo $GOPROXY > /seen
FROM first
RUN echo $GOPROXY $NPM_CONFIG_REGISTRY $COREPACK_NPM_REGISTRY >> /seen
"""
    own = {"cache": False, "args": {"NPM_CONFIG_REGISTRY": "own"}}
    result = pipeline.run(pipeline.pod(dockerfile, build=own, **commit({"a": "1"})))
    image = RemoteImage(registry, "web", result.digest)
    assert image.file("seen") == b"https://go.test/a\nhttps://go.test/a own https://npm.test\n"
    assert ".test" not in json.dumps(image.config["config"])


@pytest.fixture
def app(tmp_path):
    def write(files):
        for name, text in files.items():
            (tmp_path / "app" / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / "app" / name).write_text(text)
        return tmp_path / "app"

    return write


@pytest.fixture
def offline(pipeline, registry, commit, tmp_path):
    """Fetches a folder's packages, and builds it where no name resolves. Its CMD runs last."""

    def build(folder):
        offer(registry, folder, folder=tmp_path / "packages")
        plan = stacks.plan(LocalTree(folder), stacks.Options())
        dockerfile = re.sub(r"(?m)^CMD (.*)(?s:(.*))", r"\2\nRUN \1\n", plan.dockerfile)
        paths = [path for path in folder.rglob("*") if path.is_file()]
        source = commit({str(path.relative_to(folder)): path.read_text() for path in paths})
        result = pipeline.run(pipeline.pod(dockerfile, build={"cache": False}, **source))
        assert isinstance(result, Pushed), pipeline.node.logs["build-push"]
        return result

    with PackageMirror(tmp_path / "packages") as mirror:
        pipeline.settings["package_mirrors"] = mirror_setting(mirror.url)
        pipeline.settings["registry_mirrors"] += f",gcr.io={registry.host}/gcr.io"
        pipeline.node.resolves_names = False
        yield build


@pytest.mark.slow
def test_pip_and_npm_install_from_the_sandboxs_mirror(pipeline, registry, commit, app, offline):
    files = {
        "Dockerfile": BOTH,
        "requirements.txt": "Six==1.16.0\n",
        "package.json": json.dumps({"dependencies": {"is-number": "^7", "@types/ms": "*"}}),
    }
    result = offline(app(files))
    assert RemoteImage(registry, "web", result.digest).file("answers") == b"true\n1.16.0\n"

    absent = pipeline.pod("FROM python:slim\nRUN pip install flask\n", **commit({"a": "1"}))
    assert "No matching distribution found for flask" in pipeline.run(absent).message
    lookup = "FROM python:slim\nRUN python -c 'import socket; socket.gethostbyname(\"pypi.org\")'\n"
    assert "gaierror" in pipeline.run(pipeline.pod(lookup, **commit({"a": "2"}))).message


@pytest.mark.slow
def test_a_list_that_names_pypi_installs_from_the_mirror(pipeline, app, offline):
    files = {
        "requirements.txt": "-i https://pypi.org/simple\r\nsix==1.16.0\r\n",
        "Procfile": "web: python main.py",
        "main.py": "import six; print('answer=' + str(len(six.__version__) * 7))",
    }
    offline(app(files))
    assert "answer=42" in pipeline.node.logs["build-push"]


@pytest.mark.slow
@pytest.mark.parametrize("files", [GO, RUST, MAVEN], ids=["go", "cargo", "maven"])
def test_a_compiled_app_builds_from_the_sandboxs_mirror(pipeline, app, offline, files):
    offline(app(files))
    assert "answer=42" in pipeline.node.logs["build-push"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("tool", "lock_with", "lock"),
    [
        ("pnpm@9", "pnpm install --lockfile-only", "pnpm-lock.yaml"),
        ("yarn@1", f"yarn install --non-interactive --registry={NPM}", "yarn.lock"),
        ("@yarnpkg/cli-dist@4", "yarn install --mode=update-lockfile", "yarn.lock"),
    ],
    ids=["pnpm", "yarn-1", "yarn-4"],
)
def test_a_locked_app_builds_from_the_sandboxs_mirror(
    pipeline, app, offline, tmp_path, tool, lock_with, lock
):
    node, locking = tools.conda("nodejs 22.*"), app(NODE).rename(tmp_path / "locking")
    env = environment(node, YARN_NPM_REGISTRY_SERVER=NPM, YARN_ENABLE_TELEMETRY="0", CI="")
    command = [node / "bin/npm", "exec", "--yes", f"--package={tool}", "--", *lock_with.split()]
    run(command, cwd=locking, env=env)
    offline(app(NODE | {lock: (locking / lock).read_text()}))
    assert "answer=42" in pipeline.node.logs["build-push"]


@pytest.mark.slow
def test_mavens_wrapper_gets_maven_from_the_sandboxs_mirror(pipeline, app, offline, tmp_path):
    folder = app(MAVEN)
    root = tools.conda("openjdk 21.*", "maven")
    flags = ["--batch-mode", f"-Dmaven.repo.local={tmp_path / 'wrapping'}", "-Dmaven=3.9.9"]
    run([root / "bin/mvn", *flags, "wrapper:wrapper"], cwd=folder, env=maven.variables(root))
    offline(folder)
    assert "./mvnw" in (log := pipeline.node.logs["build-push"]) and "answer=42" in log
