"""Stand-ins for the base images of generated Dockerfiles, with real toolchains inside.

Where a toolchain's public registry is not needed by a test, the stand-in is set to work offline.
"""

from koptan.sandbox import standins, tools
from koptan.sandbox.layers import Directory, Files, LayerFolder, Link
from koptan.sandbox.standins import with_conda, with_debian

ROOTS = "/etc/ssl/certs/ca-certificates.crt"
JVM = "/usr/lib/jvm/java-17-openjdk-amd64"
LOCAL = "/usr/local/lib"
PHP_VARIABLES = {"PHP_INI_DIR": "/etc/php/8.2/apache2", "COMPOSER_DISABLE_NETWORK": "1"}
APACHE_AS_IN_THE_OFFICIAL_IMAGE = {
    "usr/bin/apache2-foreground": (
        "#!/bin/sh\n. /etc/apache2/envvars\nexport APACHE_RUN_DIR=/tmp APACHE_LOCK_DIR=/tmp"
        " APACHE_PID_FILE=/tmp/apache2.pid APACHE_LOG_DIR=/tmp\nexec apache2 -DFOREGROUND\n"
    ),
    "usr/local/share/php": Link("/usr/share/php"),  # Debian's Composer is not one file
}
NO_DESKTOP = ("libgl*", "usr/share/fonts", "usr/share/icons", "*/dri", "*/libLLVM*", "*/src.zip")


def debian(base=None):
    """Debian's own /bin/sh: signals and `exec` must work in that shell, not in busybox's."""
    dash = tools.debian("dash", dependencies=False) / "usr/bin/dash"
    return (base or standins.glibc()).extend(Files({"usr/bin/sh": dash}))


def python():
    # uv, Poetry and Pipenv bring roots of their own, and a package mirror may need this machine's.
    return debian(standins.python()).extend(
        env={"SSL_CERT_FILE": ROOTS, "REQUESTS_CA_BUNDLE": ROOTS}
    )


def node(base=None, major="22"):
    unused = ("include", "lib/*.a", "lib/lib*san.so*")
    image = with_conda(base or debian(), f"nodejs {major}.*", exclude=unused)
    quiet = {"NEXT_TELEMETRY_DISABLED": "1", "YARN_ENABLE_TELEMETRY": "0"}
    return image.extend(env={"NODE_EXTRA_CA_CERTS": ROOTS, **quiet})


def go():
    image = with_conda(debian(), "go-nocgo 1.24.*", exclude=("go/test", "go/api", "*/testdata"))
    return image.extend(env={"GOPROXY": "off", "GOTOOLCHAIN": "local", "GOROOT": "/usr/local/go"})


def distroless():
    return standins.scratch().extend(user="65532")


def nginx():
    return with_debian(standins.glibc(), "nginx").extend(user="101")


def rust():
    image = with_debian(debian(), "rustc", "cargo", "libc-bin", "bash", "libgcc-s1")
    links = Files({"usr/bin/cc": Link("gcc")})
    return image.extend(links, env={"CARGO_NET_OFFLINE": "true"})


def slim():
    return with_debian(debian(), "libgcc-s1")


def _java(*packages):
    image = with_debian(slim(), *packages, exclude=NO_DESKTOP)
    path = f"{JVM}/bin:/usr/share/maven/bin:/usr/bin"
    # The launcher finds jvm.cfg through a link that the package's install script makes.
    config = Files({f"{JVM}/lib/jvm.cfg": "-server KNOWN\n-client IGNORE\n"})
    return image.extend(config, env={"JAVA_HOME": JVM, "PATH": path})


def jre():
    return _java("openjdk-17-jre-headless")


def jdk():
    """With Maven and its plugins, which Debian keeps in /usr/share/maven-repo, and Gradle."""
    plugins = [f"libmaven-{name}-plugin-java" for name in ("compiler", "jar", "resources")]
    return _java("openjdk-17-jdk-headless", "maven", "libsurefire-java", "gradle", "bash", *plugins)


def dotnet(package):
    image = with_conda(with_debian(slim(), "libssl3"), f"{package} 8.0.*", "libstdcxx")
    env = {
        "DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE": "true",
        "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",
        "LD_LIBRARY_PATH": LOCAL,
    }
    return image.extend(env={**env, "PATH": "/usr/local/lib/dotnet:/usr/bin"})


def ruby():
    gems = ("bundler", "puma", "ruby-rack", "ruby-railties", "ruby-sprockets", "jekyll")
    image = with_debian(slim(), "ruby", "tzdata", *gems)
    home = Files({"usr/local/bundle": Directory(0o1777)})
    return image.extend(home, env={"GEM_HOME": "/usr/local/bundle", "LANG": "C.UTF-8"})


def php():
    """Debian's Apache and PHP, set up as the official image sets up its own."""
    packages = ("apache2", "libapache2-mod-php", "php-cli", "php-mbstring", "composer", "perl")
    root = tools.debian(*packages, without=("libc6", "dpkg", "tar", "debconf"))
    modules = ("mpm_prefork", "authz_core", "dir", "mime", "alias", "env", "php8.2")
    enabled = [
        path.name for name in modules for path in root.glob(f"etc/apache2/mods-available/{name}.*")
    ]
    files = {
        **{f"etc/apache2/mods-enabled/{n}": Link(f"../mods-available/{n}") for n in enabled},
        "etc/apache2/sites-enabled/000-default.conf": Link("../sites-available/000-default.conf"),
        "etc/passwd": "root:x:0:0::/root:/bin/sh\nwww-data:x:33:33::/var/www:/bin/false\n",
        "etc/group": "root:x:0:\nwww-data:x:33:\n",
        "etc/php/8.2/apache2/php.ini-production": root / "usr/lib/php/8.2/php.ini-production",
        "etc/php/8.2/cli/php.ini": "".join(
            f"extension={name}\n" for name in ("mbstring", "ctype", "iconv", "phar", "tokenizer")
        ),
        "usr/bin/php": Link("php8.2"),
        **APACHE_AS_IN_THE_OFFICIAL_IMAGE,
        "var/lib/apache2/module/enabled_by_admin": Directory(),
    }
    return debian().extend(LayerFolder(root), Files(files), env=PHP_VARIABLES)


def elixir():
    unused = ("include", "lib/*.a", "lib/lib*san.so*", "*perl*", "share/terminfo", "lib/terminfo")
    image = with_conda(debian(), "elixir 1.18.*", "erlang 27.*", exclude=unused)
    return image.extend(env={"LANG": "C.UTF-8", "HEX_OFFLINE": "1", "LD_LIBRARY_PATH": LOCAL})


def deno():
    return with_conda(debian(), "deno 2.8.*").extend(env={"DENO_CERT": ROOTS})


def hugo():
    """The official image has Node too, and a user of its own."""
    image = with_conda(node(), "hugo 0.162.*", at="/opt/hugo", exclude=("lib/lib*san.so*",))
    return image.extend(Files({"usr/bin/hugo": Link("/opt/hugo/bin/hugo")}), user="1000")


RECIPES = {
    "docker.io/library/python": python,
    "docker.io/library/node": node,
    "docker.io/library/golang": go,
    "gcr.io/distroless/static-debian12": distroless,
    "docker.io/library/debian": slim,
    "docker.io/nginxinc/nginx-unprivileged": nginx,
    "docker.io/library/rust": rust,
    "docker.io/library/eclipse-temurin:17-jre": jre,
    "docker.io/library/eclipse-temurin:17-jdk": jdk,
    "docker.io/library/maven": jdk,
    "docker.io/library/gradle": jdk,
    "mcr.microsoft.com/dotnet/sdk": lambda: dotnet("dotnet-sdk"),
    "mcr.microsoft.com/dotnet/aspnet": lambda: dotnet("dotnet-aspnetcore"),
    "docker.io/library/ruby": ruby,
    "docker.io/library/php": php,
    "docker.io/library/composer": php,
    "docker.io/library/elixir": elixir,
    "docker.io/denoland/deno": deno,
    "ghcr.io/gohugoio/hugo": hugo,
}


def stand_in(name):
    return (RECIPES.get(name) or RECIPES[name.partition(":")[0]])()
