"""A CodeQL analysis, with a gate on the severity of its results."""

from koptan.api.ciplugin import CIPluginSpec, CodeQL
from koptan.build import steps
from koptan.build.resources import sized
from koptan.build.steps import BuildJob
from koptan.errors import Problem
from koptan.kube.kinds import Obj
from koptan.reasons import Reason
from koptan.settings import Settings
from koptan.units import parse_quantity

SECURITY_GATE = "KOPTAN_CODEQL_FAIL_ON_SECURITY"
# CodeQL's own name for each of Koptan's stacks and each spelling in `languages`.
_EXTRACTORS = {
    **dict.fromkeys(
        ("node", "deno", "javascript-typescript", "javascript", "typescript"), "javascript"
    ),
    **dict.fromkeys(("java-kotlin", "java", "kotlin"), "java"),
    **dict.fromkeys(("dotnet", "csharp"), "csharp"),
    **dict.fromkeys(("c-cpp", "cpp"), "cpp"),
    **{name: name for name in ("go", "python", "ruby")},
}
# What an extractor needs beside Python: the image that has it, and its folders there.
_TOOLCHAINS = {
    "javascript": ("docker.io/library/node:22-bookworm-slim", ["/usr/local/bin"]),
    "java": (
        "docker.io/library/maven:3-eclipse-temurin-21",
        ["/opt/java/openjdk", "/usr/share/maven"],
    ),
    "go": ("docker.io/library/golang:1-bookworm", ["/usr/local/go"]),
}


def containers(job: BuildJob, name: str, spec: CIPluginSpec) -> list[Obj]:
    assert spec.codeql
    languages = _languages(name, spec.codeql, job.build.language)
    image = spec.codeql.image or job.settings.codeql_image
    step = _analysis(job, spec, languages) | {"image": image}
    # Whoever names an image has put the tools in it, and may not reach Docker Hub.
    if image != Settings.model_fields["codeql_image"].default:
        return [step]
    # One step may analyse several languages, so the tools come to it.
    copies = [_copy(name, language) for language in languages if language in _TOOLCHAINS]
    return [*copies, step]


def _copy(plugin: str, language: str) -> Obj:
    image, folders = _TOOLCHAINS[language]
    return {
        "name": steps.plugin_step_name(f"{plugin}.{language}"),
        "image": image,
        "command": [*steps.script("/bin/sh", "toolchain.sh"), language, *folders],
        "resources": sized(None, ("100m", "64Mi"), ("1", "512Mi")),
    }


def _analysis(job: BuildJob, spec: CIPluginSpec, languages: list[str]) -> Obj:
    codeql, settings = spec.codeql, job.settings
    assert codeql
    resources = sized(spec.resources, ("500m", "2Gi"), ("2", "4Gi"))
    cores, memory = (parse_quantity(resources["limits"][name]) for name in ("cpu", "memory"))
    # The operator's checksum is of the operator's bundle, and says nothing about another.
    url = codeql.bundle_url or settings.codeql_bundle_url
    configured = settings.codeql_bundle_sha256 if url == settings.codeql_bundle_url else ""
    variables = {
        "KOPTAN_CODEQL_BUNDLE": url,
        "KOPTAN_CODEQL_SHA256": configured or codeql.bundle_sha256,
        "KOPTAN_CODEQL_LANGUAGES": " ".join(languages),
        "KOPTAN_CODEQL_SUITE": codeql.query_suite,
        "KOPTAN_CODEQL_FAIL_ON": codeql.fail_on_severity,
        SECURITY_GATE: codeql.fail_on_security_severity,
        "KOPTAN_CODEQL_SIZE": f"--threads={max(1, int(cores))} --ram={int(memory / 2**20 * 0.75)}",
    }
    secrets = []
    if github := codeql.github:
        ref, token = github.ref or job.build.branch, github.token_secret_ref
        variables |= {
            "KOPTAN_GITHUB_API": f"{github.base_url.rstrip('/')}/repos/{github.repository}",
            "KOPTAN_GITHUB_REF": ref,
            **steps.REFS_FILE,
        }
        secrets.append(steps.secret_variable("KOPTAN_GITHUB_TOKEN", token.name, token.key))
    return {
        "command": steps.script("python3", "codeql.py", "-I"),
        "env": [*steps.variables(variables), *secrets],
        "resources": resources,
    }


def _languages(plugin: str, codeql: CodeQL, stack: str) -> list[str]:
    if not codeql.languages and stack not in _EXTRACTORS:
        raise Problem(
            Reason.PLUGIN_UNAVAILABLE,
            f'plugin "{plugin}" can\'t tell what to analyse in a {stack or "custom"} build;'
            " set its codeql.languages",
        )
    if "swift" in codeql.languages:
        raise Problem(
            Reason.PLUGIN_UNAVAILABLE,
            f'plugin "{plugin}" can\'t analyse Swift, which CodeQL reads only on macOS;'
            " remove it from codeql.languages",
        )
    return sorted({_EXTRACTORS[name] for name in codeql.languages} or {_EXTRACTORS[stack]})
