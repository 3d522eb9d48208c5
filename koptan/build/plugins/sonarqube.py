"""A SonarQube scan, and its quality gate."""

import re

import httpx

from koptan.api.ciplugin import CIPluginSpec
from koptan.build import steps
from koptan.build.resources import sized
from koptan.build.steps import BuildJob
from koptan.errors import Problem
from koptan.kube.kinds import Obj
from koptan.network import Network
from koptan.reasons import Reason

_PORTS = {"http": 80, "https": 443}
_EXCLUDES_CSHARP = re.compile(r"sonar\.exclusions=.*\*\.cs\b")
_DOTNET_CURE = (
    "this scanner skips C# and VB.NET; run dotnet-sonarscanner in a plugin of type custom, or scan"
    " only the other files, with -Dsonar.exclusions=**/*.cs,**/*.vb in extraArgs"
)


def containers(job: BuildJob, name: str, spec: CIPluginSpec) -> list[Obj]:
    sonar, build = spec.sonarqube, job.build
    assert sonar
    leaves_out_csharp = any(_EXCLUDES_CSHARP.search(argument) for argument in sonar.extra_args)
    if build.language == "dotnet" and not leaves_out_csharp:
        raise Problem(
            Reason.PLUGIN_UNAVAILABLE, f'plugin "{name}" can\'t scan this Service: {_DOTNET_CURE}'
        )
    try:
        server = httpx.URL(sonar.host_url)
    except httpx.InvalidURL as error:
        raise Problem(
            Reason.PLUGIN_UNAVAILABLE, f'plugin "{name}" is invalid: hostURL: {error}'
        ) from None
    variables = {
        "SONAR_HOST_URL": sonar.host_url,
        "KOPTAN_PROJECT_KEY": sonar.project_key or f"{build.ci.namespace}_{build.service}",
        "KOPTAN_WAIT_FOR_GATE": str(sonar.wait_for_quality_gate).lower(),
        "KOPTAN_DOTNET_CURE": _DOTNET_CURE,
        **steps.FULL_HISTORY,  # new code is told from old by blame
        **_proxy_variables(job.network, server),
    }
    token = sonar.token_secret_ref
    step = {
        "image": sonar.image or job.settings.sonar_image,
        "command": steps.script("/bin/sh", "sonarqube.sh"),
        "args": [steps.literal(argument) for argument in sonar.extra_args],
        "env": [
            *steps.variables(variables),
            steps.secret_variable("SONAR_TOKEN", token.name, token.key),
        ],
        "resources": sized(spec.resources, ("250m", "512Mi"), ("2", "2Gi")),
    }
    return [step]


def _proxy_variables(network: Network, server: httpx.URL) -> dict[str, str]:
    """The scanner is a Java program, and reads none of the usual variables."""
    port = server.port or _PORTS.get(server.scheme, 0)
    proxy = httpx.URL(network.proxy_for(server.scheme, server.host, port))
    if not proxy.host:
        return {}
    parts = {
        "HOST": proxy.host,
        "PORT": str(proxy.port or _PORTS[proxy.scheme]),
        "USER": proxy.username,
        "PASSWORD": proxy.password,
    }
    return {f"SONAR_SCANNER_PROXY_{part}": value for part, value in parts.items() if value}
