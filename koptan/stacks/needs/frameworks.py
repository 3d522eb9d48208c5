"""What well-known frameworks and libraries need: a key, memory and a health path."""

import re

from koptan.stacks.needs.model import Found, Needs, SecretFormat
from koptan.stacks.needs.project import AppSource
from koptan.stacks.needs.schemas import Declared

# package: (the variable that the framework itself reads, the form that it wants)
FRAMEWORK_KEYS: dict[str, tuple[str, SecretFormat]] = {
    "ruby:rails": ("SECRET_KEY_BASE", "text"),
    "elixir:phoenix": ("SECRET_KEY_BASE", "text"),
    "php:laravel/framework": ("APP_KEY", "laravel"),
    "php:symfony/framework-bundle": ("APP_SECRET", "text"),
    "node:next-auth": ("NEXTAUTH_SECRET", "text"),
    "node:@auth/sveltekit": ("AUTH_SECRET", "text"),
    "node:@auth/express": ("AUTH_SECRET", "text"),
    "node:better-auth": ("BETTER_AUTH_SECRET", "text"),
    "node:@adonisjs/core": ("APP_KEY", "text"),
}
# Keys that only the app itself needs to know, so that any random value will do.
OWN_KEYS = (
    *("SECRET_KEY", "DJANGO_SECRET_KEY", "FLASK_SECRET_KEY", "SECRET_KEY_BASE", "SESSION_SECRET"),
    *("COOKIE_SECRET", "JWT_SECRET", "JWT_SECRET_KEY", "AUTH_SECRET", "NEXTAUTH_SECRET"),
    *("LIVE_VIEW_SALT", "SIGNING_SALT", "JWT_KEY", "ACCESS_TOKEN_SECRET", "REFRESH_TOKEN_SECRET"),
    *("JWT_ACCESS_SECRET", "JWT_REFRESH_SECRET", "SESSION_KEY", "SECURITY_PASSWORD_SALT"),
)
OWN_PREFIX = re.compile(r"(?:(?:APP|AUTH|JWT|SECURITY|SESSION|API)_+)?")
# Where the app takes its signing key from a variable of another name.
NAMES_THE_KEY = (
    r"""(?:(?:^ *SECRET_KEY|\.secret_key|\[["']SECRET_KEY["']\]) *= *[\w.]{1,40}[(\[]\s*["']"""
    r"|(?:[sS]ession\(\{[^{}]{0,200}secret:|\bjwt\.sign\([^;]{0,200}?,)\s*process\.env\.)"
    r"((?!STRIPE|AWS|\w*PRIVATE)[A-Z_]{0,40}(?:SECRET|KEY))\b"
)

# The largest first. An app with none of these gets the operator's default.
MEMORY = {
    "2Gi": "python:torch python:tensorflow python:transformers",
    "1Gi": "java:spring-boot-starter-web java:spring-boot-starter-webmvc"
    " java:spring-boot-starter-webflux node:puppeteer node:playwright python:playwright"
    " node:@strapi/strapi node:payload python:gradio ruby:rails",
    "512Mi": "python:django python:sqlalchemy python:flask-sqlalchemy python:sqlmodel python:pandas"
    " python:streamlit python:celery node:next node:nuxt node:@nestjs/core node:@prisma/client"
    " php:laravel/framework php:symfony/framework-bundle dotnet:microsoft.net.sdk.web"
    " elixir:phoenix node:bull node:bullmq node:geoip-lite node:sharp",
}
JVM_MANIFESTS = ("pom.xml", "build.gradle", "build.gradle.kts")

HEALTH_BY_PACKAGE = {
    "java:spring-boot-starter-actuator": "/actuator/health",
    "java:quarkus-smallrye-health": "/q/health/ready",
    "java:micronaut-management": "/health",
    "python:streamlit": "/_stcore/health",
}
# Rails, Laravel and ASP.NET Core.
HEALTH_ROUTES = (
    r"""get +["']([\w/-]+)["'] *(?:=>|, *to:) *["']rails/health#show""",
    r"""health: *["'](/[\w/-]*)["']""",
    r"""MapHealthChecks\("(/[\w/-]*)""",
)
# Spring's endpoint is elsewhere if the settings move it.
MOVED_HEALTH = r"context-path|base-path|management\.server\.port"


def find(needs: Needs, project: AppSource) -> None:
    needs.memory = needs.memory or _memory(project)
    needs.health_path = needs.health_path or _health_path(project)
    _find_keys(needs, project)


def _memory(project: AppSource) -> Found[str] | None:
    for size, packages in MEMORY.items():
        if source := project.package(*packages.split()):
            return Found(size, source)
    manifest = project.folder.first(*JVM_MANIFESTS)
    return Found("512Mi", project.folder.at(manifest)) if manifest else None


def _health_path(project: AppSource) -> Found[str] | None:
    for package, path in HEALTH_BY_PACKAGE.items():
        source = project.package(package)
        if source and not project.search(MOVED_HEALTH):
            return Found(path, source)
    route = project.search("|".join(HEALTH_ROUTES))
    return Found("/" + route.value.lstrip("/"), route.source) if route else None


def _is_own_key(declared: Declared) -> bool:
    """STRIPE__SECRET_KEY is another party's."""
    start = declared.name.removesuffix(declared.own_name)
    is_ours = declared.own_name.startswith("JWT") or OWN_PREFIX.fullmatch(start)
    return declared.own_name in OWN_KEYS and bool(is_ours)


def _find_keys(needs: Needs, project: AppSource) -> None:
    for package, (name, form) in FRAMEWORK_KEYS.items():
        source = project.package(package)
        # The framework's form wins over that of a generator in app.json.
        if source and name not in needs.variables:
            needs.generated_secrets[name] = Found(form, source)
    named = [
        name for code in project.code.values() for name in re.findall(NAMES_THE_KEY, code, re.M)
    ]
    named += [name for name, one in project.declared.items() if _is_own_key(one)]
    for name in (*OWN_KEYS, *named):
        source = needs.questions[name].source if name in needs.questions else ""
        source = source or project.variables.get(name, "")
        if name in named and not source and (read := project.search_code(name)):
            source = read.source
        if source and name not in needs.supplied:
            needs.generated_secrets[name] = Found("text", source)
