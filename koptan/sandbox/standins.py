"""Small stand-ins for public images, so that Koptan's default image names work with no internet.

Each has the programs, paths and entry point that Koptan relies on in the original, and no more.
"""

import json
from collections.abc import Callable
from pathlib import Path

from koptan.sandbox import tools
from koptan.sandbox.images import ImageDestination, StandInImage
from koptan.sandbox.layers import Directory, Files, LayerFolder, Link
from koptan.sandbox.process import run
from koptan.sandbox.slimming import slimmed

CLONE = "docker.io/alpine/git:2.47.2"
BUILDAH = "quay.io/buildah/stable:v1.43.0"
BUSYBOX = "docker.io/library/busybox:1.37"
PAUSE = "registry.k8s.io/pause:3.10"
PYTHON = "docker.io/library/python:3.12-slim"
NGINX = "docker.io/nginxinc/nginx-unprivileged:stable-alpine"
MIRRORED = ("docker.io", "quay.io", "registry.k8s.io", "ghcr.io", "gcr.io", "mcr.microsoft.com")

CA_ROOTS = Path("/etc/ssl/certs/ca-certificates.crt")
# Dependencies that only a package's install scripts use, and those never run.
INSTALLERS = (
    *("dpkg", "tar", "debconf", "adduser", "passwd", "libpam.*", "libsemanage.*", "libsepol.*"),
    *("libaudit.*", "libdb5.*", "libgdbm.*", ".*perl.*"),
)


def scratch() -> StandInImage:
    """What every stand-in starts from: accounts, /tmp and the links into /usr."""
    files: dict[str, str | Link | Directory] = {
        "etc/passwd": "root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/:/bin/false\n",
        "etc/group": "root:x:0:\nnogroup:x:65534:\n",
        "root": Directory(0o700),
        "home": Directory(),
        "run": Directory(),
        "tmp": Directory(0o1777),
        "var/tmp": Directory(0o1777),
    }
    for name in ("bin", "sbin", "lib", "lib64"):
        files |= {f"usr/{name}": Directory(), name: Link(f"usr/{name}")}
    return StandInImage([Files(files)])


def busybox() -> StandInImage:
    binary = tools.debian("busybox-static") / "usr/bin/busybox"
    applets = {f"usr/bin/{name}": Link("busybox") for name in run([binary, "--list"]).split()}
    return scratch().extend(Files({**applets, "usr/bin/busybox": binary}), cmd=["sh"])


def pause() -> StandInImage:
    return busybox().extend(entrypoint=["sleep", "2147483647"], cmd=[], user="65535:65535")


def glibc() -> StandInImage:
    """busybox, the C library and this machine's CA roots: the base for anything dynamic."""
    return busybox().extend(
        LayerFolder(tools.debian("libc6")), Files({"etc/ssl/certs/ca-certificates.crt": CA_ROOTS})
    )


def with_debian(base: StandInImage, *packages: str, exclude: tuple[str, ...] = ()) -> StandInImage:
    """`base`, which has glibc, plus these Debian packages."""
    root = tools.debian(*packages, without=(*INSTALLERS, "libc6", "libgcc-s1"))
    return base.extend(LayerFolder(root, exclude=exclude))


def with_conda(
    base: StandInImage,
    *specs: str,
    at: str = "/usr/local",
    exclude: tuple[str, ...] = (),
    slim: bool = False,
) -> StandInImage:
    """`base`, which has glibc, plus these conda-forge packages under `at`."""
    root = tools.conda(*specs, prefix=at)
    return base.extend(LayerFolder(slimmed(root, exclude) if slim else root, at, exclude))


def git() -> StandInImage:
    unused = ("daemon", "http-*", "imap-send", "shell", "sh-i18n--envsubst")
    exclude = (
        *(f"usr/*/git-{name}" for name in unused),
        *("*/scalar", "usr/lib/git-core/git", "usr/lib/openssh", "usr/bin/ssh-*", "usr/bin/s[cf]*"),
        *("usr/share/perl5", "usr/share/gitweb", "usr/share/bash-completion"),
    )
    image = with_debian(glibc(), "git", "git-lfs", "openssh-client", exclude=exclude)
    files = Files(
        {
            "usr/lib/git-core/git": Link("../../bin/git"),
            "etc/ssl/cert.pem": Link("certs/ca-certificates.crt"),
            "git": Directory(),
        }
    )
    return image.extend(files, entrypoint=["git"], cmd=["--help"], workdir="/git")


def buildah() -> StandInImage:
    prefix = tools.program("buildah").parent.parent
    libraries = ("gpgme.so.11", "seccomp.so.2", "assuan.so.0", "gpg-error.so.0")
    bundle = Link("/etc/ssl/certs/ca-certificates.crt")
    policy = {"default": [{"type": "insecureAcceptAnything"}]}
    files = Files(
        {
            "usr/bin/buildah": prefix / "bin/buildah",
            **{f"usr/lib/lib{name}": prefix / f"lib/lib{name}" for name in libraries},
            "usr/libexec/podman/netavark": tools.program("netavark"),
            "usr/share/containers/seccomp.json": prefix / "share/containers/seccomp.json",
            "etc/containers/policy.json": json.dumps(policy),
            "etc/containers/registries.conf": 'short-name-mode = "enforcing"\n',
            "etc/pki/tls/certs/ca-bundle.crt": bundle,
            "etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem": bundle,
            "etc/subuid": "root:1:65535\n",
            "etc/subgid": "root:1:65535\n",
        }
    )
    env = {"BUILDAH_ISOLATION": "chroot"}
    return with_debian(glibc(), "bash", "libsqlite3-0").extend(files, env=env, cmd=["bash"])


def python(version: str = "3.12") -> StandInImage:
    exclude = (
        *("include", "man", "share/terminfo", "lib/terminfo", "lib/*.a", "lib/libpython*"),
        *("lib/*tcl*", "lib/*tk8*", "lib/lib*san.so*", "lib/python*/idlelib", "ssl/c*.pem"),
        *("x86_64-conda*", "bin/x86_64-conda*", "*compiler_compat", "lib/sqlite3.*"),
    )
    image = with_conda(glibc(), f"python {version}.*", "pip", exclude=exclude, slim=True)
    roots = Files({"usr/local/ssl/cert.pem": Link("/etc/ssl/certs/ca-certificates.crt")})
    return image.extend(roots, env={"LANG": "C.UTF-8"}, cmd=["python3"])


def node(version: str = "22") -> StandInImage:
    unused = ("include", "lib/*.a", "lib/lib*san.so*")
    return with_conda(glibc(), f"nodejs {version}.*", exclude=unused).extend(cmd=["node"])


def c_compiler() -> StandInImage:
    image = with_debian(glibc(), "gcc", "libc6-dev", "libgcc-s1", exclude=("*san.*", "*/lto1"))
    return image.extend(Files({"usr/bin/cc": Link("gcc")}))


def nginx() -> StandInImage:
    root = tools.debian("nginx", "nginx-common", dependencies=False)
    libraries = tools.debian("libcrypt1", "libpcre2-8-0", "libssl3", "zlib1g", dependencies=False)
    files = {name: root / name for name in ("usr/sbin/nginx", "etc/nginx/mime.types")}
    return glibc().extend(LayerFolder(libraries), Files(files), user="101")


RECIPES: dict[str, Callable[[], StandInImage]] = {
    CLONE: git,
    BUILDAH: buildah,
    PAUSE: pause,
    BUSYBOX: busybox,
    "docker.io/library/busybox:latest": busybox,
    NGINX: nginx,
    PYTHON: python,
    f"{PYTHON}-bookworm": python,
}


def publish(registry: ImageDestination, *names: str) -> None:
    """Push these stand-ins under their public names."""
    for name in names:
        RECIPES[name]().push(registry, name)


def mirrors(host: str) -> dict[str, str]:
    """For each public registry, where its stand-ins are in the registry at `host`."""
    return {public: f"{host}/{public}" for public in MIRRORED}
