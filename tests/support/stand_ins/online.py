"""Stand-ins for public base images whose toolchains download real dependencies."""

import re
from pathlib import Path

from koptan.sandbox import tools
from koptan.sandbox.layers import Directory, Files, Link
from koptan.sandbox.standins import with_conda
from tests.support.stand_ins import whole_debian
from tests.support.stand_ins.toolchains import ROOTS

# This machine's, which a package mirror may need.
JAVA_ROOTS = Path("/etc/ssl/certs/java/cacerts")
JAVA_HOME = "/opt/java/lib/jvm"
# An Alpine image is played by a Debian with compilers, which takes what it can of `apk add`.
APK = """#!/bin/sh
[ "$1" = add ] || exit 0
apt-get update -qq
for name; do case $name in add | -* | .*) ;; *) apt-get install -qq -y "$name" || true ;; esac; done
"""
ADDUSER = """#!/bin/sh
while [ $# -gt 0 ]; do
    case $1 in
        -u) more="$more -u $2"; shift ;; -G) more="$more -g $2"; shift ;; -h | -s | -g) shift ;;
        -*) ;; *) name=${name:-$1} ;;
    esac
    shift
done
exec useradd -m $more "$name"
"""
ADDGROUP = '#!/bin/sh\nfor word; do name=$word; done\nexec groupadd "$name"\n'


def _version(tag, default):
    stated = re.match(r"[0-9]+(?:\.[0-9]+)?", tag)
    return stated[0] if stated else default


def _compilers():
    return whole_debian.debian(*whole_debian.COMPILERS)


def _python(tag):
    version = _version(tag, "3.12")
    image = whole_debian.python(
        f"{version if '.' in version else '3.12'}{'-slim' * ('slim' in tag)}"
    )
    # A step that installs ca-certificates writes the bundle anew, and adds this folder's.
    return image.extend(Files({"usr/local/share/ca-certificates/machine.crt": Path(ROOTS)}))


def _node(tag):
    major = _version(tag, "22").partition(".")[0]
    as_in_the_official_image = {
        "etc/passwd": "root:x:0:0::/root:/bin/sh\n_apt:x:42:65534::/:/bin/false\n"
        "node:x:1000:1000::/home/node:/bin/sh\n",
        "etc/group": "root:x:0:\nnogroup:x:65534:\nnode:x:1000:\n",
        "home/node": Directory(0o777),
        "usr/bin/yarn": '#!/bin/sh\nexec npx --yes --package=yarn@1 yarn "$@"\n',
    }
    if "slim" in tag:
        return whole_debian.node(f"{major}-slim").extend(Files(as_in_the_official_image))
    # With Node's headers, as addons can't download their binaries from outside the registry.
    image = with_conda(_compilers(), f"nodejs {major}.*", exclude=("lib/*.a", "lib/lib*san.so*"))
    addons = {"npm_config_nodedir": "/usr/local", "JOBS": "max", "CFLAGS": "-O0", "CXXFLAGS": "-O0"}
    return image.extend(
        Files(as_in_the_official_image), env={"NODE_EXTRA_CA_CERTS": ROOTS, **addons}
    )


def _go(tag):
    unused = ("go/test", "go/api", "*/testdata")
    version = _version(tag, "1.24")
    image = with_conda(_compilers(), f"go-nocgo {version}.*", exclude=unused)
    return image.extend(env={"GOROOT": "/usr/local/go", "GOPATH": "/go", "CC": "gcc"})


def _rust(_):
    image = with_conda(_compilers(), "rust", at="/opt/rust", exclude=("share/doc",))
    return image.extend(
        Files({"usr/local/cargo": Directory(0o777)}),
        env={
            "PATH": "/usr/bin:/usr/sbin:/opt/rust/bin",
            "CARGO_HOME": "/usr/local/cargo",
            "CARGO_HTTP_CAINFO": ROOTS,
            # conda-forge's build would ask for its own compiler.
            "CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER": "gcc",
        },
    )


def _java(tag):
    """One image for the JDK, the JRE and Maven."""
    stated = re.search(r"(?:^|temurin-|jdk-?)([0-9]{2})\b", tag)
    packages = f"openjdk {stated[1] if stated else '21'}.*", "maven 3.9.*"
    unused = ("include", "lib/*.a", "share", "*/src.zip", "*/jmods")
    image = with_conda(whole_debian.debian(), *packages, at="/opt/java", exclude=unused)
    roots = Files({f"{JAVA_HOME[1:]}/lib/security/cacerts": JAVA_ROOTS})
    path = f"{JAVA_HOME}/bin:/opt/java/bin:/usr/bin:/usr/sbin"
    return image.extend(roots, env={"JAVA_HOME": JAVA_HOME, "PATH": path})


def _uv(tag):
    uv = tools.conda("uv") / "bin/uv"
    files = {"uv": uv, "uvx": Link("uv"), "usr/local/bin/uv": uv}
    return _python(f"{tag.partition('python')[2]}-slim").extend(Files(files))


def _as_alpine(image):
    scripts = {"apk": APK, "adduser": ADDUSER, "addgroup": ADDGROUP}
    return image.extend(Files({f"usr/sbin/{name}": text for name, text in scripts.items()}))


RECIPES = {
    "python": _python,
    "node": _node,
    "golang": _go,
    "rust": _rust,
    "ghcr.io/astral-sh/uv": _uv,
    "alpine": lambda _: whole_debian.debian(),
    **dict.fromkeys(("eclipse-temurin", "maven", "openjdk"), _java),
}


def stand_in(name):
    image, _, tag = name.removeprefix("docker.io/library/").partition(":")
    if image not in RECIPES:
        return whole_debian.stand_in(name)
    return _as_alpine(RECIPES[image](tag)) if "alpine" in name else RECIPES[image](tag)
