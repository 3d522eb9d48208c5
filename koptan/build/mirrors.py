"""The variables by which package managers learn of the admin's mirrors."""

from collections.abc import Mapping
from urllib.parse import urlsplit

from koptan.settings import PackageKind

# The names that begin with KOPTAN are read by generated Dockerfiles, for tools that have none.
_URL_VARIABLES = {
    "pypi": ("PIP_INDEX_URL", "UV_DEFAULT_INDEX", "PDM_PYPI_URL", "PIPENV_PYPI_MIRROR"),
    "npm": (
        "NPM_CONFIG_REGISTRY",
        "npm_config_registry",
        "YARN_NPM_REGISTRY_SERVER",
        "COREPACK_NPM_REGISTRY",
    ),
    "maven": ("KOPTAN_MAVEN_MIRROR", "MVNW_REPOURL"),
    "go": ("GOPROXY",),
    "cargo": ("KOPTAN_CARGO_MIRROR",),
    "rubygems": ("BUNDLE_MIRROR__RUBYGEMS__ORG",),
    "nuget": ("RestoreSources",),
    "hex": ("HEX_MIRROR",),
    "apt": ("KOPTAN_APT_MIRROR",),
}


def mirror_variables(mirrors: Mapping[PackageKind, str]) -> dict[str, str]:
    variables = {name: url for kind, url in mirrors.items() for name in _URL_VARIABLES[kind]}
    # These two refuse plain HTTP unless the host is named.
    if mirrors.get("pypi", "").startswith("http://"):
        variables["PIP_TRUSTED_HOST"] = urlsplit(mirrors["pypi"]).netloc
    if mirrors.get("npm", "").startswith("http://"):
        variables["YARN_UNSAFE_HTTP_WHITELIST"] = urlsplit(mirrors["npm"]).hostname or ""
    return dict(sorted(variables.items()))
