"""Maven's artifacts. Its local repository is laid out as a remote one serves them."""

import os
import re
from pathlib import Path

from koptan.errors import Problem
from koptan.reasons import Reason
from koptan.sandbox import standins, tools
from koptan.sandbox.images import StandInImage
from koptan.sandbox.package_mirror import MAVEN
from koptan.sandbox.packages.toolchain import PackageFetch, Toolchain, environment
from koptan.sandbox.process import run

_SYSTEM_ROOTS = Path("/etc/ssl/certs/java/cacerts")


def image(version: str) -> StandInImage:
    unused = ("include", "fonts", "lib/*.a", "lib/libicu*", "*/src.zip", "*/jmods")
    base = standins.with_conda(standins.glibc(), f"openjdk {version}.*", "maven", exclude=unused)
    return base.extend(env={"JAVA_HOME": "/usr/local/lib/jvm"})


def fetch(job: PackageFetch) -> None:
    if not (job.app / "pom.xml").exists():
        cure = "for Gradle, use `koptan sandbox up --online`"
        raise Problem(
            Reason.NO_PACKAGES, f"the app has no pom.xml, and only Maven is served; {cure}"
        )
    root = tools.conda(f"openjdk {job.version}.*", "maven")
    flags = ["--batch-mode", "--quiet", f"-Dmaven.repo.local={job.mirror / MAVEN}"]

    def maven(home: Path, *arguments: str, cwd: Path = job.scratch) -> None:
        run(["sh", home / "bin/mvn", *flags, *arguments], cwd=cwd, env=variables(root))

    # mvnw asks the mirror for Maven itself, whose version decides those of the default plugins.
    home, file = root, job.app / ".mvn/wrapper/maven-wrapper.properties"
    wrapper = file.read_text(errors="replace") if file.exists() else ""
    if jar := re.search(r"/org/apache/maven/wrapper/maven-wrapper/([\w.-]+)/", wrapper):
        maven(root, "dependency:get", f"-Dartifact=org.apache.maven.wrapper:maven-wrapper:{jar[1]}")
    if own := re.search(r"/org/apache/maven/apache-maven/([\w.-]+)/", wrapper):
        artifact = f"-Dartifact=org.apache.maven:apache-maven:{own[1]}:zip:bin"
        maven(root, "dependency:unpack", artifact, f"-DoutputDirectory={job.scratch}")
        home = job.scratch / f"apache-maven-{own[1]}"
    # Only a build shows all that its plugins load.
    maven(home, "-DskipTests", "package", cwd=job.app)


def variables(root: Path) -> dict[str, str]:
    """With this machine's authorities, which conda's Java does not read by itself."""
    trust = f"-Djavax.net.ssl.trustStore={_SYSTEM_ROOTS} " if _SYSTEM_ROOTS.exists() else ""
    options = trust + os.environ.get("MAVEN_OPTS", "")
    return environment(root, JAVA_HOME=str(root / "lib/jvm"), MAVEN_OPTS=options)


TOOLCHAIN = Toolchain(r"(?:temurin-|^)(8|[12]\d)\b", "21", image, fetch)
